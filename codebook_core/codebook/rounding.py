"""Coefficients as small whole numbers, which deflate to about a third of their width.

In an orthonormal basis each rounding error counts once and alike, so one step serves all of a
polynomial's coefficients. That step follows the fit's own error, so few bits are spent below it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from codebook_core.codebook.polynomials import exponents

LARGEST_LEVEL = 2**30
STEP_BITS = 5  # a step's size hardly matters, and one with few digits deflates well


@dataclass(frozen=True)
class Rounded:
    """Polynomials in the Legendre basis, each as whole numbers of its own step."""

    levels: np.ndarray  # (..., monomials), int32
    steps: np.ndarray  # (...), float32

    def coefficients(self, degree: int, dimensions: int) -> np.ndarray:
        """(..., monomials), float32: the same polynomials over plain monomials."""
        basis = legendre_basis(degree, dimensions)
        in_steps = (self.levels.reshape(-1, len(basis)) @ basis).reshape(self.levels.shape)
        return (in_steps * self.steps[..., None]).astype(np.float32)


def round_polynomials(
    coefficients: np.ndarray, added_error: np.ndarray, degree: int, dimensions: int
) -> Rounded:
    """Round coefficients (features, monomials), adding that RMS error to each feature."""
    orthonormal = coefficients @ _inverse_basis(degree, dimensions)
    steps = added_error * np.sqrt(12 / orthonormal.shape[1])  # each term adds step² / 12
    finest = np.abs(orthonormal).max(axis=1) / LARGEST_LEVEL + np.finfo(np.float32).tiny
    fraction, power = np.frexp(np.maximum(steps, finest))
    steps = np.ldexp(np.rint(fraction * 2**STEP_BITS), power - STEP_BITS).astype(np.float32)
    return Rounded(np.rint(orthonormal / steps[:, None]).astype(np.int32), steps)


def legendre_table(degree: int) -> np.ndarray:
    """(orders, powers): the Legendre polynomials of one variable, scaled to an RMS of 1."""
    table = np.zeros((degree + 1, degree + 1))
    for order in range(degree + 1):
        table[order, : order + 1] = np.sqrt(2 * order + 1) * legendre.leg2poly([0] * order + [1])
    return table


@cache
def legendre_basis(degree: int, dimensions: int) -> np.ndarray:
    """(monomials, monomials): in each row, a product of one such polynomial for each variable."""
    table, basis = legendre_table(degree), np.ones(())
    for powers in exponents(degree, dimensions).T:
        basis = basis * table[powers[:, None], powers]
    return basis


@cache
def _inverse_basis(degree: int, dimensions: int) -> np.ndarray:
    return np.linalg.inv(legendre_basis(degree, dimensions))
