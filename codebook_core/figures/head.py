"""The parts of a head in profile, as polygons in the reference speaker's mm.

The model gives only the airway, through whose points the drawing passes. The face, nose, teeth and
bone round it are drawn for the eye, and no result depends on them.
"""

import numpy as np
from scipy.interpolate import CubicSpline

from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.geometry import shapes_to_outline
from codebook_core.tract.parameters import ALL_PARAMETERS

STEPS = 4  # drawn points from each of the outline's to the next
# The outline's points at the tongue's root, the top of the throat, the soft palate's front edge,
# the apex of a curled tongue, and the upper incisors.
ROOT, THROAT, JUNCTION, APEX, INCISORS = 3, 12, 17, 23, 26
FULL_CURL = 2.5  # from which the tongue's underside faces forward
CURL_ROOM = 4.0  # mm by which the airway must widen in front of the apex, for the same

NASAL_ROOF = [(-38.5, 24), (-38.5, 34), (-34, 45), (-20, 51), (-6, 55), (8, 62), (30, 64), (48, 57)]
NOSE = [(60, 47), (66, 41), (68, 38), (74, 40), (75, 46), (67, 58), (60, 69), (58, 80), (58, 200)]
NASAL_FLOOR = [(58, 35), (63, 36.5), (60, 41), (50, 45), (30, 45), (8, 44), (-6, 41)]
HARD_PALATE = [
    (-6, 36),
    (6, 38),
    (21, 35),
    (32, 25),
    (37, 22),
    (43, 26),
    (47, 42),
    (8, 42),
    (-6, 40),
]
UPPER_TOOTH = [(43.8, 16.6), (44.2, 20.5), (42.3, 25), (38, 32), (35.8, 31.5), (36.8, 23)]
# From the jaw's sensor. The tooth runs from its edge down its front, and up its back.
LOWER_TOOTH = [(-1, 12.5), (0.6, 11), (1, 5), (-1, -1), (-4, -7), (-5.5, -5), (-5, 3), (-2.6, 8)]
JAW_BONE = [(-6, 1), (1, 1), (0, -9), (3, -19), (-2, -25), (-9, -21), (-9, -10)]
CHIN = [(7, -7), (10, -17), (7, -27), (-5, -32), (-24, -34)]

# The soft palate's free end, shut and open, as (the outline's point, mm from the wall toward the
# tongue), and then its upper side.
UVULA = (
    [(14, 0), (13.3, 0.5), (12.6, 4.5), (12.2, 4.5), (12.4, 1), (12.2, -1)],
    [(14, 4), (13.2, 8), (12.1, 12.5), (11.7, 10), (12.4, 6), (13.1, 2.5)],
)
VELUM_TOP = (
    [(-39.5, 25), (-39.5, 35), (-29, 35.5), (-17, 36)],
    [(-28.5, 24), (-25, 29.5), (-20, 33.5), (-13, 38)],
)


def head_parts(shape: np.ndarray, velum: float) -> dict[str, np.ndarray]:
    """Each part's polygon, from the furthest back in the picture to the foremost."""
    outline = shapes_to_outline(shape[None])
    inner, outer = outline.inner[0], outline.outer[0]
    jaw = shapes_to_flesh_points(shape[None])[0, 5]
    surface, wall = _smooth_contours(inner, outer)

    tooth = jaw + LOWER_TOOTH
    # The model knows nothing of the lower teeth, which must not narrow its airway.
    tooth[:, 1] -= max((tooth[:2, 1] - np.interp(tooth[:2, 0], *inner[26:].T)).max(), 0)
    upper_lip, lower_lip = _upper_lip(outer), _lower_lip(inner, tooth)
    floor = np.array([min(jaw[0] - 12, inner[26, 0] - 4), min(jaw[1] - 3, inner[26, 1] - 10)])
    chin = jaw + CHIN
    chin[:, 1] = np.minimum(chin[:, 1], inner[28, 1] - 13 - np.array([0, 6, 12, 15, 16]))
    neck = [(inner[0, 0] + 17, -50), inner[0] + (14, -8), (inner[0, 0] + 12, -200)]
    parameters = dict(zip(ALL_PARAMETERS, shape, strict=False))
    front = _tongue_front(parameters, surface, wall, floor, tooth)
    parts = {
        "soft palate": _soft_palate(inner, outer, wall, velum),
        "head": [
            (outer[0, 0], -200),
            *wall[: STEPS * THROAT],
            *_rounded([outer[THROAT], *NASAL_ROOF, *NOSE]),
            *[(-200, 200), (-200, -200)],
        ],
        "upper jaw": [
            *wall[STEPS * JUNCTION :],
            *upper_lip,
            *_rounded([upper_lip[-1], (55, 30), *NASAL_FLOOR]),
        ],
        "lower jaw": [
            (inner[0, 0], -200),
            *surface[: STEPS * ROOT + 1],
            (0, -30),
            *_rounded([floor, floor + (3, -1), tooth[6], tooth[2]]),
            *lower_lip,
            *_rounded([lower_lip[-1], *chin, *neck]),
        ],
        "hard palate": _rounded(HARD_PALATE, closed=True),
        "jaw bone": _rounded(jaw + JAW_BONE, closed=True),
        "tongue": [
            *surface[STEPS * ROOT : STEPS * APEX],
            *front,
            *_rounded([floor, floor + (0, -13), (0, -38), inner[ROOT]]),
        ],
        "upper lip": _red_of_lip(upper_lip),
        "lower lip": _red_of_lip(lower_lip),
        "upper tooth": [*wall[-STEPS:], *_rounded([wall[-1], *UPPER_TOOTH, wall[-STEPS]])],
        "lower tooth": _rounded(tooth, closed=True),
        "glottis": [inner[0], inner[0] + (0, -3), outer[0] + (0, -3), outer[0]],
    }
    return {name: np.array(points, float) for name, points in parts.items()}


def _smooth_contours(inner: np.ndarray, outer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Curves through the points up to the incisors, which touch where those do and never cross."""
    numbers, fine = np.arange(INCISORS + 1), np.arange(STEPS * INCISORS + 1) / STEPS
    surface, wall = (CubicSpline(numbers, contour[numbers])(fine) for contour in (inner, outer))
    along, across = np.gradient(wall, axis=0), surface - wall
    is_beyond = along[:, 1] * across[:, 0] < along[:, 0] * across[:, 1]
    touches = np.interp(fine, numbers, np.linalg.norm(inner - outer, axis=1)[numbers]) < 0.01
    return np.where((is_beyond | touches)[:, None], wall, surface), wall


def _soft_palate(inner: np.ndarray, outer: np.ndarray, wall: np.ndarray, velum: float) -> list:
    """Its free end swings down into the airway, as far as the tongue leaves room."""
    uvula, top = (
        (1 - velum) * np.array(shut) + velum * np.array(open_) for shut, open_ in (UVULA, VELUM_TOP)
    )
    on_wall, on_tongue = _between(outer, uvula[:, 0]), _between(inner, uvula[:, 0])
    room = np.linalg.norm(on_tongue - on_wall, axis=1)
    depth = uvula[:, 1] * min(1, (0.9 * room / np.maximum(uvula[:, 1], 1e-6)).min())
    hanging = on_wall + (on_tongue - on_wall) * (depth / np.maximum(room, 1e-6))[:, None]
    fixed = wall[STEPS * (JUNCTION - 2) : STEPS * JUNCTION + 1]
    return [*fixed[::-1], *_rounded([fixed[0], *hanging, *top, NASAL_FLOOR[-1]])]


def _tongue_front(
    parameters: dict[str, float],
    surface: np.ndarray,
    wall: np.ndarray,
    floor: np.ndarray,
    tooth: np.ndarray,
) -> np.ndarray:
    """From the blade, round the tip and along the underside, to the floor of the mouth."""
    # A tip that is raised to the ridge ends there, unless it is as near to the teeth.
    gaps = np.linalg.norm(wall - surface, axis=1)[::STEPS]
    raised = np.clip(parameters.get("tip_height", 0) / 2, 0, 1)
    last = len(surface) - 1 - STEPS * raised * np.clip(gaps[-1] - gaps[-2], 0, 1)
    blade = _between(surface, np.minimum(np.arange(STEPS * APEX, len(surface)), last))
    apex, end = blade[[0, -1]]
    reach = 2 + 0.8 * np.clip(parameters.get("tip_advance", 0), 0, 3)
    bends = [(0, 0), (reach, -1.8), (reach - 1, -5.2 - raised), (-5, -5.5 - 4 * raised)]
    hollow = (min(floor[0], end[0] - 7), (end[1] - 4 + floor[1]) / 2)
    under = _rounded([*(end + bends), hollow, floor])
    # The tip stays behind the lower teeth, unless it is above them.
    back = np.vstack([tooth[[5, 6, 7, 0]], tooth[0] + (4.5, 1)])
    under[1:, 0] = np.minimum(under[1:, 0], np.interp(under[1:, 1], *back.T[::-1]) - 0.3)
    flat = np.vstack([blade, under])

    # A curled tongue ends at its apex, and the airway in front runs on beneath it.
    drop = apex[1] - floor[1]
    bends = [(0, 0), (1.8, -2), (3.5, -0.25 * drop), (0, -0.55 * drop), (-2, -0.85 * drop)]
    curled = _rounded([*(apex + bends), floor])
    curled = _between(curled, np.linspace(0, len(curled) - 1, len(flat)))
    # Only as far as the airway there is wider than at the apex, or a closure would be drawn open.
    wider = gaps[APEX + 1 :].min() - gaps[APEX]
    share = min(parameters.get("tip_curl", 0) / FULL_CURL, wider / CURL_ROOM)
    return flat + np.clip(share, 0, 1) * (curled - flat)


def _upper_lip(outer: np.ndarray) -> np.ndarray:
    """From its inside, along the airway and round its front."""
    back, front = outer[27:]
    inside = _rounded([(44.4, 25), (44.6, 18.2), back])
    outside = _rounded([front, front + (2.5, 0.3), front + (4.5, 4), front + (3, 9)])
    return np.vstack([inside, outside])


def _lower_lip(inner: np.ndarray, tooth: np.ndarray) -> np.ndarray:
    """The same. Its inside lies against the lower teeth, and over them when it is tucked."""
    back, front = inner[27:]
    low = min(back[1] - 8, tooth[2, 1] + 2)
    against = (tooth[2, 0] + 0.4, min(tooth[1, 1] + 1, back[1] - 3))
    inside = _rounded([(against[0], low), against, back + (-0.7, -2), back + (-0.3, 0), back])
    outside = _rounded([front, front + (2.5, -0.4), front + (4.5, -4.5), front + (2, -10)])
    return np.vstack([inside, outside])


def _red_of_lip(edge: np.ndarray) -> np.ndarray:
    """Its edge, closed by a curve through the flesh."""
    start = len(edge) // 5
    inside = [edge[-1], (0.6 * edge[start, 0] + 0.4 * edge[-1, 0], edge[-1, 1]), edge[start]]
    return np.vstack([edge[start:], _rounded(inside)])


def _between(line: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """A line's points at fractional numbers."""
    return np.column_stack([np.interp(numbers, np.arange(len(line)), x) for x in line.T])


def _rounded(points: object, *, closed: bool = False) -> np.ndarray:
    """Cut the corners off a line twice (Chaikin's method). An open line keeps its ends."""
    line = np.array(points, float)
    for _ in range(2):
        start, end = (line, np.roll(line, -1, axis=0)) if closed else (line[:-1], line[1:])
        cut = np.stack([0.75 * start + 0.25 * end, 0.25 * start + 0.75 * end], axis=1)
        line = cut.reshape(-1, 2) if closed else np.vstack([line[:1], *cut, line[-1:]])
    return line
