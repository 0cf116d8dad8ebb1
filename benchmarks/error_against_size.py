"""Mean error against file size over the paper's range: its method, and ours."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import read_config, save_picture
from codebook_core.codebook.building import build_polynomial_codebook
from codebook_core.codebook.evaluation import evaluate_codebook
from codebook_core.codebook.settings import BuildSettings
from codebook_core.figures import style
from codebook_core.files.codebooks import write_codebook


def measure(settings: BuildSettings) -> tuple[float, float]:
    codebook = build_polynomial_codebook(settings)
    with tempfile.TemporaryDirectory() as folder:
        write_codebook(Path(folder, "codebook.h5"), codebook)
        size = Path(folder, "codebook.h5").stat().st_size
    return size / 1000, float(np.mean(evaluate_codebook(codebook).mean_error_hz or []))


def main(config: str, picture: str, *table1_scores: str) -> None:
    experiment = read_config(config, "experiment")
    degrees, budgets = experiment.pop("degrees"), experiment.pop("cells")
    papers = [json.loads(Path(name).read_text()) for name in table1_scores]
    colours = {1: style.ORANGE, 2: style.BLUE, 3: style.RED, 4: "black"}
    with style.house_style():
        figure = style.new_figure(7, 4.5)
        axes = figure.subplots()
        for degree, colour in colours.items():
            rows = [
                (x["bytes"] / 1000, np.mean(x["mean_error_hz"]))
                for x in papers
                if x["degree"] == degree
            ]
            axes.plot(
                *np.transpose(rows),
                "x",
                color=colour,
                label=f"the paper's, unrounded, degree {degree}",
            )
        for degree in degrees:
            points = [
                measure(BuildSettings(**experiment, degree=degree, max_cells=n)) for n in budgets
            ]
            axes.plot(
                *np.transpose(points),
                "o-",
                color=colours[degree],
                markersize=3,
                label=f"ours, degree {degree}",
            )
        axes.set(
            xscale="log", yscale="log", xlabel="file size (kB)", ylabel="mean error over F1-F3 (Hz)"
        )
        figure.suptitle("Ours cover all allowed shapes, and the paper's method covers half")
        axes.set_yticks([1, 2, 5, 10, 20])
        style.plain_log_axis(axes.xaxis)
        style.plain_log_axis(axes.yaxis)
        figure.legend(loc="outside right center")
        save_picture(figure, picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
