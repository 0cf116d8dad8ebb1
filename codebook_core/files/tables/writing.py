"""Write CSV and TSV in UTF-8, with an empty cell for each missing value."""

from collections.abc import Iterable

import numpy as np

from codebook_core.files.tables.numbers import escape_formula, format_time
from codebook_core.files.writing import Output, open_output

BATCH = 5000  # rows


def write_table(output: Output, parts: Iterable[dict[str, np.ndarray]], form: str = "csv") -> None:
    """`parts` all have the same columns, and their rows follow one another."""
    separator = "\t" if form == "tsv" else ","

    def quoted(text: str) -> str:
        text = escape_formula(text)
        special = any(mark in text for mark in (separator, '"', "\n", "\r"))
        return '"' + text.replace('"', '""') + '"' if special else text

    def texts(name: str, column: np.ndarray) -> list[str]:
        values = column.tolist()
        if column.dtype.kind in "TUO":
            known = {text: quoted(text) for text in set(values)}
            return [known[text] for text in values]
        if name == "time":
            return [format_time(value) if value == value else "" for value in values]
        style = "%.7g" if column.dtype == np.float32 else "%.10g"
        return [style % value if value == value else "" for value in values]

    with open_output(output) as file:
        for number, part in enumerate(parts):
            if number == 0:
                file.write((separator.join(map(quoted, part)) + "\n").encode())
            for start in range(0, len(next(iter(part.values()))), BATCH):
                columns = [texts(name, x[start : start + BATCH]) for name, x in part.items()]
                rows = "".join(separator.join(row) + "\n" for row in zip(*columns, strict=True))
                file.write(rows.encode(errors="backslashreplace"))
