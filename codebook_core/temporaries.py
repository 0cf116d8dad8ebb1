"""Temporary files that must not outlive the process, however it is told to stop."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LIVE: set[Path] = set()


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    _LIVE.add(path)
    try:
        yield path
    finally:
        with suppress(OSError):
            path.unlink()
        _LIVE.discard(path)


def forget_temporaries() -> None:
    """For a forked worker, which must leave its parent's alone."""
    _LIVE.clear()


def remove_temporaries() -> None:
    for path in list(_LIVE):
        with suppress(OSError):
            path.unlink()
