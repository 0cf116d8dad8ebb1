"""What every result can do: give its parts by name, become a table, and be saved."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from io import TextIOBase
from os import PathLike, fspath
from typing import Any, ClassVar

import numpy as np

from codebook_core.errors import OptionError
from codebook_core.files.hdf5 import Record
from codebook_core.files.tables.writing import write_table
from codebook_core.files.writing import TRAJECTORY_FORMATS, Output, output_format


@dataclass(frozen=True, repr=False)
class Result:
    """`result.name` is that attribute of `value`, or else `result["name"]`: a column."""

    value: Any
    record: Record = field(default_factory=Record)
    formats: ClassVar[tuple[str, ...]] = TRAJECTORY_FORMATS
    numeric: ClassVar[tuple[str, ...]] = ()  # columns of text that hold numbers

    def columns(self) -> dict[str, np.ndarray]:
        is_table = not callable(getattr(self.value, "columns", None))  # a dictionary or data frame
        table = self.value if is_table else self.value.columns()
        return {name: np.asarray(table[name]) for name in table}

    def summary(self) -> dict[str, Any]:
        """For its row in a corpus's summary."""
        return {}

    def to_dataframe(self) -> Any:
        import pandas

        columns = {
            n: x.astype(object) if x.dtype.kind == "T" else x for n, x in self.columns().items()
        }
        table = pandas.DataFrame(columns)
        for name in table.columns.intersection(self.numeric):
            numbers = pandas.to_numeric(table[name], "coerce")
            if (numbers.notna() | (table[name] == "")).all():
                table[name] = numbers
        return table

    def save(self, output: Output, format: str | None = None) -> None:
        """The extension picks the format; `format` is for streams."""
        output = checked_output(output)
        if format not in (None, *self.formats):
            raise OptionError(f"`format` must be one of {', '.join(self.formats)}, not {format!r}")
        form = output_format(output, self.formats, format)
        if form == "h5":
            self.write_hdf5(output)
        else:
            write_table(output, [self.columns()], form)

    def write_hdf5(self, output: Output) -> None:
        raise OptionError("this result is only a table: its `format` must be csv or tsv")

    def __getitem__(self, name: str) -> Any:
        return self.columns()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns())

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __getattr__(self, name: str) -> Any:
        try:
            if name.startswith("_") or name == "value":  # as when it is being unpickled
                raise KeyError(name)
            return getattr(self.value, name) if hasattr(self.value, name) else self[name]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has nothing named '{name}'") from None

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {', '.join(self.columns())}>"


def checked_output(output: Any) -> Output:
    if isinstance(output, str | PathLike):
        return fspath(output)
    if isinstance(output, TextIOBase) or not hasattr(output, "write"):
        raise OptionError(f"`output` must be a path or a file opened for bytes, not {output!r}")
    return output
