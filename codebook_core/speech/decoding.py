"""Decoding by hidden Markov models: which gesture is held in each frame.

From the ear alone, any gesture may follow any other. Labels give a chain of states.
"""

import numpy as np
from scipy import ndimage

from codebook_core.kernels import kernel
from codebook_core.speech.gestures import (
    CONSTRICTIONS,
    GESTURES,
    NASAL,
    STOPS,
    VOWEL,
    articulator_of,
)

# An articulator makes one of its own at a time, so their posteriors add up.
RIVALS = [
    [n for n, x in enumerate(CONSTRICTIONS) if articulator_of(x) == name and "glide" not in x]
    for name in ("lips", "tip", "body", "root")
]
# The ear learns mostly from English, in which the tip makes most consonants.
ARTICULATOR_ODDS = {"lips": 2.5, "tip": 1.0, "body": 2.5, "root": 1.0}
PRIOR_ODDS = np.array([ARTICULATOR_ODDS[articulator_of(x)] for x in GESTURES], np.float32)
IS_RHOTIC = np.equal(GESTURES, "rhotic")
NASAL_VOWEL_ODDS = 0.4  # of a vowel's being nasal, against a consonant's
CONTEXT = 2  # frames: the SD over which articulators compete for one consonant
# How sharply a constriction yields to a likelier place, and to a vowel.
RIVAL_EXPONENT, VOWEL_EXPONENT = 3, 6
HELD_NASAL = 30  # frames, from which a murmur is one held nasal
HUMMING_ODDS = 2.0  # that such a nasal is an m. Its murmur hardly shows its place
PEAK_REACH = 8  # frames on either side, within which a gesture has one peak
NEAR_PEAK = 0.9  # the share of that peak from which it is held, and no longer being formed


def decode(
    posteriors: np.ndarray, neutral: tuple[float, float], persistence: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each gesture's activation, (frames, GESTURES), and the confidence in them, (frames,).

    A hidden Markov model finds the gestures. `neutral` holds the posteriors at which the likelihood
    ratio is 1, for a constriction and for a nasal. `persistence` is the probability of staying
    in a state.

    A constriction's posterior also rises while it is only being formed, so it is
    held from its first peak to its last. An activation is 1 where held, and falls to 0 smoothly.
    """
    posteriors = _with_held_nasals(posteriors)
    activation, confidence = np.minimum(_odds(posteriors), 1), np.ones(len(posteriors))
    nasal = (
        _odds(posteriors[:, [NASAL]])
        * NASAL_VOWEL_ODDS ** posteriors[:, [VOWEL]]
        / _odds(neutral[1])
    )
    activation[:, [NASAL]] = _presence(nasal, persistence)
    weighted = 1 - 1 / (1 + PRIOR_ODDS * _odds(posteriors))
    totals = np.column_stack([weighted[:, x].sum(axis=1) for x in RIVALS]).clip(0, 1)
    # Doubt about a consonant's place must not close two places.
    shares = _against_likeliest(ndimage.gaussian_filter1d(totals, CONTEXT, axis=0))
    # A vowel is evidence against every constriction, except that of a rhotic vowel.
    # But where its posterior dips briefly, as at a tap, it counts for less.
    vowel = posteriors[:, VOWEL]
    vowel = (vowel - (ndimage.grey_closing(vowel, PEAK_REACH + 1) - vowel) / 2).clip(0)
    for rivals, total, share in zip(RIVALS, totals.T, shares.T, strict=True):
        pooled = (total * share)[:, None] * _against_likeliest(weighted[:, rivals])
        rhotic = posteriors[:, rivals] * IS_RHOTIC[rivals]
        pooled *= (1 - vowel[:, None] * (1 - rhotic)) ** VOWEL_EXPONENT
        presence = _presence(_odds(pooled) / _odds(neutral[0]), persistence)
        peak = NEAR_PEAK * ndimage.maximum_filter1d(pooled, 2 * PEAK_REACH + 1, axis=0) + 1e-9
        activation[:, rivals] = _between_peaks(np.minimum(_odds(pooled) / _odds(peak), 1), presence)
        sure = _peaks_of_runs(presence.max(axis=1) >= 1, posteriors[:, rivals])
        confidence = np.minimum(confidence, sure)
    return activation, confidence


def confidence_in(gestures: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
    """Each frame's confidence, as `decode` gives it, in `gestures` that were timed from a text."""
    confidence = np.ones(len(gestures), np.float32)
    for rivals in RIVALS:
        is_near = ndimage.maximum_filter1d((gestures[:, rivals] == 1).any(axis=1), 2 * CONTEXT + 1)
        confidence = np.minimum(confidence, _peaks_of_runs(is_near, posteriors[:, rivals]))
    return confidence


def _peaks_of_runs(is_made: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
    """Give each run of `is_made` the peak of its summed posteriors, and every other frame 1."""
    runs, count = ndimage.label(is_made)
    peaks = np.append(1.0, np.zeros(count))
    np.maximum.at(peaks, runs, posteriors.sum(axis=1).clip(0, 1))
    return np.asarray(peaks[runs], np.float32)


def _with_held_nasals(posteriors: np.ndarray) -> np.ndarray:
    """Give each held nasal its likeliest place of articulation."""
    murmur = posteriors[:, NASAL] * (1 - posteriors[:, VOWEL] ** 4)
    runs = ndimage.label(ndimage.gaussian_filter1d(murmur, CONTEXT) > 0.4)[0]
    pooled, is_stop = posteriors.copy(), np.isin(GESTURES, STOPS)
    for (run,) in (x for x in ndimage.find_objects(runs) if len(runs[x]) > HELD_NASAL):
        mean = posteriors[run].mean(axis=0)
        if mean[is_stop].sum() > mean[VOWEL]:
            place = (is_stop * mean * HUMMING_ODDS ** np.equal(GESTURES, "labial_stop")).argmax()
            pooled[run] = 0
            pooled[run, place], pooled[run, NASAL] = mean[place], mean[NASAL]
    return pooled


def _odds(posteriors: np.ndarray | float) -> np.ndarray:
    return np.asarray(posteriors / np.maximum(1 - posteriors, 1e-3))


def _against_likeliest(posteriors: np.ndarray) -> np.ndarray:
    """Each column's posterior as a share of the greatest, raised to RIVAL_EXPONENT."""
    return (posteriors / (posteriors.max(axis=1, keepdims=True) + 1e-9)) ** RIVAL_EXPONENT


def _presence(evidence: np.ndarray, persistence: float) -> np.ndarray:
    """Each column's odds of being on, up to 1, by forward-backward from likelihood ratios."""
    evidence = np.ascontiguousarray(evidence, float)
    past, future = (_odds_from_past(x, persistence) for x in (evidence, evidence[::-1].copy()))
    return np.minimum(past * evidence * future[::-1], 1)


@kernel
def _odds_from_past(evidence: np.ndarray, persistence: float) -> np.ndarray:
    """The forward pass: each frame's odds of being on, from the frames before it."""
    odds, change = np.empty(evidence.shape), 1 - persistence
    for t in range(len(evidence)):
        for n in range(evidence.shape[1]):
            last = odds[t - 1, n] * evidence[t - 1, n] if t else 1.0
            odds[t, n] = (persistence * last + change) / (change * last + persistence)
    return odds


def _between_peaks(nearness: np.ndarray, presence: np.ndarray) -> np.ndarray:
    """A gesture's activation: 1 from its first peak to its last, for as long as it is present."""
    onward, backward = (
        _carried(nearness[::way].astype(float, "C"), presence[::way].copy()) for way in (1, -1)
    )
    return np.minimum(onward, backward[::-1])


@kernel
def _carried(nearness: np.ndarray, presence: np.ndarray) -> np.ndarray:
    """A running maximum of `nearness`, in place, which fades wherever `presence` is below 1."""
    for t in range(len(nearness)):
        for n in range(nearness.shape[1]):
            nearness[t, n] = presence[t, n] * max(nearness[t, n], nearness[t - 1, n] if t else 0.0)
    return nearness


@kernel
def decode_chain(
    costs: np.ndarray,
    offsets: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    left_out: np.ndarray,
) -> np.ndarray:
    """Each frame's state, by Viterbi's search through states that come in a known order.

    State s may take the frames t from first[s] up to stop[s], at costs[offsets[s] + t] each, or
    none at left_out[s].
    """
    frames, states = stop.max(), len(first)
    # For each frame, its first open state, and how far back each one's best path came from.
    lowest, rows = np.empty(frames, np.int64), np.zeros(frames + 1, np.int64)
    steps_back = [np.uint16(0) for _ in range(0)]
    totals, low, best = np.full(states, np.inf), 0, 0
    for t in range(frames):
        lowest[t] = low
        entering, source, least = (np.inf if t else 0.0), 0, np.inf
        for s in range(low, states):
            if first[s] > t:
                break
            before = totals[s]
            totals[s] = min(before, entering) + costs[offsets[s] + t] if t < stop[s] else np.inf
            steps_back.append(np.uint16(0 if before <= entering else s - source))
            if totals[s] < least:
                least, best = totals[s], s
            entering += left_out[s]
            if before <= entering:
                entering, source = before, s
        rows[t + 1] = len(steps_back)
        while low < best and totals[low] == np.inf:
            low += 1
    path, after = np.empty(frames, np.int64), left_out.sum() - left_out.cumsum()
    state = (totals + after).argmin()
    for t in range(frames - 1, -1, -1):
        path[t] = state
        state -= steps_back[rows[t] + state - lowest[t]]
    return path
