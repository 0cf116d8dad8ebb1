"""Shapes with additions, for the tests of the model and of its pictures."""

import numpy as np

from codebook_core.tract.gaps import SIGNED_GAPS
from codebook_core.tract.parameters import ADDITION_LIMITS, ALL_PARAMETERS

LIMITS = np.array([(-3, 3)] * 7 + list(ADDITION_LIMITS.values()))


def any_shapes(count, seed=0):
    """Over the whole range, but more often near rest, and with half the additions unused."""
    rng = np.random.default_rng(seed)
    shapes = rng.uniform(*LIMITS.T, (count, 12)) * rng.uniform(0.2, 1, (count, 1))
    shapes[:, 7:] *= rng.random((count, 5)) < 0.5
    return shapes


def with_gap(shapes, place, parameter, gap):
    """The shapes (n, 7) or (n, 12), with one parameter set to give a place that signed gap."""
    shapes = np.pad(np.array(shapes, float), ((0, 0), (0, 12 - np.shape(shapes)[1])))
    row, moved = SIGNED_GAPS[place].mean(axis=0), ALL_PARAMETERS.index(parameter)
    shapes[:, moved] += (gap - shapes @ row[:-1] - row[-1]) / row[moved]
    return shapes


def least_distance(first, second):
    """Between two lines, by brute force."""
    first, second = (
        np.linspace(line[:-1], line[1:], 80).reshape(-1, 2) @ [1, 1j] for line in (first, second)
    )
    return np.abs(first[:, None] - second).min()
