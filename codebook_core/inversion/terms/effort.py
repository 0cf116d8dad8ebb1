"""Effort: a weak pull toward rest."""

import numpy as np

from codebook_core.inversion.terms.base import Situation
from codebook_core.inversion.terms.prior import Prior, make_prior


def make_effort(situation: Situation) -> Prior | None:
    if situation.are_tokens:
        return None
    pull = np.full((len(situation.timeline.time), 1), situation.settings.cost.effort_pull)
    return make_prior(situation, situation.rest, pull)
