"""Minimise a cost from a given path: damped Gauss-Newton steps, each with an exact line search."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from codebook_core.errors import OptionError
from codebook_core.inversion.problem import Problem
from codebook_core.inversion.terms import System
from codebook_core.inversion.timeline import frame_couplings, summed_squares
from codebook_core.kernels import kernel

RIDGE = 1e-12  # of the diagonal, so that rounding cannot make the Hessian indefinite
DAMPING_CHANGES = np.array([10, 3, 0.3])  # after a frame takes none, some or all of its step
# Models answer in single precision, so a frame's cost is known only to about this share. Near the
# minimum a step gains less than that, and comparing costs would refuse it at random.
ROUNDING = 1e-5

LONGEST_STEP = 1.5  # of any parameter, in one Gauss-Newton step
SHORT_STEP = 0.3  # the share of a step that is tried beside the whole of it


class Refined(NamedTuple):
    shapes: np.ndarray
    converged: bool = True  # False if the last step that was allowed still lowered the cost much

    @classmethod
    def joined(cls, parts: Sequence["Refined"]) -> "Refined":
        return cls(np.vstack([x.shapes for x in parts]), all(x.converged for x in parts))


def refine(problem: Problem, start: np.ndarray, *, steps: int | None = None) -> Refined:
    """A path (frames, dimensions) whose cost is no higher than `start`'s, but for rounding.

    Each frame takes all, some or none of its step, as an exact search finds best. So a frame
    that meets the forbidden space, or a jump between two cells, does not hold up the others.
    """
    shapes, costs = start, problem.frame_costs(start)
    # Bounds for every frame, because NumPy is slow to broadcast along so short an axis.
    low, high = (np.broadcast_to(x, start.shape).copy() for x in (problem.low, problem.high))
    problem = replace(problem, low=low, high=high)
    search, curvature = problem.search, problem.curvature()
    damping = least_damping = 1e-4 * curvature
    total, converged = np.inf, False
    for _ in range(search.refinement_steps if steps is None else steps):
        step = newton_step(problem, shapes, damping)
        moved = [(shapes + share * step).clip(low, high) for share in (SHORT_STEP, 1)]
        trials = np.stack([shapes, *moved], axis=1)
        trial_costs = np.column_stack([costs, *map(problem.frame_costs, moved)])
        motion = problem.motion(trials)
        # A frame with no finite cost, as outside a codebook's cells, must not blind the search.
        compared = np.minimum(trial_costs, 1e9)
        compared[:, -1] -= ROUNDING * np.abs(compared[:, -1])  # a tie goes to the whole step
        choice = cheapest_path(motion, compared, problem.differences)
        shapes, costs, motion = (_chosen(x, choice) for x in (trials, trial_costs, motion))
        damping = np.clip(damping * DAMPING_CHANGES[choice], least_damping, 1e7 * least_damping)

        before = total
        total = costs[np.isfinite(costs)].sum() + summed_squares(problem.differences, motion)
        # An exact fit's cost falls by a large share until only rounding is left.
        converged = bool(
            before - total < search.refinement_tolerance * total + 1e-12 * curvature.sum()
        )
        # Tokens take every step, so that one's answer does not depend on the others.
        if problem.order and converged and choice.mean() > 0.3:
            break
    return Refined(shapes, converged)


def _chosen(options: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """From (frames, n, ...), each frame's own choice."""
    frames, count, *rest = options.shape
    return options.reshape(frames * count, *rest).take(count * np.arange(frames) + choice, axis=0)


def newton_step(problem: Problem, shapes: np.ndarray, damping: np.ndarray) -> np.ndarray:
    system, longest = problem.gauss_newton(shapes), LONGEST_STEP * problem.unit
    system.diagonals[:] += np.outer(damping, problem.unit**-2.0)
    gradient = system.gradient
    held = ((shapes <= problem.low) & (gradient >= 0)) | (
        (shapes >= problem.high) & (gradient <= 0)
    )
    held |= problem.low == problem.high
    return np.clip(solve_system(system, held), -longest, longest)


def solve_system(system: System, held: np.ndarray) -> np.ndarray:
    """The step (frames, d) to the system's minimum. It is 0 wherever `held` is true."""
    downhill, factor = np.where(held, 0, -system.gradient).ravel(), _cholesky(system, held)
    return cho_solve_banded((factor, True), downhill, check_finite=False).reshape(held.shape)


def covariances(system: System, held: np.ndarray) -> np.ndarray:
    """(frames, d, d): the blocks on the diagonal of the Hessian's inverse. 0 where `held`."""
    return _invert(_cholesky(system, held).T, *held.shape) * ~held[:, :, None]


def _cholesky(system: System, held: np.ndarray) -> np.ndarray:
    """The Hessian's factor, in LAPACK's lower banded form. So a solve is linear in time."""
    couplings = frame_couplings(system.differences, len(held))
    # The band reaches past the last frame.
    is_free = np.zeros(held.size + couplings.shape[1] * held.shape[1])
    is_free[: held.size] = ~held.ravel()
    band = _banded_hessian(
        system.blocks, np.ascontiguousarray(system.stiffness), couplings, is_free
    )
    try:
        return cholesky_banded(band.T, overwrite_ab=True, lower=True, check_finite=False)
    except np.linalg.LinAlgError:
        raise OptionError("the cost has no minimum: one of `terms` has a negative weight") from None


@kernel
def _banded_hessian(
    blocks: np.ndarray, stiffness: np.ndarray, couplings: np.ndarray, is_free: np.ndarray
) -> np.ndarray:
    """Row r has column r from the diagonal down. A held parameter gets the identity's."""
    (frames, span), d = couplings.shape, len(stiffness)
    band, row = np.empty((frames * d, span * d)), np.zeros((span + 1) * d)
    for t in range(frames):
        for i in range(d):
            for lag in range(span):
                for j in range(d):
                    row[np.uint64(lag * d + j)] = couplings[t, lag] * stiffness[i, j]
            for j in range(d):
                row[j] += blocks[t, i, j]
            r = t * d + i
            for j in range(span * d):
                band[r, j] = row[np.uint64(i + j)] * is_free[np.uint64(r + j)] * is_free[r]
            band[r, 0] = band[r, 0] * (1 + RIDGE) if is_free[r] else 1
    return band


@kernel
def _invert(band: np.ndarray, frames: int, d: int) -> np.ndarray:
    """Takahashi's recursion, which needs the inverse only within the band."""
    blocks, width = np.empty((frames, d, d)), band.shape[1]
    # The inverse among the last `width` rows that were reached. Row r is at r % width.
    recent, factors = np.zeros((width, width)), np.empty(width)
    for r in range(frames * d - 1, -1, -1):
        here, inverse = r % width, 1 / band[r, 0]
        for j in range(width):
            factors[here + j - (width if here + j >= width else 0)] = -inverse * band[r, j]
        factors[here] = 0
        own = inverse**2
        for m in range(width):
            total = 0.0
            for n in range(width):
                total += factors[n] * recent[m, n]
            recent[m, here] = total
            own += factors[m] * total
        for m in range(width):
            recent[here, m] = recent[m, here]
        recent[here, here] = own
        for i in range(d if r % d == 0 else 0):
            for j in range(d):
                blocks[r // d, i, j] = recent[here + i, here + j]
    return blocks


def cheapest_path(candidates: np.ndarray, costs: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """The index of each frame's candidate, by dynamic programming.

    candidates: (frames, n, dimensions), scaled so that a step costs its square.
    costs: (frames, n), of each candidate by itself. differences: (frames - order, order + 1).
    """
    order = differences.shape[1] - 1
    if order == 0 or len(costs) <= order:
        return costs.argmin(axis=1)
    search = _first_order if order == 1 else _second_order
    return search(*(np.ascontiguousarray(x, float) for x in (candidates, costs, differences)))


@kernel
def _first_order(candidates: np.ndarray, costs: np.ndarray, differences: np.ndarray) -> np.ndarray:
    frames, n, dimensions = candidates.shape
    came_from = np.zeros((frames, n), np.uint16)
    totals = np.empty((2, n))
    for j in range(n):
        totals[0, j] = costs[0, j]
    for t in range(1, frames):
        scale = differences[t - 1, 1] ** 2
        for j in range(n):
            best = np.inf
            for i in range(n):
                total = totals[(t - 1) & 1, i]
                if total >= best:
                    continue
                for d in range(dimensions):
                    total += scale * (candidates[t, j, d] - candidates[t - 1, i, d]) ** 2
                if total < best:
                    best, came_from[t, j] = total, i
            totals[t & 1, j] = best + costs[t, j]
    path = np.empty(frames, np.int64)
    path[-1] = totals[(frames - 1) & 1].argmin()
    for t in range(frames - 1, 0, -1):
        path[t - 1] = came_from[t, path[t]]
    return path


@kernel
def _second_order(candidates: np.ndarray, costs: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """A state is a pair: the candidates i at t - 1 and j at t."""
    frames, n, dimensions = candidates.shape
    came_from = np.empty((frames, n, n), np.uint8)
    totals, known = np.empty((2, n, n)), np.empty(dimensions)
    for i in range(n):
        for j in range(n):
            totals[1, i, j] = costs[0, i] + costs[1, j]
    for t in range(2, frames):
        first, middle, last = differences[t - 2, 0], differences[t - 2, 1], differences[t - 2, 2]
        for i in range(n):
            for j in range(n):
                for d in range(dimensions):
                    known[d] = middle * candidates[t - 1, i, d] + last * candidates[t, j, d]
                best, came_from[t, i, j] = np.inf, 0
                for h in range(n):
                    total = totals[(t - 1) & 1, h, i]
                    if total >= best:
                        continue
                    for d in range(dimensions):
                        total += (first * candidates[t - 2, h, d] + known[d]) ** 2
                    if total < best:
                        best, came_from[t, i, j] = total, h
                totals[t & 1, i, j] = best + costs[t, j]
    path = np.empty(frames, np.int64)
    path[-2], path[-1], best = 0, 0, np.inf
    for i in range(n):  # argmin is slow to compile
        for j in range(n):
            if totals[(frames - 1) & 1, i, j] < best:
                path[-2], path[-1], best = i, j, totals[(frames - 1) & 1, i, j]
    for t in range(frames - 1, 1, -1):
        path[t - 2] = came_from[t, path[t - 1], path[t]]
    return path
