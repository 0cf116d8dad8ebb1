"""The phones that the ear tells apart: the class of any phone, and the one heard in a frame."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from codebook_core.ear.settings import PHONE_CLASSES
from codebook_core.kernels import kernel
from codebook_core.speech.gesture_timing import CLOSURE_SHARE
from codebook_core.speech.intervals import TEXT, Intervals
from codebook_core.speech.phones import Phone

UNKNOWN, PAUSE = -1, 0
# Letters that have no class of their own, by the nearest class.
NEAREST = {
    "b": "ɓ", "d": "ɗ", "ɟ": "ʄ", "ɡ": "gɠ", "q": "ɢʛ", "m": "ɱ", "n": "ɳ", "ŋ": "ɴ", "f": "ɸ",
    "v": "ʋ", "ʃ": "ʂɧ", "ʒ": "ʐʑ", "x": "χ", "ɣ": "ɰ", "ʁ": "ʀ", "h": "ɦħ", "ʔ": "ʕʡ", "ɾ": "ɽ",
    "ɹ": "ɻ", "l": "ɫɭʎɬɮʟ", "j": "ʝɥ", "w": "ʍ", "y": "ʏʉ", "ø": "œɶɵɞ", "ə": "ɘɜɤ", "ʌ": "ɐ",
    "ɔ": "ɒ", "ɝ": "ɚ",
}  # fmt: skip
NASAL_VOWELS = {"ɛ̃": "iɪeɛæyøɨ", "ɑ̃": "aɑʌəɝ", "ɔ̃": "ɔoʊuɯ"}
CLASS_OF = {x: n for n, name in enumerate(PHONE_CLASSES) for x in (name, *NEAREST.get(name, ""))}
SWITCH_COST = 4.0  # in log odds, of changing from one phone to another


def classes_of(phone: Phone) -> list[int]:
    """One for each part of a phone, as the t and the ʃ of tʃ, or the vowels of a diphthong."""
    parts = (_classes(x.quality or x.letter, x.is_nasal) for x in phone if x.manner != "pause")
    return [x for part in parts for x in part] or [PAUSE if phone else UNKNOWN]


@cache
def _classes(letters: str, is_nasal: bool) -> list[int]:
    found = [CLASS_OF.get(letter, UNKNOWN) for letter in letters]
    nasal = {CLASS_OF[x]: CLASS_OF[name] for name, oral in NASAL_VOWELS.items() for x in oral}
    return [nasal.get(x, x) for x in found] if is_nasal else found


def time_classes(tier: Intervals, phones: Sequence[Phone], time: np.ndarray) -> np.ndarray:
    """(frames,): each frame's class by its label. A phone's first part has most of its frames."""
    classes = np.full(len(time), UNKNOWN, np.int8)
    for start, end, phone in zip(tier.starts, tier.ends, phones, strict=True):
        own, parts = slice(*time.searchsorted([start - 1e-6, end - 1e-6])), classes_of(phone)
        edges = start + (end - start) * np.linspace(0, CLOSURE_SHARE, len(parts))[1:]
        classes[own] = np.array(parts)[edges.searchsorted(time[own])]
    return classes


def is_vowel(classes: np.ndarray) -> np.ndarray:
    return classes >= PHONE_CLASSES.index("i")


def heard_phones(posteriors: np.ndarray) -> np.ndarray:
    """(frames,): the likeliest sequence of phones, in IPA. With no posteriors, it is a pause."""
    costs = -np.log(posteriors.astype(np.float32) + np.float32(1e-4))
    costs[~posteriors.any(axis=1), PAUSE] = 0
    return np.array(PHONE_CLASSES, TEXT)[_cheapest_path(costs, SWITCH_COST)]


@kernel
def _cheapest_path(costs: np.ndarray, switch: float) -> np.ndarray:
    """Viterbi's search, where any class may follow any other at the cost of a `switch`."""
    frames, classes = costs.shape
    totals, best, least = np.zeros(classes), 0, 0.0
    before = np.empty((frames, classes), np.uint8)
    for t in range(frames):
        leader, entering, least = best, least + switch, np.inf
        for n in range(classes):
            before[t, n] = n if totals[n] <= entering else leader
            totals[n] = min(totals[n], entering) + costs[t, n]
            if totals[n] < least:
                best, least = n, totals[n]
    path = np.empty(frames, np.int64)
    for t in range(frames - 1, -1, -1):
        path[t], best = best, before[t, best]
    return path
