"""export: a trajectory as tables for R: by frame, by labelled interval, or in long form."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from codebook_core.errors import InputError
from codebook_core.files.table_contents import read_trajectory
from codebook_core.files.tables.numbers import NotANumber, parse_numbers
from codebook_core.files.tables.writing import write_table
from codebook_core.files.trajectories import Trajectory, with_text
from codebook_core.files.writing import guarding, output_format
from codebook_core.pipeline.arguments import opened
from codebook_core.pipeline.options import ExportOptions
from codebook_core.pipeline.reading import choose_intervals, read_textgrid, with_labels
from codebook_core.tract.speaker import Speaker

Columns = dict[str, np.ndarray]
BATCH = 2000  # frames turned into long form at a time


def export(file: Any, **options: Any) -> None:
    """Write a trajectory, given as a path or a result, to `output` as CSV or TSV."""
    chosen = ExportOptions().changed(**options)
    labelling, output = chosen.labelling, chosen.output or ""
    chosen.refuse(not output, "`output` is needed: for a table in memory, use to_dataframe()")
    read = [file, labelling.textgrid, chosen.config]
    with guarding([(output, ("csv", "tsv"), None)], read), opened(file, "file") as source:
        trajectory = read_trajectory(source)
        if labelling.textgrid:
            tier, time = (
                read_textgrid(labelling.textgrid, labelling)[0],
                trajectory.need("time", "a TextGrid"),
            )
            if len(time):
                tier.containing(time)
            kept = choose_intervals(source, tier, labelling.labels).index_of(time) >= 0
            trajectory = with_labels(trajectory.take(np.flatnonzero(kept)), tier)
        if chosen.intervals:
            trajectory = interval_middles(trajectory)
        long = chosen.given("outlines", "areas")
        parts = long_form(trajectory, *long) if long else [trajectory.columns()]
        write_table(output, parts, output_format(output, ("csv", "tsv"), chosen.format))


def labelled_runs(trajectory: Trajectory) -> list[np.ndarray]:
    """The rows of each labelled interval, or of each run of one label."""
    labels = trajectory.text_column("label")
    if labels is None:
        return []
    new = labels[1:] != labels[:-1]
    for name in ("interval", trajectory.record.settings.get("group_by")):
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


def interval_middles(trajectory: Trajectory) -> Trajectory:
    """For each labelled interval, the frame nearest its middle."""
    if not len(trajectory):
        return trajectory
    runs = labelled_runs(trajectory)
    if not runs:
        raise InputError("it has no labels: give `textgrid`, here or to invert")
    time = trajectory.need("time", "`intervals`")
    middles = [
        run[np.abs(time[run] - np.mean(interval_span(trajectory, run))).argmin()] for run in runs
    ]
    return trajectory.take(np.array(middles))


def long_form(trajectory: Trajectory, what: str) -> Iterator[Columns]:
    """'outlines' or 'areas', one row for each point or section of each of the trajectory's rows."""
    from codebook_core.pipeline.fields import by_speaker, merge

    shapes = trajectory.whole_shapes(f"`{what}`")
    for start in range(0, len(shapes) or 1, BATCH):
        rows = np.arange(start, min(start + BATCH, len(shapes)))
        batch = trajectory.take(rows)
        describe = _outline_columns if what == "outlines" else _area_columns
        wide = merge(
            [(own, describe(shapes[rows[own]], speaker)) for own, speaker in by_speaker(batch)]
        )
        repeats = next(iter(wide.values())).shape[1]
        keys = {"row": rows + 1} | batch.only(("time", "token_row", "solution")).fields
        columns = {name: x.repeat(repeats) for name, x in keys.items()} | {
            name: x.ravel() for name, x in wide.items()
        }
        yield with_text(columns, {name: x.repeat(repeats) for name, x in batch.text.items()})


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
