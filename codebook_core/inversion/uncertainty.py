"""How much of each parameter the evidence leaves open: a Laplace approximation round the path."""

from dataclasses import replace

import numpy as np

from codebook_core.inversion.constants import CostConstants
from codebook_core.inversion.cost import Problem
from codebook_core.inversion.solving import banded
from codebook_core.inversion.terms.departure import flesh_slopes
from codebook_core.inversion.windows import in_windows

NINETY = 1.645  # the SDs either way that hold 90%
WINDOW, OVERLAP = 6000, 300  # frames; evidence is forgotten long before the overlap ends


def standard_deviations(
    problem: Problem,
    shapes: np.ndarray,
    duration: np.ndarray,
    constants: CostConstants,
    *,
    of_flesh: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Of the parameters, and of the reference speaker's 12 flesh coordinates in mm, or of none.

    With no evidence at all the parameters' are 1, Maeda's spread in speech.
    """

    def measure(window: slice, kept: slice) -> list[np.ndarray]:
        own = problem.window(window), shapes[window], duration[window]
        return [x[kept] for x in _standard_deviations(*own, constants, of_flesh)]

    parameters, flesh = zip(*in_windows(measure, len(problem), WINDOW, OVERLAP), strict=True)
    return np.vstack(parameters), np.vstack(flesh)


def _standard_deviations(
    problem: Problem,
    shapes: np.ndarray,
    duration: np.ndarray,
    constants: CostConstants,
    of_flesh: bool,
) -> tuple[np.ndarray, np.ndarray]:
    hearing = problem.gauss_newton(shapes, [term for term in problem.terms if term.is_evidence])
    # In place of the priors, the pull toward rest that gives a path its memory.
    memory, pull = constants.memory_frames, np.diag(problem.unit**-2.0)
    if problem.order == 1:
        pull = hearing.stiffness / memory**2
    elif problem.order == 2:
        pull = hearing.stiffness * (constants.acceleration_frames / (memory / 2) ** 2) ** 2
    deaf = replace(hearing, blocks=duration[:, None, None] * pull)
    hearing.blocks[:] += deaf.blocks
    held = np.tile(problem.low == problem.high, (len(shapes), 1))
    whole = np.einsum("tii->ti", banded.covariances(deaf, held))
    scale = np.where(held, np.inf, whole) ** -0.5
    left = banded.covariances(hearing, held)
    left *= scale[:, :, None] * scale[:, None]
    width = shapes.shape[1]
    slopes = flesh_slopes(width) if of_flesh else np.empty((0, width))
    # Parameters stand in for each other, so flesh is surer than their own SDs would suggest.
    products = np.einsum("fi,fj->ijf", slopes, slopes).reshape(width**2, len(slopes))
    variances = left.reshape(len(left), -1) @ products
    return np.sqrt(np.einsum("tii->ti", left)), np.sqrt(variances.clip(0))
