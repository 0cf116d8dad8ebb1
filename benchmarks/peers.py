"""make bench-peers: ratios against maedeep, against Praat, and against our last release.

Where a timing is repeated, its best is kept, because a shared machine's speed wanders.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import parselmouth
import soundfile

import codebook_core as vt
from benchmarks.common import (
    COMMAND,
    best_time,
    data_folder,
    hardware,
    print_table,
    run_command,
    time_process,
    write_speech,
)
from codebook_core.files.sources import open_source
from codebook_core.files.textgrids import read_tiers
from codebook_core.pipeline.codebooks import default_codebook
from codebook_core.speech.example import RATE
from codebook_core.tract.simulation import Simulation
from codebook_core.tract.vowels import random_shapes, speech_like_shapes

Row = tuple[str, str, str]


@contextmanager
def one_core() -> Iterator[None]:
    """Child processes and Praat's threads are held to it too."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


def plain_write(path: Path, size: int) -> float:
    """Seconds to put so many bytes on the disk."""
    start, piece = time.perf_counter(), bytes(2**18)
    with path.open("wb") as file:
        file.writelines([piece] * (size // len(piece)))
        os.fsync(file.fileno())
    return time.perf_counter() - start


def against_maedeep(folder: Path, peer_python: str) -> Iterator[Row]:
    shapes, codebook = random_shapes(200_000, np.random.default_rng(0))[0], default_codebook()
    np.save(folder / "shapes.npy", shapes[:300])
    script = Path(__file__).with_name("time_peer.py")
    peer = float(subprocess.check_output([peer_python, script, "maedeep", folder / "shapes.npy"]))
    simulation, lookup = (
        best_time(partial(m.predict, shapes)) / len(shapes) for m in (Simulation(), codebook)
    )
    yield (
        "Open shapes to F1-F3, by simulation",
        "3,000 times maedeep",
        f"{peer / simulation:,.0f} ({simulation * 1e6:.2f} µs against {peer * 1e3:.2f} ms)",
    )
    yield (
        "The same from the default codebook",
        "4 times the simulation",
        f"{simulation / lookup:.1f} ({lookup * 1e6:.2f} µs)",
    )

    start_up, million = (
        min(run_command("synth", "--random", n, "-o", folder / "shapes.h5")[0] for _ in range(3))
        for n in (1, 10**6)
    )
    writing = plain_write(folder / "plain", (folder / "shapes.h5").stat().st_size)
    yield (
        "`synth --random 1000000`, whole process less start-up",
        "1,200 times maedeep",
        f"{10**6 * peer / (million - start_up):,.0f} ({million - start_up:.1f} s; "
        f"a plain write of that size takes {writing:.1f} s)",
    )
    vowels = Simulation().predict(speech_like_shapes(100_000))
    np.savetxt(folder / "vowels.csv", vowels, "%.0f", ",", header="F1,F2,F3", comments="")
    seconds, memory = run_command(
        "invert", folder / "vowels.csv", "--tokens", "-o", folder / "v.h5"
    )
    yield (
        "`invert --tokens` on 100,000 vowels, whole process",
        "15 tokens per maedeep shape, under 0.5 GB",
        f"{len(vowels) * peer / seconds:.0f} ({seconds:.1f} s), {memory / 1024:.2f} GB",
    )

    track = folder / "minute.h5"
    run_command("track", write_speech(folder / "minute.wav", 60), "--ear", "none", "-o", track)
    invert, tune = best_time(partial(vt.invert, track), 3), best_time(partial(vt.tune_k, track), 1)
    yield (
        "`invert` on a minute's formant track",
        "52 frames per maedeep shape",
        f"{6000 * peer / invert:.0f} ({invert / 6000 * 1e6:.0f} µs a frame)",
    )
    yield (
        "`tune-k` on it, 5 folds by 11 values",
        "At most 20 times `invert`",
        f"{tune / invert:.1f}",
    )


def long_recordings(folder: Path) -> Iterator[Row]:
    ten, hour = (write_speech(folder / f"{n}.wav", 60 * n) for n in (10, 60))
    sound = parselmouth.Sound(str(ten))

    def invert(name: str, *options: object) -> float:
        return run_command("invert", ten, *options, "-o", folder / name)[0]

    def one_turn() -> tuple[float, ...]:
        with one_core():
            praat = best_time(lambda: (sound.to_formant_burg(0.01), sound.to_pitch(0.01)), 1)
            alone = invert("no_ear.h5", "--ear", "none"), invert("one.h5")
        return praat, *alone, invert("two.h5", "-j", 2)

    praat, no_ear, with_ear, two = np.min([one_turn() for _ in range(3)], axis=0)
    with one_core():
        longest, memory = run_command("invert", hour, "-o", folder / "hour.h5")
    for name, target, seconds in (("`--ear none`", 1.8, no_ear), ("the ear", 2, with_ear)):
        yield (
            f"Ten minutes of audio with {name}, whole process",
            f"At most {target} times Praat's two analyses",
            f"{seconds / praat:.1f} ({seconds:.1f} s against {praat:.1f} s)",
        )
    yield (
        "One hour against ten minutes, with the ear",
        "At most 7 times, under 1 GB",
        f"{longest / with_ear:.1f} ({longest:.0f} s), {memory / 1024:.2f} GB",
    )
    yield from _beside_ten_minutes(folder, with_ear / 600)
    is_same = np.array_equal(*(vt.read(folder / x).shapes for x in ("one.h5", "two.h5")))
    yield (
        "Two cores against one, on those ten minutes",
        "1.7 times, with the same result",
        f"{with_ear / two:.2f} ({two:.1f} s), {'the same' if is_same else 'NOT the same'}",
    )


def _beside_ten_minutes(folder: Path, usual: float) -> Iterator[Row]:
    """`usual` is the time that a second of the long recording took."""
    if not (data := data_folder()):
        return
    words = data / "languages/voxangeles"
    spoken = sum(soundfile.info(word).duration for word in words.glob("*/*.flac"))
    lecture = _write_with_transcript(folder / "lecture.wav", data / "teaching/test")
    with one_core():
        listed = run_command("invert", words, "--pool", "folder", "-q", "-o", folder / "words")[0]
        invert = partial(run_command, "invert", lecture, "-o", folder / "lecture.h5")
        plain, guided = np.min(
            [[invert()[0], invert("--transcripts")[0]] for _ in range(2)], axis=0
        )
    yield (
        "A second of single words with `--pool folder`",
        "At most 2 times a second of those ten minutes",
        f"{listed / spoken / usual:.1f} ({listed:.0f} s for {spoken:,.0f} s)",
    )
    yield (
        "Ten minutes of read speech with `--transcripts`",
        "At most 1.3 times without",
        f"{guided / plain:.2f} ({guided:.1f} s against {plain:.1f} s)",
    )


def _write_with_transcript(path: Path, utterances: Path) -> Path:
    """Ten minutes of them, joined, with the words of their TextGrids in a file beside."""
    sounds, words = [], []
    for utterance in cycle(sorted(utterances.glob("*.opus"))):
        sounds.append(soundfile.read(utterance)[0])
        with open_source(utterance.with_suffix(".TextGrid")) as grid:
            tier = next(x for x in read_tiers(grid) if x.name == "words")
        words += [label for *_, label in tier.intervals or []] + [".\n"]
        if sum(map(len, sounds)) >= 600 * RATE:
            break
    soundfile.write(path, np.concatenate(sounds), RATE, "PCM_16")
    path.with_suffix(".txt").write_text(" ".join(words))
    return path


def against_release(folder: Path, release: Path) -> Iterator[Row]:
    old = ["env", f"PYTHONPATH={release}", sys.executable, release / "bin/vtcodebook"]
    sentence = ["invert", write_speech(folder / "short.wav", 3), "-o", folder / "short.h5"]

    def first_run(*command: object) -> float:
        with tempfile.TemporaryDirectory() as cache:
            for kernel in release.rglob("*.nb[ic]"):  # 0.2.0 keeps them beside its source
                kernel.unlink()
            return time_process(["env", f"VTCODEBOOK_CACHE={cache}", *command, *sentence])[0]

    was_first, first = np.min([[first_run(*old), first_run(COMMAND)] for _ in range(2)], axis=0)
    commands = (
        [*old, *sentence, "--ear", "none"],
        [COMMAND, *sentence, "--ear", "none"],
        [COMMAND, *sentence],
        [*old, "--help"],
        [COMMAND, "--help"],
    )
    with one_core():
        times = [[time_process(command)[0] for command in commands] for _ in range(6)]
    was, no_ear, with_ear, was_help, now_help = np.min(times, axis=0)
    for work, target, now, base in (
        ("The first `invert`, with only the model cached", "0.5 times 0.2.0", first, was_first),
        ("Three seconds of audio with `--ear none`", "1 times 0.2.0", no_ear, was),
        ("The same with the ear", "1.25 times that", with_ear, no_ear),
        ("`--help`", "1 times 0.2.0", now_help, was_help),
    ):
        yield work, f"At most {target}", f"{now / base:.2f} ({now:.2f} s against {base:.2f} s)"


def two_cores(folder: Path) -> Iterator[Row]:
    corpus, output = folder / "corpus", folder / "output"
    corpus.mkdir()
    speech = soundfile.read(write_speech(folder / "long.wav", 64))[0]
    for number in range(60):  # all different, or one analysis could serve them all
        soundfile.write(corpus / f"{number}.wav", speech[number * RATE :][: 4 * RATE], RATE)

    def seconds(jobs: int, *command: object) -> float:
        shutil.rmtree(output, ignore_errors=True)
        return run_command(*command, "-q", "-j", jobs)[0]

    commands = {
        "`build`": ("build", "-o", output / "codebook.h5"),
        "60 recordings of 4 s": ("invert", corpus, "-o", output),
    }
    for name, command in commands.items():
        one, two = np.min([[seconds(jobs, *command) for jobs in (1, 2)] for _ in range(2)], axis=0)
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
            rows = list(against_maedeep(folder, sys.argv[1]))
        rows += against_release(folder, Path(sys.argv[2]))
        rows += [*long_recordings(folder), *two_cores(folder)]
    print(hardware() + "\n")
    print_table(("Work", "Target", "Measured"), rows)


if __name__ == "__main__":
    main()
