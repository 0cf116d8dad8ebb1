"""What an ear is trained on: read speech, words cut out of it, held sounds, and other languages.

Each is also augmented, as if said by other speakers in worse rooms.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from parselmouth.praat import call
from scipy import fft

from codebook_core.ear.encoder import encode, levelled_mels, power_spectra, read_layers
from codebook_core.ear.readout import TrainingExample
from codebook_core.ear.settings import TeachingConstants
from codebook_core.ear.weights import Weights
from codebook_core.speech.conditioning import declipped
from codebook_core.speech.example import RATE, speak_text
from codebook_core.speech.gesture_timing import time_gestures
from codebook_core.speech.gestures import CONSTRICTIONS, GESTURES, NASAL, STOPS, VOWEL
from codebook_core.speech.intervals import Intervals
from codebook_core.speech.observations import FRAME
from codebook_core.speech.phones import Segment, parse_phone
from codebook_core.speech.recording import Recording
from codebook_core.speech.settings import TRACKING

# Nonsense words are spelt from these, so that eSpeak says the sounds that English lacks.
SPELLINGS = {
    "Spanish (Spain)": ("p t k b d g gu m n ñ r r r l j j s ch", "a e i o u"),
    "French (France)": ("p t k b d gu m n gn r r l l s ch j", "a é i o ou u eu an on in an on"),
    "Portuguese (Brazil)": ("p t c b d g m n nh r r rr l lh s", "a e i o u ã ão õe an en in on un"),
    "German": ("p t k b d g m n ng ch ch r l sch w", "a ah e ie o u ü ö au"),
    "Dutch": ("p t k b d g g ch m n ng r l", "a aa e ie o oe uu"),
    "Hungarian": ("p t k b d g m n ny ny ty ty gy gy r l", "a á e i o u ö ü"),
    "Czech": ("p t k b d g m n ň ť ď ch r l š", "a á e o u ú"),
    "Greek": ("π τ κ κ μ ν χ χ γ γ γκ ρ ρ λ θ", "α ε ι ο ου"),
    "Hindi": ("प त ट क ख ब द ड ग म न ण र र ल", "ा ि ी ु ू े ो ाँ ूँ ें ों"),
    "Swahili": ("p t k b d g m n ng' ng' ny gh kh j r l mb nd ng", "a e i o u"),
    "Indonesian": ("p t k b d g m n ng ng ny kh r l", "a e i o u"),
    "Greenlandic": ("p t k q q m n ng r g l", "a i u aa"),
    "Turkish": ("p t k b d g m n r r l ş", "a e i ı o u ö ü"),
    "Persian (Pinglish)": ("p t k b d g q gh kh kh m n r l", "a aa e i o u"),
}
VOICES = (
    *(f"Male{n}" for n in range(1, 8)),
    *(f"Female{n}" for n in range(1, 6)),
    *("Klatt", "Klatt2", "Klatt3", "Annie", "Linda", "Steph", "Max", "Michel", "Robert", "Andy"),
)
SILENCE = 40  # frames on either side of a word, as the encoder is given them
KEPT_SILENCE = 20  # of those, the ones that are trained on
BACKWARD_SHARE = 0.2  # of the cut words, since English starts no syllable with ŋ
OWN_SHARE = 0.3  # of the synthetic words, which our own tract says. eSpeak says the rest
AUGMENTED_SHARE = 0.7  # of all words
HELD_SHARE = 0.22  # of words, in which one continuant lasts up to two seconds
FROM_BURST_SHARE = 0.75  # of initial stops, whose closure is replaced by silence
SILENT_CLOSURE = 6  # frames before its burst for which such a stop is taught as closed
IS_STOP = np.isin([*GESTURES, "voicing"], STOPS)
BUZZ_SHARE = 0.15  # of rooms
NOISE_SHARE = 0.05  # of words, which are replaced by noise that is no speech

Curve = np.ndarray | list[float]
OCTAVES = 62.5 * 2 ** np.arange(8)  # Hz
LATEST_START = 30  # frames into its phrase, for a copy: less than the margin before the voice

# The IPA of words that our own tract says. A sound that is listed twice is twice as likely.
OWN_CONSONANTS = "ppbmtdnkɡŋqcɟɲʈɖɳɾɾɾlxɣχʁçsʃfhjw"
OWN_VOWELS = [*"iiɪeɛæaɑɔoʊuuəʌyyøœɨʉɯɤ", "ẽ", "ɛ̃", "ã", "ɑ̃", "ɔ̃", "õ"]
LONE_VOWEL_SHARE = 0.15  # of those words


@dataclass(frozen=True)
class Utterance:
    """Sound, and what is to be predicted of each 10 ms frame from its start. NaN is unknown."""

    samples: np.ndarray
    rate: float
    linear: np.ndarray  # (frames, 13): flesh in SDs, and the log of the tract's size
    gestures: np.ndarray  # (frames, GESTURES + 1), the last being the voicing

    def part(self, start: int, stop: int) -> "Utterance":
        first, last = (round(frame * FRAME * self.rate) for frame in (start, stop))
        rows = slice(start, stop)
        return Utterance(
            self.samples[first:last], self.rate, self.linear[rows], self.gestures[rows]
        )


def make_examples(
    weights: Weights,
    phrase: Utterance,
    own_word: Callable[[np.random.Generator], Utterance],
    constants: TeachingConstants,
    rng: np.random.Generator,
) -> Iterator[TrainingExample]:
    """A phrase as it is, augmented copies of it, and its share of single words."""
    frames = len(phrase.linear)
    for copy in range(1 + constants.augmented_copies):
        # A copy starts at another place, or the readout would learn places by heart.
        moved = phrase.part(int(rng.integers(LATEST_START)) if copy else 0, frames)
        yield _example(weights, moved, np.arange(len(moved.linear)), constants, rng, bool(copy))
    count = constants.words_per_second * FRAME * max(frames - 2 * SILENCE, 0)
    backward = _backward(phrase)
    sources: list[tuple[float, Callable[[np.random.Generator], Utterance | None]]] = [
        (1 - BACKWARD_SHARE, partial(_cut_word, phrase)),
        (BACKWARD_SHARE, partial(_cut_word, backward)),
        (constants.synthetic_share * (1 - OWN_SHARE), _espeak_word),
        (constants.synthetic_share * OWN_SHARE, own_word),
    ]
    words = [make(rng) for share, make in sources for _ in range(rng.poisson(count * share))]
    for word in filter(None, words):
        alone = _in_silence(word, rng)
        order = _slowed(alone.gestures, rng)
        example = _example(weights, alone, order, constants, rng, rng.random() < AUGMENTED_SHARE)
        margin = (SILENCE - KEPT_SILENCE) // 2  # in states
        yield TrainingExample(*(x[margin:-margin] for x in vars(example).values()))


def _example(
    weights: Weights,
    said: Utterance,
    order: np.ndarray,
    constants: TeachingConstants,
    rng: np.random.Generator,
    is_augmented: bool,
) -> TrainingExample:
    """Of these of its frames, in this order."""
    samples, clarity, warp = said.samples, 1.0, 1.0
    if is_augmented:
        samples, clarity = augment(samples, said.rate, rng)
        # An ear only ever meets clipping after it has been declipped.
        restored = declipped(Recording.from_array(samples, said.rate), 0, TRACKING)
        samples = restored.read(0, restored.samples)[:, 0]
        warp = round(float(np.exp(constants.tract_stretch * rng.normal())), 2)
    mels = levelled_mels(power_spectra(samples, said.rate, FRAME * order), warp)
    linear, gestures = said.linear[order[::2]], said.gestures[order[::2]]
    linear[:, -1] -= np.log(warp)
    posteriors = np.column_stack([gestures, np.full(len(gestures), clarity, np.float32)])
    return TrainingExample(
        read_layers(encode(weights, mels)).astype(np.float16), linear, posteriors
    )


def _runs(gestures: np.ndarray) -> np.ndarray:
    """The first frame of each run of like gestures, and then the number of frames."""
    known = np.nan_to_num(gestures[:, : len(GESTURES)], nan=-1).round()
    return np.flatnonzero(np.r_[True, (known[1:] != known[:-1]).any(axis=1), True])


def _cut_word(phrase: Utterance, rng: np.random.Generator) -> Utterance | None:
    """A few phones in a row. Most start with a consonant, which is where a word is hardest."""
    edges = _runs(phrase.gestures)
    firsts = phrase.gestures[edges[:-1]]
    known = np.nan_to_num(firsts[:, : len(GESTURES)]).round() * (np.diff(edges) > 2)[:, None]
    # Each kind of phone starts words equally often, since other languages have other frequencies.
    kinds, counts = np.unique(known, axis=0, return_inverse=True, return_counts=True)[1:]
    odds = known.max(axis=1) * (1 + known[:, IS_STOP[:-1]].any(axis=1)) / counts[kinds]
    if not odds.any():
        return None
    first = rng.choice(len(odds), p=odds / odds.sum())
    unknown = np.append(np.isnan(firsts[first:, 0]), True).argmax()  # where its word must end
    odds[first + unknown :] = 0
    ends = edges[first + 1 :][(odds[first:] > 0) & (edges[first + 1 :] < edges[first] + 60)]
    if not len(ends):
        return None
    # The first frame often still has the sound of the phone before, and a closure its echo.
    start, stop = edges[first] + 1, rng.choice(ends)
    if _is_oral_stop(firsts[first]) and rng.random() < FROM_BURST_SHARE:
        start = max(start, edges[first + 1] - 2)
        stop = ends[-1] if stop == edges[first + 1] else stop
    if _is_oral_stop(phrase.gestures[stop - 1]):  # with its release
        stop = min(stop + 3, len(phrase.gestures))
    return phrase.part(start, stop) if stop - start > 4 else None


def _backward(phrase: Utterance) -> Utterance:
    """Played backward. A burst then sounds like no speech, so its stop is left unknown."""
    whole = phrase.part(0, int(len(phrase.samples) / phrase.rate / FRAME))
    gestures = whole.gestures[::-1].copy()
    is_stop = gestures[:, IS_STOP].any(axis=1) & ~(gestures[:, NASAL] > 0.5)
    gestures[is_stop] = np.nan
    return Utterance(whole.samples[::-1], whole.rate, whole.linear[::-1], gestures)


def _is_oral_stop(frame: np.ndarray) -> bool:
    return bool((frame[IS_STOP] > 0.5).any() and not frame[NASAL] > 0.5)


def _espeak_word(rng: np.random.Generator) -> Utterance | None:
    """From eSpeak, whose own labels time the gestures. Its flesh and its size are unknown."""
    language = rng.choice(list(SPELLINGS))
    consonants, vowels = (letters.split() for letters in SPELLINGS[language])
    text = "".join(rng.choice(consonants) + rng.choice(vowels) for _ in range(rng.integers(1, 4)))
    text += rng.choice(consonants) * (rng.random() < 0.3)
    speed, pitch = rng.uniform(110, 190), rng.uniform(0.8, 1.4)
    samples, grid = speak_text(text, language, rng.choice(VOICES), speed, pitch)
    numbers = np.arange(1, call(grid, "Get number of intervals", 2) + 1)
    ends = np.array([call(grid, "Get end time of interval", 2, int(n)) for n in numbers])
    labels = [call(grid, "Get label of interval", 2, int(n)).strip("-") for n in numbers]
    phones = [parse_phone(label) if label else (Segment("pause"),) for label in labels]
    if not all(phones) or not samples.any():
        return None  # it switched to another language, or spelt the word out
    time = FRAME * np.arange(int(len(samples) / RATE / FRAME))
    level = 10 * np.log10(power_spectra(samples, RATE, time).sum(axis=1) + 1e-9)
    is_quiet = level < level.max() - 28
    for n in (n for n, phone in enumerate(phones[1:]) if phone[0].manner == "stop"):
        # eSpeak starts a voiceless stop at its burst, and gives its closure to what precedes.
        loud = time[~is_quiet & (time < ends[n] - 2 * FRAME)].max(initial=0)
        earliest = ends[n - 1] + 1e-4 if n else 1e-4
        ends[n] = np.clip(max(loud + FRAME, ends[n] - 0.12), earliest, max(ends[n], earliest))
    tier = Intervals(np.append(0, ends[:-1]), ends, np.array(labels), numbers)
    gestures = time_gestures(tier, phones, time, level)
    unknown = np.full((len(time), 14), np.nan, np.float32)
    whole = Utterance(samples, RATE, unknown[:, 1:], np.hstack([gestures, unknown[:, :1]]))
    return whole.part(0, int(np.flatnonzero(~is_quiet)[-1]) + 2)


def _in_silence(word: Utterance, rng: np.random.Generator) -> Utterance:
    """Faded in and out, over a room's noise. Only the size of its tract is still to be learnt."""
    samples, size = word.samples.astype(np.float32), round(SILENCE * FRAME * word.rate)
    linear, gestures = np.where(np.arange(13) < 12, np.nan, word.linear), word.gestures
    if rng.random() < NOISE_SHARE:
        colour = rng.uniform(-7, 1) * np.arange(8) + rng.normal(0, 1, 8)
        samples = _filtered(rng.normal(size=len(samples)), word.rate, OCTAVES, colour)
        linear, gestures = linear * np.nan, np.zeros_like(gestures)
    at = np.arange(len(samples)) / word.rate
    fades = np.minimum(at / rng.uniform(0.003, 0.02), (at[-1] - at) / rng.uniform(0.01, 0.08))
    samples = np.pad(samples * fades.clip(max=1), size)
    colour = rng.uniform(-6, 0) * np.arange(8) + rng.normal(0, 3, 8)
    room = rng.normal(size=len(samples))
    if rng.random() < BUZZ_SHARE:  # which must not pass for a voice bar or a nasal
        room[:: round(word.rate / rng.uniform(50, 180))] += rng.uniform(5, 40)
    room = _filtered(room - room.mean(), word.rate, OCTAVES, colour)
    room *= np.abs(samples).max() / room.std() * 10 ** (-rng.uniform(28, 70) / 20)
    for side in (room[:size], room[: -size - 1 : -1]):  # a file may be cut close to its word
        side[: int(size * rng.uniform(0.5, 1)) * (rng.random() < 0.5)] = 0
    linear = np.pad(linear, ((SILENCE, SILENCE), (0, 0)), constant_values=np.nan)
    gestures = np.pad(gestures, ((SILENCE, SILENCE), (0, 0)))
    # Nothing shows how long before a word its first stop closed, or its last one stays so.
    is_slow, first = IS_STOP | (np.arange(len(IS_STOP)) == NASAL), gestures[SILENCE]
    gestures[SILENCE - 2 * SILENT_CLOSURE : SILENCE, is_slow & (first > 0)] = np.nan
    gestures[-SILENCE : SILENT_CLOSURE - SILENCE, is_slow & (gestures[-SILENCE - 1] > 0)] = np.nan
    if _is_oral_stop(first):
        gestures[SILENCE - SILENT_CLOSURE : SILENCE, IS_STOP] = first[IS_STOP].round()
    return Utterance(
        (samples + room).astype(np.float32), word.rate, linear.astype(np.float32), gestures
    )


def _slowed(gestures: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An order of frames in which phones last as long as in a word list, or one is held."""
    edges = np.unique(_runs(gestures).clip(SILENCE, len(gestures) - SILENCE))
    # Consonants are held more often than vowels, and a nasal most often.
    firsts = np.nan_to_num(gestures[edges[:-1]])
    odds = 0.3 + firsts[:, : len(CONSTRICTIONS)].max(axis=1) * (1 + 2 * firsts[:, NASAL])
    held = rng.choice(len(odds), p=odds / odds.sum()) if rng.random() < HELD_SHARE else -1
    parts, tempo = [np.arange(SILENCE)], rng.uniform(1, 1.7)
    for n, (start, stop) in enumerate(pairwise(edges)):
        frames = np.arange(start, stop)
        if len(frames) > 4:  # a burst or a tap keeps its length
            more = len(frames) * (tempo * rng.uniform(0.8, 1.3 + 0.7 * firsts[n, VOWEL]) - 1)
            # Long silence is never a stop, but a long voice bar is.
            middle = gestures[frames[len(frames) // 2]]
            if n == held and (middle[-1] > 0.5 or not _is_oral_stop(middle)):
                more = rng.uniform(30, 200)
            more = max(round(more), 0)
            # Its middle is played to and fro, so that noise keeps changing as noise does.
            half, reach = len(frames) // 2, rng.uniform(0.4, len(frames) // 4)
            swing = np.rint(reach * np.sin(rng.uniform(0.3, 1, more).cumsum() / reach)).astype(int)
            frames = np.insert(frames, half, frames[half] + swing)
        parts.append(frames)
    return np.concatenate([*parts, np.arange(edges[-1], len(gestures))])


def augment(samples: np.ndarray, rate: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """With one or two faults, and how clear its formants are left, from 0 to 1."""
    clarity = 1.0
    for number in np.sort(rng.choice(len(AUGMENTATIONS), rng.integers(1, 3), replace=False)):
        samples, harm = AUGMENTATIONS[number](samples, rate, rng)
        clarity *= 1 - harm
    return samples.astype(np.float32), clarity


def _filtered(samples: np.ndarray, rate: float, hz: Curve, db: Curve) -> np.ndarray:
    """With these gains at these frequencies."""
    size = fft.next_fast_len(len(samples) + 1000, real=True)
    gain = 10 ** (np.interp(fft.rfftfreq(size, 1 / rate), hz, db) / 20)
    return np.asarray(fft.irfft(fft.rfft(samples, size) * gain, size)[: len(samples)])


def _echo(samples: np.ndarray, rate: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    seconds, direct_db = rng.uniform(0.15, 0.8), rng.uniform(-6, 12)
    time = np.arange(round(seconds * rate)) / rate
    response = rng.normal(size=len(time)) * 1000 ** (-time / seconds) * (time > 0.003)
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    size = fft.next_fast_len(len(samples) + len(time), real=True)
    echoed = fft.irfft(fft.rfft(samples, size) * fft.rfft(response, size), size)[: len(samples)]
    return echoed, float(np.interp(direct_db, [3, 12], [1, 0.2]))


def _noise(samples: np.ndarray, rate: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    below_db = rng.uniform(3, 30)
    colour = rng.uniform(-6, 1) * np.arange(8) + rng.normal(0, 2, 8)
    noise = _filtered(rng.normal(size=len(samples)), rate, OCTAVES, colour)
    noise *= samples.std() / noise.std() * 10 ** (-below_db / 20)
    return samples + noise, float(np.interp(below_db, [10, 25], [1, 0]))


def _clipping(
    samples: np.ndarray, rate: float, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    lost_db = rng.uniform(6, 30)
    limit = np.abs(samples).max() * 10 ** (-lost_db / 20)
    return np.clip(samples, -limit, limit), float(np.interp(lost_db, [6, 16], [0, 1]))


def _telephone(
    samples: np.ndarray, rate: float, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    low, high = rng.uniform(50, 350), rng.uniform(3300, 5500)
    return _filtered(samples, rate, [low / 3, low, high, 1.1 * high], [-40, 0, 0, -90]), 0.0


def _microphone(
    samples: np.ndarray, rate: float, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    return _filtered(samples, rate, OCTAVES, rng.normal(0, 4, 8).cumsum()), 0.0


# In the order that sound meets them. Each gives the samples, and its harm to formants from 0 to 1.
AUGMENTATIONS = (_echo, _noise, _microphone, _clipping, _telephone)


def random_phones(rng: np.random.Generator) -> Intervals:
    """A nonsense word from 0 s, or one vowel that lasts from 0.1 to 1.5 s."""
    labels, seconds = [rng.choice(OWN_VOWELS)], [0.1 * 15 ** rng.random()]
    if rng.random() > LONE_VOWEL_SHARE:
        labels = [rng.choice(x) for x in ([*OWN_CONSONANTS], OWN_VOWELS) * rng.integers(1, 4)]
        seconds = [rng.uniform(0.07, 0.15) / (3 if x == "ɾ" else 1) for x in labels]
    ends = np.cumsum(seconds)
    return Intervals(np.append(0, ends[:-1]), ends, np.array(labels), np.arange(len(ends)))
