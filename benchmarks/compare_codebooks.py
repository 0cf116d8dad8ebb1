"""make compare-codebooks: invert the same speech with each codebook, in each of three ways."""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import codebook_core as vt
from benchmarks.common import print_table, slashes

WAYS: dict[str, dict[str, Any]] = {
    "track": {},
    "`--priors 0`": {"priors": 0},
    "`--tokens`": {"tokens": True},
}
TOKEN_SPACING = 5  # frames between those that are inverted as separate vowels


def invert(track: vt.Movement, way: str, codebook: str | None) -> vt.Movement:
    speech = track.observed[track.weight > 0.5][::TOKEN_SPACING] if "tokens" in WAYS[way] else track
    return vt.invert(speech, codebook=codebook, **WAYS[way])


def distance(found: vt.Movement, usual: vt.Movement) -> float:
    """The RMS distance between the two results' flesh points, in mm, where there are formants."""
    moved = (found.flesh_points - usual.flesh_points)[usual.weight > 0].reshape(-1, 2)
    return float(np.sqrt((moved**2).sum(axis=1).mean()))


def sensors_r(found: vt.Movement, recording: Path) -> float:
    """The correlation with the sensors in a CSV file beside the recording, or NaN with none."""
    sensors = recording.with_suffix(".csv")
    if not sensors.exists() or not found.value.is_track:
        return np.nan
    try:
        return float(vt.evaluate(found, reference=sensors)["sentence_r"])
    except vt.InputError:  # an estimate so poor that it is taken for another utterance's
        return 0.0


def main(speech: str, *codebooks: str) -> None:
    """`speech` is a recording, or a folder of WAV files. Each of `codebooks` is a file."""
    warnings.simplefilter("ignore", vt.InputWarning)  # poor fits are what the table is for
    recordings = sorted(Path(speech).rglob("*.wav")) or [Path(speech)]
    tracks, rows = [vt.track(path) for path in recordings], []
    usual = {way: [invert(track, way, None) for track in tracks] for way in WAYS}
    for codebook in codebooks:
        error = slashes(vt.evaluate(codebook)["mean_error_hz"])
        for way in WAYS:
            found = [invert(track, way, codebook) for track in tracks]
            fitted = np.mean([vt.evaluate(one)["within_0.3_bark"] for one in found])
            moved = np.mean(list(map(distance, found, usual[way])))
            r = np.ma.masked_invalid(list(map(sensors_r, found, recordings))).mean()
            scores = f"{fitted:.0%}", f"{moved:.1f}", "" if r is np.ma.masked else f"{r:.3f}"
            rows.append((Path(codebook).stem, error, way, *scores))
    scores_header = "Within 0.3 Bark", "From the default (mm)", "r with sensors"
    print_table(("Codebook", "Mean error (Hz)", "Inverted as", *scores_header), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
