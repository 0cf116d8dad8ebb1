"""Read a table as Excel, R, Praat or a person saved it, or as Python holds it."""

import csv
import io
import re
import warnings
import zipfile
from array import array
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from codebook_core.errors import InputError, listed, warn
from codebook_core.files.sources import MAX_BYTES, MemorySource, Source, limited_path, read_text
from codebook_core.files.table_cells import (
    NotANumber,
    decimal_mark,
    looks_numeric,
    parse_numbers,
    unescape_formula,
)
from codebook_core.files.table_layout import (
    HEAD_LINES,
    Layout,
    Places,
    column_advice,
    find_layout,
    full_rows,
    name_columns,
    parse_header,
    with_unit,
)
from codebook_core.speech.intervals import TEXT, format_times
from codebook_core.trajectory import LABEL_COLUMNS, Columns, as_text, with_text

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2000
BATCH = 10_000  # cells that are held as Python's strings at once
NO_ROWS = "it has a header but no rows"
_PLAIN_UNITS = ("", "hz", "hertz", "s", "sec", "secs", "second", "seconds")
_WORKBOOK_STARTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods, and .xls

# For emuR and VoiceSauce: a segment's label, its start and end in ms, and a column of the tool's.
SEGMENTS = (("labels", "start", "end", "sl_rowidx"), ("label", "seg_start", "seg_end", "filename"))

LAST_TOTALS = 8  # rows at the end of a table that may each sum up all of it
_TOTAL = re.compile(  # what spreadsheets call such a row
    r"\b((sub|sous-|grand)?tota(l[se]?|al|ux)|sum(s|m[ae]|mary|ma?t?)?|s[ou]m(a|m[ae])?|all|overall"
    r"|means?|av(erage|g)|medi(an[ae]?|[ao])|m[eé]di(a|ane)|min(imum)?|max(imum)?|count|sd|std\w*"
    r"|gesamt\w*|\w*ergebnis|\w*summe|mittel\w*|durchschnitt|anzahl|moyenne|promedio|\w*totaal"
    r"|gemiddelde?|medel\w*|g[ej]+nnomsnitt|gennemsnit|keskiarvo|yhteensä|razem|średnia|celkem"
    r"|součet|průměr|\w*összeg|összesen|átlag|toplam|ortalama|итого?|всего|сумма|среднее|разом"
    r"|σύνολο|المجموع|jumlah|tổng)\b|[合总總小集][计計]|汇总|平均|합계|총계|요약|평균|[Σ∑]",
    re.I,
)


@dataclass(frozen=True)
class Table:
    """Columns by their headers. Its methods find one by its meaning, such as "F1"."""

    columns: Columns  # text from a file; a data frame's numbers stay numbers
    lines: np.ndarray  # each row's line in the file
    decimal_mark: str = "."  # what the expected columns use
    can_be_named: bool = False  # whether the user has the option `column`

    def __len__(self) -> int:
        return len(self.lines)

    def without(self, rows: list[int]) -> "Table":
        if not rows:
            return self
        columns = {header: np.delete(column, rows) for header, column in self.columns.items()}
        return replace(self, columns=columns, lines=np.delete(self.lines, rows))

    def header(self, meaning: str) -> str | None:
        """The header that has this meaning. Of several, the one in Hz or s and in our spelling."""
        found = [header for header in self.columns if parse_header(header)[0] == meaning]
        found = [x for x in found if parse_header(x)[1] in _PLAIN_UNITS] or found
        found = [x for x in found if x.lower().startswith(meaning.lower())] or found
        if len(found) > 1:
            remedy = f"choose with `column`, as in {meaning}={found[0]}"
            raise InputError(
                f"columns '{found[0]}' and '{found[1]}' could both be {meaning}: "
                + (remedy if self.can_be_named else "rename one")
            )
        return found[0] if found else None

    def lacking(self, cause: str, name: str) -> InputError:
        """The error to raise because the column `name` was not found."""
        return InputError(cause + column_advice(name, list(self.columns)) * self.can_be_named)

    def unit(self, meaning: str) -> str:
        return parse_header(self.header(meaning) or "")[1]

    def numbers(self, meaning: str) -> np.ndarray:
        """A column as floats, with NaN where a value is missing."""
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
        """Raise an error at the first row that is `wrong`. Its value fills a {} in `cause`."""
        if wrong.any():
            row = int(wrong.argmax())
            detail = cause if values is None else cause.replace("{}", f"{values[row]:g}")
            raise InputError(f"line {self.lines[row]}: {detail}")

    def others(self, used: Collection[str]) -> Columns:
        """The columns that have none of the meanings `used`, to be carried through."""
        taken = {self.header(meaning) for meaning in used}
        return {x: self._carried(x) for x in self.columns if x not in taken}

    def _carried(self, header: str) -> np.ndarray:
        if (column := self.columns[header]).dtype != TEXT:
            return as_text(column) if header.lower() in LABEL_COLUMNS else column
        if np.strings.startswith(column, "'").any():
            return np.array([unescape_formula(cell) for cell in column.tolist()], TEXT)
        if self.decimal_mark == "," and all(map(_could_have_decimal_comma, set(column.tolist()))):
            return np.strings.replace(column, ",", ".")
        return column


def _could_have_decimal_comma(cell: str) -> bool:
    return cell.count(",") < 2 and "." not in cell and looks_numeric(cell)


def read_table(source: Source, expected: Collection[str], *, may_be_empty: bool = False) -> Table:
    """Read a text file, a spreadsheet, a Praat file or a data frame as a table.

    Parameters
    ----------
    source : Source
        The table, with any names that the user gave its columns.
    expected : Collection[str]
        The meanings of the columns that hold numbers. They tell the header from a title.
    may_be_empty : bool
        Whether a header with no rows is allowed.

    Returns
    -------
    Table
        Its rows of data, with one for each time point if it was in wide form.
    """
    # 1. Cut it into cells.
    source.require("table", "text", "praat")
    if isinstance(source, MemorySource):
        layout = Layout(1, ",", list(source.value), {}, [], 0)
        cells = list(source.value.values())
        lines = np.arange(len(cells[0])) + 2
        _refuse_above(MAX_ROWS, len(lines), "rows")
    else:
        layout, lines, cells = _read_cells(source, expected)

    # 2. Name its columns.
    names, points = name_columns(layout.header, expected, source.columns or ())
    for place, unit in layout.units.items():
        if place in layout.known and parse_header(names[place])[0] in expected:
            if not (name := with_unit(names[place], unit)):
                cause = f"{names[place]} is '{unit[:40]}', not a number or its unit"
                raise InputError(f"line {layout.last_line}: {cause}")
            names[place] = name
    columns = _by_header(names, cells, expected)
    measured = [header for header in columns if parse_header(header)[0] in expected]
    mark = _table_mark([columns[header] for header in measured], layout.separator)
    table = Table(columns, lines, mark, source.columns is not None)
    if not measured:
        cause = f"no header names any of the columns {', '.join(list(expected)[:8])}"
        raise table.lacking(cause, next(iter(expected)))

    # 3. Leave one row for each measurement.
    if totals := _total_rows(table, measured):
        where = listed(lines[totals].tolist(), 5)
        warn(f"{source.name}: rows that are named as totals or means are left out: line {where}")
    table = table.without(totals)
    if not len(table) and not may_be_empty:
        raise InputError(NO_ROWS)
    return _wide_to_long(table, names, points) if points else _with_segments(table)


def _refuse_above(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise InputError(f"it has more than the limit of {limit:,} {what}")


def _read_cells(
    source: Source, expected: Collection[str]
) -> tuple[Layout, np.ndarray, list[np.ndarray]]:
    """A file's layout, each row's line, and each column's cells."""
    if source.kind == "praat":
        from codebook_core.files.praat import praat_file_to_text  # Praat is slow to load

        data = praat_file_to_text(source).encode()
    elif source.head(4) in _WORKBOOK_STARTS:
        data = _best_sheet(source, expected)
    else:
        data = read_text(source).encode()
    layout = _layout_of(data, source, expected)
    _refuse_above(MAX_ROWS, max(data.count(b"\n"), data.count(b"\r")) - layout.last_line, "rows")
    _refuse_above(MAX_COLUMNS, sum(map(bool, layout.header)), "columns")
    rows = full_rows(_lines(data), layout, data.endswith((b"\n", b"\r")))
    lines = array("q")
    pieces: list[list[np.ndarray]] = [[np.empty(0, TEXT)] for _ in layout.header]
    while layout.known and (batch := list(islice(rows, max(BATCH // len(pieces), 200)))):
        lines.extend(line for line, _ in batch)
        for column, cells in zip(pieces, zip(*(row for _, row in batch), strict=True), strict=True):
            column.append(np.array(list(map(str.strip, cells)), TEXT))
    # Each column's pieces are let go as soon as they are joined.
    return layout, np.array(lines), [np.concatenate(pieces.pop(0)) for _ in layout.header]


def _lines(data: bytes) -> TextIO:
    """The lines of UTF-8. A StringIO would take four bytes for each character."""
    return io.TextIOWrapper(io.BytesIO(data), "utf-8")


def _layout_of(data: bytes, source: Source, expected: Collection[str]) -> Layout:
    return find_layout(list(islice(_lines(data), HEAD_LINES)), expected, source.columns or ())


def _best_sheet(source: Source, expected: Collection[str]) -> bytes:
    """The first sheet with numbers in the expected columns. One of notes may name them too."""
    sheets = dict(_sheets_as_csv(limited_path(source)))
    layouts = {name: _layout_of(data, source, expected) for name, data in sheets.items()}
    if not (most := min(max((x.filled for x in layouts.values()), default=0), 2)):
        # The widest sheet will give the most useful message.
        return max(sheets.values(), key=lambda x: x.partition(b"\n")[0].count(b","), default=b"")
    best, *others = (name for name, layout in layouts.items() if layout.filled >= most)
    for other in others:
        warn(f"{source.name}: only the sheet '{best}' is read, and not '{other}'")
    return sheets[best]


def _sheets_as_csv(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and content of each sheet that is not hidden. A line's number is its row's."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    def written(value: object) -> str:  # every number is a float, and speaker 12 is not 12.0
        return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)

    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise InputError(f"unpacked, it is larger than the limit of {MAX_BYTES // 2**30} GiB")
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                rows = cells.to_python(skip_empty_area=False)
                csv.writer(text := io.StringIO()).writerows(map(written, row) for row in rows)
                yield sheet.name, text.getvalue().encode()
    except CalamineError as error:
        raise InputError(f"it cannot be read as a spreadsheet ({error})") from None


def _by_header(names: list[str], cells: list[np.ndarray], expected: Collection[str]) -> Columns:
    """Give each column a header of its own, and leave out those with no name and no content."""
    columns: Columns = {}
    for place, (name, column) in enumerate(zip(names, cells, strict=True), 1):
        if name in columns and parse_header(name)[0] in expected:
            raise InputError(f"it has two columns named '{name}': rename one")
        if name or (as_text(column) != "").any():
            name = unescape_formula(name) or f"column_{place}"
            columns[f"{name}_{place}" if name in columns else name] = column
    _refuse_above(MAX_COLUMNS, len(columns), "columns")
    return columns


def _table_mark(measured: list[np.ndarray], separator: str) -> str:
    """The decimal mark. If no cell tells, a comma is for thousands only in a CSV."""
    cells = [cell for x in measured if x.dtype == TEXT for cell in x[:1000].tolist()]
    is_comma = separator != "," and any("," in cell for cell in cells)
    return decimal_mark(cells) or ("," if is_comma else ".")


def _total_rows(table: Table, measured: list[str]) -> list[int]:
    """The rows that a spreadsheet added, such as "Total" or "a Average".

    "Mean" and "total" are also words that people say. So in a column of labels, such a name counts
    only if the row's numbers are that of the rows above it.
    """
    named = {x: _named_rows(column) for x, column in table.columns.items() if column.dtype == TEXT}
    if not (candidates := sorted({row for rows in named.values() for row in rows})):
        return []
    totals, values, last = set[int](), [], len(table) - 1
    for header in measured:
        column, rows = table.columns[header], named.get(header, [])
        column = np.where(np.isin(np.arange(len(column)), rows), "", column) if rows else column
        with suppress(NotANumber):
            values.append(parse_numbers(column, table.decimal_mark))
            totals.update(rows)  # a name in place of a number is no label
    numbers = np.transpose(values or [np.zeros(len(table))])
    for before, row in zip([-1, *candidates], candidates, strict=False):
        groups = [numbers[before + 1 : row] if row else numbers[1:]]
        if row > last - LAST_TOTALS:
            groups.append(np.delete(numbers[:row], [x for x in totals if x < row], axis=0))
        if np.isnan(numbers[row]).all():  # Excel's row of totals fills only its last cell
            is_total = row == last and str([*table.columns.values()][-1][row])[-1:].isdigit()
        else:
            is_total = any(_is_statistic(numbers[row], group) for group in groups if len(group))
        totals.update([row] * is_total)
    return sorted(totals)


def _named_rows(column: np.ndarray) -> list[int]:
    """The rows with a total's name. One that repeats on the next row labels a track's frames."""
    cells = column.tolist()
    words = {cell for cell in set(cells) if len(cell) < 80 and cell.strip("0123456789.,+-eE")}
    names = {word for word in words if _TOTAL.search(word)}
    rows = {row: cell for row, cell in enumerate(cells) if cell in names} if names else {}
    return [row for row, x in rows.items() if x not in (rows.get(row - 1), rows.get(row + 1))]


def _is_statistic(row: np.ndarray, group: np.ndarray) -> bool:
    """Whether each number in `row` is a statistic of its column in `group`, after rounding."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # empty columns
        statistics = [np.nansum(group, 0), np.nanmean(group, 0), np.isfinite(group).sum(0)]
        statistics += [np.nanstd(group, 0, ddof=ddof) for ddof in (0, 1)]
        statistics += list(np.nanpercentile(group, [0, 50, 100], 0))
    rounding = np.where(
        row == row.round(), np.minimum(0.5, 0.05 * np.abs(row)), 0.05 * statistics[3]
    )
    return bool(((np.abs(statistics - row) <= rounding + 1e-6).any(axis=0) | np.isnan(row)).all())


def _wide_to_long(table: Table, names: Sequence[str], points: dict[str, Places]) -> Table:
    """Make a row for each time point of each row. `names` are the headers, by their places."""
    rows, count = len(table), len(points)
    _refuse_above(MAX_ROWS, rows * count, "rows, with one for each point")
    long, carried = {}, dict(table.columns)
    for formant in sorted({name for places in points.values() for name in places}):
        headers = [names[x[formant]] if formant in x else "" for x in points.values()]
        cells = [carried.pop(header, np.full(rows, np.nan)) for header in headers]
        is_text = any(x.dtype == TEXT for x in cells)
        long[formant] = np.column_stack([as_text(x) if is_text else x for x in cells]).ravel()
    long["token"] = np.arange(1, rows + 1).repeat(count).astype(TEXT)
    long["point"] = np.tile(np.arange(1, count + 1), rows).astype(TEXT)
    long["point_name"] = np.tile(np.array(list(points), TEXT), rows)
    columns = with_text(long, {name: x.repeat(count) for name, x in carried.items()})
    return replace(table, columns=columns, lines=table.lines.repeat(count))


def _with_segments(table: Table) -> Table:
    """Turn emuR's and VoiceSauce's segments into labelled intervals.

    Both list a frame on a boundary twice, once for each segment. The first is dropped.
    """
    plain = {parse_header(name): x for name, x in table.columns.items()}
    time = plain.get(("time", "ms"))
    for names in SEGMENTS:
        found = [plain[name, ""] for name in names if (name, "") in plain]
        if time is None or "interval_start" in table.columns or len(found) < len(names):
            continue
        with suppress(NotANumber):
            starts, ends = (parse_numbers(cells, table.decimal_mark) / 1000 for cells in found[1:3])
            added = {"interval_start": format_times(starts), "interval_end": format_times(ends)}
            repeats = (time[:-1] == time[1:]) & (np.abs(starts[1:] - ends[:-1]) < 1e-3)
            table = replace(table, columns={"label": found[0]} | table.columns | added)
            return table.without(np.flatnonzero(repeats).tolist())
    return table
