"""make accuracy: the tables of docs/accuracy.md, against measured articulation and labels."""

import sys
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, cast

import numpy as np
import soundfile
from scipy.interpolate import CubicSpline

import codebook_core as vt
from benchmarks import conditions, consonants, measured, vowels
from benchmarks.common import print_table, read_config, required_data, slashes
from benchmarks.controls import SHIFT
from benchmarks.measured import CHANNELS, Measured, acoustic_fit, mean_r, plain_reading, scores
from benchmarks.streaming import streamed
from codebook_core import Movement
from codebook_core.codebook.settings import FEATURE_COUNTS
from codebook_core.inversion.inverting import invert
from codebook_core.inversion.settings import METHODS
from codebook_core.pipeline.codebooks import default_codebook

LABELLED = {"phones": "phones"}


@cache
def tracked(
    path: Path, features: Any = "formants", phones: str | None = None, ear: str = "default"
) -> Movement:
    return vt.track(path, features=features, phones=phones, ear=ear)


def inverted(
    paths: list[Path], features: Any = "formants", phones: str | None = None, **options: Any
) -> list[Movement]:
    own = (features, phones, "large") if options.get("ear") == "large" else (features, phones)
    return [vt.invert(tracked(x, *own), features=features, **options) for x in paths]


def outcome(sets: list[Measured], **options: Any) -> tuple[str, str]:
    """Both scores, and the fit with its slope."""
    found = inverted([one.path for one in sets], **options)
    return slashes(mean_r(scores(sets, found)), 3), _fit(found)


def _fit(found: list[Movement]) -> str:
    return (
        "{:.0%}, {:.2f}".format(*acoustic_fit(found)) if "observed" in found[0].value.fields else ""
    )


def _plain(sets: list[Measured], tracks: list[Movement]) -> np.ndarray:
    return np.array([one.score(plain_reading(x)) for one, x in zip(sets, tracks, strict=True)])


def _ears_answer(path: Path) -> measured.Columns:
    return {name.removeprefix("ear_"): x for name, x in tracked(path).columns().items()}


def print_shifts(paths: list[Path]) -> None:
    """How far the tongue moves when 3 ms of silence are put before a recording."""
    tracks = []
    for samples, rate in map(soundfile.read, paths):
        shifted = np.concatenate([np.zeros_like(samples[: round(SHIFT * rate)]), samples])
        tracks.append([vt.track(x, rate) for x in (samples, shifted)])

    def distances(pair: list[Movement], k: float) -> np.ndarray:
        early, late = (vt.invert(x, k=k) for x in pair)
        rows = slice(*np.flatnonzero(early.weight)[[0, -1]])
        moved = CubicSpline(late.time - SHIFT, late.flesh_points[:, :6])(early.time[rows])
        return np.asarray(
            np.linalg.norm((early.flesh_points[rows, :6] - moved).reshape(-1, 2), axis=1)
        )

    rows = []
    for k in (0.3, 1, 2, 4):
        each = np.array(
            [(x.max(), np.sqrt(np.mean(x**2))) for x in (distances(y, k) for y in tracks)]
        )
        rows.append((k, *(slashes([np.median(x), x.max()], 2) for x in each.T)))
    print_table(("k", "Largest move (mm)", "RMS (mm)"), rows)


def print_sentences(ema: list[Measured], mandarin: list[Measured]) -> None:
    labelled = [one for one in ema if one.path.with_suffix(".TextGrid").exists()]
    plain = (mean_r(_plain(x, [tracked(one.path) for one in x])) for x in (ema, mandarin))
    rows = [("Plain reading of F1 and F2", *(y for x in plain for y in (slashes(x, 3), "")))]
    readouts = (
        mean_r(np.array([x.score(_ears_answer(x.path)) for x in y])) for y in (ema, mandarin)
    )
    rows.append(("The ear's readout alone", *(y for x in readouts for y in (slashes(x, 3), ""))))
    ways: dict[str, dict[str, Any]] = {
        "The defaults": {},
        "`--ear large`": {"ear": "large"},
        "`-k auto`": {"k": "auto"},
        "`--ear none`": {"ear": "none"},
        "`--ear none -k auto`": {"ear": "none", "k": "auto"},
        "`--priors 0`": {"priors": 0},
    }
    rows += [(name, *outcome(ema, **x), *outcome(mandarin, **x)) for name, x in ways.items()]
    title = "The seven utterances with phone labels, with the defaults"
    rows.append((title, *outcome(labelled), "", ""))
    rows.append(("The same with `--phones`", *outcome(labelled, **LABELLED), "", ""))
    rows.append(("With `--phones --ear none`", *outcome(labelled, ear="none", **LABELLED), "", ""))
    print_table(("From", "EMA, r", "Fit, slope", "Mandarin, r", "Fit, slope"), rows)

    ks = (0.3, 1, 2, 4, 8, 16)
    print_table(
        ("k", "EMA, r", "Fit, slope", "Mandarin, r", "Fit, slope"),
        [(k, *outcome(ema, k=k), *outcome(mandarin, k=k)) for k in ks],
    )


def print_consonants(recordings: list[Path], picture: Path) -> None:
    ways = {
        "From audio alone": inverted(recordings),
        "With `--phones`": inverted(recordings, **LABELLED),
    }
    shares = [consonants.consonant_shares(recordings, found) for found in ways.values()]
    rows = [(f"`{name}`", *(f"{x[name]:.3f}" for x in shares)) for name in shares[0]]
    print_table(("Share", *ways), [*rows, ("Fit, slope", *map(_fit, ways.values()))])
    print(f"With `--ear none`, fit and slope: {_fit(inverted(recordings, ear='none'))}")
    name = consonants.draw_strip(recordings, ways["With `--phones`"], picture)
    print(f"The strip is from {name}.\n")


def print_stream(ema: list[Measured], mandarin: list[Measured], recordings: list[Path]) -> None:
    """Each recording as a stream of its own, beside invert."""
    ways: dict[str, Callable[[Path], Movement]] = {
        "`invert`": lambda path: inverted([path])[0],
        "`stream`": streamed,
        "`stream --look-ahead 0.3`": partial(streamed, look_ahead=0.3),
    }
    rows = []
    for name, way in ways.items():
        found = [[way(one.path) for one in sets] for sets in (ema, mandarin)]
        r = (mean_r(scores(*pair))[1] for pair in zip((ema, mandarin), found, strict=True))
        shares = consonants.consonant_shares(recordings, list(map(way, recordings)))
        jitter = measured.movement(ema, found[0])["jitter"]
        rows.append((name, *(f"{x:.3f}" for x in (*r, min(shares.values()))), f"{jitter:.2f}"))
    print_table(("From", "EMA, r", "Mandarin, r", "Least consonant share", "Jitter"), rows)


def print_methods(ema: list[Measured], microbeam: Measured, speakers: vowels.Speakers) -> None:
    rows = []
    for features, method in product(FEATURE_COUNTS, METHODS):
        on_tokens = ["", ""]
        if features == "formants":  # the vowel tables have no audio
            codebook = default_codebook(method)
            made = vowels.share_made(speakers, [invert(x, codebook) for *_, x in speakers])
            found = vt.invert(microbeam.path, tokens=True, method=cast(Any, method))
            on_tokens = [
                slashes(mean_r(scores([microbeam], [found])), 3),
                f"{made.pop('all'):.1%} ({', '.join(f'{x:.1%}' for x in made.values())})",
            ]
        on_ema = (
            outcome(ema, features=features, method=method, ear=x)[0] for x in ("default", "none")
        )
        rows.append((f"`{method}`, {features}", *on_ema, *on_tokens))
    header = (
        "EMA, r",
        "With `--ear none`",
        "Microbeam, r",
        "Peterson and Barney (men, women, children)",
    )
    print_table(("Method", *header), rows)


def print_channels(ema: list[Measured], microbeam: Measured) -> None:
    paths, tokens = [one.path for one in ema], [vt.invert(microbeam.path, tokens=True)]
    labelled = [one for one in ema if one.path.with_suffix(".TextGrid").exists()]
    ways = (ema, inverted(paths)), (labelled, inverted([x.path for x in labelled], **LABELLED))
    ours, told = (scores(*way)[:, 1] for way in ways)
    measures = [measured.movement(*way) for way in ways]
    rows = [(f"`{name}`", *(f"{x[name]:.2f}" for x in measures)) for name in measures[0]]
    print_table(("Measure", "From audio alone", "With `--phones`"), rows)
    columns = {
        "EMA r": ours[:, 0].mean(0),
        "Plain": _plain(ema, [tracked(path) for path in paths])[:, 1, 0].mean(0),
        "RMS error (mm)": ours[:, 2].mean(0),
        "SD": np.median(ours[:, 1], 0),
        "Peak speed": np.median(ours[:, 3], 0),
        "SD, labelled": np.median(told[:, 1], 0),
        "Peak speed, labelled": np.median(told[:, 3], 0),
        "Microbeam r": scores([microbeam], tokens)[0, 0, 0],
        "Its plain": _plain([microbeam], tokens)[0, 0, 0],
    }
    rows = [(f"`{x}`", *(f"{y[n]:.2f}" for y in columns.values())) for n, x in enumerate(CHANNELS)]
    print_table(
        ("Channel", *columns), [*rows, ("Mean", *(f"{y.mean():.3f}" for y in columns.values()))]
    )


def leave_speakers_out(ema: list[Measured], grid: dict[str, list[Any]]) -> None:
    choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    paths = [one.path for one in ema]
    default, *tried = (scores(ema, inverted(paths, **x))[:, 0, 0].mean(1) for x in [{}, *choices])
    r, speakers = np.array(tried), np.array([path.parent.name for path in paths])
    left_out, rows = np.zeros(len(ema)), []
    for speaker in np.unique(speakers):
        own = speakers == speaker
        best = int(r[:, ~own].mean(axis=1).argmax())
        left_out[own] = r[best, own]
        chosen = ", ".join(f"{name} {value:g}" for name, value in choices[best].items())
        rows.append(
            (speaker, own.sum(), *(f"{x[own].mean():.3f}" for x in (default, left_out)), chosen)
        )
    rows.append(("All", len(ema), f"{default.mean():.3f}", f"{left_out.mean():.3f}", ""))
    print_table(("Speaker", "Utterances", "Defaults", "Left out", "Chosen without them"), rows)


def main(config: str, picture: str) -> None:
    data = required_data()
    ema, microbeam = measured.read_sensors(data / "ema"), measured.read_microbeam(data)
    speakers = measured.read_peterson_barney(data)
    mandarin, read = (
        measured.read_sensors(data / "ema_mandarin"),
        sorted(data.glob("teaching/test/*.opus")),
    )
    print_sentences(ema, mandarin)
    strip = Path(picture).with_name("consonants.png")
    print_consonants(read, strip)
    print_stream(ema, mandarin, read)
    print_shifts([one.path for one in ema])
    print_methods(ema, microbeam, speakers)
    print_channels(ema, microbeam)
    conditions.print_conditions(ema, list(conditions.CONDITIONS))
    leave_speakers_out(ema, read_config(config, "settings"))
    found = [invert(tokens, default_codebook()) for *_, tokens in speakers]
    vowels.draw_corner_vowels(speakers, found, Path(picture))


if __name__ == "__main__":
    main(*sys.argv[1:])
