"""What an ear makes of a recording, frame by frame."""

from collections.abc import Callable, Iterable

import numpy as np

from codebook_core.ear.features import Phrase, find_phrases, phrase_states, read_phrase
from codebook_core.ear.readout import Layers, chances, read_out
from codebook_core.ear.settings import EAR_COLUMNS
from codebook_core.ear.weights import Weights
from codebook_core.speech.recording import Recording


def hear(
    weights: Weights,
    layers: Layers,
    recording: Recording,
    channel: int,
    time: np.ndarray,
    weight: np.ndarray,
) -> np.ndarray:
    """(frames, EAR_COLUMNS). Far from any voice it is all 0: no gesture, and no confidence."""

    def answer(phrase: Phrase) -> np.ndarray:
        samples = read_phrase(recording, channel, phrase)
        shapes, odds = read_out(layers, phrase_states(weights, samples, recording.rate, phrase))
        return np.hstack([shapes, chances(odds)])

    return blended(answer, len(EAR_COLUMNS), find_phrases(time, weight), time).round(4)


def blended(
    answer: Callable[[Phrase], np.ndarray], width: int, phrases: Iterable[Phrase], time: np.ndarray
) -> np.ndarray:
    """Each phrase's answers (states, width), at these times. Outside all phrases they are 0."""
    sums, shares = np.zeros((len(time), width), np.float32), np.zeros((len(time), 1))
    for phrase in phrases:
        rows = slice(*np.searchsorted(time, phrase.heard))
        # Phrases that overlap fade into each other.
        share = np.minimum(time[rows] - phrase.heard[0], phrase.heard[1] - time[rows])[:, None] ** 2
        own, at = phrase.times(), time[rows]
        sums[rows] += share * np.column_stack([np.interp(at, own, x) for x in answer(phrase).T])
        shares[rows] += share
    sums /= np.maximum(shares, 1e-12)
    return sums
