"""Write outputs whole or not at all: each is written beside its place, and then renamed.

One rule says what is replaced: only vtcodebook's own untouched output. Anything else, which
includes the result of another command or of another recording, is renamed to end in .kept.
"""

import filecmp
import os
import secrets
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

from codebook_core.errors import InputError, OptionError, listed, warn
from codebook_core.files.seals import Seal, checked_sidecar, read_seal, record_seal, sidecar_path
from codebook_core.files.sources import explain
from codebook_core.provenance import Provenance, file_digest
from codebook_core.storage import one_at_a_time, temporary

Name = str | Path  # "-" is standard input or output
Output = Name | BinaryIO
TRAJECTORY_FORMATS: tuple[str, ...] = ("h5", "csv", "tsv")
STANDARD_INPUT_ONCE = "standard input can be read only once, and not by workers: give files"
NO_RESULT = Seal()


@contextmanager
def open_output(name: Output, seal: Seal = NO_RESULT) -> Iterator[BinaryIO]:
    """Open an output for bytes. It appears under its name only if the block ends without error.

    `seal` says what the file is the result of. `-` is standard output.
    """
    if not isinstance(name, str | Path):  # it is open already
        yield name
        return
    path = Path(os.path.realpath(name))  # through a link, so that the link survives
    try:
        if str(name) == "-":
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif Path(name).exists() and not Path(name).is_file():  # such as a named pipe
            with Path(name).open("wb") as file:
                yield file
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            with temporary(path.with_name(f".{secrets.token_hex(8)}.part")) as part:
                with part.open("x+b") as file:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                _put_in_place(part, path if Path(name).is_symlink() else Path(name), seal)
    except BrokenPipeError:
        raise
    except OSError as error:
        label = "standard output" if str(name) == "-" else name
        raise InputError(f"cannot write it: {explain(error)}", label) from None


def write_bytes(output: Output, content: bytes) -> None:
    with open_output(output) as file:
        file.write(content)


def _put_in_place(part: Path, path: Path, seal: Seal) -> None:
    record_seal(part, seal)
    # Two jobs may each have a result for one name.
    with one_at_a_time("result", path) if seal.command else nullcontext():
        with suppress(OSError):
            part.chmod(path.stat().st_mode)
        kept = (cause := _reason_to_keep(path, part, seal)) and set_aside(path, "kept")
        part.replace(path)
    if kept:
        warn(f"{path} {cause}, so it is kept as {kept}")


def _reason_to_keep(path: Path, new: Path, seal: Seal) -> str | None:
    """Why the file at `path` must not be replaced by `new`, or None if it may be."""
    if not path.is_file() or not path.stat().st_size or filecmp.cmp(path, new, shallow=False):
        return None
    if (old := read_seal(path)) is None:
        return "was edited, or is not known as vtcodebook's"
    if old.command and old.command != seal.command:
        return "was another command's result"
    is_namesake = old.input_name and old.input_name == seal.input_name
    if is_namesake and old.input_content != seal.input_content:
        return "was the result of another input of the same name"
    return None


def set_aside(path: Path, ending: str) -> Path | None:
    """Add an ending to the name of a file and its sidecar. Returns the new path, if any."""
    for number in count(1):
        aside = Path(f"{path}.{ending}{number if number > 1 else ''}")
        with suppress(FileExistsError):
            aside.touch(exist_ok=False)  # which only one job can do
            break
    try:
        path.replace(aside)
    except FileNotFoundError:
        aside.unlink()
        return None
    if checked_sidecar(sidecar_path(path)) and not sidecar_path(aside).exists():
        sidecar_path(path).rename(sidecar_path(aside))
    return aside


def set_aside_stale(path: Path) -> Path | None:
    """Mark an output that is out of date as .stale, or as .kept if it has been edited."""
    return set_aside(path, "stale" if read_seal(path) else "kept") if path.is_file() else None


def withdraw(outputs: Iterable[Path]) -> None:
    """Set aside outputs whose inputs have gone, so that no later step takes them for current."""
    if renamed := list(filter(None, map(set_aside_stale, outputs))):
        warn(f"{listed(renamed, 20)}: set aside under this name, as its input has left the corpus")


@contextmanager
def errors_deferred(file: BinaryIO) -> Iterator[Any]:
    """Wrap a file so that a failure is raised only at the end. HDF5 cannot survive a full disk."""
    errors: list[OSError] = []

    def attempt(method: str, *arguments: Any) -> Any:
        try:
            return 0 if errors else getattr(file, method)(*arguments)
        except OSError as error:
            errors.append(error)
            return 0

    methods = ("read", "readinto", "write", "seek", "tell", "truncate", "flush")
    try:
        yield SimpleNamespace(**{name: partial(attempt, name) for name in methods})
    finally:
        if errors:
            raise errors[0]


def output_format(name: Output, allowed: Sequence[str], default: str | None = None) -> str:
    """The format that the extension asks for. Streams get `default`, or the first allowed."""
    name = name if isinstance(name, Name) else "-"
    path = Path(name)
    suffix = path.suffix.lower().removeprefix(".").replace("hdf5", "h5")
    if suffix in allowed:
        return suffix
    if str(name) == "-" or (path.exists() and not path.is_file() and not path.is_dir()):
        return default or allowed[0]
    endings = ", ".join("." + ending for ending in allowed)
    raise InputError(f"the output's extension must be one of {endings}", name)


@contextmanager
def guard_outputs(
    outputs: Iterable[tuple[Name | None, Sequence[str], str | None]],
    inputs: Iterable[object],
    also: Iterable[Name | None] = (),
) -> Iterator[None]:
    """Refuse impossible outputs before the block, and make them newer than the inputs after it.

    Each of `outputs` is a name, its possible formats, and the format that was asked for. `also` are
    further outputs, which only must not replace an input.
    """
    read = [name for name in inputs if isinstance(name, str | Path)]
    if read.count("-") > 1:
        raise OptionError(STANDARD_INPUT_ONCE)
    named = [(name, formats, asked) for name, formats, asked in outputs if name]
    for name, formats, asked in named:
        form = output_format(name, formats, asked)
        if asked not in (None, form):
            raise OptionError(
                f"`format` {asked} contradicts the extension of {name}", None, ("format",)
            )
        if name == "-" and form not in ("csv", "tsv", "json") and sys.stdout.isatty():
            raise OptionError(
                "it is not text, so it cannot go to a terminal: give `output`, or use a pipe"
            )
    refuse_overwriting([*(name for name, *_ in named), *also], read)
    yield
    for name, *_ in named:
        keep_newer(name, read)


def signature(command: str, *, has_voice: bool = False) -> str:
    """The comment for a sound or a film, which says what made it and whether it holds a voice."""
    return f"Made by vtcodebook {command}." + " It holds a recorded voice." * has_voice


def refuse_overwriting(outputs: Iterable[Name | None], inputs: Iterable[Name | None]) -> None:
    """Stop if an output is one of the inputs under any name, or if two outputs are one file."""

    def identity(name: Name | None, stream: int) -> object:
        with suppress(OSError):
            status = os.fstat(stream) if str(name) == "-" else Path(name or "").stat()
            if Path(name or "").is_file() or (str(name) == "-" and status.st_size):
                return status.st_dev, status.st_ino
        return ("stream", stream) if str(name) == "-" else os.path.realpath(name or "")

    read, written = {identity(name, 0) for name in inputs if name}, set()
    for name in filter(None, outputs):
        if identity(name, 1) in read:
            raise InputError("the output would overwrite an input", name)
        if identity(name, 1) in written and Path(name) != Path(os.devnull):
            raise InputError("two outputs would be written there", name)
        written.add(identity(name, 1))


def refuse_replacing_origin(
    outputs: Iterable[Name | None], provenance: Provenance, copies: Iterable[Name] = ()
) -> None:
    """Refuse an output that would replace a file in `provenance`, unless it is among `copies`."""
    known = [(x.get("bytes"), x.get("sha256")) for x in provenance.files()]
    for name in outputs:
        if name and str(name) != "-" and Path(name).is_file():
            digests = [digest for size, digest in known if size == Path(name).stat().st_size]
            if digests and (digest := file_digest(name)) in digests:
                if digest in map(file_digest, copies):
                    continue
                raise InputError(
                    "the result was made from this file, which would be lost: choose another name",
                    name,
                )


def keep_newer(output: Name, inputs: Iterable[Name | None]) -> None:
    """Date an output after its inputs, as Make expects, even if another clock dated those."""
    with suppress(OSError, ValueError):
        newest = max(
            Path(name).stat().st_mtime_ns for name in inputs if name and Path(name).is_file()
        )
        if Path(output).is_file() and Path(output).stat().st_mtime_ns <= newest:
            os.utime(output, ns=(newest + 10**6,) * 2)
