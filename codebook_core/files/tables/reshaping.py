"""Other tools' rows as ours: one measurement in each, with its label and its interval."""

from contextlib import suppress

import numpy as np

from codebook_core.files.columns import parse_header
from codebook_core.files.hdf5 import TEXT
from codebook_core.files.tables.numbers import NotANumber, format_times, parse_numbers
from codebook_core.files.trajectories import with_text

Columns = dict[str, np.ndarray]
# The columns of a segment's label, its start and end in ms, and one that marks the tool.
SEGMENTS = (("labels", "start", "end", "sl_rowidx"), ("label", "seg_start", "seg_end", "filename"))


def wide_to_long(columns: Columns, points: dict[str, dict[str, str]]) -> Columns:
    """A row for each point of each row. `points` has the headers of each one's formants."""
    rows, count = len(next(iter(columns.values()))), len(points)
    blank = np.full(rows, "", TEXT)
    long = {
        name: np.stack([columns.get(x.get(name, ""), blank) for x in points.values()], 1).ravel()
        for name in sorted({name for headers in points.values() for name in headers})
    }
    long["token"] = np.arange(1, rows + 1).repeat(count).astype(TEXT)
    long["point"] = np.tile(np.arange(1, count + 1), rows).astype(TEXT)
    long["point_name"] = np.tile(np.array(list(points), TEXT), rows)
    used = {header for headers in points.values() for header in headers.values()}
    return with_text(
        long, {name: x.repeat(count) for name, x in columns.items() if name not in used}
    )


def with_segments(columns: Columns, mark: str) -> tuple[Columns, list[int]]:
    """emuR's and VoiceSauce's segments as intervals, and which rows to drop.

    Both list a frame on a boundary twice, once for each segment.
    """
    plain = {parse_header(name): x for name, x in columns.items()}
    time = plain.get(("time", "ms"))
    for names in SEGMENTS:
        found = [plain[name, ""] for name in names if (name, "") in plain]
        if time is None or "interval_start" in columns or len(found) < len(names):
            continue
        with suppress(NotANumber):
            starts, ends = (parse_numbers(cells, mark) / 1000 for cells in found[1:3])
            added = {"interval_start": format_times(starts), "interval_end": format_times(ends)}
            repeats = (time[:-1] == time[1:]) & (np.abs(starts[1:] - ends[:-1]) < 1e-3)
            return {"label": found[0]} | columns | added, np.flatnonzero(repeats).tolist()
    return columns, []
