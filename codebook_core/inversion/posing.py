"""From observations to a problem: their situation, and the terms that it calls for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from codebook_core.codebook.kinds.base import Codebook
from codebook_core.errors import OptionError
from codebook_core.inversion.adaptation import SpeakerAdaptedModel, exact_mapping
from codebook_core.inversion.consonants.ear import clarity
from codebook_core.inversion.consonants.score import Score
from codebook_core.inversion.cost import Problem
from codebook_core.inversion.settings import (
    DEFAULT_K,
    DEFAULT_ONE_STEP_K,
    DEFAULT_TOKEN_K,
    InversionSettings,
)
from codebook_core.inversion.targets import Features
from codebook_core.inversion.terms import FEATURES, MAKERS, Maker, Situation, Term
from codebook_core.inversion.terms.prior import Prior, merge_priors
from codebook_core.inversion.terms.sound import Sound
from codebook_core.inversion.timeline import Timeline, difference_weights, make_timeline
from codebook_core.speech.observations import Observations
from codebook_core.tract.speaker import REFERENCE, Speaker


def features_of(codebook: Codebook) -> Features:
    """A user's model has no priors and no speaker. Only its formants are eased for outliers."""
    if codebook.is_maeda:
        return FEATURES[codebook.features]
    if codebook.scale.error_units == "Bark":
        return Features(codebook.features, is_robust=True)
    # Formants vary by about 2 Bark.
    return Features(codebook.features, unit=float(codebook.held_values.std(axis=0).max()) / 2 or 1)


def build_situation(
    observations: Observations, codebook: Codebook, speaker: Speaker, settings: InversionSettings
) -> Situation:
    if not codebook.is_maeda and speaker != REFERENCE:
        raise OptionError("`speaker` scales Maeda's tract, and this codebook is of another model")
    frames, features = len(observations), features_of(codebook)
    if observations.time is None:
        timeline = Timeline(np.arange(frames), np.arange(frames), np.ones(frames))
    else:
        timeline = make_timeline(observations.time, settings.cost)
    # Points are simulated again, for this speaker.
    adapt = exact_mapping if codebook.method == "dp" else SpeakerAdaptedModel
    situation = Situation(
        observations=observations,
        hidden=np.zeros(frames, bool),
        timeline=timeline,
        speaker=speaker,
        codebook=codebook,
        settings=settings,
        features=features,
        targets=features.targets(observations, speaker, settings.hearing),
        mapping=adapt(codebook, speaker),
    )
    if score := Score.of(situation):
        targets, openness = situation.targets, score.openness()[timeline.observed, None]
        openness = openness * clarity(situation)[:, None]
        targets = replace(targets, fitted_trust=targets.trust * openness)
        return replace(situation, targets=targets, score=score)
    return situation


def build_problem(situation: Situation, terms: Sequence[Maker] = ()) -> Problem:
    """The sum of the terms that MAKERS make, and then `terms`."""
    settings, timeline = situation.settings, situation.timeline
    if not isinstance(terms, Sequence) or not all(map(callable, terms)):
        raise OptionError("`terms` must be a list of functions, each from a situation to a term")
    made = [term for make in (*MAKERS, *terms) if (term := make(situation)) is not None]
    for term in made:
        _check_term(term, len(timeline.time))
    sound, *rest = made
    assert isinstance(sound, Sound)
    differences, default_k = np.zeros((len(timeline.time), 1)), DEFAULT_TOKEN_K
    if not situation.are_tokens:
        differences = difference_weights(timeline.time, settings.order, settings.cost)
        default_k = DEFAULT_K if situation.takes_two_steps else DEFAULT_ONE_STEP_K
    return Problem(
        sound,
        merge_priors(situation, [term for term in rest if isinstance(term, Prior)]),
        tuple(term for term in rest if not isinstance(term, Prior)),
        differences,
        situation.least_firmness,
        *_bounds(situation),
        situation.space.unit,
        settings.search,
    ).with_k(settings.k or default_k)


def _check_term(term: Term, frames: int) -> None:
    if not isinstance(term, Term):
        raise OptionError(f"`terms` must make a Term or None, not a {type(term).__name__}")
    for name, values in term.rows().items():
        if len(values) != frames:
            raise OptionError(
                f"`terms` made a {type(term).__name__} whose {name} has {len(values)} rows, and "
                f"the timeline has {frames} frames: use situation.timeline.spread"
            )


def _bounds(situation: Situation) -> tuple[np.ndarray, np.ndarray]:
    space = situation.space
    low, high = space.low.copy(), space.high.copy()
    for name, value in situation.settings.fixed:
        axis = space.index(name, "fixed")
        if not space.low[axis] <= value <= space.high[axis]:
            raise OptionError(
                f"`fixed` {name}={value:g} is outside the codebook's range, "
                f"[{space.low[axis]:g}, {space.high[axis]:g}]"
            )
        low[axis] = high[axis] = value
    return low, high
