"""Files that Praat itself reads or writes: Formant files, tables, TextGrids and Collections."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import parselmouth
from parselmouth.praat import call

from codebook_core.errors import InputError
from codebook_core.files.label_files import Points, Spans
from codebook_core.files.sources import PRAAT_BINARY, Source, decoded_text, limited_path, read_text
from codebook_core.files.writing import Output, write_bytes

APART = 1e-6  # s: Praat keeps only one of a tier's points that coincide


class Tiers(NamedTuple):
    """A TextGrid's tiers by name, in the order in which they are written."""

    labels: dict[str, Spans]
    points: dict[str, Points]
    estimates: dict[str, Spans]  # last, so that the others' numbers do not depend on them


def praat_file_to_text(source: Source) -> str:
    """A Formant or Table file as tab-separated text, so that one reader serves every table."""
    thing = _read_with_praat(source, "Formant", "Table")
    if thing.class_name == "Formant":
        # No frame numbers; times, intensities, counts and bandwidths, each with its decimals.
        thing = call(thing, "Down to Table", False, True, 9, True, 20, True, 6, True)
    return str(call(thing, "List", False))


def textgrid_to_text(source: Source) -> str:
    """A binary TextGrid in Praat's text form."""
    return _as_text(_read_with_praat(source, "TextGrid"), source.name)


def _read_with_praat(source: Source, *classes: str) -> parselmouth.Data:
    """Read an object of one of these classes, from a copy in UTF-8: Praat guesses code pages."""
    data = limited_path(source).read_bytes()
    with _scratch_file(source.name) as copy:
        copy.write_bytes(data if data.startswith(PRAAT_BINARY) else read_text(source).encode())
        try:
            thing = parselmouth.read(str(copy))
        except (parselmouth.PraatError, UnicodeError):
            raise InputError("Praat cannot read it, so it may be truncated or damaged") from None
    if thing.class_name not in classes:
        wanted = " or ".join(classes)
        raise InputError(f"a Praat {wanted} file is needed, and this is a {thing.class_name}")
    return thing


def write_textgrid(output: Output, grid: parselmouth.Data) -> None:
    write_bytes(output, _as_text(grid, output).encode())


def write_tiers(output: Output, span: tuple[float, float], tiers: Tiers) -> None:
    """Write a TextGrid in the long form, which other programs read too."""
    write_textgrid(output, _textgrid(output, span, tiers))


def write_collection(
    output: Output,
    sound: np.ndarray,
    rate: float,
    channels: dict[str, np.ndarray],
    step: float,
    tiers: Tiers,
) -> None:
    """Write a Praat Collection: the sound above the channels, a TextGrid, and each channel alone.

    `sound` and `channels` start at time 0. Praat has no missing samples, so those are 0.
    """
    time, height = (np.arange(len(sound)) + 0.5) / rate, np.abs(sound).max() or 1.0
    together, alone = parselmouth.Sound(np.zeros((1 + len(channels), len(sound))), rate), []
    together.values[0] = sound  # in place, since ten minutes take half a gigabyte
    for row, (name, values) in zip(together.values[1:], channels.items(), strict=True):
        known = values[np.isfinite(values)]
        low, high = (known.min(), known.max()) if len(known) else (0, 0)
        # Praat draws a sound's channels on one scale.
        scaled = np.nan_to_num(height * (2 * (values - low) / (high - low or 1) - 1))
        row[:] = np.interp(time, np.arange(len(values)) * step, scaled)
        alone.append(parselmouth.Sound(np.nan_to_num(values), 1 / step, -step / 2))
        alone[-1].name = name
    grid = _textgrid(output, (0, together.xmax), tiers)
    together.name = grid.name = "movement"
    write_bytes(output, _saved([together, grid, *alone], "Save as binary file", output))


def _textgrid(output: Output, span: tuple[float, float], tiers: Tiers) -> parselmouth.Data:
    """Make a TextGrid from text, since inserting entries one by one takes quadratic time."""
    start, end = map(float, span)

    def interval_tiers(named: dict[str, Spans]) -> list[tuple[str, str, list]]:
        filled = {name: _without_gaps(spans, start, end) for name, spans in named.items()}
        return [("IntervalTier", name, spans) for name, spans in filled.items() if spans]

    point_tiers = [("TextTier", name, _apart(marks)) for name, marks in tiers.points.items()]
    listed = [*interval_tiers(tiers.labels), *point_tiers, *interval_tiers(tiers.estimates)]
    lines = ['"ooTextFile"', '"TextGrid"', f"{start} {end} <exists> {len(listed)}"]
    for kind, name, entries in listed:
        lines += map(_line, [(kind, name, start, end, len(entries)), *entries])
    with _scratch_file(output) as path:
        path.write_text("\n".join(lines) + "\n", "utf-8")
        return parselmouth.read(str(path))


def _without_gaps(spans: Spans, start: float, end: float) -> Spans:
    """Cut intervals to this range, and fill the gaps with blanks. Empty if none is within it."""
    filled, reached = [], start
    for first, last, label in spans:
        first, last = max(first, reached), min(last, end)
        if last > first:
            if first > reached:
                filled.append((reached, first, ""))
            filled.append((first, last, label))
            reached = last
    if filled and reached < end:
        filled.append((reached, end, ""))
    return filled


def _apart(marks: Points) -> Points:
    moved, reached = [], -np.inf
    for time, label in marks:
        reached = max(time, reached + APART)
        moved.append((reached, label))
    return moved


def _line(values: tuple) -> str:
    return " ".join(
        '"' + x.replace('"', '""') + '"' if isinstance(x, str) else str(x) for x in values
    )


def _as_text(thing: parselmouth.Data, name: Output) -> str:
    """Praat's text form of an object. Its encoding follows a preference, which is the caller's."""
    return decoded_text(_saved([thing], "Save as text file", name), str(name))


def _saved(things: list[parselmouth.Data], command: str, name: Output) -> bytes:
    """The file that Praat's `command` makes of these objects. Errors are about the file `name`."""
    with _scratch_file(name) as path:
        call(things, command, str(path))
        return path.read_bytes()


@contextmanager
def _scratch_file(output: Output) -> Iterator[Path]:
    """A temporary path, since Praat reads and writes only by path."""
    try:
        with TemporaryDirectory() as folder:
            yield Path(folder, "scratch")
    except (OSError, parselmouth.PraatError):
        raise InputError(
            "cannot write it: Praat's temporary folder may be full; make room, or set TMPDIR",
            output,
        ) from None
