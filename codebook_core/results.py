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
from codebook_core.files.table_cells import NotANumber, parse_numbers, write_table
from codebook_core.files.table_contents import read_trajectory
from codebook_core.files.trajectories import to_trajectory, trajectory_contents
from codebook_core.files.writing import (
    TRAJECTORY_FORMATS,
    Output,
    open_output,
    output_format,
    refuse_overwriting,
    refuse_replacing_origin,
    write_bytes,
)
from codebook_core.inversion.tuning import Tuning
from codebook_core.provenance import Provenance
from codebook_core.speakers import Profiles, speaker_columns, speaker_contents, to_profiles
from codebook_core.speech.intervals import TEXT
from codebook_core.trajectory import FIELDS, INTERVAL_COLUMNS, Columns, Trajectory, acoustic_fit


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """The base of every result.

    `result.name` and `result["name"]` give a column, and `dir(result)` lists the names. Two results
    are equal if their values are.

    Attributes
    ----------
    value : Any
        What was computed. Its attributes can also be read from the result itself.
    provenance : Provenance
        The `command`, `settings` and `inputs` that made it.
    """

    value: Any
    provenance: Provenance = field(default_factory=Provenance)
    files_read: tuple[Path, ...] = field(default=(), kw_only=True)  # `save` replaces none of them
    formats: ClassVar[tuple[str, ...]] = TRAJECTORY_FORMATS

    def columns(self) -> Columns:
        """Give the result as a table of arrays.

        Returns
        -------
        dict[str, ndarray]
            One array for each column, by its name.
        """
        is_table = not callable(getattr(self.value, "columns", None))  # a dictionary or data frame
        table = self.value if is_table else self.value.columns()
        return {name: np.asarray(table[name]) for name in table}

    def stored_columns(self) -> Columns:
        """Give the table that `save` writes, which names no private folder.

        Returns
        -------
        dict[str, ndarray]
            One array for each column, by its name.
        """
        return self.columns()

    def summary(self) -> dict[str, Any]:
        """Give the figures for this result's row in a corpus's summary.

        Returns
        -------
        dict[str, Any]
            Such as `frames`, `median_error_hz` and `k`. It is empty for a result that has none.
        """
        return {}

    def to_dataframe(self) -> Any:
        """Give the result as a data frame.

        Returns
        -------
        pandas.DataFrame
            Its columns. Those that were carried through from a text file stay text.
        """
        return data_frame(self.columns())

    def save(self, output: Output, format: str | None = None) -> None:
        """Write the result to a file. A file that it was made from is never replaced.

        Parameters
        ----------
        output : str | Path | BinaryIO
            A path, whose extension picks the format, or a file that is open for bytes.
        format : str, optional
            For an open file, one of `formats`, such as "h5", "csv" or "tsv". By default the first.
        """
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
        """Refuse an output that would replace a file that this result was made from.

        Parameters
        ----------
        output : str | Path | BinaryIO
            As for `save`.

        Returns
        -------
        str | BinaryIO
            The path as text, or the open file.
        """
        if isinstance(output, str | PathLike):
            refuse_overwriting([fspath(output)], self.files_read)
            refuse_replacing_origin([fspath(output)], self.provenance, copies=self.files_read)
            return fspath(output)
        if isinstance(output, TextIOBase) or not hasattr(output, "write"):
            raise OptionError(f"`output` must be a path or a file opened for bytes, not {output!r}")
        return output

    def contents(self) -> Contents:
        """Give what the result's HDF5 file holds.

        Returns
        -------
        Contents
            Its `arrays` by their paths in the file, with their units and the provenance.
        """
        raise OptionError("this result is only a table: its `format` must be csv or tsv")

    def _by_name(self) -> dict[str, Any]:
        """All that `result[name]` can give."""
        return self.columns()

    def __getitem__(self, name: str) -> Any:
        return self._by_name()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns())

    def __dir__(self) -> list[str]:
        own = [name for name in dir(self.value) if name[0] != "_" and not hasattr(dict, name)]
        return list({*super().__dir__(), *self._by_name(), *own})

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
        return self._by_name() if is_table else self.contents().arrays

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
    """The frames or tokens that `track`, `invert`, `fit` and `synth` return.

    Every dataset, column and setting can be read by name, as in `movement.shapes`, `movement.jaw`
    and `movement.k`. `len(movement)` is the number of rows.

    Attributes
    ----------
    speakers : dict[str, SpeakerProfile]
        What was estimated of each group's speaker. With no groups, the one name is "".
    """

    value: Trajectory
    speakers: Profiles = field(default_factory=dict)  # by group, or under ""

    @classmethod
    def of(cls, trajectory: Trajectory, speakers: Profiles | None = None) -> "Movement":
        """Make a result of a trajectory.

        Parameters
        ----------
        trajectory : Trajectory
            The rows, with their provenance.
        speakers : dict[str, SpeakerProfile], optional
            What was estimated of their speakers.

        Returns
        -------
        Movement
            The result, whose settings include the trajectory's metadata.
        """
        return cls(trajectory, trajectory.stored_provenance(), speakers or {})

    def __len__(self) -> int:
        return len(self.value)

    def _by_name(self) -> dict[str, Any]:
        return self.provenance.settings | self.columns() | self.value.fields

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
    """A movement that was written to its file in parts. It is computed again if it is used."""

    _make: Callable[[], Trajectory]

    def __init__(self, make: Callable[[], Trajectory], **fields: Any) -> None:
        vars(self).update(_make=make, speakers={}, **fields)

    @cached_property
    def value(self) -> Trajectory:
        return self._make()


@dataclass(frozen=True)
class Media:
    """What `plot` and `export` return when they have written a file that can hold sound."""

    voices: tuple[str, ...] = ()  # the names of the inputs whose recordings it holds


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidationResult(Result):
    """Training and validation errors over `k_grid`, their `k_minimum`, and the chosen `k`."""

    value: Tuning
    inputs: list[dict[str, Any]] = field(default_factory=list)  # each one's own k or error
    fit: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<CrossValidationResult: k = {self.value.k:g}, of {len(self.value.k_grid)} tried>"

    def columns(self) -> Columns:
        return {"k": self.value.k_grid, **tuning_curves(self.value)}

    def summary(self) -> dict[str, Any]:
        return self.fit | {"k": self.value.k}

    def report(self, notes: list[str]) -> "Report":
        """Give the curves and the chosen k, as `tune-k --json` prints them.

        Parameters
        ----------
        notes : list[str]
            Cautions about the choice, to be included.

        Returns
        -------
        Report
            The curves, `k`, whether it is `at_edge` or the curve is `flat`, and each input's own k.
        """
        curves, tuning = {name: x.tolist() for name, x in self.columns().items()}, self.value
        verdict = {"at_edge": tuning.at_edge, "flat": tuning.flat, "notes": notes}
        best = {"k": tuning.k, "k_minimum": tuning.k_minimum, "k_grid": curves["k"]}
        return Report(curves | best | verdict | {"inputs": self.inputs})

    def contents(self) -> Contents:
        return tuning_contents(self.value, self.provenance)


class CodebookResult(Result):
    """What `build` returns: a codebook, with `predict` and `linearise`.

    Its table lists its cells or points.
    """

    formats = ("h5",)

    def __repr__(self) -> str:
        cells, degree = self.value.cells_and_degree()
        size = f"{cells} cells of degree {degree}" if degree is not None else f"{cells} points"
        return f"<CodebookResult: {self.value.features} by {size if cells else 'networks'}>"

    def contents(self) -> Contents:
        return codebook_contents(self.value, self.provenance)


class Ear(Result):
    """What `teach` returns: a readout of the encoder, to be passed as `ear`.

    Its table lists the sizes of its layers.
    """

    formats = ("h5",)

    def columns(self) -> Columns:
        inputs, outputs = np.transpose([matrix.shape for matrix in self.value[::2]])
        return {"inputs": inputs, "outputs": outputs}

    def contents(self) -> Contents:
        return ear_contents(self.value, self.provenance)


class Speakers(Result):
    """Speakers' anatomies by name, to be passed as `speaker`.

    After `calibrate`, `held_out` has each channel's errors.
    """

    formats = ("h5",)

    def _by_name(self) -> dict[str, Any]:
        return self.provenance.settings | self.columns()

    def __repr__(self) -> str:
        return f"<Speakers: {listed(list(self.value), 10)}>"

    def columns(self) -> Columns:
        return speaker_columns(self.value)

    def contents(self) -> Contents:
        return speaker_contents(self.value, self.provenance)


class Report(Result):
    """What `evaluate` and `info` return: scores or facts by name. It is saved as JSON."""

    formats = ("json",)

    def _by_name(self) -> dict[str, Any]:
        return self.value

    def __iter__(self) -> Iterator[str]:
        return iter(self.value)

    def __repr__(self) -> str:
        return repr(self.value)

    def to_dataframe(self) -> Any:
        """Give the report as a data frame.

        Returns
        -------
        pandas.DataFrame
            One row. The names of nested values are joined with dots.
        """
        import pandas

        return pandas.json_normalize(self.value)

    def save(self, output: Output, format: str | None = None) -> None:
        """Write the report as JSON.

        Parameters
        ----------
        output : str | Path | BinaryIO
            A path, or a file that is open for bytes.
        format : str, optional
            Ignored, since there is only one.
        """
        text = json.dumps(_finite(self.value), indent=1, default=str)
        write_bytes(self.checked_output(output), f"{text}\n".encode())


def read_result(source: Source, *kinds: str) -> Result:
    """Read a table or an HDF5 file as a result. `kinds` limits which HDF5 files are accepted."""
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
    """The absolute paths among a command's inputs, and those behind any result among them."""
    paths: list[Path] = []
    for thing in inputs:
        if isinstance(thing, Result | MemorySource):
            paths += thing.files_read
        elif isinstance(thing, str | PathLike) and thing != "-":
            paths.append(Path(thing).absolute())
    return tuple(paths)


def with_interval_numbers(columns: Columns) -> Columns:
    """Turn the number, start and end of each row's interval into floats, NaN outside the tier."""
    parsed = dict(columns)
    for name in columns.keys() & INTERVAL_COLUMNS:
        with suppress(NotANumber):  # a user's own column of this name may be words
            parsed[name] = parse_numbers(columns[name])
    return parsed


def data_frame(columns: Columns) -> Any:
    """A pandas data frame of these columns."""
    import pandas

    columns = with_interval_numbers(columns)
    table = pandas.DataFrame(
        {k: x.astype(object) if x.dtype == TEXT else x for k, x in columns.items()}
    )
    if (
        "interval" in table
        and table["interval"].dtype == float
        and (table["interval"] % 1 == 0).all()
    ):
        table["interval"] = table["interval"].astype(int)
    return table


def _finite(value: Any) -> Any:
    """Replace infinity and NaN, which JSON lacks, with text and null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return None if np.isnan(value) else str(value)
    return value
