"""From Burg's peaks to F1-F3, and the ceiling that suits a speaker."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from codebook_core.speech.burg import formant_peaks
from codebook_core.speech.recording import AudioSegment
from codebook_core.speech.settings import TRACKING, TrackingConstants
from codebook_core.tract.scales import hz_to_bark
from codebook_core.tract.vowels import log_likelihood
from codebook_core.workers import parallel_map

CEILINGS = np.round(5000 * 1.07 ** np.arange(-2, 7), -1)  # Hz: from a large man's to a child's
REFERENCE_CEILING = 4800.0  # Hz: what holds five formants of the reference speaker
SIZES = np.geomspace(0.55, 1.25, 25)  # of a tract, against the reference speaker's
MERIT_NOISE = 0.15  # ceilings whose merits differ by less are about equally good
SIZING_FRAMES = 1000  # at most, from which a size is judged
LARGEST_JUMP, BROADEST = 1.0, 2000.0  # Bark and Hz
# Which of the peaks could be F1-F3: as they come, with a spurious one passed over, or with
# one formant lost (-1), so that the peaks above it are numbered one too low.
READINGS = np.array([(0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3), (-1, 0, 1), (0, -1, 1)])
PASSING_OVER, LOSING = slice(1, 4), slice(4, None)  # which of them do so

# The prior on the formant ceiling, from the speaker's pitch and from their apparent size.
INFORMATIVE_PITCHES = (85.0, 330.0)  # Hz: beyond this range, pitch says no more of size
CEILING_AT_100_HZ = 4700.0  # Hz: the ceiling that a pitch of 100 Hz suggests
CEILING_PITCH_EXPONENT = 0.25  # the power of the pitch by which that ceiling rises
CEILING_PITCH_SD = 0.15  # of the log ceiling, given the pitch
CEILING_SIZE_SD = 0.12  # of the log ceiling, given the size
FORMANT_JUMP_COST = 10.0  # in a ceiling's log likelihood, for each Bark of jump between frames
SPURIOUS_BANDWIDTH = 500.0  # Hz: a peak this broad is as likely spurious as not

# Levelling the bass. Levels are in dB against the band from 300 to 3,000 Hz.
USUAL_BASS = -7.0  # of the band below 280 Hz
LARGEST_BASS_GAIN = 20.0  # dB either way. A telephone lacks more, but has only noise there
OPEN_VOWEL = 3.0  # dB: the most by which the band above 500 Hz falls short, in an open vowel
HIGHEST_BASS = 260.0  # Hz: a higher fundamental lies outside the bass
BASS_PRIOR_FRAMES = 5  # with so many open frames, the gain is shrunk by half


class Excerpt(NamedTuple):
    segment: AudioSegment
    weight: np.ndarray  # of its frames
    pitch: float  # Hz: the median of its whole recording
    bass_gain: float = 0.0  # dB: that recording's


def choose_bass_gain(
    bass: np.ndarray, middle: np.ndarray, upper: np.ndarray, pitch: np.ndarray, weight: np.ndarray
) -> float:
    """The gain in dB that gives a recording the usual amount of bass, from each frame's levels.

    Linear prediction draws F1 toward the lowest harmonics. So a close microphone lowers it, and a
    telephone raises it, by a tenth or more in close vowels. The bass is judged only in open vowels,
    where it holds the fundamental and no formant.
    """
    is_judged = (
        (upper > middle - OPEN_VOWEL) & (pitch > 0) & (pitch < HIGHEST_BASS) & (weight > 0.5)
    )
    if not (count := is_judged.sum()):
        return 0.0
    lacking = USUAL_BASS - np.median((bass - middle)[is_judged])
    gain = np.clip(lacking, -LARGEST_BASS_GAIN, LARGEST_BASS_GAIN)
    return round(float(gain * count / (count + BASS_PRIOR_FRAMES)), 1)


def choose_ceiling(excerpts: Sequence[Excerpt], frames: int = 0) -> float:
    """The ceiling whose formants are steadiest, sharpest and most like one mouth's.

    Cores share the work if the excerpts' recording has many `frames`.
    """
    if not excerpts:
        return REFERENCE_CEILING
    pitch = float(np.median([excerpt.pitch for excerpt in excerpts]))
    return best_ceiling(ceiling_merits(excerpts, frames), pitch)


def ceiling_merits(excerpts: Sequence[Excerpt], frames: int = 0) -> np.ndarray:
    """For each of CEILINGS, the log likelihood of the formants that are found below it."""
    merits = parallel_map(lambda x: _merit(x, excerpts), CEILINGS, frames, forks=False)
    return np.array(list(merits))


def best_ceiling(merits: np.ndarray, pitch: float) -> float:
    """In Hz, from `ceiling_merits` and the speaker's usual pitch."""
    # Pitch only breaks near ties: a child's 300 Hz suggests a third more than a man's 100 Hz.
    pitch = np.clip(pitch, *INFORMATIVE_PITCHES)
    suggested = CEILING_AT_100_HZ * (pitch / 100) ** CEILING_PITCH_EXPONENT
    surprise = 0.5 * (np.log(CEILINGS / suggested) / CEILING_PITCH_SD) ** 2
    # A mean round the best, since the best alone would jump by 7% at a near tie.
    scores = merits - surprise
    is_near = np.abs(np.arange(len(CEILINGS)) - scores.argmax()) <= 2
    shares = is_near * np.exp((scores - scores.max()) / MERIT_NOISE)
    return float(np.round(np.exp(np.average(np.log(CEILINGS), weights=shares)), -1))


def _merit(ceiling: float, excerpts: Sequence[Excerpt]) -> float:
    """The log likelihood of one ceiling: high if its formants are plausible, steady and sharp."""
    # Each excerpt ends in a frame of no weight, so that no jump is counted between two of them.
    weight = np.concatenate([np.append(excerpt.weight, 0) for excerpt in excerpts])
    peaks = [formant_peaks(x.segment, ceiling, x.bass_gain) for x in excerpts]
    formants, bandwidths = (
        np.vstack([np.pad(x[:, :3], ((0, 1), (0, 0)), mode="edge") for x in part])
        for part in zip(*peaks, strict=True)
    )
    valid = weight > 0
    mismatch = 0.5 * (np.log(SIZES * ceiling / REFERENCE_CEILING) / CEILING_SIZE_SD) ** 2
    likelihood = (_mean_likelihoods(formants[valid], weight[valid]) - mismatch).max()
    # A missing formant counts as the largest jump, and as the broadest peak.
    jumps = np.fmin(np.abs(np.diff(hz_to_bark(formants), axis=0)), LARGEST_JUMP).mean(axis=1)
    jumpiness = np.average(jumps, weights=np.minimum(weight[1:], weight[:-1]) + 1e-9)
    breadths = np.log(np.fmin(bandwidths[valid], BROADEST)).mean(axis=1)
    breadth = np.average(breadths, weights=weight[valid])
    return float(likelihood - FORMANT_JUMP_COST * jumpiness - breadth)


def read_peaks(
    peaks: np.ndarray,
    bandwidths: np.ndarray,
    weight: np.ndarray,
    constants: TrackingConstants = TRACKING,
) -> np.ndarray:
    """(frames, 3): F1-F3 from (frames, 5) peaks, renumbered where a mouth demands it.

    Each frame is read by itself, so that one hidden from cross-validation cannot shape the others.
    """
    formants, valid = peaks[:, :3].copy(), np.flatnonzero(weight)
    if not len(valid):
        return formants
    some = valid[:: ceil(len(valid) / SIZING_FRAMES)]
    size = SIZES[_mean_likelihoods(formants[some], weight[some]).argmax()]
    options = np.pad(peaks[valid], ((0, 0), (0, 1)), constant_values=np.nan)[:, READINGS]
    scores = log_likelihood(size * options.reshape(-1, 3)).reshape(len(valid), -1)
    scores -= _doubts(bandwidths[valid], constants)
    formants[valid] = options[np.arange(len(valid)), scores.argmax(axis=1)]
    return formants


def _doubts(bandwidths: np.ndarray, constants: TrackingConstants) -> np.ndarray:
    """The log odds against each reading, (frames, READINGS). A broad peak is likelier spurious."""
    doubt = constants.renumbering_doubt
    sharpness = np.nan_to_num(1 / (1 + (bandwidths / SPURIOUS_BANDWIDTH) ** 2), nan=0.5)
    # Against each very broad peak that a reading keeps. The last column is the lost formant's.
    kept = np.pad(doubt * (1 - sharpness) ** 8, ((0, 0), (0, 1)))
    doubts = kept[:, READINGS].sum(axis=2)
    doubts[:, PASSING_OVER] += 2 * doubt * sharpness[:, [2, 1, 0]] + 1  # the peak that each skips
    doubts[:, LOSING] += doubt
    return doubts


def _mean_likelihoods(formants: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each of SIZES."""
    likelihoods = log_likelihood((SIZES[:, None, None] * formants).reshape(-1, 3))
    return np.average(likelihoods.reshape(len(SIZES), -1), axis=1, weights=weight)
