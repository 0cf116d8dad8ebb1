"""A polynomial that parts a model's allowed shapes from the rest, so that a file can hold it.

Points are in the range's own coordinates, from -1 to 1.
"""

from collections.abc import Callable

import numpy as np

from codebook_core.codebook.polynomials import design_matrix
from codebook_core.codebook.settings import boundary_degrees
from codebook_core.tract.simulation import in_chunks

CROSSINGS = 2000  # places where the boundary is found by bisection
STEEPNESS = 10.0  # of the clearance, for each half of the range


def boundary_clearance(coefficients: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(n,): above 1 where allowed."""
    degree = boundary_degrees(points.shape[1])[len(coefficients)]
    return in_chunks(lambda chunk: 1 + design_matrix(chunk, degree) @ coefficients, points)


def fit_boundary(
    is_allowed: Callable[[np.ndarray], np.ndarray], points: np.ndarray
) -> np.ndarray | None:
    """None if all the points are allowed. Where it cannot follow, it errs on the allowed side."""
    allowed = is_allowed(points)
    if allowed.all():
        return None
    rng, dimensions = np.random.default_rng(0), points.shape[1]
    inner, outer = (rng.choice(points[side], CROSSINGS) for side in (allowed, ~allowed))
    for _ in range(8):
        middle = (inner + outer) / 2
        inside = is_allowed(middle)[:, None]
        inner, outer = np.where(inside, middle, inner), np.where(inside, outer, middle)
    degree = max(boundary_degrees(dimensions).values())
    sides = np.concatenate([np.where(allowed, 1, -1), np.repeat([1, -1], CROSSINGS)])
    coefficients = _separate(
        sides[:, None] * design_matrix(np.vstack([points, inner, outer]), degree)
    )

    def height(at: np.ndarray) -> np.ndarray:
        return design_matrix(at, degree) @ coefficients

    slopes = [(height(outer + step) - height(outer)) / 1e-5 for step in 1e-5 * np.eye(dimensions)]
    coefficients[0] -= max(np.percentile(height(outer), 99), 0)
    return coefficients * STEEPNESS / np.median(np.linalg.norm(slopes, axis=0))


def _separate(signed: np.ndarray) -> np.ndarray:
    """Weights that take every row to 1 or more: Newton steps on the squared shortfall."""
    weights, ridge = np.zeros(signed.shape[1]), 1e-7
    shares = 0.5 ** np.arange(12)
    for _ in range(40):
        heights = signed @ weights
        short = signed[heights < 1]
        gram = short.T @ short + ridge * np.eye(len(weights))
        step = np.linalg.solve(gram, short.sum(axis=0)) - weights
        losses = (np.maximum(1 - heights - shares[:, None] * (signed @ step), 0) ** 2).sum(axis=1)
        losses += ridge * ((weights + shares[:, None] * step) ** 2).sum(axis=1)
        weights = weights + shares[losses.argmin()] * step
        if np.abs(step).max() < 1e-6 * np.abs(weights).max():
            break
    return weights
