"""Throat, mouth and nose as joined lines: what is heard of a source at any place in them.

Transfer functions are (steps, frequencies), and give the flow that leaves the head.
"""

from dataclasses import replace

import numpy as np

from codebook_core.tract.acoustics import line
from codebook_core.tract.acoustics.line import DENSITY, STIFFNESS
from codebook_core.tract.sound.airflow import (
    BLADE,
    JET_SPEED,
    LIPS,
    RIDGE,
    SHUT,
    TEETH,
    VELUM,
    Airflow,
)
from codebook_core.tract.sound.constants import SoundConstants
from codebook_core.tract.sound.lines import Lines

f32, c64 = np.float32, np.complex64
# The nose in sections of 1 cm, from the port to the nostrils, in cm².
NOSE = np.array([[2.0, 3.0, 4.0, 4.5, 4.5, 4.0, 3.2, 2.4, 1.8, 1.2, 0.8, 0.6]], f32)
PORT_LENGTH = 1.5  # cm
SINUS_SECTION, SINUS_VOLUME, SINUS_HZ, SINUS_Q = 6, 15.0, 550.0, 2.0  # its volume is in cm³
WALL_SURFACE = 100.0  # cm², of the throat and cheeks
SKIN_CORNER = 400.0  # Hz, above which little comes through them
JET_SECTIONS = 1  # from a constriction's outlet to where its jet strikes the wall
LEAST_JET_AREA = 0.04  # cm²: a burst is heard through a mouth that has just opened


def from_glottis(mouth: Lines, port: np.ndarray, constants: SoundConstants) -> np.ndarray:
    """Through the lips, the nostrils and the skin, for unit flow at the glottis."""
    pressure, flow = mouth.carry(mouth.radiation(), 1, mouth.areas.shape[1], VELUM)
    heard = np.ones_like(flow)
    if len(nasal := np.flatnonzero(port > SHUT)):
        nose_pressure, nose_flow = _nose(mouth.hz, constants)
        mass = DENSITY * PORT_LENGTH / port[nasal, None]
        s = np.pi * constants.nasal_damping + 2j * np.pi * mouth.hz
        nostrils = pressure[nasal] / (
            nose_pressure + (s * nose_flow).astype(c64) * mass.astype(f32)
        )
        heard[nasal] += nostrils
        flow[nasal] += nostrils * nose_flow
    pressure, flow = mouth.carry(pressure, flow, VELUM, 0)
    skin = WALL_SURFACE / (line.WALL_RESISTANCE + 2j * np.pi * mouth.hz * line.WALL_MASS)
    skin *= 10 ** (constants.wall_radiation / 20) / (1 + 1j * mouth.hz / SKIN_CORNER) ** 2
    # Beside an open mouth the skin is not heard.
    muffled = np.interp(mouth.areas.min(axis=1, keepdims=True), (0.05, 0.2), (1, 0)).astype(f32)
    return (heard + pressure * skin.astype(c64) * muffled) / flow


def _nose(hz: np.ndarray, constants: SoundConstants) -> tuple[np.ndarray, np.ndarray]:
    """Pressure and flow just inside the port, for unit flow at the nostrils."""
    damping = np.array([constants.nasal_damping])
    nose = Lines(NOSE, np.ones_like(NOSE), hz, damping, 0.1 * hz, np.zeros_like(NOSE))
    pressure, flow = nose.carry(nose.radiation(), 1, NOSE.shape[1], SINUS_SECTION)
    tuning = 1j * hz / SINUS_HZ
    sinus = 2j * np.pi * hz * SINUS_VOLUME / STIFFNESS / (1 + tuning / SINUS_Q + tuning**2)
    return nose.carry(pressure, flow + sinus * pressure, SINUS_SECTION, 0)


def from_jet(mouth: Lines, air: Airflow, constants: SoundConstants) -> np.ndarray:
    """Through the lips, for unit pressure where the jet from the constriction strikes."""
    areas = np.maximum(mouth.areas, f32(LEAST_JET_AREA))
    steps, sections = np.arange(len(areas)), np.arange(areas.shape[1])
    # Maeda's outline has no hollow under the tongue, which opens as the blade draws back.
    drawn_back = np.interp(air.place, [BLADE - 1, BLADE, RIDGE - 0.7, RIDGE - 0.1], [0, 1, 1, 0])
    # A tip that has just left the ridge has some hollow under it too.
    drawn_back = np.maximum(drawn_back, 0.4 * (1 - air.formed) * (air.place > BLADE))
    hollow = np.clip(sections - air.place[:, None] - 0.5, 0, 1) * (
        sections <= TEETH - (air.place[:, None] < RIDGE - 0.5)
    )
    hollow /= np.maximum(hollow.sum(axis=1, keepdims=True), 1)
    areas += constants.sublingual_area * drawn_back[:, None] * hollow
    resistances = np.zeros_like(areas)
    narrowest = air.outlet - 1
    resistances[steps, narrowest] = (
        DENSITY * JET_SPEED * np.sqrt(air.pressure) / areas[steps, narrowest]
    )
    source = np.where(air.place >= BLADE, LIPS, np.minimum(air.outlet + JET_SECTIONS, LIPS))
    source = np.maximum(source, air.outlet)
    # The open glottis damps only what lies behind the constriction.
    behind, ahead = (
        replace(mouth, areas=areas, resistances=resistances, damping=np.full(len(areas), damping))
        for damping in constants.glottal_damping
    )
    back_pressure, back_flow = behind.reversed().carry(1, 0, len(sections), len(sections) - source)
    pressure, flow = ahead.carry(ahead.radiation(), 1, len(sections), source)
    return back_flow / (pressure * back_flow + flow * back_pressure)
