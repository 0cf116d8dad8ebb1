"""A point codebook: shapes with their features, as in the cross-validation paper."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from codebook_core.codebook.model import blank_uncovered
from codebook_core.codebook.settings import BuildSettings
from codebook_core.tract.random_shapes import random_shapes
from codebook_core.tract.simulation import Simulation, in_chunks


@dataclass(frozen=True)
class PointCodebook:
    features: str
    low: float
    high: float
    min_area: float
    threshold: float
    shapes: np.ndarray  # (points, 7)
    values: np.ndarray  # (points, features)

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        """The nearest point's features: a polynomial of degree 0."""
        return blank_uncovered(self.values[self._tree.query(shapes)[1]], shapes, self)

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points have no slope of their own, so it is the simulation's."""
        return self.predict(shapes), Simulation(self.features).linearise(shapes)[1]

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.shapes)


def build_point_codebook(settings: BuildSettings, points: int, *, jobs: int = 1) -> PointCodebook:
    shapes, values = simulate_random_shapes(settings, points, jobs=jobs)
    return PointCodebook(
        settings.features,
        settings.low,
        settings.high,
        settings.min_area,
        settings.reported_threshold,
        shapes,
        values,
    )


def simulate_random_shapes(
    settings: BuildSettings, count: int, *, jobs: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Allowed shapes drawn uniformly from the range, and their features, both float32."""
    rng = np.random.default_rng(settings.seed)
    bounds = {"low": settings.low, "high": settings.high, "min_area": settings.min_area}
    shapes = random_shapes(count, rng, **bounds)[0].astype(np.float32)
    values = in_chunks(Simulation(settings.features).predict, shapes, jobs).astype(np.float32)
    known = np.isfinite(values).all(axis=1)
    return shapes[known], values[known]
