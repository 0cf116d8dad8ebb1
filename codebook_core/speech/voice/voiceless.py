"""Refuse, by name, a recording whose few voiced frames are no voice."""

import numpy as np
from scipy import ndimage

from codebook_core.errors import InputError
from codebook_core.speech.constants import TrackingConstants
from codebook_core.speech.weights import Voicing, above_the_room, loud_frames


def check_voice(
    voicing: Voicing,
    time: np.ndarray,
    weight: np.ndarray,
    drone: np.ndarray,
    pulsed: np.ndarray,
    tuned: TrackingConstants,
) -> None:
    """Plain noise with no voiced frame passes, since it has nothing that could mislead."""
    loud, trusted = loud_frames(voicing.middle, drone, tuned), weight > 0
    syllables = loud & (above_the_room(voicing, time, tuned) > tuned.syllable_level)
    spoken = syllables.sum() >= tuned.fewest_syllable_frames and (
        max((voicing.middle - x)[syllables].std() for x in (voicing.low, voicing.high))
        > tuned.syllable_variety
    )
    if drone.any():
        louder = voicing.middle > np.percentile(voicing.middle[drone], 90) + tuned.louder_than_drone
        only_edges = trusted.sum() <= tuned.drone_stray_frames and not (trusted & louder).any()
        if only_edges and not spoken and louder.sum() < tuned.fewest_syllable_frames:
            raise InputError("it has no speech, only a steady hum, buzz or tone")
    judged = syllables if spoken else loud
    if (spoken or trusted.any()) and not _has_voice(voicing, pulsed, judged, tuned):
        raise InputError(
            "it has no voiced speech, only whisper or noise, from which formants cannot be trusted"
        )


def _has_voice(
    voicing: Voicing, pulsed: np.ndarray, loud: np.ndarray, tuned: TrackingConstants
) -> bool:
    pitch, clear = voicing.pitch, voicing.periodicity > tuned.voice_periodicity
    smooth = np.abs(np.diff(pitch, prepend=0)) < tuned.sustained_pitch_step * pitch
    sustained = ndimage.binary_opening(
        smooth & (clear | (pitch < tuned.lowest_whisper_ring)),
        np.ones(tuned.sustained_pitch_frames),
    )
    return bool(
        sustained[loud].mean() > tuned.voice_sustained_share
        or (clear & (pitch > 0))[loud].mean() > tuned.voice_clear_share
        or pulsed[loud].mean() > tuned.voice_pulsed_share
    )
