"""Observed features: of speech frame by frame, or of a list of vowels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

FRAME = 0.01  # s: the analysis step, and the frame for which k is stated
LONGEST_ROW_STEP = 0.9  # s: rows further apart than this are not a track in seconds
GAP_STEPS = 1.75  # usual steps. It is under 2, so that one absent row is a gap


def usual_step(time: np.ndarray) -> float:
    """The median of the rising steps in `time`, in s, or FRAME if there are none."""
    steps = np.diff(time)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else FRAME


def longest_step(time: np.ndarray) -> float:
    """The longest step in `time`, in s, that is not a gap."""
    return GAP_STEPS * usual_step(time)


def gapless_runs(time: np.ndarray, longest: float) -> list[np.ndarray]:
    """The rows of each stretch of `time` in which no step is over `longest`."""
    return np.split(np.arange(len(time)), np.flatnonzero(np.diff(time) > longest) + 1)


@dataclass(frozen=True)
class Observations:
    """The features that were observed in each frame of a track, or in separate tokens.

    Parameters
    ----------
    time : ndarray or None
        (rows,), rising, in s. None for tokens.
    values : ndarray
        (rows, 3) for F1-F3 in Hz, with NaN where one is missing, or (rows, n) for other features.
    weight : ndarray
        (rows,): each row's observation weight, from 0 to 1.
    features : str
        "formants", "cepstrum", or the name of a model's own features.
    band : float, optional
        The Hz up to which a cepstrum describes the log spectrum. Without it, `values` are already
        the liftered cepstra that codebooks hold.
    sibilance : ndarray, optional
        (rows,): how much each sounds like s or ʃ, from 0 to 1.
    evidence : dict[str, ndarray]
        Anything else that is known of each row, by name, such as the ear's predictions. NaN is
        unknown.
    """

    time: np.ndarray | None
    values: np.ndarray
    weight: np.ndarray
    features: str = "formants"
    band: float | None = None
    sibilance: np.ndarray | None = None
    evidence: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Sequence["Observations"]) -> "Observations":
        """Join the parts, keeping the evidence that all have. Tracks are put a second apart."""
        times, end = [], 0.0
        for time in (one.time for one in parts if one.time is not None and len(one)):
            times.append(time - time[0] + end + 1)
            end = times[-1][-1]
        shared = set.intersection(*(set(one.evidence) for one in parts))
        return replace(
            parts[0],
            time=np.concatenate(times) if len(times) == len(parts) else None,
            values=np.concatenate([one.values for one in parts]),
            weight=np.concatenate([one.weight for one in parts]),
            sibilance=None,
            evidence={x: np.concatenate([one.evidence[x] for one in parts]) for x in shared},
        )

    def __len__(self) -> int:
        return len(self.values)

    def valid(self) -> np.ndarray:
        """Which rows have a weight and at least one feature."""
        return (self.weight > 0) & np.isfinite(self.values).any(axis=1)

    def take(self, rows: np.ndarray) -> "Observations":
        time, sibilance = (None if x is None else x[rows] for x in (self.time, self.sibilance))
        values, weight = self.values[rows], self.weight[rows]
        evidence = {name: x[rows] for name, x in self.evidence.items()}
        return Observations(time, values, weight, self.features, self.band, sibilance, evidence)

    def without(self, hidden: np.ndarray) -> "Observations":
        """The same frames, with nothing left of those marked in `hidden`."""
        return replace(
            self,
            values=np.where(hidden[:, None], np.nan, self.values),
            weight=np.where(hidden, 0.0, self.weight),
            sibilance=None if self.sibilance is None else np.where(hidden, 0.0, self.sibilance),
            evidence={name: np.where(hidden, np.nan, x.T).T for name, x in self.evidence.items()},
        )


def ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    """A weight that runs straight from 0 at `zero` to 1 at `one`, and stays there."""
    if zero == one:
        return np.where(np.isnan(values), np.nan, values >= one)
    return np.clip((values - zero) / (one - zero), 0, 1)
