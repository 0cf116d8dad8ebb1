"""Read recordings a segment at a time, and write WAV.

libsndfile reads in place what it can seek in. PyAV decodes the rest, once, to a temporary file.
"""

import io
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import IO

import numpy as np
import soundfile

from codebook_core.errors import InputError
from codebook_core.files.audio_checks import check_length, check_limits
from codebook_core.files.mview import mview_recording
from codebook_core.files.sources import MATLAB_START, MemorySource, Source
from codebook_core.files.writing import Output, open_output
from codebook_core.speech.recording import Recording

IN_PLACE = ("WAV", "WAVEX", "RF64", "W64", "FLAC", "AIFF", "NIST", "AU", "CAF")
HELD_SAMPLES = 2**18  # a recording with no more is read once, since each seek decodes again
PRAAT_MP3_DELAY = 625  # samples
_MP3_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
# The header's flags say that it counts frames and bytes, and the two counts follow.
_XING = re.compile(rb"(Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(?P<bytes>....)", re.DOTALL)


@contextmanager
def open_recording(source: Source) -> Iterator[Recording]:
    if isinstance(source, MemorySource) or MATLAB_START.match(source.head(16)):
        found = source.value if isinstance(source, MemorySource) else mview_recording(source)
        check_limits(found.duration, round(found.rate), found.channels)
        yield found
        return
    with ExitStack() as stack:
        with source.mapped() as view:
            check_length(view, source.name)
        # Only text reaches the wide-character open on Windows. Elsewhere, only bytes fit any name.
        name, file = str(source.path) if os.name == "nt" else os.fsencode(source.path), None
        with _decoding():
            with suppress(soundfile.LibsndfileError, TypeError):  # the latter for the name .raw
                file = stack.enter_context(soundfile.SoundFile(name))
            if file is not None and _can_seek(source, file):
                found = _in_place(file)
            else:
                found = _decoded(source, stack.enter_context(tempfile.TemporaryFile()), file)
        if not found.samples:
            raise InputError("the recording is empty")

        def read(start: int, stop: int) -> np.ndarray:
            samples = found.read(start, stop)
            if not np.isfinite(samples).all():
                raise InputError("the recording has samples that are not finite numbers")
            return samples

        if found.samples * found.channels <= HELD_SAMPLES:
            whole = read(0, found.samples)
            yield replace(found, read=lambda start, stop: whole[start:stop])
        else:
            read(found.samples - int(found.rate) // 2, found.samples)  # finds a cut at once
            yield replace(found, read=read)


def clock_mismatch(source: Source, duration: float, textgrid_end: float) -> str | None:
    """What to tell a user whose TextGrid has the length that another decoder gives the file."""
    difference = textgrid_end - duration
    decimals = len(f"{textgrid_end:.3f}".partition(".")[2].rstrip("0"))
    if abs(difference) < max(0.999 * 10.0 ** -max(decimals, 1), 0.002):
        return None  # the TextGrid's end is only rounded
    from codebook_core.files.audio_decoding import longest_padding

    if isinstance(source, MemorySource) or abs(difference) > longest_padding(source):
        return None
    return (
        f"{source.name}: its TextGrid is {abs(difference) * 1000:.0f} ms "
        f"{'longer' if difference > 0 else 'shorter'}, so it was probably made on another clock: "
        "programs differ on a compressed file's encoder delay, and labels may be tens of ms off. "
        "Save the sound as WAV from the program that made the TextGrid, and use that"
    )


def _can_seek(source: Source, file: soundfile.SoundFile) -> bool:
    """Whether libsndfile knows the length. It reads an MP3 only as far as its Xing header says.

    With no header it stops at a guess, and in MP3s that were joined, at the first one's end.
    """
    if not file.subtype.startswith("MPEG"):
        return file.format in IN_PLACE and file.seekable() and 0 < file.frames < 2**62
    with source.mapped() as view:
        return file.format == "MP3" and not _MP3_FRAME.search(view, _xing_end(source))


def _xing_end(source: Source) -> int:
    """The byte at which an MP3's sound ends by its Xing header, or 0 if it has none."""
    with source.path.open("rb") as stream:
        while (tag := stream.read(10)).startswith(b"ID3"):
            stream.seek(sum(byte << 7 * i for i, byte in enumerate(tag[:5:-1])), os.SEEK_CUR)
        start, header = stream.tell() - len(tag), _XING.search(stream.read(4096))
    return start + int.from_bytes(header["bytes"]) if header else 0


def _in_place(file: soundfile.SoundFile) -> Recording:
    check_limits(file.frames / file.samplerate, file.samplerate, file.channels)

    def read(start: int, stop: int) -> np.ndarray:
        with _decoding():
            file.seek(start)
            samples = file.read(stop - start, "float32", always_2d=True)
        slack = 4608 if file.format == "MP3" else 0  # its length is good to a few frames
        if len(samples) < max(stop - start - slack, 1):
            raise InputError("the recording is truncated: it ends before its header says")
        return samples

    return Recording(file.samplerate, file.frames, file.channels, read)


def _decoded(source: Source, spool: IO[bytes], file: soundfile.SoundFile | None) -> Recording:
    from codebook_core.files.audio_decoding import decode  # PyAV is slow to load

    rate, samples, channels = decode(source, spool)
    skipped = 0
    is_bare_mp3 = file is not None and file.format == "MP3" and not _xing_end(source)
    if file is not None and is_bare_mp3 and samples > file.frames + rate / 4:
        # A variable rate, and no header to give the clock: take Praat's start and end.
        skipped = PRAAT_MP3_DELAY
        samples -= skipped + (1152 if rate >= 32_000 else 576)

    def read(start: int, stop: int) -> np.ndarray:
        spool.seek(4 * channels * (skipped + start))
        values = bytearray(spool.read(4 * channels * max(min(stop, samples) - start, 0)))
        return np.frombuffer(values, np.float32).reshape(-1, channels)

    return Recording(rate, samples, channels, read)


def write_wav(output: Output, samples: np.ndarray, rate: int, comment: str = "") -> None:
    image = io.BytesIO()
    channels = 1 if samples.ndim == 1 else samples.shape[1]
    with soundfile.SoundFile(image, "w", rate, channels, "PCM_16", format="WAV") as file:
        if comment:
            file.comment = comment
        file.write(samples)
    with open_output(output) as stream:
        stream.write(image.getbuffer())


@contextmanager
def _decoding() -> Iterator[None]:
    """Turn libsndfile's errors into ours, and mute the decoders, which print their own."""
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
