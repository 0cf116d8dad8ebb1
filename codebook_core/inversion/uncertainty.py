"""How much of each parameter the evidence leaves open: a Laplace approximation round the path."""

from dataclasses import replace

import numpy as np

from codebook_core.inversion import banded
from codebook_core.inversion.constants import CostConstants
from codebook_core.inversion.cost import Problem


def standard_deviations(
    problem: Problem, shapes: np.ndarray, duration: np.ndarray, constants: CostConstants
) -> np.ndarray:
    """(frames, parameters). With no evidence at all they are 1, Maeda's spread in speech."""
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
    left, whole = (banded.inverse_diagonal(banded.factorise(x, held)) for x in (hearing, deaf))
    return np.where(held, 0, np.sqrt(left / whole).reshape(shapes.shape))
