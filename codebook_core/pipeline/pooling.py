"""Run a command on a corpus of speech, once each speaker is estimated from their pooled inputs."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any, TypeVar
from warnings import catch_warnings

import numpy as np

from codebook_core.corpus.plan import Corpus, Item, find_items
from codebook_core.corpus.running import run_corpus
from codebook_core.errors import InputError
from codebook_core.files.audio import open_recording
from codebook_core.files.origins import recording_file
from codebook_core.files.sources import AUDIO_SUFFIXES, Input
from codebook_core.inversion.cost import build_situation
from codebook_core.inversion.cross_validation import fold_speakers
from codebook_core.inversion.speaker_fit import estimate_offset, fit_speaker
from codebook_core.options import InputOptions, TrackOptions
from codebook_core.pipeline.job import Job
from codebook_core.pipeline.labels import corpus_alphabet, read_labels
from codebook_core.pipeline.speech import (
    observations_by_group,
    read_speech,
    to_trajectory,
    with_predictions,
)
from codebook_core.results import Result
from codebook_core.speakers import SpeakerProfile
from codebook_core.speech.observations import Observations
from codebook_core.trajectory import RecordingFile

POOL_SAMPLE = 24  # inputs, evenly chosen, that a pooled speaker is fitted to
POOLED_FRAMES = 400  # voiced frames among those, from which its offset is estimated
LONGEST_KEPT = 2.0  # s: the track of a longer recording is made again, to save memory

Thing = TypeVar("Thing")
Spoken = list[tuple[Input, list[Observations]]]  # each input that has speech, with its tracks
Stage = Callable[[Job, Input, SpeakerProfile | None], Result]


def corpus_items(job: Job, inputs: list[Any], options: TrackOptions) -> list[Item]:
    """List the corpus's inputs, each with its label file or transcript."""
    found = find_items(inputs, lists=options.list, glob=options.glob, skip=options.output)
    return job.with_labels(found)


def run_on_corpus(stage: Stage, job: Job, items: list[Item], options: TrackOptions) -> Corpus:
    """Run `stage` on each item, in parallel, skipping those whose output is up to date."""
    name = "invert" if job.codebook.digest else "track"
    if job.reading.phones and not job.reading.alphabet:  # from all the items, before any sharding
        alphabet = corpus_alphabet(items, job.reading)
        job = replace(job, reading=replace(job.reading, alphabet=alphabet))
    # Whether the tract's scales or the formant ceiling still need estimating.
    is_unknown = not job.speakers or any(x.ceiling is None for x in job.speakers.values())
    return run_corpus(
        partial(stage, job),
        items,
        options,
        command=name,
        # The codebook's checksum counts, and not its name.
        settings=(name, job.settings | {"codebook": None, "alphabet": job.reading.alphabet}),
        always_run=bool(job.terms),  # nothing tells whether a user's functions have changed
        learn_pool=partial(pooled_speaker, job) if is_unknown else None,
        narrow=_for_one_input,
        prepare=partial(_load_models, job, items),
    )


def _load_models(job: Job, items: Sequence[Input]) -> None:
    """Load the ear and the codebook before workers start, so a missing one stops the run."""
    if job.ear and {Path(x.path).suffix.lower() for x in items} & {*AUDIO_SUFFIXES, ".mat"}:
        job.ear.weights()
    if job.codebook.digest:
        job.codebook.load()


def pooled_speaker(job: Job, items: Sequence[Input]) -> SpeakerProfile:
    """Estimate a speaker's formant ceiling, size and offset from a sample of their inputs.

    Bad inputs are passed over here, and reported when they are run themselves.
    """
    sample = _evenly_chosen(items, POOL_SAMPLE)
    rest = [item for item in items if item not in sample]
    if job.reading.given("text", "transcripts"):  # which are slow, and do not change a speaker
        sample = [replace(item, textgrid=None) for item in sample]
        job = replace(job, reading=InputOptions(track=job.reading.track))
    with catch_warnings(action="ignore"):
        pooled, spoken = _track_sample(job, sample)
        if job.speakers:
            return pooled
        if not spoken:
            return pooled_speaker(job, rest) if rest else SpeakerProfile()
        tracks = [one for _, groups in spoken for one in groups]
        pooled = replace(pooled, speaker=fit_speaker(tracks, job.inversion))
        if job.folds:
            by_fold = fold_speakers(tracks, job.folds, job.codebook.load(), job.inversion)
            pooled = replace(pooled, by_fold=tuple(by_fold))
        return replace(pooled, offset=_pooled_offset(job, spoken, pooled) if job.ear else None)


def _evenly_chosen(things: Sequence[Thing], most: int) -> list[Thing]:
    return [things[n] for n in np.unique(np.linspace(0, len(things) - 1, most).round().astype(int))]


def _track_sample(job: Job, sample: list[Input]) -> tuple[SpeakerProfile, Spoken]:
    """Choose one formant ceiling for all the inputs, and track each with that ceiling.

    The speaker is fitted to observations without the ear's predictions. The profile keeps each
    short recording's track with them, so that it need not be made again.
    """
    # Praat loads only for recordings.
    from codebook_core.speech.tracking import finish_track, pooled_ceiling, pre_analyse

    settings, analysed, short, kept, spoken = job.reading.track, {}, {}, [], Spoken()
    with ExitStack() as held:
        for item in sample:
            with suppress(InputError):
                source = held.enter_context(item.open())
                labels = read_labels(item, source, job.reading)
                if source.kind == "audio" and labels.has_speaker:
                    recording = held.enter_context(open_recording(source))
                    analysed[item] = pre_analyse(recording, settings, labels.spoken)
                    if recording.duration < LONGEST_KEPT and not labels.spoken:
                        short[item] = recording_file(source, recording.duration)
        settings = settings.changed(ceiling=pooled_ceiling(list(analysed.values()), settings))
        for item in () if job.speakers else sample:
            with suppress(InputError), item.open() as source:
                if item in analysed:
                    found = finish_track(analysed[item], settings)
                    track = to_trajectory(found, short.get(item, RecordingFile()))
                    spoken.append((item, [*observations_by_group(job, track).values()]))
                    if item in short:
                        kept.append(with_predictions(track, found, job.ear))
                elif source.kind != "audio":
                    speech = read_speech(replace(job, ear=None), item, source, None)
                    if speech.has_speaker:
                        spoken.append((item, [*observations_by_group(job, speech.track).values()]))
    return SpeakerProfile(ceiling=settings.ceiling, tracked=tuple(kept)), spoken


def _for_one_input(pooled: SpeakerProfile, item: Item) -> SpeakerProfile:
    """Leave out the other inputs' tracks, which would be sent to a worker with every input."""
    own = (x for x in pooled.tracked if x.metadata.recording.name == item.path)
    return replace(pooled, tracked=tuple(own))


def _pooled_offset(job: Job, spoken: Spoken, pooled: SpeakerProfile) -> tuple[float, ...] | None:
    """Estimate how far the speaker's posture lies from the ear's prediction.

    The ear is slow, so it hears only enough of the inputs to give POOLED_FRAMES voiced frames.
    """
    frames = sum(one.valid().sum() for _, groups in spoken for one in groups)
    count, tracks = ceil(len(spoken) * POOLED_FRAMES / max(frames, 1)), list[Observations]()
    for item, _ in _evenly_chosen(spoken, count):
        with suppress(InputError), item.open() as source:
            groups = observations_by_group(job, read_speech(job, item, source, pooled).track)
            tracks += [one for one in groups.values() if "ear" in one.evidence]
    if not tracks:
        return None
    whole, codebook = Observations.joined(tracks), job.codebook.load()
    return estimate_offset(build_situation(whole, codebook, pooled.speaker, job.inversion))
