"""Shapes to the midsagittal outline and the area function.

Shapes are (n, 7) throughout, or (n, 12) with the additions.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from codebook_core.errors import OptionError
from codebook_core.kernels import LANES, inline, kernel, lanes_to_rows, rows_to_lanes
from codebook_core.tract.additions import (
    INCISOR_EDGE,
    MM,
    TONGUE_ADDITIONS,
    TUCK,
    TUCK_SLACK,
    TUCK_STEP,
    TUCKED_OPENING,
    TUCKED_RETREAT,
    WIDEST_PER_GAP,
)
from codebook_core.tract.checks import checked_shapes
from codebook_core.tract.coefficients import (
    ALPHA,
    BETA,
    GRID_DIRECTIONS,
    GRID_ORIGINS,
    LARYNX,
    LIPS,
    SIZE_CORRECTION,
    TONGUE,
    UPPER_LIP,
    WALL,
)
from codebook_core.tract.parameters import DIMENSIONS, MIN_AREA
from codebook_core.tract.speaker import REFERENCE, SECTIONS, Speaker
from codebook_core.tract.tube_measures import measure_tube_lanes

f32 = np.float32
POINTS = 29
TO_MM = MM * np.array([-1, 1])  # from Maeda's cm and axes
INNER_X, INNER_Y, OUTER_X, OUTER_Y = range(4)
# Rows of a block's lips. The airway's height is INNER_HEIGHT at the teeth, and HEIGHT outside.
LIP_ROWS = 4
PROTRUSION, HEIGHT, WIDTH, INNER_HEIGHT = range(LIP_ROWS)
TRACT_SECTIONS = 27  # the last two of the 29 sections are the halves of the lip tube
LIP_AREA = f32(SIZE_CORRECTION**2 * np.pi / 4)  # times height and width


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
        """Its length, and its narrowest places."""
        lanes = rows_to_lanes(self.areas), rows_to_lanes(self.lengths)
        return measure_tube_lanes(*lanes, len(self.areas))


def shapes_to_outline(shapes: np.ndarray, speaker: Speaker = REFERENCE) -> Outline:
    points = lanes_to_rows(shapes_to_point_lanes(checked_shapes(shapes)), len(shapes))
    inner, outer = (points[:, first : first + 2].swapaxes(1, 2) * TO_MM for first in (0, 2))
    return Outline(speaker.place(inner), speaker.place(outer))


def shapes_to_tubes(shapes: np.ndarray, speaker: Speaker = REFERENCE) -> Tubes:
    areas, lengths = (
        lanes_to_rows(x, len(shapes)) for x in shapes_to_tube_lanes(checked_shapes(shapes))
    )
    return Tubes(areas, lengths * speaker.section_scales().astype(f32))


def shapes_to_tube_lanes(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The reference speaker's areas and lengths, each (blocks, 29, LANES)."""
    return _tubes(_lanes(shapes))


def shapes_to_point_lanes(shapes: np.ndarray) -> np.ndarray:
    """The reference speaker's contours, (blocks, 4, 29, LANES), in Maeda's cm and with his axes."""
    return _outlines(_lanes(shapes))


def _lanes(shapes: np.ndarray) -> np.ndarray:
    """Without the additions if all are at rest, which spares the kernels their work."""
    return rows_to_lanes(shapes if shapes[:, DIMENSIONS:].any() else shapes[:, :DIMENSIONS])


def clearance(shapes: np.ndarray, min_area: float = MIN_AREA) -> np.ndarray:
    """(n, 2): the narrowest width at the tongue and at the lips, over the least allowed."""
    return lanes_to_rows(lane_clearance(_lanes(checked_shapes(shapes)), min_area), len(shapes))


def lane_clearance(blocks: np.ndarray, min_area: float) -> np.ndarray:
    return _clearance(blocks, _inverse_least_widths(float(min_area)), f32(min_area))


@lru_cache(8)
def _inverse_least_widths(min_area: float) -> np.ndarray:
    """Comparing widths spares the power that turns each into an area."""
    return ((ALPHA / min_area) ** (1 / BETA)).astype(f32)


def is_allowed(shapes: np.ndarray, min_area: float = MIN_AREA) -> np.ndarray:
    if not min_area > 0:
        raise OptionError(f"`min_area` must be above 0, not {min_area!r}")
    room = lane_clearance(_lanes(checked_shapes(shapes)), min_area)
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


@inline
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
    """From point i of the inner contour to that of the outer."""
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
def _outlines(blocks: np.ndarray) -> np.ndarray:
    points = np.empty((len(blocks), 4, POINTS, LANES), f32)
    lips = np.empty((LIP_ROWS, LANES), f32)
    for block in range(len(blocks)):
        _trace(blocks[block], points[block], lips)
    return points


@kernel
def _tubes(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
    return areas, lengths


@kernel
def _clearance(blocks: np.ndarray, per_width: np.ndarray, min_area: np.float32) -> np.ndarray:
    room = np.empty((len(blocks), 2, LANES), f32)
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
                widest = np.full(LANES, np.inf, f32)
                _pinch(blocks[block], points, i, widest)
                for lane in range(LANES):
                    tongue[lane] = min(tongue[lane], scale * widest[lane])
    return room
