"""What makes the sound: the folds' pulses, breath at the glottis, and a jet at a constriction."""

import numpy as np
from scipy import signal

from codebook_core.tract.sound.airflow import BLADE, RIDGE, SEALED, TEETH, Airflow
from codebook_core.tract.sound.constants import HOP, SoundConstants

SIBILANT_AREA = 0.12  # cm², at which a jet has its stated level
BRISK_RELEASE = 0.1  # the share of the lungs' pressure that it loses in a step
OVERSAMPLING = 4  # of the pulses, whose sharp closing would alias
NOISE_STEPS = 400  # in each run of noise that has its own seed


def glottal_pulses(cycles: np.ndarray, constants: SoundConstants) -> tuple[np.ndarray, np.ndarray]:
    """The flow from 0 to 1 and its slope, for each sample, from the periods done by each step.

    The flow is x² − x³ while the folds are apart, as in Klatt and Klatt (1990).
    """
    steps = np.arange(-1, len(cycles) * HOP * OVERSAMPLING + 1) / (HOP * OVERSAMPLING)
    around = np.pad(cycles - np.floor(cycles[0]), 2, "reflect", reflect_type="odd")
    phase = np.interp(steps + 2, np.arange(len(around)), around)
    x = np.minimum(phase % 1 / constants.open_quotient, 1)
    # Differences of the volume that has passed alias far less than samples of the slope would.
    volume = np.floor(phase) + x * x * x * (4 - 3 * x)
    per_sample = np.diff(phase)
    flow = np.diff(volume) / per_sample * constants.open_quotient * 9 / 16
    slope = (np.diff(flow) / per_sample[1:]).astype(np.float32)
    return flow[1::OVERSAMPLING], signal.resample_poly(slope, 1, OVERSAMPLING)


def noise(steps: range, seed: int) -> np.ndarray:
    """(2, samples), white. A step has the same noise in whichever block it is asked for."""
    runs = range(steps.start // NOISE_STEPS, steps[-1] // NOISE_STEPS + 1)
    shape = 2, NOISE_STEPS * HOP
    whole = np.hstack([np.random.default_rng([seed, n]).standard_normal(shape, "f") for n in runs])
    return whole[:, steps.start % NOISE_STEPS * HOP :][:, : len(steps) * HOP]


def band(hz: np.ndarray, corners: tuple[float, float]) -> np.ndarray:
    """Falls by 6 dB an octave on either side."""
    low, high = (1j * hz / corner for corner in corners)
    return low / (1 + low) / (1 + high)


def friction(air: Airflow, hz: np.ndarray, constants: SoundConstants) -> np.ndarray:
    """(steps, frequencies): as the jet's speed cubed and the root of its area (Stevens, 1971)."""
    least = constants.least_jet_pressure
    drive = (np.maximum(air.pressure - least, 0) / (1 - least)) ** 1.5
    is_open = air.area > SEALED
    steady = drive * np.sqrt(np.minimum(air.area / SIBILANT_AREA, 2)) * is_open
    # At a release, the air that the walls have stored leaves all at once.
    escaping = np.maximum(-np.diff(air.pressure, prepend=air.pressure[0]), 0) * np.sqrt(drive)
    burst = 10 ** (constants.burst_gain / 20) * np.sqrt(escaping / BRISK_RELEASE) * is_open
    # Only a jet from the blade strikes the teeth, and it takes a moment to form.
    aimed = np.interp(air.place, [BLADE - 1, BLADE + 1, RIDGE + 0.5, RIDGE + 0.9], [0, 1, 1, 0])
    # The edge of the lips keeps a jet's high frequencies too, but adds nothing to them.
    sharp = steady * air.formed * (10 ** (constants.teeth_gain / 20) * aimed + (air.place > TEETH))
    dull = np.hypot(steady * np.where(air.place > TEETH, 1 - air.formed, 1), burst)
    dulling = (
        10 ** (constants.wall_jet_gain / 20) / (1 + (hz / constants.wall_jet_corner) ** 2) ** 0.75
    )
    return np.hypot(sharp[:, None], dull[:, None] * dulling, dtype=np.float32)
