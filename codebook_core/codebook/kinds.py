"""The kinds of codebook: the first paper's polynomials, and the second's points and networks."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from codebook_core.codebook import polynomials
from codebook_core.codebook.model import CheckedModel, ForwardModel, Space, checked_model
from codebook_core.codebook.polynomials import Rounded
from codebook_core.codebook.settings import BuildSettings
from codebook_core.errors import missing_extra
from codebook_core.kernels import LANES, kernel, rows_to_blocks
from codebook_core.tract.scales import Scale, scale_of
from codebook_core.tract.simulation import Simulation, in_chunks
from codebook_core.workers import Workers

HIDDEN_LAYERS = ((4,), (16,), (48, 48))

Layers = tuple[tuple[np.ndarray, np.ndarray], ...]  # weights (inputs, outputs) and biases


@dataclass(frozen=True, kw_only=True)
class Codebook(ABC):
    """A fast approximation of a forward model, with the range and features that it covers."""

    method: ClassVar[str]  # the inversion method that searches it

    space: Space
    features: str
    feature_names: tuple[str, ...]
    threshold: float
    # To score a user's model in its absence: held-out shapes, their features, and the share of the
    # range that is allowed.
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
        """(n,): whether it has an answer for each shape."""
        return self.space.is_allowed(shapes)

    def cells_and_degree(self) -> tuple[int | None, int | None]:
        """Its number of cells or points, and their degree. Networks have neither."""
        return None, None

    def cells_at(self, shapes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The centre and radius of each cell that holds any of the shapes."""
        return []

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


@dataclass(frozen=True, kw_only=True)
class PolynomialCodebook(Codebook):
    """A binary tree of cells, each with one polynomial for each feature."""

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
        return self._locate(rows_to_blocks(self.space.checked(shapes))).ravel()[: len(shapes)]

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        return in_chunks(self._predict, self.space.checked(shapes))

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks = rows_to_blocks(self.space.checked(shapes))
        where = (blocks, self._locate(blocks), self._boxes)
        values = polynomials.evaluate(*where, self.coefficients, self.degree)
        jacobian = polynomials.evaluate(*where, self._jacobian_table, max(self.degree - 1, 0))
        jacobian = jacobian.reshape(len(values), values.shape[1], self.space.dimensions)
        return values[: len(shapes)], jacobian[: len(shapes)]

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
        blocks = rows_to_blocks(shapes)
        where = (blocks, self._locate(blocks), self._boxes)
        return polynomials.evaluate(*where, self.coefficients, self.degree)[: len(shapes)]

    def _locate(self, blocks: np.ndarray) -> np.ndarray:
        room = self.space.block_clearance(blocks)
        tree = (self.node_axis, self.node_cut, self.node_child, self.node_cell)
        low, high = (x.astype(np.float32) for x in (self.space.low, self.space.high))
        return _descend_tree(blocks, room, low, high, *tree)

    @cached_property
    def _boxes(self) -> np.ndarray:
        return np.stack([self.centres, 1 / self.radii], axis=1).astype(np.float32)

    @cached_property
    def _jacobian_table(self) -> np.ndarray:
        jacobian = polynomials.differentiate(self.coefficients, self.degree, self.space.dimensions)
        jacobian = jacobian * self._boxes[:, None, 1, :, None]
        return np.ascontiguousarray(jacobian.reshape(len(jacobian), -1, jacobian.shape[-1]))


@kernel
def _descend_tree(
    blocks: np.ndarray,
    room: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    axis: np.ndarray,
    cut: np.ndarray,
    child: np.ndarray,
    cell: np.ndarray,
) -> np.ndarray:
    """(blocks, LANES): each shape's cell, or -1. `room` is from Space.block_clearance."""
    cells = np.empty((len(blocks), LANES), np.int32)
    nodes = np.empty(LANES, np.uint32)
    for block in range(len(blocks)):
        shapes, found = blocks[block], cells[block]
        for lane in range(LANES):
            nodes[lane] = 0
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


@dataclass(frozen=True, kw_only=True)
class PointCodebook(Codebook):
    """Random shapes with their features, which dynamic programming searches."""

    method: ClassVar[str] = "dp"

    shapes: np.ndarray  # (points, parameters)
    values: np.ndarray  # (points, features)

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        """The nearest point's features: a polynomial of degree 0."""
        shapes = self.space.checked(shapes)
        return self.space.blank_uncovered(self.values[self._nearest(shapes, 1)], shapes)

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The Jacobian is the simulation's or, for a user's model, that of the points nearby."""
        values, shapes = self.predict(shapes), np.nan_to_num(shapes)
        if self.is_maeda:
            return values, Simulation(self.features).linearise(shapes)[1]
        return values, in_chunks(self._jacobian_nearby, shapes)

    def columns(self) -> dict[str, np.ndarray]:
        names = self.parameters + self.feature_names
        return dict(zip(names, np.hstack([self.shapes, self.values]).T, strict=True))

    def cells_and_degree(self) -> tuple[int, int]:
        return len(self.shapes), 0

    def _jacobian_nearby(self, shapes: np.ndarray) -> np.ndarray:
        count = min(4 * self.space.dimensions + 4, len(self.shapes))
        near = self._nearest(shapes, count).reshape(len(shapes), count)
        x, y = (a[near] - a[near].mean(axis=1, keepdims=True) for a in (self.shapes, self.values))
        jacobian = (np.linalg.pinv(x / self.space.unit) @ y).swapaxes(1, 2) / self.space.unit
        return np.ascontiguousarray(jacobian)

    def _nearest(self, shapes: np.ndarray, count: int) -> np.ndarray:
        return self._tree.query(np.nan_to_num(shapes / self.space.unit), count)[1]

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.shapes / self.space.unit)


def build_point_codebook(
    settings: BuildSettings, points: int, model: ForwardModel | None = None, jobs: int = 1
) -> PointCodebook:
    """Draw random allowed shapes, and store each with its features."""
    checked = checked_model(model, settings)
    shapes, values, _ = checked.simulate(points, settings.seed, jobs)
    return PointCodebook(shapes=shapes, values=values, **checked.codebook_fields(settings))


@dataclass(frozen=True, kw_only=True)
class NetworkCodebook(Codebook):
    """Networks of rising size, from a shape to its features on the errors' scale, such as Bark.

    The largest gives the predictions. The smaller ones only lead a search toward its minimum.
    """

    method: ClassVar[str] = "mlp"

    networks: tuple[Layers, ...]

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        return in_chunks(
            lambda chunk: self._forward(chunk, jacobian=False)[:, 0], self.space.checked(shapes)
        )

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        both = in_chunks(partial(self._forward, jacobian=True), self.space.checked(shapes))
        return both[:, 0], np.ascontiguousarray(both[:, 1:].swapaxes(1, 2))

    def columns(self) -> dict[str, np.ndarray]:
        rows = [
            (network, layer, *weights.shape)
            for network, layers in enumerate(self.networks)
            for layer, (weights, _) in enumerate(layers)
        ]
        return dict(zip(("network", "layer", "inputs", "outputs"), np.array(rows).T, strict=True))

    def _forward(self, shapes: np.ndarray, *, jacobian: bool) -> np.ndarray:
        """(n, rows, features): the values, then any derivatives along each parameter."""
        dimensions = self.space.dimensions
        directions = np.eye(dimensions if jacobian else 0, dimensions)
        signal = np.empty((len(shapes), 1 + len(directions), dimensions), np.float32)
        signal[:, 0], signal[:, 1:] = shapes, directions
        for depth, (weights, biases) in enumerate(self.networks[-1]):
            if depth:
                signal[:, 0] = np.tanh(signal[:, 0])
                signal[:, 1:] *= 1 - signal[:, :1] ** 2
            signal = (signal.reshape(-1, len(weights)) @ weights).reshape(
                *signal.shape[:2], len(biases)
            )
            signal[:, 0] += biases
        signal[:, 0] = self.scale.backward(signal[:, 0])
        signal[:, 1:] /= self.scale.derivative(signal[:, :1])
        return self.space.blank_uncovered(signal, shapes)


def build_network_codebook(
    settings: BuildSettings, model: ForwardModel | None, workers: Workers
) -> NetworkCodebook:
    """Train one network of each size in HIDDEN_LAYERS on random allowed shapes."""
    try:
        import sklearn  # noqa: F401
    except ImportError:
        raise missing_extra("training networks", "mlp") from None
    checked = checked_model(model, settings)
    slowest_first = workers.map(partial(_train, settings, checked), HIDDEN_LAYERS[::-1])
    return NetworkCodebook(networks=tuple(slowest_first[::-1]), **checked.codebook_fields(settings))


def _train(settings: BuildSettings, model: CheckedModel, hidden: tuple[int, ...]) -> Layers:
    from sklearn.neural_network import MLPRegressor

    shapes, values, _ = model.simulate(settings.building.training_shapes, settings.seed)
    values = scale_of(model.features).forward(values)
    # The schedule suits values of about a Bark's size, and a user's may have any.
    size = np.float32(1) if model.space.is_maeda else values.std(axis=0) + np.float32(1e-30)
    centre, sd, mean = shapes.mean(axis=0), shapes.std(axis=0), values.mean(axis=0)
    network = MLPRegressor(
        hidden_layer_sizes=hidden,
        activation="tanh",
        alpha=0,
        batch_size=256,
        tol=0,
        warm_start=True,
    )
    schedule = zip(settings.building.network_rates, settings.building.network_epochs, strict=True)
    for stage, (rate, epochs) in enumerate(schedule):
        network.set_params(learning_rate_init=rate, max_iter=epochs, n_iter_no_change=epochs)
        network.set_params(random_state=(settings.seed + stage) % 2**32)
        with warnings.catch_warnings(record=True) as caught:  # a fixed schedule never "converges"
            warnings.simplefilter("always")
            network.fit((shapes - centre) / sd, (values - mean) / size)
        if any("interrupted" in str(warning.message) for warning in caught):
            raise KeyboardInterrupt  # scikit-learn swallows Ctrl-C, and returns half trained
    weights, biases = list(network.coefs_), list(network.intercepts_)
    # Fold the scaling into the outer layers, so that the file needs nothing else.
    weights[0] = weights[0] / sd[:, None]
    biases[0] = biases[0] - centre @ weights[0]
    weights[-1], biases[-1] = weights[-1] * size, biases[-1] * size + mean
    return tuple(zip(weights, biases, strict=True))


KINDS = {kind.method: kind for kind in (PolynomialCodebook, PointCodebook, NetworkCodebook)}
