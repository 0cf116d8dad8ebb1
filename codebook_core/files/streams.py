"""Read sound as it arrives, and keep a stream's rows on disk until it ends."""

import hashlib
import io
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import soundfile

from codebook_core.errors import InputError, OptionError, errors_naming, warn
from codebook_core.files.audio import open_recording
from codebook_core.files.audio_checks import check_limits, is_unknown_length
from codebook_core.files.origins import recording_file
from codebook_core.files.sources import explain, is_path, open_source
from codebook_core.speech.intervals import TEXT
from codebook_core.trajectory import RecordingFile, Trajectory

# The bytes in a sample of each format that can be decoded in pieces, as libsndfile names them.
WIDTHS = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4}
WIDTHS |= {"FLOAT": 4, "DOUBLE": 8, "ALAW": 1, "ULAW": 1}
LONGEST_HEADER = 2**24  # bytes
_WAV = re.compile(rb"(RIF[FX]|RF64)....WAVE", re.DOTALL)
_OTHER_FORMAT = re.compile(rb"fLaC|OggS|ID3|FORM|caff|\.snd|NIST")
_CHUNK_NAME = re.compile(rb"\0?(RIFF|LIST|id3 |ID3.|cue |bext|iXML|smpl|JUNK|_PMX)", re.DOTALL)


class Sound(NamedTuple):
    rate: int
    channels: int
    read: Callable[[int], np.ndarray]  # the next (samples, channels): fewer only at the end
    # From the seconds that were read, to the input as provenance describes it, and as a recording.
    describe: Callable[[float], tuple[dict[str, object], RecordingFile]]


@contextmanager
def open_sound(given: Any, raw_rate: int | None) -> Iterator[Sound]:
    """A recording, a named pipe or an open file. Errors inside the block get its name."""
    if not is_path(given) and not hasattr(given, "read"):
        raise OptionError("`sound` must be a path or a file opened for bytes. Samples go to Stream")
    if is_path(given) and Path(given).is_file() and not raw_rate:
        with open_source(given) as source, open_recording(source) as recording:
            place = 0

            def read(count: int) -> np.ndarray:
                nonlocal place
                start, place = place, min(place + count, recording.samples)
                return recording.read(start, place) if start < place else np.empty(0)

            about = source.describe(), recording_file(source, recording.duration)
            yield Sound(round(recording.rate), recording.channels, read, lambda _: about)
        return
    name = given if is_path(given) else getattr(given, "name", "the stream")
    with ExitStack() as stack, errors_naming(name):
        try:
            file = stack.enter_context(Path(given).open("rb")) if is_path(given) else given
        except OSError as error:
            raise InputError(explain(error)) from None
        piped = PipedSound(file, raw_rate)
        yield Sound(piped.rate, piped.channels, piped.read, piped.describe)


class PipedSound:
    """A WAV stream, whose length may be unknown, or raw signed 16-bit little-endian mono."""

    def __init__(self, file: BinaryIO, raw_rate: int | None) -> None:
        self.file, self.digest, self.size, self.ahead = file, hashlib.sha256(), 0, b""
        self.rate, self.channels = raw_rate or 0, 1
        self.subtype, self.endian, self.left = "PCM_16", "LITTLE", np.inf  # bytes of samples
        if not raw_rate:  # with one, the stream is ready before any byte has come
            self._read_start()

    def read(self, count: int) -> np.ndarray:
        if not self.size:
            self._read_start()
        block = WIDTHS[self.subtype] * self.channels
        data = self._bytes(int(min(count * block, self.left)))
        self.left -= len(data)
        if not self.left and (after := self._bytes(5)):
            if after.startswith(b"RIFF"):
                warn("another WAV file follows the first in the stream, and is not read")
            if not _CHUNK_NAME.match(after):  # its writer could not go back to mend the length
                self.left, self.ahead = np.inf, after
                data += self._bytes(count * block - len(data))
            else:
                self.file = io.BytesIO()
        data = data[: len(data) // block * block]
        raw = io.BytesIO(data), "r", self.rate, self.channels, self.subtype, self.endian, "RAW"
        with soundfile.SoundFile(*raw) as decoded:
            return np.asarray(decoded.read(dtype="float32", always_2d=True))

    def describe(self, seconds: float) -> tuple[dict[str, object], RecordingFile]:
        """Every stream has one name, so that the result of another is never replaced."""
        about: dict[str, Any] = {"bytes": self.size, "sha256": self.digest.hexdigest()}
        return {"name": "stream"} | about, RecordingFile(
            "standard input", **about, duration_s=seconds
        )

    def _bytes(self, count: int) -> bytes:
        """Fewer only at the end."""
        data, self.ahead = self.ahead[:count], self.ahead[count:]
        while len(data) < count and (more := self.file.read(count - len(data))):
            data += more
            self.digest.update(more)
            self.size += len(more)
        return data

    def _read_start(self) -> None:
        raw_rate, start = self.rate, self._bytes(12)
        if _WAV.match(start):
            self._read_header(start)
            if raw_rate not in (0, self.rate):
                raise InputError(f"it is WAV at {self.rate} Hz: leave out `rate`")
        elif _OTHER_FORMAT.match(start):
            raise InputError("a stream must be WAV or raw samples: convert it with sox or ffmpeg")
        elif raw_rate:
            self.ahead = start
        elif start:
            raise InputError("it is not a WAV stream: for raw 16-bit samples, give `rate`")
        else:
            raise InputError("it is empty; did the stage before it fail?")

    def _read_header(self, header: bytes) -> None:
        """Read the chunks up to the first sample, and let libsndfile interpret them."""
        self.endian, order = ("BIG", ">") if header.startswith(b"RIFX") else ("LITTLE", "<")
        name, size = b"", 0
        while name != b"data" and self.size + size < LONGEST_HEADER:
            header += self._bytes(size + size % 2) + (chunk := self._bytes(8))
            name, size = struct.unpack(order + "4sI", chunk.ljust(8, b"\xff"))
        try:
            about = soundfile.info(io.BytesIO(header))
        except soundfile.LibsndfileError:
            raise InputError("its WAV header is damaged, or ends before any sound") from None
        check_limits(0, about.samplerate, about.channels)
        if about.subtype not in WIDTHS:
            raise InputError(
                f"its sample format is {about.subtype_info}, and a stream's must be PCM of 8 to 32 "
                "bits, floating point, A-law or µ-law"
            )
        self.rate, self.channels, self.subtype = about.samplerate, about.channels, about.subtype
        self.left = np.inf if is_unknown_length(size) else size


class RowSpool:
    """A stream's rows in a nameless file beside their output, so that memory does not grow."""

    def __init__(self, output: str, no_rows: Trajectory) -> None:
        fields = [(name, x.dtype, x.shape[1:]) for name, x in no_rows.fields.items()]
        self.row = np.dtype([*fields, *((name, "U2") for name in no_rows.text)])
        self.no_rows, self.output = no_rows, output
        with self._writing():
            (folder := Path(output).absolute().parent).mkdir(parents=True, exist_ok=True)
            self.file = TemporaryFile(dir=folder)  # noqa: SIM115

    def add(self, rows: Trajectory) -> None:
        records = np.empty(len(rows), self.row)
        for name, values in (rows.fields | rows.text).items():
            records[name] = values
        with self._writing():
            self.file.write(records.tobytes())

    def close(self) -> Trajectory:
        """All the rows. They are mapped from the file, and not read."""
        with self._writing(), self.file:
            self.file.flush()
            records = (
                np.memmap(self.file, self.row, "r") if self.file.tell() else np.empty(0, self.row)
            )
        fields = {name: np.asarray(records[name]) for name in self.no_rows.fields}
        return Trajectory(fields, {name: records[name].astype(TEXT) for name in self.no_rows.text})

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot write it: {explain(error)}", self.output) from None
