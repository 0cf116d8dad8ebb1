"""A command's flags, made from its function's options, and the call that they lead to."""

import sys
from collections.abc import Callable
from dataclasses import Field
from typing import Any, get_args

import click
from click.core import ParameterSource

from codebook_cli.config import read_config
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
            callback=lambda context, _, file: file and read_config(context, file, options),
            help="Options and constants from this command's table in a TOML file. Flags win.",
        )(made)
        return click.option("-q", "--quiet", is_flag=True, help="No progress bars or notes.")(made)

    return decorate


def call(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """With the options that the user gave. A config file's give way where they conflict."""
    from codebook_core.workers import usable_cores

    context = click.get_current_context()
    given = {name: x for name, x in options.items() if x not in (None, ()) and name != "quiet"}
    given["jobs"] = min(given.get("jobs", sys.maxsize), usable_cores())
    constants = context.meta.get("constants", {})
    given |= constants | {"command": command_line()}
    from_file = {
        name for name in given if context.get_parameter_source(name) is ParameterSource.DEFAULT_MAP
    }
    while True:
        try:
            return function(*arguments, **given)
        except OptionError as error:
            giving_way = from_file & given.keys() & set(error.dispensable)
            if len(giving_way) == 1:
                del given[giving_way.pop()]
            elif error.cause.startswith(tuple(f"`{x}` must" for x in [*from_file, *constants])):
                # The mistake is in the file, and not in what was typed.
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
    is_list = several and ... in get_args(spec.type)  # of any length, and not a pair
    if spec.name == "jobs":
        notes = ["default: all that this process may use"]
    elif default not in (None, ()) and kind is not bool:
        values = map(str, default if several else [default])
        notes.append("default: " + (", " if is_list else " ").join(values))
    about = facts["about"] + (f"  [{'; '.join(notes)}]" if notes else "")
    settings: dict[str, Any] = {"default": None, "help": with_flags(about)}
    if kind is bool:
        settings["is_flag"] = True
    elif facts["among"]:
        settings["type"] = click.Choice(facts["among"])
    else:
        settings |= {"type": kind or str, "metavar": facts["metavar"] or "N"}
    if several:
        settings |= {"multiple": True} if is_list else {"nargs": 2}
    return click.Option(_names(spec.name), **settings | special)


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
