"""A recording to observations: each 10 ms frame's features, and their observation weight."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import parselmouth

from codebook_core.errors import InputError, OptionError
from codebook_core.speech import cepstrum, formants, tonal_noise, weights
from codebook_core.speech.burg import PRE_EMPHASIS, formant_peaks, within_rate
from codebook_core.speech.conditioning import band_limited, choose_channel, declipped
from codebook_core.speech.intervals import Intervals
from codebook_core.speech.observations import FRAME, Observations
from codebook_core.speech.pitch import (
    SILENCE_SHARE,
    PitchRange,
    choose_pitch_range,
    track_pitch,
    usual_pitch,
)
from codebook_core.speech.recording import (
    WINDOW,
    AudioSegment,
    Recording,
    consecutive_runs,
    evenly_spaced_runs,
)
from codebook_core.speech.settings import TrackSettings
from codebook_core.speech.weights import check_voice, find_creak
from codebook_core.workers import parallel_map

BANDS = ((0, 3000), (300, 3000), (3500, 8000), (0, np.inf))  # Hz: Voicing's three, then all
EXCERPT_FRAMES = 50
KEPT_FRAMES = 2**17  # of pre-analyses, which take about 13 MB
PITCH_EXCERPT_FRAMES = 15

CEILING_EXCERPTS = 12  # half seconds of speech on which formant ceilings are tried
PITCH_EXCERPTS = 8  # excerpts from which the range of pitch is estimated


@dataclass(frozen=True)
class Track:
    observations: Observations
    pitch: np.ndarray  # Hz, NaN where unvoiced
    loudness: np.ndarray  # dB against full scale
    settings: dict[str, object]
    recording: Recording  # as it was analysed: declipped, and at the rate that suits its band
    channel: int  # from 0
    voicing: np.ndarray  # 0 to 1
    ceiling: float | None  # Hz below which formants were sought


class Measured(NamedTuple):
    values: np.ndarray  # (frames, features)
    band: float | None = None  # Hz that cepstra span
    ceiling: float | None = None  # Hz below which formants were sought


@dataclass(frozen=True)
class PreAnalysis:
    """All that is learnt of a recording before its formants are sought."""

    recording: Recording  # at the rate that suits its band
    sampling_rate: float  # Hz: its own
    channel: int  # from 0
    frames: np.ndarray  # the chosen ones, among the recording's
    time: np.ndarray
    pitches: PitchRange
    usual_pitch: float  # Hz
    voicing: weights.Voicing
    tonal: np.ndarray  # which frames hold only a hum or a tone
    loudness: np.ndarray
    weight: np.ndarray

    def measure(self, analyse: Callable[[AudioSegment, np.ndarray], np.ndarray]) -> np.ndarray:
        return _measure(self.recording, self.channel, self.frames, analyse)

    def excerpts(self, count: int) -> list[formants.Excerpt]:
        """Up to `count` half seconds of clear speech, from all over the recording."""
        if not self.weight.any():
            return []
        times = self.recording.frame_times()
        weight = np.zeros(len(times))
        weight[self.frames] = self.weight * weights.foreground(self.loudness, self.weight)
        block = np.arange(len(times)) // EXCERPT_FRAMES
        amounts = np.bincount(block, weight)
        spoken = np.flatnonzero(amounts > 0.05 * amounts.max())
        parts = np.array_split(spoken, min(count, len(spoken)))
        best = [part[amounts[part].argmax()] for part in parts]
        pitch = self.usual_pitch
        return [
            formants.Excerpt(self.recording.segment(times[run], self.channel), weight[run], pitch)
            for run in consecutive_runs(np.flatnonzero(np.isin(block, best) & (weight > 0)))
        ]


def pre_analyse(
    recording: Recording, settings: TrackSettings, intervals: Intervals | None = None
) -> PreAnalysis:
    constants, times, rate = settings.tracking, recording.frame_times(), recording.rate
    frames = np.arange(len(times))
    if intervals is not None:
        frames = np.flatnonzero(intervals.containing(times) >= 0)
    time = times[frames]

    # 1. The channel, declipped if need be, and its levels.
    if settings.channel is None:
        channel = choose_channel(recording, frames if intervals else None)
    elif (channel := settings.channel - 1) >= recording.channels:
        raise InputError(f"there is no channel {settings.channel}: it has {recording.channels}")
    recording = declipped(recording, channel, constants)
    columns = _measure(recording, channel, frames, lambda part, _: _sound_columns(part))
    low, middle, high, loudness = columns.T[: len(BANDS)].astype(float)
    if loudness.max() < constants.silence_level:
        is_one_of_several = settings.channel and recording.channels > 1
        where = f"channel {settings.channel}" if is_one_of_several else "the recording"
        raise InputError(f"{where} is silent" + (" in the intervals chosen" if intervals else ""))

    # 2. Hum and tones, and the band that the rest of the sound fills.
    tonal, held = tonal_noise.find_tonal_noise(recording, channel, time, columns[:, len(BANDS) :])
    if not tonal.all():
        recording = band_limited(recording, channel, frames[~tonal])

    # 3. Pitch, in a range that suits the speaker, and creak.
    loud = weights.loud_frames(middle, tonal)
    runs = evenly_spaced_runs(frames[loud], PITCH_EXCERPTS, PITCH_EXCERPT_FRAMES)
    pitches = choose_pitch_range((recording.segment(times[run], channel) for run in runs), settings)
    steady = tonal | held

    def voice_columns(segment: AudioSegment, run: np.ndarray) -> np.ndarray:
        ignored = steady[np.searchsorted(frames, run)]
        return np.column_stack([*track_pitch(segment, pitches, ignored), *find_creak(segment)])

    measures = _measure(recording, channel, frames, voice_columns).T
    any_pitch = measures[0]  # that of tonal noise too
    pitch, periodicity, pulse_rate, likeness = measures * ~tonal
    creaky = (pitch == 0) & (pulse_rate > 0) & (low > high)
    pitch, periodicity = np.where(creaky, [pulse_rate, likeness], [pitch, periodicity])

    # 4. Each frame's observation weight.
    voicing = weights.Voicing(pitch, periodicity, low, middle, high)
    weight = weights.recording_weights(voicing, time, tonal, constants)
    check_voice(voicing, time, weight, tonal, pulse_rate > 0)
    usual = usual_pitch(any_pitch, weight, tonal)
    return PreAnalysis(
        recording, rate, channel, frames, time, pitches, usual, voicing, tonal, loudness, weight
    )


class PreAnalyses:
    """The latest pre-analyses, each by the checksum of its sound.

    A pool's sample is needed for its ceiling, for its speaker, and again in its own turn.
    """

    def __init__(self) -> None:
        self._kept: dict[object, PreAnalysis] = {}  # the oldest first
        self._frames = 0

    def get(
        self, checksum: str, sound: Recording, settings: TrackSettings, intervals: Intervals | None
    ) -> PreAnalysis:
        """As `pre_analyse`."""
        spans = intervals and (intervals.starts.tobytes(), intervals.ends.tobytes())
        key = checksum, sound.rate, sound.channels, spans, replace(settings, ceiling=None)
        if found := self._kept.get(key):
            restored = declipped(sound, found.channel, settings.tracking)
            return replace(found, recording=restored.downsampled(found.recording.rate))
        found = pre_analyse(sound, settings, intervals)
        # It is kept without its samples, and so is small.
        silent = replace(found.recording, read=lambda *_: np.empty((0, 0)))
        self._kept[key] = replace(found, recording=silent)
        self._frames += len(found.time)
        while self._frames > KEPT_FRAMES:
            self._frames -= len(self._kept.pop(next(iter(self._kept))).time)
        return found


PRE_ANALYSES = PreAnalyses()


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
    return finish_track(pre_analyse(recording, settings, intervals), settings)


def finish_track(found: PreAnalysis, settings: TrackSettings) -> Track:
    """Measure the features of a recording that has been pre-analysed."""
    pitch = found.voicing.pitch
    values, band, ceiling = MEASURES[settings.features](found, settings)
    weight = found.weight * np.isfinite(values).any(axis=1)
    sibilance = weights.sibilance(found.voicing) * ~found.tonal
    return Track(
        Observations(found.time, values, weight, settings.features, band, sibilance),
        np.where(pitch > 0, pitch, np.nan),
        found.loudness,
        _describe(found, ceiling),
        found.recording,
        found.channel,
        weights.degree_of_voicing(found.voicing, found.time, found.usual_pitch, settings.tracking),
        ceiling,
    )


def _formants(found: PreAnalysis, settings: TrackSettings) -> Measured:
    constants = settings.tracking
    ceiling = settings.ceiling or formants.choose_ceiling(
        found.excerpts(CEILING_EXCERPTS), len(found.frames)
    )
    peaks = found.measure(lambda part, _: np.hstack(formant_peaks(part, ceiling)))
    frequencies, bandwidths = np.hsplit(peaks, 2)
    return Measured(
        formants.read_peaks(frequencies, bandwidths, found.weight, constants), ceiling=ceiling
    )


def _cepstra(found: PreAnalysis, _: TrackSettings) -> Measured:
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
    analyse: Callable[[AudioSegment, np.ndarray], np.ndarray],
) -> np.ndarray:
    """One row for each of `frames`, from an analysis of a segment and its frame numbers."""
    times = recording.frame_times()
    chosen = np.zeros(len(times), bool)
    chosen[frames] = True

    def chosen_rows(part: tuple[AudioSegment, np.ndarray]) -> np.ndarray:
        segment, run = part  # a run bridges short gaps between chosen frames
        return analyse(segment, run)[chosen[run]]

    parts = ((recording.segment(times[run], channel), run) for run in consecutive_runs(frames))
    return np.concatenate(list(parallel_map(chosen_rows, parts, len(frames))))


def _sound_columns(segment: AudioSegment) -> np.ndarray:
    """The level in each of BANDS, and then what tonal noise is found by."""
    hz, power = segment.power_spectra(0.025)
    bands = power @ np.transpose([(hz >= low) & (hz < high) for low, high in BANDS])
    # 16 / 3 undoes the Hann window, and adds the negative frequencies.
    levels = 10 * np.log10(16 / 3 * bands + 1e-20)
    return np.hstack([levels, tonal_noise.tonal_columns(segment, hz, power)], dtype=np.float32)


def pooled_ceiling(
    pre_analyses: Iterable[PreAnalysis], count: int, settings: TrackSettings
) -> float | None:
    """One ceiling for `count` recordings of a speaker, which are analysed only if it is needed."""
    if settings.ceiling or settings.features != "formants":
        return settings.ceiling
    each = max(2 * CEILING_EXCERPTS // count, 2)
    excerpts = [excerpt for found in pre_analyses for excerpt in found.excerpts(each)]
    return formants.choose_ceiling(excerpts) if excerpts else None


def _describe(found: PreAnalysis, ceiling: float | None) -> dict[str, object]:
    """The analysis's settings, for a file's provenance."""
    settings: dict[str, object] = {
        "praat_version": parselmouth.PRAAT_VERSION,
        "time_step_s": FRAME,
        "pitch_floor_hz": found.pitches.floor,
        "pitch_ceiling_hz": found.pitches.ceiling,
        "silence_threshold": SILENCE_SHARE,
    }
    if ceiling is not None:
        maximum, count = within_rate(ceiling, found.recording.rate)
        settings |= {
            "formant_method": "burg",
            "ceiling_hz": maximum,
            "formant_count": count,
            "window_length_s": WINDOW / 2,
            "pre_emphasis_hz": PRE_EMPHASIS,
        }
    return settings | {
        "channel": found.channel + 1,
        "sampling_rate_hz": found.sampling_rate,
        "analysis_rate_hz": found.recording.rate,
        "speaker_ceiling_hz": ceiling,
    }
