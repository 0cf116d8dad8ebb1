"""The command stream: what it reads, what it writes, and how it ends."""

import csv
import io
import json
import signal
import struct
import subprocess

import numpy as np
import pytest
import soundfile

import codebook_core as vt
from codebook_core.files.streams import PipedSound
from codebook_core.pipeline import stream as streaming
from tests.helpers import COMMAND, run

RATE = 16_000


@pytest.fixture(scope="module")
def raw():
    return (vt.example()[0][:RATE] * 32767).astype("<i2").tobytes()


def wav(samples, rate=RATE, subtype="PCM_16", length=None, **options):
    """`length` replaces the one in its header."""
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, **{"format": "WAV"} | options)
    data = file.getvalue()
    at = data.index(b"data") + 4
    return data if length is None else data[:at] + struct.pack("<I", length) + data[at + 4 :]


def read_all(data, rate=None):
    sound, parts = PipedSound(io.BytesIO(data), rate), []
    while len(part := sound.read(333)):
        parts.append(part)
    return np.vstack(parts)


def rows_of(output):
    return list(csv.DictReader(output.decode().splitlines()))


@pytest.mark.parametrize(
    "subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ALAW", "ULAW"]
)
@pytest.mark.parametrize(
    "options", [{}, {"endian": "BIG"}, {"format": "WAVEX"}, {"format": "RF64"}]
)
def test_a_stream_gives_the_samples_that_libsndfile_reads_in_the_file(rng, subtype, options):
    data = wav(rng.uniform(-1, 1, (1000, 2)), subtype=subtype, **options)
    assert np.array_equal(read_all(data), soundfile.read(io.BytesIO(data), dtype="float32")[0])


@pytest.mark.parametrize("length", [0, 200, 666, 0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_length_that_the_writer_could_not_know_loses_no_sound(rng, length):
    samples = rng.integers(-3000, 3000, 1000, "i2")
    assert np.array_equal(read_all(wav(samples, length=length))[:, 0] * 2**15, samples)


def test_a_tag_after_the_sound_is_no_sound_and_a_header_is_none_even_with_a_rate(rng):
    data = wav(rng.integers(-3000, 3000, 1000, "i2"))
    assert len(read_all(data + b"LIST\4\0\0\0INFO")) == len(read_all(data, RATE)) == 1000
    with pytest.warns(vt.InputWarning, match="another WAV file follows"):
        assert len(read_all(data + data)) == 1000


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (wav(np.zeros(999), rate=4000), "rate of 4000 Hz"),
        (wav(np.zeros((9, 33))), "33 channels"),
        (wav(np.zeros(999), subtype="IMA_ADPCM"), "format is IMA ADPCM"),
        (wav(np.zeros(999))[:30], "header is damaged"),
        (b"fLaC" + bytes(99), "must be WAV or raw"),
        (bytes(99), "give `rate`"),
        (b"", "empty"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_what_it_cannot_take_is_refused_by_name_and_leaves_nothing(tmp_path, data, cause):
    with pytest.raises(vt.InputError, match=cause):
        next(vt.stream(io.BytesIO(data), output=tmp_path / "rows.h5"))
    assert not list(tmp_path.iterdir())


def test_every_input_and_format_gives_the_same_rows(raw, tmp_path):
    samples = np.frombuffer(raw, "<i2")
    soundfile.write(tmp_path / "said.flac", samples, RATE)
    piped = run("stream", "-", "-o", tmp_path / "rows.csv", input=wav(samples, length=0)).stdout
    assert piped == (tmp_path / "rows.csv").read_bytes()
    assert piped == run("stream", tmp_path / "said.flac", "-o", tmp_path / "rows.h5").stdout
    assert piped == run("export", tmp_path / "rows.h5").stdout
    lines = run("stream", "-", "--rate", RATE, "--format", "jsonl", input=raw).stdout.splitlines()
    for row, line in zip(rows_of(piped), lines, strict=True):
        numbers = {name: float(x) if x else None for name, x in row.items() if name != "heard"}
        assert json.loads(line) == numbers | {"heard": row["heard"]}
    assert len(lines) == 95
    assert vt.plot(tmp_path / "rows.h5", output=tmp_path / "rows.html").voices


@pytest.mark.parametrize("ending", ["Ctrl-C", "a closed pipe"])
def test_rows_come_before_the_input_ends_and_each_ending_leaves_a_whole_file(raw, tmp_path, ending):
    command = [COMMAND, "stream", "-", "--rate", str(RATE), "-o", tmp_path / "rows.h5"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        assert process.stdout.readline().startswith(b"time,")  # before any sound
        process.stdin.write(raw[:RATE])
        assert process.stdout.readline().startswith(b"0.03,")
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        else:
            process.stdout.close()
            process.stdin.write(raw[RATE:])
        assert process.wait(120) == 0 and b"Traceback" not in process.stderr.read()
    time = vt.read(tmp_path / "rows.h5").time
    assert len(time) > 6 and time == pytest.approx(0.03 + 0.01 * np.arange(len(time)))


def test_a_slow_machine_is_told_of_once_and_loses_no_frame(raw, monkeypatch):
    ticks = iter(range(1000))
    monkeypatch.setattr(streaming, "monotonic", lambda: next(ticks))
    with pytest.warns(vt.InputWarning, match="cannot keep up") as told:
        assert sum(map(len, vt.stream(io.BytesIO(raw), rate=RATE))) == 95
    assert len(told) == 1


def test_the_result_of_another_stream_is_kept_and_its_speaker_can_be_saved(raw, tmp_path):
    options = {"rate": RATE, "output": tmp_path / "rows.h5", "save_speaker": tmp_path / "who.h5"}
    list(vt.stream(io.BytesIO(raw[:RATE]), **options | {"save_speaker": None}))
    with pytest.warns(vt.InputWarning, match="kept as"):
        list(vt.stream(io.BytesIO(raw), **options))
    again = vt.Stream(RATE, speaker=tmp_path / "who.h5").push(np.frombuffer(raw, "<i2"))
    assert again.mouth_scale == pytest.approx(vt.read(tmp_path / "who.h5").mouth_scale[0])
