"""What an ear makes of a recording, frame by frame."""

from collections.abc import Callable, Iterable

import numpy as np

from codebook_core.ear.encoder import encode
from codebook_core.ear.features import Phrase, find_phrases, phrase_mels, read_layers, read_phrase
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
    more: Callable[[np.ndarray, list[np.ndarray]], np.ndarray] | None = None,
    more_columns: int = 0,
) -> np.ndarray:
    """(frames, EAR_COLUMNS). Far from any voice it is all 0: no gesture, and no confidence.

    `more` makes `more_columns` further ones from a phrase's spectra and the encoder's outputs.
    """

    def answer(part: tuple[np.ndarray, float, Phrase]) -> np.ndarray:
        mels = phrase_mels(*part)
        outputs = encode(weights, mels)
        shapes, odds = read_out(layers, read_layers(outputs))
        return np.hstack([shapes, chances(odds), *([more(mels, outputs)] if more else [])])

    phrases = list(find_phrases(time, weight))
    parts = ((read_phrase(recording, channel, x), recording.rate, x) for x in phrases)
    width = len(EAR_COLUMNS) + more_columns
    return blended(spread(answer, parts, len(time)), width, phrases, time).round(4)


def blended(
    answers: Iterable[np.ndarray], width: int, phrases: Iterable[Phrase], time: np.ndarray
) -> np.ndarray:
    """Each phrase's answers (states, width), at these times. Outside all phrases they are 0."""
    sums, shares = np.zeros((len(time), width), np.float32), np.zeros((len(time), 1))
    for answer, phrase in zip(answers, phrases, strict=True):
        rows = slice(*np.searchsorted(time, [phrase.start, phrase.end]))
        own, at = phrase.times(), time[rows]
        # Phrases that overlap fade into each other.
        share = np.minimum(at - phrase.start, phrase.end - at)[:, None] ** 2
        sums[rows] += share * np.column_stack([np.interp(at, own, x) for x in answer.T])
        shares[rows] += share
    sums /= np.maximum(shares, 1e-12)
    return sums
