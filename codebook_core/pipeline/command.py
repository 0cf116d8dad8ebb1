"""What the commands' functions share: their keywords, their inputs, and guarding their output."""

import inspect
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import Field, replace
from functools import partial, wraps
from pathlib import Path
from typing import Any, TypeVar, get_args

from codebook_core.corpus.options import CorpusOptions
from codebook_core.errors import OptionError
from codebook_core.files.sources import Input, Source, is_path, using_code_page
from codebook_core.files.writing import Name, guard_outputs
from codebook_core.results import Result, whole_paths
from codebook_core.settings import RunOptions, value_type
from codebook_core.workers import spare_cores

Returned = TypeVar("Returned")
Saved = TypeVar("Saved", bound=Result)

CONSTANTS_ENTRY = "**constants\n    Any of the tuned numbers that `constants` lists."


def command(
    options_type: type[RunOptions],
) -> Callable[[Callable[..., Returned]], Callable[..., Returned]]:
    """Turn a function that takes `options` into a public one, with a keyword for each option.

    The new signature lists the keywords, and so does the docstring, where it is marked {options}.
    """

    def decorate(function: Callable[..., Returned]) -> Callable[..., Returned]:
        signature = inspect.signature(function)
        own = {name: x for name, x in signature.parameters.items() if name != "options"}

        @wraps(function)
        def run(*arguments: Any, **keywords: Any) -> Returned:
            given = {name: keywords.pop(name) for name in own if name in keywords}
            options = options_type().changed(**keywords)
            with using_code_page(options.encoding):
                return function(*arguments, **given, options=options)

        parameters, entries = list(own.values()), []
        keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
        for spec in options_type().flags().values():
            kind, about = keyword_type(spec), textwrap.fill(spec.metadata["about"], 92)
            parameters.append(keyword(spec.name, default=spec.default, annotation=kind))
            entries.append(f"{spec.name} : {kind}\n{textwrap.indent(about, '    ')}")
        if options_type().constants():
            parameters.append(inspect.Parameter("constants", inspect.Parameter.VAR_KEYWORD))
            entries.append(CONSTANTS_ENTRY)
        vars(run).update(
            __signature__=signature.replace(parameters=parameters), options=options_type
        )
        run.__doc__ = (inspect.getdoc(function) or "").replace("{options}", "\n".join(entries))
        return run

    return decorate


def keyword_type(spec: Field) -> str:
    """Return an option's type in Python, as the text of an annotation."""
    facts, (kind, several) = spec.metadata, value_type(spec)
    if facts["among"]:
        name = f"Literal[{', '.join(map(repr, facts['among']))}]"
    elif kind is str and re.match("FILE|FOLDER|OUT", facts["metavar"]):
        name = "File"
    else:
        name = (kind or object).__name__
    if several:
        name = f"Sequence[{name}]" + f" | {name}" * (... in get_args(spec.type))
    name = facts["accepts"] or name
    return name + " | None" * (spec.default is None)


@contextmanager
def guarded_output(
    options: RunOptions,
    formats: Sequence[str],
    inputs: Iterable[object],
    also: Iterable[Name | None] = (),
) -> Iterator[Callable[[Saved], Saved]]:
    """Check the output before any work. Yield a function that saves a result there.

    `also` names any further outputs. No output, nor a later `save`, may replace any `inputs`.
    """
    read, form = [*inputs, *options.inputs()], getattr(options, "format", None)

    def save(result: Saved) -> Saved:
        result = replace(result, files_read=whole_paths(read))
        if options.output:
            result.save(options.output, form)
        return result

    protected = [*read, *whole_paths(x for x in read if not is_path(x))]
    with (
        guard_outputs([(options.output, formats, form)], protected, also),
        spare_cores(options.jobs),
    ):
        yield save


def as_paths(given: Any) -> list[Any] | None:
    """Return one path or several as a list, and None for anything that is not paths."""
    paths = [given] if is_path(given) else given
    return list(paths) if isinstance(paths, list | tuple) and all(map(is_path, paths)) else None


def one_input(inputs: Sequence[Any], options: CorpusOptions) -> Input | None:
    """Return the only input, or None if the inputs are to be run as a corpus.

    They are a corpus if there are several, if one is a folder, or if the results go into a folder.
    """
    output = options.output or ""
    into_folder = output.endswith(("/", os.sep)) or (output and Path(output).is_dir())
    if len(inputs) != 1 or into_folder or options.given("list", "shard", "summary"):
        return None
    source = inputs[0] if isinstance(inputs[0], Source) else None
    path = source.name if source else str(inputs[0])
    if path != "-" and Path(path).is_dir():
        return None
    name = "input" if source else "stdin" if path == "-" else Path(path).stem
    pool = Path(path).absolute().parent.name if options.pool == "folder" else options.pool
    return Input(path, name, speaker=pool, source=source)


def required_paths(speech: Any) -> list[Any]:
    """Return the argument `speech` as a list of paths, and refuse data in memory."""
    if (paths := as_paths(speech)) is None:
        raise OptionError("`speech` must be a folder or a list of paths")
    return paths
