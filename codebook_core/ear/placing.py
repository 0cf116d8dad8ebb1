"""Where a text's phones lie in the sound, by one search through the ear's posteriors.

Each phone is said, replaced or left out, and sounds that the text lacks may come between any two.
Costs are negative log odds, on the scale of one frame's log posterior.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from codebook_core.ear.phone_classes import (
    PAUSE,
    SWITCH_COST,
    class_costs,
    classes_of,
    heard_classes,
    is_vowel,
)
from codebook_core.ear.search import Chain, Filling, fill, find_anchors
from codebook_core.ear.settings import PHONE_CLASSES
from codebook_core.errors import InputError
from codebook_core.speech.text import TextPhone

REPLACED, OTHER_KIND = 10.0, 8.0  # a phone; and more, for a vowel in a consonant's place or back
UNSAID = 20.0  # one phone alone
UNSAID_WORDS, UNSAID_PHONE = 20.0, 5.0  # a run of whole words, and each phone in it
PAUSED = 6.0  # between two words
UNWRITTEN, UNWRITTEN_PHONE = 45.0, 10.0  # a stretch that the text lacks, and each phone in it
ADDED = 20.0  # such a stretch in the second search, when it can no longer draw a word away
SAID_AFTER_ALL = 20.0  # a phone that was judged wrong, where nothing else will do
REACH = 20  # frames by which the second search may move an edge
DRIFT = 2.0  # for each added frame but those of a whole passage, since a held sound drifts
NEVER = 1000.0
SHORTEST_PAUSE = 8  # frames
MARGIN = 100  # slots beyond an anchor that are searched, which is about 40 phones
MOST_CELLS, WIDEST_BAND = 200_000_000, 500  # slots in any search, and more for each frame

CLASSES = len(PHONE_CLASSES)
ANYTHING = CLASSES  # one more sound, which stands for whatever the ear hears with no text
# The kinds of slot. One for a phone is its class, or that plus CLASSES if it was not said.
PAUSE_SLOT, UNWRITTEN_SLOT, ANY_PHONE_SLOT = PAUSE, CLASSES, 2 * CLASSES


class Sound(NamedTuple):
    """The cost of each class in each frame, and the classes that are heard with no text."""

    costs: np.ndarray  # (frames, CLASSES + 1)
    heard: np.ndarray  # (frames,): classes

    @classmethod
    def of(cls, posteriors: np.ndarray) -> "Sound":
        costs = class_costs(posteriors)
        heard = heard_classes(costs)
        begins = np.diff(heard, prepend=PAUSE) != 0
        entries = begins * np.where(heard == PAUSE, PAUSED, UNWRITTEN_PHONE)
        anything = costs[np.arange(len(heard)), heard] + entries
        return cls(np.column_stack([costs, anything.astype(np.float32)]), heard)

    @property
    def starts(self) -> np.ndarray:
        """The first frame of each phone that is heard."""
        return np.flatnonzero((np.diff(self.heard, prepend=PAUSE) != 0) & (self.heard != PAUSE))


class Parts(NamedTuple):
    """The parts of some phones, such as the t and the ʃ of tʃ, and the frames of each."""

    phone: np.ndarray  # (parts,): which phone it belongs to, rising
    written: np.ndarray  # its class
    start: np.ndarray
    stop: np.ndarray  # the same as `start`, if it was left out

    def support(self, sound: Sound) -> np.ndarray:
        """(parts,): the root of each one's highest posterior in its frames, from 0 to 1."""
        spans = zip(self.start, self.stop, self.written, strict=True)
        least = [sound.costs[start:stop, x].min(initial=np.inf) for start, stop, x in spans]
        return np.exp(-np.array(least) / 2)


def overall_support(support: np.ndarray, sound: Sound) -> float:
    """The parts' total support, divided by the phones written or heard, whichever are fewer."""
    return float(support.sum() / np.clip(len(sound.starts), 1, len(support)))


class Placing(NamedTuple):
    parts: Parts
    phone: np.ndarray  # (frames,): which of the text's phones is there, or -1
    heard: np.ndarray  # (frames,): the class of what is there
    slot: np.ndarray  # (frames,): its place in the chain


def place(phones: Sequence[TextPhone], sound: Sound) -> Placing:
    """The first search: place each phone of the text, assuming that it was probably said."""
    phone, kind = _slots(phones)
    is_part = phone >= 0
    costs = UNSAID * is_part, kind == PAUSE_SLOT, UNSAID_PHONE * is_part, UNSAID_WORDS
    filling = fill(
        Chain(_entries(UNWRITTEN), kind, *costs), sound.costs, *_band(kind[is_part], is_part, sound)
    )
    return _placing(phone, kind, filling, sound)


def place_again(
    phones: Sequence[TextPhone], sound: Sound, first: Placing, is_said: np.ndarray
) -> Placing:
    """The second search: name what was said in place of the phones that did not match.

    Each phone that `is_said` stays near its `first` place. The others get another sound, or none.
    """
    phone, written = _slots(phones)
    is_part = phone >= 0
    is_wrong, is_complex = is_part & ~is_said[phone], np.bincount(phone[is_part])[phone] > 1
    # Of a wrong diphthong or affricate, one part alone may be what was said.
    kind = np.where(is_wrong, np.where(is_complex, ANY_PHONE_SLOT, written + CLASSES), written)
    empty = NEVER * (is_part & ~is_wrong)
    chain = Chain(_entries(ADDED), kind, empty, kind == PAUSE_SLOT, empty, UNSAID_WORDS)
    costs, is_speech = sound.costs.copy(), sound.heard != PAUSE
    is_passage = ~is_part[first.slot] & (np.bincount(first.slot, is_speech) > 2 * REACH)[first.slot]
    costs[is_speech & ~is_passage, ANYTHING] += DRIFT
    low = np.pad(first.slot - is_part[first.slot], (REACH, 0))[:-REACH]
    high = np.pad(first.slot + is_part[first.slot], (0, REACH), constant_values=len(kind) - 1)
    return _placing(phone, written, fill(chain, costs, low, high[REACH:] + 1), sound)


def _placing(phone: np.ndarray, kind: np.ndarray, filling: Filling, sound: Sound) -> Placing:
    (edges, sounds), is_part = filling, phone >= 0
    slot = _without_short_pauses(np.arange(len(kind)).repeat(np.diff(edges)), sounds, is_part)
    parts = Parts(phone[is_part], kind[is_part], edges[:-1][is_part], edges[1:][is_part])
    heard = np.where(sounds[slot] == ANYTHING, sound.heard, sounds[slot])
    return Placing(parts, phone[slot], heard, slot)


def _band(written: np.ndarray, is_part: np.ndarray, sound: Sound) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, the first slot that may be there and the one after the last."""
    starts, slots = sound.starts, len(is_part)
    heard, part = find_anchors(sound.heard[starts], written)
    anchors = np.concatenate([[0], np.flatnonzero(is_part)[part], [slots]])
    passed = starts[heard].searchsorted(np.arange(len(sound.heard)))
    low, high = (anchors[passed] - MARGIN).clip(0), (anchors[passed + 1] + MARGIN).clip(max=slots)
    if (high - low).sum() > MOST_CELLS + WIDEST_BAND * len(low):
        raise InputError("too little of its text is found in it: do they belong together?")
    return low, high


def _without_short_pauses(slot: np.ndarray, sounds: np.ndarray, is_part: np.ndarray) -> np.ndarray:
    """Give a brief silence between words to the second word, since it is a stop's closure."""
    own, lengths = np.unique(slot, return_counts=True)
    is_short = (sounds[own] == PAUSE) & (lengths < SHORTEST_PAUSE)
    short = np.flatnonzero(is_short[1:-1] & is_part[own[2:]]) + 1
    own[short] = own[short + 1]
    return own.repeat(lengths)


def _slots(phones: Sequence[TextPhone]) -> tuple[np.ndarray, np.ndarray]:
    """Each slot's phone, or -1, and its kind."""
    pause, unwritten = (-1, PAUSE_SLOT), (-1, UNWRITTEN_SLOT)
    slots = []
    for n, one in enumerate(phones):
        starts_word = not n or one.word != phones[n - 1].word
        slots += [*[pause] * starts_word, unwritten, *((n, x) for x in classes_of(one.phone))]
    phone, kind = np.transpose([*slots, pause, unwritten])
    return phone, kind


def _entries(unwritten: float) -> np.ndarray:
    """(kinds, sounds): the cost of filling each kind of slot with each sound."""
    entries = np.full((ANY_PHONE_SLOT + 1, CLASSES + 1), np.inf, np.float32)
    phones = np.arange(PAUSE + 1, CLASSES)
    other_kind = OTHER_KIND * (is_vowel(phones) != is_vowel(phones[:, None]))
    is_own = phones == phones[:, None]
    entries[np.ix_(phones, phones)] = np.where(is_own, 0, REPLACED + other_kind)
    entries[np.ix_(CLASSES + phones, phones)] = np.where(
        is_own, SAID_AFTER_ALL, SWITCH_COST + other_kind
    )
    entries[ANY_PHONE_SLOT, phones] = SWITCH_COST
    entries[PAUSE_SLOT, PAUSE], entries[UNWRITTEN_SLOT, ANYTHING] = PAUSED, unwritten
    return entries
