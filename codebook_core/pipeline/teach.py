"""teach: train an ear on recordings that have phone labels or texts."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from codebook_core.corpus.plan import Item, find_items
from codebook_core.ear.encoder import phrase_mels
from codebook_core.ear.examples import make_examples, packed_states
from codebook_core.ear.network import Layers
from codebook_core.ear.phone_classes import PAUSE, classes_of
from codebook_core.ear.settings import ENCODERS, PHONE_CLASSES, TINY
from codebook_core.ear.training import TrainingExample, train
from codebook_core.ear.weights import get_weights
from codebook_core.errors import InputError, listed, report_progress, warn
from codebook_core.files.audio import open_recording
from codebook_core.files.sources import Input, paths_of
from codebook_core.options import InputOptions, InvertOptions, TeachOptions
from codebook_core.pipeline.command import command, guarded_output, required_paths
from codebook_core.pipeline.job import Job, open_job, shipped_ear
from codebook_core.pipeline.lessons import Lesson, own_word, prepare_lesson, utterances
from codebook_core.pipeline.pooling import run_on_corpus
from codebook_core.provenance import Provenance, fingerprint
from codebook_core.results import Ear, Result
from codebook_core.speakers import SpeakerProfile
from codebook_core.workers import Workers

MOST_HOURS = 30  # each takes about 0.6 GB of memory, with the smallest encoder
ALIGNERS_STATES = 2_500_000  # the most that an ear is shown, if it is only to align
RARITY_EXPONENT = 0.6  # how strongly cut words favour rare phones
FEWEST_WHOLE_MOUTHS = 200  # recordings
LESSONS_AT_ONCE = 400
TIERS = (".textgrid", ".phn", ".eaf", ".ctm")

ExampleMaker = Callable[[Lesson], list[TrainingExample]]


@command(TeachOptions)
def teach(speech: Any, *, options: TeachOptions) -> Ear:
    """Train an ear on recordings that have TextGrids of phones, or texts. No sensors are used.

    Parameters
    ----------
    speech : File | Sequence[File]
        A folder or a list of recordings. One that cannot be used is left out, with a warning.
    {options}

    Returns
    -------
    Ear
        A readout from the pretrained encoder to flesh points, gestures and phones, for the option
        `ear`.

    Examples
    --------
    >>> ear = vt.teach("corpus/", transcripts=True, language="fr")  # doctest: +SKIP
    >>> vt.invert("speech.wav", ear=ear)  # doctest: +SKIP
    """
    same = {x: getattr(options, x) for x in ("jobs", "glob", "textgrid", "phones", "alphabet")}
    teacher = InvertOptions().changed(ear="none", **same)
    with open_job(teacher) as job:
        items = _labelled_items(job, required_paths(speech), options)
    with (
        guarded_output(options, Ear.formats, paths_of(items)) as save,
        Workers(options.jobs) as workers,
    ):
        if _hours(items) > MOST_HOURS:
            raise InputError(f"there is more than the limit of {MOST_HOURS} hours to teach from")
        for encoder in {TINY, ENCODERS[options.encoder]}:
            get_weights(options.ear_model, encoder)
        # Workers that were forked later would keep their copy of every lesson.
        workers.map(int, range(options.jobs))

        # 1. Track each recording, fit its speaker, and encode it.
        lessons = _with_roles(_lessons(job, items, teacher, options))
        used = sorted(lessons, key=lambda item: item.name)

        # 2. Find the ear that aligns the texts best.
        aligner = _aligner(job, [lessons[item] for item in used], options, workers)

        # 3. Teach on what it aligns, with copies and single words.
        make = partial(_all_examples, job, options, aligner, _rarity(list(lessons.values())))
        each = list(_made(make, (lessons.pop(item) for item in used), len(used), workers))
        if unfit := [item.path for item, own in zip(used, each, strict=True) if not own]:
            warn(f"{listed(unfit, 10)}: left out, as the text does not fit the sound")
        layers = train(
            [x for own in each for x in own], options.teaching, options.seed, options.jobs
        )

        # The recordings' names are not an ear's to give away.
        digest = fingerprint([item.digests() for item in used])
        about = {"recordings": len(used) - len(unfit), "unfit": len(unfit), "sha256": digest}
        about["failed"] = len(items) - len(used)
        settings = {"taught_on": about, "seed": options.seed, **asdict(options.teaching)}
        return save(Ear(layers, Provenance(options.command, settings)))


def _labelled_items(job: Job, paths: list[Any], options: TeachOptions) -> list[Item]:
    """Find the recordings, each with its TextGrid or else, given `transcripts`, its text."""
    found = find_items(paths, glob=options.glob)
    labelled = job.with_labels(found)
    if not options.transcripts:
        return labelled
    written = _text_job(job, options).with_labels(found)
    return [x if _has_phones(x) else y for x, y in zip(labelled, written, strict=True)]


def _has_phones(item: Input) -> bool:
    """Whether it has a file of timed phones. A .lab counts as a text."""
    return bool(item.textgrid and item.textgrid.exists() and item.textgrid.suffix.lower() in TIERS)


def _text_job(job: Job, options: TeachOptions) -> Job:
    return replace(job, reading=InputOptions(transcripts=True, language=options.language))


def _hours(items: list[Item]) -> float:
    """Estimate the total length from a sample, since some files must be decoded to tell."""
    sample = items[:: -(-len(items) // 50)]
    return sum(map(_seconds, sample)) * len(items) / len(sample) / 3600


def _seconds(item: Item) -> float:
    with suppress(InputError), item.open() as source, open_recording(source) as recording:
        return recording.samples / recording.rate
    return 0.0  # it is reported in its own turn


def _lessons(
    job: Job, items: list[Item], teacher: InvertOptions, options: TeachOptions
) -> dict[Item, Lesson]:
    has_text = [options.transcripts and not _has_phones(item) for item in items]
    lessons: dict[Item, Lesson] = {}
    for is_text, own_job in ((False, job), (True, _text_job(job, options))):
        if own := [x for x, text in zip(items, has_text, strict=True) if text == is_text]:
            corpus = run_on_corpus(partial(_lesson, options), own_job, own, teacher)
            lessons |= {x.item: x.result.value for x in corpus.value if not x.error}
    return lessons


def _with_roles(lessons: dict[Item, Lesson]) -> dict[Item, Lesson]:
    """Choose the lessons that teach the tongue and jaw, and not only the lips.

    They are those with TextGrids and, if these are few, also the longest of the rest.
    """

    def rank(item: Item) -> tuple[bool, float]:
        return not lessons[item].labels.phones, -lessons[item].observations.weight.sum()

    count = max(sum(bool(x.labels.phones) for x in lessons.values()), FEWEST_WHOLE_MOUTHS)
    whole = set(sorted(lessons, key=rank)[:count])
    return {x: replace(y, teaches_whole_mouth=x in whole) for x, y in lessons.items()}


def _lesson(options: TeachOptions, job: Job, item: Input, _: SpeakerProfile | None) -> Result:
    return Result(prepare_lesson(job, item, get_weights(options.ear_model, TINY)))


def _aligner(
    job: Job, lessons: list[Lesson], options: TeachOptions, workers: Workers
) -> Layers | None:
    """Train the ear that will align the texts, or return None if there are no texts.

    Each round trains on the unaugmented recordings, as the round before it aligned them.
    """
    if all(x.labels.phones for x in lessons):
        return None
    ear = None if options.from_scratch else shipped_ear("default", options.ear_model).layers()
    if options.from_scratch and not any(x.labels.phones for x in lessons):
        raise InputError("`from_scratch` needs some recordings that have TextGrids")
    # With no ear yet, only the recordings that have TextGrids give examples.
    for _ in range(options.teaching.alignments - 1 + options.from_scratch):
        each = _made(partial(_plain_examples, job, ear), iter(lessons), len(lessons), workers)
        examples = [x for own in each for x in own]
        epochs = min(3 * options.teaching.epochs, ALIGNERS_STATES / sum(map(len, examples), 1))
        ear = train(examples, replace(options.teaching, epochs=epochs), options.seed, options.jobs)
    return ear


def _made(
    make: ExampleMaker, lessons: Iterator[Lesson], count: int, workers: Workers
) -> Iterator[list[TrainingExample]]:
    """Each lesson's examples. Lessons are drawn a few at a time, so that used ones can be freed."""
    for done in range(0, count, LESSONS_AT_ONCE):
        yield from workers.map(make, list(islice(lessons, LESSONS_AT_ONCE)))
        report_progress("examples", (done + LESSONS_AT_ONCE) / count)


def _plain_examples(job: Job, ear: Layers | None, lesson: Lesson) -> list[TrainingExample]:
    said = zip(utterances(job, lesson, ear), lesson.packed, strict=False)
    return [one.example(packed, 2 * np.arange(len(packed))) for one, packed in said]


def _all_examples(
    job: Job, options: TeachOptions, ear: Layers | None, rarity: np.ndarray, lesson: Lesson
) -> list[TrainingExample]:
    encoder, rng = ENCODERS[options.encoder], np.random.default_rng([options.seed, lesson.seed])
    weights, examples = get_weights(options.ear_model, encoder), list[TrainingExample]()
    say_word = partial(own_word, job)
    parts = zip(utterances(job, lesson, ear), lesson.phrases, lesson.packed, strict=False)
    for said, phrase, packed in parts:
        if encoder != TINY:
            packed = packed_states(weights, phrase_mels(said.samples, said.rate, phrase))
        examples.append(said.example(packed, 2 * np.arange(len(packed))))
        examples += make_examples(weights, said, rarity, say_word, options.teaching, rng)
    return examples


def _rarity(lessons: list[Lesson]) -> np.ndarray:
    """The odds of cutting a word round each class: higher for rare ones, and 1 on average."""
    classes = np.array(
        [x for one in lessons for phone in one.phones for x in classes_of(phone)], int
    )
    counts = np.bincount(classes[classes > PAUSE], minlength=len(PHONE_CLASSES))
    rarity = np.maximum(counts, 1 + counts.sum() / 1000) ** -RARITY_EXPONENT
    return rarity / np.average(rarity, weights=counts + 1e-9)
