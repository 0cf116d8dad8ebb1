"""What a file holds, checked whole, without loading numba or Praat."""

from dataclasses import asdict
from typing import Any

from codebook_core.errors import InputError
from codebook_core.files.codebooks import codebook_fields
from codebook_core.files.hdf5 import Contents, read_hdf5
from codebook_core.files.sources import Source
from codebook_core.files.speakers import to_voices
from codebook_core.files.trajectories import to_trajectory
from codebook_core.files.tunings import to_tuning
from codebook_core.pipeline.records import read_record_beside


def describe(source: Source) -> dict[str, Any]:
    size = source.path.stat().st_size
    if source.kind == "text":
        record = read_record_beside(source.path)
        if record is None:
            raise InputError("it is not HDF5, and has no record beside it that matches it")
        return {"kind": "table", "bytes": size, **record}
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
        **asdict(contents.record),
    }


def _particulars(contents: Contents) -> dict[str, Any]:
    if contents.kind == "codebook":
        fields = codebook_fields(contents)
        return {
            name: len(fields[key])
            for name, key in (("cells", "centres"), ("points", "shapes"), ("networks", "networks"))
            if key in fields
        }
    if contents.kind == "speaker":
        return {
            "speakers": {
                name: asdict(voice.speaker) | {"ceiling_hz": voice.ceiling}
                for name, voice in to_voices(contents).items()
            }
        }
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
