"""A tier of labels beneath a spectrogram, on as many lines as keep them apart."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

SIZE, SPACE = 8, 3  # points: of the letters, and between two labels
MOST_LINES, MOST_LABELS = 3, 150


class Label(NamedTuple):
    start: float
    end: float
    text: str


def place_labels(
    labels: Sequence[Label], span: tuple[float, float], width: float
) -> list[tuple[float, int, str]]:
    """The time, line and text of each that has room, on axes at least `width` points wide."""
    per_point, font = (span[1] - span[0]) / width, FontProperties(size=SIZE)
    free, placed = [span[0]] * MOST_LINES, []
    shown = [label for label in labels if label.end > span[0] and label.start < span[1]]
    if len(shown) > MOST_LABELS:
        return []
    for start, end, text in shown:
        half = per_point * text_to_path.get_text_width_height_descent(text, font, False)[0] / 2
        middle = (max(start, span[0]) + min(end, span[1])) / 2
        middle = min(max(middle, span[0] + half), span[1] - half)
        line = next((n for n, edge in enumerate(free) if middle - half >= edge - 1e-9), None)
        if line is not None:
            free[line] = middle + half + per_point * SPACE
            placed.append((middle, line, text))
    return placed


def count_lines(placed: Sequence[tuple[float, int, str]]) -> int:
    return 1 + max((line for _, line, _ in placed), default=0)


def draw_labels(
    axes: Axes, labels: Sequence[Label], placed: Sequence[tuple[float, int, str]]
) -> None:
    lines = count_lines(placed)
    spans = [(label.start, label.end - label.start) for label in labels]
    axes.broken_barh(spans, (0, lines), facecolors=("#dbe6ee", "#f1f5f8"), linewidth=0)
    for time, line, text in placed:
        axes.text(time, line + 0.55, text, ha="center", va="center", fontsize=SIZE, in_layout=False)
    axes.set_ylim(lines, 0)
    axes.set_axis_off()
