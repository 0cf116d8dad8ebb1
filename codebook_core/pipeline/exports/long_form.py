"""Outlines and area functions, with a row for each point or section."""

from collections.abc import Iterator

import numpy as np

from codebook_core.files.trajectories import Trajectory, with_text
from codebook_core.pipeline.exports.tracks import Columns
from codebook_core.pipeline.fields import by_speaker, merge
from codebook_core.tract.geometry import POINTS, shapes_to_outline, shapes_to_tubes
from codebook_core.tract.speaker import REFERENCE, Speaker

BATCH = 2000  # frames turned into long form at a time


def long_form(trajectory: Trajectory, what: str, common_head: bool) -> Iterator[Columns]:
    """'outlines' or 'areas', one row for each point or section of each of the trajectory's rows."""
    shapes = trajectory.whole_shapes(f"`{what}`")
    describe = _outline_columns if what == "outlines" else _area_columns
    for start in range(0, len(shapes) or 1, BATCH):
        rows = np.arange(start, min(start + BATCH, len(shapes)))
        batch = trajectory.take(rows)
        heads = [(rows - start, REFERENCE)] if common_head else by_speaker(batch)
        wide = merge([(own, describe(shapes[rows[own]], speaker)) for own, speaker in heads])
        repeats = next(iter(wide.values())).shape[1]
        keys = {"row": rows + 1} | batch.only(("time", "token_row", "solution")).fields
        columns = {name: x.repeat(repeats) for name, x in keys.items()}
        columns |= {name: x.ravel() for name, x in wide.items()}
        yield with_text(columns, {name: x.repeat(repeats) for name, x in batch.text.items()})


def _outline_columns(shapes: np.ndarray, speaker: Speaker) -> Columns:
    outline = shapes_to_outline(shapes, speaker)
    points = np.concatenate([outline.inner, outline.outer], axis=1).astype(np.float32)
    return {
        "contour": np.tile(np.repeat(["inner", "outer"], POINTS), (len(shapes), 1)),
        "point": np.tile(np.arange(1, POINTS + 1), (len(shapes), 2)),
        "x": points[..., 0],
        "y": points[..., 1],
    }


def _area_columns(shapes: np.ndarray, speaker: Speaker) -> Columns:
    tubes = shapes_to_tubes(shapes, speaker)
    return {
        "section_from_glottis": np.tile(np.arange(1, tubes.areas.shape[1] + 1), (len(shapes), 1)),
        "place_cm": tubes.lengths.cumsum(axis=1) - tubes.lengths / 2,
        "length_cm": tubes.lengths,
        "area_cm2": tubes.areas,
    }
