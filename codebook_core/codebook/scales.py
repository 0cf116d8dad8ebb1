"""The scale on which errors in each kind of features are measured."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from codebook_core.bark import bark_per_hz, bark_to_hz, hz_to_bark

Curve = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Scale:
    units: str  # of the features
    error_units: str
    forward: Curve = np.asarray  # from the features' units to the errors'
    backward: Curve = np.asarray
    slope: Curve = np.ones_like  # of `forward`
    size_power: int = 0  # the features are divided by a speaker's size to this power


SCALES = {
    "formants": Scale("Hz", "Bark", hz_to_bark, bark_to_hz, bark_per_hz, size_power=1),
    "cepstrum": Scale("cepstral", "cepstral"),
}
OWN_UNITS = "the model's own"


def scale_of(features: str) -> Scale:
    return SCALES.get(features) or Scale(OWN_UNITS, OWN_UNITS)
