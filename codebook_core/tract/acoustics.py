"""The tract as a lossy transmission line, closed at the glottis, in cgs units.

Per unit length, for a section of area A and perimeter P, with ω = s / j:

    Z = (P / A²) √(ωρμ / 2) + sρ / A
    Y = P (η − 1) / (ρc²) · √(λω / (2 c_p ρ)) + sA / (ρc²) + P / (r + s m)
    Z_lips = ρω² / (2πc) + s · 8ρ / (3π √(πA))

A section's chain matrix is (sinh θ / θ) [[θ coth θ, Z], [Y, θ coth θ]], with θ² = ZY over its
length. The first factor moves no resonance, so only a spectrum needs it.

Formants are the line's poles, and not the peaks of its spectrum:
1. Bracket each lossless resonance by counting.
2. Follow it to the pole as the losses are raised.
3. Solve again, with more care, the tubes whose poles are close, broad or unconverged.

Kernels work on one SIMD block of LANES tubes. Complex values are kept as two rows.
"""

from typing import NamedTuple

import numpy as np

from codebook_core.kernels import (
    LANES,
    blocks_to_rows,
    divide,
    inline,
    kernel,
    paste,
    rows_to_blocks,
)
from codebook_core.tract.parameters import CLOSED_AREA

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
SCRATCH_ROWS = 14
PRESSURE, FLOW, FREQUENCY, ROOT, WALL, WALL_CHANGE, BY_POLE = range(0, SCRATCH_ROWS, 2)

CEPSTRUM_ORDER = 12
# Hz, for the reference speaker. It holds F1-F3, and most adults' fit under 4 kHz.
CEPSTRUM_FREQUENCIES = 100 + (np.arange(36) + 0.5) * 3400 / 36
# Hz added to every bandwidth, for the open glottis and the blur of a short analysis window.
CEPSTRUM_DAMPING = 150.0

TOLERANCE = 2 * np.pi * 0.5  # rad/s: the last correction of a converged pole is below this
NUDGE = 150.0  # rad/s: the first step, a typical half bandwidth
HELD_OFF = 300.0  # rad/s
LONGEST_STEP = 1500.0  # rad/s: keeps a search from leaping over a pole


@inline
def load(rows: np.ndarray, row: int, lane: int) -> complex:
    return complex(rows[row, lane], rows[row + 1, lane])


@inline
def store(rows: np.ndarray, row: int, lane: int, value: complex) -> None:
    rows[row, lane] = value.real
    rows[row + 1, lane] = value.imag


@inline
def _times(a: complex, real: np.float32) -> complex:
    return complex(a.real * real, a.imag * real)


@inline
def _plus(a: complex, real: np.float32) -> complex:
    return complex(a.real + real, a.imag)


@inline
def series(x: complex, coefficients: tuple) -> complex:
    """A polynomial with real coefficients, by Knuth's scheme: half the products of Horner's."""
    twice_real, squared = x.real + x.real, x.real * x.real + x.imag * x.imag
    slope, constant = coefficients[0], coefficients[1]
    for coefficient in coefficients[2:]:
        slope, constant = constant + twice_real * slope, coefficient - squared * slope
    return _plus(_times(x, slope), constant)


@paste
def prepare(areas: np.ndarray, lengths: np.ndarray, line: np.ndarray) -> None:
    """Fill `line` with each section's constants, which do not depend on frequency."""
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


@paste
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


@paste
def _start_at_glottis(s: np.ndarray, loss: np.float32, scratch: np.ndarray) -> None:
    """Fill scratch with all that depends on frequency alone, and with unit pressure and no flow.

    `loss` scales every resistance, from 0 (the line that count_resonances sees) to 1.
    """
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


@inline
def _impedance_and_admittance(
    section: np.ndarray, scratch: np.ndarray, lane: int
) -> tuple[complex, complex]:
    """Z and Y of a whole section."""
    frequency = load(scratch, FREQUENCY, lane)
    viscous = _times(load(scratch, ROOT, lane), section[FRICTION, lane])
    yielding = _times(load(scratch, WALL, lane), section[SURFACE, lane])
    return (
        _times(frequency, section[MASS, lane]) + viscous,
        _times(frequency, section[COMPLIANCE, lane]) + yielding,
    )


@inline
def _cross(z: complex, y: complex, to_scale: bool, scratch: np.ndarray, lane: int) -> None:
    """Carry the pressure and flow in scratch across a section, by its chain matrix."""
    if to_scale:
        sinhc = series(z * y, _SINHC)
        diagonal, z, y = series(z * y, _COSH), z * sinhc, y * sinhc
    else:
        diagonal = series(z * y, _THETA_COTH)
    pressure, flow = load(scratch, PRESSURE, lane), load(scratch, FLOW, lane)
    store(scratch, PRESSURE, lane, diagonal * pressure + z * flow)
    store(scratch, FLOW, lane, diagonal * flow + y * pressure)


@paste
def glottal_flow(
    line: np.ndarray, s: np.ndarray, loss: np.float32, to_scale: bool, scratch: np.ndarray
) -> None:
    """Leave in scratch[FLOW] the glottal flow that drives unit flow at the lips: 1 / H(s).

    Unless it is `to_scale`, only the result's zeros are right.
    """
    lips = line[len(line) - 1]
    _start_at_glottis(s, loss, scratch)
    for i in range(len(line) - 1):
        section = line[i]
        for lane in range(LANES):
            z, y = _impedance_and_admittance(section, scratch, lane)
            _cross(z, y, to_scale, scratch, lane)
    # By reciprocity, the pressure outside the lips that gives unit pressure at a closed glottis.
    for lane in range(LANES):
        frequency = load(scratch, FREQUENCY, lane)
        radiation = _plus(_times(frequency, -loss * f32(RADIATION)), lips[MASS, lane]) * frequency
        outside = load(scratch, PRESSURE, lane) + radiation * load(scratch, FLOW, lane)
        store(scratch, FLOW, lane, outside)


@kernel
def pole_shifts(areas: np.ndarray, lengths: np.ndarray, poles: np.ndarray) -> np.ndarray:
    """How far each pole's frequency moves, to first order, from one tube to others that are near.

    areas, lengths: (tubes, blocks, sections, LANES). poles: (blocks, 2 * count, LANES) in rad/s,
    of the first tube. Returns (blocks, count, tubes, LANES) in rad/s.

    A pole's derivatives by each section's area and length are its sensitivity functions. They come
    from Fant's formula, with the losses kept. At a pole, any small changes of the line obey

        Σ (P δY / Y − K δZ / Z) = u² δZ_lips

    where P = Y p² and K = Z u² are a section's means, of pressure p and flow u. Along a section
    P − K is constant, and P + K is the rise in p u. A change of an area or a length has to be
    balanced by one of the pole s, on which Y and Z depend too.
    """
    (tubes, blocks, sections, _), count = areas.shape, poles.shape[1] // 2
    shifts = np.zeros((blocks, count, tubes, LANES), f32)
    line = np.empty((sections + 1, 4, LANES), f32)
    by_area, by_length = np.empty(LANES, f32), np.empty(LANES, f32)
    scratch, changes = np.empty((SCRATCH_ROWS, LANES), f32), np.empty((sections, 4, LANES), f32)
    for block in range(blocks):
        prepare(areas[0, block], lengths[0, block], line)
        for n in range(count):
            _start_at_glottis(poles[block, 2 * n : 2 * n + 2], f32(1), scratch)
            _balance(line, scratch, changes)
            for i in range(sections):
                area, length, change = areas[0, block, i], lengths[0, block, i], changes[i]
                for lane in range(LANES):
                    by_pole = load(scratch, BY_POLE, lane)
                    by_area[lane] = (load(change, 0, lane) * by_pole).imag / area[lane]
                    by_length[lane] = (load(change, 2, lane) * by_pole).imag / length[lane]
                for tube in range(1, tubes):
                    for lane in range(LANES):
                        shift = by_area[lane] * (areas[tube, block, i, lane] - area[lane])
                        shift += by_length[lane] * (lengths[tube, block, i, lane] - length[lane])
                        shifts[block, n, tube, lane] += shift
    return shifts


@paste
def _balance(line: np.ndarray, scratch: np.ndarray, changes: np.ndarray) -> None:
    """Differentiate Fant's sum along the line, at the pole that scratch was started with.

    Fills changes (sections, 4, LANES) with its complex derivatives by each log area and log length,
    and scratch[BY_POLE] with the change of pole that balances one unit of it.
    """
    half = f32(0.5)
    for lane in range(LANES):
        heat = _times(load(scratch, ROOT, lane), f32(HEAT_LOSS))
        wall = load(scratch, WALL, lane) - heat
        by_log_pole = _times(wall * wall, f32(WALL_RESISTANCE)) - wall + _times(heat, half)
        store(scratch, WALL_CHANGE, lane, by_log_pole - load(scratch, WALL, lane))
        scratch[BY_POLE, lane] = scratch[BY_POLE + 1, lane] = 0
    for i in range(len(changes)):
        section, change = line[i], changes[i]
        for lane in range(LANES):
            z, y = _impedance_and_admittance(section, scratch, lane)
            pressure, flow = load(scratch, PRESSURE, lane), load(scratch, FLOW, lane)
            _cross(z, y, True, scratch, lane)
            difference = y * pressure * pressure - z * flow * flow
            total = load(scratch, PRESSURE, lane) * load(scratch, FLOW, lane) - pressure * flow
            # The parts of P and K that are lost go as other powers of the area, and of s.
            on_wall = _times(divide(total + difference, y), half * section[SURFACE, lane])
            viscous = _times(divide(total - difference, z), half * half * section[FRICTION, lane])
            viscous *= load(scratch, ROOT, lane)
            yielding = _times(on_wall * load(scratch, WALL, lane), half)
            store(change, 0, lane, total + viscous - yielding)
            store(change, 2, lane, difference)
            by_pole = difference + viscous + on_wall * load(scratch, WALL_CHANGE, lane)
            store(scratch, BY_POLE, lane, load(scratch, BY_POLE, lane) + by_pole)
    lips, change = line[len(changes)], changes[len(changes) - 1]
    for lane in range(LANES):
        s, flow = load(scratch, FREQUENCY, lane), load(scratch, FLOW, lane)
        inertia = _times(s * flow * flow, lips[MASS, lane])
        radiated = _times(s * s * flow * flow, f32(2 * RADIATION))
        store(change, 0, lane, load(change, 0, lane) + _times(inertia, half))
        store(scratch, BY_POLE, lane, divide(s, inertia - radiated - load(scratch, BY_POLE, lane)))


def cosine_basis(points: int, orders: np.ndarray) -> np.ndarray:
    """(points, orders): cosines over a band that is sampled at the middles of equal bins."""
    return np.cos(np.pi * np.outer(np.arange(points) + 0.5, orders) / points)


def log_spectrum_to_cepstrum(log_magnitude: np.ndarray) -> np.ndarray:
    """(..., 36) natural logs at CEPSTRUM_FREQUENCIES to (..., 12) liftered coefficients.

    The raised-sine lifter plays down both tilt and fine detail. Its height makes a unit of
    distance mean about as much movement as a Bark of formant distance, so that k carries over.
    """
    orders = np.arange(1, CEPSTRUM_ORDER + 1)
    lifter = 0.4 + 1.6 * np.sin(np.pi * orders / (CEPSTRUM_ORDER + 1))
    points = len(CEPSTRUM_FREQUENCIES)
    return log_magnitude @ (cosine_basis(points, orders) * lifter * 2 / points)


def tube_blocks_to_transfer(
    areas: np.ndarray, lengths: np.ndarray, hz: np.ndarray, damping: float
) -> np.ndarray:
    """Flow at the lips over flow at the glottis, (blocks * LANES, len(hz)). NaN if closed."""
    s = np.column_stack([np.full(len(hz), np.pi * damping), 2 * np.pi * hz]).astype(np.float32)
    transfer = _transfer(areas, lengths, s).reshape(-1, len(hz))
    transfer[~(areas.min(axis=1).ravel() > CLOSED_AREA)] = np.nan
    return transfer


@kernel
def _transfer(areas: np.ndarray, lengths: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    transfer = np.empty((len(areas), LANES, len(frequencies)), np.complex64)
    line = np.empty((areas.shape[1] + 1, 4, LANES), np.float32)
    scratch, s = np.empty((SCRATCH_ROWS, LANES), np.float32), np.empty((2, LANES), np.float32)
    for block in range(len(areas)):
        prepare(areas[block], lengths[block], line)
        for i in range(len(frequencies)):
            for lane in range(LANES):
                s[0, lane], s[1, lane] = frequencies[i, 0], frequencies[i, 1]
            glottal_flow(line, s, np.float32(1), True, scratch)
            for lane in range(LANES):
                real, imaginary = scratch[FLOW, lane], scratch[FLOW + 1, lane]
                power = real * real + imaginary * imaginary
                transfer[block, lane, i] = complex(real / power, -imaginary / power)
    return transfer


class _Effort(NamedTuple):
    spare: int  # poles followed beyond those wanted, in case one of them ends up lower
    reach: float  # half waves above its own, up to which each lossless resonance is sought
    bisections: int
    stages: int  # steps in which the losses are raised
    evaluations: int  # of the line, at most, for each pole at each stage


_EFFORTS = (
    _Effort(spare=0, reach=1.5, bisections=4, stages=1, evaluations=5),
    _Effort(spare=1, reach=2.5, bisections=6, stages=1, evaluations=8),
    _Effort(spare=2, reach=2.5, bisections=8, stages=3, evaluations=7),
    _Effort(spare=3, reach=2.5, bisections=12, stages=10, evaluations=12),
)


def tube_blocks_to_poles(areas: np.ndarray, lengths: np.ndarray, wanted: int) -> np.ndarray:
    """The lowest poles in rad/s, (blocks * LANES, wanted), in order. NaN for a closed tube."""
    is_open = areas.min(axis=1).ravel() > CLOSED_AREA
    poles, solved = _attempt(areas, lengths, wanted, _EFFORTS[0], len(is_open))
    for effort in _EFFORTS[1:]:
        hard = np.flatnonzero(is_open & ~solved)
        if not len(hard):
            break
        again = (rows_to_blocks(x[hard // LANES, :, hard % LANES]) for x in (areas, lengths))
        poles[hard], solved[hard] = _attempt(next(again), next(again), wanted, effort, len(hard))
    poles[~(is_open & solved)] = complex(np.nan, np.nan)
    return poles


def _attempt(
    areas: np.ndarray, lengths: np.ndarray, wanted: int, effort: _Effort, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Poles (count, wanted), and whether each tube's are reliable."""
    found, starts = _solve(areas, lengths, wanted + effort.spare, *effort[1:])
    poles = blocks_to_rows(found, count).copy().view(np.complex64)
    if effort.spare:
        poles = np.take_along_axis(poles, np.argsort(poles.imag, axis=1), axis=1)
        if effort is _EFFORTS[-1]:
            return poles[:, :wanted], poles[:, :wanted].imag.min(axis=1) > 0
        # Losses lower the higher poles, so one above its lossless place follows a skipped one.
        rise = poles.imag[:, 1:] / blocks_to_rows(starts, count)[:, 1:-1]
        return poles[:, :wanted], (rise.max(axis=1) < 1.02) & (poles[:, 0].imag > 0)
    # A pole pulled well off its place has a broad neighbour, which may have sunk below it.
    gaps = np.diff(starts, axis=1)
    gaps[:, 1:] = np.minimum(gaps[:, 1:], gaps[:, :-1])
    sound = (np.abs(found[:, 1::2] - starts[:, :-1]) < 0.2 * gaps).all(axis=1)
    # Radiation can sink the next pole by up to 0.1 (ka)², for lips of radius a.
    ka_squared = (starts[:, -1] / SOUND_SPEED) ** 2 * areas[:, -1] / np.pi
    sound &= starts[:, -1] > (1.02 + 0.11 * ka_squared) * starts[:, -2]
    return poles, sound.ravel()[:count]


@paste
def _lossless(
    line: np.ndarray,
    lengths: np.ndarray,
    reach: float,
    bisections: int,
    low: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Leave in `low` the first len(low) lossless resonances. Each count narrows every bracket."""
    resonances = len(low)
    high = np.empty((resonances, LANES), f32)
    omega, count = np.empty(LANES, f32), np.empty(LANES, f32)
    for i in range(len(lengths)):
        for lane in range(LANES):
            omega[lane] = lengths[i, lane] + (omega[lane] if i else f32(0))
    for n in range(resonances):
        top = f32((n + reach) * np.pi * SOUND_SPEED)
        for lane in range(LANES):
            low[n, lane], high[n, lane] = 0, top / omega[lane]
    for n in range(resonances):
        for _ in range(bisections):
            for lane in range(LANES):
                omega[lane] = f32(0.5) * (low[n, lane] + high[n, lane])
            count_resonances(line, omega, count, scratch)
            for m in range(n, resonances):
                for lane in range(LANES):
                    w, above = omega[lane], count[lane] > f32(m)
                    high[m, lane] = w if above & (w < high[m, lane]) else high[m, lane]
                    low[m, lane] = w if (not above) & (w > low[m, lane]) else low[m, lane]
        for lane in range(LANES):
            low[n, lane] = f32(0.5) * (low[n, lane] + high[n, lane])


@paste
def _follow(
    line: np.ndarray,
    loss: np.float32,
    evaluations: int,
    found: np.ndarray,
    n: int,
    correction: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Move pole n to a zero of 1 / H, by Newton steps on the parabola through the last 3 values."""
    s = found[2 * n : 2 * n + 2]
    past = np.zeros((8, LANES), f32)  # the last s, the one before, the last value, the last slope
    for evaluation in range(evaluations):
        glottal_flow(line, s, loss, False, scratch)
        # Divide out the other poles, so that two starts cannot fall onto one. The higher ones are
        # not yet exact, so they are held off in the right half plane, where no search goes.
        for m in range(len(found) // 2):
            for lane in range(LANES if m != n else 0):
                real = found[2 * m, lane] if m < n else f32(HELD_OFF)
                apart = load(s, 0, lane) - complex(real, found[2 * m + 1, lane])
                apart = complex(apart.real * f32(1e-4), apart.imag * f32(1e-4))
                store(scratch, FLOW, lane, divide(load(scratch, FLOW, lane), apart))
        curved = f32(1) if evaluation > 1 else f32(0)
        for lane in range(LANES):
            here, value = load(s, 0, lane), load(scratch, FLOW, lane)
            last, before = load(past, 0, lane), load(past, 2, lane)
            slope = divide(value - load(past, 4, lane), here - last)
            bend = divide(slope - load(past, 6, lane), here - before) * (here - last)
            step = divide(value, slope + complex(bend.real * curved, bend.imag * curved))
            store(past, 2, lane, last)
            store(past, 0, lane, here)
            store(past, 4, lane, value)
            store(past, 6, lane, slope)
            store(scratch, FLOW, lane, step)
        moving = 0
        for lane in range(LANES):
            step = load(scratch, FLOW, lane)
            if evaluation == 0:
                step, correction[lane] = complex(f32(NUDGE), f32(0)), f32(np.inf)
            # Once converged, stay put: further slopes would be rounding noise.
            if correction[lane] >= f32(TOLERANCE):
                size = abs(step.real) + abs(step.imag)
                share = min(f32(1), f32(LONGEST_STEP) / size)
                s[0, lane] -= share * step.real
                s[1, lane] -= share * step.imag
                # The first slope spans the nudge, so a short step along it proves nothing.
                correction[lane] = size + (f32(TOLERANCE) if evaluation == 1 else f32(0))
                moving += 1 if correction[lane] >= f32(TOLERANCE) else 0
        if not moving:
            break


@kernel
def _solve(
    areas: np.ndarray,
    lengths: np.ndarray,
    followed: int,
    reach: float,
    bisections: int,
    stages: int,
    evaluations: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Poles (blocks, 2 * followed, LANES), NaN if unconverged, and one more lossless resonance."""
    blocks, sections = areas.shape[0], areas.shape[1]
    poles = np.empty((blocks, 2 * followed, LANES), f32)
    starts = np.empty((blocks, followed + 1, LANES), f32)
    line = np.empty((sections + 1, 4, LANES), f32)
    scratch, correction = np.empty((SCRATCH_ROWS, LANES), f32), np.empty((followed, LANES), f32)
    for block in range(blocks):
        found, start = poles[block], starts[block]
        prepare(areas[block], lengths[block], line)
        _lossless(line, lengths[block], reach, bisections, start, scratch)
        for n in range(followed):
            for lane in range(LANES):
                found[2 * n, lane], found[2 * n + 1, lane] = 0, start[n, lane]
        for stage in range(stages):
            for n in range(followed):
                loss = f32((stage + 1) / stages)
                _follow(line, loss, evaluations, found, n, correction[n], scratch)
        for n in range(followed):
            for lane in range(LANES):
                if not (correction[n, lane] < f32(TOLERANCE) and found[2 * n, lane] < 0):
                    found[2 * n + 1, lane] = np.nan
    return poles, starts
