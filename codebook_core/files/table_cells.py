"""The cells of tables: parsing numbers as people write them, and writing tables of our own."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from tempfile import TemporaryFile
from zipfile import ZipFile

import numpy as np

from codebook_core.files.writing import Output, open_output
from codebook_core.speech.intervals import TEXT, format_time

MISSING = {
    "", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "--undefined--", "undefined", "?", ".",
    "-", "--", "–", "—",
}  # fmt: skip
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# Spreadsheets' errors by their form, in any language: #N/A, #¡DIV/0!, Err:502, and ##### for a
# number too wide for its column.
_ERROR = re.compile(r"#[¡¿]?[^\W\d_][\w/.]*[!?]?|#{2,}|[^\W\d_]+\s?:\s?[57]\d\d")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
_THOUSANDS_GAP = re.compile(r"(?<=\d)[\s'’](?=\d{3}(\D|$))")  # as in 1 234 and 1'234
# Phone labels start with @, + and - too, so those are formulas only with a formula's syntax.
_FORMULA = re.compile(
    r"'*\s*(=.|[@+-].*[(|!]|[+-].*[\w)]\s*[-+*/^&=]\s*[\w(]|[+-]\$?[A-Z]+\$?\d+$)", re.S
)

WRITING_BATCH = 50_000  # cells that are formatted at once
_NEEDS_QUOTES = {separator: re.compile(f'[{separator}"\n\r]') for separator in ",\t"}


class NotANumber(ValueError):
    def __init__(self, row: int) -> None:
        self.row = row


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING or bool(_ERROR.fullmatch(cell))


def looks_numeric(cell: str) -> bool:
    """Whether a cell could be a number or a missing one, in any style."""
    cell = _tidy(cell)
    return is_missing(cell) or bool(_NUMBER.fullmatch(cell.replace(",", "").replace(".", "")))


def parse_numbers(cells: np.ndarray, usual_mark: str = ".") -> np.ndarray:
    """A column as finite floats, with NaN where one is missing. Any other cell raises NotANumber.

    The decimal mark of text is `usual_mark`, unless the cells show another.
    """
    numbers = (
        _parse_text(cells.tolist(), usual_mark) if cells.dtype == TEXT else cells.astype(float)
    )
    if np.isinf(numbers).any():
        raise NotANumber(int(np.isinf(numbers).argmax()))
    return numbers


def _parse_text(cells: list[str], mark: str) -> np.ndarray:
    joined = "".join(cells)
    if "_" not in joined and not (mark == "," and "." in joined):  # which float would let pass
        with suppress(ValueError):  # the quick way, for cells that need no tidying
            plain = ("nan" if x.lower() in MISSING else x.replace(mark, ".") for x in cells)
            return np.array(list(map(float, plain)))
    cells = [_tidy(cell) for cell in cells]
    mark = decimal_mark(cells) or mark
    grouping, numbers = "," if mark == "." else ".", np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        if not is_missing(cell):
            whole, point, fraction = cell.partition(mark)
            whole = whole.replace(grouping, "") if _GROUPED[grouping].fullmatch(whole) else whole
            if not _NUMBER.fullmatch(plain_cell := whole + "." * len(point) + fraction):
                raise NotANumber(row)
            numbers[row] = float(plain_cell)
    return numbers


def _tidy(cell: str) -> str:
    return _THOUSANDS_GAP.sub("", cell.strip()).replace("−", "-")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that shows one. 1,234 and 1.234 show none."""
    for cell in cells:
        marks = [mark for mark in ",." if mark in cell and not is_missing(cell)]
        if len(marks) == 2:
            return max(marks, key=cell.rindex)
        if marks and not _GROUPED[marks[0]].fullmatch(cell) and looks_numeric(cell):
            return marks[0]
    return None


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = _FORMULA.match(text) and not _NUMBER.fullmatch(text.strip())
    return "'" + text if is_formula else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and escape_formula(text[1:]) == text else text


def write_table(output: Output, parts: Iterable[dict[str, np.ndarray]], form: str = "csv") -> None:
    """Write CSV, TSV or JSON lines, from `parts` that have the same columns."""
    separator = "\t" if form == "tsv" else ","
    with open_output(output) as file:
        for number, part in enumerate(parts):
            if number == 0 and form != "jsonl":
                header = separator.join(_quoted(name, separator) for name in part) + "\n"
                file.write(header.encode())
            rows, step = len(next(iter(part.values()))), WRITING_BATCH // len(part) + 1
            for start in range(0, rows, step):
                batch = {name: x[start : start + step] for name, x in part.items()}
                lines = _json_lines(batch) if form == "jsonl" else _lines(batch, separator)
                file.write(lines.encode(errors="backslashreplace"))


def _json_lines(columns: dict[str, np.ndarray]) -> str:
    """One JSON object for each row, with the same digits as in a CSV, and null for NaN."""
    numbers = {name: x for name, x in columns.items() if x.dtype.kind not in "TUO"}
    text = {name: x.tolist() for name, x in columns.items() if name not in numbers}
    keys, lines = [json.dumps(name) for name in (*numbers, *text)], []
    for row, line in enumerate(_lines(numbers, ",").splitlines()):
        cells = [cell or "null" for cell in line.split(",")]
        cells += [json.dumps(column[row], ensure_ascii=False) for column in text.values()]
        lines.append("{" + ", ".join(map("{}: {}".format, keys, cells)) + "}\n")
    return "".join(lines)


def _lines(columns: dict[str, np.ndarray], separator: str) -> str:
    def kind_of(name: str) -> str:
        if columns[name].dtype.kind in "TUOb":
            return "text"
        return "time" if name == "time" else "numbers"

    pieces = []  # each has a string for every row: a cell, or a run of neighbouring numbers
    for kind, names in groupby(columns, kind_of):
        run = [columns[name] for name in names]
        if kind == "numbers":
            pieces.append(_format_rows(run, separator))
        elif kind == "time":
            times, which = np.unique(run[0], return_inverse=True)  # many rows may share a time
            cells = [format_time(t) if t == t else "" for t in times.tolist()]
            pieces.append([cells[n] for n in which.tolist()])
        else:
            pieces += [_quoted_cells(column.astype(TEXT).tolist(), separator) for column in run]
    return "\n".join(map(separator.join, zip(*pieces, strict=True))) + "\n"


def _quoted_cells(cells: list[str], separator: str) -> list[str]:
    distinct = {text: _quoted(text, separator) for text in set(cells)}
    return [distinct[text] for text in cells]


def _quoted(text: str, separator: str) -> str:
    text = escape_formula(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES[separator].search(text) else text


def _format_rows(columns: list[np.ndarray], separator: str) -> list[str]:
    """Each row's numbers as text: 7 significant digits for float32, 10 for the rest."""
    formats, values = [], []
    for column in columns:
        is_short = column.dtype in (np.float16, np.float32)
        if not is_short and (np.abs(column) >= 1e6).any():
            # A large number may be a clock's time or someone's ID, and so keeps every digit.
            exact = (repr(x) if abs(x) >= 1e6 else f"{x:.10g}" for x in column.tolist())
            formats.append("%s")
            values.append([cell.removesuffix(".0") for cell in exact])
        else:
            formats.append("%.7g" if is_short else "%.10g")
            values.append(column.tolist())
    template = separator.join(formats)
    return [(template % row).replace("nan", "") for row in zip(*values, strict=True)]


def write_arrays(output: Output, parts: Iterable[dict[str, np.ndarray]], form: str) -> None:
    """Write NumPy's .npz or Parquet in the same way, with one part in memory at a time."""
    kinds: dict[str, np.dtype] = {}
    places: dict[str, list[int]] = {}  # of each column's pieces in the spool, in bytes
    rows = 0
    with open_output(output) as file, TemporaryFile() as spool:
        for part in parts:  # both formats start with the types, which a later part may widen
            rows += len(next(iter(part.values())))
            for name, x in part.items():
                x = np.array(x.tolist(), str) if x.dtype == TEXT else x  # which needs no pickle
                kinds[name] = np.result_type(x, kinds.get(name, x))
                places.setdefault(name, []).append(spool.tell())
                np.save(spool, x)

        def piece(name: str, place: int) -> np.ndarray:
            spool.seek(place)
            return np.load(spool).astype(kinds[name])

        if form == "npz":  # np.savez needs whole columns, and allows none named "file"
            with ZipFile(file, "w") as archive:
                for name, kind in kinds.items():
                    header = {"descr": kind.str, "fortran_order": False, "shape": (rows,)}
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                        np.lib.format.write_array_header_1_0(entry, header)
                        entry.writelines(piece(name, place).tobytes() for place in places[name])
            return
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter

        schema = pa.schema({name: pa.from_numpy_dtype(kind) for name, kind in kinds.items()})
        with ParquetWriter(file, schema) as writer:
            for group in zip(*places.values(), strict=True):
                columns = [pa.array(x, from_pandas=True) for x in map(piece, kinds, group)]
                writer.write_table(pa.table(columns, schema=schema))
