"""Fit a speaker to what they said: the lengths of their pharynx and mouth, and their offset.

The lengths are a posterior mean: how likely speech would make these observations at each size
and proportion, whatever the shapes were, times how common such speakers are. Each different
sound counts once, so a single vowel says little, and its size then comes from the voice.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from codebook_core.errors import OptionError
from codebook_core.inversion.cost import IS_LARYNX, build_problem, with_offset
from codebook_core.inversion.cost_terms import FleshTerm
from codebook_core.inversion.features import (
    TILT_ORDERS,
    TRACT_FEATURES,
    Cepstra,
    Features,
    Formants,
    cepstral_evidence,
    checked_observations,
    independent_evidence,
    vowel_cepstra,
)
from codebook_core.inversion.problem import Problem
from codebook_core.inversion.refinement import refine
from codebook_core.inversion.settings import (
    InversionSettings,
    ObservationConstants,
    checked_settings,
)
from codebook_core.inversion.terms import Situation
from codebook_core.inversion.timeline import mean_nearby
from codebook_core.speech.cepstrum import to_model_cepstra
from codebook_core.speech.observations import Observations, ramp
from codebook_core.speech.weights import foreground
from codebook_core.tract.scales import hz_to_bark
from codebook_core.tract.speaker import REFERENCE, Speaker
from codebook_core.tract.vowels import LOG_PROPORTIONS, log_likelihood

LOG_SIZES = np.linspace(np.log(0.5), np.log(1.35), 51)

FORMANT_BIN = np.array([1.0, 1.5])  # Bark of F1 and F2, within which frames are the same sound
# A recording's bass and pitch move its F1, and hardly F2 or F3. The size is fitted with each of
# these factors on F1-F3, so that it does not follow them.
FORMANT_BIASES = np.array([(0.9, 1, 1), (1, 1, 1), (1.1, 1, 1)])

# The voice's evidence of log size. The line is that of 50 LibriSpeech speakers' fitted tracts.
FEW_SOUNDS = 7.0  # with so many different sounds, the formants count half
VOICE_SOUNDS = (12.0, 6.0)  # with so many, the voice counts for nothing, and in full
EAR_SIZE_SD, PITCH_SIZE_SD = 0.08, 0.055
SIZE_BY_PITCH, REFERENCE_PITCH = -0.34, 117.0  # the slope on log pitch, and Hz at a size of 1

# Two voices in one recording.
SHORTEST_TURNS = 60  # frames of full weight that each must have in all
TURN_REACH = 0.3  # s over which pitch is averaged
VOICES_OCTAVES, VOICES_SIZES = 0.5, 1.08  # the least distance in pitch, and ratio of sizes

OFFSET_FRAMES, OFFSET_ROUNDS = 256, 3  # the most frames, and the iterations, for an offset
OFFSET_PRIOR_FRAMES = 20  # with so many clear frames, the offset is shrunk by half

FIT_FRAMES = 400  # the most frames that the fit uses
PATTERN_SHARPNESS = 10.0  # of a cepstrum's likelihood, against its cosine with a vowel's


def fit_speaker(
    recordings: Sequence[Observations], settings: InversionSettings | None = None
) -> Speaker:
    """Fit the lengths of one speaker's pharynx and mouth to all that they said.

    Parameters
    ----------
    recordings : Sequence[Observations]
        The speaker's tracks, or tables of tokens. All must have the same features.
    settings : InversionSettings, optional
        Its `observation` constants hold the prior on the speaker's size.

    Returns
    -------
    Speaker
        `pharynx` and `mouth`, as multiples of the lengths of Maeda's speaker.
    """
    if isinstance(recordings, Observations) or not len(recordings):
        raise OptionError("`recordings` must be a list of at least one Observations")
    tracks = [checked_observations("recordings", one) for one in recordings]
    name, *others = {one.features for one in tracks}
    if others:
        raise OptionError("`recordings` must all have the same features")
    features = TRACT_FEATURES.get(name, Features(name))
    return estimate_speaker(features, tracks, checked_settings(settings).observation)


def estimate_speaker(
    features: Features, tracks: Sequence[Observations], constants: ObservationConstants
) -> Speaker:
    """`fit_speaker` for observations that were checked. A user's model gets the reference."""
    tracks = [_in_foreground(one) for one in tracks]
    if isinstance(features, Cepstra):
        # Liftered cepstra are too coarse to show the proportion, which keeps its prior.
        likelihoods = [_cepstral_likelihood(one) for one in tracks]
        return posterior_mean(np.mean(likelihoods, axis=0), constants)
    if not isinstance(features, Formants):
        return REFERENCE
    rough = posterior_mean(_likelihood(tracks, FIT_FRAMES // 4), constants)
    # Again, without the frames that such a speaker could not have said.
    possible = [replace(x, weight=features.targets(x, rough, constants).weight) for x in tracks]
    return posterior_mean(_likelihood(possible, FIT_FRAMES), constants)


def estimate_offset(
    situation: Situation, problem: Problem | None = None
) -> tuple[float, ...] | None:
    """b in the cost: the mean of fitted minus expected flesh points, over the reliable frames.

    It is one more fact of the speaker's anatomy. Without it, the mouth would make that departure in
    every vowel and give it up in every consonant. Tokens and the paper's cost have none, and a
    calibration knows its speaker already. `problem` is the situation's, with no offset, if that
    has been built.
    """
    if not (situation.gestures and situation.prior_strength) or situation.given_flesh:
        return None
    problem = (problem or build_problem(replace(situation, offset=None))).with_k(
        situation.default_k
    )
    clearness = problem.data_term.weights.max(axis=1)
    if not (total := clearness.sum()):
        return None
    clear = np.flatnonzero(clearness)
    keys = clear[:: -(-len(clear) // OFFSET_FRAMES)]
    sample, shrinkage = problem.separate(keys), total / (total + OFFSET_PRIOR_FRAMES)
    flesh = sample.priors[0]
    assert isinstance(flesh, FleshTerm)
    shapes, offset = sample.start, np.zeros(flesh.target.shape[1])
    for _ in range(OFFSET_ROUNDS):
        shapes = refine(with_offset(sample, [*offset, 0]), shapes, steps=2).shapes
        departures = flesh.mapping.predict(shapes) - flesh.target
        offset = shrinkage * np.average(departures, 0, clearness[keys])
    larynx = shrinkage * np.average(shapes @ IS_LARYNX, 0, clearness[keys])
    return *offset.tolist(), float(larynx)


def main_voice(observations: Observations, settings: InversionSettings) -> Observations | None:
    """If two people of different sizes take turns, the frames of the one who says more, or None.

    One person's pitch may jump too, but their tract does not shrink with it.
    """
    time, pitch = observations.time, observations.evidence.get("pitch")
    if time is None or pitch is None:
        return None
    weight = _in_foreground(observations).weight * (pitch > 0)
    if weight.sum() < 2 * SHORTEST_TURNS:
        return None
    octaves = mean_nearby(time, np.log2(pitch.clip(1))[:, None], weight, TURN_REACH)[:, 0]
    low, high = np.percentile(octaves[weight > 0], [5, 95])
    is_high = octaves > (low + high) / 2
    shares = [weight * ~is_high, weight * is_high]
    if min(x.sum() for x in shares) < SHORTEST_TURNS:
        return None
    if np.diff([np.average(octaves, weights=x) for x in shares])[0] < VOICES_OCTAVES:
        return None
    voices = [replace(observations, weight=x) for x in shares]
    # Formants that were sought below one ceiling make two tracts look more alike than they are,
    # and the ear, which goes by pitch too, makes them look less so. Both must agree.
    fitted = [fit_speaker([replace(x, evidence={})], settings).size for x in voices]
    by_ear, ratio = [_ear_size([x]) for x in voices], fitted[0] / fitted[1]
    are_two = ratio > VOICES_SIZES
    if by_ear[0] and by_ear[1]:
        are_two = ratio > VOICES_SIZES**0.5 and by_ear[0] / by_ear[1] > VOICES_SIZES**1.5
    return max(voices, key=lambda x: x.weight.sum()) if are_two else None


def _ear_size(tracks: Sequence[Observations]) -> float | None:
    """The tract's size as the ear predicts it, if it does."""
    if not all("ear_size" in one.evidence for one in tracks):
        return None
    sizes = np.concatenate([one.evidence["ear_size"] for one in tracks])
    weight = np.concatenate([one.weight for one in tracks])[sizes > 0]
    return float(np.average(sizes[sizes > 0], weights=weight)) if weight.any() else None


def _in_foreground(observations: Observations) -> Observations:
    weight, loudness = observations.weight, observations.evidence.get("loudness")
    if observations.time is None or loudness is None:
        return observations
    return replace(observations, weight=weight * foreground(loudness, weight))


def posterior_mean(log_likelihood: np.ndarray, constants: ObservationConstants) -> Speaker:
    """The mean speaker under the prior and a log likelihood, (proportions, sizes) or (sizes,)."""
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


def _likelihood(tracks: Sequence[Observations], most_frames: int) -> np.ndarray:
    """The log likelihood (proportions, sizes), from the formants and any ear's prediction."""
    joined = Observations.joined([replace(one, evidence={}) for one in tracks])
    evidence = independent_evidence(hz_to_bark(joined.values[:, :2]) / FORMANT_BIN, joined)
    frames, evidence = representatives(evidence, most_frames)
    is_recorded = all(x.time is not None and "pitch" in x.evidence for x in tracks)
    biases = FORMANT_BIASES if is_recorded else np.ones((1, 3))
    factors = np.exp(LOG_SIZES)[:, None, None] * biases  # (sizes, biases, 3)
    scaled = (factors[:, :, None] * joined.values[frames]).reshape(-1, 3)
    tables = range(len(LOG_PROPORTIONS))
    likelihoods = np.array([log_likelihood(scaled, table) for table in tables])
    by_bias = likelihoods.reshape(len(tables), len(LOG_SIZES), len(biases), -1) @ evidence
    by_formants = np.logaddexp.reduce(by_bias, axis=2)
    if not (by_ear := _ear_size(tracks)):
        return by_formants
    # Rounded lips lower the formants as a larger head does, until other vowels tell them apart.
    share = evidence.sum() ** 2 / (evidence.sum() ** 2 + FEW_SOUNDS**2)
    by_voice = -0.5 * ((LOG_SIZES - np.log(by_ear)) / EAR_SIZE_SD) ** 2
    pitch = np.concatenate([x.evidence.get("pitch", np.zeros(len(x))) for x in tracks])[frames]
    if pitch.any():  # Student's t, whose heavy tails allow for a sung or raised pitch
        usual = SIZE_BY_PITCH * np.log(np.median(pitch[pitch > 0]) / REFERENCE_PITCH)
        by_voice -= 2 * np.log1p(((LOG_SIZES - usual) / PITCH_SIZE_SD) ** 2 / 3)
    # The voice gives way as the formants take over, or a raised pitch would shrink the head.
    return share * by_formants + ramp(evidence.sum(), *VOICE_SOUNDS) * by_voice


def _cepstral_likelihood(observations: Observations) -> np.ndarray:
    """The log likelihood of each size, from the cosines between cepstra and the model's vowels.

    Cosines are used because the depth of a spectrum's peaks changes with the size.
    """

    def pattern(cepstra: np.ndarray) -> np.ndarray:
        cepstra = cepstra[:, TILT_ORDERS:]
        lengths = np.linalg.norm(cepstra, axis=1, keepdims=True)
        return (cepstra / (lengths + 1e-9)).astype(np.float32)

    evidence = cepstral_evidence(to_model_cepstra(observations, 1), observations)
    frames, evidence = representatives(evidence, FIT_FRAMES)
    valid, vowels = observations.take(frames), pattern(vowel_cepstra())
    sharpness = PATTERN_SHARPNESS
    return np.array([
        np.log(np.exp(sharpness * pattern(to_model_cepstra(valid, size)) @ vowels.T).mean(axis=1))
        @ evidence
        for size in np.exp(LOG_SIZES)
    ])  # fmt: skip
