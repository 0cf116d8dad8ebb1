"""Refuse, by name, a recording whose few voiced frames are no voice."""

import numpy as np
from scipy import ndimage

from codebook_core.errors import InputError
from codebook_core.speech.weights import Voicing, above_the_room, loud_frames

STRAY_FRAMES = 10  # no more than this, and no louder than a drone, are only its edges
LOUDER = 6.0  # dB
SYLLABLE = 12.0  # dB above the room
FEWEST_SYLLABLE_FRAMES = 20
VARIETY = 3.0  # dB: the SD of the spectrum's slope, which is less in bursts of one noise
# A whisper's F1 rings, and Praat can take that for a pitch. But it is high, faint and fitful.
CLEAR = 0.7  # periodicity
LOWEST_RINGING = 250.0  # Hz
SMOOTH, SUSTAINED_FRAMES = 0.05, 6  # a voice's pitch changes by less than this share, this long
# The shares of the loud frames, any one of which shows a voice.
SUSTAINED_SHARE, CLEAR_SHARE, PULSED_SHARE = 0.05, 0.35, 0.3


def check_voice(
    voicing: Voicing, time: np.ndarray, weight: np.ndarray, drone: np.ndarray, pulsed: np.ndarray
) -> None:
    """Plain noise with no voiced frame passes, since it has nothing that could mislead."""
    loud, trusted = loud_frames(voicing.middle, drone), weight > 0
    syllables = loud & (above_the_room(voicing, time) > SYLLABLE)
    spoken = syllables.sum() >= FEWEST_SYLLABLE_FRAMES and (
        max((voicing.middle - x)[syllables].std() for x in (voicing.low, voicing.high)) > VARIETY
    )
    if drone.any():
        louder = voicing.middle > np.percentile(voicing.middle[drone], 90) + LOUDER
        only_edges = trusted.sum() <= STRAY_FRAMES and not (trusted & louder).any()
        if only_edges and not spoken and louder.sum() < FEWEST_SYLLABLE_FRAMES:
            raise InputError("it has no speech, only a steady hum, buzz or tone")
    if (spoken or trusted.any()) and not _has_voice(voicing, pulsed, syllables if spoken else loud):
        raise InputError(
            "it has no voiced speech, only whisper or noise, from which formants cannot be trusted"
        )


def _has_voice(voicing: Voicing, pulsed: np.ndarray, loud: np.ndarray) -> bool:
    pitch, clear = voicing.pitch, voicing.periodicity > CLEAR
    smooth = np.abs(np.diff(pitch, prepend=0)) < SMOOTH * pitch
    sustained = ndimage.binary_opening(
        smooth & (clear | (pitch < LOWEST_RINGING)), np.ones(SUSTAINED_FRAMES)
    )
    return bool(
        sustained[loud].mean() > SUSTAINED_SHARE
        or (clear & (pitch > 0))[loud].mean() > CLEAR_SHARE
        or pulsed[loud].mean() > PULSED_SHARE
    )
