"""Decode compressed sound, and the sound of videos, through PyAV."""

import errno
import gc
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, groupby, islice
from typing import IO, Any

import av
import numpy as np

from codebook_core.errors import InputError
from codebook_core.files.audio_checks import check_limits
from codebook_core.files.sources import RECORDING_FORMATS, Source, is_raw_gsm

# No playlists or other formats that name further files, and no protocol to open one with.
ALLOWED = {
    "format_whitelist": "wav,w64,aiff,au,caf,flac,mp3,aac,ogg,amr,gsm,mov,matroska,asf,avi,mpeg,"
    "mpegts",
    "protocol_whitelist": "none",
}
# Before 19, PyAV raises on a tag that is not UTF-8, unless it is told not to.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__[:2]) < 19 else {}
RAGGED = ("mp3", "mpeg", "mpegts", "wav")  # a whole file may start or end inside a packet
UNMEASURED = ("mp3", "mpeg", "mpegts", "aac", "amr")  # their duration is a guess
PADDED = ("mp2", "mp3", "aac", "opus", "vorbis", "wma", "amr", "ac3")  # decoders' names start so
LONGEST_PADDING = 4608  # samples of an encoder's delay and padding together
SHORTEST_JUMP = 0.004  # s in the timestamps. Rounding explains less, and lost packets more
ROUNDING = 0.0015  # s by which a jump may be off, since WebM and WMA count whole ms
LONGEST_JITTER = 0.1  # s by which a recorder may stamp a frame early or late
LONGEST_OVERLAP = 1.0  # s. Timestamps that go further back have started again
LOOK_AHEAD = 50  # frames for which a jump must last, or it is jitter


def decode(source: Source, spool: IO[bytes], first_byte: int = 0) -> tuple[int, int, int]:
    """Write interleaved float32 samples to `spool`. Returns the rate, samples and channels."""
    with _open_sound(source) as (container, stream):
        seconds = (container.duration or 0) / av.time_base
        if not seconds or container.format.name in UNMEASURED:
            seconds = 0
            for packet in container.demux(stream):  # far quicker than decoding
                seconds += (packet.duration or 0) * stream.time_base.numerator
                check_limits(seconds / stream.time_base.denominator)
        else:
            check_limits(seconds)
    with _open_sound(source, first_byte) as (container, stream):
        frames = _frames(container, stream)
        if (first := next(frames, None)) is None:
            raise InputError("the recording is empty or truncated")
        rate, channels = _original_rate(stream) or first.rate, first.layout.nb_channels
        check_limits(0, rate, channels)
        zero, width = _clock_zero(container, stream, first), 4 * channels
        end = round(((first.time or 0) - zero) * rate)  # samples; negative while priming lasts
        form = (
            "flt" if channels > 1 else "fltp"
        )  # the same bytes, and most decoders give the latter
        for _, alike in groupby(
            _with_jumps(chain([first], frames)),
            lambda one: (one[0].rate, one[0].layout.name, one[0].format.name),
        ):
            resampler = av.AudioResampler(form, first.layout, rate)
            for frame, jump in chain(alike, [(None, 0.0)]):
                end += round(jump * rate)
                for piece in resampler.resample(frame):
                    check_limits((end + piece.samples) / rate)
                    if (written := spool.tell()) < end * width:
                        spool.seek(end * width)  # what is skipped reads as silence
                    unwanted = max(written - end * width, 0)  # bytes of priming, or of an overlap
                    spool.write(memoryview(piece.planes[0])[unwanted : piece.samples * width])
                    end += piece.samples
        # Its threads idle until it is collected. PyAV can do without them only from 18.1 on.
        del resampler
        gc.collect(1)
        if container.format.name.startswith(("mov", "ogg")) and stream.duration:  # drop padding
            stated = stream.duration * stream.time_base
            if container.format.name != "ogg":
                stated += (stream.start_time or 0) * stream.time_base - zero
            if end - 2048 < stated * rate < end:
                end = round(stated * rate)
        return rate, max(end, 0), channels


def longest_padding(source: Source) -> float:
    """By how many seconds decoders may disagree on this recording's length."""
    with suppress(InputError), _open_sound(source) as (_, stream):
        if stream.name.startswith(PADDED) and stream.codec_context.rate:
            return float(LONGEST_PADDING / stream.codec_context.rate)
    return 0.0


def is_mp3(source: Source) -> bool:
    with _open_sound(source) as (container, stream):
        return container.format.name == "mp3" and stream.name.startswith("mp3")


def has_variable_bit_rate(mp3: Source) -> bool:
    with _open_sound(mp3) as (container, stream):
        packets = (bytes(packet) for packet in container.demux(stream) if packet.size > 2)
        # A frame's header starts with a byte of ones, and its third byte with the bit rate.
        return len({packet[2] >> 4 for packet in packets if packet[0] == 0xFF}) > 1


@contextmanager
def _open_sound(source: Source, first_byte: int = 0) -> Iterator[tuple[Any, Any]]:
    """The container, and its first track of sound that can be decoded."""
    # Opened by number, so that PyAV sees no name and goes by content.
    with source.path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as file:
        form = "gsm" if is_raw_gsm(file.peek()) else None
        options = ALLOWED | {"skip_initial_bytes": str(first_byte)}
        try:
            with av.open(file, "r", form, container_options=options, **ANY_TAGS) as container:
                tracks = [one for one in container.streams.audio if one.codec_context]
                if not tracks:
                    raise InputError(
                        "its sound is in an unknown encoding: convert it to WAV"
                        if container.streams.audio
                        else "it has no sound track"
                    )
                yield container, tracks[0]
        except (av.FFmpegError, OSError) as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise InputError("the temporary folder has no room to decode it") from None
            raise InputError(
                f"the recording is truncated, damaged or not in a known format: {RECORDING_FORMATS}"
            ) from None


def _frames(container: Any, stream: Any) -> Iterator[av.AudioFrame]:
    for packet in container.demux(stream):
        if container.format.name == "aac":  # its timestamps are made up, from its first rate
            packet.pts = packet.dts = None
        try:
            yield from packet.decode()
        except av.FFmpegError:
            if stream.name.startswith("amr") and packet.size <= 6:  # stands for 20 ms of a pause
                pause = np.zeros((1, stream.codec_context.rate // 50), np.float32)
                frame = av.AudioFrame.from_ndarray(pause, "fltp", "mono")
                frame.sample_rate = stream.codec_context.rate
                yield frame
            elif container.format.name not in RAGGED:
                raise


def _with_jumps(frames: Iterator[av.AudioFrame]) -> Iterator[tuple[av.AudioFrame, float]]:
    """Each frame, and the seconds of gap (positive) or overlap (negative) that come before it."""
    offsets = _with_offsets(frames)
    ahead = deque(islice(offsets, LOOK_AHEAD))
    start = followed = ahead[0][1]  # the first timestamp, and the offset that is in force
    while ahead:
        (frame, offset), jump = ahead[0], 0.0
        if abs(offset - followed) > SHORTEST_JUMP:
            jump = _lasting_jump([later - followed for _, later in ahead])
            is_at_start = (frame.time or 0) < start + LONGEST_JITTER
            if jump < -(LONGEST_JITTER if is_at_start else LONGEST_OVERLAP):
                followed, jump = offset, 0.0  # a file that was joined on has a clock of its own
            length = frame.samples / frame.rate
            if length and abs(jump - (whole := round(jump / length) * length)) < ROUNDING:
                jump = whole
            followed += jump
        yield frame, jump
        ahead.popleft()
        ahead.extend(islice(offsets, 1))


def _with_offsets(frames: Iterator[av.AudioFrame]) -> Iterator[tuple[av.AudioFrame, float]]:
    """Each frame, and its timestamp less the length of all the sound before it, in s."""
    elapsed = offset = 0.0
    for frame in frames:
        if frame.time is not None:
            offset = frame.time - elapsed
        yield frame, offset
        elapsed += frame.samples / frame.rate


def _lasting_jump(lateness: list[float]) -> float:
    """The seconds by which a frame and those after it are all late (positive), or all early."""
    if lateness[0] > -LONGEST_JITTER:  # frames whose clock has started again are no evidence
        lateness = [late for late in lateness if late > -LONGEST_JITTER]
    jump = max(min(lateness), 0) + min(max(lateness), 0)
    # The last two frames are too few to tell a small jump from jitter.
    return jump if abs(jump) > (SHORTEST_JUMP if len(lateness) > 2 else LONGEST_JITTER) else 0.0


def _original_rate(stream: Any) -> int | None:
    """Opus always decodes at 48 kHz, but notes the rate of what was encoded."""
    header = stream.codec_context.extradata or b""
    rate = int.from_bytes(header[12:16], "little")
    return rate if header.startswith(b"OpusHead") and 8000 <= rate <= 48_000 else None


def _clock_zero(container: Any, stream: Any, first: av.AudioFrame) -> float:
    """The timestamp, in s, at which a player starts: that of the first sound or picture."""
    sound = first.time or 0.0
    starts = [
        float(video.start_time * video.time_base)
        for video in container.streams.video
        if video.start_time is not None and not video.disposition & video.disposition.attached_pic
    ]
    picture = min(starts, default=sound)
    # Where a container does not state the encoder's priming, the picture waits for it instead.
    primed = "mp4" not in container.format.name and stream.name in ("aac", "ac3", "mp2", "mp3float")
    wait = first.samples / first.rate + 0.001 if primed else 0
    return picture if picture <= sound + wait else sound
