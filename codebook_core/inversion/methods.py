"""The three ways to find a path. Each takes several values of k, and shares work between them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from codebook_core.codebook.networks import NetworkCodebook
from codebook_core.codebook.points import PointCodebook
from codebook_core.inversion.adaptation import Adapted
from codebook_core.inversion.candidates import (
    best_acoustic_fits,
    diverse_candidates,
    find_seeds,
    keep_feasible,
)
from codebook_core.inversion.cost import Problem
from codebook_core.inversion.posing import Posed
from codebook_core.inversion.refinement import refine
from codebook_core.inversion.search import cheapest_path
from codebook_core.inversion.timeline import difference_weights

KEY_SPACING = 0.05  # s between the frames that get candidates, before refinement takes in all
STEPS_PER_DECADE = 6  # of refinement, from the path for a neighbouring k
MOST_SECOND_ORDER = 40  # candidates, where the search's time grows as their cube

Paths = Iterator[tuple[float, np.ndarray]]  # each k, in any order, with its path


def find_paths(posed: Posed, ks: Sequence[float], *, n_best: int = 100) -> Paths:
    if not len(posed.problem.heard()):
        still = np.tile(find_seeds(posed).calmest(), (len(posed.problem.target), 1))
        return ((k, still) for k in ks)
    if isinstance(posed.codebook, PointCodebook):
        return _search_points(posed, ks, n_best)
    start = network_start if isinstance(posed.codebook, NetworkCodebook) else searched_start
    return refine_over_k(posed.problem, ks, lambda problem: start(replace(posed, problem=problem)))


def refine_over_k(
    problem: Problem, ks: Sequence[float], start: Callable[[Problem], np.ndarray]
) -> Paths:
    """Start once, at the k nearest 1, and work outward: each path starts from its neighbour's."""
    first = min(ks, key=lambda k: abs(np.log(k)))
    middle = refine(problem.with_k(first), start(problem.with_k(first)))
    yield first, middle
    for side in (
        sorted(k for k in ks if k > first),
        sorted((k for k in ks if k < first), reverse=True),
    ):
        path, last = middle, first
        for k in side:
            steps = max(round(STEPS_PER_DECADE * abs(np.log10(k / last))), 2)
            path, last = refine(problem.with_k(k), path, steps=steps), k
            yield k, path


def searched_start(posed: Posed) -> np.ndarray:
    """`refine`'s start: dynamic programming through candidates from the codebook's cells."""
    problem, time = posed.problem, posed.timeline.time
    heard = problem.heard()
    slot = np.floor((time[heard] - time[0]) / KEY_SPACING + 1e-3)
    first = np.flatnonzero(np.diff(slot, prepend=-1))
    keys = heard[(first + np.append(first[1:], len(heard)) - 1) // 2]
    frames = problem.separate(keys)
    candidates = diverse_candidates(frames, find_seeds(posed))
    # A key frame stands for all the frames of its slot.
    stands_for = np.add.reduceat(problem.trust[heard].max(axis=1), first) / frames.trust.max(axis=1)
    costs = _candidate_costs(frames, candidates) * np.minimum(stands_for, 1e3)[:, None]
    return _path_through(posed, keys, candidates, costs)


def network_start(posed: Posed) -> np.ndarray:
    """From a flat path, through every network but the last: small ones have few local minima."""
    assert isinstance(posed.codebook, NetworkCodebook)
    path = np.tile(find_seeds(posed).calmest(), (len(posed.problem.target), 1))
    for size in range(1, len(posed.codebook.networks)):
        smaller = replace(posed.codebook, networks=posed.codebook.networks[:size])
        path = refine(replace(posed.problem, mapping=Adapted(smaller, posed.speaker)), path)
    return path


def _search_points(posed: Posed, ks: Sequence[float], n_best: int) -> Paths:
    """The paper's first method: an exact search through each frame's n best acoustic fits."""
    heard, seeds = posed.problem.heard(), find_seeds(posed)
    frames = posed.problem.separate(heard)
    count = n_best if posed.problem.order == 1 else min(n_best, MOST_SECOND_ORDER)
    best = best_acoustic_fits(frames, seeds, count)
    candidates = seeds.shapes[best]
    for k in ks:
        costs = _candidate_costs(frames.with_k(k), candidates, seeds.values[best])
        yield k, _path_through(posed, heard, candidates, costs)


def _candidate_costs(
    frames: Problem, candidates: np.ndarray, values: np.ndarray | None = None
) -> np.ndarray:
    """(frames, n). `values` are the candidates' features, where they are known already."""
    return np.column_stack([
        frames.frame_costs(candidates[:, i], None if values is None else values[:, i])
        for i in range(candidates.shape[1])
    ])  # fmt: skip


def _path_through(
    posed: Posed, keys: np.ndarray, candidates: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """The cheapest path through the key frames' candidates, with straight lines between."""
    problem, time = posed.problem, posed.timeline.time
    differences = difference_weights(time[keys], problem.order)
    choice = cheapest_path(candidates / problem.speed, np.minimum(costs, 1e9), differences)
    chosen = candidates[np.arange(len(keys)), choice]
    path = np.column_stack([np.interp(time, time[keys], values) for values in chosen.T])
    nearest = np.rint(np.interp(time, time[keys], np.arange(len(keys)))).astype(int)
    return keep_feasible(problem, path, chosen[nearest])
