"""What an ear makes of a recording, frame by frame."""

from collections.abc import Iterable

import numpy as np

from codebook_core.ear.features import Phrase, find_phrases, phrase_states, read_phrase
from codebook_core.ear.readout import Layers, chances, read_out
from codebook_core.ear.settings import EAR_COLUMNS
from codebook_core.ear.weights import Weights
from codebook_core.speech.recording import Recording
from codebook_core.spreading import spread


def hear(
    weights: Weights,
    layers: Layers,
    recording: Recording,
    channel: int,
    time: np.ndarray,
    weight: np.ndarray,
) -> np.ndarray:
    """(frames, EAR_COLUMNS). Far from any voice it is all 0: no gesture, and no confidence."""

    def answer(part: tuple[np.ndarray, float, Phrase]) -> np.ndarray:
        shapes, odds = read_out(layers, phrase_states(weights, *part))
        return np.hstack([shapes, chances(odds)])

    phrases = list(find_phrases(time, weight))
    parts = ((read_phrase(recording, channel, x), recording.rate, x) for x in phrases)
    return blended(spread(answer, parts, len(time)), len(EAR_COLUMNS), phrases, time).round(4)


def blended(
    answers: Iterable[np.ndarray], width: int, phrases: Iterable[Phrase], time: np.ndarray
) -> np.ndarray:
    """Each phrase's answers (states, width), at these times. Outside all phrases they are 0."""
    sums, shares = np.zeros((len(time), width), np.float32), np.zeros((len(time), 1))
    for answer, phrase in zip(answers, phrases, strict=True):
        rows = slice(*np.searchsorted(time, phrase.heard))
        # Phrases that overlap fade into each other.
        share = np.minimum(time[rows] - phrase.heard[0], phrase.heard[1] - time[rows])[:, None] ** 2
        own, at = phrase.times(), time[rows]
        sums[rows] += share * np.column_stack([np.interp(at, own, x) for x in answer.T])
        shares[rows] += share
    sums /= np.maximum(shares, 1e-12)
    return sums
