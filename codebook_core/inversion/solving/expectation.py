"""The first step: the path that speech would usually take, before the sound is fitted closely."""

import numpy as np

from codebook_core.inversion.consonants.ear import with_ear
from codebook_core.inversion.cost import Problem
from codebook_core.inversion.solving import banded
from codebook_core.inversion.terms import Pull, Situation
from codebook_core.inversion.terms.departure import flesh_slopes
from codebook_core.inversion.terms.dynamics import Dynamics
from codebook_core.speech.observations import FRAME, ramp


def expected_path(situation: Situation, problem: Problem) -> np.ndarray:
    """(frames, d): the priors' shapes, smoothed.

    Smoothing bridges gaps and calms doubtful frames. A clear frame it may move only a little, or
    a short vowel would be taken for a reduced one.
    """
    constants, own = situation.settings.cost, problem.prior.expected
    path = _smoothed(problem, problem.prior.pull)

    lost = own - path
    slopes = flesh_slopes(own.shape[1]).reshape(-1, 2, own.shape[1])
    moved = np.abs(lost) * np.linalg.norm(slopes, axis=1).max(axis=0)  # mm, by each parameter
    allowed = constants.context_mm * max(constants.clear_k / problem.sound.k, 1)
    excess = lost * (1 - 1 / np.hypot(1, moved / allowed))
    # What a clear frame gets back is shared with the doubtful frames beside it.
    weight = situation.timeline.spread(situation.targets.fitted_weight, 0)
    clearness = (ramp(weight, *constants.clear_weights) * steadiness(situation).min(axis=1))[
        :, None
    ]
    firmness = constants.departure_pull + constants.clear_pull * clearness**2
    pull = firmness * situation.timeline.duration[:, None] * np.ones_like(own)
    path += _smoothed(problem, Pull(excess * (1 - constants.departure_pull / firmness), pull))
    # A mean of shapes moves less than any of them.
    path = situation.rest + constants.expected_gain * (path - situation.rest)
    return with_ear(situation, path) if "ear" in situation.observations.evidence else path


def steadiness(situation: Situation) -> np.ndarray:
    """(frames, features): 1 where each moves as a mouth does, and 0 round a tracker's jumps.

    However fast a glide is, its bend changes by less than its steps. At a jump it is twice them.
    """
    time, targets = situation.timeline.time, situation.targets
    known = situation.timeline.spread(targets.trust, 0) > 0
    values = np.where(known, situation.timeline.spread(targets.values, 0), np.nan)
    step = max(round(FRAME / np.median(np.diff(time))), 1) if len(time) > 1 else 1
    padded = np.pad(values, ((2 * step, 2 * step), (0, 0)), constant_values=np.nan)
    around = np.stack([padded[n * step :][: len(values)] for n in range(5)])
    steps, jerks = (np.nan_to_num(np.abs(np.diff(around, n, axis=0))).max(axis=0) for n in (1, 3))
    steady, unsteady = situation.settings.cost.jitter_bark
    return ramp(jerks - steps, unsteady, steady)


def _smoothed(problem: Problem, pull: Pull) -> np.ndarray:
    """The balance of a pull and the dynamics. Both are quadratic, so one step finds it."""
    dynamics = [term for term in problem.others if isinstance(term, Dynamics)]
    system = problem.gauss_newton(pull.toward, [pull, *dynamics])
    return pull.toward + banded.solve(system, np.zeros(pull.toward.shape, bool))
