"""Provenance: what made a file, stored without the folders, which often bear participants' names.

To find a recording again, a result stores its *trail*: one hexadecimal digit of a checksum for each
folder in its path. One name in 16 has any given digit, so a trail narrows a search of the disk, but
cannot give a name back.
"""

import hashlib
import json
import os
import re
import shlex
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from codebook_core import __version__

PATH_KEYS = ("name", "codebook", "speaker")  # of a provenance, at any depth
FOLDER_KEYS = ("path", "under")  # which are not stored at all
# In a command line, any other word with a slash is taken for a path.
TEXT_FLAGS = (
    *("--text", "--labels", "--shard", "--tier", "--words"),
    *("--column", "--group-by", "--sensor"),
)
WITHHELD = "..."  # in place of a text
FOLDER_FLAGS = ("-o", "--output", "--textgrid", "--phones")  # may name an input's folder


@dataclass(frozen=True)
class Provenance:
    """The command, the settings and the inputs that made a file."""

    command: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: list[dict[str, Any]] = field(default_factory=list)
    version: str = __version__

    def as_stored(self) -> "Provenance":
        """The same without any folder's name, as every file stores it."""
        return Provenance(**without_folders(vars(self)))

    def without_text(self) -> "Provenance":
        """The same without the words of `text`, for a file that does not show them all."""
        settings = self.settings | ({"text": WITHHELD} if self.settings.get("text") else {})
        return replace(self, command=_command_without_text(self.command), settings=settings)

    def files(self) -> list[dict[str, Any]]:
        """The descriptions of its recording, its inputs, and whatever those were made from."""
        found = [x for x in (self.settings.get("recording"), *self.inputs) if isinstance(x, dict)]
        for about in self.inputs:
            match about:
                case {"made_by": {"inputs": [*earlier]}}:
                    found += Provenance(inputs=[x for x in earlier if isinstance(x, dict)]).files()
        return found


def file_digest(path: str | Path) -> str | None:
    """A file's SHA-256, or None unless it is a regular file that can be read."""
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def fingerprint(*parts: object) -> str:
    """A checksum of any values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def without_folders(part: Any) -> Any:
    """Cut each path in a provenance, or in any part of one, to its last name."""
    if isinstance(part, list | tuple):
        return [without_folders(x) for x in part]
    if not isinstance(part, dict):
        return part
    stored = {}
    for key, value in part.items():
        if key in FOLDER_KEYS:
            continue
        if key == "made_by" and isinstance(value, dict):  # whose words may since have been cut
            earlier = _command_without_text(str(value.get("command", "")))
            stored[key] = without_folders(value | {"command": earlier})
        elif not isinstance(value, str):
            stored[key] = without_folders(value)
        elif key == "command":
            stored[key] = _command_without_folders(value)
        else:
            stored[key] = _last_name(value) if key in PATH_KEYS else value
    return stored


def _last_name(path: str) -> str:
    return Path(path).name or path


def _command_without_folders(command: str) -> str:
    def last_name(option: str, value: str, words: list[str]) -> str:
        if option in TEXT_FLAGS:
            return value
        holders = (is_above(value, x) for x in words if os.sep in x)
        return "." if option in FOLDER_FLAGS and value and any(holders) else _last_name(value)

    return _with_values(command, last_name)


def _command_without_text(command: str) -> str:
    return _with_values(command, lambda option, value, _: WITHHELD if option == "--text" else value)


def _with_values(command: str, change: Callable[[str, str, list[str]], str]) -> str:
    """Rewrite each value of a command line as `change(its option, the value, all the words)`."""
    try:
        words = shlex.split(command)
    except ValueError:  # it is no command line, but a caller's own remark
        return command
    changed = []
    for previous, word in zip(["", *words], words, strict=False):
        match = previous not in TEXT_FLAGS and re.match(r"--[\w-]+=|-\w", word)
        flag = match[0] if match else ""
        changed.append(flag + change(flag.rstrip("=") or previous, word.removeprefix(flag), words))
    return command if changed == words else shlex.join(changed)


def text_without_folders(text: str, folders: Iterable[Path]) -> str:
    """Remove these folders from the start of each path in a message."""
    starts = sorted({str(x).rstrip(os.sep) + os.sep for x in folders}, key=len, reverse=True)
    pattern = "|".join(map(re.escape, starts))
    return re.sub(rf"(?<![^\s'\"(])(?:\./)?(?:{pattern})", "", text)


def trail_to(file: str | Path) -> str:
    folder = Path(os.path.normpath(file)).parent
    return "".join(_digit(name) for name in folder.parts if name not in ("..", folder.anchor))


def _digit(name: str) -> str:
    return f"{zlib.crc32(os.fsencode(name)) % 16:x}"


def trail_follower(*near: Path) -> Callable[[str, str], Iterator[Path]]:
    """Make a function that finds the files that fit a trail and a name.

    It follows every ending of the trail, from each folder in `near` and from each one above them.
    """
    starts = [x for folder in map(absolute, near) for x in (folder, *folder.parents)]
    starts += map(Path, getattr(os, "listdrives", list)())  # on Windows

    @cache
    def subfolders(folder: Path) -> list[tuple[str, Path]]:
        with suppress(OSError), os.scandir(folder) as entries:
            return [(_digit(x.name), Path(x)) for x in entries if x.is_symlink() or x.is_dir()]
        return []

    def follow(trail: str, name: str) -> Iterator[Path]:
        for start, first in product(dict.fromkeys(starts), range(len(trail) + 1)):
            folders = [start]
            for wanted in trail[first:]:
                folders = [x for y in folders for digit, x in subfolders(y) if digit == wanted]
            yield from filter(os.path.isfile, (folder / name for folder in folders))

    return follow


def is_above(folder: str | Path, path: str | Path) -> bool:
    return absolute(folder) in absolute(path).parents


def absolute(path: str | Path) -> Path:
    """The absolute path without any `..`. Unlike Path.resolve, it leaves links as they are."""
    return Path(os.path.abspath(path))  # noqa: PTH100
