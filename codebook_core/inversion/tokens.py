"""Separate vowels: the most usual shape that makes each, and others that make it too."""

from dataclasses import replace

import numpy as np

from codebook_core.inversion.problem import Problem
from codebook_core.inversion.refinement import Refined, refine
from codebook_core.inversion.solver import Seeds, best_acoustic_fits, find_seeds
from codebook_core.inversion.terms import GaussianPrior, Situation
from codebook_core.workers import in_windows

BATCH = 2048  # tokens at a time, which bounds memory

TOKEN_STEPS = 10  # Gauss-Newton steps for a token
TOKEN_STARTS = 12  # other shapes to start from, for a token that is missed
TOKEN_AIM = 0.25  # Bark: how close the search tries to come, which leaves a margin


def solve_tokens(situation: Situation, problem: Problem) -> tuple[np.ndarray, Refined]:
    """Each shape's token, and the shapes. A token's best comes first."""
    seeds = find_seeds(situation, problem)

    def solve(batch: slice, _: slice) -> tuple[np.ndarray, Refined]:
        tokens = np.arange(batch.start, batch.stop)
        own = problem.separate(tokens)
        best = _best_shapes(situation, own, seeds)
        if situation.settings.solutions == 1:
            return tokens, best
        rows, shapes = _other_shapes(situation, own, seeds, best.shapes)
        return tokens[rows], best._replace(shapes=shapes)

    rows, parts = zip(*in_windows(solve, len(problem), BATCH), strict=True)
    return np.concatenate(rows), Refined.joined(parts)


def _best_shapes(situation: Situation, problem: Problem, seeds: Seeds) -> Refined:
    """Minimise the cost. If a formant is then too far off, change the shape just enough to fit."""
    search = problem.search
    if situation.codebook.method == "dp":
        points = seeds.shapes[best_acoustic_fits(problem, seeds, situation.settings.n_best)]
        return Refined(_cheapest(problem, points, 1e6 * ~_matches(situation, problem, points)))

    def nearest(tokens: np.ndarray) -> np.ndarray:
        """(tokens, n, parameters). It is slow, and most tokens never need it."""
        fits = best_acoustic_fits(problem.separate(tokens), seeds, TOKEN_STARTS)
        return seeds.shapes[fits]

    if situation.features.is_maeda:
        start = problem.start.copy()
        stuck = np.flatnonzero(np.isinf(problem.frame_costs(start)))
        start[stuck] = problem.separate(stuck).feasible(start[stuck], nearest(stuck)[:, 0])
    else:  # no prior says where to start
        tries = nearest(np.arange(len(problem)))
        found = refine(_each(problem, tries), _flat(tries), steps=TOKEN_STEPS).shapes
        start = _cheapest(problem, found.reshape(tries.shape))
    shapes, converged, _ = refine(problem, start, steps=TOKEN_STEPS)
    missed = np.flatnonzero(~_matches(situation, problem, shapes[:, None])[:, 0])
    if len(missed) and situation.features.tokens_must_match:
        sds = situation.space.by_name(search.token_give, 1)
        anchored = _anchored(problem, shapes, sds).separate(missed)
        tries = np.concatenate([shapes[missed, None], nearest(missed)], axis=1)
        tries = _bring_close(situation, _each(anchored, tries), tries, TOKEN_AIM)
        change = (((tries - shapes[missed, None]) / sds) ** 2).sum(axis=2)
        change[~_matches(situation, anchored, tries)] = np.inf
        reached = np.flatnonzero(np.isfinite(change).any(axis=1))
        shapes[missed[reached]] = tries[reached, change[reached].argmin(axis=1)]
    return Refined(shapes, converged)


def _other_shapes(
    situation: Situation, problem: Problem, seeds: Seeds, best: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `solutions` shapes for each token, the best first: their tokens, and the shapes."""
    solutions, search, unit = situation.settings.solutions, problem.search, problem.unit
    tries = seeds.shapes[best_acoustic_fits(problem, seeds, 16 + 4 * solutions)]
    if situation.codebook.method != "dp":
        each = _anchored(_each(problem, tries), _flat(tries), unit)
        dead_zone = TOKEN_AIM / 3 if situation.features.is_maeda else 0.0
        tries = _bring_close(situation, each, tries, dead_zone)
    effort = (((tries - problem.start[:, None]) / unit) ** 2).sum(axis=2)
    effort[~_matches(situation, problem, tries)] = np.inf
    chosen, found, tokens = [best], [np.ones(len(best), bool)], np.arange(len(best))
    for _ in range(solutions - 1):
        distance = np.linalg.norm((tries - chosen[-1][:, None]) / unit, axis=2)
        effort[distance < search.token_distinctness] = np.inf
        chosen.append(tries[tokens, effort.argmin(axis=1)])
        found.append(np.isfinite(effort).any(axis=1))
    kept = np.column_stack(found)
    return np.nonzero(kept)[0], np.stack(chosen, axis=1)[kept]


def _flat(tries: np.ndarray) -> np.ndarray:
    return tries.reshape(-1, tries.shape[2])


def _each(problem: Problem, tries: np.ndarray) -> Problem:
    """One frame for each of tries (tokens, n, parameters)."""
    return problem.separate(np.repeat(np.arange(len(tries)), tries.shape[1]))


def _cheapest(problem: Problem, tries: np.ndarray, penalty: np.ndarray | float = 0.0) -> np.ndarray:
    costs = _each(problem, tries).frame_costs(_flat(tries)).reshape(tries.shape[:2]) + penalty
    return tries[np.arange(len(tries)), costs.argmin(axis=1)]


def _anchored(problem: Problem, shapes: np.ndarray, sds: np.ndarray) -> Problem:
    """With a prior centred on `shapes`, in place of the flesh and rest terms."""
    anchor = GaussianPrior(shapes, np.ones_like(shapes) * (problem.data_term.unit / sds) ** 2)
    return replace(problem, priors=(anchor,))


def _matches(situation: Situation, problem: Problem, tries: np.ndarray) -> np.ndarray:
    """(tokens, n): whether each try makes its token's formants, as the simulation judges."""
    sound = problem.data_term
    values = situation.features.exact_model(situation.codebook, situation.speaker).predict(
        _flat(tries)
    )
    errors = np.abs(values.reshape(*tries.shape[:2], -1) - sound.target[:, None])
    close = errors < problem.search.token_tolerance * sound.unit
    return (close | (sound.weights[:, None] == 0)).all(axis=2)


def _bring_close(
    situation: Situation, each: Problem, tries: np.ndarray, dead_zone: float
) -> np.ndarray:
    """Refine each try at a rising k, until its formants are within `dead_zone` of the token's."""
    shapes, sound = _flat(tries), each.data_term
    exact = situation.features.exact_model(situation.codebook, situation.speaker)
    for k in (100, 1000, 5000):
        # Aim off by the codebook's own error here, so that the simulation agrees at the end.
        error = np.nan_to_num(sound.mapping.predict(shapes) - exact.predict(shapes))
        tight = replace(
            sound, target=sound.target + error, dead_zone=dead_zone, outlier=3 * sound.unit
        )
        shapes = refine(replace(each, data_term=tight).with_k(k), shapes, steps=6).shapes
    return shapes.reshape(tries.shape)
