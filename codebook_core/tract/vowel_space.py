"""Which formants a mouth can make, and which it is likely to make while speaking.

Formants are (n, 3) in Hz, already multiplied by the speaker's size. Any of them may be NaN.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from codebook_core.bark import hz_to_bark
from codebook_core.kernels import inline, kernel
from codebook_core.tract.geometry import is_allowed
from codebook_core.tract.parameters import LIMIT
from codebook_core.tract.random_shapes import random_shapes
from codebook_core.tract.simulation import shapes_to_resonances
from codebook_core.tract.speaker import Speaker
from codebook_core.tract.vowels import vowel_like_shapes

LOG_PROPORTIONS = np.linspace(-0.3, 0.3, 7)  # of pharynx to mouth, for which there are tables
MISMATCH = np.array([0.10, 0.06, 0.05])  # a real mouth against the model, as SDs of log F1-F3
ODD_F3_SHARE, ODD_F3_SD = 0.3, 0.2  # r lowers F3 and l raises it, far more than any vowel
OUTLIERS = 0.05  # the share of frames that are like no vowel: nasals, and the tracker's errors
_LOG_CORNER, _LOG_STEP, _LOG_SIZE = np.log([120, 400, 1100]), MISMATCH * 0.7, (38, 56, 44)
_BARK_CORNER, _BARK_STEP, _BARK_SIZE = np.array([-1.0, 1.0, 7.0]), np.full(3, 0.25), (56, 72, 56)


def log_likelihood(
    formants: np.ndarray, proportion_index: int = len(LOG_PROPORTIONS) // 2
) -> np.ndarray:
    """The log of how much likelier speech makes these formants than chance does."""
    return _likelihood_table(proportion_index).look_up(np.log(formants))


def distance_from_possible(formants: np.ndarray) -> np.ndarray:
    """Bark from the nearest formants that any allowed shape makes."""
    return _distance_table().look_up(hz_to_bark(formants))


@dataclass(frozen=True)
class _Table:
    """A 3-D grid. One more plane at the end of each axis answers when that formant is missing."""

    values: np.ndarray
    corner: np.ndarray
    step: np.ndarray

    def look_up(self, points: np.ndarray) -> np.ndarray:
        points = np.ascontiguousarray(points, float)
        return _interpolate(self.values, points, self.corner, self.step)


@kernel
def _interpolate(
    values: np.ndarray, points: np.ndarray, corner: np.ndarray, step: np.ndarray
) -> np.ndarray:
    found = np.empty(len(points))
    for n in range(len(points)):
        i, x = _place((points[n, 0] - corner[0]) / step[0], values.shape[0])
        j, y = _place((points[n, 1] - corner[1]) / step[1], values.shape[1])
        k, z = _place((points[n, 2] - corner[2]) / step[2], values.shape[2])
        total = 0.0
        for a in range(2):
            for b in range(2):
                edge = (1 - z) * values[i + a, j + b, k] + z * values[i + a, j + b, k + 1]
                total += (x if a else 1 - x) * (y if b else 1 - y) * edge
        found[n] = total
    return found


@inline
def _place(steps: float, planes: int) -> tuple[int, float]:
    """The plane before a point, and how far it is toward the next."""
    if np.isnan(steps):
        return planes - 2, 1.0
    steps = min(max(steps, 0), planes - 2)
    return int(steps), steps - int(steps)


def _histogram(points: np.ndarray, corner: np.ndarray, step: np.ndarray, size: tuple) -> np.ndarray:
    bins = np.ravel_multi_index(np.rint((points - corner) / step).astype(int).T, size, mode="clip")
    return np.bincount(bins, minlength=np.prod(size)).reshape(size).astype(np.float32)


@cache
def _likely_log_formants() -> tuple[np.ndarray, np.ndarray]:
    """Of a sample of likely shapes, and their slopes against the log of the proportion."""
    shapes = vowel_like_shapes(8192)
    short, long = (
        np.log(shapes_to_resonances(shapes, Speaker.from_size(1, np.exp(change))).formants)
        for change in (-0.1, 0.1)
    )
    return (short + long) / 2, (long - short) / 0.2


@cache
def _likelihood_table(proportion_index: int) -> _Table:
    logs, slopes = _likely_log_formants()
    logs = logs + LOG_PROPORTIONS[proportion_index] * slopes
    density = _histogram(logs, _LOG_CORNER, _LOG_STEP, _LOG_SIZE)
    density = ndimage.gaussian_filter(density / density.mean(), MISMATCH / _LOG_STEP)
    density += ODD_F3_SHARE * (
        ndimage.gaussian_filter1d(density, ODD_F3_SD / _LOG_STEP[2]) - density
    )
    for axis in range(3):
        density = np.concatenate([density, density.mean(axis, keepdims=True)], axis)
    return _Table(np.log(OUTLIERS + (1 - OUTLIERS) * density), _LOG_CORNER, _LOG_STEP)


@cache
def _distance_table() -> _Table:
    # Pushed toward the range's faces, where the extremes are.
    shapes = np.clip(1.3 * random_shapes(16384, np.random.default_rng(0))[0], -LIMIT, LIMIT)
    formants = shapes_to_resonances(shapes[is_allowed(shapes)]).formants
    empty = _histogram(hz_to_bark(formants), _BARK_CORNER, _BARK_STEP, _BARK_SIZE) == 0
    distance = ndimage.distance_transform_edt(empty, _BARK_STEP)
    for axis in range(3):
        distance = np.concatenate([distance, distance.min(axis, keepdims=True)], axis)
    return _Table(distance.astype(np.float32), _BARK_CORNER, _BARK_STEP)
