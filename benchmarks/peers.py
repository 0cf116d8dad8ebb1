"""make bench-peers: ratios against maedeep, against Praat, and against ourselves."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import parselmouth

import codebook_core as vt
from benchmarks.common import best_time, hardware, print_table, run_command, write_speech
from codebook_core.pipeline.codebooks import default_codebook
from codebook_core.tract.random_shapes import random_shapes
from codebook_core.tract.simulation import Simulation

Row = tuple[str, str, str]


@contextmanager
def one_core() -> Iterator[None]:
    """Child processes and Praat's threads are held to it too."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


def against_maedeep(folder: Path, peer_python: str) -> Iterator[Row]:
    shapes, codebook = random_shapes(200_000, np.random.default_rng(0))[0], default_codebook()
    np.save(folder / "shapes.npy", shapes[:300])
    script = Path(__file__).with_name("time_maedeep.py")
    peer = float(subprocess.check_output([peer_python, script, folder / "shapes.npy"]))
    simulation, lookup = (
        best_time(partial(m.predict, shapes)) / len(shapes) for m in (Simulation(), codebook)
    )
    yield (
        "Open shapes to F1-F3, by simulation",
        "1,500 times maedeep",
        f"{peer / simulation:,.0f} ({simulation * 1e6:.2f} µs against {peer * 1e3:.2f} ms)",
    )
    yield (
        "The same from the default codebook",
        "4 times the simulation",
        f"{simulation / lookup:.1f} ({lookup * 1e6:.2f} µs)",
    )

    track = folder / "minute.h5"
    run_command("track", write_speech(folder / "minute.wav", 60), "-o", track)
    invert, tune = best_time(partial(vt.invert, track), 3), best_time(partial(vt.tune_k, track), 1)
    yield (
        "`invert` on a minute's formant track",
        "25 frames per maedeep shape",
        f"{6000 * peer / invert:.0f} ({invert / 6000 * 1e6:.0f} µs a frame)",
    )
    yield (
        "`tune-k` on it, 5 folds by 11 values",
        "At most 20 times `invert`",
        f"{tune / invert:.1f}",
    )


def long_recordings(folder: Path) -> Iterator[Row]:
    runs = {}
    for minutes in (6, 60, 10):
        recording = write_speech(folder / "long.wav", 60 * minutes)
        runs[minutes] = run_command("invert", recording, "-o", folder / "long.h5")
    sound = parselmouth.Sound(str(recording))
    praat = best_time(lambda: (sound.to_formant_burg(0.01), sound.to_pitch(0.01)), 1)
    yield (
        "`invert` on ten minutes of audio, whole process",
        "At most 4 times Praat's two analyses",
        f"{runs[10][0] / praat:.1f} ({runs[10][0]:.1f} s against {praat:.1f} s)",
    )
    yield (
        "One hour of audio against six minutes",
        "At most 12 times, under 1.5 GB",
        f"{runs[60][0] / runs[6][0]:.1f} ({runs[60][0]:.0f} s), {runs[60][1] / 1024:.2f} GB",
    )


def two_cores(folder: Path) -> Iterator[Row]:
    corpus, output = folder / "corpus", folder / "output"
    corpus.mkdir()
    recording = write_speech(folder / "sentence.wav", 4)
    for number in range(60):
        shutil.copy(recording, corpus / f"{number}.wav")

    def seconds(jobs: int, *command: object) -> float:
        shutil.rmtree(output, ignore_errors=True)
        return run_command(*command, "-q", "-j", jobs)[0]

    commands = {
        "`build`": ("build", "-o", output / "codebook.h5"),
        "60 recordings of 4 s": ("invert", corpus, "-o", output),
    }
    for name, command in commands.items():
        # The best of three, taken in turns, because a shared machine's speed wanders.
        one, two = np.min([[seconds(jobs, *command) for jobs in (1, 2)] for _ in range(3)], axis=0)
        yield (
            f"Two cores against one, on {name}",
            "1.7 times",
            f"{one / two:.2f} ({two:.1f} s against {one:.1f} s)",
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_command("invert", write_speech(folder / "warm.wav", 3), "-o", folder / "warm.h5")
        with one_core():
            rows = [*against_maedeep(folder, sys.argv[1]), *long_recordings(folder)]
        rows += two_cores(folder)
    print(hardware() + "\n")
    print_table(("Work", "Target", "Measured"), rows)


if __name__ == "__main__":
    main()
