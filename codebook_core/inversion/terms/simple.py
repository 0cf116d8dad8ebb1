"""Ready-made terms: a pull toward given shapes, and least squares through any function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from codebook_core.errors import OptionError
from codebook_core.inversion.terms.base import Situation, System, Term
from codebook_core.tract.checks import checked_array


@dataclass(frozen=True)
class Pull(Term):
    """Σ weight × (shape - toward)²."""

    toward: np.ndarray  # (frames, d)
    weight: np.ndarray  # (frames, d)

    def costs(self, shapes: np.ndarray) -> np.ndarray:
        return np.einsum("td,td->t", self.weight, (shapes - self.toward) ** 2)

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        system.gradient[:] += self.weight * (shapes - self.toward)
        system.diagonals[:] += self.weight


def pull_toward(situation: Situation, weight: ArrayLike, /, **values: ArrayLike) -> Pull:
    """Pull parameters, by name, toward values. `weight` is for each 10 ms.

    Each is one number, or one for each of the input's rows, where NaN pulls nowhere.
    """
    rows, space, timeline = len(situation.observations), situation.space, situation.timeline

    def per_row(name: str, given: ArrayLike) -> np.ndarray:
        return checked_array(name, given, (rows,) if np.ndim(given) else (), finite=False)

    if (per_row("weight", weight) < 0).any():
        raise OptionError("`weight` must not be negative")
    toward, weights = np.zeros((2, rows, space.dimensions))
    for name, value in values.items():
        axis = space.index(name, "values")
        toward[:, axis], weights[:, axis] = per_row(name, value), weight
        if np.ndim(value):  # an observation of each row
            weights[situation.hidden, axis] = 0
    weights = np.where(np.isfinite(toward + weights), weights, 0)
    return Pull(
        timeline.spread(np.where(weights > 0, toward, 0), 0),
        timeline.spread(weights, 0) * timeline.duration[:, None],
    )


@dataclass(frozen=True)
class LeastSquares(Term):
    """Σ weight × (function(shape) - target)². Cross-validation scores it, beside the sound."""

    per_frame: ClassVar[tuple[str, ...]] = ("target", "weight")

    function: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # to (n, m) and (n, m, d)
    target: np.ndarray  # (frames, m), NaN where missing
    weight: np.ndarray  # (frames, m)

    def __post_init__(self) -> None:
        checked_array("target", self.target, (None, None), finite=False)
        if (checked_array("weight", self.weight, self.target.shape) < 0).any():
            raise OptionError("`weight` must not be negative")

    def costs(self, shapes: np.ndarray) -> np.ndarray:
        errors, _, weights = self._errors(shapes)
        return (weights * errors**2).sum(axis=1)

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        errors, slopes, weights = self._errors(shapes)
        slopes = checked_array("function", slopes, (*errors.shape, shapes.shape[1]), finite=False)
        system.add_squares(np.arange(len(shapes)), errors, slopes, weights * np.isfinite(errors))

    def score(self, shapes: np.ndarray) -> tuple[float, float]:
        return float(np.nansum(self.costs(shapes))), 0.0  # errors stay per frame of sound

    def _errors(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values, slopes = self.function(shapes)
        values = checked_array("function", values, self.target.shape, finite=False)
        weights = np.where(np.isnan(self.target), 0.0, self.weight)
        return np.where(weights > 0, values - self.target, 0.0), slopes, weights
