"""make controls: what should change the estimate, as rounding does, and what should not.

The null controls, which change only the sound of real speech, are printed by `make contrasts`.
"""

import io
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import parselmouth
import soundfile
from numpy.random import Generator
from parselmouth.praat import call
from scipy import signal

import codebook_core as vt
from benchmarks.common import mean_with_margin, print_table, required_data, slashes
from benchmarks.conditions import CONDITIONS, Change, Sample
from benchmarks.consonants import read_phones
from codebook_core import Movement
from codebook_core.ear.augmentation import filtered
from codebook_core.tract.geometry import LIPS, MM, WIDTH
from codebook_core.tract.parameters import FLESH_COORDINATES

Row = tuple[str, str]
SHIFT = 0.003  # s
RATE = 16_000
STEADY = {"i": (280, 2250, 2950), "a": (730, 1100, 2450), "u": (310, 870, 2250)}


def paced(take: Sample, _: Generator, *, length: float) -> Sample:
    """By Praat's overlap-add, which keeps the formants."""
    sound = call(
        parselmouth.Sound(take.samples, take.rate), "Lengthen (overlap-add)", 60, 500, length
    )
    return Sample(sound.values[0], take.rate)


def transposed(take: Sample, _: Generator, *, semitones: float) -> Sample:
    manipulation = call(
        parselmouth.Sound(take.samples, take.rate), "To Manipulation", 0.01, 60, 500
    )
    pitch = call(manipulation, "Extract pitch tier")
    call(pitch, "Multiply frequencies", 0, take.duration, 2 ** (semitones / 12))
    call([pitch, manipulation], "Replace pitch tier")
    return Sample(call(manipulation, "Get resynthesis (overlap-add)").values[0], take.rate)


def quietened(take: Sample, _: Generator) -> Sample:
    return Sample(np.rint(0.1 * take.samples * 2**15) / 2**15, take.rate)


def coloured(take: Sample, _: Generator, *, gains: dict[float, float]) -> Sample:
    """Through a filter that has these gains in dB at these frequencies in Hz."""
    return Sample(filtered(take.samples, take.rate, [*gains], [*gains.values()]), take.rate)


def coded(take: Sample, _: Generator, **codec: Any) -> Sample:
    soundfile.write(file := io.BytesIO(), 0.7 * take.samples, take.rate, **codec)
    file.seek(0)
    return Sample(*soundfile.read(file))


def delayed(take: Sample, _: Generator) -> Sample:
    return Sample(np.pad(take.samples, (round(SHIFT * take.rate), 0)), take.rate)


class NullControl(NamedTuple):
    change: Change
    length: float = 1.0  # a moment t of the original is then at length * t + delay
    delay: float = 0.0


UNCHANGED = NullControl(CONDITIONS["clean"][1])
NULL_CONTROLS = {
    "Speed: 0.67 of the length": NullControl(partial(paced, length=0.67), length=0.67),
    "Speed: 1.3 times the length": NullControl(partial(paced, length=1.3), length=1.3),
    "Level: 20 dB lower, in 16 bits": NullControl(quietened),
    "Pitch: 4 semitones up": NullControl(partial(transposed, semitones=4)),
    "Pitch: 4 semitones down": NullControl(partial(transposed, semitones=-4)),
    "A thin microphone: -15 dB at 100 Hz, +6 dB at 4 kHz": NullControl(
        partial(coloured, gains={50: -18, 400: 0, 2000: 0, 4000: 6})
    ),
    "A dull microphone: +6 dB at 100 Hz, -9 dB at 4 kHz": NullControl(
        partial(coloured, gains={100: 6, 300: 0, 1000: 0, 4000: -9, 8000: -15})
    ),
    "Codec: Opus at 12 kb/s": NullControl(
        partial(coded, format="OGG", subtype="OPUS", compression_level=0.975)
    ),
    "Codec: MP3 at its lowest variable rate": NullControl(
        partial(coded, format="MP3", compression_level=0.99)
    ),
    "Telephone: 300-3,400 Hz, µ-law, 8 kHz": NullControl(CONDITIONS["phone"][1]),
    "A shift of 3 ms": NullControl(delayed, delay=SHIFT),
    "Pink noise at -10 dB": NullControl(CONDITIONS["noise"][1]),
    "A room's echo of 0.5 s": NullControl(CONDITIONS["echo"][1]),
}


def vowels_flesh(recording: Path, control: NullControl) -> np.ndarray:
    """(2, coordinates): the mean and the SD in mm, over the middles of its vowels."""
    take = control.change(Sample(*soundfile.read(recording)), np.random.default_rng(0))
    found = vt.invert(take.samples, take.rate)
    middles = np.array(
        [(a + b) / 2 for a, b, x in read_phones(recording) if x.startswith(tuple("AEIOU"))]
    )
    flesh = [
        np.interp(control.length * middles + control.delay, found.time, x)
        for x in found.flesh_points.T
    ]
    return np.array([np.mean(flesh, axis=1), np.std(flesh, axis=1)])


def print_null_controls(recordings: list[Path]) -> None:
    """Changes to the sound alone. Each recording is a speaker, who is fitted anew each time."""
    usual = np.array([vowels_flesh(x, UNCHANGED) for x in recordings])
    rows = []
    for name, control in NULL_CONTROLS.items():
        changed = np.array([vowels_flesh(x, control) for x in recordings])
        shifts, ratios = changed[:, 0] - usual[:, 0], (changed[:, 1] / usual[:, 1]).mean(axis=0)
        worst = np.abs(shifts.mean(axis=0)).argmax()
        shift = mean_with_margin(shifts[:, worst], digits=2)
        spread = np.sqrt(np.mean(shifts**2, axis=0)).max()
        rows.append(
            (
                name,
                f"`{FLESH_COORDINATES[worst]}`",
                shift,
                f"{spread:.2f}",
                f"{ratios.min():.2f} to {ratios.max():.2f}",
            )
        )
    print_table(
        (
            "Control",
            "Worst coordinate",
            "Its mean shift",
            "One speaker's shift, RMS",
            "SDs, as ratios",
        ),
        rows,
    )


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
    data = required_data()
    rows = [*rounding(data, ear), *larynx(data, ear), *steady_vowels(ear)]
    print_table(("Control", "Result"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
