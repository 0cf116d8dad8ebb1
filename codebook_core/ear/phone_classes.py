"""The phones that the ear tells apart: the class of any phone, and the one heard in a frame."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from ipapy import UNICODE_TO_IPA

from codebook_core.ear.search import cheapest_sounds
from codebook_core.ear.settings import PHONE_CLASSES
from codebook_core.speech.gesture_timing import CLOSURE_SHARE
from codebook_core.speech.intervals import TEXT, Intervals
from codebook_core.speech.phones import Phone, parse_phone

UNKNOWN, PAUSE = -1, 0
# Letters that have no class of their own, by the nearest class.
NEAREST = {
    "p": "ƥʘ", "b": "ɓʙ", "t": "ƭƛǀʇǃʗǂǁʖ‼", "d": "ɗλ", "ɖ": "ᶑ", "c": "ƈ", "ɟ": "ʄ", "k": "ƙʞ",
    "ɡ": "gɠ", "q": "ɢʛʠ", "m": "ɱ", "n": "ɳ", "ŋ": "ɴ", "f": "ɸΦ", "v": "ʋⱱⱳ\uf25f", "ʃ": "ʂɧ",
    "ʒ": "ʐʑ", "x": "χ", "ɣ": "ɰ", "ʁ": "ʀ", "h": "ɦħʜ", "ʔ": "ʕʡʢ", "ɾ": "ɽɺ", "ɹ": "ɻ",
    "l": "ɫɭʎɬɮʟꞎȴ\uf267\uf268", "j": "ʝɥ", "w": "ʍ", "ʊ": "ω", "y": "ʏʉᵿ", "ø": "œɶɵɞ", "ə": "ɘɜɤ",
    "ʌ": "ɐ", "ɔ": "ɒ", "ɝ": "ɚ", "ɨ": "ᵻ",
}  # fmt: skip
NASAL_VOWELS = {"ɛ̃": "iɪeɛæyøɨ", "ɑ̃": "aɑʌəɝ", "ɔ̃": "ɔoʊuɯ"}
CLASS_OF = {x: n for n, name in enumerate(PHONE_CLASSES) for x in (name, *NEAREST.get(name, ""))}
SWITCH_COST = 4.0  # in log odds, of changing from one phone to another
LEAST_POSTERIOR = 1e-4  # which is added to each, since the ear can be confidently wrong


def classes_of(phone: Phone) -> list[int]:
    """The class of each part of a phone, such as the t and the ʃ of tʃ."""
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


@cache
def class_features() -> np.ndarray:
    """(classes, features) of str: what each class has in each of the ways that phones differ."""

    def features(name: str) -> tuple[object, ...]:
        letter, (segment,) = UNICODE_TO_IPA[name[0]], parse_phone(name)
        if letter.is_vowel:
            # The chart's seven heights and five backnesses are more than any language has.
            height, backness = letter.height.removeprefix("near-"), letter.backness.split("-")[-1]
            return "vowel", "vowel", height, backness, letter.roundness, segment.is_nasal, True
        articulation = letter.manner, letter.place, segment.articulator
        return "consonant", *articulation, "", segment.is_nasal, segment.is_voiced

    return np.array([("pause",) * 7, *map(features, PHONE_CLASSES[1:])], str)


def heard_classes(costs: np.ndarray) -> np.ndarray:
    """(frames,): the likeliest sequence of classes, given their `class_costs`."""
    return cheapest_sounds(costs, SWITCH_COST)


def class_costs(posteriors: np.ndarray) -> np.ndarray:
    """Negative log posteriors, (frames, classes). A frame that has no posteriors is a pause."""
    stored = posteriors.astype(np.float16)  # so that a table's give the same as a file's
    costs = -np.log(stored.astype(np.float32) + np.float32(LEAST_POSTERIOR))
    costs[~posteriors.any(axis=1), PAUSE] = 0
    return costs


def heard_phones(posteriors: np.ndarray) -> np.ndarray:
    """(frames,): the likeliest sequence of phones, in IPA."""
    return np.array(PHONE_CLASSES, TEXT)[heard_classes(class_costs(posteriors))]
