"""The second step: leave the expected path as little as fits the sound and makes the gestures."""

from dataclasses import replace

import numpy as np

from codebook_core.inversion.adaptation import exact_mapping
from codebook_core.inversion.consonants.mapping import OnMaedas, WithAdditions
from codebook_core.inversion.consonants.score import Score
from codebook_core.inversion.consonants.shapes import TIP
from codebook_core.inversion.consonants.timing import mean_nearby
from codebook_core.inversion.cost import Problem
from codebook_core.inversion.solving.candidates import find_seeds, keep_feasible
from codebook_core.inversion.solving.expectation import expected_path, steadiness
from codebook_core.inversion.solving.refinement import Refined, newton_step, refine
from codebook_core.inversion.terms import Situation
from codebook_core.inversion.terms.constrictions import make_constrictions
from codebook_core.inversion.terms.departure import Departure, flesh_metric
from codebook_core.inversion.terms.dynamics import Dynamics
from codebook_core.inversion.terms.prior import Prior
from codebook_core.inversion.terms.sensors import Sensors
from codebook_core.inversion.terms.wall import Wall
from codebook_core.inversion.timeline import slots
from codebook_core.inversion.windows import in_windows
from codebook_core.tract.parameters import ADDITIONS, ALL_PARAMETERS

# A departure is forgotten within a few frames, so a long path is solved in overlapping windows.
WINDOW, OVERLAP = 3000, 50  # frames
OPENING_STEPS, SETTING_STEPS = 5, 4


def two_step_path(situation: Situation, problem: Problem) -> Refined:
    if situation.settings.k_is_tuned:
        # Cross-validation cannot see a mismatch, which is predictable. The two variances add.
        problem = problem.with_k(1 / (1 / problem.sound.k + 1 / situation.settings.cost.mismatch_k))
    calmest = find_seeds(situation, problem).calmest
    constants, sound = situation.settings.cost, problem.sound
    least = constants.jittery_trust
    trust = sound.trust * (least + (1 - least) * steadiness(situation))
    emphasis, forgiven = situation.features.closeness(constants)
    # A k above the usual asks for more than the model can promise, so less is forgiven.
    strictness = max(sound.k / constants.clear_k, 1)
    outlier = min(constants.close_outlier_error * strictness, sound.outlier)
    sound = replace(sound, trust=trust * emphasis, slack=forgiven / strictness, outlier=outlier)
    calmed = replace(problem, sound=sound)
    expected = expected_path(situation, problem)
    expected += lasting_departure(situation, calmed, expected, calmest)
    return depart(situation, calmed, expected, calmest)


def lasting_departure(
    situation: Situation, problem: Problem, expected: np.ndarray, fallback: np.ndarray
) -> np.ndarray:
    """(frames, d): the mean of what the sound asks for, over some seconds.

    It is the speaker's own setting. Charged for, it would be made in every vowel and given up in
    every gap, and the path would saw between the two.
    """
    timeline, constants, search = situation.timeline, situation.settings.cost, problem.search
    departure, weight = np.zeros(expected.shape), np.zeros(len(expected))
    if len(heard := problem.sound.heard):
        keys = heard[
            slots(timeline.time[heard] - timeline.time[heard[0]], search.key_frame_spacing)[1]
        ]
        start = np.clip(expected[keys], problem.low, problem.high)
        frames = problem.separate(keys).with_k(min(problem.sound.k, constants.clear_k))
        frames = _round(situation, frames, start, timeline.duration[keys])
        found = refine(frames, keep_feasible(frames, start, fallback), steps=SETTING_STEPS)
        departure[keys], weight[keys] = found.shapes - start, frames.sound.trust.max(axis=1)
    return mean_nearby(timeline.time, departure, weight, constants.setting_time)


def depart(
    situation: Situation, problem: Problem, expected: np.ndarray, fallback: np.ndarray
) -> Refined:
    """With gestures, the path has the additions too. `fallback` is an allowed shape."""
    score = situation.score

    def solve(window: slice, kept: slice) -> Refined:
        own, path = problem.window(window), expected[window]
        duration = situation.timeline.duration[window]
        if score:
            own, path = _with_gestures(situation, own, path, score.take(window), duration)
        own = _round(situation, own, np.clip(path, own.low, own.high), duration)
        own, path = _opened(own, path) if score else (own, keep_feasible(own, path, fallback))
        found = _refined(own, path, situation.settings.cost.clear_k)
        return found._replace(shapes=found.shapes[kept])

    return Refined.joined(list(in_windows(solve, len(problem), WINDOW, OVERLAP)))


def _opened(problem: Problem, path: np.ndarray) -> tuple[Problem, np.ndarray]:
    """A start at which every heard frame has a sound. One that must stay shut is not heard."""
    sound = problem.sound
    deaf = replace(problem, sound=replace(sound, trust=0 * sound.trust))
    path = np.clip(path, problem.low, problem.high)
    # Whole steps, even uphill: each finds more of the gaps that must be minded.
    for _ in range(OPENING_STEPS):
        step = newton_step(deaf, path, problem.least_firmness / 10)
        path = np.clip(path + step, problem.low, problem.high)
    trust = sound.trust * np.isfinite(sound.costs(path))[:, None]
    return replace(problem, sound=replace(sound, trust=trust)), path


def _refined(problem: Problem, start: np.ndarray, usual_k: float) -> Refined:
    """A high k is approached by stages, or the first steps would leap into far minima."""
    k = problem.sound.k
    for stage in usual_k * 10.0 ** np.arange(np.floor(np.log10(k / usual_k))):
        start = refine(problem.with_k(stage), start, steps=problem.search.steps_per_decade).shapes
    return refine(problem, start)


def _round(
    situation: Situation, problem: Problem, expected: np.ndarray, duration: np.ndarray
) -> Problem:
    """The departure from `expected` takes the place of the priors and the dynamics."""
    constants = situation.settings.cost
    metric = flesh_metric(expected.shape[1], constants)
    departure = Departure(metric, expected, constants.departure_pull * duration)
    # No flesh point sees the larynx, which would otherwise chase every wobble of the formants.
    larynx = np.array([ALL_PARAMETERS[: len(metric)]]) == "larynx_height"
    slow = Departure(constants.larynx_inertia**0.5 * larynx, expected)
    others = (departure, slow, *(term for term in problem.others if type(term) is not Dynamics))
    return replace(problem, prior=Prior(expected, expected, 0.0), others=others)


def _with_gestures(
    situation: Situation, problem: Problem, path: np.ndarray, score: Score, duration: np.ndarray
) -> tuple[Problem, np.ndarray]:
    """The problem over ALL_PARAMETERS, and the expected path with its consonants."""
    more = len(ADDITIONS)
    vowels, postures = np.pad(path, ((0, 0), (0, more))), score.postures()
    path, metric = vowels + postures, flesh_metric(vowels.shape[1], situation.settings.cost)
    low, high = (
        np.hstack([np.tile(own, (len(path), 1)), added])
        for own, added in zip((problem.low, problem.high), score.addition_limits(), strict=True)
    )
    path = score.constricted(np.clip(path, low, high), metric)
    # These choose the place of contact, which the sound is too coarse to correct.
    placing = np.isin(ALL_PARAMETERS, TIP[1:])
    low[:, placing] = high[:, placing] = path[:, placing]

    mapping = WithAdditions(
        problem.sound.mapping, exact_mapping(situation.codebook, situation.speaker)
    )
    trust = problem.sound.trust * score.either(score.constants.gesture_emphases)
    sound = replace(problem.sound, mapping=mapping, trust=trust)
    firmness = (
        duration * score.constants.gap_pull * max(1, sound.k / situation.settings.cost.clear_k)
    )
    kept = (
        term if isinstance(term, Sensors) else OnMaedas(term)
        for term in problem.others
        if not isinstance(term, Dynamics | Wall)
    )
    inertia = Departure(
        score.either(score.constants.gesture_inertias) ** 0.5 * metric,
        score.calmed(vowels) + postures,
    )
    others = (make_constrictions(score, firmness), inertia, *kept)
    unit = np.append(problem.unit, np.ones(more))
    # The last steps among so many bounds cost much, and move flesh by hundredths of a mm.
    search = problem.search
    search = search.changed(refinement_tolerance=search.gesture_tolerance)
    problem = replace(problem, low=low, high=high, unit=unit)
    return replace(problem, sound=sound, others=others, search=search), path
