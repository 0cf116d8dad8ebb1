"""The tune-k command: the second paper's cross-validation of k, over one input or many."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from codebook_core.errors import InputError
from codebook_core.files.sources import Input, paths_of
from codebook_core.inversion.cross_validation import cross_validate
from codebook_core.inversion.tuning import Tuning
from codebook_core.options import TuneOptions
from codebook_core.pipeline.command import command, guarded_output, one_input
from codebook_core.pipeline.job import Job, open_job, speech_inputs
from codebook_core.pipeline.pooling import corpus_items, run_on_corpus
from codebook_core.pipeline.speech import observations_by_group, read_speech
from codebook_core.provenance import Provenance
from codebook_core.results import CrossValidationResult
from codebook_core.speakers import SpeakerProfile, recorded_profile
from codebook_core.speech.observations import Observations
from codebook_core.trajectory import acoustic_fit


@command(TuneOptions)
def tune_k(
    speech: Any = (),
    rate: float | None = None,
    *,
    time: ArrayLike | None = None,
    options: TuneOptions,
) -> CrossValidationResult:
    """Cross-validate k, the weight of acoustic fit against smooth movement.

    Each fold hides some frames, inverts the rest, and scores its prediction of the hidden ones.

    Parameters
    ----------
    speech : File | Sequence[File] | Table | Movement | ArrayLike | tuple[ndarray, float]
        A recording, a table of formants in Hz, a Praat Formant file or a result of `track`; a
        folder or a list of those files; samples, (samples,) or (samples, channels), with `rate`;
        or formants (rows, 2 or 3) in Hz, with `time` or `tokens`.
    rate : float, optional
        The samples' rate, in Hz.
    time : ArrayLike, optional
        The time of each row of formants, (rows,), in s.
    {options}

    Returns
    -------
    CrossValidationResult
        For each value in `k_grid`, the `training_error` and `validation_error` of a frame, in
        Bark². `k_minimum` has the least validation error, and the chosen `k` is lower if the curve
        is level there. Several inputs give one result. `invert` takes it as `k`.

    Examples
    --------
    >>> curves = vt.tune_k(vt.example(), k_grid=[0.1, 1], folds=2)
    >>> curves.validation_error.shape
    (2,)
    """
    if not options.inversion.priors:  # state the paper's order, so that provenance records it
        options = options.changed(order=options.inversion.order or 1)
    with open_job(options) as job:
        inputs = speech_inputs(job, speech, rate, time)
        no_output = replace(options, output=None)  # the curves serve all the inputs together
        if given := one_input(inputs, no_output):
            given = job.with_textgrid(given)
            with guarded_output(
                options, CrossValidationResult.formats, [*inputs, given.textgrid]
            ) as save:
                curves = tune_one(job, given)
                each = [{"input": Path(given.path).name, "k": curves.value.k, "error": None}]
                provenance = replace(curves.provenance, settings=job.settings)
                return save(replace(curves, provenance=provenance, inputs=each))
        items = corpus_items(job, inputs, no_output)
        with guarded_output(options, CrossValidationResult.formats, paths_of(items)) as save:
            corpus = run_on_corpus(tune_one, job, items, no_output)
            if not corpus.results:
                raise InputError("no input could be used, so there is nothing to tune")
            tuning = Tuning.pooled([one.result.value for one in corpus.value if not one.error])
            provenance = Provenance(job.command, job.settings, corpus.sources())
            rows = corpus.stored_rows()
            each = [{"input": x["input"], "k": x["k"], "error": x["error"] or None} for x in rows]
            return save(CrossValidationResult(tuning, provenance, each))


def tune_one(job: Job, given: Input, pooled: SpeakerProfile | None = None) -> CrossValidationResult:
    """Cross-validate one input. In a corpus, `pooled` is its speaker, fitted to all theirs."""
    with given.open() as source:
        speaker = job.known_speaker(given, pooled)
        speech = read_speech(job, given, source, speaker)
        if not speech.has_speaker:
            raise InputError("no label matches, so there is nothing to tune")
        speaker = speaker or recorded_profile(speech.track)
        tuning = cross_validate_job(job, observations_by_group(job, speech.track), speaker)
    fit = acoustic_fit(speech.track.fields)
    return CrossValidationResult(tuning, speech.track.provenance, fit=fit)


def cross_validate_job(
    job: Job, tracks: dict[str, Observations], known: SpeakerProfile | None
) -> Tuning:
    """Cross-validate with a job's options. With no `known` speaker, each fold fits its own."""
    return cross_validate(
        list(tracks.values()),
        job.codebook.load(),
        job.inversion,
        speakers=(known.by_fold or (known.speaker,) * job.folds) if known else None,
        folds=job.folds,
        k_grid=job.k_grid,
        terms=job.terms,
    )
