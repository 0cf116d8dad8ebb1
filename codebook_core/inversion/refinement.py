"""Continuous refinement of a path: damped Gauss-Newton steps that never raise the cost."""

import numpy as np

from codebook_core.inversion import banded
from codebook_core.inversion.cost import Problem, diagonals
from codebook_core.inversion.search import cheapest_path

LONGEST_STEP = 1.5  # Maeda's units, for any parameter
SHORT_STEP = 0.3  # the share of a step that is tried beside the whole


def refine(
    problem: Problem, start: np.ndarray, *, steps: int = 40, tolerance: float = 1e-3
) -> np.ndarray:
    """A path (frames, dimensions) whose cost is no higher than `start`'s.

    Each frame takes all, some or none of its step, as an exact search finds best. So a frame
    that meets the forbidden space, or a jump between two cells, does not hold up the others.
    """
    shapes, costs = start, problem.frame_costs(start)
    frames = np.arange(len(start))
    least_damping = 1e-4 * (problem.duration + problem.k * problem.trust.max(axis=1, initial=0))
    damping = least_damping
    total = np.inf
    for _ in range(steps):
        step = _newton_step(problem, shapes, damping)
        trials = np.empty((len(shapes), 3, shapes.shape[1]))
        trial_costs = np.empty((len(shapes), 3))
        trials[:, 0], trial_costs[:, 0] = shapes, costs
        for column, share in ((1, SHORT_STEP), (2, 1.0)):
            trials[:, column] = moved = np.clip(shapes + share * step, problem.low, problem.high)
            trial_costs[:, column] = problem.frame_costs(moved)
        # A frame with no finite cost, as outside a codebook's cells, must not blind the search.
        finite_costs = np.minimum(trial_costs, 1e9)
        choice = cheapest_path(trials / problem.speed, finite_costs, problem.differences)
        shapes, costs = trials[frames, choice], trial_costs[frames, choice]
        damping = np.clip(
            damping * np.array([10, 3, 0.3])[choice], least_damping, 1e7 * least_damping
        )

        before = total
        total = costs[np.isfinite(costs)].sum() + (problem.dynamic_terms(shapes) ** 2).sum()
        # Tokens take every step, so that one's answer does not depend on the others.
        if problem.order and before - total < tolerance * total and choice.mean() > 0.3:
            break
    return shapes


def _newton_step(problem: Problem, shapes: np.ndarray, damping: np.ndarray) -> np.ndarray:
    gradient, blocks = problem.gauss_newton(shapes)
    diagonals(blocks)[:] += damping[:, None]
    held = ((shapes <= problem.low) & (gradient >= 0)) | (
        (shapes >= problem.high) & (gradient <= 0)
    )
    held |= problem.low == problem.high
    step = -banded.solve(banded.factorise(problem, blocks, held), gradient.ravel())
    return np.clip(step.reshape(shapes.shape), -LONGEST_STEP, LONGEST_STEP)
