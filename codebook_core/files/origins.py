"""Find what a trajectory was made from: a table's sidecar of provenance, and the recording."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from codebook_core.errors import InputError, warn
from codebook_core.files.seals import Seal, checked_sidecar, sidecar_path
from codebook_core.files.sources import Source, open_source
from codebook_core.files.writing import open_output, refuse_replacing_origin, write_bytes
from codebook_core.provenance import Provenance, file_digest, fingerprint, trail_follower, trail_to
from codebook_core.speech.observations import FRAME, gapless_runs, longest_step
from codebook_core.speech.recording import Recording
from codebook_core.trajectory import Metadata, RecordingFile, Trajectory, interval_span

# s. Analysis has no frames at a recording's very ends, and sensors may stop before the sound does.
EDGE = 0.1
LONGEST_BRIDGE = 0.0625  # s between two frames, beyond which the sound between them is withheld


def write_with_sidecar(
    table: Path, provenance: Provenance, write: Callable[[BinaryIO], object]
) -> None:
    """Write a table, and beside it its provenance and checksum, by which an edit shows."""
    with open_output(table, Seal.of("table", provenance)) as file:
        write(file)
        file.flush()
        about = asdict(provenance.as_stored()) | {"sha256": file_digest(file.name)}
    sealed = about | {"seal": fingerprint(about)}
    write_bytes(sidecar_path(table), json.dumps(sealed, indent=1).encode())


def read_sidecar(table: str | Path, *, even_if_edited: bool = False) -> dict[str, Any] | None:
    """A table's sidecar, if it has one and has not changed since."""
    found = checked_sidecar(sidecar_path(table))
    return found if found and (even_if_edited or found["sha256"] == file_digest(table)) else None


def table_provenance(table: Path, *, even_if_edited: bool = False) -> Provenance | None:
    if not (about := read_sidecar(table, even_if_edited=even_if_edited)):
        return None
    parts = (about.get(key, "") for key in ("command", "settings", "inputs", "version"))
    return Provenance(*parts)


def with_table_provenance(trajectory: Trajectory, source: Source) -> Trajectory:
    """Give a table the provenance in its sidecar, unless it has been edited since."""
    if source.kind != "text" or not (provenance := table_provenance(source.path)):
        return trajectory
    return replace(trajectory, provenance=provenance, metadata=Metadata.stored_in(provenance))


def protect_origins(outputs: Sequence[str | None], trajectory: Trajectory, source: Source) -> None:
    """Refuse outputs that would replace what the input was made from, even an edited table."""
    beside = source.kind == "text" and table_provenance(source.path, even_if_edited=True)
    refuse_replacing_origin(outputs, beside or trajectory.provenance)


def described_input(source: Source, trajectory: Trajectory) -> dict[str, Any]:
    """Describe an input for provenance. One that is itself a result also says what made it."""
    earlier = {"command": trajectory.provenance.command, "inputs": trajectory.provenance.inputs}
    return source.describe() | ({"made_by": earlier} if any(earlier.values()) else {})


def recording_file(source: Source, duration: float) -> RecordingFile:
    return RecordingFile(source.name, source.size, source.sha256, duration, trail_to(source.name))


def find_recording(known: RecordingFile, source: Source) -> str | None:
    """Search near `source` for its recording. Returns the path of an unchanged copy, if any."""
    follow = trail_follower(Path(), source.path.absolute().parent)
    for path in follow(known.trail, Path(known.name).name) if known.is_file else ():
        if path.stat().st_size == known.bytes and file_digest(path) == known.sha256:
            return str(path)
    return None


@contextmanager
def open_shown(path: str | Source, trajectory: Trajectory) -> Iterator[Recording]:
    """Open only the sound that an output may hold: one channel, silenced away from the frames.

    This keeps other speakers' turns out of a shared file. The channel is the one that was tracked,
    or else the most speech-like.
    """
    from codebook_core.files.audio import open_recording  # only sound needs these libraries
    from codebook_core.speech.conditioning import choose_channel

    tracked = trajectory.metadata.channel or 0
    with open_source(path) as source, open_recording(source) as whole:
        _check_recording(source.name, whole.duration, trajectory)
        channel = tracked - 1 if tracked in range(1, whole.channels + 1) else choose_channel(whole)
        edges = np.ceil(_shown_spans(trajectory, whole.duration).ravel() * whole.rate - 1e-6)

        def read(start: int, stop: int) -> np.ndarray:
            samples = whole.read(start, stop)[:, channel, None]
            is_shown = np.searchsorted(edges, start + np.arange(len(samples)), "right") % 2 == 1
            return np.where(is_shown[:, None], samples, 0)

        yield replace(whole, channels=1, read=read)


def _shown_spans(trajectory: Trajectory, duration: float) -> np.ndarray:
    """(runs, 2): the start and the end, in s, of each run of frames with no gap."""
    time, spans = trajectory.fields["time"], []
    # If every chosen interval is short, the usual step between frames is itself a gap.
    for rows in filter(len, gapless_runs(time, min(longest_step(time), LONGEST_BRIDGE))):
        start, end = time[rows[[0, -1]]] + (-FRAME / 2, FRAME / 2)
        start, end = 0 if start < EDGE else start, duration if end > duration - EDGE else end
        if "interval_start" in trajectory.text:  # another speaker's turn may begin within a frame
            start = np.fmax(start, interval_span(trajectory, rows[:1])[0])
            end = np.fmin(end, interval_span(trajectory, rows[-1:])[1])
        spans.append((start, end))
    return np.maximum.accumulate(np.ravel(spans)).reshape(-1, 2)


CODEC_PADDING = 0.1  # s that saving a recording as MP3 or AAC can add
SENSOR_SLACK = 0.5  # s by which an articulograph and its microphone may stop apart


def _check_recording(name: str, duration: float, trajectory: Trajectory) -> None:
    """Refuse a recording whose duration in s shows that the trajectory was not made from it."""
    own, end = trajectory.metadata.recording.duration_s, trajectory.fields["time"].max(initial=0)
    if own is not None and abs(duration - own) > CODEC_PADDING:
        cause = f"the trajectory was made from one of {own:.2f} s"
    elif end > duration + SENSOR_SLACK:
        cause = f"the trajectory runs to {end:.2f} s"
    else:
        # Sensors may rightly be an excerpt, on the clock of a longer recording.
        if (last := trajectory.metadata.sensors_end) is not None and duration > last + SENSOR_SLACK:
            warn(
                f"{name}: it lasts {duration:.2f} s, and the sensors end at {last:.2f} s: "
                "is it the same utterance?"
            )
        return
    raise InputError(f"it lasts {duration:.2f} s, and {cause}: is it another recording?", name)
