"""Viterbi searches through the ear's posteriors, and the anchors that keep a long one narrow."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from codebook_core.ear.settings import PHONE_CLASSES
from codebook_core.kernels import f32, kernel

SHORTEST = 3  # frames of a slot that is filled

# Anchors.
RUN = 3  # phones in a row that must agree
NEAREST = 8  # of a run's places in the text, the most that are tried
# Chance matches are scattered. So a match is kept only if LEAST_PAIRS of them fall in one bin of
# STRETCH heard phones, and of OFFSET phones in their lag behind the text.
LEAST_PAIRS, STRETCH, OFFSET = 4, 48, 16


class Chain(NamedTuple):
    """Slots in order. Each is filled by one sound for as long as it lasts, or is left empty."""

    entries: np.ndarray  # (kinds, sounds): the cost of filling a kind of slot with each sound
    kind: np.ndarray  # (slots,)
    empty: np.ndarray  # (slots,): the cost of leaving each empty
    # A run of whole words may be left empty for `unsaid_words`, and `unsaid` for each of its slots.
    is_between_words: np.ndarray
    unsaid: np.ndarray
    unsaid_words: float


class Filling(NamedTuple):
    edges: np.ndarray  # (slots + 1,): each slot's first frame, and then the number of frames
    sounds: np.ndarray  # (slots,): what fills each, or -1


def fill(chain: Chain, costs: np.ndarray, low: np.ndarray, high: np.ndarray) -> Filling:
    """Find the cheapest way through the chain, given the `costs` (frames, sounds).

    Only the slots from a frame's `low` up to its `high` are tried there. Neither may decrease.
    """
    allowed = np.isfinite(chain.entries)
    spans = np.column_stack([allowed.argmax(axis=1), costs.shape[1] - allowed[:, ::-1].argmax(1)])
    rows = np.append(0, np.cumsum(high - low))
    edges = _cheapest_edges(costs, np.append(low, low[-1]), rows, spans, *chain)
    filled, sounds = np.flatnonzero(np.diff(edges)), np.full(len(chain.kind), -1)
    if len(filled):
        totals = np.add.reduceat(costs, edges[filled]) + chain.entries[chain.kind[filled]]
        sounds[filled] = totals.argmin(axis=1)
    return Filling(edges, sounds)


@kernel
def _cheapest_edges(
    costs: np.ndarray,
    lowest: np.ndarray,
    rows: np.ndarray,
    spans: np.ndarray,
    entries: np.ndarray,
    kind: np.ndarray,
    empty: np.ndarray,
    is_between_words: np.ndarray,
    unsaid: np.ndarray,
    unsaid_words: float,
) -> np.ndarray:
    """By token passing (Young and others, 1989). `spans` bound the sounds that a kind allows.

    Frame t has the cells from rows[t], one for each slot from lowest[t]. A path's token is the cell
    that it last left, or -1, and `before` has the token of the best path out of each cell.
    """
    (frames, sounds), slots, before = costs.shape, len(kind), np.empty(rows[-1], np.int32)
    totals, tokens = np.full((slots, sounds), np.inf, f32), np.empty((slots, sounds), np.int32)
    # The paths that entered each slot in the last few frames, and may not leave it yet.
    waiting = np.full((SHORTEST, slots), np.inf, f32)
    waiting_tokens = np.empty((SHORTEST, slots), np.int32)
    leaving, token = np.full(slots, np.inf, f32), -1
    # Each sound's cost in this frame, and summed since each of the last few.
    step, stay, least = np.zeros(sounds, f32), np.zeros((SHORTEST, sounds), f32), f32(0)
    for t in range(frames + 1):
        for c in range(sounds if t < frames else 0):
            # Taking off the last frame's best keeps the totals small enough for 32 bits.
            step[c], stay[t % SHORTEST, c] = costs[t, c] - least, 0
            for row in range(SHORTEST):
                stay[row, c] += step[c]
        first, least = stay[(t + 1) % SHORTEST], f32(np.inf)
        entering, skipping, token, skipping_token = f32(np.inf if t else 0), f32(np.inf), -1, -1
        low = lowest[t]
        for n in range(low, low + rows[t + 1] - rows[t] if t < frames else slots):
            if is_between_words[n]:
                if skipping < entering:
                    entering, token = skipping, skipping_token
                elif entering + unsaid_words < skipping:
                    skipping, skipping_token = f32(entering + unsaid_words), token
            left = leaving[n]
            if t < frames:
                waiting[t % SHORTEST, n], waiting_tokens[t % SHORTEST, n] = entering, token
                arriving = waiting[(t + 1) % SHORTEST, n]
                arriving_token, best, chosen = waiting_tokens[(t + 1) % SHORTEST, n], np.inf, 0
                for c in range(spans[kind[n], 0], spans[kind[n], 1]):
                    old, new = totals[n, c] + step[c], arriving + entries[kind[n], c] + first[c]
                    totals[n, c] = min(old, new)
                    tokens[n, c] = tokens[n, c] if old <= new else arriving_token
                    if totals[n, c] < best:
                        best, chosen = totals[n, c], c
                leaving[n], before[rows[t] + n - low] = best, tokens[n, chosen]
                least = min(least, f32(best))
            entering, skipping = f32(entering + empty[n]), f32(skipping + unsaid[n])
            if left < entering:
                entering, token = left, rows[t - 1] + n - lowest[t - 1]
        least = least if t >= SHORTEST - 1 else f32(0)
    edges = np.zeros(slots + 1, np.int64)
    for t in range(frames - 1, -1, -1):
        if token >= rows[t]:
            edges[lowest[t] + token - rows[t] + 1], token = t + 1, before[token]
    for n in range(slots):
        edges[n + 1] = max(edges[n], edges[n + 1])
    return edges


@kernel
def cheapest_sounds(costs: np.ndarray, switch: float) -> np.ndarray:
    """Find each frame's sound with no text: any may follow any other, at the cost `switch`."""
    frames, sounds = costs.shape
    totals, best, least = np.zeros(sounds), 0, 0.0
    before = np.empty((frames, sounds), np.uint8)
    for t in range(frames):
        leader, entering, least = best, least + switch, np.inf
        for n in range(sounds):
            before[t, n] = n if totals[n] <= entering else leader
            totals[n] = min(totals[n], entering) + costs[t, n]
            if totals[n] < least:
                best, least = n, totals[n]
    path = np.empty(frames, np.int64)
    for t in range(frames - 1, -1, -1):
        path[t], best = best, before[t, best]
    return path


def find_anchors(heard: np.ndarray, written: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find runs of phones that are both heard and written, in the same order in each.

    The search of a long text then need only look between these anchors, and takes linear time.
    Returns their indices in `heard` and in `written`, both rising.
    """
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
    """Encode each run of RUN classes as one number."""
    return np.convolve(classes, len(PHONE_CLASSES) ** np.arange(RUN), "valid")


def _pairs(heard: np.ndarray, written: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair equal runs. A common run keeps the NEAREST places to where an even pace would put it."""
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
