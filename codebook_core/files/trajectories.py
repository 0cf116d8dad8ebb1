"""Convert trajectories to and from their files' contents, and the column `heard` to a tier."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any
from urllib.parse import quote

import numpy as np

from codebook_core.errors import inconsistent
from codebook_core.files.hdf5 import Contents, Rest, write_hdf5
from codebook_core.files.label_files import Spans
from codebook_core.files.table_cells import write_table
from codebook_core.files.writing import TRAJECTORY_FORMATS, Output, output_format
from codebook_core.provenance import Provenance
from codebook_core.speech.observations import longest_step, usual_step
from codebook_core.trajectory import (
    BOUNDS,
    FIELDS,
    Metadata,
    Trajectory,
    is_from_text,
    out_of_bounds,
)


def write_in_parts(output: Output, parts: Iterator[Trajectory], rows: int) -> None:
    """Write `rows` rows that have no text or context. The first part has the provenance."""
    first, form = next(parts), output_format(output, TRAJECTORY_FORMATS)
    if form != "h5":
        return write_table(output, (x.columns() for x in chain([first], parts)), form)
    contents = trajectory_contents(first, first.stored_provenance())
    write_hdf5(output, contents, rest=Rest(rows, (part.fields for part in parts)))


def trajectory_contents(trajectory: Trajectory, provenance: Provenance) -> Contents:
    arrays, labels = {}, dict[str, dict]()
    for group, fields in (("", trajectory.fields), ("context/", trajectory.context)):
        for name in filter(fields.__contains__, FIELDS):
            arrays[group + name] = fields[name]
            labels[group + name] = {
                "units": FIELDS[name].units,
                "columns": trajectory.column_names(name),
            }
    for place, (header, values) in enumerate(trajectory.text.items()):
        name = "text/" + quote(header, safe=" ()[]").replace(".", "%2E")
        arrays[name], labels[name] = values, {"units": "text", "column": header, "place": place}
    return Contents("trajectory", arrays, labels, provenance)


def to_trajectory(contents: Contents) -> Trajectory:
    metadata = Metadata.stored_in(contents.provenance)
    fields, context = (_checked_fields(contents, x, metadata) for x in ("", "context/"))
    if not fields.keys() & {"shapes", "formants", "observed", "cepstrum_observed", "parameters"}:
        raise inconsistent("it holds no shapes, formants or cepstra")
    if not cepstra_match_band(fields):
        raise inconsistent("its cepstra do not match its dataset 'cepstrum_band'")
    widths = [{name: x.shape[1:] for name, x in part.items()} for part in (fields, context)]
    if context and (widths[0] != widths[1] or "time" not in context):
        raise inconsistent("its context does not match its frames")
    rows = len(Trajectory(fields))
    names = [name for name in contents.arrays if name.startswith("text/")]
    names.sort(key=lambda name: str(contents.labels[name].get("place")).zfill(9))
    text = {
        str(contents.labels[n].get("column", n[5:])): contents.array(n, (rows,), "Tfiub")
        for n in names
    }
    return Trajectory(fields, text, contents.provenance, context, metadata)


def cepstra_match_band(fields: dict[str, np.ndarray]) -> bool:
    """Whether cepstra have a band just if they are a recording's. The model's 12 have none."""
    cepstra = fields.get("cepstrum_observed")
    return cepstra is None or (cepstra.shape[1] != 12) == ("cepstrum_band" in fields)


def _checked_fields(contents: Contents, group: str, metadata: Metadata) -> dict[str, np.ndarray]:
    fields, rows = {}, None
    for name, spec in FIELDS.items():
        if (path := group + name) in contents.arrays:
            own = metadata.own_columns.get(name, ()) if spec.is_own else None
            width = () if own is None and not spec.columns else (own and len(own),)
            array = contents.array(path, (rows, *width), "fiu")
            fields[name], rows = array, len(array)
            if spec.columns and array.shape[1] not in (spec.widths or (len(spec.columns),)):
                raise inconsistent(f"dataset '{path}' has {array.shape[1]} columns")
            if np.isinf(array).any() or (name in BOUNDS and out_of_bounds(name, array).any()):
                raise inconsistent(f"dataset '{path}' has values that are missing or out of range")
    return fields


def heard_spans(track: Trajectory) -> Spans:
    """The intervals over which `heard` is one phone, in a track of at least two frames.

    Each reaches halfway to the next frame, or half a step where there is a gap in time.
    """
    if (heard := track.text_column("heard")) is None:
        return []
    time = track.fields["time"]
    steps, step = np.diff(time), usual_step(time)
    is_gap = steps > longest_step(time)
    reach = np.append(step, np.where(is_gap, step, steps)) / 2  # back from each frame
    is_new = is_gap | (heard[1:] != heard[:-1])
    if is_from_text(track):  # two phones in a row may be heard alike
        is_new |= track.text["interval"][1:] != track.text["interval"][:-1]
    first = np.flatnonzero(np.append(True, is_new))
    stop = np.append(first[1:], len(time))
    # A boundary that two runs share is worked out once, so that no sliver lies between them.
    starts = (time[first] - reach[first]).round(6)
    is_last = np.append(is_gap, True)[stop - 1]
    ends = np.where(is_last, (time[stop - 1] + step / 2).round(6), np.roll(starts, -1))
    spans = zip(starts.tolist(), ends.tolist(), heard[first].tolist(), strict=True)
    return [span for span in spans if span[2].strip()]


def for_tables(trajectory: Trajectory) -> Trajectory:
    """Drop the phones' posteriors, which take much memory, if a table would leave them out."""
    unused = {"ear_phones"} if "shapes" in trajectory.fields else set()
    return trajectory.only(trajectory.fields.keys() - unused)


def context_to_settings(value: object) -> dict[str, Any]:
    """The context for a table's sidecar, one string for each dataset, as it has no rows for it."""
    if not isinstance(value, Trajectory) or not value.context:
        return {}
    context = for_tables(value).context
    return {"context": {name: " ".join(x.ravel().astype(str)) for name, x in context.items()}}


def with_stored_context(table: Trajectory) -> Trajectory:
    """Give a table the context that its sidecar stores."""
    if not (stored := table.provenance.settings.get("context")):
        return table
    try:
        rows = len(stored["time"].split())
        context = {
            name: np.array(stored[name].split(), float).reshape(rows, *x.shape[1:])
            for name, x in table.fields.items()
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        raise inconsistent("the context in its record does not match its frames") from None
    return replace(table, context=context)
