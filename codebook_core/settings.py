"""How an option is declared: its default, meaning and limits, once for Python and the command.

Messages put an option's name in `backticks`, and the command shows its flag there. This module is
cheap to import.
"""

import difflib
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from math import inf
from numbers import Integral, Real
from os import PathLike, fspath
from typing import Any, ClassVar, Self, cast, get_args, get_origin

from codebook_core.errors import InvalidValue, OptionError


def setting(
    default: Any,
    about: str,
    metavar: str = "",
    *,
    within: tuple[float, float] | None = None,
    among: tuple[str, ...] | None = None,
    accepts: str = "",
    is_input: bool = False,
) -> Any:
    """Declare a field.

    `metavar` stands for its value in help, and `within` includes both ends. `accepts` is the
    keyword's type in Python, if that is wider than the field's. `is_input` marks a field that may
    name a file to read, which no output may then replace.
    """
    facts = {"about": about, "metavar": metavar, "within": within, "among": among}
    return field(default=default, metadata=facts | {"accepts": accepts, "is_input": is_input})


@dataclass(frozen=True)
class Settings:
    """A group of options, which checks them when it is made.

    A field whose default is itself a Settings is a part. Its fields count as keywords of the whole.
    """

    omitted: ClassVar[tuple[str, ...]] = ()  # inherited or parts' fields that do not apply here

    def __post_init__(self) -> None:
        for spec in fields(self):
            object.__setattr__(self, spec.name, _checked(spec, getattr(self, spec.name)))
        self.check()

    def check(self) -> None:
        """Refuse values that do not go together. Subclasses override this."""

    @staticmethod
    def refuse(is_wrong: object, cause: str, *dispensable: str) -> None:
        """Raise an OptionError if `is_wrong`.

        Leaving out any one of the `dispensable` options would correct it. The command does that if
        the option came from a config file.
        """
        if is_wrong:
            raise OptionError(cause, None, dispensable)

    def require(self, needed: str | tuple[str, ...], *names: str) -> None:
        """Refuse each of the options `names` that is given without (one of) the `needed`."""
        needed = (needed,) if isinstance(needed, str) else needed
        for name in self.given(*names):
            self.refuse(not self.given(*needed), f"`{name}` needs `{'` or `'.join(needed)}`", name)

    def exclude(self, name: str, *rivals: str) -> None:
        """Refuse the option `name` together with any one of its `rivals`."""
        for rival in self.given(*rivals):
            self.refuse(self.given(name), f"give `{name}` or `{rival}`, not both", name, rival)

    def given(self, *names: str) -> list[str]:
        """Return those of these options, its own or its parts', that are not at their defaults."""
        found = []
        for name in names:
            owner = self if hasattr(self, name) else self.keywords()[name][0]
            value, default = getattr(owner, name), getattr(type(owner), name)
            if value is not None if default is None else value != default:  # it may be a data frame
                found.append(name)
        return found

    def all_fields(self) -> Iterator[tuple["Settings", Field]]:
        """Every field and its owner: this object's own, and then its parts'."""
        yield from ((self, spec) for spec in fields(self) if spec.name not in self.omitted)
        for part in self._parts().values():
            yield from (pair for pair in part.all_fields() if pair[1].name not in self.omitted)

    def keywords(self) -> dict[str, tuple["Settings", Field]]:
        """The fields that a user may set, by name, each with its owner."""
        found: dict[str, tuple[Settings, Field]] = {}
        for owner, spec in self.all_fields():
            if spec.metadata:
                found.setdefault(spec.name, (owner, spec))
        return found

    def constants(self) -> dict[str, Field]:
        """The keywords that are tuned constants, by name."""
        return {key: x for key, (part, x) in self.keywords().items() if isinstance(part, Constants)}

    def flags(self) -> dict[str, Field]:
        """All the other keywords, which a command has as flags."""
        constants = self.constants()
        return {key: x for key, (_, x) in self.keywords().items() if key not in constants}

    def changed(self, **values: Any) -> Self:
        """A copy with these keywords' values, each set in the part that has its field."""
        known = {spec.name for _, spec in self.all_fields()}
        if unknown := sorted(values.keys() - known):
            close = difflib.get_close_matches(unknown[0], known, 1)
            hint = f": try `{close[0]}`" if close else ""
            raise OptionError(f"there is no option `{unknown[0]}`{hint}")
        own = {spec.name: values.pop(spec.name) for spec in fields(self) if spec.name in values}
        for name, part in self._parts().items():
            inside = {spec.name for _, spec in part.all_fields()} & values.keys()
            if inside and isinstance(given := own.get(name, part), Settings):
                own[name] = given.changed(**{key: values[key] for key in inside})
        return replace(self, **own)

    def _parts(self) -> dict[str, "Settings"]:
        parts = (spec.name for spec in fields(self) if isinstance(spec.default, Settings))
        return {name: getattr(self, name) for name in parts}


@dataclass(frozen=True)
class Constants(Settings):
    """Tuned numbers. They can be changed from Python or a config file, and have no flags."""


@dataclass(frozen=True)
class RunOptions(Settings):
    """The options of every command."""

    output: str | None = setting(
        None, "Where the result goes. Its extension picks the format.", "OUT"
    )
    jobs: int = setting(1, "Cores to use, in total.", within=(1, 10_000))
    encoding: str | None = setting(
        None, "The code page of text inputs that are not Unicode, if not Windows-1252.", "NAME"
    )
    command: str = ""  # the command line, for the outputs' provenance
    config: str | None = None  # the file that the options came from

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise _refusal("encoding", "a code page such as cp1251", self.encoding) from None

    def inputs(self) -> list[Any]:
        """Return the files and results that the options name, which no output may replace."""
        found: list[Any] = [self.config]
        for name, (owner, spec) in self.keywords().items():
            if spec.metadata["is_input"]:
                value = getattr(owner, name)
                found += value if isinstance(value, tuple) else [value]
        words = ("auto", "reference", "default", "large", "none")
        return [x for x in found if x is not None and not (isinstance(x, str) and x in words)]


@dataclass(frozen=True)
class ClusterOptions(RunOptions):
    """The options of a command that can run on a Dask cluster."""

    scheduler: str | None = setting(
        None, "Run on this Dask scheduler's workers, such as tcp://node1:8786.", "ADDRESS"
    )


def value_type(spec: Field) -> tuple[type | None, bool]:
    """The plain type of a field's value, if it has just one, and whether it holds several."""
    several = tuple in map(get_origin, (spec.type, *get_args(spec.type)))
    kinds = set(_leaves(spec.type)) - {type(None), ...}
    return next((kind for kind in (bool, int, float, str) if kinds == {kind}), None), several


def _leaves(kind: Any) -> list[Any]:
    """The types inside a type: int, ... and None in `tuple[int, ...] | None`."""
    return [leaf for part in get_args(kind) for leaf in _leaves(part)] or [kind]


def _checked(spec: Field, value: Any) -> Any:
    """The value converted to its field's type. One that the field does not allow is refused."""
    if isinstance(spec.default, Settings) and not isinstance(value, type(spec.default)):
        raise _refusal(spec.name, f"a {type(spec.default).__name__}", value)
    if not spec.metadata or (value is None and spec.default is None):
        return value
    kind, several = value_type(spec)
    if not several or isinstance(value, Mapping):
        return _checked_item(spec, kind, value)
    items = tuple(value) if hasattr(value, "__iter__") and not isinstance(value, str) else (value,)
    places = [leaf for leaf in _leaves(spec.type) if leaf is not type(None)]
    if ... not in places and len(items) != len(places):
        raise _refusal(spec.name, f"{len(places)} values", value)
    return tuple(_checked_item(spec, kind, item) for item in items)


def _checked_item(spec: Field, kind: type | None, item: Any) -> Any:
    among, within = spec.metadata["among"], spec.metadata["within"]
    if among and not (isinstance(item, str) and item in among):
        raise _refusal(spec.name, "one of " + ", ".join(among), item)
    if kind is None:
        return item
    if kind is str:  # a tier may be given by its number
        if isinstance(item, bool) or not isinstance(item, str | PathLike | Integral):
            raise _refusal(spec.name, "text", item)
        return fspath(item) if isinstance(item, PathLike) else str(item)
    if kind is bool:
        if not (isinstance(item, Hashable) and item in (True, False)):
            raise _refusal(spec.name, "true or false", item)
        return bool(item)
    wanted = "a whole number" if kind is int else "a number"
    if not isinstance(item, Integral if kind is int else Real):
        raise _refusal(spec.name, wanted, item)
    low, high = within or (-inf, inf)
    if not low <= cast(float, item) <= high:  # nor is NaN
        limits = f" within the limits {low:,.10g} to {high:,.10g}" if within else ""
        raise _refusal(spec.name, wanted + limits, item)
    return kind(item)


def _refusal(name: str, wanted: str, value: Any) -> InvalidValue:
    return InvalidValue(name, f"be {wanted}, not {value!r}")
