"""The Gauss-Newton system of a whole path. It is banded, so solving it is linear in time.

It is factorised as L D Lᵀ. Row r of a band holds column r of L D from the diagonal down, but
with 1 / D on the diagonal. scipy's cholesky_banded is slower on so narrow a band, and fails where
this floors a lost pivot.
"""

import numpy as np

from codebook_core.inversion.terms.base import System
from codebook_core.kernels import inline, kernel
from codebook_core.packs import PACK, add_scaled, aligned_zeros


def solve(system: System, held: np.ndarray) -> np.ndarray:
    """The step (frames, d) to the system's minimum. It is 0 wherever `held` is true."""
    band, width, right = _factorised(system, held)
    return _substitute_back(band, width, right).reshape(held.shape)


def covariances(system: System, held: np.ndarray) -> np.ndarray:
    """(frames, d, d): the blocks on the diagonal of the Hessian's inverse. 0 where `held`."""
    band, width, _ = _factorised(system, held)
    return _invert(band, width, *held.shape)


def _factorised(system: System, held: np.ndarray) -> tuple[np.ndarray, int, np.ndarray]:
    """The band, how many of its columns are in use, and L⁻¹ times the way downhill."""
    (frames, d), differences = held.shape, system.differences
    span = differences.shape[1]
    couplings = np.zeros((frames, span))  # of each frame with itself, and with those that follow
    for first, second in zip(*np.triu_indices(span), strict=True):
        product = differences[:, first] * differences[:, second]
        couplings[first : first + len(product), second - first] += product
    # For each lag, where the stiffness falls in a frame's rows of the band.
    patterns = np.zeros((span, d, (span * d + 2 * PACK - 2) // PACK * PACK))
    rows, columns = np.nonzero(system.stiffness)
    for lag in range(span):
        below = lag * d + columns >= rows
        places = lag, rows[below], (lag * d + columns - rows)[below]
        patterns[places] = system.stiffness[rows[below], columns[below]]
    held = np.append(held, np.ones(span * d, bool))
    band, right = _eliminate(system.blocks, system.gradient, couplings, patterns, held)
    return band, span * d, right


@inline
def _fill(
    band: np.ndarray, t: int, blocks: np.ndarray, couplings: np.ndarray, patterns: np.ndarray
) -> None:
    """Put frame t's rows of the Hessian in the band."""
    span, d, stride = patterns.shape
    for i in range(d):
        for j in range(d - i):
            band[np.uint64(t * d + i), j] = blocks[t, i, np.uint64(i + j)]
    for lag in range(span if span > 1 else 0):
        coupling, size = couplings[t, lag], d * stride
        for at in range(0, size, PACK):
            add_scaled(band, t * size + at, patterns, lag * size + at, coupling)


@kernel
def _eliminate(
    blocks: np.ndarray,
    gradient: np.ndarray,
    couplings: np.ndarray,
    patterns: np.ndarray,
    held: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows end in zeros, so a pack may run past a row's last value.

    Spare rows follow the last frame. `held` is flat, and true for them.
    """
    frames, (span, d, stride) = len(blocks), patterns.shape
    band, right = aligned_zeros((frames + span) * d, stride), np.zeros((frames + span) * d)
    for t in range(frames):
        # Rows are filled just before they are first used, while they stay in the cache.
        for ahead in range(t + span - 1 if t else 0, min(t + span, frames)):
            _fill(band, ahead, blocks, couplings, patterns)
        for i in range(d):
            r, reach = t * d + i, span * d - i
            row = np.uint64(r)  # unsigned, so no test for a negative index
            if held[row]:
                band[row, 0] = 0
                continue
            inverse = 1 / max(band[row, 0], 1e-12)
            right[row] -= gradient[t, i]
            own = right[row]
            for j in range(1, reach):
                if held[np.uint64(r + j)]:
                    continue
                factor = -inverse * band[row, np.uint64(j)]
                right[np.uint64(r + j)] += factor * own
                for at in range(0, reach - j, PACK):
                    add_scaled(band, (r + j) * stride + at, band, r * stride + j + at, factor)
            band[row, 0] = inverse
    return band, right


@kernel
def _substitute_back(band: np.ndarray, width: int, right: np.ndarray) -> np.ndarray:
    size = len(right) - width
    for r in range(size - 1, -1, -1):
        row = np.uint64(r)
        total = right[row]
        for j in range(width - 1 if band[row, 0] else 0, 0, -1):
            total -= band[row, np.uint64(j)] * right[np.uint64(r + j)]
        right[row] = total * band[row, 0]
    return right[:size]


@kernel
def _invert(band: np.ndarray, width: int, frames: int, d: int) -> np.ndarray:
    """Takahashi's recursion, which needs the inverse only within the band."""
    blocks = np.empty((frames, d, d))
    # The inverse among the last `width` rows that were reached. Row r is at r % width.
    recent, factors = np.zeros((width, width)), np.empty(width)
    for r in range(frames * d - 1, -1, -1):
        here, inverse = r % width, band[r, 0]
        for j in range(width):
            factors[here + j - (width if here + j >= width else 0)] = -inverse * band[r, j]
        factors[here] = 0
        own = inverse
        for m in range(width):
            total = 0.0
            for n in range(width):
                total += factors[n] * recent[m, n]
            recent[m, here] = total
            own += factors[m] * total
        recent[here] = recent[:, here]
        recent[here, here] = own
        if r % d == 0:
            blocks[r // d] = recent[here : here + d, here : here + d]
    return blocks
