"""Separate vowels: the most usual shape that makes each, and others that make it too."""

from dataclasses import replace

import numpy as np

from codebook_core.codebook.points import PointCodebook
from codebook_core.inversion.candidates import Seeds, best_acoustic_fits, keep_feasible
from codebook_core.inversion.cost import Problem
from codebook_core.inversion.posing import Posed
from codebook_core.inversion.refinement import refine

MAKES_IT = 0.29  # Bark: a shape makes a vowel when no formant is further off
AIM = 0.25  # Bark: how close the search tries to come, to leave a margin
DISTINCT = 1.0  # Maeda's units between two solutions
# A last misfit is taken up mostly by the larynx, for which nothing but F3 speaks.
GIVE = np.array([0.8, 1.0, 1.2, 1.0, 1.0, 1.0, 5.0])
STARTS = 6


def best_shapes(posed: Posed, seeds: Seeds, n_best: int) -> np.ndarray:
    """(tokens, 7). First the balance of prior and sound, then the least change that makes it."""
    problem = posed.problem
    if isinstance(posed.codebook, PointCodebook):
        points = seeds.shapes[best_acoustic_fits(problem, seeds, n_best)]
        costs = _each(problem, points).frame_costs(points.reshape(-1, points.shape[2]))
        costs = costs.reshape(points.shape[:2]) + 1e6 * ~_makes_it(posed, problem, points)
        return points[np.arange(len(points)), costs.argmin(axis=1)]

    nearest = seeds.shapes[best_acoustic_fits(problem, seeds, STARTS)]
    shapes = refine(problem, keep_feasible(problem, problem.expected, nearest[:, 0]), steps=10)
    missed = np.flatnonzero(~_makes_it(posed, problem, shapes[:, None])[:, 0])
    if len(missed) and posed.codebook.features == "formants":
        anchored = replace(problem, expected=shapes, pull=np.ones_like(shapes) / GIVE**2)
        anchored = anchored.separate(missed)
        tries = np.concatenate([shapes[missed, None], nearest[missed]], axis=1)
        tries = _bring_close(posed, _each(anchored, tries), tries, AIM)
        change = (((tries - shapes[missed, None]) / GIVE) ** 2).sum(axis=2)
        change[~_makes_it(posed, anchored, tries)] = np.inf
        reached = np.flatnonzero(np.isfinite(change).any(axis=1))
        shapes[missed[reached]] = tries[reached, change[reached].argmin(axis=1)]
    return shapes


def other_shapes(
    posed: Posed, seeds: Seeds, best: np.ndarray, solutions: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `solutions` shapes for each token, the best first: their tokens, and the shapes."""
    problem = posed.problem
    tries = seeds.shapes[best_acoustic_fits(problem, seeds, 16 + 4 * solutions)]
    if not isinstance(posed.codebook, PointCodebook):
        flat = tries.reshape(-1, tries.shape[2])
        each = replace(_each(problem, tries), expected=flat, pull=np.ones_like(flat))
        tries = _bring_close(posed, each, tries, AIM / 3)
    effort = ((tries - problem.expected[:, None]) ** 2).sum(axis=2)
    effort[~_makes_it(posed, problem, tries)] = np.inf
    chosen, found, tokens = [best], [np.ones(len(best), bool)], np.arange(len(best))
    for _ in range(solutions - 1):
        effort[np.linalg.norm(tries - chosen[-1][:, None], axis=2) < DISTINCT] = np.inf
        chosen.append(tries[tokens, effort.argmin(axis=1)])
        found.append(np.isfinite(effort).any(axis=1))
    kept = np.column_stack(found)
    return np.nonzero(kept)[0], np.stack(chosen, axis=1)[kept]


def _each(problem: Problem, tries: np.ndarray) -> Problem:
    """One frame for each of tries (tokens, n, 7)."""
    return problem.separate(np.repeat(np.arange(len(tries)), tries.shape[1]))


def _makes_it(posed: Posed, problem: Problem, tries: np.ndarray) -> np.ndarray:
    """(tokens, n), judged by the simulation."""
    values = posed.simulation.predict(tries.reshape(-1, tries.shape[2]))
    errors = np.abs(values.reshape(*tries.shape[:2], -1) - problem.target[:, None])
    return ((errors < MAKES_IT) | (problem.trust[:, None] == 0)).all(axis=2)


def _bring_close(posed: Posed, each: Problem, tries: np.ndarray, slack: float) -> np.ndarray:
    shapes = tries.reshape(-1, tries.shape[2])
    for k in (100, 1000, 5000):
        # Aim off by the codebook's own error here, so that the simulation agrees at the end.
        error = np.nan_to_num(each.mapping.predict(shapes) - posed.simulation.predict(shapes))
        tight = replace(each, k=k, target=each.target + error, slack=slack, outlier=3.0)
        shapes = refine(tight, shapes, steps=6)
    return shapes.reshape(tries.shape)
