"""Messages and progress on standard error, and results on standard output."""

import json
import math
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click


def command_line() -> str:
    return shlex.join(["vtcodebook", *sys.argv[1:]])


def _quiet() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.meta.get("quiet"))


def say(message: str, *, always: bool = False) -> None:
    if always or not _quiet():
        from tqdm import tqdm

        tqdm.write(f"vtcodebook: {printable(message)}", file=sys.stderr)


def printable(text: str) -> str:
    """A file's name or a label cannot move the cursor, or start a new line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def progress_bar(**options: Any) -> Any:
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would be copied into forked workers
    return tqdm(disable=_quiet() or not sys.stderr.isatty(), leave=False, **options)


@contextmanager
def build_progress(announcement: str | None = None) -> Iterator[Callable[[float], None]]:
    """A callback for the share of a build that is done. Nothing shows unless it is called."""
    bars: list[Any] = []

    def update(share: float) -> None:
        if not bars:
            if announcement:
                say(announcement)
            style = "building: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
            bars.append(progress_bar(total=1000, bar_format=style))
        bars[0].update(max(round(1000 * share) - bars[0].n, 0))

    try:
        yield update
    finally:
        for bar in bars:
            bar.close()


def print_json(report: dict[str, Any]) -> None:
    def finite(value: Any) -> Any:  # JSON has no infinity or NaN
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [finite(item) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        return value

    click.echo(json.dumps(finite(report), indent=1, default=str))


def print_rows(rows: Sequence[Sequence[Any]]) -> None:
    cells = [[printable(_show(value)) for value in row] for row in rows]
    widths = [max(len(row[i]) for row in cells) for i in range(len(cells[0]))]
    for row in cells:
        click.echo(
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        )


def print_report(report: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        print_json(report)
    else:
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
