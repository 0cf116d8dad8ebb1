"""A slice through a codebook: its cells, and its error against the simulation."""

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from codebook_core.codebook.hypercuboids import PolynomialCodebook
from codebook_core.codebook.kinds import Codebook
from codebook_core.codebook.model import blank_uncovered, to_distance_scale
from codebook_core.errors import InputError
from codebook_core.figures import style
from codebook_core.tract.parameters import DIMENSIONS, PARAMETERS
from codebook_core.tract.simulation import Simulation

PIXELS = 240


def codebook_figure(codebook: Codebook, across: int, up: int) -> Figure:
    if across == up:
        raise InputError("--axes needs two different parameters")
    low, high = codebook.low, codebook.high
    # Near the neutral shape, but off the faces where cells meet.
    level = float(np.clip(0.0, low, high - 0.1 * (high - low)) + 0.017 * (high - low))
    ticks = low + (high - low) * (np.arange(PIXELS) + 0.5) / PIXELS
    shapes = np.full((PIXELS**2, DIMENSIONS), level)
    shapes[:, across], shapes[:, up] = np.tile(ticks, PIXELS), np.repeat(ticks, PIXELS)
    truth = blank_uncovered(Simulation(codebook.features).predict(shapes), shapes, codebook)
    estimate = codebook.predict(shapes)
    error = np.abs(
        to_distance_scale(estimate, codebook.features) - to_distance_scale(truth, codebook.features)
    )

    figure = style.new_figure(10, 4.6)
    left, right = figure.subplots(1, 2, sharey=True)
    in_hz = codebook.features == "formants"
    panels = (
        (
            left,
            estimate[:, 1],
            "viridis",
            None,
            "F2 (Hz)" if in_hz else "second cepstral coefficient",
        ),
        (
            right,
            error.max(axis=1),
            "magma_r",
            LogNorm(1e-3, 1, clip=True),
            f"largest error ({'Bark' if in_hz else 'cepstral units'})",
        ),
    )
    extent = (low, high, low, high)
    forbidden = np.where(np.isnan(truth[:, 0]), 0.25, np.nan).reshape(PIXELS, PIXELS)
    for axes, values, colours, norm, name in panels:
        axes.imshow(forbidden, "Greys", vmin=0, vmax=1, origin="lower", extent=extent)
        image = axes.imshow(
            values.reshape(PIXELS, PIXELS), colours, norm, origin="lower", extent=extent
        )
        bar = figure.colorbar(image, ax=axes, label=name, shrink=0.85)
        if norm:
            style.plain_log_axis(bar.ax.yaxis)
        axes.set_xlabel(PARAMETERS[across])
        if isinstance(codebook, PolynomialCodebook):
            for cell in set(codebook.locate(shapes).tolist()) - {-1}:
                (x, y), (width, height) = (
                    codebook.centres[cell, [across, up]],
                    codebook.radii[cell, [across, up]],
                )
                axes.add_patch(
                    Rectangle(
                        (x - width, y - height), 2 * width, 2 * height, fill=False, linewidth=0.6
                    )
                )
    left.set_ylabel(PARAMETERS[up])
    figure.supxlabel(
        f"The other parameters are at {level:.2f}. Grey is forbidden, and white is not covered.",
        fontsize=9,
    )
    return figure
