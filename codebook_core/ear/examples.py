"""What an ear is trained on: read speech, windows of it, words cut out of it, and held sounds.

Most are also augmented, as if said by other speakers, at another pace, in worse rooms.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from codebook_core.ear.augmentation import OCTAVES, augment, filtered
from codebook_core.ear.encoder import encode, levelled_mels, power_spectra, read_layers
from codebook_core.ear.phone_classes import PAUSE, UNKNOWN, is_vowel
from codebook_core.ear.settings import TeachingConstants
from codebook_core.ear.training import TrainingExample, pack
from codebook_core.ear.weights import Weights
from codebook_core.speech.conditioning import declipped
from codebook_core.speech.gestures import CONSTRICTIONS, GESTURES, NASAL, STOPS, VOWEL
from codebook_core.speech.intervals import Intervals
from codebook_core.speech.observations import FRAME
from codebook_core.speech.phone_targets import IS_LIP
from codebook_core.speech.recording import Recording
from codebook_core.speech.settings import TRACKING

SILENCE = 40  # frames on either side of a word, as the encoder is given them
KEPT_SILENCE = 30  # of those, the ones that are trained on
LONE_SHARE = 0.3  # of cut words, which are one continuant alone, if one is long enough
LONGEST_WORD = 70  # frames
SHORTEST_VOWEL = 7  # frames: a cut word must have a vowel this long
SHORTEST_LONE = 10  # frames, for a phone that stands alone
AUGMENTED_SHARE = 0.7  # of all words
HELD_SHARES = (0.12, 0.7)  # of words and of lone phones, in which a sound lasts up to two seconds
FROM_BURST_SHARE = 0.75  # of initial stops, whose closure is replaced by silence
SILENT_CLOSURE = 6  # frames before its burst for which such a stop is taught as closed
IS_STOP = np.isin([*GESTURES, "voicing"], STOPS)
BUZZ_SHARE, SWELLING_SHARE = 0.3, 0.4  # of rooms
NOISE_SHARE = 0.05  # of words, which are replaced by noise that is no speech

PACES = (0.75, 1.6)  # the slowest and the quickest copy of a phrase
# A stream gives the ear windows that start and end in the midst of speech.
WINDOWED_SHARE, WINDOW_FRAMES = 0.4, (50, 160)  # of copies; the shortest and the longest
LATEST_START = 30  # frames into its phrase, for a copy: less than the margin before the voice

# The IPA of words that our own tract says. A sound that is listed twice is twice as likely.
OWN_CONSONANTS = "ppbmtdnkɡŋqcɟɲʈɖɳɾɾɾlxɣχʁçsʃfhjw"
OWN_VOWELS = [*"iiɪeɛæaɑɔoʊuuəʌyyøœɨʉɯɤ"]  # no nasal ones: our tract's would mislead the ear
LONE_VOWEL_SHARE = 0.5  # of those words


@dataclass(frozen=True)
class Utterance:
    """Sound, and what is to be predicted of each 10 ms frame from its start. NaN is unknown."""

    samples: np.ndarray
    rate: float
    linear: np.ndarray  # (frames, 13): flesh in SDs, and the log of the tract's size
    gestures: np.ndarray  # (frames, GESTURES + 1), the last being the voicing
    phones: np.ndarray  # (frames,): each one's class
    is_clear: np.ndarray  # (frames,): whether its phone is surely there

    def part(self, start: int, stop: int) -> "Utterance":
        """Cut out these frames. The tongue and jaw become unknown, as their context is lost."""
        first, last = (round(frame * FRAME * self.rate) for frame in (start, stop))
        linear = np.where(np.append(IS_LIP, True), self.linear[start:stop], np.nan)
        rows = (x[start:stop] for x in (self.gestures, self.phones, self.is_clear))
        return Utterance(self.samples[first:last], self.rate, linear, *rows)

    def example(
        self, packed: np.ndarray, frames: np.ndarray, clarity: float = 1.0, warp: float = 1.0
    ) -> TrainingExample:
        """Pair encoded states with the targets of `frames`. `warp` scaled their frequencies."""
        linear, phones = self.linear[frames].astype(np.float16), self.phones[frames]
        linear[:, -1] -= np.log(warp)
        answers = np.column_stack([self.gestures[frames], np.full(len(frames), clarity)])
        return TrainingExample(packed, linear, answers.astype(np.float16), phones)


def packed_states(weights: Weights, mels: np.ndarray) -> np.ndarray:
    """Encode spectra, and keep the layers that an ear reads, as bytes."""
    return pack(read_layers(encode(weights, mels)))


def make_examples(
    weights: Weights,
    phrase: Utterance,
    rarity: np.ndarray,
    own_word: Callable[[np.random.Generator], Utterance],
    constants: TeachingConstants,
    rng: np.random.Generator,
) -> Iterator[TrainingExample]:
    """Augmented copies of a phrase, and its share of single words.

    rarity: (classes,), the odds that a word is cut round each phone. Their mean in speech is 1.
    """
    for _ in range(int(constants.augmented_copies + rng.random())):
        # Shift each copy in time, so that the readout cannot use the position embedding.
        start, pace = rng.uniform(0, LATEST_START), np.exp(rng.uniform(*np.log(PACES)))
        order = np.arange(start, len(phrase.phones) - 1, pace)
        cuts = rng.integers(*WINDOW_FRAMES, len(order)).cumsum()
        cuts = cuts[cuts < len(order) - WINDOW_FRAMES[0]]
        windows = np.split(order, cuts) if rng.random() < WINDOWED_SHARE else [order]
        yield from _examples(weights, phrase, windows, constants, rng, is_augmented=True)
    clear, rate = phrase.phones[phrase.is_clear], constants.words_per_second * FRAME
    sources: list[tuple[float, Callable[[np.random.Generator], Utterance | None]]] = [
        (rarity[clear].sum() * (1 - LONE_SHARE), partial(_cut_word, phrase, rarity)),
        (rarity[clear].sum() * LONE_SHARE, partial(_lone_phone, phrase, rarity)),
        (len(clear) * constants.synthetic_share, own_word),
    ]
    words = [make(rng) for frames, make in sources for _ in range(rng.poisson(rate * frames))]
    for word in filter(None, words):
        alone, is_augmented = _in_silence(word, rng), rng.random() < AUGMENTED_SHARE
        order = _slowed(alone.gestures, np.ptp(word.phones) == 0, rng)
        (example,) = _examples(weights, alone, [order], constants, rng, is_augmented)
        margin = (SILENCE - KEPT_SILENCE) // 2  # in states
        yield example.take(slice(margin, -margin))


def _examples(
    weights: Weights,
    said: Utterance,
    windows: list[np.ndarray],
    constants: TeachingConstants,
    rng: np.random.Generator,
    is_augmented: bool,
) -> Iterator[TrainingExample]:
    """Encode each window as an example. A window lists its frames, which may be fractional."""
    samples, clarity, warp = said.samples, 1.0, 1.0
    if is_augmented:
        samples, clarity = augment(samples, said.rate, rng)
        # An ear only ever meets clipping after it has been declipped.
        restored = declipped(Recording.from_array(samples, said.rate), 0, TRACKING)
        samples = restored.read(0, restored.samples)[:, 0]
        warp = round(float(np.exp(constants.tract_stretch * rng.normal())), 2)
    for order in windows:
        mels = levelled_mels(power_spectra(samples, said.rate, FRAME * order), warp)
        frames = np.rint(order[::2]).astype(int)
        yield said.example(packed_states(weights, mels), frames, clarity, warp)


def _draw(odds: np.ndarray, rng: np.random.Generator) -> int:
    return int(rng.choice(len(odds), p=odds / odds.sum()))


def _clear_phones(phrase: Utterance) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edges between its phones, each clear phone's class, and which frames are closed."""
    edges = np.flatnonzero(np.diff(phrase.phones, prepend=-2, append=-2))
    is_closed = (phrase.gestures[:, IS_STOP].max(axis=1) > 0.5) & ~(phrase.gestures[:, NASAL] > 0.5)
    return edges, np.where(phrase.is_clear, phrase.phones, UNKNOWN)[edges[:-1]], is_closed


def _lone_phone(
    phrase: Utterance, rarity: np.ndarray, rng: np.random.Generator
) -> Utterance | None:
    """Cut out the middle of a long continuant, to stand for a held sound."""
    edges, phones, is_closed = _clear_phones(phrase)
    is_long = (np.diff(edges) >= SHORTEST_LONE) & ~np.logical_or.reduceat(is_closed, edges[:-1])
    if not (odds := rarity[phones] * (phones > PAUSE) * is_long * (1 + 2 * is_vowel(phones))).any():
        return None
    start, stop = edges[_draw(odds, rng) :][:2]
    return phrase.part(start + (stop - start) // 5, stop - (stop - start) // 6)


def _cut_word(phrase: Utterance, rarity: np.ndarray, rng: np.random.Generator) -> Utterance | None:
    """Cut out a few phones in a row, among them a full vowel and preferably a rare phone."""
    edges, phones, is_closed = _clear_phones(phrase)
    is_full_vowel = is_vowel(phones) & (np.diff(edges) >= SHORTEST_VOWEL)
    stretch = np.cumsum(phones <= PAUSE)  # numbers the runs of clear phones
    odds = rarity[phones] * (phones > PAUSE) * np.isin(stretch, stretch[is_full_vowel])
    if not odds.any():
        return None
    focus = _draw(odds, rng)
    own = np.flatnonzero((stretch == stretch[focus]) & (phones > PAUSE))
    vowel = min(own[is_full_vowel[own]], key=lambda x: abs(x - focus - 0.6))
    # Most start with a consonant, which is where a word is hardest.
    first = min(focus, vowel)
    lead = rng.choice([0, 1, 1, 2] if is_vowel(phones[first]) else [0, 0, 0, 1, 2])
    first = max(first - lead, own[0])
    last = min(max(focus, vowel) + rng.integers(4), own[-1])
    start, stop = edges[first], edges[last + 1]
    closure = start + np.flatnonzero(is_closed[start : edges[first + 1]])
    # A phone's edge still has the sound of its neighbour, and a vowel's has much of it.
    start += max(round(0.25 * (edges[first + 1] - start)) * is_vowel(phones[first]), 1)
    stop -= round(0.2 * (stop - edges[last])) * is_vowel(phones[last])
    if len(closure) and rng.random() < FROM_BURST_SHARE:
        start = max(start, closure[-1] - 1)
    if is_closed[stop - 1]:  # with its release
        stop = min(stop + 3, len(is_closed))
    return phrase.part(start, stop) if 4 < stop - start < LONGEST_WORD else None


def _is_oral_stop(frame: np.ndarray) -> bool:
    return bool((frame[IS_STOP] > 0.5).any() and not frame[NASAL] > 0.5)


def _in_silence(word: Utterance, rng: np.random.Generator) -> Utterance:
    """Fade a word in and out, and set it between silences, in a room's noise."""
    samples, size = word.samples.astype(np.float32), round(SILENCE * FRAME * word.rate)
    linear, gestures, phones = word.linear, word.gestures, word.phones
    if rng.random() < NOISE_SHARE:
        colour = rng.uniform(-7, 1) * np.arange(8) + rng.normal(0, 1, 8)
        samples = filtered(rng.normal(size=len(samples)), word.rate, OCTAVES, colour)
        linear, gestures, phones = linear * np.nan, np.zeros_like(gestures), 0 * phones
    at = np.arange(len(samples)) / word.rate
    fades = np.minimum(at / rng.uniform(0.003, 0.02), (at[-1] - at) / rng.uniform(0.01, 0.08))
    decay = 10 ** (rng.uniform(-12, 3) / 20 * at / at[-1])  # a voice dies away through a lone word
    samples = np.pad(samples * fades.clip(max=1) * decay, size)
    room = np.abs(samples).max() * _room(len(samples), word.rate, rng)
    for side in (room[:size], room[: -size - 1 : -1]):  # a file may be cut close to its word
        side[: int(size * rng.uniform(0.5, 1)) * (rng.random() < 0.5)] = 0
    linear = np.pad(linear, ((SILENCE, SILENCE), (0, 0)), constant_values=np.nan)
    gestures, phones = np.pad(gestures, ((SILENCE, SILENCE), (0, 0))), np.pad(phones, SILENCE)
    # Nothing shows how long before a word its first stop closed, or its last one stays so.
    is_slow, first = IS_STOP | (np.arange(len(IS_STOP)) == NASAL), gestures[SILENCE]
    gestures[SILENCE - 2 * SILENT_CLOSURE : SILENCE, is_slow & (first > 0)] = np.nan
    gestures[-SILENCE : SILENT_CLOSURE - SILENCE, is_slow & (gestures[-SILENCE - 1] > 0)] = np.nan
    if _is_oral_stop(first):
        gestures[SILENCE - SILENT_CLOSURE : SILENCE, IS_STOP] = first[IS_STOP].round()
        phones[SILENCE - 2 * SILENT_CLOSURE : SILENCE] = UNKNOWN
        phones[SILENCE - SILENT_CLOSURE : SILENCE] = phones[SILENCE]
    sound = (samples + room).astype(np.float32)
    return Utterance(sound, word.rate, linear, gestures, phones, phones > PAUSE)


def _room(count: int, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Make a room's noise, at a level that suits a word whose peak is 1."""
    colour = rng.uniform(-6, 1) * np.arange(8) + rng.normal(0, 4, 8)
    colour[:3] -= rng.choice([0, 12]) * np.array([3, 2, 1])  # a small microphone has no bass
    room = rng.normal(size=count)
    if rng.random() < BUZZ_SHARE:  # which must not pass for a voice bar or a nasal
        room[:: round(rate / rng.uniform(50, 180))] += rng.uniform(5, 60)
    room = filtered(room - room.mean(), rate, OCTAVES, colour)
    room *= 10 ** (-rng.uniform(24, 65) / 20) / room.std()
    if rng.random() < SWELLING_SHARE:  # as under an editor's fades, or automatic gain
        room *= np.interp(np.arange(count), np.linspace(0, count, 6), rng.uniform(0, 1, 6))
    return room


def _slowed(gestures: np.ndarray, is_lone: bool, rng: np.random.Generator) -> np.ndarray:
    """Repeat frames, so that phones last as long as in a word list, or one is held."""
    known = np.nan_to_num(gestures[:, : len(GESTURES)], nan=-1).round()
    changes = np.flatnonzero(np.r_[True, np.diff(known, axis=0).any(axis=1), True])
    edges = np.unique(changes.clip(SILENCE, len(gestures) - SILENCE))
    # Consonants are held more often than vowels, and a nasal most often.
    firsts = np.nan_to_num(gestures[edges[:-1]])
    odds = 0.3 + firsts[:, : len(CONSTRICTIONS)].max(axis=1) * (1 + 2 * firsts[:, NASAL])
    held = _draw(odds, rng) if rng.random() < HELD_SHARES[int(is_lone)] else -1
    parts, tempo = [np.arange(SILENCE)], rng.uniform(1, 1.7)
    for n, (start, stop) in enumerate(pairwise(edges)):
        frames = np.arange(start, stop)
        if len(frames) > 4:  # a burst or a tap keeps its length
            more = len(frames) * (tempo * rng.uniform(0.8, 1.3 + 0.7 * firsts[n, VOWEL]) - 1)
            # Long silence is never a stop, but a long voice bar is.
            middle = gestures[frames[len(frames) // 2]]
            if n == held and (middle[-1] > 0.5 or not _is_oral_stop(middle)):
                more = 15 * 13 ** rng.random()
            more = max(round(more), 0)
            # Its middle is played to and fro, so that noise keeps changing as noise does.
            half, reach = len(frames) // 2, rng.uniform(0.4, len(frames) // 4)
            swing = np.rint(reach * np.sin(rng.uniform(0.3, 1, more).cumsum() / reach)).astype(int)
            frames = np.insert(frames, half, frames[half] + swing)
        parts.append(frames)
    return np.concatenate([*parts, np.arange(edges[-1], len(gestures))])


def random_phones(rng: np.random.Generator) -> Intervals:
    """A nonsense word from 0 s, or one vowel that lasts from 0.1 to 1.5 s."""
    labels, seconds = [rng.choice(OWN_VOWELS)], [0.1 * 15 ** rng.random()]
    if rng.random() > LONE_VOWEL_SHARE:
        labels = [rng.choice(x) for x in ([*OWN_CONSONANTS], OWN_VOWELS) * rng.integers(1, 4)]
        seconds = [rng.uniform(0.07, 0.15) / (3 if x == "ɾ" else 1) for x in labels]
    ends = np.cumsum(seconds)
    return Intervals(np.append(0, ends[:-1]), ends, np.array(labels), np.arange(len(ends)))
