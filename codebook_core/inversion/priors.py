"""What is known of how people speak, which picks one of the many shapes that make a sound.

The pulls themselves are terms/effort.py, phonetic.py and sibilance.py.
"""

from functools import lru_cache

import numpy as np

from codebook_core.codebook.scales import scale_of
from codebook_core.tract.simulation import Simulation
from codebook_core.tract.speaker import Speaker
from codebook_core.tract.vowels import speech_like_shapes


@lru_cache(4)
def speech_sample(features: str, speaker: Speaker, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Shapes of running speech, and their features on the errors' scale."""
    shapes = speech_like_shapes(count)
    values = scale_of(features).forward(Simulation(features, speaker).predict(shapes))
    known = np.isfinite(values).all(axis=1)
    return shapes[known], values[known]


def squared_distances(target: np.ndarray, trust: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(frames, points): Σ trust (target - value)², less a constant for each frame."""
    centre = values.mean(axis=0)  # keeps single precision exact enough
    values, target = values - centre, target - centre
    left = np.hstack([trust, -2 * trust * target]).astype(np.float32)
    return left @ np.hstack([values**2, values]).T.astype(np.float32)


def usual_shapes(
    target: np.ndarray, precision: np.ndarray, shapes: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """For each frame, the mean of speech-like `shapes`, each weighted by how well it fits.

    A mean, because the single best fit favours narrow constrictions, where the least movement
    changes the sound most. `values` are the shapes' features.
    """
    table = np.column_stack([shapes, np.ones(len(shapes))]).astype(np.float32)
    sums = np.empty((len(target), table.shape[1]))
    for start in range(0, len(target), 64):
        rows = slice(start, start + 64)
        fit = squared_distances(target[rows], -0.5 * precision[rows], values)
        fit -= fit.max(axis=1, keepdims=True)
        sums[rows] = np.exp(np.maximum(fit, -40, out=fit), out=fit) @ table  # no slow denormals
    return sums[:, :-1] / sums[:, -1:]
