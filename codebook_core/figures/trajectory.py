"""The still picture of one or two tracks: spectrograms and labels, and below them the channels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from codebook_core.figures import plot_data, style
from codebook_core.figures.alignment import Warp, shared_span
from codebook_core.figures.labels import HEARD_TIER, Label, are_estimates
from codebook_core.figures.plot_data import Channel, PlotData, is_known
from codebook_core.speech.observations import longest_step
from codebook_core.speech.recording import Recording

Span = tuple[float, float]  # s
Placed = list[tuple[float, int, Label]]  # labels that have room, each with its time and its line

WIDTH, MARGINS = 10, 1.7  # inches: of the picture, and the most that the channels' names take
HEIGHTS = {"gap": 0.7, "level": 0.3, "flesh": 0.55, "parameter": 0.65}  # inches, by kind of channel
VIEWS = {"parameters": ("gap", "level", "parameter"), "mm": ("gap", "level", "flesh")}
WIDEST_GAP, LANE = 25, 4  # mm. Beneath 0, each input's contacts have a lane
MOST_POINTS, MOST_COLUMNS = 6000, 2400  # along a line, and of a spectrogram
SIZE, SPACE = 8, 3  # points: of the labels' letters, and between two labels
MOST_LINES, MOST_LABELS = 3, 150  # in a tier


def trajectory_figure(plots: Sequence[PlotData], view: str, warp: Warp | None = None) -> Figure:
    """Draw tracks over time.

    Parameters
    ----------
    plots : sequence of PlotData
        One track, or two to compare.
    view : str
        The channels to draw: one of `VIEWS`, or "sensors" for those that were measured.
    warp : Warp, optional
        Puts the second track on the first one's clock.

    Returns
    -------
    matplotlib.figure.Figure
    """
    span, is_pair = shared_span(plots, warp), len(plots) > 1
    top = max(plot_data.highest_frequency(plotted.fields) for plotted in plots)
    plots = [_as_drawn(plotted, warp if n else None) for n, plotted in enumerate(plots)]
    channels = [plot_data.channels(plotted.fields) for plotted in plots]
    shown = {
        key: x
        for key, x in channels[0].items()
        if (x.kind in VIEWS[view] if view in VIEWS else x.measured is not None)
    }
    # Each track's spectrogram and tiers come first, and then the channels that they share.
    tiers, heights = [_tiers(plotted, span) for plotted in plots], []
    for own in tiers:
        heights += [2.0 if is_pair else 3.2, *(0.26 * _count_lines(placed) for _, placed in own)]
    heights += [HEIGHTS[channel.kind] for channel in shown.values()]
    figure = style.new_figure(WIDTH, 0.9 * sum(heights) + 0.9)
    rows = list(figure.subplots(len(heights), sharex=True, height_ratios=heights))
    rows[-1].set(xlabel=f"time in {plots[0].name} (s)" if is_pair else "time (s)", xlim=span)
    for n, plotted in enumerate(plots):
        axes = rows.pop(0)
        if plotted.recording:
            clock = warp.to_second if n and warp else None
            draw_spectrogram(axes, plotted.recording, 0, plotted.span, top, clock)
        _draw_formants(axes, plotted.fields, style.INPUTS[n])
        axes.set(ylabel="frequency (Hz)", ylim=(0, top))
        axes.set_title(plotted.name * is_pair, loc="left", color=style.INPUTS[n])
        for tier in tiers[n]:
            _draw_tier(rows.pop(0), *tier)
    for n, plotted in enumerate(plots):
        for axes, key in zip(rows, shown, strict=True):
            if key in channels[n]:
                _draw_channel(axes, plotted, channels[n][key], n, len(plots))
    _scale_rows(list(zip(rows, shown.values(), strict=True)))
    keys = {x.get_label(): x for axes in figure.axes for x in axes.get_legend_handles_labels()[0]}
    figure.legend(handles=list(keys.values()), loc="outside lower center", ncols=4)
    return figure


def draw_spectrogram(
    axes: Axes,
    recording: Recording,
    channel: int,
    span: Span,
    top: float,
    clock: Callable[[np.ndarray], np.ndarray] | None = None,
) -> None:
    """Draw one channel up to `top` Hz. `clock` turns the axes' times into the recording's."""
    times = np.linspace(*span, int(np.clip(np.ptp(span) / plot_data.STEP, 2, MOST_COLUMNS)))
    own = clock(times) if clock else times
    inside = (own >= 0) & (own <= recording.duration)
    if inside.sum() > 1:
        image, highest = plot_data.darkness(recording, channel, own[inside], top)
        extent = (times[inside][0], times[inside][-1], 0, highest)
        axes.imshow(image, "Greys", vmin=0, vmax=1, origin="lower", aspect="auto", extent=extent)


def _as_drawn(plotted: PlotData, warp: Warp | None) -> PlotData:
    """Thin a track, and put it on the picture's clock.

    Each end of a gap in time gets an empty row, so that no line crosses the gap.
    """
    fields = {name: x[:: ceil(len(x) / MOST_POINTS)] for name, x in plotted.fields.items()}
    time, moved = fields["time"], warp.to_first if warp else np.asarray
    after = np.flatnonzero(np.diff(time) > longest_step(time)).repeat(2) + 1
    broken = {name: np.insert(x.astype(float), after, np.nan, axis=0) for name, x in fields.items()}
    time = np.insert(time, after, time[after - np.resize([1, 0], len(after))])
    labels, words = (
        [x._replace(start=float(moved(x.start)), end=float(moved(x.end))) for x in tier]
        for tier in (plotted.labels, plotted.words)
    )
    return replace(plotted, fields=broken | {"time": moved(time)}, labels=labels, words=words)


def _draw_formants(axes: Axes, fields: dict[str, np.ndarray], color: str) -> None:
    """An observed formant's dot grows with its frame's weight."""
    time, rows = fields["time"], plot_data.has_formants(fields)
    if "observed" in fields:
        dots = time[rows].repeat(3), fields["observed"][rows].ravel()
        sizes = np.repeat(2 + 9 * plot_data.weight_of(fields)[rows], 3)
        axes.scatter(*dots, sizes, style.ORANGE, linewidths=0, label="observed")
    if "formants" in fields:
        formants = np.where(rows[:, None], fields["formants"][:, :3], np.nan)
        axes.plot(time, formants, color=color, linewidth=1.3)


def _tiers(plotted: PlotData, span: Span) -> list[tuple[Sequence[Label], Placed]]:
    """A track's labels and words, with their places. Too many estimates to write get no tier."""
    tiers = [(x, _place_labels(x, span)) for x in (plotted.labels, plotted.words) if x]
    return [(labels, placed) for labels, placed in tiers if placed or not are_estimates(labels)]


def _place_labels(labels: Sequence[Label], span: Span) -> Placed:
    """Put each label on the first line that has room for it. Low matches choose first."""
    per_point, font = np.ptp(span) / (72 * (WIDTH - MARGINS)), FontProperties(size=SIZE)
    shown = [label for label in labels if label.end > span[0] and label.start < span[1]]
    lines: list[list[Span]] = [[] for _ in range(MOST_LINES)]  # each one's middles and half widths
    placed = []
    for label in sorted(shown, key=lambda x: not x.is_low) if len(shown) <= MOST_LABELS else ():
        width = text_to_path.get_text_width_height_descent(label.shown, font, False)[0]
        half = per_point * (width + SPACE) / 2
        middle = np.clip(label[:2], *span).mean().clip(span[0] + half, span[1] - half)
        for n, line in enumerate(lines):
            if all(abs(middle - other) >= half + reach for other, reach in line):
                line.append((middle, half))
                placed.append((middle, n, label))
                break
    return sorted(placed, key=lambda place: place[2].start)


def _count_lines(placed: Placed) -> int:
    return 1 + max((line for _, line, _ in placed), default=0)


def _draw_tier(axes: Axes, labels: Sequence[Label], placed: Placed) -> None:
    lines = _count_lines(placed)
    spans = [(label.start, label.end - label.start) for label in labels]
    if are_estimates(labels):
        axes.broken_barh(spans, (0.05, lines - 0.1), **style.ESTIMATE)
        axes.text(-0.01, 0.5, HEARD_TIER, ha="right", va="center", transform=axes.transAxes)
    else:
        axes.broken_barh(spans, (0, lines), facecolors=(style.LABEL, "#f1f5f8"), linewidth=0)
    if low := [span for span, label in zip(spans, labels, strict=True) if label.is_low]:
        axes.broken_barh(low, (0, lines), facecolor=style.LOW, label="low match: written→heard")
    for time, line, label in placed:
        look: dict = style.label_look(label.is_low) | {"ha": "center", "va": "center", "size": SIZE}
        if label.is_estimate:  # or the sides of a narrow box would cross its letters
            look["bbox"] = {"fc": "white", "ec": "none", "pad": 0}
        axes.text(time, line + 0.55, label.shown, in_layout=False, **look)
    axes.set_ylim(lines, 0)
    axes.set_axis_off()


def _draw_channel(axes: Axes, plotted: PlotData, channel: Channel, n: int, count: int) -> None:
    """Draw the channel of track `n` of `count`. What has a label is in the picture's key."""
    time, values, color = plotted.fields["time"], channel.values, style.INPUTS[n]
    known, whose = is_known(plotted.fields), f": {plotted.name}" * (count > 1)
    band: dict = {"color": color, "linewidth": 0}
    if channel.kind == "level":
        axes.fill_between(time, values, alpha=0.5, **band)
        return
    axes.plot(time, values, color=color, linewidth=0.9, linestyle=":", alpha=0.7)
    axes.plot(time, np.where(known, values, np.nan), color=color, lw=1.4, label="estimated" + whose)
    if not known.all():  # each track's guesses shade its own share of the height
        shade: dict = band | {"color": color if whose else "black", "alpha": 0.07, "zorder": 0}
        shade["transform"] = axes.get_xaxis_transform()
        edges = 1 - n / count, 1 - (n + 1) / count
        axes.fill_between(time, *edges, ~known, label="not trusted" + whose, **shade)
    if (sd := channel.sd) is not None:
        name = "90% interval" if channel.kind == "flesh" else "± 1 SD"
        axes.fill_between(time, values - sd, values + sd, alpha=0.2, label=name + whose, **band)
    if channel.measured is not None:
        name = "sensors, each with its own offset" if plotted.sensors else "measured"
        axes.plot(time, channel.measured, color=style.MEASURED, linewidth=1, label=name)
    if channel.kind == "gap" and (values == 0).any():
        contact, ink = (
            np.where(values == 0, -LANE * (n + 0.7), np.nan),
            color if whose else style.RED,
        )
        axes.plot(time, contact, "s-", color=ink, lw=3, markersize=2, label="contact" + whose)


def _scale_rows(rows: Sequence[tuple[Axes, Channel]]) -> None:
    """Scale and name each row. Flesh points share one scale, so a small movement looks small."""
    reach = max([2, *(0.55 * axes.dataLim.height for axes, x in rows if x.kind == "flesh")])
    for axes, channel in rows:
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
