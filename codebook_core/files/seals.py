"""Tell whether a file is our own untouched output and, if so, what it is the result of.

An HDF5 file ends in a checksum of itself. A table in an output folder has a sidecar, which is a
JSON file with its checksum and provenance. Any other output is listed in a ledger in the cache.
"""

import io
import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import h5py

from codebook_core.provenance import Provenance, file_digest, fingerprint
from codebook_core.storage import cache_folder

DIGITS = 24  # of each checksum in the ledger


class Seal(NamedTuple):
    """What made an output, as checksums. A part that does not apply is empty."""

    command: str = ""  # for a result, and not for an export or a picture
    input_name: str = ""
    input_content: str = ""
    exported_from: str = ""  # for an export into a folder: its result's path

    @classmethod
    def of(cls, kind: str, provenance: Provenance) -> "Seal":
        """The seal of a result. `kind` is that of its HDF5 file, or "table"."""
        settings, origin = provenance.settings, provenance.settings.get("origin", {})
        # Outside a corpus, only a setting that is particular to it tells the command.
        signs = {"walk": "synth", "k": "invert", "placement": "fit"}
        command = origin.get("command") or next((x for y, x in signs.items() if y in settings), "")
        files = [x for x in (*provenance.inputs[:1], settings.get("recording")) if x]
        names = [origin.get("name"), *(x.get("name") for x in files)]
        # What came through a pipe, or from Python's memory, has no name of its own.
        name = next((x for x in names if x and x != "standard input" and x[0] != "`"), "")
        return cls(
            checksum(kind, command or "track"),
            name and checksum(Path(name).stem),
            checksum(files[-1].get("sha256")) if files else "",
        )


def checksum(*parts: object) -> str:
    return fingerprint(*parts)[:DIGITS]


def read_seal(path: Path) -> Seal | None:
    """A file's seal, or None if we did not write it or it has been changed since."""
    with suppress(OSError, KeyError):
        if has_valid_checksum(path):
            with path.open("rb") as stream, h5py.File(stream, "r") as file:
                settings, inputs = (json.loads(file.attrs[x]) for x in ("settings", "inputs"))
                return Seal.of(file.attrs["kind"], Provenance("", settings, inputs))
        if path.suffix == ".json" and checked_sidecar(path):
            return Seal()
        digest, sidecar = file_digest(path) or "", checked_sidecar(sidecar_path(path))
        if sidecar and sidecar["sha256"] == digest:
            return Seal.of("table", Provenance("", sidecar["settings"], sidecar["inputs"]))
        for line in reversed(_ledger(digest).read_text("ascii", "replace").splitlines()):
            written, *parts = line.split(",")
            if written == digest[:DIGITS] and len(parts) == len(Seal._fields):
                return Seal(*parts)
    return None


def record_seal(path: Path, seal: Seal) -> None:
    """List a new output in the ledger, unless it carries its own seal.

    If the cache cannot be written, the file will later pass for somebody else's, and be kept.
    """
    with suppress(OSError):
        if not h5py.is_hdf5(path) and read_seal(path) != seal and (digest := file_digest(path)):
            _ledger(digest).parent.mkdir(parents=True, exist_ok=True)
            with _ledger(digest).open("a") as file:
                file.write(",".join([digest[:DIGITS], *seal]) + "\n")


def _ledger(digest: str) -> Path:
    """The part of the ledger for this checksum. With 256 parts, a look-up stays short."""
    return cache_folder() / "written" / digest[:2]


def has_valid_checksum(path: Path) -> bool:
    """Whether this is an HDF5 file that is still, byte for byte, as it was written."""
    with path.open("rb") as file:
        return file.read(4) == b"\x89HDF" and _crc(file, path.stat().st_size - 4) == file.read()


def append_checksum(image: BinaryIO) -> None:
    """Put the CRC-32 of an HDF5 file after its own end, where HDF5 does not look."""
    image.write(_crc(image, image.seek(0, io.SEEK_END)))


def _crc(file: BinaryIO, size: int) -> bytes:
    file.seek(0)
    crc, piece = 0, 2**18
    for start in range(0, size, piece):
        crc = zlib.crc32(file.read(min(piece, size - start)), crc)
    return crc.to_bytes(4, "little")


def sidecar_path(table: str | Path) -> Path:
    return Path(f"{table}.json")


def checked_sidecar(path: Path) -> dict[str, Any] | None:
    """A sidecar's content, or None if the file is no sidecar or has been edited."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        sidecar = json.loads(path.read_bytes())
        intact = sidecar.pop("seal", None) in (fingerprint(sidecar), None)  # format 1 has none
        if intact and sidecar["sha256"] and isinstance(sidecar["settings"], dict):
            return dict(sidecar)
    return None
