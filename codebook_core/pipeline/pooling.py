"""Speech as a corpus: each input is run by itself, once its pool's speaker has been estimated."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np

from codebook_core.corpus.plan import Corpus, Item, find_items
from codebook_core.corpus.running import run_corpus
from codebook_core.errors import InputError
from codebook_core.files.sources import AUDIO_SUFFIXES, Input
from codebook_core.inversion.cross_validation import fold_speakers
from codebook_core.inversion.speaker_fit import fit_speaker
from codebook_core.options import InputOptions, TrackOptions
from codebook_core.pipeline.job import Job
from codebook_core.pipeline.labels import corpus_alphabet, read_labels
from codebook_core.pipeline.speech import observations_by_group, read_speech
from codebook_core.results import Result
from codebook_core.speakers import SpeakerProfile
from codebook_core.speech.observations import Observations
from codebook_core.tract.speaker import REFERENCE

POOL_SAMPLE = 24  # inputs, evenly chosen, that a pooled speaker is fitted to

Stage = Callable[[Job, Input, SpeakerProfile | None], Result]


def corpus_items(job: Job, inputs: list[Any], options: TrackOptions) -> list[Item]:
    found = find_items(inputs, lists=options.list, glob=options.glob, skip=options.output)
    return job.with_labels(found)


def run_on_corpus(stage: Stage, job: Job, items: list[Item], options: TrackOptions) -> Corpus:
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
        prepare=partial(_load_models, job, items),
    )


def _load_models(job: Job, items: Sequence[Input]) -> None:
    """Once, and not in every worker. A missing model stops the run, and not each input."""
    if job.ear and {Path(x.path).suffix.lower() for x in items} & {*AUDIO_SUFFIXES, ".mat"}:
        job.ear.weights()
    if job.codebook.digest:
        job.codebook.load()


def pooled_speaker(job: Job, items: Sequence[Input]) -> SpeakerProfile:
    """One ceiling and one anatomy for a speaker's inputs. Bad ones are reported in their turn."""
    places = np.unique(np.linspace(0, len(items) - 1, POOL_SAMPLE).round().astype(int))
    sample, tracks = [items[place] for place in places], list[Observations]()
    if job.reading.given("text", "transcripts"):  # which need the ear, and do not change a speaker
        sample = [replace(item, textgrid=None) for item in sample]
        job = replace(job, reading=InputOptions(track=job.reading.track))
    with catch_warnings(action="ignore"):
        pooled = SpeakerProfile(REFERENCE, _shared_ceiling(sample, job.reading))
        if job.speakers:
            return pooled
        for item in sample:
            with suppress(InputError), item.open() as source:
                speech = read_speech(replace(job, ear=None), item, source, pooled)
                if speech.has_speaker:
                    tracks += observations_by_group(job, speech.track).values()
    if not tracks:
        rest = [item for n, item in enumerate(items) if n not in places]
        return pooled_speaker(job, rest) if rest else SpeakerProfile(REFERENCE)
    by_fold = (
        fold_speakers(tracks, job.folds, job.codebook.load(), job.inversion) if job.folds else ()
    )
    return SpeakerProfile(fit_speaker(tracks, job.inversion), pooled.ceiling, tuple(by_fold))


def _shared_ceiling(items: Sequence[Input], options: InputOptions) -> float | None:
    from codebook_core.files.audio import open_recording
    from codebook_core.speech.tracking import PRE_ANALYSES, pooled_ceiling

    def pre_analyses() -> Iterator[Any]:
        for item in items:
            with suppress(InputError), item.open() as source:
                labels = read_labels(item, source, options)
                if source.kind == "audio" and labels.has_speaker:
                    with open_recording(source) as recording:
                        yield PRE_ANALYSES.get(
                            source.sha256, recording, options.track, labels.spoken
                        )

    return pooled_ceiling(pre_analyses(), len(items), options.track)
