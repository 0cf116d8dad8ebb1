"""A recording that is read a segment at a time, on a grid of 10 ms frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from codebook_core.errors import InputError, OptionError
from codebook_core.speech.observations import FRAME

WINDOW = 0.05  # s: what Praat's default formant analysis really spans
MARGIN = 8  # frames read on either side of a segment, so that its own frames see no edge
LONGEST_SEGMENT = 3000  # frames: bounds memory, whatever the recording's length
FILTER_REACH = 40  # samples at the lower rate, either way: the cut then takes 6% of that rate


@dataclass(frozen=True)
class Recording:
    rate: float  # Hz
    samples: int
    channels: int
    read: Callable[[int, int], np.ndarray]  # from sample, to sample: (samples, channels)
    original_duration: float | None = None  # s: once resampled, it is no whole number of samples

    @classmethod
    def from_array(cls, samples: np.ndarray, rate: float) -> "Recording":
        """Make a recording of samples that are in memory.

        Parameters
        ----------
        samples : ndarray
            (samples,) or (samples, channels), as floats with a full scale of 1, or as integers.
        rate : float
            The sampling rate, in Hz.

        Returns
        -------
        Recording
            What `speech.tracking.track` takes.
        """
        if not isinstance(rate, Real) or not 1 <= rate <= 1e7:
            raise OptionError(f"`rate` must be a sampling rate in Hz, not {rate!r}")
        if not (columns := as_columns(samples)).size:
            raise OptionError("`samples` must not be empty")
        if not np.isfinite(columns).all():
            raise OptionError("`samples` must be finite, with no NaN")
        if len(columns) < columns.shape[1]:  # channels first, as librosa gives them
            columns = columns.T
        return cls(rate, len(columns), columns.shape[1], lambda start, stop: columns[start:stop])

    @property
    def duration(self) -> float:
        return self.original_duration or self.samples / self.rate

    def frame_times(self) -> np.ndarray:
        """The multiples of 10 ms whose analysis window lies inside the recording; at least one."""
        if self.duration < WINDOW - 1e-8:
            raise InputError(f"it lasts {self.duration:.3f} s, and analysis needs {WINDOW} s")
        first, last = ceil(WINDOW / 2 / FRAME), int((self.duration - WINDOW / 2) / FRAME + 1e-6)
        return np.arange(first, max(first, last) + 1) / round(1 / FRAME)

    def segment(self, times: np.ndarray, channel: int) -> "AudioSegment":
        """The sound round consecutive frames. Channels count from 0."""
        reach = MARGIN * FRAME + WINDOW / 2 + FRAME / 4
        start, stop = round((times[0] - reach) * self.rate), round((times[-1] + reach) * self.rate)
        return AudioSegment(self.centred(start, stop, channel), self.rate, start / self.rate, times)

    def centred(self, start: int, stop: int, channel: int) -> np.ndarray:
        """These samples less their mean, with silence where they reach past the recording."""
        inside = self.read(max(start, 0), min(stop, self.samples))[:, channel]
        samples = np.zeros(stop - start, np.float32)
        np.subtract(inside, inside.mean(), out=samples[max(-start, 0) :][: len(inside)])
        return samples

    def downsampled(self, rate: float) -> "Recording":
        """The same sound and frames at a lower rate, still read a segment at a time."""
        if rate == self.rate:
            return self
        from scipy import signal

        up, down = Fraction(rate / self.rate).limit_denominator(2000).as_integer_ratio()
        taps = signal.firwin(2 * FILTER_REACH * down + 1, 1 / down, window=("kaiser", 7))

        def read(start: int, stop: int) -> np.ndarray:
            # The two grids of samples meet once in each block, so a read that starts on a block
            # leaves no seam.
            block = max(start - FILTER_REACH, 0) // up
            end = min((stop + FILTER_REACH) * down // up + 1, self.samples)
            sound = self.read(block * down, end).astype(float)
            lowered = signal.resample_poly(sound, up, down, window=taps, padtype="edge")
            return np.asarray(lowered[start - block * up : stop - block * up])

        samples = -(-self.samples * up // down)
        return Recording(self.rate * up / down, samples, self.channels, read, self.duration)


def as_columns(given: ArrayLike) -> np.ndarray:
    """Samples as (samples, channels), with a full scale of 1."""
    samples = np.asarray(given)
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fi":
        raise OptionError(
            "`samples` must be signed numbers of shape (samples,) or (samples, channels)"
        )
    if samples.dtype.kind == "i":  # as a file of that depth is read; Python's are 16-bit
        samples = samples / 2.0 ** (8 * samples.itemsize - 1 if samples.itemsize < 8 else 15)
    return samples if samples.ndim == 2 else samples[:, None]


@dataclass(frozen=True)
class AudioSegment:
    samples: np.ndarray  # float32
    rate: float
    start: float  # s, on the recording's clock
    times: np.ndarray  # of its frames

    def power_spectra(self, window: float, *, padding: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Frequencies in Hz, and each frame's power in each bin, through a Hann window."""
        from scipy import fft

        length = round(window * self.rate)
        size = fft.next_fast_len(padding * length, real=True)
        starts = np.rint((self.times - self.start) * self.rate - length / 2).astype(int)
        frames = np.lib.stride_tricks.sliding_window_view(self.samples, length)
        taper = (np.hanning(length) / length).astype(np.float32)
        spectra = fft.rfft(frames[starts] * taper, size)
        return fft.rfftfreq(size, 1 / self.rate), spectra.real**2 + spectra.imag**2


def evenly_spaced_runs(frames: np.ndarray, count: int, length: int) -> Iterator[np.ndarray]:
    """Up to `count` evenly spaced runs of rising frame numbers, each spanning `length` at most.

    Frames that span no more than all those runs would are given as one.
    """
    if len(frames) and frames[-1] - frames[0] < count * length:
        count, length = 1, count * length
    ahead = 0
    for place in np.arange(count) * len(frames) // count:
        first = max(int(place), ahead)
        if first < len(frames):
            ahead = int(np.searchsorted(frames, frames[first] + length))
            yield frames[first:ahead]


def consecutive_runs(frames: np.ndarray) -> Iterator[np.ndarray]:
    """Split rising frame numbers into runs that can each be analysed as one segment."""
    for run in np.split(frames, np.flatnonzero(np.diff(frames) > 4 * MARGIN) + 1):
        whole = np.arange(run[0], run[-1] + 1)
        yield from np.array_split(whole, -(-len(whole) // LONGEST_SEGMENT))
