"""make bench: the simulation against a plain NumPy sweep, a build, short commands and sound."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import codebook_core as vt
from benchmarks.common import (
    COMMAND,
    best_time,
    hardware,
    print_table,
    run_command,
    time_process,
    write_speech,
)
from codebook_core.synthesis import trajectory_to_sound
from codebook_core.tract.geometry import shapes_to_tubes
from codebook_core.tract.simulation import shapes_to_resonances
from codebook_core.tract.vowels import random_shapes
from tests.numpy_acoustics import sweep_peaks


def main() -> None:
    shapes = random_shapes(200_000, np.random.default_rng(0))[0]
    four = len(shapes) / best_time(partial(shapes_to_resonances, shapes, count=4))
    tubes = shapes_to_tubes(shapes[:20])
    sweep = 20 / best_time(lambda: list(map(sweep_peaks, tubes.areas, tubes.lengths)), 3)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_command("build", "--max-cells", 4, "-o", folder / "warm.h5")
        memory = run_command("build", "-o", folder / "codebook.h5")[1]
        invert = ("invert", write_speech(folder / "short.wav", 3), "-q", "-o", folder / "out.h5")
        short = min(run_command(*invert)[0] for _ in range(4))
        first = time_process(["env", f"VTCODEBOOK_CACHE={folder / 'cache'}", COMMAND, *invert])[0]
        movement = vt.invert(write_speech(folder / "speech.wav", 30)).value
        speaking = 30 / best_time(partial(trajectory_to_sound, movement), 3)
    rows = [
        ("A plain NumPy sweep, on a 1 Hz grid to 5 kHz", f"{sweep:,.0f} shapes/s"),
        ("Simulation of F1-F4, as in `synth`", f"{four:,.0f} shapes/s"),
        ("The sound of a recovered movement", f"{speaking:.0f} s of speech a second"),
        ("`--help`", f"{min(run_command('--help')[0] for _ in range(3)):.2f} s"),
        ("`invert` on 3 s of speech", f"{short:.1f} s"),
        ("The first `invert`, which compiles the kernels", f"{first:.0f} s"),
        ("`build`'s largest process, for the default codebook", f"{memory:.0f} MB"),
    ]
    print(hardware() + "\n")
    print_table(("Work", "Measured"), rows)


if __name__ == "__main__":
    main()
