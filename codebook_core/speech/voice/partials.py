"""Tell a steady sound by its partials: a machine's drone, a held vowel, or neither."""

from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import fft, ndimage

from codebook_core.speech.constants import TrackingConstants
from codebook_core.speech.observations import FRAME
from codebook_core.speech.recording import Stretch

WINDOW = 0.2  # s
HIGHEST = 5500.0  # Hz
MAINS = (50.0, 60.0)  # Hz
FEWEST_HARMONICS = 3
IN_TUNE = 0.003  # as a share: how exactly that window gives a harmonic's frequency


class Partials(NamedTuple):
    """The partials of a steady sound."""

    hz: np.ndarray
    levels: np.ndarray  # dB
    coherence: np.ndarray  # 0 to 1
    prominence: np.ndarray  # dB above their surroundings
    share: float  # of the sound's power that they hold


def kind_of_sound(
    stretch: Stretch, tuned: TrackingConstants, *, loud: bool
) -> Literal["drone", "vowel", "unsteady"]:
    """A sound that is not `loud` is in the background, where no steady one is a vowel."""
    ends = stretch.times[[0, -1]] + [-FRAME, FRAME]
    first, last = np.rint((ends - stretch.start) * stretch.rate).astype(int)
    samples = stretch.samples[first:last] - stretch.samples[first:last].mean()
    # A square wave's aliases could pass for harmonics, but its two levels give it away.
    power = samples**2
    if np.ptp(samples) and np.mean(power**2) < tuned.square_kurtosis * power.mean() ** 2:
        return "drone"
    partials = _find_partials(samples.astype(np.float32), stretch.rate, tuned)
    if not len(partials.hz):
        return "unsteady"
    if not loud:
        is_steady = np.median(partials.coherence) > tuned.faint_drone_coherence
        return "drone" if is_steady else "unsteady"
    if not _is_mechanical(partials, tuned, brief=len(stretch.times) < tuned.brief_drone_frames):
        return "unsteady"
    readings = _readings(partials, tuned)
    is_vowel = any(_is_vowel(partials.hz[kept], partials.levels[kept], tuned) for kept in readings)
    return "vowel" if is_vowel else "drone"


def _readings(partials: Partials, tuned: TrackingConstants) -> list[np.ndarray]:
    """Which partials may be the sound's own: all, or a series with nearly all the power.

    A synthesiser that rounds its pulses to whole samples adds faint aliases between the harmonics.
    """
    hz, power = partials.hz, from_decibels(partials.levels)
    readings = [np.ones(len(hz), bool)]
    for pitch in hz[hz > tuned.dense_pitch]:
        harmonic = _off_harmonics(hz, pitch) < IN_TUNE * hz
        between = power[~harmonic]
        if 0 < between.sum() < tuned.aliased_share * power.sum():
            towering = power[harmonic] > between.max() * from_decibels(tuned.partial_prominence)
            if towering.sum() >= FEWEST_HARMONICS:  # or the aliases might pass for a deep voice
                return [harmonic]
            readings.append(harmonic)
    return readings


def _find_partials(samples: np.ndarray, rate: float, tuned: TrackingConstants) -> Partials:
    size = fft.prev_fast_len(min(round(WINDOW * rate), len(samples) // 2), real=True)
    spectra = hopping_spectra(samples, size, size // 2, padding=4)
    hz = fft.rfftfreq(4 * size, 1 / rate)
    power = (np.abs(spectra) ** 2).mean(axis=0)
    turns = spectra[1:] * spectra[:-1].conj()
    coherence = np.abs(turns.sum(axis=0)) / (np.abs(turns).sum(axis=0) + 1e-30)
    level = 10 * np.log10(power + 1e-30)
    # Within three bins of the unpadded spectrum, which passes over the window's side lobes.
    peak = level == ndimage.maximum_filter1d(level, 25)
    peak &= level > ndimage.minimum_filter1d(level, 25) + tuned.partial_prominence
    prominence = level - ndimage.percentile_filter(level, 30, 49)
    peak &= prominence > tuned.partial_prominence
    peak &= (level > level.max() - tuned.partial_range) & (hz > 30)
    share = power[ndimage.binary_dilation(peak, iterations=8)].sum() / (power.sum() + 1e-30)
    if (peak & (hz < HIGHEST)).any():
        peak &= hz < HIGHEST
    return Partials(hz[peak], level[peak], coherence[peak], prominence[peak], share)


def _is_mechanical(partials: Partials, tuned: TrackingConstants, *, brief: bool) -> bool:
    """Whether partials wander no more than the noise round them explains."""
    coherence = float(np.median(partials.coherence))
    if brief:
        return coherence > tuned.brief_drone_coherence and partials.share > tuned.brief_drone_share
    for mains in MAINS:  # which drifts a little too
        if np.median(_off_harmonics(partials.hz, mains)) < tuned.mains_slack:
            return coherence > tuned.faint_drone_coherence
    drift = 1 - partials.coherence - from_decibels(-partials.prominence)
    return bool(np.median(drift) < tuned.drone_drift)


def _off_harmonics(hz: np.ndarray, pitch: float) -> np.ndarray:
    """Hz from the nearest multiple of a pitch."""
    return np.abs(hz - pitch * np.rint(hz / pitch))


def _is_vowel(hz: np.ndarray, levels: np.ndarray, tuned: TrackingConstants) -> bool:
    """Whether partials are a full series of harmonics, shaped by resonances."""
    if len(hz) < FEWEST_HARMONICS:
        return False
    pitch = np.median(np.diff(hz))
    regular = np.abs(np.diff(hz) / pitch - 1) < 0.1
    lowest = hz[:FEWEST_HARMONICS] / pitch
    if (
        regular.mean() < tuned.regular_harmonics
        or np.median(np.abs(lowest - lowest.round())) > 0.25
    ):
        return False
    if pitch > tuned.sparse_pitch:
        slope = np.polyfit(np.log2(hz), levels, 1)
        bend = np.std(levels - np.polyval(slope, np.log2(hz)))
        second, first = np.sort(levels)[-2:]
        return first - second < tuned.distortion_level and (
            bend > tuned.sparse_bend or slope[0] < -tuned.steepest_tone
        )
    roughness = np.median(np.abs(np.diff(levels, 2)))
    if roughness > tuned.roughest_harmonics * max(pitch / 100, 1) ** 1.5:
        return False
    prominence = tuned.dense_prominence if pitch < tuned.dense_pitch else tuned.sketched_prominence
    return _count_peaks(levels + 20 * np.log10(hz), prominence) >= 2


def _count_peaks(levels: np.ndarray, prominence: float) -> int:
    """How often the levels rise and then fall by this many dB."""
    count, extreme, sign = 0, -np.inf, 1
    for level in levels:
        if sign * (level - extreme) > 0:
            extreme = level
        elif sign * (extreme - level) > prominence:
            count, extreme, sign = count + (sign > 0), level, -sign
    return count


def hopping_spectra(samples: np.ndarray, size: int, hop: int, padding: int = 1) -> np.ndarray:
    """(windows, bins), complex, through a Hann window of `size` samples."""
    windows = np.lib.stride_tricks.sliding_window_view(samples, size)[::hop]
    return fft.rfft(windows * np.hanning(size).astype(samples.dtype), padding * size)


def from_decibels(decibels: Any) -> Any:
    return 10 ** (decibels / 10)
