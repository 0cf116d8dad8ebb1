"""A corpus's inputs, their speakers and their outputs, and the table of what became of them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from codebook_core.corpus.options import CorpusOptions
from codebook_core.errors import InputError, OptionError
from codebook_core.files.sources import LOSSLESS_FIRST, Input, Source, open_source, read_text
from codebook_core.files.writing import TRAJECTORY_FORMATS
from codebook_core.provenance import (
    absolute,
    file_digest,
    fingerprint,
    is_above,
    text_without_folders,
)
from codebook_core.results import Result
from codebook_core.sensors.formats import siblings
from codebook_core.speech.intervals import TEXT
from codebook_core.trajectory import Columns

_TEXT_COLUMNS = ("input", "output", "status", "speaker", "error")


@dataclass(frozen=True)
class Origin:
    """What a corpus's output stores of its input, so that a later run can tell if it has gone.

    Paths are stored as checksums, since folders often bear people's names.
    """

    command: str = ""
    sha256: str = ""  # of the input
    name: str = ""  # of the input's file
    trail: str = ""  # see provenance.py
    place: str = ""  # the input's path from the output folder
    corpus: str = ""  # the same, of the folder that held all the run's inputs
    output: str = ""  # the output's path within its folder, without the extension


@dataclass(frozen=True)
class Item(Input):
    """One input of a corpus."""

    found_in: str | None = None  # the folder that the user named, if they did not name the file
    output: Path | None = None
    cache_key: str = ""  # changes whenever its output would
    origin: Origin = Origin()

    def digests(self) -> list[str]:
        """The checksums of all that is read for it. A pipe gets a new one each time."""
        own = [] if self.source else [Path(self.path)]
        # TIMIT keeps its words in a file beside its phones.
        words = [self.textgrid.with_suffix(x) for x in (".wrd", ".WRD")] if self.textgrid else []
        # Of a corpus's list, only its own line counts.
        labels = [self.textgrid, *filter(Path.is_file, words)] if self.line is None else []
        paths = filter(None, (*own, *labels, *siblings(Path(self.path))))
        in_memory = [self.source.sha256] if self.source else []
        files = [file_digest(path) or uuid4().hex for path in paths]
        return [*in_memory, *files, fingerprint(self.line, self.language, self.fault)]

    def stored_paths(self) -> tuple[Path, Path | None]:
        """Its input's and output's paths for the summary, each from the folder that was named."""
        path, depth = Path(self.path), len(Path(self.name).parts)
        own = path.relative_to(Path(self.found_in).parent) if self.found_in else None
        output = self.output and Path(*self.output.parts[-depth - 1 :])
        if self.output and is_above(self.output.parents[depth - 1], self.found_in or path):
            output = Path(*self.output.parts[-depth:])
        return own or Path(*path.parts[-depth:]), output


def find_items(
    inputs: Sequence[Any],
    *,
    lists: Sequence[str] = (),
    glob: str | None = None,
    skip: str | None = None,
    suffixes: Sequence[str] = LOSSLESS_FIRST,
) -> list[Item]:
    """List a corpus's inputs, each with the name that its output will have.

    Parameters
    ----------
    inputs : Sequence[str | Path]
        Files, which keep their own names, and folders, whose structure is mirrored.
    lists : Sequence[str]
        Files with one path on each line. The deepest folder that the paths share is mirrored.
    glob : str, optional
        The files to take from a folder.
    skip : str, optional
        A folder that is not searched, such as the output folder.
    suffixes : Sequence[str]
        With no `glob`, the extensions to take from a folder, best first.

    Returns
    -------
    list[Item]
        One for each file.
    """
    if not inputs and not lists:
        raise OptionError("give at least one input")
    if inputs and isinstance(inputs[0], Source):
        return [Item(inputs[0].name, "input", source=inputs[0])]
    items, folders = [], [name for name in map(str, inputs) if name != "-" and Path(name).is_dir()]
    for name in map(str, inputs):
        if name in folders:
            # Several folders may hold the same names, so each keeps its own.
            prefix = absolute(name).name if len(folders) > 1 else ""
            for path, place in _places_under(Path(name), glob, skip, suffixes).items():
                items.append(Item(str(path), Path(prefix, place).as_posix(), found_in=name))
        else:
            items.append(Item(name, "stdin" if name == "-" else Path(name).stem or "input"))
    if listed := [line for name in lists for line in _read_list(name)]:
        root = common_folder([absolute(line).parent for line in listed])
        items += [Item(x, absolute(x).relative_to(root).with_suffix("").as_posix()) for x in listed]
    return items


def pools(items: Sequence[Item]) -> dict[str | None, list[Item]]:
    """Each pooled speaker's inputs, in an order that does not depend on the shell's."""
    found: dict[str | None, list[Item]] = {}
    for item in sorted((x for x in items if x.speaker), key=lambda x: x.name):
        found.setdefault(item.speaker, []).append(item)
    return found


def with_speakers(items: list[Item], pool: str | None) -> list[Item]:
    """Name each input's pooled speaker. `pool` is "all", "folder", or None for no pooling."""
    if pool != "folder":
        return [replace(item, speaker=pool) for item in items]
    folders = [Path(item.path).absolute().parent for item in items]
    root = common_folder(folders)
    names = [
        root.name if folder == root else folder.relative_to(root).as_posix() for folder in folders
    ]
    return [replace(item, speaker=name) for item, name in zip(items, names, strict=True)]


def shard(items: list[Item], index: int, count: int) -> list[Item]:
    """Part `index` of `count` of the inputs. A pooled speaker is never split."""
    keys = sorted({item.speaker or item.name for item in items})
    mine = set(keys[index::count])
    return [item for item in items if (item.speaker or item.name) in mine]


def with_outputs(items: list[Item], options: CorpusOptions) -> tuple[list[Item], str | Path | None]:
    """Give each input its path in the output folder. Also returns the summary's path."""
    if options.output is None:
        return items, options.summary
    folder, form = Path(options.output), options.format or "h5"
    is_file = (
        options.output == "-" or folder.exists() or folder.suffix.lower()[1:] in TRAJECTORY_FORMATS
    )
    if is_file and not folder.is_dir():
        raise OptionError(
            "for several inputs, a folder, `shard` or `summary`, `output` must be a folder"
        )
    owners: dict[str, Item] = {}
    for item in items:  # also where names ignore case
        if (other := owners.setdefault(item.name.casefold(), item)) is not item:
            raise InputError(
                f"{other.path} and {item.path} would share the output {folder / item.name}.{form}: "
                "give their folder, which is mirrored, or pick one of them with `glob`"
            )
    part = "-{}-of-{}".format(*options.shard) if options.shard else ""
    placed = [replace(item, output=folder / f"{item.name}.{form}") for item in items]
    return placed, options.summary or folder / f"summary{part}.tsv"


def common_folder(folders: Sequence[Path]) -> Path:
    if len({folder.anchor.lower() for folder in folders}) > 1:
        raise InputError("the inputs are on several drives: run each drive's separately")
    return Path(os.path.commonpath(folders))


def _places_under(
    folder: Path, glob: str | None, skip: str | None, suffixes: Sequence[str]
) -> dict[Path, Path]:
    """The wanted files in a folder, each with its path from there, without the extension."""
    files = list(_files_under(folder, Path(skip).resolve() if skip else None))
    if glob:
        try:
            # Path.match would let ** stand for exactly one folder.
            deep = set(folder.glob(glob)) if "**/" in glob and glob[0] != "/" else set()
            files = [x for x in files if x.match(glob.removeprefix("**/")) or x in deep]
        except ValueError:
            raise OptionError(f"`glob` needs a pattern such as '*.wav', not '{glob}'") from None
        if not files:
            raise InputError(f"no file under it matches '{glob}'", folder)
        return {x: x.relative_to(folder).with_suffix("") for x in files}
    if not (
        ranks := {
            x: suffixes.index(x.suffix.lower()) for x in files if x.suffix.lower() in suffixes
        }
    ):
        kind = "recordings" if suffixes is LOSSLESS_FIRST else ", ".join(suffixes) + " files"
        raise InputError(f"it has no {kind}; use `glob` for other files", folder)
    # Of a.wav and a.mp4, the better sound is called a, and the other keeps its extension.
    best = {x.with_suffix(""): x for x in sorted(ranks, key=ranks.__getitem__)[::-1]}
    bare = {x: name for name, x in best.items()}
    return {x: bare.get(x, x).relative_to(folder) for x in ranks}


def _files_under(folder: Path, skip: Path | None, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file that is not hidden. Links are followed, unless they lead back up."""
    target = folder.resolve()
    if above and (target == skip or any(x.is_relative_to(target) for x in above)):
        return
    try:
        entries = sorted((x.is_dir(), x) for x in folder.iterdir() if x.name[0] != ".")
    except OSError:
        raise InputError("this folder cannot be listed", folder) from None
    for is_folder, path in entries:
        yield from _files_under(path, skip, (*above, target)) if is_folder else [path]


def _read_list(name: str) -> list[str]:
    """The paths in a list. A line that starts with # is a comment, unless it names a file."""
    with open_source(name) as source:
        lines = [line.strip().strip('"') for line in read_text(source).splitlines()]
        if paths := [x for x in lines if x and (x[0] != "#" or os.path.lexists(x))]:
            return paths
        raise InputError("the list names no files")


@dataclass(frozen=True)
class Outcome:
    """What became of one input."""

    item: Item
    status: str  # "done", "skipped" or "failed"
    summary: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    result: Any = None  # kept only if it has no output of its own

    def row(self) -> dict[str, object]:
        speakers = list(self.summary.get("speakers", {}).values())
        errors = self.summary.get("median_error_hz", [None] * 3)
        scales = speakers[0][:3] if len(speakers) == 1 else [None] * 3
        return {
            "input": self.item.path,
            "output": None if self.error else self.item.output,
            "status": self.status,
            **{key: self.summary.get(key) for key in ("frames", "trusted_frames", "median_misfit")},
            **{f"F{n}_median_error_hz": error for n, error in enumerate(errors, 1)},
            "speaker": self.item.speaker,
            **dict(zip(("pharynx_scale", "mouth_scale", "ceiling_hz"), scales, strict=True)),
            "k": self.summary.get("k"),
            "error": self.error,
        }


SUMMARY_COLUMNS = tuple(Outcome(Item("", ""), "").row())


@dataclass(frozen=True, repr=False, eq=False)
class Corpus(Result):
    """What a command returns for several inputs: a row for each, with its fit or its error."""

    value: list[Outcome]
    written_to: str | Path | None = None
    formats = ("tsv", "csv")

    def __len__(self) -> int:
        return len(self.value)

    def __repr__(self) -> str:
        return f"<Corpus: {self.tally()}>"

    def tally(self) -> str:
        """Count the inputs by their status.

        Returns
        -------
        str
            Such as "3 done, 1 skipped, 0 failed".
        """
        statuses = [one.status for one in self.value]
        return ", ".join(f"{statuses.count(x)} {x}" for x in ("done", "skipped", "failed"))

    @property
    def results(self) -> dict[str, Any]:
        """Each input's result, by its path. It is empty if they were written to a folder."""
        return {one.item.path: one.result for one in self.value if one.result is not None}

    def sources(self) -> list[dict[str, Any]]:
        """Describe the inputs that did not fail, as provenance does.

        Returns
        -------
        list[dict[str, Any]]
            The `name`, `bytes` and `sha256` of each.
        """
        return [one.summary["source"] for one in self.value if one.summary]

    def columns(self) -> Columns:
        rows = [outcome.row() for outcome in self.value]
        numbers = {
            name: np.array([np.nan if row[name] is None else row[name] for row in rows])
            for name in SUMMARY_COLUMNS
            if name not in _TEXT_COLUMNS
        }
        return summary_columns(rows) | numbers

    def stored_columns(self) -> Columns:
        return summary_columns(self.stored_rows())

    def stored_rows(self) -> list[dict[str, object]]:
        """Give the summary's rows, which name no folder above those that the user named.

        Returns
        -------
        list[dict[str, object]]
            One row for each input, by the names of the columns.
        """
        rows, folders = [], {path.parent for path in self.files_read}
        for one in self.value:
            path, output = one.item.stored_paths()
            row = one.row() | {"input": str(path), "output": output}
            if one.error:
                own = (one.item.path, one.item.textgrid, one.item.output)
                error = text_without_folders(
                    one.error, folders | {Path(x).parent for x in own if x}
                )
                row |= {"output": None, "error": error}
            rows.append(row)
        return rows


def summary_columns(rows: Sequence[dict[str, Any]]) -> Columns:
    return {
        name: np.array([_cell(row.get(name)) for row in rows], TEXT) for name in SUMMARY_COLUMNS
    }


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(value).encode(errors="backslashreplace").decode()  # a file's name may be any bytes
