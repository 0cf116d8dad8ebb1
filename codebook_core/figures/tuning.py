"""Training and validation error against k."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from codebook_core.figures import style
from codebook_core.inversion.tuning import Tuning


def tuning_figure(tuning: Tuning) -> Figure:
    figure = style.new_figure(6, 4)
    axes = figure.subplots()
    draw_tuning(axes, tuning)
    axes.set_title("\n".join(tuning.notes()), fontsize=8, loc="left")
    return figure


def draw_tuning(axes: Axes, tuning: Tuning) -> None:
    curves = zip(
        ("training", "validation"),
        tuning.errors.T,
        tuning.spreads.T,
        (style.BLUE, style.RED),
        strict=True,
    )
    for name, error, spread, colour in curves:
        axes.plot(
            tuning.k_grid, error, "o-", color=colour, markersize=3, label=f"{name}, ± SD over folds"
        )
        axes.fill_between(
            tuning.k_grid, error - spread, error + spread, color=colour, alpha=0.18, linewidth=0
        )
    axes.axvline(tuning.k, color="black", linestyle=":", label=f"chosen: k = {tuning.k:.4g}")
    axes.set(
        xscale="log",
        xlabel="k: weight of acoustic fit against smoothness",
        ylabel="error per frame",
        ylim=(0, None),
    )
    style.plain_log_axis(axes.xaxis)
    axes.legend(frameon=True, edgecolor="none", framealpha=0.9)
