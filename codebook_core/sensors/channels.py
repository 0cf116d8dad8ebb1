"""Name a file's channels, find their axes, and say which of a fit's columns each sensor sees.

Labs rotate their data as they please, so a format's usual axes are kept only if the sensors then
lie as in a mouth. Only whole axes are swapped or reversed. The tilt and origin stay the lab's own.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations, product

import numpy as np

from codebook_core.errors import InputError
from codebook_core.sensors.placement import MOST_MISFIT, MOST_TILT, likeness, medians
from codebook_core.tract.parameters import FLESH_POINTS, PARAMETERS
from codebook_core.trajectory import FIELDS, Columns

USUAL_NAMES = {
    "tongue_tip": ("tt", "ttip", "t1"),
    "tongue_body": ("tb", "tbody", "tbo", "tm", "tmid", "tonguemid", "t2"),
    "tongue_dorsum": ("td", "tdorsum", "tdor", "tr", "tback", "tongueback", "tonguerear", "t3"),
    "upper_lip": ("ul", "ulip"),
    "lower_lip": ("ll", "llip"),
    "jaw": ("li", "jw", "lowerincisor", "mni", "mani", "chin"),
}
# Channels that need no word from the user when a flesh point has none.
OTHER_NAMES = re.compile(
    r"""\d+ | .*p\d+ch\d  # numbers and NDI's ports, which only the user ever names
    | (ref|head|nos|nas|bite|bp|occ|pal|upperinc|mastoid|[lr]ear).*|ui|bn|[lr]ma?  # references
    | vel.* | vl? | mnm | manm | t4 | tongueblade  # flesh that we have no point for
    | .*(left|right|lat|corner) | m[lr] | jaw[lr]  # off the midline
    | .*(ori|rot|vel|velocity|acc)  # no positions""",
    re.VERBOSE,
)
NO_CHANNEL = "none"

AXIS_CHANGE_COST = 0.04  # the misfit that each departure from the format's axes must save
SWAP_COST = 0.05  # the same for two sensors being swapped, which is a little less likely
RESTLESS_LIP = 0.06  # and for an upper lip that rises and falls more than the lower lip or jaw
UNITS = {1.0: "mm", 10.0: "cm", 1000.0: "m", 0.1: "0.1 mm", 0.01: "0.01 mm", 0.001: "µm"}

TIP, BODY, LIP = ("tongue_tip",), ("tongue_body", "tongue_dorsum"), ("lower_lip",)
# For each column, the sensors of which any one sees it. The upper lip moves too little to count.
SEEN_BY: dict[str, tuple[str, ...]] = {
    **{f"{name}_{axis}": (name,) for name in FLESH_POINTS for axis in "xy"},
    **dict.fromkeys(("apex", "tip_height", "tip_advance", "tip_curl"), TIP),
    **dict.fromkeys(("tongue_tip_gap", "tongue_tip_place"), TIP),
    **dict.fromkeys(("dorsum_position", "dorsum_shape", "body_height"), BODY),
    **dict.fromkeys(("tongue_body_gap", "tongue_body_place"), BODY),
    **dict.fromkeys(("lip_height", "lip_tuck", "lip_aperture"), LIP),
    "lip_protrusion": ("upper_lip", "lower_lip"),
    "jaw": ("jaw",),
    "larynx_height": (),
}


def name_channels(
    channels: Sequence[str], given: Mapping[str, str], *, required: bool = True
) -> dict[str, str]:
    """Return each flesh point's channel: as `given`, or else by the names that labs use."""
    listed = ", ".join(channels[:24]) or "none"
    chosen: dict[str, str] = {}
    for name, wanted in given.items():
        if _plain(wanted) != NO_CHANNEL:
            found = [channel for channel in channels if _plain(channel) == _plain(wanted)]
            if len(found) != 1:
                raise InputError(f"it has no one channel '{wanted}' for {name}; it has: {listed}")
            if found[0] in chosen.values():
                raise InputError(f"`sensor` gives channel {found[0]} to two flesh points")
            chosen[name] = found[0]
    free = [channel for channel in channels if channel not in chosen.values()]
    usual = dict(USUAL_NAMES)
    if "t4" in map(_plain, channels):  # of four on the tongue, the second is on the blade
        usual |= {"tongue_body": ("t3",), "tongue_dorsum": ("t4",)}
    for name in (name for name in FLESH_POINTS if name not in given):
        found = [channel for channel in free if _plain(channel) == _plain(name)]
        found = found or [channel for channel in free if _plain(channel) in usual[name]]
        if len(found) > 1:
            raise InputError(
                f"channels {found[0]} and {found[1]} could both be {name}: say which with `sensor`"
            )
        if found:
            chosen[name] = found[0]
    lacking = [name for name in FLESH_POINTS if name not in chosen and name not in given]
    unknown = [x for x in free if not is_known_name(x) and not OTHER_NAMES.fullmatch(_plain(x))]
    if chosen and lacking and unknown:
        raise InputError(
            f"no channel is named as {' or '.join(lacking)}, and it is not known what "
            f"{', '.join(unknown[:6])} may be: give `sensor`, such as {lacking[0]}={unknown[0]} "
            f"or {lacking[0]}={NO_CHANNEL}"
        )
    if required and not channels:
        raise InputError(
            "it has no sensors: a table needs columns such as tongue_tip_x and tongue_tip_y"
        )
    if required and not chosen:
        raise InputError(
            f"it does not name its sensors: give `sensor`, such as tongue_tip={channels[0]}, "
            f"for each; its channels: {listed}"
        )
    return chosen


def is_known_name(name: str) -> bool:
    """Whether it is one that labs give to one of our flesh points."""
    return any(_plain(name) in (_plain(ours), *theirs) for ours, theirs in USUAL_NAMES.items())


def _plain(name: str) -> str:
    """Normalise a channel's name, so that Ch7, Sensor 07 and 7 are the same."""
    plain = re.sub(r"[\W_]+", "", name.lower())
    return re.sub(r"^(?:ch|channel|sensor)?0*(?=\d+$)", "", plain)


@dataclass(frozen=True)
class Axes:
    """How a file's coordinates become mm forward and up."""

    columns: tuple[int, int] = (0, 1)  # of the file's x, y and z: those for forward and up
    signs: tuple[int, int] = (1, 1)
    mm: float = 1.0  # in each of the file's units

    def apply(self, positions: np.ndarray) -> np.ndarray:
        return positions[..., list(self.columns)] * np.multiply(self.signs, self.mm)

    def differences(self, usual: "Axes") -> str:
        """Say in words how these axes differ from the `usual` ones, for a warning."""
        ways = zip(("forward", "up"), self._names(), usual._names(), strict=True)
        notes = [f"{way} is {ours}" for way, ours, theirs in ways if ours != theirs]
        if self.mm != usual.mm:
            notes.append(f"its unit is {UNITS[self.mm]}")
        return " and ".join(notes)

    def _names(self) -> list[str]:
        pairs = zip(self.signs, self.columns, strict=True)
        return [("+" if sign > 0 else "-") + "xyz"[column] for sign, column in pairs]


def find_axes(positions: np.ndarray, usual: Axes) -> Axes:
    """Find the axes and unit on which sensors, (n, FLESH_POINTS, 2 or 3), lie as in a mouth.

    The `usual` ones are kept wherever the sensors cannot tell.
    """
    layout = medians(positions)
    known = np.isfinite(layout).all(axis=1)
    if known.sum() < 2:
        return usual
    travel = medians(np.abs(positions - layout))
    movement = (travel[known] ** 2).mean(axis=0)
    variance = layout[known].var(axis=0)
    if variance.sum() <= 2 * movement.sum():  # as when each channel's mean has been taken off
        return usual
    # Sensors lie and move least from side to side. The format's own axes count double.
    extent = (variance + movement) * np.where(np.isin(range(len(variance)), usual.columns), 2, 1)
    plane = np.argsort(extent)[-2:].tolist()
    candidates = [
        Axes((first, second), (x, y), usual.mm)
        for (first, second), (x, y) in product(permutations(plane), product((1, -1), repeat=2))
    ]

    def cost(axes: Axes, order: list[int], most_changes: int = 4) -> float:
        """Of these axes, with the sensors named in this order. Infinite if they make no mouth."""
        turn, misfit = likeness(axes.apply(layout[order]))
        if abs(np.angle(turn)) > MOST_TILT or misfit > MOST_MISFIT:
            return np.inf
        changes = np.not_equal(axes.columns + axes.signs, usual.columns + usual.signs).sum()
        upper_lip, *lower = travel[order[3:], axes.columns[1]]
        is_restless = any(upper_lip > 1.2 * x for x in lower)
        return float(
            misfit + AXIS_CHANGE_COST * min(changes, most_changes) + RESTLESS_LIP * is_restless
        )

    named = list(range(len(layout)))
    axes = min(candidates, key=lambda x: cost(x, named))
    if np.isinf(cost(axes, named)):
        return usual
    # A mouth with its upper lip swapped for the lower lip or the jaw looks upside down. If that is
    # the likelier story, keep the axes on which the swap shows, so that it is refused.
    swaps = [order for order, n in (([0, 1, 2, 4, 3, 5], 4), ([0, 1, 2, 5, 4, 3], 5)) if known[n]]
    if axes != usual and known[3] and swaps:
        rival, order = min(product(candidates, swaps), key=lambda x: cost(x[0], x[1], 1))
        if cost(rival, order, 1) + SWAP_COST < cost(axes, named, 1):
            return rival
    size = abs(likeness(axes.apply(layout))[0])
    mm = min(UNITS, key=lambda unit: abs(np.log(size * unit / usual.mm)))
    # Two sensors may have been glued close together.
    return axes if 0.15 < size < 3 and known.sum() == 2 else replace(axes, mm=mm)


def is_measured(flesh_points: np.ndarray, column: str) -> np.ndarray:
    """For each row of sensors, which are NaN where missing, say if any sees the column."""
    present = np.isfinite(flesh_points.reshape(-1, len(FLESH_POINTS), 2)).any(axis=2)
    return present[:, np.isin(FLESH_POINTS, SEEN_BY.get(column, FLESH_POINTS))].any(axis=1)


def marked(fields: Columns, sensors: np.ndarray) -> Columns:
    """Empty the values that no sensor sees. Shapes stay whole, to be drawn, and get flags."""
    flags = np.column_stack([is_measured(sensors, name) for name in PARAMETERS])
    changed = {"shape_measured": flags.astype(np.uint8)}
    for name in ("flesh_points", "gaps", "places"):
        seen = np.column_stack([is_measured(sensors, x) for x in FIELDS[name].columns])
        changed[name] = np.where(seen, fields[name], np.nan)
    return fields | changed


def marked_as(fields: Columns, original: Columns) -> Columns:
    """Mark recomputed fields as the `original` ones were, if those came from `fit`."""
    sensors = sensors_of_fit(original)
    return fields if sensors is None else marked(fields, sensors)


def sensors_of_fit(fields: Columns) -> np.ndarray | None:
    """Return the flesh points of a result of `fit`, and None for any other result."""
    return fields.get("flesh_points") if "shape_measured" in fields else None
