"""Forced alignment: where a text's phones are in the sound, and how well it bears each one out."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import expit

from codebook_core.ear.settings import EAR_COLUMNS, EAR_GESTURES
from codebook_core.speech.decoding import decode_chain
from codebook_core.speech.gestures import FRICATIVES, GESTURES, STOPS, articulator_of
from codebook_core.speech.intervals import TEXT, Intervals
from codebook_core.speech.observations import FRAME, ramp
from codebook_core.speech.phone_targets import vowel_targets
from codebook_core.speech.phones import Phone, Segment, parse_phone
from codebook_core.speech.text import Script
from codebook_core.tract.flesh import FLESH_MEAN, FLESH_SD

PAUSE, RELEASE = Segment("pause", is_voiced=False), Segment("open", is_voiced=False)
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
# Sounds that the ear has met only in synthetic speech, and what else it takes them for.
ALSO_HEARD_AS = {
    "labial_fricative": ("labiodental_fricative", "labial_glide"),
    "palatal_stop": ("alveolar_stop", "palatal_glide", "postalveolar_fricative"),
    "palatal_fricative": ("velar_fricative", "palatal_glide"),
    "retroflex_stop": ("rhotic",),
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
BEAM = 200  # states on either side of the best: about 50 phones

# How well the sound bears out a phone.
MARGIN = 0.015  # s round its label in which a consonant is sought
PEAK_FRAMES = 3  # over which a posterior is averaged
TEXTS_ODDS = 6.0  # that a consonant is the written one, against any one other
ABSENT = 0.1  # the posterior that stands for no consonant at all
VOWEL_SPREAD = (1.35, 0.15)  # SDs from its target: where its match is a half, and the scale

CONTRADICTED = 0.15  # the match below which the sound is shown, and not the text


class Alignment(NamedTuple):
    phones: Intervals
    words: Intervals
    misfit: np.ndarray  # (frames,): how much worse the text explains each than any phone would


def _features(segment: Segment) -> np.ndarray:
    """1, 0, or a half where it may go either way."""
    names = [*segment.constrictions, *["nasal"] * segment.is_nasal]
    names += ["vowel"] * (segment.manner == "vowel") + ["rhotic"] * (segment.quality in ("ɝ", "ɚ"))
    has = (np.isin(GESTURES, names) @ MEMBERS).clip(max=1)
    if segment.manner == "vowel" and not segment.is_nasal:
        has[GROUPS.index(("nasal",))] = 0.3  # it is nasalised by its neighbours
    if segment.manner in ("tap", "trill"):
        has[[list(PLACES).index("ɹ"), GROUPS.index(STOPS), -1]] = 0.5
    is_weak = segment.manner in ("stop", "closure", "fricative", "open")
    voiced = segment.is_voiced * (0.5 if is_weak else 1)
    return np.append(has, [voiced, 0.5 if is_weak else segment.manner != "pause"])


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
    flesh = (track["ear_flesh"] - FLESH_MEAN) / (VOWEL_GAIN * FLESH_SD)
    for row, segment in zip(costs, segments, strict=True):
        if segment.quality:
            row += QUALITY_WEIGHT * _vowel_distances(flesh, segment.quality).clip(max=4)
    return costs


def _vowel_distances(flesh: np.ndarray, quality: str) -> np.ndarray:
    """(frames,): the mean square, in SDs, from the nearest part of a vowel or a diphthong."""
    targets = np.nan_to_num(vowel_targets(quality, np.linspace(0, 1, 2 * len(quality) - 1)))
    return np.min([((flesh - x) ** 2).mean(axis=1) for x in targets], axis=0)


def align(script: Script, track: dict[str, np.ndarray]) -> Alignment:
    """`track` has the fields of a recording that the ear has analysed."""
    said = [x for x in script.phones if x.label]
    kinds: dict[tuple[Segment, str, bool], int] = {}
    states: list[tuple[int, int, float]] = []  # the kind, the phone or -1, and the cost of no frame

    def add(segment: Segment, phone: int, frames: int, left_out: float) -> None:
        kind = kinds.setdefault((segment, segment.quality, segment.is_voiced), len(kinds))
        states.extend([(kind, phone, left_out)] * frames)

    for n, one in enumerate(said):
        if not n or one.word != said[n - 1].word:
            add(PAUSE, -1, 1, 0)
        for segment in one.phone:
            add(segment, n, SHORTEST.get(segment.manner, USUAL_SHORTEST), LEFT_OUT)
        if one.phone[-1].manner == "stop":
            add(RELEASE, n, 1, 0)
    add(PAUSE, -1, 1, 0)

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
    return Alignment(
        runs(time, spoken, [x.label for x in said]), runs(time, word, script.words), misfit
    )


def _without_short_pauses(phone: np.ndarray) -> np.ndarray:
    """A moment's silence between two words belongs to the second, as a stop's closure does."""
    starts = np.flatnonzero(np.diff(phone, prepend=-2))
    own, lengths = phone[starts], np.diff(starts, append=len(phone))
    short = np.flatnonzero((own[1:-1] < 0) & (lengths[1:-1] < SHORTEST_PAUSE)) + 1
    own[short] = own[short + 1]
    return own.repeat(lengths)


def runs(time: np.ndarray, index: np.ndarray, names: Sequence[str]) -> Intervals:
    """An interval for each run of frames that have the same index. That of -1 has no label."""
    first = np.flatnonzero(np.diff(index, prepend=-2))
    edges = np.append(time[first] - FRAME / 2, time[-1] + FRAME / 2).round(6)
    edges[0] = max(edges[0], min(time[0], 0))
    labels = np.array([*names, ""], TEXT)[index[first]]
    return Intervals(edges[:-1], edges[1:], labels, np.arange(len(first)) + 1)


def phone_matches(
    tier: Intervals, phones: Sequence[Phone], track: dict[str, np.ndarray]
) -> np.ndarray:
    """For each interval, from 0 to 1: the probability that its phone was said. NaN if it has none.

    A consonant is weighed against the likeliest one of another place or nasality, and a vowel
    by its distance from its target.
    """
    time, posteriors = track["time"], track["ear"][:, EAR_GESTURES]
    groups = ndimage.uniform_filter1d(posteriors @ MEMBERS, PEAK_FRAMES, axis=0).clip(0, 1)
    places, nasal = groups[:, : len(PLACES)], groups[:, [GROUPS.index(("nasal",))]]
    heard = np.hstack([places * (1 - nasal), places * nasal])
    flesh = (track["ear_flesh"] - FLESH_MEAN) / (VOWEL_GAIN * FLESH_SD)
    wanted = np.pad([_accepted(phone) for phone in phones], ((1, 1), (0, 0)))
    matches = np.full(len(phones), np.nan)
    for n, (start, end, phone) in enumerate(zip(tier.starts, tier.ends, phones, strict=True)):
        near = slice(*time.searchsorted([start - MARGIN, end + MARGIN]))
        if not phone or phone[0].manner == "pause" or near.start == near.stop:
            continue
        if phone[0].quality:
            distances = np.sort(_vowel_distances(flesh[near], phone[0].quality))
            distance = np.sqrt(distances[len(distances) // 4])  # its edges are its neighbours'
            matches[n] = expit((VOWEL_SPREAD[0] - distance) / VOWEL_SPREAD[1])
            continue
        # Its neighbours reach into its label, and so are no rivals.
        is_own, is_rival = wanted[n + 1], ~wanted[n : n + 3].any(axis=0)
        own = heard[near] @ is_own if is_own.any() else 1 - places[near].max(axis=1)
        # A glide is too like a vowel for its absence to show.
        rival = (
            heard[near][:, is_rival].max(initial=0)
            + ABSENT * (phone[0].manner != "approximant")
            + 1e-6
        )
        matches[n] = 1 - rival / (rival + TEXTS_ODDS * own.max())
    return matches


@cache
def _accepted(phone: Phone) -> np.ndarray:
    """Which PLACES bear it out: as oral consonants, and then as nasal ones."""
    accepted = np.zeros((2, len(PLACES)), bool)
    for segment in (x for x in phone if x.constrictions):
        names = [*segment.constrictions, *ALSO_HEARD_AS.get(segment.constrictions[0], ())]
        names += ["rhotic", "lateral"] * (segment.manner in ("tap", "trill"))
        places = (np.isin(GESTURES, names) @ MEMBERS)[: len(PLACES)] > 0
        accepted[[int(segment.is_nasal)] if segment.is_shut else slice(2)] |= places
    return accepted.ravel()


def as_heard(phones: Sequence[Phone], matches: np.ndarray) -> list[Phone]:
    """Of a phone that the sound contradicts, nothing is known but whether it is a vowel."""
    vowel = (Segment("vowel"),)
    return [
        (vowel if phone[0].quality else ()) if match < CONTRADICTED else phone
        for phone, match in zip(phones, matches, strict=True)
    ]


def is_other_speech(found: Alignment, script: Script) -> bool:
    """One word may have been mistaken for another, but not a whole sentence."""
    return False
