"""Sibilance: s and sh need a high jaw and a fronted tongue."""

import numpy as np

from codebook_core.inversion.terms.base import Situation
from codebook_core.inversion.terms.prior import Prior, make_prior


def make_sibilance(situation: Situation) -> Prior | None:
    sibilance, constants = situation.observations.sibilance, situation.settings.cost
    if sibilance is None or situation.are_tokens or not situation.space.is_maeda:
        return None
    shape = situation.space.by_name(constants.sibilant_shape, np.nan)
    pull = constants.sibilant_pull * situation.timeline.spread(sibilance, 0)
    return make_prior(situation, np.nan_to_num(shape), np.outer(pull, np.isfinite(shape)))
