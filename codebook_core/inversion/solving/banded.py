"""The Gauss-Newton system of a whole path. It is banded, so solving it is linear in time."""

import numpy as np

from codebook_core.inversion.terms.base import System
from codebook_core.kernels import kernel


def factorise(system: System, held: np.ndarray) -> np.ndarray:
    """The Cholesky factor of the system's Hessian, with `held` values pinned.

    Row r of the result holds column r of the lower factor, from the diagonal down. scipy's
    cholesky_banded is slower on so narrow a band, and fails where this floors a lost pivot.
    """
    rows, columns = np.nonzero(system.stiffness)
    reach = int(np.abs(rows - columns).max(initial=0))  # a diagonal keeps the band narrow
    return _factorise(system.blocks, system.differences, system.stiffness, reach, held.ravel())


@kernel
def _factorise(
    blocks: np.ndarray, differences: np.ndarray, stiffness: np.ndarray, reach: int, held: np.ndarray
) -> np.ndarray:
    frames, dimensions, span = len(blocks), blocks.shape[1], differences.shape[1]
    size, width = frames * dimensions, max(dimensions, (span - 1) * dimensions + reach + 1)
    band = np.zeros((size + width, width))  # spare rows spare the loops a test for the end
    for t in range(frames):
        for i in range(dimensions):
            for j in range(i, dimensions):
                band[t * dimensions + i, j - i] = blocks[t, i, j]
    for a in range(span):
        for b in range(a, span):
            couplings = differences[:, a] * differences[:, b]
            for i in range(dimensions):
                offset = (b - a) * dimensions - i
                for j in range(max(i - reach, -offset, 0), min(i + reach + 1, dimensions)):
                    column = band[a * dimensions + i :: dimensions, offset + j]
                    for t in range(len(couplings)):
                        column[t] += couplings[t] * stiffness[i, j]
    for r in range(size):
        pivot = 1e-12 if held[r] else 1 / np.sqrt(max(band[r, 0], 1e-12))
        for i in range(1, width):
            band[r, i] *= pivot
        band[r, 0] = 1 / pivot
        for i in range(1, width):
            lead, below = band[r, i], np.uint64(r + i)  # unsigned, so no test for a negative index
            for j in range(width - i):
                band[below, j] -= lead * band[r, np.uint64(i + j)]
    return band


@kernel
def solve(band: np.ndarray, right: np.ndarray) -> np.ndarray:
    """x in H x = right, both flat."""
    size, width = len(right), band.shape[1]
    x = np.zeros(size + width)
    for r in range(size):
        x[r] = (x[r] + right[r]) / band[r, 0]
        for i in range(1, width):
            x[r + i] -= band[r, i] * x[r]
    for r in range(size - 1, -1, -1):
        total = x[r]
        for i in range(1, width):
            total -= band[r, i] * x[r + i]
        x[r] = total / band[r, 0]
    return x[:size]


@kernel
def inverse_band(band: np.ndarray) -> np.ndarray:
    """The inverse of H within the band, by Takahashi's recursion. Column 0 is its diagonal."""
    width = band.shape[1]
    size = len(band) - width
    inverse = np.zeros(band.shape)
    for r in range(size - 1, -1, -1):
        for j in range(width - 1, -1, -1):
            total = 0.0 if j else 1 / band[r, 0]
            for i in range(1, width):
                total -= band[r, i] * inverse[r + min(i, j), abs(i - j)]
            inverse[r, j] = total / band[r, 0]
    return inverse[:size]
