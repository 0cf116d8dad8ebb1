"""The inputs of export: finding results, naming their speakers, and joining their tables."""

import json
import os
import pickle
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from codebook_core.corpus import plan
from codebook_core.corpus.plan import Item
from codebook_core.errors import InputError, listed, warn
from codebook_core.files.hdf5 import read_hdf5
from codebook_core.files.origins import with_table_provenance
from codebook_core.files.seals import Seal, checksum, read_seal, sidecar_path
from codebook_core.files.sources import Source
from codebook_core.files.table_contents import OUR_HEADERS, read_trajectory
from codebook_core.files.trajectories import to_trajectory, with_stored_context
from codebook_core.options import ExportOptions
from codebook_core.provenance import Provenance, absolute
from codebook_core.speech.intervals import TEXT
from codebook_core.trajectory import Columns, Trajectory, with_text

HDF5, TABLES = (".h5", ".hdf5"), (".csv", ".tsv")
# Settings that describe one input or one speaker, and so may differ within a table.
PARTICULAR = {
    *("analysis", "recording", "fingerprint", "summary", "origin", "converged", "notes"),
    *("textgrid", "labels", "words", "alphabet", "phone_labels", "table", "group_by", "seed"),
    *("ceiling", "channel", "pitch_floor", "pitch_ceiling", "ear_sha256"),
    *("placement", "calibration", "sensor", "sensor_rate", "traces", "speaker_of_tier"),
    "codebook",  # its digest counts
    *("intervals", "context", "text", "transcripts", "language"),
}

SHOWN = 4  # settings named in a refusal
Method = dict[str, str]  # the settings that a result was made with, as text


def find_results(paths: Sequence[Any], options: ExportOptions) -> list[Item]:
    """List the results that the paths name, in files and under folders.

    Each is named by its path from the folder that they all share, without its extension.
    """
    options.refuse(not paths, "give at least one input")
    options.refuse(len(paths) > 1 and "-" in paths, "standard input must be the only input")
    places = [absolute(path) if Path(path).is_dir() else absolute(path).parent for path in paths]
    root = Path(os.path.commonpath(places))
    items: dict[str, Item] = {}
    for path in map(str, paths):
        found = _results_under(path, options) if Path(path).is_dir() else [Item(path, "")]
        # Of one result's forms, HDF5 is taken.
        for item in sorted(found, key=lambda x: Path(x.path).suffix.lower() not in HDF5):
            place = absolute(item.path).relative_to(root)
            name = "stdin" if path == "-" else (place.parent / place.stem).as_posix()
            if name not in items:
                items[name] = replace(item, name=name)
            elif absolute(items[name].path) != absolute(item.path):
                if item.found_in:
                    warn(f"{item.path} is left out, as another form of {items[name].path}")
                else:
                    items[place.as_posix()] = replace(item, name=place.as_posix())
    return sorted(items.values(), key=lambda item: item.name)


def _results_under(folder: str, options: ExportOptions) -> list[Item]:
    files = plan.find_items([folder], glob=options.glob or "*")
    output = absolute(options.output or "-")
    found = [x for x in files if absolute(x.path) != output and _is_result(Path(x.path))]
    if not found:
        raise InputError("it has no trajectories: run invert with this `output`", folder)
    return found


def _is_result(path: Path) -> bool:
    """Judge a file by its name and a table by its header. Summaries and exports are no results."""
    if path.suffix.lower() not in TABLES or not path.is_file():
        return path.suffix.lower() in HDF5
    header = _header(path)
    if header[:3] == ["input", "output", "status"]:
        return False
    if not header or sidecar_path(path).exists():  # one that cannot be read is refused in its turn
        return True
    if header[:2] == ["file", "speaker"] or {"file", "speaker", "previous"} <= set(header):
        return False
    if is_our_table(path):
        return True
    warn(f"{path} is left out, as it is not a table of vtcodebook's")
    return False


def is_our_table(path: Path) -> bool:
    """Whether it has the columns of a trajectory that vtcodebook wrote."""
    header = set(_header(path)) if path.suffix.lower() in TABLES else set()
    return any(pair <= header for pair in OUR_HEADERS)


def export_seal(result: str | Path) -> Seal:
    """Return the mark by which a file in a folder of exports is known as this result's."""
    return Seal(exported_from=checksum(absolute(result).with_suffix("")))


def withdrawn_exports(items: Sequence[Item], folder: Path, form: str) -> Iterator[Path]:
    """Yield earlier exports in `folder` whose results have been set aside or deleted."""
    roots = {absolute(x.path).parents[x.name.count("/")] for x in items if x.found_in}
    others = set(folder.rglob(f"*.{form}")) - {x.output for x in items} if roots else set()
    for path, root in product(sorted(others), roots):
        results = [(root / path.relative_to(folder)).with_suffix(x) for x in HDF5 + TABLES]
        was_set_aside = any(Path(f"{x}.stale").exists() for x in results)
        if not any(map(Path.exists, results)) and (
            was_set_aside or read_seal(path) == export_seal(results[0])
        ):
            yield path


def _header(table: Path) -> list[str]:
    """Return a table's column names, or none if it cannot be read."""
    with suppress(OSError), table.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(10**5).strip().replace("\t", ",").replace('"', "").split(",")
    return []


def read_found(item: Item, source: Source, options: ExportOptions) -> Trajectory | None:
    """Read a trajectory with its provenance. Another kind of file in a folder gives None."""
    source = source.with_columns(options.table.column)
    if source.kind == "hdf5" and item.found_in:
        contents = read_hdf5(source)
        return to_trajectory(contents) if contents.kind == "trajectory" else None
    trajectory = with_table_provenance(read_trajectory(source), source)
    return trajectory if source.kind == "hdf5" else with_stored_context(trajectory)


def speaker_name(
    item: Item, provenance: Provenance, pools_of: Callable[[Path], dict[Path, str]]
) -> str:
    """Name a result's speaker. Files hold no names, so these come from summaries and folders.

    `pools_of` gives each result's pool, from the summaries in a folder.
    """
    path, pool = absolute(item.path), provenance.settings.get("pool")
    for folder in path.parents:
        if (name := pools_of(folder).get(path)) is not None:
            if name or folder != path.parent:
                return name or path.parent.relative_to(folder).as_posix()
            break
    if pool == "all" and item.found_in:
        return absolute(item.found_in).name
    if item.folder != ".":
        return item.folder
    return path.parent.name if pool and not item.source else item.name


def method_of(trajectory: Trajectory) -> dict[str, str]:
    """Return the settings that must agree across a table.

    Without provenance, all that is known is whether the columns are of movement or of sound.
    """
    kind = {"content": "movement" if {"shapes", "parameters"} & set(trajectory.fields) else "sound"}
    if not (settings := dict(trajectory.provenance.settings)):
        return kind
    if settings.get("k_grid"):
        settings["k"] = "auto"
    if settings.get("speaker") not in (None, "auto", "reference"):
        settings["speaker"] = "a file"
    settings["ear"] = (settings.get("ear") or {}).get("sha256", "none")
    settings["pool"] = bool(settings.get("pool"))
    settings["phones"] = bool(settings.get("phones") or settings.get("phone_labels"))
    settings["flesh_points"] = "sensors" if settings.get("placement") else "model"
    return kind | {"version": trajectory.provenance.version} | dict(_flat(settings))


def _flat(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if name in PARTICULAR or value is None:
            continue
        if isinstance(value, dict):
            yield from _flat(value)
        else:
            yield name, value if isinstance(value, str) else json.dumps(value)


def _differing(methods: Collection[Method]) -> list[str]:
    """Name the settings that differ. A table with no provenance shows only its `content`."""
    recorded = [method for method in methods if "version" in method]
    names = dict.fromkeys(name for method in methods for name in method)
    known = {name: methods if name == "content" else recorded for name in names}
    return [name for name, own in known.items() if len({x.get(name) for x in own}) > 1]


def joined(
    files: Iterable[tuple[str, Method, Iterable[Columns]]], mix: bool
) -> Iterator[tuple[str, Columns]]:
    """Yield the parts of all the files' tables, each with every column that any of them has.

    `files` gives each one's name, settings and parts. Differing settings are refused without `mix`.
    The parts wait in a temporary file until every column is known, so memory stays small.
    """
    kinds: dict[str, np.dtype] = {}
    methods: dict[str, Method] = {}  # each distinct one, by the first file that has it
    with TemporaryFile() as spool:
        for name, method, parts in files:
            if method not in methods.values():
                for other in () if mix else methods.items():
                    _refuse_mixture(name, method, *other)
                methods[name] = method
            for part in parts:
                kinds |= {header: x.dtype for header, x in part.items() if header not in kinds}
                pickle.dump((name, method, part), spool)
        if not kinds:
            raise InputError("none of the files is a trajectory")
        spool.seek(0)
        differing = _differing(methods.values())
        while spool.peek(1):
            name, method, part = pickle.load(spool)
            rows = len(next(iter(part.values())))
            blank, missing = np.full(rows, "", TEXT), np.full(rows, np.nan)
            whole = {x: part.get(x, blank if kinds[x] == TEXT else missing) for x in kinds}
            if mix:
                said = "; ".join(f"{key}={method.get(key, '')}" for key in differing)
                whole = with_text(whole, {"settings": np.full(rows, said, TEXT)})
            yield name, whole


def _refuse_mixture(file: str, method: Method, other_file: str, other: Method) -> None:
    if said := [
        f"{name} is {method.get(name, 'unset')[:30]} against {other.get(name, 'unset')[:30]}"
        for name in _differing([other, method])
    ]:
        cause = f"it was not made as {other_file} was ({listed(said, SHOWN)})"
        raise InputError(f"{cause}: export them apart, or pass `mix`", file)
