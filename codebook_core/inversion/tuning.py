"""The error curves that cross-validation gives, and the k chosen from them. Cheap to import."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# A mean loss over n frames has a standard error of about this times itself over √n, as measured
# between 100 ms stretches of speech and of noisy walks. The spread of five folds is no substitute:
# it varies tenfold between one speaker's sentences, and k would vary with it.
RELATIVE_SD = 2.0
# The least k within a standard error still smooths too much: it is about this far below the k
# that best recovers a noisy walk.
HEADROOM = 10.0
FLAT_SPAN = 30.0  # the curve is flat if k can change by this factor within a standard error


def within_one_se(k_grid: np.ndarray, errors: np.ndarray, ses: np.ndarray) -> np.ndarray:
    """The values of k whose error is within one standard error of the least."""
    return k_grid[errors <= errors.min() + ses[errors.argmin()]]


def choose_k(k_grid: np.ndarray, errors: np.ndarray, ses: np.ndarray) -> float:
    """The validation minimum, unless it lies far along a level curve, where its place is noise.

    Parameters
    ----------
    k_grid, errors, ses : ndarray
        Each k in any order, its validation error, and that error's standard error.

    Returns
    -------
    float
        The minimum's k if the curve rises again by a standard error. Otherwise the same, but at
        most HEADROOM times the least k that is within a standard error of the minimum.
    """
    minimum, level = k_grid[errors.argmin()], within_one_se(k_grid, errors, ses)
    if level.max() < k_grid.max():
        return float(minimum)
    limit = min(minimum, 1.01 * HEADROOM * level.min())  # the grid's values are rounded
    return float(level[level <= limit].max())


@dataclass(frozen=True)
class Tuning:
    """The training and validation errors of each fold at each k."""

    k_grid: np.ndarray
    sums: np.ndarray  # (folds, k, training or validation, summed loss or summed weight)

    @classmethod
    def pooled(cls, tunings: Sequence["Tuning"]) -> "Tuning":
        """One Tuning for several inputs, each of which counts by its summed observation weight."""
        return cls(tunings[0].k_grid, np.sum([tuning.sums for tuning in tunings], axis=0))

    @property
    def errors(self) -> np.ndarray:
        """(k, 2): the training and validation error of a frame, in Bark² for formants."""
        total = self.sums.sum(axis=0)
        return total[..., 0] / np.maximum(total[..., 1], 1e-12)

    @property
    def sds(self) -> np.ndarray:
        """(k, 2): the standard deviations of those errors over the folds."""
        return (self.sums[..., 0] / np.maximum(self.sums[..., 1], 1e-12)).std(axis=0, ddof=1)

    @property
    def ses(self) -> np.ndarray:
        """(k,): the standard error of each validation error."""
        frames = self.sums[:, :, 1, 1].sum(axis=0)
        return RELATIVE_SD * self.errors[:, 1] / np.sqrt(np.maximum(frames, 1e-12))

    @property
    def k(self) -> float:
        """The chosen k."""
        return choose_k(self.k_grid, self.errors[:, 1], self.ses)

    @property
    def k_minimum(self) -> float:
        """The k of least validation error, which is the paper's choice."""
        return float(self.k_grid[self.errors[:, 1].argmin()])

    @property
    def at_edge(self) -> bool:
        """Whether the chosen k is the grid's lowest or highest."""
        return self.k in (self.k_grid.min(), self.k_grid.max())

    @property
    def as_good(self) -> np.ndarray:
        """The values of k that do as well as the minimum, within one standard error."""
        return within_one_se(self.k_grid, self.errors[:, 1], self.ses)

    @property
    def flat(self) -> bool:
        """Whether those values span a wide range, or the whole grid."""
        same = self.as_good
        return bool(same.max() >= FLAT_SPAN * same.min() or 1 < len(same) == len(self.k_grid))

    def notes(self) -> list[str]:
        """What a user should know before trusting the chosen k."""
        notes = ["The chosen k lies at the edge of the grid: widen `k_grid`."] * self.at_edge
        if self.flat:
            low, high = self.as_good.min(), self.as_good.max()
            notes.append(f"The curve is flat: k from {low:g} to {high:g} does about as well.")
        return notes
