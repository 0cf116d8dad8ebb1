"""From the ear's chances to gestures that are held or not: a mean of shapes would never close."""

import numpy as np

from codebook_core.inversion.consonants.shapes import GESTURE_SHAPES
from codebook_core.inversion.consonants.timing import blur
from codebook_core.inversion.constants import ConsonantConstants
from codebook_core.speech.gestures import GESTURES
from codebook_core.speech.observations import FRAME, ramp

# An articulator makes one constriction at a time, so the chances of its rivals add up.
ARTICULATORS = (
    ("labial", "labiodental"),
    ("dental", "alveolar", "postalveolar", "retroflex"),
    ("palatal", "velar", "uvular"),
    ("pharyngeal",),
)
PEAK_REACH = 4  # frames on either side, within which a stop has one likeliest frame


def heard_holds(
    time: np.ndarray, chances: np.ndarray, weight: np.ndarray, constants: ConsonantConstants
) -> np.ndarray:
    """(frames, GESTURES), of bool. `weight` is the trust in each frame's formants."""
    holds, frames = chances >= 0.5, np.arange(len(time))
    in_silence, in_vowels = constants.holding_chances
    needed = in_silence + (in_vowels - in_silence) * ramp(weight, 0.3, 0.6)
    for places in ARTICULATORS:
        rivals = [GESTURES.index(x) for x, shape in GESTURE_SHAPES.items() if shape.place in places]
        own = chances[:, rivals]
        likeliest = np.take(rivals, blur(time, own, FRAME / 2).argmax(axis=1))
        holds[:, rivals] = False
        holds[frames, likeliest] = own.sum(axis=1) >= needed
        # A flap, or a stop in a cluster, is too short for its chance to climb.
        stops = [n for n in rivals if GESTURE_SHAPES[GESTURES[n]].is_stop]
        closing = chances[:, stops].sum(axis=1)
        around = np.lib.stride_tricks.sliding_window_view(
            np.pad(closing, PEAK_REACH), 2 * PEAK_REACH + 1
        )
        peaks = np.flatnonzero((closing >= around.max(axis=1)) & (closing > constants.peak_chance))
        if len(peaks):
            holds[peaks[:, None], rivals] = False
            holds[peaks, np.take(stops, chances[peaks][:, stops].argmax(axis=1))] = True
    return holds
