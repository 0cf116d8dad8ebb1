"""Write a table as NumPy's .npz or as Parquet, with one part of it in memory at a time."""

from collections.abc import Iterable
from tempfile import TemporaryFile
from typing import Any
from zipfile import ZipFile

import numpy as np

from codebook_core.files.writing import Output, open_output


def write_arrays(output: Output, parts: Iterable[Any], form: str) -> None:
    """`parts` are data frames that have the same columns, and their rows follow one another."""
    kinds: dict[str, np.dtype] = {}
    places: dict[str, list[int]] = {}  # of each column's pieces in the spool, in bytes
    rows = 0
    with open_output(output) as file, TemporaryFile() as spool:
        for part in parts:  # both formats start with the types, which a later part may widen
            rows += len(part)
            for name in part:
                x = part[name].to_numpy()
                x = x.astype(str) if x.dtype == object else x  # objects would need pickle
                kinds[name] = np.result_type(x, kinds.get(name, x))
                places.setdefault(name, []).append(spool.tell())
                np.save(spool, x)

        def piece(name: str, place: int) -> np.ndarray:
            spool.seek(place)
            return np.load(spool).astype(kinds[name])

        if form == "npz":  # np.savez needs whole columns, and allows none named "file"
            with ZipFile(file, "w") as archive:
                for name, kind in kinds.items():
                    header = {"descr": kind.str, "fortran_order": False, "shape": (rows,)}
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                        np.lib.format.write_array_header_1_0(entry, header)
                        entry.writelines(piece(name, place).tobytes() for place in places[name])
            return
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter

        schema = pa.schema({name: pa.from_numpy_dtype(kind) for name, kind in kinds.items()})
        with ParquetWriter(file, schema) as writer:
            for group in zip(*places.values(), strict=True):
                columns = [pa.array(x, from_pandas=True) for x in map(piece, kinds, group)]
                writer.write_table(pa.table(columns, schema=schema))
