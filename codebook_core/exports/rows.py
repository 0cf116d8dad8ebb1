"""One trajectory's table: a row for each frame, each point of an interval, or each gesture.

Columns that export adds, numbers included, are carried in the trajectory's `text`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from codebook_core.errors import InputError
from codebook_core.exports.grid import grid_times, on_grid
from codebook_core.exports.landmarks import channels_of, find_gestures
from codebook_core.exports.tracks import NO_LABELS, Track, intervals_of, nearest, split_tracks
from codebook_core.options import ExportOptions
from codebook_core.speech.intervals import TEXT, Annotation, text_at
from codebook_core.tract.speaker import REFERENCE, Speaker
from codebook_core.trajectory import Columns, Trajectory, with_text

BATCH = 2000  # frames turned into long form at a time


def rows_of(trajectory: Trajectory, options: ExportOptions) -> Trajectory:
    """Return the rows that the options ask for: as they are, resampled, or summarised."""
    asked = options.given("frame_rate", "points", "velocities", "landmarks", "intervals")
    if not asked:
        return trajectory
    is_labelled = trajectory.text_column("label") is not None
    if "token_row" in trajectory.fields:
        if asked != ["intervals"]:
            raise InputError(f"its rows are separate vowels, and `{asked[0]}` needs movement")
        if is_labelled and "interval" not in trajectory.text:
            return trajectory  # each row is an interval already
    if options.intervals and not is_labelled:
        if len(trajectory):
            raise InputError(NO_LABELS)
        return trajectory
    tracks = split_tracks(trajectory, f"`{asked[0]}`")
    if rate := options.frame_rate:
        about = trajectory.metadata
        times = grid_times(tracks, rate, options.frame_offset, about.recording.duration_s)
        grids = zip(tracks, times, strict=True)
        return _as_one(trajectory, [on_grid(*x, rate, about, options.velocities) for x in grids])
    if not options.intervals and not options.landmarks:
        return _with_velocities(trajectory, tracks)
    intervals = intervals_of(tracks, trajectory.metadata.intervals)
    if options.intervals and len(trajectory) and not any(intervals):
        raise InputError(NO_LABELS)
    make = _interval_rows if options.intervals else _gesture_rows
    return _as_one(trajectory, [make(*x, options) for x in zip(tracks, intervals, strict=True)])


def _as_one(trajectory: Trajectory, parts: list[Trajectory]) -> Trajectory:
    fields, text = _joined([x.fields for x in parts]), _joined([x.text for x in parts])
    return replace(trajectory, fields=fields, text=text, context={})


def _joined(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _with_velocities(trajectory: Trajectory, tracks: list[Track]) -> Trajectory:
    each = [{name: x[track.own] for name, x in track.velocities().items()} for track in tracks]
    order = np.concatenate([track.rows for track in tracks]).argsort()
    added = {name: x[order] for name, x in _joined(each).items()}
    return replace(trajectory, text=with_text(added, trajectory.text))


def _interval_rows(track: Track, intervals: Annotation, options: ExportOptions) -> Trajectory:
    """Make a row for the middle of each interval, or `points` evenly spaced rows."""
    count = options.points or 1
    owner = np.arange(len(intervals)).repeat(count)
    point = np.tile(np.arange(count), len(intervals))
    duration = (intervals.end - intervals.start)[owner]
    times = intervals.start[owner] + duration * (point + 0.5) / count
    inside = _middle_frames(track, intervals)
    if not options.points:
        times = inside
    added = {"duration": duration.round(9), "point": point + 1}
    if options.velocities:
        added |= track.between(track.velocities(), times)
    if options.landmarks:
        for name, values in channels_of(track, options.channels).items():
            gestures = find_gestures(track, name, values, options.landmarking)
            index = _gesture_of_each(intervals, gestures)[owner]
            added |= {f"{name}_{key}": np.append(x, np.nan)[index] for key, x in gestures.items()}
    carried = track.text_near(inside[owner]) | track.heard_at(times)
    text = _described(intervals, owner, carried, added)
    return Trajectory(track.between(track.frames.fields, times) | {"time": times}, text)


def _middle_frames(track: Track, intervals: Annotation) -> np.ndarray:
    """Return the time of the frame nearest each interval's middle, or else the middle."""
    if not len(track.time):
        return intervals.middle
    time = track.time[nearest(track.time, intervals.middle)]
    first, stop = intervals.frames(track.time)
    return np.where(stop > first, time, intervals.middle)


def _gesture_of_each(intervals: Annotation, gestures: Columns) -> np.ndarray:
    """Return for each interval the gesture whose plateau overlaps it most, or -1."""
    target, release = gestures["target"], gestures["release"]
    firsts = np.searchsorted(release, intervals.start)
    stops = np.searchsorted(target, intervals.end, "right")
    index = np.full(len(intervals), -1)
    for n in np.flatnonzero(stops > firsts):
        some = slice(firsts[n], stops[n])
        until = np.minimum(release[some], intervals.end[n])
        index[n] = firsts[n] + (until - np.maximum(target[some], intervals.start[n])).argmax()
    return index


def _gesture_rows(track: Track, intervals: Annotation, options: ExportOptions) -> Trajectory:
    """Make a row for each gesture whose maximum lies in the chosen frames or intervals."""
    parts = []
    for name, values in channels_of(track, options.channels).items():
        found = find_gestures(track, name, values, options.landmarking)
        parts.append({"channel": np.full(len(found["onset"]), name, TEXT)} | found)
    gestures = _joined(parts)
    time = gestures["max_constriction"]
    owner = intervals.index_of(time)
    kept = np.flatnonzero((owner >= 0) | np.isin(nearest(track.time, time), track.own))
    kept = kept[time[kept].argsort(kind="stable")]
    added, text = {name: x[kept] for name, x in gestures.items()}, track.text_near(time[kept])
    if track.frames.text_column("label") is None:
        return Trajectory({"time": time[kept]}, with_text(added, text))
    return Trajectory({"time": time[kept]}, _described(intervals, owner[kept], text, added))


def _described(intervals: Annotation, owner: np.ndarray, text: Columns, added: Columns) -> Columns:
    """Join the columns of each row's interval (`owner`, or -1), the `added` ones and `text`."""
    own = {name: text_at(x, owner) for name, x in intervals.label_columns().items()}
    rest = {name: x for name, x in text.items() if name not in own}
    has_words = np.isfinite(intervals.word_start).any()
    for name in ("word", "previous", "next"):
        # A table may bring its own, which serves unless a TextGrid has said otherwise.
        is_brought = name in rest and not has_words
        own[name] = rest.pop(name) if is_brought else text_at(getattr(intervals, name), owner)
    return with_text(own | added, rest)


def long_form(trajectory: Trajectory, options: ExportOptions) -> Iterator[Columns]:
    """Yield a row for each point of each shape's outline, or for each section of its tube."""
    from codebook_core.synthesis import by_speaker, merge  # loads numba

    asked = "`outlines`" if options.outlines else "`areas`"
    describe = _outline_columns if options.outlines else _area_columns
    has_shape = np.isfinite(trajectory.need("shapes", asked)[:, 0])
    trajectory = trajectory.take(np.flatnonzero(has_shape))
    # An outline has a column `point` of its own.
    renamed = {"point": "interval_point"} if options.outlines and options.intervals else {}
    for start in range(0, len(trajectory) or 1, BATCH):
        batch = trajectory.take(slice(start, start + BATCH))
        shapes, rows = batch.whole_shapes(asked), np.arange(len(batch))
        heads = [(rows, REFERENCE)] if options.common_head else by_speaker(batch)
        wide = merge([(own, describe(shapes[own], speaker)) for own, speaker in heads])
        repeats = next(iter(wide.values())).shape[1]
        keys = {"row": start + rows + 1} | batch.only(("time", "token_row", "solution")).fields
        columns = {name: x.repeat(repeats) for name, x in keys.items()}
        columns |= {name: x.ravel() for name, x in wide.items()}
        text = {renamed.get(name, name): x.repeat(repeats) for name, x in batch.text.items()}
        yield with_text(columns, text)


def _outline_columns(shapes: np.ndarray, speaker: Speaker) -> Columns:
    from codebook_core.tract.geometry import POINTS, shapes_to_outline

    outline = shapes_to_outline(shapes, speaker)
    points = np.concatenate([outline.inner, outline.outer], axis=1).astype(np.float32)
    return {
        "contour": np.tile(np.repeat(["inner", "outer"], POINTS), (len(shapes), 1)),
        "point": np.tile(np.arange(1, POINTS + 1), (len(shapes), 2)),
        "x": points[..., 0],
        "y": points[..., 1],
    }


def _area_columns(shapes: np.ndarray, speaker: Speaker) -> Columns:
    from codebook_core.tract.geometry import shapes_to_tubes

    tubes = shapes_to_tubes(shapes, speaker)
    return {
        "section_from_glottis": np.tile(np.arange(1, tubes.areas.shape[1] + 1), (len(shapes), 1)),
        "place_cm": tubes.lengths.cumsum(axis=1) - tubes.lengths / 2,
        "length_cm": tubes.lengths,
        "area_cm2": tubes.areas,
    }
