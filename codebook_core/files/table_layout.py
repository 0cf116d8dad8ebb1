"""Find a table's header and its rows of data, and give its columns our names.

A column's *meaning* is our name for it, such as F1 for the header "Formant 1 (Hz)". Each reader
says which meanings it *expects*, and the header is the line that has most of them.
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, product

from codebook_core.errors import InputError, listed
from codebook_core.files.table_cells import is_missing, looks_numeric

HEADER_WITHIN = 200  # lines
HEAD_LINES = HEADER_WITHIN + 20  # with some rows below the last possible header
SEPARATORS = "\t;,| "
_RULE = re.compile(r"[-=_+:|–—─`\s]*")  # as in Markdown's |---|:-:| and its fences
_NO_UNIT = re.compile(r"[(\[]?\s*([-–—−/]*|sd|s\.d\.|std|z|a\.?u\.?|no\.|nr\.?)\s*[)\]]?", re.I)

_TIME_UNITS = "s|secs?|seconds?|ms|msecs?|millisec(?:ond)?s?"
_FREQUENCY_UNITS = "hz|hertz|khz|barks?|mels?|erb"
_SPELLINGS = (
    (rf"(?:time|t|times|timestamp)(?:_?(?:in_)?(?P<unit>{_TIME_UNITS}))?", "time"),
    (rf"(?:f|formant)_?(?P<n>[1-4])(?:_?(?:in_)?(?P<unit>{_FREQUENCY_UNITS}))?", "F{n}"),
    (r"(?:b|bw|bandwidth)_?(?P<n>[1-4])(?:_?(?P<unit>hz))?", "B{n}"),
    (r"f(?P<n>[1-3])_observed(?:_(?P<unit>hz))?", "F{n}_observed"),
    (r"(?:pitch|f0)(?:_?(?P<unit>hz))?", "pitch"),
    (r"intensity(?:_?(?P<unit>db))?", "intensity"),
    (r"area(?:_?(?P<unit>cm_?2|mm_?2))?", "area"),
    (r"length(?:_?(?P<unit>cm|mm))?", "length"),
    (r"section(?:_from_glottis|_number)?", "section"),
    (r"(?P<n>\w+_[xy])_(?P<unit>mm|cm)", "{n}"),
)

# A formant with a tag. The letter must stand apart, as in sF1, f1_mid and praat_f1, but not coef1.
_TAGGED_FORMANT = re.compile(
    r"(?P<before>|[^\W\d_]|.*[\W_\d]|.*[a-z](?=F))(?i:formant[ _]?|fm?)(?P<n>[1-4])(?P<after>.*)"
)
_NO_FREQUENCY = re.compile(  # tags of what is only derived from a formant
    r"norm\w*|lob\w*|nearey\w*|z|zscored?|scaled|log|ln|sd|std|se|var|bw?|band\w*|amp\w*|db"
    r"|slope|delta|diff|range|vel\w*|err\w*|dct|time|observed"
)
_POINT_PERCENTS = {
    **dict.fromkeys(("start", "onset", "on", "ons", "beg", "begin", "beginning", "initial"), 0),
    **dict.fromkeys(("mid", "middle", "midpoint", "centre", "center", "nucleus", "steady"), 50),
    **dict.fromkeys(("end", "offset", "off", "final", "glide", "offglide"), 100),
}
_EMU_NAMES = {"times_orig": "time_ms", "t1": "F1", "t2": "F2", "t3": "F3", "t4": "F4"}

Places = dict[str, int]  # the columns of one set of formants, by names such as F1 or F1_khz


@dataclass(frozen=True)
class Layout:
    """Where a table's header is, and what it says."""

    last_line: int  # of the header and any row of units
    separator: str
    header: list[str]  # as it is written: one name for each column, or "" if it has none
    units: dict[int, str]  # from a row of units, by the column's place
    known: list[int]  # the places of the expected columns
    filled: int  # how many of those start with a number


@lru_cache(4096)
def parse_header(header: str) -> tuple[str, str]:
    """A header's meaning, and the unit that it states, in lower case."""
    plain = re.sub(r"[\W_]+", "_", header.lower().replace("²", "2")).strip("_")
    for pattern, name in _SPELLINGS:
        if match := re.fullmatch(pattern, plain):
            return name.format(**match.groupdict()), match.groupdict().get("unit") or ""
    return plain, ""


def name_columns(
    header: list[str], expected: Collection[str], given: Sequence[str]
) -> tuple[list[str], dict[str, Places]]:
    """Rename the columns that the user named, and other tools' columns of formants.

    `given` are the user's names, each as NAME=HEADER. Returns a name for each column and, for a
    table in wide form, the formants of each time point.
    """
    chosen = dict(_users_name(pair, header) for pair in given)
    taken = {parse_header(name)[0] for name in chosen.values()}
    names = [f"{x}_input" if parse_header(x)[0] in taken else x for x in _with_emu_names(header)]
    names = [chosen.get(place, name) for place, name in enumerate(names)]
    sets = _formant_sets(header) if "F1" in expected else {}
    if picked := {place for place, x in chosen.items() if re.match(r"F\d$", parse_header(x)[0])}:
        # One formant that the user names brings the others of its set.
        sets = {tag: places for tag, places in sets.items() if picked <= set(places.values())}
    elif {parse_header(name)[0] for name in names} & {*expected} - {"time"}:
        return names, {}  # plain names win over tagged ones
    points = _time_points(sets, header) if len(sets) > 1 else {}
    present = {parse_header(name)[0] for name in names}
    for name, place in next(iter(sets.values()), {}).items():
        bandwidth = re.sub(r"F(?=\d)", "B", names[place], count=1)  # as sB1 goes with sF1
        if not points and bandwidth != names[place] and bandwidth in names:
            names[names.index(bandwidth)] = "B" + name[1]
        if name[:2] not in present and place not in chosen:
            names[place] = name
    return names, points


def _with_emu_names(header: list[str]) -> list[str]:
    """emuR calls the formants T1 to T4. In any other table, those are sensors on the tongue."""
    meanings = [parse_header(name)[0] for name in header]
    if "times_orig" not in meanings:
        return header
    renamed = {x: new for x, new in _EMU_NAMES.items() if parse_header(new)[0] not in meanings}
    return [renamed.get(meaning, name) for meaning, name in zip(meanings, header, strict=True)]


def _users_name(pair: str, header: list[str]) -> tuple[int, str]:
    """The place of the column that NAME=HEADER means, and NAME with any unit that HEADER states."""
    name, _, wanted = pair.partition("=")
    if len(places := _places_of(wanted, header)) != 1:
        raise InputError(
            f"it has {'several columns' if places else 'no column'} '{wanted}' for `column`; "
            f"its columns: {_listed_headers(header)}"
        )
    words = re.findall(r"[^\W_]+", _with_emu_names(header)[places[0]])[1:]
    return places[0], next(filter(None, (with_unit(name, word) for word in words)), name)


def _places_of(wanted: str, header: list[str]) -> list[int]:
    """The columns of just that name or, failing those, of that name in any case and spacing."""
    loose = ["".join(name.casefold().split()) for name in (*header, wanted)]
    exact = [place for place, name in enumerate(header) if name == wanted]
    return exact or [place for place, name in enumerate(loose[:-1]) if name == loose[-1]]


def with_unit(name: str, unit: str) -> str | None:
    """A header that states `unit`. None if it is no unit of this column, or contradicts `name`."""
    meaning, stated = parse_header(name)
    same, added = parse_header(f"{meaning} {unit}")
    if same != meaning or not added or stated[:1] not in ("", added[:1]):
        return None
    return name if stated else f"{name} ({added})"


def _formant_sets(header: list[str]) -> dict[tuple[str, ...], Places]:
    """The sets of columns that differ only in the formant's number, by the words of their tag.

    A set needs an F1 and an F2. If some are in Hz, those in other units are left out.
    """
    sets: dict[tuple[str, ...], Places] = {}
    for place, name in enumerate(header):
        if len(name) < 80 and (match := _TAGGED_FORMANT.fullmatch(name)):
            tag = f"{match['before']} {match['after']}".lower()
            words = tuple(re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", tag))
            units = [word for word in words if re.fullmatch(_FREQUENCY_UNITS, word)]
            if not any(map(_NO_FREQUENCY.fullmatch, words)):
                sets.setdefault(words, {})["_".join([f"F{match['n']}", *units[:1]])] = place
    sets = {tag: x for tag, x in sets.items() if {"F1", "F2"} <= {name[:2] for name in x}}
    return {tag: x for tag, x in sets.items() if x.keys() & {"F1", "F1_hz", "F1_hertz"}} or sets


def _time_points(sets: dict[tuple[str, ...], Places], header: list[str]) -> dict[str, Places]:
    """Sets whose tags each have a time point of their own, such as 20 or onset, in its order."""
    shared, points = set.intersection(*map(set, sets)), dict[str, Places]()
    for tag, places in sets.items():
        own = [x for x in tag if x not in shared and (x[0].isdecimal() or x in _POINT_PERCENTS)]
        points |= dict.fromkeys(own[:1], places)
    if len(points) < len(sets):  # they are different trackers'
        rivals = [header[places[min(places)]] for places in sets.values()]
        raise InputError(
            f"the columns {_listed_headers(rivals)} could each be F1: "
            f"choose with `column`, as in F1={rivals[0]}"
        )
    percents = {x: _POINT_PERCENTS[x] if x.isalpha() else float(x) for x in points}
    return {x: points[x] for x in sorted(points, key=percents.__getitem__)}


def column_advice(name: str, header: Sequence[str]) -> str:
    """The end of a message about a column `name` that was not found."""
    columns = f"; its columns: {_listed_headers(header)}" if header else ""
    return f": say which is which with `column`, as in {name}=HEADER{columns}"


def _listed_headers(header: Sequence[str]) -> str:
    return listed([name[:40] for name in header])


def find_layout(lines: list[str], expected: Collection[str], given: Sequence[str]) -> Layout:
    """Take as the header the line that names most expected columns, with numbers below them.

    If no line names any, the header is the widest line of words, and its `known` is empty.
    """
    layouts, widest = [], Layout(0, ",", [], {}, [], 0)
    for start, separator in product(range(min(len(lines), HEADER_WITHIN)), SEPARATORS):
        tabs = {line.count("\t") for line in lines[start : start + 2]}
        if separator == " " and len(tabs) == 1 and min(tabs) > 1 and "\t\t" not in lines[start]:
            continue  # tabs part the cells, and any spaces are within them
        cells, height = _header_cells(lines[start:], separator)
        if _known_places(cells, expected, given):
            layouts.append(_layout_below(lines, start + height, separator, cells, expected, given))
        elif (
            len(cells) > len(widest.header) and separator != " " and not any(map(_is_number, cells))
        ):
            widest = Layout(start + height, separator, cells, {}, [], 0)
    return max(layouts, key=lambda layout: (layout.filled, len(layout.known)), default=widest)


def _header_cells(lines: list[str], separator: str) -> tuple[list[str], int]:
    """The first row, and how many lines it takes: a spreadsheet's heading may be wrapped."""
    if separator == " ":  # F1 (Hz) stays in one piece
        lines = [re.sub(r"(?<=\S)\s+(?=[(\[])", "", lines[0]).replace("\t", " ").strip()]
    for candidate in (lines, lines[:1]):  # a stray quote must not swallow the rows below
        reader = csv.reader(candidate, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            cells = next(reader)
            if not any(separator in cell.partition("\n")[2] for cell in cells):
                return [cell.strip().replace("\n", " ") for cell in cells], reader.line_num
    return [], 1


def _known_places(header: list[str], expected: Collection[str], given: Sequence[str]) -> list[int]:
    """The columns that are expected, or that `name_columns` may make so."""
    known = {n for n, x in enumerate(_with_emu_names(header)) if parse_header(x)[0] in expected}
    for places in _formant_sets(header).values() if "F1" in expected else ():
        known.update(places.values())
    for name, _, wanted in (pair.partition("=") for pair in given):
        known.update(_places_of(wanted, header) if parse_header(name)[0] in expected else ())
    return sorted(known)


def _layout_below(
    lines: list[str],
    last_line: int,
    separator: str,
    header: list[str],
    expected: Collection[str],
    given: Sequence[str],
) -> Layout:
    """The layout if `header` is the header, as the first rows below it show."""
    below = list(islice(_split(lines[last_line:], separator), 10))
    rows = [row for _, row in below if not row[0].startswith("#") or is_missing(row[0])]
    units = {}
    if rows and rows[0] is below[0][1] and _is_units(rows[0], rows[1:]):
        units = {
            n: x.strip() for n, x in enumerate(rows.pop(0)) if not _NO_UNIT.fullmatch(x.strip())
        }
        last_line += below[0][0]
    elif _has_row_names(lines[last_line - 1], header, rows, expected):
        header = ["", *header]
    known, first = _known_places(header, expected, given), rows[0] if rows else []
    filled = sum(place < len(first) and looks_numeric(first[place]) for place in known)
    return Layout(last_line, separator, header, units, known, filled)


def _is_number(cell: str) -> bool:
    return looks_numeric(cell) and not is_missing(cell.strip())


def _is_units(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row has only dashes, or has words above numbers and no number of its own.

    A token with no formants is neither: its label stands above other labels.
    """
    words = [place for place, cell in enumerate(row) if cell.strip(" -–—−/()[]")]
    under = (other[place] for other in below for place in words if place < len(other))
    return not any(looks_numeric(row[x]) for x in words) and (
        not words or any(map(_is_number, under))
    )


def _has_row_names(
    line: str, header: list[str], rows: list[list[str]], expected: Collection[str]
) -> bool:
    """Whether the rows start with a name that has no header, as R's write.table gives them."""
    if not rows or any(len(row) != len(header) + 1 for row in rows):
        return False
    numbered = all(row[0].strip().isdigit() for row in rows)
    named = line.startswith('"') or (
        parse_header(header[0])[0] in expected and not looks_numeric(rows[0][0])
    )
    return (numbered or named) and any(row[-1].strip() for row in rows)


def full_rows(
    lines: Iterable[str], layout: Layout, ends_in_newline: bool
) -> Iterator[tuple[int, list[str]]]:
    """Each row below the header, with its line's number and a cell for every column."""
    cut_short, width, separator = None, len(layout.header), layout.separator
    for number, row in _split(islice(lines, layout.last_line, None), separator):
        line, cut_short = layout.last_line + number, None
        if row[0].startswith("#") and _is_comment(row, layout.known):
            continue
        if len(row) != width:
            # With spaces between cells, there is no telling which of them is absent.
            if any(cell.strip() for cell in row[width:]) or separator == " ":
                raise InputError(f"line {line} has {len(row)} cells, and the header has {width}")
            cut_short = line if len(row) < width else None
            row = (row + [""] * width)[:width]
        if "\n" in "".join(row) and any(
            "\n" in x and x.count(separator) >= width - 1 > 0 for x in row
        ):
            raise InputError(f"a quote that opens before line {line} swallows whole rows")
        yield line, row
    if cut_short and not ends_in_newline:
        raise InputError(f"line {cut_short} is cut short: the file is truncated")


def _is_comment(row: list[str], known: list[int]) -> bool:
    """Whether a row's first # starts a comment, and not an error such as #N/A or a label."""
    first, rest = row[0].strip(), [cell for cell in row[1:] if cell.strip()]
    if not rest or first.startswith("# "):
        return True
    if is_missing(first) and len(row) > known[-1]:
        return not all(looks_numeric(row[place]) for place in known)
    return known[0] == 0 or not any(map(looks_numeric, row[1:]))


def _split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Rows that are not blank or ruled, each with the number of its last line among `lines`."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            # A dash or two in each cell are missing values, and not a ruled line.
            if (
                not _RULE.fullmatch("".join(row))
                or 0 < max(map(len, map(str.strip, ["", *row]))) < 3
            ):
                yield reader.line_num, row
    except csv.Error:
        raise InputError("a cell is too long for a table, or its quotes do not close") from None
