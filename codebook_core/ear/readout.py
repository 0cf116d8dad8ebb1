"""The readout: from the encoder's states to the mouth.

The flesh points are a linear function of the states. A network would also learn its teacher's
errors, and did worse on other speakers. The lips also follow the network's phones, since rounding
is faint in the states.
"""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from scipy import ndimage

from codebook_core.ear.encoder import (
    Memory,
    Phrase,
    blended,
    encode,
    find_phrases,
    phrase_mels,
    read_layers,
    read_phrase,
)
from codebook_core.ear.network import Layers, posteriors
from codebook_core.ear.settings import ANSWERS, LINEAR_ANSWERS
from codebook_core.ear.weights import Weights
from codebook_core.speech.recording import Recording
from codebook_core.tract.flesh import FLESH_MEAN, FLESH_SD, nearest_shapes
from codebook_core.tract.parameters import DIMENSIONS
from codebook_core.workers import parallel_map

# Flesh is smoothed over a share of a phone, and not over a fixed time, or quick speech would seem
# to fall short of its targets.
SMOOTHING = 1.2  # states: the SD at the usual pace
USUAL_PACE = 0.3  # the share of the phones' posteriors that changes from one state to the next
PACE_EXPONENT, PACE_LIMITS = 2.0, (0.85, 2.0)
SHAPE_RIDGE = 0.1  # keeps a parameter that moves little flesh near 0

# A calibrated speaker's own readout: from spectra and the encoder's outputs to `sensors_heard`.
SpeakerReadout = Callable[[np.ndarray, list[np.ndarray]], np.ndarray]


def read_out(layers: Layers, states: np.ndarray) -> np.ndarray:
    """For each state: flesh in SDs and the log of the size, ANSWERS, and the phones' posteriors.

    `layers` are the network's, and then the linear readout's matrix and bias.
    """
    *network, matrix, bias = layers
    answers, phones = posteriors(network, states)
    linear = smoothed(np.hstack([states, sharpened(phones)]) @ matrix, phones) + bias
    return np.hstack([linear, answers, phones])


def sharpened(phones: np.ndarray) -> np.ndarray:
    """Square each posterior's odds, so that an unlikely phone hardly moves the lips."""
    return phones**2 / (phones**2 + (1 - phones) ** 2)


def smoothed(values: np.ndarray, phones: np.ndarray) -> np.ndarray:
    """Smooth a phrase's values in time, less so if its posteriors (n, classes) change fast."""
    speech = 1 - phones[:, :1]  # the first class is the pause
    pace = np.abs(np.diff(phones, axis=0)).sum() / 2 / speech.sum() if speech.any() else USUAL_PACE
    width = SMOOTHING / np.clip(pace / USUAL_PACE, *PACE_LIMITS) ** PACE_EXPONENT
    return np.asarray(ndimage.gaussian_filter1d(values, width, axis=0))


def predict(
    weights: Weights,
    layers: Layers,
    recording: Recording,
    channel: int,
    track: dict[str, np.ndarray],
    speaker_readout: SpeakerReadout | None = None,
) -> dict[str, np.ndarray]:
    """Run the ear on a recording, a phrase at a time.

    Parameters
    ----------
    weights : Weights
        The encoder's.
    layers : Layers
        The readout's.
    recording : Recording
    channel : int
        From 0.
    track : dict[str, ndarray]
        The recording's tracked fields, which say where the phrases are.
    speaker_readout : SpeakerReadout, optional
        A calibration's prediction of its sensors.

    Returns
    -------
    dict[str, ndarray]
        The fields that the ear adds to the track, with a row for each of its frames.
    """
    time = track["time"]
    parts = (read_phrase(recording, channel, phrase) for phrase in find_phrases(track))
    answer = partial(answer_phrase, weights, layers, recording.rate, speaker_readout)
    answers = parallel_map(answer, parts, len(time))
    return ear_fields(layers, answers, time, has_sensors=bool(speaker_readout))


def answer_phrase(
    weights: Weights,
    layers: Layers,
    rate: float,
    speaker_readout: SpeakerReadout | None,
    part: tuple[np.ndarray, Phrase],
    memory: Memory | None = None,
) -> tuple[np.ndarray, Phrase]:
    """From a phrase's samples to the `read_out` of each of its states, and then any sensors."""
    samples, phrase = part
    mels = phrase_mels(samples, rate, phrase)
    outputs = encode(weights, mels, memory)
    own = [speaker_readout(mels, outputs)] if speaker_readout else []
    return np.hstack([read_out(layers, read_layers(outputs)), *own]), phrase


def ear_fields(
    layers: Layers,
    phrases: Iterable[tuple[np.ndarray, Phrase]],
    time: np.ndarray,
    *,
    has_sensors: bool = False,
) -> dict[str, np.ndarray]:
    """A track's fields at these times, from each phrase's `read_out`.

    Far from any voice there is no gesture, phone or confidence, and the flesh is at its mean.
    """
    widths = [len(layers[-1]), len(ANSWERS), len(layers[-3]) - len(ANSWERS)]
    ends = np.cumsum([*widths, len(FLESH_SD) * has_sensors])
    linear, answers, phones, sensors = np.hsplit(blended(phrases, ends[-1], time), ends[:-1])
    flesh = FLESH_MEAN + FLESH_SD * linear[:, : len(FLESH_SD)]
    shapes = nearest_shapes(flesh, FLESH_SD**-2, np.full(DIMENSIONS, SHAPE_RIDGE))
    fields = {
        "ear_flesh": flesh.astype(np.float32).round(3),
        "ear": np.hstack([shapes, answers], dtype=np.float32).round(4),
        "ear_size": np.exp(linear[:, LINEAR_ANSWERS - 1 :]).round(4).ravel(),
        # First rounded to float16's least step, since converting is very slow where it underflows.
        "ear_phones": (np.rint(phones * 2**24) / 2**24).astype(np.float16),
        "sensors_heard": sensors.round(3),
    }
    # Older ears give no size or no phones.
    return {name: x for name, x in fields.items() if x.size}
