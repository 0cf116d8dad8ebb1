"""Track a sound as it arrives: measure its newest frames, and refine the recording's Estimates."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from codebook_core.errors import InputError, OptionError
from codebook_core.speech import formants, weights
from codebook_core.speech.burg import formant_peaks, resampled
from codebook_core.speech.conditioning import choose_channel, clipped_frames, suitable_rate
from codebook_core.speech.estimates import Estimates
from codebook_core.speech.observations import FRAME
from codebook_core.speech.pitch import choose_pitch_range, usual_pitch
from codebook_core.speech.recording import AudioSegment, Recording, evenly_spaced_runs
from codebook_core.speech.settings import TrackSettings
from codebook_core.speech.tonal_noise import find_tonal_noise
from codebook_core.speech.tracking import (
    BANDS,
    EXCERPT_FRAMES,
    PITCH_EXCERPT_FRAMES,
    Measured,
    PreAnalysis,
    Track,
    bass_gain,
    sound_columns,
    to_track,
    to_voicing,
    voice_columns,
)

Frames = dict[str, np.ndarray]  # columns, among them `time`

KEPT_SECONDS = 2  # of sound, and up to one more
REMEMBERED = 310  # frames from which levels are estimated. They cover the sound that is kept
RECENT = 130  # frames that show a hum amid noise, and how the formants are numbered
REMEASURED = 4  # frames that are measured again, now that more follows them
STEADY_PITCH, STEADY_FRAMES = 0.01, 60  # a pitch within this share may be a hum's: so many show it
AUDIBLE = 8.0  # dB above the noise floor, from which a sound may be speech
LONGEST_LULL = 0.4  # s without such a sound, after which it is quiet
FADING = 0.7  # the share of the earlier evidence for a ceiling that each new piece leaves
# In frames of full weight: what the pitch counts for in a ceiling, and the first evidence for one,
# which is gathered in every hop.
PITCH_MERITS, FIRST_MERITS = 40, 20
USUAL_CEILING = 5200.0  # Hz: between a man's and a woman's
CHANNEL_WAIT = 0.3  # s: the least time between two choices of the channel


def overlaid(old: Frames, new: Frames, most: int) -> Frames:
    """The last `most` frames: the new ones, and before them the old."""
    stop = int(np.searchsorted(old["time"], new["time"][0] - FRAME / 2)) if old else 0
    return {name: np.concatenate([old.get(name, x)[:stop], x])[-most:] for name, x in new.items()}


class Tracker:
    """Holds the last few seconds of a sound, and what was measured in their frames."""

    def __init__(self, rate: float, settings: TrackSettings, speaker_ceiling: float | None) -> None:
        self._levels_bass = not settings.ceiling  # a user's ceiling gives Praat's formants
        settings = settings.changed(ceiling=settings.ceiling or speaker_ceiling)
        self.rate, self.settings = rate, settings
        self.estimates = Estimates(
            ceiling=settings.ceiling,
            channel=(settings.channel or 1) - 1,
            rate=min(rate, Estimates.rate),
            pitches=choose_pitch_range([], settings),
        )
        self.frames: Frames = {}
        self.received = 0  # samples
        self._samples = np.zeros((0, 0), np.float32)
        self._origin = 0  # s on the stream's clock, at which those and `recording` start
        self._last_sound = 0.0  # s: the time of the last audible frame, or 0 if there was none
        self._merits, self._merit_weight = np.zeros(len(formants.CEILINGS)), 0.0
        self._channel_time = -np.inf

    @property
    def duration(self) -> float:
        return self.received / self.rate

    @property
    def recording(self) -> Recording:
        held = self._samples[: self.received - round(self._origin * self.rate)]
        return Recording(self.rate, len(held), held.shape[1], lambda start, stop: held[start:stop])

    @property
    def lull(self) -> float:
        """Seconds since the last audible sound."""
        return float(self.frames["time"][-1] - self._last_sound)

    @property
    def is_sounding(self) -> bool:
        return self._last_sound > 0 and self.lull < LONGEST_LULL

    def expect(self, channels: int | None) -> None:
        """The first samples say how many channels there are, and the rest must have as many."""
        if channels is None or channels == (known := self._samples.shape[1]):
            return
        if known:
            raise OptionError(f"`samples` have {channels} channels, and the first ones had {known}")
        if self.estimates.channel >= channels:
            raise InputError(f"there is no channel {self.settings.channel}: it has {channels}")
        self._samples = np.zeros((ceil((KEPT_SECONDS + 2) * self.rate), channels), np.float32)

    def samples(self, start: float, end: float) -> np.ndarray:
        """Of the chosen channel, between two times on the stream's clock."""
        first, stop = (round((x - self._origin) * self.rate) for x in (start, end))
        return self.recording.centred(first, stop, self.estimates.channel)

    def add(self, samples: np.ndarray) -> None:
        """(samples, channels): up to a second of them between two calls of `measure`."""
        self._samples[self.recording.samples :][: len(samples)] = samples
        self.received += len(samples)

    def measure(self, count: int) -> None:
        """The last `count` frames, and again those before them whose margins were cut short."""
        # Old sound is dropped here, so that rounding cannot depend on how it was cut into pieces.
        if self.recording.duration >= KEPT_SECONDS + 1:
            second = round((self._origin + 1) * self.rate) - round(self._origin * self.rate)
            self._samples[:-second] = self._samples[second:]
            self._origin += 1
        if self._other_channel_sounds():
            self._refine_channel()
        own_time = self.recording.frame_times()[-count - REMEASURED :]
        time, segment = (own_time + self._origin).round(2), self._segment(own_time)
        sound, levels = sound_columns(segment), self.estimates.levels
        floors = np.array([levels.noise_middle, levels.noise_high])
        is_audible = (sound[:, 1:3] > floors + AUDIBLE).any(axis=1)
        is_audible &= sound[:, 3] > self.settings.tracking.silence_level
        is_audible &= bool(self.frames)  # at first there is no floor
        new = {
            "time": time,
            "sound": sound,
            "loudness": sound[:, 3],
            "voice": np.zeros((len(time), 4)),
            "peaks": np.full((len(time), 10), np.nan),
            "clipped": np.zeros(len(time), bool),
            "tonal": np.full(len(time), self.frames and self.frames["tonal"][-1], bool),
        }
        if is_sounding := is_audible.any() or time[-1] < self._last_sound + LONGEST_LULL:
            new["voice"] = voice_columns(segment, self.estimates.pitches, None)
            new["clipped"] = clipped_frames(
                self.recording.segment(own_time, self.estimates.channel)
            )
        self.frames, self._newest = overlaid(self.frames, new, REMEMBERED), segment
        if is_sounding:
            pitch = new["voice"][:, 0]
            if np.ptp(pitch) < STEADY_PITCH * pitch.min():
                self._refine_hum(STEADY_FRAMES)
            self._mark_hum()
            self._note_sound(time[is_audible & ~self.frames["tonal"][-len(time) :]])
        self._voicing = to_voicing(*(self.frames[name] for name in ("sound", "voice", "tonal")))
        self._update(levels=weights.estimate_levels(self._voicing, self.frames["tonal"], levels))

    def track(self) -> Track:
        """The remembered frames, weighed by the estimates as they now stand."""
        frames, voicing, constants = self.frames, self._voicing, self.settings.tracking
        time, tonal = frames["time"], frames["tonal"]
        weight = weights.recording_weights(voicing, time, self.estimates.levels, constants)
        self._weight = weight = weight * ~frames["clipped"]
        self._note_sound(time[-RECENT:][weight[-RECENT:] > 0])  # a held vowel is no noise floor
        if weight.any():
            if self._levels_bass:
                self._update(bass_gain=bass_gain(frames["sound"], voicing.pitch, weight))
            pitch = usual_pitch(frames["voice"][:, 0], weight, tonal)
            if self._merit_weight < FIRST_MERITS or weight.sum() < FIRST_MERITS:
                self._refine_ceiling()
            merits = self._merits / (self._merit_weight + PITCH_MERITS)
            ceiling = self.settings.ceiling or formants.best_ceiling(merits, pitch)
            self._update(usual_pitch=pitch, ceiling=ceiling)
        if self.is_sounding:
            ceiling = self.estimates.ceiling or USUAL_CEILING
            found = formant_peaks(self._newest, ceiling, self.estimates.bass_gain)
            frames["peaks"][-len(self._newest.times) :] = np.hstack(found)
        values = np.full((len(time), 3), np.nan)
        peaks = np.hsplit(frames["peaks"][-RECENT:], 2)
        values[-RECENT:] = formants.read_peaks(peaks[0], peaks[1], weight[-RECENT:], constants)
        loudness, numbers = frames["loudness"], np.arange(len(time))
        analysis = PreAnalysis(
            self.recording,
            self.rate,
            self.estimates,
            numbers,
            time,
            voicing,
            tonal,
            loudness,
            weight,
        )
        return to_track(analysis, Measured(values, ceiling=self.estimates.ceiling), self.settings)

    def refinements(self) -> list[Callable[[], None]]:
        """The estimates that are too slow to make in every hop."""
        slow = [self._refine_band_and_pitch, self._refine_ceiling, self._refine_hum]
        return slow + [self._refine_channel] * (self.recording.channels > 1)

    def _refine_channel(self) -> None:
        if self.settings.channel is None:
            self._channel_time = self.duration
            self._update(channel=choose_channel(self.recording))

    def _refine_hum(self, count: int = RECENT) -> None:
        """A hum amid noise shows only when many frames are measured at once."""
        time = self.recording.frame_times()[-count:]
        self.frames["sound"][-len(time) :] = sound_columns(self._segment(time))

    def _mark_hum(self) -> None:
        time, columns = self.frames["time"][-RECENT:], self.frames["sound"][-RECENT:, len(BANDS) :]
        found = find_tonal_noise(
            self.recording, self.estimates.channel, time - self._origin, columns
        )
        self.frames["tonal"][-RECENT:] = found[0]

    def _refine_band_and_pitch(self) -> None:
        time, middle = self.recording.frame_times(), self._voicing.middle
        tonal = self.frames["tonal"][-len(time) :]
        if len(loud := np.flatnonzero(weights.loud_frames(middle[-len(time) :], tonal))):
            runs = evenly_spaced_runs(loud[-EXCERPT_FRAMES:], 2, PITCH_EXCERPT_FRAMES)
            pitches = choose_pitch_range((self._segment(time[run]) for run in runs), self.settings)
            rate = suitable_rate(self.recording, self.estimates.channel, np.flatnonzero(~tonal))
            self._update(pitches=pitches, rate=min(rate, Estimates.rate))

    def _refine_ceiling(self) -> None:
        """By the clearest half second of those that are recent. Earlier evidence fades."""
        weight, time = self._weight[-RECENT:], self.frames["time"][-RECENT:] - self._origin
        amounts = np.convolve(weight, np.ones(EXCERPT_FRAMES))
        run = slice(max(amounts.argmax() + 1 - EXCERPT_FRAMES, 0), amounts.argmax() + 1)
        if self.settings.ceiling is None and np.count_nonzero(weight[run]) > 1:
            segment = self._segment(time[run])
            excerpt = formants.Excerpt(segment, weight[run], 0, self.estimates.bass_gain)
            self._merits = FADING * self._merits + amounts.max() * formants.ceiling_merits(
                [excerpt]
            )
            self._merit_weight = FADING * self._merit_weight + amounts.max()

    def _note_sound(self, time: np.ndarray) -> None:
        self._last_sound = time.max(initial=self._last_sound)

    def _segment(self, time: np.ndarray) -> AudioSegment:
        segment = self.recording.segment(time, self.estimates.channel)
        return (
            resampled(segment, self.estimates.rate) if self.estimates.rate < self.rate else segment
        )

    def _other_channel_sounds(self) -> bool:
        """Whether one has just risen well above its own noise, and above the chosen channel."""
        recording = self.recording
        if recording.channels == 1 or self.duration < self._channel_time + CHANNEL_WAIT:
            return False
        samples = recording.read(max(recording.samples - int(self.rate), 0), recording.samples)
        powers = np.array([x[::4].var(axis=0) for x in np.array_split(samples, 16)])
        least = np.maximum(10 * powers.min(axis=0), 2 * powers[-1, self.estimates.channel])
        return bool((powers[-1] > least).any())

    def _update(self, **values: Any) -> None:
        self.estimates = replace(self.estimates, **values)
