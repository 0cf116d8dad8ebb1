"""The lossy line in plain NumPy and double precision, with nothing shared with the kernels."""

import numpy as np

RHO, C, MU, ETA, LAMBDA, CP = 1.14e-3, 35_000.0, 1.86e-4, 1.4, 5.5e-5, 0.24
WALL_R, WALL_M = 1600.0, 1.5


def inverse_transfer(areas, lengths, s):
    """Glottal flow over lip flow for one tube, at complex frequencies s in rad/s."""
    omega = s / 1j
    pressure = RHO * omega**2 / (2 * np.pi * C) + s * 8 * RHO / (
        3 * np.pi * np.sqrt(np.pi * areas[-1])
    )
    flow = np.ones_like(s)
    for area, length in zip(map(float, areas[::-1]), map(float, lengths[::-1]), strict=True):
        perimeter = 2 * np.sqrt(np.pi * area)
        z = perimeter / area**2 * np.sqrt(omega * RHO * MU / 2) + s * RHO / area
        y = perimeter * (ETA - 1) / (RHO * C**2) * np.sqrt(LAMBDA * omega / (2 * CP * RHO))
        y = y + s * area / (RHO * C**2) + perimeter / (WALL_R + s * WALL_M)
        gamma = np.sqrt(z * y)
        cosh, sinh = np.cosh(gamma * length), np.sinh(gamma * length)
        pressure, flow = (
            cosh * pressure + z / gamma * sinh * flow,
            cosh * flow + y / gamma * sinh * pressure,
        )
    return flow


def sweep_peaks(areas, lengths):
    """The peaks of the transfer function on a 1 Hz grid up to 5 kHz."""
    hz = np.arange(1.0, 5001.0)
    level = -np.abs(inverse_transfer(areas, lengths, 2j * np.pi * hz))
    return hz[1:-1][(level[1:-1] > level[:-2]) & (level[1:-1] > level[2:])]


def polish_poles(areas, lengths, s):
    for _ in range(6):
        value, above, below = (inverse_transfer(areas, lengths, s + h) for h in (0, 0.01, -0.01))
        s = s - value * 0.02 / (above - below)
    return s


def count_poles(areas, lengths, top):
    """The poles from 120 Hz up to `top`, and up to 3 kHz wide, by the argument principle."""
    corners = 2 * np.pi * np.array([20 + 120j, 20 + 1j * top, -1500 + 1j * top, -1500 + 120j])
    path = np.concatenate(
        [np.linspace(a, b, 1500) for a, b in zip(corners, np.roll(corners, -1), strict=True)]
    )
    phase = np.unwrap(np.angle(inverse_transfer(areas, lengths, path)))
    return round((phase[-1] - phase[0]) / (2 * np.pi))
