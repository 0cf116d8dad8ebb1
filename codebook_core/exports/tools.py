"""Write one track beside its sound, as a file for Praat or MVIEW."""

from pathlib import Path

import numpy as np

from codebook_core.errors import InputError, warn
from codebook_core.exports.landmarks import LANDMARKS, channels_of, find_gestures
from codebook_core.exports.tracks import intervals_of, split_tracks
from codebook_core.files import mview, praat
from codebook_core.files.label_files import Points, Spans
from codebook_core.files.origins import find_recording, open_shown
from codebook_core.files.sources import Source
from codebook_core.files.trajectories import heard_spans
from codebook_core.options import ExportOptions
from codebook_core.results import Media
from codebook_core.speech.observations import FRAME
from codebook_core.tract.parameters import FLESH_POINTS
from codebook_core.trajectory import Columns, Trajectory

LONGEST = 600  # s, of a file that holds sound
RATE = 16_000  # Hz, of the sound that Praat shows the channels under


def write_for_tool(
    trajectory: Trajectory, source: Source, form: str, options: ExportOptions
) -> Media:
    """Write a 'textgrid', a 'collection' or a 'mat', and say whose voice the file holds."""
    output = options.output or ""
    tracks = split_tracks(trajectory, "Praat or MVIEW")
    if "token_row" in trajectory.fields or len(tracks) > 1 or len(tracks[0].time) < 2:
        raise InputError("Praat and MVIEW need one track whose time rises, not tokens or several")
    track, intervals = tracks[0], intervals_of(tracks, trajectory.metadata.intervals)[0]
    channels = channels_of(track, options.channels)
    tiers = {
        "word": _spans(intervals.word_start, intervals.word_end, intervals.word),
        "label": _spans(intervals.start, intervals.end, intervals.label),
    }
    points = {
        name: _points(find_gestures(track, name, x, options.landmarking))
        for name, x in channels.items()
    }
    grid = praat.Tiers(tiers, points, {"heard": heard_spans(track.frames)})
    duration = trajectory.metadata.recording.duration_s or 0
    end = max(track.time[-1] + track.step / 2, duration, *intervals.end)
    if form == "textgrid":
        start = min(track.time[0], 0, *intervals.start)
        praat.write_tiers(output, (start, end), grid)
        return Media()
    if track.time[0] < 0 or end > LONGEST:
        raise InputError(
            f"it spans {track.time[0]:.13g} to {end:.13g} s, and a file with sound must lie from 0 "
            f"to the limit of {LONGEST} s: export a .TextGrid or a table"
        )
    sound, rate = _sound(trajectory, source, end, options, RATE if form == "collection" else None)
    media = Media((Path(source.name).stem,) if sound.any() else ())
    times = np.arange(int(end / FRAME) + 1) * FRAME
    weight = {"weight": track.frames.fields.get("weight", np.ones(len(track.time)))}
    sampled = track.between(channels | weight, times)
    if form == "collection":
        praat.write_collection(output, sound, rate, sampled, FRAME, grid)
        return media
    sensors = {}
    if "flesh_points" in track.frames.fields:
        flesh = track.between(track.frames.only(["flesh_points"]).fields, times)["flesh_points"]
        sensors = {name: flesh[:, 2 * n : 2 * n + 2] for n, name in enumerate(FLESH_POINTS)}
    mview.write_mview(output, sound, rate, sensors, sampled, FRAME, tiers | grid.estimates, points)
    return media


def _spans(starts: np.ndarray, ends: np.ndarray, labels: np.ndarray) -> Spans:
    spans = zip(starts.tolist(), ends.tolist(), labels.tolist(), strict=True)
    return sorted({span for span in spans if span[1] > span[0]})


def _points(gestures: Columns) -> Points:
    """Turn gestures into the marks of a point tier, with MVIEW's names."""
    times = np.column_stack([gestures[name] for name in LANDMARKS]).tolist()
    marks = (mark for row in times for mark in zip(row, LANDMARKS.values(), strict=True))
    return [mark for mark in marks if np.isfinite(mark[0])]


def _sound(
    trajectory: Trajectory, source: Source, end: float, options: ExportOptions, highest: int | None
) -> tuple[np.ndarray, float]:
    """Return the recording from 0 to `end` s, and its rate, which is at most `highest`.

    It is silence if the recording is not wanted, or is not found.
    """
    known, silence = trajectory.metadata.recording, np.zeros(round(end * RATE), np.float32)
    if options.no_recording:
        return silence, RATE
    if not (path := options.audio or find_recording(known, source)):
        moved = f"{known.name} has moved or changed"
        cause = moved if known.is_file else "the trajectory names no recording"
        warn(f"{cause}, so the exported sound is silence: give `audio`")
        return silence, RATE
    with open_shown(path, trajectory) as recording:
        if highest and recording.rate > highest:
            recording = recording.downsampled(highest)
        count = round(end * recording.rate)
        samples = recording.read(0, min(count, recording.samples))[:count, 0]
    return np.pad(samples, (0, count - len(samples))), recording.rate
