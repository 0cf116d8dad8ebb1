"""The usual layout of sensors in a mouth, and the placement of the model's head among them."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from codebook_core.errors import InputError
from codebook_core.tract.parameters import FLESH_POINTS
from codebook_core.tract.speaker import SCALE_LIMITS, Speaker

if TYPE_CHECKING:
    from codebook_core.tract.flesh import FleshModel


# A textbook's mouth, in mm from the upper incisors, as forward + up × i. In FLESH_POINTS's order.
MOUTH = np.array([-12 - 5j, -28 + 2j, -42 + 2j, 10 + 6j, 8 - 20j, -3 - 22j])
MOST_TILT = np.radians(60)
MOST_MISFIT = 0.25  # the share of the layout's variance that is unlike a mouth's


@dataclass(frozen=True)
class Placement:
    """The mapping between the model's head and one speaker's sensors."""

    speaker: Speaker
    pitch_degrees: float  # of the model's head on the sensors' axes; above 0, its nose is up
    origin: np.ndarray  # (2,): the outline's origin on the sensors' axes, mm
    glued: np.ndarray  # (3,): the tongue sensors' x on the reference speaker's neutral tongue, mm
    offsets: np.ndarray  # (FLESH_POINTS, 2): from the model's flesh to each sensor, in the head

    @property
    def turn(self) -> np.ndarray:
        """The rotation matrix: a row vector in the head, times this, is on the sensors' axes."""
        angle = np.radians(self.pitch_degrees)
        return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    @property
    def flesh_model(self) -> "FleshModel":
        """The model from shapes to the flesh at which these sensors are glued."""
        from codebook_core.tract.flesh import FleshModel  # loads numba

        return FleshModel(self.speaker, self.glued)

    def sensors_of(self, shapes: np.ndarray) -> np.ndarray:
        """Return where these shapes would put the sensors, (n, FLESH_POINTS, 2)."""
        return self.to_sensors(self.flesh_model.predict(shapes).reshape(len(shapes), 6, 2))

    def trace_to_head(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ self.turn.T

    def to_head(self, sensors: np.ndarray) -> np.ndarray:
        """Turn sensors, (..., FLESH_POINTS, 2), into flesh points on the outline's axes."""
        return self.trace_to_head(sensors) - self.offsets

    def to_sensors(self, flesh: np.ndarray) -> np.ndarray:
        return (flesh + self.offsets) @ self.turn + self.origin

    def to_settings(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("origin", "glued", "offsets")}
        return asdict(self.speaker) | {"pitch_degrees": self.pitch_degrees} | arrays

    @classmethod
    def from_settings(cls, stored: Any) -> "Placement":
        shapes = {"origin": (2,), "glued": (3,), "offsets": (len(FLESH_POINTS), 2)}
        try:
            scales = [float(stored[name]) for name in ("pharynx", "mouth")]
            pitch = float(stored["pitch_degrees"])
            arrays = [np.array(stored[name], float).reshape(x) for name, x in shapes.items()]
            in_range = all(SCALE_LIMITS[0] <= x <= SCALE_LIMITS[1] for x in scales)
            if in_range and np.isfinite(pitch) and all(np.isfinite(x).all() for x in arrays):
                return cls(Speaker(*scales), pitch, *arrays)
        except (KeyError, TypeError, ValueError):
            pass
        raise InputError("the file is inconsistent: its sensors' placement is malformed")


def as_complex(points: np.ndarray) -> np.ndarray:
    """Write (..., 2) as forward + up × i, so that one product both rotates and scales."""
    return points @ [1, 1j]


def medians(points: np.ndarray) -> np.ndarray:
    """Return the medians over the first axis, and NaN where nothing was measured."""
    return np.ma.median(np.ma.masked_invalid(points), axis=0).filled(np.nan)


def likeness(layout: np.ndarray, model: np.ndarray = MOUTH) -> tuple[complex, float]:
    """Fit `model` to a `layout` of (sensors, 2) by rotation and scaling.

    Returns the complex factor that does so, and the share of the layout's variance that is left.
    """
    ours = as_complex(layout)
    known = np.isfinite(ours + model)
    if known.sum() < 2 or not np.ptp(layout[known], axis=0).any():
        return 1, np.inf
    ours, model = (x[known] - x[known].mean() for x in (ours, model))
    turn = np.vdot(model, ours) / np.vdot(model, model)
    return complex(turn), float((abs(ours - turn * model) ** 2).sum() / (abs(ours) ** 2).sum())


def check_layout(points: np.ndarray) -> None:
    """Refuse sensors that could not be in a mouth, as when two are swapped."""
    layout = medians(points)
    seen = np.isfinite(layout).all(axis=1)
    if seen.sum() < 2 or not seen[:3].any():
        raise InputError("at least two sensors are needed, with x and y, and one on the tongue")
    turn, misfit = likeness(layout)
    is_mouth = misfit <= MOST_MISFIT and abs(np.angle(turn)) <= MOST_TILT and 0.1 < abs(turn) < 3
    # The way from each sensor to each other must be within a right angle of the way in a mouth.
    upright = as_complex(layout) / turn
    first, second = np.triu_indices(len(MOUTH), 1)
    along = ((upright[first] - upright[second]) * np.conj(MOUTH[first] - MOUTH[second])).real
    if not is_mouth or (along <= 0).any():
        where = ", ".join(
            f"{name} ({x:.0f}, {y:.0f})"
            for name, (x, y) in zip(FLESH_POINTS, layout, strict=True)
            if np.isfinite(x + y)
        )
        worst = np.nanargmin(along)
        pair = f"{FLESH_POINTS[first[worst]]} and {FLESH_POINTS[second[worst]]}"
        hint = f" (are {pair} swapped?)" if along[worst] <= 0 else ""
        raise InputError(f"its sensors do not lie as in a mouth{hint}, so check `sensor`: {where}")
