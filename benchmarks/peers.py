"""make bench-peers: times against those of maedeep, Praat and SPARC's encoder, and on two cores.

Where a timing is repeated, its best is kept, because a shared machine's speed wanders.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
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
    best_time,
    data_folder,
    hardware,
    print_table,
    run_command,
    write_speech,
)
from codebook_core.files.sources import open_source
from codebook_core.files.textgrids import read_tiers
from codebook_core.pipeline.codebooks import default_codebook
from codebook_core.speech.example import RATE
from codebook_core.tract.simulation import Simulation
from codebook_core.tract.vowels import random_shapes, speech_like_shapes

Row = tuple[str, str, str]  # the work, its time, and what that compares with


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


def time_peer(python: str, name: str, given: Path) -> float:
    script = Path(__file__).with_name("time_peer.py")
    return float(subprocess.check_output([python, script, name, given]))


def against_maedeep(folder: Path, peer_python: str) -> Iterator[Row]:
    shapes, codebook = random_shapes(200_000, np.random.default_rng(0))[0], default_codebook()
    np.save(folder / "shapes.npy", shapes[:300])
    peer = time_peer(peer_python, "maedeep", folder / "shapes.npy")
    yield "maedeep: an open shape's formants", f"{peer * 1e3:.2f} ms", ""
    for name, model in (("by simulation", Simulation()), ("from the default codebook", codebook)):
        each = best_time(partial(model.predict, shapes)) / len(shapes)
        yield f"F1-F3 {name}", f"{each * 1e6:.2f} µs", f"{peer / each:,.0f} times as fast"

    def synth(count: int) -> float:
        (folder / "shapes.h5").unlink(missing_ok=True)
        return run_command("synth", "--random", count, "-o", folder / "shapes.h5")[0]

    start_up, million = (min(synth(n) for _ in range(3)) for n in (1, 10**6))
    size = (folder / "shapes.h5").stat().st_size
    yield (
        "`synth --random 1000000`, less start-up",
        f"{million - start_up:.1f} s; a plain write of its {size / 1e6:.0f} MB takes "
        f"{plain_write(folder / 'plain', size):.1f} s",
        f"{10**6 * peer / (million - start_up):,.0f} times as fast as maedeep",
    )
    vowels, table = Simulation().predict(speech_like_shapes(100_000)), folder / "vowels.csv"
    np.savetxt(table, vowels, "%.0f", ",", header="F1,F2,F3", comments="")
    seconds, memory = run_command("invert", table, "--tokens", "-o", folder / "vowels.h5")
    yield (
        "`invert --tokens` on 100,000 vowels",
        f"{seconds:.1f} s, in {memory / 1024:.2f} GB",
        f"{len(vowels) * peer / seconds:.0f} tokens for each maedeep shape",
    )

    track = folder / "minute.h5"
    run_command("track", write_speech(folder / "minute.wav", 60), "--ear", "none", "-o", track)
    invert, tune = best_time(partial(vt.invert, track)), best_time(partial(vt.tune_k, track), 1)
    yield (
        "`vt.invert` on a minute's formant track",
        f"{invert / 6000 * 1e6:.0f} µs a frame",
        f"{6000 * peer / invert:.0f} frames for each maedeep shape",
    )
    yield (
        "`vt.tune_k` on it, 5 folds by 11 values",
        f"{tune:.1f} s",
        f"{tune / invert:.1f} times that",
    )


def long_recordings(folder: Path, torch_python: str) -> Iterator[Row]:
    ten, hour = (write_speech(folder / f"{n}.wav", 60 * n) for n in (10, 60))
    sound = parselmouth.Sound(str(ten))

    def invert(name: str, *options: object) -> float:
        return run_command("invert", ten, *options, "-o", folder / name)[0]

    def one_turn() -> tuple[float, ...]:
        with one_core():
            praat = timeit.timeit(
                lambda: (sound.to_formant_burg(0.01), sound.to_pitch(0.01)), number=1
            )
            alone = invert("no_ear.h5", "--ear", "none"), invert("one.h5")
        return praat, *alone, invert("two.h5", "-j", 2)

    praat, no_ear, with_ear, two = np.min([one_turn() for _ in range(3)], axis=0)
    with one_core():
        sparc = time_peer(torch_python, "sparc", ten)
        longest, memory = run_command("invert", hour, "-o", folder / "hour.h5")
    yield "Praat: formants and pitch of ten minutes", f"{praat:.1f} s", ""
    for name, seconds in (("`--ear none`", no_ear), ("the ear", with_ear)):
        yield (
            f"`invert` on those, with {name}",
            f"{seconds:.1f} s",
            f"{seconds / praat:.1f} times Praat's",
        )
    yield (
        "SPARC's encoder on those",
        f"{sparc:.0f} s",
        f"{sparc / with_ear:.1f} times `invert` with the ear",
    )
    is_same = np.array_equal(*(vt.read(folder / x).shapes for x in ("one.h5", "two.h5")))
    yield (
        "`invert` on those, on two cores",
        f"{two:.1f} s",
        f"{with_ear / two:.2f} times as fast, with {'the same' if is_same else 'ANOTHER'} result",
    )
    yield (
        "`invert` on one hour",
        f"{longest:.0f} s, in {memory / 1024:.2f} GB",
        f"{longest / with_ear:.1f} times ten minutes",
    )
    yield from _beside_ten_minutes(folder, with_ear / 600)


def _beside_ten_minutes(folder: Path, usual: float) -> Iterator[Row]:
    """`usual` is the time that a second of the long recording took."""
    if not (data := data_folder()):
        return
    words = data / "languages/voxangeles"
    spoken = sum(soundfile.info(word).duration for word in words.glob("*/*.flac"))
    lecture = _write_with_transcript(folder / "lecture.wav", data / "teaching/test")
    with one_core():
        listed = run_command("invert", words, "--pool", "folder", "-q", "-o", folder / "words")[0]
        plain, guided = (
            run_command("invert", lecture, *options, "-o", folder / "lecture.h5")[0]
            for options in ([], ["--transcripts"])
        )
    yield (
        f"`invert --pool folder` on {spoken:,.0f} s of single words",
        f"{listed:.0f} s",
        f"A second takes {listed / spoken / usual:.1f} times one of the ten minutes",
    )
    yield (
        "`invert --transcripts` on ten minutes of read speech",
        f"{guided:.1f} s",
        f"{guided / plain:.2f} times that with no text",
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
        "`invert` on 60 recordings of 4 s": ("invert", corpus, "-o", output),
    }
    for name, command in commands.items():
        one, two = seconds(1, *command), seconds(2, *command)
        yield f"{name}, on two cores", f"{two:.1f} s", f"{one / two:.2f} times as fast as on one"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_command("build", "--max-cells", 4, "-o", folder / "codebook.h5")
        run_command("invert", write_speech(folder / "warm.wav", 3), "-o", folder / "warm.h5")
        with one_core():
            rows = list(against_maedeep(folder, sys.argv[1]))
        rows += [*long_recordings(folder, sys.argv[2]), *two_cores(folder)]
    print(hardware() + "\n")
    print_table(("Work", "Time", "Ratio"), rows)


if __name__ == "__main__":
    main()
