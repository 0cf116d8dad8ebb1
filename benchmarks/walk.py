"""Cross-validation where the truth is known, in seven dimensions: synth --walk, then tune-k."""

import sys

import numpy as np

import codebook_core as vt
from benchmarks.common import print_table, read_config, save_picture
from codebook_core.figures import style
from codebook_core.figures.diagnostics import draw_tuning
from codebook_core.inversion.tuning import Tuning
from codebook_core.tract.scales import hz_to_bark


def noisy_walk(frames: int, step: float, ratio: float, seed: int) -> vt.Movement:
    """A walk whose steps have `ratio` times the variance of the noise on its formants."""
    return vt.synth(walk=frames, step=step, noise=step / ratio**0.5, seed=seed)


def true_error(walk: vt.Movement, k: float) -> float:
    """The mean squared error, in Bark², of the formants that this k recovers from the noise."""
    found = vt.invert(walk, k=k, priors=0)
    return float(np.mean((hz_to_bark(found.formants) - hz_to_bark(walk.formants[:, :3])) ** 2))


def main(config: str, picture: str) -> None:
    experiment, rows = read_config(config, "experiment"), []
    seeds = range(experiment["first_seed"], experiment["first_seed"] + experiment["seeds"])
    with style.house_style():
        figure = style.new_figure(14, 3.6)
        panels = figure.subplots(1, len(experiment["ratios"]), squeeze=False)[0]
        for axes, ratio in zip(panels, experiment["ratios"], strict=True):
            walks = [noisy_walk(experiment["frames"], experiment["step"], ratio, n) for n in seeds]
            tunings = [vt.tune_k(walk).value for walk in walks]
            rules = {
                "chosen": [tuning.k for tuning in tunings],
                "the minimum": [tuning.k_minimum for tuning in tunings],
                "the least within a standard error": [tuning.as_good.min() for tuning in tunings],
            }
            at_ratio = np.mean([true_error(walk, ratio) for walk in walks])
            for rule, ks in rules.items():
                error = np.mean(list(map(true_error, walks, ks))) / at_ratio
                spread = f"{min(ks):g} to {max(ks):g}"
                rows.append((f"{ratio:g}", rule, f"{np.median(ks):.3g}", spread, f"{error:.2f}"))
            draw_tuning(axes, Tuning.pooled(tunings))
            axes.set(title=f"true ratio {ratio:g}, all seeds pooled", xlabel="k")
        save_picture(figure, picture)
    print_table(("True ratio", "k", "Median", "Range over seeds", "True error"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
