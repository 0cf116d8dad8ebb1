"""A point codebook: shapes with their features, as in the cross-validation paper."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from codebook_core.codebook.kinds.base import Codebook
from codebook_core.codebook.model import ForwardModel, checked_model
from codebook_core.codebook.settings import MAX_POINTS, BuildSettings
from codebook_core.errors import OptionError
from codebook_core.tract.checks import check_count
from codebook_core.tract.simulation import Simulation, in_chunks


@dataclass(frozen=True, kw_only=True)
class PointCodebook(Codebook):
    method: ClassVar[str] = "dp"

    shapes: np.ndarray  # (points, parameters)
    values: np.ndarray  # (points, features)

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        """The nearest point's features: a polynomial of degree 0."""
        shapes = self.space.checked(shapes)
        return self.space.blank_uncovered(self.values[self._nearest(shapes, 1)], shapes)

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points have no slope, so it is the simulation's, or a plane's through those nearby."""
        values, shapes = self.predict(shapes), np.nan_to_num(shapes)
        if self.is_maeda:
            return values, Simulation(self.features).linearise(shapes)[1]
        return values, in_chunks(self._slopes_nearby, shapes)

    def columns(self) -> dict[str, np.ndarray]:
        names = self.parameters + self.feature_names
        return dict(zip(names, np.hstack([self.shapes, self.values]).T, strict=True))

    def cells_and_degree(self) -> tuple[int, int]:
        return len(self.shapes), 0

    def _slopes_nearby(self, shapes: np.ndarray) -> np.ndarray:
        count = min(4 * self.space.dimensions + 4, len(self.shapes))
        near = self._nearest(shapes, count).reshape(len(shapes), count)
        x, y = (a[near] - a[near].mean(axis=1, keepdims=True) for a in (self.shapes, self.values))
        slopes = (np.linalg.pinv(x / self.space.unit) @ y).swapaxes(1, 2) / self.space.unit
        return np.ascontiguousarray(slopes)

    def _nearest(self, shapes: np.ndarray, count: int) -> np.ndarray:
        return self._tree.query(np.nan_to_num(shapes / self.space.unit), count)[1]

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.shapes / self.space.unit)


def build_point_codebook(
    settings: BuildSettings, points: int, model: ForwardModel | None = None, *, jobs: int = 1
) -> PointCodebook:
    check_count("points", points)
    if points > MAX_POINTS:
        raise OptionError(f"`points` {points:,} is over the limit of {MAX_POINTS:,}")
    checked = checked_model(model, settings)
    shapes, values, _ = checked.simulate(points, settings.seed, jobs)
    return PointCodebook(
        shapes=shapes,
        values=values,
        threshold=settings.reported_threshold,
        **checked.codebook_fields(settings),
    )
