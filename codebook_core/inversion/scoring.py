"""How well a result fits its own observations, and measured articulation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from codebook_core.bark import hz_to_bark
from codebook_core.errors import InputError
from codebook_core.speech.observations import FRAME
from codebook_core.tract.parameters import PARAMETERS

CLOSE = 0.3  # Bark
GAP = 1.75  # a step in time of more than so many usual ones


def acoustic_fit(fields: dict[str, np.ndarray]) -> dict[str, object]:
    """Over the rows that have a weight above 0. `fields` are a trajectory's."""
    rows = len(next(iter(fields.values())))
    trusted = fields.get("weight", np.ones(rows)) > 0
    fit: dict[str, object] = {"frames": rows, "trusted_frames": int(trusted.sum())}
    if "observed" in fields and "formants" in fields:
        observed, model = fields["observed"][trusted], fields["formants"][trusted, :3]
        hz, bark = np.abs(model - observed), np.abs(hz_to_bark(model) - hz_to_bark(observed))
        worst = np.fmax.reduce(bark, axis=1)
        fit |= {
            "median_error_hz": [_statistic(np.median, column) for column in hz.T],
            "mean_error_hz": [_statistic(np.mean, column) for column in hz.T],
            "median_error_percent": [_statistic(np.median, x) for x in (100 * hz / observed).T],
            "median_error_bark": [_statistic(np.median, column) for column in bark.T],
            "within_0.3_bark": _statistic(
                np.mean, np.where(np.isnan(worst), np.nan, worst < CLOSE)
            ),
        }
    if "misfit" in fields:
        fit["median_misfit"] = _statistic(np.median, fields["misfit"][trusted])
    return fit


def rms_step(time: np.ndarray, shapes: np.ndarray) -> float | None:
    """Smoothness: the root mean square distance moved in 10 ms, in Maeda's units."""
    steps = np.diff(time)
    within = (steps > 0) & (steps <= GAP * np.median(steps)) if len(steps) else steps > 0
    speeds = np.diff(shapes, axis=0)[within] * FRAME / steps[within, None]
    return float(np.sqrt((speeds**2).sum(axis=1).mean())) if within.any() else None


def compare_articulation(
    estimate: dict[str, np.ndarray],
    reference: dict[str, np.ndarray],
    scored: np.ndarray,
    *,
    by_time: bool,
) -> dict[str, dict[str, float | None]]:
    """For each channel that both have: r, RMS error after removing the offset, and the SDs' ratio.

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
            ours, theirs = (
                x[known] - x[known].mean() for x in (estimate[name].astype(float), reference[name])
            )
            varies = min(ours.std(), theirs.std()) > 1e-9
            scores[name] = {
                "r": float(np.corrcoef(ours, theirs)[0, 1]) if varies else None,
                "rms_error": float((ours - theirs).std()),
                "sd_ratio": float(ours.std() / theirs.std()) if varies else None,
                "frames": int(known.sum()),
            }
    if not scores:
        raise InputError("none of its samples falls on the estimate's frames: do the clocks agree?")
    return scores


def at_times(reference: dict[str, np.ndarray], times: np.ndarray) -> dict[str, np.ndarray]:
    """Interpolated, but not across a gap, whether its rows are empty or absent."""
    own = reference["time"]
    if len(own) < 2 or not (np.diff(own) > 0).all():
        raise InputError("its time must rise from row to row")
    after = np.clip(np.searchsorted(own, times), 1, len(own) - 1)
    on_sample = np.minimum(np.abs(own[after] - times), np.abs(own[after - 1] - times)) < 1e-7
    in_gap = (own[after] - own[after - 1] > GAP * np.median(np.diff(own))) & ~on_sample
    return {
        name: np.where(in_gap, np.nan, np.interp(times, own, values, np.nan, np.nan))
        for name, values in reference.items()
    }


def _statistic(function: Callable[[np.ndarray], Any], values: np.ndarray) -> float | None:
    known = values[np.isfinite(values)]
    return float(function(known)) if len(known) else None
