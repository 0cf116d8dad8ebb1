"""Along which axis to halve a cell. Samples are in the cell's own coordinates, -1 to 1."""

import numpy as np
from scipy.linalg.lapack import dposv


def longest_side(radius: np.ndarray) -> int:
    """The paper's basic scheme: the first of the longest sides."""
    return int(np.argmax(radius > radius.max() * (1 - 1e-9)))


def largest_perturbation(offsets: np.ndarray, taylor_error: np.ndarray) -> int:
    """Section 4.3: the axis of the largest s_i = mean of |x_i| / |X| * d(F(X), P(X)).

    offsets: (samples, dimensions) from the centre. taylor_error: (samples,), in Bark.
    """
    distance = np.linalg.norm(offsets, axis=1, keepdims=True)
    direction = np.abs(offsets) / np.maximum(distance, 1e-12)
    return int(np.argmax(taylor_error @ direction))


def solve_normal_equations(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Least squares, with just enough ridge for samples that fill a sliver of the cell."""
    ridged = np.array(gram, order="F")
    ridged.flat[:: len(gram) + 1] += 1e-9 * (gram[0, 0] + 1)
    return dposv(ridged, moments, overwrite_a=True)[1]


def look_ahead(
    samples: np.ndarray, design: np.ndarray, gram: np.ndarray, residuals: np.ndarray
) -> tuple[int, float]:
    """The axis whose two halves fit the cell's samples best, and the mean squared error saved.

    design: (samples, monomials). gram: its product with itself. residuals: (samples, features).
    """
    moments = design.T @ residuals

    def saving(axis: int) -> float:
        half = samples[:, axis] <= 0
        if 2 * half.sum() > len(half):
            half = ~half  # the smaller half is cheaper, and the other follows by subtraction
        part = design[half]
        part_gram, part_moments = part.T @ part, part.T @ residuals[half]
        halves = ((part_gram, part_moments), (gram - part_gram, moments - part_moments))
        return sum(float(np.vdot(solve_normal_equations(g, m), m)) for g, m in halves)

    savings = [saving(axis) for axis in range(samples.shape[1])]
    return int(np.argmax(savings)), max(savings) / len(samples)
