"""A table's cells: numbers as people write them, and text that spreadsheets leave as text."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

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
    """The mark that the first telling cell shows. 1,234 and 1.234 could be read either way."""
    for cell in cells:
        marks = [mark for mark in ",." if mark in cell and not is_missing(cell)]
        if len(marks) == 2:
            return max(marks, key=cell.rindex)
        if marks and not _GROUPED[marks[0]].fullmatch(cell) and looks_numeric(cell):
            return marks[0]
    return None


def format_time(seconds: float) -> str:
    """To the nanosecond on any clock, without the last digits that arithmetic leaves."""
    if abs(seconds) < 10:
        return f"{seconds:.10g}"
    return repr(round(float(seconds), 9)).removesuffix(".0")


def format_times(seconds: np.ndarray) -> np.ndarray:
    """As a column of text."""
    return np.array([format_time(time) for time in seconds.tolist()], np.dtypes.StringDType())


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = _FORMULA.match(text) and not _NUMBER.fullmatch(text.strip())
    return "'" + text if is_formula else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and escape_formula(text[1:]) == text else text
