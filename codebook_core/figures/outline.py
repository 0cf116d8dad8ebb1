"""Figures of a head in profile, with any sensors, and of its area function."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any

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
WIDE_VIEW = np.array([[-54.0, -82.0], [94.0, 70.0]])  # with room for the lips from the front
FRONT_AT = np.array([64.0, -56.0])  # their middle, beneath the chin
# The dots in a head: flesh points, sensors and a trace of the palate.
MARKS: dict[str, dict[str, Any]] = {
    "estimated": {"markersize": 3},
    "measured": {"markerfacecolor": "none", "markeredgecolor": "black", "markersize": 7},
    "trace": {"color": "black", "markersize": 1.5},
}
OWN_OFFSETS = "each with its own offset:\ndistances between them are not as measured"


@dataclass(frozen=True)
class Pose:
    """One head, and how it is to be drawn."""

    shape: np.ndarray  # Maeda's parameters, alone or with the additions
    speaker: Speaker
    title: str = ""
    has_evidence: bool = True
    velum: float = 0.0
    marks: dict[str, np.ndarray] = field(default_factory=dict)  # (points, 2) in mm, as in MARKS
    unmeasured: tuple[str, ...] = ()  # articulators that no sensor saw
    number: int | None = None  # its input's place in a pair, which colours it


def outlines_figure(poses: Sequence[Pose], *, named: bool = True) -> Figure:
    """Draw each pose's head and area function. The parts of a single head may be `named`."""
    if len(poses) == 1:
        figure = style.new_figure(9.5, 4.8)
        pairs = [figure.subplots(1, 2, width_ratios=[1.15, 1])]
    else:
        columns = 3 if len(poses) in (3, 5, 6, 9) else min(len(poses), 4)
        rows = ceil(len(poses) / columns)
        figure = style.new_figure(2.9 * columns, 4.0 * rows)
        grid = figure.add_gridspec(2 * rows, columns, height_ratios=[3, 1] * rows)
        places = (divmod(n, columns) for n in range(len(poses)))
        pairs = [[figure.add_subplot(grid[2 * y + i, x]) for i in (0, 1)] for y, x in places]
    longest = max(float(_area_steps(pose)[1][-1]) for pose in poses)
    for pose, (head, areas) in zip(poses, pairs, strict=True):
        frame_head(head, largest(poses))
        draw_head(head, pose)
        frame_areas(areas, longest)
        draw_areas(areas, pose)
        head.set_title(pose.title + ("" if pose.has_evidence else " (not trusted)"))
        if len(poses) > 1:
            head.set_axis_off()
        elif named:
            _name_parts(head, pose)
    if marked := next((head for head, _ in pairs if len(head.lines) > 1), None):
        marked.legend(loc="lower right", handletextpad=0)
        areas = figure.axes[figure.axes.index(marked) + 1]
        note_sensors(areas, f"sensors, {OWN_OFFSETS}")
    return figure


def pairs_figure(firsts: Sequence[Pose], seconds: Sequence[Pose], names: Sequence[str]) -> Figure:
    """Draw each second pose over its first, scaled so that their palates coincide."""
    figure = outlines_figure([replace(first, number=0) for first in firsts], named=False)
    heads, areas = figure.axes[::2], figure.axes[1::2]
    for first, second, head, area in zip(firsts, seconds, heads, areas, strict=True):
        parts = head_parts(second.shape, second.velum)
        look: dict = {"ec": style.INPUTS[1], "lw": 1.3, "ls": "-" if second.has_evidence else ":"}
        for name in MOVING:
            points = second.speaker.place(parts[name]) * first.speaker.mouth / second.speaker.mouth
            head.add_artist(Polygon(points, fill=False, **look))
        sections, edges = _area_steps(second)
        area.stairs(sections, edges, **look)
        area.set_xlim(0, max(area.get_xlim()[1], edges[-1] + 0.5))
    filled = Patch(fc=TONGUES[0][0], ec=style.BLUE, label=f"{names[0]} (filled)")
    line = Patch(
        fill=False, ec=look["ec"], label=f"{names[1]} (outline, scaled to the same palate)"
    )
    figure.legend(handles=[filled, line], loc="outside lower center", ncols=2)
    return figure


def largest(poses: Sequence[Pose]) -> Speaker:
    """A speaker whose view holds every one of these heads."""
    return Speaker(*np.max([(pose.speaker.pharynx, pose.speaker.mouth) for pose in poses], axis=0))


def frame_head(axes: Axes, speaker: Speaker, view: np.ndarray = VIEW) -> None:
    across, up = speaker.place(view).T
    axes.set(xlim=across, ylim=up, aspect="equal", xlabel="forward (mm)", ylabel="up (mm)")


def frame_areas(axes: Axes, longest: float) -> None:
    axes.set(xlim=(0, longest + 0.5), ylim=(0, 16))
    axes.set(xlabel="distance from the glottis (cm)", ylabel="area (cm²)")


def note_sensors(axes: Axes, caption: str) -> None:
    """Say what the rings are, in the empty top of an area function."""
    axes.text(1, 1, f"○ {caption}", size=7, ha="right", va="top", transform=axes.transAxes)


def draw_areas(axes: Axes, pose: Pose) -> list[Artist]:
    colour = style.INPUTS[pose.number or 0] if pose.has_evidence else style.GREY
    return [axes.stairs(*_area_steps(pose), fill=True, color=colour, alpha=0.7)]


def _area_steps(pose: Pose) -> tuple[np.ndarray, np.ndarray]:
    """Each section's area in cm², and the sections' edges in cm from the glottis."""
    tubes = shapes_to_tubes(pose.shape[None], pose.speaker)
    return tubes.areas[0], np.append(0, tubes.lengths[0].cumsum())


def draw_head(axes: Axes, pose: Pose, *, front: bool = False) -> list[Artist]:
    """Draw a head and its dots, and with `front` its lips from the front. Returns what it drew."""
    parts, place = head_parts(pose.shape, pose.velum), pose.speaker.place
    fills = FILLS | {"tongue": TONGUES[pose.number][not pose.has_evidence]}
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
    marks = pose.marks or {"estimated": shapes_to_flesh_points(pose.shape[None], pose.speaker)[0]}
    for name, points in marks.items():
        if np.isfinite(points).any():
            look = {"color": style.INPUTS[pose.number or 0], "label": name} | MARKS[name]
            artists += axes.plot(*points.T, "o", scalex=False, scaley=False, **look)
    return artists


def _name_parts(axes: Axes, pose: Pose) -> None:
    parts, speaker = head_parts(pose.shape, pose.velum), pose.speaker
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
