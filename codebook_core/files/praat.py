"""Praat's own formats, which Praat reads: Formant files, tables and TextGrids."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import parselmouth
from parselmouth.praat import call

from codebook_core.errors import InputError
from codebook_core.files.hdf5 import TEXT
from codebook_core.files.sources import Source
from codebook_core.files.writing import Output, open_output
from codebook_core.speech.intervals import Intervals

MAX_BYTES = 2**30
PHONE_TIERS = ("phone", "phones", "segment", "segments", "mau")


def praat_file_to_text(source: Source) -> str:
    """A Formant or Table file as tab-separated text, so that one reader serves every table."""
    thing = _read(source, "Formant", "Table")
    if thing.class_name == "Formant":
        thing = call(thing, "Down to Table", False, True, 9, True, 20, True, 6, True)
    return str(call(thing, "List", False))


def read_intervals(source: Source, tier: str | None = None) -> Intervals:
    """One tier, by name or number. By default, that of the phones or the first with intervals."""
    grid = _read(source, "TextGrid")
    numbers = range(1, call(grid, "Get number of tiers") + 1)
    names = {number: str(call(grid, "Get tier name", number)) for number in numbers}
    with_intervals = [number for number in numbers if call(grid, "Is interval tier", number)]
    listed = ", ".join(f"{number} '{name}'" for number, name in names.items())
    if tier is None:
        phones = [n for n in with_intervals if names[n].lower().split(" ")[-1] in PHONE_TIERS]
        chosen = (phones or with_intervals or list(numbers))[:1]
    else:
        by_name = [n for n in numbers if names[n] == tier]
        chosen = [n for n in numbers if str(n) == tier] or by_name
        chosen = chosen or [n for n in numbers if names[n].strip().lower() == tier.strip().lower()]
    if not chosen:
        raise InputError(f"it has no tier '{tier}'; its tiers are {listed}")
    tiers = [_intervals(grid, number) for number in chosen if number in with_intervals]
    if not tiers:
        raise InputError(f"tier {chosen[0]} has points, not intervals; its tiers are {listed}")
    # Tiers of one name are no trouble if only one is labelled, or if they agree.
    tiers = [one for one in tiers if (one.labels != "").any()] or tiers[:1]
    if len({(tuple(one.starts), tuple(one.labels)) for one in tiers}) > 1:
        raise InputError(f"several tiers are named '{tier}', so give --tier a number: {listed}")
    return tiers[0]


def _intervals(grid: parselmouth.Data, tier: int) -> Intervals:
    numbers = np.arange(1, call(grid, "Get number of intervals", tier) + 1)
    starts, ends, labels = (
        [call(grid, f"Get {what} of interval", tier, number) for number in numbers.tolist()]
        for what in ("start time", "end time", "label")
    )
    return Intervals(np.array(starts), np.array(ends), np.array(labels, TEXT), numbers)


def _read(source: Source, *classes: str) -> parselmouth.Data:
    wanted = " or ".join(classes)
    if source.kind != "praat":
        raise InputError(f"a Praat {wanted} file is needed, and this is not one")
    if source.path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // 2**30} GiB")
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
