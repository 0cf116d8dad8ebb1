"""Speech by rule: the formants, voicing and loudness that timed phones should have.

Inverting these with the phones' gestures gives a movement that no recording was needed for.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from codebook_core.speech.gesture_timing import time_gestures, time_vowels
from codebook_core.speech.gestures import GESTURES, STOPS
from codebook_core.speech.intervals import Intervals
from codebook_core.speech.observations import FRAME, Observations
from codebook_core.speech.phone_targets import GLIDE_SPAN
from codebook_core.speech.phones import Phone, Segment

# A man's F1-F3 in Hz. Those of English vowels are near Peterson and Barney's (1952) means, and the
# rest are model-written from textbook phonetics.
FORMANTS = {
    "i": (280, 2250, 2950), "ɪ": (400, 1920, 2560), "e": (430, 2050, 2650), "ɛ": (550, 1770, 2490),
    "æ": (690, 1660, 2420), "a": (730, 1330, 2500), "ɑ": (730, 1100, 2500), "ɒ": (650, 950, 2500),
    "ɔ": (560, 860, 2500), "o": (460, 860, 2400), "ʊ": (420, 1000, 2300), "u": (310, 870, 2250),
    "ə": (490, 1450, 2450), "ʌ": (620, 1220, 2450), "ɝ": (460, 1330, 1680), "ɚ": (460, 1330, 1680),
    "y": (280, 1850, 2200), "ʏ": (380, 1600, 2200), "ø": (380, 1550, 2200), "œ": (520, 1450, 2300),
    "ɶ": (680, 1400, 2350), "ɨ": (330, 1700, 2450), "ʉ": (320, 1400, 2200), "ɘ": (420, 1550, 2450),
    "ɵ": (420, 1250, 2300), "ɜ": (540, 1400, 2450), "ɞ": (540, 1200, 2350), "ɐ": (600, 1350, 2450),
    "ɯ": (320, 1300, 2350), "ɤ": (450, 1200, 2450),
    "j": (260, 2200, 3000), "w": (290, 650, 2200), "ɥ": (260, 1800, 2150), "ɹ": (340, 1080, 1500),
    "ɻ": (340, 1150, 1550), "l": (340, 1200, 2800), "ɫ": (430, 880, 2750),
}  # fmt: skip
FORMANT_WEIGHT = 0.5  # in a vowel's middle. Toward its edges it is left to its neighbours
TRANSITION = 0.04  # s over which that weight rises
# dB against full scale, by manner. The tract decides how much of it a constriction lets out.
LOUDNESS = {"vowel": -20, "approximant": -24, "nasal": -26, "tap": -27, "trill": -25, "open": -36}
SIBILANT_LOUDNESS, FRICATIVE_LOUDNESS, BURST_LOUDNESS = -27, -38, -32
VOICE_BAR, SILENT = -38, -90
OBSTRUENT_VOICING = 0.55  # of a voiced one, whose glottis must also pass air


def observations_by_rule(
    tier: Intervals, phones: Sequence[Phone], pitch: np.ndarray, size: float
) -> Observations:
    """Frames from 0 s, one for each `pitch` in Hz, as a tract of this `size` would say them."""
    time = FRAME * np.arange(len(pitch))
    gestures = np.nan_to_num(time_gestures(tier, phones, time, None))
    is_closed = gestures[:, np.isin(GESTURES, STOPS)].any(axis=1)
    formants, weight = np.full((len(time), 3), np.nan), np.zeros(len(time))
    loudness, voicing = np.full(len(time), float(SILENT)), np.zeros(len(time))
    for start, end, phone in zip(tier.starts, tier.ends, phones, strict=True):
        if not phone or phone[0].manner == "pause":
            continue
        own = slice(*time.searchsorted([start - 1e-6, end - 1e-6]))
        for segment, rows in ((phone[0], is_closed[own]), (phone[-1], ~is_closed[own])):
            loudness[own][rows], voicing[own][rows] = _source(segment, is_closed[own][rows])
        if known := [FORMANTS[x] for x in phone[0].quality or phone[0].letter if x in FORMANTS]:
            places = start + (end - start) * np.linspace(*GLIDE_SPAN, len(known))
            formants[own] = np.transpose(
                [np.interp(time[own], places, x) for x in zip(*known, strict=True)]
            )
            inside = np.minimum(time[own] - start, end - time[own])
            weight[own] = FORMANT_WEIGHT * np.minimum(inside / TRANSITION, 1) ** 2
    evidence = {
        "gestures": gestures,
        "vowel_targets": time_vowels(tier, phones, time),
        "pitch": pitch,
        "loudness": ndimage.uniform_filter1d(loudness, 3),
        "voicing": ndimage.uniform_filter1d(voicing, 3).clip(0, 1),
    }
    return Observations(time, formants / size, weight, evidence=evidence)


def _source(segment: Segment, is_closed: np.ndarray) -> tuple[np.ndarray | float, float]:
    """A segment's loudness in these frames, and its voicing."""
    if segment.manner in LOUDNESS:
        return LOUDNESS[segment.manner], float(segment.is_voiced)
    voicing = OBSTRUENT_VOICING * segment.is_voiced
    if segment.manner == "fricative":
        return SIBILANT_LOUDNESS if segment.letter in "szʃʒʂʐɕʑ" else FRICATIVE_LOUDNESS, voicing
    return np.where(
        is_closed, VOICE_BAR if segment.is_voiced else SILENT / 1.5, BURST_LOUDNESS
    ), voicing
