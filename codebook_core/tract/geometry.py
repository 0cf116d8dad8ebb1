"""Shapes to the midsagittal outline and the area function.

Shapes are (n, 7) throughout, or (n, 12) with the additions.

Maeda's figures and their credit are in maeda.json. The additions' are ours, from textbook sections.
Grid lines count from 0 above the larynx: 12 is at the uvula, 15 and 16 where the soft palate meets
the hard, 22 and 23 on the alveolar ridge, and 24 at the edge of the upper incisors.
"""

import json
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from numbers import Integral
from typing import Any

import numpy as np

from codebook_core.errors import OptionError
from codebook_core.kernels import LANES, blocks_to_rows, inline, kernel, paste, rows_to_blocks
from codebook_core.tract.parameters import ADDITIONS, ALL_PARAMETERS, DIMENSIONS, MIN_AREA
from codebook_core.tract.speaker import REFERENCE, SECTIONS, Speaker

_FIGURES = json.loads(files(__package__).joinpath("maeda.json").read_text("utf-8"))

UPPER_LIP = np.array(_FIGURES["upper_lip_cm"], np.float32)
UPPER_LIP[1] += _FIGURES["incisor_to_lip_cm"]
SIZE_CORRECTION = np.float32(_FIGURES["size_correction"])

# A section's area is ALPHA * width ** BETA.
ALPHA = 1.4 * np.array(_FIGURES["section_alpha"], np.float32)
BETA = np.array(_FIGURES["section_beta"], np.float32)

MM = 10 * float(SIZE_CORRECTION)  # reported mm in each of Maeda's cm

# How far one unit moves the tongue toward the wall, in mm, on each line from the first one given.
_TONGUE_MM = {
    "tip_height": (19, [0.4, 1.0, 1.95, 2.8, 3.0, 2.5]),
    "tip_advance": (19, [-0.2, -0.6, -1.1, -1.0, 0.2, 2.4]),
    "tip_curl": (15, [-0.2, -0.5, -0.7, -0.4, 0.9, 3.0, 2.0, -0.8, -1.8, -1.8]),
    "body_height": (11, [0.15, 0.5, 1.05, 1.8, 2.7, 3.0, 2.7, 2.1, 1.4, 0.7, 0.2]),
}

# The lower lip heads straight for the incisors' edge, and is there once it has moved by the lips'
# height and TUCK_SLACK. All in Maeda's cm.
TUCK = ALL_PARAMETERS.index("lip_tuck")
TUCK_STEP = np.float32(3.0 / MM)  # for each unit
TUCK_SLACK = np.float32(1.0 / MM)
TUCKED_OPENING = np.float32(4.0 / MM)  # the most that is left between the lips
TUCKED_RETREAT = np.float32(0.6)  # the share of its protrusion that the lower lip loses

# Maeda's sections average two lines, so contact on one would leak. With an addition in use, a
# section is no wider than this many times its narrower end, which leaves vowels as they were.
WIDEST_PER_GAP = np.float32(2.0)

f32 = np.float32
POINTS = 29
TO_MM = MM * np.array([-1, 1])  # from Maeda's cm and axes
INNER_X, INNER_Y, OUTER_X, OUTER_Y = range(4)
# Rows of a block's lips. The airway's height is INNER_HEIGHT at the teeth, and HEIGHT outside.
LIP_ROWS = 4
PROTRUSION, HEIGHT, WIDTH, INNER_HEIGHT = range(LIP_ROWS)
TRACT_SECTIONS = 27  # the last two of the 29 sections are the halves of the lip tube
LIP_AREA = f32(SIZE_CORRECTION**2 * np.pi / 4)  # times height and width

LARYNX_SHARE = 0.17  # of the tract's length: a tube that is narrow in every vowel
# In cm and cm². The constriction is the narrowest section above the larynx, placed by its middle.
MEASURES = ("length", "min_area", "constriction_place", "constriction_area")


def _affine_table(variables: list[dict], parameters: list[int]) -> np.ndarray:
    """(variables, 8): each variable's gradient along the seven parameters, then its mean."""
    rows = np.zeros((len(variables), DIMENSIONS + 1), np.float32)
    for row, variable in zip(rows, variables, strict=True):
        row[parameters] = variable["sd_cm"] * np.array(variable["loadings"])
        row[-1] = variable["mean_cm"]
    return rows


def _per_line(name: str) -> np.ndarray:
    return np.array([line[name] for line in _FIGURES["tongue"]], np.float32)


TONGUE = _affine_table(_FIGURES["tongue"], [0, 1, 2, 3])  # distance along each of 25 grid lines
LIPS = _affine_table(_FIGURES["lips"], [0, 4, 5])  # protrusion, height, width
LARYNX = _affine_table(_FIGURES["larynx"], [0, 6])  # front x, front y, back x, back y

WALL = _per_line("wall_cm")
GRID_ORIGINS = _per_line("origin_cm")
_ANGLES = np.radians(_per_line("degrees"))
GRID_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


TONGUE_ADDITIONS = np.zeros((len(WALL), len(ADDITIONS)), np.float32)  # cm along each line
for _name, (_first, _moves) in _TONGUE_MM.items():
    TONGUE_ADDITIONS[_first : _first + len(_moves), ADDITIONS.index(_name)] = np.divide(_moves, MM)

INCISOR_EDGE = (GRID_ORIGINS[-1] + GRID_DIRECTIONS[-1] * WALL[-1]).astype(np.float32)


@dataclass(frozen=True)
class Outline:
    """Contours from the glottis to the lips: (n, 29, 2) in mm, +x forward and +y up."""

    inner: np.ndarray
    outer: np.ndarray


@dataclass(frozen=True)
class Tubes:
    """Area functions from the glottis: (n, sections), in cm² and cm."""

    areas: np.ndarray
    lengths: np.ndarray

    def measures(self) -> dict[str, np.ndarray]:
        """Each tube's length, least area, and constriction's place and area: see MEASURES."""
        blocks = rows_to_blocks(self.areas), rows_to_blocks(self.lengths)
        return measure_tube_blocks(*blocks, len(self.areas))


def shapes_to_outline(shapes: np.ndarray, speaker: Speaker = REFERENCE) -> Outline:
    """Trace the midsagittal outline of each shape.

    Parameters
    ----------
    shapes : ndarray
        (n, 7) in Maeda's standard deviations, or (n, 12) with the additions.
    speaker : Speaker
        The lengths of the pharynx and the mouth. By default, those of Maeda's speaker.

    Returns
    -------
    Outline
        The `inner` and `outer` contours from the glottis to the lips, each (n, 29, 2) in mm.
    """
    points = blocks_to_rows(outline_blocks(shape_blocks(checked_shapes(shapes))), len(shapes))
    inner, outer = (points[:, first : first + 2].swapaxes(1, 2) * TO_MM for first in (0, 2))
    return Outline(speaker.place(inner), speaker.place(outer))


def shapes_to_tubes(shapes: np.ndarray, speaker: Speaker = REFERENCE) -> Tubes:
    """Compute the area function of each shape.

    Parameters
    ----------
    shapes : ndarray
        (n, 7) in Maeda's standard deviations, or (n, 12) with the additions.
    speaker : Speaker
        The lengths of the pharynx and the mouth. By default, those of Maeda's speaker.

    Returns
    -------
    Tubes
        The sections' `areas` in cm² and `lengths` in cm, each (n, 29), from the glottis.
    """
    tubes = tube_blocks(shape_blocks(checked_shapes(shapes)), speaker.section_scales(), 0.0)
    return Tubes(*(blocks_to_rows(x, len(shapes)) for x in tubes))


def shape_blocks(shapes: np.ndarray) -> np.ndarray:
    """Shapes as SIMD blocks. Additions that are all 0 are left out, which is quicker."""
    return rows_to_blocks(shapes if shapes[:, DIMENSIONS:].any() else shapes[:, :DIMENSIONS])


def clearance(shapes: np.ndarray, min_area: float = MIN_AREA) -> np.ndarray:
    """(n, 2): the narrowest width at the tongue and at the lips, over the least allowed."""
    return blocks_to_rows(
        block_clearance(shape_blocks(checked_shapes(shapes)), min_area), len(shapes)
    )


def block_clearance(blocks: np.ndarray, min_area: float) -> np.ndarray:
    return _clearance(blocks, _inverse_least_widths(float(min_area)), f32(min_area))


@lru_cache(8)
def _inverse_least_widths(min_area: float) -> np.ndarray:
    """Comparing widths spares the power that turns each into an area."""
    return ((ALPHA / min_area) ** (1 / BETA)).astype(f32)


def is_allowed(shapes: np.ndarray, min_area: float = MIN_AREA) -> np.ndarray:
    """Test whether each shape leaves the whole airway open.

    Parameters
    ----------
    shapes : ndarray
        (n, 7) in Maeda's standard deviations, or (n, 12) with the additions.
    min_area : float
        The area in cm² that every section must exceed.

    Returns
    -------
    ndarray
        (n,) of bool.
    """
    if not min_area > 0:
        raise OptionError(f"`min_area` must be above 0, not {min_area!r}")
    room = block_clearance(shape_blocks(checked_shapes(shapes)), min_area)
    return ((room[:, 0] > 1) & (room[:, 1] > 1)).ravel()[: len(shapes)]


@inline
def _affine(row: np.ndarray, shapes: np.ndarray, out: np.ndarray) -> None:
    a, b, c, d, e, f, g, mean = row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7]
    for lane in range(LANES):
        out[lane] = (
            mean + a * shapes[0, lane] + b * shapes[1, lane] + c * shapes[2, lane]
            + d * shapes[3, lane] + e * shapes[4, lane] + f * shapes[5, lane] + g * shapes[6, lane]
        )  # fmt: skip


@inline
def _trace(shapes: np.ndarray, points: np.ndarray, lips: np.ndarray) -> None:
    """Fill one block's points (4, 29, LANES) and lips (LIP_ROWS, LANES)."""
    for line in range(len(WALL)):
        x, y = points[INNER_X, line + 2], points[INNER_Y, line + 2]
        _affine(TONGUE[line], shapes, x)
        for addition in range(len(shapes) - DIMENSIONS):
            slope, values = TONGUE_ADDITIONS[line, addition], shapes[DIMENSIONS + addition]
            for lane in range(LANES if slope else 0):
                x[lane] += slope * values[lane]
        wall, x0, y0 = WALL[line], GRID_ORIGINS[line, 0], GRID_ORIGINS[line, 1]
        dx, dy = GRID_DIRECTIONS[line, 0], GRID_DIRECTIONS[line, 1]
        for lane in range(LANES):
            distance = x[lane] if x[lane] < wall else wall
            x[lane] = x0 + dx * distance
            y[lane] = y0 + dy * distance
        for lane in range(LANES):
            points[OUTER_X, line + 2, lane] = x0 + dx * wall
            points[OUTER_Y, line + 2, lane] = y0 + dy * wall
    for coordinate in range(4):
        contour = points[coordinate]
        _affine(LARYNX[coordinate], shapes, contour[0])
        for lane in range(LANES):
            contour[1, lane] = f32(0.5) * (contour[0, lane] + contour[2, lane])
    for measure in range(3):
        _affine(LIPS[measure], shapes, lips[measure])
        for lane in range(LANES):
            lips[measure, lane] = lips[measure, lane] if lips[measure, lane] > 0 else f32(0)
    for lane in range(LANES):
        points[INNER_X, 27, lane] = points[OUTER_X, 27, lane] = UPPER_LIP[0]
        points[INNER_X, 28, lane] = points[OUTER_X, 28, lane] = (
            UPPER_LIP[0] - lips[PROTRUSION, lane]
        )
        points[OUTER_Y, 27, lane] = points[OUTER_Y, 28, lane] = UPPER_LIP[1]
        points[INNER_Y, 27, lane] = points[INNER_Y, 28, lane] = UPPER_LIP[1] - lips[HEIGHT, lane]
        lips[INNER_HEIGHT, lane] = lips[HEIGHT, lane]
    if len(shapes) > DIMENSIONS:
        _tuck(shapes[TUCK], points, lips)


@paste
def _tuck(tuck: np.ndarray, points: np.ndarray, lips: np.ndarray) -> None:
    """Draw the lower lip toward the edge of the upper incisors."""
    for lane in range(LANES):
        if tuck[lane] > 0:
            height = lips[HEIGHT, lane]
            share = min(TUCK_STEP * tuck[lane] / (height + TUCK_SLACK), f32(1))
            for axis in (INNER_X, INNER_Y):
                points[axis, 27, lane] += share * (INCISOR_EDGE[axis] - points[axis, 27, lane])
            rise = share * max(height - TUCKED_OPENING, f32(0))
            points[INNER_X, 28, lane] += share * TUCKED_RETREAT * lips[PROTRUSION, lane]
            points[INNER_Y, 28, lane] += rise
            lips[HEIGHT, lane], lips[INNER_HEIGHT, lane] = height - rise, (f32(1) - share) * height


@inline
def _pinch(shapes: np.ndarray, points: np.ndarray, i: int, widths: np.ndarray) -> None:
    """Where an addition is in use, let the narrower end of section i limit its width."""
    if len(shapes) == DIMENSIONS or not 2 <= i < TRACT_SECTIONS - 1:
        return
    for lane in range(LANES):
        in_use = False
        for addition in range(TONGUE_ADDITIONS.shape[1]):
            in_use |= shapes[DIMENSIONS + addition, lane] != 0
        gap = min(across(points, i, lane), across(points, i + 1, lane))
        widest = WIDEST_PER_GAP * SIZE_CORRECTION * gap
        widths[lane] = widest if in_use & (widest < widths[lane]) else widths[lane]


@inline
def across(points: np.ndarray, i: int, lane: int) -> np.float32:
    """The distance from point i of the inner contour to point i of the outer."""
    dx = points[OUTER_X, i, lane] - points[INNER_X, i, lane]
    dy = points[OUTER_Y, i, lane] - points[INNER_Y, i, lane]
    return np.sqrt(dx * dx + dy * dy)


@inline
def _section(points: np.ndarray, i: int, lane: int) -> tuple[np.float32, np.float32]:
    """Width and length of the quadrilateral between points i and i + 1."""
    x, y = points[INNER_X, i, lane], points[INNER_Y, i, lane]
    ax, ay = points[INNER_X, i + 1, lane] - x, points[INNER_Y, i + 1, lane] - y
    bx, by = points[OUTER_X, i, lane] - x, points[OUTER_Y, i, lane] - y
    cx, cy = points[OUTER_X, i + 1, lane] - x, points[OUTER_Y, i + 1, lane] - y
    surface = f32(0.5) * (abs(ax * cy - ay * cx) + abs(bx * cy - by * cx))
    dx, dy = ax + cx - bx, ay + cy - by
    span = f32(0.5) * np.sqrt(dx * dx + dy * dy)
    return SIZE_CORRECTION * surface / span, SIZE_CORRECTION * span


@inline
def _power(width: np.float32, beta: np.float32) -> np.float32:
    """width ** beta for beta in [1, 1.5], as series, because pow() does not vectorise."""
    root = np.sqrt(np.sqrt(np.sqrt(width)))
    u = (root - f32(1)) / (root + f32(1))
    v = u * u
    half_log = u * (f32(1) + v * (f32(1 / 3) + v * (f32(1 / 5) + v * (f32(1 / 7) + v / f32(9)))))
    z = f32(2) * (beta - f32(1)) * half_log
    tail = f32(1 / 6) + z * (f32(1 / 24) + z * (f32(1 / 120) + z * f32(1 / 720)))
    eighth = f32(1) + z * (f32(1) + z * (f32(0.5) + z * tail))  # width ** ((beta - 1) / 8)
    quarter = eighth * eighth
    half = quarter * quarter
    return width * half * half


@kernel
def outline_blocks(blocks: np.ndarray) -> np.ndarray:
    """The reference speaker's contours, (blocks, 4, 29, LANES), in Maeda's cm and with his axes."""
    points = np.empty((len(blocks), 4, POINTS, LANES), f32)
    lips = np.empty((LIP_ROWS, LANES), f32)
    for block in range(len(blocks)):
        _trace(blocks[block], points[block], lips)
    return points


@kernel
def tube_blocks(
    blocks: np.ndarray, scales: np.ndarray, leak: float
) -> tuple[np.ndarray, np.ndarray]:
    """Areas of at least `leak`, and lengths times each section's scale: (blocks, 29, LANES)."""
    areas = np.empty((len(blocks), SECTIONS, LANES), f32)
    lengths = np.empty((len(blocks), SECTIONS, LANES), f32)
    points, lips = np.empty((4, POINTS, LANES), f32), np.empty((LIP_ROWS, LANES), f32)
    for block in range(len(blocks)):
        _trace(blocks[block], points, lips)
        for i in range(TRACT_SECTIONS):
            area, length = areas[block, i], lengths[block, i]
            for lane in range(LANES):
                area[lane], length[lane] = _section(points, i, lane)
            _pinch(blocks[block], points, i, area)
            alpha, beta = ALPHA[i], BETA[i]
            for lane in range(LANES):
                area[lane] = alpha * _power(area[lane], beta)
        for i in range(TRACT_SECTIONS, SECTIONS):
            height = lips[INNER_HEIGHT if i == TRACT_SECTIONS else HEIGHT]
            for lane in range(LANES):
                areas[block, i, lane] = LIP_AREA * height[lane] * lips[WIDTH, lane]
                half = f32(0.5) * SIZE_CORRECTION * lips[PROTRUSION, lane]
                lengths[block, i, lane] = half if half > f32(0.01) else f32(0.01)
        for i in range(SECTIONS):
            area, length, scale = areas[block, i], lengths[block, i], f32(scales[i])
            for lane in range(LANES):
                area[lane], length[lane] = max(area[lane], f32(leak)), length[lane] * scale
    return areas, lengths


@kernel
def _clearance(blocks: np.ndarray, per_width: np.ndarray, min_area: np.float32) -> np.ndarray:
    room, widest = np.empty((len(blocks), 2, LANES), f32), np.empty(LANES, f32)
    points, lips = np.empty((4, POINTS, LANES), f32), np.empty((LIP_ROWS, LANES), f32)
    for block in range(len(blocks)):
        _trace(blocks[block], points, lips)
        tongue = room[block, 0]
        for lane in range(LANES):
            tongue[lane] = np.inf
            height = min(lips[HEIGHT, lane], lips[INNER_HEIGHT, lane])
            room[block, 1, lane] = np.sqrt(LIP_AREA * height * lips[WIDTH, lane] / min_area)
        for i in range(TRACT_SECTIONS):
            scale = per_width[i]
            for lane in range(LANES):
                relative = scale * _section(points, i, lane)[0]
                tongue[lane] = relative if relative < tongue[lane] else tongue[lane]
            if blocks.shape[1] > DIMENSIONS:
                for lane in range(LANES):
                    widest[lane] = np.inf
                _pinch(blocks[block], points, i, widest)
                for lane in range(LANES):
                    tongue[lane] = min(tongue[lane], scale * widest[lane])
    return room


def measure_tube_blocks(
    areas: np.ndarray, lengths: np.ndarray, count: int
) -> dict[str, np.ndarray]:
    """(count,) for each of MEASURES, from (blocks, sections, LANES)."""
    found = _measure(areas, lengths)
    return {name: x.ravel()[:count] for name, x in zip(MEASURES, found, strict=True)}


@kernel
def _measure(areas: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    found = np.empty((len(MEASURES), len(areas), LANES), f32)
    passed = np.empty(LANES, f32)
    for block in range(len(areas)):
        whole, least = found[0, block], found[1, block]
        place, narrowest = found[2, block], found[3, block]
        for lane in range(LANES):
            whole[lane] = place[lane] = passed[lane] = 0
            least[lane] = narrowest[lane] = np.inf
        for i in range(areas.shape[1]):
            for lane in range(LANES):
                whole[lane] += lengths[block, i, lane]
                least[lane] = min(least[lane], areas[block, i, lane])
        for i in range(areas.shape[1]):
            area, length = areas[block, i], lengths[block, i]
            for lane in range(LANES):
                middle = passed[lane] + f32(0.5) * length[lane]
                wins = (middle > f32(LARYNX_SHARE) * whole[lane]) & (area[lane] < narrowest[lane])
                place[lane] = middle if wins else place[lane]
                narrowest[lane] = area[lane] if wins else narrowest[lane]
                passed[lane] += length[lane]
    return found


def checked_array(
    name: str, given: Any, shape: tuple[int | None, ...] | None, *, finite: bool = True
) -> np.ndarray:
    """`given` as an array of floats, refused unless it has this shape.

    A None in `shape` stands for any length, and a `shape` of None for any shape.
    """
    try:
        array = np.asarray(given)
        array = array if array.dtype.kind == "f" else array.astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise OptionError(f"`{name}` must be an array of numbers") from None
    shape = array.shape if shape is None else shape
    sizes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(wanted not in (None, size) for wanted, size in sizes):
        wanted = str(tuple(shape)).replace("None", "n")
        raise OptionError(f"`{name}` must have shape {wanted}, not {array.shape}")
    if finite and not np.isfinite(array).all():
        raise OptionError(f"`{name}` must be finite, and it holds NaN or infinity")
    return array


def checked_shapes(shapes: Any) -> np.ndarray:
    """The shapes as floats, (n, 7) or with the additions (n, 12). Others are refused."""
    widths = DIMENSIONS, len(ALL_PARAMETERS)
    array = checked_array("shapes", shapes, None)
    if array.ndim != 2 or array.shape[1] not in widths:
        wanted = " or ".join(f"(n, {width})" for width in widths)
        raise OptionError(f"`shapes` must have shape {wanted}, not {array.shape}")
    return array


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise OptionError(f"`{name}` must be a whole number of at least {least}, not {value!r}")
