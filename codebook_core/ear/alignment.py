"""Forced alignment: where a text's phones and words are in the sound, by the ear's posteriors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from codebook_core.ear.settings import EAR_COLUMNS, EAR_GESTURES
from codebook_core.speech.decoding import decode_chain
from codebook_core.speech.gestures import FRICATIVES, GESTURES, STOPS, articulator_of
from codebook_core.speech.intervals import Intervals
from codebook_core.speech.observations import ramp
from codebook_core.speech.phone_targets import vowel_targets
from codebook_core.speech.phones import RELEASE, SILENCE, Segment, parse_phone
from codebook_core.speech.text import Pronunciation
from codebook_core.tract.flesh import FLESH_MEAN, FLESH_SD

# The places that the ear tells apart in any language, each with the gestures that are made there.
PLACES = {
    "lips": ("labial_stop", "labial_fricative"),
    "lip and teeth": ("labiodental_fricative",),
    "tip": tuple(x for x in STOPS if articulator_of(x) == "tip"),
    "teeth": ("dental_fricative",),
    "s": ("alveolar_fricative",),
    "ʃ": ("postalveolar_fricative", "retroflex_fricative", "palatal_fricative"),
    "l": ("lateral",),
    "ɹ": ("rhotic",),
    "w": ("labial_glide",),
    "j": ("palatal_glide",),
    "body": tuple(
        x
        for x in (*STOPS, *FRICATIVES)
        if articulator_of(x) in ("body", "root") and x != "palatal_fricative"
    ),
}
# A frame is described by the probability of each of these groups of gestures, then of voicing and
# of any sound at all. A segment has each or lacks it.
GROUPS = (*PLACES.values(), STOPS, FRICATIVES, ("nasal",), ("vowel",))
MEMBERS = np.array([np.isin(GESTURES, group) for group in GROUPS], np.float32).T
WEIGHTS = np.array([0.6] * len(PLACES) + [0.6, 0.6, 0.6, 1, 0.4, 1], np.float32)
DOUBT = 0.03  # the least probability that the ear's answer leaves to the other
AUDIBLE = (-45.0, -25.0)  # dB against the loud frames, between which a sound becomes certain
VOWEL_GAIN = 1.3  # by which the ear's vowels lie further out than their targets
QUALITY_WEIGHT = 0.5  # of a vowel's mean squared distance from its target, in SDs
SHORTEST = {"tap": 1, "stop": 2, "closure": 2, "open": 2}  # frames, by manner
USUAL_SHORTEST, SHORTEST_PAUSE = 3, 8
ANY_CONSONANT = [parse_phone(x)[0] for x in "pmftnθsʃlɹwjkŋxh"]
ANY_VOWEL = [parse_phone(x)[0] for x in "iɪɛæɑɔuəɝ"]
SUBSTITUTED, UNWRITTEN = 1.5, 3.0  # the cost of a frame of another consonant, and of other speech
LEFT_OUT = 30.0  # the cost of a frame that a phone is owed and cannot have
NOTES_MISFIT = 1.2  # above this mean over their phones, words in parentheses were not said
BEAM = 200  # states on either side of the best: about 50 phones


class Alignment(NamedTuple):
    phones: Intervals
    words: Intervals
    misfit: np.ndarray  # for each frame of speech: how much worse the text fits than any phone
    phone_misfit: np.ndarray  # the mean of that for each of the text's phones; inf if left out
    phone_indices: np.ndarray  # for each interval of `phones`: which of the text's it is, or -1


def _features(segment: Segment) -> np.ndarray:
    """1, 0, or a half where it may go either way."""
    names = [*segment.constrictions, *["nasal"] * segment.is_nasal]
    names += ["vowel"] * (segment.manner == "vowel") + ["rhotic"] * (segment.quality in ("ɝ", "ɚ"))
    has = (np.isin(GESTURES, names) @ MEMBERS).clip(max=1)
    if segment.manner == "vowel" and not segment.is_nasal:
        has[GROUPS.index(("nasal",))] = 0.3  # it is nasalised by its neighbours
    elif segment.manner == "vowel":  # the ear often takes a nasal vowel for a nasal stop
        has[np.isin(GESTURES, STOPS) @ MEMBERS > 0], has[-1] = 0.5, 0.7
    if segment.manner in ("tap", "trill"):
        has[[list(PLACES).index("ɹ"), GROUPS.index(STOPS), -1]] = 0.5
    is_weak = segment.manner in ("stop", "closure", "fricative", "open")
    voiced = segment.is_voiced * (0.5 if is_weak else 1)
    is_audible = {"pause": 0, "open": 0.65}.get(segment.manner, 0.5 if is_weak else 1)
    return np.append(has, [voiced, is_audible])


def _frame_costs(track: dict[str, np.ndarray], segments: Sequence[Segment]) -> np.ndarray:
    """(segments, frames): the negative log likelihood, if a frame's features were independent."""
    ear, level = track["ear"], np.nan_to_num(track["loudness"], nan=-300)
    voicing = ear[:, EAR_COLUMNS.index("voicing")]
    loud = np.percentile(level[voicing >= min(voicing.max(), 0.5)], 95)
    # A room's own noise is no sound, however loud it is.
    quiet = np.clip(np.percentile(level, 5) + 3 - loud, AUDIBLE[0], AUDIBLE[1])
    audible = ramp(level - loud, quiet, max(AUDIBLE[1], quiet + 10))
    has = np.column_stack([ear[:, EAR_GESTURES] @ MEMBERS, voicing, audible]).astype(np.float32)
    has = DOUBT + (1 - 2 * DOUBT) * has.clip(0, 1)
    wanted = np.array([_features(x) for x in segments], np.float32)
    # Each is measured from the best that the segment could get, so that a half costs nothing.
    yes, no = (WEIGHTS * (2 * x - 1).clip(0) for x in (wanted, 1 - wanted))
    costs = -yes @ np.log(has).T - no @ np.log(1 - has).T
    for row, segment in zip(costs, segments, strict=True):
        if segment.quality:
            row += QUALITY_WEIGHT * vowel_distances(track["ear_flesh"], segment.quality).clip(max=4)
    return costs


def vowel_distances(flesh: np.ndarray, quality: str) -> np.ndarray:
    """(frames,): the mean square, in SDs, from the nearest part of a vowel or a diphthong."""
    targets = np.nan_to_num(vowel_targets(quality, np.linspace(0, 1, 2 * len(quality) - 1)))
    flesh = (flesh - FLESH_MEAN) / (VOWEL_GAIN * FLESH_SD)
    return np.min([((flesh - x) ** 2).mean(axis=1) for x in targets], axis=0)


def align(pronunciation: Pronunciation, track: dict[str, np.ndarray]) -> Alignment:
    """`track` has the fields of a recording that the ear has analysed.

    Words in parentheses may be a note, such as (coughs). They are kept only if the sound has them.
    """
    found, words = _forced(pronunciation, track), np.array([x.word for x in pronunciation.phones])
    misfit = found.phone_misfit.clip(max=UNWRITTEN)
    spans = ((x, slice(*words.searchsorted([x.start, x.stop]))) for x in pronunciation.asides)
    notes = [x for x, own in spans if own.stop > own.start and misfit[own].mean() > NOTES_MISFIT]
    return (
        _forced(rest, track) if notes and (rest := pronunciation.without(notes)).phones else found
    )


def _forced(pronunciation: Pronunciation, track: dict[str, np.ndarray]) -> Alignment:
    said = pronunciation.phones
    kinds: dict[tuple[Segment, str, bool], int] = {}
    states: list[tuple[int, int, float]] = []  # the kind, the phone or -1, and the cost of no frame

    def add(segment: Segment, phone: int, frames: int, left_out: float) -> None:
        kind = kinds.setdefault((segment, segment.quality, segment.is_voiced), len(kinds))
        states.extend([(kind, phone, left_out)] * frames)

    for n, one in enumerate(said):
        if not n or one.word != said[n - 1].word:
            add(SILENCE, -1, 1, 0)
        for segment in one.phone:
            add(segment, n, SHORTEST.get(segment.manner, USUAL_SHORTEST), LEFT_OUT)
        if one.phone[-1].manner == "stop":
            add(RELEASE, n, 1, 0)
    add(SILENCE, -1, 1, 0)

    time, (kind, phone, left_out) = track["time"], map(np.array, zip(*states, strict=True))
    costs = _frame_costs(track, [*(x for x, *_ in kinds), *ANY_CONSONANT, *ANY_VOWEL])
    own, consonants, vowels = np.split(costs, np.cumsum([len(kinds), len(ANY_CONSONANT)]))
    consonant, vowel = consonants.min(axis=0), vowels.min(axis=0)
    # Another consonant may have been said in a consonant's place, and anything in a pause.
    anything = np.minimum(consonant, vowel) + UNWRITTEN
    costs = np.array([
        np.minimum(cost, consonant + SUBSTITUTED if segment.constrictions else anything)
        for cost, (segment, *_) in zip(own, kinds, strict=True)
    ])  # fmt: skip
    everywhere = np.zeros_like(kind), np.full_like(kind, len(time))
    path = decode_chain(costs.ravel(), kind * len(time), *everywhere, left_out.astype(float), BEAM)
    misfit = (own[kind[path], np.arange(len(time))] - np.minimum(consonant, vowel)).clip(0)
    spoken = _without_short_pauses(phone[path])
    word = np.append([x.word for x in said], -1)[spoken]
    sums, frames = (np.bincount(phone[path] + 1, x, len(said) + 1)[1:] for x in (misfit, None))
    phone_misfit = np.where(frames > 0, sums / frames.clip(1), np.inf)
    misfit = misfit[(spoken >= 0) | (track["ear"][:, EAR_GESTURES].max(axis=1) > 0.3)]
    return Alignment(
        Intervals.of_runs(time, spoken, [x.label for x in said]),
        Intervals.of_runs(time, word, pronunciation.words),
        misfit,
        phone_misfit,
        spoken[np.flatnonzero(np.diff(spoken, prepend=-2))],
    )


def _without_short_pauses(phone: np.ndarray) -> np.ndarray:
    """A moment's silence between two words belongs to the second, as a stop's closure does."""
    starts = np.flatnonzero(np.diff(phone, prepend=-2))
    own, lengths = phone[starts], np.diff(starts, append=len(phone))
    short = np.flatnonzero((own[1:-1] < 0) & (lengths[1:-1] < SHORTEST_PAUSE)) + 1
    own[short] = own[short + 1]
    return own.repeat(lengths)
