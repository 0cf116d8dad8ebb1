"""The one cost that every method minimises.

    C = Σ_t  k w(t) ρ(o(t) − f(A(t)))  +  ‖A(t) − A(t−1)‖²  +  prior(A(t))

ρ sums squared errors, easing off for outliers. With no prior, it is the paper's Equation 1.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from codebook_core.kernels import kernel
from codebook_core.tract.geometry import clearance

# A soft wall turns the search aside before it meets the forbidden space, so that it can slide.
WALL_MARGIN = 1.15  # times the narrowest allowed width
# Below this k the prior fades with the acoustics, so that paths flatten as they do in the paper.
FULL_PRIOR_K = 0.3


class Mapping(Protocol):
    """f in the cost: shapes (n, dimensions) to features on the scale of the observations."""

    def predict(self, shapes: np.ndarray) -> np.ndarray: ...

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


@dataclass(frozen=True)
class Problem:
    mapping: Mapping
    target: np.ndarray  # (frames, features): o, and 0 where missing
    trust: np.ndarray  # (frames, features): w, times the frame's duration
    k: float
    differences: np.ndarray  # (frames - order, order + 1); of order 0 and all 0 for tokens
    speed: np.ndarray  # (dimensions,): a step costs the square of step / speed
    expected: np.ndarray  # (frames, dimensions): the prior costs pull * (A - expected)²
    pull: np.ndarray
    duration: np.ndarray  # (frames,), in 10 ms frames
    low: np.ndarray  # (dimensions,); equal to high for a parameter that is held
    high: np.ndarray
    outlier: float  # errors beyond this count less than their square (Cauchy's loss)
    min_area: float | None  # None where the shapes are not vocal tracts
    slack: float = 0.0  # so much of each error is forgiven

    @property
    def order(self) -> int:
        return self.differences.shape[1] - 1

    def with_k(self, k: float) -> "Problem":
        fade = min(k, FULL_PRIOR_K) / min(self.k, FULL_PRIOR_K)
        return replace(self, k=k, pull=self.pull * fade)

    def separate(self, frames: np.ndarray) -> "Problem":
        """Those frames as independent tokens. A frame may be named many times."""
        return replace(
            self,
            target=self.target[frames],
            trust=self.trust[frames],
            expected=self.expected[frames],
            pull=self.pull[frames],
            duration=self.duration[frames],
            differences=np.zeros((len(frames), 1)),
        )

    def errors(self, values: np.ndarray, frames: np.ndarray) -> np.ndarray:
        errors = values - self.target[frames]
        return errors - np.clip(errors, -self.slack, self.slack) if self.slack else errors

    def losses(self, errors: np.ndarray) -> np.ndarray:
        return self.outlier**2 * np.log1p((errors / self.outlier) ** 2)

    def frame_costs(self, shapes: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """All but the dynamics, (frames,). Infinite for a forbidden shape."""
        heard = self.heard()
        values = self.mapping.predict(shapes[heard]) if values is None else values[heard]
        costs = self.effort(shapes)
        misfit = np.einsum("tf,tf->t", self.trust[heard], self.losses(self.errors(values, heard)))
        costs[heard] += self.k * misfit
        if self.min_area is not None:
            near, depth = self.wall_depth(shapes)
            costs[near] += self.wall_weight(near) * (depth**2).sum(axis=1)
            costs[near[depth.max(axis=1) >= WALL_MARGIN - 1.0001]] = np.inf
        costs[np.isnan(costs)] = np.inf
        return costs

    def heard(self) -> np.ndarray:
        return np.flatnonzero(self.trust @ np.ones(self.trust.shape[1]))

    def effort(self, shapes: np.ndarray) -> np.ndarray:
        return np.einsum("td,td->t", self.pull, (shapes - self.expected) ** 2)

    def dynamic_terms(self, shapes: np.ndarray) -> np.ndarray:
        """(frames - order, dimensions), whose squares are summed in the cost."""
        rows = len(self.differences)
        terms = [self.differences[:, [i]] * shapes[i : i + rows] for i in range(self.order + 1)]
        return sum(terms[1:], terms[0]) / self.speed

    def total(self, shapes: np.ndarray) -> float:
        return float(self.frame_costs(shapes).sum() + (self.dynamic_terms(shapes) ** 2).sum())

    def wall_depth(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The frames inside the soft wall, and how far in at the tongue and at the lips."""
        assert self.min_area is not None
        room = clearance(shapes, self.min_area)
        near = np.flatnonzero(np.minimum(room[:, 0], room[:, 1]) < WALL_MARGIN)
        return near, np.maximum(WALL_MARGIN - room[near].astype(float), 0)

    def wall_weight(self, frames: np.ndarray) -> np.ndarray:
        return self.duration[frames] + self.k * self.trust[frames].max(axis=1, initial=0)

    def gauss_newton(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Half the gradient (frames, d), and the frames' own blocks of half the Hessian."""
        gradient = self.pull * (shapes - self.expected)
        blocks = np.zeros((*shapes.shape, shapes.shape[1]))
        diagonals(blocks)[:] = self.pull
        heard = self.heard()
        values, slopes = self.mapping.linearise(shapes[heard])
        errors = self.errors(values, heard)
        weights = self.k * self.trust[heard] / (1 + (errors / self.outlier) ** 2)
        if self.slack:
            weights[errors == 0] = 0
        _add_squares(
            heard, errors, slopes.astype(np.float32, copy=False), weights, gradient, blocks
        )
        if self.min_area is not None:
            self._add_walls(shapes, self.min_area, gradient, blocks)
        if self.order:
            pulls = self.dynamic_terms(shapes) / self.speed
            for i in range(self.order + 1):
                gradient[i : i + len(pulls)] += self.differences[:, [i]] * pulls
        return gradient, blocks

    def _add_walls(
        self, shapes: np.ndarray, min_area: float, gradient: np.ndarray, blocks: np.ndarray
    ) -> None:
        near, depth = self.wall_depth(shapes)
        dimensions, step = shapes.shape[1], 0.01
        moved = (shapes[near, None] + step * np.eye(dimensions)).reshape(-1, dimensions)
        deeper = WALL_MARGIN - clearance(moved, min_area).reshape(len(near), dimensions, 2)
        slopes = ((deeper - depth[:, None]) / step).swapaxes(1, 2).astype(np.float32, order="C")
        _add_squares(
            near, depth, slopes, self.wall_weight(near)[:, None] * (depth > 0), gradient, blocks
        )


def diagonals(blocks: np.ndarray) -> np.ndarray:
    """A writable view (frames, d) of the diagonals of blocks (frames, d, d)."""
    return np.einsum("tii->ti", blocks)


@kernel
def _add_squares(
    frames: np.ndarray,
    errors: np.ndarray,
    slopes: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    blocks: np.ndarray,
) -> None:
    dimensions = gradient.shape[1]
    for row, t in enumerate(frames):
        for feature in range(errors.shape[1]):
            if not weights[row, feature] > 0:  # also passes over NaN, where a model has no answer
                continue
            for i in range(dimensions):
                pull = weights[row, feature] * slopes[row, feature, i]
                gradient[t, i] += pull * errors[row, feature]
                for j in range(dimensions):
                    blocks[t, i, j] += pull * slopes[row, feature, j]
