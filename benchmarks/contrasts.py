"""make contrasts: textbook contrasts and ranges of movement, estimated and measured by sensors.

It ends with the null controls of controls.py.
"""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import codebook_core as vt
from benchmarks import controls
from benchmarks.common import mean_with_margin, print_table, required_data, slashes
from benchmarks.consonants import read_phones
from benchmarks.measured import (
    CHANNELS,
    Columns,
    Measured,
    channels_at,
    read_microbeam,
    read_sensors,
    to_channels,
)
from codebook_core import Movement
from codebook_core.ear.phone_classes import PAUSE, classes_of, is_vowel
from codebook_core.ear.settings import PHONE_CLASSES
from codebook_core.speech import phones
from codebook_core.speech.intervals import Intervals
from codebook_core.tract.parameters import FLESH_POINTS

SOURCES = ("Sensors", "Audio alone", "Calibrated")
FEWEST_TOKENS = 5  # on each side of a contrast
OPEN, CLOSE, FRONT, BACK, ROUND = "a ɑ æ ʌ", "i ɪ u ʊ", "i ɪ e ɛ æ", "u ʊ o ɔ ɑ", "u ʊ o ɔ"
LABIAL, ALVEOLAR, VELAR = "p b m", "t d n", "k ɡ ŋ"


class Utterance(NamedTuple):
    speaker: str
    measured: Measured
    sources: list[Columns]  # in the order of SOURCES, on the head's axes. The last may be absent
    tier: list[tuple[float, float, int]]  # each phone's start, end and class


class Token(NamedTuple):
    stratum: str  # tokens are compared only within one, such as a speaker
    phone: str
    following: str
    nearest_vowel: str
    values: np.ndarray  # (SOURCES, CHANNELS) in mm at its middle, NaN where unknown


Choice = Callable[[Token], bool]


def among(names: str, *, beside: str = "") -> Choice:
    return lambda x: x.phone in names.split() and (not beside or x.nearest_vowel in beside.split())


def _is_before_vowel(token: Token) -> bool:
    return bool(is_vowel(np.array(PHONE_CLASSES.index(token.following))))


class Contrast(NamedTuple):
    """The first choice of tokens minus the second."""

    title: str
    channels: tuple[str, ...]
    first: Choice
    second: Choice
    sets: tuple[str, ...] = ("EMA", "Mandarin", "Microbeam")


BODY_AND_DORSUM = ("tongue_body_y", "tongue_dorsum_x")
CONTRASTS = (
    Contrast("Open vowels − close", ("jaw_y",), among(OPEN), among(CLOSE), ("EMA", "Microbeam")),
    Contrast("Open vowels − close", ("tongue_body_y",), among(OPEN), among(CLOSE)),
    Contrast("Back vowels − front", ("tongue_body_x",), among(BACK), among(FRONT)),
    Contrast("Rounded vowels − front", ("lips_x",), among(ROUND), among(FRONT)),
    Contrast("s z ʃ − t d n", ("jaw_y",), among("s z ʃ"), among(ALVEOLAR), ("EMA",)),
    Contrast("p b m − t d n", ("lower_lip_y",), among(LABIAL), among(ALVEOLAR)),
    Contrast("t d n − k ɡ ŋ", ("tongue_tip_y",), among(ALVEOLAR), among(VELAR)),
    Contrast("k ɡ ŋ − t d n", ("tongue_dorsum_y",), among(VELAR), among(ALVEOLAR)),
    Contrast(
        "Velars by front vowels − by others",
        ("tongue_dorsum_x",),
        among(VELAR, beside=FRONT),
        among(VELAR, beside=f"{BACK} a ʌ ə ɯ"),
        ("EMA", "Mandarin", "LibriSpeech"),
    ),
    Contrast("l − t d n", BODY_AND_DORSUM, among("l"), among(ALVEOLAR)),
    Contrast(
        "Vowels before l − elsewhere",
        BODY_AND_DORSUM,
        lambda x: x.following == "l",
        lambda x: x.following != "l",
        ("Microbeam, by vowel",),
    ),
    Contrast(
        "Dark l − clear l",
        BODY_AND_DORSUM,
        lambda x: x.phone == "l" and not _is_before_vowel(x),
        lambda x: x.phone == "l" and _is_before_vowel(x),
        ("LibriSpeech",),
    ),
)


def difference(values: np.ndarray, is_first: np.ndarray, strata: np.ndarray) -> tuple[float, float]:
    """The first tokens' mean minus the others', and half the width of its 95% interval.

    This is least squares, with an intercept for each stratum.
    """
    names, stratum = np.unique(strata, return_inverse=True)
    x, y = (
        v - (np.bincount(stratum, v) / np.bincount(stratum))[stratum] for v in (is_first, values)
    )
    slope, freedom = x @ y / (x @ x), len(x) - len(names) - 1
    error = np.sqrt(((y - slope * x) ** 2).sum() / freedom / (x @ x))
    return float(slope), float(stats.t.ppf(0.975, freedom) * error)


def verdict(
    measured: tuple[float, float], estimated: tuple[float, float], error: tuple[float, float]
) -> str:
    """From three differences with their margins. `error` is that of estimated minus measured."""
    is_real, is_found, is_wrong = (abs(x) > margin for x, margin in (measured, estimated, error))
    if not (is_real and is_found):
        # One difference may be significant and the other not, though they hardly differ.
        return "Undecided" if not is_wrong else "Missed" if is_real else "Not in the sensors"
    if (ratio := estimated[0] / measured[0]) < 0:
        return "Reversed"
    return f"Holds, × {ratio:.1f}" if is_wrong else "Holds"


def contrast_cells(
    tokens: Sequence[Token], channel: str, first: Choice, second: Choice
) -> list[str]:
    """The counts, each source's difference, and the verdict. Nothing, if the tokens are too few."""
    values = np.array([x.values[:, CHANNELS.index(channel)] for x in tokens])
    is_known = np.isfinite(values).any(axis=0)
    is_first, is_second = (
        np.array([choice(x) for x in tokens]) & np.isfinite(values[:, is_known]).all(axis=1)
        for choice in (first, second)
    )
    strata = np.array([x.stratum for x in tokens])
    shared = np.intersect1d(strata[is_first], strata[is_second])
    rows = (is_first | is_second) & np.isin(strata, shared)
    counts = is_first[rows].sum(), is_second[rows].sum()
    if min(counts) < FEWEST_TOKENS:
        return []
    columns = [*values.T, values[:, 1] - values[:, 0]]
    *found, error = (difference(x[rows], is_first[rows], strata[rows]) for x in columns)
    cells = [f"{x:+.1f} ± {margin:.1f}" if np.isfinite(x) else "" for x, margin in found]
    judged = verdict(found[0], found[1], error) if is_known[0] else "No sensors"
    return ["{}, {}".format(*counts), *cells, judged]


def tokens_of(
    speaker: str, tier: Sequence[tuple[float, float, int]], sources: Sequence[Columns | None]
) -> Iterator[Token]:
    starts, ends, classes = map(np.array, zip(*tier, strict=True))
    middles, vowels = (starts + ends) / 2, np.flatnonzero(is_vowel(classes))
    values = np.full((len(tier), len(SOURCES), len(CHANNELS)), np.nan)
    for n, columns in enumerate(sources):
        values[:, n] = channels_at(middles, columns, np.nan) if columns else np.nan
    names = [*(PHONE_CLASSES[x] for x in classes), ""]
    for n in range(len(tier)):
        # A consonant belongs with the vowel after it, rather than an equally near one before.
        nearest = vowels[np.abs(vowels - n - 0.1).argmin()]
        yield Token(speaker, names[n], names[n + 1], names[nearest], values[n])


def _classes(labels: Iterable[str]) -> list[int]:
    """The ear's class of each: a diphthong's first part, and an affricate's last."""
    each = map(classes_of, phones.read_phones(list(labels)).phones)
    return [max(x[0] if is_vowel(np.array(x[0])) else x[-1], PAUSE) for x in each]


def labelled_tier(recording: Path) -> list[tuple[float, float, int]]:
    starts, ends, labels = zip(*read_phones(recording), strict=True)
    return list(zip(starts, ends, _classes(labels), strict=True))


def heard_tier(found: Movement) -> list[tuple[float, float, int]]:
    names, which = np.unique(found["heard"], return_inverse=True)
    tier = Intervals.of_runs(found.time, which, names.tolist())
    return list(zip(tier.starts, tier.ends, map(PHONE_CLASSES.index, tier.labels), strict=True))


def upright(columns: Columns, degrees: float) -> Columns:
    """On the axes of a head whose nose is raised by this much."""
    turned, turn = dict(columns), np.exp(-1j * np.radians(degrees))
    for x, y in ((f"{name}_x", f"{name}_y") for name in FLESH_POINTS if f"{name}_x" in columns):
        point = turn * (columns[x] + 1j * columns[y])
        turned[x], turned[y] = point.real, point.imag
    return turned


def read_speaker(folder: Path, *, calibrated: bool = False) -> list[Utterance]:
    """Inverted as one pool. Each half of the sentences is calibrated on the other half."""
    # A Mandarin file's name ends in its sentence's number, which keeps a sentence in one half.
    measured = sorted(read_sensors(folder), key=lambda x: x.path.stem[-2:])
    paths = [x.path for x in measured]
    degrees = _by_path(vt.fit(folder, pool="all")).popitem()[1]["placement"]["pitch_degrees"]
    found, own = _by_path(vt.invert(folder, pool="all")), dict[Path, Movement]()
    halves = paths[: len(paths) // 2], paths[len(paths) // 2 :]
    for taught, tested in (halves, halves[::-1]) if calibrated else ():
        own |= _by_path(vt.invert(tested, speaker=vt.calibrate(taught)))
    utterances = []
    for one, path in zip(measured, paths, strict=True):
        sources = [upright(one.sensors, degrees), found[path].columns()]
        sources += [upright(own[path].columns(), degrees)] if own else []
        is_labelled = path.with_suffix(".TextGrid").exists()
        tier = labelled_tier(path) if is_labelled else heard_tier(found[path])
        utterances.append(Utterance(folder.name, one, sources, tier))
    return utterances


def _by_path(corpus: Any) -> dict[Path, Movement]:
    return {Path(path): x for path, x in corpus.results.items()}


def microbeam_tokens(data: Path) -> list[Token]:
    """Vowels, inverted from their formants. Each vowel is a stratum."""
    table = read_microbeam(data)
    with table.path.open(encoding="utf-8") as file:
        contexts = [row["Context"].split("-") for row in csv.DictReader(file)]
    _, vowels, following = zip(*contexts, strict=True)
    measured = to_channels(table.sensors)
    found = to_channels(vt.invert(table.path, tokens=True).columns())
    names = ([PHONE_CLASSES[n] for n in _classes(x)] for x in (vowels, following))
    values = np.stack([measured, found, found * np.nan], axis=1)
    return [Token(a, a, b, a, x) for a, b, x in zip(*names, values, strict=True)]


def print_contrasts(sets: dict[str, list[Token]]) -> None:
    rows = [
        (x.title, f"`{channel}`", name, *cells)
        for x in CONTRASTS
        for channel, name in product(x.channels, x.sets)
        if (cells := contrast_cells(sets[name], channel, x.first, x.second))
    ]
    print_table(("Contrast", "Channel", "Set", "Tokens", *SOURCES, "From audio alone"), rows)


def _over_sentence(utterance: Utterance) -> np.ndarray:
    """(2, sources, CHANNELS): each channel's mean and SD, from the first loud frame to the last."""
    times = utterance.measured.sentence_times()
    values = np.ma.masked_invalid([channels_at(times, x, np.nan) for x in utterance.sources])
    return np.array([x.filled(np.nan) for x in (values.mean(axis=1), values.std(axis=1))])


def print_moods(utterances: list[Utterance]) -> None:
    """One speaker's sentences in one mood, minus the same in another. Names sort by mood."""
    ordered = sorted(utterances, key=lambda x: x.measured.path.stem)
    first, second = np.split(np.array([_over_sentence(x) for x in ordered]), 2)
    rows = []
    for (n, measure), axis in product(enumerate(("Mean", "SD")), "xy"):
        channels = np.strings.endswith(CHANNELS, axis) & np.isfinite(first[0, 0, 0])
        changes = (first - second)[:, n][:, :, channels].transpose(1, 2, 0)  # sentences last
        r = (stats.pearsonr(changes[0], x, axis=1).statistic.mean() for x in changes[1:])
        means = map(mean_with_margin, changes.mean(axis=1))
        rows.append((f"{measure} of {axis}", *means, slashes(r, 2)))
    print_table(("Change in", *SOURCES, "r, audio alone / calibrated"), rows)


def print_people(utterances: list[Utterance]) -> None:
    """Whether people who move an articulator more are estimated to."""
    speakers = np.array([x.speaker for x in utterances])
    sds = np.array([_over_sentence(x)[1, :2] for x in utterances])
    each = np.array([sds[speakers == x].mean(axis=0) for x in np.unique(speakers)])
    rows = []
    for name, pairs in zip(CHANNELS, each.T, strict=True):
        known = pairs[:, np.isfinite(pairs[0])]
        r = stats.pearsonr(*known)
        interval = "{:.2f} to {:.2f}".format(*r.confidence_interval())
        spans = (f"{x.min():.1f} to {x.max():.1f}" for x in known)
        rows.append((f"`{name}`", known.shape[1], *spans, f"{r.statistic:.2f}", interval))
    print_table(("Channel", "People", "Measured SDs", "Estimated SDs", "r", "Its interval"), rows)


def main() -> None:
    data = required_data()
    ema = [x for folder in sorted(data.glob("ema/*/")) for x in read_speaker(folder)]
    mandarin = read_speaker(data / "ema_mandarin", calibrated=True)
    labelled = [x for x in ema if x.measured.path.with_suffix(".TextGrid").exists()]
    read, microbeam = sorted(data.glob("teaching/test/*.opus")), microbeam_tokens(data)
    unmeasured = (tokens_of(x.stem, labelled_tier(x), [None, vt.invert(x).columns()]) for x in read)
    sets = {
        "EMA": [y for x in labelled for y in tokens_of(x.speaker, x.tier, x.sources)],
        "Mandarin": [y for x in mandarin for y in tokens_of(x.speaker, x.tier, x.sources)],
        "Microbeam": [x._replace(stratum="") for x in microbeam],
        "Microbeam, by vowel": microbeam,
        "LibriSpeech": [y for x in unmeasured for y in x],
    }
    print_contrasts(sets)
    print_moods(mandarin)
    print_people([*ema, *mandarin])
    controls.print_null_controls(read)


if __name__ == "__main__":
    main()
