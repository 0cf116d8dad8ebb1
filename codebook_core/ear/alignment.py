"""What was said for each phone of a text or a tier, where, and how well it matches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize

from codebook_core.ear.match import phone_matches
from codebook_core.ear.phone_classes import PAUSE, classes_of
from codebook_core.ear.placing import Parts, Placing, Sound, place, place_again
from codebook_core.ear.search import SHORTEST
from codebook_core.ear.settings import LEFT_OUT, LOW_MATCH, PHONE_CLASSES
from codebook_core.speech.intervals import TEXT, Intervals
from codebook_core.speech.phones import Phone
from codebook_core.speech.text import Pronunciation

# Below this `overall_support`, a text or a tier belongs to another recording. A tier's limit is
# lower, because its phones cannot move to where they fit by chance.
LEAST_SUPPORT, LEAST_TIER_SUPPORT = 0.45, 0.3
# That is judged only from this many phones, or this many if they are all one word.
FEWEST_PHONES, LONGEST_WORD = 10, 20
NOTES_SUPPORT = 0.35  # the median over their phones, below which words in parentheses are a note
ABSENT_MATCH = 0.45  # the most for a sound that the text or the speech lacks


class Alignment(NamedTuple):
    """A tier of the text's phones, with the pauses and other sounds between them unlabelled."""

    phones: Intervals
    words: Intervals
    heard: np.ndarray  # for each of `phones`: in IPA, LEFT_OUT, or empty for a pause
    match: np.ndarray  # NaN for a pause


def align(text: Pronunciation, sound: Sound, time: np.ndarray) -> Alignment | None:
    """None if it is another sentence, or the recording is too short to give each phone a frame."""
    # 1. Place the phones as if the text were right.
    if len(time) < max(len(text.phones), SHORTEST):
        return None
    parts = (first := place(text.phones, sound)).parts
    word = np.array([x.word for x in text.phones])

    # 2. Words in parentheses that were not said are a note, such as (coughs).
    support, of_part = parts.support(sound), word[parts.phone]
    spans = ((x, support[slice(*of_part.searchsorted([x.start, x.stop]))]) for x in text.asides)
    notes = [x for x, own in spans if len(own) and np.median(own) < NOTES_SUPPORT]
    if notes and (rest := text.without(notes)).phones:
        return align(rest, sound, time)

    is_sentence = len(word) >= (FEWEST_PHONES if np.ptp(word) else LONGEST_WORD)
    if is_sentence and parts.overall_support(sound) < LEAST_SUPPORT:
        return None

    # 3. Judge each phone, and search again for what was said in place of those that do not match.
    # A phone for which that search finds nothing better counts as said.
    matches = phone_matches(parts, sound)
    named = place_again(text.phones, sound, first, matches >= LOW_MATCH)
    matches = np.where(_is_as_written(named), matches.clip(LOW_MATCH), matches)

    # 4. Give every phone a frame. An added sound matches as far as it may be a pause.
    phone, heard, edges = _segments(named)
    labels = np.array([*(x.label for x in text.phones), ""], TEXT)[phone]
    names = np.array([*PHONE_CLASSES, LEFT_OUT], TEXT)[heard]
    silence = np.add.reduceat(np.exp(-sound.costs[:, PAUSE]), edges[:-1]) / np.diff(edges)
    match, is_absent = np.where(phone >= 0, matches[phone], silence), (phone < 0) | (heard < 0)
    match[is_absent] = match[is_absent].clip(max=ABSENT_MATCH)
    segment = np.arange(len(phone)).repeat(np.diff(edges))
    return Alignment(
        Intervals.of_runs(time, segment, labels.tolist()),
        Intervals.of_runs(time, _words(phone, word)[segment], text.words),
        np.where(match >= LOW_MATCH, labels, names),
        np.where(heard == PAUSE, np.nan, match),
    )


def _is_as_written(found: Placing) -> np.ndarray:
    """For each phone, whether all its parts are filled by their own sounds."""
    phone, written, start, stop = found.parts
    is_other = (start == stop) | (found.heard.take(start, mode="clip") != written)
    return np.bincount(phone, is_other) == 0


def _segments(found: Placing) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each one's phone or -1, its class or -1 if it was left out, and their edges in frames."""
    key = np.where(found.phone >= 0, found.phone, -2 - found.heard)
    starts = np.flatnonzero(np.diff(key, prepend=-1))
    phone, heard = found.phone[starts], found.heard[starts]
    left_out = np.setdiff1d(found.parts.phone, phone)
    at = starts.searchsorted(found.parts.start[found.parts.phone.searchsorted(left_out)])
    edges = np.append(starts, len(key))
    edges = np.insert(edges, at, edges[at])
    phone, heard = np.insert(phone, at, left_out), np.insert(heard, at, -1)
    # Each phone that was left out takes a frame, from a pause if there is one near.
    least = np.append(0, np.cumsum(phone >= 0))
    is_sound = np.pad(heard > PAUSE, 1)
    firmness = np.where(is_sound[:-1] | is_sound[1:], 1e6, 1.0)
    spare = optimize.isotonic_regression(edges - least, weights=firmness).x
    edges = np.rint(spare.clip(0, len(key) - least[-1])).astype(int) + least
    edges[0], edges[-1] = 0, len(key)
    kept = np.diff(edges) > 0
    return phone[kept], heard[kept], np.append(edges[:-1][kept], len(key))


def _words(phone: np.ndarray, word: np.ndarray) -> np.ndarray:
    """Each segment's word, or -1. A pause or an added sound belongs to a word that is round it."""
    own = np.append(word, -1)[phone]
    before = np.maximum.accumulate(own)
    after = np.minimum.accumulate(np.where(own < 0, word[-1] + 1, own)[::-1])[::-1]
    return np.where(before == after, before, -1)


def tier_matches(
    tier: Intervals, phones: Sequence[Phone], sound: Sound, time: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Each interval's match, or NaN if it has no phone; and whether they are of other speech."""
    starts, stops = (time.searchsorted(x - 1e-6) for x in (tier.starts, tier.ends))
    is_inside = (tier.ends > time[0]) & (tier.starts <= time[-1])
    rows = [
        (n, x)
        for n in np.flatnonzero(is_inside).tolist()
        for x in classes_of(phones[n])
        if x > PAUSE
    ]
    matches = np.full(len(tier), np.nan)
    if not rows:
        return matches, False
    interval, written = np.array(rows).T
    parts, known = Parts(interval, written, starts[interval], stops[interval]), np.unique(interval)
    matches[known] = phone_matches(parts, sound)
    is_judged = len(known) >= FEWEST_PHONES
    return matches, is_judged and parts.overall_support(sound) < LEAST_TIER_SUPPORT
