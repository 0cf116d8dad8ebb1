"""Pitch, by Praat's autocorrelation method, in a range that suits the speaker."""

import ctypes
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import parselmouth

from codebook_core.speech.estimates import USUAL_RANGE, PitchRange
from codebook_core.speech.observations import FRAME
from codebook_core.speech.recording import AudioSegment
from codebook_core.speech.settings import LOWEST_FLOOR, TrackSettings

PITCH_PERIODS = 3  # of the pitch floor, in Praat's window
SILENCE_SHARE = 0.03  # of the loud peaks: Praat's default
RANGE_STEP = 5.0  # Hz


PITCH_FLOOR_SHARE = 0.75  # the pitch floor, as a share of the median pitch
PITCH_HEADROOM = 1.75  # the pitch ceiling, as a multiple of the upper quartile
HEADROOM_PERIODICITY = 0.85  # of frames that may raise that ceiling; a ringing formant has less
FEWEST_PITCH_FRAMES = 5  # the least number of voiced frames from which pitch is judged
NEAR_HUM_PITCH = 0.1  # a pitch within this share of a hum's is taken to be the hum's


def track_pitch(
    segment: AudioSegment, pitches: PitchRange, ignored: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """F0 in Hz, 0 where unvoiced, and how periodic each frame is, from 0 to 1.

    The frames marked in `ignored` have no say in what counts as silence.
    """
    # Praat centres its frames in the sound, so trim that until they fall on ours.
    spare = len(segment.samples) / segment.rate - np.ptp(segment.times)
    cut = round((spare - PITCH_PERIODS / pitches.floor - FRAME / 2) / 2 % FRAME * segment.rate)
    samples = segment.samples[cut : len(segment.samples) - cut]
    sound = parselmouth.Sound(samples, segment.rate, segment.start + cut / segment.rate)
    # Praat takes silence as a share of the highest sample, which one click would make deafening.
    size = round(FRAME * segment.rate)
    peaks = (
        np.abs(segment.samples[: len(segment.samples) // size * size]).reshape(-1, size).max(axis=1)
    )
    highest = max(float(peaks.max()), 1e-12)
    if ignored is not None and not ignored.all():
        centres = segment.start + (np.arange(len(peaks)) + 0.5) * size / segment.rate
        peaks = peaks[np.interp(centres, segment.times, ignored) < 1]
    silence = max(SILENCE_SHARE * min(1.5 * np.percentile(peaks, 90) / highest, 1), 1e-5)
    with _on_this_core():
        analysis = sound.to_pitch_ac(
            FRAME, pitches.floor, silence_threshold=silence, pitch_ceiling=pitches.ceiling
        )
    nearest = np.rint((segment.times - analysis.x1) / analysis.dx).astype(int)
    chosen = analysis.selected_array.take(nearest, mode="clip")
    return chosen["frequency"], chosen["strength"]


@contextmanager
def _on_this_core() -> Iterator[None]:
    """Hold this thread to one core, since Praat would start a thread on each of the host's."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, allowed & {ctypes.pythonapi.sched_getcpu()} or allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


WIDEST_RANGE = PitchRange(40.0, 1500.0)  # Hz: from below a deep bass to above a soprano's top note


def choose_pitch_range(excerpts: Iterable[AudioSegment], settings: TrackSettings) -> PitchRange:
    """Choose the pitch floor and ceiling from some loud excerpts, unless the settings give them."""
    floor, ceiling = settings.pitch_floor, settings.pitch_ceiling
    if floor is None or ceiling is None:
        valid = _observed_range(excerpts)
        floor = floor or max(min(valid.floor, (ceiling or np.inf) / 2), LOWEST_FLOOR)
        ceiling = ceiling or max(valid.ceiling, 2 * floor)
    return PitchRange(floor, ceiling)


def usual_pitch(pitch: np.ndarray, weight: np.ndarray, tonal: np.ndarray) -> float:
    """The median of the valid frames, less any that took their pitch from a hum. 0 if none."""
    own, hum = pitch[(weight > 0) & (pitch > 0)], pitch[tonal & (pitch > 0)]
    if len(hum):
        apart = own[np.abs(own / np.median(hum) - 1) > NEAR_HUM_PITCH]
        own = apart if len(apart) >= FEWEST_PITCH_FRAMES else own
    return float(np.median(own)) if len(own) else 0.0


def _observed_range(excerpts: Iterable[AudioSegment]) -> PitchRange:
    found = [track_pitch(excerpt, WIDEST_RANGE) for excerpt in excerpts]
    hz, periodicity = np.hstack([np.empty((2, 0)), *found])
    voiced = hz[hz > 0]
    clear = hz[(hz > 0) & (periodicity > HEADROOM_PERIODICITY)]
    floor, ceiling = USUAL_RANGE
    if len(voiced) >= FEWEST_PITCH_FRAMES:
        floor = np.clip(PITCH_FLOOR_SHARE * np.median(voiced), WIDEST_RANGE.floor, floor)
    if len(clear) >= FEWEST_PITCH_FRAMES:
        ceiling = np.clip(PITCH_HEADROOM * np.percentile(clear, 75), ceiling, WIDEST_RANGE.ceiling)
    return PitchRange(
        RANGE_STEP * round(floor / RANGE_STEP), RANGE_STEP * round(ceiling / RANGE_STEP)
    )
