"""Constriction degree (`gaps`) and location (`places`) of the lips, tongue tip and body."""

from dataclasses import dataclass

import numpy as np

from codebook_core.kernels import LANES, blocks_to_rows, decay, inline, kernel
from codebook_core.tract.geometry import (
    GRID_DIRECTIONS,
    GRID_ORIGINS,
    INNER_X,
    LIPS,
    MM,
    OUTER_X,
    TONGUE,
    TONGUE_ADDITIONS,
    TUCK,
    TUCK_SLACK,
    TUCK_STEP,
    WALL,
    across,
    checked_shapes,
    outline_blocks,
    shape_blocks,
)
from codebook_core.tract.parameters import ADDITIONS, DIMENSIONS
from codebook_core.tract.speaker import REFERENCE, Speaker

f32 = np.float32
# The first and last of the outline's points in each region. Grid line i is point i + 2.
LIP_POINTS, TIP_POINTS, BODY_POINTS = (27, 28), (22, 26), (14, 21)
TOUCHING = 1e-3  # mm: less than this is the rounding of single precision
PLACE_SOFTNESS = 1.0  # mm: a line that is this much wider counts 1 / e as much toward the place

PLACE_LINES = {
    "dental": [24],
    "alveolar": [22, 23],
    "postalveolar": [21],
    "retroflex": [20],
    "palatal": [17, 18],
    "velar": [15, 16],
    "uvular": [13],
    "pharyngeal": [4, 5],
}
_TONGUE_GAPS = -MM * np.column_stack([TONGUE[:, :-1], TONGUE_ADDITIONS, TONGUE[:, -1] - WALL])
_LIP_GAP = MM * np.insert(LIPS[1:2], [DIMENSIONS] * len(ADDITIONS), 0, axis=1)
_TEETH_GAP = _LIP_GAP.copy()
_TEETH_GAP[0, [TUCK, -1]] += MM * np.array([-TUCK_STEP, TUCK_SLACK])

# Signed gaps in the reference speaker's mm, negative where flesh presses. Each row is the gradient
# along ALL_PARAMETERS and then a constant. ALL_GAPS has the 25 grid lines and then the lips.
ALL_GAPS = np.vstack([_TONGUE_GAPS, _LIP_GAP]).astype(float)
SIGNED_GAPS: dict[str, np.ndarray] = {
    "labial": ALL_GAPS[-1:],
    "labiodental": _TEETH_GAP.astype(float),
} | {place: ALL_GAPS[lines] for place, lines in PLACE_LINES.items()}

_STEPS = np.linalg.norm(np.diff(GRID_ORIGINS + GRID_DIRECTIONS * WALL[:, None], axis=0), axis=1)
BACK_FROM_INCISORS = MM * np.append(_STEPS[::-1].cumsum()[::-1], 0)  # mm, of each grid line


@dataclass(frozen=True)
class Gaps:
    """(n,) each, in mm. Gaps are 0 at contact; places run back from the upper incisors."""

    lip_aperture: np.ndarray
    tongue_tip_gap: np.ndarray
    tongue_body_gap: np.ndarray
    tongue_tip_place: np.ndarray
    tongue_body_place: np.ndarray


def shapes_to_gaps(shapes: np.ndarray, speaker: Speaker = REFERENCE) -> Gaps:
    """The least distances between the two contours, for shapes (n, 7) or (n, 12)."""
    shapes = checked_shapes(shapes)
    points = outline_blocks(shape_blocks(shapes))
    squares = np.full((len(points), 3, LANES), np.inf, f32)
    _lower_to_nearest(points, np.array([LIP_POINTS, TIP_POINTS, BODY_POINTS]), squares)
    gaps = MM * blocks_to_rows(np.sqrt(squares), len(shapes)).T.astype(float, "C")
    gaps[gaps < TOUCHING] = 0
    places = (
        _place(points, *region).ravel()[: len(shapes)].astype(float)
        for region in (TIP_POINTS, BODY_POINTS)
    )
    return Gaps(*(speaker.mouth * values for values in (*gaps, *places)))


@kernel
def _place(points: np.ndarray, first: int, last: int) -> np.ndarray:
    """The constriction's place in mm: a mean that favours the narrowest grid lines.

    The place of the very narrowest would jump from line to line.
    """
    places, gaps = np.empty((len(points), LANES), f32), np.empty((last + 1, LANES), f32)
    least, weights = np.empty(LANES, f32), np.empty(LANES, f32)
    for block in range(len(points)):
        outline, place = points[block], places[block]
        for lane in range(LANES):
            least[lane], weights[lane], place[lane] = np.inf, 0, 0
        for i in range(first, last + 1):
            for lane in range(LANES):
                gaps[i, lane] = f32(MM) * across(outline, i, lane)
                least[lane] = min(least[lane], gaps[i, lane])
        for i in range(first, last + 1):
            back = f32(BACK_FROM_INCISORS[i - 2])
            for lane in range(LANES):
                weight = decay((gaps[i, lane] - least[lane]) / f32(PLACE_SOFTNESS))
                place[lane] += weight * back
                weights[lane] += weight
        for lane in range(LANES):
            place[lane] /= weights[lane]
    return places


@inline
def _approach(point: np.ndarray, i: int, line: np.ndarray, j: int, least: np.ndarray) -> None:
    """Lower `least` to the squared distance from one contour's point i to the other's segment j."""
    for lane in range(LANES):
        x, y = point[0, i, lane] - line[0, j, lane], point[1, i, lane] - line[1, j, lane]
        dx, dy = line[0, j + 1, lane] - line[0, j, lane], line[1, j + 1, lane] - line[1, j, lane]
        along = min(max((x * dx + y * dy) / (dx * dx + dy * dy + f32(1e-12)), f32(0)), f32(1))
        x, y = x - along * dx, y - along * dy
        least[lane] = min(least[lane], x * x + y * y)


@kernel
def _lower_to_nearest(points: np.ndarray, regions: np.ndarray, least: np.ndarray) -> None:
    """Lower `least` to the squared distance between the contours in each region.

    Contours never cross, so they are nearest at a point of one or the other.
    """
    for block in range(len(points)):
        inner, outer = points[block, INNER_X:OUTER_X], points[block, OUTER_X:]
        for n in range(len(regions)):
            first, last = regions[n, 0], regions[n, 1]
            for i in range(first, last + 1):
                for j in range(first, last):
                    _approach(inner, i, outer, j, least[block, n])
                    _approach(outer, i, inner, j, least[block, n])
