"""Where files are kept: the cache between runs, and temporary files within one."""

import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

LONGEST_WAIT = 900  # s for a lock, before going on without it
_LIVE: set[Path] = set()


def cache_folder() -> Path:
    from platformdirs import user_cache_path  # --help needs only the temporaries

    return Path(os.environ.get("VTCODEBOOK_CACHE") or user_cache_path("vtcodebook"))


@cache
def code_digest(*parts: str) -> str:
    """A checksum of the code and data in these packages and files, by default in all of them."""
    import hashlib

    root, digest = Path(__file__).parent, hashlib.sha256()
    for part in (root / name for name in parts or [""]):
        for path in sorted([part, *part.glob("*.*"), *part.glob("[a-z]*/*.*")]):
            if path.suffix in (".py", ".json", ".h5"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@contextmanager
def one_at_a_time(purpose: str, path: Path) -> Iterator[None]:
    """Hold a lock on `path` against jobs that share the cache. If none can be had, go on anyway."""
    from filelock import FileLock

    # Paths share a few lock files, so that these do not grow in number with a corpus.
    share = zlib.crc32(os.fsencode(os.path.realpath(path))) % 64
    lock = cache_folder() / "locks" / f"{purpose}-{share}"
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(FileLock(lock, LONGEST_WAIT, fallback_to_soft=False))
        yield


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """Delete `path` after the block, or when a signal calls `remove_temporaries`."""
    _LIVE.add(path)
    try:
        yield path
    finally:
        with suppress(OSError):
            path.unlink()
        _LIVE.discard(path)


def forget_temporaries() -> None:
    """Make a forked worker leave its parent's temporary files alone."""
    _LIVE.clear()


def remove_temporaries() -> None:
    for path in list(_LIVE):
        with suppress(OSError):
            path.unlink()
