"""The steady flow from the lungs: where the mouth is narrowest, and the pressure behind it."""

from dataclasses import dataclass

import numpy as np

from codebook_core.kernels import kernel
from codebook_core.tract.acoustics.line import DENSITY
from codebook_core.tract.sound.constants import STEP, SoundConstants

# Sections, counted from the glottis.
ABOVE_LARYNX, VELUM, BLADE, RIDGE, TEETH, LIPS = 4, 14, 20, 24, 26, 27
SHUT = 1e-4  # cm²: passes no sound, and keeps the equations finite
SEALED = 0.005  # cm²: passes no jet
LUNG_PRESSURE = 8000.0  # dyn/cm²
JET_SPEED = (2 * LUNG_PRESSURE / DENSITY) ** 0.5  # cm/s, at that pressure
WALL_COMPLIANCE = 1e-3  # cm⁵/dyn, of tense cheeks and throat
SUBSTEPS = 20


@dataclass(frozen=True)
class Airflow:
    """(steps,) each. Pressures and speeds are shares of the most that the lungs can give."""

    area: np.ndarray  # cm², of the narrowest section
    place: np.ndarray  # the constriction's middle, in sections from the glottis
    outlet: np.ndarray  # the first section past it
    pressure: np.ndarray  # behind it
    formed: np.ndarray  # how far the jet has formed since the last closure, 0 to 1


def airflow(
    areas: np.ndarray, port: np.ndarray, voicing: np.ndarray, constants: SoundConstants
) -> Airflow:
    """areas: (steps, sections). port: the area of the way into the nose."""
    mouth, sections = areas[:, ABOVE_LARYNX:], np.arange(ABOVE_LARYNX, areas.shape[1])
    least = mouth.min(axis=1)
    narrowness = (least[:, None] / mouth) ** 2  # as each section's resistance to a fast flow
    place = narrowness**2 @ sections / (narrowness**2).sum(axis=1)
    outlet = np.where(narrowness > 0.5, sections, 0).max(axis=1) + 1
    glottis = np.interp(voicing, (0, 1), constants.glottal_areas)
    steps = max(round(constants.jet_forming_time / STEP), 1)
    formed = np.convolve(least > SEALED, np.ones(steps) / steps)[: len(least)] ** 2
    return Airflow(least, place, outlet, _pressure(glottis, least + port), formed)


@kernel
def _pressure(inlet: np.ndarray, outlet: np.ndarray) -> np.ndarray:
    """The walls store what flows in at the glottis and not out, each by Bernoulli's law."""
    rate = JET_SPEED * STEP / SUBSTEPS / (WALL_COMPLIANCE * LUNG_PRESSURE)
    pressure, now = np.empty(len(inlet)), 0.0
    for step in range(len(inlet)):
        for _ in range(SUBSTEPS):
            filled = min(now + rate * inlet[step] * np.sqrt(1 - now), 1.0)
            # The outflow is implicit, since a wide mouth empties in much less than a substep.
            half = rate * outlet[step] / 2
            now = min((np.sqrt(half * half + filled) - half) ** 2, 1.0)
        pressure[step] = now
    return pressure
