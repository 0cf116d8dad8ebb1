"""A recording to observations: each 10 ms frame's features, and their observation weight."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import parselmouth

from codebook_core.errors import InputError, OptionError
from codebook_core.speech import cepstrum, formants, tonal_noise, weights
from codebook_core.speech.burg import PRE_EMPHASIS, formant_peaks, within_rate
from codebook_core.speech.conditioning import choose_channel, declipped, suitable_rate
from codebook_core.speech.estimates import Estimates, PitchRange
from codebook_core.speech.intervals import Intervals
from codebook_core.speech.observations import FRAME, Observations
from codebook_core.speech.pitch import (
    SILENCE_SHARE,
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

# In Hz: Voicing's three, the whole band, and the two by which the bass is levelled.
BANDS = ((0, 3000), (300, 3000), (3500, 8000), (0, np.inf), (60, 280), (500, 3000))
EXCERPT_FRAMES = 50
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
    voicing: np.ndarray  # 0 to 1
    estimates: Estimates  # the recording's part, and the formant ceiling


class Measured(NamedTuple):
    values: np.ndarray  # (frames, features)
    band: float | None = None  # Hz that cepstra span
    ceiling: float | None = None  # Hz below which formants were sought


@dataclass(frozen=True)
class PreAnalysis:
    """All that is learnt of a recording before its formants are sought."""

    recording: Recording  # at the rate that suits its band
    sampling_rate: float  # Hz: its own
    estimates: Estimates
    frames: np.ndarray  # the chosen ones, among the recording's
    time: np.ndarray
    voicing: weights.Voicing
    tonal: np.ndarray  # which frames hold only a hum or a tone
    loudness: np.ndarray
    weight: np.ndarray

    def measure(self, analyse: Callable[[AudioSegment, np.ndarray], np.ndarray]) -> np.ndarray:
        return _measure(self.recording, self.estimates.channel, self.frames, analyse)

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
        channel, pitch = self.estimates.channel, self.estimates.usual_pitch
        gain = self.estimates.bass_gain
        return [
            formants.Excerpt(self.recording.segment(times[run], channel), weight[run], pitch, gain)
            for run in consecutive_runs(np.flatnonzero(np.isin(block, best) & (weight > 0)))
        ]


def pre_analyse(
    recording: Recording, settings: TrackSettings, intervals: Intervals | None = None
) -> PreAnalysis:
    """Estimate the recording's part of its Estimates, and weigh each frame by them."""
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
    columns = _measure(recording, channel, frames, lambda part, _: sound_columns(part))
    _, middle, _, loudness = columns.T[:4].astype(float)
    if loudness.max() < constants.silence_level:
        is_one_of_several = settings.channel and recording.channels > 1
        where = f"channel {settings.channel}" if is_one_of_several else "the recording"
        raise InputError(f"{where} is silent" + (" in the intervals chosen" if intervals else ""))

    # 2. Hum and tones, and the band that the rest of the sound fills.
    tonal, held = tonal_noise.find_tonal_noise(recording, channel, time, columns[:, len(BANDS) :])
    if not tonal.all():
        recording = recording.downsampled(suitable_rate(recording, channel, frames[~tonal]))

    # 3. Pitch, in a range that suits the speaker, and creak.
    loud = weights.loud_frames(middle, tonal)
    runs = evenly_spaced_runs(frames[loud], PITCH_EXCERPTS, PITCH_EXCERPT_FRAMES)
    pitches = choose_pitch_range((recording.segment(times[run], channel) for run in runs), settings)
    steady = tonal | held

    def measure_voice(segment: AudioSegment, run: np.ndarray) -> np.ndarray:
        return voice_columns(segment, pitches, steady[np.searchsorted(frames, run)])

    voice = _measure(recording, channel, frames, measure_voice, forks=True)
    any_pitch, _, pulse_rate, _ = voice.T  # those of tonal noise too
    voicing = to_voicing(columns, voice, tonal)

    # 4. The levels of speech and noise, and by those each frame's observation weight.
    levels = weights.estimate_levels(voicing, tonal)
    weight = weights.recording_weights(voicing, time, levels, constants)
    check_voice(voicing, time, weight, tonal, (pulse_rate > 0) & ~tonal)
    estimates = Estimates(
        channel=channel,
        rate=recording.rate,
        levels=levels,
        pitches=pitches,
        usual_pitch=usual_pitch(any_pitch, weight, tonal),
        # A user's ceiling gives Praat's formants.
        bass_gain=0.0 if settings.ceiling else bass_gain(columns, voicing.pitch, weight),
    )
    return PreAnalysis(recording, rate, estimates, frames, time, voicing, tonal, loudness, weight)


def bass_gain(sound: np.ndarray, pitch: np.ndarray, weight: np.ndarray) -> float:
    """The gain in dB that levels the bass, from each frame's `sound_columns`."""
    _, middle, _, _, bass, upper = sound.T[: len(BANDS)].astype(float)
    return formants.choose_bass_gain(bass, middle, upper, pitch, weight)


def voice_columns(
    segment: AudioSegment, pitches: PitchRange, ignored: np.ndarray | None
) -> np.ndarray:
    """(frames, 4): the pitch and its periodicity, and the rate and likeness of creak's pulses."""
    return np.column_stack([*track_pitch(segment, pitches, ignored), *find_creak(segment)])


def to_voicing(sound: np.ndarray, voice: np.ndarray, is_noise: np.ndarray) -> weights.Voicing:
    """Join `sound_columns` and `voice_columns`. Creak gives a pitch where Praat finds none."""
    low, middle, high = sound.T[:3].astype(float)
    pitch, periodicity, pulse_rate, likeness = voice.T * ~is_noise
    creaky = (pitch == 0) & (pulse_rate > 0) & (low > high)
    pitch, periodicity = np.where(creaky, [pulse_rate, likeness], [pitch, periodicity])
    return weights.Voicing(pitch, periodicity, low, middle, high)


def track(
    recording: Recording,
    settings: TrackSettings | None = None,
    intervals: Intervals | None = None,
    *,
    speaker_ceiling: float | None = None,
) -> Track:
    """Measure each 10 ms frame of a recording.

    Parameters
    ----------
    recording : Recording
        The sound.
    settings : TrackSettings, optional
        Which features to measure, and any ceiling, channel or pitch range that is known.
    intervals : Intervals, optional
        Only the frames inside them are measured.
    speaker_ceiling : float, optional
        The formant ceiling in Hz that suited this speaker elsewhere. With it the bass is still
        levelled, whereas a ceiling in `settings` gives exactly Praat's analysis.

    Returns
    -------
    Track
        Its `observations` are what an inversion takes. It also has `pitch`, `loudness`,
        `voicing`, and the `estimates` that were made of the recording.
    """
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
    found = pre_analyse(recording, settings, intervals)
    return finish_track(found, settings.changed(ceiling=settings.ceiling or speaker_ceiling))


def finish_track(found: PreAnalysis, settings: TrackSettings) -> Track:
    """Measure the features of a recording that has been pre-analysed."""
    return to_track(found, MEASURES[settings.features](found, settings), settings)


def to_track(found: PreAnalysis, measured: Measured, settings: TrackSettings) -> Track:
    """Put the measured features together with each frame's weight, voicing and sibilance."""
    (values, band, ceiling), voicing, estimates = measured, found.voicing, found.estimates
    weight = found.weight * np.isfinite(values).any(axis=1)
    sibilance = weights.sibilance(voicing, estimates.levels) * ~found.tonal
    return Track(
        Observations(found.time, values, weight, settings.features, band, sibilance),
        np.where(voicing.pitch > 0, voicing.pitch, np.nan),
        found.loudness,
        _describe(found, ceiling),
        found.recording,
        weights.degree_of_voicing(voicing, found.time, estimates.usual_pitch, settings.tracking),
        replace(estimates, ceiling=ceiling),
    )


def _formants(found: PreAnalysis, settings: TrackSettings) -> Measured:
    constants = settings.tracking
    ceiling = settings.ceiling or formants.choose_ceiling(
        found.excerpts(CEILING_EXCERPTS), len(found.frames)
    )
    gain = found.estimates.bass_gain
    peaks = found.measure(lambda part, _: np.hstack(formant_peaks(part, ceiling, gain)))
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
    forks: bool = False,
) -> np.ndarray:
    """Run `analyse` on each segment and its frame numbers, and return a row for each frame."""
    times = recording.frame_times()
    chosen = np.zeros(len(times), bool)
    chosen[frames] = True

    def chosen_rows(part: tuple[AudioSegment, np.ndarray]) -> np.ndarray:
        segment, run = part  # a run bridges short gaps between chosen frames
        return analyse(segment, run)[chosen[run]]

    parts = ((recording.segment(times[run], channel), run) for run in consecutive_runs(frames))
    return np.concatenate(list(parallel_map(chosen_rows, parts, len(frames), forks=forks)))


def sound_columns(segment: AudioSegment) -> np.ndarray:
    """For each frame: its level in dB in each of BANDS, and then the `tonal_columns`."""
    hz, power = segment.power_spectra(0.025)
    bands = power @ np.transpose([(hz >= low) & (hz < high) for low, high in BANDS])
    # 16 / 3 undoes the Hann window, and adds the negative frequencies.
    levels = 10 * np.log10(16 / 3 * bands + 1e-20)
    return np.hstack([levels, tonal_noise.tonal_columns(segment, hz, power)], dtype=np.float32)


def pooled_ceiling(pre_analyses: Sequence[PreAnalysis], settings: TrackSettings) -> float | None:
    """One formant ceiling for some recordings of a speaker."""
    if settings.ceiling or settings.features != "formants" or not pre_analyses:
        return settings.ceiling
    each = max(2 * CEILING_EXCERPTS // len(pre_analyses), 2)
    excerpts = [excerpt for found in pre_analyses for excerpt in found.excerpts(each)]
    return formants.choose_ceiling(excerpts) if excerpts else None


def _describe(found: PreAnalysis, ceiling: float | None) -> dict[str, object]:
    """The analysis's settings, for a file's provenance."""
    settings: dict[str, object] = {
        "praat_version": parselmouth.PRAAT_VERSION,
        "time_step_s": FRAME,
        "pitch_floor_hz": found.estimates.pitches.floor,
        "pitch_ceiling_hz": found.estimates.pitches.ceiling,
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
            "bass_gain_db": found.estimates.bass_gain,
        }
    return settings | {
        "channel": found.estimates.channel + 1,
        "sampling_rate_hz": found.sampling_rate,
        "analysis_rate_hz": found.recording.rate,
        "speaker_ceiling_hz": ceiling,
    }
