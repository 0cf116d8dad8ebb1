"""Labelled intervals of time, as a TextGrid's tier holds them."""

import re
from dataclasses import dataclass

import numpy as np

from codebook_core.errors import InputError

LISTED = 40  # labels named in a message


@dataclass(frozen=True)
class Intervals:
    starts: np.ndarray  # s, rising
    ends: np.ndarray
    labels: np.ndarray  # of str
    numbers: np.ndarray  # each one's place in its tier, from 1

    def __len__(self) -> int:
        return len(self.labels)

    def matching(self, pattern: str | None) -> "Intervals":
        """Those in whose label the pattern is found, or with no pattern, all that have a label."""
        expression = re.compile(pattern or r"\S")
        return self.take(np.array([bool(expression.search(x)) for x in self.labels], bool))

    def list_labels(self) -> str:
        present = sorted({label for label in self.labels if label.strip()})
        more = ["..."] if len(present) > LISTED else []
        return ", ".join(present[:LISTED] + more) or "none"

    def take(self, keep: np.ndarray) -> "Intervals":
        return Intervals(self.starts[keep], self.ends[keep], self.labels[keep], self.numbers[keep])

    def index_of(self, time: np.ndarray) -> np.ndarray:
        """The index of each time's interval, or -1."""
        index = np.searchsorted(self.starts, time + 1e-9, side="right") - 1
        return np.where(time + 1e-9 < np.append(self.ends, -np.inf)[index], index, -1)

    def containing(self, time: np.ndarray) -> np.ndarray:
        """The same, for frames of which some must lie in the intervals."""
        index = self.index_of(time)
        if (index < 0).all():
            raise InputError(
                f"none of its frames, from {time.min():.2f} to {time.max():.2f} s, "
                "lies in the intervals chosen from the TextGrid"
            )
        return index
