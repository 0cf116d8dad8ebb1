"""Read recordings a stretch at a time, through libsndfile, and write WAV."""

import io
import mmap
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import soundfile

from codebook_core.errors import InputError
from codebook_core.files.sources import Source
from codebook_core.files.writing import Output, open_output
from codebook_core.speech.recording import Recording

FORMATS = ("WAV", "WAVEX", "RF64", "FLAC", "MP3", "AIFF", "NIST")  # in which a cut can be noticed
MAX_HOURS = 6
MAX_MINUTES_UNSTATED = 20  # such an MP3 is held in memory whole
MAX_CHANNELS = 32
RATES = (6000, 384_000)  # Hz
# What sox, arecord and ffmpeg put for a length that they cannot know, give or take a few frames.
STREAMED_LENGTHS = (0x7F000000, 0x7FFFF000, 0x80000000, 0xFFFFFFFF)


@contextmanager
def open_recording(source: Source) -> Iterator[Recording]:
    with ExitStack() as stack:
        stream = stack.enter_context(source.path.open("rb"))
        view = stack.enter_context(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY))
        mended = _check_length(view)
        with _decoding():
            file = stack.enter_context(
                soundfile.SoundFile(view if mended else os.fsencode(source.path))
            )
        _check_limits(file)
        if file.format == "MP3" and (whole := _mp3_longer_than_it_seems(source, file)):
            yield whole
            return

        def read(start: int, stop: int) -> np.ndarray:
            with _decoding():
                file.seek(start)
                samples = file.read(stop - start, "float32", always_2d=True)
            slack = 4608 if file.format == "MP3" else 0  # its length is good to a few frames
            if len(samples) < max(stop - start - slack, 1):
                raise InputError("the recording is truncated: it ends before its header says")
            if not np.isfinite(samples).all():
                raise InputError("the recording has samples that are not finite numbers")
            return samples

        read(max(file.frames - file.samplerate // 2, 0), file.frames)  # finds a cut file at once
        yield Recording(file.samplerate, file.frames, file.channels, read)


def _mp3_longer_than_it_seems(source: Source, file: soundfile.SoundFile) -> Recording | None:
    """libsndfile stops at a guess if a variable-rate MP3 states no length. Praat reads it all."""
    import parselmouth

    with warnings.catch_warnings(action="ignore"), suppress(parselmouth.PraatError):
        path = str(source.path.absolute())
        scanned = parselmouth.praat.call("Open long sound file", path)
        seconds = parselmouth.praat.call(scanned, "Get total duration")
        if seconds > file.frames / file.samplerate + 0.25:
            if seconds > MAX_MINUTES_UNSTATED * 60:
                raise InputError(
                    f"an MP3 that states no length is limited to {MAX_MINUTES_UNSTATED} minutes: "
                    "convert it to WAV"
                )
            sound = parselmouth.Sound(path)
            return Recording.from_array(sound.values.T, sound.sampling_frequency)
    return None


def write_wav(output: Output, samples: np.ndarray, rate: int) -> None:
    image = io.BytesIO()
    soundfile.write(image, samples, rate, "PCM_16", format="WAV")
    with open_output(output) as stream:
        stream.write(image.getbuffer())


@contextmanager
def _decoding() -> Iterator[None]:
    """Turn libsndfile's errors into ours, and mute its MP3 decoder, which prints its own."""
    saved, mute = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(mute, 2)
    try:
        yield
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"the recording is truncated, damaged or not in a known format ({error.error_string})"
        ) from None
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(mute)


def _check_length(view: mmap.mmap) -> bool:
    """Refuse a file that is shorter than its header says, which libsndfile would read quietly.

    Returns whether `view` was mended, for a WAV streamed with a length of 0.
    """
    start = declared = 0
    if view[:4] in (b"RIFF", b"RIFX", b"FORM"):
        start, declared = _find_samples(view)
    elif view[:4] == b"RF64":  # its true length is in its first chunk
        start, declared = _find_samples(view)[0], int.from_bytes(view[28:36], "little")
    elif view[:7] == b"NIST_1A":
        fields = dict(re.findall(rb"(\w+) -i (\d{1,18})", view[:1024]))
        if b"shorten" in view[:1024]:
            raise InputError("this SPHERE file is compressed with shorten: unpack it with sph2pipe")
        sizes = (
            int(fields.get(key, 1))
            for key in (b"sample_count", b"channel_count", b"sample_n_bytes")
        )
        start, declared = 1024, next(sizes) * next(sizes) * next(sizes)
    present = len(view) - start
    if declared > present + 1 and all(abs(declared - length) > 256 for length in STREAMED_LENGTHS):
        raise InputError(
            f"the recording is truncated: its header promises {declared:,} bytes of sound, "
            f"and it has {max(present, 0):,}"
        )
    if view[:4] == b"RIFF" and start and not declared:
        view[start - 4 : start] = min(present, 0xFFFFFFFE).to_bytes(4, "little")
        return True
    return False


def _find_samples(view: mmap.mmap) -> tuple[int, int]:
    """Where a WAV's or an AIFF's samples start, and how many bytes its header gives them."""
    place = 12
    for _ in range(1000):
        size = int.from_bytes(
            view[place + 4 : place + 8], "big" if view[:4] in (b"RIFX", b"FORM") else "little"
        )
        if view[place : place + 4] in (b"data", b"SSND") and place + 8 <= len(view):
            return place + 8, size
        place += 8 + size + size % 2
    return 0, 0


def _check_limits(file: soundfile.SoundFile) -> None:
    if file.format not in FORMATS:
        raise InputError(f"it is {file.format}, not WAV, FLAC, MP3, AIFF or SPHERE: convert it")
    if not file.frames:
        raise InputError("the recording is empty")
    if not RATES[0] <= file.samplerate <= RATES[1]:
        raise InputError(
            f"its sampling rate of {file.samplerate} Hz is outside {RATES[0]} to {RATES[1]}"
        )
    if file.channels > MAX_CHANNELS:
        raise InputError(f"it has more than the limit of {MAX_CHANNELS} channels")
    if file.frames >= 2**62:
        raise InputError("it was streamed, and gives no length: pipe WAV instead")
    if file.frames > MAX_HOURS * 3600 * file.samplerate:
        raise InputError(f"it lasts longer than the limit of {MAX_HOURS} hours: split it")
