"""Many files' rows as one table, which is on disk until every file has been read."""

import pickle
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile

import numpy as np

from codebook_core.errors import InputError
from codebook_core.files.hdf5 import TEXT
from codebook_core.files.trajectories import with_text
from codebook_core.pipeline.exports.inputs import differences
from codebook_core.pipeline.exports.tracks import Columns

SHOWN = 4  # settings named in a refusal
Method = dict[str, str]


def joined(files: Iterable[tuple[str, Method, Iterable[Columns]]], mix: bool) -> Iterator[Columns]:
    """Each file has its name, its settings and its rows. The table has any column that one has."""
    kinds: dict[str, np.dtype] = {}
    methods: list[Method] = []
    examples, count = list[str](), 0
    with TemporaryFile() as spool:
        for name, method, parts in files:
            if method not in methods:
                methods.append(method)
                examples.append(name)
                if not mix:
                    _refuse_mixture(methods, examples)
            for part in parts:
                kinds |= {header: x.dtype for header, x in part.items() if header not in kinds}
                pickle.dump((methods.index(method), part), spool)
                count += 1
        if not count:
            raise InputError("none of the files is a trajectory")
        spool.seek(0)
        differing = differences(methods)
        for _ in range(count):
            which, part = pickle.load(spool)
            rows = len(next(iter(part.values())))
            blank = np.full(rows, "", TEXT)
            whole = {
                header: part.get(header, blank if kind == TEXT else np.full(rows, np.nan))
                for header, kind in kinds.items()
            }
            if mix:
                said = "; ".join(f"{key}={methods[which].get(key, '')}" for key in differing)
                whole = with_text(whole, {"settings": np.full(rows, said, TEXT)})
            yield whole


def _refuse_mixture(methods: list[Method], examples: list[str]) -> None:
    """Refuse the last method if it differs from any before it."""
    for other, example in zip(methods[:-1], examples, strict=False):
        if names := differences([other, methods[-1]]):
            said = [
                f"{name} is {methods[-1].get(name, 'unset')[:30]} against "
                f"{other.get(name, 'unset')[:30]}"
                for name in names[:SHOWN]
            ]
            more = f", and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
            raise InputError(
                f"it was not made as {example} was ({', '.join(said)}{more}): "
                "export them apart, or pass `mix`",
                examples[-1],
            )
