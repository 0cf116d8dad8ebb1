"""A hierarchy of networks of rising size, each a smooth stand-in for the simulation."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np

from codebook_core.bark import bark_per_hz, bark_to_hz
from codebook_core.codebook.model import blank_uncovered, to_distance_scale
from codebook_core.codebook.points import simulate_random_shapes
from codebook_core.codebook.settings import BuildSettings
from codebook_core.errors import missing_extra
from codebook_core.tract.parameters import DIMENSIONS
from codebook_core.tract.simulation import in_chunks
from codebook_core.workers import Workers

HIDDEN_LAYERS = ((4,), (16,), (48, 48))
TRAINING_SHAPES = 40_000
SCHEDULE = ((1e-2, 40), (3e-3, 30), (6e-4, 20), (1e-4, 10))  # learning rate, epochs

Layers = tuple[tuple[np.ndarray, np.ndarray], ...]  # weights (inputs, outputs) and biases


@dataclass(frozen=True)
class NetworkCodebook:
    """Each network takes a shape through tanh layers to Bark or cepstra. The last answers."""

    features: str
    low: float
    high: float
    min_area: float
    threshold: float
    networks: tuple[Layers, ...]

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        return in_chunks(lambda chunk: self._forward(chunk, slopes=False)[:, 0], shapes)

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        both = in_chunks(partial(self._forward, slopes=True), shapes)
        return both[:, 0], np.ascontiguousarray(both[:, 1:].swapaxes(1, 2))

    def _forward(self, shapes: np.ndarray, *, slopes: bool) -> np.ndarray:
        """(n, 1 or 8, features): the values, then their slopes along each parameter."""
        signal = np.zeros((len(shapes), 1 + slopes * DIMENSIONS, DIMENSIONS), np.float32)
        signal[:, 0] = shapes
        signal[:, 1:] = np.eye(DIMENSIONS)[: slopes * DIMENSIONS]
        for depth, (weights, biases) in enumerate(self.networks[-1]):
            if depth:
                signal[:, 0] = np.tanh(signal[:, 0])
                signal[:, 1:] *= 1 - signal[:, :1] ** 2
            signal = (signal.reshape(-1, len(weights)) @ weights).reshape(
                *signal.shape[:2], len(biases)
            )
            signal[:, 0] += biases
        if self.features == "formants":
            signal[:, 0] = bark_to_hz(signal[:, 0])
            signal[:, 1:] /= bark_per_hz(signal[:, :1])
        return blank_uncovered(signal, shapes, self)


def build_network_codebook(
    settings: BuildSettings, *, workers: Workers | None = None
) -> NetworkCodebook:
    try:
        import sklearn  # noqa: F401
    except ImportError:
        raise missing_extra("training networks", "mlp") from None
    networks = (workers or Workers()).map(partial(_train, settings), HIDDEN_LAYERS[::-1])
    return NetworkCodebook(
        settings.features,
        settings.low,
        settings.high,
        settings.min_area,
        settings.reported_threshold,
        tuple(reversed(networks)),  # the slowest was started first
    )


def _train(settings: BuildSettings, hidden: tuple[int, ...]) -> Layers:
    from sklearn.neural_network import MLPRegressor

    shapes, values = simulate_random_shapes(settings, TRAINING_SHAPES)
    values = to_distance_scale(values, settings.features)
    centre, spread, mean = shapes.mean(axis=0), shapes.std(axis=0), values.mean(axis=0)
    network = MLPRegressor(
        hidden_layer_sizes=hidden,
        activation="tanh",
        alpha=0,
        batch_size=256,
        tol=0,
        warm_start=True,
    )
    for stage, (rate, epochs) in enumerate(SCHEDULE):
        network.set_params(learning_rate_init=rate, max_iter=epochs, n_iter_no_change=epochs)
        network.set_params(random_state=(settings.seed + stage) % 2**32)
        with warnings.catch_warnings(record=True) as caught:  # a fixed schedule never "converges"
            warnings.simplefilter("always")
            network.fit((shapes - centre) / spread, values - mean)
        if any("interrupted" in str(warning.message) for warning in caught):
            raise KeyboardInterrupt  # scikit-learn swallows Ctrl-C, and returns half trained
    weights, biases = list(network.coefs_), list(network.intercepts_)
    # Fold the scaling into the outer layers, so that the file needs nothing else.
    weights[0] = weights[0] / spread[:, None]
    biases[0] = biases[0] - centre @ weights[0]
    biases[-1] = biases[-1] + mean
    return tuple(zip(weights, biases, strict=True))
