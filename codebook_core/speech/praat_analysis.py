"""Praat's own pitch and formant analyses, on the frames of a stretch."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import parselmouth
from parselmouth.praat import call

from codebook_core.speech.observations import FRAME
from codebook_core.speech.recording import WINDOW, Stretch
from codebook_core.speech.resampling import resampled

PEAKS = 5
PITCH_PERIODS = 3  # of the pitch floor, in Praat's window
SILENCE_SHARE = 0.03  # of the loud peaks: Praat's default
PRE_EMPHASIS = 50.0  # Hz


class PitchRange(NamedTuple):
    floor: float  # Hz
    ceiling: float


def describe(ceiling: float | None, rate: float, pitches: PitchRange) -> dict[str, object]:
    """The settings, for a file's record."""
    settings: dict[str, object] = {
        "praat_version": parselmouth.PRAAT_VERSION,
        "time_step_s": FRAME,
        "pitch_floor_hz": pitches.floor,
        "pitch_ceiling_hz": pitches.ceiling,
        "silence_threshold": SILENCE_SHARE,
    }
    if ceiling is not None:
        maximum, count = within_rate(ceiling, rate)
        settings |= {
            "formant_method": "burg",
            "ceiling_hz": maximum,
            "formant_count": count,
            "window_length_s": WINDOW / 2,
            "pre_emphasis_hz": PRE_EMPHASIS,
        }
    return settings


def within_rate(ceiling: float, rate: float) -> tuple[float, float]:
    """The highest frequency and the formants below it: fewer, if the rate cuts the band short."""
    maximum = min(ceiling, 0.475 * rate)  # short of where resampling filters bite
    return maximum, max(round(2 * PEAKS * maximum / ceiling) / 2, 2)


def pitch(
    stretch: Stretch, pitches: PitchRange, ignored: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """F0 in Hz, 0 where unvoiced, and how periodic each frame is, from 0 to 1.

    The frames marked in `ignored` have no say in what counts as silence.
    """
    # Praat centres its frames in the sound, so trim that until they fall on ours.
    spare = len(stretch.samples) / stretch.rate - np.ptp(stretch.times)
    sound = _sound(stretch, (spare - PITCH_PERIODS / pitches.floor - FRAME / 2) / 2 % FRAME)
    # Praat takes silence as a share of the highest sample, which one click would make deafening.
    size = round(FRAME * stretch.rate)
    peaks = (
        np.abs(stretch.samples[: len(stretch.samples) // size * size]).reshape(-1, size).max(axis=1)
    )
    highest = max(peaks.max(), 1e-12)
    if ignored is not None and not ignored.all():
        centres = stretch.start + (np.arange(len(peaks)) + 0.5) * size / stretch.rate
        peaks = peaks[np.interp(centres, stretch.times, ignored) < 1]
    silence = max(SILENCE_SHARE * min(1.5 * np.percentile(peaks, 90) / highest, 1), 1e-5)
    with _on_this_core():
        analysis = sound.to_pitch_ac(
            FRAME, pitches.floor, silence_threshold=silence, pitch_ceiling=pitches.ceiling
        )
    chosen = analysis.selected_array[_nearest(analysis, stretch.times)]
    return chosen["frequency"], chosen["strength"]


def formant_peaks(stretch: Stretch, ceiling: float) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies and bandwidths in Hz, (frames, 5) each, NaN where there are fewer."""
    maximum, count = within_rate(ceiling, stretch.rate)
    sound = _sound(resampled(stretch, 2 * maximum))
    analysis = sound.to_formant_burg(FRAME, count, maximum, WINDOW / 2, PRE_EMPHASIS)
    table = call(analysis, "Down to Table", False, False, 6, False, 3, False, 4, True)
    pairs = call(table, "Down to Matrix").values[_nearest(analysis, stretch.times)]
    pairs = np.pad(pairs, ((0, 0), (0, 2 * PEAKS - pairs.shape[1])), constant_values=np.nan)
    return pairs[:, 0::2], pairs[:, 1::2]


@contextmanager
def _on_this_core() -> Iterator[None]:
    """Praat's pitch starts a thread for each of the host's cores, and has no setting against it."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, allowed & {ctypes.CDLL(None).sched_getcpu()} or allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _sound(stretch: Stretch, trim: float = 0.0) -> parselmouth.Sound:
    cut = round(trim * stretch.rate)
    samples = stretch.samples[cut : len(stretch.samples) - cut]
    return parselmouth.Sound(samples, stretch.rate, stretch.start + cut / stretch.rate)


def _nearest(analysis: parselmouth.Sampled, times: np.ndarray) -> np.ndarray:
    return np.clip(np.rint((times - analysis.x1) / analysis.dx).astype(int), 0, analysis.nx - 1)
