"""Share the parts of one long recording among cores. Results never depend on how many.

Praat holds the interpreter's lock, so threads would not do. Forked processes inherit the function
and all that it uses; only the parts and their results are sent. Other systems use one core.
"""

import multiprocessing
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from codebook_core.kernels import start_numba
from codebook_core.workers import WorkerDied, start_worker

Part = TypeVar("Part")
Result = TypeVar("Result")
LEAST_FRAMES = 6000  # of speech, below which starting processes costs what it saves
_cores: ContextVar[int] = ContextVar("cores", default=1)
_inherited: list[Callable[[Any], Any]] = []


@contextmanager
def spare_cores(count: int) -> Iterator[None]:
    token = _cores.set(count if sys.platform == "linux" else 1)
    try:
        yield
    finally:
        _cores.reset(token)


def spread(
    function: Callable[[Part], Result], parts: Iterable[Part], frames: int
) -> Iterator[Result]:
    """As `map`. Parts are drawn here, a few ahead, so that only this process reads any file."""
    cores = _cores.get()
    if cores == 1 or frames < LEAST_FRAMES:
        yield from map(function, parts)
        return
    start_numba()
    stopped, stop = multiprocessing.Pipe(duplex=False)
    context = multiprocessing.get_context("fork")
    with futures.ProcessPoolExecutor(cores, context, _inherit, (function, stopped)) as pool:
        running: deque[futures.Future] = deque()
        try:
            for part in parts:
                running.append(pool.submit(_call, part))
                if len(running) > 2 * cores:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except futures.BrokenExecutor:
            raise WorkerDied from None
        finally:
            stop.send(None)


def _inherit(function: Callable[[Any], Any], stopped: Connection) -> None:
    start_worker(stopped)
    _inherited.append(function)


def _call(part: Any) -> Any:
    return _inherited[-1](part)
