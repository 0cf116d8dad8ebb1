"""The flag --config: a TOML file whose table for a command stands in for that command's flags."""

import difflib
from typing import Any

import click

from codebook_core.errors import InputError
from codebook_core.settings import Constants, Settings


def read_config(context: click.Context, file: str, options: Settings) -> str:
    """Its options become the flags' defaults. Constants have no flags, so `meta` keeps them."""
    from codebook_core.files.sources import open_source
    from codebook_core.files.text import read_text

    constants = [spec.name for owner, spec in options.all_fields() if isinstance(owner, Constants)]
    with open_source(file) as source:
        table = _own_table(context, read_text(source))
        context.meta["constants"] = {key: table.pop(key) for key in constants if key in table}
        context.default_map = dict(_as_typed(context, key, value) for key, value in table.items())
    return file


def _own_table(context: click.Context, text: str) -> dict[str, Any]:
    """A file may serve other commands only, but a table with a misspelt name is refused."""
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
    """A flag's name, and a file's value for it as it would have been typed."""
    flags = {
        name.lstrip("-").replace("-", "_"): flag
        for flag in context.command.params
        for name in flag.opts
        if not flag.is_eager
    }
    if key not in flags:
        raise InputError(f"{context.info_name} has no option '{key}'")
    flag = flags[key]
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
