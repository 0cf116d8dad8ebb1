"""How common each speaker is, on a grid of sizes and proportions."""

import numpy as np
from scipy.special import logsumexp

from codebook_core.inversion.constants import HearingConstants
from codebook_core.tract.speaker import Speaker
from codebook_core.tract.vowel_space import LOG_PROPORTIONS

LOG_SIZES = np.linspace(np.log(0.5), np.log(1.35), 51)


def posterior_mean(log_likelihood: np.ndarray, constants: HearingConstants) -> Speaker:
    """log_likelihood: (proportions, sizes), or (sizes,)."""
    proportions = LOG_PROPORTIONS[:, None]
    unusual = proportions - constants.speaker_proportion_slope * LOG_SIZES
    log_posterior = log_likelihood - 0.5 * (
        (LOG_SIZES / np.where(LOG_SIZES < 0, *constants.speaker_size_sd)) ** 2
        + (unusual / constants.speaker_proportion_sd) ** 2
    )
    posterior = np.exp(log_posterior - logsumexp(log_posterior))
    return Speaker.from_size(*(np.exp((posterior * x).sum()) for x in (LOG_SIZES, proportions)))


def representatives(evidence: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """A bounded number of frames, and the evidence that each stands for."""
    frames = np.flatnonzero(evidence)
    if len(frames) <= most:
        return frames, evidence[frames]
    share = evidence.sum() / most
    return np.searchsorted(evidence.cumsum(), (np.arange(most) + 0.5) * share), np.full(most, share)
