"""Turn an argument, whether a path or an object in memory, into a source for the readers."""

import io
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from codebook_core.errors import InputError, OptionError
from codebook_core.files.hdf5 import Contents, write_hdf5
from codebook_core.files.sources import MemorySource, Source, hold_source, is_path, open_source
from codebook_core.results import Result
from codebook_core.sensors.reading import Traces, read_trace
from codebook_core.speech.intervals import TEXT
from codebook_core.speech.recording import Recording
from codebook_core.trajectory import Columns


def as_source(thing: Any, argument: str) -> AbstractContextManager[Source]:
    """Open a path, a result, a Recording, a data frame or a dictionary of columns.

    `argument` is the keyword that it was given as, by which messages call it if it is no file.
    """
    return hold_source(thing if is_path(thing) else memory_source(thing, argument))


def opened(thing: Any, argument: str) -> AbstractContextManager[Source]:
    """Like `as_source`, and errors that are raised inside the block get the source's name."""
    return open_source(thing if is_path(thing) else memory_source(thing, argument))


def memory_source(thing: Any, argument: str) -> MemorySource:
    """Wrap a result, a Recording or a table so that the file readers take it."""
    source = partial(MemorySource, f"`{argument}`")
    if isinstance(thing, Result) and "h5" in thing.formats:
        contents = replace(thing.contents(), provenance=thing.provenance.as_stored())
        contents = replace(contents, arrays={name: x.copy() for name, x in contents.arrays.items()})
        image = partial(_file_image, contents)
        return source(value=contents, content="hdf5", to_bytes=image, files_read=thing.files_read)
    if hasattr(thing, "written_to"):
        raise OptionError(f"`{argument}` is a corpus: give one of its `results`, or its folder")
    if isinstance(thing, Recording):  # with the precision and the whole rate that a file would have
        samples = thing.read(0, thing.samples).astype(np.float32)
        sound = Recording.from_array(samples, round(thing.rate))
        return source(value=sound, content="audio", to_bytes=samples.tobytes)
    if not (isinstance(thing, Mapping) or hasattr(thing, "iloc")):
        raise OptionError(
            f"`{argument}` must be a path, a result or a table, not a {type(thing).__name__}"
        )
    columns = _table(thing, argument)
    return source(value=columns, content="text", to_bytes=partial(_table_image, columns))


def _table_image(columns: Columns) -> bytes:
    """Bytes that differ whenever two tables do, for a checksum."""
    parts = (
        repr(x.tolist()).encode() if x.dtype == TEXT else x.tobytes() for x in columns.values()
    )
    return b"".join([repr(list(columns)).encode(), *parts])


def _file_image(contents: Contents) -> bytes:
    """A result's bytes as a file, so that it has the same checksum in memory as once saved."""
    write_hdf5(image := io.BytesIO(), contents)
    return image.getvalue()


def named_columns(array: Any, names: Sequence[str], argument: str, *, least: int = 0) -> dict:
    """Name the columns of an array (rows, columns). It needs `least` of them, by default all."""
    try:
        array = np.asarray(array, float)
    except (TypeError, ValueError):
        raise OptionError(
            f"`{argument}` must be one array of numbers, or a list of paths"
        ) from None
    if array.ndim != 2 or not (least or len(names)) <= array.shape[1] <= len(names):
        raise OptionError(
            f"`{argument}` must have the columns {', '.join(names)}, and its shape is {array.shape}"
        )
    return dict(zip(names, array.T, strict=False))


def _table(thing: Any, argument: str) -> Columns:
    """The columns of a data frame or a dictionary."""
    if hasattr(thing, "to_frame"):
        raise OptionError(f"`{argument}` must be a whole table, and this is one column")
    if hasattr(thing, "iloc"):
        # A named index, such as time after set_index, is a column too.
        thing = thing.reset_index([x for x in thing.index.names if x and x not in thing.columns])
    uneven = OptionError(f"`{argument}` must have columns of one length, `time` among them")
    try:
        columns = {" ".join(str(name).splitlines()): _column(thing[name]) for name in thing}
    except (TypeError, ValueError):
        raise uneven from None
    if len(columns) < len(list(thing)):
        raise OptionError(f"`{argument}` has two columns of one name")
    if len({x.shape for x in columns.values()}) != 1 or any(x.ndim != 1 for x in columns.values()):
        raise uneven
    if any("\0" in "".join([name, *(x if x.dtype == TEXT else ())]) for name, x in columns.items()):
        raise InputError("its text has a NUL character, which no file can keep", f"`{argument}`")
    return columns


def _column(values: Any) -> np.ndarray:
    """Numbers as they are, time spans in s, and the rest as text that is empty where missing."""
    if (column := np.array(values)).dtype == object:  # such as numbers with None among them
        import pandas

        is_missing = pandas.isna(column)
        known = np.array(column[~is_missing].tolist())
        if known.dtype.kind not in "fiu":
            return np.strings.strip(np.where(is_missing, "", column).astype(TEXT))
        return np.where(is_missing, np.nan, column).astype(float) if is_missing.any() else known
    if column.dtype.kind == "m":
        return column / np.timedelta64(1, "s")
    return column if column.dtype.kind in "fiub" else np.strings.strip(column.astype(TEXT))


def read_traces(files: Sequence[Any]) -> Traces:
    """Read traces of the palate, by the names of their files."""
    traces = {}
    for file in files:
        with opened(file, "palate") as source:
            traces[source.name] = read_trace(source)
    return traces
