"""Praat's own formats: Formant files, tables and TextGrids."""

from pathlib import Path
from tempfile import TemporaryDirectory

import parselmouth
from parselmouth.praat import call

from codebook_core.errors import InputError
from codebook_core.files.praat.textgrids import BINARY_START, parse_binary, parse_text
from codebook_core.files.praat.tiers import choose_tier, to_intervals
from codebook_core.files.sources import Source
from codebook_core.files.tables.reading import MAX_BYTES, read_text
from codebook_core.files.writing import Output, open_output
from codebook_core.speech.intervals import Intervals


def praat_file_to_text(source: Source) -> str:
    """A Formant or Table file as tab-separated text, so that one reader serves every table."""
    thing = _read(source, "Formant", "Table")
    if thing.class_name == "Formant":
        thing = call(thing, "Down to Table", False, True, 9, True, 20, True, 6, True)
    return str(call(thing, "List", False))


def read_intervals(source: Source, tier: str | None = None) -> Intervals:
    """One tier, by name or number, with its empty intervals. By default, that of the phones."""
    _check(source, "TextGrid")
    with source.path.open("rb") as file:
        start = file.read(len(BINARY_START))
    if start == BINARY_START:
        tiers = parse_binary(source.path.read_bytes())
    elif start.startswith(b"ooBinaryFile"):
        raise InputError("a Praat TextGrid file is needed, and this is another of Praat's files")
    else:
        tiers = parse_text(read_text(source))
    return to_intervals(choose_tier(tiers, tier, source.name), source.name)


def _check(source: Source, wanted: str) -> None:
    if source.kind != "praat":
        raise InputError(f"a Praat {wanted} file is needed, and this is not one")
    if source.path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // 2**30} GiB")


def _read(source: Source, *classes: str) -> parselmouth.Data:
    wanted = " or ".join(classes)
    _check(source, wanted)
    try:
        thing = parselmouth.read(str(source.path.absolute()))
    except (parselmouth.PraatError, UnicodeError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise InputError(
            f"Praat cannot read it, so it may be truncated or damaged ({cause})"
        ) from None
    if thing.class_name not in classes:
        raise InputError(f"a Praat {wanted} file is needed, and this is a {thing.class_name}")
    return thing


def write_textgrid(output: Output, grid: parselmouth.Data) -> None:
    with TemporaryDirectory() as folder, open_output(output) as file:
        path = Path(folder, "grid")  # Praat writes only to a path
        grid.save(str(path))
        file.write(path.read_bytes())
