"""The sound: k w(t) ρ(o(t) − f(A(t))), whatever the features are."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from codebook_core.inversion.terms.base import Mapping, Situation, System, Term


@dataclass(frozen=True)
class Sound(Term):
    per_frame: ClassVar[tuple[str, ...]] = ("target", "trust")

    mapping: Mapping
    target: np.ndarray  # (frames, features): o, and 0 where missing
    trust: np.ndarray  # (frames, features): w, times the frame's duration
    k: float = 1.0
    outlier: float = np.inf  # errors beyond this count less than their square (Cauchy's loss)
    slack: float | np.ndarray = 0.0  # so much of each error is forgiven
    unit: float = 1.0  # a difference in the features that matters about as a Bark does

    @cached_property
    def heard(self) -> np.ndarray:
        return np.flatnonzero(self.trust @ np.ones(self.trust.shape[1]))

    def costs(self, shapes: np.ndarray) -> np.ndarray:
        return self.costs_of(self.mapping.predict(shapes[self.heard]))

    def costs_of(self, values: np.ndarray) -> np.ndarray:
        """The same from the heard frames' features."""
        costs, heard = np.zeros(len(self.target)), self.heard
        costs[heard] = self.k * np.einsum(
            "tf,tf->t", self.trust[heard], self._losses(values, heard)
        )
        return costs

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        values, slopes = self.mapping.linearise(shapes[self.heard])
        errors = self._errors(values, self.heard)
        weights = self.k * self.trust[self.heard] / (1 + (errors / self.outlier) ** 2)
        if np.any(self.slack):
            weights[errors == 0] = 0
        system.add_squares(self.heard, errors, slopes, weights)

    def score(self, shapes: np.ndarray) -> tuple[float, float]:
        values = self.mapping.predict(shapes[self.heard])
        known = np.isfinite(values).all(axis=1)
        frames = self.heard[known]
        trust = self.trust[frames]
        return (trust * self._losses(values[known], frames)).sum(), trust.max(axis=1).sum()

    def firmness(self) -> np.ndarray:
        return self.k * self.unit**2 * self.trust.max(axis=1, initial=0)

    def with_k(self, k: float) -> Self:
        return replace(self, k=k)

    def _errors(self, values: np.ndarray, frames: np.ndarray) -> np.ndarray:
        errors = values - self.target[frames]
        return errors - np.clip(errors, -self.slack, self.slack) if np.any(self.slack) else errors

    def _losses(self, values: np.ndarray, frames: np.ndarray) -> np.ndarray:
        errors = self._errors(values, frames)
        if self.outlier == np.inf:
            return errors**2
        return self.outlier**2 * np.log1p((errors / self.outlier) ** 2)


def make_sound(situation: Situation) -> Sound:
    timeline, features = situation.timeline, situation.features
    return Sound(
        situation.mapping,
        timeline.spread(situation.targets.values, 0),
        timeline.spread(situation.targets.fitted_trust, 0) * timeline.duration[:, None],
        outlier=situation.settings.cost.outlier_error if features.is_robust else np.inf,
        unit=features.unit,
    )
