"""Inputs by name. `-` and pipes are handled here, once, by copying them to a temporary file."""

import hashlib
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from codebook_core.errors import InputError, naming
from codebook_core.temporaries import temporary

AUDIO_SUFFIXES = {".wav", ".flac", ".mp3", ".aif", ".aiff", ".aifc", ".sph", ".nist"}
_AUDIO_STARTS = (b"RIFF", b"RIFX", b"RF64", b"fLaC", b"NIST_1A")
_PRAAT_MARKS = (b"ooTextFile", b"ooBinaryFile", b"Praat chronological TextGrid")


@dataclass(frozen=True)
class Source:
    name: str  # as messages give it
    path: Path  # where its bytes are
    piped: bool = False

    @cached_property
    def kind(self) -> str:
        """'hdf5', 'audio', 'praat' or 'text', by content: names often lie."""
        with self.path.open("rb") as file:
            head = file.read(128)
        if head.startswith(b"\x89HDF"):
            return "hdf5"
        mp3 = head[:4] in (b"ID3\2", b"ID3\3", b"ID3\4") or (
            head[0] == 0xFF and head[1:2] >= b"\xe0"
        )
        if head.startswith(_AUDIO_STARTS) or head[8:11] == b"AIF" or (mp3 and head[1] != 0xFE):
            return "audio"
        if any(mark in head.replace(b"\0", b"") for mark in _PRAAT_MARKS):
            return "praat"
        if self.path.suffix.lower() in AUDIO_SUFFIXES:
            return "audio"  # so that the complaint is about what it claims to be
        return "hdf5" if self.path.suffix.lower() in (".h5", ".hdf5") else "text"

    @cached_property
    def sha256(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def describe(self) -> dict[str, object]:
        """For the record of a file that is made from it. Folders often bear people's names."""
        return {
            "name": self.name,
            "bytes": self.path.stat().st_size,
            "sha256": self.sha256,
        }


@contextmanager
def open_source(name: str | Path) -> Iterator[Source]:
    """A readable file that is not empty. Errors raised inside the block get its name."""
    with hold_source(name) as source, naming(source.name):
        yield source


@contextmanager
def hold_source(name: str | Path) -> Iterator[Source]:
    """The same, for a file that stays open while others are worked on."""
    standard = str(name) == "-"
    label, path = "standard input" if standard else str(name), Path(name)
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
