"""A polynomial that parts a model's allowed shapes from the rest, so that a file can hold it.

Points are in the range's own coordinates, from -1 to 1.
"""

from collections.abc import Callable

import numpy as np

from codebook_core.codebook.polynomials import design_matrix
from codebook_core.codebook.settings import boundary_degrees
from codebook_core.tract.simulation import in_chunks

CROSSINGS = 2000  # places where the boundary is found by bisection
# Points are drawn this far out and clipped, so that the range's faces get their share: a
# polynomial is freest to swing there.
REACH = 1.15
DEEP = 0.06  # a point is well inside if it can move this far along any axis
STEEPNESS = 10.0  # of the clearance, for each half of the range


def boundary_clearance(coefficients: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(n,): above 1 where allowed."""
    degree = boundary_degrees(points.shape[1])[len(coefficients)]
    return in_chunks(lambda chunk: 1 + design_matrix(chunk, degree) @ coefficients, points)


def fit_boundary(
    is_allowed: Callable[[np.ndarray], np.ndarray], points: np.ndarray
) -> np.ndarray | None:
    """None if all the points are allowed. Where it cannot follow, it keeps within the region."""
    allowed = is_allowed(_clipped(points))
    if allowed.all():
        return None
    dimensions = points.shape[1]
    inner, outer = _crossings(is_allowed, points[allowed], points[~allowed])
    points, outer = _clipped(np.vstack([points, inner, outer])), _clipped(outer)
    sides = np.concatenate([np.where(allowed, 1, -1), np.repeat([1, -1], CROSSINGS)])
    for degree in boundary_degrees(dimensions).values():  # the lowest that does leaves no specks
        signed = sides[:, None] * design_matrix(points, degree)
        coefficients = _separate(signed)
        if (signed @ coefficients > 0).all():
            break

    def height(at: np.ndarray) -> np.ndarray:
        return design_matrix(at, degree) @ coefficients

    axes = np.eye(dimensions)
    slopes = [(height(outer + 1e-5 * axis) - height(outer)) / 1e-5 for axis in axes]
    slope = np.median(np.linalg.norm(slopes, axis=0))
    # It must also stay high well inside the region, or the soft wall would be felt there.
    deep = np.min([height(_clipped(points + step)) for step in DEEP * np.vstack([axes, -axes])], 0)
    least = np.where((deep > 0) & (sides > 0), max(slope * DEEP / 2, 1), 1)
    coefficients = _separate(signed / least[:, None])
    coefficients[0] -= max(np.percentile(height(outer), 99), 0)  # shut out what is forbidden
    return coefficients * STEEPNESS / slope


def _crossings(
    is_allowed: Callable[[np.ndarray], np.ndarray], allowed: np.ndarray, forbidden: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of points close to the boundary: one just inside it, and one just outside."""
    rng = np.random.default_rng(0)
    inner, outer = rng.choice(allowed, CROSSINGS), rng.choice(forbidden, CROSSINGS)
    for _ in range(8):
        middle = (inner + outer) / 2
        inside = is_allowed(_clipped(middle))[:, None]
        inner, outer = np.where(inside, middle, inner), np.where(inside, outer, middle)
    return inner, outer


def _clipped(points: np.ndarray) -> np.ndarray:
    return points.clip(-0.9999, 0.9999)  # a model may have no value at the very end of its range


def _separate(signed: np.ndarray) -> np.ndarray:
    """Weights that take every row to 1 or more: Newton steps on the squared shortfall."""
    weights, ridge = np.zeros(signed.shape[1]), 1e-7
    shares = 0.5 ** np.arange(12)  # of a step: the one that lowers the loss most is taken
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
