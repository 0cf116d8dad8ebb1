"""Any input of speech as a trajectory of observations, with its labels."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from codebook_core.corpus.plan import Item
from codebook_core.errors import InputError, warn
from codebook_core.files.annotations import SETTING, Annotation, stored_annotation
from codebook_core.files.hdf5 import TEXT, Record
from codebook_core.files.sources import Source, open_source
from codebook_core.files.table_contents import read_observations, read_own_features
from codebook_core.files.tables.numbers import format_time
from codebook_core.files.trajectories import Trajectory, with_text
from codebook_core.inversion.sensors.calibration import Calibration
from codebook_core.pipeline.options import InputOptions, LabelOptions
from codebook_core.pipeline.sensors.calibrated import hear_sensors
from codebook_core.pipeline.speech.ears import EarChoice, as_heard_by
from codebook_core.speech.intervals import Intervals
from codebook_core.speech.observations import Observations
from codebook_core.speech.settings import TrackSettings
from codebook_core.tract.speaker import SCALE_LIMITS, Speaker

KEPT_SETTINGS = (
    "analysis",
    "recording",
    "speaker_of_tier",
    "phone_labels",
    "ear",
    "calibration",
    SETTING,
)
# The field that holds each kind of features; a user's model names its own.
OBSERVED = {"observed": "formants", "cepstrum_observed": "cepstrum", "features_observed": None}
EVIDENCE = ("gestures", "ear", "sensors_heard", "pitch", "loudness", "voicing")
SHORTEST_STEP = 1e-5  # s
LONGEST_USUAL_STEP = 0.9  # s: rows further apart than this are not a track in seconds
CONTEXT_REACH = 0.3  # s: enough for a gesture that peaks in a chosen interval to begin and end


@dataclass(frozen=True)
class Speech:
    """All that a speaker said in one input, and which of its rows are wanted."""

    heard: Trajectory
    chosen: np.ndarray  # of bool
    is_speakers: bool = True  # False if the tier has none of their intervals

    def choose(self, rows: Trajectory) -> Trajectory:
        """The wanted ones among rows that were made from `heard`."""
        made_from = rows.fields.get("token_row", np.arange(1, len(rows) + 1)) - 1
        wanted = self.chosen[made_from]
        chosen, annotation = rows.take(np.flatnonzero(wanted)), stored_annotation(rows.record)
        if not annotation or not rows.is_track:
            return chosen
        # Values at an interval's edge, or in one too short for a frame, need the frames round it.
        time = rows.fields["time"]
        last = np.searchsorted(annotation.start, time + CONTEXT_REACH) - 1
        is_near = time - CONTEXT_REACH < np.append(annotation.end, -np.inf)[last]
        near = rows.take(np.flatnonzero(is_near & ~wanted))
        return replace(chosen, context=near.fields if len(near) else {})


def read_speech(
    source: Source,
    options: InputOptions,
    textgrid: Path | None = None,
    ceiling: float | None = None,
    own_columns: Mapping[str, Sequence[str]] = {},
    ear: EarChoice | None = None,
    calibration: Calibration | None = None,
) -> Speech:
    """Track a recording, or read its features. With a TextGrid, only in its tier's intervals.

    `ceiling` is the speaker's, and gives way to the user's. `own_columns` are a user's model's.
    """
    source = source.with_columns(options.table.column)
    inputs, tier, spoken, phones, annotation = [source.describe()], None, None, None, None
    if textgrid:
        with open_source(textgrid) as grid:
            inputs.append(grid.describe())
            if options.phones:
                from codebook_core.pipeline.speech import phone_tiers  # its libraries load only for this

                phones = phone_tiers.read_phone_tier(grid, options)
            tier, spoken, annotation = _chosen_tier(grid, options)
    if "predicted" in own_columns:
        heard = read_own_features(source, own_columns["predicted"], tokens=options.tokens)
    elif source.kind == "audio":
        settings = options.track.changed(ceiling=options.track.ceiling or ceiling)
        heard = _track(source, settings, spoken, ear, calibration)
        duration = heard.record.settings["recording"]["duration_s"]
        if tier:
            _check_duration(source, duration, tier, spoken)
        elif phones:
            _check_duration(source, duration, phones.intervals, phones.intervals.matching(None))
    else:
        for name in options.track.given("ceiling", "channel", "pitch_floor", "pitch_ceiling"):
            warn(f"{source.name}: it is not a recording, so `{name}` does nothing")
        heard = read_observations(source, tokens=options.tokens, tuned=options.track.tracking)
        heard = as_heard_by(heard, ear)
        if heard.record.command or heard.record.inputs:
            inputs[0]["made_by"] = {"command": heard.record.command, "inputs": heard.record.inputs}
    record = Record("", kept_settings(heard.record), _without_paths(inputs))
    heard, chosen = replace(heard, record=record).with_context()
    if tier:
        time = heard.need("time", "a TextGrid")
        chosen &= choose_intervals(source, tier, options.labels).index_of(time) >= 0
        if spoken:
            inside = np.flatnonzero(spoken.containing(time) >= 0)
            heard, chosen = heard.take(inside), chosen[inside]
        heard = with_labels(heard, tier)
    if phones and len(heard):
        heard.need("time", "a TextGrid")
        groups = list(split_groups(heard, options).values())
        heard = phone_tiers.with_gestures(heard, phones, groups, options)
        if not tier:
            heard, annotation = with_labels(heard, phones.intervals), phones.annotation
    if annotation is not None:
        heard = with_annotation(heard, annotation)
    return Speech(heard, chosen, not tier or bool(spoken))


def kept_settings(record: Record) -> dict[str, Any]:
    """What every later stage keeps of an earlier one's settings."""
    return _without_paths({key: x for key, x in record.settings.items() if key in KEPT_SETTINGS})


def _without_paths(part: Any) -> Any:
    """Format 1 recorded absolute paths, which must not spread to new files."""
    if isinstance(part, dict):
        return {key: _without_paths(x) for key, x in part.items() if key != "path"}
    return [_without_paths(x) for x in part] if isinstance(part, list) else part


def read_textgrid(
    textgrid: str | Path | Source, options: LabelOptions, labels_are_speakers: bool = False
) -> tuple[Intervals, Intervals | None, Annotation]:
    """The tier, the intervals in which the speaker speaks if any, and the chosen ones."""
    from codebook_core.files.praat.annotating import annotate
    from codebook_core.files.praat.textgrids import read_tiers
    from codebook_core.files.praat.tiers import choose_tier, to_intervals

    with open_source(textgrid) as source:
        tiers = read_tiers(source)
        listed = choose_tier(tiers, options.tier, source.name)
        tier = to_intervals(listed, source.name)
        spoken = chosen = tier.matching(options.labels)
        if not options.labels and not chosen:
            raise InputError("the tier has no labels")
        if not labels_are_speakers:
            labelled = np.strings.strip(tier.labels) != ""
            spoken = tier.take(labelled | np.isin(tier.numbers, chosen.numbers))
        return tier, spoken or None, annotate(tiers, listed, tier, options.labels, options.words)


def _chosen_tier(
    textgrid: Path | Source | None, options: InputOptions
) -> tuple[Intervals | None, Intervals | None, Annotation | None]:
    """What `read_textgrid` gives of the tier that chooses frames, if any does."""
    if not textgrid or not options.chooses_intervals:
        return None, None, None
    tier = options.tier or (None if options.phones == "auto" else options.phones)
    labelling = LabelOptions(None, tier, options.labels, options.words)
    return read_textgrid(textgrid, labelling, options.labels_are_speakers)


def choose_intervals(source: Source, tier: Intervals, labels: str | None) -> Intervals:
    if not (chosen := tier.matching(labels)):
        warn(
            f"{source.name}: no label matches '{labels}', so the result is empty; "
            f"the tier has: {tier.list_labels()}"
        )
    return chosen


def speaker_of_tier(heard: Trajectory) -> Speaker | None:
    """Format 1 tracks keep no context, but only the speaker that was fitted to it."""
    match heard.record.settings.get("speaker_of_tier"):
        case [float(pharynx), float(mouth)] if all(
            SCALE_LIMITS[0] <= x <= SCALE_LIMITS[1] for x in (pharynx, mouth)
        ):
            return Speaker(pharynx, mouth)
    return None


def with_labels(trajectory: Trajectory, tier: Intervals) -> Trajectory:
    """Each row with its interval's label, number and times, which are empty outside the tier."""
    index = tier.index_of(trajectory.need("time", "a TextGrid"))
    columns = {
        "label": tier.labels,
        "interval": tier.numbers.astype(TEXT),
        "interval_start": np.array([format_time(t) for t in tier.starts], TEXT),
        "interval_end": np.array([format_time(t) for t in tier.ends], TEXT),
    }
    labels = {name: np.append(x, np.array([""], TEXT))[index] for name, x in columns.items()}
    return replace(trajectory, text=with_text(labels, trajectory.text))


def with_annotation(trajectory: Trajectory, annotation: Annotation) -> Trajectory:
    """In its record, less what an earlier stage left out."""
    if (earlier := stored_annotation(trajectory.record)) is not None:
        annotation = annotation.within(earlier)
    settings = trajectory.record.settings | annotation.to_settings()
    return replace(trajectory, record=replace(trajectory.record, settings=settings))


def shared_ceiling(items: Sequence[Item], options: InputOptions) -> float | None:
    """One formant ceiling for a speaker's recordings."""
    from codebook_core.files.audio import open_recording
    from codebook_core.speech.tracking import pooled_ceiling, survey

    def surveys() -> Iterator[Any]:
        for item in items:
            with suppress(InputError), item.open() as source:  # it is reported in its own turn
                tier, spoken, _ = _chosen_tier(item.textgrid, options)
                if source.kind == "audio" and (spoken or not tier):
                    with open_recording(source) as recording:
                        yield survey(recording, options.track, spoken)

    return pooled_ceiling(surveys(), len(items), options.track)


def to_observations(trajectory: Trajectory, *, tokens: bool = False) -> Observations:
    fields = trajectory.fields
    name = next(name for name in OBSERVED if name in fields)
    features = OBSERVED[name] or trajectory.record.settings["features"]
    band = float(fields["cepstrum_band"][0]) if "cepstrum_band" in fields else None
    if not tokens and "time" not in fields:
        raise InputError(
            "it has no time column: pass `tokens` if its rows are separate vowels, "
            "or name one with `column`, as in time=HEADER"
        )
    time = None if tokens else fields["time"].astype(float)
    values, weight = fields[name].astype(float), fields["weight"].astype(float)
    evidence = {name: fields[name].astype(np.float32) for name in EVIDENCE if name in fields}
    if "pitch" in evidence:
        evidence["pitch"] = np.nan_to_num(evidence["pitch"])  # unvoiced, which is not unknown
    if tokens:
        evidence = {name: x for name, x in evidence.items() if name not in ("gestures", "ear")}
    return Observations(time, values, weight, features, band, fields.get("sibilance"), evidence)


def split_groups(trajectory: Trajectory, options: InputOptions) -> dict[str, np.ndarray]:
    """The rows of each speaker's tokens, or of each track, by the name in the `group_by` column."""
    groups = {"": np.arange(len(trajectory))}
    if options.group_by:
        column = trajectory.text_column(options.group_by)
        if column is None:
            others = ", ".join(trajectory.text) or "none"
            raise InputError(
                f"it has no column '{options.group_by}' to group by; its other columns: {others}"
            )
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(column.tolist()):
            rows.setdefault(name, []).append(row)
        groups = {name: np.array(members) for name, members in rows.items()}
    if not options.tokens:
        for members in groups.values():
            _check_time(trajectory.fields["time"][members], members)
    return groups


def _check_time(time: np.ndarray, rows: np.ndarray) -> None:
    if np.isnan(time).any():
        raise InputError(f"row {rows[np.isnan(time).argmax()] + 1} has no time")
    steps = np.diff(time)
    if (steps < SHORTEST_STEP).any():
        at = int((steps < SHORTEST_STEP).argmax()) + 1
        raise InputError(
            f"time restarts or repeats at row {rows[at] + 1} "
            f"({time[at - 1]:.13g} s, then {time[at]:.13g} s): "
            "split the tracks with `group_by`, or pass `tokens` if each row is one vowel"
        )
    if len(steps) > 1 and np.percentile(steps, 10) > LONGEST_USUAL_STEP:
        raise InputError(
            f"its rows are about {np.median(steps):g} s apart: name the column time_ms if it is in "
            "milliseconds, or pass `tokens` if each row is one vowel"
        )


def _check_duration(
    source: Source, duration: float, tier: Intervals, labelled: Intervals | None
) -> None:
    from codebook_core.files.audio import clock_mismatch

    if cause := clock_mismatch(source, duration, float(tier.ends[-1])):
        warn(cause)
    elif labelled and labelled.ends[-1] > duration + 0.25:
        warn(
            f"{source.name}: it lasts {duration:.2f} s, and the TextGrid's labels go on to "
            f"{labelled.ends[-1]:.2f} s: do they belong together?"
        )


def _track(
    source: Source,
    settings: TrackSettings,
    intervals: Intervals | None,
    ear: EarChoice | None,
    calibration: Calibration | None,
) -> Trajectory:
    # Praat loads only for recordings.
    from codebook_core.files.audio import open_recording
    from codebook_core.speech.tracking import track

    with open_recording(source) as recording:
        if ear:
            ear.weights()  # if they are missing, that is said before any work
        found = track(recording, settings, intervals)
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
        if ear:
            sound = (found.recording, found.channel, fields)
            fields["ear"] = ear.hear(*sound)
            if calibration:
                fields["sensors_heard"] = hear_sensors(calibration, ear.weights(), *sound)
    if observations.band is not None:
        fields["cepstrum_band"] = np.full(len(observations), observations.band)
    about = source.describe() | {"duration_s": recording.samples / recording.rate}
    made = {"analysis": found.settings, "recording": about, "ear": ear and ear.describe()}
    more = {"calibration": calibration.digest} if ear and calibration else {}
    return Trajectory(fields, {}, Record("", made | more))
