"""What the model says of some shapes, as a trajectory's fields."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from codebook_core.files.columns import FIELDS
from codebook_core.files.trajectories import Trajectory
from codebook_core.inversion.inverting import Inversion
from codebook_core.kernels import lanes_to_rows
from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.gaps import shapes_to_gaps
from codebook_core.tract.geometry import shapes_to_tube_lanes
from codebook_core.tract.parameters import FLESH_POINTS
from codebook_core.tract.simulation import in_chunks, shapes_to_resonances
from codebook_core.tract.speaker import REFERENCE, Speaker
from codebook_core.tract.tube_measures import measure_tube_lanes

Fields = dict[str, np.ndarray]
f32 = np.float32
ANATOMY_CHUNK = 4096  # shapes at a time, whose outlines then stay in the processor's cache


def describe_inversion(
    found: Inversion, codebook: Any, rows: np.ndarray
) -> tuple[np.ndarray, Fields]:
    """Its fields, and the number of each one's row among the input's, of which it covers `rows`."""
    fields = {
        "token_row": rows[found.rows] + 1,
        "solution": np.arange(len(found.rows)) - np.searchsorted(found.rows, found.rows) + 1,
        "weight": found.weight,
        "misfit": found.misfit.astype(f32),
    }
    if codebook.is_maeda:
        fields |= {"shapes": found.shapes, "shape_sd": found.shape_sd.astype(f32)}
        fields |= {"additions": found.additions, "velum": found.velum, "voicing": found.voicing}
        fields["flesh_margins"] = found.flesh_margins
        whole = np.hstack([found.shapes, found.additions])
        fields |= acoustics(whole, found.speaker) | anatomy(whole, found.speaker)
        if found.sensors is not None:
            fields["flesh_points"] = found.sensors
    else:
        fields |= {"parameters": found.shapes, "parameter_sd": found.shape_sd.astype(f32)}
        fields["formants" if codebook.features == "formants" else "predicted"] = codebook.predict(
            found.shapes
        )
    return fields["token_row"], fields


def anatomy(shapes: np.ndarray, speaker: Speaker, *, areas: bool = False) -> Fields:
    """Lengths, the constriction, gaps and flesh points, and with `areas` the area function."""
    fields = {"speaker": np.tile([speaker.pharynx, speaker.mouth], (len(shapes), 1))}
    for start in range(0, len(shapes) or 1, ANATOMY_CHUNK):
        rows = slice(start, start + ANATOMY_CHUNK)
        for name, values in _anatomy(shapes[rows], speaker, areas).items():
            if name not in fields:
                fields[name] = np.empty((len(shapes), *values.shape[1:]), f32)
            fields[name][rows] = values
    return fields


def _anatomy(shapes: np.ndarray, speaker: Speaker, with_areas: bool) -> Fields:
    areas, lengths = shapes_to_tube_lanes(shapes)
    lengths *= speaker.section_scales().astype(f32)[:, None]
    fields = measure_tube_lanes(areas, lengths, len(shapes))
    flesh, gaps = shapes_to_flesh_points(shapes, speaker), vars(shapes_to_gaps(shapes, speaker))
    fields["flesh_points"] = flesh.reshape(-1, 2 * len(FLESH_POINTS))
    for name in ("gaps", "places"):
        fields[name] = np.column_stack([gaps[column] for column in FIELDS[name].columns])
    if with_areas:
        fields["areas"] = lanes_to_rows(areas, len(shapes))
        fields["section_lengths"] = lanes_to_rows(lengths, len(shapes))
    return fields


def acoustics(shapes: np.ndarray, speaker: Speaker, *, count: int = 3, jobs: int = 1) -> Fields:
    def solve(chunk: np.ndarray) -> np.ndarray:
        found = shapes_to_resonances(chunk, speaker, count=count)
        return np.hstack([found.formants, found.bandwidths], dtype=f32)

    formants, bandwidths = np.hsplit(in_chunks(solve, shapes, jobs), 2)
    return {"formants": formants, "bandwidths": bandwidths}


def by_speaker(trajectory: Trajectory) -> Iterator[tuple[np.ndarray, Speaker]]:
    """The rows of each speaker that a trajectory has."""
    scales = trajectory.fields.get("speaker")
    if scales is None or not len(scales):
        yield np.arange(len(trajectory)), REFERENCE
        return
    keys, which = np.unique(scales[:, 0] + 1j * scales[:, 1], return_inverse=True)
    groups = np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])
    for key, rows in zip(keys, groups, strict=True):
        yield rows, Speaker(float(key.real), float(key.imag))


def merge(parts: list[tuple[np.ndarray, Fields]]) -> Fields:
    """Join the fields of several groups of rows, back in the order of those rows."""
    if len(parts) == 1:
        return parts[0][1]
    order = np.argsort(np.concatenate([rows for rows, _ in parts]), kind="stable")
    return {
        name: np.concatenate([fields[name] for _, fields in parts])[order] for name in parts[0][1]
    }
