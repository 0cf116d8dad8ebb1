"""plot: choose and save the natural picture of a file, or of two."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from codebook_core.arguments import as_source
from codebook_core.errors import InputError, errors_naming, warn
from codebook_core.figures import animation, style
from codebook_core.figures.alignment import Warp, shared_span
from codebook_core.figures.diagnostics import codebook_figure, tuning_figure
from codebook_core.figures.inputs import (
    PlotInput,
    on_sensors_axes,
    sounds_of,
    stretches,
    to_input,
    with_recording,
)
from codebook_core.figures.labels import input_names, pairing_keys
from codebook_core.figures.outline import Pose, outlines_figure, pairs_figure
from codebook_core.figures.plot_data import PlotData, is_known
from codebook_core.figures.trajectory import trajectory_figure
from codebook_core.files.writing import guard_outputs, open_output, output_format, signature
from codebook_core.options import PlotOptions
from codebook_core.pipeline.command import command
from codebook_core.results import (
    CodebookResult,
    CrossValidationResult,
    Media,
    Movement,
    Result,
    read_result,
)
from codebook_core.speech.observations import usual_step
from codebook_core.tract.parameters import PARAMETERS
from codebook_core.tract.vowels import VOWELS
from codebook_core.workers import spare_cores

LONGEST_FILMS = {"gif": 60, "mp4": 900}  # s; a GIF's frames are all held in memory
FILMS = tuple(LONGEST_FILMS)
FORMATS = ("png", "svg", "pdf", *FILMS, "html")
DRAWN = ("trajectory", "codebook", "tuning", "speaker")
MOST_OUTLINES = 12


@command(PlotOptions)
def plot(file: Any, second: Any = None, *, options: PlotOptions) -> Figure | Media:
    """Draw the natural picture of a file or a result, or compare two trajectories.

    Parameters
    ----------
    file : File | Result
        A trajectory, a codebook, cross-validation's curves, or speakers.
    second : File | Movement, optional
        A trajectory to compare it with.
    {options}

    Returns
    -------
    matplotlib.figure.Figure
        For a still picture. A film (.gif, .mp4) or a page (.html) is only written to `output`.

    Examples
    --------
    >>> figure = vt.plot(vt.synth(walk=50), at=0.2)
    """
    is_unused = options.second_audio and second is None
    options.refuse(is_unused, "`second_audio` needs a second input", "second_audio")
    things = {"file": file} | ({} if second is None else {"second": second})
    options.refuse(len(options.name) > len(things), "give `name` once for each input", "name")
    read = [*things.values(), *options.inputs()]
    with guard_outputs([(options.output, FORMATS, None)], read), ExitStack() as stack:
        stack.enter_context(style.house_style())
        stack.enter_context(spare_cores(options.jobs))
        form = output_format(options.output or "-", FORMATS)
        sources = [stack.enter_context(as_source(thing, name)) for name, thing in things.items()]
        if options.reference is None:
            sources = [source.with_columns(options.table.column) for source in sources]
        is_asked = options.given("at", "row", "view") or options.reference is not None
        inputs: list[PlotInput] = []
        for source, name in zip(sources, input_names(sources, options.name), strict=True):
            with errors_naming(source.name):
                found = read_result(source, *DRAWN)
                if isinstance(found, Movement):
                    inputs.append(to_input(found.value, source, name, options, is_first=not inputs))
                elif is_asked or second is not None or form in (*FILMS, "html"):
                    cause = "that picture needs a trajectory, and this is another kind of file"
                    raise InputError(cause)
        with errors_naming(sources[0].name):
            if inputs:
                return _draw_trajectories(inputs, form, options, stack)
            return _save(_other_picture(found, options), form, options)


def _draw_trajectories(
    inputs: list[PlotInput], form: str, options: PlotOptions, stack: ExitStack
) -> Figure | Media:
    if len(inputs) == 1 and options.name and not options.title:  # its name has no other place
        options = replace(options, title=inputs[0].name)
    shown, warps = stretches(inputs, options)
    warp = next(iter(warps.values()), None)
    if form in FILMS:
        return _film(shown, warp, form, options)
    if form == "html":
        from codebook_core.figures.page import make_page  # PyAV is slow to load

        page = make_page(shown, warps, options)
        _write(page.html.encode(errors="replace"), options)
        return page
    if all(given.is_track for given in shown) and not options.given("at", "row"):
        return _save(_over_time(shown, warp, options, stack), form, options)
    options.refuse(options.view, "`view` needs a track over time", "view")
    return _save(_outlines(shown, warp, options), form, options)


def _save(figure: Figure, form: str, options: PlotOptions) -> Figure:
    if options.title:
        figure.suptitle(options.title)
    if options.output:
        _write(style.render(figure, form), options)
    return figure


def _write(data: bytes, options: PlotOptions) -> None:
    with open_output(options.output or "-") as stream:
        stream.write(data)


def _other_picture(found: Result, options: PlotOptions) -> Figure:
    if isinstance(found, CrossValidationResult):
        return tuning_figure(found.value)
    if isinstance(found, CodebookResult):
        names = found.value.parameters
        usual = names[1:3] if names == PARAMETERS else names[:2]
        return codebook_figure(found.value, *(options.axes or usual))
    poses = [
        Pose(np.array(VOWELS[vowel]), profile.speaker, f"{name}: /{symbol}/")
        for name, profile in found.value.items()
        for symbol, vowel in (("i", "iy"), ("a", "aa"), ("u", "uw"))
    ]
    return outlines_figure(poses[:MOST_OUTLINES])


def _over_time(
    inputs: list[PlotInput], warp: Warp | None, options: PlotOptions, stack: ExitStack
) -> Figure:
    view = options.view or ("parameters" if options.reference is None else "mm")
    modelled = view == "mm" or "shapes" in inputs[0].trajectory.fields
    plots = [
        with_recording(x.to_plot_data(options, modelled=modelled), x, options, stack)
        for x in inputs
    ]
    if options.reference is not None and len(plots) == 1 and not options.view:
        return trajectory_figure([on_sensors_axes(plots[0], inputs[0])], "sensors")
    return trajectory_figure(plots, view, warp)


def _outlines(inputs: list[PlotInput], warp: Warp | None, options: PlotOptions) -> Figure:
    for given in inputs:
        given.need("shapes", "an outline")
    plots = [given.to_plot_data(options) for given in inputs]
    first, count = plots[0], len(inputs[0].trajectory)
    if options.at is not None:
        inputs[0].need("time", "`at`")
        rows = [_row_at(first, options.at)]
        titles = [_moment_title(first, rows[0])]
    else:
        if max(options.row, default=0) > count or len(options.row) > 4 * MOST_OUTLINES:
            raise InputError(f"`row` takes up to {4 * MOST_OUTLINES} of its {count} rows")
        rows = [row - 1 for row in options.row] or _one_of_each(first)
        titles = [f"{first.row_names[row]} (row {row + 1})" for row in rows]
    poses = [first.pose(row, title.strip()) for row, title in zip(rows, titles, strict=True)]
    if len(plots) == 1:
        return outlines_figure(poses)
    with errors_naming(inputs[1].source.name):
        partners = [plots[1].pose(_partner(first, row, plots[1], warp)) for row in rows]
    return pairs_figure(poses, partners, [plotted.name for plotted in plots])


def _moment_title(plotted: PlotData, row: int) -> str:
    name, time = plotted.row_names[row], plotted.fields["time"][row]
    label = plotted.label_at(time)
    is_heard = label.heard or (label.is_estimate and name in ("", label.text))
    return f"{label.caption if is_heard else name}  {time:.3f} s"


def _row_at(plotted: PlotData, at: float) -> int:
    time = plotted.fields["time"]
    row = int(np.nan_to_num(np.abs(time - at), nan=np.inf).argmin())
    if not abs(time[row] - at) <= max(0.05, usual_step(time)):
        raise InputError(f"it has no frame at {at:.13g} s; the nearest is at {time[row]:.13g} s")
    return row


def _partner(first: PlotData, row: int, second: PlotData, warp: Warp | None) -> int:
    """The second's row at the same moment, or else for the same token or the same label."""
    if warp:
        return _row_at(second, round(float(warp.to_second(first.fields["time"][row])), 6))
    ours, theirs = (pairing_keys(plotted.row_names) for plotted in (first, second))
    if ours == theirs:
        return row
    if ours[row] not in theirs:
        name = first.row_names[row]
        raise InputError(f"it has no token labelled '{name}': `row` picks others of the first's")
    return _typical(second, second.row_names[theirs.index(ours[row])])


def _one_of_each(plotted: PlotData) -> list[int]:
    """The most typical row of each label, or the first rows."""
    names = plotted.row_names
    labels = list(dict.fromkeys(names))
    by_label = "solution" not in plotted.fields and len(labels) > 1 and len(names) > MOST_OUTLINES
    count, what = (len(labels), "labels") if by_label else (len(names), "rows")
    if count > MOST_OUTLINES:
        warn(f"drawing the first {MOST_OUTLINES} of {count} {what}; `row` picks others")
    if by_label:
        return [_typical(plotted, label) for label in labels[:MOST_OUTLINES]]
    return list(range(min(count, MOST_OUTLINES)))


def _typical(plotted: PlotData, name: str) -> int:
    """The label's row that is nearest its median shape. Rows with evidence are preferred."""
    own, has_evidence = np.array(plotted.row_names) == name, is_known(plotted.fields)
    rows = np.flatnonzero(own & has_evidence if (own & has_evidence).any() else own)
    shapes = plotted.shapes[rows]
    return int(rows[((shapes - np.median(shapes, axis=0)) ** 2).sum(axis=1).argmin()])


def _film(inputs: list[PlotInput], warp: Warp | None, form: str, options: PlotOptions) -> Media:
    for given in inputs:
        given.need("shapes", "an animation")
        if not given.trajectory.is_track or (len(inputs) > 1 and not warp):
            cause = "an animation needs one track whose time rises, not tokens or several tracks"
            raise InputError(cause, given.source.name)
    plots = [given.to_plot_data(options) for given in inputs]
    if (duration := np.ptp(shared_span(plots, warp))) > LONGEST_FILMS[form]:
        limit = f"the limit for {form.upper()} is {LONGEST_FILMS[form]} s"
        raise InputError(f"it lasts {duration:.0f} s, and {limit}: use `start` and `end`")
    if form == "gif":
        _write(animation.to_gif(plots, warp, options.title), options)
        return Media()
    sounds = [next(sounds_of(x, given, options)) for x, given in zip(plots, inputs, strict=True)]
    voices = tuple(plots[n].name for n, (kind, _) in enumerate(sounds) if kind == "recording")
    comment = signature("plot", has_voice=bool(voices))
    _write(animation.to_mp4(plots, warp, options.title, sounds, comment), options)
    return Media(voices)
