"""What a trajectory keeps of its TextGrid: the chosen intervals, their words and neighbours."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from codebook_core.files.hdf5 import TEXT, Record, inconsistent
from codebook_core.files.tables.numbers import format_times

SETTING = "intervals"  # its place in a record
_TEXTS = ("number", "label", "previous", "next", "word")


@dataclass(frozen=True)
class Annotation:
    """(intervals,) each, in the order of time. Unknown text is empty, and an unknown time NaN."""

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
        """Any but `start` may be left out."""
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
        """Among rising times, each interval's first and the one after its last."""
        return np.searchsorted(time + 1e-9, self.start), np.searchsorted(time + 1e-9, self.end)

    def index_of(self, time: np.ndarray) -> np.ndarray:
        """Each time's interval, or -1."""
        real = np.append(np.flatnonzero(self.end > self.start), -1)
        index = real[np.searchsorted(self.start[real[:-1]], time + 1e-9, "right") - 1]
        return np.where(time + 1e-9 < np.append(self.end, -np.inf)[index], index, -1)

    def within(self, earlier: "Annotation") -> "Annotation":
        """Those that overlap an earlier stage's choice, or are instants that it had."""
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

    def to_settings(self) -> dict[str, Any]:
        lists = {
            name: [x if x == x else None for x in values.tolist()]
            for name, values in vars(self).items()
        }
        return {SETTING: lists}


def stored_annotation(record: Record) -> Annotation | None:
    if SETTING not in record.settings:
        return None
    try:
        found = Annotation.of(**record.settings[SETTING])
        is_even = {x.shape for x in vars(found).values()} == {(len(found),)}
        if is_even and np.isfinite(found.middle).all() and (np.diff(found.start) >= 0).all():
            return found
    except (TypeError, ValueError, KeyError):
        pass
    raise inconsistent("its record of intervals is malformed")
