"""How much of each parameter the sound leaves open: a Laplace approximation round the path."""

from dataclasses import replace

import numpy as np

from codebook_core.inversion import banded
from codebook_core.inversion.cost import Problem
from codebook_core.inversion.timeline import ACCELERATION_FRAMES

MEMORY = 8.0  # 10 ms frames after which an unheard articulator could be anywhere


def standard_deviations(problem: Problem, shapes: np.ndarray) -> np.ndarray:
    """(frames, 7), in Maeda's units. With no sound at all they approach 1, his spread in speech.

    The phonetic prior is left out: it is read from the sound, which would then count twice.
    """
    # The pull, and the variance per unit of cost, at which a silent path has that spread.
    pull, variance = 1.0, 1.0
    if problem.order == 1:
        pull, variance = MEMORY**-2, 2 / MEMORY
    elif problem.order == 2:
        pull = (ACCELERATION_FRAMES / (MEMORY / 2) ** 2) ** 2
        variance = 2**1.5 * pull**0.75 * ACCELERATION_FRAMES**0.5
    pulls = pull * problem.duration[:, None] / problem.speed ** (2 if problem.order else 0)
    plain = replace(problem, pull=pulls, min_area=None)
    held = np.tile(problem.low == problem.high, (len(shapes), 1))
    band = banded.factorise(plain, plain.gauss_newton(shapes)[1], held)
    spread = banded.inverse_diagonal(band).reshape(shapes.shape) * variance
    if problem.order:
        spread /= problem.speed**2  # a slow articulator goes as far in the end
    return np.where(held, 0, np.sqrt(spread))
