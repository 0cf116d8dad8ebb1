"""A table's cells: numbers as people write them, and text that spreadsheets leave as text."""

import re

import numpy as np

MISSING = {
    "", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "--undefined--", "undefined", "?", ".",
    "-", "--", "–", "—",
}  # fmt: skip
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
# Phone labels start with @, + and - too, so those are formulas only with a formula's syntax.
_FORMULA = re.compile(
    r"'*\s*(=.|[@+-].*[(|!]|[+-].*[\w)]\s*[-+*/^&=]\s*[\w(]|[+-]\$?[A-Z]+\$?\d+$)", re.S
)


class NotANumber(ValueError):
    def __init__(self, row: int) -> None:
        self.row = row


def looks_numeric(cell: str) -> bool:
    """Whether a cell could be a number or a missing one, in any style."""
    cell = _tidy(cell)
    return cell.lower() in MISSING or bool(_NUMBER.fullmatch(re.sub(r"[,.]", "", cell)))


def parse_numbers(cells: np.ndarray) -> np.ndarray:
    """Floats, NaN where missing. The whole column decides which mark is the decimal one."""
    blank = np.isin(cells, ["", "NA", "--undefined--"])
    try:
        numbers = np.where(blank, "nan", cells).astype(float)
        if not np.isinf(numbers).any() and (np.strings.find(cells, "_") < 0).all():
            return numbers
    except ValueError:
        pass
    tidy = [_tidy(cell) for cell in cells.tolist()]
    decimal, grouping = (",", ".") if _has_decimal_commas(tidy) else (".", ",")
    numbers = np.full(len(tidy), np.nan)
    for row, cell in enumerate(tidy):
        if cell.lower() in MISSING:
            continue
        whole, mark, fraction = cell.partition(decimal)
        if _GROUPED[grouping].fullmatch(whole):
            whole = whole.replace(grouping, "")
        cell = whole + ("." if mark else "") + fraction
        if not _NUMBER.fullmatch(cell) or np.isinf(float(cell)):
            raise NotANumber(row)
        numbers[row] = float(cell)
    return numbers


def _tidy(cell: str) -> str:
    cell = re.sub(r"(?<=\d)[\s'’](?=\d{3}(\D|$))", "", cell.strip())  # as in 1 234 and 1'234
    return cell.replace("−", "-")


def _has_decimal_commas(cells: list[str]) -> bool:
    """Only 1,234 could be either, and is read as the cells round it suggest."""
    for cell in cells:
        if "," in cell and "." in cell:
            return cell.rindex(",") > cell.rindex(".")
        if "," in cell and not _GROUPED[","].fullmatch(cell):
            return True
    return not any("." in cell and cell != "." for cell in cells)


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = _FORMULA.match(text) and not _NUMBER.fullmatch(text.strip())
    return "'" + text if is_formula else text


def unprotect(text: str) -> str:
    return text[1:] if text.startswith("'") and protect(text[1:]) == text else text
