"""Each command's flags, made from its function's options, and their defaults from --config."""

import difflib
import inspect
import shlex
import sys
from collections.abc import Callable
from dataclasses import Field
from functools import partial
from typing import Any, get_args

import click
from click.core import ParameterSource

from codebook_cli.reporting import with_flags
from codebook_core.errors import InputError, InvalidValue, OptionError
from codebook_core.settings import Settings, value_type

LONGEST_LIST = 25  # flags that help shows under one heading
SECTIONS = {
    "Output": "output format save_speaker",
    "The cost": "k order priors fix speaker folds k_grid",
    "The model and the search": "codebook method features n_best solutions",
    "Recordings": "ear ear_model channel ceiling pitch_floor pitch_ceiling",
    "Labels": "textgrid tier labels words phones alphabet labels_are_speakers",
    "Text": "text transcripts language",
    "Tables": "tokens group_by column encoding",
    "Corpora": "list glob pool summary shard jobs scheduler",
}
SHORT = {"output": "-o", "jobs": "-j"}


class SectionedCommand(click.Command):
    """A command whose help groups its flags under SECTIONS, if it has many."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = (x for x in self.get_params(ctx) if isinstance(x, click.Option))
        rows = {x.name: row for x in flags if (row := x.get_help_record(ctx))}
        for title, names in SECTIONS.items() if len(rows) > LONGEST_LIST else ():
            if own := [rows.pop(name) for name in names.split() if name in rows]:
                with formatter.section(title):
                    formatter.write_dl(own)
        with formatter.section("Options"):
            formatter.write_dl(list(rows.values()))


def command(options: Settings, without: tuple[str, ...] = ()) -> Callable[[Any], click.Command]:
    """Make a command of a function, with a flag for each of `options` but those in `without`.

    The function is called with only the flags that the user gave.
    """

    def decorate(function: Any) -> click.Command:
        made = click.command(cls=SectionedCommand)(function)
        made.callback = partial(_call, function)
        specs = options.flags()
        made.params += (_flag(x) for key, x in specs.items() if key not in (*without, "terms"))
        # Every command accepts -j and --seed, so that one variable of a Makefile can serve all.
        for key, kind in (("jobs", click.IntRange(1)), ("seed", click.IntRange(0, 2**32 - 1))):
            if key not in specs:
                click.option(*_names(key), type=kind, hidden=True, expose_value=False)(made)
        click.option(
            "-c",
            "--config",
            metavar="FILE.toml",
            is_eager=True,
            callback=lambda context, _, file: file and read_config(context, file, options),
            help="Options and constants from this command's table in a TOML file. Flags win.",
        )(made)
        return click.option("-q", "--quiet", is_flag=True, help="No progress bars or notes.")(made)

    return decorate


def _call(function: Callable[..., None], quiet: bool, **flags: Any) -> None:
    """Call a command's function, dropping any config option that conflicts with a typed flag."""
    from codebook_core.workers import usable_cores

    context, own = click.get_current_context(), inspect.signature(function).parameters
    given = {name: x for name, x in flags.items() if x not in (None, ()) or name in own}
    given["jobs"] = min(given.get("jobs", sys.maxsize), usable_cores())
    constants = context.meta.get("constants", {})
    given |= constants | {"command": shlex.join(["vtcodebook", *sys.argv[1:]])}
    from_file = {
        name for name in given if context.get_parameter_source(name) is ParameterSource.DEFAULT_MAP
    }
    while True:
        try:
            return function(**given)
        except OptionError as error:
            giving_way = from_file & given.keys() & set(error.dispensable)
            if len(giving_way) == 1:
                del given[giving_way.pop()]
            elif isinstance(error, InvalidValue) and error.option in {*from_file, *constants}:
                # The mistake is in the file, and not in what was typed.
                raise InputError(error.cause.replace("`", ""), flags["config"]) from None
            else:
                raise click.UsageError(with_flags(str(error))) from None


def _names(name: str) -> list[str]:
    """An option's flags: `group_by` is --group-by."""
    long = "-k" if name == "k" else "--" + name.replace("_", "-")
    return [SHORT[name], long] if name in SHORT else [long]


def _flag(spec: Field) -> click.Option:
    """The click option for one field of a Settings."""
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
    if spec.name in ("sensor", "fix"):
        settings |= {"multiple": True, "callback": _pairs}
    elif spec.name == "k_grid":
        settings |= {"type": str, "multiple": False, "callback": _grid}
    return click.Option(_names(spec.name), **settings)


def _grid(_: click.Context, __: click.Parameter, value: str | None) -> list[float] | None:
    """Parse a list of numbers that commas or spaces separate."""
    numbers = (value or "").replace(",", " ").split()
    return None if value is None else [click.FLOAT(number) for number in numbers]


def _pairs(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str] | None:
    """Parse a repeated NAME=VALUE flag into a dictionary."""
    pairs = (value.partition("=")[::2] for value in values or ())
    return {name.strip().lower().replace("-", "_"): value for name, value in pairs} or None


def read_config(context: click.Context, file: str, options: Settings) -> str:
    """Read --config: options become the flags' defaults, and constants go in `context.meta`."""
    from codebook_core.files.sources import open_source, read_text

    with open_source(file) as source:
        table = _own_table(context, read_text(source))
        constants = table.keys() & options.constants()
        context.meta["constants"] = {key: table.pop(key) for key in constants}
        context.default_map = dict(_as_typed(context, key, value) for key, value in table.items())
    return file


def _own_table(context: click.Context, text: str) -> dict[str, Any]:
    """Return the TOML file's table for this command.

    It is empty if the file serves only other commands. A misspelt table's name is refused.
    """
    import tomllib

    try:
        tables = {key.replace("_", "-"): table for key, table in tomllib.loads(text).items()}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"it is not valid TOML: {error}") from None
    name, commands = context.info_name or "", getattr(context.find_root().command, "commands", {})
    if loose := [key for key, table in tables.items() if not isinstance(table, dict)]:
        raise InputError(f"'{loose[0]}' is outside any table: put it under [{name}]")
    misspelt = difflib.get_close_matches(name, tables.keys() - commands)
    if name not in tables and (misspelt or not tables.keys() & commands):
        raise InputError(f"it has no table [{name}]")
    return {key.replace("-", "_"): value for key, value in tables.get(name, {}).items()}


def _as_typed(context: click.Context, key: str, value: Any) -> tuple[str, Any]:
    """A config entry as its flag's name, and the value that would have been typed for it."""
    names = {*_names(key), f"-{key}"}
    flag = next((x for x in context.command.params if names & {*x.opts}), None)
    if flag is None or flag.is_eager:
        raise InputError(f"{context.info_name} has no option '{key}'")
    if isinstance(value, dict):  # fix = {jaw = 0.5}
        value = [f"{name}={number}" for name, number in value.items()]
    items = value if isinstance(value, list) else [value]
    typed: Any = [str(item) for item in items]
    if not flag.multiple and flag.nargs == 1:
        typed = typed[0] if len(typed) == 1 else ",".join(map(str, typed))
    try:
        flag.type_cast_value(context, typed)
    except click.BadParameter as error:
        raise InputError(f"{key}: {error.message}") from None
    return str(flag.name), typed
