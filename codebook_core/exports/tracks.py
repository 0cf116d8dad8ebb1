"""A trajectory as movement in time: its separate tracks, and their labelled intervals."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from codebook_core.errors import InputError, warn
from codebook_core.files.label_files import LabelledRecording
from codebook_core.files.sources import Input, Source, open_source
from codebook_core.files.textgrids import labelled_tier, read_tiers
from codebook_core.options import LabelOptions
from codebook_core.sensors.channels import marked_as
from codebook_core.speech.intervals import TEXT, Annotation, matches
from codebook_core.speech.observations import GAP_STEPS, gapless_runs, usual_step
from codebook_core.tract.parameters import FLESH_POINTS
from codebook_core.tract.speaker import REFERENCE
from codebook_core.trajectory import Columns, Trajectory, interval_span, labelled_runs

REACH = 3.0  # usual steps: how far past its last frame a run of frames still lends its values
MOVING = ("shapes", "parameters", "velum", "gaps", "flesh_points")

NO_LABELS = "it has no labels: give `textgrid`, here or to invert"


@dataclass(frozen=True)
class Track:
    """Frames whose time rises, among which values can be interpolated."""

    frames: Trajectory  # in rising time, with the context
    own: np.ndarray  # the indices of the frames that are not context
    rows: np.ndarray  # those frames' rows in the trajectory

    @property
    def time(self) -> np.ndarray:
        return self.frames.fields["time"]

    @cached_property
    def step(self) -> float:
        return usual_step(self.time)

    @cached_property
    def runs(self) -> list[np.ndarray]:
        """The indices of each stretch of frames that has no gap in time."""
        return gapless_runs(self.time, GAP_STEPS * self.step)

    def distance(self, times: np.ndarray) -> np.ndarray:
        """Return each time's distance to the nearest frame, in usual steps."""
        return np.abs(self.time[nearest(self.time, times)] - times) / self.step

    def velocities(self) -> Columns:
        """Return each channel's central differences, and each flesh point's speed."""
        positions = replace(self.frames.only(MOVING), text={}).columns()
        values = np.array(list(positions.values()), float).reshape(len(positions), len(self.time))
        velocities = np.full(values.shape, np.nan, np.float32)
        for rows in (rows for rows in self.runs if len(rows) > 1):
            velocities[:, rows] = np.gradient(values[:, rows], self.time[rows], axis=1)
        found = {f"{name}_velocity": x for name, x in zip(positions, velocities, strict=True)}
        for name in FLESH_POINTS if "flesh_points" in self.frames.fields else ():
            found[f"{name}_speed"] = np.hypot(*(found[f"{name}_{x}_velocity"] for x in "xy"))
        return found

    def between(self, values: Columns, times: np.ndarray) -> Columns:
        """Interpolate the frames' `values` at `times`.

        Far from any frame they are missing, and `weight` is 0.
        """
        time = self.time
        if not len(time):
            return {
                name: np.full((len(times), *x.shape[1:]), 0.0 if name == "weight" else np.nan)
                for name, x in values.items()
            }
        closest, distance = nearest(time, times), self.distance(times)
        after = np.minimum(np.searchsorted(time, times), len(time) - 1)
        before = np.maximum(after - 1, 0)
        width = time[after] - time[before]
        is_between = (time[before] < times) & (times <= time[after])
        is_joined = is_between & (width <= GAP_STEPS * self.step)
        before, after = (np.where(is_joined, x, closest) for x in (before, after))
        share = np.divide(times - time[before], width, np.zeros(len(times)), where=is_joined)
        found = {}
        for name, x in values.items():
            if x.dtype.kind != "f":
                found[name] = x[closest]
                continue
            mixed = (x[before].T + share * (x[after] - x[before]).T).T.astype(x.dtype)
            # Beside a closure or a voiceless frame, there is nothing to interpolate toward.
            is_edge = np.isnan(mixed) | ((x[before] * x[after] == 0) & (name == "pitch"))
            found[name] = np.where(is_edge, x[closest], mixed)
            found[name][distance > REACH] = np.nan
        if "weight" in found:
            found["weight"] = np.where(is_joined | (distance <= 1), found["weight"], 0.0)
        return found

    def text_near(self, times: np.ndarray) -> Columns:
        """Return the text columns of the nearest frame to each time, context aside."""
        if not len(self.own):
            return {name: np.full(len(times), "", TEXT) for name in self.frames.text}
        rows = self.own[nearest(self.time[self.own], times)]
        return {name: x[rows] for name, x in self.frames.text.items()}

    def heard_at(self, times: np.ndarray) -> Columns:
        """Return the column `heard`, if there is one. It is empty beyond a step from a frame."""
        if "heard" not in self.frames.text or not len(self.own):
            return {}
        rows = self.own[nearest(self.time[self.own], times)]
        is_near = np.abs(self.time[rows] - times) <= self.step
        return {"heard": np.where(is_near, self.frames.text["heard"][rows], "")}


def nearest(rising: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of the `rising` times to each of `times`."""
    return np.searchsorted((rising[1:] + rising[:-1]) / 2, times)


def split_tracks(trajectory: Trajectory, purpose: str) -> list[Track]:
    """Split the rows by the column that grouped them, and wherever time starts again."""
    time = trajectory.need("time", purpose)
    if np.isnan(time).any():
        raise InputError(f"row {np.isnan(time).argmax() + 1} has no time, which {purpose} needs")
    if trajectory.context or not len(time):
        frames, is_own = trajectory.with_context()
        return [Track(frames, np.flatnonzero(is_own), np.arange(len(time)))]
    return [
        Track(trajectory.take(rows), np.arange(len(rows)), rows)
        for group in trajectory.groups(trajectory.metadata.group_by).values()
        for rows in np.split(group, np.flatnonzero(np.diff(time[group]) <= 0) + 1)
    ]


def with_anatomy(trajectory: Trajectory, *, common_head: bool) -> Trajectory:
    """Add any flesh points and constrictions that the trajectory lacks, from its shapes.

    With `common_head`, all of them are computed again in the reference speaker's head.
    """
    if not common_head and ("gaps" in trajectory.fields or "shapes" not in trajectory.fields):
        return trajectory
    from codebook_core.synthesis import anatomy, by_speaker, merge

    def measured(part: Trajectory) -> Columns:
        shapes = part.whole_shapes("`common_head`")
        heads = [(np.arange(len(part)), REFERENCE)] if common_head else by_speaker(part)
        new = merge([(rows, anatomy(shapes[rows], head)) for rows, head in heads])
        new = {name: x for name, x in new.items() if name != "speaker"}
        if not common_head:
            return new | part.fields
        # Margins belong to the speaker's own flesh points or sensors.
        kept = {name: x for name, x in part.fields.items() if name != "flesh_margins"}
        return marked_as(kept | new, part.fields)

    context = trajectory.context and measured(Trajectory(trajectory.context))
    return replace(trajectory, fields=measured(trajectory), context=context)


def relabelled(
    source: Source, trajectory: Trajectory, given: Input, options: LabelOptions
) -> Trajectory:
    """Keep only the rows in a TextGrid's chosen intervals, and give them its labels."""
    assert given.textgrid
    with open_source(given.textgrid) as grid:
        tiers = read_tiers(grid, LabelledRecording.of_track(given, trajectory))
        tier, annotation = labelled_tier(
            tiers, options.tier, options.labels, options.words, grid.name
        )
    time = trajectory.need("time", "a TextGrid")
    if len(time):
        tier.containing(time)  # refuses a TextGrid that holds none of the frames
    labelled = trajectory.with_labels(tier, annotation)
    if trajectory.metadata.intervals is None:
        inverted = annotation.take(_were_inverted(annotation, trajectory, labelled))
        labelled = labelled.with_metadata(intervals=inverted)
    return labelled.keeping(tier.chosen(options.labels, source.name).index_of(time) >= 0)


def _were_inverted(intervals: Annotation, before: Trajectory, after: Trajectory) -> np.ndarray:
    """Mark the intervals that were inverted, for a trajectory that does not list them.

    `before` is that trajectory, and `after` is it with the TextGrid's labels. An interval that
    holds no frame counts if its label was chosen, or else if it is short and near a frame.
    """
    time, old = np.unique(before.fields["time"]), before.text.get("label")
    first, stop = intervals.frames(time)
    holds_frames, pattern = stop > first, before.metadata.label_pattern
    if pattern and old is not None and (old == after.text["label"]).all():
        return holds_frames | matches(intervals.label, pattern)
    if not len(time):
        return holds_frames
    track = Track(Trajectory({"time": time}), np.arange(0), np.arange(0))
    is_short = intervals.end - intervals.start < REACH * track.step
    return holds_frames | (is_short & (track.distance(intervals.middle) <= REACH))


def with_chosen_labels(source: Source, trajectory: Trajectory, pattern: str) -> Trajectory:
    """Keep only the rows and intervals whose labels match the pattern."""
    if (labels := trajectory.text_column("label")) is None:
        raise InputError(NO_LABELS)
    if (known := trajectory.metadata.intervals) is not None:
        trajectory = trajectory.with_metadata(intervals=known.take(matches(known.label, pattern)))
    if not (kept := matches(labels, pattern)).any():
        warn(f"{source.name}: no frame's label matches '{pattern}'")
    return trajectory.keeping(kept)


def intervals_of(tracks: list[Track], stored: Annotation | None) -> list[Annotation]:
    """Return each track's intervals: from the `stored` ones, or else from its rows' labels."""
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
    """Make intervals from runs of labelled rows. A neighbour is known only if it has rows."""
    rows = track.frames.take(track.own)
    runs, time = labelled_runs(rows), rows.fields["time"]
    firsts, lasts = (np.array([run[end] for run in runs], int) for end in (0, -1))
    start, end = np.reshape([interval_span(rows, run) for run in runs], (-1, 2)).T
    if "interval_start" in rows.text:
        touches = np.abs(start[1:] - end[:-1]) < 1e-6
    else:
        is_near = time[firsts[1:]] - time[lasts[:-1]] <= GAP_STEPS * track.step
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
