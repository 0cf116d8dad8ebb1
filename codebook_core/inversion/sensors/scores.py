"""Scores against measured sensors by the clock, whichever frames an estimate trusts."""

from typing import Any

import numpy as np

from codebook_core.inversion.scoring import at_times
from codebook_core.inversion.sensors.layout import as_complex, likeness, medians
from codebook_core.tract.parameters import FLESH_POINTS

Columns = dict[str, np.ndarray]
FLESH = tuple(f"{name}_{axis}" for name in FLESH_POINTS for axis in "xy")
# The nine channels that move enough to be scored. The lips' protrusion is their mean.
CHANNELS = (*FLESH[:6], "jaw_y", "lower_lip_y", "lips_x")
CLEAR_DB = 18.0  # below the loudest frame


def clear_frames(fields: Columns) -> np.ndarray:
    """Voiced and loud. Where the sound is unknown, those that have a weight."""
    if "pitch" in fields and "loudness" in fields:
        level = np.nan_to_num(fields["loudness"], nan=-np.inf)
        return (fields["pitch"] > 0) & (level > level.max() - CLEAR_DB)
    return fields.get("weight", np.ones(len(fields["time"]))) > 0


def sentence_scores(
    estimate: Columns, reference: Columns, clear: np.ndarray, *, same_axes: bool
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Over all, and by channel. A sentence runs from the first clear frame to the last.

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
        if name in FLESH:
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
    """Over those of the nine channels that were measured. A constant estimate scores 0."""
    ours, theirs = _with_lips(estimate), _with_lips(measured)
    scores = [
        correlation(ours[name][frames], theirs[name][frames]) or 0.0
        for name in CHANNELS
        if name in ours and name in theirs and np.isfinite(theirs[name][frames]).sum() > 2
    ]
    return float(np.mean(scores)) if scores else None


def correlation(ours: np.ndarray, theirs: np.ndarray) -> float | None:
    known = np.isfinite(ours + theirs)
    if known.sum() < 3 or min(np.ptp(ours[known]), np.ptp(theirs[known])) < 1e-9:
        return None
    return float(np.corrcoef(ours[known], theirs[known])[0, 1])


def _with_lips(columns: Columns) -> Columns:
    lips = [columns[name] for name in ("upper_lip_x", "lower_lip_x") if name in columns]
    return columns | ({"lips_x": (lips[0] + lips[1]) / 2} if len(lips) == 2 else {})


def _levelled(measured: Columns, estimate: Columns) -> Columns:
    """Turned until its sensors lie as the estimate's do, which undoes a tilted head."""
    absent = np.full(len(measured["time"]), np.nan)
    theirs, ours = (
        np.column_stack([x.get(name, absent) for name in FLESH]).reshape(-1, 6, 2)
        for x in (measured, estimate)
    )
    turn = likeness(medians(theirs), as_complex(medians(ours)))[0]
    turned = as_complex(theirs) * np.exp(-1j * np.angle(turn))
    return dict(zip(FLESH, np.dstack([turned.real, turned.imag]).reshape(-1, 12).T, strict=True))


def _root_mean(squares: np.ndarray) -> float | None:
    return float(np.sqrt(squares.mean())) if len(squares) else None
