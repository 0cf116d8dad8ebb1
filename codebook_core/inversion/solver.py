"""Find the cheapest path: by the default solve, or by the papers' searches through a codebook."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from codebook_core.codebook.kinds import PointCodebook, PolynomialCodebook
from codebook_core.errors import InputError
from codebook_core.inversion.adaptation import SpeakerAdaptedModel, WithAdditions
from codebook_core.inversion.cost import build_problem
from codebook_core.inversion.problem import Problem
from codebook_core.inversion.refinement import Refined, cheapest_path, refine
from codebook_core.inversion.settings import DEFAULT_K
from codebook_core.inversion.terms import Situation
from codebook_core.inversion.timeline import difference_weights, reach, slots
from codebook_core.speech.gestures import CONSTRICTIONS
from codebook_core.tract.vowels import even_sample
from codebook_core.workers import in_windows

Paths = Iterator[tuple[float, Refined]]  # each k, in any order, with its path
Measure = Callable[[slice, Problem, np.ndarray], np.ndarray]  # a window's SDs, from its path
# A frame's influence dies away within a few tens of frames, so a long path is solved in windows.
WINDOW, OVERLAP = 3000, 60  # frames
COARSE_SPACING, COARSE_STEPS = 3, 3  # frames, and Gauss-Newton steps, for a first rough path
NEAR = 0.08  # s that an articulator takes to reach a constriction, and to leave it

KEY_FRAME_SPACING = 0.05  # s between the frames that get candidates
# The most for each frame with `order` 2, where time grows as their cube.
SECOND_ORDER_CANDIDATES = 40
STEPS_PER_DECADE = 6  # of k: Gauss-Newton steps from the path of a neighbouring k

BATCH = 2**21  # distances at a time


def find_paths(
    situation: Situation, problem: Problem, ks: Sequence[float], measure: Measure | None = None
) -> Paths:
    """The cheapest path at each k, by the method that the codebook and the cost call for.

    `measure` goes to the default `solve`. The papers' searches do not use it.
    """
    if not situation.is_searched:
        if situation.settings.fixed:
            find_seeds(situation, problem)  # refuses values that leave no shape open
        return ((k, solve(problem.with_k(k), measure)) for k in ks)
    if situation.gestures:
        return _search_and_constrict(situation, problem, ks)
    if not len(problem.data_term.valid):
        still = Refined(np.tile(find_seeds(situation, problem).nearest_rest, (len(problem), 1)))
        return ((k, still) for k in ks)
    method = situation.codebook.method
    if method == "dp":
        return _search_points(situation, problem, ks)
    start = network_start if method == "mlp" else searched_start
    return refine_over_k(problem, ks, partial(start, situation))


def solve(problem: Problem, measure: Measure | None = None) -> Refined:
    """Gauss-Newton steps from the problem's own start: first on a few frames, and then on all.

    `measure` is called as each window is finished, while its terms still hold their Jacobians.
    """
    # The last steps among so many bounds cost much, and move flesh by hundredths of a mm.
    search = problem.search
    problem = replace(problem, search=search.changed(refinement_tolerance=search.gesture_tolerance))
    # The coarse frames are counted from a peak of the first feature, so silence cannot move them.
    origin = int(problem.data_term.target[:, 0].argmax())

    def solve_window(window: slice, kept: slice) -> Refined:
        own = problem.window(window)
        # A high k is approached by stages, or the first steps would leap into far minima.
        decades = np.arange(np.floor(np.log10(own.data_term.k / DEFAULT_K)))
        stages = [own.with_k(k) for k in DEFAULT_K * 10.0**decades]
        path = _coarse_path(stages[0] if stages else own, origin - window.start)
        for stage in stages:
            path = refine(stage, path, steps=STEPS_PER_DECADE).shapes
        shapes, converged, _ = refine(own, path, is_far=not stages)
        sd = measure(window, own, shapes)[kept] if measure else None
        return Refined(shapes[kept], converged, sd)

    return Refined.joined(list(in_windows(solve_window, len(problem), WINDOW, OVERLAP)))


def _coarse_path(problem: Problem, origin: int) -> np.ndarray:
    """The start, moved by a few steps that see only every third frame, and so cost a third."""
    frames, order = np.arange(len(problem)), problem.order
    keys = frames[origin % COARSE_SPACING :: COARSE_SPACING]
    if not 0 < order < len(keys):
        return problem.start
    differences = problem.differences[keys[:-order]] / COARSE_SPACING**order
    coarse = replace(problem.separate(keys), differences=differences)
    moves = refine(coarse, coarse.start, steps=COARSE_STEPS, is_far=True).shapes - coarse.start
    moves = np.column_stack([np.interp(frames, keys, x) for x in moves.T])
    return np.clip(problem.start + moves, problem.low, problem.high)


def _search_and_constrict(situation: Situation, problem: Problem, ks: Sequence[float]) -> Paths:
    """A codebook holds no closures, so the searched path is solved again round each gesture."""
    gestures, width = situation.gestures, situation.space.dimensions
    assert gestures and isinstance(situation.mapping, WithAdditions)
    plain = replace(situation, gestures=None, mapping=situation.mapping.codebook)
    is_active = gestures.strongest(*CONSTRICTIONS) > 0.2
    is_near = reach(gestures.time, is_active, NEAR, NEAR)[:, None] > 0
    for k, (path, *_) in find_paths(plain, build_problem(plain), ks):
        start = np.pad(path, ((0, 0), (0, len(problem.unit) - width)))
        low, high = (np.where(is_near, x, start) for x in (problem.low, problem.high))
        yield k, solve(replace(problem.with_k(k), low=low, high=high, start=start))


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
            path, last = refine(problem.with_k(k), path.shapes, steps=steps), k
            yield k, path


def searched_start(situation: Situation, problem: Problem) -> np.ndarray:
    """`refine`'s start: dynamic programming through candidates from the codebook's cells."""
    time, valid = situation.timeline.time, problem.data_term.valid
    first, middle = slots(time[valid] - time[0], KEY_FRAME_SPACING)
    keys = valid[middle]
    frames = problem.separate(keys)
    candidates = diverse_candidates(frames, find_seeds(situation, problem))
    # A key frame stands for all the frames of its slot.
    weights = problem.data_term.weights.max(axis=1)
    stands_for = np.add.reduceat(weights[valid], first) / weights[keys]
    costs = _candidate_costs(frames, candidates) * np.minimum(stands_for, 1e3)[:, None]
    return _path_through(situation, problem, keys, candidates, costs)


def network_start(situation: Situation, problem: Problem) -> np.ndarray:
    """`refine`'s start: a flat path, refined through each network but the last.

    Small networks have few local minima, but no step gets round a forbidden region. So each frame
    may start from its best-fitting seed instead, wherever that makes the path cheaper.
    """
    codebook: Any = situation.codebook
    seeds = find_seeds(situation, problem)
    path = np.tile(seeds.nearest_rest, (len(problem), 1))
    for size in range(1, len(codebook.networks)):
        smaller = replace(codebook, networks=codebook.networks[:size])
        sound = replace(problem.data_term, mapping=SpeakerAdaptedModel(smaller, situation.speaker))
        path = refine(replace(problem, data_term=sound), path).shapes
    candidates = np.stack([path, seeds.shapes[best_acoustic_fits(problem, seeds, 1)[:, 0]]], axis=1)
    costs = _candidate_costs(problem, candidates)
    return _path_through(situation, problem, np.arange(len(path)), candidates, costs)


def _search_points(situation: Situation, problem: Problem, ks: Sequence[float]) -> Paths:
    """The paper's first method: an exact search through each frame's n best acoustic fits."""
    valid, seeds = problem.data_term.valid, find_seeds(situation, problem)
    frames = problem.separate(valid)
    count = situation.settings.n_best
    if problem.order == 2:
        count = min(count, SECOND_ORDER_CANDIDATES)
    best = best_acoustic_fits(frames, seeds, count)
    candidates = seeds.shapes[best]
    for k in ks:
        costs = _candidate_costs(frames.with_k(k), candidates, seeds.values[best])
        yield k, Refined(_path_through(situation, problem, valid, candidates, costs))


def _candidate_costs(
    frames: Problem, candidates: np.ndarray, values: np.ndarray | None = None
) -> np.ndarray:
    """(frames, n). `values` are the candidates' features, where they are known already."""
    return np.column_stack([
        frames.frame_costs(candidates[:, i], None if values is None else values[:, i])
        for i in range(candidates.shape[1])
    ])  # fmt: skip


def _path_through(
    situation: Situation,
    problem: Problem,
    keys: np.ndarray,
    candidates: np.ndarray,
    costs: np.ndarray,
) -> np.ndarray:
    """The cheapest path through the key frames' candidates, with straight lines between."""
    time, motion = situation.timeline.time, problem.separate(keys).motion(candidates)
    differences = difference_weights(time[keys], problem.order)
    choice = cheapest_path(motion, np.minimum(costs, 1e9), differences)
    chosen = candidates[np.arange(len(keys)), choice]
    path = np.column_stack([np.interp(time, time[keys], values) for values in chosen.T])
    nearest = np.rint(np.interp(time, time[keys], np.arange(len(keys)))).astype(int)
    return problem.feasible(path, chosen[nearest])


@dataclass(frozen=True)
class Seeds:
    """Allowed shapes within a problem's bounds, and their features on its scale."""

    shapes: np.ndarray
    values: np.ndarray
    nearest_rest: np.ndarray  # the one nearest rest
    axes: tuple[int, ...]  # the parameters that candidates should differ in


def find_seeds(situation: Situation, problem: Problem) -> Seeds:
    space, codebook, search = situation.space, situation.codebook, problem.search
    if isinstance(codebook, PolynomialCodebook):
        shapes = _shapes_in_cells(codebook, situation, search.seed_shapes)
    elif isinstance(codebook, PointCodebook):
        shapes = codebook.shapes.astype(float)
    else:
        shapes = space.low + 2 * space.radius * even_sample(
            2 * search.seed_shapes, space.dimensions
        )
    # Seeds have the codebook's parameters, whose bounds are the same in every frame.
    low, high = (np.atleast_2d(x)[0, : space.dimensions] for x in (problem.low, problem.high))
    shapes = np.clip(shapes, low, high)
    shapes = shapes[space.is_allowed(shapes, margin=1.001)]
    values = problem.data_term.mapping.predict(shapes)
    known = np.isfinite(values).all(axis=1)
    axes = tuple(range(min(space.dimensions, 2)))
    if known.sum() < 2 ** len(axes):
        raise InputError("the codebook has no allowed shape with the values given to `fixed`")
    shapes = shapes[known]
    return Seeds(shapes, values[known], shapes[_effort(shapes, situation).argmin()], axes)


def _effort(shapes: np.ndarray, situation: Situation) -> np.ndarray:
    """Each shape's squared distance from rest, in usual movements."""
    return (shapes - situation.rest) ** 2 @ situation.space.unit**-2


def _shapes_in_cells(codebook: PolynomialCodebook, situation: Situation, count: int) -> np.ndarray:
    """From every cell, the allowed shapes of least effort among a few that are tried."""
    cells, dimensions = codebook.centres.shape
    kept = -(-count // cells)
    offsets = 2 * even_sample(4 * kept, dimensions) - 1
    shapes = codebook.centres[:, None] + codebook.radii[:, None] * offsets  # (cells, tried, d)
    allowed = situation.space.is_allowed(shapes.reshape(-1, dimensions)).reshape(cells, -1)
    # Only speech is known to keep near rest: a user's model is sought all over each cell.
    effort = _effort(shapes, situation) if situation.features.is_maeda else np.arange(len(offsets))
    order = np.where(allowed, effort, np.inf).argsort(axis=1)
    return shapes[np.arange(cells)[:, None], order[:, :kept]].reshape(-1, dimensions)


def best_acoustic_fits(problem: Problem, seeds: Seeds, count: int) -> np.ndarray:
    """(frames, count): the indices of the seeds that sound most like each frame."""
    count = min(count, len(seeds.shapes))
    parts = _distances_in_batches(problem, seeds.values)
    best = [np.sort(x.argpartition(count - 1, axis=1)[:, :count], axis=1) for x in parts]
    return np.vstack(best, dtype=np.int32)


def _distances_in_batches(problem: Problem, values: np.ndarray) -> Iterator[np.ndarray]:
    """(frames, points): Σ weights (target − value)², less a constant for each frame."""
    centre, weights = values.mean(axis=0), problem.data_term.weights
    values, target = values - centre, problem.data_term.target - centre  # for single precision
    left = np.hstack([weights, -2 * weights * target], dtype=np.float32)
    right = np.hstack([values**2, values], dtype=np.float32).T
    return (x @ right for x in np.array_split(left, len(left) * len(values) // BATCH + 1))


def diverse_candidates(problem: Problem, seeds: Seeds) -> np.ndarray:
    """(frames, n, d): the rest shape, and the best-fitting seed from each part of the space.

    Newton steps through the cells' polynomials then take each toward the frame's solutions.
    """
    groups = np.arange(len(seeds.shapes))[None]
    for axis in seeds.axes:
        groups = np.take_along_axis(groups, seeds.shapes[groups, axis].argsort(axis=1), axis=1)
        groups = groups[:, : groups.shape[1] // 2 * 2].reshape(2 * len(groups), -1)
    parts = _distances_in_batches(problem, seeds.values[groups.ravel()])
    best = np.vstack([x.reshape(-1, *groups.shape).argmin(axis=2) for x in parts])
    starts = seeds.shapes[groups[np.arange(len(groups)), best]]
    usual = problem.feasible(problem.start, starts[:, 0])
    starts = np.concatenate([usual[:, None], starts], axis=1)
    each = problem.separate(np.repeat(np.arange(len(starts)), starts.shape[1]))
    return refine(each, starts.reshape(len(each), -1), steps=2).shapes.reshape(starts.shape)
