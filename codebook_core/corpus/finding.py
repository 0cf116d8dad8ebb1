"""The files under a folder, and those that a list names."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from codebook_core.errors import InputError, OptionError
from codebook_core.files.sources import LOSSLESS_FIRST, open_source
from codebook_core.files.text import read_text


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
        folder.match(ending)  # to hear of a wrong pattern now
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
