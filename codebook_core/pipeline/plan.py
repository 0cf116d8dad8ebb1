"""Which inputs there are, whose they are, and where each one's output goes."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from codebook_core.errors import InputError
from codebook_core.files.hdf5 import Record
from codebook_core.files.sources import AUDIO_SUFFIXES, LOSSLESS_FIRST, open_source
from codebook_core.files.tables.reading import read_text


@dataclass(frozen=True)
class Item:
    path: str  # as the user would write it
    name: str  # its place in a mirrored folder, without the extension
    textgrid: Path | None = None
    speaker: str | None = None  # the pool that it belongs to
    found_in: str | None = None  # the folder that the user named, if they did not name the file

    @property
    def folder(self) -> str:
        return Path(self.name).parent.as_posix()

    def as_typed(self, record: Record) -> Record:
        """Without the folders that the user did not type, which are often people's names."""

        def shortened(about: dict[str, Any]) -> dict[str, Any]:
            return about | {"name": Path(about["name"]).name}

        if self.found_in is None:
            return record
        settings = dict(record.settings)
        if settings.get("recording", {}).get("name") == self.path:
            settings["recording"] = shortened(settings["recording"]) | {"under": self.found_in}
        return replace(record, settings=settings, inputs=[shortened(x) for x in record.inputs])


def find_items(
    inputs: Sequence[str],
    *,
    lists: Sequence[str] = (),
    glob: str | None = None,
    skip: Path | None = None,
) -> list[Item]:
    """Files by their own names, and folders and lists mirrored. Nothing under `skip` is found."""
    items, folders = [], [name for name in inputs if name != "-" and Path(name).is_dir()]
    for name in inputs:
        if name in folders:
            # Several folders may hold the same names, so each keeps its own.
            prefix = Path(os.path.abspath(name)).name if len(folders) > 1 else ""  # noqa: PTH100
            found = [
                replace(_item(path, prefix / path.relative_to(name)), found_in=name)
                for path in _files_under(Path(name), glob, skip)
            ]
            items += found if glob else _told_apart(found)
        else:
            items.append(_item(name, Path("stdin" if name == "-" else Path(name).name or "input")))
    listed = [line for name in lists for line in _read_list(name)]
    if listed:
        whole = [Path(os.path.abspath(line)) for line in listed]  # noqa: PTH100 (links stay as named)
        root = _common([path.parent for path in whole])
        items += [
            _item(line, path.relative_to(root)) for line, path in zip(listed, whole, strict=True)
        ]
    return items


def with_speakers(items: list[Item], pool: str | None) -> list[Item]:
    """`pool` is 'all', 'folder' for the folder that each input is in, or None."""
    if pool != "folder":
        return [replace(item, speaker=pool) for item in items]
    folders = [Path(item.path).absolute().parent for item in items]
    root = _common(folders)
    names = [
        root.name if folder == root else folder.relative_to(root).as_posix() for folder in folders
    ]
    return [replace(item, speaker=name) for item, name in zip(items, names, strict=True)]


def with_textgrids(items: list[Item], textgrid: str | None, *, beside: bool) -> list[Item]:
    """One TextGrid for all, a folder of them, or if `beside`, the one next to each input."""
    if textgrid and not Path(textgrid).is_dir():
        return [replace(item, textgrid=Path(textgrid)) for item in items]
    if not textgrid and not beside:
        return items
    found = []
    for item in items:
        stem = (Path(textgrid, item.folder) if textgrid else Path(item.path).parent) / Path(
            item.path
        ).stem
        paths = [Path(f"{stem}.{ending}") for ending in ("TextGrid", "textgrid", "TEXTGRID")]
        found.append(
            replace(item, textgrid=next((path for path in paths if path.exists()), paths[0]))
        )
    return found


def shard(items: list[Item], index: int, count: int) -> list[Item]:
    """Every count-th input, or pooled speaker, in an order that does not depend on the shell's."""
    keys = sorted({item.speaker or item.name for item in items})
    mine = set(keys[index::count])
    return [item for item in items if (item.speaker or item.name) in mine]


def output_paths(items: Sequence[Item], folder: Path, form: str) -> list[Path]:
    """Refuses two inputs that would share an output, even where names ignore case."""
    owners: dict[str, Item] = {}
    for item in items:
        if (other := owners.setdefault(item.name.casefold(), item)) is not item:
            raise InputError(
                f"{other.path} and {item.path} would share the output {folder / item.name}.{form}: "
                "give their folder, which is mirrored, or pick one of them with --glob"
            )
    return [folder / f"{item.name}.{form}" for item in items]


def _common(folders: Sequence[Path]) -> Path:
    if len({folder.anchor.lower() for folder in folders}) > 1:
        raise InputError("the inputs are on several drives: run each drive's separately")
    return Path(os.path.commonpath(folders))


def _item(path: str | Path, place: Path) -> Item:
    return Item(str(path), (place.parent / place.stem).as_posix())


def _told_apart(items: list[Item]) -> list[Item]:
    """Of a.wav and a.mp4, the better sound is a, and the other keeps its extension."""
    best: dict[str, Item] = {}
    for item in sorted(items, key=lambda x: LOSSLESS_FIRST.index(Path(x.path).suffix.lower())):
        best.setdefault(item.name, item)
    return [
        item if best[item.name] is item else replace(item, name=item.name + Path(item.path).suffix)
        for item in items
    ]


def _files_under(folder: Path, glob: str | None, skip: Path | None) -> list[Path]:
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

    # Path.match would let ** stand for exactly one folder.
    deep = set(folder.glob(glob)) if glob and "**/" in glob and glob[0] != "/" else set()

    def is_wanted(path: Path) -> bool:
        if not glob:
            return path.suffix.lower() in AUDIO_SUFFIXES
        return path in deep or path.match(glob.removeprefix("**/"))

    def refuse(error: OSError) -> None:
        raise InputError("this folder cannot be listed", error.filename)

    for place, subfolders, names in os.walk(folder, onerror=refuse, followlinks=True):
        subfolders[:] = [name for name in sorted(subfolders) if is_entered(Path(place, name))]
        found += filter(is_wanted, (Path(place, name) for name in sorted(names) if name[0] != "."))
    if not found:
        raise InputError(
            f"no file under it matches '{glob}'"
            if glob
            else "it has no recordings; use --glob for other files",
            folder,
        )
    return found


def _read_list(name: str) -> list[str]:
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
