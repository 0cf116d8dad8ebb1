"""The lossy line of `acoustics.line`, up to the top of the band and between any two sections."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from codebook_core.kernels import inline, kernel
from codebook_core.tract.acoustics import line
from codebook_core.tract.acoustics.line import (
    DENSITY,
    HEAT_LOSS,
    LIP_MASS,
    RADIATION,
    STIFFNESS,
    VISCOUS_LOSS,
    load,
    store,
)

f32, c64 = np.float32, np.complex64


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
        # The load of `acoustics.line`, but kept from growing without end at high frequencies.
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
        wall = 1 / (line.WALL_RESISTANCE + 1j * omega * line.WALL_MASS) + HEAT_LOSS * np.sqrt(omega)
        rows = np.array(
            [np.pi * self.high_damping, omega, np.sqrt(omega), wall.real, wall.imag], f32
        )
        _carry(
            self.areas, self.lengths, self.resistances, (np.pi * self.damping).astype(f32),
            rows, first, last, pressures, flows,
        )  # fmt: skip
        return pressures, flows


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
            _section(
                areas[step, n], lengths[step, n], resistances[step, n], decay[step], rows, state
            )
        for i in range(rows.shape[1]):
            pressure[step, i], flow[step, i] = load(state, 0, i), load(state, 2, i)


@inline
def _section(
    area: np.float32,
    length: np.float32,
    resistance: np.float32,
    decay: np.float32,
    rows: np.ndarray,
    state: np.ndarray,
) -> None:
    surface = f32(2 * np.pi**0.5) * np.sqrt(area) * length
    mass, compliance = f32(DENSITY) * length / area, area * length / f32(STIFFNESS)
    friction = f32(VISCOUS_LOSS) * surface / (area * area)
    for i in range(state.shape[1]):
        sigma, omega = decay + rows[0, i], rows[1, i]
        z = complex(sigma * mass + friction * rows[2, i] + resistance, omega * mass)
        y = complex(
            sigma * compliance + surface * rows[3, i], omega * compliance + surface * rows[4, i]
        )
        x = z * y  # θ²; the series are cosh θ and sinh θ / θ, good to |θ| = 3
        cosh: Any = c64(1)
        sinhc: Any = c64(1)
        for n in (10, 8, 6, 4, 2):
            cosh = c64(1) + cosh * x * c64(1 / (n * (n - 1)))
            sinhc = c64(1) + sinhc * x * c64(1 / (n * (n + 1)))
        pressure, flow = load(state, 0, i), load(state, 2, i)
        store(state, 0, i, cosh * pressure + sinhc * (z * flow))
        store(state, 2, i, cosh * flow + sinhc * (y * pressure))
