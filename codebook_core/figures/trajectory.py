"""A track over time: its spectrogram and formants, and below them the parameters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from codebook_core.figures import style
from codebook_core.figures.spectrogram import draw_spectrogram
from codebook_core.speech.recording import Recording
from codebook_core.tract.parameters import PARAMETERS

MOST_POINTS = 6000  # along a line; no picture is wider
MOST_LABELS = 150
# What a parameter's rise means, by Maeda's signs.
RISING = ("closed", "back", "arched", "raised", "open", "forward", "raised")


class Label(NamedTuple):
    start: float
    end: float
    text: str


def trajectory_figure(
    fields: dict[str, np.ndarray],
    labels: Sequence[Label],
    recording: Recording | None,
    channel: int,
) -> Figure:
    fields = _with_breaks({name: x[:: -(-len(x) // MOST_POINTS)] for name, x in fields.items()})
    time, weight = fields["time"], np.nan_to_num(fields.get("weight", np.ones(len(fields["time"]))))
    heights = [3.2] + [0.3] * bool(labels) + [0.8] * (len(PARAMETERS) if "shapes" in fields else 1)
    figure = style.new_figure(10, 0.85 * sum(heights) + 0.8)
    top, *rows = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    _draw_formants(top, fields, weight, recording, channel)
    if labels:
        _draw_labels(rows.pop(0), labels)
    if "shapes" in fields:
        for index, axes in enumerate(rows):
            _draw_parameter(axes, fields, weight, index)
    else:
        rows[0].plot(time, weight, color=style.BLUE, linewidth=1)
        rows[0].set(ylabel="weight", ylim=(0, 1.05))
    for axes in rows:
        axes.fill_between(
            time,
            0,
            1,
            where=weight == 0,
            color="0.92",
            linewidth=0,
            zorder=0,
            transform=axes.get_xaxis_transform(),
        )
    rows[-1].set(xlabel="time (s)", xlim=(time[0], time[-1]))
    keys = [*top.get_legend_handles_labels()[0]]
    if "shape_sd" in fields:
        keys.append(Patch(color=style.BLUE, alpha=0.2, linewidth=0, label="± 1 SD"))
    if not weight.all():
        keys.append(Patch(color="0.92", label="not trusted"))
    figure.legend(handles=keys, loc="outside lower center", ncols=max(len(keys), 1))
    return figure


def _with_breaks(fields: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """An empty row at each end of every gap in time, so that no line is drawn across it."""
    time, steps = fields["time"], np.diff(fields["time"])
    after = np.flatnonzero(steps > max(3 * np.median(steps), 0.025)).repeat(2) + 1
    broken = {name: np.insert(x.astype(float), after, np.nan, axis=0) for name, x in fields.items()}
    return broken | {"time": np.insert(time, after, time[after - np.resize([1, 0], len(after))])}


def _draw_formants(
    axes: Axes,
    fields: dict[str, np.ndarray],
    weight: np.ndarray,
    recording: Recording | None,
    channel: int,
) -> None:
    time, trusted = fields["time"], weight > 0
    heard = [fields[name][trusted, :3] for name in ("observed", "formants") if name in fields]
    known = np.concatenate([[3000], *(x[np.isfinite(x)] for x in heard)])
    top = max(4000, 500 * np.ceil(1.15 * np.percentile(known, 99) / 500))
    if recording:
        draw_spectrogram(axes, recording, channel, (time[0], time[-1]), top)
    if "observed" in fields:
        observed = fields["observed"][trusted]
        sizes = np.repeat(2 + 9 * weight[trusted], 3)
        axes.scatter(
            time[trusted].repeat(3),
            observed.ravel(),
            sizes,
            style.ORANGE,
            linewidths=0,
            label="observed",
        )
    if "formants" in fields:
        formants = fields["formants"][:, :3]
        axes.plot(time, formants, color=style.BLUE, linewidth=0.7, linestyle=":")
        axes.plot(
            time, np.where(trusted[:, None], formants, np.nan), color=style.BLUE, linewidth=1.3
        )[0].set_label("fitted")
    axes.set(ylabel="frequency (Hz)", ylim=(0, top))


def _draw_labels(axes: Axes, labels: Sequence[Label]) -> None:
    axes.vlines(
        [edge for label in labels for edge in label[:2]], 0, 1, color=style.GREY, linewidth=0.6
    )
    for label in labels if len(labels) <= MOST_LABELS else ():
        size = 9 if len(labels) < 40 else 6
        axes.text(
            (label.start + label.end) / 2,
            0.45,
            label.text,
            ha="center",
            va="center",
            fontsize=size,
            clip_on=True,
        )
    axes.set_ylim(0, 1)
    axes.set_axis_off()


def _draw_parameter(
    axes: Axes, fields: dict[str, np.ndarray], weight: np.ndarray, index: int
) -> None:
    time, values = fields["time"], fields["shapes"][:, index]
    if "shape_sd" in fields:
        spread = fields["shape_sd"][:, index]
        axes.fill_between(
            time, values - spread, values + spread, color=style.BLUE, alpha=0.2, linewidth=0
        )
    axes.plot(time, values, color=style.GREY, linewidth=0.9, linestyle=":")
    axes.plot(time, np.where(weight > 0, values, np.nan), color=style.BLUE, linewidth=1.4)
    axes.set(ylim=(-3.2, 3.2), yticks=(-2, 0, 2))
    name = f"{PARAMETERS[index].replace('_', ' ')}\n(+ {RISING[index]})"
    axes.set_ylabel(name, rotation=0, ha="right", va="center")
