"""Flesh points: where sensors glued to the tongue, lips and jaw would be.

Maeda measured the tongue along fixed grid lines, which say nothing of how its surface slides
past them. The slide here follows from the tongue's keeping its volume: flesh that bulges into
the pharynx, or up toward the palate, has to come from further forward.
"""

from functools import cache

import numpy as np

from codebook_core.kernels import LANES, inline, kernel, lanes_to_columns
from codebook_core.tract.additions import MM
from codebook_core.tract.checks import checked_shapes
from codebook_core.tract.coefficients import SIZE_CORRECTION, TONGUE
from codebook_core.tract.geometry import (
    INNER_X,
    INNER_Y,
    OUTER_X,
    TO_MM,
    shapes_to_outline,
    shapes_to_point_lanes,
)
from codebook_core.tract.parameters import ADDITIONS, DIMENSIONS, FLESH_POINTS
from codebook_core.tract.speaker import REFERENCE, Speaker

f32 = np.float32
ROOT, CREST, TIP = 2, 10, 26  # the outline's points. From CREST on, height is a function of x.
# All in the reference speaker's mm. The upper incisors are at x = 46.
TONGUE_SENSORS = np.array([29.0, 16.0, 5.0])  # x of tip, body and dorsum in the neutral shape
FAN_ORIGIN = np.array([25.0, -25.0])  # where the tongue's fibres fan out from the jaw
MARKER = 5.0  # x, in the neutral shape, of the flesh whose slide is followed
SLIDE_SHARE = 0.5  # the rest of the displaced volume goes sideways, out of the midline
ADVANCE_LINES = np.array([0.4, 0.2, 0.1])  # grid lines that a unit of advance slides each sensor
CURLED_POINT = 21.8  # where on the outline a curled tip's sensor ends up: just behind the apex
CURL_SCALE = 2.0  # the curl that takes it 63% of the way there
LIP_THICKNESS = 4.0  # from the opening to a sensor on the lip's border
UPPER_LIP_SHARE = 0.15  # of a change in the lips' opening
LIP_ON_JAW = 0.4  # the lower lip's sensor sits between its edge and the jaw, and follows both
JAW_REST = np.array([43.0, -6.0])  # the gum below the lower incisors
JAW_FORWARD_PER_UP = 0.35  # the jaw swings on a hinge above and behind it
# The sensor rises as the front of the tongue does, which the jaw carries.
JAW_RISE = 10 * float(SIZE_CORRECTION * TONGUE[-3:, 0].mean())


def shapes_to_flesh_points(
    shapes: np.ndarray, speaker: Speaker = REFERENCE, glued: np.ndarray = TONGUE_SENSORS
) -> np.ndarray:
    """(n, 6, 2) in mm, in the order of FLESH_POINTS, on the outline's axes.

    `glued` says where the tongue's three sensors are, as TONGUE_SENSORS does.
    """
    shapes = checked_shapes(shapes)
    count, lanes = len(shapes), shapes_to_point_lanes(shapes[:, :DIMENSIONS])
    marked_area, neutral_opening = _neutral()
    sensors = lanes_to_columns(_tongue_sensors(lanes, f32(marked_area), glued.astype(f32)), count)
    points = np.empty((len(FLESH_POINTS), 2, count))
    tongue, upper, lower, jaw = points[:3], points[3], points[4], points[5]
    tongue[:] = sensors[:, :2]
    if shapes[:, DIMENSIONS:].any():
        at = sensors[:, 2].T
        before, lanes = _along(lanes, at), shapes_to_point_lanes(shapes)
        tongue += (_along(lanes, _slid(at, shapes, glued)) - before).transpose(1, 2, 0)
    lip_edges = lanes_to_columns(lanes[:, :, -1], count).reshape(2, 2, count)
    lower[:], upper[:] = lip_edges * TO_MM[:, None]
    lift = UPPER_LIP_SHARE * (upper[1] - lower[1] - neutral_opening)
    rise = JAW_RISE * shapes[:, 0]
    upper[1] += lift + LIP_THICKNESS
    lower[1] += lift - LIP_THICKNESS + LIP_ON_JAW * rise
    jaw[:] = JAW_REST[:, None] + np.outer([JAW_FORWARD_PER_UP, 1], rise)
    return speaker.place(points.transpose(2, 0, 1))


def _slid(at: np.ndarray, shapes: np.ndarray, glued: np.ndarray) -> np.ndarray:
    """The places (n, 3) to which advancing and curling the tip carry the tongue's sensors."""
    additions = dict(zip(ADDITIONS, shapes[:, DIMENSIONS:].T, strict=True))
    lines = np.interp(-glued, -TONGUE_SENSORS, ADVANCE_LINES)
    at = at + additions["tip_advance"][:, None] * lines
    curled = -np.expm1(-np.maximum(additions["tip_curl"], 0) / CURL_SCALE)
    at[:, 0] -= curled * np.maximum(at[:, 0] - CURLED_POINT, 0)
    return np.clip(at, ROOT, TIP)


def _along(lanes: np.ndarray, at: np.ndarray) -> np.ndarray:
    """(n, sensors, 2): the inner contour's points at fractional numbers."""
    (block, lane), before = np.divmod(np.arange(len(at))[:, None], LANES), at.astype(int)
    start, end = (lanes[block, :OUTER_X, number, lane] for number in (before, before + 1))
    return np.asarray((start + (at - before)[..., None] * (end - start)) * TO_MM)


@cache
def _neutral() -> tuple[float, float]:
    """The area swept from the tongue's root to the marker, and the opening of the lips."""
    outline = shapes_to_outline(np.zeros((1, DIMENSIONS)))
    x, y = (outline.inner[0, ROOT : TIP + 1] - FAN_ORIGIN).T
    swept = np.append(0, np.maximum(y[:-1] * x[1:] - x[:-1] * y[1:], 0).cumsum() / 2)
    area = np.interp(MARKER - FAN_ORIGIN[0], x[10:], swept[10:])
    return float(area), float(outline.outer[0, -1, 1] - outline.inner[0, -1, 1])


@inline
def _passed(beyond: np.float32, step: np.float32) -> np.float32:
    """The share of a step that lies before a point. Summing these interpolates with no search."""
    return min(max(beyond / max(step, f32(1e-9)), f32(0)), f32(1))


@kernel
def _tongue_sensors(lanes: np.ndarray, marked_area: np.float32, glued: np.ndarray) -> np.ndarray:
    """(blocks, sensors, 3, LANES): x, y, and the place along the contour, counted in its points."""
    found = np.empty((len(lanes), len(glued), 3, LANES), f32)
    left, marker, front = np.empty(LANES, f32), np.empty(LANES, f32), np.empty(LANES, f32)
    mm, x0, y0 = f32(MM), f32(FAN_ORIGIN[0]), f32(FAN_ORIGIN[1])
    for block in range(len(lanes)):
        back, up = lanes[block, INNER_X], lanes[block, INNER_Y]
        for lane in range(LANES):
            left[lane], marker[lane] = marked_area, -mm * back[ROOT, lane]
        for i in range(ROOT, TIP):  # the marker is where the fan from the root has its own area
            for lane in range(LANES):
                x, next_x = -mm * back[i, lane] - x0, -mm * back[i + 1, lane] - x0
                y, next_y = mm * up[i, lane] - y0, mm * up[i + 1, lane] - y0
                wedge = max(f32(0.5) * (y * next_x - x * next_y), f32(0))
                marker[lane] += (next_x - x) * _passed(left[lane], wedge)
                left[lane] -= wedge
        for sensor in range(len(glued)):
            xs, ys, at = found[block, sensor, 0], found[block, sensor, 1], found[block, sensor, 2]
            for lane in range(LANES):
                xs[lane] = glued[sensor] + f32(SLIDE_SHARE) * (marker[lane] - f32(MARKER))
                ys[lane], at[lane], front[lane] = (
                    mm * up[CREST, lane],
                    CREST,
                    -mm * back[CREST, lane],
                )
            for i in range(CREST, TIP):
                for lane in range(LANES):
                    step = max(-mm * back[i + 1, lane] - front[lane], f32(0))
                    share = _passed(xs[lane] - front[lane], step)
                    ys[lane] += share * mm * (up[i + 1, lane] - up[i, lane])
                    at[lane] += share
                    front[lane] += step
            for lane in range(LANES):
                xs[lane] = min(xs[lane], front[lane])
    return found
