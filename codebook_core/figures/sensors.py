"""Measured sensors over estimated ones: channel by channel, and on the outline."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from codebook_core.figures import style
from codebook_core.figures.labels import SIZE, Label, place_labels
from codebook_core.figures.spectrogram import draw_spectrogram
from codebook_core.speech.recording import Recording
from codebook_core.tract.parameters import FLESH_POINTS

LEAST_SPAN = 16.0  # mm up each panel, so that a still sensor looks still
SPECTRUM_TOP = 5000  # Hz


class Marks(NamedTuple):
    """In the model's head, in mm. Among a trajectory's fields, each has a row for every frame."""

    estimated: np.ndarray  # (FLESH_POINTS, 2)
    measured: np.ndarray  # the same, with NaN where there is none
    trace: np.ndarray  # (points, 2)


def marks_at(fields: dict[str, np.ndarray], row: int) -> Marks | None:
    return Marks(*(fields[name][row] for name in Marks._fields)) if "measured" in fields else None


def draw_marks(axes: Axes, marks: Marks, *, named: bool = False) -> list[Artist]:
    looks: dict[str, dict[str, Any]] = {
        "estimated": {"color": style.BLUE, "markersize": 3},
        "measured": {"markerfacecolor": "none", "markeredgecolor": "black", "markersize": 7},
        "trace": {"color": "black", "markersize": 1.5},
    }
    lines = [
        axes.plot(*points.T, "o", label=name, scalex=False, scaley=False, **looks[name])[0]
        for name, points in marks._asdict().items()
        if np.isfinite(points).any()
    ]
    if named and len(lines) > 1:
        axes.legend(handles=lines, loc="lower right", handletextpad=0)
    return list(lines)


def channels_figure(
    fields: dict[str, np.ndarray],
    measured: np.ndarray,
    labels: Sequence[Label],
    recording: Recording | None,
    channel: int,
    *,
    same_axes: bool,
) -> Figure:
    """measured: (frames, FLESH_POINTS, 2). Without `same_axes`, its offset is removed."""
    time, estimated = fields["time"], fields["flesh_points"].reshape(measured.shape)
    margins = fields.get("flesh_margins", np.full(measured.shape, np.nan)).reshape(measured.shape)
    if not same_axes:
        measured = measured + np.ma.masked_invalid(estimated - measured).mean(axis=0).filled(0)
    sensors = np.flatnonzero(np.isfinite(measured).any(axis=(0, 2)))
    shown = slice(None, None, -(-len(time) // style.MOST_POINTS))
    steps = np.diff(time[shown], prepend=time[0])
    # No line crosses a gap in time.
    at = np.where(steps > max(3 * np.median(steps), 0.025), np.nan, time[shown])
    rows = len(sensors) + bool(recording)
    figure = style.new_figure(12, 1.25 * rows + 1)
    grid = figure.subplots(rows, 2, sharex=True, squeeze=False)
    for axis, column in enumerate(grid.T):
        if recording:
            draw_spectrogram(column[0], recording, channel, (time[0], time[-1]), SPECTRUM_TOP)
            column[0].set(ylabel="Hz", ylim=(0, SPECTRUM_TOP))
        if placed := place_labels(labels, (time[0], time[-1]), 72 * 4.8):
            above = column[0].secondary_xaxis("top")
            above.set_xticks([x[0] for x in placed], [text + "\n" * n for _, n, text in placed])
            above.tick_params(length=0, labelsize=SIZE)
        for axes, sensor in zip(column[bool(recording) :], sensors, strict=True):
            ours, theirs, margin = (x[shown, sensor, axis] for x in (estimated, measured, margins))
            axes.plot(at, ours, color=style.BLUE, linewidth=1.4, label="estimated")
            name = "measured" if same_axes else "measured, moved to the estimate's mean"
            axes.plot(at, theirs, color=style.RED, linewidth=1, label=name)
            if np.isfinite(margin).any():
                band = {"color": style.BLUE, "alpha": 0.15, "linewidth": 0}
                axes.fill_between(at, ours - margin, ours + margin, label="90% interval", **band)
            low, high = axes.get_ylim()
            spare = max(LEAST_SPAN - (high - low), 0) / 2
            axes.set(
                ylabel=FLESH_POINTS[sensor].replace("_", "\n"), ylim=(low - spare, high + spare)
            )
        column[0].set_title(("forward (mm)", "up (mm)")[axis])
        column[-1].set(xlabel="time (s)", xlim=(time[0], time[-1]))
    figure.legend(*grid[-1, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
