"""Figures 4 to 6 on a recording, and the three methods compared on it."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import best_time, print_table, read_config, save_picture
from codebook_core.figures import style
from codebook_core.figures.diagnostics import draw_tuning
from codebook_core.figures.trajectory import draw_spectrogram
from codebook_core.files.audio import open_recording
from codebook_core.files.sources import open_source
from codebook_core.inversion.cross_validation import cross_validate
from codebook_core.inversion.inverting import invert
from codebook_core.inversion.settings import METHODS, InversionSettings
from codebook_core.inversion.tuning import Tuning
from codebook_core.pipeline.codebooks import default_codebook
from codebook_core.speech.observations import Observations
from codebook_core.speech.recording import Recording
from codebook_core.speech.tracking import Track, track
from codebook_core.tract.parameters import PARAMETERS
from codebook_core.tract.parameters import SOUND_RATE as RATE
from codebook_core.tract.sound import speak
from codebook_core.trajectory import rms_step

PAPER_METHODS = ("dp", "mlp")


def compare_methods(observations: Observations, tunings: dict[str, Tuning]) -> None:
    assert observations.time is not None
    rows = []
    for method in METHODS:
        codebook, tuning = default_codebook(method), tunings[method]
        found = invert(observations, codebook)
        seconds = best_time(partial(invert, observations, codebook), 3)
        rows.append(
            (
                f"`{method}`",
                f"{np.nanmedian(found.misfit):.2f}",
                f"{rms_step(observations.time, found.shapes):.2f}",
                f"{1000 * seconds:.0f}",
                f"{tuning.k:.4g}",
                f"{tuning.k_minimum:.4g}",
                f"{tuning.errors[:, 1].min():.3f}",
            )
        )
    print_table(
        (
            "Method",
            "Median misfit (Bark)",
            "RMS step",
            "Time (ms)",
            "Chosen k",
            "Minimum's k",
            "Validation error",
        ),
        rows,
    )


def draw_paths(
    heard: Track, original: Recording, ks: dict[str, dict[str, float]], folder: Path
) -> None:
    observations, time = heard.observations, heard.observations.time
    assert time is not None
    span = (time[0], time[-1])
    paths, spectrograms = style.new_figure(11, 6.5), style.new_figure(11, 7.5)
    path_axes = paths.subplots(3, 2, sharex=True, sharey=True)
    sound_axes = spectrograms.subplots(4, 2, sharex=True, sharey=True)
    for column, method in enumerate(PAPER_METHODS):
        draw_spectrogram(sound_axes[0, column], original, 0, span, 4000)
        sound_axes[0, column].set_title("original")
        for row, (name, k) in enumerate(ks[method].items()):
            found = invert(observations, default_codebook(method), InversionSettings(k=k, priors=0))
            lines = path_axes[row, column].plot(time, found.shapes, linewidth=0.9)
            sound = speak(
                time, found.shapes, found.speaker, pitch=heard.pitch, loudness=heard.loudness
            )
            draw_spectrogram(
                sound_axes[row + 1, column], Recording.from_array(sound, RATE), 0, span, 4000
            )
            for axes in (path_axes[row, column], sound_axes[row + 1, column]):
                axes.set_title(f"{method}, {name} k = {k:.4g}")
    paths.legend(lines, PARAMETERS, loc="outside upper center", ncols=len(PARAMETERS))
    for figure, unit, name in (
        (paths, "standard deviations", "figure5"),
        (spectrograms, "frequency (Hz)", "figure6"),
    ):
        figure.supxlabel("time (s)")
        figure.supylabel(unit)
        save_picture(figure, folder / f"{name}.png")


def main(config: str, recording_path: str, folder: str) -> None:
    experiment = read_config(config, "experiment")
    k_grid = np.geomspace(
        experiment["lowest_k"], experiment["highest_k"], experiment["k_count"]
    ).tolist()
    with (
        open_source(recording_path) as source,
        open_recording(source) as recording,
        style.house_style(),
    ):
        heard = track(recording)
        tunings = {
            m: cross_validate([heard.observations], default_codebook(m), k_grid=k_grid)
            for m in METHODS
        }
        compare_methods(heard.observations, tunings)
        figure = style.new_figure(11, 3.6)
        for axes, method in zip(
            figure.subplots(1, 3, sharey=True), (*PAPER_METHODS, "refine"), strict=True
        ):
            draw_tuning(axes, tunings[method])
            axes.set(title=method, xlabel="k")
        axes.set_ylim(0, 1.1 * max(tuning.errors.max() for tuning in tunings.values()))
        save_picture(figure, Path(folder, "figure4.png"))
        ks = {
            m: {"low": experiment["low_k"], "chosen": tunings[m].k, "high": experiment["high_k"]}
            for m in PAPER_METHODS
        }
        draw_paths(heard, recording, ks, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
