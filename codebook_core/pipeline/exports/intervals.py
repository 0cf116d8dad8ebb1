"""Which labelled intervals a trajectory has: by its record, a TextGrid, or its rows."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from codebook_core.errors import InputError, warn
from codebook_core.files.annotations import Annotation, stored_annotation
from codebook_core.files.sources import Source
from codebook_core.files.tables.numbers import NotANumber, parse_numbers
from codebook_core.files.trajectories import Trajectory
from codebook_core.pipeline.exports.tracks import BREAK, REACH, Track, nearest
from codebook_core.pipeline.options import LabelOptions
from codebook_core.pipeline.speech.labels import (
    choose_intervals,
    read_textgrid,
    with_annotation,
    with_labels,
)

NO_LABELS = "it has no labels: give `textgrid`, here or to invert"


def labelled_runs(trajectory: Trajectory) -> list[np.ndarray]:
    """The rows of each labelled interval, or of each run of one label."""
    labels = trajectory.text_column("label")
    if labels is None or not len(labels):
        return []
    new = labels[1:] != labels[:-1]
    for name in ("interval", "interval_start", trajectory.record.settings.get("group_by")):
        if name and (column := trajectory.text_column(name)) is not None:
            new |= column[1:] != column[:-1]
    if "time" in trajectory.fields:
        new |= ~(np.diff(trajectory.fields["time"]) > 0)
    runs = np.split(np.arange(len(labels)), np.flatnonzero(new) + 1)
    return [run for run in runs if labels[run[0]].strip()]


def interval_span(trajectory: Trajectory, run: np.ndarray) -> tuple[float, float]:
    """From the TextGrid if there was one, or else from the first row's time to the last's."""
    try:
        start, end = (
            parse_numbers(trajectory.text[f"interval_{edge}"][run[:1]])[0]
            for edge in ("start", "end")
        )
    except (KeyError, NotANumber):
        start, end = trajectory.need("time", "an interval")[run[[0, -1]]]
    return float(start), float(end)


def relabelled(
    source: Source, trajectory: Trajectory, textgrid: Path, options: LabelOptions
) -> Trajectory:
    """Only the rows in a TextGrid's chosen intervals, with its labels."""
    tier, _, annotation = read_textgrid(textgrid, options)
    time = trajectory.need("time", "a TextGrid")
    if len(time):
        tier.containing(time)  # refuses a TextGrid that holds none of the frames
    labelled = with_labels(trajectory, tier)
    if stored_annotation(trajectory.record) is None:
        annotation = annotation.take(_were_inverted(annotation, trajectory, labelled))
    kept = choose_intervals(source, tier, options.labels).index_of(time) >= 0
    return _keeping(with_annotation(labelled, annotation), kept)


def _were_inverted(intervals: Annotation, before: Trajectory, after: Trajectory) -> np.ndarray:
    """For a trajectory whose record does not list them, `before` and `after` it is relabelled.

    One that holds no frame counts if its label was chosen, or else if it is short and near a frame.
    """
    time, old = np.unique(before.fields["time"]), before.text.get("label")
    first, stop = intervals.frames(time)
    holds_frames, pattern = stop > first, before.record.settings.get("labels")
    if pattern and old is not None and (old == after.text["label"]).all():
        return holds_frames | _matching(intervals.label, pattern)
    if not len(time):
        return holds_frames
    track = Track(Trajectory({"time": time}), np.arange(0), np.arange(0))
    is_short = intervals.end - intervals.start < REACH * track.step
    return holds_frames | (is_short & (track.distance(intervals.middle) <= REACH))


def with_chosen_labels(source: Source, trajectory: Trajectory, pattern: str) -> Trajectory:
    """Only the rows and the intervals whose own labels match."""
    if (labels := trajectory.text_column("label")) is None:
        raise InputError(NO_LABELS)
    if (annotation := stored_annotation(trajectory.record)) is not None:
        chosen = annotation.take(_matching(annotation.label, pattern))
        trajectory = with_annotation(trajectory, chosen)
    if not (kept := _matching(labels, pattern)).any():
        warn(f"{source.name}: no frame's label matches '{pattern}'")
    return _keeping(trajectory, kept)


def _matching(labels: np.ndarray, pattern: str) -> np.ndarray:
    return np.array([bool(re.search(pattern, label)) for label in labels.tolist()], bool)


def _keeping(trajectory: Trajectory, kept: np.ndarray) -> Trajectory:
    """A track's other rows become context."""
    chosen, rest = (trajectory.take(np.flatnonzero(rows)) for rows in (kept, ~kept))
    if not trajectory.is_track:
        return chosen
    context = {
        name: np.concatenate([x, trajectory.context.get(name, x[:0])])
        for name, x in rest.fields.items()
    }
    return replace(chosen, context=context if len(context["time"]) else {})


def intervals_of(tracks: list[Track], stored: Annotation | None) -> list[Annotation]:
    """The intervals of each track: from the record's, or without any, from its rows' labels."""
    if stored is None:
        return [_from_rows(track) for track in tracks]
    if len(tracks) == 1:
        return [stored]
    held = [np.setdiff1d(stored.index_of(track.time), -1) for track in tracks]
    # One that holds no frame goes to the track that comes nearest.
    frameless = np.setdiff1d(np.arange(len(stored)), np.concatenate(held))
    time = np.concatenate([track.time for track in tracks])
    owners = np.repeat(np.arange(len(tracks)), [len(track.time) for track in tracks])
    owners = owners[time.argsort()][nearest(np.sort(time), stored.middle[frameless])]
    return [stored.take(np.union1d(own, frameless[owners == n])) for n, own in enumerate(held)]


def _from_rows(track: Track) -> Annotation:
    """Neighbours are known only where they have rows too."""
    rows = track.frames.take(track.own)
    runs, time = labelled_runs(rows), rows.fields["time"]
    firsts, lasts = (np.array([run[end] for run in runs], int) for end in (0, -1))
    start, end = np.reshape([interval_span(rows, run) for run in runs], (-1, 2)).T
    if "interval_start" in rows.text:
        touches = np.abs(start[1:] - end[:-1]) < 1e-6
    else:
        is_near = time[firsts[1:]] - time[lasts[:-1]] <= BREAK * track.step
        touches = is_near & (firsts[1:] == lasts[:-1] + 1)
    texts = {
        field: column[firsts]
        for field, name in (("label", "label"), ("number", "interval"))
        if (column := rows.text_column(name)) is not None
    }
    found = Annotation.of(start=start, end=end, **texts)
    found.previous[1:][touches] = found.label[:-1][touches]
    found.next[:-1][touches] = found.label[1:][touches]
    return found
