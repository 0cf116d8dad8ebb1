"""Find the rows of totals and means that spreadsheets add to a table.

A name is not enough, since "mean" and "total" are also words that people say: the row's numbers
must sum up other rows. Where that can be no chance, the name may be in any language, or absent.
"""

import re
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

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
_Row = tuple[np.ndarray, np.ndarray]  # its numbers, and the worth of each one's last digit


def summary_rows(columns: dict[str, np.ndarray], measured: Collection[str], mark: str) -> list[int]:
    """`measured` names the columns that should hold numbers, with this decimal mark."""
    found: set[int] = set()
    named: dict[int, str] = {}
    after_group = set()  # as "a Total" is after "a"
    numeric = []  # each measured column's numbers, and its cells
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
            cells = column.copy()
            cells[lettered[_among(column[lettered], words)]] = ""
            with suppress(NotANumber):
                numeric.append((parse_numbers(cells, mark), cells))
    if not numeric:
        return sorted(found)
    values = np.column_stack([numbers for numbers, _ in numeric])

    def shown(row: int) -> _Row:
        decimals = [len(cells[row].partition(mark)[2]) for _, cells in numeric]
        return values[row], 0.1 ** np.array(decimals)

    # The subtotal of a single row repeats it.
    found.update(row for row in after_group if np.array_equal(values[row], values[row - 1], True))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # empty columns
        found |= set(_subtotals(values, shown, named))
        found |= set(_grand_totals(values, shown, named, found))
    # A spreadsheet's own totals row fills only the last column, whatever that holds.
    last = len(values) - 1
    if last > 1 and last in named and np.isnan(values[last]).all():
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


def _subtotals(
    values: np.ndarray, shown: Callable[[int], _Row], named: dict[int, str]
) -> Iterator[int]:
    """They stand below or above their groups."""
    plain = np.delete(np.arange(len(values)), list(named))
    for group in np.split(plain, np.flatnonzero(np.diff(plain) > 1) + 1):
        for row, step in ((group[-1], 1), (group[0], -1)) if len(group) > 1 else ():
            while (row := int(row) + step) in named:
                if _sums_up(values[group], *shown(row), named[row]):
                    yield row


def _grand_totals(
    values: np.ndarray, shown: Callable[[int], _Row], named: dict[int, str], subtotals: set[int]
) -> Iterator[int]:
    """They stand at either end, perhaps several together."""
    for order in (np.arange(len(values)), np.arange(len(values))[::-1]):
        for size in range(1, min(EDGE, len(values) - 2) + 1):
            inner, outer = order[size:], order[:size].tolist()
            block = values[inner[~np.isin(inner, list(subtotals))]]
            if sure := _surely_sums_up(block, *shown(outer[-1])):
                yield outer[-1]
            if sure or all(row in named for row in outer):
                for row in outer:
                    if _sums_up(block, *shown(row), None if sure else named[row]):
                        yield row
            elif size > 2:
                break


def _matches(block: np.ndarray, row: np.ndarray, digit: np.ndarray, ranks: bool) -> np.ndarray:
    """(statistics, columns): where the row shows the block's sum, mean, count and other figures."""
    count, total, spread = np.isfinite(block).sum(0), np.nansum(block, 0), np.nanstd(block, 0)
    statistics = [total, total / count, count]
    if ranks:
        sample_sd = np.nanstd(block, axis=0, ddof=1)
        statistics += [*np.nanpercentile(block, [0, 50, 100], axis=0), spread, sample_sd]
    # A short number such as 1 may be exact, and must not pass for everything near it.
    slack = np.minimum(0.6 * digit, np.maximum(0.005 * np.abs(row), 0.05 * spread))
    errors = np.abs(row - np.array(statistics))
    errors[0] /= np.sqrt(count)  # each of a sum's terms may have been rounded as it was saved
    return errors <= slack + 1e-9 * (1 + np.abs(row))


def _sums_up(block: np.ndarray, row: np.ndarray, digit: np.ndarray, name: str | None) -> bool:
    """Whether the row holds what its name says of the block; with None, any statistic."""
    gaps = np.isnan(row)
    if ((block == row) | gaps).all():
        return False
    fits = gaps | _matches(block, row, digit, name is None or bool(_RANK_OR_SPREAD.search(name)))
    # Columns may mix sums, means and counts. Any other figure must fill the row.
    return bool(fits[:3].any(axis=0).all() or fits[3:].all(axis=1).any())


def _surely_sums_up(block: np.ndarray, row: np.ndarray, digit: np.ndarray) -> bool:
    """Whether it is the block's sum or mean, by neither chance nor a symmetrical design."""
    is_sum, is_mean, _ = _matches(block, row, digit, ranks=False)
    if not (is_sum | is_mean | np.isnan(row)).all():
        return False
    ordered, spread = np.sort(block, axis=0), np.nanstd(block, axis=0)
    lopsided = np.nanstd(ordered + ordered[::-1], axis=0) > 1e-6 * spread
    telling = is_sum | (is_mean & lopsided & (0.01 * np.abs(row) < spread))
    several = (np.abs(block) > 0).sum(axis=0) >= 3
    return bool((telling & several & (np.abs(row) > 0)).sum() >= 2)
