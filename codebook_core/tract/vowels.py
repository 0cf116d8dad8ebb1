"""The shapes that speech uses, and the formants that a mouth can make and is likely to.

Formants are (n, 3) in Hz, already multiplied by the speaker's size. Any of them may be NaN.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage
from scipy.special import ndtri

from codebook_core.errors import InputError
from codebook_core.kernels import inline, kernel
from codebook_core.tract.geometry import is_allowed
from codebook_core.tract.parameters import DIMENSIONS, FREEDOMS, LIMIT, MIN_AREA
from codebook_core.tract.scales import hz_to_bark
from codebook_core.tract.simulation import shapes_to_resonances
from codebook_core.tract.speaker import Speaker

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

LOG_PROPORTIONS = np.linspace(-0.3, 0.3, 7)  # of pharynx to mouth, for which there are tables
MISMATCH = np.array([0.10, 0.06, 0.05])  # a real mouth against the model, as SDs of log F1-F3
ODD_F3_SHARE, ODD_F3_SD = 0.3, 0.2  # r lowers F3 and l raises it, far more than any vowel
OUTLIERS = 0.05  # the share of frames that are like no vowel: nasals, and the tracker's errors
_LOG_CORNER, _LOG_STEP, _LOG_SIZE = np.log([120, 400, 1100]), MISMATCH * 0.7, (38, 56, 44)
_BARK_CORNER, _BARK_STEP, _BARK_SIZE = np.array([-1.0, 1.0, 7.0]), np.full(3, 0.25), (56, 72, 56)


def even_sample(count: int, dimensions: int = DIMENSIONS) -> np.ndarray:
    """A fixed sample of [0, 1]^dimensions, more even than a random one (Roberts's sequence)."""
    # scipy.stats.qmc lacks this sequence, and importing it would slow every inversion's start.
    ratio = 2.0
    for _ in range(30):
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    return (0.5 + np.arange(1, count + 1)[:, None] / ratio ** np.arange(1, dimensions + 1)) % 1


@cache
def vowel_like_shapes(count: int) -> np.ndarray:
    """Shapes on and between the vowels. They vary little, so formants show a speaker's size."""
    sample = even_sample(2 * count, DIMENSIONS + 3)
    start, end = VOWEL_SHAPES[(sample[:, -3:-1].T * len(VOWEL_SHAPES)).astype(int)]
    centres = start + 0.5 * sample[:, -1:] * (end - start)
    return _allowed(centres + 0.6 * ndtri(sample[:, :DIMENSIONS]))[:count]


@cache
def speech_like_shapes(count: int) -> np.ndarray:
    """Shapes of running speech. They vary widely, but jaw, tongue and lips covary as in vowels."""
    freedom = np.array(list(FREEDOMS.values()))
    covariance = np.diag(1.3 * freedom**2) + 0.7 * np.cov(VOWEL_SHAPES.T)
    shapes = REST + ndtri(even_sample(2 * count)) @ np.linalg.cholesky(covariance).T
    rhotics = shapes[:: round(1 / RHOTIC_SHARE)]
    rhotics[:] = RHOTIC + 0.6 * ndtri(even_sample(len(rhotics)))
    return _allowed(shapes)[:count]


def _allowed(shapes: np.ndarray) -> np.ndarray:
    shapes = np.clip(shapes, -LIMIT, LIMIT)
    return shapes[is_allowed(shapes)]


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
    """Of a sample of likely shapes, and their derivatives against the log of the proportion."""
    shapes = vowel_like_shapes(8192)
    short, long = (
        np.log(shapes_to_resonances(shapes, Speaker.from_size(1, np.exp(change))).formants)
        for change in (-0.1, 0.1)
    )
    return (short + long) / 2, (long - short) / 0.2


@cache
def _likelihood_table(proportion_index: int) -> _Table:
    logs, derivatives = _likely_log_formants()
    logs = logs + LOG_PROPORTIONS[proportion_index] * derivatives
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
