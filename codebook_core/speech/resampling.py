"""Lower a stretch's rate to the samples that Praat would make, in a fraction of its time.

Praat resamples before each formant analysis, and that takes longer than the analysis: it works out
its filter afresh for every sample. Here the filter is looked up in a table.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import fft

from codebook_core.kernels import kernel
from codebook_core.speech.recording import Stretch

DEPTH = 50  # samples on either side of a new one, as in Praat's formant analysis
PADDING = 1000  # samples of silence that Praat puts on either side, before its transform
PHASES = 1024  # places between two samples for which the filter is tabled


def resampled(stretch: Stretch, rate: float) -> Stretch:
    """At a lower rate. The new samples are centred in the same span of time."""
    step, length = stretch.rate / rate, len(stretch.samples)
    count = int(length / step + 0.5)
    first = (length - 1) / 2 - step * (count - 1) / 2  # in old samples
    smooth = _low_passed(stretch.samples, rate / stretch.rate)
    samples = _interpolated(smooth, PADDING + first, step, count, _filters())
    start = stretch.start + (length / stretch.rate - count / rate) / 2
    return replace(stretch, samples=samples, rate=rate, start=start)


def _low_passed(samples: np.ndarray, share: float) -> np.ndarray:
    """With their PADDING, and with nothing above this share of their band."""
    size = 2 ** int(np.ceil(np.log2(len(samples) + 2 * PADDING)))
    spectrum = fft.rfft(np.pad(samples, PADDING), size)
    # Praat counts real and imaginary parts apart, so its cut can fall inside a bin.
    spectrum.view(float)[int(share * size) - 1 :] = 0
    return np.asarray(fft.irfft(spectrum, size))


@cache
def _filters() -> np.ndarray:
    """(PHASES + 1, 2 DEPTH): a sinc under a raised cosine, which ends one sample past each end."""
    phase = np.linspace(0, 1, PHASES + 1)[:, None]
    offsets = np.arange(1 - DEPTH, DEPTH + 1)
    reach = np.where(offsets <= 0, DEPTH + phase, DEPTH + 1 - phase)
    return np.sinc(offsets - phase) * (0.5 + 0.5 * np.cos(np.pi * (offsets - phase) / reach))


@kernel
def _interpolated(
    samples: np.ndarray, first: float, step: float, count: int, filters: np.ndarray
) -> np.ndarray:
    """The values at `count` places, which are `step` samples apart."""
    values = np.empty(count)
    for i in range(count):
        place = first + i * step
        before = int(place)
        phase = (place - before) * PHASES
        row = min(int(phase), PHASES - 1)
        near, lower, upper = samples[before + 1 - DEPTH :], filters[row], filters[row + 1]
        by_lower = by_upper = 0.0
        for tap in range(len(lower)):
            by_lower += near[tap] * lower[tap]
            by_upper += near[tap] * upper[tap]
        values[i] = by_lower + (phase - row) * (by_upper - by_lower)
    return values
