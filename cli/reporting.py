"""Messages and progress on standard error, and results on standard output."""

import re
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from codebook_core.errors import watching

IRREGULAR_FLAGS = {"k": "-k", "fixed": "--fix"}


def with_flags(message: str) -> str:
    """The message with each `keyword` written as its flag, except inside a file's name."""

    def flag(keyword: re.Match[str]) -> str:
        return IRREGULAR_FLAGS.get(keyword[1], "--" + keyword[1].replace("_", "-"))

    return re.sub(r"(?<![\w/.-])`(k|[a-z][a-z_]+)`(?![\w/-]|\.\w)", flag, message)


def _quiet() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.params.get("quiet"))


def say(message: str, *, always: bool = False) -> None:
    """Print one line on standard error. Unless `always` is set, -q silences it."""
    if always or not _quiet():
        from tqdm import tqdm

        tqdm.write(f"vtcodebook: {_printable(with_flags(message))}", file=sys.stderr)


def _printable(text: str) -> str:
    """The text with control characters escaped, so that a label cannot move the cursor."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the library's progress as bars, if standard error is a terminal."""
    bars: dict[str, Any] = {}

    def show(what: str, share: float) -> None:
        from tqdm import tqdm

        if what not in bars:
            if " " in what:  # a sentence explains an unexpected wait, so logs get it too
                say(what)
            tqdm.monitor_interval = 0  # its thread would be copied into forked workers
            style = what.split()[0] + ": {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
            hidden = _quiet() or not sys.stderr.isatty()
            bars[what] = tqdm(total=1, bar_format=style, leave=False, disable=hidden)
        bars[what].update(max(min(share, 1) - bars[what].n, 0))
        if share >= 1:
            bars[what].close()

    with watching(show):
        yield


def on_ending_signals(handler: Callable[[int, object], None]) -> None:
    """Handle Ctrl-C, kill and a closed terminal. An ignored signal, as under nohup, stays so."""
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def report_run(result: Any) -> None:
    """Print one result's notes or a corpus's tally. Exit with 1 if any of its inputs failed."""
    if not hasattr(result, "written_to"):
        for note in getattr(result, "notes", ()):
            say(note)
        return
    say(f"{result.tally()}; see {result.written_to}")
    sys.exit(1 if any(outcome.error for outcome in result.value) else 0)


def print_rows(rows: Sequence[Sequence[Any]]) -> None:
    """Print a table with aligned columns."""
    cells = [[_printable(_show(value)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def print_report(report: dict[str, Any]) -> None:
    """Print a nested dictionary, with one dotted name and its value on each line."""
    print_rows([row for row in _flatten(report, "") if row[1] is not None])


def _flatten(report: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in report.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = {str(number): item for number, item in enumerate(value, 1)}
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _show(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " / ".join(map(_show, value))
    if isinstance(value, float):
        return f"{round(value, 2):.13g}" if 1e4 <= abs(value) < 1e11 else f"{value:.4g}"
    return "-" if value is None else str(value)
