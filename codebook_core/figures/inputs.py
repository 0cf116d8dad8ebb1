"""Trajectories made ready to draw: cut to a time range, named, with their sound and sensors."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from codebook_core.arguments import opened, read_traces
from codebook_core.errors import InputError, errors_naming, warn
from codebook_core.figures.alignment import DOUBT, Warp, alignments
from codebook_core.figures.labels import row_names, shorten, track_tiers
from codebook_core.figures.outline import OWN_OFFSETS
from codebook_core.figures.plot_data import PlotData, Sound
from codebook_core.files.origins import (
    find_recording,
    open_shown,
    protect_origins,
    with_table_provenance,
)
from codebook_core.files.sources import Source, is_path
from codebook_core.options import LONGEST_VIEW, PlotOptions
from codebook_core.sensors import reading
from codebook_core.sensors.channels import marked_as
from codebook_core.sensors.fit import locate
from codebook_core.sensors.placement import Placement
from codebook_core.sensors.reading import Sensors, read_sensors
from codebook_core.sensors.scores import check_reference
from codebook_core.sensors.settings import SensorOptions
from codebook_core.speech.observations import usual_step
from codebook_core.synthesis import acoustics, anatomy, by_speaker, merge, trajectory_to_sound
from codebook_core.tract.parameters import SOUND_RATE
from codebook_core.trajectory import RecordingFile, Trajectory


@dataclass(frozen=True)
class PlotInput:
    """A trajectory that is to be drawn, and where it and its recording came from."""

    name: str  # in the picture, which shows no folders
    source: Source
    trajectory: Trajectory
    audio: str | Source | None
    audio_option: str  # the option that names its recording, for messages
    sensors: str  # the caption of any sensors that are drawn in its head

    @property
    def is_track(self) -> bool:
        return self.trajectory.is_track and len(self.trajectory) > 1

    @property
    def is_fitted(self) -> bool:
        """Whether it follows sensors, and no sound."""
        has_sound = self.trajectory.fields.keys() & {"observed", "cepstrum_observed"}
        return bool(self.trajectory.metadata.placement) and not has_sound

    @property
    def duration(self) -> float:
        return float(np.ptp(self.trajectory.fields["time"]))

    def need(self, field: str, purpose: str) -> np.ndarray:
        with errors_naming(self.source.name):
            return self.trajectory.need(field, purpose)

    def between(self, start: float | None, end: float | None) -> "PlotInput":
        """The same input with only the frames from `start` to `end`, in s."""
        if start is None and end is None:
            return self
        time = self.need("time", "`start` or `end`")
        after, before = -np.inf if start is None else start, np.inf if end is None else end
        rows = np.flatnonzero((time >= after) & (time <= before))
        if not len(rows):
            span = f"it spans {time.min():.13g} to {time.max():.13g} s"
            raise InputError(f"no frame is between `start` and `end`: {span}", self.source.name)
        return replace(self, trajectory=self.trajectory.take(rows))

    def refuse_long(self, purpose: str) -> None:
        if self.duration > LONGEST_VIEW:
            cause = (
                f"it lasts {self.duration:.1f} s, and the limit for {purpose} is {LONGEST_VIEW} s"
            )
            raise InputError(f"{cause}: use `start` and `end`", self.source.name)

    def to_plot_data(self, options: PlotOptions, *, modelled: bool = False) -> PlotData:
        """Name its rows and find its tiers. `modelled` adds all that follows from its shapes."""
        trajectory, column = self.trajectory, options.label_column
        with errors_naming(self.source.name):
            fields = _modelled(trajectory) if modelled else trajectory.fields
            names = row_names(trajectory, column)
            labels, words = track_tiers(trajectory, names, column) if self.is_track else ([], [])
        return PlotData(self.name, fields, names, labels, words, self.sensors)


def to_input(
    trajectory: Trajectory, source: Source, name: str, options: PlotOptions, *, is_first: bool
) -> PlotInput:
    """Give a trajectory its provenance, its recording, and the sensors to draw in its head."""
    if not len(trajectory):
        raise InputError("it has no rows, so there is nothing to draw")
    protect_origins([options.output], trajectory, source)
    trajectory = with_table_provenance(trajectory, source)
    reference = options.reference if is_first else None
    marks = sensors_in_head(trajectory, reference, options.sensors, options.table.column)
    audio_option = "audio" if is_first else "second_audio"
    whose = f" of {shorten(Path(str(reference)).name)}" if is_path(reference) else ""
    sensors = "" if reference is None else f"sensors{whose},\n{OWN_OFFSETS}"
    audio = getattr(options, audio_option)
    return PlotInput(name, source, trajectory.plus(marks), audio, audio_option, sensors)


def stretches(
    inputs: list[PlotInput], options: PlotOptions
) -> tuple[list[PlotInput], dict[str, Warp]]:
    """Cut the inputs to `start` and `end`, and align two tracks.

    Parameters
    ----------
    inputs : list of PlotInput
        One, or two to compare.
    options : PlotOptions

    Returns
    -------
    inputs : list of PlotInput
        The second has the stretch that matches the first's.
    warps : dict of Warp
        The ways in which two tracks can be aligned, with the chosen one first. Otherwise empty.
    """
    if len(inputs) == 1 or not any(given.is_track for given in inputs):
        options.refuse(options.align, "`align` needs two tracks", "align")
        return [given.between(options.start, options.end) for given in inputs], {}
    wholes = []
    for given in inputs:
        # Tracks are aligned whole where they can be, since one time is not one word in both.
        if given.is_track and given.duration > LONGEST_VIEW:
            given = given.between(options.start, options.end)
        if not given.is_track:
            raise InputError("it is not one track, and the other input is", given.source.name)
        given.refuse_long("a comparison")
        wholes.append(given)
    warps = alignments(*(given.to_plot_data(options, modelled=True) for given in wholes))
    if options.align and options.align not in warps:
        cause = "the two share fewer than half their labels, and estimates do not count"
        raise InputError(f"{cause}: leave out `align`")
    align = options.align
    # Sensors have no sound to align by, and an estimate beside them is most likely of their own.
    if not align and "labels" not in warps and sum(x.is_fitted for x in wholes) == 1:
        align = "time"
    warps = dict(sorted(warps.items(), key=lambda item: item[0] != align))
    first, second = wholes[0].between(options.start, options.end), wholes[1]
    chosen, warp = next(iter(warps.items()))
    if warp.is_doubtful:
        warn(f"{first.name} and {second.name} {DOUBT}")
    if options.given("start", "end"):
        warps = {chosen: warp}  # another would need sound that this one never shows
        step = usual_step(second.trajectory.fields["time"])
        ends = ((options.start, -step), (options.end, step))
        second = second.between(*(x if x is None else warp.to_second(x) + by for x, by in ends))
    return [first, second], warps


def with_recording(
    plotted: PlotData, given: PlotInput, options: PlotOptions, stack: ExitStack
) -> PlotData:
    """Add the recording, if there is one and it is wanted. It stays open as long as `stack`."""
    if options.no_recording:
        return plotted
    known = given.trajectory.metadata.recording
    if not (audio := given.audio or find_recording(known, given.source)):
        if known.is_file:
            warn(f"{known.name} has moved or changed: give `{given.audio_option}` to include it")
        return plotted
    return replace(plotted, recording=stack.enter_context(open_shown(audio, given.trajectory)))


def _modelled(trajectory: Trajectory) -> dict[str, np.ndarray]:
    """The fields, with gaps and flesh points worked out anew: a table's may predate an edit."""
    shapes, parts = trajectory.whole_shapes("this picture"), []
    for rows, speaker in by_speaker(trajectory):
        formants = {} if "formants" in trajectory.fields else acoustics(shapes[rows], speaker)
        parts.append((rows, anatomy(shapes[rows], speaker) | formants))
    fields = trajectory.fields | merge(parts)
    if "estimated" in fields:  # where this speaker's sensors were glued
        fields["flesh_points"] = fields["estimated"].reshape(len(shapes), -1)
    return marked_as(fields, trajectory.fields)


def sensors_in_head(
    trajectory: Trajectory,
    reference: Any = None,
    options: SensorOptions | None = None,
    columns: tuple[str, ...] = (),
) -> dict[str, np.ndarray]:
    """Place estimated and measured sensors in the model's head.

    A trajectory from `fit` or a calibrated speaker knows where its head is. For any other, the head
    is placed by the reference itself.

    Parameters
    ----------
    trajectory : Trajectory
    reference : File or table, optional
        Measured sensors.
    options : SensorOptions, optional
    columns : tuple of str
        Other names for the reference's columns.

    Returns
    -------
    dict of ndarray
        For each row, the points of `outline.MARKS`, and `as_read`: the measurements on their own
        axes. It is empty if there is no `reference`, and the flesh points are the model's own.
    """
    stored, options = trajectory.metadata.placement, options or SensorOptions()
    placement = Placement.from_settings(stored) if stored else None
    if reference is None and (placement is None or "shapes" not in trajectory.fields):
        return {}
    shapes, trace = trajectory.whole_shapes("`reference`"), None
    measured = np.full((len(shapes), 6, 2), np.nan)
    if reference is not None:
        traces = read_traces(options.palate)
        with opened(reference, "reference") as source:
            sensors = read_sensors(source.with_columns(columns), options)
            measured = _at_rows(sensors, trajectory)
            check_reference(source, sensors, trajectory)
            trace = reading.place_traces(traces, sensors) if traces else None
            speaker = next(by_speaker(trajectory))[1]
            placement = placement or locate([sensors], traces, options, speaker)
    assert placement
    own = trajectory.fields.get("flesh_points") if stored else None
    estimated = placement.sensors_of(shapes) if own is None else own.reshape(measured.shape)
    trace = np.empty((0, 2)) if trace is None else placement.trace_to_head(trace)
    return {
        "estimated": placement.to_head(estimated),
        "measured": placement.to_head(measured),
        "trace": np.broadcast_to(trace, (len(measured), *trace.shape)),
        "as_read": measured,
    }


def _at_rows(sensors: Sensors, trajectory: Trajectory) -> np.ndarray:
    """The sensors at each row, (rows, FLESH_POINTS, 2), with NaN where none was measured."""
    points = sensors.points
    if sensors.time is not None and trajectory.is_track:
        points = reading.points_at(sensors, trajectory.fields["time"])
    elif len(points) != len(trajectory):
        raise InputError(
            f"it has {len(points)} rows and the estimate has {len(trajectory)}: "
            "without rising times in both, they are paired row by row"
        )
    if np.isnan(points).all():
        raise InputError("none of its samples falls on the estimate's frames")
    return points


def on_sensors_axes(plotted: PlotData, given: PlotInput) -> PlotData:
    """Set the flesh points as they were saved beside the sensors as they were read.

    Unless the trajectory is on those axes, each sensor is moved to its estimate's mean.
    """
    fields = plotted.fields | given.trajectory.fields
    measured = np.ma.masked_invalid(fields["as_read"].reshape(fields["flesh_points"].shape))
    if not measured.count():
        raise InputError("`reference` has no measurement between `start` and `end`")
    if given.trajectory.metadata.placement:
        plotted = replace(plotted, sensors="")
    else:
        measured += (fields["flesh_points"] - measured).mean(axis=0)
    interval = fields.get("flesh_margins", np.nan * measured.data)
    both = {"measured": measured.filled(np.nan), "flesh_interval": interval}
    return replace(plotted, fields=fields | both)


def sounds_of(
    plotted: PlotData, given: PlotInput, options: PlotOptions
) -> Iterator[tuple[str, Sound]]:
    """Yield an input's recording, if there is one and it is wanted, and then its resynthesis.

    Both run from the first frame to the last, so a file holds no more of a voice than it shows.
    """
    with ExitStack() as stack:
        if recording := with_recording(plotted, given, options, stack).recording:
            rate = recording.rate
            first, last = (int(np.clip(t * rate, 0, recording.samples)) for t in plotted.span)
            if first < last:
                yield (
                    "recording",
                    Sound(recording.read(first, last)[:, 0], round(rate), first / rate),
                )
            else:
                cause = f"the recording of {plotted.name} has no sound at its frames' times"
                warn(f"{cause}, so it is left out")
    time = given.trajectory.fields["time"]
    early = given.trajectory.plus({"time": time - time[0]}).with_metadata(recording=RecordingFile())
    yield "resynthesis", Sound(trajectory_to_sound(early), SOUND_RATE, float(time[0]))
