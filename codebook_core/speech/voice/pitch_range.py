"""The range in which a speaker's pitch is sought."""

from collections.abc import Iterable

import numpy as np

from codebook_core.speech import praat_analysis
from codebook_core.speech.constants import TrackingConstants
from codebook_core.speech.praat_analysis import PitchRange
from codebook_core.speech.recording import Stretch
from codebook_core.speech.settings import LOWEST_FLOOR, TrackSettings

USUAL = PitchRange(75.0, 600.0)  # Hz: Praat's default, which is only ever widened
WIDEST = PitchRange(40.0, 1500.0)  # Hz: from below a deep bass to above a soprano's top note
STEP = 5.0  # Hz


def choose_range(excerpts: Iterable[Stretch], settings: TrackSettings) -> PitchRange:
    """From a first look at some loud excerpts, except where the settings say."""
    floor, ceiling, tuned = settings.pitch_floor, settings.pitch_ceiling, settings.tracking
    if floor is None or ceiling is None:
        heard = _range_heard(excerpts, tuned)
        floor = floor or max(min(heard.floor, (ceiling or np.inf) / 2), LOWEST_FLOOR)
        ceiling = ceiling or max(heard.ceiling, 2 * floor)
    return PitchRange(floor, ceiling)


def usual_pitch(
    pitch: np.ndarray, weight: np.ndarray, drone: np.ndarray, tuned: TrackingConstants
) -> float:
    """The median of the trusted frames, less any that took their pitch from a hum. 0 if none."""
    own, hum = pitch[(weight > 0) & (pitch > 0)], pitch[drone & (pitch > 0)]
    if len(hum):
        apart = own[np.abs(own / np.median(hum) - 1) > tuned.near_hum_pitch]
        own = apart if len(apart) >= tuned.fewest_pitch_frames else own
    return float(np.median(own)) if len(own) else 0.0


def _range_heard(excerpts: Iterable[Stretch], tuned: TrackingConstants) -> PitchRange:
    found = [praat_analysis.pitch(excerpt, WIDEST) for excerpt in excerpts]
    pitch, periodicity = np.hstack([np.empty((2, 0)), *found])
    voiced = pitch[pitch > 0]
    clear = pitch[(pitch > 0) & (periodicity > tuned.headroom_periodicity)]
    floor, ceiling = USUAL
    if len(voiced) >= tuned.fewest_pitch_frames:
        floor = np.clip(tuned.pitch_floor_share * np.median(voiced), WIDEST.floor, floor)
    if len(clear) >= tuned.fewest_pitch_frames:
        ceiling = np.clip(tuned.pitch_headroom * np.percentile(clear, 75), ceiling, WIDEST.ceiling)
    return PitchRange(STEP * round(floor / STEP), STEP * round(ceiling / STEP))
