"""Pose the cost for some observations: their timeline, the priors and the bounds."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from codebook_core.codebook.kinds import Codebook
from codebook_core.codebook.model import to_distance_scale
from codebook_core.codebook.points import PointCodebook
from codebook_core.errors import InputError
from codebook_core.inversion import priors
from codebook_core.inversion.adaptation import Adapted
from codebook_core.inversion.cost import FULL_PRIOR_K, Problem
from codebook_core.inversion.settings import DEFAULT_K, DEFAULT_TOKEN_K, InversionSettings
from codebook_core.inversion.targets import Targets, make_targets
from codebook_core.inversion.timeline import Timeline, difference_weights, make_timeline
from codebook_core.speech.observations import Observations
from codebook_core.tract.parameters import DIMENSIONS, PARAMETERS
from codebook_core.tract.simulation import Simulation
from codebook_core.tract.speaker import REFERENCE, Speaker
from codebook_core.tract.vowels import FREEDOM, REST, speech_like_shapes

OUTLIER = 0.5  # Bark


@dataclass(frozen=True)
class Posed:
    problem: Problem
    timeline: Timeline
    codebook: Codebook
    speaker: Speaker
    targets: Targets  # on the input's own frames

    @property
    def simulation(self) -> Adapted:
        """The exact features, on the cost's scale."""
        return Adapted(Simulation(self.codebook.features, self.speaker), REFERENCE)


def check_observations(observations: Observations, codebook_features: str) -> None:
    if observations.features != codebook_features:
        raise InputError(
            f"its features are '{observations.features}', and the codebook's are "
            f"'{codebook_features}': use a codebook with --features {observations.features}, "
            "or give the recording itself"
        )
    if not observations.trusted().any():
        raise InputError("it has no voiced speech: no frame has both features and a weight above 0")


def pose(
    observations: Observations, codebook: Codebook, speaker: Speaker, settings: InversionSettings
) -> Posed:
    targets = make_targets(observations, speaker)
    frames = len(observations)
    if observations.time is None:
        # A token has no neighbours to fall back on, so even an impossible one is fitted.
        trust = np.isfinite(observations.values) * observations.weight[:, None]
        trust = trust if observations.features == "formants" else targets.trust
        timeline = Timeline(np.arange(frames), np.arange(frames), np.ones(frames))
        expected = _usual_shapes(Targets(targets.values, trust), codebook.features, speaker, True)
        pull = np.tile(FREEDOM**-2, (frames, 1))
        differences, default_k = np.zeros((frames, 1)), DEFAULT_TOKEN_K
    else:
        timeline = make_timeline(observations.time)
        trust = targets.trust
        usual = np.zeros((frames, DIMENSIONS))
        if settings.priors != 0:
            usual = _usual_shapes(targets, codebook.features, speaker, False)
        sibilance = np.zeros(frames) if observations.sibilance is None else observations.sibilance
        expected, pull = priors.combine_pulls(
            *(timeline.spread(x, 0) for x in (usual, targets.weight, sibilance))
        )
        differences, default_k = difference_weights(timeline.time, settings.order), DEFAULT_K
    low, high = _bounds(codebook, settings)
    strength = 1.0 if settings.priors is None else settings.priors
    problem = Problem(
        mapping=Adapted(codebook, speaker),
        target=timeline.spread(targets.values, 0),
        trust=timeline.spread(trust, 0) * timeline.duration[:, None],
        k=FULL_PRIOR_K,
        differences=differences,
        speed=priors.SPEED if strength else np.ones(DIMENSIONS),
        expected=expected,
        pull=strength * pull * timeline.duration[:, None],
        duration=timeline.duration,
        low=low,
        high=high,
        outlier=OUTLIER,
        min_area=codebook.min_area,
    ).with_k(settings.k or default_k)
    posed = Posed(problem, timeline, codebook, speaker, targets)
    if isinstance(codebook, PointCodebook):  # its points are simulated again, for this speaker
        return replace(posed, problem=replace(problem, mapping=posed.simulation))
    return posed


def _usual_shapes(targets: Targets, features: str, speaker: Speaker, tokens: bool) -> np.ndarray:
    formant_mismatch = priors.TOKEN_MISMATCH if tokens else priors.FORMANT_MISMATCH
    mismatch = formant_mismatch if features == "formants" else priors.CEPSTRUM_MISMATCH
    heard = targets.weight > 0
    precision = targets.trust[heard] / targets.weight[heard, None] / mismatch**2
    usual = np.tile(REST, (len(heard), 1))
    usual[heard] = priors.usual_shapes(
        targets.values[heard], precision, *_speech_sample(features, speaker)
    )
    return usual


@lru_cache(4)
def _speech_sample(features: str, speaker: Speaker) -> tuple[np.ndarray, np.ndarray]:
    shapes = speech_like_shapes(priors.USUAL_SHAPES)
    values = to_distance_scale(Simulation(features, speaker).predict(shapes), features)
    known = np.isfinite(values).all(axis=1)
    return shapes[known], values[known]


def _bounds(codebook: Codebook, settings: InversionSettings) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.full(DIMENSIONS, float(codebook.low)), np.full(DIMENSIONS, float(codebook.high))
    for name, value in settings.fixed:
        if not codebook.low <= value <= codebook.high:
            raise InputError(
                f"--fix {name}={value:g} is outside the codebook's range, "
                f"[{codebook.low:g}, {codebook.high:g}]"
            )
        low[PARAMETERS.index(name)] = high[PARAMETERS.index(name)] = value
    return low, high
