"""Where a cell is sampled, in its own coordinates [-1, 1]^7."""

from functools import cache
from itertools import product

import numpy as np

from codebook_core.tract.parameters import DIMENSIONS

CENTRE_RADIUS = 0.25  # how far from the centre the points round it lie


@cache
def sobol(count: int, seed: int) -> np.ndarray:
    from scipy.stats import qmc  # slow to import, and only building needs it

    points = qmc.Sobol(DIMENSIONS, rng=seed).random_base2((count - 1).bit_length())
    return 2 * points[:count] - 1


@cache
def corners_and_centre() -> np.ndarray:
    """The points that the forbidden-space rule tests (section 4.1)."""
    return np.array([*product((-1.0, 1.0), repeat=DIMENSIONS), (0.0,) * DIMENSIONS])


@cache
def paper_samples(degree: int, monomials: int, seed: int) -> np.ndarray:
    """Section 3.2. The corners and the middles of all segments between them are a 3^7 lattice."""
    lattice = np.array(list(product((-1.0, 0.0, 1.0), repeat=DIMENSIONS)))
    round_centre = CENTRE_RADIUS * np.vstack([np.eye(DIMENSIONS), -np.eye(DIMENSIONS)])
    # Three levels cannot tell x from x³.
    extra = [sobol(max(1024, 2 * monomials), seed)] if degree >= 3 else []
    return np.vstack([lattice, round_centre, *extra])
