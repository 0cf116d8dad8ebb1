"""Labelled intervals of time, as a TextGrid's tier holds them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from codebook_core.errors import InputError, listed, warn
from codebook_core.speech.observations import FRAME

_TEXTS = ("number", "label", "previous", "next", "word")

TEXT = np.dtypes.StringDType()


@dataclass(frozen=True)
class Intervals:
    """A tier's intervals, unlabelled ones included. They do not overlap."""

    starts: np.ndarray  # s, rising
    ends: np.ndarray
    labels: np.ndarray  # of str
    numbers: np.ndarray  # each one's place in its tier, from 1

    @classmethod
    def of_runs(cls, time: np.ndarray, index: np.ndarray, names: Sequence[str]) -> "Intervals":
        """Make an interval of each run of frames with one index into `names`. -1 is no label."""
        first = np.flatnonzero(np.diff(index, prepend=-2))
        edges = np.append(time[first] - FRAME / 2, time[-1] + FRAME / 2).round(6)
        edges[0] = max(edges[0], min(time[0], 0))
        labels = np.array([*names, ""], TEXT)[index[first]]
        return cls(edges[:-1], edges[1:], labels, np.arange(len(first)) + 1)

    def __len__(self) -> int:
        return len(self.labels)

    def matching(self, pattern: str | None) -> "Intervals":
        """Return the intervals whose label contains the pattern, or all that have a label."""
        return self.take(matches(self.labels, pattern or r"\S"))

    def chosen(self, pattern: str | None, file: str) -> "Intervals":
        """As `matching`, but warn about the input `file` if none matches."""
        if not (chosen := self.matching(pattern)):
            present = listed(sorted({label for label in self.labels if label.strip()}), 40)
            warn(
                f"{file}: no label matches '{pattern}', so the result is empty; "
                f"the tier has: {present or 'none'}"
            )
        return chosen

    def take(self, keep: np.ndarray) -> "Intervals":
        return Intervals(self.starts[keep], self.ends[keep], self.labels[keep], self.numbers[keep])

    def index_of(self, time: np.ndarray) -> np.ndarray:
        """Return the index of each time's interval, or -1."""
        index = np.searchsorted(self.starts, time + 1e-9, side="right") - 1
        return np.where(time + 1e-9 < np.append(self.ends, -np.inf)[index], index, -1)

    def containing(self, time: np.ndarray) -> np.ndarray:
        """As `index_of`, but refuse frames of which none lies in any interval."""
        index = self.index_of(time)
        if (index < 0).all():
            raise InputError(
                f"none of its frames, from {time.min():.2f} to {time.max():.2f} s, "
                "lies in the intervals chosen from the TextGrid"
            )
        return index


@dataclass(frozen=True)
class Annotation:
    """What a trajectory keeps of its TextGrid: the chosen intervals, their words and neighbours.

    Each array is (intervals,), in the order of time. Unknown text is empty, and unknown time NaN.
    """

    number: np.ndarray
    start: np.ndarray  # s
    end: np.ndarray
    label: np.ndarray
    previous: np.ndarray
    next: np.ndarray
    word: np.ndarray
    word_start: np.ndarray
    word_end: np.ndarray

    @classmethod
    def of(cls, **lists: Any) -> "Annotation":
        """Make one from lists, by its fields' names. Any but `start` may be left out."""
        arrays = {}
        for name in (spec.name for spec in fields(cls)):
            unknown = np.array([""], TEXT) if name in _TEXTS else np.array([np.nan])
            given = lists.get(name, unknown.repeat(len(lists["start"])))
            arrays[name] = np.array(given, unknown.dtype)
        return cls(**arrays)

    def __len__(self) -> int:
        return len(self.start)

    @property
    def middle(self) -> np.ndarray:
        return (self.start + self.end) / 2

    def take(self, keep: np.ndarray) -> "Annotation":
        return Annotation(**{name: x[keep] for name, x in vars(self).items()})

    def frames(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the index of each interval's first frame, and of the one after its last."""
        return np.searchsorted(time + 1e-9, self.start), np.searchsorted(time + 1e-9, self.end)

    def index_of(self, time: np.ndarray) -> np.ndarray:
        """Return the index of each time's interval, or -1."""
        real = np.append(np.flatnonzero(self.end > self.start), -1)
        index = real[np.searchsorted(self.start[real[:-1]], time + 1e-9, "right") - 1]
        return np.where(time + 1e-9 < np.append(self.end, -np.inf)[index], index, -1)

    def within(self, earlier: "Annotation") -> "Annotation":
        """Keep the intervals that overlap an `earlier` stage's, or are instants that it had."""
        before = np.searchsorted(earlier.start, self.end - 1e-9) - 1
        reached = np.append(np.maximum.accumulate(earlier.end), -np.inf)[before]
        is_instant = (self.end <= self.start) & np.isin(self.start, earlier.start)
        return self.take((reached > self.start + 1e-9) | is_instant)

    def label_columns(self) -> dict[str, np.ndarray]:
        return {
            "label": self.label,
            "interval": self.number,
            "interval_start": format_times(self.start),
            "interval_end": format_times(self.end),
        }

    def to_settings(self) -> dict[str, list]:
        return {
            name: [x if x == x else None for x in values.tolist()]
            for name, values in vars(self).items()
        }

    @classmethod
    def from_settings(cls, lists: dict[str, list]) -> "Annotation":
        found = cls.of(**lists)
        is_even = {x.shape for x in vars(found).values()} == {(len(found),)}
        if not (is_even and np.isfinite(found.middle).all() and (np.diff(found.start) >= 0).all()):
            raise ValueError
        return found


def format_time(seconds: float) -> str:
    """Write a time to the nanosecond, without the last digits that arithmetic leaves."""
    if abs(seconds) < 10:
        return f"{seconds:.10g}"
    return repr(round(float(seconds), 9)).removesuffix(".0")


def format_times(seconds: np.ndarray) -> np.ndarray:
    """Write times as a column of text."""
    return np.array([format_time(time) for time in seconds.tolist()], TEXT)


def text_at(texts: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Index a column of text, with an empty cell wherever the index is -1."""
    return np.append(texts, np.array([""], TEXT))[index]


def matches(labels: np.ndarray, pattern: str) -> np.ndarray:
    """Whether the regular expression is found in each label."""
    return np.array([bool(re.search(pattern, label)) for label in labels.tolist()], bool)
