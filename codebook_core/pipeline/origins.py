"""What a trajectory was made from: a table's record, and the recording that a record names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from codebook_core.corpus.records import read_record_beside
from codebook_core.files.hdf5 import Record
from codebook_core.files.sources import Source, open_source
from codebook_core.files.trajectories import Trajectory
from codebook_core.files.writing import refuse_replacing_origin
from codebook_core.speech.recording import Recording


def with_table_record(trajectory: Trajectory, source: Source) -> Trajectory:
    """A table gets the record that lies beside it, unless it has been edited since."""
    return replace(trajectory, record=_table_record(source) or trajectory.record)


def protect_origins(outputs: Sequence[str | None], record: Record, source: Source | None) -> None:
    """Refuse outputs that would replace what the input was made from, even an edited table."""
    beside = source and _table_record(source, even_if_edited=True)
    refuse_replacing_origin(outputs, beside or record)


def _table_record(source: Source, *, even_if_edited: bool = False) -> Record | None:
    if source.kind != "text":
        return None
    if not (about := read_record_beside(source.path, even_if_edited=even_if_edited)):
        return None
    return Record(*(about.get(key, "") for key in ("command", "settings", "inputs", "version")))


def recording_name(record: Record) -> str | None:
    """None unless it was a file. Samples that were given in Python bear their `argument`'s name."""
    name = str(_about_recording(record).get("name", ""))
    return None if not name or name == "standard input" or name.startswith("`") else name


def find_recording(record: Record, source: Source) -> str | None:
    """Where the recording of the trajectory in `source` now is, unchanged.

    Its name was typed in the present folder or, most likely, in one that holds the trajectory.
    """
    known = _about_recording(record)
    name, above = Path(str(known.get("name"))), source.path.absolute().parent
    typed = [name, Path(name.name), Path(str(known.get("path")))]  # format 1 kept a whole path
    if "under" in known:  # the output's folders mirror the recording's
        mirrored = (above.parts[depth:] for depth in range(1, len(above.parts) + 1))
        typed += [Path(str(known["under"]), *parts, name) for parts in mirrored]
    for folder, path in product((Path(), above, *above.parents), typed):
        place = folder / path
        with suppress(OSError):
            has_its_size = place.stat().st_size == known.get("bytes")
            if has_its_size and Source("", place).sha256 == known.get("sha256"):
                return str(place)
    return None


@contextmanager
def open_tracked(path: str, record: Record) -> Iterator[tuple[Recording, int]]:
    """A recording, and from 0 the channel that was tracked, or else the most speech-like."""
    from codebook_core.files.audio import open_recording  # only sound needs these libraries
    from codebook_core.speech.conditioning.channels import choose_channel

    tracked = (record.settings.get("analysis") or {}).get("channel", 0)
    with open_source(path) as source, open_recording(source) as recording:
        is_there = tracked in range(1, recording.channels + 1)
        yield recording, tracked - 1 if is_there else choose_channel(recording)


def _about_recording(record: Record) -> dict[str, Any]:
    return record.settings.get("recording") or {}
