"""Observed features as the cost sees them: on its scale, for one speaker, each with a weight."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from codebook_core.codebook.kinds import Codebook
from codebook_core.codebook.settings import FEATURE_COUNTS
from codebook_core.errors import InputError, OptionError
from codebook_core.inversion.adaptation import SpeakerAdaptedModel
from codebook_core.inversion.settings import DEFAULT_K, ObservationConstants
from codebook_core.speech.cepstrum import to_model_cepstra
from codebook_core.speech.observations import FRAME, Observations, ramp, usual_step
from codebook_core.tract.geometry import checked_array
from codebook_core.tract.scales import hz_to_bark, scale_of
from codebook_core.tract.simulation import Simulation, shapes_to_cepstra
from codebook_core.tract.speaker import REFERENCE, Speaker
from codebook_core.tract.vowels import distance_from_possible, vowel_like_shapes

TILT_ORDERS = 2  # the coefficients that the glottis and the channel dominate
CEPSTRAL_BIN = 1.5  # in each of the next three, within which frames are the same sound

LEAP_FRAMES = 6  # on each side of a frame, whose median it is compared with
# With so many different sounds, half of their mean cepstrum is the channel's.
CHANNEL_SOUNDS = 50**0.5


@dataclass(frozen=True)
class Targets:
    """The observed features, ready for the acoustic term."""

    values: np.ndarray  # (frames, features), on the errors' scale, and 0 where missing
    weights: np.ndarray  # (frames, features), 0 to 1
    # w in the cost. It is lower in a stop or in unclear sound, and is never lowered for a token.
    fitted_weights: np.ndarray

    @classmethod
    def weighted(cls, values: np.ndarray, weight: np.ndarray) -> "Targets":
        known = np.isfinite(values)
        return cls(np.where(known, values, 0), weight[:, None] * known, weight[:, None] * known)

    @property
    def weight(self) -> np.ndarray:
        return self.weights.max(axis=1)

    @property
    def fitted_weight(self) -> np.ndarray:
        return self.fitted_weights.max(axis=1)


@dataclass(frozen=True)
class Features:
    """How the cost treats one kind of features. This base class serves a user's own model."""

    name: str
    is_robust: bool = False  # whether large errors count less than their square
    tokens_must_match: bool = False  # whether a token's fit is then put before its prior
    unit: float = 1.0  # a difference that matters about as a Bark does
    default_k: float = DEFAULT_K  # for a track, with the priors
    is_maeda: bool = False  # a user's own model has no priors, additions or speakers

    def exact_model(self, codebook: Codebook, speaker: Speaker) -> SpeakerAdaptedModel:
        """The simulation. A user's model is not at hand, so its codebook is the best there is."""
        exact = Simulation(self.name, speaker) if self.is_maeda else codebook
        return SpeakerAdaptedModel(exact, REFERENCE)

    def targets(
        self,
        observations: Observations,
        speaker: Speaker,
        constants: ObservationConstants,
        seen: Observations | None = None,
    ) -> Targets:
        """In cross-validation, a correction for the channel is estimated from `seen` alone."""
        return Targets.weighted(
            scale_of(self.name).forward(observations.values), observations.weight
        )

    def mismatch(self, constants: ObservationConstants, tokens: bool) -> np.ndarray:
        """How far a real mouth's features lie from the model's for the same gesture."""
        return np.array(self.unit)


def check_features(observations: Observations, features: str) -> None:
    if observations.features != features:
        raise InputError(
            f"its features are '{observations.features}', and the codebook's are '{features}': "
            f"use a codebook with `features` {observations.features}, or give the recording itself"
        )


def checked_observations(
    name: str, given: Observations, codebook: Codebook | None = None
) -> Observations:
    """The same observations, as arrays that agree with each other and with the codebook."""
    if not isinstance(given, Observations):
        raise OptionError(f"`{name}` needs Observations, not a {type(given).__name__}")
    columns = FEATURE_COUNTS["formants"] if given.features == "formants" else None
    if codebook:
        check_features(given, codebook.features)
        columns = len(codebook.feature_names) if given.band is None else None
    values = checked_array(f"{name}.values", given.values, (None, columns), finite=False)
    weight = checked_array(f"{name}.weight", given.weight, (len(values),))
    time, sibilance = (
        None if x is None else checked_array(f"{name}.{part}", x, (len(values),))
        for part, x in (("time", given.time), ("sibilance", given.sibilance))
    )
    if np.isinf(values).any() or (weight < 0).any():
        raise OptionError(f"`{name}` must have no infinite value, and no weight below 0")
    if codebook and time is not None and (np.diff(time) <= 0).any():
        raise OptionError(f"`{name}.time` must rise from row to row")
    return replace(given, time=time, values=values, weight=weight, sibilance=sibilance)


def independent_evidence(places: np.ndarray, observations: Observations) -> np.ndarray:
    """Weights that sum to about 1 for each different sound, however long it is held.

    places: (frames, n). Frames in one unit cube are the same sound.
    """
    amount = observations.weight * observations.valid()
    if observations.time is not None and len(observations) > 1:
        amount = amount * min(usual_step(observations.time) / FRAME, 3) / 10
    region = np.nan_to_num(np.floor(places), nan=-40)
    which = np.unique(region @ 100.0 ** np.arange(places.shape[1]), return_inverse=True)[1]
    return amount / (np.bincount(which, amount)[which] + 0.3)


@dataclass(frozen=True)
class Formants(Features):
    def targets(
        self,
        observations: Observations,
        speaker: Speaker,
        constants: ObservationConstants,
        seen: Observations | None = None,
    ) -> Targets:
        plain = super().targets(observations, speaker, constants)
        weights = np.minimum(plain.weights, formant_weights(observations, speaker, constants))
        # A token has no neighbours to fall back on, so even an impossible one is fitted.
        return Targets(
            plain.values, weights, plain.weights if observations.time is None else weights
        )

    def mismatch(self, constants: ObservationConstants, tokens: bool) -> np.ndarray:
        return np.array(constants.token_mismatch if tokens else constants.formant_mismatch)


def formant_weights(
    observations: Observations, speaker: Speaker, constants: ObservationConstants
) -> np.ndarray:
    """Each formant's weight, (frames, 3), lowered where no mouth could make or reach it."""
    bark, spoken = hz_to_bark(observations.values), observations.values * speaker.size
    weights = np.minimum(observations.weight[:, None], _could_be_spoken(spoken, constants))
    # Dropping a frame changes its neighbours' medians, so repeat until no more are dropped.
    # An exported track then keeps all its frames when it is inverted again.
    for _ in range(4):
        valid = (weights[:, 0] > 0) & observations.valid()
        weights = np.minimum(weights, _could_be_reached(observations.time, bark, valid, constants))
        if weights[valid, 0].all():
            break
    return weights


def _could_be_spoken(formants: np.ndarray, constants: ObservationConstants) -> np.ndarray:
    possible, impossible = constants.impossible_bark
    pair, triple = (distance_from_possible(formants * [1, 1, f3]) for f3 in (np.nan, 1))
    return _each_formant(ramp(pair, impossible, possible), ramp(triple, impossible, possible))


def _could_be_reached(
    time: np.ndarray | None, bark: np.ndarray, is_valid: np.ndarray, constants: ObservationConstants
) -> np.ndarray:
    """0 for a tracking error: a formant that jumps away from its running median, and back."""
    weights, valid = np.ones(bark.shape), np.flatnonzero(is_valid)
    if time is not None and len(valid):
        smooth, jump = constants.leap_bark
        nearby = FRAME * np.arange(-LEAP_FRAMES, LEAP_FRAMES + 1)
        wanted = time[valid, None] + nearby
        nearest = valid[np.rint(np.interp(wanted, time[valid], np.arange(len(valid)))).astype(int)]
        near = np.abs(time[nearest] - wanted) < 1.25 * FRAME
        each = ramp(_leaps(bark, nearest, near), jump, smooth)
        weights[valid] = _each_formant(each[:, :2].min(axis=1), each[:, 2])
    return weights


def _leaps(bark: np.ndarray, nearest: np.ndarray, near: np.ndarray) -> np.ndarray:
    """(valid, 3): how far each value lies from the median of those round it, if it jumped there.

    nearest: (valid, reach) frames round each, of which only those that are `near` count.
    """
    neighbours = bark.T.astype(np.float32).take(nearest.T, axis=1)  # (3, reach, valid)
    around = np.where(near.T, neighbours, np.nan)
    known, middle = np.isfinite(around).sum(axis=1), nearest.shape[1] // 2
    median = np.take_along_axis(np.sort(around, axis=1), known[:, None] // 2, axis=1)[:, 0]
    leap = np.abs(around[:, middle] - median)
    step = np.fmax.reduce(np.abs(np.diff(around, axis=1)), axis=1)
    # A quick w or a short vowel goes as far, but in several steps.
    return np.where((known > middle) & (step > 0.5 * leap), np.minimum(leap, step), 0).T


def _each_formant(pair: np.ndarray, third: np.ndarray) -> np.ndarray:
    """(frames, 3). A wrong F1 or F2 spoils the frame; a wrong F3 spoils only itself."""
    return np.column_stack([pair, pair, np.minimum(pair, third)])


@dataclass(frozen=True)
class Cepstra(Features):
    def targets(
        self,
        observations: Observations,
        speaker: Speaker,
        constants: ObservationConstants,
        seen: Observations | None = None,
    ) -> Targets:
        values = to_model_cepstra(observations, speaker.size)
        if observations.band is not None:
            values = values - _tilt(seen or observations, speaker)
        return Targets.weighted(values, observations.weight)

    def mismatch(self, constants: ObservationConstants, tokens: bool) -> np.ndarray:
        return np.array(constants.cepstrum_mismatch)


@cache
def vowel_cepstra() -> np.ndarray:
    return shapes_to_cepstra(vowel_like_shapes(1024))


def cepstral_evidence(cepstra: np.ndarray, observations: Observations) -> np.ndarray:
    return independent_evidence(
        cepstra[:, TILT_ORDERS : TILT_ORDERS + 3] / CEPSTRAL_BIN, observations
    )


def _tilt(observations: Observations, speaker: Speaker) -> np.ndarray:
    """What the glottis and the channel add: how the mean cepstrum differs from the model's."""
    cepstra = np.nan_to_num(to_model_cepstra(observations, speaker.size))
    evidence = cepstral_evidence(cepstra, observations)
    sounds = evidence.sum()
    difference = evidence @ cepstra / max(sounds, 1e-12) - vowel_cepstra().mean(axis=0)
    # The mean of few sounds is mostly those sounds, so only its tilt can be blamed on the channel.
    difference[TILT_ORDERS:] *= sounds**2 / (sounds**2 + CHANNEL_SOUNDS**2)
    return difference


# What the acoustic term can compare with Maeda's model.
TRACT_FEATURES = {
    "formants": Formants("formants", is_robust=True, tokens_must_match=True, is_maeda=True),
    "cepstrum": Cepstra("cepstrum", is_robust=True, default_k=0.5, is_maeda=True),
}


def features_of(codebook: Codebook) -> Features:
    """How the cost is to treat this codebook's features."""
    if codebook.is_maeda:
        return TRACT_FEATURES[codebook.features]
    if codebook.scale.error_units == "Bark":
        return Features(codebook.features, is_robust=True)
    # Formants vary by about 2 Bark.
    return Features(codebook.features, unit=float(codebook.held_values.std(axis=0).max()) / 2 or 1)
