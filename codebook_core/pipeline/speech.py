"""Read any input of speech as frames: observed features, the ear's predictions, and labels."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from codebook_core.ear.phone_classes import heard_phones
from codebook_core.ear.readout import SpeakerReadout, predict
from codebook_core.ear.settings import EAR_FIELDS, TINY, encoder_of
from codebook_core.errors import InputError, warn
from codebook_core.files.audio import open_recording
from codebook_core.files.origins import described_input, recording_file
from codebook_core.files.sources import Input, Source
from codebook_core.files.table_contents import read_observations, read_own_features
from codebook_core.inversion.inverting import check_observations
from codebook_core.options import InputOptions
from codebook_core.pipeline.job import EarChoice, Job
from codebook_core.pipeline.labels import Labels, checked_groups, read_labels, with_gestures
from codebook_core.provenance import Provenance
from codebook_core.sensors.calibration import Calibration
from codebook_core.sensors.prediction import speaker_readout, voiced_cepstra
from codebook_core.speakers import SpeakerProfile
from codebook_core.speech.observations import Observations
from codebook_core.trajectory import PREDICTIONS, Metadata, RecordingFile, Trajectory

if TYPE_CHECKING:
    from codebook_core.speech.tracking import Track

CONTEXT_REACH = 0.3  # s: enough for a gesture that peaks in a chosen interval to begin and end
# The fields that may hold the observed features.
OBSERVED = ("observed", "cepstrum_observed", "features_observed")
# The other fields that the cost reads.
EVIDENCE = (
    *(x for x in PREDICTIONS if x != "ear_phones"),
    *("pitch", "loudness", "voicing", "consonant_confidence"),
)


@dataclass(frozen=True)
class Speech:
    """All the frames that a speaker said in one input, and which of them go into the result."""

    track: Trajectory
    is_wanted: np.ndarray
    has_speaker: bool = True  # False if the tier has none of their intervals

    def selected_rows(self, rows: Trajectory) -> Trajectory:
        """Keep the wanted ones among rows that were made from `track`."""
        made_from = rows.fields.get("token_row", np.arange(1, len(rows) + 1)) - 1
        is_wanted, intervals = self.is_wanted[made_from], rows.metadata.intervals
        if not intervals or not rows.is_track:
            return rows.take(np.flatnonzero(is_wanted))
        # Values at an interval's edge, or in one too short for a frame, need the frames round it.
        time = rows.fields["time"]
        # The last interval that starts within reach of each frame. Where none does, it is -1.
        last = np.searchsorted(intervals.start, time + CONTEXT_REACH) - 1
        is_near = time - CONTEXT_REACH < np.append(intervals.end, -np.inf)[last]
        return rows.keeping(is_wanted, is_near)


def track_features(
    job: Job, source: Source, labels: Labels, speaker: SpeakerProfile | None
) -> Trajectory:
    """Return each frame's formants or other features, with its observation weight.

    A recording is analysed, and the ear adds its predictions. A table or a file from `track` is
    read as it is stored.
    """
    options, own_columns = job.reading, job.codebook.own_columns
    source = source.with_columns(options.table.column)
    if "predicted" in own_columns:
        track = read_own_features(source, own_columns["predicted"], tokens=options.tokens)
    elif source.kind == "audio":
        track = _track_recording(job, source, labels, speaker)
    else:
        for name in options.track.given("ceiling", "channel", "pitch_floor", "pitch_ceiling"):
            warn(f"{source.name}: it is not a recording, so `{name}` does nothing")
        track = read_observations(source, tokens=options.tokens, constants=options.track.tracking)
        track = _with_stored_predictions(track, job.ear)
        if "gestures" not in track.fields:  # then it was an earlier inversion's answer
            track = track.only(track.fields.keys() - {"consonant_confidence"})
    inputs = [described_input(source, track), *labels.described]
    settings = job.settings | {"language": labels.language or options.language}
    provenance = Provenance(job.command, settings, inputs)
    is_cut = options.labels or track.metadata.label_pattern
    track = track.passed_on(provenance.without_text() if is_cut else provenance)
    return track.with_metadata(
        group_by=options.group_by, label_pattern=options.labels, own_columns=own_columns
    )


def _track_recording(
    job: Job, source: Source, labels: Labels, speaker: SpeakerProfile | None
) -> Trajectory:
    from codebook_core.speech.tracking import track  # Praat loads only for recordings

    speaker = speaker or SpeakerProfile()
    with open_recording(source) as recording:
        file = recording_file(source, recording.duration)
        known = [x for x in speaker.tracked if x.metadata.recording == file]
        if known and not labels.spoken:
            trajectory = known[0]
        else:
            if job.ear:
                job.ear.weights()  # if they are missing, that is said before any work
            found = track(
                recording, job.reading.track, labels.spoken, speaker_ceiling=speaker.ceiling
            )
            trajectory = to_trajectory(found, file)
            trajectory = with_predictions(trajectory, found, job.ear, speaker.calibration)
    if "ear_phones" in trajectory.fields and not labels.pronunciation:  # aligning gives its own
        heard = heard_phones(trajectory.fields["ear_phones"])
        trajectory = replace(trajectory, text={"heard": heard})
    labels.check_duration(source, recording.duration)
    return trajectory


def to_trajectory(found: "Track", recording: RecordingFile) -> Trajectory:
    """Put the analysis of a recording into the fields that a file stores."""
    observations = found.observations
    assert observations.time is not None and observations.sibilance is not None
    fields = {
        "time": observations.time,
        "observed" if observations.band is None else "cepstrum_observed": observations.values,
        "weight": observations.weight,
        "pitch": found.pitch,
        "loudness": found.loudness.astype(np.float32),
        "voicing": found.voicing.astype(np.float32),
        "sibilance": observations.sibilance.astype(np.float32),
    }
    if observations.band is not None:
        fields["cepstrum_band"] = np.full(len(observations), observations.band)
    metadata = Metadata(recording, found.estimates.channel + 1, found.estimates.ceiling)
    return Trajectory(fields, metadata=metadata).with_settings(analysis=found.settings)


def with_predictions(
    track: Trajectory, sound: "Track", ear: EarChoice | None, calibration: Calibration | None = None
) -> Trajectory:
    """Add any ear's predictions for each frame: flesh points, gestures and phones."""
    if not ear:
        return track
    readout, channel = calibrated_readout(ear, calibration), sound.estimates.channel
    if calibration and calibration.voice:
        cepstra = voiced_cepstra(sound.recording, channel, track.fields)
        calibration.voice.check(track.metadata.recording.name, cepstra)
    fields = predict(ear.weights(), ear.layers(), sound.recording, channel, track.fields, readout)
    return with_ear_record(track.plus(fields), ear, calibration)


def calibrated_readout(ear: EarChoice, calibration: Calibration | None) -> SpeakerReadout | None:
    """Return the function that predicts a calibrated speaker's sensors, if there is one."""
    if not calibration:
        return None
    if encoder_of(ear.layers()) != TINY:
        raise InputError("a calibrated `speaker` reads the default ear's encoder: leave out `ear`")
    return partial(speaker_readout, calibration)


def with_ear_record(
    track: Trajectory, ear: EarChoice, calibration: Calibration | None
) -> Trajectory:
    """Record which ear and which calibration made the track's predictions."""
    name, digest, model = ear.source.name, ear.source.sha256, encoder_of(ear.layers()).model
    track = track.with_settings(ear={"name": name, "sha256": digest, "model": model})
    return track.with_metadata(ear=digest, calibration=calibration and calibration.digest)


def _with_stored_predictions(track: Trajectory, ear: EarChoice | None) -> Trajectory:
    """Keep a stored track's predictions if they are this ear's, or drop them for no ear.

    They cannot be made again without the audio, so another ear is refused.
    """
    if ear is None:
        kept = track.only(track.fields.keys() - EAR_FIELDS)
        if "ear" in track.fields:
            kept = replace(kept, text={x: y for x, y in kept.text.items() if x != "heard"})
        return kept.with_settings(ear=None).with_metadata(ear=None)
    if ear.source.name != "default" and track.metadata.ear != ear.source.sha256:
        raise InputError(
            "it is no recording, so this `ear` cannot analyse it: give the ear to track"
        )
    if "ear" in track.fields and not track.metadata.ear:  # a table does not say which ear
        return track.with_settings(ear={"name": "unknown", "sha256": "unknown"})
    return track


def apply_labels(track: Trajectory, labels: Labels, options: InputOptions, name: str) -> Speech:
    """Keep the speaker's own frames, label them, and add the gestures of any phones.

    A text is first aligned with the sound, and then serves as a tier of phones.
    """
    track, is_wanted = track.with_context()
    if labels.pronunciation:
        from codebook_core.pipeline.text import aligned  # loads scipy.optimize

        track, labels = aligned(track, labels, options, name)
    if labels.tier and labels.chooses_frames:
        time = track.need("time", "a TextGrid")
        is_wanted &= labels.tier.chosen(options.labels, name).index_of(time) >= 0
        if labels.spoken:
            inside = np.flatnonzero(labels.spoken.containing(time) >= 0)
            track, is_wanted = track.take(inside), is_wanted[inside]
    if labels.tier and labels.annotation is not None:
        track = track.with_labels(labels.tier, labels.annotation)
    if labels.phones and len(track):
        track = with_gestures(track, labels.phones, options)
    return Speech(track, is_wanted, labels.has_speaker)


def read_speech(job: Job, given: Input, source: Source, speaker: SpeakerProfile | None) -> Speech:
    """Run the first three steps of `invert_one`, for the commands that go on differently."""
    labels = read_labels(given, source, job.reading)
    track = track_features(job, source, labels, speaker)
    return apply_labels(track, labels, job.reading, source.name)


def to_observations(
    trajectory: Trajectory, features: str = "formants", *, tokens: bool = False
) -> Observations:
    """Return a trajectory's rows as the inversion takes them.

    `features` is used only for a user's own model, and names its features.
    """
    fields = trajectory.fields
    name = next(name for name in OBSERVED if name in fields)
    features = {"observed": "formants", "cepstrum_observed": "cepstrum"}.get(name, features)
    band = float(fields["cepstrum_band"][0]) if "cepstrum_band" in fields else None
    if not tokens and "time" not in fields:
        raise InputError(
            "it has no time column: pass `tokens` if its rows are separate vowels, "
            "or name one with `column`, as in time=HEADER"
        )
    time = None if tokens else fields["time"].astype(float)
    values, weight = fields[name].astype(float), fields["weight"].astype(float)
    evidence = {name: np.asarray(fields[name], np.float32) for name in EVIDENCE if name in fields}
    if "pitch" in evidence:
        evidence["pitch"] = np.nan_to_num(evidence["pitch"])  # unvoiced, which is not unknown
    if tokens:
        evidence = {name: x for name, x in evidence.items() if name not in PREDICTIONS}
    return Observations(time, values, weight, features, band, fields.get("sibilance"), evidence)


def observations_by_group(job: Job, track: Trajectory) -> dict[str, Observations]:
    """Return the checked observations of each track, or of each speaker's tokens."""
    whole = to_observations(track, job.features, tokens=job.reading.tokens)
    check_observations(whole, job.features)
    groups = checked_groups(track, job.reading)
    return {name: whole.take(rows) if len(groups) > 1 else whole for name, rows in groups.items()}
