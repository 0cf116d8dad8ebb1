"""How well an estimate agrees with measured sensors, and whether the two belong together."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from codebook_core.errors import InputError, warn
from codebook_core.files.origins import SENSOR_SLACK
from codebook_core.files.sources import Source
from codebook_core.files.table_contents import read_observations
from codebook_core.sensors.placement import as_complex, likeness, medians
from codebook_core.sensors.reading import Sensors, points_at
from codebook_core.tract.parameters import FLESH_COORDINATES, PARAMETERS
from codebook_core.trajectory import Columns, Trajectory, at_times

# The nine channels that move enough to be scored. The lips' protrusion is their mean.
CHANNELS = (*FLESH_COORDINATES[:6], "jaw_y", "lower_lip_y", "lips_x")
CLEAR_DB = 18.0  # below the loudest frame

LAGS = np.arange(-100, 101) / 100  # s by which the sensors may be late
IN_STEP = len(LAGS) // 2  # the place of lag 0
LEAST_OVERLAP = 0.6  # of the most rows that any lag pairs
MOST_ROWS = 1500  # of an utterance, evenly chosen

LEAST_SPEECH = 0.5  # s: in less, a correlation says nothing
# Speech that lasts this many s, and moves a sensor by this SD in mm, always shows in our estimate.
TELLING_SPEECH, TELLING_MOVEMENT = 1.0, 2.0

# The r of sensors and estimate that shows one utterance: in step, and at another lag.
LEAST_AGREEMENTS = (0.2, 0.4)
SAME_SOUND = 0.2  # a feature's median difference, over its SD, between two records of one sound
LEAST_LAG = 0.04  # s: sensors that are off by less are in step
LAG_EVIDENCE = 0.6  # the share by which a lag must cut 1 - r, for one second of speech


def compare_articulation(
    estimate: dict[str, np.ndarray],
    reference: dict[str, np.ndarray],
    scored: np.ndarray,
    *,
    by_time: bool,
) -> dict[str, dict[str, float | None]]:
    """Score each channel that both have: r, RMS error without the offset, and SD ratio.

    Only the estimate's rows marked in `scored` count. They are paired by time or row by row.
    """
    channels = [name for name in reference if name != "time" and name in estimate]
    if not channels:
        raise InputError(f"it has no channel to compare, such as tongue_tip_x or {PARAMETERS[0]}")
    if by_time:
        reference = at_times(reference, estimate["time"])
    elif len(reference[channels[0]]) != len(scored):
        raise InputError(
            f"it has {len(reference[channels[0]])} rows and the estimate has {len(scored)}: "
            "without rising times in both, they are compared row by row"
        )
    scores = {}
    for name in channels:
        known = scored & np.isfinite(estimate[name]) & np.isfinite(reference[name])
        if known.sum() > 2:
            ours, theirs = estimate[name][known].astype(float), reference[name][known]
            r = correlation(ours, theirs)
            scores[name] = {
                "r": r,
                "rms_error": float((ours - theirs).std()),
                "sd_ratio": None if r is None else float(ours.std() / theirs.std()),
                "frames": int(known.sum()),
            }
    if not scores:
        raise InputError("none of its samples falls on the estimate's frames: do the clocks agree?")
    return scores


def clear_frames(fields: Columns) -> np.ndarray:
    """Mark the frames that are voiced and loud or, with no sound to go by, have a weight."""
    if "pitch" in fields and "loudness" in fields:
        level = np.nan_to_num(fields["loudness"], nan=-np.inf)
        return (fields["pitch"] > 0) & (level > level.max() - CLEAR_DB)
    return fields.get("weight", np.ones(len(fields["time"]))) > 0


def sentence_scores(
    estimate: Columns, reference: Columns, clear: np.ndarray, *, same_axes: bool
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Score a whole sentence, from its first clear frame to its last: over all, and by channel.

    With `same_axes`, the estimate is in the reference's own coordinates, and its offset counts.
    """
    measured = at_times(reference, estimate["time"])
    whole = np.maximum.accumulate(clear) & np.maximum.accumulate(clear[::-1])[::-1]
    channels, errors, inside = {}, [], []
    for name in (name for name in measured if name != "time" and name in estimate):
        error = (estimate[name] - measured[name])[whole]
        known = np.isfinite(error)
        error = error[known]
        if len(error) and not same_axes:
            error = error - error.mean()
        channels[name] = {
            "sentence_r": correlation(estimate[name][whole], measured[name][whole]),
            "sentence_rms_error": _root_mean(error**2),
            "coverage": None,
        }
        if name in FLESH_COORDINATES:
            errors.append(error)
        if f"{name}_margin" in estimate and len(error):
            inside.append(np.abs(error) <= estimate[f"{name}_margin"][whole][known])
            channels[name]["coverage"] = float(inside[-1].mean())
    if not errors:
        return {}, channels
    return {
        "speech_r": mean_correlation(estimate, measured, clear),
        "sentence_r": mean_correlation(estimate, measured, whole),
        "sentence_r_levelled": mean_correlation(estimate, _levelled(measured, estimate), whole),
        "sentence_rms_error": _root_mean(np.concatenate(errors) ** 2),
        "coverage": float(np.concatenate(inside).mean()) if inside else None,
        "offsets_removed": not same_axes,
    }, channels


def mean_correlation(estimate: Columns, measured: Columns, frames: np.ndarray) -> float | None:
    """Average r over those of the nine CHANNELS that were measured. A constant scores 0."""
    ours, theirs = _with_lips(estimate), _with_lips(measured)
    scores = [
        correlation(ours[name][frames], theirs[name][frames]) or 0.0
        for name in CHANNELS
        if name in ours and name in theirs and np.isfinite(theirs[name][frames]).sum() > 2
    ]
    return float(np.mean(scores)) if scores else None


def correlation(ours: np.ndarray, theirs: np.ndarray) -> float | None:
    """Return Pearson's r where both are known, or None if either is constant."""
    known = np.isfinite(ours + theirs)
    if known.sum() < 3 or min(np.ptp(ours[known]), np.ptp(theirs[known])) < 1e-9:
        return None
    return float(np.corrcoef(ours[known], theirs[known])[0, 1])


def _with_lips(columns: Columns) -> Columns:
    lips = [columns[name] for name in ("upper_lip_x", "lower_lip_x") if name in columns]
    return columns | ({"lips_x": (lips[0] + lips[1]) / 2} if len(lips) == 2 else {})


def _levelled(measured: Columns, estimate: Columns) -> Columns:
    """Rotate the sensors until they lie as the estimate's do, which undoes a tilted head."""
    absent = np.full(len(measured["time"]), np.nan)
    theirs, ours = (
        np.column_stack([x.get(name, absent) for name in FLESH_COORDINATES]).reshape(-1, 6, 2)
        for x in (measured, estimate)
    )
    turn = likeness(medians(theirs), as_complex(medians(ours)))[0]
    turned = as_complex(theirs) * np.exp(-1j * np.angle(turn))
    columns = np.dstack([turned.real, turned.imag]).reshape(-1, 12).T
    return dict(zip(FLESH_COORDINATES, columns, strict=True))


def _root_mean(squares: np.ndarray) -> float | None:
    return float(np.sqrt(squares.mean())) if len(squares) else None


@dataclass(frozen=True)
class Agreement:
    """How well sensors follow an estimate, at each lag."""

    by_lag: np.ndarray  # r over all channels together, at each of LAGS; 0 where too little overlaps
    seconds: float  # of speech

    def lag(self) -> float:
        """Return the lag in s by which the sensors are late: 0 unless one beats chance."""
        best = int(self.by_lag.argmax())
        needed = 1 + LAG_EVIDENCE / np.sqrt(self.seconds)
        is_better = 1 - self.by_lag[IN_STEP] > needed * (1 - self.by_lag[best])
        is_real = self.by_lag[best] > LEAST_AGREEMENTS[1]
        is_large = abs(LAGS[best]) >= LEAST_LAG
        return float(LAGS[best]) if is_better and is_real and is_large else 0.0

    def at(self, lag: float) -> float:
        return float(np.interp(lag, LAGS, self.by_lag))


def agreement(
    time: np.ndarray, estimate: np.ndarray, measured_at: Callable[[np.ndarray], np.ndarray]
) -> Agreement:
    """Correlate an estimate, (n, 12) in mm at times of speech, with sensors at each of LAGS.

    `measured_at` gives the sensors at any times.
    """
    seconds = max(float(np.minimum(np.diff(time), 0.1).sum()), 0.1)
    step = len(time) // MOST_ROWS + 1
    time, estimate = time[::step], estimate[::step]
    measured = measured_at((LAGS[:, None] + time).ravel()).reshape(len(LAGS), *estimate.shape)
    known = np.isfinite(measured + estimate)
    counts = known.sum(axis=1, keepdims=True)

    def centred(values: np.ndarray) -> np.ndarray:
        """(lags, n, 12), and 0 wherever either is missing."""
        mean = np.where(known, values, 0).sum(axis=1, keepdims=True) / counts.clip(1)
        return np.where(known, values - mean, 0)

    ours, theirs = centred(estimate), centred(measured)
    both, first, second = (x.sum(axis=(1, 2)) for x in (ours * theirs, ours**2, theirs**2))
    overlaps = counts.max(axis=(1, 2)) >= LEAST_OVERLAP * counts.max()
    return Agreement(overlaps * both / np.sqrt(first * second + 1e-12), seconds)


def _has_same_sound(reference: Source, trajectory: Trajectory) -> bool:
    """Whether the reference holds the formants or cepstra that were inverted, as synth's do."""
    ours = trajectory.columns()
    try:
        theirs = read_observations(reference).columns()
        shared = [x for x in theirs if x.endswith("_observed") and x in ours]
        theirs = at_times({x: theirs[x] for x in ("time", *shared)}, ours["time"])
    except (InputError, KeyError):  # it has no such features, or no time of its own
        return False
    pairs = [np.ma.masked_invalid([ours[x], theirs[x]]) for x in shared]
    is_near = [np.ma.median(abs(a - b)) < SAME_SOUND * a.std() for a, b in pairs]
    return is_near.count(True) > len(shared) / 2


def check_reference(reference: Source, sensors: Sensors, trajectory: Trajectory) -> None:
    """Refuse sensors that do not move with a track, unless the estimate may just be poor.

    That one is still to be scored, with a warning.
    """
    fields = trajectory.fields
    if sensors.time is None or not trajectory.is_track or "flesh_points" not in fields:
        return
    clear, measured_at = clear_frames(fields), partial(points_at, sensors)
    time, estimate = fields["time"][clear], fields["flesh_points"][clear]
    measured = np.ma.masked_invalid(measured_at(time).reshape(estimate.shape))
    paired = np.isfinite(measured.data + estimate).any(axis=1)
    if paired.sum() < 3:
        return  # the caller says that the two do not overlap
    found = agreement(time, estimate, measured_at)
    if found.seconds < LEAST_SPEECH or found.at(0) >= LEAST_AGREEMENTS[1]:
        return
    if _has_same_sound(reference, trajectory):
        return  # the utterance is right, so the estimate is just poor
    name = reference.name
    cause = f"its sensors do not move with the estimate (r = {found.at(0):.2f})"
    question = "is it the same utterance, on the same clock?"
    own = trajectory.metadata.recording.duration_s or trajectory.metadata.sensors_end
    if own is not None and abs(sensors.time[-1] - own) > SENSOR_SLACK:
        ends = f"they end at {sensors.time[-1]:.2f} s and not {own:.2f} s"
        raise InputError(f"{cause}, and {ends}: {question}", name)
    is_telling = found.seconds >= TELLING_SPEECH and measured.std(axis=0).max() >= TELLING_MOVEMENT
    if own is not None and is_telling and found.at(0) < LEAST_AGREEMENTS[0]:
        raise InputError(f"{cause}: {question}", name)
    warn(f"{name}: {cause}: {question}")
