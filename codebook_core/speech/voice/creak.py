"""Creak: glottal pulses too slow or uneven to have a pitch, each ringing the same formants."""

import numpy as np
from scipy import fft, ndimage

from codebook_core.speech.constants import TrackingConstants
from codebook_core.speech.recording import Stretch

RATE = 8000  # Hz, at which pulses are sought
BAND = (250.0, 3500.0)  # Hz
SHORTEST_GAP = 0.005  # s between pulses
RING = 0.006  # s of each pulse that is compared with the next
SLACK = 0.002  # s by which they may be shifted


def find_creak(stretch: Stretch, tuned: TrackingConstants) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, pulses a second, 0 outside creak, and how alike they are, from 0 to 1."""
    sound, rate = _formant_band(stretch)
    ring, slack = round(RING * rate), round(SLACK * rate)
    pulses = _pulses(sound, rate, tuned)
    pulses = pulses[(pulses >= 2 * slack) & (pulses < len(sound) - ring - slack)]
    pitch, likeness = np.zeros((2, len(stretch.times)))
    if len(pulses) < tuned.creak_fewest_pulses:
        return pitch, likeness
    windows = np.lib.stride_tricks.sliding_window_view(sound, ring)
    # (pulses, shifts, samples)
    rings = windows[pulses[:, None] - slack // 2 + np.arange(-slack, slack + 1)]
    sizes = np.sqrt(np.einsum("psi,psi->ps", rings, rings)) + 1e-15
    times = stretch.start + pulses / rate
    alike, gaps = np.zeros((2, len(pulses) - 1))  # for each pulse and the next
    for step in (1, 2):  # a stray pulse may come between two that are alike
        products = np.einsum("pi,psi->ps", rings[:-step, slack], rings[step:])
        match = (products / sizes[step:]).max(axis=1) / sizes[:-step, slack]
        apart = times[step:] - times[:-step]
        found = np.flatnonzero(
            (match > tuned.creak_likeness + tuned.creak_stray_margin * (step - 1))
            & (apart < tuned.creak_longest_gap)
        )
        for offset in range(step):
            new = found[alike[found + offset] == 0]
            alike[new + offset], gaps[new + offset] = match[new], apart[new]
    linked = ndimage.binary_opening(alike > 0, np.ones(tuned.creak_fewest_pulses - 1))
    linked = ndimage.binary_propagation(linked & (alike > tuned.creak_sure_likeness), mask=linked)
    for side in (-RING, RING):  # frames that just reach the first or last pulse count too
        gap = np.searchsorted(times, stretch.times + side) - 1
        inside = np.append(linked, False)[gap]
        pitch[inside], likeness[inside] = 1 / gaps[gap[inside]], alike[gap[inside]]
    return pitch, likeness


def _formant_band(stretch: Stretch) -> tuple[np.ndarray, float]:
    """Tilted upward, so that F1 alone cannot make two bursts of noise look alike."""
    size = fft.next_fast_len(len(stretch.samples), real=True)
    count = fft.next_fast_len(round(size * RATE / stretch.rate), real=True)
    spectrum = fft.rfft(stretch.samples.astype(np.float32), size)[: count // 2 + 1]
    hz = np.arange(len(spectrum)) * stretch.rate / size
    spectrum *= np.interp(hz, [BAND[0] / 2, *BAND, RATE / 2], [0, BAND[0] / BAND[1], 1, 0])
    return fft.irfft(spectrum, count), stretch.rate * count / size


def _pulses(sound: np.ndarray, rate: float, tuned: TrackingConstants) -> np.ndarray:
    """The samples at which power peaks after a lull."""
    gap = round(SHORTEST_GAP * rate)
    power = ndimage.uniform_filter1d(sound**2, gap // 2)
    lull = ndimage.minimum_filter1d(power, gap + 1, origin=gap // 2)
    strongest = ndimage.maximum_filter1d(power, 2 * round(tuned.creak_longest_gap * rate))
    return np.flatnonzero(
        (power == ndimage.maximum_filter1d(power, 2 * gap + 1))
        & (power > lull * 10 ** (tuned.creak_rise / 10))
        & (power > strongest / 10 ** (tuned.creak_weakest / 10))
    )
