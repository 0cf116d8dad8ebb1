"""A command's flags, made from its function's options, and config files."""

import sys
from collections.abc import Callable
from dataclasses import Field
from typing import Any, get_args

import click
from click.core import ParameterSource

from codebook_cli.reporting import command_line, with_flags
from codebook_core.errors import InputError, OptionError
from codebook_core.settings import Constants, Settings, value_type

SHORT = {"output": "-o", "jobs": "-j"}
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object, not a table."
)


def command(
    name: str, options: Settings, without: tuple[str, ...] = (), **special: dict[str, Any]
) -> Callable[[Any], click.Command]:
    """`special` has click's own settings for flags that need more than their field says."""

    def decorate(function: Any) -> click.Command:
        made = click.command(name)(function)
        specs: dict[str, Field] = {}
        for owner, spec in options.all_fields():
            if spec.metadata and not isinstance(owner, Constants) and spec.name not in without:
                specs.setdefault(spec.name, spec)
        made.params += [_flag(spec, special.get(key, {})) for key, spec in specs.items()]
        # Every command accepts -j and --seed, so that one variable of a Makefile can serve all.
        for key, kind in (("jobs", click.IntRange(1)), ("seed", click.IntRange(0, 2**32 - 1))):
            if key not in specs:
                made.params.append(
                    click.Option(_names(key), type=kind, hidden=True, expose_value=False)
                )
        made = click.option(
            "-c",
            "--config",
            metavar="FILE.toml",
            is_eager=True,
            callback=lambda context, _, file: file and _read_config(context, file, options),
            help="Options and constants from this command's table in a TOML file. Flags win.",
        )(made)
        return click.option("-q", "--quiet", is_flag=True, help="No progress bars or notes.")(made)

    return decorate


def call(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """With the options that the user gave. A config file's give way where they conflict."""
    from codebook_core.workers import usable_cores

    context = click.get_current_context()
    sources = {name: context.get_parameter_source(name) for name in options}
    given = {
        name: x for name, x in options.items() if x is not None and x != () and name != "quiet"
    }
    given["jobs"] = min(given.get("jobs", sys.maxsize), usable_cores())
    given |= context.meta.get("constants", {}) | {"command": command_line()}
    filed = {name for name in sources if sources[name] is ParameterSource.DEFAULT_MAP}
    while True:
        try:
            return function(*arguments, **given)
        except OptionError as error:
            if len(yielding := filed & given.keys() & set(error.dispensable)) == 1:
                del given[yielding.pop()]
            elif any(
                error.cause.startswith(f"`{x}` must")
                for x in filed | context.meta.get("constants", {}).keys()
            ):
                raise InputError(error.cause.replace("`", ""), options["config"]) from None
            else:
                raise click.UsageError(with_flags(str(error))) from None


def _names(name: str) -> list[str]:
    long = "-k" if name == "k" else "--" + name.replace("_", "-")
    return [SHORT[name], long] if name in SHORT else [long]


def _flag(spec: Field, special: dict[str, Any]) -> click.Option:
    facts, (kind, several) = spec.metadata, value_type(spec)
    default: Any = spec.default
    notes = ["{:,.10g} to {:,.10g}".format(*facts["within"])] if facts["within"] else []
    if spec.name == "jobs":
        notes = ["default: all that this process may use"]
    elif default not in (None, ()) and kind is not bool:
        notes.append("default: " + (" ".join(map(str, default)) if several else str(default)))
    about = facts["about"] + (f"  [{'; '.join(notes)}]" if notes else "")
    settings: dict[str, Any] = {"default": None, "help": with_flags(about)}
    if kind is bool:
        settings["is_flag"] = True
    elif facts["among"]:
        settings["type"] = click.Choice(facts["among"])
    else:
        settings |= {"type": kind or str, "metavar": facts["metavar"] or "N"}
    if several:
        is_open = ... in get_args(spec.type)
        settings |= {"multiple": True} if is_open else {"nargs": 2}
    return click.Option(_names(spec.name), **settings | special)


def _read_config(context: click.Context, file: str, options: Settings) -> str:
    import difflib
    import tomllib

    from codebook_core.files.sources import open_source
    from codebook_core.files.text import read_text

    name, commands = context.info_name or "", getattr(context.find_root().command, "commands", {})
    with open_source(file) as source:
        try:
            tables = {
                key.replace("_", "-"): x for key, x in tomllib.loads(read_text(source)).items()
            }
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"it is not valid TOML: {error}") from None
        if loose := [key for key, value in tables.items() if not isinstance(value, dict)]:
            raise InputError(f"'{loose[0]}' is outside any table: put it under [{name}]")
        misspelt = difflib.get_close_matches(name, tables.keys() - commands)
        if name not in tables and (misspelt or not tables.keys() & commands):
            raise InputError(f"it has no table [{name}]")
        table = {key.replace("-", "_"): value for key, value in tables.get(name, {}).items()}
        constants = [
            spec.name for owner, spec in options.all_fields() if isinstance(owner, Constants)
        ]
        context.meta["constants"] = {key: table.pop(key) for key in constants if key in table}
        context.default_map = dict(_default(context, *pair) for pair in table.items())
    return file


def _default(context: click.Context, key: str, value: Any) -> tuple[str, Any]:
    """A config file's value, as if it had been typed."""
    for param in context.command.params:
        if (
            key in (name.lstrip("-").replace("-", "_") for name in param.opts)
            and not param.is_eager
        ):
            if isinstance(value, dict):  # fix = {jaw = 0.5}
                value = [f"{name}={number}" for name, number in value.items()]
            values = [
                x if isinstance(x, bool) else str(x)
                for x in (value if isinstance(value, list) else [value])
            ]
            if not param.multiple and param.nargs == 1:
                values = values[0] if len(values) == 1 else ",".join(map(str, values))  # type: ignore[assignment]
            try:
                param.type_cast_value(context, values)
            except click.BadParameter as error:
                raise InputError(f"{key}: {error.message}") from None
            return str(param.name), values
    raise InputError(f"{context.info_name} has no option '{key}'")


def _grid(_: click.Context, __: click.Parameter, value: str | None) -> list[float] | None:
    numbers = (value or "").replace(",", " ").split()
    return None if value is None else [click.FLOAT(number) for number in numbers]


def _pairs(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str] | None:
    pairs = (value.partition("=")[::2] for value in values or ())
    return {name.strip().lower().replace("-", "_"): value for name, value in pairs} or None


speech = click.argument("inputs", nargs=-1, metavar="INPUT...")
SENSOR_FLAGS: dict[str, Any] = {"sensor": {"multiple": True, "callback": _pairs}}
INVERSION_FLAGS: dict[str, Any] = {
    "k_grid": {"type": str, "multiple": False, "callback": _grid},
    "fix": {"multiple": True, "callback": _pairs},
}
