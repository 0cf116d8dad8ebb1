"""plot: choose and save the natural picture of a file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from codebook_core.errors import InputError, warn
from codebook_core.figures import animation, style
from codebook_core.figures.codebook import codebook_figure
from codebook_core.figures.outline import Pose, outlines_figure
from codebook_core.figures.trajectory import Label, is_known, trajectory_figure
from codebook_core.figures.tuning import tuning_figure
from codebook_core.files.audio import open_recording
from codebook_core.files.results import Result
from codebook_core.files.sources import Source, open_source
from codebook_core.files.trajectories import Trajectory
from codebook_core.files.writing import guarding, open_output, output_format
from codebook_core.pipeline.arguments import opened
from codebook_core.pipeline.exporting import interval_span, labelled_runs
from codebook_core.pipeline.options import PlotOptions
from codebook_core.pipeline.results import Built, Curves, Movement, read_result
from codebook_core.speech.channels import choose_channel
from codebook_core.speech.recording import Recording
from codebook_core.tract.speaker import Speaker
from codebook_core.tract.vowels import VOWELS

FILMS = ("gif", "mp4")
FORMATS = ("png", "svg", "pdf", *FILMS)
MOST_OUTLINES = 12
LABEL_COLUMNS = ("label", "ipa", "vowel", "phone", "name")


def plot(file: Any, **options: Any) -> Figure | None:
    """The natural picture of a path or a result. A film needs an `output`."""
    chosen = PlotOptions().changed(**options)
    outputs, read = [(chosen.output, FORMATS, None)], [file, chosen.audio, chosen.config]
    with guarding(outputs, read), opened(file, "file") as source, style.house_style():
        form = output_format(chosen.output or "-", FORMATS)
        found = read_result(source, "trajectory", "codebook", "tuning", "speaker")
        if isinstance(found, Movement):
            trajectory = _between(found.value, chosen)
            chosen = replace(chosen, audio=chosen.audio or _find_recording(trajectory, source))
            if form in FILMS:
                _animate(trajectory, form, chosen)
                return None
            figure = _trajectory_picture(trajectory, chosen)
        elif form in FILMS or chosen.given("at", "row"):
            raise InputError("that picture needs a trajectory, and this is another kind of file")
        else:
            figure = _other_picture(found, chosen)
        if chosen.title:
            figure.suptitle(chosen.title)
        if chosen.output:
            with open_output(chosen.output) as stream:
                stream.write(style.render(figure, form))
    return figure


def _other_picture(found: Result, options: PlotOptions) -> Figure:
    if isinstance(found, Curves):
        return tuning_figure(found.value)
    if isinstance(found, Built):
        names = found.parameters
        return codebook_figure(
            found.value, *(options.axes or (names[1:3] if found.is_maeda else names[:2]))
        )
    poses = [
        Pose(np.array(VOWELS[vowel]), profile.speaker, f"{name}: /{symbol}/")
        for name, profile in found.value.items()
        for symbol, vowel in (("i", "iy"), ("a", "aa"), ("u", "uw"))
    ]
    return outlines_figure(poses[:MOST_OUTLINES])


def _between(trajectory: Trajectory, options: PlotOptions) -> Trajectory:
    if not len(trajectory):
        raise InputError("it has no rows, so there is nothing to draw")
    if options.start is None and options.end is None:
        return trajectory
    time = trajectory.need("time", "`start` or `end`")
    start, end = (
        -np.inf if options.start is None else options.start,
        np.inf if options.end is None else options.end,
    )
    rows = np.flatnonzero((time >= start) & (time <= end))
    if not len(rows):
        raise InputError(
            "no frame is between `start` and `end`: "
            f"it spans {time.min():.13g} to {time.max():.13g} s"
        )
    return trajectory.take(rows)


def _trajectory_picture(trajectory: Trajectory, options: PlotOptions) -> Figure:
    names = _names(trajectory, options.label_column)
    if options.at is not None:
        time = trajectory.need("time", "`at`")
        row = int(np.nan_to_num(np.abs(time - options.at), nan=np.inf).argmin())
        step = np.median(np.abs(np.diff(time))) if len(time) > 1 else 0
        if not abs(time[row] - options.at) <= max(0.05, step):
            raise InputError(
                f"it has no frame at {options.at:.13g} s; the nearest is at {time[row]:.13g} s"
            )
        return outlines_figure([_pose(trajectory, row, f"{names[row]}  {time[row]:.3f} s".strip())])
    if trajectory.is_track and not options.row and len(trajectory) > 1:
        with _recording(trajectory, options) as (recording, channel):
            return trajectory_figure(trajectory.fields, _labels(trajectory), recording, channel)
    if max(options.row, default=0) > len(trajectory) or len(options.row) > 4 * MOST_OUTLINES:
        raise InputError(f"`row` takes up to {4 * MOST_OUTLINES} of its {len(trajectory)} rows")
    rows = np.array(options.row, int) - 1 if options.row else _one_of_each(trajectory, names)
    return outlines_figure(
        [_pose(trajectory, row, f"{names[row]} (row {row + 1})".strip()) for row in rows]
    )


def _one_of_each(trajectory: Trajectory, names: list[str]) -> np.ndarray:
    """The most typical trusted row of each label, or the first rows."""
    shapes, labels = trajectory.whole_shapes("an outline"), np.array(names)
    by_label = (
        "solution" not in trajectory.fields and len(set(names)) > 1 and len(names) > MOST_OUTLINES
    )
    kinds = list(dict.fromkeys(names)) if by_label else names
    if len(kinds) > MOST_OUTLINES:
        what = "labels" if by_label else "rows"
        warn(f"drawing the first {MOST_OUTLINES} of {len(kinds)} {what}; `row` picks others")
    if not by_label:
        return np.arange(min(len(names), MOST_OUTLINES))
    trusted, typical = is_known(trajectory.fields), []
    for own in (labels == name for name in kinds[:MOST_OUTLINES]):
        rows = np.flatnonzero(own & trusted if (own & trusted).any() else own)
        typical.append(
            rows[((shapes[rows] - np.median(shapes[rows], axis=0)) ** 2).sum(axis=1).argmin()]
        )
    return np.array(typical)


def _names(trajectory: Trajectory, column: str | None) -> list[str]:
    for name in [column] if column else LABEL_COLUMNS:
        if (text := trajectory.text_column(name)) is not None:
            return [style.shorten(label) for label in text.tolist()]
    if column:
        raise InputError(
            f"it has no column '{column}'; its text columns: {', '.join(trajectory.text) or 'none'}"
        )
    return [""] * len(trajectory)


def _pose(trajectory: Trajectory, row: int, title: str) -> Pose:
    fields = trajectory.fields
    speaker = Speaker(*fields["speaker"][row].tolist()) if "speaker" in fields else Speaker()
    shape = trajectory.whole_shapes("an outline")[row]
    velum = float(fields["velum"][row]) if "velum" in fields else 0.0
    return Pose(shape, speaker, title, bool(is_known(fields)[row]), velum)


def _labels(trajectory: Trajectory) -> list[Label]:
    names = _names(trajectory, None)
    return [
        Label(*interval_span(trajectory, run), names[run[0]]) for run in labelled_runs(trajectory)
    ]


def _find_recording(trajectory: Trajectory, file: Source) -> str | None:
    """Where the recording that a trajectory came from now is, unchanged.

    Its name was typed in the present folder or, most likely, in one that holds the trajectory.
    """
    known = trajectory.record.settings.get("recording") or {}
    name, above = Path(str(known.get("name"))), file.path.absolute().parent
    typed = [name, Path(name.name), Path(str(known.get("path")))]
    if "under" in known:  # the output's folders mirror the recording's
        mirrored = (above.parts[depth:] for depth in range(1, len(above.parts) + 1))
        typed += [Path(str(known["under"]), *parts, name) for parts in mirrored]
    for folder, path in product((Path(), above, *above.parents), typed):
        with suppress(OSError):
            is_like = (place := folder / path).stat().st_size == known.get("bytes")
            if is_like and Source("", place).sha256 == known.get("sha256"):
                return str(place)
    return None


@contextmanager
def _recording(
    trajectory: Trajectory, options: PlotOptions
) -> Iterator[tuple[Recording | None, int]]:
    """The recording and its channel, if there is one."""
    known, analysis = (
        trajectory.record.settings.get(key) or {} for key in ("recording", "analysis")
    )
    if not options.audio:
        if known.get("name") not in (None, "standard input"):
            warn(f"{known['name']} has moved or changed: give `audio` to include it")
        yield None, 0
        return
    with open_source(options.audio) as source, open_recording(source) as recording:
        channel = analysis.get("channel", 0)
        is_there = channel in range(1, recording.channels + 1)
        yield recording, channel - 1 if is_there else choose_channel(recording)


def _animate(trajectory: Trajectory, form: str, options: PlotOptions) -> None:
    shapes = trajectory.whole_shapes("an animation")
    if not trajectory.is_track:
        raise InputError(
            "an animation needs one track whose time rises, not tokens or several tracks"
        )
    film = animation.Film(
        shapes,
        trajectory.fields,
        _labels(trajectory),
        _pose(trajectory, 0, "").speaker,
        options.title,
    )
    if form == "gif":
        data = animation.to_gif(film)
    else:
        animation.check_mp4(film)
        with _recording(trajectory, options) as (recording, channel):
            if recording is None:  # then the model speaks for itself
                from codebook_core.pipeline.synthesis import trajectory_to_sound
                from codebook_core.tract.sound import RATE

                recording = Recording.from_array(trajectory_to_sound(trajectory), RATE)
            data = animation.to_mp4(film, recording, channel)
    with open_output(options.output or "-") as file:
        file.write(data)
