"""The dynamics: ‖M (A(t) − A(t−1))‖², or the same of second differences."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from codebook_core.inversion.terms.base import Situation, System, Term
from codebook_core.inversion.timeline import differentiate


@dataclass(frozen=True)
class Dynamics(Term):
    per_frame: ClassVar[tuple[str, ...]] = ()

    metric: np.ndarray  # M, (coordinates, d)

    def motion(self, shapes: np.ndarray) -> np.ndarray:
        moved = shapes.reshape(-1, shapes.shape[-1]) @ self.metric.T
        return moved.reshape(*shapes.shape[:-1], len(self.metric))

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        pulls = differentiate(system.differences, self.motion(shapes)) @ self.metric
        for i, weights in enumerate(system.differences.T):
            system.gradient[i : i + len(pulls)] += weights[:, None] * pulls
        system.stiffness[:] += self.metric.T @ self.metric


def make_dynamics(situation: Situation) -> Dynamics | None:
    if situation.are_tokens:
        return None
    speeds = situation.settings.cost.articulator_speeds if situation.prior_strength else ()
    return Dynamics(np.diag(1 / situation.space.by_name(speeds, 1)))
