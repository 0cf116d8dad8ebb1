"""The dynamics: ‖M (A(t) − A(t−1))‖², or the same of second differences."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from codebook_core.inversion.terms.base import Situation, System, Term
from codebook_core.kernels import kernel


@dataclass(frozen=True)
class Dynamics(Term):
    per_frame: ClassVar[tuple[str, ...]] = ()

    metric: np.ndarray  # M, (coordinates, d)

    def motion(self, shapes: np.ndarray) -> np.ndarray:
        moved = shapes.reshape(-1, shapes.shape[-1]) @ self.metric.T
        return moved.reshape(*shapes.shape[:-1], len(self.metric))

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        stiffness = self.metric.T @ self.metric
        _add_pulls(system.differences, shapes @ stiffness, system.gradient)
        system.stiffness[:] += stiffness


@kernel
def _add_pulls(differences: np.ndarray, path: np.ndarray, gradient: np.ndarray) -> None:
    """Half the gradient of the path's squared differences."""
    for t in range(len(differences)):
        for i in range(path.shape[1]):
            difference = 0.0
            for lag in range(differences.shape[1]):
                difference += differences[t, lag] * path[np.uint64(t + lag), i]
            for lag in range(differences.shape[1]):
                gradient[np.uint64(t + lag), i] += differences[t, lag] * difference


def make_dynamics(situation: Situation) -> Dynamics | None:
    if situation.are_tokens:
        return None
    speeds = situation.settings.cost.articulator_speeds if situation.prior_strength else ()
    return Dynamics(np.diag(1 / situation.space.by_name(speeds, 1)))
