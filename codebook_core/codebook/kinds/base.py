"""What every kind of codebook has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from codebook_core.codebook.model import CheckedModel, ForwardModel, checked_model
from codebook_core.codebook.scales import Scale, scale_of
from codebook_core.codebook.settings import BuildSettings
from codebook_core.codebook.space import Space
from codebook_core.errors import OptionError
from codebook_core.tract.simulation import Simulation


@dataclass(frozen=True, kw_only=True)
class Codebook(ABC):
    method: ClassVar[str]  # the inversion method that searches it

    space: Space
    features: str
    feature_names: tuple[str, ...]
    threshold: float
    # Of a user's model: allowed shapes that no fit saw, their features, and how much is allowed.
    held_shapes: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    held_values: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    allowed_share: float = 1.0

    @abstractmethod
    def predict(self, shapes: np.ndarray) -> np.ndarray:
        """(n, features). NaN for a shape that is forbidden or not covered."""

    @abstractmethod
    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features, and their Jacobian (n, features, parameters)."""

    @abstractmethod
    def columns(self) -> dict[str, np.ndarray]:
        """A table with a row for each cell, point or layer."""

    def covers(self, shapes: np.ndarray) -> np.ndarray:
        return self.space.is_allowed(shapes)

    def cells_and_degree(self) -> tuple[int | None, int | None]:
        return None, None

    def cells_at(self, shapes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The centre and radius of each cell that holds any of the shapes."""
        return []

    def exact_model(self, model: ForwardModel | None = None) -> CheckedModel | None:
        """What it stands in for, over its own range. None for a user's model, unless given."""
        if model is None and not self.is_maeda:
            return None
        exact = checked_model(
            Simulation(self.features) if model is None else model, BuildSettings()
        )
        wanted = (self.parameters, self.features, len(self.feature_names))
        if (exact.space.parameters, exact.features, len(exact.feature_names)) != wanted:
            raise OptionError("`model` has other parameters or features than the codebook")
        own = self.space
        space = Space(own.parameters, own.low, own.high, exact.space.is_maeda, own.min_area)
        return CheckedModel(exact.source, space, self.features, self.feature_names)

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.space.parameters

    @property
    def is_maeda(self) -> bool:
        return self.space.is_maeda

    @property
    def low(self) -> float | np.ndarray:
        """One number for Maeda's model, and one for each parameter of a user's."""
        return float(self.space.low[0]) if self.is_maeda else self.space.low

    @property
    def high(self) -> float | np.ndarray:
        return float(self.space.high[0]) if self.is_maeda else self.space.high

    @property
    def min_area(self) -> float | None:
        return self.space.min_area

    @property
    def scale(self) -> Scale:
        return scale_of(self.features)
