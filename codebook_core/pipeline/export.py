"""export: trajectories as tables or arrays, or one of them as a file for Praat or MVIEW."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from codebook_core.arguments import memory_source
from codebook_core.corpus.plan import Item
from codebook_core.corpus.summary import pools_in
from codebook_core.errors import errors_naming, listed, missing_extra, report_progress, warn
from codebook_core.exports import inputs
from codebook_core.exports.rows import long_form, rows_of
from codebook_core.exports.tracks import relabelled, with_anatomy, with_chosen_labels
from codebook_core.files.origins import protect_origins
from codebook_core.files.sources import Source, paths_of
from codebook_core.files.table_cells import write_arrays, write_table
from codebook_core.files.trajectories import for_tables
from codebook_core.files.writing import Output, guard_outputs, open_output, output_format, withdraw
from codebook_core.options import ExportOptions
from codebook_core.pipeline.command import as_paths, command
from codebook_core.results import Media, data_frame, with_interval_numbers
from codebook_core.speech.intervals import TEXT
from codebook_core.trajectory import Columns, Trajectory, with_text

TABLES, FOR_TOOLS = ("csv", "tsv", "npz", "parquet"), ("textgrid", "collection", "mat")


@command(ExportOptions)
def export(file: Any, *, options: ExportOptions) -> Any:
    """Turn trajectories into one table, or one of them into a file for Praat or MVIEW.

    Parameters
    ----------
    file : File | Sequence[File] | Movement | Table
        A trajectory, a folder of them, or a list of their files.
    {options}

    Returns
    -------
    pandas.DataFrame or None
        The table, if there is no `output`. Times are in s, parameters in standard deviations,
        formants in Hz and flesh points in mm.

    Examples
    --------
    >>> table = vt.export(vt.synth(walk=50), velocities=True)
    >>> table["tongue_tip_speed"].shape
    (50,)
    """
    if (paths := as_paths(file)) is not None:
        items = inputs.find_results(paths, options)
        is_alone = len(paths) == 1 and not items[0].found_in
    else:
        source = memory_source(file, "file")
        items, is_alone = [Item(source.name, "input", source=source)], True
    items = [item.with_textgrid(options.labelling.textgrid, beside=False) for item in items]
    items = _with_outputs(items, is_alone, options)
    own_files = {item.path: item.output for item in items if item.output}
    output = None if own_files else options.output
    form = output_format(output or "-", TABLES + FOR_TOOLS, options.format)
    if options.output and form == "parquet" and not find_spec("pyarrow"):
        raise missing_extra("Parquet", "parquet")
    outputs, read = [(output, TABLES + FOR_TOOLS, form)], [*options.inputs(), *paths_of(items)]
    with guard_outputs(outputs, read, own_files.values()):
        if form in FOR_TOOLS:
            return _for_tool(items[0], form, is_alone, options)
        options.refuse(options.audio, "`audio` is for Praat or MVIEW, and not for tables", "audio")
        options.require("landmarks", "channels")
        files = _files(items, is_alone and not own_files, options)
        if own_files:
            for name, named in groupby(inputs.joined(files, options.mix), key=lambda x: x[0]):
                with open_output(own_files[name], inputs.export_seal(name)) as own:
                    _write(own, (part for _, part in named), form)
            withdraw(inputs.withdrawn_exports(items, Path(options.output or ""), form))
            return None
        if is_alone:
            parts: Iterable[Columns] = (part for _, _, own in files for part in own)
        else:
            parts = (part for _, part in inputs.joined(files, options.mix))
        if output:
            return _write(output, parts, form)
        import pandas

        frames = [data_frame(part) for part in parts]
        return pandas.concat([x for x in frames if len(x)] or frames[:1], ignore_index=True)


def _with_outputs(items: list[Item], is_alone: bool, options: ExportOptions) -> list[Item]:
    """Give each item a file of its own, if the output is a folder."""
    output = options.output or "-"
    folder = Path(output)
    is_new = not (is_alone or folder.suffix or folder.exists())
    if output == "-" or not (output.endswith(("/", os.sep)) or folder.is_dir() or is_new):
        return items
    return [replace(item, output=folder / f"{item.name}.{options.format}") for item in items]


def _write(output: Output, parts: Iterable[Columns], form: str) -> None:
    if form in ("csv", "tsv"):
        return write_table(output, parts, form)
    return write_arrays(output, map(with_interval_numbers, parts), form)


def _for_tool(item: Item, form: str, is_alone: bool, options: ExportOptions) -> Media:
    """Write one trajectory as a file for Praat or MVIEW."""
    from codebook_core.exports.tools import write_for_tool  # loads Praat

    options.refuse(not is_alone, "a file for Praat or MVIEW holds one trajectory: give one")
    for name in options.given("intervals", "outlines", "areas", "velocities", "mix", "frame_rate"):
        options.refuse(True, f"`{name}` is for tables, and not for Praat or MVIEW", name)
    with item.open() as source:
        trajectory = _read(item, source, options)
        assert trajectory is not None
        whole = with_anatomy(trajectory, common_head=False)
        return write_for_tool(whole, source, form, options)


def _read(item: Item, source: Source, options: ExportOptions) -> Trajectory | None:
    """Read a trajectory, with the labels and anatomy that the options ask for.

    Returns None for another kind of file that merely lies in an input folder.
    """
    trajectory, labelling = inputs.read_found(item, source, options), options.labelling
    if trajectory is None:
        return None
    protect_origins([str(item.output) if item.output else options.output], trajectory, source)
    trajectory = for_tables(trajectory)
    if item.textgrid:
        trajectory = relabelled(source, trajectory, item, labelling)
    elif labelling.labels:
        trajectory = with_chosen_labels(source, trajectory, labelling.labels)
    if options.given("common_head", "landmarks", "velocities"):
        trajectory = with_anatomy(trajectory, common_head=options.common_head)
    return trajectory


def _files(
    items: list[Item], is_alone: bool, options: ExportOptions
) -> Iterator[tuple[str, inputs.Method, Iterable[Columns]]]:
    """Yield each trajectory's name, settings and rows, reading one file at a time."""
    pools_of, unrecorded, wordless = cache(pools_in), [], []
    for done, item in enumerate(items, 1):
        with item.open() as source:
            if (trajectory := _read(item, source, options)) is None:
                continue
            rows = rows_of(trajectory, options)
            if not trajectory.provenance.settings:
                unrecorded.append(item.path)
            has_intervals = options.intervals and "interval" in trajectory.text
            if has_intervals and trajectory.metadata.intervals is None:
                wordless.append(item.path)
            if not is_alone or options.given("intervals", "landmarks"):
                speaker = inputs.speaker_name(item, trajectory.provenance, pools_of)
                rows = _with_origin(rows, item.name, speaker)
        yield item.path, inputs.method_of(trajectory), _parts(source.name, rows, is_alone, options)
        if not is_alone:
            report_progress("files", done / len(items))
    if unrecorded and len(items) > 1:
        warn(f"{listed(unrecorded, 1)}: with no record, the settings could not be compared")
    if wordless:
        warn(
            f"{listed(wordless, 1)}: nothing of the TextGrid was kept, so words, neighbours and "
            "intervals without a frame may be missing: give `textgrid`"
        )


def _with_origin(rows: Trajectory, file: str, speaker: str) -> Trajectory:
    """Add the columns `file` and `speaker`. A column that names speakers is used if it exists."""
    text, are_tokens = dict(rows.text), "token_row" in rows.fields
    grouping = rows.text_header(rows.metadata.group_by or "") if are_tokens else None
    origin: Columns = {
        name: np.full(len(rows), value.encode(errors="backslashreplace").decode(), TEXT)
        for name, value in (("file", file), ("speaker", speaker))
    }
    if header := grouping or rows.text_header("speaker"):
        origin["speaker"] = text.pop(header) if header == "speaker" else text[header]
    return replace(rows, text=with_text(origin, text))


def _parts(
    name: str, rows: Trajectory, is_alone: bool, options: ExportOptions
) -> Iterator[Columns]:
    """Yield the table of one file's rows, in several parts if it is in long form."""
    is_long = options.outlines or options.areas
    with errors_naming(name):
        for part in long_form(rows, options) if is_long else [rows.columns()]:
            # In a table of many files, these two columns come first.
            yield part if is_alone else {key: part[key] for key in ("file", "speaker")} | part
