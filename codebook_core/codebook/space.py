"""A model's parameters by name, their range, and the part of it that is allowed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codebook_core.codebook.boundary import boundary_clearance
from codebook_core.errors import OptionError
from codebook_core.kernels import lanes_to_rows, rows_to_lanes
from codebook_core.tract.checks import checked_array
from codebook_core.tract.geometry import lane_clearance
from codebook_core.tract.parameters import LIMIT


@dataclass(frozen=True)
class Space:
    parameters: tuple[str, ...]
    low: np.ndarray  # (dimensions,)
    high: np.ndarray
    is_maeda: bool = False  # his parameters and his acoustics, so that priors and speakers apply
    min_area: float | None = None  # cm², where Maeda's geometry bounds the allowed region
    boundary: np.ndarray | None = None  # a polynomial that stands in for a user's own region

    @property
    def dimensions(self) -> int:
        return len(self.parameters)

    @property
    def centre(self) -> np.ndarray:
        return (self.low + self.high) / 2

    @property
    def radius(self) -> np.ndarray:
        return (self.high - self.low) / 2

    @property
    def volume(self) -> float:
        return float(np.prod(self.high - self.low))

    @cached_property
    def unit(self) -> np.ndarray:
        """A usual movement of each parameter: Maeda's standard deviation, or as much of a range."""
        return np.ones(self.dimensions) if self.is_maeda else self.radius / LIMIT

    def index(self, name: str, argument: str) -> int:
        if name not in self.parameters:
            raise OptionError(
                f"`{argument}` names {name!r}, and the parameters are {', '.join(self.parameters)}"
            )
        return self.parameters.index(name)

    def by_name(self, values: tuple[tuple[str, float], ...], rest: float = 0.0) -> np.ndarray:
        """(dimensions,), with `rest` for each parameter that is not named."""
        return np.array([dict(values).get(name, rest) for name in self.parameters], float)

    def checked(self, shapes: np.ndarray) -> np.ndarray:
        return checked_array("shapes", shapes, (None, self.dimensions), finite=False)

    def lane_clearance(self, blocks: np.ndarray, margin: float = 1.0) -> np.ndarray:
        """(blocks, walls, LANES): above 1 on the allowed side of each wall.

        A margin above 1 moves the walls inward.
        """
        room = np.empty((len(blocks), 0, blocks.shape[2]), np.float32)
        if self.min_area is not None:
            room = lane_clearance(blocks, margin * self.min_area)
        if self.boundary is not None:
            shapes = blocks.swapaxes(1, 2).reshape(-1, self.dimensions)
            own = boundary_clearance(self.boundary, (shapes - self.centre) / self.radius) / margin
            room = np.concatenate([room, rows_to_lanes(own[:, None])], axis=1)
        return room

    def clearance(self, shapes: np.ndarray) -> np.ndarray:
        """(n, walls)."""
        return lanes_to_rows(self.lane_clearance(rows_to_lanes(shapes)), len(shapes))

    def is_allowed(self, shapes: np.ndarray, margin: float = 1.0) -> np.ndarray:
        room = self.lane_clearance(rows_to_lanes(shapes), margin)
        return (room > 1).all(axis=1).ravel()[: len(shapes)]

    def blank_uncovered(self, values: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Set to NaN the rows of shapes that are forbidden, or out of range."""
        low, high = (x.astype(shapes.dtype) for x in (self.low, self.high))
        inside = ((shapes >= low) & (shapes <= high)).all(axis=1)
        values[~(inside & self.is_allowed(shapes))] = np.nan
        return values
