"""The polygons of a head in profile, and of its lips from the front, in the reference speaker's mm.

The model gives only the airway, through whose points the drawing passes, and the lips' opening. The
face, nose, teeth and bone round them are illustration, and no result depends on them.

All frames are worked out at once. A line is (frames, points, 2), and a point is (frames, 1, 2).
"""

from functools import cache
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from codebook_core.speech.observations import ramp
from codebook_core.tract.flesh import JAW, shapes_to_flesh_points
from codebook_core.tract.geometry import LIPS, MM, WIDTH, shapes_to_outline
from codebook_core.tract.parameters import ALL_PARAMETERS, DIMENSIONS

Parts = dict[str, np.ndarray]

STEPS = 4  # drawn points from each of the outline's to the next
# The outline's points at the tongue's root, the top of the throat, the soft palate's front edge,
# the apex of a curled tongue, the front of the alveolar ridge, and the upper incisors.
ROOT, THROAT, JUNCTION, APEX, RIDGE, INCISORS = 3, 12, 17, 23, 25, 26
NEAR_RIDGE = (4.0, 2.0)  # mm from the ridge, over which the tip comes to count as raised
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

FINE = np.arange(STEPS * INCISORS + 1) / STEPS  # the drawn points, counted in the outline's
SPLINE = CubicSpline(np.arange(INCISORS + 1), np.eye(INCISORS + 1))(FINE)  # from those to these
ACROSS = -np.cos(np.linspace(0, np.pi, 17))  # from corner to corner, closer together near them
FORWARD, UP = np.eye(2)

_interp_rows = np.vectorize(np.interp, signature="(n),(m),(m)->(n)")


def head_parts(shapes: np.ndarray, velum: np.ndarray | float) -> Parts:
    """Each part's polygon in profile, from the furthest back in the picture to the foremost.

    One shape gives polygons of (points, 2), and many shapes give (frames, points, 2).
    """
    rows = np.atleast_2d(shapes)
    outline, jaw = shapes_to_outline(rows), shapes_to_flesh_points(rows)[:, [JAW]]
    inner, outer = outline.inner, outline.outer
    surface, wall = _smooth_contours(inner, outer)

    tooth = jaw + LOWER_TOOTH
    # The model knows nothing of the lower teeth, which must not narrow its airway.
    airway = _interp_rows(tooth[:, :2, 0], inner[:, INCISORS:, 0], inner[:, INCISORS:, 1])
    tooth[..., 1] -= (tooth[:, :2, 1] - airway).max(axis=1, keepdims=True, initial=0)
    upper_lip, lower_lip = _upper_lip(outer), _lower_lip(inner, tooth)
    floor = np.minimum(jaw - (12, 3), inner[:, [INCISORS]] - (4, 10))
    chin = jaw + CHIN
    chin[..., 1] = np.minimum(chin[..., 1], inner[:, -1:, 1] - (13, 19, 25, 28, 29))
    front, back = inner[:, :1], outer[:, :1]  # of the glottis
    neck = _line(front * FORWARD + (17, -50), front + (14, -8), front * FORWARD + (12, -200))
    parts = {
        "soft palate": _soft_palate(inner, outer, wall, np.reshape(velum, (-1, 1, 1))),
        "head": _line(
            back * FORWARD + (0, -200),
            wall[:, : STEPS * THROAT],
            _rounded(outer[:, [THROAT]], NASAL_ROOF, NOSE),
            [(-200, 200), (-200, -200)],
        ),
        "upper jaw": _line(
            wall[:, STEPS * JUNCTION :],
            upper_lip,
            _rounded(upper_lip[:, -1:], [(55, 30)], NASAL_FLOOR),
        ),
        "lower jaw": _line(
            front * FORWARD + (0, -200),
            surface[:, : STEPS * ROOT + 1],
            [(0, -30)],
            _rounded(floor, floor + (3, -1), tooth[:, [6, 2]]),
            lower_lip,
            _rounded(lower_lip[:, -1:], chin, neck),
        ),
        "hard palate": _rounded(np.tile(HARD_PALATE, (len(rows), 1, 1)), closed=True),
        "jaw bone": _rounded(jaw + JAW_BONE, closed=True),
        "tongue": _line(
            surface[:, STEPS * ROOT : STEPS * APEX],
            _tongue_front(_by_name(rows), surface, wall, floor, tooth),
            _rounded(floor, floor + (0, -13), [(0, -38)], inner[:, [ROOT]]),
        ),
        "upper lip": _red_of_lip(upper_lip),
        "lower lip": _red_of_lip(lower_lip),
        "upper tooth": _line(
            wall[:, -STEPS:], _rounded(wall[:, -1:], UPPER_TOOTH, wall[:, [-STEPS]])
        ),
        "lower tooth": _rounded(tooth, closed=True),
        "glottis": _line(front, front - 3 * UP, back - 3 * UP, back),
    }
    return {name: x.reshape(*shapes.shape[:-1], -1, 2) for name, x in parts.items()}


def front_parts(shapes: np.ndarray, side: Parts) -> Parts:
    """The lips and teeth from the front, round the opening's middle. `side` is the profile."""
    named, heights = _by_name(shapes), {name: x[..., 1] for name, x in side.items()}
    top, upper_edge = (heights[x].min(-1, keepdims=True) for x in ("upper lip", "upper tooth"))
    bottom, lower_edge = (heights[x].max(-1, keepdims=True) for x in ("lower lip", "lower tooth"))
    height = np.maximum(top - bottom, 0)
    width = MM * (shapes[..., :DIMENSIONS] @ LIPS[WIDTH, :-1, None] + LIPS[WIDTH, -1]).clip(0)
    edge = np.sqrt(1 - ACROSS**2) * height / 2

    def opening(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The part of the ellipse that lies between two heights."""
        off_middle = (2 * np.maximum(low, -high) / height.clip(1e-6)).clip(0, 1)
        x = ACROSS * width / 2 * np.sqrt(1 - off_middle**2)
        y = np.sqrt(1 - (2 * x / width.clip(1e-6)) ** 2) * height / 2
        over, under = ((sign * y).clip(low, high).clip(-y, y) for sign in (1, -1))
        return np.stack([np.hstack([x, -x]), np.hstack([over, under[..., ::-1]])], axis=-1)

    # Pushing the lips forward draws their corners in, and thickens them.
    corner = np.maximum(23 - 3 * named["lip_protrusion"], width / 2 + 3)
    thickness = 7.5 + 1.2 * named["lip_protrusion"]
    arch = (1 - ACROSS**2) ** 0.7 * (height / 2 + thickness)
    bow = 1.5 * (ACROSS.round(6) == 0)

    def lip(sign: int, outside: np.ndarray) -> np.ndarray:
        x = np.hstack([ACROSS * width / 2, -corner * ACROSS])
        return np.stack([x, sign * np.hstack([edge, outside])], axis=-1)

    # Lips that are pushed forward shade the teeth. One that is tucked under them bares them.
    shade = 1.5 * named["lip_protrusion"].clip(0)
    bared = height * (named["lip_tuck"] / 1.5).clip(0, 1)
    upper_teeth = height / 2 - np.maximum(top - upper_edge - shade, bared)
    lower_teeth = np.minimum(lower_edge - bottom - height / 2 - shade, upper_teeth)
    return {
        "opening": opening(-height, height),
        "lower teeth": opening(-height, np.maximum(lower_teeth, -height)),
        "upper teeth": opening(np.minimum(upper_teeth, height), height),
        "front of upper lip": lip(1, arch - bow),
        "front of lower lip": lip(-1, 1.08 * arch),
    }


def _by_name(shapes: np.ndarray) -> dict[str, np.ndarray]:
    """Each parameter as a column (..., 1). Additions that are not given are 0."""
    whole = shapes @ np.eye(shapes.shape[-1], len(ALL_PARAMETERS))
    return {name: whole[..., n, None] for n, name in enumerate(ALL_PARAMETERS)}


def _smooth_contours(inner: np.ndarray, outer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Curves through the points up to the incisors, which touch where those do and never cross."""
    surface, wall = (SPLINE @ contour[:, : INCISORS + 1] for contour in (inner, outer))
    along, across = np.gradient(wall, axis=1), surface - wall
    is_beyond = along[..., 1:] * across[..., :1] < along[..., :1] * across[..., 1:]
    touches = _between(np.linalg.norm(inner - outer, axis=2, keepdims=True), FINE) < 0.01
    return np.where(is_beyond | touches, wall, surface), wall


def _soft_palate(
    inner: np.ndarray, outer: np.ndarray, wall: np.ndarray, velum: np.ndarray
) -> np.ndarray:
    """The soft palate, whose free end swings down as far as the tongue leaves room."""
    uvula, top = ((1 - velum) * shut + velum * open_ for shut, open_ in (UVULA, VELUM_TOP))
    on_wall, on_tongue = _between(outer, uvula[..., 0]), _between(inner, uvula[..., 0])
    room, depth = np.linalg.norm(on_tongue - on_wall, axis=2, keepdims=True), uvula[..., 1:]
    depth = depth * (0.9 * room / depth.clip(1e-6)).min(axis=1, keepdims=True, initial=1)
    hanging = on_wall + (on_tongue - on_wall) * depth / room.clip(1e-6)
    fixed = wall[:, STEPS * (JUNCTION - 2) : STEPS * JUNCTION + 1]
    return _line(fixed[:, ::-1], _rounded(fixed[:, :1], hanging, top, NASAL_FLOOR[-1:]))


def _tongue_front(
    named: dict[str, np.ndarray],
    surface: np.ndarray,
    wall: np.ndarray,
    floor: np.ndarray,
    tooth: np.ndarray,
) -> np.ndarray:
    """The tongue from its blade, round the tip and along the underside, to the mouth's floor."""
    # A tip that is raised to the ridge ends there, unless it is as near to the teeth.
    gaps = np.linalg.norm(wall - surface, axis=2)[:, ::STEPS]
    raised = np.maximum(named["tip_height"] / 2, ramp(gaps[:, [RIDGE]], *NEAR_RIDGE)).clip(0, 1)
    last = STEPS * (INCISORS - raised * np.diff(gaps[:, -2:]).clip(0, 1))
    blade = _between(surface, np.minimum(np.arange(STEPS * APEX, len(FINE)), last))
    apex, end = blade[:, :1], blade[:, -1:]
    reach = 2 + 0.8 * named["tip_advance"].clip(0, 3)
    bends = np.dstack([reach * (0, 1, 1, 0), raised * (0, 0, -1, -4)])
    bends += [(0, 0), (0, -1.8), (-1, -5.2), (-5, -5.5)]
    hollow = np.minimum(floor, end - 7) * FORWARD + (end - 4 + floor) / 2 * UP
    under = _rounded(end + bends, hollow, floor)
    # The tip stays behind the lower teeth, unless it is above them.
    back = _line(tooth[:, [5, 6, 7, 0]], tooth[:, :1] + (4.5, 1))
    furthest = _interp_rows(under[:, 1:, 1], back[..., 1], back[..., 0]) - 0.3
    under[:, 1:, 0] = np.minimum(under[:, 1:, 0], furthest)
    flat = _line(blade, under)

    # A curled tongue ends at its apex, and the airway in front runs on beneath it.
    bends = (floor - apex) * UP * np.array([[0], [0], [0.25], [0.55], [0.85]])
    curled = _rounded(apex + bends + [(0, 0), (1.8, -2), (3.5, 0), (0, 0), (-2, 0)], floor)
    curled = _between(curled, np.linspace(0, curled.shape[1] - 1, flat.shape[1]))
    # Only as far as the airway there is wider than at the apex, or a closure would be drawn open.
    wider = gaps[:, APEX + 1 :].min(axis=1, keepdims=True) - gaps[:, [APEX]]
    share = np.minimum(named["tip_curl"] / FULL_CURL, wider / CURL_ROOM).clip(0, 1)
    return flat + share[..., None] * (curled - flat)


def _upper_lip(outer: np.ndarray) -> np.ndarray:
    """The upper lip's edge: from its inside, along the airway and round its front."""
    inside = _rounded([(44.4, 25), (44.6, 18.2)], outer[:, [-2]])
    return _line(inside, _rounded(outer[:, -1:] + [(0, 0), (2.5, 0.3), (4.5, 4), (3, 9)]))


def _lower_lip(inner: np.ndarray, tooth: np.ndarray) -> np.ndarray:
    """The lower lip's edge. Its inside lies against the teeth, and over them when it is tucked."""
    back, front = inner[:, [-2]], inner[:, -1:]
    heights = np.minimum(tooth[:, [2, 1]] + [[2], [1]], back - [[8], [3]])
    against = (tooth[:, [2]] + 0.4) * FORWARD + heights * UP
    inside = _rounded(against, back + [(-0.7, -2), (-0.3, 0), (0, 0)])
    return _line(inside, _rounded(front + [(0, 0), (2.5, -0.4), (4.5, -4.5), (2, -10)]))


def _red_of_lip(edge: np.ndarray) -> np.ndarray:
    """The red of a lip: its edge, closed by a curve through the flesh."""
    red = edge[:, edge.shape[1] // 5 :]
    start, end = red[:, :1], red[:, -1:]
    return _line(red, _rounded(end, end + 0.6 * (start - end) * FORWARD, start))


def _line(*pieces: Any) -> np.ndarray:
    """Join pieces end to end. A list of points is the same in every frame."""
    frames = np.zeros((max(len(x) for x in pieces if isinstance(x, np.ndarray)), 1, 1))
    return np.concatenate([x + frames for x in pieces], axis=1)


def _between(line: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """A line's points at fractional numbers, which are (points,) or (frames, points)."""
    frames, before = np.arange(len(line))[:, None], numbers.astype(int).clip(0, line.shape[1] - 2)
    start, end = line[frames, before], line[frames, before + 1]
    return np.asarray(start + (numbers - before)[..., None] * (end - start))


def _rounded(*pieces: Any, closed: bool = False) -> np.ndarray:
    """Join pieces, and round their corners. An open line keeps its ends."""
    line = _line(*pieces)
    return np.asarray(_corner_cutter(line.shape[1], closed) @ line)


@cache
def _corner_cutter(points: int, closed: bool) -> np.ndarray:
    """The matrix that cuts the corners off a line of so many points twice (Chaikin's method)."""
    line = np.eye(points)
    for _ in range(2):
        start, end = (line, np.roll(line, -1, axis=0)) if closed else (line[:-1], line[1:])
        cut = np.stack([0.75 * start + 0.25 * end, 0.25 * start + 0.75 * end], axis=1)
        line = np.vstack([*cut] if closed else [line[:1], *cut, line[-1:]])
    return line
