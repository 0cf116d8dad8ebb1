"""Figures of a head in profile, with any sensors, and of its area function."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon

from codebook_core.figures import style
from codebook_core.figures.head import front_parts, head_parts
from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.geometry import shapes_to_tubes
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
