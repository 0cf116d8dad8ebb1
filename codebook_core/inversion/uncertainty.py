"""How much of each parameter the sound leaves open: a Laplace approximation round the path."""

from dataclasses import replace

import numpy as np

from codebook_core.inversion import banded
from codebook_core.inversion.cost import Problem
from codebook_core.inversion.timeline import ACCELERATION_FRAMES

MEMORY = 8.0  # 10 ms frames after which an unheard articulator could be anywhere
# The pull toward rest that gives a path that memory, for tokens and for each order.
PULLS = (1.0, MEMORY**-2, (ACCELERATION_FRAMES / (MEMORY / 2) ** 2) ** 2)


def standard_deviations(problem: Problem, shapes: np.ndarray) -> np.ndarray:
    """(frames, 7), in Maeda's units. With no sound at all they are 1, his spread in speech.

    The phonetic prior is left out: it is read from the sound, which would then count twice.
    """
    pull = PULLS[problem.order] * problem.duration[:, None] * np.ones_like(shapes)
    hearing = replace(
        problem, pull=pull / problem.speed**2 if problem.order else pull, min_area=None
    )
    deaf = replace(hearing, trust=np.zeros_like(problem.trust))
    held = np.tile(problem.low == problem.high, (len(shapes), 1))
    left, whole = (
        banded.inverse_diagonal(banded.factorise(one, one.gauss_newton(shapes)[1], held))
        for one in (hearing, deaf)
    )
    return np.where(held, 0, np.sqrt(left / whole).reshape(shapes.shape))
