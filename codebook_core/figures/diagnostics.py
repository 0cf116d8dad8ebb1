"""Pictures of the two papers' results: a slice through a codebook, and the error against k."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from codebook_core.codebook.evaluation import errors_at
from codebook_core.codebook.kinds import Codebook
from codebook_core.errors import OptionError
from codebook_core.figures import style
from codebook_core.inversion.tuning import Tuning

PIXELS = 240
CURVES = {"training": style.BLUE, "validation": style.RED}


def codebook_figure(codebook: Codebook, x_name: str, y_name: str) -> Figure:
    """Draw a slice through a codebook, along two parameters: one feature, the cells and the error.

    The error is left out for a user's model, which is not at hand.
    """
    space, scale = codebook.space, codebook.scale
    plane = [space.index(name, "axes") for name in (x_name, y_name)]
    if x_name == y_name:
        raise OptionError("`axes` needs two different parameters")
    shapes = _slice(codebook, plane)
    estimate, shown = codebook.predict(shapes), min(1, len(codebook.feature_names) - 1)
    name = f"{codebook.feature_names[shown]} ({scale.units} units)".replace("Hz units", "Hz")
    panels: list[tuple] = [(estimate[:, shown], "viridis", None, name)]
    if codebook.is_maeda:
        error, name = errors_at(codebook, shapes), f"largest error ({scale.error_units})"
        panels.append((error, "magma_r", LogNorm(1e-3, 1, clip=True), name))

    figure = style.new_figure(2 + 4 * len(panels), 4.6)
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    extent = np.column_stack([space.low, space.high])[plane].ravel()
    place = {"origin": "lower", "extent": extent, "aspect": np.divide(*space.radius[plane])}
    forbidden = np.where(space.is_allowed(shapes), np.nan, 0.25).reshape(PIXELS, PIXELS)
    cells = list(codebook.cells_at(shapes))
    for axes, (values, colours, norm, name) in zip(row, panels, strict=True):
        axes.imshow(forbidden, "Greys", vmin=0, vmax=1, **place)
        image = axes.imshow(values.reshape(PIXELS, PIXELS), colours, norm, **place)
        bar = figure.colorbar(image, ax=axes, shrink=0.85)
        bar.set_label(name, parse_math=False)
        if norm:
            style.plain_log_axis(bar.ax.yaxis)
        axes.set_xlabel(x_name, parse_math=False)
        for centre, radius in cells:
            corner, (width, height) = tuple((centre - radius)[plane]), 2 * radius[plane]
            axes.add_patch(Rectangle(corner, width, height, fill=False, linewidth=0.6))
    row[0].set_ylabel(y_name, parse_math=False)
    others = f"at {_level(codebook)[0]:.2f}" if space.is_maeda else "mid-range"
    others = f"The other parameters are {others}. " if space.dimensions > 2 else ""
    figure.supxlabel(f"{others}Grey is forbidden, and white is not covered.", fontsize=9)
    return figure


def _slice(codebook: Codebook, plane: list[int]) -> np.ndarray:
    """The shape at each pixel, row by row."""
    low, high = codebook.space.low, codebook.space.high
    x, y = (low + (high - low) * (np.arange(PIXELS)[:, None] + 0.5) / PIXELS).T[plane]
    shapes = np.tile(_level(codebook), (PIXELS**2, 1))
    shapes[:, plane] = np.column_stack([np.tile(x, PIXELS), np.repeat(y, PIXELS)])
    return shapes


def _level(codebook: Codebook) -> np.ndarray:
    """The values of the parameters outside the slice: near neutral, but off the faces of cells."""
    space = codebook.space
    neutral, width = 0.0 if space.is_maeda else space.centre, space.high - space.low
    return np.asarray(np.clip(neutral, space.low, space.high - 0.1 * width) + 0.017 * width)


def tuning_figure(tuning: Tuning) -> Figure:
    figure = style.new_figure(6, 4)
    axes = figure.subplots()
    draw_tuning(axes, tuning)
    axes.set_title("\n".join(tuning.notes()), fontsize=8, loc="left")
    return figure


def draw_tuning(axes: Axes, tuning: Tuning) -> None:
    """Draw the training and validation errors against k, and mark the minimum and the chosen k."""
    for column, (name, colour) in enumerate(CURVES.items()):
        ks, error, sd = tuning.k_grid, tuning.errors[:, column], tuning.sds[:, column]
        axes.plot(ks, error, "o-", color=colour, markersize=3, label=f"{name}, ± SD over folds")
        axes.fill_between(ks, error - sd, error + sd, color=colour, alpha=0.18, linewidth=0)
    axes.axvline(tuning.k, color="black", linestyle=":", label=f"chosen: k = {tuning.k:.4g}")
    least, label = tuning.errors[:, 1].min(), f"minimum: k = {tuning.k_minimum:.4g}"
    axes.plot(tuning.k_minimum, least, "o", color="black", fillstyle="none", ms=9, label=label)
    axes.set(
        xscale="log",
        xlabel="k: weight of acoustic fit against smoothness",
        ylabel="error per frame",
        ylim=(0, None),
    )
    style.plain_log_axis(axes.xaxis)
    axes.legend(frameon=True, edgecolor="none", framealpha=0.9)
