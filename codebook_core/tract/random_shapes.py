"""Seeded random shapes and walks that stay in the allowed space."""

import numpy as np

from codebook_core.errors import InputError
from codebook_core.tract.geometry import is_allowed
from codebook_core.tract.parameters import DIMENSIONS, LIMIT, MIN_AREA


def random_shapes(
    count: int,
    rng: np.random.Generator,
    *,
    low: float = -LIMIT,
    high: float = LIMIT,
    min_area: float = MIN_AREA,
) -> tuple[np.ndarray, float]:
    """`count` shapes uniform over a range's allowed part, and that part's share of the range."""
    kept, found, drawn = np.empty((count, DIMENSIONS)), 0, 0
    while found < count:
        shapes = rng.uniform(low, high, (100_000, DIMENSIONS))
        allowed = np.flatnonzero(is_allowed(shapes, min_area))
        wanted = allowed[: count - found]
        shapes.take(wanted, axis=0, out=kept[found : found + len(wanted)], mode="clip")
        found, drawn = found + len(allowed), drawn + len(shapes)
        if found < drawn / 2000:
            raise InputError(
                f"almost no shape in [{low:g}, {high:g}] is wider than {min_area:g} cm² all along"
            )
    return kept, found / drawn


def random_walk(frames: int, step: float, rng: np.random.Generator) -> np.ndarray:
    """Brownian motion from the neutral shape. A step out of the allowed space is drawn again."""
    path = np.zeros((frames, DIMENSIONS))
    done = 1
    while done < frames:
        ahead = path[done - 1] + rng.normal(0, step, (min(64, frames - done), DIMENSIONS)).cumsum(0)
        inside = (np.abs(ahead).max(axis=1) <= LIMIT) & is_allowed(ahead)
        steps = len(ahead) if inside.all() else int(inside.argmin())
        path[done : done + steps] = ahead[:steps]
        done += steps
    return path
