"""Continuous refinement of a path: damped Gauss-Newton steps that never raise the cost."""

from typing import NamedTuple

import numpy as np

from codebook_core.inversion.cost import Problem
from codebook_core.inversion.solving import banded
from codebook_core.inversion.solving.search import cheapest_path


class Refined(NamedTuple):
    shapes: np.ndarray
    converged: bool = True  # False if the last step that was allowed still lowered the cost much


def refine(problem: Problem, start: np.ndarray, *, steps: int | None = None) -> Refined:
    """A path (frames, dimensions) whose cost is no higher than `start`'s.

    Each frame takes all, some or none of its step, as an exact search finds best. So a frame
    that meets the forbidden space, or a jump between two cells, does not hold up the others.
    """
    shapes, costs = start, problem.frame_costs(start)
    frames = np.arange(len(start))
    search, firmness = problem.search, problem.firmness()
    damping = least_damping = 1e-4 * firmness
    total, converged = np.inf, False
    for _ in range(search.refinement_steps if steps is None else steps):
        step = newton_step(problem, shapes, damping)
        trials = np.empty((len(shapes), 3, shapes.shape[1]))
        trial_costs = np.empty((len(shapes), 3))
        trials[:, 0], trial_costs[:, 0] = shapes, costs
        for column, share in ((1, search.short_step), (2, 1.0)):
            trials[:, column] = moved = (shapes + share * step).clip(problem.low, problem.high)
            trial_costs[:, column] = problem.frame_costs(moved)
        # A frame with no finite cost, as outside a codebook's cells, must not blind the search.
        finite_costs = np.minimum(trial_costs, 1e9)
        choice = cheapest_path(problem.motion(trials), finite_costs, problem.differences)
        shapes, costs = trials[frames, choice], trial_costs[frames, choice]
        damping = np.clip(
            damping * np.array([10, 3, 0.3])[choice], least_damping, 1e7 * least_damping
        )

        before = total
        total = costs[np.isfinite(costs)].sum() + problem.motion_cost(shapes)
        # An exact fit's cost falls by a large share until only rounding is left.
        converged = bool(
            before - total < search.refinement_tolerance * total + 1e-12 * firmness.sum()
        )
        # Tokens take every step, so that one's answer does not depend on the others.
        if problem.order and converged and choice.mean() > 0.3:
            break
    return Refined(shapes, converged)


def newton_step(problem: Problem, shapes: np.ndarray, damping: np.ndarray) -> np.ndarray:
    system, longest = problem.gauss_newton(shapes), problem.search.longest_step * problem.unit
    system.diagonals[:] += damping[:, None] / problem.unit**2
    gradient = system.gradient
    held = ((shapes <= problem.low) & (gradient >= 0)) | (
        (shapes >= problem.high) & (gradient <= 0)
    )
    held |= problem.low == problem.high
    step = -banded.solve(banded.factorise(system, held), gradient.ravel())
    return np.clip(step.reshape(shapes.shape), -longest, longest)
