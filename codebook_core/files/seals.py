"""How a file is known to be our own and untouched, and what it was then the result of.

HDF5 ends in a checksum of itself, and a table in an output folder has a sidecar with its digest.
No other format has room for either, so a ledger in the cache folder lists what we wrote.
"""

import io
import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import h5py

from codebook_core.files.upgrades import is_intact_format_1_sidecar
from codebook_core.provenance import Provenance, file_digest, fingerprint
from codebook_core.storage import cache_folder

HDF5_START = b"\x89HDF"
DIGITS = 24  # of each checksum in the ledger


class Seal(NamedTuple):
    """What made an output, as checksums. A part that does not apply is empty."""

    command: str = ""  # for a result, and not for an export or a picture
    input_name: str = ""
    input_content: str = ""
    exported_from: str = ""  # for an export into a folder: its result's path

    @classmethod
    def of(cls, kind: str, provenance: Provenance) -> "Seal":
        """Of a result. `kind` is that of its HDF5 file, or "table"."""
        settings, origin = provenance.settings, provenance.settings.get("origin", {})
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
    """None unless we wrote the file, and nothing has changed it since."""
    with suppress(OSError, KeyError):
        if _is_hdf5(path):
            return _hdf5_seal(path)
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
    """With no cache to write in, the file will pass for somebody else's, which loses nothing."""
    with suppress(OSError):
        if not _is_hdf5(path) and read_seal(path) != seal and (digest := file_digest(path)):
            _ledger(digest).parent.mkdir(parents=True, exist_ok=True)
            with _ledger(digest).open("a") as file:
                file.write(",".join([digest[:DIGITS], *seal]) + "\n")


def _ledger(digest: str) -> Path:
    """One of its 256 parts, so that a look-up stays short after a million outputs."""
    return cache_folder() / "written" / digest[:2]


def _is_hdf5(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(HDF5_START)) == HDF5_START


def _hdf5_seal(path: Path) -> Seal | None:
    if not has_valid_checksum(path):
        return None
    with path.open("rb") as stream, h5py.File(stream, "r") as file:
        settings, inputs = (json.loads(file.attrs[name]) for name in ("settings", "inputs"))
        return Seal.of(file.attrs["kind"], Provenance("", settings, inputs))


def has_valid_checksum(path: Path) -> bool:
    """Whether an HDF5 file is still, byte for byte, as it was written."""
    with path.open("rb") as file:
        return _crc(file, path.stat().st_size - 4) == file.read()


def append_checksum(image: BinaryIO) -> None:
    """It follows HDF5's own end, where HDF5 does not look."""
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
    """None unless the file is a sidecar, just as we wrote it."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        sidecar = json.loads(path.read_bytes())
        intact = is_intact_format_1_sidecar(sidecar) or sidecar.pop("seal") == fingerprint(sidecar)
        if intact and sidecar["sha256"] and isinstance(sidecar["settings"], dict):
            return dict(sidecar)
    return None
