"""A reference speaker's codebook, made to answer for another speaker in the cost's units."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from codebook_core.codebook import polynomials
from codebook_core.codebook.kinds import Codebook
from codebook_core.tract.parameters import DIMENSIONS
from codebook_core.tract.scales import scale_of
from codebook_core.tract.simulation import Simulation, zero_if_nan
from codebook_core.tract.speaker import REFERENCE, Speaker
from codebook_core.tract.vowels import speech_like_shapes

DEGREE = 3
SAMPLES = 4096
# cm²: a closure is taken to leak, so the sound's term stays finite and gains nothing by closing.
LEAK = 0.07


@dataclass(frozen=True)
class SpeakerAdaptedModel:
    """The reference speaker's model, corrected for another speaker, in the cost's units.

    The speaker's size divides the formants. Their proportion of pharynx to mouth adds one cubic in
    the parameters, which is fitted when first needed. Cepstra are taken over a band that scales
    with the speaker, so size does not change them.
    """

    model: Codebook | Simulation
    speaker: Speaker

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        return scale_of(self.model.features).forward(self.features(shapes))

    def features(self, shapes: np.ndarray) -> np.ndarray:
        """In the model's own units: Hz for formants."""
        values = self.model.predict(shapes)
        if self.speaker.proportion != 1:
            cubic, _ = _correction(self.model.features, self.speaker.proportion)
            values += polynomials.evaluate_one(shapes, cubic, DEGREE)
        return values / self._divisor

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, jacobian = self.model.linearise(shapes)
        if self.speaker.proportion != 1:
            cubic, gradient = _correction(self.model.features, self.speaker.proportion)
            values += polynomials.evaluate_one(shapes, cubic, DEGREE)
            more = polynomials.evaluate_one(shapes, gradient, DEGREE - 1)
            jacobian += more.reshape(jacobian.shape)
        values, scale = values / self._divisor, scale_of(self.model.features)
        jacobian *= (scale.derivative(values) / self._divisor)[:, :, None]
        return scale.forward(values), jacobian

    @property
    def _divisor(self) -> float:
        return self.speaker.size ** scale_of(self.model.features).size_power


@dataclass(frozen=True)
class WithAdditions:
    """A codebook of Maeda's parameters, corrected for the additions.

    The correction is the change that the additions make to the simulation. It is too large and too
    sharp near a constriction for a polynomial. Where Maeda's parameters alone would make no allowed
    shape, the simulation answers by itself.
    """

    codebook: SpeakerAdaptedModel
    simulation: SpeakerAdaptedModel

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        batch = np.concatenate([shapes, shapes])  # one call costs less than two, on a single word
        batch[len(shapes) :, DIMENSIONS:] = 0
        whole, without = np.split(self.simulation.predict(batch), 2)
        return whole + zero_if_nan(self.codebook.predict(shapes[:, :DIMENSIONS]) - without)

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The Jacobian is the simulation's, since the codebook's error has no steady slope."""
        return self.predict(shapes), self.simulation.linearise(shapes)[1]


def with_additions(mapping: SpeakerAdaptedModel, speaker: Speaker) -> WithAdditions:
    simulation = Simulation(mapping.model.features, speaker, leak=LEAK)
    return WithAdditions(mapping, SpeakerAdaptedModel(simulation, REFERENCE))


@lru_cache(64)
def _correction(features: str, proportion: float) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of the cubic that a tract of this proportion adds, and of its gradient."""
    shapes, inverse, reference = _reference_samples(features)
    change = Simulation(features, Speaker.from_size(1, proportion)).predict(shapes) - reference
    cubic = (inverse @ zero_if_nan(change)).T.astype(np.float32, order="C")
    gradient = polynomials.differentiate(cubic, DEGREE, DIMENSIONS)
    return cubic, np.ascontiguousarray(gradient.reshape(-1, gradient.shape[-1]))


@cache
def _reference_samples(features: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    shapes = speech_like_shapes(SAMPLES)
    design = polynomials.design_matrix(shapes, DEGREE)
    return shapes, np.linalg.inv(design.T @ design) @ design.T, Simulation(features).predict(shapes)
