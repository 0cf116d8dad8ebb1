import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

import click

import codebook_core as vt
from codebook_cli import options as flags
from codebook_cli.reporting import on_ending_signals
from codebook_core.errors import InputError
from codebook_core.options import StreamFileOptions

MOST_AHEAD = 2**23  # bytes that are read ahead: over four minutes at 16,000 Hz
LAST_WORK = 1.5  # s after Ctrl-C, for the sound that had arrived by then


class ReadAhead:
    """Empties a pipe on a thread, since a recorder drops the sound that it cannot hand over."""

    def __init__(self, name: str) -> None:
        self.name, self.has_ended = "standard input" if name == "-" else name, False
        self._pieces, self._change = deque[bytes](), threading.Condition()
        self._waiting, self._wanted = 0, 0  # bytes
        threading.Thread(target=self._fill, args=[name], daemon=True).start()

    def read(self, count: int) -> bytes:
        """Once `count` bytes have come, or all that there will be, the first piece of them."""
        with self._change:
            self._wanted = min(count, MOST_AHEAD)
            # A signal's handler sets `has_ended` too, and cannot wake this wait.
            while self._waiting < self._wanted and not self.has_ended:
                self._change.wait(0.1)
            piece = self._pieces.popleft() if self._pieces else b""
            data, rest = piece[:count], piece[count:]
            if rest:
                self._pieces.appendleft(rest)
            self._waiting -= len(data)
            self._change.notify()
        return data

    def _fill(self, name: str) -> None:
        with suppress(OSError):
            descriptor = 0 if name == "-" else os.open(name, os.O_RDONLY)
            while (data := os.read(descriptor, 2**16)) and not self.has_ended:
                with self._change:
                    self._pieces.append(data)
                    self._waiting += len(data)
                    if self._waiting >= self._wanted:
                        self._change.notify()
                    self._change.wait_for(lambda: self._waiting < MOST_AHEAD)
        with self._change:
            self.has_ended = True
            self._change.notify()


@flags.command(StreamFileOptions())
@click.argument("source", metavar="INPUT")
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "tsv", "jsonl"]),
    default="csv",
    help="The format on standard output.  [default: csv]",
)
def stream(source: str, form: str, output: str | None, jobs: int, **options: Any) -> None:
    """Recover articulation from a sound while it is being made.

    Each 10 ms frame goes to standard output once, as soon as it is final, with invert's columns.
    INPUT is - for a WAV stream or raw samples, or a recording. With -o the rows are also kept, and
    that file is written when the input ends, when the pipe closes, or at Ctrl-C.

    \b
    Example:
      arecord -q -f S16_LE -r 16000 | vtcodebook stream - | my_program
      sox -q -d -t wav - | vtcodebook stream - -o lesson.h5
    """
    if source == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("nothing is piped in", "standard input")
    pipe = ReadAhead(source) if source == "-" or Path(source).is_fifo() else None
    output = None if output == "-" else output
    sound: Any = pipe or source
    parts, deadline = vt.stream(sound, output=output, **options), inf
    from codebook_core.files.table_cells import write_table

    def stop(*_: object) -> None:
        nonlocal deadline
        deadline = min(monotonic() + LAST_WORK * bool(pipe), deadline)
        if pipe:
            pipe.has_ended = True

    def tables(first: vt.Movement) -> Iterator[dict[str, Any]]:
        yield first.columns()
        sys.stdout.buffer.flush()
        for part in parts:
            yield part.columns()
            sys.stdout.buffer.flush()
            if monotonic() > deadline:
                return

    with closing(parts):
        first = next(parts)  # until then nothing can be lost, and a signal stops it at once
        on_ending_signals(stop)
        try:
            write_table(os.devnull if output and sys.stdout.isatty() else "-", tables(first), form)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the last flush would fail again
