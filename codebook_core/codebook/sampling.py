"""Where a cell is sampled, in its own coordinates, from -1 to 1."""

from functools import cache
from itertools import product

import numpy as np

CENTRE_RADIUS = 0.25  # how far from the centre the points round it lie
LARGEST_LATTICE = 10_000


@cache
def sobol(count: int, seed: int, dimensions: int) -> np.ndarray:
    from scipy.stats import qmc  # slow to import, and only building needs it

    points = qmc.Sobol(dimensions, rng=seed).random_base2((count - 1).bit_length())
    return 2 * points[:count] - 1


@cache
def corners_and_centre(dimensions: int) -> np.ndarray:
    """The points that the forbidden-space rule tests (section 4.1)."""
    return np.array([*product((-1.0, 1.0), repeat=dimensions), (0.0,) * dimensions])


@cache
def paper_samples(degree: int, monomials: int, seed: int, dimensions: int) -> np.ndarray:
    """Section 3.2. The corners and the middles of all segments between them are a lattice."""
    if 3**dimensions > LARGEST_LATTICE:
        return np.vstack([corners_and_centre(dimensions), sobol(LARGEST_LATTICE, seed, dimensions)])
    lattice = np.array(list(product((-1.0, 0.0, 1.0), repeat=dimensions)))
    round_centre = CENTRE_RADIUS * np.vstack([np.eye(dimensions), -np.eye(dimensions)])
    # Three levels cannot tell x from x³.
    extra = [sobol(max(1024, 2 * monomials), seed, dimensions)] if degree >= 3 else []
    return np.vstack([lattice, round_centre, *extra])
