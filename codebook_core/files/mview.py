"""MVIEW's .mat files: one array of named signals, which are the sensors and the sound."""

import io
import re
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np

from codebook_core.errors import InputError, warn
from codebook_core.files.label_files import Points, Spans
from codebook_core.files.sources import Source
from codebook_core.files.writing import signature, write_bytes
from codebook_core.speech.recording import Recording

SIGNAL_FIELDS = ("NAME", "SRATE", "SIGNAL")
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
HEADER_TEXT = 116  # bytes at the start of a MATLAB file that are free text
QUIETEST = 2.0**-15  # one step of a 16-bit sample
WRITTEN = (*SIGNAL_FIELDS, "SOURCE", "SENTENCE", "WORDS", "PHONES", "LABELS", "HEARD")


def read_mview(source: Source) -> dict[str, tuple[float, np.ndarray]]:
    """Each signal's rate in Hz and its samples, by name."""
    from pymatreader import read_mat

    try:
        with catch_warnings(action="ignore"):
            variables = read_mat(source.path)
    except Exception:  # a damaged file raises almost any kind
        raise InputError("the MATLAB file is damaged or cut short") from None
    found = [
        x for x in variables.values() if isinstance(x, dict) and x.keys() >= set(SIGNAL_FIELDS)
    ]
    if len(found) != 1:
        raise InputError("it is not MVIEW's, which has one array with NAME, SRATE and SIGNAL")
    columns = [found[0][key] for key in SIGNAL_FIELDS]
    rows = [columns] if isinstance(columns[0], str) else zip(*columns, strict=True)
    try:
        signals = {str(name): (float(rate), np.asarray(x)) for name, rate, x in rows}
        if all(1 <= rate <= 1e6 and x.dtype.kind in "fi" for rate, x in signals.values()):
            return signals
    except (TypeError, ValueError):
        pass
    raise InputError("one of its signals has no sampling rate, or is not numbers")


def mview_recording(source: Source) -> Recording:
    signals = {name.lower(): signal for name, signal in read_mview(source).items()}
    if "audio" not in signals or not signals["audio"][1].size:
        raise InputError("it has no signal named AUDIO")
    rate, samples = signals["audio"]
    if not np.isfinite(samples).all() or samples.ndim not in (1, 2):
        raise InputError("the recording has samples that are not finite numbers")
    return Recording.from_array(samples, rate)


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
    """Write the sound, the sensors, other channels and the labels, all from time 0.

    Each of `sensors` is (frames, 2): forward and up, in mm. `step` is the time between frames in s.
    """
    from scipy.io import savemat

    words, phones, heard = (
        _structs(("LABEL", "OFFS"), [(label, [start, end]) for start, end, label in tiers[name]])
        for name in ("word", "label", "heard")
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
    audio = sound[:, None].astype(np.float32)
    if not np.ptp(audio):  # MVIEW's axis spans the samples' range, which must not be empty
        audio[:2, 0] += QUIETEST, -QUIETEST
    rows: list[tuple] = [("AUDIO", float(rate), audio, *about, labels, heard)]
    # Only the sound's row has the labels.
    blank: list[list] = [[]] * (len(WRITTEN) - len(SIGNAL_FIELDS))
    rows += [(name, 1 / step, x.astype(float), *blank) for name, x in signals.items()]
    image = io.BytesIO()
    savemat(image, {_variable(output): _structs(WRITTEN, rows)}, do_compression=True)
    header = "MATLAB 5.0 MAT-file. " + signature("export", has_voice=bool(sound.any()))
    write_bytes(output, header.ljust(HEADER_TEXT).encode() + image.getbuffer()[HEADER_TEXT:])
    if (name := _variable(output)) != Path(output).stem:
        warn(
            f"{output}: MVIEW needs a file's name to be a MATLAB variable's, which this cannot "
            f"be: rename it {name}.mat, and then mview {name} will open it"
        )


def _variable(output: str) -> str:
    """The MATLAB name nearest to the file's. MVIEW loads the variable that is named as the file."""
    name = re.sub(r"\W", "_", Path(output).stem, flags=re.ASCII)
    return (name if name[:1].isalpha() else "x" + name)[:63]


def _short(channel: str) -> str:
    """A channel's name in MVIEW's style. The parameter jaw is JAWSD, since JAW is the sensor."""
    return "JAWSD" if channel == "jaw" else NAMES.get(channel, channel.replace("_", "").upper())


def _structs(fields: tuple[str, ...], rows: list[Any]) -> np.ndarray:
    array = np.empty((1, len(rows)), [(name, object) for name in fields])
    for place, row in enumerate(rows):
        array[0, place] = row
    return array
