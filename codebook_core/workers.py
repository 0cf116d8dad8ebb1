"""Run tasks here, in worker processes, or on a Dask cluster. Results never depend on which."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, Self, TypeVar

from threadpoolctl import threadpool_limits

from codebook_core.errors import InputError, missing_extra, warn
from codebook_core.storage import forget_temporaries, remove_temporaries

Task = TypeVar("Task")
Returned = TypeVar("Returned")
MOST_WINDOWS_WORKERS = 61  # it cannot wait for more processes at once

_ONE_TASK = threading.Lock()

LEAST_FRAMES = 6000  # of speech, below which starting processes costs what it saves
_cores: ContextVar[int] = ContextVar("cores", default=1)
_inherited: list[Any] = []  # in a worker, the function that it was forked with
_starts_worker: ContextVar[bool] = ContextVar("starts_worker", default=False)


def _keep_parents_garbage() -> None:
    """Stop a forked worker from collecting its parent's objects.

    FFmpeg's would wait for their threads for ever, since a fork copies no threads.
    """
    if _starts_worker.get():  # the program's own forks are left alone
        gc.freeze()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_parents_garbage)


class WorkerDied(InputError):
    """Stands for the result of a task that took its process down with it."""

    def __init__(
        self, cause: str = "its worker process died (out of memory?)", file: object = None
    ):
        super().__init__(cause, file)


def usable_cores() -> int:
    """The cores that this process may run on, which a batch system sets below the host's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Workers:
    """A pool of worker processes, or of a Dask cluster's workers. Use it in a `with` block.

    `map(function, items)` returns every result in order. `as_finished(function, items)` yields each
    item's index and result when it is ready.

    Parameters
    ----------
    jobs : int
        The number of processes, which start when first needed. With 1, tasks run in this process.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers are used instead.
    """

    def __init__(self, jobs: int = 1, scheduler: str | None = None) -> None:
        self.jobs = jobs
        self._pool: futures.Executor | None = None
        self._open = ExitStack()
        self._client = _connect(scheduler) if scheduler else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end_processes()
        if self._client:
            self._client.close()

    def map(self, function: Callable[[Task], Returned], items: Sequence[Task]) -> list[Returned]:
        """Every result, in the items' order."""
        results: dict[int, Returned] = {}
        for index, result in self.as_finished(function, items):
            if isinstance(result, WorkerDied):
                raise result
            results[index] = result
        return [results[index] for index in range(len(items))]

    def as_finished(
        self, function: Callable[[Task], Returned], items: Sequence[Task]
    ) -> Iterator[tuple[int, Returned | WorkerDied]]:
        """Each item's index and result, as soon as it is ready."""
        if not self._client and (self.jobs == 1 or len(items) == 1):
            yield from enumerate(map(function, items))
            return
        run = self._on_cluster if self._client else self._in_processes
        for index, answer in run(partial(_keeping_warnings, function), items):
            result, caught = (answer, []) if isinstance(answer, WorkerDied) else answer
            for category, message in caught:
                warnings.warn(message, category, stacklevel=2)
            yield index, result

    def _in_processes(self, function: Callable, items: Sequence) -> Iterator[tuple[int, Any]]:
        waiting = deque(range(len(items)))
        while waiting:
            # One death breaks the whole pool, so each task that was under way is tried alone.
            for suspect in (yield from self._until_broken(function, items, waiting)):
                if (yield from self._until_broken(function, items, deque([suspect]))):
                    yield suspect, WorkerDied()

    def _until_broken(
        self, function: Callable, items: Sequence, waiting: deque[int]
    ) -> Generator[tuple[int, Any], None, list[int]]:
        """Yields as `as_finished`. Returns the tasks that were under way if a worker died."""
        if not self._pool:
            self._pool = self._open.enter_context(_process_pool(self.jobs))
        running: dict[futures.Future, int] = {}
        try:
            while waiting or running:
                while waiting and len(running) < 4 * self.jobs:
                    future = _submit(self._pool, function, items[waiting[0]])
                    running[future] = waiting.popleft()
                for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                    yield running[future], future.result()
                    del running[future]
        except futures.BrokenExecutor:
            self._end_processes()
        return sorted(running.values())

    def _on_cluster(self, function: Callable, items: Sequence) -> Iterator[tuple[int, Any]]:
        from distributed import KilledWorker

        assert self._client
        executor = self._client.get_executor(pure=False)
        # Each item is bound to its function, so that Dask does not look inside it for task keys.
        calls = (partial(_on_one_thread, function, item) for item in items)
        places = {executor.submit(call): index for index, call in enumerate(calls)}
        for future in futures.as_completed(places):
            died = isinstance(future.exception(), KilledWorker)
            yield places.pop(future), WorkerDied() if died else future.result()

    def _end_processes(self) -> None:
        """New ones start when they are next needed."""
        self._open.close()
        self._pool = None


@contextmanager
def _process_pool(jobs: int, inherited: Callable | None = None) -> Iterator[futures.Executor]:
    """A pool whose workers end with the block, even in the middle of a task.

    Forked workers get the function `inherited`, and all that it uses, without any copying.
    """
    # The first method is Python's default. Asking for it in any other way would fix it for good.
    method = (
        multiprocessing.get_start_method(allow_none=True)
        or multiprocessing.get_all_start_methods()[0]
    )
    executor: Any
    if inherited or method == "fork":
        executor = partial(
            futures.ProcessPoolExecutor, mp_context=multiprocessing.get_context("fork")
        )
    else:
        import loky  # unlike Python's, its workers do not first run the user's script again

        executor = loky.ProcessPoolExecutor
    count = min(jobs, MOST_WINDOWS_WORKERS) if sys.platform == "win32" else jobs
    stopped, stop = multiprocessing.Pipe(duplex=False)
    with executor(count, initializer=_start_worker, initargs=(stopped, inherited)) as pool:
        try:
            yield pool
        finally:
            stop.send(None)  # never read, so every worker sees it


def _submit(pool: futures.Executor, function: Callable, item: object) -> futures.Future:
    """A pool forks its workers when it is given a task, so mark any fork as one of ours."""
    context = copy_context()
    context.run(_starts_worker.set, True)
    return context.run(pool.submit, function, item)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("`scheduler`", "cluster") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers there ({error})", address) from None
    if not client.nthreads():
        warn(f"{address}: the scheduler has no workers yet; waiting for one")
    return client


def _start_worker(stop: Connection, inherited: Callable | None) -> None:
    _inherited[:] = [inherited]
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, _exit_cleanly)
    forget_temporaries()
    threadpool_limits(1)
    threading.Thread(target=_exit_when_unwanted, args=(stop,), daemon=True).start()


def _exit_when_unwanted(stop: Connection) -> None:
    parent = multiprocessing.parent_process()
    assert parent
    # If the parent dies, `stop` closes, unless a fork copied its other end. Only then is there
    # a sentinel to wait for.
    wait([stop] if parent.sentinel is None else [stop, parent.sentinel])
    _exit_cleanly()


def _exit_cleanly(*_: object) -> None:
    remove_temporaries()
    os._exit(1)


def _on_one_thread(function: Callable[[Task], Returned], item: Task) -> Returned:
    # A Dask worker may have many threads, but Praat keeps global state.
    with _ONE_TASK, threadpool_limits(1):
        return function(item)


def _keeping_warnings(function: Callable[[Task], Returned], item: Task) -> tuple[Returned, list]:
    """A worker's result, and its warnings, which only the process that asked may show."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = function(item)
    return result, [(one.category, str(one.message)) for one in caught or ()]


@contextmanager
def spare_cores(count: int) -> Iterator[None]:
    """Let `parallel_map` use so many cores. It needs to fork, so other systems use one."""
    token = _cores.set(count if sys.platform == "linux" else 1)
    try:
        yield
    finally:
        _cores.reset(token)


def parallel_map(
    function: Callable[[Task], Returned], parts: Iterable[Task], frames: int, *, forks: bool = True
) -> Iterator[Returned]:
    """Map a function over the parts of one recording of so many frames, on any spare cores.

    Forks suit long work, and Praat's, which holds the interpreter's lock. They take a tenth of a
    second to start and feed, so brief work in kernels goes to threads instead. `parts` is iterated
    here, a few ahead of the workers, so that only this thread reads any file.
    """
    if (cores := _cores.get()) == 1 or frames < LEAST_FRAMES:
        yield from map(function, parts)
        return
    from codebook_core.kernels import start_numba

    start_numba()
    running: deque[futures.Future] = deque()
    try:
        with _process_pool(cores, function) if forks else futures.ThreadPoolExecutor(cores) as pool:
            for part in parts:
                running.append(_submit(pool, _call_inherited if forks else function, part))
                if len(running) > 2 * cores:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
    except futures.BrokenExecutor:
        raise WorkerDied from None


def _call_inherited(part: Any) -> Any:
    return _inherited[0](part)


def in_windows(
    function: Callable[[slice, slice], Returned], frames: int, length: int, overlap: int = 0
) -> Iterator[Returned]:
    """Work through many frames in windows, which bounds memory and lets cores share the work.

    `function` gets a window with its overlaps, and the part of that window that is its own.
    """

    def one(start: int) -> Returned:
        first, last = max(start - overlap, 0), min(start + length + overlap, frames)
        return function(slice(first, last), slice(start - first, start - first + length))

    return parallel_map(one, range(0, frames, length), frames)
