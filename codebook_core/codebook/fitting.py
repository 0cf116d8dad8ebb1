"""Examine one cell: sample it, fit its polynomials, test them, and say how it would be halved."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from codebook_core.codebook import sampling, splitting
from codebook_core.codebook.model import CheckedModel
from codebook_core.codebook.polynomials import design_matrix
from codebook_core.codebook.rounding import Rounded, round_polynomials
from codebook_core.codebook.scales import scale_of
from codebook_core.codebook.settings import Plan, count_monomials

# Samples for each term of a polynomial: what a clipped cell seeks, and the least that it accepts.
WANTED_PER_TERM, LEAST_PER_TERM = 6, 3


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


@dataclass(frozen=True)
class _Samples:
    points: np.ndarray  # (samples, dimensions), in the cell's own coordinates
    truth: np.ndarray  # (samples, features)
    design: np.ndarray  # (samples, monomials): the paper's W

    @cached_property
    def gram(self) -> np.ndarray:
        return self.design.T @ self.design


def examine(plan: Plan, model: CheckedModel, box: Box) -> Verdict:
    settings = plan.settings
    longest = splitting.longest_side(box.radius / model.space.unit)
    if settings.boundary == "reject":
        if not model.is_allowed(box.shapes(sampling.corners_and_centre(plan.dimensions))).all():
            return Verdict(axis=longest)
        points = _paper_points(plan)
        points, allowed_share = points[model.is_allowed(box.shapes(points))], 1.0
    else:
        points, allowed_share = _allowed_points(plan, model, box)
    samples = _simulate(plan, model, box, points)
    if not len(samples.points):
        return Verdict()

    exact = (_fit_by_svd if settings.boundary == "reject" else _fit_clipped)(plan, samples)
    fitted = samples.design @ exact
    mean_error = np.abs(fitted - samples.truth).mean(axis=0)
    added_error = mean_error * settings.building.rounding_share
    fit = round_polynomials(exact.T, added_error, settings.degree, plan.dimensions)
    as_stored = samples.design @ fit.coefficients(settings.degree, plan.dimensions).T
    worst = float(np.abs(_errors(as_stored, samples.truth, model.features)).max())

    errors = _errors(fitted, samples.truth, model.features) * settings.building.split_weights
    axis, saving = longest, float((errors**2).sum(axis=1).mean())  # at best, all of it is saved
    fails = worst >= settings.tested_threshold
    if fails and settings.split == "lookahead":
        axis, saving = splitting.look_ahead(samples.points, samples.design, samples.gram, errors)
    elif fails and settings.split == "perturbation":
        axis = _most_perturbed_axis(plan, model, box, samples)
    return Verdict(fit, worst, saving * allowed_share * box.volume, axis)


def _simulate(plan: Plan, model: CheckedModel, box: Box, points: np.ndarray) -> _Samples:
    """Those of the points at which the model has an answer."""
    truth = model.predict(box.shapes(points))
    known = np.isfinite(truth).all(axis=1)
    design = np.ascontiguousarray(design_matrix(points[known], plan.settings.degree))
    return _Samples(points[known], truth[known], design)


def _errors(fitted: np.ndarray, truth: np.ndarray, features: str) -> np.ndarray:
    return scale_of(features).forward(truth) - scale_of(features).forward(fitted)


def _allowed_points(plan: Plan, model: CheckedModel, box: Box) -> tuple[np.ndarray, float]:
    """As many allowed points as a whole cell gets, if they can be found, and their share."""
    wanted = max(plan.settings.building.cell_samples, WANTED_PER_TERM * plan.monomials)
    pool = sampling.sobol(
        plan.settings.building.sample_draws * wanted, plan.settings.seed, plan.dimensions
    )
    allowed = np.empty(0, bool)
    while allowed.sum() < wanted and len(allowed) < len(pool):
        more = pool[len(allowed) : 2 * len(allowed) or wanted]
        allowed = np.append(allowed, model.is_allowed(box.shapes(more)))
    return pool[np.flatnonzero(allowed)[:wanted]], float(allowed.mean())


def _fit_clipped(plan: Plan, samples: _Samples) -> np.ndarray:
    # A sliver with few samples gets a lower degree, so that it cannot swing wildly between them.
    sizes = (
        count_monomials(degree, plan.dimensions) for degree in range(plan.settings.degree, 0, -1)
    )
    terms = next((size for size in sizes if LEAST_PER_TERM * size <= len(samples.points)), 1)
    gram, moments = samples.gram[:terms, :terms], (samples.design.T @ samples.truth)[:terms]
    coefficients = np.zeros((plan.monomials, plan.outputs))
    coefficients[:terms] = splitting.solve_normal_equations(gram, moments)
    return coefficients


def _fit_by_svd(plan: Plan, samples: _Samples) -> np.ndarray:
    """The paper's Equation 1. One SVD serves every cell that has all its samples."""
    inverse = _paper_inverse(plan)
    if inverse.shape[1] == len(samples.points):
        return inverse @ samples.truth
    return np.linalg.lstsq(samples.design, samples.truth)[0]


def _paper_points(plan: Plan) -> np.ndarray:
    settings = plan.settings
    return sampling.paper_samples(settings.degree, plan.monomials, settings.seed, plan.dimensions)


@lru_cache(4)
def _paper_inverse(plan: Plan) -> np.ndarray:
    return np.linalg.pinv(design_matrix(_paper_points(plan), plan.settings.degree))


def _most_perturbed_axis(plan: Plan, model: CheckedModel, box: Box, samples: _Samples) -> int:
    taylor = samples.design @ _taylor(plan, model, box)
    distances = np.abs(_errors(taylor, samples.truth, model.features)).max(axis=1)
    offsets = samples.points * (box.radius / model.space.unit)
    return splitting.largest_perturbation(offsets, distances)


def _taylor(plan: Plan, model: CheckedModel, box: Box) -> np.ndarray:
    """Taylor's polynomial at the centre, from a fit close round it: that needs no derivatives."""
    near = sampling.sobol(4 * plan.monomials, plan.settings.seed, plan.dimensions)
    near = sampling.CENTRE_RADIUS * near
    if not model.space.is_maeda:  # whose acoustics reach a little way past the allowed region
        near = near[model.is_allowed(box.shapes(near))]
    samples = _simulate(plan, model, box, near)
    return np.linalg.lstsq(samples.design, samples.truth)[0]
