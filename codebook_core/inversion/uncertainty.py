"""How much of each parameter the evidence leaves open: a Laplace approximation round the path."""

from dataclasses import replace

import numpy as np

from codebook_core.inversion.constants import CostConstants
from codebook_core.inversion.cost import Problem
from codebook_core.inversion.solving import banded
from codebook_core.inversion.terms.departure import flesh_slopes

NINETY = 1.645  # the SDs either way that hold 90%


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
    whole = banded.inverse_band(banded.factorise(deaf, held))[:, 0].reshape(shapes.shape)
    scale = np.where(held, 0, whole**-0.5)
    del whole  # a view, which holds on to its band
    left = banded.inverse_band(banded.factorise(hearing, held)).reshape(*shapes.shape, -1)
    width = shapes.shape[1]
    slopes = flesh_slopes(width) if of_flesh else np.empty((0, width))
    # Parameters stand in for each other, so flesh is surer than their own SDs would suggest.
    variances = np.zeros((len(shapes), len(slopes)))
    for i in range(width):
        covariances = left[:, i, : width - i] * scale[:, i:] * scale[:, i, None]
        covariances[:, 1:] *= 2
        variances += covariances @ (slopes[:, i:] * slopes[:, i, None]).T
    return scale * np.sqrt(left[..., 0]), np.sqrt(variances.clip(0))
