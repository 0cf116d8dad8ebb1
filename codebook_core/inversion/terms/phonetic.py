"""The phonetic prior: a pull toward the shape that usually makes each frame's sound."""

import numpy as np

from codebook_core.inversion.priors import speech_sample, usual_shapes
from codebook_core.inversion.terms.base import Situation
from codebook_core.inversion.terms.prior import Prior, make_prior


def make_phonetic(situation: Situation) -> Prior | None:
    if not situation.space.is_maeda:
        return None
    if situation.are_tokens:  # it is a token's only prior
        usual = _usual(situation)
        return make_prior(situation, usual, np.ones_like(usual))
    spread = situation.timeline.spread
    pull = situation.settings.cost.phonetic_pull * spread(situation.targets.fitted_weight, 0)
    # With no strength it only gives the search a start, and the neutral shape will do.
    usual = spread(_usual(situation), 0) if situation.prior_strength else np.zeros(1)
    return make_prior(situation, usual, pull[:, None])


def _usual(situation: Situation) -> np.ndarray:
    settings, features = situation.settings, situation.features
    trust = situation.targets.fitted_trust
    heard = trust.any(axis=1)
    mismatch = features.mismatch(settings.hearing, situation.are_tokens)
    precision = trust[heard] / trust[heard].max(axis=1, keepdims=True) / mismatch**2
    sample = speech_sample(features.name, situation.speaker, settings.cost.phonetic_shapes)
    usual = np.tile(situation.rest, (len(trust), 1))
    usual[heard] = usual_shapes(situation.targets.values[heard], precision, *sample)
    return usual
