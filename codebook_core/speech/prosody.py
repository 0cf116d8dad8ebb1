"""How long each phone of a text lasts, and its pitch, by rule.

The rules are of the kind in Klatt (1979), "Synthesis by rule of segmental durations in English
sentences". Their figures are model-written.
"""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from codebook_core.speech.phones import Segment
from codebook_core.speech.text import Pronunciation, TextPhone

WORDS_PER_MINUTE = 150
# s, by manner: voiceless and voiced.
CONSONANT_SECONDS = {
    "stop": (0.105, 0.07),
    "closure": (0.07, 0.07),
    "fricative": (0.11, 0.075),
    "nasal": (0.08, 0.08),
    "approximant": (0.08, 0.08),
    "trill": (0.08, 0.08),
    "tap": (0.035, 0.035),
    "open": (0.065, 0.065),
}
# s, for a short vowel: with stress, with secondary or unknown stress, and with none.
VOWEL_SECONDS = {"ˈ": 0.12, "ˌ": 0.11, "": 0.075}
SCHWA_SECONDS = 0.06
OPEN_VOWELS = "aæɑɒɶ"
# Factors: for a long sound or a diphthong, an open vowel, a consonant beside another, a vowel
# before its word's voiceless consonant, and a phrase's last rhyme.
LONG, OPEN, IN_CLUSTER, BEFORE_VOICELESS, FINAL = 1.35, 1.2, 0.85, 0.85, 1.4
PAUSE_SECONDS = {",": 0.18, ".": 0.35, "?": 0.35}
FALLING_PITCH = (112.0, 90.0)  # Hz, for a man, over a phrase
ACCENT = 1.15  # a stressed vowel's pitch, over that line
LAST_PITCH = {",": 1.1, ".": 0.92, "?": 1.4}  # the same for a phrase's last phone


class TimedPhone(NamedTuple):
    """One phone or, with no label, a pause."""

    label: str
    word: int
    seconds: float  # at WORDS_PER_MINUTE
    pitch: float = np.nan  # Hz at its middle


def timed_phones(pronunciation: Pronunciation) -> list[TimedPhone]:
    """Give each of a text's phones a duration and a pitch, with a pause after each phrase."""
    phones, timed, start = pronunciation.phones, [], 0
    for stop, (one, following) in enumerate(pairwise([*phones, None]), 1):
        assert one
        mark = _phrase_mark(pronunciation.written[one.word])
        if following is None or (mark and following.word != one.word):
            timed += _phrase(phones[start:stop], mark or ".")
            timed += [TimedPhone("", one.word, PAUSE_SECONDS[mark])] if following else []
            start = stop
    return timed


def _phrase_mark(word: str) -> str:
    """Return the comma, full stop or question mark with which a word ends a phrase, if any.

    The stop of an abbreviation, such as Mr., ends none.
    """
    if re.fullmatch(r"[A-Z][a-z]?\.|Mrs\.|(\w\.){2,}", word):
        return ""
    return {"?": "?"}.get(word[-1], "." if word[-1] in ".!。" else "," * (word[-1] in ",;:、"))


def _phrase(phones: list[TextPhone], mark: str) -> list[TimedPhone]:
    seconds = np.array([_seconds(phones, n) for n in range(len(phones))])
    vowels = [n for n, x in enumerate(phones) if x.phone[0].quality]
    seconds[vowels[-1] if vowels else 0 :] *= FINAL
    middles = (seconds.cumsum() - seconds / 2) / seconds.sum()
    pitch = FALLING_PITCH[0] * (FALLING_PITCH[1] / FALLING_PITCH[0]) ** middles
    pitch[[x.stress == "ˈ" for x in phones]] *= ACCENT
    pitch[-1] *= LAST_PITCH[mark]
    rows = zip(phones, seconds.tolist(), pitch.tolist(), strict=True)
    return [TimedPhone(x.label, x.word, length, hz) for x, length, hz in rows]


def _seconds(phones: list[TextPhone], n: int) -> float:
    """Return the duration of a phrase's phone number `n`, before any final lengthening."""
    one, quality = phones[n], phones[n].phone[0].quality
    factor = LONG if set(one.label) & set("ː:") or len(quality) > 1 or quality == "ɝ" else 1
    if not quality:
        neighbours = phones[max(n - 1, 0) : n] + phones[n + 1 : n + 2]
        factor *= IN_CLUSTER if any(not x.phone[0].quality for x in neighbours) else 1
        first, *rest = map(_consonant_seconds, one.phone)
        return factor * (first + sum(rest) / 3)  # an affricate's second part is short
    after = [x.phone[0] for x in phones[n + 1 : n + 2] if x.word == one.word]
    factor *= BEFORE_VOICELESS if after and not after[0].is_voiced else 1
    factor *= OPEN if quality in OPEN_VOWELS else 1
    is_schwa = quality == "ə" and one.stress != "ˈ"
    return factor * (SCHWA_SECONDS if is_schwa else VOWEL_SECONDS[one.stress])


def _consonant_seconds(segment: Segment) -> float:
    return CONSONANT_SECONDS[segment.manner][segment.is_voiced]
