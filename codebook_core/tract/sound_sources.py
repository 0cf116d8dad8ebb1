"""The sound sources: the flow from the lungs, the folds' pulses, aspiration and frication."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from codebook_core.kernels import kernel
from codebook_core.tract.acoustics import DENSITY
from codebook_core.tract.parameters import SOUND_HOP, SOUND_STEP, SoundConstants

# Sections, counted from the glottis.
ABOVE_LARYNX, VELUM, BLADE, RIDGE, TEETH, LIPS = 4, 14, 20, 24, 26, 27
SHUT = 1e-4  # cm²: passes no sound, and keeps the equations finite
SEALED = 0.005  # cm²: passes no jet
LUNG_PRESSURE = 8000.0  # dyn/cm²
JET_SPEED = (2 * LUNG_PRESSURE / DENSITY) ** 0.5  # cm/s, at that pressure
WALL_COMPLIANCE = 1e-3  # cm⁵/dyn, of tense cheeks and throat
SUBSTEPS = 20

SIBILANT_AREA = 0.12  # cm², at which a jet has its stated level
BRISK_RELEASE = 0.1  # the share of the lungs' pressure that it loses in a step
OVERSAMPLING = 4  # of the pulses, whose sharp closing would alias
NOISE_STEPS = 400  # in each run of noise that has its own seed

GLOTTAL_AREAS = (0.22, 0.06)  # cm²: the glottis's mean area, voiceless and voiced
JET_FORMING_TIME = 0.03  # s from a release until the jet is fully formed
LEAST_JET_PRESSURE = 0.1  # the share of the lungs' pressure at which a jet turns turbulent
TEETH_GAIN = 8.0  # dB by which a jet that strikes the teeth is louder
WALL_JET_GAIN = 8.0  # dB by which the low noise of one that meets no edge is louder
WALL_JET_CORNER = 2000.0  # Hz, above which that noise and a burst's fall away
BURST_GAIN = 3.0  # dB: the noise of a release, against steady frication


@dataclass(frozen=True)
class Airflow:
    """(steps,) each. Pressures and speeds are shares of the most that the lungs can give."""

    area: np.ndarray  # cm², of the narrowest section
    place: np.ndarray  # the constriction's middle, in sections from the glottis
    outlet: np.ndarray  # the first section past it
    pressure: np.ndarray  # behind it
    formed: np.ndarray  # how far the jet has formed since the last closure, 0 to 1


def airflow(areas: np.ndarray, port: np.ndarray, voicing: np.ndarray) -> Airflow:
    """The constriction and the pressure behind it, at each step.

    `areas` are (steps, sections), and `port` is the area of the way into the nose.
    """
    mouth, sections = areas[:, ABOVE_LARYNX:], np.arange(ABOVE_LARYNX, areas.shape[1])
    least = mouth.min(axis=1)
    narrowness = (least[:, None] / mouth) ** 2  # as each section's resistance to a fast flow
    place = narrowness**2 @ sections / (narrowness**2).sum(axis=1)
    outlet = np.where(narrowness > 0.5, sections, 0).max(axis=1) + 1
    glottis = np.interp(voicing, (0, 1), GLOTTAL_AREAS)
    steps = max(round(JET_FORMING_TIME / SOUND_STEP), 1)
    formed = np.convolve(least > SEALED, np.ones(steps) / steps)[: len(least)] ** 2
    return Airflow(least, place, outlet, _pressure(glottis, least + port), formed)


@kernel
def _pressure(inlet: np.ndarray, outlet: np.ndarray) -> np.ndarray:
    """The pressure in the mouth at each step, as a share of the lungs'.

    The walls store the air that flows in at the glottis and not out. Both flows follow Bernoulli's
    law.
    """
    rate = JET_SPEED * SOUND_STEP / SUBSTEPS / (WALL_COMPLIANCE * LUNG_PRESSURE)
    pressure, now = np.empty(len(inlet)), 0.0
    for step in range(len(inlet)):
        for _ in range(SUBSTEPS):
            filled = min(now + rate * inlet[step] * np.sqrt(1 - now), 1.0)
            # The outflow is implicit, since a wide mouth empties in much less than a substep.
            half = rate * outlet[step] / 2
            now = min((np.sqrt(half * half + filled) - half) ** 2, 1.0)
        pressure[step] = now
    return pressure


def glottal_pulses(cycles: np.ndarray, constants: SoundConstants) -> tuple[np.ndarray, np.ndarray]:
    """The flow from 0 to 1 and its derivative, for each sample, from the periods done by each step.

    The flow is x² − x³ while the folds are apart, as in Klatt and Klatt (1990).
    """
    steps = np.arange(-1, len(cycles) * SOUND_HOP * OVERSAMPLING + 1) / (SOUND_HOP * OVERSAMPLING)
    around = np.pad(cycles - np.floor(cycles[0]), 2, "reflect", reflect_type="odd")
    phase = np.interp(steps + 2, np.arange(len(around)), around)
    x = np.minimum(phase % 1 / constants.open_quotient, 1)
    # Differences of the volume that has passed alias far less than samples of the derivative.
    volume = np.floor(phase) + x * x * x * (4 - 3 * x)
    per_sample = np.diff(phase)
    flow = np.diff(volume) / per_sample * constants.open_quotient * 9 / 16
    slope = (np.diff(flow) / per_sample[1:]).astype(np.float32)
    return flow[1::OVERSAMPLING], signal.resample_poly(slope, 1, OVERSAMPLING)


def noise(steps: range, seed: int) -> np.ndarray:
    """(2, samples), white. A step has the same noise in whichever block it is asked for."""
    runs = range(steps.start // NOISE_STEPS, steps[-1] // NOISE_STEPS + 1)
    shape = 2, NOISE_STEPS * SOUND_HOP
    whole = np.hstack([np.random.default_rng([seed, n]).standard_normal(shape, "f") for n in runs])
    return whole[:, steps.start % NOISE_STEPS * SOUND_HOP :][:, : len(steps) * SOUND_HOP]


def band(hz: np.ndarray, corners: tuple[float, float]) -> np.ndarray:
    """A band-pass filter's response, which falls by 6 dB an octave outside its corners."""
    low, high = (1j * hz / corner for corner in corners)
    return low / (1 + low) / (1 + high)


def friction(air: Airflow, hz: np.ndarray) -> np.ndarray:
    """The spectrum of the jet's noise, (steps, frequencies).

    It grows as the cube of the jet's speed and the root of its area (Stevens, 1971).
    """
    least = LEAST_JET_PRESSURE
    drive = (np.maximum(air.pressure - least, 0) / (1 - least)) ** 1.5
    is_open = air.area > SEALED
    steady = drive * np.sqrt(np.minimum(air.area / SIBILANT_AREA, 2)) * is_open
    # At a release, the air that the walls have stored leaves all at once.
    escaping = np.maximum(-np.diff(air.pressure, prepend=air.pressure[0]), 0) * np.sqrt(drive)
    burst = 10 ** (BURST_GAIN / 20) * np.sqrt(escaping / BRISK_RELEASE) * is_open
    # Only a jet from the blade strikes the teeth, and it takes a moment to form.
    aimed = np.interp(air.place, [BLADE - 1, BLADE + 1, RIDGE + 0.5, RIDGE + 0.9], [0, 1, 1, 0])
    # The edge of the lips keeps a jet's high frequencies too, but adds nothing to them.
    sharp = steady * air.formed * (10 ** (TEETH_GAIN / 20) * aimed + (air.place > TEETH))
    dull = np.hypot(steady * np.where(air.place > TEETH, 1 - air.formed, 1), burst)
    dulling = 10 ** (WALL_JET_GAIN / 20) / (1 + (hz / WALL_JET_CORNER) ** 2) ** 0.75
    return np.hypot(sharp[:, None], dull[:, None] * dulling, dtype=np.float32)
