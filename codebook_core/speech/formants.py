"""From Praat's peaks to F1-F3, and the ceiling that suits a speaker."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from codebook_core.bark import hz_to_bark
from codebook_core.speech import praat_analysis
from codebook_core.speech.constants import TRACKING, TrackingConstants
from codebook_core.speech.recording import Stretch
from codebook_core.tract.vowel_space import log_likelihood

CEILINGS = np.round(5000 * 1.07 ** np.arange(-2, 7), -1)  # Hz: from a large man's to a child's
REFERENCE_CEILING = 4800.0  # Hz: what holds five formants of the reference speaker
SIZES = np.geomspace(0.55, 1.25, 25)
# Which of Praat's peaks could be F1-F3: as they come, with a spurious one passed over, or with
# one formant lost (-1), so that the peaks above it are numbered one too low.
READINGS = np.array([(0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3), (-1, 0, 1), (0, -1, 1)])


class Excerpt(NamedTuple):
    stretch: Stretch
    weight: np.ndarray  # of its frames
    pitch: float  # Hz: the median of its whole recording


def choose_ceiling(excerpts: Sequence[Excerpt], tuned: TrackingConstants) -> float:
    """The ceiling whose formants are steadiest, sharpest and most like one mouth's."""
    if not excerpts:
        return REFERENCE_CEILING
    # Pitch only breaks near ties: a child's 300 Hz suggests a third more than a man's 100 Hz.
    pitch = np.clip(np.median([excerpt.pitch for excerpt in excerpts]), *tuned.telling_pitches)
    suggested = tuned.ceiling_at_100_hz * (pitch / 100) ** 0.25
    weight = np.concatenate([np.append(excerpt.weight, 0) for excerpt in excerpts])
    heard, pair_weight = weight > 0, np.minimum(weight[1:], weight[:-1]) + 1e-9
    scores = []
    for ceiling in CEILINGS:
        peaks = [praat_analysis.formant_peaks(excerpt.stretch, ceiling) for excerpt in excerpts]
        formants, bandwidths = (
            np.vstack([np.pad(x[:, :3], ((0, 1), (0, 0)), mode="edge") for x in part])
            for part in zip(*peaks, strict=True)
        )
        mismatch = (
            0.5 * (np.log(SIZES * ceiling / REFERENCE_CEILING) / tuned.ceiling_size_spread) ** 2
        )
        likelihood = (_mean_likelihoods(formants[heard], weight[heard]) - mismatch).max()
        jumps = np.fmin(np.abs(np.diff(hz_to_bark(formants), axis=0)), 1).mean(axis=1)
        breadth = np.log(np.fmin(bandwidths[heard], 2000)).mean(axis=1)
        jumpiness = np.average(jumps, weights=pair_weight)
        scores.append(
            likelihood
            - tuned.formant_jump_cost * jumpiness
            - np.average(breadth, weights=weight[heard])
        )
    surprise = 0.5 * (np.log(CEILINGS / suggested) / tuned.ceiling_pitch_spread) ** 2
    return float(CEILINGS[np.argmax(scores - surprise)])


def read_peaks(
    peaks: np.ndarray,
    bandwidths: np.ndarray,
    weight: np.ndarray,
    tuned: TrackingConstants = TRACKING,
) -> np.ndarray:
    """(frames, 3): F1-F3 from Praat's (frames, 5) peaks, renumbered where a mouth demands it.

    Each frame is read by itself, so that one hidden from cross-validation cannot shape the others.
    """
    formants, heard = peaks[:, :3].copy(), np.flatnonzero(weight)
    if not len(heard):
        return formants
    some = heard[:: -(-len(heard) // 1000)]
    size = SIZES[_mean_likelihoods(formants[some], weight[some]).argmax()]
    options = np.pad(peaks[heard], ((0, 0), (0, 1)), constant_values=np.nan)[:, READINGS]
    scores = log_likelihood(size * options.reshape(-1, 3)).reshape(len(heard), -1)
    # A broad peak is the likelier to be spurious.
    sharpness = np.nan_to_num(
        1 / (1 + (bandwidths[heard] / tuned.spurious_bandwidth) ** 2), nan=0.5
    )
    scores[:, 1:4] -= 2 * tuned.renumbering_doubt * sharpness[:, 2::-1] + 1
    scores[:, 4:] -= tuned.renumbering_doubt
    scores -= np.pad(tuned.renumbering_doubt * (1 - sharpness) ** 8, ((0, 0), (0, 1)))[
        :, READINGS
    ].sum(axis=2)
    formants[heard] = options[np.arange(len(heard)), scores.argmax(axis=1)]
    return formants


def _mean_likelihoods(formants: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each of SIZES."""
    likelihoods = log_likelihood((SIZES[:, None, None] * formants).reshape(-1, 3))
    return np.average(likelihoods.reshape(len(SIZES), -1), axis=1, weights=weight)
