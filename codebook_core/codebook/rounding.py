"""Coefficients as small whole numbers, which deflate to about a quarter of their width.

In an orthonormal basis each rounding error counts once and alike, so one step serves all of a
polynomial's coefficients. That step follows the fit's own error, so no bit is spent below it.
"""

from functools import cache

import numpy as np
from numpy.polynomial import legendre

from codebook_core.codebook.polynomials import exponents

MOST_LEVELS = 2**30


@cache
def legendre_basis(degree: int, dimensions: int) -> np.ndarray:
    """(monomials, monomials): in each row, a product of Legendre polynomials whose RMS is 1."""
    single = np.zeros((degree + 1, degree + 1))
    for order in range(degree + 1):
        unit = np.eye(order + 1)[order] * np.sqrt(2 * order + 1)
        single[order, : order + 1] = legendre.leg2poly(unit)
    basis = np.ones(())
    for powers in exponents(degree, dimensions).T:
        basis = basis * single[powers[:, None], powers]
    return basis


def to_levels(
    coefficients: np.ndarray, added_error: np.ndarray, degree: int, dimensions: int
) -> tuple[np.ndarray, np.ndarray]:
    """Levels (features, monomials) and steps (features,) that add that RMS error to each."""
    orthonormal = coefficients @ _inverse_basis(degree, dimensions)
    steps = added_error * np.sqrt(12 / orthonormal.shape[1])
    least = np.abs(orthonormal).max(axis=1) / MOST_LEVELS + np.finfo(np.float32).tiny
    steps = np.maximum(steps, least).astype(np.float32)
    return np.rint(orthonormal / steps[:, None]).astype(np.int32), steps


def from_levels(levels: np.ndarray, steps: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The coefficients of the monomials, for levels (..., monomials) and steps (...)."""
    flat = levels.reshape(-1, len(basis)) @ basis
    return (flat.reshape(levels.shape) * steps[..., None]).astype(np.float32)


@cache
def _inverse_basis(degree: int, dimensions: int) -> np.ndarray:
    return np.linalg.inv(legendre_basis(degree, dimensions))
