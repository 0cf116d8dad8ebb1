"""Flesh points: where sensors glued to the tongue, lips and jaw would be.

Maeda measured the tongue along fixed grid lines, which say nothing of how its surface slides
past them. The slide here follows from the tongue's keeping its volume: flesh that bulges into
the pharynx, or up toward the palate, has to come from further forward.
"""

from functools import cache

import numpy as np

from codebook_core.tract.checks import checked_shapes
from codebook_core.tract.coefficients import SIZE_CORRECTION, TONGUE
from codebook_core.tract.geometry import shapes_to_outline
from codebook_core.tract.parameters import ADDITIONS, DIMENSIONS
from codebook_core.tract.speaker import REFERENCE, Speaker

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
    outline, has_additions = shapes_to_outline(shapes), shapes[:, DIMENSIONS:].any()
    maeda = shapes_to_outline(shapes[:, :DIMENSIONS]) if has_additions else outline
    tongue = maeda.inner[:, 2:27]
    marked_area, neutral_opening = _neutral()
    slide = SLIDE_SHARE * (_interpolate(_swept_area(tongue), tongue[..., 0], marked_area) - MARKER)
    upper_side = tongue[:, 8:]  # from here on x rises, so height is a function of it
    forward = np.maximum.accumulate(upper_side[..., 0], axis=1)

    points = np.empty((len(shapes), 6, 2))
    for sensor, rest in enumerate(glued):
        points[:, sensor, 0] = x = np.minimum(rest + slide, forward[:, -1])
        points[:, sensor, 1] = _interpolate(forward, upper_side[..., 1], x[:, None])
    if has_additions:
        # Each sensor's place along the contour, counted in the outline's points.
        numbers = np.broadcast_to(np.arange(10.0, 27), forward.shape)
        at = np.column_stack([_interpolate(forward, numbers, points[:, n, :1]) for n in range(3)])
        points[:, :3] += _along(outline.inner, _slid(at, shapes, glued)) - _along(maeda.inner, at)
    upper, lower = outline.outer[:, -1], outline.inner[:, -1]
    lift = UPPER_LIP_SHARE * (upper[:, 1] - lower[:, 1] - neutral_opening)
    points[:, 3], points[:, 4] = upper, lower
    points[:, 3:5, 1] += lift[:, None] + [LIP_THICKNESS, -LIP_THICKNESS]
    points[:, 5] = JAW_REST + JAW_RISE * shapes[:, :1] * [JAW_FORWARD_PER_UP, 1]
    points[:, 4, 1] += LIP_ON_JAW * JAW_RISE * shapes[:, 0]
    return speaker.place(points)


def _slid(at: np.ndarray, shapes: np.ndarray, glued: np.ndarray) -> np.ndarray:
    """The places (n, 3) to which advancing and curling the tip carry the tongue's sensors."""
    additions = dict(zip(ADDITIONS, shapes[:, DIMENSIONS:].T, strict=True))
    lines = np.interp(-glued, -TONGUE_SENSORS, ADVANCE_LINES)
    at = at + additions["tip_advance"][:, None] * lines
    curled = -np.expm1(-np.maximum(additions["tip_curl"], 0) / CURL_SCALE)
    at[:, 0] -= curled * np.maximum(at[:, 0] - CURLED_POINT, 0)
    return np.clip(at, 2, 26)


def _along(contour: np.ndarray, at: np.ndarray) -> np.ndarray:
    """(n, sensors, 2): the contours' points at fractional numbers."""
    rows, before = np.arange(len(contour))[:, None], at.astype(int)
    start, end = contour[rows, before], contour[rows, before + 1]
    return start + (at - before)[..., None] * (end - start)


@cache
def _neutral() -> tuple[float, float]:
    """The area swept from the tongue's root to the marker, and the opening of the lips."""
    outline = shapes_to_outline(np.zeros((1, DIMENSIONS)))
    tongue = outline.inner[:, 2:27]
    area = np.interp(MARKER, tongue[0, 10:, 0], _swept_area(tongue)[0, 10:])
    return float(area), float(outline.outer[0, -1, 1] - outline.inner[0, -1, 1])


def _swept_area(tongue: np.ndarray) -> np.ndarray:
    """(n, points): the area of the fan from the root up to each point of the contour."""
    x, y = tongue[..., 0] - FAN_ORIGIN[0], tongue[..., 1] - FAN_ORIGIN[1]
    wedges = (y[:, :-1] * x[:, 1:] - x[:, :-1] * y[:, 1:]) / 2
    return np.pad(np.maximum(wedges, 0).cumsum(axis=1), ((0, 0), (1, 0)))


def _interpolate(rising: np.ndarray, values: np.ndarray, at: np.ndarray | float) -> np.ndarray:
    """np.interp, for each row by itself."""
    after = np.clip((rising < at).sum(axis=1, keepdims=True), 1, rising.shape[1] - 1)
    x0, x1, y0, y1 = (
        np.take_along_axis(a, i, 1) for a in (rising, values) for i in (after - 1, after)
    )
    return (y0 + (y1 - y0) * np.clip((at - x0) / np.maximum(x1 - x0, 1e-9), 0, 1))[:, 0]
