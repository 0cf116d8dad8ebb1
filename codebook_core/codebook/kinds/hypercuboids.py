"""A polynomial codebook: a tree of hypercuboids with one polynomial per feature in each."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from codebook_core.codebook import polynomials
from codebook_core.codebook.kinds.base import Codebook
from codebook_core.codebook.rounding import Rounded
from codebook_core.kernels import LANES, kernel, rows_to_lanes
from codebook_core.tract.simulation import in_chunks


@dataclass(frozen=True, kw_only=True)
class PolynomialCodebook(Codebook):
    method: ClassVar[str] = "refine"

    degree: int
    # The tree, root first. Shapes above a node's cut go to child + 1, and the rest to child.
    node_axis: np.ndarray
    node_cut: np.ndarray  # +inf at a leaf
    node_child: np.ndarray  # a leaf is its own child
    node_cell: np.ndarray  # -1 for a branch, or a leaf that was rejected
    # The cells. Polynomials take (shape - centre) / radius.
    centres: np.ndarray  # (cells, parameters)
    radii: np.ndarray  # (cells, parameters)
    coefficients: np.ndarray  # (cells, features, monomials), float32
    worst_error: np.ndarray  # (cells,): the acoustic test's value on the cell's own samples
    # The coefficients as a file holds them. Format 1 has them only in full.
    rounded: Rounded | None = None

    def locate(self, shapes: np.ndarray) -> np.ndarray:
        """Each shape's cell, or -1 if it is forbidden, out of range or in no cell."""
        return self._locate(rows_to_lanes(self.space.checked(shapes))).ravel()[: len(shapes)]

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        return in_chunks(self._predict, self.space.checked(shapes))

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks = rows_to_lanes(self.space.checked(shapes))
        where = (blocks, self._locate(blocks), self._boxes)
        values = polynomials.evaluate(*where, self.coefficients, self.degree)
        slopes = polynomials.evaluate(*where, self._slopes, max(self.degree - 1, 0))
        slopes = slopes.reshape(len(values), values.shape[1], self.space.dimensions)
        return values[: len(shapes)], slopes[: len(shapes)]

    def columns(self) -> dict[str, np.ndarray]:
        sides = {"centre": self.centres, "radius": self.radii}
        return {
            f"{name}_{side}": values[:, axis]
            for axis, name in enumerate(self.parameters)
            for side, values in sides.items()
        } | {"worst_error": self.worst_error}

    def covers(self, shapes: np.ndarray) -> np.ndarray:
        return self.locate(shapes) >= 0

    def cells_and_degree(self) -> tuple[int, int]:
        return len(self.centres), self.degree

    def cells_at(self, shapes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(self.centres[i], self.radii[i]) for i in np.unique(self.locate(shapes)) if i >= 0]

    def _predict(self, shapes: np.ndarray) -> np.ndarray:
        blocks = rows_to_lanes(shapes)
        where = (blocks, self._locate(blocks), self._boxes)
        return polynomials.evaluate(*where, self.coefficients, self.degree)[: len(shapes)]

    def _locate(self, blocks: np.ndarray) -> np.ndarray:
        room = self.space.lane_clearance(blocks)
        tree = (self.node_axis, self.node_cut, self.node_child, self.node_cell)
        return _descend(blocks, room, *self._range, *tree)

    @cached_property
    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        return self.space.low.astype(np.float32), self.space.high.astype(np.float32)

    @cached_property
    def _boxes(self) -> np.ndarray:
        return np.stack([self.centres, 1 / self.radii], axis=1).astype(np.float32)

    @cached_property
    def _slopes(self) -> np.ndarray:
        slopes = polynomials.differentiate(self.coefficients, self.degree, self.space.dimensions)
        slopes = slopes * self._boxes[:, None, 1, :, None]
        return np.ascontiguousarray(slopes.reshape(len(slopes), -1, slopes.shape[-1]))


@kernel
def _descend(
    blocks: np.ndarray,
    room: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    axis: np.ndarray,
    cut: np.ndarray,
    child: np.ndarray,
    cell: np.ndarray,
) -> np.ndarray:
    cells = np.empty((len(blocks), LANES), np.int32)
    nodes = np.empty(LANES, np.uint32)
    for block in range(len(blocks)):
        shapes, found = blocks[block], cells[block]
        nodes[:] = 0
        moved = True
        while moved:  # all lanes go down together, so that their memory reads overlap
            moved = False
            for lane in range(LANES):
                node = nodes[lane]
                nodes[lane] = child[node] + np.uint32(shapes[axis[node], lane] > cut[node])
                moved |= nodes[lane] != node
        for lane in range(LANES):
            found[lane] = cell[nodes[lane]]
        for wall in range(room.shape[1]):
            for lane in range(LANES):
                found[lane] = found[lane] if room[block, wall, lane] > 1 else -1
        for i in range(len(low)):
            least, most = low[i], high[i]
            for lane in range(LANES):
                inside = (shapes[i, lane] >= least) & (shapes[i, lane] <= most)
                found[lane] = found[lane] if inside else -1
    return cells
