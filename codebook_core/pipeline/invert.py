"""invert: from speech to articulation. `invert_one` is the whole method, from top to bottom."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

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
from codebook_core.speakers import Profiles, SpeakerProfile, pick_profile, speaker_contents
from codebook_core.speech.observations import Observations
from codebook_core.synthesis import acoustics, anatomy, merge
from codebook_core.trajectory import Columns, Trajectory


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
    """One input. In a corpus, `pooled` is what was estimated from all its speaker's inputs."""
    with given.open() as source:
        # 1. Read any TextGrid, and look up the speaker if they are known already.
        labels, known = read_labels(given, source, job.reading), job.known_speaker(given, pooled)

        # 2. Track each frame's formants, and have the ear predict its flesh points and gestures.
        track = track_features(job, source, labels, known)

        # 3. Keep the speaker's own frames, and turn any phone labels into gestures.
        speech = apply_labels(track, labels, job.reading, source.name)
        track, groups = speech.track, observations_by_group(job, speech.track)

        # 4. Fit the lengths of the speaker's pharynx and mouth, and if asked, cross-validate k.
        speakers = _fit_speakers(job, track, groups, known, source.name)
        tuning = cross_validate_job(job, groups, known) if job.folds else None
        settings = replace(job.inversion, k=tuning.k) if tuning else job.inversion
        calibration = _usable_calibration(job, track, known, source.name)

        # 5. Minimise the cost, for each track or each speaker's tokens.
        has_ear = "ear" in track.fields and not (job.reading.tokens or calibration)
        solved = {
            name: inverting.invert(
                observations,
                job.codebook.load(),
                settings,
                speaker=speakers[name if job.groups_are_speakers else ""].speaker,
                terms=job.terms,
                flesh=calibrated_flesh(calibration, observations.evidence) if calibration else None,
                offset=known.offset if known and has_ear else None,  # from the ear's answer
            )
            for name, observations in groups.items()
        }
        if has_ear and "" in solved:
            speakers[""] = replace(speakers[""], offset=solved[""].offset)

        # 6. Describe the shapes by their flesh points, constrictions and formants.
        result = _describe(job, track, solved, source.name)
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
    """One speaker for each group of tokens, or else just one, whose key is the empty string."""
    if job.groups_are_speakers:
        return {
            name: pick_profile(job.speakers, name)
            if job.speakers
            else SpeakerProfile(fit_speaker([tokens], job.inversion))
            for name, tokens in groups.items()
        }
    tracks, speaker = list(groups.values()), track.metadata.tier_speaker
    if (
        not (known or speaker)
        and len(tracks) == 1
        and (one := main_voice(tracks[0], job.inversion))
    ):
        tracks = [one]
        warn(
            f"{name}: two people seem to take turns, and the tract is fitted to the one who says "
            "more. Mark their turns in a TextGrid, and give `labels` and `labels_are_speakers`"
        )
    known = known or SpeakerProfile(speaker or fit_speaker(tracks, job.inversion))
    return {"": replace(known, ceiling=track.metadata.ceiling or known.ceiling)}


def _usable_calibration(
    job: Job, track: Trajectory, speaker: SpeakerProfile | None, name: str
) -> Calibration | None:
    """The speaker's calibration, if tracking used it. A table does not say, so that is assumed."""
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
    """The track's rows, each with what its shape implies. A token has one for each solution."""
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
    return track.plus(fields).with_settings(k=first.k, order=first.order, converged=converged)


def shape_fields(job: Job, found: Inversion) -> Columns:
    """The shapes, their fit and uncertainty, and their formants or other features."""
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
    if output and speakers:
        plain = {name: replace(x, calibration=None) for name, x in speakers.items()}
        write_hdf5(output, speaker_contents(plain, provenance))
