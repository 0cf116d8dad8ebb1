"""Formant candidates by Burg's linear prediction, as Praat's "To Formant (burg)" finds them.

The values are Praat's, and a test holds them to that. They are worked out here because its own
analysis would take a quarter of an inversion's time, and this takes a fifth of that.

1. Resample to twice the ceiling, and apply pre-emphasis.
2. Fit each frame's predictor, through a Gaussian window.
3. Read frequencies and bandwidths from the predictor's roots.
"""

from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
from scipy import fft

from codebook_core.kernels import divide, kernel
from codebook_core.speech.observations import FRAME
from codebook_core.speech.recording import WINDOW, AudioSegment

f32 = np.float32
PEAKS = 5
EDGE = 50.0  # Hz from either end of the band, within which a root is no formant
ROOT_STEPS, ROOT_TOLERANCE = 100, 1e-5  # the error is about the cube of the last step
PRE_EMPHASIS = 50.0  # Hz
BASS_SHELF = (200.0, 400.0)  # Hz: a gain in the bass is whole below the first, and none above
DEPTH = 50  # samples on either side of a new one, as in Praat's formant analysis
PADDING = 1000  # samples of silence that Praat puts on either side, before its transform
PHASES = 1024  # places between two samples for which the filter is tabled


def within_rate(ceiling: float, rate: float) -> tuple[float, float]:
    """The top of the band in Hz, and how many formants lie below it at this sampling rate."""
    maximum = min(ceiling, 0.475 * rate)  # short of where resampling filters bite
    return maximum, max(round(2 * PEAKS * maximum / ceiling) / 2, 2)


def formant_peaks(
    segment: AudioSegment, ceiling: float, bass_gain: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies and bandwidths in Hz, (frames, 5) each, NaN where there are fewer.

    `bass_gain`, in dB, is first applied below BASS_SHELF. Praat has no such step.
    """
    maximum, count = within_rate(ceiling, segment.rate)
    sound = resampled(segment, 2 * maximum, bass_gain)
    samples, (starts, length) = sound.samples, _frames(sound)
    samples[1:] -= np.exp(-2 * np.pi * PRE_EMPHASIS / sound.rate) * samples[:-1]
    predictors = np.zeros((len(starts), round(2 * count) + 1))
    _fit_predictors(samples, starts, _gaussian(length), predictors)

    poles = _roots(predictors)
    hz = np.angle(poles) * maximum / np.pi
    bandwidths = np.abs(np.log(np.abs(poles) ** 2 + 1e-300)) * maximum / np.pi
    is_formant = (hz >= EDGE) & (hz <= maximum - EDGE) & (predictors[:, 1:2] != 0)  # or silent
    pairs = np.full((len(poles), 2 * PEAKS), complex(np.nan, np.nan))
    np.copyto(pairs[:, : hz.shape[1]], hz + 1j * bandwidths, where=is_formant)
    pairs = np.sort(pairs, axis=1)[:, :PEAKS]  # by frequency, with NaN last
    return pairs.real, pairs.imag


def _frames(sound: AudioSegment) -> tuple[np.ndarray, int]:
    """Each frame's first sample, and their length, by Praat's own arithmetic.

    It centres its frames in the sound, which puts them within a sample of ours.
    """
    step = 1 / sound.rate
    origin, duration = sound.start + 0.5 * step, len(sound.samples) * step
    first = origin + 0.5 * (duration - step - (duration - WINDOW) // FRAME * FRAME)
    centres = first + FRAME * np.rint((sound.times - first) / FRAME)
    length = int(WINDOW / step)
    return np.floor((centres - origin) / step + 1).astype(int) - length // 2, length


@lru_cache(16)
def _gaussian(length: int) -> np.ndarray:
    """Praat's window. It leaves out the last sample of an odd length."""
    place, edge = (np.arange(length // 2 * 2) + 1) / (length + 1) - 0.5, np.exp(-12)
    return (np.exp(-48 * place**2) - edge) / (1 - edge)


@kernel
def _fit_predictors(
    samples: np.ndarray, starts: np.ndarray, window: np.ndarray, predictors: np.ndarray
) -> None:
    """Burg's recursion. Each row of zeros becomes one frame's 1, a1, a2, ..."""
    forward, backward = np.empty(len(window)), np.empty(len(window))  # the prediction errors
    for frame in range(len(starts)):
        own, predictor = samples[starts[frame] :], predictors[frame]
        for i in range(len(window)):
            forward[i] = backward[i] = own[i] * window[i]
        predictor[0] = 1
        for order in range(1, len(predictor)):
            ahead, product, power = forward[order:], 0.0, 1e-300
            for i in range(len(ahead)):
                product += ahead[i] * backward[i]
                power += ahead[i] * ahead[i] + backward[i] * backward[i]
            reflection = -2 * product / power
            for i in range(len(ahead)):
                later, earlier = ahead[i], backward[i]
                ahead[i], backward[i] = later + reflection * earlier, earlier + reflection * later
            for i in range(order // 2 + 1):
                low, high = predictor[i], predictor[order - i]
                predictor[i], predictor[order - i] = (
                    low + reflection * high,
                    high + reflection * low,
                )


def _roots(polynomials: np.ndarray) -> np.ndarray:
    """The roots (n, degree) of polynomials (n, degree + 1). They must lie in the unit circle."""
    degree = polynomials.shape[1] - 1
    circle = 0.9 * np.exp(2j * np.pi * (np.arange(degree) + 0.4) / degree)
    roots = np.tile(circle, (len(polynomials), 1))
    _converge_on_roots(polynomials, roots)
    return roots


@kernel
def _converge_on_roots(polynomials: np.ndarray, roots: np.ndarray) -> None:
    """Aberth's method: Newton steps, in which each estimate is repelled by the others."""
    for n in range(len(roots)):
        for _ in range(ROOT_STEPS):
            longest = 0.0
            for i in range(roots.shape[1]):
                root, value, derivative, repulsion = roots[n, i], 1 + 0j, 0j, 0j
                for j in range(roots.shape[1]):
                    derivative = derivative * root + value
                    value = value * root + polynomials[n, j + 1]
                    if j != i:
                        repulsion += divide(1 + 0j, root - roots[n, j])
                step = divide(value, derivative - value * repulsion)
                roots[n, i] -= step
                longest = max(longest, abs(step.real) + abs(step.imag))
            if longest < ROOT_TOLERANCE:
                break


def resampled(segment: AudioSegment, rate: float, bass_gain: float = 0.0) -> AudioSegment:
    """Resample a segment to a lower rate, with the new samples centred in the same span.

    These are the samples that Praat would make before its formant analysis. Praat works out its
    filter afresh for every sample, and here it is looked up in a table, which is far quicker.
    """
    step, length = segment.rate / rate, len(segment.samples)
    count = int(length / step + 0.5)
    first = (length - 1) / 2 - step * (count - 1) / 2  # in old samples
    smooth = _low_passed(segment, rate, bass_gain)
    samples = _interpolated(smooth, PADDING + first, step, count, _filters())
    start = segment.start + (length / segment.rate - count / rate) / 2
    return replace(segment, samples=samples, rate=rate, start=start)


def _low_passed(segment: AudioSegment, rate: float, bass_gain: float) -> np.ndarray:
    """The samples with their PADDING, and with nothing above half of this rate."""
    samples, share = segment.samples, rate / segment.rate
    size = 2 ** int(np.ceil(np.log2(len(samples) + 2 * PADDING)))
    padded = np.zeros(size, f32)
    padded[PADDING : PADDING + len(samples)] = samples
    spectrum = fft.rfft(padded)
    # Praat counts real and imaginary parts apart, so its cut can fall inside a bin.
    spectrum.view(f32)[int(share * size) - 1 :] = 0
    hz = np.arange(0, BASS_SHELF[1], segment.rate / size)
    spectrum[: len(hz)] *= 10 ** (np.interp(hz, BASS_SHELF, [bass_gain, 0]) / 20)
    return np.asarray(fft.irfft(spectrum, size))


@cache
def _filters() -> np.ndarray:
    """(PHASES + 1, taps): a sinc under a raised cosine, which ends one sample past each end."""
    phase = np.linspace(0, 1, PHASES + 1)[:, None]
    offsets = np.arange(1 - DEPTH, DEPTH + 1)
    reach = np.where(offsets <= 0, DEPTH + phase, DEPTH + 1 - phase)
    taper = 0.5 + 0.5 * np.cos(np.pi * (offsets - phase) / reach)
    # Zeros fill each row to a whole number of vector registers.
    return np.pad(np.sinc(offsets - phase) * taper, ((0, 0), (0, -2 * DEPTH % 32))).astype(f32)


@kernel
def _interpolated(
    samples: np.ndarray, first: float, step: float, count: int, filters: np.ndarray
) -> np.ndarray:
    """The values at `count` places, which are `step` samples apart."""
    values = np.empty(count)
    for i in range(count):
        place = first + i * step
        before = int(place)
        phase = (place - before) * PHASES
        row = min(int(phase), PHASES - 1)
        near, lower, upper = samples[before + 1 - DEPTH :], filters[row], filters[row + 1]
        by_lower = by_upper = f32(0)
        for tap in range(len(lower)):
            by_lower += near[tap] * lower[tap]
            by_upper += near[tap] * upper[tap]
        values[i] = by_lower + (phase - row) * (by_upper - by_lower)
    return values
