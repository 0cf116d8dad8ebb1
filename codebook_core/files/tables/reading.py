"""Read a table as Excel, R, Praat or a person saved it."""

import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from codebook_core.errors import InputError, warn
from codebook_core.files.columns import parse_header
from codebook_core.files.hdf5 import TEXT
from codebook_core.files.sources import Source
from codebook_core.files.tables.layout import (
    HEADER_WITHIN,
    Layout,
    advice,
    find_layout,
    full_rows,
)
from codebook_core.files.tables.numbers import (
    NotANumber,
    decimal_mark,
    looks_numeric,
    parse_numbers,
    unescape_formula,
)
from codebook_core.files.tables.reshaping import wide_to_long, with_segments
from codebook_core.files.tables.summaries import summary_rows
from codebook_core.files.tables.workbooks import is_workbook, sheets_as_text

MAX_BYTES = 2**30
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2000
# One legacy code page: among several, a few accented labels cannot tell which was meant.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
NO_ROWS = "it has a header but no rows"
_PLAIN_UNITS = ("", "hz", "hertz", "s", "sec", "secs", "second", "seconds")


@dataclass(frozen=True)
class Table:
    columns: dict[str, np.ndarray]  # text, by the header as it was written
    lines: np.ndarray  # each row's line in the file
    decimal_mark: str = "."  # what the expected columns use
    points: dict[str, dict[str, str]] = field(default_factory=dict)  # in wide form, their headers
    can_be_named: bool = False  # whether the user has the option `column`

    def __len__(self) -> int:
        return len(self.lines)

    def header(self, meaning: str) -> str | None:
        """The header that stands for one of our names."""
        found = [header for header in self.columns if parse_header(header)[0] == meaning]
        for preferred in (
            [header for header in found if parse_header(header)[1] in _PLAIN_UNITS],
            [header for header in found if header.lower().startswith(meaning.lower())],
        ):
            found = [header for header in found if header in preferred] or found
        if len(found) > 1:
            remedy = f"choose with `column`, as in {meaning}={found[0]}"
            raise InputError(
                f"columns '{found[0]}' and '{found[1]}' could both be {meaning}: "
                + (remedy if self.can_be_named else "rename one")
            )
        return found[0] if found else None

    def lacking(self, cause: str, name: str) -> InputError:
        return InputError(cause + advice(name, list(self.columns)) * self.can_be_named)

    def unit(self, meaning: str) -> str:
        return parse_header(self.header(meaning) or "")[1]

    def numbers(self, meaning: str) -> np.ndarray:
        header = self.header(meaning)
        if header is None:
            raise self.lacking(f"it has no column {meaning}", meaning)
        try:
            return parse_numbers(self.columns[header], self.decimal_mark)
        except NotANumber as error:
            cell = str(self.columns[header][error.row])[:40]
            raise InputError(
                f"line {self.lines[error.row]}: {header} is '{cell}', not a number"
            ) from None

    def refuse(self, wrong: np.ndarray, cause: str, values: np.ndarray | None = None) -> None:
        """Stop at the first row that is `wrong`. Its value fills a {} in `cause`."""
        if wrong.any():
            row = int(wrong.argmax())
            detail = cause if values is None else cause.replace("{}", f"{values[row]:g}")
            raise InputError(f"line {self.lines[row]}: {detail}")

    def others(self, used: Collection[str]) -> dict[str, np.ndarray]:
        """The columns that stand for none of the names `used`, to be carried through as text."""
        taken = {self.header(meaning) for meaning in used}
        return {h: self._carried(column) for h, column in self.columns.items() if h not in taken}

    def _carried(self, column: np.ndarray) -> np.ndarray:
        if np.strings.startswith(column, "'").any():
            return np.array([unescape_formula(cell) for cell in column.tolist()], TEXT)
        has_commas = self.decimal_mark == "," and (np.strings.find(column, ",") >= 0).any()
        if has_commas and all(
            c.count(",") < 2 and "." not in c and looks_numeric(c) for c in column.tolist()
        ):
            return np.strings.replace(column, ",", ".")
        return column


def limited_path(source: Source) -> Path:
    """Where a table or a Praat file is, once it is sure that it can be read whole."""
    if source.path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // 2**30} GiB")
    return source.path.absolute()


def read_text(source: Source) -> str:
    data = limited_path(source).read_bytes()
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    # They come best first, but IPA looks messy enough to rank valid UTF-8 below a code page.
    match = min(matches, key=lambda m: m.encoding != "utf_8" or "\0" in str(m), default=None)
    if match is None or "\0" in str(match):
        raise InputError("it is not text, a recording, or a file from Praat or vtcodebook")
    return str(match)


def read_table(source: Source, expected: Collection[str], *, may_be_empty: bool = False) -> Table:
    """`expected` are our names for the columns by which its header can be told from a title."""
    source.require("table", "text", "praat")
    if source.kind == "praat":
        from codebook_core.files.praat import praat_file_to_text

        table = parse_table(praat_file_to_text(source), expected, source.columns)
    elif is_workbook(source.path):
        table = _read_workbook(source, expected)
    else:
        table = parse_table(read_text(source), expected, source.columns)
    measured = [header for header in table.columns if parse_header(header)[0] in expected]
    if summaries := summary_rows(table.columns, measured, table.decimal_mark):
        lines = ", ".join(map(str, table.lines[summaries[:5]])) + ", ..." * (len(summaries) > 5)
        warn(f"{source.name}: totals or means of other rows are left out: line {lines}")
        columns = {header: np.delete(x, summaries) for header, x in table.columns.items()}
        table = replace(table, columns=columns, lines=np.delete(table.lines, summaries))
    if not len(table) and not may_be_empty:
        raise InputError(NO_ROWS)
    if table.points:
        _refuse_above(MAX_ROWS, len(table) * len(table.points), "rows, with one for each point")
        lines_of_points = table.lines.repeat(len(table.points))
        return replace(
            table, columns=wide_to_long(table.columns, table.points), lines=lines_of_points
        )
    columns, kept = with_segments(table.columns, table.decimal_mark)
    if len(kept) < len(table):
        columns = {header: x[kept] for header, x in columns.items()}
    return replace(table, columns=columns, lines=table.lines[kept])


def _read_workbook(source: Source, expected: Collection[str]) -> Table:
    """Its first sheet with numbers in the expected columns. One of notes may name them too."""
    found, refusals = [], []
    for name, text in sheets_as_text(limited_path(source), MAX_BYTES):
        try:
            head = list(islice(io.StringIO(text, newline=None), HEADER_WITHIN + 20))
            found.append((min(find_layout(head, expected, source.columns).filled, 2), name, text))
        except InputError as error:
            refusals.append(error)
    if not found or (refusals and not any(filled for filled, *_ in found)):
        raise max(refusals, key=lambda x: len(x.cause), default=InputError("it has no sheet"))
    (_, name, text), *others = (x for x in found if x[0] == max(filled for filled, *_ in found))
    for _, other, _ in others:
        warn(f"{source.name}: only the sheet '{name}' is read, and not '{other}'")
    return parse_table(text, expected, source.columns)


def _refuse_above(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise InputError(f"it has more than the limit of {limit:,} {what}")


def _sure_rows(stream: io.StringIO, layout: Layout) -> int:
    """How many lines are plainly rows, up to one past the limit. Far quicker than reading them."""
    stream.seek(0)
    lines = filter(re.compile(r"(?!\s*\"?#)\D*\d").match, islice(stream, layout.last_line, None))
    whole = (1 for line in lines if not line.count('"') % 2)  # and not part of a cell
    return sum(islice(whole, MAX_ROWS + 1))


def parse_table(text: str, expected: Collection[str], given: Sequence[str] | None = None) -> Table:
    stream = io.StringIO(text, newline=None)
    layout = find_layout(list(islice(stream, HEADER_WITHIN + 20)), expected, given)
    width = len(layout.header) - (not layout.header[-1])  # a last separator adds no column
    _refuse_above(MAX_COLUMNS, width, "columns")
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS:
        _refuse_above(MAX_ROWS, _sure_rows(stream, layout), "rows")
    stream.seek(0)
    rows = full_rows(stream, layout, text.endswith(("\n", "\r")))
    lines, blocks = [], [np.empty((0, len(layout.header)), TEXT)]
    while batch := list(islice(rows, 10_000)):
        lines += [line for line, _ in batch]
        _refuse_above(MAX_ROWS, len(lines), "rows")
        blocks.append(np.strings.strip(np.array([row for _, row in batch], TEXT)))
    columns: dict[str, np.ndarray] = {}
    for place, name in enumerate(layout.header):
        column = np.concatenate([block[:, place] for block in blocks])
        if name in columns and parse_header(name)[0] in expected:
            raise InputError(f"it has two columns named '{name}': rename one")
        if name or (column != "").any():
            name = unescape_formula(name) or f"column_{place + 1}"
            columns[f"{name}_{place + 1}" if name in columns else name] = column
    _refuse_above(MAX_COLUMNS, len(columns), "columns")
    numbers = [
        x[:1000].tolist() for name, x in columns.items() if parse_header(name)[0] in expected
    ]
    mark = decimal_mark(cell for column in numbers for cell in column)
    if mark is None:
        # No cell tells. Then a comma is for thousands in a CSV, and for decimals elsewhere.
        commas = any("," in cell for column in numbers for cell in column)
        mark = "," if commas and layout.separator != "," else "."
    points = {
        point: {name: layout.header[place] for name, place in places.items()}
        for point, places in layout.points.items()
    }
    return Table(columns, np.array(lines, int), mark, points, given is not None)
