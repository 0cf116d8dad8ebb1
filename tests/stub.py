"""Writes codebook_core/__init__.pyi from the functions and their options: run `make stub`."""

import inspect
import re
import subprocess

import codebook_core as vt
from codebook_core.pipeline.command import keyword_type
from codebook_core.trajectory import FIELDS
from tests.helpers import BIN, ROOT

PATH = ROOT / "codebook_core" / "__init__.pyi"
HEAD = """# Made by `make stub` from the functions and their options. Do not edit it.
from collections.abc import Callable, Generator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Literal, Protocol, TypeAlias, TypedDict, Unpack, overload

import numpy as np
import pandas
from matplotlib.figure import Figure
from numpy import ndarray
from numpy.typing import ArrayLike

from codebook_core import results
from codebook_core.codebook.model import ForwardModel as ForwardModel
from codebook_core.corpus.plan import Corpus as Corpus
from codebook_core.errors import InputError as InputError
from codebook_core.errors import InputWarning as InputWarning
from codebook_core.errors import watching as watching
from codebook_core.inversion.terms import TermFactory
from codebook_core.pipeline import stream as _stream
from codebook_core.results import Ear as Ear
from codebook_core.results import Result as Result
from codebook_core.results import Speakers as Speakers

__version__: str

class _DataFrame(Protocol):
    @property
    def iloc(self) -> Any: ...

File: TypeAlias = str | PathLike[str]
Table: TypeAlias = _DataFrame | Mapping[str, ArrayLike]

class Report(results.Report):
    def __getattr__(self, name: str) -> Any: ...

class CodebookResult(results.CodebookResult):
    parameters: tuple[str, ...]
    def predict(self, shapes: np.ndarray) -> np.ndarray: ...
    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

class CrossValidationResult(results.CrossValidationResult):
    k: float
    k_minimum: float
    k_grid: np.ndarray
    training_error: np.ndarray
    training_sd: np.ndarray
    validation_error: np.ndarray
    validation_sd: np.ndarray
    validation_se: np.ndarray
    at_edge: bool
    flat: bool

class Movement(results.Movement):
    k: float
    order: int
    converged: bool
"""
LABELS = ("label", "interval", "interval_start", "interval_end", "heard")
# Results whose type the docstring gives in words, or that depends on a file's content.
RETURNS = {
    "example": "tuple[np.ndarray, int]",
    "export": "pandas.DataFrame | Any",
    "plot": "Figure | Any",
    "live": "None",
    "prepare": "None",
    "read": "Any",
    "Stream": "None",
}


def documented_types(function):
    """By the names under Parameters in its docstring."""
    section = function.__doc__.partition("Parameters")[2].partition("Returns")[0]
    found = re.findall(r"(?m)^\s*(\w+) : (.+)$", section)
    return {name: kind.replace(", optional", " | None") for name, kind in found}


def declare(name, function):
    kinds, signature = documented_types(function), inspect.signature(function)
    parts, lines = [], []
    for one in (x for x in signature.parameters.values() if x.name != "self"):
        if one.kind is one.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        if one.kind is one.VAR_KEYWORD:
            group = f"_{name.title().replace('_', '')}{'Class' * name.istitle()}Constants"
            parts.append(f"**constants: Unpack[{group}]")
            lines.append(f"class {group}(TypedDict, total=False):")
            lines += [
                f"    {key}: {keyword_type(spec)}"
                for key, spec in function.options().constants().items()
            ]
        else:
            default = "" if one.default is one.empty else " = ..."
            parts.append(f"{one.name}: {kinds[one.name]}{default}")
    returned = RETURNS.get(name) or re.search(r"Returns\s+-+\s+(.+)", function.__doc__)[1]
    if returned != "Movement or Corpus":
        return [*lines, f"def {name}({', '.join(parts)}) -> {returned}: ..."]
    # A type checker cannot see that a path is a folder, so only a list of paths promises a corpus.
    several = f"{parts[0].partition(':')[0]}: list[str] | list[Path], **options: Any"
    return [
        *lines,
        "@overload",
        f"def {name}({several}) -> Corpus: ...  # type: ignore[overload-overlap]",
        "@overload",
        f"def {name}({', '.join(parts)}) -> Movement: ...",
    ]


def render():
    columns = [x for spec in FIELDS.values() if spec.in_tables for x in spec.columns]
    lines = [
        HEAD.rstrip(),
        *(f"    {x}: np.ndarray" for x in dict.fromkeys([*FIELDS, *columns, *LABELS])),
    ]
    for name in vt.__all__:
        if name.islower() and name != "watching":
            lines += declare(name, getattr(vt, name))
    *constants, start = declare("Stream", vt.Stream.__init__)
    lines += [
        *constants,
        "class Stream(_stream.Stream):",
        "    " + start.replace("def Stream(", "def __init__(self, "),
        "    def push(self, samples: ArrayLike) -> Movement: ...",
        "    def close(self) -> Movement: ...",
    ]
    command = [BIN / "ruff", "format", "--stdin-filename", PATH]
    return subprocess.check_output(command, input="\n".join(lines), text=True, cwd=ROOT)


if __name__ == "__main__":
    PATH.write_text(render())
