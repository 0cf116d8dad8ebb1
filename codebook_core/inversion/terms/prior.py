"""Pulls that say how people speak. They scale with `priors`, and are merged into one for speed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from codebook_core.inversion.terms.base import Situation, System, Term
from codebook_core.inversion.terms.simple import Pull


@dataclass(frozen=True)
class Prior(Term):
    # The phonetic prior is read from the sound, which would then count twice.
    is_evidence: ClassVar[bool] = False

    expected: np.ndarray  # (frames, d)
    full_pull: np.ndarray  # (frames, d)
    strength: float = 1.0
    full_k: float = 0.0  # below this k it fades with the sound, so paths flatten as in the paper
    fade: float = 1.0

    @cached_property
    def pull(self) -> Pull:
        return Pull(self.expected, self.strength * self.fade * self.full_pull)

    def costs(self, shapes: np.ndarray) -> np.ndarray | float:
        return self.pull.costs(shapes) if self.strength else 0.0

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        if self.strength:
            self.pull.add_to(system, shapes)

    def with_k(self, k: float) -> Self:
        return replace(self, fade=k / max(k, self.full_k))


def make_prior(situation: Situation, expected: np.ndarray, pull: np.ndarray) -> Prior:
    """`pull` is for each 10 ms. It and `expected` broadcast to (frames, d)."""
    constants = situation.settings.cost
    freedom = situation.space.by_name(constants.articulator_freedoms, 1)
    pull = pull / freedom**2 * situation.timeline.duration[:, None]
    expected = np.broadcast_to(expected, pull.shape)
    return Prior(expected, pull, situation.prior_strength, constants.full_prior_k)


def merge_priors(situation: Situation, priors: Sequence[Prior]) -> Prior:
    """Their sum, less a constant. Where nothing pulls, it expects the rest shape."""
    merged = make_prior(situation, situation.rest, np.zeros(1))
    pull = sum((prior.full_pull for prior in priors), merged.full_pull)
    moment = sum(prior.full_pull * prior.expected for prior in priors)
    expected = np.divide(moment, pull, out=merged.expected.copy(), where=pull > 0)
    return replace(merged, expected=expected, full_pull=pull)
