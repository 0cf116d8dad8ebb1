"""Read recordings a segment at a time, and write WAV.

libsndfile reads in place what it can seek in. PyAV decodes the rest, once, to a temporary file.
That includes MP3, whose decoder in libsndfile seeks inexactly and prints to standard error.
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
from codebook_core.files.writing import Output, write_bytes
from codebook_core.speech.recording import Recording

HELD_SAMPLES = 2**18  # a recording with no more is read once, since each seek decodes again
PRAAT_MP3_DELAY = 625  # samples
_ENDS_EARLY = "the recording is truncated: it ends before its header says"
# WAV and RF64 unless they hold MP3, W64, FLAC, SPHERE, AIFF, CAF and AU.
_IN_PLACE = re.compile(
    rb"(RIF[FX]|RF64)....WAVE(?!.*fmt ....U\0)|riff|fLaC|NIST|FORM....AIF|caff|\.snd|dns\.",
    re.DOTALL,
)
# An MP3's first frame may be a header. Its flags say that a count of frames follows, and LAME adds
# 12 bits each for the samples of delay and of padding.
_XING = re.compile(
    rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb].{11,36}?"
    rb"(Xing|Info)\0\0\0[\1\3\5\7\x09\x0b\x0d\x0f](?P<frames>....)"
    rb"(.{0,108}(LAME|Lav[cf]).{17}(?P<padding>...))?",
    re.DOTALL,
)


@contextmanager
def open_recording(source: Source) -> Iterator[Recording]:
    """Open a recording in any format. One that is cut short or damaged is refused.

    Parameters
    ----------
    source : Source
        The file, from `open_source`.

    Returns
    -------
    ContextManager[Recording]
        Its `rate`, `samples` and `channels`. Within the block, `read(start, stop)` gives those
        samples as (samples, channels), with a full scale of 1.
    """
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
        if _IN_PLACE.match(_after_tags(source)[1]):
            with suppress(soundfile.LibsndfileError, TypeError):  # the latter for the name .raw
                file = stack.enter_context(soundfile.SoundFile(name))
        if file is not None and file.seekable() and 0 < file.frames < 2**62:
            found = _in_place(file)
        else:
            found = _decoded(source, stack.enter_context(tempfile.TemporaryFile()))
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
    """A warning, if the TextGrid's length suggests that it was made on another decoder's clock."""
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


def _after_tags(source: Source) -> tuple[int, bytes]:
    """The position at which any ID3 tags end, and the first bytes from there."""
    with source.path.open("rb") as stream:
        while (tag := stream.read(10)).startswith(b"ID3"):
            stream.seek(sum(byte << 7 * i for i, byte in enumerate(tag[:5:-1])), os.SEEK_CUR)
        return stream.tell() - len(tag), tag + stream.read(4096)


def _in_place(file: soundfile.SoundFile) -> Recording:
    check_limits(file.frames / file.samplerate, file.samplerate, file.channels)

    def read(start: int, stop: int) -> np.ndarray:
        try:
            file.seek(start)
            samples = file.read(stop - start, "float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise InputError(
                "the recording is truncated, damaged or not in a known format "
                f"({error.error_string})"
            ) from None
        if len(samples) < max(stop - start, 1):
            raise InputError(_ENDS_EARLY)
        return samples

    return Recording(file.samplerate, file.frames, file.channels, read)


def _decoded(source: Source, spool: IO[bytes]) -> Recording:
    """Decode a recording into `spool`, and remove an MP3's delay and padding."""
    from codebook_core.files import audio_decoding  # PyAV is slow to load

    is_mp3, (start, head) = audio_decoding.is_mp3(source), _after_tags(source)
    header = _XING.search(head) if is_mp3 else None
    # FFmpeg would miss a header that stray bytes come before.
    rate, samples, channels = audio_decoding.decode(
        source, spool, start + header.start() if header else 0
    )
    skipped, mp3_frame = 0, 1152 if rate >= 32_000 else 576  # samples
    if header:
        encoded = int.from_bytes(header["frames"]) * mp3_frame
        stated = encoded - sum(divmod(int.from_bytes(header["padding"] or b""), 2**12))
        if samples < stated - audio_decoding.LONGEST_PADDING:
            raise InputError(_ENDS_EARLY)
        if samples <= encoded:  # no file was joined on, though FFmpeg takes a large tag for one
            samples = min(samples, stated)
    elif is_mp3 and audio_decoding.has_variable_bit_rate(source):
        # No header gives the clock: take Praat's start and end.
        skipped = PRAAT_MP3_DELAY
        samples = max(samples - skipped - mp3_frame, 0)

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
    write_bytes(output, image.getvalue())
