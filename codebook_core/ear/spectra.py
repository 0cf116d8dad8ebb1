"""Whisper's log mel spectra, taken at a recording's own rate, so that nothing is resampled."""

from functools import cache

import numpy as np
from scipy import fft

WINDOW, BINS, MELS = 0.025, 201, 80  # s; bins are 40 Hz apart at any rate
RANGE = 7.0  # decades of power below the loud frames, where spectra are floored
LOUD = 1.0  # the log power that loud frames are brought to: about that of Whisper's own data


def power_spectra(samples: np.ndarray, rate: float, centres: np.ndarray) -> np.ndarray:
    """(frames, BINS), as if at 16 kHz. `centres` are in s from the first sample."""
    size = round(WINDOW * rate)
    padded = np.pad(samples.astype(np.float32), size)
    starts = np.clip(np.rint(centres * rate).astype(int) + size - size // 2, 0, len(padded) - size)
    taper = (np.hanning(size + 1)[:-1] * 400 / size).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(padded, size)[starts]
    spectra = fft.rfft(frames * taper)[:, :BINS]
    return np.pad(spectra.real**2 + spectra.imag**2, ((0, 0), (0, BINS - spectra.shape[1])))


@cache
def mel_filters(stretch: float = 1.0) -> np.ndarray:
    """(BINS, MELS) on Slaney's scale. `stretch` multiplies every frequency."""
    step = np.log(6.4) / 27  # the scale is linear up to 1 kHz, which is 15, and logarithmic above
    mels = np.linspace(0, 15 + np.log(8) / step, MELS + 2)
    edges = np.where(mels < 15, 1000 * mels / 15, 1000 * np.exp(step * (mels - 15))) / stretch
    hz = np.arange(BINS)[:, None] / WINDOW
    rising, falling = (hz - edges[:-2]) / np.diff(edges)[:-1], (edges[2:] - hz) / np.diff(edges)[1:]
    triangles = np.maximum(np.minimum(rising, falling), 0)
    return (triangles * 2 / (edges[2:] - edges[:-2])).astype(np.float32)  # each of unit area


def levelled_mels(power: np.ndarray, stretch: float = 1.0) -> np.ndarray:
    """(frames, MELS), on Whisper's scale. The recording's gain makes no difference."""
    mels = np.log10(power @ mel_filters(stretch) + 1e-20)
    relative = mels - np.percentile(mels.max(axis=1), 95)
    return ((np.maximum(relative, -RANGE) + LOUD + 4) / 4).astype(np.float32)
