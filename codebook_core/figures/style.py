"""The look that all pictures share."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#d55e00", "#8a8a8a"  # safe for colour blindness
INPUTS, MEASURED = (BLUE, "#882255"), "#222222"  # of two that are compared, and of sensors
LABEL, LOW = "#dbe6ee", "#c62828"  # behind a label, and behind one whose `match` is low
# An estimated label's box. Italics would not do: they turn a into ɑ.
ESTIMATE: dict[str, Any] = {"facecolor": "none", "edgecolor": GREY, "linestyle": "--", "lw": 0.6}
# matplotlib has one set of settings. Threads that overlapped would restore each other's for good.
_STYLING = threading.RLock()


@contextmanager
def house_style() -> Iterator[None]:
    with _STYLING, matplotlib.rc_context({
        "text.parse_math": False,  # a label's $ is just a character
        "text.usetex": False,
        "font.family": "DejaVu Sans",  # comes with matplotlib, and covers the IPA
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "svg.hashsalt": "vtcodebook",
    }):  # fmt: skip
        yield


def new_figure(width: float, height: float) -> Figure:
    """Make a figure of this size in inches. It is tied to no window, so needs no display."""
    return Figure((width, height), layout="constrained")


def render(figure: Figure, form: str, dpi: int = 150) -> bytes:
    image = io.BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(form)
    figure.savefig(image, format=form, dpi=dpi, metadata=undated)
    return image.getvalue()


def label_look(is_low: bool) -> dict[str, Any]:
    box = {"fc": LOW, "ec": "none", "pad": 1.5}
    return {"color": "white", "weight": "bold", "bbox": box} if is_low else {}


def plain_log_axis(axis: matplotlib.axis.Axis) -> None:
    """Label a log axis 0.1, 1, 10: its usual labels are mathematical text, which is turned off."""
    axis.set_major_formatter(lambda value, _: f"{value:g}")
    axis.set_minor_formatter("")
