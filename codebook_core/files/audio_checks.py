"""Refuse recordings that are past a limit, or that decoders would quietly read in part."""

import math
import re
import zlib
from collections.abc import Callable
from mmap import mmap
from typing import Literal

from codebook_core.errors import InputError, warn
from codebook_core.speech.settings import RATES

MAX_HOURS = 6
MAX_CHANNELS = 32
# What sox, arecord and ffmpeg put for a length that they cannot know, give or take a few frames.
STREAMED_LENGTHS = (0x7F000000, 0x7FFFF000, 0x80000000, 0xFFFFFFFF)
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ANOTHER_FILE = re.compile(
    rb"(RIF[FX]|RF64)....WAVE|riff\.\x91|FORM....AIF|\.snd\0\0|NIST_1A|0&\xb2u\x8ef|\0\0.ftyp",
    re.DOTALL,
)
# Padding and then a chunk's name or a tag, or else only zeros or a few stray bytes.
_AFTER_WAV_DATA = re.compile(rb".{0,2}([\w ]{4}...\0|ID3|TAG|APETAG)|.\0*+.{0,512}\Z", re.DOTALL)


def check_limits(seconds: float, rate: int = RATES[0], channels: int = 1) -> None:
    if not RATES[0] <= rate <= RATES[1]:
        raise InputError(f"its sampling rate of {rate} Hz is outside {RATES[0]} to {RATES[1]}")
    if channels > MAX_CHANNELS:
        raise InputError(f"it has {channels} channels, more than the limit of {MAX_CHANNELS}")
    if seconds > MAX_HOURS * 3600:
        raise InputError(f"it lasts longer than the limit of {MAX_HOURS} hours: split it")


def is_unknown_length(size: int) -> bool:
    """Whether a header's size is a stand-in, from a writer that could not go back to fill it in."""
    return not size or any(abs(size - one) <= 256 for one in STREAMED_LENGTHS)


def check_length(view: mmap, name: str) -> None:
    """Refuse a file that is shorter than its header says, or that has another file joined on."""
    promised = _promised_bytes(view)
    if len(view) < promised < 2**62:  # above that, a 64-bit length means "unknown"
        raise InputError(
            f"the recording is truncated: it should have {promised:,} bytes, and has {len(view):,}"
        )
    if promised and _ANOTHER_FILE.search(view, min(promised, len(view))):
        raise InputError(
            "it is several files joined byte for byte, and its header covers only the first: "
            "join the originals with an audio editor"
        )
    is_wav = view[8:12] == b"WAVE"
    if is_wav and 0 < promised < len(view) and not _AFTER_WAV_DATA.match(view, promised):
        warn(
            f"{name}: its last {len(view) - promised - 1:,} bytes lie past the end that its header "
            "gives, and are not read. If its recorder stopped early, repair the header"
        )
    # Some recorders never mark the last page, so a missing mark proves nothing.
    if view[:4] == b"OggS" and not re.search(rb"OggS\0[\4-\7]", view[-(2**16) :]):
        warn(f"{name}: it has no mark of its end, so it may have been cut short")


def _promised_bytes(view: mmap) -> int:
    """How long the file says that it is, or 0 if it does not say."""

    def number(place: int, size: int, order: Literal["little", "big"] = "little") -> int:
        return int.from_bytes(view[place : place + size], order)

    def stated(start: int, size: int) -> int:
        return 0 if is_unknown_length(size) else start + size

    def walk(place: int, step: Callable[[int], int]) -> int:
        while place < len(view) and (size := step(place)):
            place += size
        return place

    def mp4_box(at: int) -> int:
        size = number(at + 8, 8, "big") if number(at, 4, "big") == 1 else number(at, 4, "big")
        needed = view[at + 4 : at + 8] in (b"moov", b"moof", b"mdat")  # phones append other data
        if at and view[at + 4 : at + 8] == b"ftyp":  # another file starts here
            return 0
        return size if needed or at + size <= len(view) else 0

    next_pages: dict[int, int] = {}  # for each stream in an Ogg, once its sound has begun

    def ogg_page(at: int) -> int:
        if not b"OggS".startswith(view[at : at + 4]):
            return 0
        header = 27 + number(at + 26, 1)
        size = header + sum(view[at + 27 : at + header])
        # Skipping a damaged page would move the clock. Ogg's CRC is zlib's, mirrored.
        page = view[at : at + size].translate(_MIRRORED)
        crc = zlib.crc32(page[:22] + bytes(4) + page[26:], 0xFFFFFFFF) ^ 0xFFFFFFFF
        if len(page) == size and crc != int.from_bytes(page[22:26], "big"):
            raise InputError("the recording is damaged: a page fails its checksum")
        # Only a page's end has a timestamp, so decoders put the page after a lost one too early.
        serial, sequence = number(at + 14, 4), number(at + 18, 4)
        if sequence > next_pages.pop(serial, sequence):
            raise InputError("the recording is damaged: a page is missing")
        if number(at + 6, 8) not in (0, 2**64 - 1):  # headers have no timestamp
            next_pages[serial] = sequence + 1
        return size

    def matroska_element(at: int) -> int:
        tag = 9 - view[at].bit_length()  # a number's leading zeros give its width
        width = 9 - number(at + tag, 1).bit_length()
        unknown = 2 ** (7 * width) - 1  # a streamed element's size: step into it
        size = number(at + tag, width, "big") & unknown
        return 0 if tag > 4 else tag + width + (0 if size == unknown else size)

    magic = view[:4]
    if view[8:12] == b"AVI ":
        return stated(8, number(4, 4))
    if magic in (b"RIFF", b"RIFX", b"RF64", b"FORM"):
        place = 12
        for _ in range(1000):
            size = number(place + 4, 4, "big" if magic in (b"RIFX", b"FORM") else "little")
            if view[place : place + 4] in (b"data", b"SSND"):
                # Writers differ on whether a byte of padding counts.
                return stated(place + 7, number(28, 8) if magic == b"RF64" else size)
            place += 8 + size + size % 2
    if magic == b"NIST":
        if b"shorten" in view[:1024]:
            raise InputError("this SPHERE file is compressed with shorten: unpack it with sph2pipe")
        sizes = re.findall(rb"(sample_count|channel_count|sample_n_bytes) -i (\d+)", view[:1024])
        return stated(1023, math.prod(map(int, dict(sizes).values())))
    if magic == b"riff":  # W64
        return number(16, 8)
    if magic == b".snd":
        return stated(number(4, 4, "big"), number(8, 4, "big"))
    if magic == b"0&\xb2u" and (place := view.find(_ASF_PROPERTIES)) > 0:
        return number(place + 40, 8)
    if magic == b"caff":
        return walk(8, lambda at: 12 + number(at + 4, 8, "big") if at + 1 < len(view) else 0)
    for start, packet in ((0, 188), (4, 192)):  # MPEG-TS, and a camcorder's form of it
        if view[start : 4 * packet : packet] == b"GGGG":
            return len(view) + -len(view) % packet
    if magic == b"OggS":
        return walk(0, ogg_page)
    if magic == b"\x1aE\xdf\xa3":
        return walk(0, matroska_element)
    return walk(0, mp4_box) if view[4:8] in (b"ftyp", b"moov", b"wide", b"mdat") else 0
