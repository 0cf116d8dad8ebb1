"""The tract's transfer function, and the liftered cepstrum that codebooks hold."""

import numpy as np

from codebook_core.kernels import LANES, kernel
from codebook_core.tract.acoustics.line import FLOW, SCRATCH_ROWS, glottal_flow, prepare
from codebook_core.tract.parameters import CLOSED_AREA

CEPSTRUM_ORDER = 12
# Hz, for the reference speaker. It holds F1-F3, and most adults' fit under 4 kHz.
CEPSTRUM_FREQUENCIES = 100 + (np.arange(36) + 0.5) * 3400 / 36
# Hz added to every bandwidth, for the open glottis and the blur of a short analysis window.
CEPSTRUM_DAMPING = 150.0


def cosine_basis(points: int, orders: np.ndarray) -> np.ndarray:
    """(points, orders): cosines over a band that is sampled at the middles of equal bins."""
    return np.cos(np.pi * np.outer(np.arange(points) + 0.5, orders) / points)


def log_spectrum_to_cepstrum(log_magnitude: np.ndarray) -> np.ndarray:
    """(..., 36) natural logs at CEPSTRUM_FREQUENCIES to (..., 12) liftered coefficients.

    The raised-sine lifter plays down both tilt and fine detail. Its height makes a unit of
    distance mean about as much movement as a Bark of formant distance, so that k carries over.
    """
    orders = np.arange(1, CEPSTRUM_ORDER + 1)
    lifter = 0.4 + 1.6 * np.sin(np.pi * orders / (CEPSTRUM_ORDER + 1))
    points = len(CEPSTRUM_FREQUENCIES)
    return log_magnitude @ (cosine_basis(points, orders) * lifter * 2 / points)


def tube_lanes_to_transfer(
    areas: np.ndarray, lengths: np.ndarray, hz: np.ndarray, damping: float
) -> np.ndarray:
    """Flow at the lips over flow at the glottis, (blocks * LANES, len(hz)). NaN if closed."""
    s = np.column_stack([np.full(len(hz), np.pi * damping), 2 * np.pi * hz]).astype(np.float32)
    transfer = _transfer(areas, lengths, s).reshape(-1, len(hz))
    transfer[~(areas.min(axis=1).ravel() > CLOSED_AREA)] = np.nan
    return transfer


@kernel
def _transfer(areas: np.ndarray, lengths: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    transfer = np.empty((len(areas), LANES, len(frequencies)), np.complex64)
    line = np.empty((areas.shape[1] + 1, 4, LANES), np.float32)
    scratch, s = np.empty((SCRATCH_ROWS, LANES), np.float32), np.empty((2, LANES), np.float32)
    for block in range(len(areas)):
        prepare(areas[block], lengths[block], line)
        for i in range(len(frequencies)):
            for lane in range(LANES):
                s[0, lane], s[1, lane] = frequencies[i, 0], frequencies[i, 1]
            glottal_flow(line, s, np.float32(1), True, scratch)
            for lane in range(LANES):
                real, imaginary = scratch[FLOW, lane], scratch[FLOW + 1, lane]
                power = real * real + imaginary * imaginary
                transfer[block, lane, i] = complex(real / power, -imaginary / power)
    return transfer
