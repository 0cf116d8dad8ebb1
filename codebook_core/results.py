"""What the commands return: results that give their parts by name, become tables, and are saved."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from io import TextIOBase
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from codebook_core.errors import OptionError, listed
from codebook_core.files.codebooks import codebook_contents, to_codebook
from codebook_core.files.fitted import (
    ear_contents,
    to_ear,
    to_tuning,
    tuning_contents,
    tuning_curves,
)
from codebook_core.files.hdf5 import Contents, read_hdf5, write_hdf5
from codebook_core.files.seals import Seal
from codebook_core.files.sources import MemorySource, Source
from codebook_core.files.table_cells import write_table
from codebook_core.files.table_contents import read_trajectory
from codebook_core.files.trajectories import to_trajectory, trajectory_contents
from codebook_core.files.writing import (
    TRAJECTORY_FORMATS,
    Output,
    open_output,
    output_format,
    refuse_overwriting,
    refuse_replacing_origin,
)
from codebook_core.inversion.tuning import Tuning
from codebook_core.provenance import Provenance
from codebook_core.speakers import Profiles, speaker_columns, speaker_contents, to_profiles
from codebook_core.trajectory import FIELDS, Trajectory, acoustic_fit


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """What every result can do. `result.name` is that attribute of `value`, or else a column."""

    value: Any
    provenance: Provenance = field(default_factory=Provenance)
    files_read: tuple[Path, ...] = field(default=(), kw_only=True)  # `save` replaces none of them
    formats: ClassVar[tuple[str, ...]] = TRAJECTORY_FORMATS
    numeric: ClassVar[tuple[str, ...]] = ()  # columns of text that hold numbers

    def columns(self) -> dict[str, np.ndarray]:
        is_table = not callable(getattr(self.value, "columns", None))  # a dictionary or data frame
        table = self.value if is_table else self.value.columns()
        return {name: np.asarray(table[name]) for name in table}

    def stored_columns(self) -> dict[str, np.ndarray]:
        """Those that `save` writes to a table."""
        return self.columns()

    def summary(self) -> dict[str, Any]:
        """For its row in a corpus's summary."""
        return {}

    def to_dataframe(self) -> Any:
        """Its columns, as a pandas data frame."""
        return data_frame(self.columns(), self.numeric_columns())

    def numeric_columns(self) -> dict[str, str]:
        """The types of columns that are text here: our own, and those of a data frame as input."""
        found = dict.fromkeys(self.numeric, "int")
        for about in self.provenance.files():
            for name, kind in about.get("numeric_columns", {}).items():
                found |= {name: kind, f"{name}_input": kind}
        return found

    def save(self, output: Output, format: str | None = None) -> None:
        """Write it to a path, whose extension picks the format, or to a stream in `format`."""
        output = self.checked_output(output)
        if format not in (None, *self.formats):
            raise OptionError(f"`format` must be one of {', '.join(self.formats)}, not {format!r}")
        form = output_format(output, self.formats, format)
        if form == "h5":
            write_hdf5(output, self.contents())
        else:
            with open_output(output, Seal.of("table", self.provenance)) as file:
                write_table(file, [self.stored_columns()], form)

    def checked_output(self, output: Any) -> Output:
        """An open file, or the name of one that this result was not made from."""
        if isinstance(output, str | PathLike):
            refuse_overwriting([fspath(output)], self.files_read)
            refuse_replacing_origin([fspath(output)], self.provenance, copies=self.files_read)
            return fspath(output)
        if isinstance(output, TextIOBase) or not hasattr(output, "write"):
            raise OptionError(f"`output` must be a path or a file opened for bytes, not {output!r}")
        return output

    def contents(self) -> Contents:
        """What its HDF5 file holds."""
        raise OptionError("this result is only a table: its `format` must be csv or tsv")

    def __getitem__(self, name: str) -> Any:
        return self.columns()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns())

    def __dir__(self) -> list[str]:
        own = [name for name in dir(self.value) if name[0] != "_" and not hasattr(dict, name)]
        return list({*super().__dir__(), *self, *own})

    def __eq__(self, other: object) -> bool:
        """Whether two results hold the same values, whatever made them."""
        if not isinstance(other, Result):
            return NotImplemented
        try:
            np.testing.assert_equal(self._compared(), other._compared())
        except AssertionError:
            return False
        return True

    def _compared(self) -> dict[str, Any]:
        is_table = type(self).contents is Result.contents
        return self.columns() if is_table else self.contents().arrays

    if not TYPE_CHECKING:  # or a type checker would pass any misspelt name

        def __getattr__(self, name: str) -> Any:
            try:
                if name.startswith("_") or name == "value":  # as when it is being unpickled
                    raise KeyError(name)
                return getattr(self.value, name) if hasattr(self.value, name) else self[name]
            except KeyError:
                raise AttributeError(f"{type(self).__name__} has nothing named '{name}'") from None

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {', '.join(self.columns())}>"


@dataclass(frozen=True, repr=False, eq=False)
class Movement(Result):
    """Frames or tokens. It has every dataset and column by name, and each setting, such as `k`."""

    value: Trajectory
    speakers: Profiles = field(default_factory=dict)  # by group, or under ""

    numeric = ("interval", "interval_start", "interval_end")

    @classmethod
    def of(cls, trajectory: Trajectory, speakers: Profiles | None = None) -> "Movement":
        return cls(trajectory, trajectory.stored_provenance(), speakers or {})

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, name: str) -> Any:
        return (self.provenance.settings | self.columns() | self.value.fields)[name]

    def __dir__(self) -> list[str]:
        return list({*super().__dir__(), *self.value.fields, *self.provenance.settings})

    def __repr__(self) -> str:
        rows = f"{len(self)} rows"
        if self.value.is_track and len(self):
            start, end = self.value.fields["time"][[0, -1]]
            rows = f"{len(self)} frames from {start:.2f} to {end:.2f} s"
        names = [name for name in FIELDS if name in self.value.fields]
        return f"<Movement: {rows}, with {', '.join([*names, *self.value.text])}>"

    def summary(self) -> dict[str, Any]:
        scales = {name: profile.numbers() for name, profile in self.speakers.items()}
        k = self.provenance.settings.get("k")
        return acoustic_fit(self.value.fields) | {"k": k, "speakers": scales}

    def contents(self) -> Contents:
        return trajectory_contents(self.value, self.provenance)


class DeferredMovement(Movement):
    """One that was written in parts. It is worked out whole only if it is used."""

    _make: Callable[[], Trajectory]

    def __init__(self, make: Callable[[], Trajectory], **fields: Any) -> None:
        vars(self).update(_make=make, speakers={}, **fields)

    @cached_property
    def value(self) -> Trajectory:
        return self._make()


@dataclass(frozen=True)
class Media:
    """What was written, for a file that can hold sound."""

    voices: tuple[str, ...] = ()  # the names of the inputs whose recordings it holds


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidationResult(Result):
    """Training and validation errors over `k_grid`, and the best `k`."""

    value: Tuning
    inputs: list[dict[str, Any]] = field(default_factory=list)  # each one's own k or error
    fit: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<CrossValidationResult: k = {self.value.k:g}, of {len(self.value.k_grid)} tried>"

    def columns(self) -> dict[str, np.ndarray]:
        return {"k": self.value.k_grid, **tuning_curves(self.value)}

    def summary(self) -> dict[str, Any]:
        return self.fit | {"k": self.value.k}

    def report(self, notes: list[str]) -> "Report":
        curves, tuning = {name: x.tolist() for name, x in self.columns().items()}, self.value
        verdict = {"at_edge": tuning.at_edge, "flat": tuning.flat, "notes": notes}
        best = {"k": tuning.k, "k_grid": curves["k"]}
        return Report(curves | best | verdict | {"inputs": self.inputs})

    def contents(self) -> Contents:
        return tuning_contents(self.value, self.provenance)


class CodebookResult(Result):
    """A codebook, with `predict` and `linearise`. Its table lists its cells or points."""

    formats = ("h5",)

    def __repr__(self) -> str:
        cells, degree = self.value.cells_and_degree()
        size = f"{cells} cells of degree {degree}" if degree is not None else f"{cells} points"
        return f"<CodebookResult: {self.value.features} by {size if cells else 'networks'}>"

    def contents(self) -> Contents:
        return codebook_contents(self.value, self.provenance)


class Ear(Result):
    """A readout, for `ear`. Its table lists its layers."""

    formats = ("h5",)

    def columns(self) -> dict[str, np.ndarray]:
        inputs, outputs = np.transpose([matrix.shape for matrix in self.value[::2]])
        return {"inputs": inputs, "outputs": outputs}

    def contents(self) -> Contents:
        return ear_contents(self.value, self.provenance)


class Speakers(Result):
    """Anatomies by name, for `speaker`. After `calibrate`, `held_out` has each channel's errors."""

    formats = ("h5",)

    def __getitem__(self, name: str) -> Any:
        return (self.provenance.settings | self.columns())[name]

    def __dir__(self) -> list[str]:
        return list({*super().__dir__(), *self.provenance.settings})

    def __repr__(self) -> str:
        return f"<Speakers: {listed(list(self.value), 10)}>"

    def columns(self) -> dict[str, np.ndarray]:
        return speaker_columns(self.value)

    def contents(self) -> Contents:
        return speaker_contents(self.value, self.provenance)


class Report(Result):
    """Scores by name. It is saved as JSON."""

    formats = ("json",)

    def __getitem__(self, name: str) -> Any:
        return self.value[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.value)

    def __repr__(self) -> str:
        return repr(self.value)

    def _compared(self) -> dict[str, Any]:
        return self.value

    def to_dataframe(self) -> Any:
        import pandas

        return pandas.json_normalize(self.value)

    def save(self, output: Output, format: str | None = None) -> None:
        with open_output(self.checked_output(output)) as file:
            file.write(json.dumps(_finite(self.value), indent=1, default=str).encode() + b"\n")


def read_result(source: Source, *kinds: str) -> Result:
    """A table, or an HDF5 file of one of these kinds if any are given."""
    if source.kind in ("text", "praat"):
        return Movement(read_trajectory(source), Provenance(inputs=[source.describe()]))
    source.require("vtcodebook file or a table", "hdf5")
    contents = read_hdf5(source, *(kinds or _KINDS))
    kind, convert = _KINDS[contents.kind]
    return kind(convert(contents), contents.provenance)


_KINDS: dict[str, tuple[type[Result], Any]] = {
    "trajectory": (Movement, to_trajectory),
    "codebook": (CodebookResult, to_codebook),
    "tuning": (CrossValidationResult, to_tuning),
    "ear": (Ear, to_ear),
    "speaker": (Speakers, to_profiles),
}


def whole_paths(inputs: Iterable[object]) -> tuple[Path, ...]:
    """The files among a command's inputs, and those that any result among them was made from."""
    paths: list[Path] = []
    for thing in inputs:
        if isinstance(thing, Result | MemorySource):
            paths += thing.files_read
        elif isinstance(thing, str | PathLike) and thing != "-":
            paths.append(Path(thing).absolute())
    return tuple(paths)


def data_frame(columns: dict[str, np.ndarray], numeric: dict[str, str]) -> Any:
    """Text stays text, but for the `numeric` columns, whose types widen to hold any gaps."""
    import pandas

    text = [name for name, x in columns.items() if x.dtype.kind == "T"]
    table = pandas.DataFrame(columns | {name: columns[name].astype(object) for name in text})
    for name in numeric.keys() & text:
        with suppress(ValueError):  # another file's column of this name is true text
            numbers = np.array([_number(cell) for cell in columns[name].tolist()])
            table[name] = numbers.astype(np.result_type(numbers, numeric[name]))
    return table


def _number(cell: str) -> float:
    if cell in ("True", "False"):
        return cell == "True"
    return int(cell) if cell.lstrip("-").isdigit() else float(cell or "nan")


def _finite(value: Any) -> Any:
    """JSON has no infinity or NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return None if np.isnan(value) else str(value)
    return value
