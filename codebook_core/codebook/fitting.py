"""Examine one cell: sample it, fit its polynomials, test them, and say how it would be halved."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from codebook_core.codebook import sampling, splitting
from codebook_core.codebook.model import CheckedModel
from codebook_core.codebook.polynomials import design_matrix
from codebook_core.codebook.rounding import Rounded, round_polynomials
from codebook_core.codebook.scales import scale_of
from codebook_core.codebook.settings import Plan, count_monomials

MOST_DRAWS = 32  # times the samples are drawn, in search of a mostly forbidden cell's allowed part


@dataclass(frozen=True)
class Box:
    centre: np.ndarray
    radius: np.ndarray

    @property
    def volume(self) -> float:
        return float(np.prod(2 * self.radius))

    def shapes(self, samples: np.ndarray) -> np.ndarray:
        return self.centre + self.radius * samples

    def halves(self, axis: int) -> tuple["Box", "Box"]:
        shift = np.where(np.arange(len(self.radius)) == axis, self.radius / 2, 0)
        radius = self.radius - shift
        return Box(self.centre - shift, radius), Box(self.centre + shift, radius)


@dataclass(frozen=True)
class Verdict:
    fit: Rounded | None = None  # None if it cannot be kept
    worst_error: float = np.inf  # the acoustic test's value
    benefit: float = np.inf  # of splitting it: squared error times volume
    axis: int | None = None  # None if there is nothing in it to keep


def examine(plan: Plan, model: CheckedModel, box: Box) -> Verdict:
    settings, sides = plan.settings, box.radius / model.space.unit
    if settings.boundary == "reject":
        if not model.is_allowed(box.shapes(sampling.corners_and_centre(plan.dimensions))).all():
            return Verdict(axis=splitting.longest_side(sides))
        samples = _paper_samples(plan)
        samples, share = samples[model.is_allowed(box.shapes(samples))], 1.0
    else:
        samples, share = _allowed_samples(plan, model, box)
        if not len(samples):
            return Verdict()

    truth = model.predict(box.shapes(samples))
    known = np.isfinite(truth).all(axis=1)
    samples, truth = samples[known], truth[known]
    design = np.ascontiguousarray(design_matrix(samples, settings.degree))
    needs_gram = settings.boundary == "clip" or settings.split == "lookahead"
    gram = design.T @ design if needs_gram else np.empty(0)
    if settings.boundary == "reject":
        coefficients = _fit_by_svd(plan, design, truth)
    else:
        coefficients = _fit_clipped(plan, design, gram, truth)
    errors = _errors(design @ coefficients, truth, model.features)
    fit = _rounded(plan, coefficients, design @ coefficients - truth)
    as_stored = design @ fit.coefficients(settings.degree, plan.dimensions).T
    worst = float(np.abs(_errors(as_stored, truth, model.features)).max())
    benefit = float((errors**2).sum(axis=1).mean())

    axis = splitting.longest_side(sides)
    if worst >= settings.tested_threshold:
        if settings.split == "lookahead":
            axis, benefit = splitting.look_ahead(samples, design, gram, errors)
        elif settings.split == "perturbation":
            taylor = design @ _taylor(plan, model, box)
            distances = np.abs(_errors(taylor, truth, model.features)).max(axis=1)
            axis = splitting.largest_perturbation(samples * sides, distances)
    return Verdict(fit, worst, benefit * (share * box.volume), axis)


def _rounded(plan: Plan, coefficients: np.ndarray, residuals: np.ndarray) -> Rounded:
    added_error = plan.settings.building.rounding_share * np.abs(residuals).mean(axis=0)
    return round_polynomials(coefficients.T, added_error, plan.settings.degree, plan.dimensions)


def _errors(fitted: np.ndarray, truth: np.ndarray, features: str) -> np.ndarray:
    return scale_of(features).forward(truth) - scale_of(features).forward(fitted)


def _allowed_samples(plan: Plan, model: CheckedModel, box: Box) -> tuple[np.ndarray, float]:
    """As many allowed samples as a whole cell gets, if they can be found, and their share."""
    wanted = max(plan.settings.building.cell_samples, 6 * plan.monomials)
    pool = sampling.sobol(MOST_DRAWS * wanted, plan.settings.seed, plan.dimensions)
    allowed = np.empty(0, bool)
    while allowed.sum() < wanted and len(allowed) < len(pool):
        more = pool[len(allowed) : 2 * len(allowed) or wanted]
        allowed = np.append(allowed, model.is_allowed(box.shapes(more)))
    return pool[np.flatnonzero(allowed)[:wanted]], float(allowed.mean())


def _fit_clipped(plan: Plan, design: np.ndarray, gram: np.ndarray, truth: np.ndarray) -> np.ndarray:
    # A sliver with few samples gets a lower degree, so that it cannot swing wildly between them.
    sizes = (
        count_monomials(degree, plan.dimensions) for degree in range(plan.settings.degree, 0, -1)
    )
    terms = next((size for size in sizes if 3 * size <= len(design)), 1)
    coefficients = np.zeros((len(gram), truth.shape[1]))
    moments = design.T @ truth
    coefficients[:terms] = splitting.solve_normal_equations(gram[:terms, :terms], moments[:terms])
    return coefficients


def _fit_by_svd(plan: Plan, design: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The paper's Equation 1. One SVD serves every cell that has all its samples."""
    inverse = _paper_inverse(plan)
    if inverse.shape[1] == len(design):
        return inverse @ truth
    return np.linalg.lstsq(design, truth)[0]


def _paper_samples(plan: Plan) -> np.ndarray:
    settings = plan.settings
    return sampling.paper_samples(settings.degree, plan.monomials, settings.seed, plan.dimensions)


@lru_cache(4)
def _paper_inverse(plan: Plan) -> np.ndarray:
    return np.linalg.pinv(design_matrix(_paper_samples(plan), plan.settings.degree))


def _taylor(plan: Plan, model: CheckedModel, box: Box) -> np.ndarray:
    """Taylor's polynomial at the centre, from a fit close round it: that needs no derivatives."""
    near = sampling.sobol(4 * plan.monomials, plan.settings.seed, plan.dimensions)
    near = sampling.CENTRE_RADIUS * near
    if not model.space.is_maeda:  # whose acoustics reach a little way past the allowed region
        near = near[model.is_allowed(box.shapes(near))]
    truth = model.predict(box.shapes(near))
    known = np.isfinite(truth).all(axis=1)
    return np.linalg.lstsq(design_matrix(near[known], plan.settings.degree), truth[known])[0]
