"""What the ear decides of the vowels' path, and what it leaves to the formants."""

import numpy as np

from codebook_core.ear.settings import EAR_COLUMNS, EAR_SHAPE
from codebook_core.inversion.consonants.score import heard_postures
from codebook_core.inversion.consonants.timing import blur, mean_nearby
from codebook_core.inversion.terms.base import Situation
from codebook_core.speech.observations import FRAME, ramp


def clarity(situation: Situation) -> np.ndarray:
    """For each of the input's rows: less than 1 where noise, echo or clipping spoils formants."""
    observations = situation.observations
    if "ear" not in observations.evidence or observations.time is None:
        return np.ones(len(observations))
    heard = observations.evidence["ear"][:, EAR_COLUMNS.index("clarity")]
    clear = mean_nearby(observations.time, heard[:, None], observations.weight, 1.0)[:, 0]
    least = situation.settings.cost.unclear_trust
    return least + (1 - least) * ramp(clear, 0.1, 0.5)


def with_ear(situation: Situation, path: np.ndarray) -> np.ndarray:
    """The formants' expected path, moved toward the ear's.

    An ear hears categories, so it may tell only how the mouth changes. Where the mouth stays, as
    in a held vowel, the formants alone say where that is.
    """
    timeline, constants = situation.timeline, situation.settings.cost
    ear = timeline.spread(np.nan_to_num(situation.observations.evidence["ear"]), 0)
    confidence = blur(
        timeline.time, ramp(ear[:, [EAR_COLUMNS.index("confidence")]], 0, 0.5), 3 * FRAME
    )
    weight = timeline.spread(situation.targets.weight, 0)
    # Its shape has consonants in it. The score will add theirs, which labels may have overruled.
    vowels = ear[:, EAR_SHAPE] - heard_postures(situation)[:, EAR_SHAPE]
    difference = constants.expected_gain * vowels - path
    difference -= mean_nearby(timeline.time, difference, weight, constants.ear_anchor_time)
    unheard, clear = constants.ear_shares
    trusted = blur(
        timeline.time, timeline.spread(situation.targets.fitted_weight, 0)[:, None], 2 * FRAME
    )
    return path + confidence * (unheard + (clear - unheard) * trusted) * difference
