"""A spreadsheet's sheets as CSV text, so that one reader serves every table."""

import csv
import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from codebook_core.errors import InputError
from codebook_core.files.text import MAX_BYTES

_STARTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods, and .xls


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _STARTS


def sheets_as_text(path: Path) -> Iterator[tuple[str, str]]:
    """The name and text of each sheet that is not hidden. A line's number is its row's."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise InputError(f"unpacked, it is larger than the limit of {MAX_BYTES // 2**30} GiB")
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                rows = cells.to_python(skip_empty_area=False)
                text = io.StringIO()
                csv.writer(text).writerows(map(_cell, row) for row in rows)
                yield sheet.name, text.getvalue()
    except CalamineError as error:
        raise InputError(f"it cannot be read as a spreadsheet ({error})") from None


def _cell(value: object) -> str:
    """Every number is stored as a float, and speaker 12 must not become 12.0."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
