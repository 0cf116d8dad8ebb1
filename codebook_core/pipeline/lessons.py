"""One recording as a lesson for the ear: its sound, and the targets for each of its frames.

The targets come from the teacher, which is an inversion without an ear, blended with the phones'
textbook shapes.
"""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from codebook_core.ear.alignment import LEAST_SUPPORT
from codebook_core.ear.encoder import Phrase, find_phrases, phrase_mels, read_phrase
from codebook_core.ear.examples import Utterance, packed_states, random_phones
from codebook_core.ear.network import Layers
from codebook_core.ear.phone_classes import PAUSE, UNKNOWN, time_classes
from codebook_core.ear.placing import Sound, overall_support, place
from codebook_core.ear.readout import ear_fields, read_out
from codebook_core.ear.settings import LINEAR_ANSWERS
from codebook_core.ear.training import unpack
from codebook_core.ear.weights import Weights
from codebook_core.errors import InputError
from codebook_core.files.audio import open_recording
from codebook_core.files.sources import Input, open_source, read_text
from codebook_core.inversion.cost import build_situation
from codebook_core.inversion.expected_flesh import expect_flesh, teachers_flesh
from codebook_core.inversion.inverting import check_observations, invert
from codebook_core.inversion.speaker_fit import REFERENCE_PITCH, SIZE_BY_PITCH, fit_speaker
from codebook_core.pipeline.job import Job
from codebook_core.pipeline.labels import Labels, read_labels
from codebook_core.pipeline.speech import to_observations, to_trajectory
from codebook_core.speech.by_rule import observations_by_rule
from codebook_core.speech.gesture_timing import time_gestures, time_vowels
from codebook_core.speech.gestures import NASAL, VOWEL
from codebook_core.speech.intervals import Intervals
from codebook_core.speech.observations import FRAME, Observations
from codebook_core.speech.phone_targets import IS_LIP
from codebook_core.speech.phones import Phone, parse_phone
from codebook_core.speech.text import Pronunciation, phone_of
from codebook_core.speech.tracking import track
from codebook_core.tract.flesh import FLESH_MEAN, FLESH_SD, FleshModel
from codebook_core.tract.parameters import SOUND_RATE
from codebook_core.tract.sound import speak
from codebook_core.tract.speaker import Speaker
from codebook_core.trajectory import RecordingFile

TEACHERS_K = 0.3  # low, so that the model's mismatch with each speaker is not taught
INVERTED_FRAMES = 300  # of full weight. A shorter recording seldom teaches more than the lips
CLEAR_POSTERIOR = 0.2  # a phone's mean, from which words may be cut round it
# What an alignment leaves untaught: a word whose phones have less support than this in the mean,
# and a consonant that lasts longer than this many s.
WORDS_SUPPORT, LONGEST_CONSONANT = 0.4, 0.35
NEUTRAL_FORMANTS = np.array([500, 1500, 2500])  # Hz
# A table beside learners' recordings, with the experts' score of each phone from 0 to 2.
SCORES, LEAST_SCORE = "scores.tsv", 1.5


@dataclass(frozen=True)
class Lesson:
    """What is worked out once for each recording, whichever ear later aligns it."""

    seed: int
    labels: Labels
    is_well_said: np.ndarray  # for each phone of its text
    observations: Observations
    speaker: Speaker
    formants_flesh: np.ndarray  # (frames, 12) in mm, as its formants alone suggest
    rate: float
    phrases: list[Phrase]
    samples: list[np.ndarray]  # of each phrase, declipped as the ear is given them
    packed: list[np.ndarray]  # each one's states in the smallest encoder
    teaches_whole_mouth: bool = True  # and not only the lips

    @property
    def phones(self) -> list[Phone]:
        if self.labels.phones:
            return self.labels.phones.transcription.phones
        assert self.labels.pronunciation
        return [x.phone for x in self.labels.pronunciation.phones]


def prepare_lesson(job: Job, given: Input, weights: Weights) -> Lesson:
    with given.open() as source, open_recording(source) as recording:
        labels = read_labels(given, source, job.reading)
        tracked = track(recording, job.reading.track)
        frames = to_trajectory(tracked, RecordingFile())
        observations = to_observations(frames)
        check_observations(observations, job.features)
        speaker = fit_speaker([observations], job.inversion)
        sound = tracked.recording.downsampled(min(tracked.recording.rate, SOUND_RATE))
        parts = [
            read_phrase(sound, tracked.estimates.channel, x) for x in find_phrases(frames.fields)
        ]
        mels = (phrase_mels(samples, sound.rate, phrase) for samples, phrase in parts)
        return Lesson(
            seed=int(source.sha256[:8], 16),
            labels=labels,
            is_well_said=_is_well_said(Path(given.path), labels.pronunciation),
            observations=observations,
            speaker=speaker,
            formants_flesh=_formants_flesh(job, observations, speaker),
            rate=sound.rate,
            phrases=[phrase for _, phrase in parts],
            samples=[(x / np.abs(x).max(initial=1e-9)).astype(np.float16) for x, _ in parts],
            packed=[packed_states(weights, x) for x in mels],
        )


def _formants_flesh(job: Job, heard: Observations, speaker: Speaker) -> np.ndarray:
    """The flesh points that the formants suggest. A short recording skips the full inversion."""
    if heard.weight.sum() >= INVERTED_FRAMES:
        settings = job.inversion.changed(k=TEACHERS_K)
        found = invert(heard, job.codebook.load(), settings, speaker=speaker)
        return FleshModel().predict(found.whole_shapes)
    situation = build_situation(heard, job.codebook.load(), speaker, job.inversion)
    return expect_flesh(situation).position[situation.timeline.observed]


def _is_well_said(recording: Path, text: Pronunciation | None) -> np.ndarray:
    """Which of a text's phones were said well: all, unless experts have scored them."""
    labels, table = [x.label for x in text.phones] if text else [], recording.with_name(SCORES)
    if not (table.is_file() and (row := _scores(table, table.stat().st_mtime).get(recording.stem))):
        return np.ones(len(labels), bool)
    is_well_said, (phones, scores) = np.zeros(len(labels), bool), row
    for ours, theirs, count in SequenceMatcher(None, labels, phones, False).get_matching_blocks():
        is_well_said[ours : ours + count] = scores[theirs : theirs + count] >= LEAST_SCORE
    return is_well_said


@lru_cache(8)
def _scores(table: Path, _date: float) -> dict[str, tuple[list[str], np.ndarray]]:
    with open_source(table) as source:
        rows = csv.DictReader(read_text(source).splitlines(), delimiter="\t", restval="")
        try:
            found = {
                x["name"]: (x["phones"].split(), np.array(x["scores"].split(), float)) for x in rows
            }
            if all(len(phones) == len(scores) for phones, scores in found.values()):
                return found
        except (KeyError, ValueError):
            pass
        raise InputError(
            "it needs the columns name, phones and scores, with a score for each phone"
        )


def utterances(job: Job, lesson: Lesson, ear: Layers | None) -> Iterator[Utterance]:
    """Yield each phrase with its targets, or nothing if the text does not fit the sound."""
    time = lesson.observations.time
    assert time is not None
    fields = {}
    if ear is not None:
        answers = (read_out(ear, unpack(x)) for x in lesson.packed)
        fields = ear_fields(ear, zip(answers, lesson.phrases, strict=True), time)
    if labelled := lesson.labels.phones:
        tier, phones = labelled.intervals, labelled.transcription.phones
    elif fields and (aligned := _aligned(lesson, Sound.of(fields["ear_phones"]))):
        tier, phones = aligned
    else:
        return
    linear, gestures, classes = _teachers_answers(job, lesson, tier, phones)
    is_clear = _is_clear(classes, fields.get("ear_phones"))
    for phrase, samples in zip(lesson.phrases, lesson.samples, strict=True):
        at = phrase.start + FRAME * np.arange(2 * len(phrase.times()))
        rows = np.rint((at - time[0]) / FRAME).astype(int).clip(0, len(time) - 1)
        own = (x[rows] for x in (linear, gestures, classes, is_clear))
        yield Utterance(samples.astype(np.float32), lesson.rate, *own)


def _is_clear(classes: np.ndarray, posteriors: np.ndarray | None) -> np.ndarray:
    """For each frame, whether the ear that aligned it hears its phone there, if there is one."""
    if posteriors is None:
        return classes > PAUSE
    run = np.cumsum(np.diff(classes, prepend=classes[0]) != 0)
    own = posteriors[np.arange(len(classes)), classes].astype(float)
    return (classes > PAUSE) & (np.bincount(run, own) / np.bincount(run) > CLEAR_POSTERIOR)[run]


def _aligned(lesson: Lesson, sound: Sound) -> tuple[Intervals, list[Phone]] | None:
    """Align the lesson's text. A phone that was not said as written becomes unknown."""
    time, text = lesson.observations.time, lesson.labels.pronunciation
    assert time is not None and text
    # Words in parentheses are taken as said. If they were not, they lack support.
    parts, phone, *_ = place(text.phones, sound)
    if overall_support(of_parts := parts.support(sound), sound) < LEAST_SUPPORT:
        return None
    tier = Intervals.of_runs(time, phone, [x.label for x in text.phones])
    phones = list(map(phone_of, tier.labels.tolist()))
    words = np.array([x.word for x in text.phones])
    support = ndimage.mean(of_parts, words[parts.phone], words)
    is_taught = np.append(lesson.is_well_said & (support >= WORDS_SUPPORT), False)
    is_kept = is_taught[phone[np.flatnonzero(np.diff(phone, prepend=-2))]]
    is_vowel = np.array([bool(x and x[0].quality) for x in phones])
    is_kept &= is_vowel | (tier.ends - tier.starts < LONGEST_CONSONANT)
    return tier, [phone if kept else () for phone, kept in zip(phones, is_kept, strict=True)]


def _teachers_answers(
    job: Job, lesson: Lesson, tier: Intervals, phones: list[Phone]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each frame: flesh in SDs with the log size, gestures with the voicing, and the phone."""
    heard, time = lesson.observations, lesson.observations.time
    assert time is not None
    gestures = time_gestures(tier, phones, time, heard.evidence["loudness"].astype(float))
    labels = {"gestures": gestures, "vowel_targets": time_vowels(tier, phones, time)}
    labelled = replace(heard, evidence=heard.evidence | labels)
    situation = build_situation(labelled, job.codebook.load(), lesson.speaker, job.inversion)
    flesh = (teachers_flesh(situation, lesson.formants_flesh) - FLESH_MEAN) / FLESH_SD
    classes = time_classes(tier, phones, time)
    # An aligner leaves pauses blank. A voice in one is a word that the text lacks.
    is_blank = np.append(tier.labels, "")[tier.index_of(time)] == ""
    is_pause = is_blank & np.isnan(gestures[:, 0]) & (heard.weight < 0.5)
    gestures[is_pause], classes[is_pause] = 0, PAUSE
    is_unknown = np.isnan(gestures[:, 0])
    flesh[is_unknown], classes[is_unknown] = np.nan, UNKNOWN
    _nasalise_vowels(gestures)
    size = np.where(heard.weight > 0, np.log(lesson.speaker.size), np.nan)
    if not lesson.teaches_whole_mouth:
        flesh[:, ~IS_LIP], size[:] = np.nan, np.nan
    voicing = heard.evidence["voicing"]
    return np.column_stack([flesh, size]), np.column_stack([gestures, voicing]), classes


def _nasalise_vowels(gestures: np.ndarray) -> None:
    """In place: mark vowels nasal between nasals or late before one, and unknown beside one."""
    nasal = gestures[:, NASAL]
    is_nasal = np.pad(nasal == 1, 2)
    for (own,) in ndimage.find_objects(ndimage.label(gestures[:, VOWEL] == 1)[0]):
        follows, precedes = (is_nasal[x : x + 2].any() for x in (own.start, own.stop + 2))
        if (follows or precedes) and not nasal[own].any():
            nasal[own] = np.nan
            if precedes:
                nasal[own.start if follows else (own.start + own.stop) // 2 : own.stop] = 1


def own_word(job: Job, rng: np.random.Generator) -> Utterance:
    """Synthesise a nonsense word with our own tract, so that all its targets are known."""
    tier, size = random_phones(rng), float(np.exp(rng.uniform(-0.3, 0.08)))
    speaker = Speaker.from_size(size, size**job.inversion.observation.speaker_proportion_slope)
    first, last = REFERENCE_PITCH * size ** (1 / SIZE_BY_PITCH) * np.exp(rng.normal(0, 0.12, 2))
    # A synthetic stimulus often has one pitch, and a word from a list has a fall.
    first, last = [(first, first), (first, last), (1.4 * first, 0.85 * last)][rng.integers(3)]
    pitch = np.geomspace(first, last, int(tier.ends[-1] / FRAME))
    phones = list(map(parse_phone, tier.labels))
    said = observations_by_rule(tier, phones, pitch, size)
    # A careful speaker's vowels lie further from the neutral one than a textbook's do.
    clearer = (said.values * size / NEUTRAL_FORMANTS) ** rng.uniform(0, [0.2, 0.3, 0])
    said = replace(said, values=said.values * clearer * np.exp(rng.normal(0, 0.04, 3)))
    found = invert(said, job.codebook.load(), job.inversion, speaker=speaker)
    voice: dict[str, Any] = {name: said.evidence[name] for name in ("pitch", "loudness", "voicing")}
    assert said.time is not None
    samples = speak(said.time, found.whole_shapes, speaker, velum=found.velum, **voice)
    linear = np.full((len(pitch), LINEAR_ANSWERS), np.log(size))
    linear[:, :-1] = (FleshModel().predict(found.whole_shapes) - FLESH_MEAN) / FLESH_SD
    gestures = np.column_stack([said.evidence["gestures"], voice["voicing"]])
    _nasalise_vowels(gestures)
    classes = time_classes(tier, phones, said.time)
    return Utterance(samples, SOUND_RATE, linear, gestures, classes, classes > PAUSE)
