"""Tell whether a corpus output is complete, and was made from the same input and settings."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from codebook_core.errors import InputError
from codebook_core.files.hdf5 import read_hdf5
from codebook_core.files.sources import open_source
from codebook_core.files.trajectories import Trajectory, write_trajectory
from codebook_core.files.writing import open_output


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def file_digest(path: str | Path | None) -> str | None:
    """None for a file that cannot be read."""
    with suppress(InputError), open_source(path or "") as source:
        return source.sha256
    return None


def record_beside(table: str | Path) -> Path:
    return Path(f"{table}.json")


def write_with_record(
    output: Path, trajectory: Trajectory, mark: str, summary: dict[str, Any]
) -> None:
    settings = trajectory.record.settings | {"fingerprint": mark, "summary": summary}
    record = replace(trajectory.record, settings=settings)
    write_trajectory(output, replace(trajectory, record=record))
    if output.suffix != ".h5":
        # The digest ties the two files together, whichever of them a crash leaves behind.
        with open_output(record_beside(output)) as file:
            file.write(
                json.dumps(asdict(record) | {"sha256": file_digest(output)}, indent=1).encode()
            )


def read_record_beside(table: str | Path) -> dict[str, Any] | None:
    """A table's record, if it has one and has not changed since."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(record_beside(table).read_bytes())
        if record["sha256"] == file_digest(table) is not None and isinstance(
            record["settings"], dict
        ):
            return dict(record)
    return None


def finished_summary(output: Path, mark: str) -> dict[str, Any] | None:
    """The summary stored with an output that need not be made again."""
    settings: dict[str, Any] = {}
    if output.suffix != ".h5":
        settings = (read_record_beside(output) or {}).get("settings", {})
    else:
        with suppress(InputError), open_source(output) as source:
            settings = read_hdf5(source, "trajectory").record.settings
    return settings.get("summary") if settings.get("fingerprint") == mark else None
