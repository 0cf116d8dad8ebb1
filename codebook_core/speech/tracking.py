"""A recording to observations: what was said in each 10 ms frame, and how far to trust it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from codebook_core.errors import InputError, OptionError
from codebook_core.speech import cepstrum, formants, praat_analysis, weights
from codebook_core.speech.conditioning.band import narrowed
from codebook_core.speech.conditioning.channels import choose_channel
from codebook_core.speech.conditioning.clipping import declipped
from codebook_core.speech.constants import TrackingConstants
from codebook_core.speech.intervals import Intervals
from codebook_core.speech.observations import Observations
from codebook_core.speech.recording import Recording, Stretch, consecutive_runs, spread_runs
from codebook_core.speech.settings import TrackSettings
from codebook_core.speech.voice import creak, drones
from codebook_core.speech.voice.pitch_range import choose_range, usual_pitch
from codebook_core.speech.voice.voiceless import check_voice
from codebook_core.spreading import spread

BANDS = ((0, 3000), (300, 3000), (3500, 8000), (0, np.inf))  # Hz: Voicing's three, then all
EXCERPT_FRAMES = 50
PITCH_EXCERPT_FRAMES = 15


@dataclass(frozen=True)
class Track:
    observations: Observations
    pitch: np.ndarray  # Hz, NaN where unvoiced
    loudness: np.ndarray  # dB against full scale
    settings: dict[str, object]
    recording: Recording  # as it was analysed: mended, and at the rate that suits its band
    channel: int  # from 0
    voicing: np.ndarray  # 0 to 1


class Measured(NamedTuple):
    values: np.ndarray  # (frames, features)
    band: float | None = None  # Hz that cepstra span
    ceiling: float | None = None  # Hz below which formants were sought


@dataclass(frozen=True)
class Survey:
    """All that is learnt of a recording before its formants are sought."""

    recording: Recording  # at the rate that suits its band
    channel: int  # from 0
    frames: np.ndarray  # the chosen ones, among the recording's
    time: np.ndarray
    pitches: praat_analysis.PitchRange
    usual_pitch: float  # Hz
    voicing: weights.Voicing
    drone: np.ndarray  # which frames hold only a hum or a tone
    loudness: np.ndarray
    weight: np.ndarray

    def measure(self, analyse: Callable[[Stretch, np.ndarray], np.ndarray]) -> np.ndarray:
        return _measure(self.recording, self.channel, self.frames, analyse)

    def excerpts(self, count: int) -> list[formants.Excerpt]:
        """Up to `count` half seconds of clear speech, from all over the recording."""
        if not self.weight.any():
            return []
        times = self.recording.frame_times()
        weight = np.zeros(len(times))
        weight[self.frames] = self.weight
        block = np.arange(len(times)) // EXCERPT_FRAMES
        amounts = np.bincount(block, weight)
        spoken = np.flatnonzero(amounts > 0.05 * amounts.max())
        parts = np.array_split(spoken, min(count, len(spoken)))
        best = [part[amounts[part].argmax()] for part in parts]
        pitch = self.usual_pitch
        return [
            formants.Excerpt(self.recording.stretch(times[run], self.channel), weight[run], pitch)
            for run in consecutive_runs(np.flatnonzero(np.isin(block, best) & (weight > 0)))
        ]


def survey(
    recording: Recording, settings: TrackSettings, intervals: Intervals | None = None
) -> Survey:
    tuned, times = settings.tracking, recording.frame_times()
    frames = np.arange(len(times))
    if intervals is not None:
        frames = np.flatnonzero(intervals.containing(times) >= 0)
    time = times[frames]

    # 1. The channel, mended if it is clipped, and its levels.
    if settings.channel is None:
        channel = choose_channel(recording, frames if intervals else None, tuned)
    elif (channel := settings.channel - 1) >= recording.channels:
        raise InputError(f"there is no channel {settings.channel}: it has {recording.channels}")
    recording = declipped(recording, channel, tuned)
    columns = _measure(recording, channel, frames, lambda part, _: _sound_columns(part, tuned))
    low, middle, high, loudness = columns.T[: len(BANDS)].astype(float)
    if loudness.max() < tuned.silence_level:
        is_one_of_several = settings.channel and recording.channels > 1
        where = f"channel {settings.channel}" if is_one_of_several else "the recording"
        raise InputError(f"{where} is silent" + (" in the intervals chosen" if intervals else ""))

    # 2. Hum and tones, and the band that the rest of the sound fills.
    drone, held = drones.find_drones(recording, channel, time, columns[:, len(BANDS) :], tuned)
    if not drone.all():
        recording = narrowed(recording, channel, frames[~drone], tuned)

    # 3. Pitch, in a range that suits the speaker, and creak.
    loud = weights.loud_frames(middle, drone, tuned)
    runs = spread_runs(frames[loud], tuned.pitch_excerpts, PITCH_EXCERPT_FRAMES)
    pitches = choose_range((recording.stretch(times[run], channel) for run in runs), settings)
    steady = drone | held

    def voice_columns(stretch: Stretch, run: np.ndarray) -> np.ndarray:
        ignored = steady[np.searchsorted(frames, run)]
        return np.column_stack(
            [*praat_analysis.pitch(stretch, pitches, ignored), *creak.find_creak(stretch, tuned)]
        )

    measures = _measure(recording, channel, frames, voice_columns).T
    any_pitch = measures[0]  # a drone's too
    drone |= drones.foreign_vowels(held, any_pitch, tuned)
    pitch, periodicity, pulse_rate, likeness = measures * ~drone
    creaky = (pitch == 0) & (pulse_rate > 0) & (low > high)
    pitch, periodicity = np.where(creaky, [pulse_rate, likeness], [pitch, periodicity])

    # 4. The trust in each frame.
    voicing = weights.Voicing(pitch, periodicity, low, middle, high)
    weight = weights.recording_weights(voicing, time, drone, tuned)
    check_voice(voicing, time, weight, drone, pulse_rate > 0, tuned)
    usual = usual_pitch(any_pitch, weight, drone, tuned)
    return Survey(
        recording, channel, frames, time, pitches, usual, voicing, drone, loudness, weight
    )


def track(
    recording: Recording, settings: TrackSettings | None = None, intervals: Intervals | None = None
) -> Track:
    """With `intervals`, only the frames inside them."""
    settings = TrackSettings() if settings is None else settings
    if not isinstance(recording, Recording):
        raise OptionError(
            "`recording` must be a Recording: use Recording.from_array(samples, rate)"
        )
    if not isinstance(settings, TrackSettings):
        raise OptionError(f"`settings` must be a TrackSettings, not a {type(settings).__name__}")
    if not isinstance(intervals, Intervals | None):
        raise OptionError(f"`intervals` must be Intervals, not a {type(intervals).__name__}")
    if settings.features not in MEASURES:
        raise OptionError(
            f"`features` must be one of {', '.join(MEASURES)}, not {settings.features!r}"
        )
    found = survey(recording, settings, intervals)
    pitch, rate = found.voicing.pitch, found.recording.rate
    values, band, ceiling = MEASURES[settings.features](found, settings)
    weight = found.weight * np.isfinite(values).any(axis=1)
    sibilance = weights.sibilance(found.voicing, settings.tracking) * ~found.drone
    analysis = praat_analysis.describe(ceiling, rate, found.pitches) | {
        "channel": found.channel + 1,
        "sampling_rate_hz": recording.rate,
        "analysis_rate_hz": rate,
        "speaker_ceiling_hz": ceiling,
    }
    return Track(
        Observations(found.time, values, weight, settings.features, band, sibilance),
        np.where(pitch > 0, pitch, np.nan),
        found.loudness,
        analysis,
        found.recording,
        found.channel,
        weights.degree_of_voicing(found.voicing, found.time, found.usual_pitch, settings.tracking),
    )


def _formants(found: Survey, settings: TrackSettings) -> Measured:
    tuned = settings.tracking
    ceiling = settings.ceiling or formants.choose_ceiling(
        found.excerpts(tuned.ceiling_excerpts), tuned, len(found.frames)
    )
    peaks = found.measure(lambda part, _: np.hstack(praat_analysis.formant_peaks(part, ceiling)))
    frequencies, bandwidths = np.hsplit(peaks, 2)
    return Measured(
        formants.read_peaks(frequencies, bandwidths, found.weight, tuned), ceiling=ceiling
    )


def _cepstra(found: Survey, _: TrackSettings) -> Measured:
    pitch = found.voicing.pitch
    values = found.measure(
        lambda part, run: cepstrum.measure_cepstra(part, np.interp(run, found.frames, pitch))
    )
    return Measured(values, band=cepstrum.band_for(found.recording.rate))


MEASURES = {"formants": _formants, "cepstrum": _cepstra}


def _measure(
    recording: Recording,
    channel: int,
    frames: np.ndarray,
    analyse: Callable[[Stretch, np.ndarray], np.ndarray],
) -> np.ndarray:
    """One row for each of `frames`, from an analysis of a stretch and its frame numbers."""
    times = recording.frame_times()
    chosen = np.zeros(len(times), bool)
    chosen[frames] = True

    def chosen_rows(part: tuple[Stretch, np.ndarray]) -> np.ndarray:
        stretch, run = part  # a run bridges short gaps between chosen frames
        return analyse(stretch, run)[chosen[run]]

    parts = ((recording.stretch(times[run], channel), run) for run in consecutive_runs(frames))
    return np.concatenate(list(spread(chosen_rows, parts, len(frames))))


def _sound_columns(stretch: Stretch, tuned: TrackingConstants) -> np.ndarray:
    """The level in each of BANDS, and then what drones are found by."""
    hz, power = stretch.power_spectra(0.025)
    bands = power @ np.transpose([(hz >= low) & (hz < high) for low, high in BANDS])
    # 16 / 3 undoes the Hann window, and adds the negative frequencies.
    levels = 10 * np.log10(16 / 3 * bands + 1e-20)
    return np.hstack([levels, drones.drone_columns(stretch, hz, power, tuned)], dtype=np.float32)


def pooled_ceiling(surveys: Iterable[Survey], count: int, settings: TrackSettings) -> float | None:
    """One ceiling for `count` recordings of a speaker, which are surveyed only if it is needed."""
    if settings.ceiling or settings.features != "formants":
        return settings.ceiling
    tuned = settings.tracking
    each = max(2 * tuned.ceiling_excerpts // count, 2)
    excerpts = [excerpt for found in surveys for excerpt in found.excerpts(each)]
    return formants.choose_ceiling(excerpts, tuned) if excerpts else None
