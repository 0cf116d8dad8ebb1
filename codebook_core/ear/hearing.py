"""What an ear makes of a recording, frame by frame."""

import numpy as np

from codebook_core.ear.features import find_phrases, phrase_states, read_phrase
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
    sums, shares = np.zeros((len(time), len(EAR_COLUMNS)), np.float32), np.zeros((len(time), 1))
    for phrase in find_phrases(time, weight):
        samples = read_phrase(recording, channel, phrase)
        shapes, odds = read_out(layers, phrase_states(weights, samples, recording.rate, phrase))
        rows = slice(*np.searchsorted(time, phrase.heard))
        # Phrases that overlap fade into each other.
        share = np.minimum(time[rows] - phrase.heard[0], phrase.heard[1] - time[rows])[:, None] ** 2
        answers = np.hstack([shapes, chances(odds)])
        answers = np.column_stack([np.interp(time[rows], phrase.times(), x) for x in answers.T])
        sums[rows] += share * answers
        shares[rows] += share
    return (sums / np.maximum(shares, 1e-12)).round(4).astype(np.float32)
