"""Open inputs, tell their kind by their content, and decode their text.

`-` and other pipes are copied to a temporary file, so that every reader can seek.
"""

import hashlib
import mmap
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Any, Self, TypeVar

from charset_normalizer import from_bytes

from codebook_core.errors import InputError, OptionError, errors_naming, warn
from codebook_core.provenance import absolute
from codebook_core.storage import temporary

RECORDING_FORMATS = "WAV, FLAC, MP3, m4a, Opus, Ogg, WebM, MP4, MOV and others"
# The extensions of recordings, best sound first. The last kinds cannot be decoded, and are listed
# so that a folder's summary names them.
LOSSLESS_FIRST = tuple(
    "." + suffix
    for suffix in re.findall(
        r"\w+",
        """wav flac aif aiff aifc sph nist mp3  wave bwf rf64 w64 caf au snd
        m4a m4b m4r opus ogg oga weba mka aac wma mp2 mpga spx 3ga amr awb gsm
        mov qt mp4 m4v mkv webm avi mts m2ts ts mpg mpeg vob wmv asf ogv 3gp 3gpp 3g2
        wv ape tta shn wv1 wv2 nsp voc sd2 ac3 dss ds2 dvf msv m4p qcp silk ra rm flv mxf dv
        vox ul al ulaw alaw pcm raw""",
    )
)
AUDIO_SUFFIXES = frozenset(LOSSLESS_FIRST)
MATLAB_START = re.compile(rb"MATLAB \d\.\d MAT")  # MVIEW keeps its sound in such a file
_GSM_FRAME = 33  # bytes
_AUDIO_START = re.compile(
    rb"RIF[FX]|RF64|riff\.\x91|fLaC|NIST_1A|FORM....AIF|caff\0|\.snd\0|OggS|#!AMR|0&\xb2u"
    rb"|ID3[\2-\4]|\xff[\xe0-\xfd\xff]"  # MP3 and AAC, but not UTF-16's mark
    rb"|\0...(ftyp|moov|wide|mdat)|\x1aE\xdf\xa3"  # MP4 and MOV; Matroska and WebM
    rb"|\0\0\x01\xba|(....)?G@[\0\x11]",  # MPEG's program and transport streams
    re.DOTALL,
)
PRAAT_BINARY = b"ooBinaryFile"
_PRAAT_MARKS = (b"ooTextFile", PRAAT_BINARY, b"Praat chronological TextGrid")
_KINDS = {"hdf5": "HDF5", "audio": "a recording", "praat": "a Praat file", "text": "not one"}


MAX_BYTES = 2**30
DEFAULT_CODE_PAGE = "Windows-1252"
code_page: ContextVar[str | None] = ContextVar("code_page", default=None)  # that the user named
_WIDE_UNICODE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]  # only these have zero bytes
_NOT_ASCII = re.compile(r"[^\0-\x7f\s]{1,20}")
_REMEDY = "save it as UTF-8, or name its code page with `encoding`, such as cp1251 or shift_jis"


@dataclass(frozen=True)
class Source:
    """An input that is open for reading."""

    name: str  # as messages give it
    path: Path  # where its bytes are
    piped: bool = False
    # If it is a table, what the user says its columns are, as NAME=HEADER. None if they cannot say.
    columns: tuple[str, ...] | None = None

    def with_columns(self, columns: tuple[str, ...]) -> "Source":
        """Attach the user's `column` option, for the table reader."""
        if columns and self.kind in ("hdf5", "audio"):
            warn(f"{self.name}: it is not a table, so `column` does nothing")
        return replace(self, columns=columns)

    @cached_property
    def kind(self) -> str:
        """One of 'hdf5', 'audio', 'praat' and 'text'. The content decides, as names often lie."""
        head = self.head(1024)
        if head.startswith(b"\x89HDF"):
            return "hdf5"
        if _AUDIO_START.match(head) or is_raw_gsm(head) or MATLAB_START.match(head):
            return "audio"
        if any(mark in head[:128].replace(b"\0", b"") for mark in _PRAAT_MARKS):
            return "praat"
        if self.path.suffix.lower() in AUDIO_SUFFIXES:
            return "audio"  # so that the complaint is about what it claims to be
        return "hdf5" if self.path.suffix.lower() in (".h5", ".hdf5") else "text"

    def head(self, count: int) -> bytes:
        with self.path.open("rb") as file:
            return file.read(count)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    @cached_property
    def sha256(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def require(self, wanted: str, *kinds: str) -> None:
        """Refuse any kind but `kinds`. `wanted` is what the message calls them."""
        if self.kind not in kinds:
            raise InputError(f"{with_article(wanted)} is needed, and this is {_KINDS[self.kind]}")

    def mapped(self) -> mmap.mmap:
        """Its bytes, mapped and not read. Use it in a `with`."""
        with self.path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def describe(self) -> dict[str, object]:
        """Its name, size and checksum, for the provenance of a file that is made from it."""
        return {"name": self.name, "bytes": self.size, "sha256": self.sha256}


@dataclass(frozen=True, eq=False, kw_only=True)
class MemorySource(Source):
    """An argument that is no file. The readers take its `value` in place of bytes."""

    path: Path = Path(os.devnull, "input")  # which no file can be
    piped: bool = True
    value: Any  # a Recording, a result's HDF5 Contents, or a table's columns
    content: str  # what `kind` would be, if it were saved
    to_bytes: Callable[[], Any]  # for its size and checksum
    files_read: tuple[Path, ...] = ()  # that a result was made from

    @cached_property
    def kind(self) -> str:
        return self.content

    def head(self, count: int) -> bytes:
        return ",".join(self.value).encode()[:count] if self.kind == "text" else b""

    @cached_property
    def size(self) -> int:
        return len(self.to_bytes())

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()


@dataclass(frozen=True)
class Input:
    """One input of a command, not yet opened."""

    path: str  # as the user would write it
    name: str  # its place in a mirrored folder, without the extension
    textgrid: Path | None = None
    speaker: str | None = None  # the pool that it belongs to
    source: Source | None = None  # for an input that was given in memory
    line: str | None = None  # its own words, if `textgrid` is a whole corpus's list
    language: str | None = None  # if its folder names it
    fault: str = ""  # why it has no text or no language, which is reported in its turn

    def open(self) -> AbstractContextManager[Source]:
        return open_source(self.source or self.path)

    @property
    def folder(self) -> str:
        return Path(self.name).parent.as_posix()

    @property
    def places(self) -> tuple[Path, ...]:
        """Its absolute path in a tuple, which is empty if it is no file."""
        return () if self.source or self.path == "-" else (absolute(self.path),)

    def with_textgrid(self, textgrid: str | None, *, beside: bool) -> Self:
        """Attach its label file: `textgrid`, or its own in that folder, or the one `beside` it."""
        stem = Path(self.path).stem
        if textgrid and not Path(textgrid).is_dir():
            return replace(self, textgrid=Path(textgrid))
        if not textgrid and not beside:
            return self
        if not self.places:
            raise OptionError("an input that is no file has no TextGrid beside it: give `textgrid`")
        folder = Path(textgrid, self.folder) if textgrid else Path(self.path).parent
        kinds = ("TextGrid", "phn", "eaf", "ctm", "lab", "wrd")  # a .lab is often a transcript
        paths = [
            folder / f"{stem}.{x}" for kind in kinds for x in (kind, kind.lower(), kind.upper())
        ]
        return replace(self, textgrid=next(filter(Path.exists, paths), paths[0]))


Given = TypeVar("Given", bound=Input)


def paths_of(inputs: Iterable[Input]) -> list[str | Path]:
    """Every file that these inputs are read from."""
    each = ((one.path, one.textgrid, *getattr(one.source, "files_read", ())) for one in inputs)
    return [path for paths in each for path in paths if path]


def is_path(thing: object) -> bool:
    return isinstance(thing, str | os.PathLike)


def with_article(noun: str) -> str:
    return f"an {noun}" if noun.startswith(tuple("aeio")) else f"a {noun}"


def is_raw_gsm(head: bytes) -> bool:
    """Whether this is GSM with no header, whose frames all start with the same four bits."""
    return len(head) > 8 * _GSM_FRAME and all(byte >> 4 == 0xD for byte in head[:1024:_GSM_FRAME])


@contextmanager
def open_source(name: str | os.PathLike[str] | Source) -> Iterator[Source]:
    """Open an input for any of the readers.

    Parameters
    ----------
    name : str | Path | Source
        A path, or "-" for standard input. An empty or unreadable file is refused.

    Returns
    -------
    ContextManager[Source]
        The open input. An InputError that is raised inside the block gets its name.
    """
    with hold_source(name) as source, errors_naming(source.name):
        yield source


@contextmanager
def hold_source(name: str | os.PathLike[str] | Source) -> Iterator[Source]:
    """Like `open_source`, but errors keep their names, so other files can be read meanwhile."""
    if isinstance(name, Source):
        yield name
        return
    standard = os.fspath(name) == "-"
    label, path = "standard input" if standard else os.fspath(name), Path(name)
    with temporary(Path(tempfile.gettempdir(), "vtcodebook-" + secrets.token_hex(8))) as copy:
        try:
            if standard and (sys.stdin is None or sys.stdin.isatty()):
                raise InputError("nothing is piped in", label)
            if not standard and path.is_char_device():
                raise InputError("it is a device, not a file", label)
            piped = standard or not path.is_file()
            with open(sys.stdin.fileno() if standard else path, "rb", closefd=not standard) as file:
                if piped:
                    copy.touch(0o600, exist_ok=False)
                    with copy.open("wb") as spool:
                        shutil.copyfileobj(file, spool)
        except OSError as error:
            raise InputError(explain(error), label) from None
        source = Source(label, copy if piped else path, piped)
        if not source.size:
            raise InputError(
                "it is empty" + ("; did the stage before it fail?" if piped else ""), label
            )
        yield source


def explain(error: OSError) -> str:
    """The system's own words for an error, to follow a file's name."""
    cause = error.strerror or str(error)
    return cause[:1].lower() + cause[1:]


def limited_path(source: Source) -> Path:
    """The file's absolute path, after refusing one that is too large to read whole."""
    if source.size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // 2**30} GiB")
    return source.path.absolute()


@contextmanager
def using_code_page(encoding: str | None) -> Iterator[None]:
    token = code_page.set(encoding)
    try:
        yield
    finally:
        code_page.reset(token)


def read_text(source: Source) -> str:
    return decoded_text(limited_path(source).read_bytes(), source.name)


def decoded_text(data: bytes, name: str) -> str:
    """Decode Unicode, which is known by its content, or else the chosen code page."""
    encoding = code_page.get() or DEFAULT_CODE_PAGE
    forms = _WIDE_UNICODE if b"\0" in data else ["utf_8"]
    unicode = from_bytes(data, cp_isolation=forms, threshold=inf, preemptive_behaviour=False).best()
    try:
        text = data.decode(encoding) if unicode is None else str(unicode)
    except UnicodeError:
        raise InputError(f"it is not text in Unicode or {encoding}: {_REMEDY}") from None
    if "\0" in text:
        raise InputError("it is not text, a recording, or a file from Praat or vtcodebook")
    if unicode is None and not code_page.get() and (word := _NOT_ASCII.search(text)):
        warn(
            f"{name}: it is not Unicode, so it is read as {encoding}, which gives "
            f"'{word[0]}'. If that is wrong, {_REMEDY}"
        )
    return text
