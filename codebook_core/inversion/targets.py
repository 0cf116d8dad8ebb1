"""Observations as the cost sees them: on its scale, for one speaker, with a trust in each value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from codebook_core.bark import hz_to_bark
from codebook_core.codebook.kinds.base import Codebook
from codebook_core.codebook.scales import scale_of
from codebook_core.codebook.settings import FEATURE_COUNTS
from codebook_core.errors import InputError, OptionError
from codebook_core.inversion.constants import CostConstants, HearingConstants
from codebook_core.speech.observations import FRAME, Observations, ramp
from codebook_core.tract.checks import checked_array
from codebook_core.tract.speaker import REFERENCE, Speaker
from codebook_core.tract.vowel_space import distance_from_possible


@dataclass(frozen=True)
class Targets:
    values: np.ndarray  # (frames, features), on the errors' scale, and 0 where missing
    trust: np.ndarray  # (frames, features), 0 to 1
    # What the cost uses, which is more for tokens, and less beside a consonant.
    fitted_trust: np.ndarray

    @classmethod
    def weighted(cls, values: np.ndarray, weight: np.ndarray) -> "Targets":
        known = np.isfinite(values)
        return cls(np.where(known, values, 0), weight[:, None] * known, weight[:, None] * known)

    @property
    def weight(self) -> np.ndarray:
        return self.trust.max(axis=1)

    @property
    def fitted_weight(self) -> np.ndarray:
        return self.fitted_trust.max(axis=1)


@dataclass(frozen=True)
class Features:
    """A kind of features. As it stands, a user's own: taken at their word, from no speaker."""

    name: str
    is_robust: bool = False  # whether large errors count less than their square
    tokens_must_match: bool = False  # whether a token's fit is then put before its prior
    unit: float = 1.0  # a difference that matters about as a Bark does

    def targets(
        self,
        observations: Observations,
        speaker: Speaker,
        constants: HearingConstants,
        seen: Observations | None = None,
    ) -> Targets:
        """`seen` gives the frames that a correction may be read from, if not these."""
        return Targets.weighted(
            scale_of(self.name).forward(observations.values), observations.weight
        )

    def mismatch(self, constants: HearingConstants, tokens: bool) -> np.ndarray:
        """How far a real mouth's features lie from the model's for the same gesture."""
        return np.array(self.unit)

    def closeness(self, constants: CostConstants) -> tuple[np.ndarray, np.ndarray]:
        """In the second step: what each feature's k is multiplied by, and its forgiven error."""
        return np.ones(1), np.zeros(1)

    def fit_speaker(self, tracks: Sequence[Observations], constants: HearingConstants) -> Speaker:
        return REFERENCE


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
        columns = (
            len(codebook.feature_names) if given.band is None or not codebook.is_maeda else None
        )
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
    amount = observations.weight * observations.trusted()
    if observations.time is not None and len(observations) > 1:
        step = np.median(np.abs(np.diff(observations.time)))  # joined tracks restart
        amount = amount * min(step / FRAME, 3) / 10
    region = np.nan_to_num(np.floor(places), nan=-40)
    which = np.unique(region @ 100.0 ** np.arange(places.shape[1]), return_inverse=True)[1]
    return amount / (np.bincount(which, amount)[which] + 0.3)


def formant_trust(
    observations: Observations, speaker: Speaker, constants: HearingConstants
) -> np.ndarray:
    """(frames, 3): the weights, lowered where no mouth could make the formants or move so fast."""
    bark, spoken = hz_to_bark(observations.values), observations.values * speaker.size
    trust = np.minimum(observations.weight[:, None], _could_be_spoken(spoken, constants))
    # A frame that falls changes its neighbours' medians. Settling that here means that an
    # export, inverted again, loses no more.
    for _ in range(4):
        heard = (trust[:, 0] > 0) & observations.trusted()
        trust = np.minimum(trust, _could_be_reached(observations.time, bark, heard, constants))
        if trust[heard, 0].all():
            break
    return trust


def _could_be_spoken(formants: np.ndarray, constants: HearingConstants) -> np.ndarray:
    possible, impossible = constants.impossible_bark
    pair, triple = (distance_from_possible(formants * [1, 1, f3]) for f3 in (np.nan, 1))
    return _each_formant(ramp(pair, impossible, possible), ramp(triple, impossible, possible))


def _could_be_reached(
    time: np.ndarray | None, bark: np.ndarray, trusted: np.ndarray, constants: HearingConstants
) -> np.ndarray:
    """No mouth leaps away and back within 60 ms. A median keeps steps and glides, but not leaps."""
    trust, heard = np.ones(bark.shape), np.flatnonzero(trusted)
    if time is not None and len(heard):
        smooth, jump = constants.leap_bark
        nearby = FRAME * np.arange(-constants.leap_frames, constants.leap_frames + 1)
        wanted = time[heard, None] + nearby
        nearest = heard[np.rint(np.interp(wanted, time[heard], np.arange(len(heard)))).astype(int)]
        near = np.abs(time[nearest] - wanted) < 1.25 * FRAME
        around = np.where(near[:, None], bark[nearest].swapaxes(1, 2), np.nan)
        abruptness = np.nan_to_num(np.abs(np.diff(around))).max(axis=2)
        around.sort(axis=2)
        known = np.isfinite(around).sum(axis=2, keepdims=True)  # NaN sorts last
        leap = np.abs(bark[heard] - np.take_along_axis(around, known // 2, axis=2)[..., 0])
        # A quick w or a short vowel goes as far, but in several steps.
        leap = np.minimum(leap, abruptness) * (abruptness > 0.5 * leap)
        each = ramp(
            np.where(known[..., 0] > len(nearby) // 2, np.nan_to_num(leap), 0), jump, smooth
        )
        trust[heard] = _each_formant(each[:, :2].min(axis=1), each[:, 2])
    return trust


def _each_formant(pair: np.ndarray, third: np.ndarray) -> np.ndarray:
    """(frames, 3). A wrong F1 or F2 spoils the frame; a wrong F3 spoils only itself."""
    return np.column_stack([pair, pair, np.minimum(pair, third)])
