"""A reference speaker's codebook, made to answer for another speaker in the cost's units."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from codebook_core.bark import bark_per_hz
from codebook_core.codebook import polynomials
from codebook_core.codebook.model import ForwardModel, to_distance_scale
from codebook_core.kernels import LANES, rows_to_lanes
from codebook_core.tract.parameters import DIMENSIONS
from codebook_core.tract.simulation import Simulation
from codebook_core.tract.speaker import Speaker
from codebook_core.tract.vowels import speech_like_shapes

DEGREE = 3
SAMPLES = 4096
_UNIT_BOX = np.array([[np.zeros(DIMENSIONS), np.ones(DIMENSIONS)]], np.float32)


@dataclass(frozen=True)
class Adapted:
    """Size divides the formants. Proportion adds one cubic over all shapes, fitted on the spot.

    Cepstra are taken over a band that scales with the speaker, so size does not change them.
    """

    model: ForwardModel
    speaker: Speaker

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        return to_distance_scale(self.features(shapes), self.model.features)

    def features(self, shapes: np.ndarray) -> np.ndarray:
        """In the model's own units: Hz for formants."""
        values = self.model.predict(shapes)
        if self.speaker.proportion != 1:
            values += _evaluate(shapes, self._correction, DEGREE)
        return values / self._divisor

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, slopes = self.model.linearise(shapes)
        if self.speaker.proportion != 1:
            values += _evaluate(shapes, self._correction, DEGREE)
            slopes += _evaluate(shapes, self._correction_slopes, DEGREE - 1).reshape(slopes.shape)
        values = values / self._divisor
        if self.model.features == "formants":
            slopes *= (bark_per_hz(values) / self._divisor)[:, :, None]
        return to_distance_scale(values, self.model.features), slopes

    @property
    def _divisor(self) -> float:
        return self.speaker.size if self.model.features == "formants" else 1.0

    @cached_property
    def _correction(self) -> np.ndarray:
        shapes, inverse, reference = _reference_samples(self.model.features)
        unit_size = Speaker.from_size(1, self.speaker.proportion)
        change = Simulation(self.model.features, unit_size).predict(shapes) - reference
        return (inverse @ np.nan_to_num(change)).T.astype(np.float32, order="C")

    @cached_property
    def _correction_slopes(self) -> np.ndarray:
        slopes = polynomials.differentiate(self._correction, DEGREE)
        return np.ascontiguousarray(slopes.reshape(-1, slopes.shape[-1]))


@cache
def _reference_samples(features: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    shapes = speech_like_shapes(SAMPLES)
    design = polynomials.design_matrix(shapes, DEGREE)
    return shapes, np.linalg.inv(design.T @ design) @ design.T, Simulation(features).predict(shapes)


def _evaluate(shapes: np.ndarray, table: np.ndarray, degree: int) -> np.ndarray:
    blocks = rows_to_lanes(shapes)
    cells = np.zeros((len(blocks), LANES), np.int32)
    return polynomials.evaluate(blocks, cells, _UNIT_BOX, table[None], degree)[: len(shapes)]
