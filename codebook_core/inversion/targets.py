"""Observations as the cost sees them: on its scale, for one speaker, with a trust in each value."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from codebook_core.bark import hz_to_bark
from codebook_core.speech.cepstrum import to_model_cepstra
from codebook_core.speech.observations import FRAME, Observations, ramp
from codebook_core.tract.simulation import shapes_to_cepstra
from codebook_core.tract.speaker import Speaker
from codebook_core.tract.vowel_space import distance_from_possible
from codebook_core.tract.vowels import vowel_like_shapes

POSSIBLE, IMPOSSIBLE = 0.5, 1.2  # Bark beyond what a mouth can make: full trust, and none
SMOOTH, JUMP = 1.5, 2.5  # Bark from the median of the frames nearby: full trust, and none
NEARBY = FRAME * np.arange(-6, 7)  # s
TILT_ORDERS = 2  # the cepstral coefficients that the glottis and the channel dominate
REGIONS = {"formants": (slice(0, 2), [1.0, 1.5]), "cepstrum": (slice(2, 5), [1.5, 1.5, 1.5])}


@dataclass(frozen=True)
class Targets:
    values: np.ndarray  # (frames, features): Bark or the model's cepstra, and 0 where missing
    trust: np.ndarray  # (frames, features), 0 to 1

    @property
    def weight(self) -> np.ndarray:
        return self.trust.max(axis=1)


def make_targets(
    observations: Observations, speaker: Speaker, *, tilt_from: Observations | None = None
) -> Targets:
    """`tilt_from` gives the frames that may set a recording's tilt, if not all of them may."""
    trust = observations.weight[:, None]
    if observations.features == "formants":
        values = hz_to_bark(observations.values)
        trust = np.minimum(trust, _could_be_spoken(observations.values * speaker.size))
        # A frame that falls changes its neighbours' medians. Settling that here means that an
        # export, inverted again, loses no more.
        for _ in range(4):
            heard = (trust[:, 0] > 0) & observations.trusted()
            trust = np.minimum(trust, _could_be_reached(observations.time, values, heard))
            if trust[heard, 0].all():
                break
    else:
        values = to_model_cepstra(observations, speaker.size)
        if observations.band is not None:
            values = values - _tilt(tilt_from or observations, speaker)
    return Targets(np.nan_to_num(values), trust * np.isfinite(values))


def independent_evidence(values: np.ndarray, observations: Observations) -> np.ndarray:
    """Weights that sum to about 1 for each different sound, however long it is held.

    values: the observations in Bark, or as the model's cepstra.
    """
    amount = observations.weight * observations.trusted()
    if observations.time is not None and len(observations) > 1:
        step = np.median(np.abs(np.diff(observations.time)))  # joined tracks restart
        amount = amount * min(step / FRAME, 3) / 10
    columns, widths = REGIONS[observations.features]
    region = np.nan_to_num(np.floor(values[:, columns] / widths), nan=-40)
    which = np.unique(region @ 100.0 ** np.arange(len(widths)), return_inverse=True)[1]
    return amount / (np.bincount(which, amount)[which] + 0.3)


@cache
def vowel_cepstra() -> np.ndarray:
    return shapes_to_cepstra(vowel_like_shapes(1024))


def _could_be_spoken(formants: np.ndarray) -> np.ndarray:
    pair, triple = (distance_from_possible(formants * [1, 1, f3]) for f3 in (np.nan, 1))
    return _each_formant(ramp(pair, IMPOSSIBLE, POSSIBLE), ramp(triple, IMPOSSIBLE, POSSIBLE))


def _could_be_reached(time: np.ndarray | None, bark: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """No mouth leaps away and back within 60 ms. A median keeps steps and glides, but not leaps."""
    trust, heard = np.ones(bark.shape), np.flatnonzero(trusted)
    if time is not None and len(heard):
        wanted = time[heard, None] + NEARBY
        nearest = heard[np.rint(np.interp(wanted, time[heard], np.arange(len(heard)))).astype(int)]
        near = np.abs(time[nearest] - wanted) < 1.25 * FRAME
        around = np.where(near[:, None], bark[nearest].swapaxes(1, 2), np.nan)
        abruptness = np.nan_to_num(np.abs(np.diff(around))).max(axis=2)
        around.sort(axis=2)
        known = np.isfinite(around).sum(axis=2, keepdims=True)  # NaN sorts last
        leap = np.abs(bark[heard] - np.take_along_axis(around, known // 2, axis=2)[..., 0])
        leap = np.minimum(leap, abruptness)  # a quick w goes as far, but in small steps
        each = ramp(
            np.where(known[..., 0] > len(NEARBY) // 2, np.nan_to_num(leap), 0), JUMP, SMOOTH
        )
        trust[heard] = _each_formant(each[:, :2].min(axis=1), each[:, 2])
    return trust


def _each_formant(pair: np.ndarray, third: np.ndarray) -> np.ndarray:
    """(frames, 3). A wrong F1 or F2 spoils the frame; a wrong F3 spoils only itself."""
    return np.column_stack([pair, pair, np.minimum(pair, third)])


def _tilt(observations: Observations, speaker: Speaker) -> np.ndarray:
    """What the glottis and the channel add: how the mean cepstrum differs from the model's."""
    cepstra = np.nan_to_num(to_model_cepstra(observations, speaker.size))
    evidence = independent_evidence(cepstra, observations)
    difference = evidence @ cepstra / max(evidence.sum(), 1e-12) - vowel_cepstra().mean(axis=0)
    # The mean of few sounds is mostly those sounds, so only its tilt can be blamed on the channel.
    difference[TILT_ORDERS:] *= evidence.sum() ** 2 / (evidence.sum() ** 2 + 50)
    return difference
