"""Measured sensors beside estimated ones, as marks in a head."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from codebook_core.figures import style


class Marks(NamedTuple):
    """In the model's head, in mm. Among a trajectory's fields, each has a row for every frame."""

    estimated: np.ndarray  # (FLESH_POINTS, 2)
    measured: np.ndarray  # the same, with NaN where there is none
    trace: np.ndarray  # (points, 2)


def marks_at(fields: dict[str, np.ndarray], row: int) -> Marks | None:
    return Marks(*(fields[name][row] for name in Marks._fields)) if "measured" in fields else None


def draw_marks(axes: Axes, marks: Marks, *, named: bool = False) -> list[Artist]:
    looks: dict[str, dict[str, Any]] = {
        "estimated": {"color": style.BLUE, "markersize": 3},
        "measured": {"markerfacecolor": "none", "markeredgecolor": "black", "markersize": 7},
        "trace": {"color": "black", "markersize": 1.5},
    }
    lines = [
        axes.plot(*points.T, "o", label=name, scalex=False, scaley=False, **looks[name])[0]
        for name, points in marks._asdict().items()
        if np.isfinite(points).any()
    ]
    if named and len(lines) > 1:
        axes.legend(handles=lines, loc="lower right", handletextpad=0)
    return list(lines)
