"""Throat, mouth and nose as joined lines: what is heard of a source at any place in them.

Transfer functions are (steps, frequencies), and give the flow that leaves the head.
"""

from dataclasses import dataclass, replace
from math import factorial

import numpy as np
from numpy.typing import ArrayLike

from codebook_core.kernels import kernel
from codebook_core.tract import acoustics
from codebook_core.tract.acoustics import (
    DENSITY,
    HEAT_LOSS,
    LIP_MASS,
    RADIATION,
    STIFFNESS,
    VISCOUS_LOSS,
    load,
    series,
    store,
)
from codebook_core.tract.parameters import SoundConstants
from codebook_core.tract.sound_sources import (
    BLADE,
    JET_SPEED,
    LIPS,
    RIDGE,
    SHUT,
    TEETH,
    VELUM,
    Airflow,
)

f32, c64 = np.float32, np.complex64
# The nose in sections of 1 cm, from the port to the nostrils, in cm².
NOSE = np.array([[2.0, 3.0, 4.0, 4.5, 4.5, 4.0, 3.2, 2.4, 1.8, 1.2, 0.8, 0.6]], f32)
PORT_LENGTH = 1.5  # cm
SINUS_SECTION, SINUS_VOLUME, SINUS_HZ, SINUS_Q = 6, 15.0, 550.0, 2.0  # its volume is in cm³
WALL_SURFACE = 100.0  # cm², of the throat and cheeks
SKIN_CORNER = 400.0  # Hz, above which little comes through them
JET_SECTIONS = 1  # from a constriction's outlet to where its jet strikes the wall
# cosh θ and sinh θ / θ as series in θ². They are good to |θ| = 3, which sound up to 10 kHz needs.
_COSH, _SINHC = (tuple(f32(1 / factorial(n)) for n in range(top, -1, -2)) for top in (10, 11))
LEAST_JET_AREA = 0.04  # cm²: a burst is heard through a mouth that has just opened


@dataclass(frozen=True)
class Lines:
    """Area functions (steps, sections) at the frequencies hz, with bandwidth added to each step."""

    areas: np.ndarray
    lengths: np.ndarray
    hz: np.ndarray
    damping: np.ndarray  # Hz, (steps,)
    high_damping: np.ndarray  # Hz, (frequencies,)
    resistances: np.ndarray  # like the areas: what a steady flow adds

    def radiation(self) -> np.ndarray:
        """The pressure at the open end, for unit flow out of it."""
        omega = (2 * np.pi * self.hz).astype(f32)
        mass = f32(LIP_MASS) / np.sqrt(self.areas[:, -1:])
        # The load of `acoustics.glottal_flow`, but bounded at high frequencies.
        ratio = f32(RADIATION) * omega / mass
        return omega * mass * (ratio + c64(1j)) / (1 + (ratio / 2) ** 4)

    def reversed(self) -> "Lines":
        areas, lengths, resistances = (
            x[:, ::-1].copy() for x in (self.areas, self.lengths, self.resistances)
        )
        return replace(self, areas=areas, lengths=lengths, resistances=resistances)

    def carry(
        self, pressure: ArrayLike, flow: ArrayLike, start: ArrayLike, stop: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pressure and flow, carried away from the open end, from one boundary to another."""
        shape = len(self.areas), len(self.hz)
        pressures, flows = (
            np.array(np.broadcast_to(x, shape), c64, order="C") for x in (pressure, flow)
        )
        first, last = (np.full(shape[0], x, np.int64) for x in (start, stop))
        omega = 2 * np.pi * self.hz
        wall = 1 / (
            acoustics.WALL_RESISTANCE + 1j * omega * acoustics.WALL_MASS
        ) + HEAT_LOSS * np.sqrt(omega)
        rows = np.array(
            [np.pi * self.high_damping, omega, np.sqrt(omega), wall.real, wall.imag], f32
        )
        _carry(
            self.areas, self.lengths, self.resistances, (np.pi * self.damping).astype(f32),
            rows, first, last, pressures, flows,
        )  # fmt: skip
        return pressures, flows


def from_glottis(mouth: Lines, port: np.ndarray, constants: SoundConstants) -> np.ndarray:
    """The flow that leaves the lips, nostrils and skin, for unit flow at the glottis."""
    pressure, flow = mouth.carry(mouth.radiation(), 1, mouth.areas.shape[1], VELUM)
    radiated = np.ones_like(flow)
    if len(nasal := np.flatnonzero(port > SHUT)):
        nose_pressure, nose_flow = _nose(mouth.hz, constants)
        mass = DENSITY * PORT_LENGTH / port[nasal, None]
        s = np.pi * constants.nasal_damping + 2j * np.pi * mouth.hz
        nostrils = pressure[nasal] / (
            nose_pressure + (s * nose_flow).astype(c64) * mass.astype(f32)
        )
        radiated[nasal] += nostrils
        flow[nasal] += nostrils * nose_flow
    pressure, flow = mouth.carry(pressure, flow, VELUM, 0)
    skin = WALL_SURFACE / (acoustics.WALL_RESISTANCE + 2j * np.pi * mouth.hz * acoustics.WALL_MASS)
    skin *= 10 ** (constants.wall_radiation / 20) / (1 + 1j * mouth.hz / SKIN_CORNER) ** 2
    # Beside an open mouth the skin is not heard.
    muffled = np.interp(mouth.areas.min(axis=1, keepdims=True), (0.05, 0.2), (1, 0)).astype(f32)
    return (radiated + pressure * skin.astype(c64) * muffled) / flow


def _nose(hz: np.ndarray, constants: SoundConstants) -> tuple[np.ndarray, np.ndarray]:
    """Pressure and flow just inside the port, for unit flow at the nostrils."""
    damping = np.array([constants.nasal_damping])
    nose = Lines(NOSE, np.ones_like(NOSE), hz, damping, 0.1 * hz, np.zeros_like(NOSE))
    pressure, flow = nose.carry(nose.radiation(), 1, NOSE.shape[1], SINUS_SECTION)
    tuning = 1j * hz / SINUS_HZ
    sinus = 2j * np.pi * hz * SINUS_VOLUME / STIFFNESS / (1 + tuning / SINUS_Q + tuning**2)
    return nose.carry(pressure, flow + sinus * pressure, SINUS_SECTION, 0)


def from_jet(mouth: Lines, air: Airflow, constants: SoundConstants) -> np.ndarray:
    """The flow that leaves the lips, for unit pressure where the constriction's jet strikes."""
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


@kernel
def _carry(
    areas: np.ndarray,
    lengths: np.ndarray,
    resistances: np.ndarray,
    decay: np.ndarray,
    rows: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    pressure: np.ndarray,
    flow: np.ndarray,
) -> None:
    """`rows` are the decay, ω, √ω and the wall's complex admittance, at each frequency."""
    state = np.empty((4, rows.shape[1]), f32)
    for step in range(len(areas)):
        for i in range(rows.shape[1]):
            store(state, 0, i, pressure[step, i])
            store(state, 2, i, flow[step, i])
        for n in range(start[step] - 1, stop[step] - 1, -1):
            area, length = areas[step, n], lengths[step, n]
            surface = f32(2 * np.pi**0.5) * np.sqrt(area) * length
            mass, compliance = f32(DENSITY) * length / area, area * length / f32(STIFFNESS)
            friction, steady = f32(VISCOUS_LOSS) * surface / (area * area), resistances[step, n]
            for i in range(rows.shape[1]):
                sigma, omega = decay[step] + rows[0, i], rows[1, i]
                z = complex(sigma * mass + friction * rows[2, i] + steady, omega * mass)
                y = complex(
                    sigma * compliance + surface * rows[3, i],
                    omega * compliance + surface * rows[4, i],
                )
                cosh, sinhc = series(z * y, _COSH), series(z * y, _SINHC)
                p, u = load(state, 0, i), load(state, 2, i)
                store(state, 0, i, cosh * p + sinhc * (z * u))
                store(state, 2, i, cosh * u + sinhc * (y * p))
        for i in range(rows.shape[1]):
            pressure[step, i], flow[step, i] = load(state, 0, i), load(state, 2, i)
