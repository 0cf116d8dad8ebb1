"""Read a table as Excel, R, Praat or a person saved it."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from charset_normalizer import from_bytes

from codebook_core.errors import InputError
from codebook_core.files import cells
from codebook_core.files.columns import understand
from codebook_core.files.hdf5 import TEXT
from codebook_core.files.sources import Source

MAX_BYTES = 2**30
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2000
HEADER_WITHIN = 200  # lines
SEPARATORS = "\t;,| "
# One legacy code page: among several, a few accented labels cannot tell which was meant.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_PLAIN_UNITS = ("", "hz", "hertz", "s", "sec", "secs", "second", "seconds")


@dataclass(frozen=True)
class Table:
    columns: dict[str, np.ndarray]  # text, by the header as it was written
    lines: np.ndarray  # each row's line in the file
    decimal_commas: bool = False  # whether numbers that we only carry may have them

    def __len__(self) -> int:
        return len(self.lines)

    def header(self, meaning: str) -> str | None:
        """The header that stands for one of our names."""
        found = [header for header in self.columns if understand(header)[0] == meaning]
        for preferred in (
            [header for header in found if understand(header)[1] in _PLAIN_UNITS],
            [header for header in found if header.lower().startswith(meaning.lower())],
        ):
            found = [header for header in found if header in preferred] or found
        if len(found) > 1:
            raise InputError(
                f"columns '{found[0]}' and '{found[1]}' could both be {meaning}: rename one"
            )
        return found[0] if found else None

    def unit(self, meaning: str) -> str:
        return understand(self.header(meaning) or "")[1]

    def numbers(self, meaning: str) -> np.ndarray:
        header = self.header(meaning)
        if header is None:
            raise InputError(f"it has no column {meaning}")
        try:
            return cells.parse_numbers(self.columns[header])
        except cells.NotANumber as error:
            cell = str(self.columns[header][error.row])[:40]
            raise InputError(
                f"line {self.lines[error.row]}: {header} is '{cell}', not a number"
            ) from None

    def refuse(self, wrong: np.ndarray, cause: str, values: np.ndarray | None = None) -> None:
        """Stop at the first row that is `wrong`. Its value fills a {} in `cause`."""
        if wrong.any():
            row = int(wrong.argmax())
            detail = cause if values is None else cause.replace("{}", f"{values[row]:g}")
            raise InputError(f"line {self.lines[row]}: {detail}")

    def others(self, used: Collection[str]) -> dict[str, np.ndarray]:
        """The columns that stand for none of the names `used`, to be carried through as text."""
        taken = {self.header(meaning) for meaning in used}
        return {h: self._carried(column) for h, column in self.columns.items() if h not in taken}

    def _carried(self, column: np.ndarray) -> np.ndarray:
        if np.strings.startswith(column, "'").any():
            return np.array([cells.unprotect(cell) for cell in column.tolist()], TEXT)
        has_commas = self.decimal_commas and (np.strings.find(column, ",") >= 0).any()
        if has_commas and all(
            c.count(",") < 2 and "." not in c and cells.looks_numeric(c) for c in column.tolist()
        ):
            return np.strings.replace(column, ",", ".")
        return column


def read_text(source: Source) -> str:
    if source.path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // 2**30} GiB for text")
    data = source.path.read_bytes()
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    # They come best first, but IPA looks messy enough to rank valid UTF-8 below a code page.
    match = min(matches, key=lambda m: m.encoding != "utf_8" or "\0" in str(m), default=None)
    if match is None or "\0" in str(match):
        raise InputError("it is not text, a recording, or a file from Praat or vtcodebook")
    return str(match)


def read_table(source: Source, expected: Collection[str]) -> Table:
    """`expected` are our names for the columns by which its header can be told from a title."""
    if source.kind == "praat":
        from codebook_core.files.praat import praat_file_to_text

        return parse_table(praat_file_to_text(source), expected)
    if source.kind != "text":
        raise InputError(
            f"a table is needed, and this is {'a recording' if source.kind == 'audio' else 'HDF5'}"
        )
    return parse_table(read_text(source), expected)


def parse_table(text: str, expected: Collection[str]) -> Table:
    stream = io.StringIO(text, newline=None)
    skipped, separator, header, width = _find_header(
        list(islice(stream, HEADER_WITHIN + 20)), expected
    )
    if len(header) > MAX_COLUMNS:
        raise InputError(f"it has more than the limit of {MAX_COLUMNS} columns")
    if text.count("\n") > MAX_ROWS + HEADER_WITHIN:
        raise InputError(f"it has more than the limit of {MAX_ROWS:,} rows")
    stream.seek(0)
    rows = _full_rows(
        islice(stream, skipped, None), separator, skipped, width, text.endswith(("\n", "\r"))
    )
    lines, blocks = [], []
    while batch := list(islice(rows, 10_000)):
        lines += [line for line, _ in batch]
        blocks.append(np.strings.strip(np.array([row for _, row in batch], TEXT)))
    if not blocks:
        raise InputError("it has a header but no rows")
    columns: dict[str, np.ndarray] = {}
    for place, name in enumerate([""] * (width - len(header)) + header):
        column = np.concatenate([block[:, place] for block in blocks])
        if name in columns and understand(name)[0] in expected:
            raise InputError(f"it has two columns named '{name}': rename one")
        if name or (column != "").any():
            name = cells.unprotect(name) or f"column_{place + 1}"
            columns[f"{name}_{place + 1}" if name in columns else name] = column
    return Table(columns, np.array(lines), decimal_commas=separator != ",")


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


def _find_header(lines: list[str], expected: Collection[str]) -> tuple[int, str, list[str], int]:
    """The header's line, the separator, the header's cells and the width of the rows.

    It is the line that names most of the expected columns and has numbers below those names.
    """
    best, best_score = None, (0, 0)
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for separator in SEPARATORS:
            if separator == " ":
                line = re.sub(r"\s+(?=[(\[])", "", line)  # keeps F1 (Hz) in one piece
            header = [cell.strip() for _, row in _split(iter([line]), separator) for cell in row]
            known = [place for place, cell in enumerate(header) if understand(cell)[0] in expected]
            if not known:
                continue
            below = [row for _, row in islice(_split(iter(lines[number:]), separator), 10)]
            # R's write.table gives each row a name, and the names no header.
            shift = int(
                bool(below)
                and all(
                    len(r) == len(header) + 1 and r[0].strip().isdigit() and r[-1].strip()
                    for r in below
                )
            )
            numeric = sum(
                place + shift < len(below[0]) and cells.looks_numeric(below[0][place + shift])
                for place in (known if below else ())
            )
            if (numeric, len(known)) > best_score:
                best, best_score = (
                    (number, separator, header, len(header) + shift),
                    (numeric, len(known)),
                )
    if best is None:
        raise InputError(f"no header names any of the columns {', '.join(list(expected)[:8])}")
    return best


def _full_rows(
    lines: Iterator[str], separator: str, skipped: int, width: int, ends_in_newline: bool
) -> Iterator[tuple[int, list[str]]]:
    cut_short = None
    for number, row in _split(lines, separator):
        line, cut_short = skipped + number, None
        if len(row) != width:
            if row[0].lstrip().startswith("#"):
                continue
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
