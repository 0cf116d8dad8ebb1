"""A corpus's inputs: which there are, whose they are, where each goes, and what became of it."""

import os
import re
from collections.abc import Callable, Sequence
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
    """What a corpus's output stores of its input. Paths are checksums, to keep folders private."""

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
        """Of its files. A pipe can be read only once, and so never seems unchanged."""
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
        """Its own and its output's, each from the file or the folder that was named."""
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
    """Files by their own names, and folders and lists mirrored. Nothing under `skip` is found.

    With no `glob`, a folder gives the files that have one of `suffixes`, which come best first.
    """
    if not inputs and not lists:
        raise OptionError("give at least one input")
    if inputs and isinstance(inputs[0], Source):
        return [Item(inputs[0].name, "input", source=inputs[0])]
    inputs = list(map(str, inputs))
    items, folders = [], [name for name in inputs if name != "-" and Path(name).is_dir()]
    for name in inputs:
        if name in folders:
            # Several folders may hold the same names, so each keeps its own.
            prefix = absolute(name).name if len(folders) > 1 else ""
            found = [
                replace(_item(path, prefix / path.relative_to(name)), found_in=name)
                for path in files_under(Path(name), glob, Path(skip) if skip else None, suffixes)
            ]
            items += found if glob else _told_apart(found, suffixes)
        else:
            items.append(_item(name, Path("stdin" if name == "-" else Path(name).name or "input")))
    listed = [line for name in lists for line in read_list(name)]
    if listed:
        whole = [absolute(line) for line in listed]
        root = common_folder([path.parent for path in whole])
        items += [
            _item(line, path.relative_to(root)) for line, path in zip(listed, whole, strict=True)
        ]
    return items


def pools(items: Sequence[Item]) -> dict[str | None, list[Item]]:
    """Each pooled speaker's inputs, in an order that does not depend on the shell's."""
    found: dict[str | None, list[Item]] = {}
    for item in sorted((x for x in items if x.speaker), key=lambda x: x.name):
        found.setdefault(item.speaker, []).append(item)
    return found


def with_speakers(items: list[Item], pool: str | None) -> list[Item]:
    """`pool` is 'all', 'folder' for the folder that each input is in, or None."""
    if pool != "folder":
        return [replace(item, speaker=pool) for item in items]
    folders = [Path(item.path).absolute().parent for item in items]
    root = common_folder(folders)
    names = [
        root.name if folder == root else folder.relative_to(root).as_posix() for folder in folders
    ]
    return [replace(item, speaker=name) for item, name in zip(items, names, strict=True)]


def shard(items: list[Item], index: int, count: int) -> list[Item]:
    """Every count-th input, or pooled speaker, in an order that does not depend on the shell's."""
    keys = sorted({item.speaker or item.name for item in items})
    mine = set(keys[index::count])
    return [item for item in items if (item.speaker or item.name) in mine]


def with_outputs(items: list[Item], options: CorpusOptions) -> tuple[list[Item], str | Path | None]:
    """Each input with its place in the output folder, and the summary's place."""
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


def _item(path: str | Path, place: Path) -> Item:
    return Item(str(path), (place.parent / place.stem).as_posix())


def _told_apart(items: list[Item], suffixes: Sequence[str]) -> list[Item]:
    """Of a.wav and a.mp4, the better sound is a, and the other keeps its extension."""
    best: dict[str, Item] = {}
    for item in sorted(items, key=lambda x: suffixes.index(Path(x.path).suffix.lower())):
        best.setdefault(item.name, item)
    return [
        item if best[item.name] is item else replace(item, name=item.name + Path(item.path).suffix)
        for item in items
    ]


def files_under(
    folder: Path, glob: str | None, skip: Path | None, suffixes: Sequence[str]
) -> list[Path]:
    """Those that match `glob`, or else have one of `suffixes`. Hidden ones are passed over."""
    skip = skip.resolve() if skip else None
    found: list[Path] = []
    root, linked = folder.resolve(), set[Path]()

    def is_entered(path: Path) -> bool:
        """Every real folder is. A link is unless it leads back up, or round among other links."""
        target = path.resolve()
        if path.name[0] == "." or target == skip:
            return False
        if target == path.parent.resolve() / path.name:  # no link, and no junction
            return True
        if any(above.resolve().is_relative_to(target) for above in (path.parent, folder)):
            return False
        is_direct = path.parent.resolve() == root / path.parent.relative_to(folder)
        is_new = target not in linked and not target.is_relative_to(root)
        linked.add(target)
        return is_direct or is_new

    is_wanted = _matcher(folder, glob) if glob else lambda path: path.suffix.lower() in suffixes

    def refuse(error: OSError) -> None:
        raise InputError("this folder cannot be listed", error.filename)

    for place, subfolders, names in os.walk(folder, onerror=refuse, followlinks=True):
        subfolders[:] = [name for name in sorted(subfolders) if is_entered(Path(place, name))]
        found += filter(is_wanted, (Path(place, name) for name in sorted(names) if name[0] != "."))
    if not found and glob:
        raise InputError(f"no file under it matches '{glob}'", folder)
    if not found:
        kind = "recordings" if suffixes is LOSSLESS_FIRST else ", ".join(suffixes) + " files"
        raise InputError(f"it has no {kind}; use `glob` for other files", folder)
    return found


def _matcher(folder: Path, glob: str) -> Callable[[Path], bool]:
    ending = glob.removeprefix("**/")
    try:
        folder.match(ending)  # raises now if the pattern is wrong
        # Path.match would let ** stand for exactly one folder.
        deep = set(folder.glob(glob)) if "**/" in glob and glob[0] != "/" else set()
    except ValueError:
        raise OptionError(f"`glob` needs a pattern such as '*.wav', not '{glob}'") from None
    return lambda path: path in deep or path.match(ending)


def read_list(name: str) -> list[str]:
    with open_source(name) as source:
        lines = [line.strip().strip('"') for line in read_text(source).splitlines()]
        paths = [line for line in lines if line and not _is_comment(line)]
        if not paths:
            raise InputError("the list names no files")
        return paths


def _is_comment(line: str) -> bool:
    """#1.wav is a file's name, unless it is 1.wav that exists."""
    exists = os.path.lexists  # unlike Path.exists, it takes a line of any length
    if not line.startswith("#") or exists(line):
        return False
    return exists(line[1:]) or not re.fullmatch(r"#[^\s#]*\.\w{2,8}", line)


@dataclass(frozen=True)
class Outcome:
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
    """As a table, one row for each input, with its fit or its error."""

    value: list[Outcome]
    written_to: str | Path | None = None
    formats = ("tsv", "csv")

    def __len__(self) -> int:
        return len(self.value)

    def __repr__(self) -> str:
        return f"<Corpus: {self.tally()}>"

    def tally(self) -> str:
        statuses = [one.status for one in self.value]
        return ", ".join(f"{statuses.count(x)} {x}" for x in ("done", "skipped", "failed"))

    @property
    def results(self) -> dict[str, Any]:
        """By input, from a run that had no output folder."""
        return {one.item.path: one.result for one in self.value if one.result is not None}

    def sources(self) -> list[dict[str, Any]]:
        """Each input that did not fail, as provenance describes it."""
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
        """Without any folder above those that were named."""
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
