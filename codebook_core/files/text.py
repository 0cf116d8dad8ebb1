"""Files that are read whole: tables, lists and Praat's files."""

from pathlib import Path

from charset_normalizer import from_bytes

from codebook_core.errors import InputError
from codebook_core.files.sources import Source

MAX_BYTES = 2**30
# One legacy code page: among several, a few accented labels cannot tell which was meant.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def limited_path(source: Source) -> Path:
    """Where the file is, once it is sure that it can be read whole."""
    if source.path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // 2**30} GiB")
    return source.path.absolute()


def read_text(source: Source) -> str:
    data = limited_path(source).read_bytes()
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    # They come best first, but IPA looks messy enough to rank valid UTF-8 below a code page.
    match = min(matches, key=lambda m: m.encoding != "utf_8" or "\0" in str(m), default=None)
    if match is None or "\0" in str(match):
        raise InputError("it is not text, a recording, or a file from Praat or vtcodebook")
    return str(match)
