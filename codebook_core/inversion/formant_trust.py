"""How far formants are believed: a mouth must be able to make them, and to reach them in time."""

import numpy as np

from codebook_core.bark import hz_to_bark
from codebook_core.inversion.constants import HearingConstants
from codebook_core.kernels import inline, kernel
from codebook_core.speech.observations import FRAME, Observations, ramp
from codebook_core.tract.speaker import Speaker
from codebook_core.tract.vowel_space import distance_from_possible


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
        each = ramp(_leaps(np.ascontiguousarray(bark, float), nearest, near), jump, smooth)
        trust[heard] = _each_formant(each[:, :2].min(axis=1), each[:, 2])
    return trust


@kernel
def _leaps(bark: np.ndarray, nearest: np.ndarray, near: np.ndarray) -> np.ndarray:
    """(heard, 3): how far each value lies from the median of those round it, if it leapt there.

    nearest: (heard, reach) frames round each, of which only those that are `near` count.
    """
    leaps, reach = np.zeros((len(nearest), bark.shape[1])), nearest.shape[1]
    ordered = np.empty(reach)
    for row in range(len(nearest)):
        for formant in range(bark.shape[1]):
            known, abruptness, last = 0, 0.0, np.nan
            for n in range(reach):
                value = bark[nearest[row, n], formant] if near[row, n] else np.nan
                if abs(value - last) > abruptness:
                    abruptness = abs(value - last)
                last = value
                if not np.isnan(value):
                    _insert(ordered, known, value)
                    known += 1
            leap = abs(bark[nearest[row, reach // 2], formant] - ordered[known // 2])
            # A quick w or a short vowel goes as far, but in several steps.
            if known > reach // 2 and abruptness > 0.5 * leap:
                leaps[row, formant] = min(leap, abruptness)
    return leaps


@inline
def _insert(ordered: np.ndarray, count: int, value: float) -> None:
    """Put a value among the first `count`, which are in order."""
    while count and ordered[count - 1] > value:
        ordered[count] = ordered[count - 1]
        count -= 1
    ordered[count] = value


def _each_formant(pair: np.ndarray, third: np.ndarray) -> np.ndarray:
    """(frames, 3). A wrong F1 or F2 spoils the frame; a wrong F3 spoils only itself."""
    return np.column_stack([pair, pair, np.minimum(pair, third)])
