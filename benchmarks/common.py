"""What the benchmarks share."""

import os
import platform
import re
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from matplotlib.figure import Figure
from scipy import stats

from codebook_core.figures.style import render
from codebook_core.files.writing import open_output
from codebook_core.speech.example import RATE, speak_example
from codebook_core.workers import usable_cores

COMMAND = str(Path(sys.executable).with_name("vtcodebook"))


def data_folder() -> Path | None:
    return Path(os.environ["VTCODEBOOK_DATA"]) if os.environ.get("VTCODEBOOK_DATA") else None


def required_data() -> Path:
    return data_folder() or sys.exit(
        "set VTCODEBOOK_DATA to the folder that docs/development.md describes"
    )


def read_config(path: str, table: str) -> dict[str, Any]:
    return dict(tomllib.loads(Path(path).read_text())[table])


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{model[1] if model else platform.processor()}, {usable_cores()} cores"


def best_time(function: Callable[[], object], repeats: int = 5) -> float:
    """Seconds, after a first call that warms the caches."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def run_command(*arguments: object) -> tuple[float, float]:
    return time_process([COMMAND, *arguments])


def time_process(command: Iterable[object]) -> tuple[float, float]:
    """A whole process's seconds, and the peak memory in MB of its largest process."""
    # A child starts with its parent's peak memory, so a small process stands between.
    script = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    said = subprocess.check_output([sys.executable, "-c", script, *map(str, command)])
    seconds, peak = map(float, said.split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def write_speech(path: Path, seconds: float) -> Path:
    """One speaker at 16 kHz, repeated: CMU ARCTIC's if the data is there, or else Praat's."""
    folder = data_folder()
    real = sorted(folder.glob("speech/arctic/*aew*.wav")) if folder else []
    samples = np.concatenate([soundfile.read(one)[0] for one in real] or [speak_example()[0]])
    soundfile.write(
        path, np.resize(samples.astype(np.float32), round(seconds * RATE)), RATE, "PCM_16"
    )
    return path


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()


def slashes(values: Iterable[float], digits: int = 1) -> str:
    return " / ".join(f"{value:.{digits}f}" for value in values)


def mean_with_margin(values: np.ndarray, digits: int = 1) -> str:
    """With half the width of its 95% interval."""
    margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{values.mean():+.{digits}f} ± {margin:.{digits}f}"


def save_picture(figure: Figure, path: str | Path) -> None:
    with open_output(path) as file:
        file.write(render(figure, "png", dpi=110))
