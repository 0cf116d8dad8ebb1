"""Fitting sensors, calibrating a speaker, and how often the intervals hold: PICTURE.png."""

import sys
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

import codebook_core as vt
from benchmarks.common import print_table, required_data, save_picture
from codebook_core.figures import style
from codebook_core.files.sources import open_source
from codebook_core.sensors.placement import Placement
from codebook_core.sensors.reading import read_sensors, without_strays
from codebook_core.sensors.settings import SensorOptions
from codebook_core.tract.parameters import FLESH_POINTS

UTTERANCES = (2, 3, 5, 10, 20)  # to calibrate from
SCORES = ("speech_r", "sentence_r", "sentence_rms_error", "coverage")
HEADER = ("r, speech", "r, sentences", "RMS error (mm)", "Inside the 90% interval")
SLIDES = (4, 8, 12)  # mm
DIRECTIONS = {"Forward": (1, 0), "Back": (-1, 0), "Up": (0, 1), "Down": (0, -1)}


def scores(corpus: Any) -> np.ndarray:
    """SCORES, averaged over utterances."""
    reports = [
        vt.evaluate(result, reference=Path(path).with_suffix(".csv"))
        for path, result in corpus.results.items()
    ]
    return np.array([[x[name] for name in SCORES] for x in reports], float).mean(axis=0)


def row(name: str, values: np.ndarray) -> list[str]:
    coverage = "" if np.isnan(values[3]) else f"{values[3]:.0%}"
    return [name, f"{values[0]:.3f}", f"{values[1]:.3f}", f"{values[2]:.2f}", coverage]


def fitted(corpus: Any) -> float:
    return float(np.mean([vt.evaluate(x)["within_0.3_bark"] for x in corpus.results.values()]))


def disagreement(result: Any) -> float:
    """Without the jaw, which this speaker has no sensor on."""
    drawn = Placement.from_settings(result["placement"]).sensors_of(result.whole_shapes(""))
    return float(np.sqrt(np.mean((drawn.reshape(-1, 12) - result.flesh_points)[:, :10] ** 2)))


def print_slides(paths: list[Path]) -> None:
    """How often a tongue sensor is dropped, if made to slide evenly through an utterance."""
    utterances = []
    for path in paths:
        with open_source(path) as source:
            sensors = read_sensors(
                source, SensorOptions()
            )  # warns of any that it drops from a clean file
        assert sensors.time is not None
        utterances.append((sensors.time, sensors.points))
    rows = []
    for mm in SLIDES:
        found, others = np.zeros(len(DIRECTIONS)), 0
        for (time, points), sensor, (n, way) in product(
            utterances, range(3), enumerate(DIRECTIONS.values())
        ):
            slid = points.copy()
            slid[:, sensor] += np.outer(np.interp(time, time[[0, -1]], (0, mm)), way)
            dropped = set(without_strays(time, slid)[1])
            found[n] += FLESH_POINTS[sensor] in dropped
            others += bool(dropped - {FLESH_POINTS[sensor]})
        shares = np.append(found, others / len(DIRECTIONS)) / (3 * len(utterances))
        rows.append([f"{mm} mm", *(f"{x:.0%}" for x in shares)])
    print_table(("Slide", *DIRECTIONS, "Another sensor is dropped"), rows)


def main(picture: str) -> None:
    data = required_data()
    for folder in ("ema", "ema_mandarin"):
        print_slides(sorted((data / folder).glob("*/*.csv")))
    test, curve = data / "ema_mandarin/test", {}
    plain = vt.invert([test], pool="all")
    curve[0.0] = scores(plain)
    rows = [
        row("`fit`, seven speakers", scores(vt.fit(data / "ema", pool="folder"))),
        row("`fit`, the Mandarin speaker", scores(vt.fit(test, pool="all"))),
        row("`invert`, seven speakers", scores(vt.invert(data / "ema", pool="folder"))),
        row("`invert`, the Mandarin speaker", curve[0.0]),
    ]
    recordings = sorted(data.glob("ema_mandarin/calibrate/*.wav"))
    for count in UTTERANCES:
        chosen = [recordings[n * len(recordings) // count] for n in range(count)]
        seconds = sum(soundfile.info(path).duration for path in chosen)
        calibrated = vt.invert([test], speaker=vt.calibrate(chosen))
        curve[seconds] = scores(calibrated)
        rows.append(row(f"The same, calibrated on {seconds:.0f} s", curve[seconds]))
    print_table(("", *HEADER), rows)
    print(
        f"Formants within 0.3 Bark: {fitted(plain):.0%}, and calibrated {fitted(calibrated):.0%}."
    )
    gap = np.mean([disagreement(x) for x in calibrated.results.values()])
    print(f"The calibrated shapes lie {gap:.1f} mm RMS from their sensors.")

    with style.house_style():
        figure = style.new_figure(8, 3)
        left, right = figure.subplots(1, 2)
        lengths, values = list(curve), np.array(list(curve.values()))
        left.plot(lengths, values[:, 0], "o-", color=style.BLUE, label="clear speech")
        left.plot(lengths, values[:, 1], "s-", color=style.ORANGE, label="whole sentences")
        left.set(xlabel="seconds of calibration", ylabel="mean r on other sentences")
        left.legend()
        right.plot(lengths[1:], values[1:, 2], "s-", color=style.ORANGE, label="no offset removed")
        right.axhline(values[0, 2], color=style.GREY, ls=":", label="uncalibrated, offset removed")
        right.set(xlabel="seconds of calibration", ylabel="RMS error (mm)", xlim=0)
        right.set_ylim(0, 1.1 * values[:, 2].max())
        right.legend()
        save_picture(figure, picture)


if __name__ == "__main__":
    main(sys.argv[1])
