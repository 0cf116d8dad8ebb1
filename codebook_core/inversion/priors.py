"""What is known of how people speak, which picks one of the many shapes that make a sound."""

import numpy as np

from codebook_core.tract.vowels import FREEDOM, REST

# How fast each articulator moves. The tongue's arch and the larynx are slow: left free, they
# would chase every wobble of F3.
SPEED = np.array([1.3, 1.0, 0.3, 1.0, 0.7, 0.9, 0.5])
EFFORT = 0.003  # the pull toward rest, in every 10 ms frame
PHONETIC = 0.06  # the pull toward the shape that usually makes a trusted frame's sound
SIBILANT = np.array([1.5, -0.7, 0, 0, 0, 0, 0])  # s and sh need a high jaw and a fronted tongue
SIBILANT_PULL = 2 * PHONETIC * (SIBILANT != 0)
# How far a real mouth's features lie from the model's for the same gesture, in Bark.
FORMANT_MISMATCH = np.array([0.55, 0.45, 0.35])
# Among vowels, F3 owes more to parts that the model lacks than to the tongue.
TOKEN_MISMATCH = np.array([0.55, 0.6, 1.2])
CEPSTRUM_MISMATCH = 0.45
USUAL_SHAPES = 4096


def squared_distances(target: np.ndarray, trust: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(frames, points): Σ trust (target - value)², less a constant for each frame."""
    centre = values.mean(axis=0)  # keeps single precision exact enough
    values, target = values - centre, target - centre
    left = np.hstack([trust, -2 * trust * target]).astype(np.float32)
    return left @ np.hstack([values**2, values]).T.astype(np.float32)


def usual_shapes(
    target: np.ndarray, precision: np.ndarray, shapes: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """(frames, 7): the mean of speech-like `shapes`, each weighted by how well it fits the frame.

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


def combine_pulls(
    usual: np.ndarray, weight: np.ndarray, sibilance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The three pulls on each 10 ms frame as one: its target and its strength, (frames, 7) each."""
    phonetic, sibilant = PHONETIC * weight[:, None], SIBILANT_PULL * sibilance[:, None]
    pull = EFFORT + phonetic + sibilant
    return (EFFORT * REST + phonetic * usual + sibilant * SIBILANT) / pull, pull / FREEDOM**2
