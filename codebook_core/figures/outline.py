"""The midsagittal outline, drawn as a head in profile, and its area function."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from codebook_core.figures import style
from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.geometry import shapes_to_outline, shapes_to_tubes
from codebook_core.tract.speaker import Speaker

SKIN, EDGE, TONGUE, FADED_TONGUE, LIP, BONE = (
    "#f3dfd0",
    "#5c4033",
    "#e2808a",
    "#d9c3c5",
    "#cf6670",
    "#d8cdb4",
)
VIEW = np.array([[-62.0, -78.0], [84.0, 72.0]])  # mm, round the reference speaker

# The model gives only the airway. The face, teeth and bone round it are drawn for the eye, in the
# reference speaker's mm, and no result depends on them.
NOSE = [(59, 34), (63, 36.5), (72, 39), (74, 44), (67, 56), (60, 68), (58, 80), (58, 200)]
BACK_OF_HEAD = [(-200, 200), (-200, -200)]
HARD_PALATE = [
    (-6, 35.5),
    (6, 37.5),
    (20, 35.5),
    (33, 26),
    (41, 20.5),
    (46, 24),
    (45, 33),
    (30, 41),
    (8, 42),
    (-6, 39),
]
UPPER_TOOTH = [(41.5, 21.5), (46, 24), (47.5, 19), (46.5, 14.5), (44, 16)]
LOWER_TOOTH = [(-3.5, 0), (1.5, -1), (2.5, 6), (1.5, 11.5), (-1.5, 7)]  # from the jaw's sensor
JAW_BONE = [(-3.5, 1), (2, 0), (1, -9), (3, -19), (-2, -25), (-9, -21), (-8, -10)]
CHIN = [(7, -7), (10, -17), (7, -27), (-5, -32), (-24, -34)]


@dataclass(frozen=True)
class Pose:
    shape: np.ndarray
    speaker: Speaker
    title: str = ""
    trusted: bool = True


def outlines_figure(poses: Sequence[Pose]) -> Figure:
    if len(poses) == 1:
        figure = style.new_figure(9.5, 4.8)
        pairs = [figure.subplots(1, 2, width_ratios=[1.15, 1])]
    else:
        columns = 3 if len(poses) in (3, 5, 6, 9) else min(len(poses), 4)
        rows = -(-len(poses) // columns)
        figure = style.new_figure(2.9 * columns, 4.0 * rows)
        grid = figure.add_gridspec(2 * rows, columns, height_ratios=[3, 1] * rows)
        pairs = [
            [figure.add_subplot(grid[2 * (n // columns) + i, n % columns]) for i in (0, 1)]
            for n in range(len(poses))
        ]
    longest = max(
        float(shapes_to_tubes(pose.shape[None], pose.speaker).lengths.sum()) for pose in poses
    )
    for pose, (head, areas) in zip(poses, pairs, strict=True):
        frame_head(
            head, Speaker(*np.max([(p.speaker.pharynx, p.speaker.mouth) for p in poses], axis=0))
        )
        draw_head(head, pose, named=len(poses) == 1)
        frame_areas(areas, longest)
        draw_areas(areas, pose)
        head.set_title(pose.title + ("" if pose.trusted else " (not trusted)"))
        if len(poses) > 1:
            head.set_axis_off()
    return figure


def frame_head(axes: Axes, speaker: Speaker) -> None:
    (left, bottom), (right, top) = speaker.place(VIEW)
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
    tubes = shapes_to_tubes(pose.shape[None], pose.speaker)
    edges = np.append(0, tubes.lengths[0].cumsum())
    return [
        axes.stairs(
            tubes.areas[0],
            edges,
            fill=True,
            color=style.BLUE if pose.trusted else style.GREY,
            alpha=0.7,
        )
    ]


def draw_head(axes: Axes, pose: Pose, *, named: bool = False) -> list[Artist]:
    outline = shapes_to_outline(pose.shape[None])
    inner, outer, flesh = (
        outline.inner[0],
        outline.outer[0],
        shapes_to_flesh_points(pose.shape[None])[0],
    )
    jaw, upper, lower = flesh[5], outer[28], inner[28]
    upper_lip = np.array(
        [(47.5, upper[1] + 1), upper + (-1, 0), upper + (4, 2), upper + (4, 8), (51, upper[1] + 9)]
    )
    lower_lip = np.array(
        [(47, lower[1] - 1), lower + (-1, 0), lower + (4, -2), lower + (3, -8), (49, lower[1] - 9)]
    )
    chin = jaw + CHIN
    chin[:, 1] = np.minimum(chin[:, 1], lower[1] - 13 - np.array([0, 6, 12, 15, 16]))
    neck = [(inner[0, 0] + 17, -50), inner[0] + (14, -8), (inner[0, 0] + 12, -200)]
    under_tip = jaw + np.array([(-7, 1), (-12, -8)])
    under_tip[0, 1] = min(under_tip[0, 1], inner[26, 1] - 4)
    tongue = [
        *_rounded([*inner[3:27], inner[26] + (2, -2.5), *under_tip]),
        *_rounded([under_tip[1], jaw + (-13, -20), (0, -38), inner[3]]),
    ]
    head = [
        (outer[0, 0], -200),
        *outer[:27],
        outer[27],
        *_rounded([*upper_lip[:4], (57, upper[1] + 12), *NOSE]),
        *BACK_OF_HEAD,
    ]
    floor = [
        (inner[0, 0], -200),
        *inner[:4],
        (0, -30),
        *under_tip[::-1],
        jaw + (2, 0),
        *_rounded([*lower_lip[:4], *chin, *neck]),
    ]
    glottis = [inner[0], inner[0] + (0, -3), outer[0] + (0, -3), outer[0]]
    parts = (
        (head, SKIN, EDGE),
        (floor, SKIN, EDGE),
        (_rounded(HARD_PALATE, closed=True), BONE, "none"),
        (_rounded(jaw + JAW_BONE, closed=True), BONE, "none"),
        (tongue, TONGUE if pose.trusted else FADED_TONGUE, EDGE),
        (_rounded(upper_lip), LIP, "none"),
        (_rounded(lower_lip), LIP, "none"),
        (UPPER_TOOTH, "white", EDGE),
        (jaw + LOWER_TOOTH, "white", EDGE),
        (glottis, LIP, EDGE),
    )
    place = pose.speaker.place
    artists: list[Artist] = [
        axes.add_patch(
            Polygon(place(np.array(points, float)), facecolor=fill, edgecolor=edge, linewidth=0.9)
        )
        for points, fill, edge in parts
    ]
    artists += axes.plot(
        *place(flesh).T, "o", color=style.BLUE, markersize=3, scalex=False, scaley=False
    )
    names = {
        "hard palate": ((14, 38), (14, 56)),
        "soft palate": ((-22, 30), (-34, 52)),
        "tongue": ((5, -5), (5, -5)),
        "pharynx": (outer[7] + (2, 0), (-48, -28)),
        "larynx": ((inner[0] + outer[0]) / 2 - (0, 2), (-47, -68)),
        "lips": (lower + (3, -4), (74, -4)),
        "jaw": (jaw + (-2, -16), (62, -48)),
    }
    for name, (point, text) in names.items() if named else ():
        line = None if name == "tongue" else {"arrowstyle": "-", "color": EDGE, "linewidth": 0.6}
        at, label = (tuple(place(np.array(x, float))) for x in (point, text))
        artists.append(
            axes.annotate(name, at, label, ha="center", va="center", color=EDGE, arrowprops=line)
        )
    return artists


def _rounded(points: object, *, closed: bool = False) -> np.ndarray:
    """Cut the corners off a line twice (Chaikin's method). An open line keeps its ends."""
    line = np.array(points, float)
    for _ in range(2):
        start, end = (line, np.roll(line, -1, axis=0)) if closed else (line[:-1], line[1:])
        cut = np.stack([0.75 * start + 0.25 * end, 0.25 * start + 0.75 * end], axis=1).reshape(
            -1, 2
        )
        line = cut if closed else np.vstack([line[:1], cut, line[-1:]])
    return line
