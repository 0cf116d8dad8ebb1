"""Find the header and the rows in a table's text, whatever stands round them."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from codebook_core.errors import InputError
from codebook_core.files.columns import parse_header
from codebook_core.files.numbers import looks_numeric

HEADER_WITHIN = 200  # lines
SEPARATORS = "\t;,| "


@dataclass(frozen=True)
class Layout:
    last_line: int  # of the header
    separator: str
    header: list[str]  # one name for each column; empty where it has none
    starts_with_number: bool


def find_layout(lines: list[str], expected: Collection[str]) -> Layout:
    """The header is the line that names most of the expected columns, with numbers below them."""
    best, best_score = None, (0, 0)
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for separator in SEPARATORS:
            if separator == " ":
                line = re.sub(r"\s+(?=[(\[])", "", line)  # keeps F1 (Hz) in one piece
            header = [cell.strip() for _, row in _split(iter([line]), separator) for cell in row]
            if not any(parse_header(name)[0] in expected for name in header):
                continue
            below, last_line = list(islice(_split(iter(lines[number:]), separator), 10)), number
            if below and (with_units := _with_units(header, below[0][1], expected)):
                header, last_line = with_units, number + below.pop(0)[0]
            rows = [row for _, row in below if not row[0].startswith("#")]
            if _has_row_names(line, header, rows, expected):
                header = ["", *header]
            known = [
                place for place, name in enumerate(header) if parse_header(name)[0] in expected
            ]
            first = rows[0] if rows else []
            score = (
                sum(place < len(first) and looks_numeric(first[place]) for place in known),
                len(known),
            )
            if score > best_score:
                best, best_score = Layout(last_line, separator, header, known[0] == 0), score
    if best is None:
        raise InputError(f"no header names any of the columns {', '.join(list(expected)[:8])}")
    return best


def full_rows(
    lines: Iterator[str], layout: Layout, ends_in_newline: bool
) -> Iterator[tuple[int, list[str]]]:
    """Each row below the header, with its line's number and a cell for every column."""
    cut_short, width, separator = None, len(layout.header), layout.separator
    for number, row in _split(islice(lines, layout.last_line, None), separator):
        line, cut_short = layout.last_line + number, None
        # A # alone, or before a word, is also a label for a boundary.
        is_prose = len(row) == 1 or row[0].startswith("# ") or not any(map(looks_numeric, row[1:]))
        if row[0].startswith("#") and (layout.starts_with_number or is_prose):
            continue
        if len(row) != width:
            # With spaces between cells, there is no telling which of them is absent.
            if any(cell.strip() for cell in row[width:]) or separator == " ":
                raise InputError(f"line {line} has {len(row)} cells, and the header has {width}")
            cut_short = line if len(row) < width else None
            row = (row + [""] * width)[:width]
        if any("\n" in cell and cell.count(separator) >= width - 1 > 0 for cell in row):
            raise InputError(f"a quote that opens before line {line} swallows whole rows")
        yield line, row
    if cut_short and not ends_in_newline:
        raise InputError(f"line {cut_short} is cut short: the file is truncated")


def _with_units(header: list[str], row: list[str], expected: Collection[str]) -> list[str] | None:
    """The header joined with the row below it, if that row gives only units."""
    if len(row) != len(header) or any(looks_numeric(cell) for cell in row if cell.strip()):
        return None
    joined = [
        f"{name} ({unit.strip()})" if parse_header(name)[0] in expected and unit.strip() else name
        for name, unit in zip(header, row, strict=True)
    ]
    same = all(
        parse_header(a)[0] == parse_header(b)[0] for a, b in zip(header, joined, strict=True)
    )
    return joined if same and joined != header else None


def _has_row_names(
    line: str, header: list[str], rows: list[list[str]], expected: Collection[str]
) -> bool:
    """R's write.table gives each row a name, and the names no header."""
    if not rows or any(len(row) != len(header) + 1 for row in rows):
        return False
    numbered = all(row[0].strip().isdigit() for row in rows)
    named = line.startswith('"') or (
        parse_header(header[0])[0] in expected and not looks_numeric(rows[0][0])
    )
    return (numbered or named) and any(row[-1].strip() for row in rows)


def _split(lines: Iterator[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Rows that are not blank, each with the number of its last line among `lines`."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                yield reader.line_num, row
    except csv.Error:
        raise InputError("a cell is too long for a table, or its quotes do not close") from None
