"""The trust w(t) in each frame, which makes k vary in time."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from codebook_core.speech.constants import TrackingConstants
from codebook_core.speech.observations import FRAME, ramp


@dataclass(frozen=True)
class Voicing:
    """What a recording shows of each frame, apart from its formants."""

    pitch: np.ndarray  # Hz, 0 where unvoiced
    periodicity: np.ndarray  # 0 to 1
    low: np.ndarray  # dB up to 3 kHz
    middle: np.ndarray  # dB from 300 Hz to 3 kHz, where nasal murmur and voice bars are weak
    high: np.ndarray  # dB from 3.5 to 8 kHz


def loud_frames(middle: np.ndarray, drone: np.ndarray, tuned: TrackingConstants) -> np.ndarray:
    """Which frames are loud where formants lie, and so mostly vowels."""
    if drone.all():
        return ~drone
    return ~drone & (middle > np.percentile(middle[~drone], 98) - tuned.vowel_level_range)


def above_the_room(voicing: Voicing, time: np.ndarray, tuned: TrackingConstants) -> np.ndarray:
    """dB above the quietest unvoiced frame nearby, and infinite where there is none."""
    unvoiced = np.where(voicing.pitch > 0, -np.inf, -voicing.middle)
    quietest = -_greatest_nearby(unvoiced, time, tuned.nearby_speech / 2)
    return np.where(np.isfinite(quietest), voicing.middle - quietest, np.inf)


def recording_weights(
    voicing: Voicing, time: np.ndarray, drone: np.ndarray, tuned: TrackingConstants
) -> np.ndarray:
    """0 for silent and unvoiced frames; else it rises with loudness and signal-to-noise ratio."""
    voiced = voicing.pitch > 0
    if not voiced.any():
        return np.zeros(len(time))
    above_noise = ramp(above_the_room(voicing, time, tuned), *tuned.trust_above_noise)
    above_noise *= _clear_of_hum(voicing.middle, drone, tuned)
    loudness = ramp(relative_level(voicing.middle, time, voiced, tuned), tuned.quietest_trusted, 0)
    # Periodicity is the signal-to-noise ratio within the frame, and needs no pause to show it.
    return voiced * loudness * above_noise * ramp(voicing.periodicity, *tuned.trust_periodicity)


def sibilance(voicing: Voicing, tuned: TrackingConstants) -> np.ndarray:
    """1 where hiss above 3.5 kHz outweighs the rest, and is not just the room's."""
    voiced = voicing.pitch > 0
    if not voiced.any():
        return np.zeros(len(voiced))
    vowels, room = np.percentile(voicing.low[voiced], 90), np.percentile(voicing.high, 10)
    floor = max(vowels - tuned.faintest_hiss, room + tuned.hiss_above_room)
    audible = ramp(voicing.high, floor, floor + tuned.full_hiss)
    return ramp(voicing.high - voicing.low, *tuned.hiss_balance) * audible


def degree_of_voicing(
    voicing: Voicing, time: np.ndarray, usual_pitch: float, tuned: TrackingConstants
) -> np.ndarray:
    """From 0 for no voice to 1 for a clear one. A rough voice has about a half."""
    degree = ramp(voicing.periodicity, *tuned.voicing_periodicity) * (voicing.pitch > 0)
    # One resonance of a hiss or a burst can pass for a high pitch.
    degree[(voicing.pitch > tuned.whistle_pitch * usual_pitch) & (degree < 1)] = 0
    # The pitch is lost where the folds start, stop or creak, though the sound is still a vowel's.
    nearby = _greatest_nearby(
        np.where(degree > 0, voicing.low, -np.inf), time, tuned.rough_voice_reach
    )
    rough = np.isfinite(nearby) & (voicing.low > nearby - tuned.rough_voice_level)
    rough &= voicing.low > voicing.high + tuned.rough_voice_balance
    return np.maximum(degree, 0.5 * rough)


def relative_level(
    level: np.ndarray, time: np.ndarray, speech: np.ndarray, tuned: TrackingConstants
) -> np.ndarray:
    """dB against the loud speech nearby, so that a quieter turn is not written off."""
    loud = np.percentile(level[speech], 95)
    nearby = _greatest_nearby(np.where(speech, level, -np.inf), time, tuned.nearby_speech)
    # The very loudest frame lies about 2 dB above the loud ones.
    return level - np.clip(nearby - 2, loud - tuned.quietest_turn, loud)


def _clear_of_hum(level: np.ndarray, drone: np.ndarray, tuned: TrackingConstants) -> np.ndarray:
    """A hum that runs on under the speech lends its own pitch and peaks to the quieter frames."""
    if not drone.any():
        return np.ones(len(level))
    least, usual = np.percentile(level[drone], [5, 50])
    if np.percentile(level[~drone], 5) < least - tuned.hum_swing / 2:
        return np.ones(len(level))
    return ramp(level - min(usual, least + tuned.hum_swing), *tuned.trust_above_hum)


def _greatest_nearby(values: np.ndarray, time: np.ndarray, reach: float) -> np.ndarray:
    steps = np.diff(time)[np.diff(time) > 0]
    step = np.median(steps) if len(steps) else FRAME
    size = min(2 * round(reach / step) + 1, 2 * len(values) + 1)
    return ndimage.maximum_filter1d(values, size, mode="nearest")
