"""One input of a picture: its rows, labels and sound, and the channels that can be drawn of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from codebook_core.ear.settings import EAR_GESTURES
from codebook_core.figures.labels import Label
from codebook_core.figures.outline import Pose, marks_at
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
# What every picture says of sensors that are drawn in the model's head.
OWN_OFFSETS = "each with its own offset: distances between them are not as measured"
KNOWN_GESTURE = 0.5  # a constriction this sure says where the mouth is, even with no formants


@dataclass(frozen=True)
class Channel:
    kind: str  # "gap", "level", "flesh" or "parameter"
    name: str
    detail: str  # its direction and unit
    values: np.ndarray
    sd: np.ndarray | None = None  # one SD
    measured: np.ndarray | None = None


@dataclass(frozen=True)
class Sound:
    samples: np.ndarray
    rate: int
    start: float  # s, on the track's clock


@dataclass(frozen=True)
class PlotData:
    name: str
    fields: dict[str, np.ndarray]  # a trajectory's, and maybe those of sensors.Marks
    row_names: Sequence[str] = ()
    labels: Sequence[Label] = ()
    words: Sequence[Label] = ()
    sensors: str = ""  # whose are drawn in its head, and how
    recording: Recording | None = None  # of one channel

    @property
    def span(self) -> tuple[float, float]:
        return float(self.fields["time"][0]), float(self.fields["time"][-1])

    def label_at(self, time: float) -> Label:
        """A blank one if there is none."""
        return next((x for x in self.labels if x.start <= time < x.end), Label(time, time, ""))

    def pose(self, row: int, title: str = "") -> Pose:
        own = {name: x[row : row + 1] for name, x in self.fields.items()}
        shape = np.append(own["shapes"], own.get("additions", ()))
        speaker = Speaker(*own["speaker"][0].tolist()) if "speaker" in own else Speaker()
        velum = float(own["velum"][0]) if "velum" in own else 0.0
        unseen = tuple(name for name, rows in unmeasured_parts(own).items() if rows[0])
        return Pose(shape, speaker, title, bool(is_known(own)[0]), velum, marks_at(own, 0), unseen)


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
    """Of a fit to sensors: for each articulator, the rows in which no sensor sees it."""
    if (flags := fields.get("shape_measured")) is None:
        return {}
    return {part: flags[:, PARAMETERS.index(name)] == 0 for part, name in ARTICULATORS.items()}


def highest_frequency(fields: dict[str, np.ndarray]) -> float:
    """Hz: enough for a spectrogram to hold the three formants."""
    has_evidence = weight_of(fields) > 0
    each = [fields[name][has_evidence, :3] for name in ("observed", "formants") if name in fields]
    known = np.concatenate([[3000], *(x[np.isfinite(x)] for x in each)])
    return float(max(4000, 500 * np.ceil(1.15 * np.percentile(known, 99) / 500)))


def channels(fields: dict[str, np.ndarray]) -> dict[tuple[str, str], Channel]:
    """All that the fields hold, by name and detail."""

    def column(field: str, index: int) -> np.ndarray | None:
        if field not in fields:
            return None
        values = fields[field].reshape(len(fields[field]), -1)[:, index]
        return values if np.isfinite(values).any() else None

    found = [
        Channel("gap", name, "gap (mm)", values)
        for name, values in zip(GAP_NAMES, np.transpose(fields.get("gaps", [])), strict=False)
    ]
    for field, name in LEVELS.items():
        if field in fields:
            found.append(Channel("level", name, "", fields[field]))
    for n, values in enumerate(np.transpose(fields.get("flesh_points", []))):
        name, detail = FLESH_POINTS[n // 2].replace("_", " "), ("forward (mm)", "up (mm)")[n % 2]
        if np.isfinite(values).any():
            found.append(Channel("flesh", name, detail, values, measured=column("measured", n)))
    shapes = np.where(fields.get("shape_measured", 1) == 0, np.nan, fields.get("shapes", []))
    for n, values in enumerate(shapes.T):
        name, detail = PARAMETERS[n].replace("_", " "), f"(+ {RISING[n]})"
        found.append(Channel("parameter", name, detail, values, column("shape_sd", n)))
    found = [x if np.isfinite(x.values).any() else replace(x, detail="not measured") for x in found]
    return {(channel.name, channel.detail): channel for channel in found}
