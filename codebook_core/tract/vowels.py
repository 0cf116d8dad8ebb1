"""The shapes that speech uses, as single vowels and as fixed samples."""

from functools import cache

import numpy as np
from scipy.special import ndtri

from codebook_core.tract.geometry import is_allowed
from codebook_core.tract.parameters import DIMENSIONS, FREEDOMS, LIMIT

# The eleven vowels that come with VTCalcs, Maeda's own program.
VOWELS = {
    "iy": (0.5, -2.0, 1.0, -2.0, 1.0, -1.0, 0.0),
    "ey": (0.0, -1.0, 1.0, -2.0, 1.0, -1.0, 0.0),
    "eh": (-1.0, 0.0, 1.0, -2.0, 1.0, -0.5, 0.0),
    "ah": (-1.5, 0.5, 0.0, -0.5, 0.5, -0.5, 0.0),
    "aa": (-1.5, 2.0, 0.0, -0.5, 0.5, -0.5, 0.0),
    "ao": (-0.4, 3.0, 1.5, 0.0, -0.3, 0.0, 0.0),
    "oh": (-0.7, 3.0, 1.5, 0.0, -0.6, 0.0, 0.0),
    "uw": (0.5, 2.0, 1.5, -2.0, -1.0, 1.5, 0.0),
    "iw": (0.5, -1.0, 1.0, -2.0, -0.5, 1.0, 0.0),
    "ew": (0.0, -0.2, 1.0, -1.5, -0.25, 0.5, 0.0),
    "oe": (-1.0, -0.5, 0.5, -2.0, 0.2, -0.5, 0.0),
}
VOWEL_SHAPES = np.array(list(VOWELS.values()))
# Those are French, and none has the low F3 of English r: tip raised, root back, lips rounded.
# This shape is ours, model-labelled, and was chosen near the least effort that gives such an F3.
RHOTIC = np.array([-0.3, 1.4, 1.2, 2.6, -0.5, 0.8, -0.5])
RHOTIC_SHARE = 0.04

# Running speech lies between the vowels and the neutral shape, Maeda's mean over whole sentences.
REST = VOWEL_SHAPES.mean(axis=0) / 2


def even_sample(count: int, dimensions: int = DIMENSIONS) -> np.ndarray:
    """A fixed sample of [0, 1]^dimensions, more even than a random one (Roberts's sequence)."""
    # scipy.stats.qmc lacks this sequence, and importing it would slow every inversion's start.
    ratio = 2.0
    for _ in range(30):
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    return (0.5 + np.arange(1, count + 1)[:, None] / ratio ** np.arange(1, dimensions + 1)) % 1


@cache
def vowel_like_shapes(count: int) -> np.ndarray:
    """Shapes on and between the vowels. Narrow, so that their formants show a speaker's size."""
    sample = even_sample(2 * count, DIMENSIONS + 3)
    start, end = VOWEL_SHAPES[(sample[:, -3:-1].T * len(VOWEL_SHAPES)).astype(int)]
    centres = start + 0.5 * sample[:, -1:] * (end - start)
    return _allowed(centres + 0.6 * ndtri(sample[:, :DIMENSIONS]))[:count]


@cache
def speech_like_shapes(count: int) -> np.ndarray:
    """Shapes of running speech. Broad, but jaw, tongue and lips go together as in the vowels."""
    freedom = np.array(list(FREEDOMS.values()))
    covariance = np.diag(1.3 * freedom**2) + 0.7 * np.cov(VOWEL_SHAPES.T)
    shapes = REST + ndtri(even_sample(2 * count)) @ np.linalg.cholesky(covariance).T
    rhotics = shapes[:: round(1 / RHOTIC_SHARE)]
    rhotics[:] = RHOTIC + 0.6 * ndtri(even_sample(len(rhotics)))
    return _allowed(shapes)[:count]


def _allowed(shapes: np.ndarray) -> np.ndarray:
    shapes = np.clip(shapes, -LIMIT, LIMIT)
    return shapes[is_allowed(shapes)]
