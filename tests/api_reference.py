"""Writes docs/reference.md from the docstrings of the names in docs/python.md: run `make stub`."""

import inspect
import pkgutil
import re
import textwrap

import codebook_core as vt
from codebook_core.pipeline.command import keyword_type
from codebook_core.settings import Settings
from tests.helpers import ROOT

PATH = ROOT / "docs" / "reference.md"
HEAD = """# Python reference

The parameters and returns of each name in [the Python guide](python.md). `make stub` writes this
page from the docstrings, so change those. `File` is a path, and `Table` a data frame or a
dictionary of columns.
"""
# The methods that the guide's classes are used by.
METHODS = {
    "vt.Stream": ("push", "close"),
    "vt.Result": ("to_dataframe", "save"),
    "vt.ForwardModel": ("predict",),
}
LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises")  # sections of named entries


def lower_levels():
    """The dotted names under codebook_core that the guide mentions or imports."""
    guide = (ROOT / "docs" / "python.md").read_text("utf-8")
    packages = "|".join(x.name for x in (ROOT / "codebook_core").iterdir() if x.is_dir())
    named = re.findall(rf"`((?:(?:{packages})\.\w+|workers)\.(?!py`)[\w.]+)", guide)
    imported = re.findall(r"from codebook_core\.(\S+) import (\w+)", guide)
    return sorted({*named, *map(".".join, imported)})


def groups():
    """The page's headings, each with its names."""
    names = [f"vt.{name}" for name in vt.__all__]
    commands = [x for x in names if x.islower() and x != "vt.watching"]
    return {
        "Commands": commands,
        "Classes, errors and progress": [x for x in names if x not in commands],
        "Lower levels": lower_levels(),
    }


def with_methods(names):
    return [x for name in names for x in (name, *(f"{name}.{m}" for m in METHODS.get(name, ())))]


def resolve(name):
    return pkgutil.resolve_name("codebook_core." + name.removeprefix("vt."))


def sections(thing):
    """A numpy-style docstring's text by its headings. The text above them is under ""."""
    doc = inspect.getdoc(thing) or ""
    if inspect.isclass(thing) and "Parameters" in (own := inspect.getdoc(thing.__init__) or ""):
        doc += "\n\n" + own[own.index("Parameters") :]
    parts = re.split(r"(?m)^([A-Z][\w ]+)\n-{3,}\n", doc)
    return dict(zip(["", *parts[1::2]], map(str.strip, parts[::2]), strict=True))


def entries(section):
    """Each entry's name, type and description. One that has only a type has no name."""
    found = []
    for head, body in re.findall(r"(?m)^(\S.*)\n?((?:(?: +.*)?\n|(?: +.*)\Z)*)", section):
        name, colon, kind = head.partition(" : ")
        name, kind = (name, kind) if colon or head.startswith("*") else ("", head)
        found.append((name, kind, " ".join(body.split())))
    return found


def parameters(thing):
    """As `entries`. A group of settings has them in its fields' declarations."""
    if inspect.isclass(thing) and issubclass(thing, Settings):
        specs = thing().flags().items()
        declared = [(name, keyword_type(x), x.metadata["about"]) for name, x in specs]
        return declared + entries(sections(thing).get("Parameters", ""))
    own = sections(thing)
    return entries(own.get("Parameters") or own.get("Attributes", ""))


def is_called(thing):
    """Whether users call it. Results are only returned, and errors only caught."""
    if not inspect.isclass(thing):
        return callable(thing)
    return not issubclass(thing, vt.Result | Exception) and thing is not vt.ForwardModel


def signature(thing):
    found = inspect.signature(thing).parameters if is_called(thing) else {}
    return {name: x for name, x in found.items() if name != "self"}


def omissions(name):
    """What a name's docstring lacks."""
    thing = resolve(name)
    if not callable(thing):
        return []
    own, described = sections(thing), parameters(thing)
    documented = {x.strip(" *") for names, _, about in described if about for x in names.split(",")}
    is_settings = inspect.isclass(thing) and issubclass(thing, Settings)
    lacking = [x for x in signature(thing) if x not in documented and not is_settings]
    if not own[""] or own[""].startswith(f"{thing.__name__}("):  # as a dataclass makes one up
        lacking.append("a summary")
    if not inspect.isclass(thing) and not own.keys() & {"Returns", "Yields"}:
        lacking += ["Returns"] * (inspect.signature(thing).return_annotation is not None)
    return lacking


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(x.replace("|", r"\|") for x in row) + " |" for row in lines)


def code(text):
    return f"`{text}`" if text else ""


def default_of(thing, name):
    """Only a plain value is worth showing."""
    if inspect.isclass(thing) and issubclass(thing, Settings) and name in thing().flags():
        value = thing().flags()[name].default
    else:
        value = getattr(signature(thing).get(name), "default", inspect.Parameter.empty)
    is_plain = value is None or isinstance(value, str | int | float | tuple)
    return repr(value) if is_plain and len(repr(value)) < 30 else ""


def describe(name):
    thing = resolve(name)
    if not callable(thing):
        return [f"### `{name}`", textwrap.fill(code(repr(thing)), 110)]
    own = sections(thing)
    blocks = [f"### `{name}`", own.pop("")]
    if rows := parameters(thing):
        rows = [
            (code(x), code(kind.removesuffix(", optional")), code(default_of(thing, x)), about)
            for x, kind, about in rows
        ]
        title = "Parameter" if is_called(thing) else "Attribute"
        blocks.append(table((title, "Type", "Default", "Meaning"), rows))
    own.pop("Parameters" if "Parameters" in own else "Attributes", None)
    for title, text in own.items():
        if title in LISTS:
            items = [(f"{x}: " * bool(x) + kind, about) for x, kind, about in entries(text)]
            blocks += [f"**{title}** {code(head)}. {about}".strip() for head, about in items]
        elif title == "Examples":
            blocks.append("```pycon\n" + re.sub(r" +# doctest.*", "", text) + "\n```")
        else:
            blocks.append(f"**{title}.** {text}")
    return blocks


def render():
    blocks = [HEAD.strip()]
    for title, names in groups().items():
        blocks += [f"## {title}", *(x for name in with_methods(names) for x in describe(name))]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PATH.write_text(render(), "utf-8")
