"""Each gesture's landmarks, by the velocity criteria of MVIEW's findgest."""

from collections.abc import Iterator, Sequence

import numpy as np

from codebook_core.errors import InputError
from codebook_core.files.columns import FIELDS
from codebook_core.pipeline.exports.tracks import Columns, Track

# Times, in their order, with MVIEW's names.
LANDMARKS = {
    "onset": "GONS",
    "peak_velocity": "PVEL",
    "target": "NONS",
    "max_constriction": "MAXC",
    "release": "NOFFS",
    "release_peak_velocity": "PVEL2",
    "offset": "GOFFS",
}
MEASURES = (*LANDMARKS, "peak_speed", "release_peak_speed", "extreme", "displacement", "trust")
THRESHOLD = 0.2  # of peak velocity
USUAL_CHANNELS = (*FIELDS["gaps"].columns, "velum")
FALLING = (*FIELDS["gaps"].columns, "upper_lip_y", "lip_height", "min_area", "constriction_area")
# The least movement, both there and back, that is a gesture: in mm, and in any other unit.
LEAST_MM, LEAST = 1.0, 0.2
IN_MM = {name for field in ("gaps", "places", "flesh_points") for name in FIELDS[field].columns}


def channels_of(track: Track, asked: Sequence[str]) -> Columns:
    columns = {name: x for name, x in track.frames.columns().items() if x.dtype.kind == "f"}
    names = asked or [name for name in USUAL_CHANNELS if name in columns]
    if not names:
        raise InputError("it has no movement: invert it first, or name a column with `channels`")
    if missing := [name for name in names if name not in columns]:
        raise InputError(f"it has no channel '{missing[0]}'; it has {', '.join(columns)}")
    return {name: columns[name].astype(float) for name in names}


def find_gestures(track: Track, name: str, values: np.ndarray) -> Columns:
    """The MEASURES of each of a channel's gestures, in the order of time."""
    sign, least = -1 if name in FALLING else 1, LEAST_MM if name in IN_MM else LEAST
    weight = track.frames.fields.get("weight", np.ones(len(values)))
    found: list[tuple[float, ...]] = []
    for stretch in track.stretches:
        known = stretch[np.isfinite(values[stretch])]
        for rows in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
            found += _gestures(track.time[rows], sign * values[rows], weight[rows], least)
    columns = dict(zip(MEASURES, np.reshape(found, (-1, len(MEASURES))).T, strict=True))
    return columns | {"extreme": sign * columns["extreme"]}


def _gestures(
    time: np.ndarray, height: np.ndarray, weight: np.ndarray, least: float
) -> Iterator[tuple[float, ...]]:
    """`height` rises as the gesture is made."""
    from scipy.signal import find_peaks

    peaks, flat = find_peaks(height, prominence=least, plateau_size=1)
    if not len(peaks):
        return
    velocity = np.gradient(height, time)
    # Two equal peaks both count as prominent, however slight the dip between them.
    tops: list[list[int]] = []
    for left, right in zip(flat["left_edges"], flat["right_edges"], strict=True):
        if tops and height[left] - height[tops[-1][1] : left].min() < least:
            tops[-1][1] = right
        else:
            tops.append([left, right])
    for n, (left, right) in enumerate(tops):
        before = tops[n - 1][1] if n else 0
        after = tops[n + 1][0] if n + 1 < len(tops) else len(time) - 1
        first = left - int(height[before : left + 1][::-1].argmin())
        last = right + int(height[right : after + 1].argmin())
        closing, opening = slice(max(first - 1, 0), left + 2), slice(right - 1, last + 2)
        onset, fastest, target, speed = _movement(time[closing], velocity[closing])
        # A release is a closing with time reversed.
        *back, back_speed = _movement(-time[opening][::-1], -velocity[opening][::-1])
        offset, fastest_back, release = (-t for t in back)
        top = _summit(time, height, left)[0] if left == right else (time[left] + time[right]) / 2
        target, release = np.fmin(target, top), np.fmax(release, top)
        start = np.interp(onset, time[closing], height[closing])
        yield (
            *(
                onset,
                min(fastest, target),
                target,
                top,
                release,
                max(fastest_back, release),
                offset,
            ),
            *(speed, back_speed, height[left], height[left] - start),
            weight[first : last + 1].mean(),
        )


def _movement(time: np.ndarray, velocity: np.ndarray) -> tuple[float, float, float, float]:
    """When it first passes the threshold, peaks, and last falls below; and the peak's size.

    A crossing that the frames do not show is NaN.
    """
    peak = int(velocity[:-1].argmax())
    when, speed = _summit(time, velocity, peak)
    level = THRESHOLD * speed

    def crossing(below: int, above: int) -> float:
        return float(np.interp(level, velocity[[below, above]], time[[below, above]]))

    slow, last = np.flatnonzero(velocity[:peak] < level), np.flatnonzero(velocity >= level)[-1:]
    start = crossing(slow[-1], slow[-1] + 1) if len(slow) else np.nan
    end = crossing(last[0] + 1, last[0]) if len(last) and last[0] + 1 < len(time) else np.nan
    return start, when, end, speed


def _summit(time: np.ndarray, values: np.ndarray, at: int) -> tuple[float, float]:
    """Between frames, by the parabola through a peak and its neighbours."""
    near = slice(at - 1, at + 2)
    if 0 < at < len(time) - 1 and values[near].min() < values[at] == values[near].max():
        bend, slope, value = np.polyfit(time[near] - time[at], values[near], 2)
        if bend < 0:
            return time[at] - slope / (2 * bend), value - slope**2 / (4 * bend)
    return time[at], values[at]
