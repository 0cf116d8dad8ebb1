"""How much of each parameter the evidence leaves open: a Laplace approximation round the path."""

import numpy as np

from codebook_core.inversion.cost import rest_weights
from codebook_core.inversion.problem import Problem
from codebook_core.inversion.refinement import covariances
from codebook_core.inversion.terms import Situation, System
from codebook_core.inversion.timeline import ACCELERATION_FRAMES
from codebook_core.tract.flesh import FLESH_SD, mean_jacobian
from codebook_core.workers import in_windows

NINETY = 1.645  # the SDs either way that hold 90%
# Speakers also differ in ways that no cost knows of. In SDs of flesh, that is √(1 − r²), where r is
# about 0.8 for networks that are trained on sensors, and about 0.6 from formants alone.
UNEXPLAINED, UNEXPLAINED_BY_FORMANTS = 0.6, 0.8
SENSOR_ERROR = 1.0  # mm: of an articulograph, and of where its sensor is glued
WINDOW, OVERLAP = 3000, 100  # frames; evidence is forgotten long before the overlap ends

# In the paper's cost, frames after which an unobserved articulator could be anywhere.
MEMORY_FRAMES = 8.0


def standard_deviations(situation: Situation, problem: Problem, shapes: np.ndarray) -> np.ndarray:
    """`window_deviations` for any number of frames."""

    def measure(window: slice, kept: slice) -> np.ndarray:
        return window_deviations(situation, window, problem.window(window), shapes[window])[kept]

    return np.vstack(list(in_windows(measure, len(problem), WINDOW, OVERLAP)))


def window_deviations(
    situation: Situation, window: slice, problem: Problem, shapes: np.ndarray
) -> np.ndarray:
    """Each frame's SDs: of the parameters, and then of any 12 flesh coordinates, in reference mm.

    The covariance is the inverse of the cost's Hessian at `shapes`. It is scaled so that a
    parameter with no evidence at all has 1, its SD in Maeda's speech. `problem` and `shapes` are
    those of a `window` of the situation's frames.
    """
    duration = np.ones(len(shapes)) if situation.are_tokens else situation.timeline.duration[window]
    covariance = _covariance(situation, problem, shapes, duration)
    parameters = np.einsum("tii->ti", covariance)
    if not situation.features.is_maeda:
        return np.sqrt(parameters)
    # Parameters stand in for each other, so flesh is surer than their own SDs would suggest.
    jacobian = mean_jacobian(shapes.shape[1])
    products = np.einsum("fi,fj->ijf", jacobian, jacobian).reshape(-1, len(jacobian))
    unexplained = UNEXPLAINED if situation.knows_phones else UNEXPLAINED_BY_FORMANTS
    flesh = (covariance.reshape(len(shapes), -1) @ products).clip(0)
    flesh += (unexplained * FLESH_SD) ** 2 + SENSOR_ERROR**2
    return np.sqrt(np.hstack([parameters, flesh]), dtype=np.float32)


def _covariance(
    situation: Situation, problem: Problem, shapes: np.ndarray, duration: np.ndarray
) -> np.ndarray:
    """Each frame's covariance, (frames, d, d), as a share of what the priors alone leave."""
    whole = problem.gauss_newton(shapes, [term for term in problem.terms if term.is_evidence])
    if situation.prior_strength:
        weights = rest_weights(situation.settings.cost)[: shapes.shape[1]]
        precision = situation.prior_strength * np.diag(weights)
    else:
        # The paper's cost leaves a lasting offset free, so it is given a weak prior at rest.
        memory, precision = MEMORY_FRAMES, np.diag(problem.unit**-2.0)
        if problem.order == 1:
            precision = whole.stiffness / memory**2
        elif problem.order == 2:
            precision = whole.stiffness * (ACCELERATION_FRAMES / (memory / 2) ** 2) ** 2
        whole.blocks[:] += duration[:, None, None] * precision
    held = np.broadcast_to(problem.low == problem.high, shapes.shape)
    # Where an addition is free for only a few frames, its prior variance is that of a free one.
    scale = _prior_variances(whole, precision, duration) ** -0.5
    covariance = covariances(whole, held)
    covariance *= np.einsum("ti,tj->tij", scale, scale)
    return covariance


def _prior_variances(system: System, precision: np.ndarray, duration: np.ndarray) -> np.ndarray:
    """(frames, d): the variances that the stiffness and each frame's `precision` alone leave."""
    frames, order = np.arange(len(duration)), system.differences.shape[1] - 1
    if np.ptp(duration) < 1e-6:  # on even frames, they depend only on the distance from an end
        frames, duration = (
            np.minimum(frames, frames[::-1]).clip(0, OVERLAP),
            duration[: 2 * OVERLAP],
        )
    blocks = duration[:, None, None] * precision
    prior = System(
        blocks[:, 0], blocks, system.stiffness, system.differences[: len(blocks) - order]
    )
    return np.einsum("tii->ti", covariances(prior, np.zeros(blocks.shape[:2], bool)))[frames]
