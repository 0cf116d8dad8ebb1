"""Figures 2 and 3: cross-validation where the truth is known, in one dimension."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from benchmarks.common import print_table, read_config, save_picture
from codebook_core.figures import style
from codebook_core.figures.diagnostics import draw_tuning
from codebook_core.inversion.cost_terms import AcousticTerm, Dynamics
from codebook_core.inversion.cross_validation import Fold, hidden_frames, score_fold
from codebook_core.inversion.problem import Problem
from codebook_core.inversion.solver import refine_over_k
from codebook_core.inversion.timeline import difference_weights
from codebook_core.inversion.tuning import Tuning
from codebook_core.speech.observations import FRAME


class Sigmoid:
    def predict(self, shapes: np.ndarray) -> np.ndarray:
        return np.tanh(shapes)

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.tanh(shapes), (1 - np.tanh(shapes) ** 2)[:, :, None]


@dataclass(frozen=True)
class Trial:
    walk: np.ndarray
    observed: np.ndarray
    tuning: Tuning
    true_error: np.ndarray  # for each k, against the sigmoid's output without the noise

    @property
    def excess(self) -> float:
        """The true error at the chosen k, over the least on the grid."""
        chosen = self.true_error[self.tuning.k_grid == self.tuning.k]
        return float(chosen[0] / self.true_error.min())


def run_trial(experiment: dict[str, Any], seed: int) -> Trial:
    rng, frames = np.random.default_rng(seed), experiment["frames"]
    walk = rng.normal(0, experiment["step"], (frames, 1)).cumsum(axis=0)
    observed = np.tanh(walk) + rng.normal(0, experiment["noise"], walk.shape)
    k_grid = np.geomspace(
        experiment["lowest_k"], experiment["highest_k"], experiment["k_count"]
    ).tolist()
    whole = Problem(
        AcousticTerm(Sigmoid(), observed, weights=np.ones_like(walk)),
        priors=(),
        others=(Dynamics(np.eye(1), np.zeros_like(walk)),),
        differences=difference_weights(FRAME * np.arange(frames), 1),
        least_curvature=np.ones(frames),
        low=np.array([-np.inf]),
        high=np.array([np.inf]),
        unit=np.ones(1),
        start=np.zeros_like(walk),
    )

    def only(seen: np.ndarray) -> Problem:
        return replace(
            whole, data_term=AcousticTerm(Sigmoid(), observed * seen[:, None], 1.0 * seen[:, None])
        )

    def flat(_: Problem) -> np.ndarray:
        return np.zeros_like(walk)

    sums = []
    for fold in range(experiment["folds"]):
        hidden = hidden_frames(frames, fold, experiment["folds"])
        training = only(~hidden)
        sums.append(
            score_fold(Fold(training, only(hidden), refine_over_k(training, k_grid, flat)), k_grid)
        )
    paths = {k: path.shapes for k, path in refine_over_k(whole, k_grid, flat)}
    true_error = np.array([np.mean((np.tanh(paths[k]) - np.tanh(walk)) ** 2) for k in k_grid])
    return Trial(walk, observed, Tuning(np.array(k_grid), np.array(sums)), true_error)


def main(config: str, picture: str) -> None:
    experiment = read_config(config, "experiment")
    trials = [run_trial(experiment, seed) for seed in range(experiment["seeds"])]
    excess = np.array([trial.excess for trial in trials]) - 1
    falling = sum(bool((np.diff(trial.tuning.errors[:, 0]) < 0).all()) for trial in trials)
    rows = [
        ("True ratio var(g) / var(n)", f"{(experiment['step'] / experiment['noise']) ** 2:g}"),
        ("Median chosen k", f"{np.median([trial.tuning.k for trial in trials]):.2f}"),
        (
            "True error at the chosen k, over the grid's best",
            f"median +{np.median(excess):.1%}, worst +{excess.max():.1%}",
        ),
        ("Seeds whose training error falls at every step of k", f"{falling} of {len(trials)}"),
    ]
    print_table(("Measure", "Result"), rows)
    trial = trials[0]
    with style.house_style():
        figure = style.new_figure(10, 4.2)
        axes = figure.subplot_mosaic([["A(t)", "errors"], ["c(t)", "errors"], ["o(t)", "errors"]])
        for name, series in (
            ("A(t)", trial.walk),
            ("c(t)", np.tanh(trial.walk)),
            ("o(t)", trial.observed),
        ):
            axes[name].plot(series, color=style.BLUE, linewidth=0.8)
            axes[name].set_ylabel(name)
        axes["o(t)"].set_xlabel("frame")
        axes["errors"].plot(
            trial.tuning.k_grid,
            trial.true_error,
            "o-",
            color="black",
            markersize=3,
            label="true, against c(t)",
        )
        draw_tuning(axes["errors"], trial.tuning)
        axes["errors"].set_ylim(0, 1.5 * trial.tuning.errors.max())  # room for the legend
        save_picture(figure, picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
