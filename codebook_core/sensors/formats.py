"""Read each articulograph's format, giving its channels as they were saved."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from glob import escape
from pathlib import Path

import numpy as np

from codebook_core.errors import InputError, errors_naming
from codebook_core.files.mview import read_mview
from codebook_core.files.sources import MATLAB_START, Source, limited_path, read_text
from codebook_core.files.table_cells import NotANumber, parse_numbers
from codebook_core.files.table_contents import articulation_of, read_articulation
from codebook_core.files.table_layout import parse_header
from codebook_core.files.tables import read_table
from codebook_core.sensors.channels import Axes, is_known_name
from codebook_core.speech.intervals import TEXT
from codebook_core.trajectory import FIELDS, at_times

Z_UP = Axes((0, 2))
AG500_CHANNELS, AG500_RATE = 12, 200.0  # its files have no header to say so
CARSTENS_VALUES = 7  # x, y, z, two angles, an error and a spare
PELLETS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")
_COORDINATE = re.compile(r"(.+?)(?:_p|_pos|_)?([xyz])(?:_(mm|cm))?")
_X_HEADER = re.compile(rb"(?i)[\w.]+[_.](?:p|pos)?x\b")  # such as TT_x or Ch1_X
_CARSTENS_TEXT = re.compile(rb"(?i)ch\d+_phi")
_WAVE_HEADER = re.compile(r"(?i)wav ?id|q0\W+qx")

MARK = b"SSFF -- (c) SHLRC"
TYPES = {"CHAR": "i1", "BYTE": "u1", "SHORT": "i2", "LONG": "i4", "FLOAT": "f4", "DOUBLE": "f8"}

# A sensor that has one of these on every axis was not measured.
MISSING_CODES = (0, 99, 999, 9999, 99_999, 999_999, 1_000_000)
Rows = dict[int, list[str]]  # the cells of each line that has any, by its number


@dataclass(frozen=True)
class Channels:
    time: np.ndarray | None
    positions: dict[str, np.ndarray]  # by channel: (n, 2) or (n, 3), all alike
    axes: Axes = field(default_factory=Axes)  # the format's usual ones
    others: dict[str, np.ndarray] = field(default_factory=dict)
    is_native: bool = True  # or else a table, which may hold other things than sensors
    text: dict[str, np.ndarray] = field(default_factory=dict)  # the other columns of tokens


def read_channels(source: Source, also: Sequence[str] = (), rate: float | None = None) -> Channels:
    """Recognise a file's format by its content, or else by its extension, and read it.

    `also` names a table's other columns to keep. `rate`, in Hz, times a table that has no times.
    """
    head = _head(source)
    if not (reader := _native_reader(source, head)):
        found = _table(source, head, also)
        if found.time is None and rate and found.positions:
            rows = len(next(iter(found.positions.values())))
            return replace(found, time=np.arange(rows) / rate, text={})
        if found.time is None and _CARSTENS_TEXT.search(head):
            raise InputError("it has no time column: give its sampling rate with `sensor_rate`")
        return found
    found = reader(source)
    if found.time is None or not len(found.time):
        raise InputError("it has no samples")
    if not (np.abs(found.time) < 1e10).all() or (np.diff(found.time) <= 0).any():
        raise InputError("it is damaged: its time is missing somewhere, or does not rise")
    return found


def read_probe(source: Source) -> np.ndarray | None:
    """Return the one channel that moves, (n, 2 or 3), or None if no articulograph wrote it."""
    head = _head(source)
    if not _native_reader(source, head) and not _CARSTENS_TEXT.search(head):
        return None
    channels = map(without_codes, read_channels(source, rate=1).positions.values())
    paths = [x[np.isfinite(x).all(axis=1)] for x in channels]
    travel = np.array([np.linalg.norm(x.std(axis=0)) if len(x) else 0 for x in paths])
    if (travel >= travel.max(initial=0) / 2).sum() != 1:
        raise InputError(
            "no one channel moves far more than the rest, as a probe on the palate would: "
            "save the probe's coordinates by themselves"
        )
    return paths[travel.argmax()]


def _head(source: Source) -> bytes:
    """Return the file's first bytes without any zeros, so that a header in UTF-16 is found too."""
    limited_path(source)
    return source.head(4096).replace(b"\0", b"")


def _native_reader(source: Source, head: bytes) -> Callable[[Source], Channels] | None:
    suffix = source.path.suffix.lower()
    if MATLAB_START.match(head) or suffix == ".mat":
        return _mview
    if head.startswith(b"EST_File"):
        return _est_track
    if head.startswith(MARK):
        return _emu
    if head.startswith(b"AG50xDATA") or suffix == ".pos":
        return _carstens
    if suffix == ".txy":
        return _microbeam
    is_wave = _WAVE_HEADER.search(head.decode("latin-1")) and source.kind == "text"
    return _wave if is_wave else None


def _carstens(source: Source) -> Channels:
    data = source.path.read_bytes()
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
    return _on_one_clock(
        {
            name: (np.arange(len(x)) / rate, x[:, :3].astype(float))
            for name, (rate, x) in read_mview(source).items()
            if x.ndim == 2 and x.shape[1] > 1 and name.lower() != "audio"
        }
    )


def _emu(source: Source) -> Channels:
    """Read EMU's files. A sensor is named by its file's extension, as its column tb is the back."""
    signals = {}
    for path in siblings(source.path):
        named = source.name if path == source.path else Path(source.name).with_name(path.name)
        with errors_naming(named):
            time, columns = read_ssff(path.read_bytes())
        own = _grouped({name: x for name, x in columns.items() if "_ori" not in name})
        for name, x in own.items():
            is_named_by_file = len(own) == 1 and is_known_name(path.suffix)
            signals[path.suffix[1:] if is_named_by_file else name] = time, x
    return _on_one_clock(signals)


def _on_one_clock(signals: dict[str, tuple[np.ndarray, np.ndarray]]) -> Channels:
    """Resample signals that each have their own times, to the times that most of them have."""
    signals = {name: signal for name, signal in signals.items() if len(signal[0]) > 1}
    if not signals:
        raise InputError("it has no sensors")
    kinds = {name: (time[0], time[1], x.shape[1]) for name, (time, x) in signals.items()}
    usual = Counter(kinds.values()).most_common(1)[0][0]
    time = max((signals[name][0] for name in signals if kinds[name] == usual), key=len)
    positions = {}
    for name, (own, x) in signals.items():
        if x.shape[1] == usual[2]:
            positions[name] = resampled(own, without_codes(x), time)
        elif is_known_name(name):
            raise InputError(f"its sensor {name} has {x.shape[1]} axes, and most have {usual[2]}")
    return Channels(time, positions, _usual_axes(positions))


def resampled(time: np.ndarray, values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Interpolate `values` along their first axis, with NaN in gaps and beyond the ends."""
    columns = {str(n): x for n, x in enumerate(values.reshape(len(time), -1).T)}
    found = at_times(columns | {"time": time}, times)
    return np.column_stack([found[n] for n in columns]).reshape(len(times), *values.shape[1:])


def _est_track(source: Source) -> Channels:
    head, end, body = source.path.read_bytes().partition(b"EST_Header_End")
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
        values = parsed_rows(_rows(body.decode("latin-1")), lead + count)
    if len(values) != frames or not frames:
        raise InputError(f"it is cut short or damaged: it has {len(values)} of {frames} frames")
    if lead == 2:
        values[values[:, 1] == 0, lead:] = np.nan
    named = {header.get(f"Channel_{n}", ""): values[:, lead + n] for n in range(count)}
    positions = _grouped(named)
    return Channels(values[:, 0].round(6), positions, _usual_axes(positions))


def _microbeam(source: Source) -> Channels:
    values = parsed_rows(_rows(read_text(source)), 1 + 2 * len(PELLETS))
    positions = {name: values[:, 1 + 2 * n : 3 + 2 * n] for n, name in enumerate(PELLETS)}
    return Channels(values[:, 0] / 1e6, positions, Axes(mm=0.001))


def _wave(source: Source) -> Channels:
    """Read either of NDI Wave's layouts. Both give time, and each sensor's state, x, y and z.

    One layout names a sensor in its state's header, "Sensor 3 Status". The other has the sensor's
    port as a header, followed by Frame and State. A spreadsheet may have changed the separator, or
    added a title and empty rows.
    """
    text = read_text(source).replace('"', "")
    lines = enumerate(text.splitlines(), 1)
    start, header = next((x for x in lines if _WAVE_HEADER.search(x[1])), (0, ""))
    separator = max("\t;,", key=header.count)
    names = [name.strip() for name in header.rstrip("\t;, ").split(separator)]
    rows = {n: x for n, x in _rows(text, separator).items() if n > start and any(x)}
    states = [n for n, name in enumerate(names) if re.search(r"(?i)status|^state$", name)]
    xs = [n for n, name in enumerate(names[:-2]) if re.match(r"(?i)t?x\b", name)]
    if not xs or len(xs) != len(states):
        raise InputError("its header is not NDI Wave's, with a state, x, y and z for each sensor")
    cells = _cells(rows, len(names))
    # A state that is a number is a set of flags, and then a dropout has no coordinates.
    state_cells = np.strings.upper(cells[:, np.repeat(states, 3)])
    is_good = (state_cells == "OK") | np.strings.isdecimal(state_cells.astype("U1"))
    coordinates = np.where(is_good, cells[:, np.add.outer(xs, range(3)).ravel()], "")
    values = _parsed(np.hstack([cells[:, :1], coordinates]), rows)  # with one decimal mark
    positions = {}
    for place, state in enumerate(states, 1):
        number = re.search(r"\d+", names[state])
        has_port = names[state - 1].lower() == "frame"
        name = names[state - 2] if has_port else number[0] if number else str(place)
        positions[name] = values[:, 3 * place - 2 : 3 * place + 1]
    return Channels(values[:, 0], positions)


def _rows(text: str, separator: str | None = None) -> Rows:
    return {n: x.split(separator) for n, x in enumerate(text.splitlines(), 1) if x.strip()}


def _cells(rows: Rows, width: int) -> np.ndarray:
    """Return the rows as text, (rows, width). A row of another width is refused."""
    for line, row in rows.items():
        if len(row) < width or any(map(str.strip, row[width:])):
            cause = f"line {line} has {len(row)} values, not {width}"
            raise InputError(f"it is cut short or damaged: {cause}")
    return np.strings.strip(np.array([x[:width] for x in rows.values()], TEXT).reshape(-1, width))


def _parsed(cells: np.ndarray, rows: Rows) -> np.ndarray:
    try:
        return parse_numbers(cells.ravel()).reshape(cells.shape)
    except NotANumber as error:
        line, cell = list(rows)[error.row // cells.shape[1]], str(cells.ravel()[error.row])[:40]
        raise InputError(f"line {line}: '{cell}' is not a number") from None


def parsed_rows(rows: Rows, width: int) -> np.ndarray:
    return _parsed(_cells(rows, width), rows)


def _table(source: Source, head: bytes, also: Sequence[str]) -> Channels:
    flesh, text = FIELDS["flesh_points"].columns, {}
    if source.kind == "hdf5":
        columns = read_articulation(source, also)
    else:
        expected = (*also, *(name.decode() for name in _X_HEADER.findall(head)))
        table = read_table(source, ("time", *flesh, *(parse_header(name)[0] for name in expected)))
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
    return Channels(time, positions, _usual_axes(positions), others, is_native=False, text=text)


def _grouped(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Group columns such as tt_x and T1_py by their sensor, as (n, axes)."""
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


def _usual_axes(positions: dict[str, np.ndarray]) -> Axes:
    return Z_UP if any(x.shape[1] == 3 for x in positions.values()) else Axes()


def siblings(path: Path) -> list[Path]:
    """List the SSFF files that share this one's base name, or none if it is not SSFF itself."""
    if not _is_ssff(path):
        return []
    return sorted({path, *filter(_is_ssff, path.parent.glob(escape(path.stem) + ".*"))})


def _is_ssff(path: Path) -> bool:
    with suppress(OSError):  # an input that cannot be read is reported when it is opened
        if path.is_file():  # a pipe must be left unread
            with path.open("rb") as file:
                return file.read(len(MARK)) == MARK
    return False


def read_ssff(data: bytes) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return an SSFF file's times in s, and its columns that have one value for each time."""
    head, end, body = data.partition(b"\n" + 17 * b"-" + b"\n")
    header = head.decode("latin-1")
    order = ">" if re.search(r"(?m)^Machine SPARC", header) else "<"
    found = re.findall(r"(?m)^Column +(\S+) +(\S+) +(\d{1,4})\s*$", header)
    keys = dict(re.findall(r"(?m)^(Record_Freq|Start_Time) +(\S+)", header))
    try:
        row_type = np.dtype([(name, order + TYPES[kind], (int(n),)) for name, kind, n in found])
        rate, start = float(keys["Record_Freq"]), float(keys.get("Start_Time", 0))
    except (KeyError, ValueError):
        end = b""
    if not end or not row_type.itemsize or not rate > 0:
        raise InputError("its SSFF header is damaged")
    if not body or len(body) % row_type.itemsize:
        raise InputError("it is cut short or damaged: it ends in the middle of a sample")
    rows = np.frombuffer(body, row_type)
    with np.errstate(invalid="ignore"):
        columns = {name: rows[name][:, 0].astype(float) for name, _, n in found if int(n) == 1}
    return start + np.arange(len(rows)) / rate, columns


def without_codes(positions: np.ndarray) -> np.ndarray:
    """Replace the codes for a missing sample by NaN, in one channel's (n, 2 or 3)."""
    size = np.abs(positions)
    is_code = np.isin(size[:, 0], MISSING_CODES) & (size[:, 0] == size[:, 1:].T).all(axis=0)
    return np.where(is_code[:, None] | (size >= max(MISSING_CODES)), np.nan, positions)
