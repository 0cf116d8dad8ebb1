"""Tell whether a corpus output is ours, unchanged, and made from the same input and settings."""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from codebook_core.corpus.outcomes import is_summary
from codebook_core.corpus.plan import Item
from codebook_core.errors import InputError
from codebook_core.files.contexts import context_to_settings
from codebook_core.files.hdf5 import Record, is_sealed, read_hdf5
from codebook_core.files.results import Result
from codebook_core.files.sources import open_source
from codebook_core.files.trajectories import is_only_trajectory
from codebook_core.files.writing import file_digest, open_output

LISTED = 20  # files named in a refusal


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def record_beside(table: str | Path) -> Path:
    return Path(f"{table}.json")


def write_with_record(item: Item, result: Result, summary: dict[str, Any]) -> None:
    assert item.output
    settings = result.record.settings | {"fingerprint": item.mark, "summary": summary}
    record, form = replace(result.record, settings=settings), item.output.suffix[1:]
    if form == "h5":
        replace(result, record=record).save(item.output)
    else:
        record = replace(record, settings=settings | context_to_settings(result.value))
        write_recorded(item.output, record, lambda file: result.save(file, form))


def write_recorded(table: Path, record: Record, write: Callable[[BinaryIO], None]) -> None:
    """The record lands first and knows the old table too, so a crash leaves a table it knows."""
    with open_output(table) as file:
        write(file)
        file.flush()
        about = asdict(record) | {
            "sha256": file_digest(file.name),
            "header_sha256": _header_digest(Path(file.name)),
            "replaces": file_digest(table),
        }
        with open_output(record_beside(table)) as beside:
            beside.write(json.dumps(about | {"seal": fingerprint(about)}, indent=1).encode())


def read_record_beside(table: str | Path, *, even_if_edited: bool = False) -> dict[str, Any] | None:
    """A table's record, if it has one and has not changed since."""
    record = _read_record(record_beside(table))
    return record if record and (even_if_edited or record["sha256"] == file_digest(table)) else None


def finished(item: Item) -> dict[str, Any] | None:
    """The summary stored with an output that need not be made again."""
    output, settings = Path(item.output or ""), dict[str, Any]()
    if output.suffix != ".h5":
        settings = (read_record_beside(output) or {}).get("settings", {})
    else:
        with suppress(InputError), open_source(output) as source:
            settings = read_hdf5(source, "trajectory").record.settings
    return settings.get("summary") if settings.get("fingerprint") == item.mark else None


def refuse_replacing_others(outputs: Iterable[Path]) -> None:
    """Stop if a name that we chose is taken by a file that is not as we left it."""
    foreign = []
    for output in outputs:
        beside = record_beside(output)
        is_table = output.suffix != ".h5"
        record = _read_record(beside) if is_table else None
        if output.exists() and not _is_ours(output, record):
            foreign.append(output)
        if is_table and beside.exists() and not record:
            foreign.append(beside)
    if foreign:
        more = f" and {len(foreign) - LISTED} more" if len(foreign) > LISTED else ""
        raise InputError(
            "would be replaced, but not written by a corpus run of vtcodebook, or edited since: "
            "choose another output folder, or move what is there",
            ", ".join(map(str, foreign[:LISTED])) + more,
        )


def set_aside(output: Path) -> Path | None:
    """Rename an output that is out of date, so that it is neither lost nor read as new."""
    if not output.exists():
        return None
    names = (Path(f"{output}.stale{number or ''}") for number in count())
    stale = next(x for x in names if not x.exists() and not record_beside(x).exists())
    output.rename(stale)
    if output.suffix != ".h5":
        with suppress(FileNotFoundError):
            record_beside(output).rename(record_beside(stale))
    return stale


def _read_record(path: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        record = json.loads(path.read_bytes())
        seal = record.pop("seal", None)
        # Format 1's records have no seal.
        intact = seal == fingerprint(record) if seal else "fingerprint" in record["settings"]
        if intact and record["sha256"] and isinstance(record["settings"], dict):
            return dict(record)
    return None


def _is_ours(output: Path, record: dict[str, Any] | None) -> bool:
    """As we left it, or ours and cut short, as by a copy that was interrupted."""
    if not output.is_file():
        return False
    if output.suffix == ".h5":
        return _is_our_hdf5(output)
    return _is_our_table(output, record) if record else is_summary(output)


def _is_our_table(table: Path, record: dict[str, Any]) -> bool:
    digest = file_digest(table)
    if digest and digest in (record["sha256"], record.get("replaces")):
        return True
    lines, separator = table.read_bytes().split(b"\n"), b"," if table.suffix == ".csv" else b"\t"
    is_cut = bool(lines[-1]) and lines[-1].count(separator) < lines[0].count(separator)
    return is_cut and _header_digest(table) == record.get("header_sha256")


def _is_our_hdf5(output: Path) -> bool:
    try:
        with open_source(output) as source:
            contents = read_hdf5(source, "trajectory")
    except InputError as error:
        return "truncated" in error.cause and b"vtcodebook_version" in output.read_bytes()
    return is_sealed(output) if contents.format_version > 1 else is_only_trajectory(contents)


def _header_digest(table: Path) -> str:
    with table.open("rb") as file:
        return hashlib.sha256(file.readline()).hexdigest()
