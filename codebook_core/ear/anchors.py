"""Roughly where each part of a long text lies, from runs of phones that the ear hears alike.

The search need then only look between these anchors, and takes linear time.
"""

from bisect import bisect_left

import numpy as np

from codebook_core.ear.settings import PHONE_CLASSES

RUN = 3  # phones
NEAREST = 8  # of a run's places in the text, the most that are tried
# Chance matches are scattered. So a match is kept only if LEAST_PAIRS of them fall in one bin of
# STRETCH heard phones, and of OFFSET phones in their lag behind the text.
LEAST_PAIRS, STRETCH, OFFSET = 4, 48, 16


def find_anchors(heard: np.ndarray, written: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places in two sequences of classes that belong together. Both rise."""
    if min(len(heard), len(written)) < RUN:
        return np.zeros(0, int), np.zeros(0, int)
    ours, theirs = _pairs(_runs(heard), _runs(written))
    cell = ours // STRETCH * 2 * (len(heard) + len(written)) + (theirs - ours) // OFFSET
    _, which, counts = np.unique(cell, return_inverse=True, return_counts=True)
    order = np.lexsort([-theirs, ours])  # so that a rising sequence takes one pair for each place
    order = order[counts[which[order]] >= LEAST_PAIRS]
    chosen = order[_longest_rising(theirs[order].tolist())]
    return ours[chosen], theirs[chosen]


def _runs(classes: np.ndarray) -> np.ndarray:
    """A number for the run that starts at each place."""
    return np.convolve(classes, len(PHONE_CLASSES) ** np.arange(RUN), "valid")


def _pairs(heard: np.ndarray, written: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of equal runs. Of a common one, those nearest to an even pace."""
    count = len(written)
    ranked = np.sort(written * count + np.arange(count))  # by run, and then by place
    expected = np.arange(len(heard)) * count // len(heard)
    near = (
        ranked.searchsorted(heard * count + expected)[:, None] + np.arange(NEAREST) - NEAREST // 2
    )
    run, place = np.divmod(ranked[near.clip(0, count - 1)], count)
    is_pair = (run == heard[:, None]) & (near >= 0) & (near < count)
    return np.nonzero(is_pair)[0], place[is_pair]


def _longest_rising(values: list[int]) -> np.ndarray:
    """The indices of a longest strictly rising subsequence, by patience sorting."""
    tops: list[int] = []
    piles = []
    for value in values:
        piles.append(pile := bisect_left(tops, value))
        tops[pile : pile + 1] = [value]
    chosen: list[int] = []
    for n in reversed(range(len(values))):
        if piles[n] == len(tops) - 1 - len(chosen):
            chosen.append(n)
    return np.array(chosen[::-1], int)
