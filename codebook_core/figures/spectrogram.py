"""A broad-band spectrogram, and a tier of labels beneath it."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from codebook_core.figures import style
from codebook_core.figures.labels import HEARD_TIER, Label, are_estimates
from codebook_core.speech.recording import Recording

WINDOW, STEP = 0.008, 0.002  # s
MOST_COLUMNS = 2400
RANGE, HEADROOM = 55, 8  # dB: shown below the loudest, and by which that falls short of black

SIZE, SPACE = 8, 3  # points: of the letters, and between two labels
MOST_LINES, MOST_LABELS = 3, 150


def darkness(
    recording: Recording, channel: int, times: np.ndarray, top: float, loudest: float | None = None
) -> tuple[np.ndarray, float]:
    """(frequencies, times) from 0 for white to 1 for black, and the highest frequency in Hz.

    The greys are set by the sound's highest level, or else by `loudest`, in dB.
    """
    # About 20 s at a time, so that a long recording is never all in memory.
    parts = np.array_split(times, min(int((times[-1] - times[0]) / 20) + 1, len(times)))
    spectra = [recording.segment(part, channel).power_spectra(WINDOW, padding=4) for part in parts]
    hz = spectra[0][0]
    shown = hz <= top
    emphasis = hz[shown] ** 2 + 200**2  # +6 dB an octave
    power = np.concatenate([power[:, shown] for _, power in spectra]) * emphasis
    level = 10 * np.log10(power.T + 1e-20)
    quietest = max(level.max() if loudest is None else loudest, -60) - RANGE
    return np.clip((level - quietest) / (RANGE + HEADROOM), 0, 1), float(hz[shown][-1])


def draw_spectrogram(
    axes: Axes,
    recording: Recording,
    channel: int,
    span: tuple[float, float],
    top: float,
    clock: Callable[[np.ndarray], np.ndarray] | None = None,
) -> None:
    """`clock` turns the axes' times into the recording's, if they differ."""
    times = np.linspace(*span, int(np.clip((span[1] - span[0]) / STEP, 2, MOST_COLUMNS)))
    own = clock(times) if clock else times
    inside = (own >= 0) & (own <= recording.duration)
    if inside.sum() > 1:
        image, highest = darkness(recording, channel, own[inside], top)
        extent = (times[inside][0], times[inside][-1], 0, highest)
        axes.imshow(image, "Greys", vmin=0, vmax=1, origin="lower", aspect="auto", extent=extent)


def place_labels(
    labels: Sequence[Label], span: tuple[float, float], width: float
) -> list[tuple[float, int, Label]]:
    """The time, line and label of each that has room, on axes at least `width` points wide."""
    per_point, font = (span[1] - span[0]) / width, FontProperties(size=SIZE)
    free, placed = [span[0]] * MOST_LINES, []
    shown = [label for label in labels if label.end > span[0] and label.start < span[1]]
    if len(shown) > MOST_LABELS:
        return []
    for label in shown:
        start, end, text = label.start, label.end, label.shown
        half = per_point * text_to_path.get_text_width_height_descent(text, font, False)[0] / 2
        middle = (max(start, span[0]) + min(end, span[1])) / 2
        middle = min(max(middle, span[0] + half), span[1] - half)
        line = next((n for n, edge in enumerate(free) if middle - half >= edge - 1e-9), None)
        if line is not None:
            free[line] = middle + half + per_point * SPACE
            placed.append((middle, line, label))
    return placed


def count_lines(placed: Sequence[tuple[float, int, Label]]) -> int:
    return 1 + max((line for _, line, _ in placed), default=0)


def draw_labels(
    axes: Axes, labels: Sequence[Label], placed: Sequence[tuple[float, int, Label]]
) -> None:
    lines = count_lines(placed)
    spans = [(label.start, label.end - label.start) for label in labels]
    if are_estimates(labels):
        axes.broken_barh(spans, (0.05, lines - 0.1), **style.ESTIMATE)
        axes.text(-0.01, 0.5, HEARD_TIER, ha="right", va="center", transform=axes.transAxes)
    else:
        shades = (style.LABEL, "#f1f5f8")
        fills = [style.LOW if x.is_low else shades[n % 2] for n, x in enumerate(labels)]
        axes.broken_barh(spans, (0, lines), facecolors=fills, linewidth=0)
    for time, line, label in placed:
        look: dict = style.label_look(label.is_low) | {"ha": "center", "va": "center", "size": SIZE}
        if label.is_estimate:  # or the sides of a narrow box would cross its letters
            look["bbox"] = {"fc": "white", "ec": "none", "pad": 0}
        axes.text(time, line + 0.55, label.shown, in_layout=False, **look)
    axes.set_ylim(lines, 0)
    axes.set_axis_off()
