"""The invert command: estimate articulation from speech. `invert_one` lists the method's steps."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from codebook_core.codebook.evaluation import errors_at
from codebook_core.corpus.plan import Corpus
from codebook_core.errors import InputError, warn
from codebook_core.files.hdf5 import write_hdf5
from codebook_core.files.sources import Input
from codebook_core.inversion import inverting
from codebook_core.inversion.inverting import Inversion
from codebook_core.inversion.speaker_fit import fit_speaker, main_voice
from codebook_core.options import InvertOptions
from codebook_core.pipeline.command import command, guarded_output, one_input
from codebook_core.pipeline.job import Job, open_job, speech_inputs
from codebook_core.pipeline.labels import read_labels
from codebook_core.pipeline.pooling import corpus_items, run_on_corpus
from codebook_core.pipeline.speech import apply_labels, observations_by_group, track_features
from codebook_core.pipeline.tune_k import cross_validate_job
from codebook_core.provenance import Provenance
from codebook_core.results import Movement
from codebook_core.sensors.calibration import Calibration
from codebook_core.sensors.prediction import calibrated_fields, calibrated_flesh
from codebook_core.speakers import (
    Profiles,
    SpeakerProfile,
    pick_profile,
    recorded_profile,
    speaker_contents,
)
from codebook_core.speech.observations import Observations
from codebook_core.synthesis import acoustics, anatomy, merge
from codebook_core.tract.parameters import LIMIT
from codebook_core.trajectory import CLOSE_FIT, Columns, Trajectory, acoustic_fit

# A fit is poor if fewer than this share of the frames are within CLOSE_FIT. Sentences have 30-90%.
POOR_FIT = 0.1
FAIR_FIT = 0.5  # from this share up, even a coarse codebook has done little harm
TELLING_FRAMES = 50  # the fewest that are judged: a short word may be all nasals and fricatives
WRONG_SIZE = 0.04  # formants that are all too high or too low by this share mean another speaker


@command(InvertOptions)
def invert(
    speech: Any = (),
    rate: float | None = None,
    *,
    time: ArrayLike | None = None,
    options: InvertOptions,
) -> Movement | Corpus:
    """Recover the movement of jaw, tongue, lips and velum from speech, in Maeda's model.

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
    Movement or Corpus
        For each 10 ms frame or each token: `time` in s, `shapes` (rows, 7) in Maeda's standard
        deviations, `additions` (rows, 5), `flesh_points` (rows, 12) and `gaps` (rows, 3) in mm,
        `velum` from 0 to 1, and the fitted `formants` (rows, 3) in Hz. Each column is also there by
        its name, such as `jaw` or `tongue_tip_y`. Several inputs give a Corpus.

    Examples
    --------
    >>> movement = vt.invert(vt.example())
    >>> movement.flesh_points.shape[1]
    12
    >>> len(vt.invert([[270, 2290, 3010], [730, 1090, 2440]], tokens=True))
    2
    """
    with open_job(options) as job:
        inputs = speech_inputs(job, speech, rate, time)
        if not (given := one_input(inputs, options)):  # then they are a corpus
            return _invert_corpus(job, inputs, options)
        given = job.with_textgrid(given)
        read = [*inputs, given.textgrid]
        with guarded_output(options, Movement.formats, read, [options.save_speaker]) as save:
            movement = save(invert_one(job, given))
        named = {name or given.speaker or given.name: x for name, x in movement.speakers.items()}
        provenance = Provenance(job.command, job.settings, movement.provenance.inputs[:1])
        save_speakers(named, provenance, options.save_speaker)
        return movement


def invert_one(job: Job, given: Input, pooled: SpeakerProfile | None = None) -> Movement:
    """Invert one recording, track or table.

    Parameters
    ----------
    job : Job
        The options, with the codebook, ear and speakers that they name.
    given : Input
        The input, with its TextGrid or transcript.
    pooled : SpeakerProfile, optional
        In a corpus, the speaker as estimated from all of their inputs together.

    Returns
    -------
    Movement
        A shape for each frame or token, with its flesh points, formants and uncertainty.
    """
    with given.open() as source:
        # 1. Read any TextGrid, and look up the speaker if they are known already.
        labels, known = read_labels(given, source, job.reading), job.known_speaker(given, pooled)

        # 2. Track each frame's formants, and have the ear predict its flesh points and gestures.
        track = track_features(job, source, labels, known)

        # 3. Keep the speaker's own frames, and turn any phone labels into gestures.
        speech = apply_labels(track, labels, job.reading, source.name)
        track, groups = speech.track, observations_by_group(job, speech.track)

        # 4. Fit the lengths of the speaker's pharynx and mouth, unless they are known or the input
        # records them. With `k` auto, choose k by cross-validation.
        known = known or recorded_profile(track)
        speakers = _fit_speakers(job, track, groups, known, source.name)
        tuning = cross_validate_job(job, groups, known) if job.folds else None
        settings = replace(job.inversion, k=tuning.k) if tuning else job.inversion
        calibration = _usable_calibration(job, track, known, source.name)

        # 5. Minimise the cost, for each track or each speaker's tokens. A speaker's offset is
        # measured from the ear's predictions, so it is only used and kept where those are.
        has_ear = "ear" in track.fields and not (job.reading.tokens or calibration)
        solved = {
            name: inverting.invert(
                observations,
                job.codebook.load(),
                settings,
                speaker=speakers[name if job.groups_are_speakers else ""].speaker,
                terms=job.terms,
                flesh=calibrated_flesh(calibration, observations.evidence) if calibration else None,
                offset=known.offset if known and has_ear else None,
            )
            for name, observations in groups.items()
        }
        if has_ear and "" in solved:
            speakers[""] = replace(speakers[""], offset=solved[""].offset)

        # 6. Add each shape's flesh points, constrictions and formants, and check the fit.
        result = _describe(job, track, solved, source.name)
        _warn_of_poor_fit(job, result, known, source.name)
    if calibration:
        result = result.plus(calibrated_fields(calibration, track.fields, result.fields))
        result = result.with_metadata(placement=calibration.placement.to_settings())
    result = result.with_settings(notes=tuning.notes() if tuning else [])
    return Movement.of(speech.selected_rows(result), speakers if speech.has_speaker else {})


def _fit_speakers(
    job: Job,
    track: Trajectory,
    groups: dict[str, Observations],
    known: SpeakerProfile | None,
    name: str,
) -> Profiles:
    """The speaker of each group of tokens, by name. Any other input has one, under the key ""."""
    if job.groups_are_speakers:
        if job.speakers:
            return {group: pick_profile(job.speakers, group) for group in groups}
        return {
            group: recorded_profile(track.take(rows))
            or SpeakerProfile(fit_speaker([groups[group]], job.inversion))
            for group, rows in track.groups(job.reading.group_by).items()
        }
    tracks = list(groups.values())
    if not known and len(tracks) == 1 and (one := main_voice(tracks[0], job.inversion)):
        tracks = [one]
        warn(
            f"{name}: two people seem to take turns, and the tract is fitted to the one who says "
            "more. Mark their turns in a TextGrid, and give `labels` and `labels_are_speakers`"
        )
    known = known or SpeakerProfile(fit_speaker(tracks, job.inversion))
    return {"": replace(known, ceiling=track.metadata.ceiling or known.ceiling, tracked=())}


def _usable_calibration(
    job: Job, track: Trajectory, speaker: SpeakerProfile | None, name: str
) -> Calibration | None:
    """The speaker's sensor calibration, provided that the track's predictions were made with it.

    A table does not record which calibration made its predictions, so it is trusted.
    """
    if speaker is None or (calibration := speaker.calibration) is None:
        return None
    is_own = track.metadata.calibration in (None, calibration.digest)
    if {"sensors_heard", "ear"} <= track.fields.keys() and is_own and not job.reading.tokens:
        return calibration
    warn(
        f"{name}: only this `speaker`'s size is used, and flesh points are the model's. Their "
        "sensors need the ear, and a recording or a track that was made with the same `speaker`"
    )
    return None


def _describe(job: Job, track: Trajectory, solved: dict[str, Inversion], name: str) -> Trajectory:
    """The track with the columns of its shapes added. A token gets a row for each solution."""
    groups, tokens = track.groups(job.reading.group_by), job.reading.tokens
    parts = []
    for group, one in solved.items():
        rows = groups[group][one.rows]
        rank = np.arange(len(rows)) - np.searchsorted(one.rows, one.rows)
        own = {"token_row": rows + 1, "solution": rank + 1} | shape_fields(job, one)
        if not job.codebook.own_columns:
            own |= anatomy(one.whole_shapes, one.speaker)
        parts.append((rows, own))
    fields = merge(parts)
    weight, is_voiceless = fields["weight"], not track.fields["weight"].any()
    if not weight.any() and not is_voiceless:
        raise InputError("no frame has formants that a mouth could make: are they F1-F3, in Hz?")
    if tokens:
        unfitted = len(set(fields["token_row"][weight == 0].tolist()))
    else:
        unfitted = sum(not weight[rows].any() for rows in groups.values())
    if unfitted and not is_voiceless:
        warn(
            f"{name}: {unfitted} of its {'tokens' if tokens else 'tracks'} have no formants that "
            "this speaker could make; their weight is 0, and their shapes mean little"
        )
    if job.inversion.solutions > 1:
        track = track.take(fields["token_row"] - 1)
    else:
        del fields["solution"]
    if not tokens:
        del fields["token_row"]
    first, converged = next(iter(solved.values())), all(x.converged for x in solved.values())
    track = track.only(track.fields.keys() - {"speaker"})  # a user's own model has none
    return track.plus(fields).with_settings(k=first.k, order=first.order, converged=converged)


def _warn_of_poor_fit(
    job: Job, result: Trajectory, known: SpeakerProfile | None, name: str
) -> None:
    """Warn if the codebook is wrong at most of the shapes, or if few of them make the formants."""
    rows, codebook = result.fields["weight"] > 0, job.codebook.load()
    share: Any = acoustic_fit(result.fields).get("within_0.3_bark")  # None for other features
    if share is not None and share >= FAIR_FIT:
        return
    fit = "" if share is None else f" ({share:.0%} of its rows are within {CLOSE_FIT} Bark)"
    problem = f"{name}: the fit to the sound is poor{fit}. The likely cause is"
    error = 0.0
    # A default codebook is known to be close, and among points the simulation is what is fitted.
    if job.codebook.source and codebook.is_maeda and codebook.method != "dp":
        errors = errors_at(codebook, result.fields["shapes"][rows])
        error = np.ma.median(np.ma.masked_invalid(errors))
    if error > CLOSE_FIT:
        wrong = f"{error:.2f} {codebook.scale.error_units}"
        warn(
            f"{problem} `codebook`, which is itself {wrong} off at these shapes: build a finer one"
        )
    elif share is not None and share < POOR_FIT and rows.sum() >= TELLING_FRAMES:
        warn(f"{problem} {_likely_cause(job, result.fields, known)}")


def _likely_cause(job: Job, fields: Columns, known: SpeakerProfile | None) -> str:
    """The first of the user's choices that could spoil a fit, or else the formants themselves."""
    settings, codebook = job.inversion, job.codebook.load()
    ratio = np.nanmedian((fields["observed"] / fields["formants"])[fields["weight"] > 0])
    is_narrow = codebook.is_maeda and codebook.space.radius[0] < LIMIT
    suspects = {
        "`fix`, which holds parameters that these sounds need": settings.fixed,
        "a low `k`, which prefers stillness to fit": (settings.k or 1) < 1,
        "`priors` or `terms` that outweigh the sound": (settings.priors or 0) > 1 or job.terms,
        "a speaker of another size than this voice's": known and abs(ratio - 1) > WRONG_SIZE,
        "a `codebook` that holds too few shapes": is_narrow or codebook.method == "dp",
    }
    usual = "formants that are noisy or wrongly tracked, or a sound that the model cannot make"
    return next((cause for cause, applies in suspects.items() if applies), usual)


def shape_fields(job: Job, found: Inversion) -> Columns:
    """An Inversion as columns: its shapes, their uncertainty and misfit, and their formants."""
    shape_sd = found.shape_sd.astype(np.float32)
    fields = {"weight": found.weight, "misfit": found.misfit.astype(np.float32)}
    if job.codebook.own_columns:
        fields["formants" if job.features == "formants" else "predicted"] = (
            job.codebook.load().predict(found.shapes)
        )
        return fields | {"parameters": found.shapes, "parameter_sd": shape_sd}
    fields |= {"shapes": found.shapes, "shape_sd": shape_sd, "additions": found.additions}
    fields |= {"velum": found.velum, "voicing": found.voicing, "flesh_margins": found.flesh_margins}
    if np.isfinite(found.consonant_confidence).any():
        fields["consonant_confidence"] = found.consonant_confidence
    return fields | acoustics(found.whole_shapes, found.speaker)


def _invert_corpus(job: Job, inputs: list[Any], options: InvertOptions) -> Corpus:
    """Invert each of several inputs, and save all of their speakers in one file if asked."""
    corpus = run_on_corpus(invert_one, job, corpus_items(job, inputs, options), options)
    speakers = {
        name or one.item.speaker or one.item.name: SpeakerProfile.from_numbers(*numbers)
        for one in corpus.value
        for name, numbers in one.summary.get("speakers", {}).items()
    }
    provenance = Provenance(job.command, job.settings, corpus.sources())
    save_speakers(speakers, provenance, options.save_speaker)
    return corpus


def save_speakers(speakers: Profiles, provenance: Provenance, output: str | None) -> None:
    """Write the speakers to `output`, if one is given, without their sensor calibrations."""
    if output and speakers:
        plain = {name: replace(x, calibration=None) for name, x in speakers.items()}
        write_hdf5(output, speaker_contents(plain, provenance))
