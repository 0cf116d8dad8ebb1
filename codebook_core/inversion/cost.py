"""The cost that an inversion minimises, and the one place where it is built.

For shapes A(t) on 10 ms frames,

    C = Σ_t  k w(t) c(t) (1 − s(t)²) ρ(o(t) − f(A(t)))                     acoustic fit
           + min(k / 0.3, 1) v(t) ‖(flesh(A(t)) − z(t) − b) / σ_flesh‖²    flesh points
           + max(k / 4, 1) ‖gaps(A(t)) outside their bounds / σ_gap‖²      constrictions
           + min(v(t), 1) ‖(A(t) − rest) / σ_rest‖²                        rest
           + ‖Δ²(A(t) − E(t)) / σ_acceleration‖²                           acceleration

o  the observed features               f  the forward model
w  the frame's observation weight      ρ  Cauchy's loss
c  the formants' clarity: 1, or down to 0.03 in noise, echo or clipping
s  the activation of the strongest stop, whose formants are not those of the mouth
z  the expected flesh points           v  their weight: about 1, and 0.3 far from any evidence
b  the speaker's offset from z         E  the path of shapes whose flesh is nearest z

Each σ is 10 times its constant, so that k = 4 stands for an error of 0.05 Bark. With `priors` 0,
or a user's own model, what is left is the paper's Equation 1: the sound, and ‖A(t) − A(t−1)‖².
That cost and a token's have no constrictions. A soft wall keeps their shapes open instead.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from codebook_core.codebook.kinds import Codebook
from codebook_core.errors import OptionError
from codebook_core.inversion.adaptation import SpeakerAdaptedModel, WithAdditions, with_additions
from codebook_core.inversion.cost_terms import (
    AcousticTerm,
    Constrictions,
    Dynamics,
    FleshTerm,
    Wall,
)
from codebook_core.inversion.expected_flesh import LEAST_WEIGHT, expect_flesh, formant_clarity
from codebook_core.inversion.features import features_of
from codebook_core.inversion.gestural_score import GesturalScore
from codebook_core.inversion.problem import Problem
from codebook_core.inversion.settings import CostConstants, InversionSettings
from codebook_core.inversion.terms import (
    ExpectedFlesh,
    GaussianPrior,
    OnCodebookParameters,
    Situation,
    Term,
    TermFactory,
)
from codebook_core.inversion.timeline import (
    ACCELERATION_FRAMES,
    Timeline,
    difference_weights,
    make_timeline,
)
from codebook_core.speech.observations import Observations
from codebook_core.tract.flesh import FLESH_SD, mean_jacobian, nearest_shapes
from codebook_core.tract.parameters import ADDITIONS, ALL_PARAMETERS, ONE_SIDED
from codebook_core.tract.speaker import REFERENCE, Speaker

COST_UNIT = 0.01  # the cost, in one frame, of an error of one σ
# tip_curl and lip_tuck cannot be negative. A rest of -1 holds them at 0 until a term outweighs it.
RESTING_VALUES = np.where(np.isin(ALL_PARAMETERS, ONE_SIDED), -1.0, 0.0)
IS_LARYNX = np.equal(ALL_PARAMETERS, "larynx_height")

ADDITION_UNIT = 3.0  # the usual movement of an addition, against 1 for Maeda's parameters
WALL_MARGIN = 1.15  # the soft wall starts at this times the least allowed width


def build_problem(situation: Situation) -> Problem:
    """The cost above, and then the user's own terms."""
    settings, constants, timeline = situation.settings, situation.settings.cost, situation.timeline
    gestures, duration = situation.gestures, timeline.duration
    user_terms = _users_terms(situation)
    low, high, unit = *_bounds(situation), situation.space.unit

    # 1. The acoustic fit.
    sound = AcousticTerm(
        situation.mapping,
        timeline.scatter(situation.targets.values, 0),
        timeline.scatter(situation.targets.fitted_weights, 0) * duration[:, None],
        outlier=constants.outlier_error if situation.features.is_robust else np.inf,
        unit=situation.features.unit,
    )
    if isinstance(situation.mapping, WithAdditions):
        sound = replace(sound, relinearise_beyond=0.15, slopes=situation.mapping.simulation)

    # 2. Constrictions, which need the five additions to Maeda's parameters. Tokens and the papers'
    # searches have neither, and a soft wall keeps their shapes inside the codebook's allowed space.
    if gestures:
        low, high = gestures.bounds(low, high)
        unit = np.append(unit, np.full(len(ADDITIONS), ADDITION_UNIT))
        user_terms = tuple(map(OnCodebookParameters, user_terms))
        limits: tuple[Term, ...] = (constrictions(gestures.activation, duration, constants),)
    else:
        limits = _wall(situation, sound)

    # 3. Flesh, rest and acceleration or, in the paper's cost, the speed alone.
    priors: tuple[Term, ...] = ()
    if strength := situation.prior_strength:
        expected = expect_flesh(situation)
        flesh, rest, dynamics = movement_terms(expected, len(unit), duration, constants, strength)
        priors = flesh, rest
    else:
        still = np.zeros((len(duration), len(unit)))
        still[:, : len(situation.rest)] = situation.rest
        dynamics = Dynamics(np.eye(len(unit)), still)
        if gestures:  # the additions would otherwise drift
            weights = rest_weights(constants) * np.isin(ALL_PARAMETERS, ADDITIONS)
            limits += (GaussianPrior(still, np.outer(duration, weights)),)

    differences = np.zeros((len(duration), 1))
    if not situation.are_tokens:
        differences = difference_weights(timeline.time, situation.order)
    problem = Problem(
        data_term=sound,
        priors=priors,
        others=(dynamics, *limits, *user_terms),
        differences=differences,
        least_curvature=situation.least_curvature,
        low=low,
        high=high,
        unit=unit,
        start=dynamics.expected.clip(low, high),
        search=settings.search,
    )
    return with_offset(problem, situation.offset).with_k(situation.k)


def movement_terms(
    expected: ExpectedFlesh,
    width: int,
    duration: np.ndarray,
    constants: CostConstants,
    strength: float = 1.0,
) -> tuple[FleshTerm, GaussianPrior, Dynamics]:
    """The terms for flesh, rest and acceleration over the first `width` parameters."""
    precision = COST_UNIT * expected.weight / (constants.flesh_error * FLESH_SD) ** 2
    flesh = FleshTerm(
        expected.model,
        expected.position,
        strength * precision * duration[:, None],
        relinearise_beyond=1.0,
    )
    weights = rest_weights(constants)[:width]
    toward, share = expected.token_rest, constants.token_rest_weight
    if toward is None:
        toward = np.broadcast_to(RESTING_VALUES[:width], (len(duration), width))
        # Rest weakens with the flesh term, or a held vowel would be given up in every gap.
        share = expected.weight.max(axis=1).clip(LEAST_WEIGHT, 1)
    rest = GaussianPrior(toward, strength * np.outer(duration * share, weights))
    nearest = nearest_shapes(expected.position, precision.mean(axis=0), weights, expected.model)
    # Penalise the acceleration of the parameters and of the flesh points.
    of_flesh = mean_jacobian(width) / (constants.flesh_acceleration * FLESH_SD[:, None])
    stiffness = np.diag(_by_parameter(constants.acceleration_scales)[:width] ** -2.0)
    metric = np.linalg.cholesky(COST_UNIT * (stiffness + of_flesh.T @ of_flesh)).T
    return flesh, rest, Dynamics(metric / ACCELERATION_FRAMES, nearest)


def constrictions(
    activation: np.ndarray, duration: np.ndarray, constants: CostConstants
) -> Constrictions:
    return Constrictions(activation, COST_UNIT * duration, constants)


def rest_weights(constants: CostConstants) -> np.ndarray:
    return COST_UNIT / _by_parameter(constants.rest_scales) ** 2


def _by_parameter(values: tuple[tuple[str, float], ...]) -> np.ndarray:
    return np.array([dict(values)[name] for name in ALL_PARAMETERS])


def with_offset(problem: Problem, offset: Sequence[float] | None) -> Problem:
    """With the expected flesh moved by b. The last value is the larynx's, and moves its rest."""
    if not (offset and problem.priors):
        return problem
    (flesh, rest), (*of_flesh, of_larynx) = problem.priors, offset
    assert isinstance(flesh, FleshTerm) and isinstance(rest, GaussianPrior)
    toward = rest.toward + of_larynx * IS_LARYNX[: rest.toward.shape[1]]
    priors = replace(flesh, target=flesh.target + of_flesh), replace(rest, toward=toward)
    return replace(problem, priors=priors)


def build_situation(
    observations: Observations,
    codebook: Codebook,
    speaker: Speaker,
    settings: InversionSettings,
    terms: Sequence[TermFactory] = (),
    given_flesh: ExpectedFlesh | None = None,
) -> Situation:
    """What the terms are made from: the frames, the observed values, f, and the gestures."""
    frames, features = len(observations), features_of(codebook)
    if not features.is_maeda and speaker != REFERENCE:
        raise OptionError("`speaker` scales Maeda's tract, and this codebook is of another model")
    if observations.time is None:
        timeline = Timeline(np.arange(frames), np.arange(frames), np.ones(frames))
    else:
        timeline = make_timeline(observations.time)
    targets = features.targets(observations, speaker, settings.observation)
    # With a codebook of points, f is the exact model, scaled to this speaker.
    mapping = (features.exact_model if codebook.method == "dp" else SpeakerAdaptedModel)(
        codebook, speaker
    )
    situation = Situation(
        observations=observations,
        hidden=np.zeros(frames, bool),
        timeline=timeline,
        speaker=speaker,
        codebook=codebook,
        settings=settings,
        features=features,
        targets=targets,
        mapping=mapping,
        given_flesh=given_flesh,
        terms=terms,
    )
    # The papers' searches have only Maeda's parameters, unless there are gestures to make.
    has_additions = not situation.is_searched or situation.knows_phones
    if not has_additions or not features.is_maeda or situation.are_tokens:
        return situation
    gestures = GesturalScore.of(observations.evidence, timeline, settings.cost)
    share = gestures.openness()[timeline.observed] * formant_clarity(situation)
    targets = replace(targets, fitted_weights=targets.weights * share[:, None])
    return replace(
        situation, targets=targets, mapping=with_additions(mapping, speaker), gestures=gestures
    )


def _wall(situation: Situation, sound: AcousticTerm) -> tuple[Term, ...]:
    space = situation.space
    if space.min_area is None and space.boundary is None:
        return ()
    return (Wall(space, WALL_MARGIN, situation.least_curvature, sound.curvature()),)


def _users_terms(situation: Situation) -> tuple[Term, ...]:
    factories = situation.terms
    if not isinstance(factories, Sequence) or not all(map(callable, factories)):
        raise OptionError("`terms` must be a list of functions, each from a situation to a term")
    made = tuple(term for make in factories if (term := make(situation)) is not None)
    frames = len(situation.timeline.time)
    for term in made:
        if not isinstance(term, Term):
            raise OptionError(f"`terms` must make a Term or None, not a {type(term).__name__}")
        for name, values in term.rows().items():
            if len(values) != frames:
                raise OptionError(
                    f"`terms` made a {type(term).__name__} whose {name} has {len(values)} rows, "
                    f"and the timeline has {frames} frames: use situation.timeline.scatter"
                )
    return made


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
