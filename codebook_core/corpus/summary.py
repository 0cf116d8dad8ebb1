"""An output folder's summary.tsv, which has a row for each result, whichever run made it."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from codebook_core.corpus.plan import Corpus, summary_columns
from codebook_core.files.origins import write_with_sidecar
from codebook_core.files.table_cells import unescape_formula, write_table
from codebook_core.provenance import Provenance, absolute
from codebook_core.storage import one_at_a_time


def write_summary(path: Path, corpus: Corpus, outputs: Iterable[Path]) -> None:
    """Write this run's rows, and keep those of other results, which are not among its `outputs`."""
    own = set(map(absolute, outputs))
    with one_at_a_time("summary", path):
        earlier = [row for result, row in _rows(path) if result not in own]
        table = summary_columns([*earlier, *corpus.stored_rows()])
        write_with_sidecar(path, Provenance(), partial(write_table, parts=[table], form="tsv"))


def pools_in(folder: Path) -> dict[Path, str]:
    """Each result's pooled speaker, or "" if it has none, as the summaries in a folder say."""
    summaries = sorted(folder.glob("summary*.tsv"), key=lambda path: path.lstat().st_mtime)
    rows = {result: row for path in summaries for result, row in _rows(path)}
    # `pool` all has no name. It takes the output folder's or, if several share that, its input's.
    unnamed = {x: row["input"].split("/")[0] for x, row in rows.items() if row["speaker"] == "all"}
    if len(set(unnamed.values())) == 1 or not all("/" in rows[x]["input"] for x in unnamed):
        unnamed = dict.fromkeys(unnamed, folder.name)
    return {result: row["speaker"] for result, row in rows.items()} | unnamed


def _rows(summary: Path) -> Iterator[tuple[Path, dict[str, str]]]:
    """A summary's rows whose result still exists, each with that result's absolute path."""
    folder = absolute(summary).parent
    with (
        suppress(OSError, csv.Error),
        summary.open(encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        for cells in csv.DictReader(file, delimiter="\t", restval=""):
            row = {name: unescape_formula(cell) for name, cell in cells.items() if name}
            if not {"input", "output", "speaker"} <= row.keys():
                return
            # A path starts with the name that the folder had, unless the inputs lay inside it.
            parts = Path(row["output"]).parts
            starts = (1, 0) if parts[:1] == (folder.name,) else (0, 1)
            places = (Path(folder, *parts[start:]) for start in starts)
            if result := next(filter(Path.is_file, places), None):
                yield result, row
