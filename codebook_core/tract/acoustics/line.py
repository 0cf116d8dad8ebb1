"""The tract as a lossy transmission line, closed at the glottis, in cgs units.

Per unit length, for a section of area A and perimeter P, with ω = s / j:

    Z = (P / A²) √(ωρμ / 2) + sρ / A
    Y = P (η − 1) / (ρc²) · √(λω / (2 c_p ρ)) + sA / (ρc²) + P / (r + s m)
    Z_lips = ρω² / (2πc) + s · 8ρ / (3π √(πA))

A section's chain matrix is (sinh θ / θ) [[θ coth θ, Z], [Y, θ coth θ]], with θ² = ZY over its
length. The first factor moves no resonance, so only a spectrum needs it.

These helpers work on one block of LANES tubes. Complex values are kept as two rows.
"""

import numpy as np

from codebook_core.kernels import LANES, inline

f32 = np.float32
DENSITY, SOUND_SPEED, VISCOSITY = 1.14e-3, 35_000.0, 1.86e-4
HEAT_RATIO, CONDUCTIVITY, SPECIFIC_HEAT = 1.4, 5.5e-5, 0.24
WALL_RESISTANCE, WALL_MASS = 1600.0, 1.5

STIFFNESS = DENSITY * SOUND_SPEED**2
VISCOUS_LOSS = (DENSITY * VISCOSITY / 2) ** 0.5
HEAT_LOSS = (HEAT_RATIO - 1) / STIFFNESS * (CONDUCTIVITY / (2 * SPECIFIC_HEAT * DENSITY)) ** 0.5
RADIATION = DENSITY / (2 * np.pi * SOUND_SPEED)
LIP_MASS = 8 * DENSITY / (3 * np.pi**1.5)

# Series in θ², from its highest power down. The first two are good to |θ| = 2, the last to 1.3.
_COSH = tuple(map(f32, [1 / 40320, 1 / 720, 1 / 24, 1 / 2, 1]))
_SINHC = tuple(map(f32, [1 / 362880, 1 / 5040, 1 / 120, 1 / 6, 1]))
_THETA_COTH = tuple(map(f32, [2 / 93555, -1 / 4725, 2 / 945, -1 / 45, 1 / 3, 1]))

# Rows of a prepared line, (sections + 1, 4, LANES). Its last section holds the lips' mass.
MASS, FRICTION, COMPLIANCE, SURFACE = range(4)
# Rows of the scratch array; all from PRESSURE on are complex.
SCRATCH_ROWS = 10
PRESSURE, FLOW, FREQUENCY, ROOT, WALL = range(0, SCRATCH_ROWS, 2)


@inline
def load(rows: np.ndarray, row: int, lane: int) -> complex:
    return complex(rows[row, lane], rows[row + 1, lane])


@inline
def store(rows: np.ndarray, row: int, lane: int, value: complex) -> None:
    rows[row, lane] = value.real
    rows[row + 1, lane] = value.imag


@inline
def divide(a: complex, b: complex) -> complex:
    """Complex division without the branches that stop a loop from vectorising."""
    return _times(a * b.conjugate(), f32(1) / (b.real * b.real + b.imag * b.imag))


@inline
def _times(a: complex, real: np.float32) -> complex:
    return complex(a.real * real, a.imag * real)


@inline
def _plus(a: complex, real: np.float32) -> complex:
    return complex(a.real + real, a.imag)


@inline
def _series(x: complex, coefficients: tuple) -> complex:
    """Knuth's scheme for real coefficients, which takes half the products of Horner's."""
    twice_real, squared = x.real + x.real, x.real * x.real + x.imag * x.imag
    slope, constant = coefficients[0], coefficients[1]
    for coefficient in coefficients[2:]:
        slope, constant = constant + twice_real * slope, coefficient - squared * slope
    return _plus(_times(x, slope), constant)


@inline
def prepare(areas: np.ndarray, lengths: np.ndarray, line: np.ndarray) -> None:
    """Work out all that does not depend on frequency."""
    sections = len(areas)
    for i in range(sections):
        section, area, length = line[i], areas[i], lengths[i]
        # A loop for each row, since one that wrote them all would not vectorise.
        for lane in range(LANES):
            section[MASS, lane] = f32(DENSITY) * length[lane] / area[lane]
        for lane in range(LANES):
            section[COMPLIANCE, lane] = f32(1 / STIFFNESS) * area[lane] * length[lane]
        for lane in range(LANES):
            section[SURFACE, lane] = f32(2 * np.pi**0.5) * np.sqrt(area[lane]) * length[lane]
        for lane in range(LANES):
            squared = area[lane] * area[lane]
            section[FRICTION, lane] = f32(VISCOUS_LOSS) * section[SURFACE, lane] / squared
    for lane in range(LANES):
        line[sections, MASS, lane] = f32(LIP_MASS) / np.sqrt(areas[sections - 1, lane])


@inline
def count_resonances(
    line: np.ndarray, omega: np.ndarray, count: np.ndarray, scratch: np.ndarray
) -> None:
    """Count the lossless resonances below omega: the sign changes of pressure along the tube."""
    for lane in range(LANES):
        w = omega[lane]
        scratch[PRESSURE, lane], scratch[FLOW, lane] = 1, 0
        scratch[FREQUENCY, lane] = w * w
        scratch[WALL, lane] = f32(WALL_MASS) / (f32(WALL_RESISTANCE**2) + f32(WALL_MASS**2) * w * w)
        scratch[ROOT, lane] = 0  # the count, kept here so that the loop below writes one array
    for i in range(len(line) - 1):
        section = line[i]
        for lane in range(LANES):
            mass = section[MASS, lane] * scratch[FREQUENCY, lane]
            give = section[COMPLIANCE, lane] - section[SURFACE, lane] * scratch[WALL, lane]
            x = mass * give  # -θ²
            diagonal = f32(1) - x * (f32(1 / 3) + x * (f32(1 / 45) + x * f32(2 / 945)))
            pressure, flow = scratch[PRESSURE, lane], scratch[FLOW, lane]
            after = diagonal * pressure - mass * flow
            scratch[FLOW, lane] = diagonal * flow + give * pressure
            scratch[PRESSURE, lane] = after
            scratch[ROOT, lane] += f32(1) if after * pressure < 0 else f32(0)
    lips = line[len(line) - 1]
    for lane in range(LANES):
        pressure = scratch[PRESSURE, lane]
        outside = pressure - lips[MASS, lane] * scratch[FREQUENCY, lane] * scratch[FLOW, lane]
        count[lane] = scratch[ROOT, lane] + (f32(1) if outside * pressure < 0 else f32(0))


@inline
def glottal_flow(
    line: np.ndarray, s: np.ndarray, loss: np.float32, to_scale: bool, scratch: np.ndarray
) -> None:
    """Leave in scratch[FLOW] the glottal flow that drives unit flow at the lips: 1 / H(s).

    `loss` scales every resistance, from 0 (the line that count_resonances sees) to 1. Unless it
    is `to_scale`, only the result's zeros are right.
    """
    lips = line[len(line) - 1]
    for lane in range(LANES):
        frequency = load(s, 0, lane)
        real, imaginary = frequency.imag, -frequency.real  # of ω
        root = np.sqrt(f32(0.5) * (np.sqrt(real * real + imaginary * imaginary) + real))
        root_omega = _times(complex(root, f32(0.5) * imaginary / root), loss)
        inertia = _times(frequency, f32(WALL_MASS))
        # 1 / (r + sm) = (sm − r) / ((sm)² − r²), in which the r on top is the loss.
        wall = divide(
            _plus(inertia, -loss * f32(WALL_RESISTANCE)),
            _plus(inertia * inertia, -f32(WALL_RESISTANCE**2)),
        )
        store(scratch, FREQUENCY, lane, frequency)
        store(scratch, ROOT, lane, root_omega)
        store(scratch, WALL, lane, wall + _times(root_omega, f32(HEAT_LOSS)))
    for lane in range(LANES):
        scratch[PRESSURE, lane], scratch[PRESSURE + 1, lane] = 1, 0
        scratch[FLOW, lane] = scratch[FLOW + 1, lane] = 0
    for i in range(len(line) - 1):
        section = line[i]
        for lane in range(LANES):
            frequency = load(scratch, FREQUENCY, lane)
            z = _times(frequency, section[MASS, lane])
            z += _times(load(scratch, ROOT, lane), section[FRICTION, lane])
            y = _times(frequency, section[COMPLIANCE, lane])
            y += _times(load(scratch, WALL, lane), section[SURFACE, lane])
            if to_scale:
                sinhc = _series(z * y, _SINHC)
                diagonal, z, y = _series(z * y, _COSH), z * sinhc, y * sinhc
            else:
                diagonal = _series(z * y, _THETA_COTH)
            pressure, flow = load(scratch, PRESSURE, lane), load(scratch, FLOW, lane)
            store(scratch, PRESSURE, lane, diagonal * pressure + z * flow)
            store(scratch, FLOW, lane, diagonal * flow + y * pressure)
    # By reciprocity, the pressure outside the lips that gives unit pressure at a closed glottis.
    for lane in range(LANES):
        frequency = load(scratch, FREQUENCY, lane)
        radiation = _plus(_times(frequency, -loss * f32(RADIATION)), lips[MASS, lane]) * frequency
        outside = load(scratch, PRESSURE, lane) + radiation * load(scratch, FLOW, lane)
        store(scratch, FLOW, lane, outside)
