"""What the simulation, a codebook and a network have in common."""

from typing import Protocol

import numpy as np

from codebook_core.bark import hz_to_bark
from codebook_core.tract.geometry import is_allowed


class ForwardModel(Protocol):
    """Maps shapes (n, 7) to features: F1-F3 in Hz, or a liftered cepstrum."""

    @property
    def features(self) -> str:
        """'formants' or 'cepstrum'."""

    @property
    def low(self) -> float: ...

    @property
    def high(self) -> float: ...

    @property
    def min_area(self) -> float: ...

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        """(n, features). NaN for a shape that the model does not cover."""

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features, and their Jacobian (n, features, 7)."""


def to_distance_scale(values: np.ndarray, features: str) -> np.ndarray:
    """The scale on which errors are measured: Bark for formants, and cepstra as they are."""
    return hz_to_bark(values) if features == "formants" else values


def blank_uncovered(values: np.ndarray, shapes: np.ndarray, model: ForwardModel) -> np.ndarray:
    """Set to NaN the rows of shapes that are forbidden, or outside the model's range."""
    inside = ((shapes >= model.low) & (shapes <= model.high)).all(axis=1)
    values[~(inside & is_allowed(shapes, model.min_area))] = np.nan
    return values
