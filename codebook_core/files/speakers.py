"""Speaker files: one or more named speakers."""

from dataclasses import dataclass

import numpy as np

from codebook_core.errors import InputError
from codebook_core.files.hdf5 import TEXT, Contents, Record, inconsistent, read_hdf5, write_hdf5
from codebook_core.files.sources import open_source
from codebook_core.files.writing import Output
from codebook_core.tract.speaker import REFERENCE, SCALE_LIMITS, Speaker


@dataclass(frozen=True)
class Voice:
    """A speaker's anatomy, and the formant ceiling chosen for their recordings."""

    speaker: Speaker
    ceiling: float | None = None


def write_speakers(output: Output, voices: dict[str, Voice], record: Record | None = None) -> None:
    arrays = {
        "name": np.array(
            [name.encode(errors="backslashreplace").decode() for name in voices], TEXT
        ),
        "pharynx_scale": np.array([voice.speaker.pharynx for voice in voices.values()]),
        "mouth_scale": np.array([voice.speaker.mouth for voice in voices.values()]),
        "ceiling": np.array([voice.ceiling or np.nan for voice in voices.values()]),
    }
    labels = {
        name: {"units": units} for name, units in zip(arrays, ("text", "1", "1", "Hz"), strict=True)
    }
    write_hdf5(output, Contents("speaker", arrays, labels, record or Record()))


def read_voices(speaker: str) -> dict[str, Voice]:
    """What --speaker names: none for 'auto', Maeda's own for 'reference', or those in a file."""
    if speaker in ("auto", "reference"):
        return {} if speaker == "auto" else {"reference": Voice(REFERENCE)}
    with open_source(speaker) as source:
        return to_voices(read_hdf5(source, "speaker"))


def to_voices(contents: Contents) -> dict[str, Voice]:
    names = contents.array("name", (None,), "T")
    pharynx, mouth, ceiling = (
        contents.array(n, names.shape) for n in ("pharynx_scale", "mouth_scale", "ceiling")
    )
    scales = np.concatenate([pharynx, mouth])
    in_range = (scales >= SCALE_LIMITS[0]) & (scales <= SCALE_LIMITS[1])
    if not len(names) or not in_range.all() or (ceiling < 1000).any() or np.isinf(ceiling).any():
        raise inconsistent("a speaker's scales or ceiling are impossible")
    return {
        str(name): Voice(Speaker(float(p), float(m)), None if np.isnan(c) else float(c))
        for name, p, m, c in zip(names, pharynx, mouth, ceiling, strict=True)
    }


def pick_voice(voices: dict[str, Voice], *names: str) -> Voice:
    """The only one, or the one that has one of the names."""
    if len(voices) == 1:
        return next(iter(voices.values()))
    found = sorted(set(names) & voices.keys())
    if len(found) == 1:
        return voices[found[0]]
    if found:
        raise InputError(
            f"its speaker could be '{found[0]}' or '{found[1]}' in the speaker file: "
            "add --pool folder to go by its folder"
        )
    listed = ", ".join(list(voices)[:20]) + (", ..." if len(voices) > 20 else "")
    raise InputError(f"the speaker file has no speaker '{names[0]}'; it has: {listed}")
