import math

import numpy as np
import pytest

from codebook_core.codebook import building, polynomials
from codebook_core.tract.geometry import is_allowed
from codebook_core.tract.vowels import random_shapes


@pytest.mark.parametrize("degree", range(6))
def test_monomials_are_products_of_powers(rng, degree):
    points, powers = rng.uniform(-1, 1, (9, 7)), polynomials.exponents(degree, 7)
    assert len(np.unique(powers, axis=0)) == math.comb(7 + degree, 7)
    np.testing.assert_allclose(
        polynomials.design_matrix(points, degree), (points[:, None] ** powers).prod(axis=2)
    )


@pytest.mark.parametrize("degree", range(5))
def test_derivatives_match_differences(rng, degree):
    coefficients, point = rng.normal(size=math.comb(7 + degree, 7)), rng.uniform(-1, 1, (1, 7))
    above, below = (
        polynomials.design_matrix(point + step * np.eye(7), degree) @ coefficients
        for step in (1e-5, -1e-5)
    )
    slopes = (
        polynomials.differentiate(coefficients, degree, 7)
        @ polynomials.design_matrix(point, max(degree - 1, 0))[0]
    )
    np.testing.assert_allclose(slopes, (above - below) / 2e-5, atol=1e-6)


@pytest.mark.parametrize("degree", range(6))
def test_the_papers_samples_determine_every_coefficient(degree):
    design = polynomials.design_matrix(building.paper_samples(degree, 0, 7), degree)
    assert np.linalg.cond(design) < 1000


def test_each_scheme_splits_along_the_axis_that_bends(rng):
    samples = rng.uniform(-1, 1, (2000, 7))
    values = np.abs(samples[:, 4:5]) + samples[:, :1]
    design = polynomials.design_matrix(samples, 1)
    residuals = values - design @ np.linalg.lstsq(design, values)[0]
    axis, saved = building.look_ahead(samples, design, design.T @ design, residuals)
    assert (axis, saved) == (4, pytest.approx((residuals**2).mean()))  # two planes fit it exactly
    assert building.largest_perturbation(samples, samples[:, 4] ** 2) == 4
    assert building.longest_side(np.array([1, 2, 1, 2, 1, 1, 1.0])) == 1


def test_lookup_finds_the_cell_that_holds_a_shape(rng, small_codebook):
    book, shapes = small_codebook, rng.uniform(-3.2, 3.2, (3000, 7))
    inside = (np.abs(shapes[:, None] - book.centres) <= book.radii).all(axis=2)
    expected = np.where(inside.any(axis=1) & is_allowed(shapes), inside.argmax(axis=1), -1)
    np.testing.assert_array_equal(book.locate(shapes), expected)
    np.testing.assert_array_equal(np.isnan(book.predict(shapes)[:, 0]), expected < 0)


def test_values_and_jacobians_are_the_cells_own(rng, small_codebook):
    book, shapes = small_codebook, random_shapes(200, rng)[0]
    cells = book.locate(shapes)

    def by_hand(points):
        design = polynomials.design_matrix(
            (points - book.centres[cells]) / book.radii[cells], book.degree
        )
        return np.einsum("nm,nfm->nf", design, book.coefficients[cells])

    values, slopes = book.linearise(shapes)
    np.testing.assert_allclose(values, by_hand(shapes), atol=0.01)
    differences = (
        np.stack([by_hand(shapes + h) - by_hand(shapes - h) for h in 1e-4 * np.eye(7)], axis=2)
        / 2e-4
    )
    np.testing.assert_allclose(slopes, differences, atol=0.01)
