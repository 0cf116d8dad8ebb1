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

EDGE = 8  # rows at the top and at the bottom that may sum up all the others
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


@dataclass(frozen=True)
class _Block:
    """Rows that another may sum up."""

    values: np.ndarray  # (rows, columns)

    @cached_property
    def count(self) -> np.ndarray:
        return np.isfinite(self.values).sum(axis=0)

    @cached_property
    def total(self) -> np.ndarray:
        return np.nansum(self.values, axis=0)

    @cached_property
    def spread(self) -> np.ndarray:
        return np.nanstd(self.values, axis=0)

    @cached_property
    def other_statistics(self) -> list[np.ndarray]:
        sample_sd = self.spread * np.sqrt(self.count / (self.count - 1))
        ranks = np.nanpercentile(self.values, [0, 50, 100], axis=0)
        return [*ranks, self.spread, sample_sd]

    def near(self, row: np.ndarray, digit: np.ndarray, to: np.ndarray) -> np.ndarray:
        """For each column, whether the row shows `to` as far as its last digit can."""
        # A short number such as 1 may be exact, and must not pass for everything near it.
        slack = np.minimum(0.6 * digit, np.maximum(0.005 * np.abs(row), 0.05 * self.spread))
        if to is self.total:  # each of its terms may have been rounded as it was saved
            slack = slack * np.sqrt(self.count)
        return np.abs(row - to) <= slack + 1e-9 * (1 + np.abs(row))

    def sums_to(self, row: np.ndarray, digit: np.ndarray, name: str | None) -> bool:
        """Whether the row holds what its name says of these rows; with None, any statistic."""
        gaps = np.isnan(row)
        if gaps.all() or not len(self.values) or ((self.values == row) | gaps).all():
            return False
        usual = (self.total, self.total / self.count, self.count)  # each column may have its own
        if np.any([gaps, *(self.near(row, digit, x) for x in usual)], axis=0).all():
            return True
        if name is not None and not _RANK_OR_SPREAD.search(name):
            return False
        return any((gaps | self.near(row, digit, x)).all() for x in self.other_statistics)

    def surely_sums_to(self, row: np.ndarray, digit: np.ndarray) -> bool:
        """Whether it is their sum or mean, by neither chance nor a symmetrical design."""
        is_sum = self.near(row, digit, self.total)
        is_mean = self.near(row, digit, self.total / self.count)
        if not (is_sum | is_mean | np.isnan(row)).all():
            return False
        ordered = np.sort(self.values, axis=0)
        lopsided = np.nanstd(ordered + ordered[::-1], axis=0) > 1e-6 * self.spread
        telling = is_sum | (is_mean & lopsided & (0.01 * np.abs(row) < self.spread))
        several = (np.abs(self.values) > 0).sum(axis=0) >= 3
        return bool((telling & several & (np.abs(row) > 0)).sum() >= 2)


def summary_rows(columns: dict[str, np.ndarray], measured: Collection[str], mark: str) -> list[int]:
    """`measured` names the columns that should hold numbers, with this decimal mark."""
    numeric, values, found = [], [], set()
    named: dict[int, str] = {}
    after_group = set()  # as "a Total" is after "a"
    for header, column in columns.items():
        lettered = np.flatnonzero(np.strings.strip(column, "0123456789.,+-eE") != "")
        words = {cell for cell in set(column[lettered].tolist()) if not looks_numeric(cell)}
        names = {word for word in words if len(word) < 80 and _NAME.search(word)}
        for row in lettered[_among(column[lettered], names)].tolist():
            if header in measured and len(words) < len(column) / 2:
                found.add(row)  # it stands in place of a number
            if column[row] not in (*column[max(row - 1, 0) : row], *column[row + 1 : row + 2]):
                named[row] = column[row]
                if row > 0 and column[row].startswith(column[row - 1] + " "):
                    after_group.add(row)
        if header in measured:
            numbers = column.copy()
            numbers[lettered[_among(column[lettered], words)]] = ""
            with suppress(NotANumber):
                values.append(parse_numbers(numbers, mark))
                numeric.append(numbers)
    if values:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # empty columns
            table = np.column_stack(values)
            # The subtotal of a single row repeats it.
            found.update(n for n in after_group if np.array_equal(table[n], table[n - 1], True))
            found.update(_by_arithmetic(table, numeric, named, mark, found))
        # A spreadsheet's own totals row fills only the last column, whatever that holds.
        last = len(values[0]) - 1
        if last > 1 and last in named and np.isnan([x[last] for x in values]).all():
            found.update([last] if _ends_in_total(list(columns.values())[-1], mark) else [])
    return sorted(found)


def _among(cells: np.ndarray, wanted: set[str]) -> np.ndarray:
    return np.array([cell in wanted for cell in cells.tolist()], bool)


def _ends_in_total(column: np.ndarray, mark: str) -> bool:
    with suppress(NotANumber):
        if column[-1] == str((column[:-1] != "").sum()):
            return True
        numbers = parse_numbers(column, mark)
        return bool(numbers[-1] and np.isclose(numbers[-1], np.nansum(numbers[:-1]), rtol=0.005))
    return False


def _by_arithmetic(
    values: np.ndarray, cells: list[np.ndarray], named: dict[int, str], mark: str, known: set[int]
) -> Iterator[int]:
    def shown(row: int) -> tuple[np.ndarray, np.ndarray]:
        """The row's numbers, and the worth of each one's last digit."""
        decimals = [len(column[row].partition(mark)[2]) for column in cells]
        return values[row], 0.1 ** np.array(decimals)

    # Subtotals stand below or above their groups.
    count, subtotals = len(values), set(known)
    plain = np.delete(np.arange(count), list(named))
    groups = np.split(plain, np.flatnonzero(np.diff(plain) > 1) + 1) if len(plain) else []
    for group in groups:
        block = _Block(values[group])
        for row, step in ((int(group[-1]) + 1, 1), (int(group[0]) - 1, -1)):
            while row in named:
                if len(group) > 1 and block.sums_to(*shown(row), named[row]):
                    subtotals.add(row)
                row += step
    yield from subtotals
    # Grand totals stand at either end, perhaps several together.
    for order in (np.arange(count), np.arange(count)[::-1]):
        for size in range(1, min(EDGE, count - 2) + 1):
            inner, outer = order[size:], order[:size].tolist()
            block = _Block(values[inner[~np.isin(inner, list(subtotals))]])
            if sure := block.surely_sums_to(*shown(outer[-1])):
                yield outer[-1]
            if sure or all(row in named for row in outer):
                for row in outer:
                    if block.sums_to(*shown(row), None if sure else named[row]):
                        yield row
            elif size > 2:
                break
