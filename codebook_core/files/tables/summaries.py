"""Find the rows of totals and means that spreadsheets add to a table.

A name is not enough, since "mean" and "total" are also words that people say: the row's numbers
must sum up other rows. Where that can be no chance, the name may be in any language, or absent.
"""

import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codebook_core.files.tables.numbers import NotANumber, looks_numeric, parse_numbers

MOST_TOGETHER = 8  # rows of statistics that may follow one another
_NAME = re.compile(
    r"\b((sub|sous-|grand)?tota(l[se]?|al|ux)|sum(s|m[ae]|mary|ma?t?)?|s[ou]m(a|m[ae])?|all|overall"
    r"|means?|av(erage|g)|medi(an[ae]?|[ao])|m[eé]di(a|ane)|min(imum)?|max(imum)?|count|sd|std\w*"
    r"|gesamt\w*|\w*ergebnis|\w*summe|mittel\w*|durchschnitt|anzahl|moyenne|promedio|\w*totaal"
    r"|gemiddelde?|medel\w*|g[ej]+nnomsnitt|gennemsnit|keskiarvo|yhteensä|razem|średnia|celkem"
    r"|součet|průměr|\w*összeg|összesen|átlag|toplam|ortalama|итого?|всего|сумма|среднее|разом"
    r"|σύνολο|المجموع|jumlah|tổng)\b|[合总總小集][计計]|汇总|平均|합계|총계|요약|평균|[Σ∑]",
    re.I,
)
_RANK_OR_SPREAD = re.compile(r"\b(min|max|m[eé]dian|sd|std)", re.I)
_NUMERALS = "0123456789.,+-eE"


@dataclass(frozen=True)
class _Row:
    values: np.ndarray  # (columns,)
    last_digit: np.ndarray  # what each one's last digit is worth


@dataclass(frozen=True)
class _Numbers:
    """A table's measured columns."""

    values: np.ndarray  # (columns, rows), NaN where a cell is empty or a word
    cells: list[np.ndarray]  # each column's text
    mark: str

    def __len__(self) -> int:
        return self.values.shape[1]

    def row(self, row: int) -> _Row:
        decimals = [len(column[row].partition(self.mark)[2]) for column in self.cells]
        return _Row(self.values[:, row], 0.1 ** np.array(decimals))

    def block(self, rows: np.ndarray) -> "_Block":
        return _Block(self.values.take(rows, axis=1))


@dataclass(frozen=True)
class _Block:
    """Rows that another may sum up."""

    values: np.ndarray  # (columns, rows)

    @cached_property
    def count(self) -> np.ndarray:
        return np.isfinite(self.values).sum(axis=1)

    @cached_property
    def total(self) -> np.ndarray:
        return np.nansum(self.values, axis=1)

    @cached_property
    def spread(self) -> np.ndarray:
        deviations = self.values - (self.total / self.count)[:, None]
        return np.sqrt(np.nansum(deviations**2, axis=1) / self.count)

    def matches(self, row: _Row, *, ranks: bool) -> np.ndarray:
        """(statistics, columns): where the row shows the sum, mean, count and other figures."""
        statistics = [self.total, self.total / self.count, self.count]
        if ranks:
            statistics += [*np.nanpercentile(self.values, [0, 50, 100], axis=1)]
            statistics += [self.spread, np.nanstd(self.values, axis=1, ddof=1)]
        size = np.abs(row.values)
        # A short number such as 1 may be exact, and must not pass for everything near it.
        slack = np.minimum(0.6 * row.last_digit, np.maximum(0.005 * size, 0.05 * self.spread))
        errors = np.abs(row.values - np.array(statistics))
        errors[0] /= np.sqrt(self.count)  # each of a sum's terms may have been rounded when saved
        return errors <= slack + 1e-9 * (1 + size)

    def is_summed_up_by(self, row: _Row, name: str | None) -> bool:
        """Whether the row holds what its name says; with None, any statistic."""
        gaps = np.isnan(row.values)
        if ((row.values == self.values.T) | gaps).all():
            return False
        fits = gaps | self.matches(row, ranks=name is None or bool(_RANK_OR_SPREAD.search(name)))
        # Columns may mix sums, means and counts. Any other figure must fill the row.
        return bool(fits[:3].any(axis=0).all() or fits[3:].all(axis=1).any())

    def is_surely_summed_up_by(self, row: _Row) -> bool:
        """Whether it is the sum or the mean, by neither chance nor a symmetrical design."""
        is_sum, is_mean, _ = self.matches(row, ranks=False)
        if not (is_sum | is_mean | np.isnan(row.values)).all():
            return False
        ordered, size = np.sort(self.values, axis=1), np.abs(row.values)
        lopsided = np.nanstd(ordered + ordered[:, ::-1], axis=1) > 1e-6 * self.spread
        telling = is_sum | (is_mean & lopsided & (0.01 * size < self.spread))
        several = (np.abs(self.values) > 0).sum(axis=1) >= 3
        return bool((telling & several & (size > 0)).sum() >= 2)


def summary_rows(
    columns: dict[str, np.ndarray], measured: Collection[str], mark: str, *, unnamed: bool = True
) -> list[int]:
    """`measured` names the columns that should hold numbers, with this decimal mark.

    Without `unnamed`, a row is not found by its numbers alone.
    """
    found: set[int] = set()
    named: dict[int, str] = {}  # rows whose name may be a statistic's
    after_group = set()  # as "a Total" is after "a"
    values, texts = [], []
    for header, column in columns.items():
        if header in measured:
            with suppress(NotANumber):  # most hold no word at all
                values.append(parse_numbers(column, mark))
                texts.append(column)
                continue
        cells = column.tolist()
        lettered = {cell for cell in cells if cell.strip(_NUMERALS)}
        names = {cell for cell in lettered if len(cell) < 80 and _NAME.search(cell)}
        names = {name for name in names if not looks_numeric(name)}
        for row in _rows_holding(names, cells):
            before, after = cells[max(row - 1, 0) : row], cells[row + 1 : row + 2]
            if cells[row] not in before + after:  # a run of them is a label
                named[row] = cells[row]
                if before and cells[row].startswith(before[0] + " "):
                    after_group.add(row)
        if header in measured:
            words = {cell for cell in lettered if not looks_numeric(cell)}
            if len(words) < len(cells) / 2:
                found.update(_rows_holding(names, cells))  # it stands in place of a number
            column = column.copy()
            column[_rows_holding(words, cells)] = ""
            with suppress(NotANumber):
                values.append(parse_numbers(column, mark))
                texts.append(column)
    if not values:
        return sorted(found)
    numbers = _Numbers(np.array(values), texts, mark)
    for row in after_group:  # the subtotal of a single row repeats it
        if np.array_equal(numbers.values[:, row], numbers.values[:, row - 1], equal_nan=True):
            found.add(row)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # empty columns
        found |= set(_subtotals(numbers, named))
        found |= {x for x in _grand_totals(numbers, named, found) if unnamed or x in named}
    # A spreadsheet's own totals row fills only the last column, whatever that holds.
    last = len(numbers) - 1
    is_bare = last > 1 and last in named and np.isnan(numbers.values[:, last]).all()
    if is_bare and _ends_in_total(list(columns.values())[-1], mark):
        found.add(last)
    return sorted(found)


def _rows_holding(wanted: set[str], cells: list[str]) -> list[int]:
    return [row for row, cell in enumerate(cells) if cell in wanted] if wanted else []


def _ends_in_total(column: np.ndarray, mark: str) -> bool:
    with suppress(NotANumber):
        if column[-1] == str((column[:-1] != "").sum()):
            return True
        numbers = parse_numbers(column, mark)
        return bool(numbers[-1] and np.isclose(numbers[-1], np.nansum(numbers[:-1]), rtol=0.005))
    return False


def _subtotals(numbers: _Numbers, named: dict[int, str]) -> Iterator[int]:
    """They stand below or above their groups."""
    plain = np.delete(np.arange(len(numbers)), list(named))
    for group in np.split(plain, np.flatnonzero(np.diff(plain) > 1) + 1):
        if len(group) < 2:
            continue
        block = numbers.block(group)
        for edge, step in ((int(group[-1]), 1), (int(group[0]), -1)):
            for row in range(edge + step, edge + step * (MOST_TOGETHER + 1), step):
                if row not in named:
                    break
                if block.is_summed_up_by(numbers.row(row), named[row]):
                    yield row


def _grand_totals(numbers: _Numbers, named: dict[int, str], subtotals: set[int]) -> Iterator[int]:
    """They stand at either end, perhaps several together."""
    rows = np.arange(len(numbers))
    is_data = ~np.isin(rows, list(subtotals))
    for order in (rows, rows[::-1]):
        for size in range(1, min(MOST_TOGETHER, len(rows) - 2) + 1):
            inner, outer = order[size:], order[:size].tolist()
            block = numbers.block(inner[is_data[inner]])
            if sure := block.is_surely_summed_up_by(numbers.row(outer[-1])):
                yield outer[-1]
            if sure or all(row in named for row in outer):
                for row in outer:
                    if block.is_summed_up_by(numbers.row(row), None if sure else named[row]):
                        yield row
            elif size > 2:
                break
