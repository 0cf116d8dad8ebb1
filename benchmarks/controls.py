"""make controls: what should change the estimate, as rounding does, and what should not."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import parselmouth
import soundfile
from parselmouth.praat import call
from scipy import signal

import codebook_core as vt
from benchmarks.common import data_folder, print_table, slashes
from benchmarks.consonants import read_phones
from codebook_core import Movement
from codebook_core.tract.geometry import LIPS, MM, WIDTH

Row = tuple[str, str]
SHORTENED, SENTENCES = 0.67, 12
MOVING = [0, 1, 2, 3, 4, 5, 9, 11]  # of the flesh: the tongue, and the lower lip's and jaw's height
RATE = 16_000
STEADY = {"i": (280, 2250, 2950), "a": (730, 1100, 2450), "u": (310, 870, 2250)}


def pace(recordings: list[Path], ear: str) -> Iterator[Row]:
    """Praat's overlap-add keeps the formants, so the vowels' middles should stay as they were."""
    usual, quick = list[np.ndarray](), list[np.ndarray]()
    for path in recordings:
        sound = parselmouth.Sound(*soundfile.read(path))
        shortened = call(sound, "Lengthen (overlap-add)", 60, 500, SHORTENED)
        middles = np.array([(a + b) / 2 for a, b, x in read_phones(path) if x[:1] in "AEIOU" and x])
        for found, one, scale in ((usual, sound, 1), (quick, shortened, SHORTENED)):
            moved = vt.invert(one.values[0], one.sampling_frequency, ear=ear)
            flesh = moved.flesh_points[:, MOVING].T
            found.append(np.transpose([np.interp(scale * middles, moved.time, x) for x in flesh]))
    shift = np.abs(np.vstack(quick).mean(axis=0) - np.vstack(usual).mean(axis=0))
    usual_sd, quick_sd = (np.vstack([x - x.mean(0) for x in y]).std(0) for y in (usual, quick))
    title = (
        f"Speech at {SHORTENED} of its length: the worst coordinate's shift (mm); its range left"
    )
    yield title, f"{shift.max():.2f}; {(quick_sd / usual_sd).min():.2f}"


def _lips(found: Movement, rows: np.ndarray) -> np.ndarray:
    """Protrusion in mm and the opening's width, as the reference speaker's, over these rows."""
    shapes = np.pad(found.shapes[rows], ((0, 0), (0, 1)), constant_values=1)
    return np.median(MM * shapes @ LIPS[[0, WIDTH]].T, axis=0)


def _in_vowel(found: Movement) -> np.ndarray:
    return np.asarray((found.weight > 0.5) & (found.loudness > np.nanmax(found.loudness) - 10))


def rounding(data: Path, ear: str) -> Iterator[Row]:
    chart, sounds = data / "languages/ipa_chart", data / "reports/sounds"
    pairs = {
        "A French speaker": [sounds / "fr_i.ogg", sounds / "fr_y.ogg"],
        "The IPA chart": [chart / f"close_front_{x}_vowel.ogg" for x in ("unrounded", "rounded")],
    }
    found = {name: [vt.invert(x, ear=ear) for x in pair] for name, pair in pairs.items()}
    found["`synth --text`"] = [vt.synth(text=f"/{x}ː/") for x in "iy"]
    for name, pair in found.items():
        rows = (_in_vowel(x) if "weight" in x.value.fields else x["label"] != "" for x in pair)
        (flat, wide), (forward, narrow) = map(_lips, pair, rows)
        title = f"{name}: the lips of /y/ forward of /i/'s (mm); their width against /i/'s"
        yield title, f"{forward - flat:.1f}; {narrow / wide:.2f}"


def larynx(data: Path, ear: str) -> Iterator[Row]:
    vowels = [vt.invert(x, ear=ear) for x in sorted(data.glob("languages/ipa_chart/*_vowel.ogg"))]
    heights = [x.larynx_height[_in_vowel(x)] for x in vowels]
    figures = max(x.std() for x in heights), np.concatenate(heights).std()
    yield "The larynx's SD in lone vowels: the most within one; over them all", slashes(figures, 2)
    sentences = [vt.invert(x, ear=ear) for x in sorted(data.glob("ema_mandarin/test/*.wav"))]
    most = max(x.larynx_height[slice(*np.flatnonzero(x.weight)[[0, -1]])].std() for x in sentences)
    yield "The larynx's SD in a Mandarin sentence, at most", f"{most:.2f}"


def steady_vowels(ear: str) -> Iterator[Row]:
    moves = []
    for formants in STEADY.values():
        found = [vt.invert(_steady(formants, x), RATE, ear=ear) for x in (0.1, 0.3, 1.0)]
        moves.append(np.ptp([x.flesh_points[len(x) // 2] for x in found], axis=0).max())
    yield "A steady synthetic i, a and u, from 0.1 to 1 s: the largest move (mm)", slashes(moves)


def _steady(formants: tuple[float, ...], seconds: float) -> np.ndarray:
    """Pulses at 100 Hz through two-pole resonators, between silences."""
    pulses = np.arange(round(seconds * RATE)) % (RATE // 100) == 0
    sound = signal.lfilter([1], [1, -0.98], pulses - pulses.mean())
    radius = np.exp(-np.pi * 80 / RATE)
    for hz in (*formants, 3500, 4500):
        poles = [1, -2 * radius * np.cos(2 * np.pi * hz / RATE), radius**2]
        sound = signal.lfilter([1], poles, sound)
    fades = signal.windows.tukey(len(sound), 0.04 / seconds)
    return np.pad(0.3 * fades * sound / np.abs(sound).max(), RATE // 5)


def main(ear: str = "default") -> None:
    if (data := data_folder()) is None:
        sys.exit("set VTCODEBOOK_DATA to the folder that docs/development.md describes")
    sentences = sorted(data.glob("teaching/test/*.opus"))[:SENTENCES]
    rows = [*rounding(data, ear), *pace(sentences, ear), *larynx(data, ear), *steady_vowels(ear)]
    print_table(("Control", "Result"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
