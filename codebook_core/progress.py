"""How far long work has come, for whoever is watching. The library itself prints nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float], None]  # what is being done, and the share that is finished
_WATCHER: ContextVar[Watcher] = ContextVar("watcher", default=lambda what, share: None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)


def report(what: str, share: float) -> None:
    _WATCHER.get()(what, share)
