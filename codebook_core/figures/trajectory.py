"""One or two tracks over time: spectrogram, formants and labels, and below them the channels."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from codebook_core.figures import style
from codebook_core.figures.alignment import Warp, shared_span
from codebook_core.figures.labels import HEARD_TIER, Label, are_estimates
from codebook_core.figures.plot_data import (
    Channel,
    PlotData,
    channels,
    highest_frequency,
    is_known,
    weight_of,
)
from codebook_core.figures.spectrogram import (
    SIZE,
    count_lines,
    draw_labels,
    draw_spectrogram,
    place_labels,
)
from codebook_core.speech.observations import longest_step
from codebook_core.tract.parameters import FLESH_POINTS

WIDEST_GAP, LANE = 25, 4  # mm. Beneath 0, each input's contacts have a lane
WIDTH, MARGINS = 10, 1.7  # inches: of the picture, and the most that the channels' names take
HEIGHTS = {"gap": 0.7, "level": 0.3, "flesh": 0.55, "parameter": 0.65}
VIEWS = {"parameters": ("gap", "level", "parameter"), "mm": ("gap", "level", "flesh")}

LEAST_SPAN = 16.0  # mm up each panel, so that a still sensor looks still
SPECTRUM_TOP = 5000  # Hz
PANEL_WIDTH = 72 * 4.8  # points, at least


def trajectory_figure(plots: Sequence[PlotData], view: str, warp: Warp | None = None) -> Figure:
    """A second take is drawn on the first one's clock."""
    span, is_pair = shared_span(plots, warp), len(plots) > 1
    plots = [_as_drawn(plotted, warp if n else None) for n, plotted in enumerate(plots)]
    every = [channels(plotted.fields) for plotted in plots]
    shown = [key for key, channel in every[0].items() if channel.kind in VIEWS[view]]
    tiers = [_tiers(plotted, span) for plotted in plots]
    heights = _heights(plots, tiers, [every[0][key] for key in shown])
    figure = style.new_figure(WIDTH, 0.9 * sum(heights) + 0.9)
    rows = list(figure.subplots(len(heights), sharex=True, height_ratios=heights))
    rows[-1].set(xlabel=f"time in {plots[0].name} (s)" if is_pair else "time (s)", xlim=span)
    top = max(highest_frequency(plotted.fields) for plotted in plots)
    for n, plotted in enumerate(plots):
        axes = rows.pop(0)
        if plotted.recording:
            clock = warp.to_second if n and warp else None
            draw_spectrogram(axes, plotted.recording, 0, plotted.span, top, clock)
        _draw_formants(axes, plotted.fields, style.INPUTS[n])
        axes.set(ylabel="frequency (Hz)", ylim=(0, top))
        if is_pair:
            axes.set_title(plotted.name, loc="left", color=style.INPUTS[n])
        for tier in tiers[n]:
            draw_labels(rows.pop(0), *tier)
    for n, (plotted, own) in enumerate(zip(plots, every, strict=True)):
        for axes, key in zip(rows, shown, strict=False):
            if key in own:
                _draw_channel(axes, plotted.fields, own[key], n, is_pair)
    _scale_rows(rows, [every[0][key] for key in shown])
    fields = plots[0].fields
    if "shapes" not in fields:
        rows[-1].plot(fields["time"], weight_of(fields), color=style.BLUE, linewidth=1)
        rows[-1].set(ylabel="weight", ylim=(0, 1.05))
    if not is_pair:
        _shade_guesses(rows, fields)
    keys = _keys(plots, view)
    figure.legend(
        handles=keys, loc="outside lower center", ncols=min(max(len(keys), 1), 4 if is_pair else 7)
    )
    return figure


def _tiers(plotted: PlotData, span: tuple[float, float]) -> list[tuple[Sequence[Label], list]]:
    """Each with its labels' places. Estimates that are too many to be written get no tier."""
    width = 72 * (WIDTH - MARGINS)
    tiers = [(x, place_labels(x, span, width)) for x in (plotted.labels, plotted.words) if x]
    return [(labels, placed) for labels, placed in tiers if placed or not are_estimates(labels)]


def _heights(
    plots: Sequence[PlotData], tiers: Sequence[list], shown: Sequence[Channel]
) -> list[float]:
    """Of each take's spectrogram and labels, and then of the channels, or else of the weight."""
    heights = []
    for own in tiers:
        heights.append(2.0 if len(plots) > 1 else 3.2)
        heights += [0.26 * count_lines(placed) for _, placed in own]
    heights += [HEIGHTS[channel.kind] for channel in shown]
    if "shapes" not in plots[0].fields:
        heights.append(0.8)
    return heights


def _shade_guesses(rows: Sequence[Axes], fields: dict[str, np.ndarray]) -> None:
    for axes in rows:
        shade: dict = {"color": "0.92", "linewidth": 0, "transform": axes.get_xaxis_transform()}
        axes.fill_between(fields["time"], 0, 1, ~is_known(fields), zorder=0, **shade)


def _as_drawn(plotted: PlotData, warp: Warp | None) -> PlotData:
    """Thinned, and with an empty row at each end of every gap in time, which no line crosses."""
    fields = {name: x[:: ceil(len(x) / style.MOST_POINTS)] for name, x in plotted.fields.items()}
    time = fields["time"]
    after = np.flatnonzero(np.diff(time) > longest_step(time)).repeat(2) + 1
    broken = {name: np.insert(x.astype(float), after, np.nan, axis=0) for name, x in fields.items()}
    time = np.insert(time, after, time[after - np.resize([1, 0], len(after))])
    if not warp:
        return replace(plotted, fields=broken | {"time": time})
    moved = warp.to_first
    labels, words = (
        [x._replace(start=float(moved(x.start)), end=float(moved(x.end))) for x in tier]
        for tier in (plotted.labels, plotted.words)
    )
    return replace(plotted, fields=broken | {"time": moved(time)}, labels=labels, words=words)


def _keys(plots: Sequence[PlotData], view: str) -> list:
    def line(label: str, color: str, **look: object) -> Line2D:
        return Line2D([], [], color=color, label=label, **look)  # type: ignore[arg-type]

    has, is_pair = {name for plotted in plots for name in plotted.fields}, len(plots) > 1
    keys: list = []
    if "observed" in has:
        keys.append(line("observed", style.ORANGE, marker="o", linestyle=""))
    if is_pair:
        keys += [
            line(plotted.name, color) for plotted, color in zip(plots, style.INPUTS, strict=True)
        ]
    elif "formants" in has:
        keys.append(line("fitted", style.BLUE))
    if any(np.isfinite(plotted.fields.get("measured", np.nan)).any() for plotted in plots):
        keys.append(line("measured", style.MEASURED))
    for plotted, color in zip(plots, style.INPUTS if is_pair else [style.RED], strict=True):
        if (plotted.fields.get("gaps", np.ones(1)) == 0).any():
            keys.append(line("contact" + f": {plotted.name}" * is_pair, color, linewidth=4))
    if any(label.is_low for plotted in plots for label in plotted.labels):
        keys.append(Patch(color=style.LOW, label="low match: written→heard"))
    if "shape_sd" in has and view == "parameters":
        keys.append(Patch(color=style.BLUE, alpha=0.2, linewidth=0, label="± 1 SD"))
    if not all(is_known(plotted.fields).all() for plotted in plots):
        dotted = line("not trusted", style.GREY, linestyle=":")
        keys.append(dotted if is_pair else Patch(color="0.92", label="not trusted"))
    return keys


def _draw_formants(axes: Axes, fields: dict[str, np.ndarray], color: str) -> None:
    time, weight = fields["time"], weight_of(fields)
    has_evidence = weight > 0
    if "observed" in fields:
        observed, sizes = (
            fields["observed"][has_evidence],
            np.repeat(2 + 9 * weight[has_evidence], 3),
        )
        axes.scatter(
            time[has_evidence].repeat(3), observed.ravel(), sizes, style.ORANGE, linewidths=0
        )
    if "formants" in fields:
        formants = fields["formants"][:, :3]
        axes.plot(time, formants, color=color, linewidth=0.7, linestyle=":")
        axes.plot(
            time, np.where(has_evidence[:, None], formants, np.nan), color=color, linewidth=1.3
        )


def _draw_channel(
    axes: Axes, fields: dict[str, np.ndarray], channel: Channel, number: int, is_pair: bool
) -> None:
    time, values, color = fields["time"], channel.values, style.INPUTS[number]
    if channel.kind == "level":
        axes.fill_between(time, values, color=color, alpha=0.5, linewidth=0)
        return
    if channel.sd is not None:
        low, high = values - channel.sd, values + channel.sd
        axes.fill_between(time, low, high, color=color, alpha=0.2, linewidth=0)
    if channel.measured is not None:
        axes.plot(time, channel.measured, color=style.MEASURED, linewidth=1)
    axes.plot(time, values, color=color, linewidth=0.9, linestyle=":", alpha=0.7)
    axes.plot(time, np.where(is_known(fields), values, np.nan), color=color, linewidth=1.4)
    if channel.kind == "gap":
        contact = np.where(values == 0, -LANE * (number + 0.7), np.nan)
        axes.plot(time, contact, "s-", color=color if is_pair else style.RED, lw=3, markersize=2)


def _scale_rows(rows: Sequence[Axes], shown: Sequence[Channel]) -> None:
    """All flesh points get one scale, so that a small movement looks small."""
    pairs = list(zip(rows, shown, strict=False))
    reach = max([2, *(0.55 * axes.dataLim.height for axes, x in pairs if x.kind == "flesh")])
    for axes, channel in pairs:
        if channel.kind == "flesh":
            middle = axes.dataLim.intervaly.mean()
            axes.set_ylim(middle - reach, middle + reach)
            axes.locator_params("y", nbins=3, steps=[1, 2, 5])
        elif channel.kind == "gap":
            axes.set(ylim=(-2.4 * LANE, max(WIDEST_GAP, axes.dataLim.y1)), yticks=(0, 20))
        elif channel.kind == "level":
            axes.set(ylim=(0, 1), yticks=())
        else:
            axes.set(ylim=(-3.2, 3.2), yticks=(-2, 0, 2))
        name = f"{channel.name}\n{channel.detail}".strip()
        axes.set_ylabel(name, rotation=0, ha="right", va="center")


def channels_figure(plotted: PlotData, measured: np.ndarray, *, same_axes: bool) -> Figure:
    """measured: (frames, FLESH_POINTS, 2). Without `same_axes`, its offset is removed."""
    fields, name = plotted.fields, "measured"
    estimated = fields["flesh_points"].reshape(measured.shape)
    margins = fields.get("flesh_margins", np.full(measured.shape, np.nan)).reshape(measured.shape)
    if not same_axes:
        measured = measured + np.ma.masked_invalid(estimated - measured).mean(axis=0).filled(0)
        name += ", moved to the estimate's mean"
    sensors = np.flatnonzero(np.isfinite(measured).any(axis=(0, 2)))
    shown = slice(None, None, ceil(len(measured) / style.MOST_POINTS))
    time = fields["time"][shown]
    follows_gap = np.diff(time, prepend=time[0]) > longest_step(time)
    time = np.where(follows_gap, np.nan, time)  # so that no line crosses it
    rows = len(sensors) + bool(plotted.recording)
    figure = style.new_figure(12, 1.25 * rows + 1)
    grid = figure.subplots(rows, 2, sharex=True, squeeze=False)
    for axis, column in enumerate(grid.T):
        _draw_sound_and_labels(column[0], plotted)
        for axes, sensor in zip(column[-len(sensors) :], sensors, strict=True):
            ours, theirs, margin = (x[shown, sensor, axis] for x in (estimated, measured, margins))
            axes.plot(time, ours, color=style.BLUE, linewidth=1.4, label="estimated")
            axes.plot(time, theirs, color=style.MEASURED, linewidth=0.9, label=name)
            if np.isfinite(margin).any():
                band = {"color": style.BLUE, "alpha": 0.15, "linewidth": 0}
                axes.fill_between(time, ours - margin, ours + margin, label="90% interval", **band)
            low, high = axes.get_ylim()
            spare = max(LEAST_SPAN - (high - low), 0) / 2
            axes.set_ylim(low - spare, high + spare)
            axes.set_ylabel(FLESH_POINTS[sensor].replace("_", "\n"))
        column[0].set_title(("forward (mm)", "up (mm)")[axis])
        column[-1].set(xlabel="time (s)", xlim=plotted.span)
    figure.legend(*grid[-1, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _draw_sound_and_labels(axes: Axes, plotted: PlotData) -> None:
    if plotted.recording:
        draw_spectrogram(axes, plotted.recording, 0, plotted.span, SPECTRUM_TOP)
        axes.set(ylabel="Hz", ylim=(0, SPECTRUM_TOP))
    if placed := place_labels(plotted.labels, plotted.span, PANEL_WIDTH):
        above = axes.secondary_xaxis("top")
        texts = [label.shown + "\n" * line for _, line, label in placed]
        above.set_xticks([time for time, _, _ in placed], texts)
        above.tick_params(length=0, labelsize=SIZE)
        above.set_xlabel(HEARD_TIER * are_estimates(plotted.labels), size=SIZE)
        for text, (_, _, label) in zip(above.get_xticklabels(), placed, strict=True):
            text.set(**style.label_look(label.is_low))
