"""A table's cells: numbers as people write them, and numbers and text as we write them."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby

import numpy as np

from codebook_core.files.writing import Output, open_output
from codebook_core.speech.intervals import format_time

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
    """Floats, NaN where missing. The decimal mark is `usual_mark` unless the cells show another."""
    texts = cells.tolist()
    with suppress(ValueError):
        return _parse_plain(texts, usual_mark)
    tidy = [_tidy(cell) for cell in texts]
    decimal = decimal_mark(tidy) or usual_mark
    grouping = "," if decimal == "." else "."
    numbers = np.full(len(tidy), np.nan)
    for row, cell in enumerate(tidy):
        if is_missing(cell):
            continue
        whole, mark, fraction = cell.partition(decimal)
        if _GROUPED[grouping].fullmatch(whole):
            whole = whole.replace(grouping, "")
        cell = whole + ("." if mark else "") + fraction
        if not _NUMBER.fullmatch(cell) or np.isinf(float(cell)):
            raise NotANumber(row)
        numbers[row] = float(cell)
    return numbers


def _parse_plain(cells: list[str], mark: str) -> np.ndarray:
    """The quick way, for cells that need no tidying. Any other raises ValueError."""
    joined = "".join(cells)
    if "_" in joined or (mark == "," and "." in joined):  # float would let these pass
        raise ValueError
    numbers = []
    for cell in cells:
        try:
            numbers.append(float(cell.replace(mark, ".")))
        except ValueError:
            if not is_missing(cell):
                raise
            numbers.append(np.nan)
    parsed = np.array(numbers)
    if np.isinf(parsed).any():
        raise ValueError
    return parsed


def _tidy(cell: str) -> str:
    return _THOUSANDS_GAP.sub("", cell.strip()).replace("−", "-")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark in the first cell that shows one. 1,234 and 1.234 could be read either way."""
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
    """`parts` all have the same columns, and their rows follow one another."""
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
    """One object for each row, with a table's digits. An empty number is null."""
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
        if columns[name].dtype.kind in "TUO":
            return "text"
        return "time" if name == "time" else "numbers"

    pieces = []  # each has a string for every row: a cell, or a run of neighbouring numbers
    for kind, names in groupby(columns, kind_of):
        run = [columns[name] for name in names]
        if kind == "numbers":
            pieces.append(format_rows(run, separator))
        elif kind == "time":
            pieces.append([format_time(t) if t == t else "" for t in run[0].tolist()])
        else:
            pieces += [_quoted_cells(column.tolist(), separator) for column in run]
    return "\n".join(map(separator.join, zip(*pieces, strict=True))) + "\n"


def _quoted_cells(cells: list[str], separator: str) -> list[str]:
    distinct = {text: _quoted(text, separator) for text in set(cells)}
    return [distinct[text] for text in cells]


def _quoted(text: str, separator: str) -> str:
    text = escape_formula(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES[separator].search(text) else text


def format_rows(columns: list[np.ndarray], separator: str) -> list[str]:
    """float32 gets 7 significant digits, and the rest 10. NaN is an empty cell."""
    formats, values = [], []
    for column in columns:
        if column.dtype != np.float32 and (np.abs(column) >= 1e6).any():
            # A large number may be a clock's time or someone's ID, and so keeps every digit.
            exact = (repr(x) if abs(x) >= 1e6 else f"{x:.10g}" for x in column.tolist())
            formats.append("%s")
            values.append([cell.removesuffix(".0") for cell in exact])
        else:
            formats.append("%.7g" if column.dtype == np.float32 else "%.10g")
            values.append(column.tolist())
    template = separator.join(formats)
    return [(template % row).replace("nan", "") for row in zip(*values, strict=True)]
