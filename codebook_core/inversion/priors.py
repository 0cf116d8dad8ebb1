"""What is known of how people speak, which picks one of the many shapes that make a sound.

The pulls themselves are terms/effort.py, phonetic.py and sibilance.py.
"""

from functools import lru_cache

import numpy as np

from codebook_core.codebook.scales import scale_of
from codebook_core.kernels import decay, kernel
from codebook_core.tract.simulation import Simulation
from codebook_core.tract.speaker import Speaker
from codebook_core.tract.vowels import speech_like_shapes

f32 = np.float32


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
    centre = values.mean(axis=0)  # keeps single precision exact enough
    arrays = target - centre, precision, shapes.T, (values - centre).T
    return _weighted_means(*(np.ascontiguousarray(x, f32) for x in arrays))


@kernel
def _weighted_means(
    target: np.ndarray, precision: np.ndarray, shapes: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """shapes: (dimensions, points). values: (features, points)."""
    means, points = np.empty((len(target), len(shapes))), values.shape[1]
    weights = np.empty(points, f32)
    bits = weights.view(np.int32)  # in the order of the numbers, and their minimum vectorises
    for t in range(len(target)):
        for p in range(points):
            weights[p] = 0
        for feature in range(len(values)):
            wanted, half = target[t, feature], f32(0.5) * precision[t, feature]
            for p in range(points):
                error = values[feature, p] - wanted
                weights[p] += half * error * error
        least = bits[0]
        for p in range(points):
            least = min(least, bits[p])
        best, total = np.int32(least).view(f32), f32(0)
        for p in range(points):
            weights[p] = decay(weights[p] - best)
            total += weights[p]
        for axis in range(len(shapes)):
            moment = f32(0)
            for p in range(points):
                moment += weights[p] * shapes[axis, p]
            means[t, axis] = moment / total
    return means
