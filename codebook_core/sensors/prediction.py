"""A calibrated speaker's sensors, predicted from their sound.

One speaker's sensors follow fine detail of their voice, which an ear for everyone must ignore. So a
calibration reads all three of the encoder's layers, and the spectrum under them.
"""

from math import ceil

import numpy as np
from scipy.fft import dct
from scipy.ndimage import gaussian_filter1d

from codebook_core.ear import encoder
from codebook_core.ear.settings import SPEAKER_FEATURES, TINY
from codebook_core.ear.weights import Weights
from codebook_core.inversion.terms import ExpectedFlesh
from codebook_core.sensors.calibration import (
    VOICE_COEFFICIENTS,
    VOICE_ORDERS,
    Calibration,
    in_pause,
)
from codebook_core.sensors.placement import Placement
from codebook_core.speech.recording import Recording
from codebook_core.tract.flesh import FleshModel
from codebook_core.tract.vowels import REST
from codebook_core.trajectory import Columns

# A speaker file's weights are for features made with these.
STATE_SMOOTHING = 0.024  # s: flesh moves more slowly than sound changes
MEL_EMPHASIS = 3.0  # which gives the spectrum about half a layer's variance
WORDING_PARTS = 6
VOICE_FRAMES = 300  # of a recording, evenly chosen, by which its voice is judged


def speaker_states(mels: np.ndarray, outputs: list[np.ndarray]) -> np.ndarray:
    """Return (states, SPEAKER_FEATURES), from a phrase's spectra and the encoder's outputs."""
    states = np.hstack([*map(encoder.standardised, outputs), MEL_EMPHASIS * mels[::2]])
    return gaussian_filter1d(states, STATE_SMOOTHING / encoder.STATE_STEP, axis=0, mode="nearest")


def speaker_features(
    weights: Weights, recording: Recording, channel: int, fields: dict[str, np.ndarray], rows: slice
) -> np.ndarray:
    """Return `speaker_states` at those `rows` of a track, and 0 far from any voice."""

    def answer(found: encoder.Phrase) -> tuple[np.ndarray, encoder.Phrase]:
        samples, phrase = encoder.read_phrase(recording, channel, found)
        mels = encoder.phrase_mels(samples, recording.rate, phrase)
        return speaker_states(mels, encoder.encode(weights, mels)), phrase

    phrases = encoder.find_phrases(fields)
    return encoder.blended(map(answer, phrases), SPEAKER_FEATURES, fields["time"][rows])


def wording(features: np.ndarray) -> np.ndarray:
    """Return a fingerprint of an utterance's words, by which repeats are recognised.

    It is the encoder's last layer, summed over each of several equal parts of the speech.
    """
    last = features[:, 2 * TINY.width : 3 * TINY.width].astype(np.float32)
    parts = np.array_split(last - last.mean(axis=0), WORDING_PARTS)
    return np.concatenate([part.sum(axis=0) for part in parts])


def voiced_cepstra(recording: Recording, channel: int, fields: dict[str, np.ndarray]) -> np.ndarray:
    """Return mel cepstra, (frames, VOICE_COEFFICIENTS), of frames that have a weight."""
    times, size = fields["time"][fields["weight"] > 0], round(encoder.WINDOW * recording.rate)
    if not len(times):
        return np.empty((0, VOICE_COEFFICIENTS))
    starts = np.rint(times[:: ceil(len(times) / VOICE_FRAMES)] * recording.rate - size / 2)
    windows = np.concatenate([recording.centred(x, x + size, channel) for x in map(int, starts)])
    centres = (size * np.arange(len(starts)) + size // 2) / recording.rate
    mels = encoder.levelled_mels(encoder.power_spectra(windows, recording.rate, centres))
    return np.asarray(dct(mels, norm="ortho")[:, VOICE_ORDERS])


def speaker_readout(
    calibration: Calibration, mels: np.ndarray, outputs: list[np.ndarray]
) -> np.ndarray:
    """Return the correction that depends on the sound. A track keeps it as `sensors_heard`."""
    return np.asarray((speaker_states(mels, outputs) - calibration.centre) @ calibration.weights)


def uncalibrated_sensors(placement: Placement, ear_flesh: np.ndarray) -> np.ndarray:
    """Move the ear's flesh points to where this speaker's sensors are, as (rows, 12)."""
    neutral = np.zeros((1, len(REST)))
    shift = placement.flesh_model.predict(neutral) - FleshModel(placement.speaker).predict(neutral)
    flesh = placement.speaker.place(ear_flesh.astype(float).reshape(-1, 6, 2))
    return placement.to_sensors(flesh + shift.reshape(6, 2)).reshape(-1, 12)


def calibrated_flesh(calibration: Calibration, fields: Columns) -> ExpectedFlesh:
    """Return the flesh points that the cost is to expect: the predicted sensors."""
    position = calibration.placement.to_head(_sensors(calibration, fields).reshape(-1, 6, 2))
    position = position.reshape(-1, 12)
    return ExpectedFlesh(position, np.ones_like(position), calibration.placement.flesh_model)


def calibrated_fields(
    calibration: Calibration, track: Columns, found: Columns, rows: slice = slice(None)
) -> Columns:
    """Return the flesh points to report, with their margins.

    They are the predicted sensors, or the model's own points where no sensor was measured. `found`
    is the inversion of these `rows` of the track.
    """
    margins = calibration.margins[in_pause(track["time"], track["weight"])[rows].astype(int)]
    modelled = calibration.placement.sensors_of(np.hstack([found["shapes"], found["additions"]]))
    is_measured = np.isfinite(margins)
    points = np.where(is_measured, _sensors(calibration, track)[rows], modelled.reshape(-1, 12))
    margins = np.where(is_measured, margins, found["flesh_margins"])
    return {"flesh_points": points.astype(np.float32), "flesh_margins": margins.astype(np.float32)}


def _sensors(calibration: Calibration, fields: Columns) -> np.ndarray:
    base = uncalibrated_sensors(calibration.placement, fields["ear_flesh"])
    return calibration.sensors(base, fields["sensors_heard"])
