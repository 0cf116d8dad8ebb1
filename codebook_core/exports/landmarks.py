"""Find each gesture's landmarks, by the criteria of findgest in Mark Tiede's MVIEW."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from codebook_core.errors import InputError
from codebook_core.exports.tracks import Track
from codebook_core.options import LandmarkConstants
from codebook_core.sensors.channels import is_measured, sensors_of_fit
from codebook_core.tract.parameters import FLESH_POINTS
from codebook_core.trajectory import FIELDS, Columns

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
USUAL_CHANNELS = (*FIELDS["gaps"].columns, "velum")
FALLING = (*FIELDS["gaps"].columns, "upper_lip_y", "lip_height", "min_area", "constriction_area")
IN_MM = {name for field in ("gaps", "places", "flesh_points") for name in FIELDS[field].columns}
# Channels whose speed is tangential, and their flesh points. Plain `jaw` is Maeda's parameter.
POINTS = {f"{x}_xy": x for x in FLESH_POINTS} | {x: x for x in FLESH_POINTS if x != "jaw"}
CUTOFF, PADDING = 0.2, 9  # of findgest's low-pass filter: the share of Nyquist's rate, and frames
REACH = 5.0  # s on either side of a gesture, which stand for the selection in MVIEW's window


def channels_of(track: Track, asked: Sequence[str]) -> Columns:
    """Return the values of the `asked` channels, or of the usual ones.

    A flesh point's values are its height. After `fit`, they are NaN where no sensor sees them.
    """
    columns = {name: x for name, x in track.frames.columns().items() if x.dtype.kind == "f"}
    names = asked or [name for name in USUAL_CHANNELS if name in columns]
    if not names:
        raise InputError("it has no movement: invert it first, or name a column with `channels`")
    if missing := [name for name in names if _column(name) not in columns]:
        raise InputError(f"it has no channel '{missing[0]}'; it has {', '.join(columns)}")
    channels = {name: columns[_column(name)].astype(float) for name in names}
    if (sensors := sensors_of_fit(track.frames.fields)) is None:
        return channels
    return {
        name: np.where(is_measured(sensors, _column(name)), x, np.nan)
        for name, x in channels.items()
    }


def _column(channel: str) -> str:
    return f"{POINTS[channel]}_y" if channel in POINTS else channel


def find_gestures(
    track: Track, name: str, values: np.ndarray, constants: LandmarkConstants
) -> Columns:
    """Return a column for each of MEASURES, with a row for each of a channel's gestures."""
    height = -values if _column(name) in FALLING else values
    least = constants.least_gesture_mm if _column(name) in IN_MM else constants.least_gesture
    path = values[:, None]
    if name in POINTS:
        path = np.column_stack([track.frames.columns()[f"{POINTS[name]}_x"], values])
    weight = track.frames.fields.get("weight", np.ones(len(values)))
    found = []
    for run in track.runs:
        known = run[np.isfinite(path[run]).all(axis=1)]
        for rows in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
            if len(rows) <= PADDING or not (tops := _tops(height[rows], least)):
                continue
            speed = _speed(track.time[rows], path[rows])
            for frames in _gestures(
                height[rows], speed, tops, round(REACH / track.step), constants
            ):
                onset, _, _, top, _, _, offset = own = rows[frames]
                displacement = np.linalg.norm(path[top] - path[onset])
                sizes = *speed[frames[[1, 5]]], values[top], displacement
                found.append((*track.time[own], *sizes, weight[onset : offset + 1].mean()))
    return dict(zip(MEASURES, np.reshape(found, (-1, len(MEASURES))).T, strict=True))


def _speed(time: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Take central differences. As in findgest, the path stands still beyond its ends."""
    padded = np.pad(path, ((1, 1), (0, 0)), "edge")
    return np.asarray(np.linalg.norm(padded[2:] - padded[:-2], axis=1) / (2 * np.gradient(time)))


def _tops(height: np.ndarray, least: float) -> list[tuple[int, int]]:
    """Return the first and last frame of each peak that rises and falls by `least`."""
    from scipy.signal import find_peaks  # it is slow to load

    _, flat = find_peaks(height, prominence=least, plateau_size=1)
    tops: list[tuple[int, int]] = []
    for left, right in zip(flat["left_edges"], flat["right_edges"], strict=True):
        # Two equal peaks both count as prominent, however slight the dip between them.
        if tops and height[left] - height[tops[-1][1] : left].min() < least:
            tops[-1] = (tops[-1][0], right)
        else:
            tops.append((left, right))
    return tops


def _gestures(
    height: np.ndarray,
    speed: np.ndarray,
    tops: list[tuple[int, int]],
    reach: int,
    constants: LandmarkConstants,
) -> Iterator[np.ndarray]:
    """Yield the frames of the LANDMARKS, as findgest does for a click on each top's middle."""
    from scipy.signal import butter, filtfilt

    smooth = filtfilt(*butter(3, CUTOFF), speed, padlen=PADDING)
    rises = np.diff(smooth) > 0
    is_minimum = np.append(rises, False) & ~np.append(False, rises)
    minima = np.flatnonzero(is_minimum)
    halfway = (minima[:-1] + minima[1:]) / 2  # where the next minimum becomes the nearer
    slowest = speed.min()
    middles = [(left + right) // 2 for left, right in tops]
    valleys = [a + height[a:b].argmin() for a, b in pairwise([0, *middles, len(height)])]
    for click, (before, after) in zip(middles, pairwise(valleys), strict=True):
        # 1. The nearest minimum of low-passed speed, which must have another on either side.
        nearest = np.searchsorted(halfway, click)
        if not 0 < nearest < len(minima) - 1:
            continue
        # 2. Bracket it by minima, passing over those that only part the ripples of a plateau.
        centre = minima[nearest]
        first, last = max(centre - reach, 0), min(centre + reach, len(speed) - 1)
        closing, opening = np.multiply(
            constants.least_peak_speeds, smooth[first : last + 1].max() - slowest
        )
        start = _bracket(smooth, is_minimum, np.arange(centre, first - 1, -1), closing)
        end = _bracket(smooth, is_minimum, np.arange(centre, last + 1), opening)
        # 3. On the speed itself: its peak on either side, and its minimum between those.
        peak = int(start + speed[start : centre + 1].argmax())
        release_peak = centre + speed[centre : end + 1].argmax()
        top = int(peak + speed[peak : release_peak + 1].argmin())
        # 4. From each minimum toward a peak, the first frame above the threshold.
        flanks = (start, peak), (top, peak), (top, release_peak), (end, release_peak)
        crossings = [_crossing(speed, a, b, constants.landmark_threshold) for a, b in flanks]
        # Round a slight gesture the brackets widen, and what they hold may be a neighbour.
        if None not in crossings and before < top < after and peak < click < release_peak:
            onset, target, release, offset = crossings
            yield np.array([onset, peak, target, top, release, release_peak, offset])


def _bracket(smooth: np.ndarray, is_minimum: np.ndarray, outward: np.ndarray, least: float) -> int:
    """Walk `outward` to the first minimum by which speed has ranged over more than `least`."""
    ranges = np.maximum.accumulate(smooth[outward]) - np.minimum.accumulate(smooth[outward])
    found = outward[(ranges > least) & is_minimum[outward]]
    return int(found[0] if len(found) else outward[-1])


def _crossing(speed: np.ndarray, minimum: int, peak: int, threshold: float) -> int | None:
    """Return the first frame from a minimum toward a peak at which speed passes the threshold."""
    step = 1 if peak > minimum else -1
    frames = np.arange(minimum, peak + step, step)
    above = frames[speed[frames] - speed[minimum] > threshold * (speed[peak] - speed[minimum])]
    return int(above[0]) if len(above) else None
