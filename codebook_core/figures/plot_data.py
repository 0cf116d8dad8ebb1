"""One input of a picture: its rows and labels, and the channels and spectrogram drawn of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from codebook_core.ear.settings import EAR_GESTURES
from codebook_core.figures.labels import Label
from codebook_core.figures.outline import MARKS, Pose
from codebook_core.speech.gestures import CONSTRICTIONS
from codebook_core.speech.recording import Recording
from codebook_core.tract.parameters import FLESH_POINTS, PARAMETERS
from codebook_core.tract.speaker import Speaker

# What a parameter's rise means, by Maeda's signs.
RISING = ("closed", "back", "arched", "raised", "open", "forward", "raised")
GAP_NAMES = ("lips", "tongue tip", "tongue body")
ARTICULATORS = {
    "lips": "lip_height",
    "jaw": "jaw",
    "tongue tip": "apex",
    "tongue body": "dorsum_shape",
}
LEVELS = {"velum": "velum open", "voicing": "voicing"}  # fields from 0 to 1, and their names
KNOWN_GESTURE = 0.5  # a constriction this sure says where the mouth is, even with no formants
WINDOW, STEP = 0.008, 0.002  # s, of a spectrogram
RANGE, HEADROOM = 55, 8  # dB: shown below the loudest, and by which that falls short of black


@dataclass(frozen=True)
class Channel:
    """One graph over time."""

    kind: str  # "gap", "level", "flesh" or "parameter"
    name: str
    detail: str  # its direction and unit
    values: np.ndarray
    sd: np.ndarray | None = None  # half of a band: a parameter's SD, or a flesh point's interval
    measured: np.ndarray | None = None


@dataclass(frozen=True)
class Sound:
    samples: np.ndarray
    rate: int
    start: float  # s, on the track's clock


@dataclass(frozen=True)
class PlotData:
    """All that pictures, films and pages draw of one input."""

    name: str
    fields: dict[str, np.ndarray]  # a trajectory's, and maybe those of inputs.sensors_in_head
    row_names: Sequence[str] = ()
    labels: Sequence[Label] = ()
    words: Sequence[Label] = ()
    sensors: str = ""  # the caption of any sensors that are drawn in its head
    recording: Recording | None = None  # of one channel

    @property
    def span(self) -> tuple[float, float]:
        return float(self.fields["time"][0]), float(self.fields["time"][-1])

    @cached_property
    def shapes(self) -> np.ndarray:
        """Maeda's parameters, followed by the additions if it has them."""
        return np.hstack([self.fields[x] for x in ("shapes", "additions") if x in self.fields])

    def label_at(self, time: float) -> Label:
        """The label at a time in s, or a blank one if there is none."""
        return next((x for x in self.labels if x.start <= time < x.end), Label(time, time, ""))

    def pose(self, row: int, title: str = "") -> Pose:
        """The head in one row."""
        own = {name: x[row : row + 1] for name, x in self.fields.items()}
        speaker = Speaker(*own["speaker"][0].tolist()) if "speaker" in own else Speaker()
        velum = float(own["velum"][0]) if "velum" in own else 0.0
        unseen = tuple(name for name, rows in unmeasured_parts(own).items() if rows[0])
        marks = {name: own[name][0] for name in MARKS if "measured" in own}
        known = bool(is_known(own)[0])
        return Pose(self.shapes[row], speaker, title, known, velum, marks, unseen)


def weight_of(fields: dict[str, np.ndarray]) -> np.ndarray:
    """Each row's observation weight, which is 1 if there is none."""
    rows = len(next(iter(fields.values())))
    return np.nan_to_num(fields.get("weight", np.ones(rows)))


def has_formants(fields: dict[str, np.ndarray]) -> np.ndarray:
    """For each row, whether its sound has formants. In silence the model's would mislead."""
    if "weight" not in fields and "voicing" in fields:  # made by the model, and not recorded
        return fields["voicing"] >= 0.5
    return weight_of(fields) > 0


def is_known(fields: dict[str, np.ndarray]) -> np.ndarray:
    """For each row, whether its sound or a consonant's gesture says what the mouth is doing.

    Neither does where the ear is in doubt about a consonant.
    """
    known = weight_of(fields) > 0
    for name, first in (("gestures", 0), ("ear", EAR_GESTURES.start)):
        if name in fields and "shapes" in fields:
            constrictions = fields[name][:, first : first + len(CONSTRICTIONS)]
            known |= (constrictions >= KNOWN_GESTURE).any(axis=1)
    return known & ~(fields.get("consonant_confidence", np.ones(1)) < KNOWN_GESTURE)


def unmeasured_parts(fields: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For each articulator, the rows in which no sensor saw it. Only a result of `fit` has any."""
    if (flags := fields.get("shape_measured")) is None:
        return {}
    return {part: flags[:, PARAMETERS.index(name)] == 0 for part, name in ARTICULATORS.items()}


def highest_frequency(fields: dict[str, np.ndarray]) -> float:
    """The top, in Hz, of a spectrogram that holds the three formants."""
    rows = has_formants(fields)
    each = [fields[name][rows, :3] for name in ("observed", "formants") if name in fields]
    known = np.concatenate([[3000], *(x[np.isfinite(x)] for x in each)])
    return float(max(4000, 500 * np.ceil(1.15 * np.percentile(known, 99) / 500)))


def channels(fields: dict[str, np.ndarray]) -> dict[tuple[str, str], Channel]:
    """Every channel that the fields hold, by its name and detail."""

    def column(field: str, index: int) -> np.ndarray | None:
        if field not in fields:
            return None
        values = fields[field].reshape(len(fields[field]), -1)[:, index]
        return values if np.isfinite(values).any() else None

    found = [
        Channel("gap", name, "gap (mm)", values)
        for name, values in zip(GAP_NAMES, np.transpose(fields.get("gaps", [])), strict=False)
    ]
    # A track with no shapes shows how far each frame's formants can be trusted.
    for field, name in (LEVELS if "shapes" in fields else LEVELS | {"weight": "weight"}).items():
        if field in fields:
            found.append(Channel("level", name, "", fields[field]))
    for n, values in enumerate(np.transpose(fields.get("flesh_points", []))):
        name, detail = FLESH_POINTS[n // 2].replace("_", " "), ("forward (mm)", "up (mm)")[n % 2]
        if np.isfinite(values).any():
            found.append(
                Channel(
                    "flesh",
                    name,
                    detail,
                    values,
                    column("flesh_interval", n),
                    column("measured", n),
                )
            )
    shapes = np.where(fields.get("shape_measured", 1) == 0, np.nan, fields.get("shapes", []))
    for n, values in enumerate(shapes.T):
        name, detail = PARAMETERS[n].replace("_", " "), f"(+ {RISING[n]})"
        found.append(Channel("parameter", name, detail, values, column("shape_sd", n)))
    found = [x if np.isfinite(x.values).any() else replace(x, detail="not measured") for x in found]
    return {(channel.name, channel.detail): channel for channel in found}


def darkness(
    recording: Recording, channel: int, times: np.ndarray, top: float, loudest: float | None = None
) -> tuple[np.ndarray, float]:
    """Work out a broad-band spectrogram.

    Parameters
    ----------
    recording : Recording
    channel : int
    times : ndarray
        The middle of each column, in s.
    top : float
        The most that a row's frequency may be, in Hz.
    loudest : float, optional
        The level in dB that sets the greys. By default it is the sound's own highest.

    Returns
    -------
    image : ndarray of shape (frequencies, times)
        From 0 for white to 1 for black.
    highest : float
        The last row's frequency, in Hz.
    """
    # About 20 s at a time, so that a long recording is never all in memory.
    parts = np.array_split(times, min(int((times[-1] - times[0]) / 20) + 1, len(times)))
    spectra = [recording.segment(part, channel).power_spectra(WINDOW, padding=4) for part in parts]
    hz = spectra[0][0]
    shown = hz <= top
    emphasis = hz[shown] ** 2 + 200**2  # +6 dB an octave
    power = np.concatenate([power[:, shown] for _, power in spectra]) * emphasis
    level = 10 * np.log10(power.T + 1e-20)
    quietest = max(level.max() if loudest is None else loudest, -60) - RANGE
    return np.clip((level - quietest) / (RANGE + HEADROOM), 0, 1), float(hz[shown][-1])
