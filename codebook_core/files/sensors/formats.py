"""Each format's channels, as they were saved."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from codebook_core.errors import InputError
from codebook_core.files.columns import FIELDS, parse_header
from codebook_core.files.hdf5 import TEXT
from codebook_core.files.mview import read_mview
from codebook_core.files.sensors.axes import Axes
from codebook_core.files.sources import MATLAB_START, Source
from codebook_core.files.table_contents import articulation_of, read_articulation
from codebook_core.files.tables.numbers import NotANumber, parse_numbers
from codebook_core.files.tables.reading import read_table
from codebook_core.files.text import limited_path, read_text

Z_UP = Axes((0, 2))
AG500_CHANNELS, AG500_RATE = 12, 200.0  # its files have no header to say so
CARSTENS_VALUES = 7  # x, y, z, two angles, an error and a spare
WAVE_LEAD, WAVE_VALUES = 3, 9  # time and two counters; then id, status, x, y, z and a quaternion
PELLETS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")
_COORDINATE = re.compile(r"(.+?)(?:_p|_pos|_)?([xyz])(?:_(mm|cm))?")


@dataclass(frozen=True)
class Channels:
    time: np.ndarray | None
    positions: dict[str, np.ndarray]  # by channel: (n, 2) or (n, 3), all alike
    axes: Axes = field(default_factory=Axes)  # the format's habit
    others: dict[str, np.ndarray] = field(default_factory=dict)
    is_native: bool = True  # or else a table, which may hold other things than sensors
    text: dict[str, np.ndarray] = field(default_factory=dict)  # the other columns of tokens


def read_channels(source: Source, also: Sequence[str] = ()) -> Channels:
    """By content, or where a format has no mark, by its extension."""
    with limited_path(source).open("rb") as file:
        head = file.read(2048)
    suffix = source.path.suffix.lower()
    if MATLAB_START.match(head) or suffix == ".mat":
        found = _mview(source)
    elif head.startswith(b"EST_File"):
        found = _est_track(source.path.read_bytes())
    elif head.startswith(b"AG50xDATA") or suffix == ".pos":
        found = _carstens(source.path.read_bytes())
    elif suffix == ".txy":
        found = _microbeam(source)
    elif re.search(rb"(?i)wav ?id|q0\W+qx", head.replace(b"\0", b"")) and source.kind == "text":
        found = _wave(source)
    else:
        return _table(source, also)
    if found.time is None or not len(found.time):
        raise InputError("it has no samples")
    if not (np.abs(found.time) < 1e10).all() or (np.diff(found.time) <= 0).any():
        raise InputError("it is damaged: its time is missing somewhere, or does not rise")
    return found


def _carstens(data: bytes) -> Channels:
    start, count, rate = 0, AG500_CHANNELS, AG500_RATE
    if data.startswith(b"AG50xDATA"):
        header = re.match(
            rb"AG50xDATA_V\d+\s+(\d{1,9})\s+NumberOfChannels=([1-9]\d{0,2})\s+"
            rb"SamplingFrequencyHz=([1-9]\d{0,5}(?:\.\d+)?)\s",
            data,
        )
        if not header or int(header[1]) < header.end():
            raise InputError("its AG501 header is damaged")
        start, count, rate = int(header[1]), int(header[2]), float(header[3])
    values = _frames(data[start:], count * CARSTENS_VALUES, "<f4")
    positions = values.reshape(len(values), count, CARSTENS_VALUES)[..., :3]
    size = np.abs(positions)
    if ((size > 1e4) | ((size > 0) & (size < 1e-12))).sum() > 0.05 * size.size:
        raise InputError("it is damaged, or not a Carstens .pos file: its numbers are no positions")
    channels = {str(n + 1): positions[:, n] for n in range(count)}
    return Channels(np.arange(len(values)) / rate, channels, Z_UP)


def _frames(data: bytes, width: int, kind: str) -> np.ndarray:
    if len(data) % (4 * width):
        raise InputError("it is cut short or damaged: it ends in the middle of a sample")
    with np.errstate(invalid="ignore"):
        return np.frombuffer(data, kind).reshape(-1, width).astype(float)


def _mview(source: Source) -> Channels:
    signals = {
        name: (rate, x[:, :3])
        for name, (rate, x) in read_mview(source).items()
        if x.ndim == 2 and x.shape[1] > 1 and name.lower() != "audio"
    }
    if not signals:
        raise InputError("it has no sensors")
    if len({(rate, x.shape[1]) for rate, x in signals.values()}) > 1:
        raise InputError("its sensors differ in their sampling rates or their axes")
    rate, first = min(signals.values(), key=lambda signal: len(signal[1]))
    positions = {name: x[: len(first)].astype(float) for name, (_, x) in signals.items()}
    return Channels(np.arange(len(first)) / rate, positions, _habit(positions))


def _est_track(data: bytes) -> Channels:
    head, end, body = data.partition(b"EST_Header_End")
    header = dict(re.findall(r"(?m)^(\w+)[ \t]+(\S+)", head.decode("latin-1")))
    sizes = [header.get(key, "") for key in ("NumFrames", "NumChannels")]
    if not end or header.get("EST_File") != "Track" or not all(map(str.isdecimal, sizes)):
        raise InputError("its header is damaged, or is not an EST Track's")
    frames, count = map(int, sizes)
    lead = 1 + (header.get("BreaksPresent", "false").lower() != "false")  # time, and a flag
    body = body.partition(b"\n")[2]
    if header.get("DataType") == "binary":
        values = _frames(body, lead + count, ">f4" if header.get("ByteOrder") == "10" else "<f4")
    else:
        values = _numbers(body.decode("latin-1"), lead + count)
    if len(values) != frames or not frames:
        raise InputError(f"it is cut short or damaged: it has {len(values)} of {frames} frames")
    if lead == 2:
        values[values[:, 1] == 0, lead:] = np.nan
    named = {header.get(f"Channel_{n}", ""): values[:, lead + n] for n in range(count)}
    positions = _grouped(named)
    return Channels(values[:, 0].round(6), positions, _habit(positions))


def _microbeam(source: Source) -> Channels:
    values = _numbers(read_text(source), 1 + 2 * len(PELLETS))
    positions = {name: values[:, 1 + 2 * n : 3 + 2 * n] for n, name in enumerate(PELLETS)}
    return Channels(values[:, 0] / 1e6, positions, Axes(mm=0.001))


def _wave(source: Source) -> Channels:
    text = io.StringIO(read_text(source).replace('"', ""), newline=None).read()
    header, _, body = text.partition("\n")
    names = header.rstrip().split("\t")
    if len(names) < WAVE_LEAD + WAVE_VALUES or (len(names) - WAVE_LEAD) % WAVE_VALUES:
        raise InputError("its header is not NDI Wave's: 3 columns and 9 for each sensor, with tabs")
    ids = range(WAVE_LEAD, len(names), WAVE_VALUES)
    words = [column for first in ids for column in (first, first + 1)]  # each one's id and status
    values = _numbers(body, len(names), "\t", first_line=2, skip=words)
    positions = {}
    for place, first in enumerate(ids, 1):
        number = re.search(r"\d+", names[first])
        positions[number[0] if number else str(place)] = values[:, first + 2 : first + 5]
    return Channels(values[:, 0], positions)


def _numbers(
    text: str,
    width: int,
    separator: str | None = None,
    first_line: int = 1,
    skip: Sequence[int] = (),
) -> np.ndarray:
    """Rows of `width` numbers. The columns in `skip` may hold words, and become NaN."""
    rows = {n: x.split(separator) for n, x in enumerate(text.splitlines(), first_line) if x.strip()}
    for line, row in rows.items():
        if len(row) < width or any(map(str.strip, row[width:])):
            raise InputError(
                f"it is cut short or damaged: line {line} has {len(row)} values, not {width}"
            )
    cells = np.array([row[:width] for row in rows.values()], TEXT).reshape(-1, width)
    cells[:, list(skip)] = ""
    try:
        return parse_numbers(np.strings.strip(cells).ravel()).reshape(-1, width)
    except NotANumber as error:
        line, cell = list(rows)[error.row // width], str(cells.ravel()[error.row])[:40]
        raise InputError(f"line {line}: '{cell}' is not a number") from None


def _table(source: Source, also: Sequence[str]) -> Channels:
    flesh, text = FIELDS["flesh_points"].columns, {}
    if source.kind == "hdf5":
        columns = read_articulation(source, also)
    else:
        table = read_table(source, ("time", *flesh, *(parse_header(name)[0] for name in also)))
        meanings = dict.fromkeys(parse_header(header)[0] for header in table.columns)
        # Any column may end in x, y or z. Those that are a sensor's come at least in pairs.
        stems = {name: match[1] for name in meanings if (match := _COORDINATE.fullmatch(name))}
        counts = Counter(stems.values())
        theirs = [name for name, stem in stems.items() if counts[stem] > 1]
        columns = articulation_of(table, dict.fromkeys(("time", *flesh, *theirs, *also)))
        if "time" not in columns:
            text = table.others(list(columns))
    others = {name: columns.pop(name) for name in also if name in columns}
    time, positions = columns.pop("time", None), _grouped(columns)
    return Channels(time, positions, _habit(positions), others, is_native=False, text=text)


def _grouped(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Columns such as tt_x and T1_py, by their sensor."""
    found: dict[str, dict[str, np.ndarray]] = {}
    for name, values in columns.items():
        if match := _COORDINATE.fullmatch(name.lower()):
            sensor, axis, unit = name[: match.end(1)], match[2], match[3]
            found.setdefault(sensor, {})[axis] = values * (10 if unit == "cm" else 1)
    present = {axis for own in found.values() for axis in own}
    axes = sorted(present) if len(present) > 1 else "xy"
    return {
        name: np.column_stack([own.get(a, np.nan * next(iter(own.values()))) for a in axes])
        for name, own in found.items()
    }


def _habit(positions: dict[str, np.ndarray]) -> Axes:
    return Z_UP if any(x.shape[1] == 3 for x in positions.values()) else Axes()
