"""Examine one cell: sample it, fit its polynomials, test them, and say how it would be halved."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from codebook_core.codebook import sampling, splitting
from codebook_core.codebook.model import to_distance_scale
from codebook_core.codebook.polynomials import design_matrix
from codebook_core.codebook.settings import BuildSettings, count_monomials
from codebook_core.tract.geometry import is_allowed
from codebook_core.tract.simulation import Simulation

CLIP_SAMPLES = 1536  # allowed samples in a clipped cell; more for high degrees
MOST_DRAWS = 32  # times as many are drawn, in search of a mostly forbidden cell's allowed part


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
    coefficients: np.ndarray | None = None  # (features, monomials); None if it cannot be kept
    worst_error: float = np.inf  # the acoustic test's value
    benefit: float = np.inf  # of splitting it: squared error times volume
    axis: int | None = None  # None if there is nothing in it to keep


def examine(settings: BuildSettings, box: Box) -> Verdict:
    if settings.boundary == "reject":
        if not is_allowed(box.shapes(sampling.corners_and_centre()), settings.min_area).all():
            return Verdict(axis=splitting.longest_side(box.radius))
        samples = sampling.paper_samples(settings.degree, settings.monomials, settings.seed)
        samples, share = samples[is_allowed(box.shapes(samples), settings.min_area)], 1.0
    else:
        samples, share = _allowed_samples(settings, box)
        if not len(samples):
            return Verdict()

    simulation = Simulation(settings.features)
    truth = simulation.predict(box.shapes(samples))
    known = np.isfinite(truth).all(axis=1)
    samples, truth = samples[known], truth[known]
    design = np.ascontiguousarray(design_matrix(samples, settings.degree))
    needs_gram = settings.boundary == "clip" or settings.split == "lookahead"
    gram = design.T @ design if needs_gram else np.empty(0)
    if settings.boundary == "reject":
        coefficients = _fit_by_svd(settings, design, truth)
    else:
        coefficients = _fit_clipped(settings, design, gram, truth)
    errors = _errors(design @ coefficients, truth, settings.features)
    worst, benefit = float(np.abs(errors).max()), float((errors**2).sum(axis=1).mean())

    axis = splitting.longest_side(box.radius)
    if worst >= settings.tested_threshold:
        if settings.split == "lookahead":
            axis, benefit = splitting.look_ahead(samples, design, gram, errors)
        elif settings.split == "perturbation":
            taylor = design @ _taylor(settings, box, simulation)
            distances = np.abs(_errors(taylor, truth, settings.features)).max(axis=1)
            axis = splitting.largest_perturbation(samples * box.radius, distances)
    benefit *= share * box.volume
    return Verdict(coefficients.T.astype(np.float32), worst, benefit, axis)


def _errors(fitted: np.ndarray, truth: np.ndarray, features: str) -> np.ndarray:
    return to_distance_scale(truth, features) - to_distance_scale(fitted, features)


def _allowed_samples(settings: BuildSettings, box: Box) -> tuple[np.ndarray, float]:
    """As many allowed samples as a whole cell gets, if they can be found, and their share."""
    wanted = max(CLIP_SAMPLES, 6 * settings.monomials)
    pool = sampling.sobol(MOST_DRAWS * wanted, settings.seed)
    allowed = np.empty(0, bool)
    while allowed.sum() < wanted and len(allowed) < len(pool):
        more = pool[len(allowed) : 2 * len(allowed) or wanted]
        allowed = np.append(allowed, is_allowed(box.shapes(more), settings.min_area))
    return pool[np.flatnonzero(allowed)[:wanted]], float(allowed.mean())


def _fit_clipped(
    settings: BuildSettings, design: np.ndarray, gram: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    # A sliver with few samples gets a lower degree, so that it cannot swing wildly between them.
    sizes = (count_monomials(degree) for degree in range(settings.degree, 0, -1))
    terms = next((size for size in sizes if 3 * size <= len(design)), 1)
    coefficients = np.zeros((len(gram), truth.shape[1]))
    moments = design.T @ truth
    coefficients[:terms] = splitting.solve_normal_equations(gram[:terms, :terms], moments[:terms])
    return coefficients


def _fit_by_svd(settings: BuildSettings, design: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The paper's Equation 1. One SVD serves every cell that has all its samples."""
    inverse = _paper_inverse(settings.degree, settings.monomials, settings.seed)
    if inverse.shape[1] == len(design):
        return inverse @ truth
    return np.linalg.lstsq(design, truth)[0]


@cache
def _paper_inverse(degree: int, monomials: int, seed: int) -> np.ndarray:
    return np.linalg.pinv(design_matrix(sampling.paper_samples(degree, monomials, seed), degree))


def _taylor(settings: BuildSettings, box: Box, simulation: Simulation) -> np.ndarray:
    """Taylor's polynomial at the centre, from a fit close round it: that needs no derivatives."""
    near = sampling.CENTRE_RADIUS * sampling.sobol(4 * settings.monomials, settings.seed)
    truth = simulation.predict(box.shapes(near))
    known = np.isfinite(truth).all(axis=1)
    return np.linalg.lstsq(design_matrix(near[known], settings.degree), truth[known])[0]
