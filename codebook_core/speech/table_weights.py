"""The trust in each row of a formant track that comes without its audio."""

import numpy as np
from scipy import ndimage

from codebook_core.speech.constants import TRACKING, TrackingConstants
from codebook_core.speech.observations import FRAME, ramp
from codebook_core.speech.weights import relative_level


def table_weights(
    time: np.ndarray,
    formants: np.ndarray,
    bandwidths: np.ndarray,
    level: np.ndarray,
    tuned: TrackingConstants = TRACKING,
) -> np.ndarray:
    """Trackers list formants for unvoiced and silent frames too.

    formants: (frames, 3) and bandwidths: (frames, 2), in Hz. level: dB. All may have gaps.
    """
    loudness = np.ones(len(time))
    if np.isfinite(level).any():
        relative = relative_level(np.nan_to_num(level, nan=-300), time, np.isfinite(level), tuned)
        loudness = ramp(relative, tuned.quietest_trusted, tuned.table_full_level)
        loudness[np.isnan(level)] = 1
    known = bandwidths > 0
    if not known.any():
        return loudness
    # Trackers differ in how broad they find peaks, so each is measured by its own steady frames.
    movement = _movement(time, formants)
    steady = (movement < tuned.table_steady_step) & (loudness > 0) & known.any(axis=1)
    usual = tuned.table_usual_bandwidth
    if steady.sum() > tuned.table_fewest_steady * (loudness > 0).sum():
        usual = float(np.median(bandwidths[steady][known[steady]]))
    first, second = np.where(known, bandwidths / usual, 0).T
    # Noise gives broad peaks, above all in place of F1, where some trackers then list none.
    sharp = ramp(first, *tuned.table_sharp_b1[::-1]) * (
        0.5 + 0.5 * ramp(second, *tuned.table_sharp_b2[::-1])
    )
    sharp[np.isnan(formants[:, 0]) & ~known[:, 0] & known[:, 1]] = 0
    # A breathy or nasal vowel has a broad F1 too, but its formants hold still and F2 is sharp.
    held = (
        ramp(movement, 1.3 * tuned.table_steady_step, tuned.table_steady_step)
        * ramp(second, *tuned.table_held_b2[::-1])
        * known[:, 1]
    )
    return loudness * np.maximum(sharp, held)


def _movement(time: np.ndarray, formants: np.ndarray) -> np.ndarray:
    """Hz: how far the formants typically lie from those a frame earlier and later."""
    steps = np.diff(time).round(6)
    lag = max(round(FRAME / np.median(steps[steps > 0])), 1) if (steps > 0).any() else 1
    lag = min(lag, len(time))
    padded = np.pad(formants, ((lag, lag), (0, 0)), constant_values=np.nan)
    changes = np.abs(np.hstack([formants - padded[: -2 * lag], formants - padded[2 * lag :]]))
    counts = np.isfinite(changes).sum(axis=1)
    mean = np.where(counts > 0, np.nansum(changes, axis=1) / np.maximum(counts, 1), np.inf)
    # Noise holds still for a frame or two by chance, so only 50 ms of stillness counts.
    return ndimage.grey_closing(ndimage.median_filter(mean, 2 * lag + 1), 4 * lag + 1)
