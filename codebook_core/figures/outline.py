"""The midsagittal outline, drawn as a head in profile with any sensors, and its area function.

The model gives only the airway, through whose points the drawing passes. The face, nose, teeth and
bone round it are polygons in the reference speaker's mm, and no result depends on them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon
from scipy.interpolate import CubicSpline

from codebook_core.figures import style
from codebook_core.figures.lips import front_parts
from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.geometry import shapes_to_outline, shapes_to_tubes
from codebook_core.tract.parameters import ALL_PARAMETERS
from codebook_core.tract.speaker import Speaker

SKIN, EDGE, TONGUE, FADED_TONGUE = "#f3dfd0", "#5c4033", "#e2808a", "#d9c3c5"
LIP, VELUM, BONE = "#cf6670", "#eeb0a8", "#d8cdb4"
FILLS = {
    **dict.fromkeys(("head", "upper jaw", "lower jaw"), SKIN),
    **dict.fromkeys(("upper lip", "lower lip", "glottis"), LIP),
    **dict.fromkeys(("front of upper lip", "front of lower lip"), LIP),
    **dict.fromkeys(("hard palate", "jaw bone"), BONE),
    **dict.fromkeys(("upper tooth", "lower tooth", "upper teeth", "lower teeth"), "white"),
    "soft palate": VELUM,
    "opening": "#3a1c1c",
}
# A tongue that is known, and one that is a guess: alone, and in the colour of each of a pair.
TONGUES = {None: (TONGUE, FADED_TONGUE), 0: ("#7db8dc", "#d3e0e8"), 1: ("#c586a6", "#e3d3db")}
MOVING = ("tongue", "soft palate", "upper lip", "lower lip", "lower tooth", "glottis")
VIEW = np.array([[-62.0, -78.0], [84.0, 72.0]])  # mm, round the reference speaker
CLOSE_VIEW = np.array([[-48.0, -48.0], [79.0, 69.0]])  # for a strip: without the larynx
WIDE_VIEW = np.array([[-54.0, -82.0], [94.0, 70.0]])  # with room for the lips from the front
FRONT_AT = np.array([64.0, -56.0])  # their middle, beneath the chin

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


class Marks(NamedTuple):
    """In the model's head, in mm. Among a trajectory's fields, each has a row for every frame."""

    estimated: np.ndarray  # (FLESH_POINTS, 2)
    measured: np.ndarray  # the same, with NaN where there is none
    trace: np.ndarray  # (points, 2)


@dataclass(frozen=True)
class Pose:
    shape: np.ndarray  # Maeda's parameters, alone or with the additions
    speaker: Speaker
    title: str = ""
    has_evidence: bool = True
    velum: float = 0.0
    marks: Marks | None = None  # in place of the model's own flesh points
    unmeasured: tuple[str, ...] = ()  # articulators that no sensor saw
    number: int | None = None  # its input's place in a pair, which colours it


def outlines_figure(poses: Sequence[Pose], *, named: bool = True) -> Figure:
    if len(poses) == 1:
        figure = style.new_figure(9.5, 4.8)
        pairs = [figure.subplots(1, 2, width_ratios=[1.15, 1])]
    else:
        columns = 3 if len(poses) in (3, 5, 6, 9) else min(len(poses), 4)
        rows = ceil(len(poses) / columns)
        figure = style.new_figure(2.9 * columns, 4.0 * rows)
        grid = figure.add_gridspec(2 * rows, columns, height_ratios=[3, 1] * rows)
        pairs = [
            [figure.add_subplot(grid[2 * (n // columns) + i, n % columns]) for i in (0, 1)]
            for n in range(len(poses))
        ]
    longest = max(float(_area_steps(pose)[1][-1]) for pose in poses)
    for pose, (head, areas) in zip(poses, pairs, strict=True):
        frame_head(head, largest(poses))
        draw_head(head, pose, named=named and len(poses) == 1)
        frame_areas(areas, longest)
        draw_areas(areas, pose)
        head.set_title(pose.title + ("" if pose.has_evidence else " (not trusted)"))
        if len(poses) > 1:
            head.set_axis_off()
    if marked := next((head for head, _ in pairs if len(head.lines) > 1), None):
        marked.legend(loc="lower right", handletextpad=0)
    return figure


def pairs_figure(pairs: Sequence[tuple[Pose, Pose]], names: Sequence[str]) -> Figure:
    """Each second pose over its first, scaled so that their palates coincide."""
    figure = outlines_figure([replace(first, number=0) for first, _ in pairs], named=False)
    heads, areas = figure.axes[::2], figure.axes[1::2]
    for (first, second), head, area in zip(pairs, heads, areas, strict=True):
        parts = head_parts(second.shape, second.velum)
        look: dict = {"ec": style.INPUTS[1], "lw": 1.3, "ls": "-" if second.has_evidence else ":"}
        for name in MOVING:
            points = second.speaker.place(parts[name]) * first.speaker.mouth / second.speaker.mouth
            head.add_artist(Polygon(points, fill=False, **look))
        sections, edges = _area_steps(second)
        area.stairs(sections, edges, **look)
        area.set_xlim(0, max(area.get_xlim()[1], edges[-1] + 0.5))
    keys = [
        Patch(fc=TONGUES[0][0], ec=style.BLUE, label=f"{names[0]} (filled)"),
        Patch(
            fill=False, ec=style.INPUTS[1], label=f"{names[1]} (outline, scaled to the same palate)"
        ),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=2)
    return figure


def strip_figure(poses: Sequence[Pose], columns: int = 8) -> Figure:
    """Small heads side by side, each under its title."""
    columns = min(columns, len(poses))
    rows = ceil(len(poses) / columns)
    figure = style.new_figure(1.9 * columns, 2.05 * rows)
    for n, pose in enumerate(poses):
        axes = figure.add_subplot(rows, columns, n + 1)
        frame_head(axes, largest(poses), CLOSE_VIEW)
        draw_head(axes, pose, sensors=False)
        axes.set_title(pose.title, fontsize=13)
        axes.set_axis_off()
    return figure


def largest(poses: Sequence[Pose]) -> Speaker:
    return Speaker(*np.max([(pose.speaker.pharynx, pose.speaker.mouth) for pose in poses], axis=0))


def frame_head(axes: Axes, speaker: Speaker, view: np.ndarray = VIEW) -> None:
    (left, bottom), (right, top) = speaker.place(view)
    axes.set(
        xlim=(left, right),
        ylim=(bottom, top),
        aspect="equal",
        xlabel="forward (mm)",
        ylabel="up (mm)",
    )


def frame_areas(axes: Axes, longest: float) -> None:
    axes.set(
        xlim=(0, longest + 0.5),
        ylim=(0, 16),
        xlabel="distance from the glottis (cm)",
        ylabel="area (cm²)",
    )


def draw_areas(axes: Axes, pose: Pose) -> list[Artist]:
    colour = style.INPUTS[pose.number or 0] if pose.has_evidence else style.GREY
    return [axes.stairs(*_area_steps(pose), fill=True, color=colour, alpha=0.7)]


def _area_steps(pose: Pose) -> tuple[np.ndarray, np.ndarray]:
    """Each section's area in cm², and the sections' edges in cm from the glottis."""
    tubes = shapes_to_tubes(pose.shape[None], pose.speaker)
    return tubes.areas[0], np.append(0, tubes.lengths[0].cumsum())


def draw_head(
    axes: Axes, pose: Pose, *, named: bool = False, sensors: bool = True, front: bool = False
) -> list[Artist]:
    parts, place = head_parts(pose.shape, pose.velum), pose.speaker.place
    fills = FILLS | {"tongue": TONGUES[pose.number][not pose.has_evidence]}
    colour = style.INPUTS[pose.number or 0]
    artists: list[Artist] = []
    if pose.unmeasured:
        note = "not measured: " + ", ".join(pose.unmeasured)
        look: dict = {"fontsize": 8, "bbox": {"fc": "white", "ec": "none", "pad": 1}}
        artists.append(axes.text(0.02, 0.02, note, transform=axes.transAxes, **look))
    if "lips" in pose.unmeasured:
        fills |= {name: FADED_TONGUE for name in fills if name.endswith(" lip")}
    placed = {name: place(points) for name, points in parts.items()}
    if front:
        middle, scale = place(FRONT_AT), pose.speaker.mouth
        placed |= {name: middle + scale * x for name, x in front_parts(pose.shape, parts).items()}
        x, y = middle - (0, 24 * scale)
        artists.append(axes.text(x, y, "from the front", ha="center", size=8, color=EDGE))
    for name, points in placed.items():
        edge = "none" if fills[name] == BONE else EDGE
        patch = Polygon(points, fc=fills[name], ec=edge, linewidth=0.7, joinstyle="round")
        artists.append(axes.add_artist(patch))
    if sensors and pose.marks:
        artists += draw_marks(axes, pose.marks)
    elif sensors:
        flesh = shapes_to_flesh_points(pose.shape[None], pose.speaker)[0]
        artists += axes.plot(*flesh.T, "o", color=colour, markersize=3, scalex=False, scaley=False)
    if named:
        _name_parts(axes, parts, pose.speaker)
    return artists


def _name_parts(axes: Axes, parts: dict[str, np.ndarray], speaker: Speaker) -> None:
    # Each part's place, and that of its name if a line joins the two.
    names = {
        "nasal cavity": ((18, 53), None),
        "hard palate": ((14, 39), (-14, 66)),
        "soft palate": ((-18, 32), (-44, 57)),
        "tongue": ((5, -5), None),
        "pharynx": ((-33, -15), (-49, -28)),
        "larynx": (parts["glottis"].mean(axis=0), (-47, -68)),
        "lips": (parts["lower lip"].mean(axis=0) + (3, 0), (74, -4)),
        "jaw": (parts["jaw bone"].mean(axis=0), (62, -48)),
    }
    for name, (point, text) in names.items():
        line = {"arrowstyle": "-", "color": EDGE, "linewidth": 0.6} if text else None
        at, label = (tuple(speaker.place(np.array(x, float))) for x in (point, text or point))
        axes.annotate(name, at, label, ha="center", va="center", color=EDGE, arrowprops=line)


def marks_at(fields: dict[str, np.ndarray], row: int) -> Marks | None:
    return Marks(*(fields[name][row] for name in Marks._fields)) if "measured" in fields else None


def draw_marks(axes: Axes, marks: Marks) -> list[Artist]:
    looks: dict[str, dict[str, Any]] = {
        "estimated": {"color": style.BLUE, "markersize": 3},
        "measured": {"markerfacecolor": "none", "markeredgecolor": "black", "markersize": 7},
        "trace": {"color": "black", "markersize": 1.5},
    }
    return [
        axes.plot(*points.T, "o", label=name, scalex=False, scaley=False, **looks[name])[0]
        for name, points in marks._asdict().items()
        if np.isfinite(points).any()
    ]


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
