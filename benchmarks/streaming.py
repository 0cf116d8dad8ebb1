"""make bench: a stream's delay and load, with the sound piped in at its own pace."""

import io
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import soundfile

import codebook_core as vt
from benchmarks.common import COMMAND, data_folder, print_table
from codebook_core import Movement
from codebook_core.trajectory import Trajectory

RATE, PIECE = 16_000, 160  # Hz, and the samples that are written at a time
STREAM = [COMMAND, "stream", "-", "--rate", str(RATE)]


class Timing(NamedTuple):
    ready: float  # s from starting to the header
    delays: np.ndarray  # s from each frame's own time being written to its row being read
    load: float  # processor time over the sound's length
    megabytes: float


def streamed(path: Path, **options: object) -> Movement:
    """A whole recording through a Stream of its own."""
    samples, rate = soundfile.read(path)
    stream = vt.Stream(rate, **options)  # type: ignore[arg-type]
    first, last = stream.push(samples).value, stream.close().value
    fields = {name: np.concatenate([x, last.fields[name]]) for name, x in first.fields.items()}
    return Movement(Trajectory(fields))


def paced(sound: np.ndarray, before: int = 0) -> Timing:
    """On one core. The sound is first written `before` times at full speed, and not timed."""
    data, seconds = (sound * 32767).astype("<i2"), len(sound) / RATE
    started = time.monotonic()
    with subprocess.Popen(STREAM, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert isinstance(run.stdin, io.BufferedWriter) and run.stdout
        process, rows = psutil.Process(run.pid), run.stdout
        os.sched_setaffinity(run.pid, {max(os.sched_getaffinity(0))})
        rows.readline()
        ready, arrivals = time.monotonic() - started, list[tuple[float, float]]()
        reader = threading.Thread(
            target=lambda: arrivals.extend(
                (float(x.split(b",")[0]), time.monotonic()) for x in rows
            )
        )
        reader.start()
        for _ in range(before):
            run.stdin.write(data.tobytes())
        run.stdin.flush()
        while before and (not arrivals or arrivals[-1][0] < before * seconds - 0.2):
            time.sleep(0.1)
        used, origin = sum(process.cpu_times()[:2]), time.monotonic()
        for start in range(0, len(data), PIECE):  # each piece goes once it has been spoken
            time.sleep(max(origin + (start + PIECE) / RATE - time.monotonic(), 0))
            run.stdin.write(data[start : start + PIECE].tobytes())
            run.stdin.flush()
        used, memory = sum(process.cpu_times()[:2]) - used, process.memory_info().rss
        run.stdin.close()
        reader.join()
    frame, arrival = np.transpose(arrivals) - [[before * seconds], [origin]]
    is_timed = (frame >= 0) & (frame < seconds - 0.2)
    return Timing(ready, (arrival - frame)[is_timed], used / seconds, memory / 1e6)


def read_speech(seconds: int) -> np.ndarray:
    """Several speakers of teaching/test if that is at hand, or else the example, repeated."""
    data = data_folder()
    files = sorted(data.glob("teaching/test/*.opus"))[1::7] if data else []
    parts = [soundfile.read(x)[0] for x in files] or [vt.example()[0]]
    return np.resize(np.concatenate(parts), seconds * RATE)


def main(minutes_before: str = "0") -> None:
    speech = read_speech(60)
    room = np.random.default_rng(0).normal(0, 0.001, 20 * RATE)
    timings = {"Speech": paced(speech), "A quiet room": paced(room)}
    if before := int(minutes_before):
        timings[f"Speech, after {before} minutes of it"] = paced(speech, before)
    rows = [
        (
            name,
            "{:.0f}, {:.0f}".format(*1000 * np.percentile(x.delays, [50, 99])),
            *(f"{x.load:.3f}", f"{x.ready:.2f}", f"{x.megabytes:.0f}"),
        )
        for name, x in timings.items()
    ]
    print_table(("Stream", "Delay (ms): median, 99th", "Processor", "Ready (s)", "MB"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
