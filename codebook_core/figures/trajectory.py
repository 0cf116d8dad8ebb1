"""A track over time: its spectrogram and formants, and below them the closures and parameters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from codebook_core.figures import style
from codebook_core.figures.spectrogram import draw_spectrogram
from codebook_core.speech.gestures import CONSTRICTIONS
from codebook_core.speech.recording import Recording
from codebook_core.tract.parameters import PARAMETERS

MOST_POINTS = 6000  # along a line; no picture is wider
MOST_LABELS = 150
# What a parameter's rise means, by Maeda's signs.
RISING = ("closed", "back", "arched", "raised", "open", "forward", "raised")
GAP_NAMES = ("lips", "tongue tip", "tongue body")
WIDEST_GAP = 25  # mm
KNOWN_GESTURE = 0.5  # a constriction this sure says where the mouth is, even with no formants


class Label(NamedTuple):
    start: float
    end: float
    text: str


def is_known(fields: dict[str, np.ndarray]) -> np.ndarray:
    """For each row, whether its sound or a consonant's gesture says what the mouth is doing."""
    known = fields.get("weight", np.ones(len(next(iter(fields.values()))))) > 0
    if "gestures" in fields and "shapes" in fields:
        known |= (fields["gestures"][:, : len(CONSTRICTIONS)] >= KNOWN_GESTURE).any(axis=1)
    return known


def trajectory_figure(
    fields: dict[str, np.ndarray],
    labels: Sequence[Label],
    recording: Recording | None,
    channel: int,
) -> Figure:
    fields = _with_breaks({name: x[:: -(-len(x) // MOST_POINTS)] for name, x in fields.items()})
    time, weight = fields["time"], np.nan_to_num(fields.get("weight", np.ones(len(fields["time"]))))
    known, levels = is_known(fields), [name for name in ("velum", "voicing") if name in fields]
    gaps = dict(zip(GAP_NAMES, fields["gaps"].T, strict=True)) if "gaps" in fields else {}
    heights = [3.2] + [0.3] * bool(labels) + [0.6] * len(gaps) + [0.3] * len(levels)
    heights += [0.65] * len(PARAMETERS) if "shapes" in fields else [0.8]
    figure = style.new_figure(10, 0.85 * sum(heights) + 0.8)
    top, *rows = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    _draw_formants(top, fields, weight, recording, channel)
    if labels:
        _draw_labels(rows.pop(0), labels)
    free = iter(rows)
    for name, gap in gaps.items():
        _draw_gap(next(free), time, gap, known, name)
    for name in levels:
        _draw_level(next(free), time, fields[name], name)
    if "shapes" in fields:
        for index, axes in enumerate(free):
            _draw_parameter(axes, fields, known, index)
    else:
        rows[-1].plot(time, weight, color=style.BLUE, linewidth=1)
        rows[-1].set(ylabel="weight", ylim=(0, 1.05))
    for axes in rows:
        axes.fill_between(
            time,
            0,
            1,
            where=~known,
            color="0.92",
            linewidth=0,
            zorder=0,
            transform=axes.get_xaxis_transform(),
        )
    rows[-1].set(xlabel="time (s)", xlim=(time[0], time[-1]))
    keys = [*top.get_legend_handles_labels()[0]]
    if any((gap == 0).any() for gap in gaps.values()):
        keys.append(Patch(color=style.RED, label="contact"))
    if "shape_sd" in fields:
        keys.append(Patch(color=style.BLUE, alpha=0.2, linewidth=0, label="± 1 SD"))
    if not known.all():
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


def _draw_gap(axes: Axes, time: np.ndarray, gap: np.ndarray, known: np.ndarray, name: str) -> None:
    _draw_line(axes, time, gap, known, f"{name}\ngap (mm)")
    axes.plot(time, np.where(gap == 0, 0, np.nan), "s-", color=style.RED, linewidth=3, markersize=2)
    axes.set(ylim=(-2, max(WIDEST_GAP, np.nanmax(gap, initial=0))), yticks=(0, 20))


def _draw_level(axes: Axes, time: np.ndarray, level: np.ndarray, name: str) -> None:
    axes.fill_between(time, level, color=style.BLUE, alpha=0.6, linewidth=0)
    axes.set(ylim=(0, 1), yticks=())
    axes.set_ylabel(name.replace("velum", "velum open"), rotation=0, ha="right", va="center")


def _draw_line(
    axes: Axes, time: np.ndarray, values: np.ndarray, known: np.ndarray, name: str
) -> None:
    axes.plot(time, values, color=style.GREY, linewidth=0.9, linestyle=":")
    axes.plot(time, np.where(known, values, np.nan), color=style.BLUE, linewidth=1.4)
    axes.set_ylabel(name, rotation=0, ha="right", va="center")


def _draw_parameter(
    axes: Axes, fields: dict[str, np.ndarray], known: np.ndarray, index: int
) -> None:
    time, values = fields["time"], fields["shapes"][:, index]
    if "shape_sd" in fields:
        spread = fields["shape_sd"][:, index]
        axes.fill_between(
            time, values - spread, values + spread, color=style.BLUE, alpha=0.2, linewidth=0
        )
    axes.set(ylim=(-3.2, 3.2), yticks=(-2, 0, 2))
    name = f"{PARAMETERS[index].replace('_', ' ')}\n(+ {RISING[index]})"
    _draw_line(axes, time, values, known, name)
