"""Options that every command has, and types for the values of others."""

import math
import re
import sys
from collections.abc import Callable
from typing import Any

import click

from codebook_core.errors import InputError

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def option(*names: str, **settings: Any) -> Decorator:
    """An option whose default is shown in the help."""
    return click.option(*names, **{"show_default": not settings.get("is_flag"), **settings})


class Number(click.FloatRange):
    """A range that NaN cannot slip through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail("it is not a number", param, ctx)
        return number


def pattern(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    try:
        re.compile(value or "")
    except re.error as error:
        raise click.BadParameter(f"not a regular expression: {error}") from None
    return value


def was_given(name: str) -> bool:
    """As a flag. A config file's value gives way to the flags, and so conflicts with none."""
    source = click.get_current_context().get_parameter_source(name)
    return source is click.core.ParameterSource.COMMANDLINE


def let_flags_win(options: dict[str, Any], *rivals: str) -> None:
    """Of options that exclude each other, drop a config file's if another was given as a flag."""
    if any(map(was_given, rivals)):
        options.update({name: None for name in rivals if not was_given(name)})


def binary_output(output: str | None) -> str:
    """Standard output by default, but never a terminal."""
    if output in (None, "-") and sys.stdout.isatty():
        raise click.UsageError(
            "the output is not text, so it cannot go to a terminal: give -o FILE, or use a pipe"
        )
    return output or "-"


def _read_config(context: click.Context, _: click.Parameter, name: str | None) -> None:
    if name is None:
        return
    import difflib
    import tomllib

    from codebook_core.files.sources import open_source
    from codebook_core.files.tables.reading import read_text

    context.meta["config"] = name
    with open_source(name) as source:
        try:
            tables = {
                key.replace("_", "-"): value
                for key, value in tomllib.loads(read_text(source)).items()
            }
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"it is not valid TOML: {error}") from None
        if loose := [key for key, value in tables.items() if not isinstance(value, dict)]:
            raise InputError(
                f"'{loose[0]}' is outside any table: put it under [{context.info_name}]"
            )
        commands = getattr(context.find_root().command, "commands", {})
        misspelt = difflib.get_close_matches(context.info_name or "", tables.keys() - commands)
        if context.info_name not in tables and (misspelt or not tables.keys() & commands):
            raise InputError(f"it has no table [{context.info_name}]")
        context.default_map = dict(
            _default(context, *pair) for pair in tables.get(context.info_name or "", {}).items()
        )


def _default(context: click.Context, key: str, value: Any) -> tuple[str, Any]:
    for param in context.command.params:
        if (
            key.replace("_", "-") in (name.lstrip("-").replace("_", "-") for name in param.opts)
            and not param.is_eager
        ):
            if isinstance(value, dict):  # fix = {jaw = 0.5}
                value = [f"{name}={number}" for name, number in value.items()]
            many = param.multiple or param.nargs != 1
            values = [
                x if isinstance(x, bool) else str(x)
                for x in (value if isinstance(value, list) else [value])
            ]
            value = (
                values if many else values[0] if len(values) == 1 else ",".join(map(str, values))
            )
            try:
                param.type_cast_value(context, value)
            except click.BadParameter as error:
                raise InputError(f"{key}: {error.message}") from None
            return str(param.name), value
    raise InputError(f"{context.info_name} has no option '{key}'")


def _note_quiet(context: click.Context, _: click.Parameter, quiet: bool) -> None:
    context.meta["quiet"] = quiet


def _cores(_: click.Context, __: click.Parameter, jobs: int | None) -> int:
    from codebook_core.workers import usable_cores

    return min(jobs or sys.maxsize, usable_cores())


def common(*, jobs: bool = False, seed: bool = False) -> Decorator:
    """Every command accepts -j and --seed. These say whether its function wants them."""
    return together(
        option(
            "-c",
            "--config",
            metavar="FILE.toml",
            is_eager=True,
            expose_value=False,
            callback=_read_config,
            help="Options from this command's table in a TOML file. Flags win over it.",
        ),
        option(
            "-j",
            "--jobs",
            type=click.IntRange(1),
            metavar="N",
            callback=_cores,
            expose_value=jobs,
            show_default="all that this process may use",
            help="Cores to use, in total.",
        ),
        option(
            "--seed",
            type=click.IntRange(0, 2**32 - 1),
            default=0,
            metavar="N",
            expose_value=seed,
            hidden=not seed,
            help="Seed of whatever is random.",
        ),
        option(
            "-q",
            "--quiet",
            is_flag=True,
            expose_value=False,
            callback=_note_quiet,
            help="No progress bars or notes.",
        ),
    )


as_json = option(
    "--json", "as_json", is_flag=True, help="Print one JSON object instead of a table."
)
scheduler = option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on this Dask scheduler's workers, such as tcp://node1:8786.",
)
textgrid_options = together(
    option(
        "--textgrid",
        metavar="FILE",
        help="A TextGrid, or a folder of them, that chooses and labels the intervals. "
        "With --tier or --labels alone, the one beside each input.",
    ),
    option(
        "--tier",
        metavar="NAME_OR_NUMBER",
        show_default="the phones, or the first with intervals",
        help="Its tier; numbers start at 1.",
    ),
    option(
        "--labels",
        metavar="REGEX",
        callback=pattern,
        show_default="every interval with a label",
        help="Keep intervals in whose label this is found; ^a$ is exactly a.",
    ),
)
