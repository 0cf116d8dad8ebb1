"""Fit the lengths of a speaker's pharynx and mouth to what they said.

The estimate is a posterior mean: how likely speech would make these observations at each size
and proportion, whatever the shapes were, times how common such speakers are. Each different
sound counts once, so a single vowel barely moves it from the reference speaker.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from codebook_core.bark import hz_to_bark
from codebook_core.inversion.targets import (
    TILT_ORDERS,
    independent_evidence,
    make_targets,
    vowel_cepstra,
)
from codebook_core.speech.cepstrum import to_model_cepstra
from codebook_core.speech.observations import Observations
from codebook_core.tract import vowel_space
from codebook_core.tract.speaker import Speaker

LOG_SIZES = np.linspace(np.log(0.5), np.log(1.35), 51)
# Of log size among speakers. The reference is about a man's, and few are much larger.
SIZE_SD = np.where(LOG_SIZES < 0, 0.12, 0.08)
# Women and children are short in the pharynx above all.
PROPORTION_PER_SIZE, PROPORTION_SD = 0.35, 0.09
MOST_FRAMES = 400


def fit_speaker(recordings: Sequence[Observations]) -> Speaker:
    """One speaker for all the recordings, or tables of tokens, given."""
    if recordings[0].features == "cepstrum":
        # Liftered cepstra are too coarse to show the proportion, which keeps its prior.
        return _posterior_mean(
            np.mean([_cepstrum_log_likelihood(one) for one in recordings], axis=0)
        )
    rough = _posterior_mean(_formant_log_likelihood(_joined(recordings)))
    # Again, without the frames that such a speaker could not have said.
    believed = [replace(one, weight=make_targets(one, rough).weight) for one in recordings]
    return _posterior_mean(_formant_log_likelihood(_joined(believed)))


def _posterior_mean(log_likelihood: np.ndarray) -> Speaker:
    proportions = vowel_space.LOG_PROPORTIONS[:, None]
    log_posterior = log_likelihood - 0.5 * (
        (LOG_SIZES / SIZE_SD) ** 2
        + ((proportions - PROPORTION_PER_SIZE * LOG_SIZES) / PROPORTION_SD) ** 2
    )
    posterior = np.exp(log_posterior - logsumexp(log_posterior))
    return Speaker.from_size(*(np.exp((posterior * x).sum()) for x in (LOG_SIZES, proportions)))


def _joined(recordings: Sequence[Observations]) -> Observations:
    times = [one.time for one in recordings if one.time is not None]
    return replace(
        recordings[0],
        time=np.concatenate(times) if len(times) == len(recordings) else None,
        values=np.concatenate([one.values for one in recordings]),
        weight=np.concatenate([one.weight for one in recordings]),
        sibilance=None,
    )


def _representatives(evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A bounded number of frames, and the evidence that each stands for."""
    frames = np.flatnonzero(evidence)
    if len(frames) <= MOST_FRAMES:
        return frames, evidence[frames]
    share = evidence.sum() / MOST_FRAMES
    frames = np.searchsorted(evidence.cumsum(), (np.arange(MOST_FRAMES) + 0.5) * share)
    return frames, np.full(MOST_FRAMES, share)


def _formant_log_likelihood(observations: Observations) -> np.ndarray:
    """(proportions, sizes)."""
    evidence = independent_evidence(hz_to_bark(observations.values), observations)
    frames, evidence = _representatives(evidence)
    scaled = (np.exp(LOG_SIZES)[:, None, None] * observations.values[frames]).reshape(-1, 3)
    tables = range(len(vowel_space.LOG_PROPORTIONS))
    likelihoods = np.array([vowel_space.log_likelihood(scaled, table) for table in tables])
    return likelihoods.reshape(len(tables), len(LOG_SIZES), -1) @ evidence


def _cepstrum_log_likelihood(observations: Observations) -> np.ndarray:
    """(sizes,). Spectra are compared by their pattern, since its depth changes with the size."""

    def pattern(cepstra: np.ndarray) -> np.ndarray:
        cepstra = cepstra[:, TILT_ORDERS:]
        return (cepstra / (np.linalg.norm(cepstra, axis=1, keepdims=True) + 1e-9)).astype(
            np.float32
        )

    evidence = independent_evidence(to_model_cepstra(observations, 1), observations)
    frames, evidence = _representatives(evidence)
    heard, vowels = observations.take(frames), pattern(vowel_cepstra())
    sharpness = 10  # of the likelihood, against the cosine between two patterns
    return np.array([
        np.log(np.exp(sharpness * pattern(to_model_cepstra(heard, size)) @ vowels.T).mean(axis=1))
        @ evidence
        for size in np.exp(LOG_SIZES)
    ])  # fmt: skip
