"""What a table's columns mean: formants, shapes, measured articulation or area functions."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from codebook_core.ear.settings import EAR_SHAPE
from codebook_core.errors import InputError, warn
from codebook_core.files.hdf5 import read_hdf5
from codebook_core.files.sources import Source
from codebook_core.files.table_layout import parse_header
from codebook_core.files.tables import NO_ROWS, Table, read_table
from codebook_core.files.trajectories import cepstra_match_band, to_trajectory
from codebook_core.speech.settings import TRACKING, TrackingConstants
from codebook_core.tract.parameters import LIMIT, PARAMETERS
from codebook_core.tract.scales import bark_to_hz
from codebook_core.trajectory import BOUNDS, FIELDS, MEASURED, Columns, Trajectory, out_of_bounds

FORMANTS = FIELDS["formants"].columns[:3]
OBSERVED = FIELDS["observed"].columns
OBSERVATIONS = (*MEASURED, "speaker")  # the fields that an inversion reads
# Columns of these names may be the user's own and mean something else; then they are just carried.
OPTIONAL = (
    *("weight", "pitch", "loudness", "sibilance", "token_row", "solution", "length", "misfit"),
    *("voicing", "gaps", "places"),
)
# What an absent column stands for, in the fields of which a table may have only some.
ABSENT = {"flesh_points": np.nan, "bandwidths": np.nan, "gestures": np.nan, "additions": 0.0}
# Pairs of columns that mark a table as our own, which has no rows if no label matched.
OUR_HEADERS = ({"weight", OBSERVED[0]}, {"weight", "cepstrum_1_observed"}, {"jaw", "min_area"})
MOST_DISORDER = 0.2  # the share of rows out of order beyond which the columns must be wrong

MAX_SECTIONS = 2000


def read_trajectory(source: Source, names: Collection[str] = tuple(FIELDS)) -> Trajectory:
    """Read a trajectory from an HDF5 file or a table.

    Parameters
    ----------
    source : Source
        The file, from `open_source`.
    names : Collection[str]
        The fields to read, by default all. A table's other columns are carried through.

    Returns
    -------
    Trajectory
        Its rows, with `fields` by the names of the datasets in docs/files.md.
    """
    if source.kind in ("hdf5", "audio"):
        return to_trajectory(read_hdf5(source, "trajectory")).only(names)
    table = read_table(source, (*PARAMETERS, "time", *FORMANTS, *OBSERVED), may_be_empty=True)
    if not len(table) and not any(pair <= table.columns.keys() for pair in OUR_HEADERS):
        raise InputError(NO_ROWS)
    fields, used = _fields(table, [name for name in names if not FIELDS[name].is_own])
    if not fields:
        raise table.lacking(f"it has none of the columns {', '.join(PARAMETERS)}", PARAMETERS[0])
    return Trajectory(fields, table.others(used))


def read_observations(
    source: Source, *, tokens: bool = False, constants: TrackingConstants = TRACKING
) -> Trajectory:
    """Read the formants or cepstra to be inverted, with an observation weight for every row."""
    if source.kind == "hdf5":
        return _with_ear_flesh(_stored_observations(to_trajectory(read_hdf5(source, "trajectory"))))
    table = read_table(source, (*FORMANTS, "time", *OBSERVED, "cepstrum_1_observed"))
    # Tokens need no time, and their weight is only ours in an export: it may be a syllable's.
    names = [
        name for name in OBSERVATIONS if name != "weight" or not tokens or table.header(OBSERVED[0])
    ]
    fields, used = _fields(table, names, (*OPTIONAL, "time") if tokens else OPTIONAL)
    if not fields.keys() & {"observed", "cepstrum_observed"}:
        fields["observed"] = _formants(table, FORMANTS)
        used += FORMANTS
    if "weight" not in fields:
        # Tokens were chosen by someone, and the model's own bandwidths are no sign of noise.
        is_track = "time" in fields and "F1" in used and not tokens and not table.header("jaw")
        fields["weight"] = _weights(table, fields, constants) if is_track else np.ones(len(table))
    if "observed" in fields:
        fields["weight"] = fields["weight"] * _in_order(
            table, fields["observed"], fields["weight"], source
        )
    return _with_ear_flesh(Trajectory(fields, table.others(used)))


def _stored_observations(whole: Trajectory) -> Trajectory:
    """An HDF5 file's observations. In one from `synth`, the model's features stand for them."""
    if "shapes" in whole.fields or "parameters" in whole.fields:
        whole = replace(whole, context={})  # an inversion's has only the frames nearby
    fields = whole.only(OBSERVATIONS).fields
    if not fields.keys() & {"observed", "cepstrum_observed"}:
        if "cepstrum" in whole.fields:
            fields["cepstrum_observed"] = whole.fields["cepstrum"]
        else:
            fields["observed"] = whole.need("formants", "inversion")[:, :3].astype(float)
    return replace(whole, fields={"weight": np.ones(len(whole))} | fields)


def _with_ear_flesh(track: Trajectory) -> Trajectory:
    """Add `ear_flesh` to a track from an ear of format 2, which predicted Maeda's parameters."""
    if "ear" not in track.fields or "ear_flesh" in track.fields:
        return track
    from codebook_core.tract.flesh import FleshModel  # loads numba

    def with_flesh(fields: Columns) -> Columns:
        shapes = fields["ear"][:, EAR_SHAPE].astype(np.float32).clip(-LIMIT, LIMIT)
        return fields | {"ear_flesh": FleshModel().predict(shapes)}

    context = track.context and with_flesh(track.context)
    return replace(track, fields=with_flesh(track.fields), context=context)


def read_own_features(source: Source, names: Sequence[str], *, tokens: bool = False) -> Trajectory:
    """Read the features of a user's model. Of one of our outputs, the observed ones are taken."""
    if source.kind == "hdf5":
        whole = to_trajectory(read_hdf5(source, "trajectory"))
        if whole.need("features_observed", "this codebook").shape[1] != len(names):
            raise InputError(f"its features are not this codebook's: {', '.join(names)}")
        return replace(whole, context={}).only(("time", "weight", "features_observed"))
    plain = [parse_header(name)[0] for name in names]
    observed = [parse_header(f"{name}_observed")[0] for name in names]
    table = read_table(source, (*plain, *observed, "time"))
    columns = observed if all(map(table.header, observed)) else plain
    fields, used = _fields(table, ("time", "weight"), ("time",) if tokens else ())
    fields["features_observed"] = np.column_stack([table.numbers(name) for name in columns])
    return Trajectory({"weight": np.ones(len(table))} | fields, table.others([*columns, *used]))


def read_articulation(
    source: Source, parameters: Sequence[str] = PARAMETERS
) -> dict[str, np.ndarray]:
    """Read measured or true articulation: the time, and any flesh points and `parameters`."""
    names = ("time", *FIELDS["flesh_points"].columns, *parameters)
    if source.kind == "hdf5":
        columns = read_trajectory(source).columns()
        return {
            name: columns[name]
            for name in names
            if name in columns and columns[name].dtype.kind == "f"
        }
    return articulation_of(read_table(source, [parse_header(name)[0] for name in names]), names)


def articulation_of(table: Table, names: Collection[str]) -> dict[str, np.ndarray]:
    """Those of the columns `names` that the table has, in s and mm."""
    meanings = {name: parse_header(name)[0] for name in names}
    return {
        name: _time(table)
        if name == "time"
        else table.numbers(meaning) * (10 if table.unit(meaning) == "cm" else 1)
        for name, meaning in meanings.items()
        if table.header(meaning)
    }


def _fields(
    table: Table, names: Collection[str], optional: Collection[str] = OPTIONAL
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Those of the fields `names` that the table has, and the meanings of the columns they used."""
    fields, used = {}, []
    for name in names:
        columns = [column for column in FIELDS[name].columns or (name,) if table.header(column)]
        if not columns or not FIELDS[name].in_tables:
            continue
        try:
            fields[name] = _field(table, name, columns)
        except InputError:
            if name not in optional:
                raise
            if name == "weight" and table.header(OBSERVED[0]):
                raise  # in an export it is ours
        else:
            # One that has another name, such as F0, is read and also carried.
            used += [x for x in columns if name not in OPTIONAL or table.header(x) == x]
    if not cepstra_match_band(fields):
        raise InputError("its cepstra do not match its column cepstrum_band")
    return fields, used


def _field(table: Table, name: str, present: list[str]) -> np.ndarray:
    spec = FIELDS[name]
    if name == "time":
        return _time(table)
    if name in ("observed", "formants"):
        return _formants(table, spec.columns[: max(3, len(present))])
    # The narrowest form of the field that holds all the columns that are there.
    columns = spec.columns or (name,)
    forms = (columns[:width] for width in spec.widths or (len(columns),))
    wanted = next(form for form in forms if set(present) <= set(form))
    missing = [column for column in wanted if column not in present]
    if missing and name not in ABSENT:
        cause = f"it lacks the column{'s' * (len(missing) > 1)} {', '.join(missing[:7])}"
        raise table.lacking(cause, missing[0])
    values = np.column_stack(
        [table.numbers(c) if c in present else np.full(len(table), ABSENT[name]) for c in wanted]
    )
    if name == "weight":
        values = np.nan_to_num(values)
    for place in np.flatnonzero(out_of_bounds(name, values).any(axis=0)) if name in BOUNDS else ():
        low, high = (np.broadcast_to(limit, len(wanted))[place] for limit in BOUNDS[name][:2])
        wrong, numbers = out_of_bounds(name, values)[:, place], values[:, place]
        table.refuse(wrong & np.isnan(numbers), f"{wanted[place]} is missing")
        cause = f"{wanted[place]} is {{}}, outside the range {low:g} to {high:g}"
        table.refuse(wrong, cause, numbers)
    if name == "gestures":
        return values.astype(np.float32)
    return values if spec.columns else values[:, 0]


def _numbers_or_gaps(table: Table, meaning: str) -> np.ndarray:
    return table.numbers(meaning) if table.header(meaning) else np.full(len(table), np.nan)


def _time(table: Table) -> np.ndarray:
    time = table.numbers("time")
    if table.unit("time").startswith("m"):
        # Moving the decimal point keeps the last digit of a clock's time, which dividing may not.
        time = np.array([float(Decimal(repr(ms)).scaleb(-3)) for ms in time.tolist()])
    table.refuse(out_of_bounds("time", time), "the time is {}, which is out of range", time)
    return time


def _formants(table: Table, columns: tuple[str, ...]) -> np.ndarray:
    """(rows, formants) in Hz, NaN where missing. F1 and F2 must have columns."""
    if missing := [column for column in columns[:2] if not table.header(column)]:
        raise table.lacking(f"it has no column {' or '.join(missing)}", missing[0])
    formants = []
    for column in columns:
        values, unit = _numbers_or_gaps(table, column), table.unit(column)
        values[values == 0] = np.nan
        if unit.startswith(("mel", "erb")):
            raise InputError(f"{column} is in {unit}, which has several formulas: convert it to Hz")
        if unit.startswith("bark"):
            hz, hint = bark_to_hz(values), f"which is impossible in {unit}"
        elif unit == "khz":
            hz, hint = 1000 * values, f"which is impossible in {unit}"
        else:
            hz = values
            hint = (
                f"which cannot be Hz: if it is kHz or Bark, name the column {column}_kHz or "
                f"{column}_Bark; remove any thousands separators"
            )
        table.refuse(out_of_bounds("observed", hz), f"{column} is {{}}, {hint}", values)
        formants.append(hz)
    return np.column_stack(formants)


def _in_order(table: Table, formants: np.ndarray, weight: np.ndarray, source: Source) -> np.ndarray:
    """Whether each row's formants rise. Warns of a few that do not, and refuses many."""
    below = np.fmax.accumulate(formants, axis=1)[:, :-1]
    wrong = (formants[:, 1:] < below).any(axis=1) & (weight > 0)
    if wrong.sum() > MOST_DISORDER * (np.isfinite(formants).any(axis=1) & (weight > 0)).sum():
        table.refuse(
            wrong, "the formants are out of order: F1 < F2 < F3 must hold. Are columns swapped?"
        )
    if wrong.any():
        warn(
            f"{source.name}: {wrong.sum()} rows have formants out of order, first on line "
            f"{table.lines[wrong.argmax()]}; they get weight 0"
        )
    return ~wrong


def _weights(
    table: Table, fields: dict[str, np.ndarray], constants: TrackingConstants
) -> np.ndarray:
    """A track's observation weights, from its intensity and bandwidths where it has them."""
    from codebook_core.speech.weights import table_weights

    level = _numbers_or_gaps(table, "intensity")
    # Praat's Formant files give a power in Pa², which is small. Anything else is dB.
    if table.unit("intensity") != "db" and not ((level < 0) | (level > 10)).any():
        level = 10 * np.log10(np.maximum(level, 1e-20))
    bandwidths = np.column_stack([_numbers_or_gaps(table, b) for b in ("B1", "B2")])
    return table_weights(fields["time"], fields["observed"], bandwidths, level, constants)


def read_area_functions(source: Source) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Areas and lengths (functions, sections), and the columns that name the functions.

    One row is one section, glottis first. A function ends where the section number restarts or,
    with no such column, where another column changes.
    """
    table = read_table(source, ("area", "length", "section"))
    areas = table.numbers("area") / (100 if table.unit("area").startswith("mm") else 1)
    lengths = table.numbers("length") / (10 if table.unit("length") == "mm" else 1)
    table.refuse(np.isnan(areas + lengths), "the area or the length is missing")
    table.refuse(~((areas >= 0) & (areas <= 100)), "the area is {}, not 0 to 100 cm²", areas)
    table.refuse(
        ~((lengths > 0) & (lengths <= 40)), "the length is {}, not above 0 and up to 40 cm", lengths
    )
    text = table.others(("area", "length", "section"))
    changes = {name: column[1:] != column[:-1] for name, column in text.items()}
    if table.header("section"):
        section = table.numbers("section")
        new = section[1:] == section[0]
        steps = np.diff(section)
        wrong = ~(new | ((steps > 0) & np.isclose(steps, steps[:1])))
        table.refuse(np.append(False, wrong), "the sections do not count up evenly")
    else:
        naming = [change for change in changes.values() if not change.all()]
        new = np.any(naming, axis=0) if naming else np.zeros(len(table) - 1, bool)
    starts = np.flatnonzero(np.append(True, new))
    counts = np.diff(starts, append=len(table))
    if counts.max() > MAX_SECTIONS:
        raise InputError(f"an area function has too many sections: the limit is {MAX_SECTIONS}")
    if counts.max() * len(starts) > 20 * len(table) + 10**6:
        raise InputError("its functions differ too much in their number of sections: split it")
    totals = np.add.reduceat(lengths, starts)
    table.refuse(
        np.repeat((totals > 60) | (totals < 2), counts),
        "this tube is {} cm long, not 2 to 60",
        np.repeat(totals, counts),
    )
    # Short functions are padded at the lips with sections of no length.
    places = np.arange(counts.max())
    rows = starts[:, None] + np.minimum(places, counts[:, None] - 1)
    names = {
        name: column[starts] for name, column in text.items() if not (changes[name] & ~new).any()
    }
    return areas[rows], lengths[rows] * (places < counts[:, None]), names
