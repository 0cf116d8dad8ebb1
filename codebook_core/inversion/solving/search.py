"""The exact cheapest path through a few candidate shapes for each frame."""

import numpy as np

from codebook_core.kernels import kernel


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
    came_from = np.zeros((frames, n, n), np.uint8)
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
                best = np.inf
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
    path[-2], path[-1] = divmod(totals[(frames - 1) & 1].argmin(), n)
    for t in range(frames - 1, 1, -1):
        path[t - 2] = came_from[t, path[t - 1], path[t]]
    return path
