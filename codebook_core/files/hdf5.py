"""The HDF5 container that all of the project's files share. See docs/files.md."""

import io
import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

import h5py
import numpy as np

from codebook_core.errors import InputError, inconsistent
from codebook_core.files.seals import Seal, append_checksum
from codebook_core.files.sources import MemorySource, Source, with_article
from codebook_core.files.writing import Output, errors_deferred, open_output
from codebook_core.provenance import Provenance
from codebook_core.speech.intervals import TEXT

FORMAT_VERSION = 4
MAX_BYTES = 8 * 2**30  # of all the datasets in a file
MAX_EXPANSION = 50  # times the file's own size; leaves room for a user's h5repack
MAX_DATASETS = 5000
CHUNK_BYTES = 2**18
PLAIN: dict[str, Any] = {"fletcher32": True}
DEFLATED = PLAIN | {"shuffle": True, "compression": "gzip", "compression_opts": 9}
STRING = h5py.string_dtype()
STORED_STRING = h5py.h5t.py_create(STRING, logical=True)
DAMAGE = (OSError, KeyError, ValueError, RuntimeError, TypeError, OverflowError)  # as h5py tells it


@dataclass(frozen=True)
class Contents:
    """All that one file holds, with its datasets by their paths."""

    kind: str
    arrays: dict[str, np.ndarray]
    labels: dict[str, dict[str, Any]]  # each dataset's attributes: its units, and more
    provenance: Provenance = field(default_factory=Provenance)
    attributes: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION
    deflated: bool = False  # whether it is to be written compressed

    def array(self, name: str, shape: tuple[int | None, ...], kinds: str = "f") -> np.ndarray:
        """A dataset, which must have this shape (None for any length) and kind of dtype."""
        if name not in self.arrays:
            raise inconsistent(f"it has no dataset '{name}'")
        array = self.arrays[name]
        if array.ndim != len(shape) or any(
            n not in (None, m) for n, m in zip(shape, array.shape, strict=True)
        ):
            wanted = " x ".join("n" if n is None else str(n) for n in shape)
            raise inconsistent(f"dataset '{name}' has shape {array.shape}, not {wanted}")
        if array.dtype.kind not in kinds:
            raise inconsistent(f"dataset '{name}' holds the wrong type of value")
        return array


class Rest(NamedTuple):
    """The remaining rows of every dataset, for a file that is too large to hold in memory."""

    rows: int  # with the first ones
    parts: Iterable[dict[str, np.ndarray]]  # all but the last as long as the first rows


def write_hdf5(output: Output, contents: Contents, *, rest: Rest | None = None) -> None:
    with open_output(output, Seal.of(contents.kind, contents.provenance)) as stream:
        # HDF5 seeks and reads back, so for a pipe or a caller's stream it is built in memory.
        # So is a small file, whose many short writes would cost more than its data.
        size = sum(array.nbytes for array in contents.arrays.values())
        is_direct = stream is not output and stream.readable() and (rest or size > CHUNK_BYTES)
        image = stream if is_direct else io.BytesIO()
        with errors_deferred(image) as safe:
            _write_image(safe, contents, DEFLATED if contents.deflated else PLAIN, rest)
            if contents.deflated and size > MAX_EXPANSION * safe.seek(0, io.SEEK_END):
                safe.truncate(0)  # reading would refuse a file that swells so much
                _write_image(safe, contents, PLAIN)
        append_checksum(image)
        if isinstance(image, io.BytesIO):
            stream.write(image.getbuffer())


def _write_image(
    image: BinaryIO, contents: Contents, filters: dict[str, Any], rest: Rest | None = None
) -> None:
    # Given an open file, HDF5 takes no locks. Its 1.10 layout has checksums on its own structure.
    with h5py.File(image, "w", libver=("v110", "v110"), track_order=True) as file:
        provenance = contents.provenance.as_stored()
        file.attrs.update(
            kind=contents.kind,
            format_version=FORMAT_VERSION,
            vtcodebook_version=provenance.version,
            command=provenance.command.encode(errors="backslashreplace").decode(),
            settings=json.dumps(provenance.settings),
            inputs=json.dumps(provenance.inputs),
            **contents.attributes,
        )
        for name, array in contents.arrays.items():
            if array.dtype.kind in "TUO":
                dataset = file.create_dataset(name, data=array.astype(object), dtype=STRING)
            elif not len(array):
                dataset = file.create_dataset(name, data=array)
            elif rest:  # no chunk spans two parts, so none is read back
                rows = math.gcd(len(array), 2 ** int(math.log2(CHUNK_BYTES / array[:1].nbytes)))
                shape, chunks = ((length, *array.shape[1:]) for length in (rest.rows, rows))
                dataset = file.create_dataset(name, shape, array.dtype, chunks=chunks, **filters)
                dataset[: len(array)] = array
            else:
                rows = max(1, CHUNK_BYTES // max(array[:1].nbytes, 1))
                rows = -(-len(array) // -(-len(array) // rows))  # equal chunks waste no space
                chunks = (rows, *array.shape[1:])
                dataset = file.create_dataset(name, data=array, chunks=chunks, **filters)
            _label(dataset, contents.labels[name])
        for number, part in enumerate(rest.parts if rest else (), 1):
            for name, array in part.items():
                start = number * len(contents.arrays[name])
                file[name][start : start + len(array)] = array


def _label(dataset: h5py.Dataset, labels: dict[str, Any]) -> None:
    """Set a dataset's attributes. Text goes by h5py's low-level calls, which are quicker."""
    for name, value in labels.items():
        if np.asarray(value).dtype.kind == "U":
            text = np.array(value, STRING)
            space = h5py.h5s.create_simple(text.shape)
            h5py.h5a.create(dataset.id, name.encode(), STORED_STRING, space).write(text)
        else:
            dataset.attrs[name] = value


def read_hdf5(source: Source, *kinds: str) -> Contents:
    """Read the whole of a file, which must be of one of these `kinds` if any are given."""
    wanted = (" or ".join(kinds) or "vtcodebook") + " file"
    source.require(wanted, "hdf5")
    try:
        contents: Contents = source.value if isinstance(source, MemorySource) else _read(source)
    except InputError:
        raise
    except DAMAGE:
        raise InputError("the HDF5 file is truncated, damaged, or not HDF5") from None
    if kinds and contents.kind not in kinds:
        found = with_article(contents.kind)
        raise InputError(f"{with_article(wanted)} is needed, and this is {found} file")
    return contents


def _read(source: Source) -> Contents:
    with _opened(source) as (file, attributes):
        kind, version = attributes.pop("kind", None), attributes.pop("format_version", None)
        if not isinstance(kind, str) or not isinstance(version, int):
            raise InputError("it is HDF5, but not vtcodebook's: it has no kind or format version")
        if not 1 <= version <= FORMAT_VERSION:
            raise InputError(
                f"its format version is {version}, and this release reads up to "
                f"{FORMAT_VERSION}: upgrade vtcodebook"
            )
        datasets = _datasets(file, source.size)
        arrays = {name: _values(dataset) for name, dataset in datasets.items()}
        labels = {name: _attributes(dataset) for name, dataset in datasets.items()}
        return Contents(kind, arrays, labels, _provenance(attributes), attributes, version)


def read_provenance(source: Source) -> Provenance | None:
    """Read a trajectory's provenance without its datasets. None for any other file."""
    with suppress(*DAMAGE), _opened(source) as (_, attributes):
        return _provenance(attributes) if attributes["kind"] == "trajectory" else None
    return None


@contextmanager
def _opened(source: Source) -> Iterator[tuple[h5py.File, dict[str, Any]]]:
    """The file, and its attributes."""
    _check_string_heaps(source)
    with source.path.open("rb") as stream, h5py.File(stream, "r") as file:
        yield file, _attributes(file)


def _check_string_heaps(source: Source) -> None:
    """Refuse damage to the heaps of strings, which have no checksum. HDF5 would loop for ever."""
    with source.mapped() as view:
        end = 0
        while (start := view.find(b"GCOL\1", end)) >= 0:
            place = start + 16
            end = start + max(int.from_bytes(view[start + 8 : place], "little"), 16)
            while place + 16 <= end <= len(view):
                size = int.from_bytes(view[place + 8 : place + 16], "little")
                is_free_space = view[place : place + 2] == b"\0\0"
                step = size if is_free_space else 16 + -(-size // 8) * 8
                if not 16 <= step <= end - place:
                    raise InputError("the HDF5 file is damaged")
                place += step


def _datasets(file: h5py.File, file_size: int) -> dict[str, h5py.Dataset]:
    """Every dataset, after refusing a file whose data would not fit in memory or lies elsewhere."""
    names: list[str] = []
    file.visit(names.append)  # follows hard links only, so never leaves the file
    if len(names) > MAX_DATASETS:
        raise InputError(f"it has more than the limit of {MAX_DATASETS} datasets")
    datasets = {name: item for name in names if isinstance(item := file[name], h5py.Dataset)}
    room = min(MAX_BYTES, MAX_EXPANSION * file_size + 2**20)
    for name, dataset in datasets.items():
        if dataset.is_virtual or dataset.external:
            raise InputError(f"dataset '{name}' keeps its data in another file")
        size = math.prod(dataset.shape or ()) * dataset.dtype.itemsize
        room -= size
        if room < 0 or math.prod(dataset.chunks or ()) * dataset.dtype.itemsize > max(size, 2**26):
            raise InputError(
                f"dataset '{name}' declares {size:,} bytes in a file of {file_size:,}; the limit "
                f"is {MAX_EXPANSION} times the file's size, and {MAX_BYTES // 2**30} GiB"
            )
    return datasets


def _values(dataset: h5py.Dataset) -> np.ndarray:
    if h5py.check_string_dtype(dataset.dtype):
        return np.asarray(dataset.asstr("utf-8")[()]).astype(TEXT)
    return np.asarray(dataset[()])


def _attributes(item: h5py.HLObject) -> dict[str, Any]:
    """Its attributes, as Python's own types."""
    plain = {name: np.asarray(value).tolist() for name, value in item.attrs.items()}
    return {name: x.decode() if isinstance(x, bytes) else x for name, x in plain.items()}


def _provenance(attributes: dict[str, Any]) -> Provenance:
    settings = json.loads(attributes.pop("settings", "{}"))
    inputs = json.loads(attributes.pop("inputs", "[]"))
    if not isinstance(inputs, list) or not all(isinstance(x, dict) for x in (settings, *inputs)):
        raise inconsistent("its record of settings and inputs is malformed")
    command, version = (str(attributes.pop(key, "")) for key in ("command", "vtcodebook_version"))
    return Provenance(command, settings, inputs, version)
