"""Speaker files: one or more named speakers."""

from dataclasses import dataclass

import numpy as np

from codebook_core.errors import InputError
from codebook_core.files.hdf5 import TEXT, Contents, Record, inconsistent, read_hdf5, write_hdf5
from codebook_core.files.sources import Source
from codebook_core.files.writing import Output
from codebook_core.tract.speaker import SCALE_LIMITS, Speaker


@dataclass(frozen=True)
class SpeakerProfile:
    """A speaker's anatomy, and the formant ceiling chosen for their recordings."""

    speaker: Speaker
    ceiling: float | None = None
    by_fold: tuple[Speaker, ...] = ()  # fitted without each fold's hidden frames

    @classmethod
    def from_numbers(cls, pharynx: float, mouth: float, ceiling: float | None) -> "SpeakerProfile":
        return cls(Speaker(pharynx, mouth), ceiling if ceiling == ceiling else None)

    def numbers(self) -> tuple[float, float, float | None]:
        return self.speaker.pharynx, self.speaker.mouth, self.ceiling


Profiles = dict[str, SpeakerProfile]
UNITS = {"name": "text", "pharynx_scale": "1", "mouth_scale": "1", "ceiling": "Hz"}


def speaker_columns(profiles: Profiles) -> dict[str, np.ndarray]:
    names = np.array([name.encode(errors="backslashreplace").decode() for name in profiles], TEXT)
    numbers = np.array([profile.numbers() for profile in profiles.values()], float)
    return dict(zip(UNITS, (names, *numbers.T), strict=True))


def write_speakers(output: Output, profiles: Profiles, record: Record) -> None:
    labels = {name: {"units": units} for name, units in UNITS.items()}
    write_hdf5(output, Contents("speaker", speaker_columns(profiles), labels, record))


def read_profiles(source: Source) -> Profiles:
    return to_profiles(read_hdf5(source, "speaker"))


def to_profiles(contents: Contents) -> Profiles:
    names = contents.array("name", (None,), "T")
    pharynx, mouth, ceiling = (
        contents.array(n, names.shape) for n in ("pharynx_scale", "mouth_scale", "ceiling")
    )
    scales = np.concatenate([pharynx, mouth])
    in_range = (scales >= SCALE_LIMITS[0]) & (scales <= SCALE_LIMITS[1])
    if not len(names) or not in_range.all() or (ceiling < 1000).any() or np.isinf(ceiling).any():
        raise inconsistent("a speaker's scales or ceiling are impossible")
    rows = zip(pharynx.tolist(), mouth.tolist(), ceiling.tolist(), strict=True)
    return {
        str(name): SpeakerProfile.from_numbers(*row) for name, row in zip(names, rows, strict=True)
    }


def pick_profile(profiles: Profiles, *names: str) -> SpeakerProfile:
    """The only one, or the one that has one of the names."""
    if len(profiles) == 1:
        return next(iter(profiles.values()))
    found = sorted(set(names) & profiles.keys())
    if len(found) == 1:
        return profiles[found[0]]
    if found:
        raise InputError(
            f"its speaker could be '{found[0]}' or '{found[1]}' in the speaker file: "
            "add `pool` folder to go by its folder"
        )
    listed = ", ".join(list(profiles)[:20]) + (", ..." if len(profiles) > 20 else "")
    raise InputError(f"the speaker file has no speaker '{names[0]}'; it has: {listed}")
