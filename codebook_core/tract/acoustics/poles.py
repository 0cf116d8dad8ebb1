"""Formants as poles of the lossy line, not as peaks of its spectrum.

1. Bracket each lossless resonance by counting.
2. Follow it to the pole as the losses are raised.
3. Solve again, with more care, the tubes whose poles are close, broad or unconverged.
"""

from typing import NamedTuple

import numpy as np

from codebook_core.kernels import LANES, inline, kernel, lanes_to_rows, rows_to_lanes
from codebook_core.tract.acoustics.line import (
    FLOW,
    SCRATCH_ROWS,
    SOUND_SPEED,
    count_resonances,
    divide,
    glottal_flow,
    load,
    prepare,
    store,
)
from codebook_core.tract.parameters import CLOSED_AREA

f32 = np.float32
TOLERANCE = 2 * np.pi * 0.5  # rad/s: the last correction of a converged pole is below this
NUDGE = 150.0  # rad/s: the first step, a typical half bandwidth
HELD_OFF = 300.0  # rad/s
LONGEST_STEP = 1500.0  # rad/s: keeps a search from leaping over a pole


class _Effort(NamedTuple):
    spare: int  # poles followed beyond those wanted, in case one of them ends up lower
    reach: float  # half waves above its own, up to which each lossless resonance is sought
    bisections: int
    stages: int  # steps in which the losses are raised
    evaluations: int  # of the line, at most, for each pole at each stage


_EFFORTS = (
    _Effort(spare=0, reach=1.5, bisections=6, stages=1, evaluations=6),
    _Effort(spare=2, reach=2.5, bisections=7, stages=1, evaluations=10),
    _Effort(spare=2, reach=2.5, bisections=8, stages=3, evaluations=7),
    _Effort(spare=3, reach=2.5, bisections=12, stages=10, evaluations=12),
)


def tube_lanes_to_poles(areas: np.ndarray, lengths: np.ndarray, wanted: int) -> np.ndarray:
    """The lowest poles in rad/s, (blocks * LANES, wanted), in order. NaN for a closed tube."""
    is_open = areas.min(axis=1).ravel() > CLOSED_AREA
    poles, solved = _attempt(areas, lengths, wanted, _EFFORTS[0], len(is_open))
    for effort in _EFFORTS[1:]:
        hard = np.flatnonzero(is_open & ~solved)
        if not len(hard):
            break
        again = (rows_to_lanes(x[hard // LANES, :, hard % LANES]) for x in (areas, lengths))
        poles[hard], solved[hard] = _attempt(next(again), next(again), wanted, effort, len(hard))
    poles[~(is_open & solved)] = complex(np.nan, np.nan)
    return poles


def _attempt(
    areas: np.ndarray, lengths: np.ndarray, wanted: int, effort: _Effort, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Poles (count, wanted), and whether each tube's can be trusted."""
    found, starts = _solve(areas, lengths, wanted + effort.spare, *effort[1:])
    poles = lanes_to_rows(found, count).copy().view(np.complex64)
    if effort.spare:
        poles = np.take_along_axis(poles, np.argsort(poles.imag, axis=1), axis=1)
        if effort is _EFFORTS[-1]:
            return poles[:, :wanted], poles[:, :wanted].imag.min(axis=1) > 0
        # Losses lower the higher poles, so one above its lossless place follows a skipped one.
        rise = poles.imag[:, 1:] / lanes_to_rows(starts, count)[:, 1:-1]
        return poles[:, :wanted], (rise.max(axis=1) < 1.02) & (poles[:, 0].imag > 0)
    # A pole pulled well off its place has a broad neighbour, which may have sunk below it.
    gaps = np.diff(starts, axis=1)
    gaps[:, 1:] = np.minimum(gaps[:, 1:], gaps[:, :-1])
    sound = (np.abs(found[:, 1::2] - starts[:, :-1]) < 0.2 * gaps).all(axis=1)
    # Radiation can sink the next pole by up to 0.1 (ka)², for lips of radius a.
    ka_squared = (starts[:, -1] / SOUND_SPEED) ** 2 * areas[:, -1] / np.pi
    sound &= starts[:, -1] > (1.02 + 0.11 * ka_squared) * starts[:, -2]
    return poles, sound.ravel()[:count]


@inline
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
    omega, count = np.zeros(LANES, f32), np.empty(LANES, f32)
    for i in range(len(lengths)):
        for lane in range(LANES):
            omega[lane] += lengths[i, lane]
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


@inline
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
                step, correction[lane] = complex(f32(NUDGE), f32(0)), np.inf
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
    poles = np.zeros((blocks, 2 * followed, LANES), f32)
    starts = np.empty((blocks, followed + 1, LANES), f32)
    line = np.empty((sections + 1, 4, LANES), f32)
    scratch, correction = np.empty((SCRATCH_ROWS, LANES), f32), np.empty((followed, LANES), f32)
    for block in range(blocks):
        found, start = poles[block], starts[block]
        prepare(areas[block], lengths[block], line)
        _lossless(line, lengths[block], reach, bisections, start, scratch)
        for n in range(followed):
            for lane in range(LANES):
                found[2 * n + 1, lane] = start[n, lane]
        for stage in range(stages):
            for n in range(followed):
                loss = f32((stage + 1) / stages)
                _follow(line, loss, evaluations, found, n, correction[n], scratch)
        for n in range(followed):
            for lane in range(LANES):
                if not (correction[n, lane] < f32(TOLERANCE) and found[2 * n, lane] < 0):
                    found[2 * n + 1, lane] = np.nan
    return poles, starts
