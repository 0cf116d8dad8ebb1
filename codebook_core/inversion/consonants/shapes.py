"""What each gesture asks of the mouth. These are textbook shapes, and none is fitted to sensors."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from codebook_core.inversion.terms.departure import flesh_slopes, flesh_spreads
from codebook_core.tract.parameters import ADDITIONS, ALL_PARAMETERS, FLESH_POINTS

STOP, FRICATIVE, APPROXIMANT = -1.2, 1.3, 2.5  # mm across the airway; a stop presses
COORDINATES = tuple(f"{point}_{axis}" for point in FLESH_POINTS for axis in "xy")
RIDGE = 0.05  # keeps a posture from moving parameters far for little effect
TIP, BODY = ("tip_height", "tip_advance", "tip_curl"), ("body_height",)


@dataclass(frozen=True)
class Gesture:
    place: str | None  # of its constriction, if it must make one
    gap: float = STOP
    uses: tuple[str, ...] = ()  # the additions that it frees
    # What it adds to the vowels round it: mm of a flesh point, or units of an addition.
    posture: dict[str, float] = field(default_factory=dict)

    @property
    def is_stop(self) -> bool:
        return self.place is not None and self.gap < 0


_LIPS = {"lower_lip_y": 6.0, "jaw_y": 1.0}
_DENTAL = {"tongue_tip_x": 8.0, "tongue_body_x": 7.0, "tongue_dorsum_x": 6.0, "tongue_body_y": -6.0}
# The jaw is highest for sibilants, whose jet must strike the teeth. The lower lip rides on it.
_ALVEOLAR = {"tongue_tip_y": 6.0, "jaw_y": 1.5, "lower_lip_y": 1.5}
_GROOVED = {"tongue_body_y": -6.0, "tongue_dorsum_y": -6.0, "jaw_y": 2.0, "lower_lip_y": 2.0}
_DOMED = {"tongue_tip_y": 8.0, "tongue_body_y": 4.0, "jaw_y": 3.0, "lower_lip_y": 3.0}
_ROUNDED = {"upper_lip_x": 3.5, "lower_lip_x": 3.5}
_CURLED = {"tongue_tip_x": -4.0, "tongue_tip_y": 6.0, "jaw_y": 1.0, "tip_curl": 2.5}
_PALATAL = {"tongue_body_y": 8.0, "tongue_dorsum_y": 6.0, "tongue_dorsum_x": 4.0, "jaw_y": 1.0}
_VELAR = {"tongue_dorsum_y": 14.0, "tongue_body_y": 8.0}
_UVULAR = {"tongue_dorsum_y": 6.0} | dict.fromkeys(COORDINATES[0:6:2], -6.0)
_RETRACTED = {"tongue_tip_x": -4.0, "tongue_body_x": -4.0, "upper_lip_x": 1.5, "lower_lip_x": 1.5}

GESTURE_SHAPES = {
    "labial_stop": Gesture("labial", STOP, (), _LIPS),
    "labial_fricative": Gesture("labial", FRICATIVE, (), _LIPS),
    "labial_glide": Gesture(None, posture=_ROUNDED | {"lower_lip_y": 3.0}),
    "labiodental_fricative": Gesture(
        "labiodental", 0.9, ("lip_tuck",), {"lower_lip_y": 7.5, "jaw_y": 1.4, "lip_tuck": 1.0}
    ),
    "dental_stop": Gesture("dental", STOP, TIP, _DENTAL | _ALVEOLAR | {"tip_advance": 1.5}),
    "dental_fricative": Gesture("dental", FRICATIVE, TIP, _DENTAL | {"tip_advance": 2.0}),
    "alveolar_stop": Gesture("alveolar", STOP, TIP, _ALVEOLAR),
    "alveolar_fricative": Gesture("alveolar", FRICATIVE, TIP, _GROOVED),
    # The model has no sides, so a narrow midline stands for the channels round the contact.
    "lateral": Gesture("alveolar", APPROXIMANT, TIP, {"tongue_tip_y": 6.0, "tongue_body_y": -2.0}),
    "postalveolar_stop": Gesture("postalveolar", STOP, TIP, _DOMED | _ROUNDED),
    "postalveolar_fricative": Gesture("postalveolar", FRICATIVE, TIP, _DOMED | _ROUNDED),
    "retroflex_stop": Gesture("retroflex", STOP, TIP, _CURLED),
    "retroflex_fricative": Gesture("retroflex", FRICATIVE, TIP, _CURLED),
    "rhotic": Gesture(None, posture=_RETRACTED),
    "palatal_stop": Gesture("palatal", STOP, BODY, _PALATAL),
    "palatal_fricative": Gesture("palatal", FRICATIVE, BODY, _PALATAL),
    "palatal_glide": Gesture(None, posture={"tongue_body_y": 4.0}),
    "velar_stop": Gesture("velar", STOP, BODY, _VELAR),
    "velar_fricative": Gesture("velar", FRICATIVE, BODY, _VELAR),
    "velar_glide": Gesture(None, posture={"tongue_dorsum_y": 8.0}),
    "uvular_stop": Gesture("uvular", STOP, BODY, _UVULAR),
    "uvular_fricative": Gesture("uvular", FRICATIVE, BODY, _UVULAR),
    "pharyngeal_fricative": Gesture("pharyngeal", APPROXIMANT, (), {"jaw_y": -2.0}),
}


def movable(name: str) -> np.ndarray:
    """Which of ALL_PARAMETERS a gesture may move."""
    return np.array([x not in ADDITIONS or x in GESTURE_SHAPES[name].uses for x in ALL_PARAMETERS])


@cache
def posture(name: str) -> np.ndarray:
    """The least change of ALL_PARAMETERS that moves the flesh so, and no other flesh."""
    wanted, spreads = GESTURE_SHAPES[name].posture, flesh_spreads()
    given = np.array([wanted.get(x, 0.0) for x in ALL_PARAMETERS])
    slopes = flesh_slopes(len(ALL_PARAMETERS)) / spreads[:, None]
    left = np.array([wanted.get(x, 0.0) for x in COORDINATES]) / spreads - slopes @ given
    # Only curling and advancing that were asked for: they change the place of contact.
    slopes = slopes * movable(name) * [x not in TIP[1:] for x in ALL_PARAMETERS]
    normal = slopes.T @ slopes + RIDGE * np.eye(len(given))
    return given + np.linalg.solve(normal, slopes.T @ left)
