"""info, read and constants: what a file holds, and what can be tuned. None loads numba or Praat."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from codebook_core import options
from codebook_core.arguments import opened
from codebook_core.errors import InputError
from codebook_core.files.codebooks import codebook_summary
from codebook_core.files.fitted import read_best_k, to_ear, to_tuning
from codebook_core.files.hdf5 import Contents, read_hdf5
from codebook_core.files.origins import read_sidecar
from codebook_core.files.sources import Source, using_code_page
from codebook_core.files.trajectories import to_trajectory
from codebook_core.results import Report, Result, read_result, whole_paths
from codebook_core.settings import Constants, RunOptions
from codebook_core.speakers import to_profiles
from codebook_core.speech.intervals import TEXT


def info(file: Any) -> Report:
    """Say what a file or a result holds, and what made it. The whole of it is checked.

    Parameters
    ----------
    file : File | Result
        Any of vtcodebook's HDF5 files, a table from a corpus run, or the curves of `tune_k`.

    Returns
    -------
    Report
        Its `kind`, its `datasets` with their shapes and units, its `settings` and its `inputs`.

    Examples
    --------
    >>> vt.info(vt.synth(random=3))["frames"]
    3
    """
    with opened(file, "file") as source:
        about = describe(source)
    bulky = ("intervals", "context")  # data, and not settings
    settings = {key: x for key, x in about["settings"].items() if key not in bulky}
    return Report(about | {"settings": settings}, files_read=whole_paths([file]))


def constants() -> Result:
    """List the tuned constants. Each is a keyword of the functions that use it.

    Returns
    -------
    Result
        A table with each one's `name`, `group`, `default` and `meaning`.

    Examples
    --------
    >>> "quietest_trusted" in vt.constants()["name"]
    True
    """
    commands = [x() for name, x in vars(options).items() if name.endswith("Options")]
    rows = {
        name: (name, type(owner).__name__, str(spec.default), spec.metadata["about"])
        for command in commands
        for name, (owner, spec) in command.keywords().items()
        if isinstance(owner, Constants)
    }
    columns = np.array(list(rows.values()), TEXT).T
    return Result(dict(zip(("name", "group", "default", "meaning"), columns, strict=True)))


def read(file: Any, *, encoding: str | None = None) -> Result:
    """Read any of vtcodebook's files, or a table of shapes or formants.

    Parameters
    ----------
    file : File | Table
        Its kind is known by its content.
    encoding : str, optional
        The code page of a table that is not Unicode, if not Windows-1252.

    Returns
    -------
    Result
        The same kind of result as the command that wrote the file gave, such as a Movement.

    Examples
    --------
    >>> vt.synth(random=3).save("shapes.h5")
    >>> vt.read("shapes.h5").shapes.shape
    (3, 7)
    """
    with using_code_page(RunOptions(encoding=encoding).encoding), opened(file, "file") as source:
        return replace(read_result(source), files_read=whole_paths([file]))


def describe(source: Source) -> dict[str, Any]:
    """Return what `info` reports of a file."""
    size = source.size
    if source.kind == "text":
        if sidecar := read_sidecar(source.path):
            return {"kind": "table", "bytes": size, **sidecar}
        with suppress(InputError):  # the curves, as tune-k prints them
            return {"kind": "tuning", "bytes": size, "k": read_best_k(source), "settings": {}}
        raise InputError("it is not HDF5, and has no record beside it that matches it")
    contents = read_hdf5(source)
    datasets = {
        name: {"shape": list(array.shape), "units": contents.labels[name].get("units")}
        for name, array in contents.arrays.items()
    }
    return {
        "kind": contents.kind,
        "format_version": contents.format_version,
        "bytes": size,
        **contents.attributes,
        **_particulars(contents),
        "datasets": datasets,
        **asdict(contents.provenance),
    }


def _particulars(contents: Contents) -> dict[str, Any]:
    """Return the part of a report that depends on the file's kind."""
    if contents.kind == "codebook":
        return codebook_summary(contents)
    if contents.kind == "speaker":
        profiles = to_profiles(contents).items()
        return {
            "speakers": {
                name: asdict(x.speaker) | {"ceiling_hz": x.ceiling} for name, x in profiles
            }
        }
    if contents.kind == "ear":
        return {"numbers": sum(x.size for x in to_ear(contents))}
    if contents.kind == "tuning":
        return {"k": to_tuning(contents).k}
    if contents.kind != "trajectory":
        raise InputError(f"its kind, '{contents.kind}', is unknown")
    trajectory = to_trajectory(contents)
    about: dict[str, Any] = {"frames": len(trajectory)}
    if not len(trajectory):
        return about
    if trajectory.is_track:
        about["start_s"], about["end_s"] = trajectory.fields["time"][[0, -1]].tolist()
    scales = trajectory.fields.get("speaker")
    if scales is not None and (scales == scales[0]).all():
        about["pharynx_scale"], about["mouth_scale"] = scales[0].tolist()
    return about
