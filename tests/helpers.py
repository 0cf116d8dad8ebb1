"""What several tests need: tables, known speech, and the installed command."""

import csv
import os
import subprocess
import sys
import time as clock
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import parselmouth
import soundfile
from scipy import signal
from websockets.sync.client import connect

import codebook_core as vt
from codebook_core.speech.gestures import GESTURES
from codebook_core.speech.observations import Observations
from codebook_core.tract.parameters import PARAMETERS
from codebook_core.tract.simulation import shapes_to_resonances
from codebook_core.tract.speaker import REFERENCE
from codebook_core.tract.vowels import VOWEL_SHAPES

ROOT = Path(__file__).parent.parent
REFERENCE_TABLES = ROOT / "tests" / "reference"
BIN = Path(sys.executable).parent
COMMAND = str(BIN / "vtcodebook")


def read_rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t" if str(path).endswith(".tsv") else ","))


def numbers(rows, *columns):
    return np.array([[float(row[column] or "nan") for column in columns] for row in rows])


def shapes_of(rows):
    return numbers(rows, *PARAMETERS)


def write_csv(path, header, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def write_textgrid(path, **tiers):
    """Each tier is a list of (start, end, label) that covers the same time."""
    end = max(intervals[-1][1] for intervals in tiers.values())
    text = f'File type = "ooTextFile"\nObject class = "TextGrid"\n0 {end} <exists> {len(tiers)}\n'
    for name, intervals in tiers.items():
        text += f'"IntervalTier" "{name}" 0 {end} {len(intervals)}\n'
        text += "".join(f'{start} {stop} "{label}"\n' for start, stop, label in intervals)
    Path(path).write_text(text, encoding="utf-8")
    return path


def vowel_path(step=0.01, seconds_each=0.15):
    """Times, and a smooth path through the 11 vowels."""
    time = np.arange(round(10 * seconds_each / step) + 1) * step
    index = np.minimum((time / seconds_each).astype(int), 9)
    blend = (1 - np.cos(np.pi * (time / seconds_each - index)))[:, None] / 2
    return time, VOWEL_SHAPES[index] * (1 - blend) + VOWEL_SHAPES[index + 1] * blend


def observed_path(step=0.01, speaker=REFERENCE):
    time, shapes = vowel_path(step)
    return Observations(time, shapes_to_resonances(shapes, speaker).formants, np.ones(len(time)))


def held(frames, **spans):
    """Gestures by name, each held over a slice of the frames."""
    gestures = np.zeros((frames, len(GESTURES)))
    for name, span in spans.items():
        gestures[span, GESTURES.index(name)] = 1
    return gestures


def as_tokens(formants):
    return Observations(None, np.array(formants, float), np.ones(len(formants)))


def resonator_vowel(formants, seconds=0.4, rate=16_000, pitch=100):
    """Pulses through two-pole filters: a vowel whose formants owe nothing to our own model."""
    pulses = np.zeros(round(seconds * rate))
    pulses[:: round(rate / pitch)] = 1
    sound = signal.lfilter([1], [1, -np.exp(-2 * np.pi * 50 / rate)], pulses - pulses.mean())
    for hz in (hz for hz in formants if hz < rate / 2):
        radius = np.exp(-np.pi * 80 / rate)
        sound = signal.lfilter(
            [1], [1, -2 * radius * np.cos(2 * np.pi * hz / rate), radius**2], sound
        )
    return 0.3 * sound / np.abs(sound).max()


SPEAKING = """
import sys, numpy
from codebook_core.speech.example import speak_text
samples, grid = speak_text(sys.argv[2], sys.argv[3], float(sys.argv[4]))
numpy.save(sys.argv[1] + "/samples.npy", samples)
grid.save(sys.argv[1] + "/grid.TextGrid", "BINARY")
"""


def spoken_by_praat(text, voice="Male1", pitch=1.0):
    """Samples and a TextGrid, which are the same in whatever order the tests run.

    Praat's synthesiser keeps state from one sentence to the next, so each has a process of its own.
    """
    samples, grid = _spoken_alone(text, voice, pitch)
    return samples.copy(), grid.copy()


@cache
def _spoken_alone(text, voice, pitch):
    with TemporaryDirectory() as folder:
        subprocess.check_call([sys.executable, "-c", SPEAKING, folder, text, voice, str(pitch)])
        return np.load(f"{folder}/samples.npy"), parselmouth.read(f"{folder}/grid.TextGrid")


def run(*arguments, expect=0, env=None, **options):
    """The installed command. Whatever happens, it must not print a traceback."""
    environment = os.environ | (env or {})
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, env=environment, **options
    )
    assert b"Traceback" not in done.stderr, done.stderr.decode()
    assert done.returncode == expect, done.stderr.decode()
    return done


def shell(script, **options):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], capture_output=True, env=environment, **options
    )


def wait_until(condition, seconds=120):
    deadline = clock.monotonic() + seconds
    while not condition():
        assert clock.monotonic() < deadline
        clock.sleep(0.02)


def whole(found):
    """An inversion's shapes with their additions."""
    return np.hstack([found.shapes, found.additions])


@contextmanager
def live_server(folder, *flags):
    """The command live and its address. It runs in `folder`, with any temporary files."""
    command, own = [COMMAND, "live", "--no-browser", *flags], {"TMPDIR": str(folder)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=os.environ | own, **pipes) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def open_socket(address, **changed):
    options = {"origin": f"http://{address.netloc}", "proxy": None, "max_size": None} | changed
    return connect(address._replace(scheme="ws").geturl(), **options)


def said_after_a_pause(word, folder):
    """By the model's own tract, at 16 kHz, in a quiet room."""
    vt.synth(text=word, audio=folder / f"{word}.wav")
    samples = np.append(np.zeros(24_000), 0.5 * soundfile.read(folder / f"{word}.wav")[0])
    return samples + np.random.default_rng(0).normal(0, 3e-4, len(samples))
