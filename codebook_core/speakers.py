"""Speakers by name: each one's anatomy, formant ceiling and calibration, and their file."""

import json
from dataclasses import dataclass, field, replace

import numpy as np

from codebook_core.ear.settings import SPEAKER_FEATURES
from codebook_core.errors import InputError, inconsistent
from codebook_core.files.hdf5 import Contents
from codebook_core.provenance import Provenance
from codebook_core.sensors.calibration import VOICE_COEFFICIENTS, Calibration, Voice
from codebook_core.sensors.placement import Placement
from codebook_core.speech.estimates import OFFSET_VALUES, Estimates
from codebook_core.speech.intervals import TEXT
from codebook_core.tract.speaker import SCALE_LIMITS, Speaker
from codebook_core.trajectory import Trajectory


@dataclass(frozen=True, kw_only=True)
class SpeakerProfile(Estimates):
    """The estimates of a speaker, with what only cross-validation and a calibration add."""

    by_fold: tuple[Speaker, ...] = ()  # fitted without each fold's hidden frames
    calibration: Calibration | None = None
    # The tracks of the short recordings in a pool's sample, which need no second analysis.
    tracked: tuple[Trajectory, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def from_numbers(
        cls, pharynx: float, mouth: float, ceiling: float | None, *offset: float
    ) -> "SpeakerProfile":
        ceiling = None if ceiling is None or np.isnan(ceiling) else ceiling
        return cls(Speaker(pharynx, mouth), ceiling, offset or None)

    def numbers(self) -> tuple[float | None, ...]:
        """The pharynx's scale, the mouth's, the ceiling, and then any offset."""
        return self.speaker.pharynx, self.speaker.mouth, self.ceiling, *(self.offset or ())


Profiles = dict[str, SpeakerProfile]
UNITS = {"name": "text", "pharynx_scale": "1", "mouth_scale": "1", "ceiling": "Hz"}
LARGEST_OFFSET = 100.0  # mm
# A calibration's datasets, with their shapes and units.
CALIBRATION: dict[str, tuple[tuple[int, ...], str]] = {
    "centre": ((SPEAKER_FEATURES,), "1"),
    "weights": ((SPEAKER_FEATURES, 12), "mm"),
    "gains": ((12, 12), "1"),
    "bias": ((12,), "mm"),
    "margins": ((2, 12), "mm"),
}
# The same for its voice, whose datasets have no unit.
VOICE = {
    "voice_mean": (VOICE_COEFFICIENTS,),
    "voice_sd": (VOICE_COEFFICIENTS,),
    "voice_tolerance": (1,),
}


def speaker_columns(profiles: Profiles) -> dict[str, np.ndarray]:
    names = np.array([name.encode(errors="backslashreplace").decode() for name in profiles], TEXT)
    numbers = np.array([profile.numbers()[:3] for profile in profiles.values()], float)
    return dict(zip(UNITS, (names, *numbers.T), strict=True))


def speaker_contents(profiles: Profiles, provenance: Provenance) -> Contents:
    labels = {name: {"units": units} for name, units in UNITS.items()}
    arrays = speaker_columns(profiles)
    for number, profile in enumerate(profiles.values()):
        if profile.offset:
            arrays[f"offset/{number}"] = np.array(profile.offset)
            labels[f"offset/{number}"] = {"units": "mm, and last Maeda's standard deviations"}
        if own := profile.calibration:
            group = f"calibration/{number}/"
            arrays |= {group + name: values for name, values in own.arrays().items()}
            labels |= {group + name: {"units": units} for name, (_, units) in CALIBRATION.items()}
            labels |= {group + name: {"units": "1"} for name in VOICE if own.voice}
            labels[group + "bias"]["placement"] = json.dumps(own.placement.to_settings())
    return Contents("speaker", arrays, labels, provenance.without_text())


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
        str(name): replace(
            SpeakerProfile.from_numbers(*row, *_offset(contents, n)),
            calibration=_calibration(contents, n),
        )
        for n, (name, row) in enumerate(zip(names, rows, strict=True))
    }


def _offset(contents: Contents, number: int) -> list[float]:
    if (name := f"offset/{number}") not in contents.arrays:
        return []
    if not (np.abs(offset := contents.array(name, (OFFSET_VALUES,))) <= LARGEST_OFFSET).all():
        raise inconsistent("a speaker's offset is impossible")
    return list(offset.tolist())


def _calibration(contents: Contents, number: int) -> Calibration | None:
    group = f"calibration/{number}/"
    if not any(name.startswith(group) for name in contents.arrays):
        return None
    *parts, margins = (contents.array(group + name, x[0]) for name, x in CALIBRATION.items())
    is_finite = all(np.isfinite(x).all() for x in parts)  # a margin may be NaN: no sensor was there
    if not is_finite or np.isinf(margins).any() or (margins < 0).any():
        raise inconsistent("its calibration has impossible values")
    try:
        stored = json.loads(contents.labels[group + "bias"]["placement"])
    except (KeyError, TypeError, ValueError):
        stored = None
    centre, weights, gains, bias = parts
    placement, voice = Placement.from_settings(stored), _voice(contents, group)
    return Calibration(placement, centre, weights, gains, bias, margins, voice)


def _voice(contents: Contents, group: str) -> Voice | None:
    if not any(group + name in contents.arrays for name in VOICE):
        return None
    mean, sd, (tolerance,) = (contents.array(group + name, shape) for name, shape in VOICE.items())
    if not (np.isfinite(mean + sd).all() and (sd > 0).all() and tolerance > 0):
        raise inconsistent("its calibration has impossible values")
    return Voice(mean, sd, float(tolerance))


def recorded_profile(track: Trajectory) -> SpeakerProfile | None:
    """The speaker that a file records, as those of synth and invert do. None unless it is one."""
    scales = track.fields.get("speaker", np.empty((0, 2)))
    is_one = len(scales) and (scales == scales[0]).all()
    speaker = Speaker(*map(float, scales[0])) if is_one else track.metadata.tier_speaker
    return SpeakerProfile(speaker) if speaker else None


def pick_profile(profiles: Profiles, *names: str) -> SpeakerProfile:
    """The file's only speaker, or the one that has one of the `names`."""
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
    # The file's names are not listed, since this message may be stored in a corpus's summary.
    raise InputError(f"the speaker file has no speaker '{names[0]}': info lists those that it has")
