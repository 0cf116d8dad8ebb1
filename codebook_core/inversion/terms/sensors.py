"""Sensors: each flesh point's squared distance from where it was measured, easing for outliers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from codebook_core.inversion.sensors.placement import Placement
from codebook_core.inversion.terms.sound import Sound
from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.parameters import ALL_PARAMETERS
from codebook_core.tract.simulation import CHUNK

STEP = 0.05  # of a parameter
# The tongue's parameters move no lip, and the lips' no tongue, so one trial serves one of each.
TRIALS = (
    ("jaw", "jaw"),
    ("dorsum_position", "lip_height"),
    ("dorsum_shape", "lip_protrusion"),
    ("apex", "lip_tuck"),
    *((name, "") for name in ("tip_height", "tip_advance", "tip_curl", "body_height")),
)
TONGUE, REST_OF_MOUTH = slice(6), slice(6, 12)


@dataclass(frozen=True)
class Flesh:
    """Shapes (n, 7 or 12) to this speaker's flesh points in the head, (n, 12) in mm."""

    placement: Placement

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        own = self.placement
        return shapes_to_flesh_points(shapes, own.speaker, own.glued).reshape(len(shapes), 12)

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, slopes = self.predict(shapes), np.zeros((len(shapes), 12, shapes.shape[1]))
        present = ALL_PARAMETERS[: shapes.shape[1]]
        for names in TRIALS:
            if names[0] not in present:
                continue
            change = self.predict(shapes + STEP * np.isin(present, names)) - values
            for name, part in zip(names, (TONGUE, REST_OF_MOUTH), strict=True):
                if name in present:
                    slopes[:, part, present.index(name)] = change[:, part] / STEP
        return values, slopes


@dataclass(frozen=True)
class Sensors(Sound):
    """It has the form of the sound's term, but its weight is its own, and not k."""

    def with_k(self, k: float) -> Self:
        return self


def sensors_of(shapes: np.ndarray, placement: Placement) -> np.ndarray:
    """(n, FLESH_POINTS, 2): where these shapes would put the speaker's sensors."""
    chunks = np.array_split(shapes, len(shapes) // CHUNK + 1)
    flesh = np.vstack([Flesh(placement).predict(chunk) for chunk in chunks])
    return placement.to_sensors(flesh.reshape(len(shapes), 6, 2))


def make_sensors(
    points: np.ndarray,
    placement: Placement,
    duration: np.ndarray,
    error_mm: float,
    outlier_mm: float = np.inf,
) -> Sensors:
    """points: (frames, FLESH_POINTS, 2) on the sensors' own axes, NaN where missing."""
    target = placement.to_head(points).reshape(len(points), 12)
    trust = np.isfinite(target) * duration[:, None] / error_mm**2
    return Sensors(Flesh(placement), np.nan_to_num(target), trust, outlier=outlier_mm)
