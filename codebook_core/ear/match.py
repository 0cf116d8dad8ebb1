"""How well the sound bears out each phone that a text or a label says it has."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import ndimage
from scipy.special import expit

from codebook_core.ear.alignment import GROUPS, MEMBERS, PLACES, Alignment, vowel_distances
from codebook_core.ear.settings import EAR_GESTURES, LOW_MATCH
from codebook_core.speech.gestures import GESTURES
from codebook_core.speech.intervals import Intervals
from codebook_core.speech.phones import Phone, Segment
from codebook_core.speech.text import phone_of

MARGIN = 0.015  # s round its label in which a consonant is sought
SILENT_CLOSURE = 0.1  # s: the same, before a label that follows a pause
PEAK_FRAMES = 3  # over which a posterior is averaged
# The odds that a consonant is the written one, against any one other. They are higher for those
# that the ear often mistakes: glides, and nasals and fricatives of the tongue's body.
USUAL_ODDS, BENEFIT_OF_DOUBT = 2.5, 60.0
ABSENT = 0.1  # the posterior that stands for no consonant at all
VOWEL_LIMIT, VOWEL_SCALE = 1.25, 0.12  # SDs from its target at which a vowel's match is a half
CONTRADICTED = 0.35  # the match below which the sound is shown, and not the text

# The posterior that another consonant needs for so low a match, and one that sounds alike.
CLEAR_RIVAL, SURE_RIVAL = 0.15, 0.9
IS_LIPS_OR_NASAL = np.array(
    [x.startswith("lip") or x == "w" for x in PLACES] + [True] * len(PLACES)
)

# A text of another recording: it misfits the usual frame, and does so for long or in many phones.
USUAL_MISFIT, MOST_EXCESS_MISFIT = 0.95, 450.0
FEWEST_PHONES = 10
# The share of phones that must match. A text's are moved to where they fit best, so more match by
# chance. Of another utterance's labels, which keep their times, up to this share do.
TEXTS_SHARE_MATCHED, LABELS_SHARE_MATCHED = 0.7, 0.55


def phone_matches(
    tier: Intervals, phones: Sequence[Phone], track: dict[str, np.ndarray]
) -> np.ndarray:
    """For each interval, from 0 to 1, or NaN if it has no phone. Below a half, another was said.

    A consonant is weighed against the likeliest one of another place or nasality, and a vowel by
    the distance of the ear's flesh points from its target.
    """
    time, posteriors = track["time"], track["ear"][:, EAR_GESTURES]
    groups = ndimage.uniform_filter1d(posteriors @ MEMBERS, PEAK_FRAMES, axis=0).clip(0, 1)
    places, nasal = groups[:, : len(PLACES)], groups[:, [GROUPS.index(("nasal",))]]
    classes = np.hstack([places * (1 - nasal), places * nasal])
    accepted = np.pad([_accepted(phone) for phone in phones], ((1, 1), (0, 0)))
    matches = np.full(len(phones), np.nan)
    for n, (start, end, phone) in enumerate(zip(tier.starts, tier.ends, phones, strict=True)):
        near = slice(*time.searchsorted([start - MARGIN, end + MARGIN]))
        if not phone or phone[0].manner == "pause" or near.start == near.stop:
            continue
        if phone[0].quality:
            distances = np.sort(vowel_distances(track["ear_flesh"][near], phone[0].quality))
            distance = np.sqrt(distances[len(distances) // 4])  # its edges are its neighbours'
            matches[n] = expit((VOWEL_LIMIT - distance) / VOWEL_SCALE)
            continue
        if n and not phones[n - 1]:  # another stop's silent closure would be left to the pause
            near = slice(
                time.searchsorted(max(start - SILENT_CLOSURE, tier.starts[n - 1])), near.stop
            )
        # Its neighbours reach into its label, and so are no rivals.
        is_own, is_rival = accepted[n + 1], ~accepted[n : n + 3].any(axis=0)
        own = classes[near] @ is_own if is_own.any() else 1 - places[near].max(axis=1)
        rivals, is_hard = classes[near].max(axis=0) * is_rival, _is_hard(phone[0])
        odds = (BENEFIT_OF_DOUBT if is_hard else USUAL_ODDS) * own.max() / (rivals.max() + ABSENT)
        matches[n] = odds / (1 + odds)
        if matches[n] < LOW_MATCH:  # but it is contradicted only if another consonant is clear
            # The body's consonants sound like the lips' or like a nasal, if the burst is weak.
            is_alike = is_hard | ((phone[0].articulator == "body") & IS_LIPS_OR_NASAL)
            is_clear = (rivals > np.where(is_alike, SURE_RIVAL, CLEAR_RIVAL)).any()
            span = (0, CONTRADICTED) if is_clear else (CONTRADICTED, LOW_MATCH)
            matches[n] = np.interp(matches[n], (0, LOW_MATCH), span)
    return matches


def _is_hard(segment: Segment) -> bool:
    is_glide = segment.manner == "approximant" and "glide" in segment.constrictions[0]
    return is_glide or (segment.articulator in ("body", "root") and segment.manner != "stop")


@cache
def _accepted(phone: Phone) -> np.ndarray:
    """Which PLACES bear it out: as oral consonants, and then as nasal ones."""
    accepted = np.zeros((2, len(PLACES)), bool)
    for segment in (x for x in phone if x.constrictions):
        names = list(segment.constrictions)
        names += ["rhotic", "lateral"] * (segment.manner in ("tap", "trill"))
        places = (np.isin(GESTURES, names) @ MEMBERS)[: len(PLACES)] > 0
        accepted[[int(segment.is_nasal)] if segment.is_shut else slice(2)] |= places
    return accepted.ravel()


def without_contradicted(phones: Sequence[Phone], matches: np.ndarray) -> list[Phone]:
    """Of a phone that the sound contradicts, nothing is kept, except that a vowel is a vowel."""
    return [
        ((replace(phone[0], quality=""),) if phone[0].quality else ())
        if match < CONTRADICTED
        else phone
        for phone, match in zip(phones, matches, strict=True)
    ]


def is_other_speech(found: Alignment, track: dict[str, np.ndarray]) -> bool:
    """A speaker may say one word for another, but not a whole sentence."""
    excess, written = (found.misfit - USUAL_MISFIT).sum(), len(found.phone_misfit)
    if excess <= 0 or excess > MOST_EXCESS_MISFIT or written < FEWEST_PHONES:
        return bool(excess > MOST_EXCESS_MISFIT)
    matches = phone_matches(found.phones, list(map(phone_of, found.phones.labels.tolist())), track)
    return _too_few_match(matches, written, TEXTS_SHARE_MATCHED)


def labels_other_speech(matches: np.ndarray) -> bool:
    """Whether a tier whose phones have these `phone_matches` labels some other utterance."""
    return _too_few_match(matches, np.isfinite(matches).sum(), LABELS_SHARE_MATCHED)


def _too_few_match(matches: np.ndarray, phones: int, least_share: float) -> bool:
    return bool(phones >= FEWEST_PHONES and (matches > LOW_MATCH).sum() < least_share * phones)
