"""The price of leaving an expected path: the departure and its speed, in the flesh that they move.

The expected path's own speed is free, so a quick vowel is no dearer to reach than a slow one.
"""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from codebook_core.inversion.constants import CostConstants
from codebook_core.inversion.terms.base import System
from codebook_core.inversion.terms.dynamics import Dynamics
from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.parameters import ALL_PARAMETERS
from codebook_core.tract.vowels import speech_like_shapes


@dataclass(frozen=True)
class Departure(Dynamics):
    """pull × ‖M (A − E)‖², and the dynamics of M (A − E)."""

    per_frame: ClassVar[tuple[str, ...]] = ("expected", "pull")
    is_evidence: ClassVar[bool] = False

    expected: np.ndarray  # E, (frames, d)
    pull: np.ndarray | None = None  # (frames,)

    def motion(self, shapes: np.ndarray) -> np.ndarray:
        expected = self.expected if shapes.ndim == 2 else self.expected[:, None]
        return super().motion(shapes - expected)

    def costs(self, shapes: np.ndarray) -> np.ndarray | float:
        if self.pull is None:
            return 0.0
        moved = self.motion(shapes)
        return self.pull * np.einsum("ti,ti->t", moved, moved)

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        departure = shapes - self.expected
        super().add_to(system, departure)
        if self.pull is not None:
            system.add_quadratic(departure, self.metric.T @ self.metric, self.pull)


@cache
def flesh_slopes(dimensions: int) -> np.ndarray:
    """(12, dimensions): the mm that each flesh coordinate moves for a unit of each parameter."""
    shapes = speech_like_shapes(256)
    shapes = np.pad(shapes, ((0, 0), (0, dimensions - shapes.shape[1])))
    moved = (shapes[:, None] + 0.5 * np.eye(dimensions)).reshape(-1, dimensions)
    flesh = shapes_to_flesh_points(moved).reshape(len(shapes), dimensions, -1)
    return (flesh - shapes_to_flesh_points(shapes).reshape(len(shapes), 1, -1)).mean(axis=0).T / 0.5


@cache
def flesh_spreads() -> np.ndarray:
    """(12,): each flesh coordinate's SD over the model's running speech, in mm."""
    return shapes_to_flesh_points(speech_like_shapes(256)).reshape(256, -1).std(axis=0)


def flesh_metric(dimensions: int, constants: CostConstants) -> np.ndarray:
    """M, for which ‖M d‖² is the summed square of what sensors would see, in their own SDs.

    Each parameter also has a small price of its own, or the larynx would be free.
    """
    seen, prices = flesh_slopes(dimensions) / flesh_spreads()[:, None], dict(constants.own_prices)
    own = [prices.get(name, constants.unseen_share) for name in ALL_PARAMETERS[:dimensions]]
    return np.linalg.cholesky(seen.T @ seen + np.diag(own)).T
