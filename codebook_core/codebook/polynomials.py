"""Polynomials of several variables, as coefficients over a graded list of monomials."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial import legendre

from codebook_core.kernels import LANES, blocks_to_rows, inline, kernel, rows_to_blocks

LARGEST_LEVEL = 2**30
STEP_BITS = 5  # kept of a step's mantissa: its exact size hardly matters, and few bits compress


@cache
def _places(degree: int, dimensions: int) -> dict[tuple[int, ...], int]:
    """Each monomial, as the sorted axes that it multiplies, and its place in the list."""
    terms = [
        term
        for order in range(degree + 1)
        for term in combinations_with_replacement(range(dimensions), order)
    ]
    return {term: place for place, term in enumerate(terms)}


def exponents(degree: int, dimensions: int) -> np.ndarray:
    """(monomials, dimensions): the power of each variable. Lower degrees come first."""
    return np.array(
        [[term.count(axis) for axis in range(dimensions)] for term in _places(degree, dimensions)]
    )


@cache
def recipe(degree: int, dimensions: int) -> np.ndarray:
    """(monomials, 2): for each, the earlier monomial and the variable whose product it is."""
    places = _places(degree, dimensions)
    return np.array(
        [(places[term[:-1]], term[-1]) if term else (0, 0) for term in places], np.uint32
    )


def design_matrix(points: np.ndarray, degree: int) -> np.ndarray:
    """The paper's W, (points, monomials), for points (n, dimensions)."""
    return _monomials(np.ascontiguousarray(points.T, float), recipe(degree, points.shape[1])).T


def differentiate(coefficients: np.ndarray, degree: int, dimensions: int) -> np.ndarray:
    """Each partial derivative: from (..., monomials) to (..., dimensions, lower monomials)."""
    if degree == 0:
        return np.zeros((*coefficients.shape[:-1], dimensions, 1), coefficients.dtype)
    places = _places(degree, dimensions)
    raised = [  # for each axis, the monomial whose derivative gives each lower one
        [places[tuple(sorted((*term, axis)))] for term in _places(degree - 1, dimensions)]
        for axis in range(dimensions)
    ]
    powers = exponents(degree - 1, dimensions).T + 1
    return coefficients[..., raised] * powers.astype(coefficients.dtype)


def evaluate(
    blocks: np.ndarray, cells: np.ndarray, boxes: np.ndarray, table: np.ndarray, degree: int
) -> np.ndarray:
    """Each shape's own cell's polynomials, (blocks * LANES, outputs). NaN where cells is -1.

    blocks: shapes in SIMD blocks. cells: (blocks, LANES). table: (cells, outputs, monomials).
    boxes: (cells, 2, dimensions), each cell's centre and the reciprocal of its radius.
    """
    axes = tuple(range(blocks.shape[1]))  # a tuple's length is compiled in, which unrolls its loop
    values = np.full((len(blocks), LANES, table.shape[1]), np.nan, np.float32)
    _evaluate(blocks, cells, boxes, table, recipe(degree, len(axes)), axes, values)
    return values.reshape(-1, table.shape[1])


def evaluate_one(shapes: np.ndarray, table: np.ndarray, degree: int) -> np.ndarray:
    """(n, outputs), of the same polynomials (outputs, monomials) for all shapes (n, dimensions)."""
    blocks = rows_to_blocks(shapes)
    values = np.zeros((len(blocks), len(table), LANES), np.float32)
    _evaluate_one(blocks, table, recipe(degree, shapes.shape[1]), values)
    return blocks_to_rows(values, len(shapes))


@inline
def _fill_monomials(variables: np.ndarray, steps: np.ndarray, monomials: np.ndarray) -> None:
    count = variables.shape[1]
    for i in range(count):
        monomials[0, i] = 1
    for m in range(1, len(steps)):
        out, earlier, variable = monomials[m], monomials[steps[m, 0]], variables[steps[m, 1]]
        for i in range(count):
            out[i] = earlier[i] * variable[i]


@kernel
def _monomials(variables: np.ndarray, steps: np.ndarray) -> np.ndarray:
    monomials = np.empty((len(steps), variables.shape[1]))
    _fill_monomials(variables, steps, monomials)
    return monomials


@kernel
def _evaluate(
    blocks: np.ndarray,
    cells: np.ndarray,
    boxes: np.ndarray,
    table: np.ndarray,
    steps: np.ndarray,
    axes: tuple[int, ...],
    values: np.ndarray,
) -> None:
    outputs, terms, dimensions = table.shape[1], table.shape[2], len(axes)
    local = np.empty((dimensions, LANES), np.float32)
    monomials, own = np.empty((terms, LANES), np.float32), np.empty(terms, np.float32)
    for block in range(len(blocks)):
        for lane in range(LANES):
            cell = max(cells[block, lane], 0)
            for i in range(dimensions):
                local[i, lane] = (blocks[block, i, lane] - boxes[cell, 0, i]) * boxes[cell, 1, i]
        _fill_monomials(local, steps, monomials)
        for lane in range(LANES):
            cell = cells[block, lane]
            if cell < 0:
                continue
            for m in range(terms):
                own[m] = monomials[m, lane]
            for output in range(outputs):
                total = np.float32(0)
                for m in range(terms):
                    total += own[m] * table[cell, output, m]
                values[block, lane, output] = total


@kernel
def _evaluate_one(
    blocks: np.ndarray, table: np.ndarray, steps: np.ndarray, values: np.ndarray
) -> None:
    monomials = np.empty((len(steps), LANES), np.float32)
    for block in range(len(blocks)):
        _fill_monomials(blocks[block], steps, monomials)
        for m in range(len(steps)):
            for output in range(len(table)):
                coefficient = table[output, m]
                for lane in range(LANES):
                    values[block, output, lane] += coefficient * monomials[m, lane]


@dataclass(frozen=True)
class Rounded:
    """Quantised polynomials: a Legendre coefficient is its level times its polynomial's step."""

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
    """Round coefficients (features, monomials), adding that RMS error to each feature.

    Small whole numbers deflate to about a third of their width. In an orthonormal basis each
    rounding error counts once and alike, so one step serves all of a polynomial's coefficients.
    """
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
