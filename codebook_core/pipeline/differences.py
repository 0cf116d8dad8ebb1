"""List where what was heard differs from a text, in plain words."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from codebook_core.ear.settings import DOUBTFUL_MATCH, LEFT_OUT, LOW_MATCH, describe_difference
from codebook_core.trajectory import Trajectory, interval_span, labelled_runs

LEAST_SAID = 0.4  # the share of a word's phones, up to which it may have been another word


class Spoken(NamedTuple):
    """One of a text's phones, or an added sound, whose `written` is empty."""

    written: str
    heard: str
    word: str
    word_start: float  # s, which tells a word from its repetition
    start: float
    end: float
    match: float


def differences(track: Trajectory) -> list[dict[str, Any]]:
    """Return one entry for each difference, in the order of time.

    The track must have been aligned with a text: see `trajectory.is_from_text`.
    """
    found = []
    for sounds in _words(list(_sounds(track))):
        word, written = next((x.word for x in sounds if x.written), ""), _joined(sounds, "written")
        heard = _joined(sounds, "heard").replace(LEFT_OUT, "")
        if not written:
            found.append(_entry(sounds, "added", f"/{heard}/ added"))
        elif not heard:
            found.append(_entry(sounds, "word left out", f"'{word}' left out"))
        elif is_other_word(np.array([x.match for x in sounds if x.written])):
            found.append(_entry(sounds, "other word", f"another word, /{heard}/, for '{word}'"))
        else:
            found += _within_word([x._replace(word=word) for x in sounds])
    return found


def _within_word(sounds: list[Spoken]) -> Iterator[dict[str, Any]]:
    """Yield an entry for each wrong phone of a word, and for each run of added sounds."""
    word = sounds[0].word
    for is_added, group in groupby(sounds, lambda x: not x.written):
        if len(run := list(group)) > 1 and is_added:
            yield _entry(run, "added", f"/{_joined(run, 'heard')}/ added at '{word}'")
            continue
        for one in (x for x in run if x.match < LOW_MATCH):
            kind = "added" if is_added else "left out" if one.heard == LEFT_OUT else "replaced"
            yield _entry([one], kind, f"{describe_difference(one.written, one.heard)} in '{word}'")


def is_other_word(matches: np.ndarray) -> bool:
    """Whether so few of a word's phones match that another word was probably said.

    Two wrong phones count as two mistakes, and not as another word, if any phone is right.
    """
    is_said = matches >= LOW_MATCH
    return bool((~is_said).sum() > 1 + is_said.any() and is_said.mean() <= LEAST_SAID)


def _sounds(track: Trajectory) -> Iterator[Spoken]:
    time, known = track.fields["time"], track.metadata.intervals
    # A table has no words' edges, so there a word that is said twice in a row counts as one.
    starts = np.append(known.word_start, 0)[known.index_of(time)] if known else np.zeros(len(time))
    for run in labelled_runs(track, "heard"):
        written, heard, word = (track.text[x][run[0]] for x in ("label", "heard", "word"))
        match = round(float(track.fields["match"][run[0]]), 3)
        yield Spoken(written, heard, word, starts[run[0]], *interval_span(track, run), match)


def _words(sounds: list[Spoken]) -> Iterator[list[Spoken]]:
    """Group the sounds by word. An added sound joins a word that it touches, if any does."""
    keys: list[object] = [(x.word, x.word_start) if x.written else None for x in sounds]
    for order in (range(len(sounds)), range(len(sounds) - 1, -1, -1)):
        for n, neighbour in zip(order[1:], order, strict=False):
            earlier, later = sorted([n, neighbour])
            if keys[n] is None and sounds[later].start - sounds[earlier].end < 1e-6:
                keys[n] = keys[neighbour]
    for _, own in groupby(zip(keys, sounds, strict=True), lambda pair: pair[0]):
        yield [sound for _, sound in own]


def _joined(sounds: list[Spoken], name: str) -> str:
    return "".join(getattr(x, name) for x in sounds)


def _entry(sounds: list[Spoken], kind: str, text: str) -> dict[str, Any]:
    match = min(x.match for x in sounds)
    return {
        "text": text + " (doubtful)" * (match > DOUBTFUL_MATCH),
        "kind": kind,
        "word": next((x.word for x in sounds if x.word), ""),
        "written": _joined(sounds, "written"),
        "heard": _joined(sounds, "heard").replace(LEFT_OUT, "") or LEFT_OUT,
        "start": sounds[0].start,
        "end": sounds[-1].end,
        "match": match,
    }
