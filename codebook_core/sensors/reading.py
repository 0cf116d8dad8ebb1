"""Read measured sensors, from an articulograph's own files or from tables.

formats.py gives a file's channels as they were saved. The rest is the same for every format:
naming the channels, finding their axes and units, and dropping samples that no flesh made.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import ceil

import numpy as np

from codebook_core.errors import InputError, warn
from codebook_core.files.sources import Source, read_text
from codebook_core.files.table_cells import looks_numeric
from codebook_core.files.tables import read_table
from codebook_core.sensors.channels import UNITS, Axes, find_axes, name_channels
from codebook_core.sensors.drift import find_slide
from codebook_core.sensors.formats import (
    parsed_rows,
    read_channels,
    read_probe,
    resampled,
    without_codes,
)
from codebook_core.sensors.placement import MOST_MISFIT, as_complex, check_layout, likeness, medians
from codebook_core.sensors.settings import SensorOptions
from codebook_core.speech.observations import FRAME, LONGEST_ROW_STEP, usual_step
from codebook_core.tract.parameters import FLESH_POINTS
from codebook_core.trajectory import FIELDS

# Of one utterance's files, the first of these kinds is preferred. EMU's is known by its tip.
SENSOR_SUFFIXES = (".csv", ".tsv", ".mat", ".pos", ".txy", ".ema", ".est", ".t_tip", ".tt")

PALATE_DISTANCE = 25.0  # mm from the tongue's usual place to its palate
LONGEST_TRACE = 200.0  # mm across any trace
MOST_POINTS = 200  # that are kept of a trace
_HEADER_X = re.compile(r'(?im)(?:^|[\t ,;"])x(?:[_ (\[]+[cm]m\W?)?(?:$|[\t\r ,;"])')  # x, or x (mm)

Traces = dict[str, np.ndarray]
LIP_TRAVEL = 5.0  # mm: the upper lip seldom moves this far unless the head does
STRAYED = 10.0  # mm between a sensor's usual place in one file, and in the speaker's others

FARTHEST = 50.0  # mm from a sensor's median: no flesh moves so far
FASTEST = 1000.0  # mm/s: twice the speed of a tongue tip in a quick release
# How far the distance between two sensors can depart from its median: mm, plus a share of it.
# The tongue's surface stretches by up to half, and its tip and the lips are tied to the jaw.
TETHERS = {
    ("tongue_tip", "tongue_body"): (3, 0.5),
    ("tongue_body", "tongue_dorsum"): (3, 0.5),
    ("tongue_tip", "tongue_dorsum"): (3, 0.5),
    ("tongue_tip", "jaw"): (25, 0),
    ("lower_lip", "jaw"): (15, 0),
    ("upper_lip", "lower_lip"): (25, 0),
}
# A sensor that still holds cannot stand still while the flesh that carries it moves.
CARRIERS = {
    "tongue_tip": "tongue_body",
    "tongue_body": "tongue_dorsum",
    "tongue_dorsum": "tongue_body",
    "lower_lip": "jaw",
}
STILL, MOVING = 0.5, 4.0  # mm from where a sensor ends: within its noise, and a clear movement
SPEED_SPAN = 0.01  # s: over less than this, noise looks like speed
FALL = 0.05  # s that a sensor takes to get out of reach
BEGINNING = 0.25  # s at the start of a file, when its sensors are likeliest to be on


@dataclass(frozen=True)
class Sensors:
    time: np.ndarray | None  # (n,), s; None for tokens
    points: np.ndarray  # (n, FLESH_POINTS, 2): mm, +x forward and +y up, NaN where not measured
    axes: Axes = field(default_factory=Axes)  # how they were taken from the file's
    others: dict[str, np.ndarray] = field(default_factory=dict)  # numbers that were asked for
    text: dict[str, np.ndarray] = field(default_factory=dict)  # tokens' labels and other columns

    def columns(self) -> dict[str, np.ndarray]:
        """Return the time, the coordinates that have any measurement, and the `others`."""
        pairs = zip(FIELDS["flesh_points"].columns, self.points.reshape(-1, 12).T, strict=True)
        measured = {name: x for name, x in pairs if np.isfinite(x).any()}
        return ({} if self.time is None else {"time": self.time}) | measured | self.others


def read_sensors(source: Source, options: SensorOptions, also: Sequence[str] = ()) -> Sensors:
    """Read a file's sensors, in mm on our axes. `also` names a table's other columns to keep."""
    saved, given = read_channels(source, also, options.sensor_rate), options.sensor or {}
    chosen = name_channels(list(saved.positions), given, required=not also or saved.is_native)
    if not chosen:
        rows = len(next(iter(saved.others.values()), () if saved.time is None else saved.time))
        return Sensors(saved.time, np.full((rows, 6, 2), np.nan), others=saved.others)
    first = saved.positions[next(iter(chosen.values()))]
    raw = np.full((len(first), len(FLESH_POINTS), first.shape[1]), np.nan)
    for name, channel in chosen.items():
        raw[:, FLESH_POINTS.index(name)] = without_codes(saved.positions[channel])
    if np.isnan(raw).all():
        raise InputError("none of its sensors has a measurement")
    axes = find_axes(raw, saved.axes)
    if changes := axes.differences(saved.axes):
        warn(f"{source.name}: by where its sensors lie, {changes}")
    points, came_off = without_strays(saved.time, axes.apply(raw))
    for name, (time, cause) in came_off.items():
        warn(
            f"{source.name}: its {name} sensor seems to have come off at {time:.2f} s, since "
            f"{cause}: it counts as not measured from then on"
        )
    for name, channel in chosen.items():
        is_empty = np.isnan(points[:, FLESH_POINTS.index(name)]).all()
        if name in given and is_empty and name not in came_off:
            raise InputError(f"channel {channel}, given for {name}, has no measurement")
    return Sensors(saved.time, points, axes, saved.others, saved.text)


def read_trace(source: Source) -> np.ndarray:
    """Read a trace of the palate, (points, 2 or 3), on the axes that it was saved with.

    It may be a probe's channel in an articulograph's file, columns x, y and z, or bare rows.
    """
    if (probe := read_probe(source)) is not None:
        points = probe
    elif _HEADER_X.search(text := read_text(source)):
        table = read_table(source, ("x", "x_mm", "x_cm"))
        names = [a + unit for a in "xyz" for unit in ("", "_mm", "_cm") if table.header(a + unit)]
        points = np.transpose([table.numbers(name) for name in names])
    else:
        points = _bare_rows(text)
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise InputError("a trace needs a row of 2 or 3 coordinates for each point")
    if len(points := points[(np.abs(points) < 1e6).all(axis=1)]) < 2:
        raise InputError("a trace needs at least two points")
    return points[:: ceil(len(points) / MOST_POINTS)]


def _bare_rows(text: str) -> np.ndarray:
    """Read rows of numbers. Comments are passed over, and so is any heading above the first row."""
    rows: dict[int, list[str]] = {}
    for number, line in enumerate(text.replace('"', "").splitlines(), 1):
        has_other_separator = re.search(r"\d[;\s]+[-+\d]", line)  # then a comma may be decimal
        cells = re.findall(r"[^;\s]+" if has_other_separator else r"[^,\s]+", line)
        if cells and cells[0][0] != "#" and (rows or looks_numeric(cells[0])):
            rows[number] = cells
    return parsed_rows(rows, len(next(iter(rows.values()), "xy")))


def place_traces(traces: dict[str, np.ndarray], sensors: Sensors) -> np.ndarray:
    """Put traces on the sensors' axes, as (points, 2) in mm.

    The longest trace is taken for the palate, and decides the axes of all. A lab has often
    converted its table of sensors and not its traces, so their direction and unit are checked.
    """
    name, palate = max(traces.items(), key=lambda pair: len(pair[1]))
    if len({trace.shape[1] for trace in traces.values()}) > 1:
        raise InputError("the traces must all have the same axes", name)
    usual = sensors.axes
    if palate.shape[1] == 2:
        usual = replace(usual, columns=(0, 1) if usual.columns[0] < usual.columns[1] else (1, 0))
    elif max(usual.columns) < 2 and np.ptp(palate[:, 1]) < np.ptp(palate[:, 2]):
        usual = replace(usual, columns=(0, 2))
    tongue = medians(sensors.points[:, :3])
    tongue = tongue[np.isfinite(tongue).all(axis=1)]

    def distance(axes: Axes) -> float:
        """From the tongue's sensors to the trace, if it could be their palate on these axes."""
        points = axes.apply(palate)
        apart = np.linalg.norm(points[:, None] - tongue, axis=2)
        rise = (points[apart.argmin(axis=0)] - tongue)[:, 1].mean()
        is_palate = 10 < np.ptp(points, axis=0).max() < LONGEST_TRACE and rise > -2
        return float(apart.min(axis=0).mean()) if is_palate else np.inf

    axes = usual
    if distance(usual) > PALATE_DISTANCE / 2:
        others = [
            replace(usual, signs=(x, usual.signs[1]), mm=mm) for x, mm in product((1, -1), UNITS)
        ]
        axes = min([usual, *others], key=distance)
    if distance(axes) > PALATE_DISTANCE:
        raise InputError(
            "the trace does not lie above the tongue: is it in other coordinates?", name
        )
    if changes := axes.differences(usual):
        warn(f"{name}: to lie above the tongue, {changes}")
    return np.vstack([axes.apply(trace) for trace in traces.values()])


def points_at(sensors: Sensors, times: np.ndarray) -> np.ndarray:
    """Interpolate the sensors: (times, FLESH_POINTS, 2), NaN in dropouts and beyond the ends."""
    assert sensors.time is not None
    return resampled(sensors.time, sensors.points, times)


def read_frames(source: Source, options: SensorOptions) -> Sensors:
    """Read sensors for fitting: at most one frame every 10 ms, and laid out as in a mouth."""
    sensors = read_sensors(source, options)
    if (time := sensors.time) is not None and len(time) > 1:
        if (step := usual_step(time)) > LONGEST_ROW_STEP:
            raise InputError(
                f"its rows are about {step:g} s apart: name the column time_ms if it is in "
                "milliseconds, or leave it out if each row is one token"
            )
        if step < 0.9 * FRAME:
            steps = np.unique(np.floor((time - time[0]) / FRAME + 1e-6))
            time = np.minimum(time[0] + FRAME * steps, time[-1])
        sensors = Sensors(time, points_at(sensors, time), sensors.axes)
    check_layout(sensors.points)
    return sensors


def check_still(name: str, points: np.ndarray, usual: np.ndarray | None = None) -> None:
    """Warn of a head that moves, or of sensors that are not where the speaker's `usual` are."""
    layout = medians(points)
    lip = np.linalg.norm(points - layout, axis=2)[:, FLESH_POINTS.index("upper_lip")]
    if medians(lip[:, None])[0] > LIP_TRAVEL:
        warn(f"{name}: its upper lip moves far: has the head's own movement been taken out?")
    if usual is None:
        return
    away = np.nan_to_num(np.linalg.norm(layout - usual, axis=1))
    if away.max() > STRAYED:
        warn(
            f"{name}: its {FLESH_POINTS[away.argmax()]} lies {away.max():.0f} mm from its place "
            "in the speaker's other files: was it glued again, or is this another speaker?"
        )


def without_strays(
    time: np.ndarray | None, points: np.ndarray
) -> tuple[np.ndarray, dict[str, tuple[float, str]]]:
    """Replace by NaN the samples that lie where flesh could not be.

    Also returns each sensor that came off, with the time in s and the reason.
    """
    away = np.abs(points - medians(points))
    is_far = (away > np.fmax(FARTHEST, 10 * medians(away))).any(axis=2)
    near = np.where(is_far[..., None], np.nan, points)
    if time is None or len(time) < 2 or not (np.diff(time) > 0).all():
        return near, {}  # tokens may be several speakers'
    usual, first = medians(points), medians(points[time < time[0] + BEGINNING])
    if _overstretched(first[None], usual).any() and likeness(first)[1] < likeness(usual)[1]:
        usual = first  # a sensor was off for most of the file
    elif likeness(usual)[1] > MOST_MISFIT:
        return near, {}  # distances mean nothing, as when each channel's mean has been taken off
    slide = find_slide(time, near)
    is_stray, came_off = _overstretched(points, usual, slide[0] if slide else None), {}
    kept = np.where(is_stray[..., None], np.nan, near)
    for n, name in enumerate(FLESH_POINTS):
        known = np.isfinite(points[:, n]).all(axis=1)
        own, paths = time[known], as_complex(points[known])
        lost = min(
            _lasting_stray(own, is_stray[known, n]),
            _lasting_leap(own, paths[:, n], np.delete(paths, n, axis=1)),
            _lasting_stillness(own, paths, name),
        )
        if np.isfinite(lost):
            kept[time > lost - FALL, n], came_off[name] = np.nan, (lost, "flesh cannot move so")
    while slide := find_slide(time, kept):
        n, start = slide
        kept[time >= start, n] = np.nan
        came_off[FLESH_POINTS[n]] = start, "it slides against the other sensors"
    return kept, came_off


def _overstretched(points: np.ndarray, usual: np.ndarray, sliding: int | None = None) -> np.ndarray:
    """Mark the sensor to blame in each pair that is too far apart, as (n, FLESH_POINTS).

    That is the `sliding` one, or else the one that is further from its `usual` place.
    """
    ours, places = as_complex(points), as_complex(usual)
    is_stray = np.zeros(ours.shape, bool)
    for names, (mm, share) in TETHERS.items():
        a, b = map(FLESH_POINTS.index, names)
        length = abs(places[a] - places[b])
        is_broken = abs(abs(ours[:, a] - ours[:, b]) - length) > mm + share * length
        blamed = np.where(abs(ours[:, a] - places[a]) > abs(ours[:, b] - places[b]), a, b)
        is_stray[is_broken, sliding if sliding in (a, b) else blamed[is_broken]] = True
    return is_stray


def _lasting_stray(time: np.ndarray, is_stray: np.ndarray) -> float:
    """Return the time of the first stray sample after which most stray, or infinity."""
    share_of_rest = is_stray[::-1].cumsum()[::-1] / np.arange(len(time), 0, -1)
    return float(time[is_stray & (share_of_rest > 0.5)].min(initial=np.inf))


def _lasting_stillness(time: np.ndarray, paths: np.ndarray, name: str) -> float:
    """Return when a sensor stops for good while its carrier moves on, or infinity."""
    if name not in CARRIERS or not len(time):
        return np.inf
    own, carrier = abs(paths - paths[-1]).T[[FLESH_POINTS.index(x) for x in (name, CARRIERS[name])]]
    since = time[own > STILL].max(initial=-np.inf)
    is_left_behind = (own > MOVING).any() and (carrier[time > since] > MOVING).any()
    return float(since) if is_left_behind and time[-1] - since > 2 * BEGINNING else np.inf


def _lasting_leap(time: np.ndarray, path: np.ndarray, others: np.ndarray) -> float:
    """Return when a sensor leaps too fast for flesh and does not come back, or infinity.

    A leap that the `others` share is a join between recordings, or a slip of the head's reference.
    """
    start = np.arange(len(time))
    end = np.minimum(np.searchsorted(time, time + 0.99 * SPEED_SPAN), len(time) - 1)
    shared = np.fmax.reduce(abs(others[end] - others), axis=1, initial=0)
    is_leap = abs(path[end] - path) > np.maximum(FASTEST * (time[end] - time), 2 * shared)
    is_leap &= time > time[:1] + BEGINNING  # or else it may be the first samples that are wrong
    start, end, sums = start[is_leap], end[is_leap], path.cumsum()
    before, after = sums[start] / (start + 1), (path.sum() - sums[end - 1]) / (len(time) - end)
    lasting_share = ((after - before) / (path[end] - path[start])).real
    return float(time[end[lasting_share > 0.5]].min(initial=np.inf))
