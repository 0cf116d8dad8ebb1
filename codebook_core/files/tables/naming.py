"""Our names for a header's columns, from the user's word and from other tools' habits."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from codebook_core.files.columns import parse_header

# The letter must stand apart, as in sF1, f1_mid and praat_f1, and not as in coef1.
_FORMANT = re.compile(
    r"(?P<before>|[^\W\d_]|.*[\W_\d]|.*[a-z](?=F))(?i:formant[ _]?|fm?)(?P<n>[1-4])(?P<after>.*)"
)
_EMU_TRACK = re.compile(r"(?P<before>)[Tt](?P<n>[1-4])(?P<after>)")
_EMU_TIME = "times_orig"  # in ms
_UNITS = ("hz", "hertz", "khz", "bark", "barks", "mel", "mels", "erb")
_NO_FREQUENCY = re.compile(
    r"norm\w*|lob\w*|nearey\w*|z|zscored?|scaled|log|ln|sd|std|se|var|bw?|band\w*|amp\w*|db"
    r"|slope|delta|diff|range|vel\w*|err\w*|dct|time|observed"
)
_FILLERS = ("at", "in", "t", "tp", "pt", "pc", "pct", "perc", "percent", "point", "bin")
_POINT_WORDS = {
    **dict.fromkeys(("start", "onset", "on", "ons", "beg", "begin", "beginning", "initial"), 0),
    **dict.fromkeys(("mid", "middle", "midpoint", "centre", "center", "nucleus", "steady"), 50),
    **dict.fromkeys(("end", "offset", "off", "final", "glide", "offglide"), 100),
}


@dataclass(frozen=True)
class Naming:
    names: list[str]  # one for each column
    # In wide form: for each time point, the places of its formants by our names for them.
    points: dict[str, dict[str, int]] = field(default_factory=dict)
    fault: str = ""  # why the table must be refused, if this proves to be its header


@dataclass(frozen=True)
class _Family:
    """What the headers of one set of formants have in common."""

    tracker: tuple[str, ...]
    point: tuple[str, ...]
    unit: str

    @property
    def rank(self) -> float:
        return _POINT_WORDS[self.point[0]] if self.point[0].isalpha() else float(self.point[0])


def name_columns(header: list[str], expected: Collection[str], given: Sequence[str]) -> Naming:
    """`given` are the user's, each as NAME=HEADER."""
    chosen, fault = _users_names(header, given)
    taken = {parse_header(name)[0] for name in chosen.values()}
    displaced = [f"{name}_input" if parse_header(name)[0] in taken else name for name in header]
    names = [chosen.get(place, name) for place, name in enumerate(displaced)]
    if "F1" not in expected:
        return Naming(names, fault=fault)
    meanings = [parse_header(name)[0] for name in names]
    if _EMU_TIME in meanings and "time" not in meanings:
        names[meanings.index(_EMU_TIME)] = "time_ms"
    families = _families(header)
    if picked := {place for place, x in chosen.items() if re.match(r"F\d$", parse_header(x)[0])}:
        # One formant that the user names brings the others of its set.
        family = next((x for x in families.values() if picked <= set(x.values())), {})
        for name, place in family.items():
            if place not in chosen and parse_header(name)[0] not in meanings:
                names[place] = name
        return Naming(names, fault=fault)
    has_plain_names = any(meaning in expected for meaning in meanings if meaning != "time")
    if has_plain_names or not families:
        return Naming(names, fault=fault)
    return _with_formants(names, families, fault)


def _users_names(header: list[str], given: Sequence[str]) -> tuple[dict[int, str], str]:
    """The names by their columns' places, and the complaint if one has no single column."""
    chosen, fault = {}, ""
    for name, _, wanted in (pair.partition("=") for pair in given):
        places = [n for n, x in enumerate(header) if x == wanted] or [
            n for n, x in enumerate(header) if _squeezed(x) == _squeezed(wanted)
        ]
        if len(places) == 1:
            chosen[places[0]] = _with_unit(name, wanted)
        else:
            fault = (
                f"it has {'several columns' if places else 'no column'} '{wanted}' for `column`; "
                f"its columns: {listed(header)}"
            )
    return chosen, fault


def listed(header: Sequence[str], most: int = 30) -> str:
    return ", ".join(name[:40] for name in header[:most]) + ", ..." * (len(header) > most)


def _with_formants(names: list[str], families: dict[_Family, dict[str, int]], fault: str) -> Naming:
    """Name the one set of formants, or the sets that differ only in their time point."""
    kept = [x for x in families if x.unit in ("", "hz", "hertz")] or list(families)
    points = {}
    is_one_tracker = len({(x.tracker, x.unit) for x in kept}) == 1
    if len(kept) > 1 and is_one_tracker and all(x.point for x in kept):
        points = {"_".join(x.point): families[x] for x in sorted(kept, key=lambda x: x.rank)}
    elif len(kept) > 1:
        rivals = [names[next(iter(families[x].values()))] for x in kept]
        fault = fault or (
            f"the columns {listed(rivals)} could each be F1: "
            f"choose with `column`, as in F1={rivals[0]}"
        )
    for name, place in families[kept[0]].items():
        bandwidth = re.sub(r"F(?=\d)", "B", names[place], count=1)  # as sB1 goes with sF1
        if not points and bandwidth != names[place] and bandwidth in names:
            names[names.index(bandwidth)] = "B" + name[1]
        names[place] = name
    return Naming(names, points, fault)


def _families(header: list[str]) -> dict[_Family, dict[str, int]]:
    """Each set of columns that has an F1 and an F2."""
    found: dict[_Family, dict[str, int]] = {}
    is_emu = any(parse_header(x)[0] == _EMU_TIME for x in header)  # elsewhere, T1 is a pellet
    for place, name in enumerate(header):
        match = len(name) < 80 and (
            _FORMANT.fullmatch(name) or (is_emu and _EMU_TRACK.fullmatch(name))
        )
        if not match:
            continue
        words = re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", "{before} {after}".format_map(match).lower())
        if any(map(_NO_FREQUENCY.fullmatch, words)):
            continue
        unit = next((word for word in words if word in _UNITS), "")
        point = tuple(word for word in words if word[0].isdecimal() or word in _POINT_WORDS)
        tracker = tuple(word for word in words if word not in (unit, *point, *_FILLERS))
        formant = f"F{match['n']}_{unit}".removesuffix("_")
        found.setdefault(_Family(tracker, point, unit), {}).setdefault(formant, place)
    return {
        family: dict(sorted(places.items()))
        for family, places in found.items()
        if {"F1", "F2"} <= {name[:2] for name in places}
    }


def _with_unit(name: str, header: str) -> str:
    """A unit that the header states still counts, unless the name states one."""
    meaning, unit = parse_header(name)
    words = ["ms"] if parse_header(header)[0] == _EMU_TIME else re.findall(r"[^\W_]+", header)[1:]
    for word in () if unit else reversed(words):
        same, stated = parse_header(f"{name} {word}")
        if same == meaning and stated:
            return f"{name}_{stated}"
    return name


def _squeezed(header: str) -> str:
    return "".join(header.casefold().split())
