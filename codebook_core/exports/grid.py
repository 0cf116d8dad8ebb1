"""Resample a track at an even frame rate, to line up with a speech model's frames."""

from dataclasses import replace

import numpy as np

from codebook_core.errors import InputError
from codebook_core.exports.tracks import Track, nearest
from codebook_core.files.tables import MAX_ROWS
from codebook_core.tract.speaker import REFERENCE
from codebook_core.trajectory import LABEL_COLUMNS, Metadata, Trajectory, blank_like, with_text

CUTOFF, ORDER = 0.4, 8  # of the frame rate; run both ways, this leaves 3% at the Nyquist frequency
LATEST_START = 3600  # s. With no recording, a later first frame shows a clock's time
# These are bridged wherever they are unknown. Any other field is missing there, or has its FILL.
ARTICULATORY = (
    *("shapes", "additions", "parameters", "velum", "gaps", "places", "flesh_points"),
    *("length", "min_area", "constriction_place", "constriction_area", "speaker"),
)
FILL = {"weight": 0, "voicing": 0, "sibilance": 0, "shape_sd": 1, "shape_measured": 0}
STEPWISE = ("match", "shape_measured")  # of a whole phone, or flags: never filtered


def grid_times(
    tracks: list[Track], rate: float, offset: float, duration: float | None
) -> list[np.ndarray]:
    """Return each track's times, offset + n / rate, up to `duration` or its last frame.

    The first time is there even if the track ends before it.
    """
    ends = [duration or track.time.max(initial=0) for track in tracks]
    times = np.concatenate([track.time for track in tracks])
    steps = sum(np.ptp(track.time) / track.step for track in tracks if len(track.time))
    is_clock = not duration and len(times) and times.min() > LATEST_START
    if is_clock or max(sum(ends) * rate, steps) > MAX_ROWS:
        raise InputError(
            f"it ends at {max(ends):.13g} s, so `frame_rate` would give too many rows from 0: "
            "count its time from the recording's start, or export it in parts"
        )
    return [offset + np.arange(int(max(end - offset, 0) * rate + 1e-6) + 1) / rate for end in ends]


def on_grid(
    track: Track, times: np.ndarray, rate: float, metadata: Metadata, velocities: bool
) -> Trajectory:
    """Low-pass a track below the new `rate`, and interpolate it at `times`."""
    track = track if len(track.time) else _at_rest(track.frames)
    smooth, span = _low_passed(track, rate), track.time[[0, -1]]
    closest, has_frame = _own_frames(track, times, metadata)
    fields = smooth.between(smooth.frames.fields, times.clip(*span)) | {"time": times}
    is_trusted = has_frame.copy()
    for name, x in ({"weight": np.ones(len(track.time))} | track.frames.fields).items():
        near = x[closest]
        if name in ARTICULATORY:  # a sensor may have dropped out for a while
            is_bridged = np.isnan(near) & ~np.isnan(fields[name])
            is_trusted &= ~is_bridged.reshape(len(times), -1).any(axis=1)
        elif name != "time":
            is_kept = np.isnan(near) | ((near == 0) & (name in ("pitch", "weight")))
            fields[name] = np.where(is_kept, near, fields.get(name, near))
            fields[name][~has_frame] = FILL.get(name, np.nan)
    fields["weight"] *= is_trusted
    added = smooth.between(smooth.velocities(), times.clip(*span)) if velocities else {}
    for x in added.values():
        x[(times != times.clip(*span)) & np.isfinite(x)] = 0  # the edges are held still
    text = {name: x[closest] for name, x in track.frames.text.items()}
    for name, x in text.items():
        own = np.unique(track.frames.text[name][track.own])
        is_constant = len(own) == 1 and name.lower() not in LABEL_COLUMNS
        text[name] = np.where(has_frame, x, own if is_constant else blank_like(x))
    return Trajectory(fields, with_text(added, text))


def _at_rest(empty: Trajectory) -> Track:
    """Stand in for a track that has no frames, with one frame of context in the neutral shape."""
    from codebook_core.synthesis import anatomy  # loads numba

    rest = {name: np.zeros((1, *x.shape[1:]), x.dtype) for name, x in empty.fields.items()}
    if "shapes" in rest:
        rest |= {k: x for k, x in anatomy(rest["shapes"], REFERENCE).items() if k in rest}
    return Track(replace(empty, context=rest).with_context()[0], np.arange(0), np.arange(0))


def _low_passed(track: Track, rate: float) -> Track:
    """Resample at even steps, bridging gaps with straight lines, and filter with no delay."""
    from scipy.signal import butter, sosfiltfilt  # slow to load

    start, end = track.time[0], max(track.time[-1], track.time[0] + track.step)
    even, step = np.linspace(start, end, round((end - start) / track.step) + 1, retstep=True)
    sections = butter(ORDER, 2 * CUTOFF * rate * step, output="sos") if rate * step < 0.99 else None
    fields = {"time": even}
    for name in (x for x in track.frames.fields if x not in ("time", *STEPWISE)):
        values = track.frames.fields[name]
        kind = np.result_type(values, np.float32)
        fields[name] = np.full((len(even), *values.shape[1:]), np.nan, kind)
        for x, filtered in zip(*np.atleast_2d(values.T, fields[name].T), strict=True):
            if (known := x > 0 if name == "pitch" else np.isfinite(x)).any():
                y = np.interp(even, track.time[known], x[known])
                if sections is not None:
                    y = sosfiltfilt(sections, y, padlen=min(len(y) - 1, int(10 / rate / step)))
                filtered[:] = y.clip(x[known].min(), x[known].max())  # the filter overshoots
    return Track(Trajectory(fields), np.arange(0), np.arange(0))


def _own_frames(track: Track, times: np.ndarray, about: Metadata) -> tuple[np.ndarray, np.ndarray]:
    """Find each time's nearest frame in the same interval, and whether it may lend values.

    It may if it is close by, and is a chosen frame and not context.
    """
    closest = nearest(track.time, times + 1e-9)
    if about.intervals is not None:
        bounds = np.union1d(about.intervals.start, about.intervals.end)
        wanted, found = (np.searchsorted(bounds, x + 1e-9) for x in (times, track.time[closest]))
        closest = (closest + np.sign(wanted - found)).clip(0, len(track.time) - 1)
    reach = np.array([-1, 1]) * (track.step / 2 + 1e-9)
    edges = np.ravel([track.time[run[[0, -1]]] + reach for run in track.runs])
    is_near = np.abs(track.time[closest] - times) <= 1.25 * track.step  # the next frame at most
    return closest, (np.searchsorted(edges, times) % 2 == 1) & is_near & np.isin(closest, track.own)
