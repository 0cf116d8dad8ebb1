"""Write CSV and TSV in UTF-8, with an empty cell for each missing value."""

import re
from collections.abc import Iterable
from itertools import groupby

import numpy as np

from codebook_core.files.tables.digits import format_rows
from codebook_core.files.tables.numbers import escape_formula, format_time
from codebook_core.files.writing import Output, open_output

BATCH = 50_000  # cells that are formatted at once
_NEEDS_QUOTES = {separator: re.compile(f'[{separator}"\n\r]') for separator in ",\t"}


def write_table(output: Output, parts: Iterable[dict[str, np.ndarray]], form: str = "csv") -> None:
    """`parts` all have the same columns, and their rows follow one another."""
    separator = "\t" if form == "tsv" else ","
    with open_output(output) as file:
        for number, part in enumerate(parts):
            if number == 0:
                header = separator.join(_quoted(name, separator) for name in part) + "\n"
                file.write(header.encode())
            rows, step = len(next(iter(part.values()))), BATCH // len(part) + 1
            for start in range(0, rows, step):
                batch = {name: x[start : start + step] for name, x in part.items()}
                file.write(_lines(batch, separator).encode(errors="backslashreplace"))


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
