"""MVIEW's .mat: an array of structs, the sound first and then one for each trajectory."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import savemat

from codebook_core.files.praat.writing import Points, Spans
from codebook_core.files.writing import open_output

NAMES = {
    "tongue_dorsum": "TR",
    "tongue_body": "TB",
    "tongue_tip": "TT",
    "upper_lip": "UL",
    "lower_lip": "LL",
    "jaw": "JAW",
    "lip_aperture": "LA",
    "tongue_tip_gap": "TTCD",
    "tongue_body_gap": "TBCD",
    "velum": "VEL",
}
_FIELDS = ("NAME", "SRATE", "SIGNAL", "SOURCE", "SENTENCE", "WORDS", "PHONES", "LABELS")


def write_mview(
    output: str,
    sound: np.ndarray,
    rate: float,
    sensors: dict[str, np.ndarray],
    channels: dict[str, np.ndarray],
    step: float,
    tiers: dict[str, Spans],
    points: dict[str, Points],
) -> None:
    """All start at time 0. Each of `sensors` is (frames, 2): forward and up, in mm."""
    # MVIEW loads the variable that has the file's name.
    variable = re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W", "_", Path(output).stem, flags=re.A))[:63]
    words, phones = (
        _structs(("LABEL", "OFFS"), [(label, [start, end]) for start, end, label in tiers[name]])
        for name in ("word", "label")
    )
    marks: list[tuple] = [
        (f"{_short(name)}_{label}", 1000 * time, [], [])
        for name, own in points.items()
        for time, label in own
    ]
    about = ("vtcodebook", " ".join(label for *_, label in tiers["word"]), words, phones)
    labels = _structs(("NAME", "OFFSET", "VALUE", "HOOK"), marks)
    signals = {NAMES[name]: np.insert(xy, 1, 0, axis=1) for name, xy in sensors.items()}
    signals |= {_short(name): values[:, None] for name, values in channels.items()}
    rows: list[tuple] = [("AUDIO", float(rate), sound[:, None].astype(np.float32), *about, labels)]
    rows += [(name, 1 / step, x.astype(float), *[[]] * 5) for name, x in signals.items()]
    image = io.BytesIO()
    savemat(image, {variable: _structs(_FIELDS, rows)}, do_compression=True)
    with open_output(output) as file:
        file.write(image.getbuffer())


def _short(channel: str) -> str:
    """In capitals, as MVIEW's names are. The parameter jaw must not replace the sensor."""
    return "JAWSD" if channel == "jaw" else NAMES.get(channel, channel.replace("_", "").upper())


def _structs(fields: tuple[str, ...], rows: list[Any]) -> np.ndarray:
    array = np.empty((1, len(rows)), [(name, object) for name in fields])
    for place, row in enumerate(rows):
        array[0, place] = row
    return array
