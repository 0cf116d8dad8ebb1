"""Candidate shapes for a frame, drawn from a codebook."""

from dataclasses import dataclass

import numpy as np

from codebook_core.codebook.hypercuboids import PolynomialCodebook
from codebook_core.codebook.points import PointCodebook
from codebook_core.errors import InputError
from codebook_core.inversion.cost import Problem
from codebook_core.inversion.posing import Posed
from codebook_core.inversion.priors import squared_distances
from codebook_core.inversion.refinement import refine
from codebook_core.tract.geometry import is_allowed
from codebook_core.tract.vowels import REST, even_sample

SEEDS = 4096
SPREAD_OVER = (3, 4)  # candidates differ in apex and lip height, which stand in for each other
BATCH = 2**21  # distances at a time


@dataclass(frozen=True)
class Seeds:
    """Allowed shapes within a problem's bounds, and their features on its scale."""

    shapes: np.ndarray
    values: np.ndarray

    def calmest(self) -> np.ndarray:
        return self.shapes[((self.shapes - REST) ** 2).sum(axis=1).argmin()]


def find_seeds(posed: Posed) -> Seeds:
    """A point codebook's own points, a few shapes from each cell, or a sample of the range."""
    codebook, problem = posed.codebook, posed.problem
    if isinstance(codebook, PointCodebook):
        shapes = codebook.shapes.astype(float)
    elif isinstance(codebook, PolynomialCodebook):
        shapes = _shapes_in_cells(codebook)
    else:
        shapes = codebook.low + (codebook.high - codebook.low) * even_sample(2 * SEEDS)
    shapes = np.clip(shapes, problem.low, problem.high)
    shapes = shapes[is_allowed(shapes, 1.001 * codebook.min_area)]
    values = problem.mapping.predict(shapes)
    known = np.isfinite(values).all(axis=1)
    if known.sum() < 2 ** len(SPREAD_OVER):
        raise InputError("the codebook has no allowed shape with the values given to --fix")
    return Seeds(shapes[known], values[known])


def _shapes_in_cells(codebook: PolynomialCodebook) -> np.ndarray:
    """From every cell, the allowed shapes of least effort among a few that are tried."""
    cells = len(codebook.centres)
    kept = -(-SEEDS // cells)
    offsets = 2 * even_sample(4 * kept) - 1
    shapes = codebook.centres[:, None] + codebook.radii[:, None] * offsets  # (cells, tried, 7)
    allowed = is_allowed(shapes.reshape(-1, shapes.shape[2]), codebook.min_area).reshape(cells, -1)
    effort = np.where(allowed, ((shapes - REST) ** 2).sum(axis=2), np.inf)
    return shapes[np.arange(cells)[:, None], effort.argsort(axis=1)[:, :kept]].reshape(
        cells * kept, -1
    )


def best_acoustic_fits(problem: Problem, seeds: Seeds, count: int) -> np.ndarray:
    """(frames, count): the indices of the seeds that sound most like each frame."""
    count, step = min(count, len(seeds.shapes)), max(1, BATCH // len(seeds.shapes))
    best = np.empty((len(problem.target), count), np.int32)
    for start in range(0, len(best), step):
        rows = slice(start, start + step)
        distances = squared_distances(problem.target[rows], problem.trust[rows], seeds.values)
        best[rows] = np.sort(distances.argpartition(count - 1, axis=1)[:, :count], axis=1)
    return best


def diverse_candidates(problem: Problem, seeds: Seeds) -> np.ndarray:
    """(frames, n, 7): the prior's shape, and the cheapest seed from each part of the space.

    Newton steps through the cells' polynomials then take each toward the frame's solutions.
    """
    groups = np.arange(len(seeds.shapes))[None]
    for axis in SPREAD_OVER:
        groups = np.take_along_axis(groups, seeds.shapes[groups, axis].argsort(axis=1), axis=1)
        groups = groups[:, : groups.shape[1] // 2 * 2].reshape(2 * len(groups), -1)
    points = np.hstack([seeds.values, seeds.shapes])[groups.ravel()]
    wanted = np.hstack([problem.target, problem.expected])
    weights = np.hstack([problem.k * problem.trust, problem.pull])
    frames, step = len(wanted), max(1, BATCH // len(points))
    best = np.empty((frames, len(groups)), int)
    for start in range(0, frames, step):
        rows = slice(start, start + step)
        best[rows] = (
            squared_distances(wanted[rows], weights[rows], points)
            .reshape(-1, *groups.shape)
            .argmin(2)
        )
    starts = seeds.shapes[groups[np.arange(len(groups)), best]]
    usual = keep_feasible(problem, problem.expected, starts[:, 0])
    starts = np.concatenate([usual[:, None], starts], axis=1)
    each = problem.separate(np.repeat(np.arange(frames), starts.shape[1]))
    return refine(each, starts.reshape(len(each.target), -1), steps=2).reshape(starts.shape)


def keep_feasible(problem: Problem, shapes: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """The shapes, with each that has no finite cost moved toward its frame's `fallback`."""
    shapes = np.clip(shapes, problem.low, problem.high)
    fallback = np.broadcast_to(fallback, shapes.shape)
    stuck = np.flatnonzero(np.isinf(problem.frame_costs(shapes)))
    for keep in (0.85, 0.7, 0.5, 0.0):
        shapes[stuck] = fallback[stuck] + keep * (shapes[stuck] - fallback[stuck])
        stuck = stuck[np.isinf(problem.separate(stuck).frame_costs(shapes[stuck]))]
    return shapes
