"""Inputs by name. `-` and pipes are handled here, once, by copying them to a temporary file."""

import hashlib
import mmap
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from codebook_core.errors import InputError, naming, warn
from codebook_core.temporaries import temporary

RECORDING_FORMATS = "WAV, FLAC, MP3, m4a, Opus, Ogg, WebM, MP4, MOV and others"
# All that users would call a recording, best first. The last kinds cannot be decoded, and are
# here so that a folder's summary names them.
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
_PRAAT_MARKS = (b"ooTextFile", b"ooBinaryFile", b"Praat chronological TextGrid")
_KINDS = {"hdf5": "HDF5", "audio": "a recording", "praat": "a Praat file", "text": "not one"}


@dataclass(frozen=True)
class Source:
    name: str  # as messages give it
    path: Path  # where its bytes are
    piped: bool = False
    # If it is a table, what the user says its columns are, as NAME=HEADER. None if they cannot say.
    columns: tuple[str, ...] | None = None
    from_memory: bool = False  # if so, a table is a plain CSV in which every row is data

    def with_columns(self, columns: tuple[str, ...]) -> "Source":
        if columns and self.kind in ("hdf5", "audio"):
            warn(f"{self.name}: it is not a table, so `column` does nothing")
        return replace(self, columns=columns)

    @cached_property
    def kind(self) -> str:
        """'hdf5', 'audio', 'praat' or 'text', by content: names often lie."""
        with self.path.open("rb") as file:
            head = file.read(1024)
        if head.startswith(b"\x89HDF"):
            return "hdf5"
        if _AUDIO_START.match(head) or is_raw_gsm(head) or MATLAB_START.match(head):
            return "audio"
        if any(mark in head[:128].replace(b"\0", b"") for mark in _PRAAT_MARKS):
            return "praat"
        if self.path.suffix.lower() in AUDIO_SUFFIXES:
            return "audio"  # so that the complaint is about what it claims to be
        return "hdf5" if self.path.suffix.lower() in (".h5", ".hdf5") else "text"

    @cached_property
    def sha256(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def require(self, wanted: str, *kinds: str) -> None:
        if self.kind not in kinds:
            raise InputError(f"{with_article(wanted)} is needed, and this is {_KINDS[self.kind]}")

    def mapped(self) -> mmap.mmap:
        """Its bytes, without reading them all. Use it in a `with`."""
        with self.path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def describe(self) -> dict[str, object]:
        """For the record of a file that is made from it. Folders often bear people's names."""
        return {"name": self.name, "bytes": self.path.stat().st_size, "sha256": self.sha256}


def with_article(noun: str) -> str:
    return f"an {noun}" if noun.startswith(tuple("aeio")) else f"a {noun}"


def is_raw_gsm(head: bytes) -> bool:
    """It has no header, but every frame starts with the same four bits."""
    return len(head) > 8 * _GSM_FRAME and all(byte >> 4 == 0xD for byte in head[:1024:_GSM_FRAME])


@contextmanager
def open_source(name: str | os.PathLike[str] | Source) -> Iterator[Source]:
    """A readable file that is not empty. Errors raised inside the block get its name."""
    with hold_source(name) as source, naming(source.name):
        yield source


@contextmanager
def hold_source(name: str | os.PathLike[str] | Source) -> Iterator[Source]:
    """The same, for a file that stays open while others are worked on."""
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
        if not source.path.stat().st_size:
            raise InputError(
                "it is empty" + ("; did the stage before it fail?" if piped else ""), label
            )
        yield source


def explain(error: OSError) -> str:
    cause = error.strerror or str(error)
    return cause[:1].lower() + cause[1:]
