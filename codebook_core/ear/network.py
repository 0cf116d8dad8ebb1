"""The ear's network: convolutions along time, from the encoder's states to phones and gestures."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from codebook_core.ear.settings import ANSWERS, CONTEXTS

REACH = 4  # states on either side that an answer depends on, which is 80 ms
f32 = np.float32

Layers = list[np.ndarray]  # a matrix and a bias for each layer, in turn
Dropout = Callable[[np.ndarray], np.ndarray]


class Batch(NamedTuple):
    """Runs of states, and what is to be said of all but REACH at either end of each."""

    states: np.ndarray  # (runs, n + 2 REACH, features)
    answers: np.ndarray  # (runs, n, ANSWERS), from 0 to 1. A NaN teaches nothing
    phones: np.ndarray  # (runs, n): each one's class. A negative one teaches nothing


def posteriors(network: Layers, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For states (n, features): the answers (n, ANSWERS), and the phones (n, classes or none)."""
    padded = np.pad(states, ((REACH, REACH), (0, 0)), "edge")
    return _probabilities(_forward(network, padded[None])[1][-1][0])


def _probabilities(log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    answers, phones = np.split(log_odds, [len(ANSWERS)], axis=-1)
    return 0.5 + 0.5 * np.tanh(answers / 2), softmax(phones, axis=-1) if phones.size else phones


def _forward(
    network: Layers, states: np.ndarray, drop: Dropout = lambda x: x
) -> tuple[Layers, Layers]:
    """Each layer's input, with its context side by side, and its output. The last are log odds."""
    inputs, outputs, contexts = [], [states], CONTEXTS[len(network) // 2]
    for depth, offsets in enumerate(contexts):
        taps = [outputs[-1][:, x] for x in _taps(offsets, outputs[-1].shape[1])]
        inputs.append(np.concatenate(taps, axis=2) if len(taps) > 1 else taps[0])
        y = _rows(inputs[-1]) @ network[2 * depth] + network[2 * depth + 1]
        y = y.reshape(*inputs[-1].shape[:2], -1)
        outputs.append(y if depth == len(contexts) - 1 else drop(np.maximum(y, 0, out=y)))
    return inputs, outputs[1:]


def _taps(offsets: tuple[int, ...], length: int) -> list[slice]:
    """For each offset, the states that lie so far from those which have their whole context."""
    return [slice(x - offsets[0], length + x - offsets[-1]) for x in offsets]


def entropy_gradients(
    network: Layers, batch: Batch, drop: Dropout = lambda x: x, kept: float = 1
) -> Layers:
    """The gradient of a state's mean cross-entropy along each array, by back-propagation.

    `drop` keeps the share `kept` of the units.
    """
    inputs, outputs = _forward(network, batch.states, drop)
    answers, phones = _probabilities(outputs[-1])
    wanted = batch.phones[..., None]
    on_phones = (phones - (np.arange(phones.shape[2]) == wanted)) * (wanted >= 0)
    back = np.concatenate([np.nan_to_num(answers - batch.answers), on_phones], axis=2, dtype=f32)
    back /= batch.phones.size
    gradients: Layers = []
    for depth, offsets in reversed(list(enumerate(CONTEXTS[len(network) // 2]))):
        gradients[:0] = _rows(inputs[depth]).T @ _rows(back), _rows(back).sum(axis=0)
        if depth:
            below = outputs[depth - 1]
            on_input = (_rows(back) @ network[2 * depth].T).reshape(*back.shape[:2], -1)
            back, parts = np.zeros_like(below), np.split(on_input, len(offsets), axis=2)
            for tap, part in zip(_taps(offsets, below.shape[1]), parts, strict=True):
                back[:, tap] += part
            back *= (below > 0) * f32(1 / kept)
    return gradients


def _rows(runs: np.ndarray) -> np.ndarray:
    """(runs, n, width) as one matrix, which is quicker to multiply."""
    return runs.reshape(-1, runs.shape[2])
