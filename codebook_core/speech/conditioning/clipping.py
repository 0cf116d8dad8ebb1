"""Mend a recording whose peaks were cut off, which would otherwise show formants that no one made.

The missing peaks are those that leave the spectrogram sparsest (Siedenburg, Kowalski and Dörfler,
2014, "Audio declipping with social sparsity").
"""

import tempfile
from dataclasses import replace

import numpy as np
from scipy import fft

from codebook_core.speech.constants import TrackingConstants
from codebook_core.speech.recording import Recording

BLOCK, MARGIN, HOP = 5.0, 0.1, 0.008  # s
AT_LIMIT, NEAR_LIMIT = 0.999, 0.9  # of the highest sample
QUIETEST = 0.01  # a lower limit is only the step between the sample values of silence
MOMENTUM = np.float32(0.85)


def declipped(recording: Recording, channel: int, tuned: TrackingConstants) -> Recording:
    """The same recording, with that channel mended wherever it is clipped."""
    if not tuned.declipping_steps:
        return recording
    size, margin = round(BLOCK * recording.rate), round(MARGIN * recording.rate)
    mended: dict[int, np.ndarray] = {}  # by the block's number
    for block, start in enumerate(range(0, recording.samples, size)):
        first, stop = max(start - margin, 0), min(start + size + margin, recording.samples)
        samples = recording.read(first, stop)[:, channel].astype(np.float32)
        high, low = (_at_limit(side, tuned) for side in (samples, -samples))
        if high.any() or low.any():
            if not mended:  # on disk, so that memory does not grow with the recording
                with tempfile.TemporaryFile() as file:
                    whole = np.memmap(file, np.float32, "w+", shape=recording.samples)
            fixed = _restored(samples, high, low, recording.rate, tuned.declipping_steps)
            fixed = fixed[start - first : start - first + size]  # less its margins
            mended[block] = whole[start : start + len(fixed)]
            mended[block][:] = fixed

    def read(start: int, stop: int) -> np.ndarray:
        samples = np.array(recording.read(start, stop), np.float32)
        for block in mended.keys() & range(start // size, stop // size + 1):
            offset = block * size - start  # of the block, in these samples
            part = mended[block][max(-offset, 0) : max(len(samples) - offset, 0)]
            samples[max(offset, 0) :, channel][: len(part)] = part
        return samples

    return replace(recording, read=read) if mended else recording


def _at_limit(samples: np.ndarray, tuned: TrackingConstants) -> np.ndarray:
    """Clipping piles samples on one value. A tone has more near its peak, a square wave none."""
    limit = samples.max()
    at = samples >= AT_LIMIT * limit
    piled, near = np.count_nonzero(at), np.count_nonzero(samples >= NEAR_LIMIT * limit)
    is_clipped = (
        limit > QUIETEST and piled > tuned.clipped_share * len(at) and piled < near < 2 * piled
    )
    return at & is_clipped


def _restored(
    samples: np.ndarray, high: np.ndarray, low: np.ndarray, rate: float, steps: int
) -> np.ndarray:
    hop = fft.next_fast_len(round(HOP * rate))
    size = 4 * hop
    taper = np.sqrt(np.hanning(size + 1)[:-1] / 2).astype(np.float32)
    padding = (size, size + -len(samples) % hop)
    known = np.pad(samples, padding)
    # A clipped sample may lie anywhere beyond its limit, and the others must stay.
    least, most = (
        np.where(np.pad(x, padding), end, known) for x, end in ((low, -np.inf), (high, np.inf))
    )

    def spectra_of(sound: np.ndarray) -> np.ndarray:
        return np.asarray(
            fft.rfft(np.lib.stride_tricks.sliding_window_view(sound, size)[::hop] * taper)
        )

    ahead = last = known
    strongest = np.abs(spectra_of(known)).max()
    for threshold in strongest * np.geomspace(0.3, 0.001, steps, dtype=np.float32):
        spectra = spectra_of(ahead)
        power = np.pad(spectra.real**2 + spectra.imag**2, ((1, 1), (0, 0)))
        # A bin survives with its neighbours in time, as a harmonic does.
        spectra *= np.maximum(1 - threshold**2 / (power[:-2] + power[1:-1] + power[2:] + 1e-20), 0)
        frames = (fft.irfft(spectra, size) * taper).reshape(len(spectra), 4, hop)
        sound = np.zeros((len(spectra) + 3, hop), np.float32)
        for quarter in range(4):
            sound[quarter : quarter + len(spectra)] += frames[:, quarter]
        now = np.clip(sound.ravel(), least, most)
        ahead, last = now + MOMENTUM * (now - last), now
    return last[size : size + len(samples)]
