"""Minimise a cost from a given path: damped Gauss-Newton steps, each with an exact line search."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from codebook_core.errors import OptionError
from codebook_core.inversion.problem import Problem
from codebook_core.inversion.terms import System
from codebook_core.inversion.timeline import differenced, frame_couplings
from codebook_core.kernels import inline, kernel

RIDGE = 1e-12  # of the diagonal, so that rounding cannot make the Hessian indefinite
SHARES = np.array([0, 0.3, 1])  # of its step, of which each frame takes the best
DAMPING_CHANGES = np.array([30, 8, 0.5])  # after a frame takes each of those
# Models answer in single precision, so a frame's cost is known only to about this share. Near the
# minimum a step gains less than that, and comparing costs would refuse it at random.
ROUNDING = 1e-5

LONGEST_STEP = 1.5  # usual movements of any parameter, in one Gauss-Newton step


class Refined(NamedTuple):
    shapes: np.ndarray
    converged: bool = True  # False if the last step that was allowed still lowered the cost much
    sd: np.ndarray | None = None  # their `standard_deviations`, if those were measured on the way

    @classmethod
    def joined(cls, parts: Sequence["Refined"]) -> "Refined":
        shapes, converged, sds = zip(*parts, strict=True)
        return cls(np.vstack(shapes), all(converged), None if sds[0] is None else np.vstack(sds))


def refine(
    problem: Problem, start: np.ndarray, *, steps: int | None = None, is_far: bool = False
) -> Refined:
    """A path (frames, dimensions) whose cost is no higher than `start`'s, but for rounding.

    Each frame takes all, some or none of its step, as an exact search finds best. So a frame
    that meets the forbidden space, or a jump between two cells, does not hold up the others.
    If the start `is_far` from the minimum, the first step is all or nothing, which spares a trial.
    """
    shapes, costs = start, problem.frame_costs(start)
    # Bounds for every frame, because NumPy is slow to broadcast along so short an axis.
    low, high = (np.broadcast_to(x, start.shape).copy() for x in (problem.low, problem.high))
    problem = replace(problem, low=low, high=high)
    search, curvature = problem.search, problem.curvature()
    damping = least_damping = 1e-4 * curvature
    total, converged = np.inf, False
    for number in range(search.refinement_steps if steps is None else steps):
        step = newton_step(problem, shapes, damping)
        kinds = [0, 2] if is_far and number == 0 else [0, 1, 2]
        moved = [(shapes + share * step).clip(low, high) for share in SHARES[kinds[1:]]]
        trials = np.stack([shapes, *moved], axis=1)
        trial_costs = np.column_stack([costs, *map(problem.frame_costs, moved)])
        motion = problem.motion(trials)
        # A frame with no finite cost, as outside a codebook's cells, must not blind the search.
        compared = np.minimum(trial_costs, 1e9)
        compared[:, -1] -= ROUNDING * np.abs(compared[:, -1])  # a tie goes to the whole step
        choice = cheapest_path(motion, compared, problem.differences)
        shapes, costs, motion = (_chosen(x, choice) for x in (trials, trial_costs, motion))
        damping = np.clip(
            damping * DAMPING_CHANGES[kinds][choice], least_damping, 1e7 * least_damping
        )

        before = total
        total = (
            costs[np.isfinite(costs)].sum() + (differenced(problem.differences, motion) ** 2).sum()
        )
        # An exact fit's cost falls by a large share until only rounding is left.
        converged = bool(
            before - total < search.refinement_tolerance * total + 1e-12 * curvature.sum()
        )
        # Tokens take every step, so that one's answer does not depend on the others.
        if problem.order and converged and choice.mean() > 0.3:
            break
    return Refined(shapes, converged)


def _chosen(options: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """Pick one of each frame's options, (frames, n, ...)."""
    frames, count, *rest = options.shape
    return options.reshape(frames * count, *rest).take(count * np.arange(frames) + choice, axis=0)


def newton_step(problem: Problem, shapes: np.ndarray, damping: np.ndarray) -> np.ndarray:
    """The Gauss-Newton step. A parameter that is pressed against a bound is held there."""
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
    factor = _cholesky(system, held)
    step = np.append(np.where(held, 0, -system.gradient), np.zeros(factor.shape[2]))
    _substitute(factor, step)
    return step[: held.size].reshape(held.shape)


def covariances(system: System, held: np.ndarray) -> np.ndarray:
    """(frames, d, d): the blocks on the diagonal of the Hessian's inverse. 0 where `held`."""
    blocks = _invert(_cholesky(system, held))
    blocks[held] = 0
    return blocks


def _cholesky(system: System, held: np.ndarray) -> np.ndarray:
    """The Hessian's upper factor U. It is banded, so a solve takes time linear in the frames.

    Returns (frames, d, width): each frame's rows of U, from that frame's first column onward.
    """
    couplings = frame_couplings(system.differences, len(held))
    stiffness = np.tile(system.stiffness, couplings.shape[1])
    is_free = np.append(~held, np.zeros(stiffness.shape[1]))  # the band reaches past the last frame
    return _factorise(system.blocks, stiffness, couplings, is_free)


@inline
def _subtract_rows(target: np.ndarray, multiples: np.ndarray, rows: np.ndarray, first: int) -> None:
    """target -= multiples @ rows[: len(multiples), first:], from the start of `target`.

    The rows are so short that starting a loop costs as much as running it, so four go at once.
    """
    count, start = len(multiples), np.uint64(first)  # an unsigned index lets a loop vectorise
    width = np.uint64(rows.shape[1] - first)
    for n in range(0, count - 3, 4):
        a, b, c, d = multiples[n], multiples[n + 1], multiples[n + 2], multiples[n + 3]
        for j in range(width):
            pair = a * rows[n, start + j] + b * rows[n + 1, start + j]
            target[j] -= pair + c * rows[n + 2, start + j] + d * rows[n + 3, start + j]
    for n in range(count - count % 4, count):
        a = multiples[n]
        for j in range(width):
            target[j] -= a * rows[n, start + j]


@kernel
def _factorise(
    blocks: np.ndarray, stiffness: np.ndarray, couplings: np.ndarray, is_free: np.ndarray
) -> np.ndarray:
    """Assemble and eliminate one row at a time, over twice as fast as LAPACK's banded routine.

    stiffness: (d, width), repeated for each frame of the band. A held parameter gets the
    identity's row.
    """
    (d, width), lags = stiffness.shape, couplings.shape[1]
    factor, row, coupling = np.empty((len(blocks), d, width)), np.empty(width), np.empty(width)
    for t in range(len(blocks)):
        free = is_free[t * d :]
        for lag in range(lags):
            for j in range(np.uint64(lag * d), np.uint64(lag * d + d)):
                coupling[j] = couplings[t, lag] * free[j]
        for i in range(d):
            # 1. The Hessian's row.
            for j in range(width):
                row[j] = coupling[j] * stiffness[i, j] * free[i]
            for j in range(d):
                row[j] += blocks[t, i, j] * free[i] * free[j]
            row[i] = row[i] * (1 + RIDGE) if free[i] else 1

            # 2. Subtract the rows of U above it: this frame's, and those of the frames before.
            for lag in range(min(lags, t + 1) if free[i] else 0):
                above = factor[t - lag]
                _subtract_rows(row, above[: d if lag else i, lag * d + i], above, lag * d)

            # 3. Divide by the root of the pivot.
            if row[i] <= 0:
                raise OptionError("the cost has no minimum: one of `terms` has a negative weight")
            scale = 1 / np.sqrt(row[i])
            for j in range(width):
                factor[t, i, j] = row[j] * scale if j >= i else 0.0
    return factor


@kernel
def _substitute(factor: np.ndarray, x: np.ndarray) -> None:
    """Replace x with (UᵀU)⁻¹ x, by forward and then back substitution."""
    frames, d, width = factor.shape
    for t in range(frames):
        near, rows = x[t * d :], factor[t]
        for i in range(d):
            left = near[i]
            for j in range(i):
                left -= near[j] * rows[j, i]
            near[i] = left / rows[i, i]
        _subtract_rows(near[d:], near[:d], rows, d)
    for t in range(frames - 1, -1, -1):
        near, rows = x[t * d :], factor[t]
        for i in range(d):
            left = near[i]
            for j in range(np.uint64(d), np.uint64(width)):
                left -= rows[i, j] * near[j]
            near[i] = left
        for i in range(d - 1, -1, -1):
            near[i] /= rows[i, i]
            for j in range(i):
                near[j] -= near[i] * rows[j, i]


@kernel
def _invert(factor: np.ndarray) -> np.ndarray:
    """Takahashi's recursion, from the last row up. It needs the inverse only within the band."""
    frames, d, width = factor.shape
    blocks, column = np.empty((frames, d, d)), np.empty(width)
    near = np.zeros((width, width))  # the inverse, from frame t's first row and column onward
    for t in range(frames - 1, -1, -1):
        for i in range(width - 1, d - 1, -1):
            moved = near[i, d:]
            for j in range(width - d):
                moved[j] = near[np.uint64(i - d), j]
        for i in range(d - 1, -1, -1):
            row, scale, own = factor[t, i], 1 / factor[t, i, i], 1.0
            for j in range(width):
                column[j] = 0
            _subtract_rows(column, row[i + 1 :], near[i + 1 :], 0)
            for j in range(np.uint64(i + 1), np.uint64(width)):
                near[i, j] = near[j, i] = scale * column[j]
                own -= row[j] * column[j]
            near[i, i] = own * scale**2
        for i in range(d):
            for j in range(d):
                blocks[t, i, j] = near[i, j]
    return blocks


def cheapest_path(candidates: np.ndarray, costs: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """The index of each frame's candidate, by dynamic programming.

    candidates: (frames, n, dimensions), scaled so that a step costs its square.
    costs: (frames, n), of each candidate by itself. differences: (frames - order, order + 1).
    """
    order = differences.shape[1] - 1
    if order == 0 or len(costs) <= order:
        return costs.argmin(axis=1)
    return _viterbi(*(np.ascontiguousarray(x, float) for x in (candidates, costs, differences)))


@kernel
def _viterbi(candidates: np.ndarray, costs: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """A state is the candidate j at frame t and, with order 2, also the candidate i at t - 1.

    Its number is i * n + j. It is reached from one of the candidates h at frame t - order.
    """
    (frames, n, dimensions), order = candidates.shape, differences.shape[1] - 1
    middles = n if order == 2 else 1
    came_from = np.zeros((frames, middles * n), np.uint16)
    totals, known = np.empty((2, middles * n)), np.empty(dimensions)
    for i in range(middles):
        for j in range(n):
            totals[(order - 1) & 1, i * n + j] = costs[order - 1, j] + (
                costs[0, i] if order == 2 else 0
            )
    for t in range(order, frames):
        first, last = differences[t - order, 0], differences[t - order, order]
        middle = differences[t - order, 1] if order == 2 else 0.0
        for i in range(middles):
            for j in range(n):
                for d in range(dimensions):
                    known[d] = middle * candidates[t - 1, i, d] + last * candidates[t, j, d]
                best = np.inf
                for h in range(n):
                    total = totals[(t - 1) & 1, h * middles + i]
                    if total >= best:
                        continue
                    for d in range(dimensions):
                        total += (first * candidates[t - order, h, d] + known[d]) ** 2
                    if total < best:
                        best, came_from[t, i * n + j] = total, h
                totals[t & 1, i * n + j] = best + costs[t, j]
    path, state = np.empty(frames, np.int64), totals[(frames - 1) & 1].argmin()
    for t in range(frames - 1, -1, -1):
        path[t], state = state % n, came_from[t, state] * middles + state // n
    return path
