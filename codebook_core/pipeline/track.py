"""track: measure a recording, so that later stages can be run again without its audio."""

from typing import Any

from codebook_core.corpus.plan import Corpus
from codebook_core.errors import InputError, warn
from codebook_core.files.sources import RECORDING_FORMATS, Input
from codebook_core.options import TrackOptions
from codebook_core.pipeline.command import command, guarded_output, one_input
from codebook_core.pipeline.job import Job, open_job, speech_inputs
from codebook_core.pipeline.pooling import corpus_items, run_on_corpus
from codebook_core.pipeline.speech import read_speech
from codebook_core.results import Movement
from codebook_core.speakers import SpeakerProfile


@command(TrackOptions)
def track(
    speech: Any = (), rate: float | None = None, *, options: TrackOptions
) -> Movement | Corpus:
    """Measure formants or cepstra in a recording, with an observation weight for each frame.

    Parameters
    ----------
    speech : File | Sequence[File] | ArrayLike | tuple[ndarray, float]
        A recording, a folder or a list of recordings, or samples with their `rate`. Samples are
        (samples,) or (samples, channels), as floats of full scale 1 or as signed integers.
    rate : float, optional
        The samples' rate, in Hz.
    {options}

    Returns
    -------
    Movement or Corpus
        For each 10 ms frame: `time` in s, `observed` (frames, 3) in Hz, `weight` from 0 to 1,
        `pitch` in Hz, `loudness` in dB, and the ear's predictions. Several inputs give a Corpus.

    Examples
    --------
    >>> vt.track(vt.example(), ear="none").observed.shape[1]
    3
    """
    with open_job(options) as job:
        inputs = speech_inputs(job, speech, rate)
        if not (given := one_input(inputs, options)):
            return run_on_corpus(track_one, job, corpus_items(job, inputs, options), options)
        given = job.with_textgrid(given)
        with guarded_output(options, Movement.formats, [*inputs, given.textgrid]) as save:
            return save(track_one(job, given))


def track_one(job: Job, given: Input, pooled: SpeakerProfile | None = None) -> Movement:
    """Track one input. In a corpus, `pooled` was estimated from all its speaker's inputs."""
    with given.open() as source:
        if source.kind != "audio":
            raise InputError(f"a recording is needed: {RECORDING_FORMATS}")
        speech = read_speech(job, given, source, job.known_speaker(given, pooled))
    if not speech.track.fields["weight"].any():
        warn(f"{source.name}: no frame is voiced, so every weight is 0")
    # The speaker's other frames are kept as context, since an inversion will need them all.
    return Movement.of(speech.track.keeping(speech.is_wanted))
