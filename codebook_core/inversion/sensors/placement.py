"""How one speaker's sensors lie in the model's head."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from codebook_core.errors import InputError
from codebook_core.tract.parameters import FLESH_POINTS
from codebook_core.tract.speaker import SCALE_LIMITS, Speaker


@dataclass(frozen=True)
class Placement:
    speaker: Speaker
    pitch_degrees: float  # of the model's head on the sensors' axes; above 0, its nose is up
    origin: np.ndarray  # (2,): the outline's origin on the sensors' axes, mm
    glued: np.ndarray  # (3,): the tongue sensors' x on the reference speaker's neutral tongue, mm
    offsets: np.ndarray  # (FLESH_POINTS, 2): from the model's flesh to each sensor, in the head

    @property
    def turn(self) -> np.ndarray:
        """Row vectors in the head, times this, lie along the sensors' axes."""
        angle = np.radians(self.pitch_degrees)
        return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    def trace_to_head(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ self.turn.T

    def to_head(self, sensors: np.ndarray) -> np.ndarray:
        """(..., FLESH_POINTS, 2), as flesh points on the outline's axes."""
        return self.trace_to_head(sensors) - self.offsets

    def to_sensors(self, flesh: np.ndarray) -> np.ndarray:
        return (flesh + self.offsets) @ self.turn + self.origin

    def to_record(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("origin", "glued", "offsets")}
        return asdict(self.speaker) | {"pitch_degrees": self.pitch_degrees} | arrays

    @classmethod
    def from_record(cls, record: Any) -> "Placement":
        shapes = {"origin": (2,), "glued": (3,), "offsets": (len(FLESH_POINTS), 2)}
        try:
            scales = [float(record[name]) for name in ("pharynx", "mouth")]
            pitch = float(record["pitch_degrees"])
            arrays = [np.array(record[name], float).reshape(x) for name, x in shapes.items()]
            in_range = all(SCALE_LIMITS[0] <= x <= SCALE_LIMITS[1] for x in scales)
            if in_range and np.isfinite(pitch) and all(np.isfinite(x).all() for x in arrays):
                return cls(Speaker(*scales), pitch, *arrays)
        except (KeyError, TypeError, ValueError):
            pass
        raise InputError("the file is inconsistent: its sensors' placement is malformed")
