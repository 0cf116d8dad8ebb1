"""A hierarchy of networks of rising size, each a smooth stand-in for the simulation."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from codebook_core.codebook.kinds.base import Codebook
from codebook_core.codebook.model import CheckedModel, ForwardModel, checked_model
from codebook_core.codebook.scales import scale_of
from codebook_core.codebook.settings import BuildSettings
from codebook_core.errors import missing_extra
from codebook_core.tract.simulation import in_chunks
from codebook_core.workers import Workers

HIDDEN_LAYERS = ((4,), (16,), (48, 48))

Layers = tuple[tuple[np.ndarray, np.ndarray], ...]  # weights (inputs, outputs) and biases


@dataclass(frozen=True, kw_only=True)
class NetworkCodebook(Codebook):
    """Each network takes a shape through tanh layers to the errors' scale. The last answers."""

    method: ClassVar[str] = "mlp"

    networks: tuple[Layers, ...]

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        return in_chunks(
            lambda chunk: self._forward(chunk, slopes=False)[:, 0], self.space.checked(shapes)
        )

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        both = in_chunks(partial(self._forward, slopes=True), self.space.checked(shapes))
        return both[:, 0], np.ascontiguousarray(both[:, 1:].swapaxes(1, 2))

    def columns(self) -> dict[str, np.ndarray]:
        rows = [
            (network, layer, *weights.shape)
            for network, layers in enumerate(self.networks)
            for layer, (weights, _) in enumerate(layers)
        ]
        return dict(zip(("network", "layer", "inputs", "outputs"), np.array(rows).T, strict=True))

    def _forward(self, shapes: np.ndarray, *, slopes: bool) -> np.ndarray:
        """(n, rows, features): the values, then any slopes along each parameter."""
        dimensions = self.space.dimensions
        directions = np.eye(dimensions if slopes else 0, dimensions)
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
        signal[:, 1:] /= self.scale.slope(signal[:, :1])
        return self.space.blank_uncovered(signal, shapes)


def build_network_codebook(
    settings: BuildSettings, model: ForwardModel | None = None, *, workers: Workers | None = None
) -> NetworkCodebook:
    try:
        import sklearn  # noqa: F401
    except ImportError:
        raise missing_extra("training networks", "mlp") from None
    checked = checked_model(model, settings)
    networks = (workers or Workers()).map(partial(_train, settings, checked), HIDDEN_LAYERS[::-1])
    return NetworkCodebook(
        networks=tuple(reversed(networks)),  # the slowest was started first
        threshold=settings.reported_threshold,
        **checked.codebook_fields(settings),
    )


def _train(settings: BuildSettings, model: CheckedModel, hidden: tuple[int, ...]) -> Layers:
    from sklearn.neural_network import MLPRegressor

    shapes, values, _ = model.simulate(settings.building.training_shapes, settings.seed)
    values = scale_of(model.features).forward(values)
    # The schedule suits values of about a Bark's size, and a user's may have any.
    size = np.float32(1) if model.space.is_maeda else values.std(axis=0) + np.float32(1e-30)
    centre, spread, mean = shapes.mean(axis=0), shapes.std(axis=0), values.mean(axis=0)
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
            network.fit((shapes - centre) / spread, (values - mean) / size)
        if any("interrupted" in str(warning.message) for warning in caught):
            raise KeyboardInterrupt  # scikit-learn swallows Ctrl-C, and returns half trained
    weights, biases = list(network.coefs_), list(network.intercepts_)
    # Fold the scaling into the outer layers, so that the file needs nothing else.
    weights[0] = weights[0] / spread[:, None]
    biases[0] = biases[0] - centre @ weights[0]
    weights[-1], biases[-1] = weights[-1] * size, biases[-1] * size + mean
    return tuple(zip(weights, biases, strict=True))
