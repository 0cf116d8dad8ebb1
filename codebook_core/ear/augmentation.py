"""Faults of rooms and microphones, which are added to the copies that an ear is trained on."""

import numpy as np
from scipy import fft, signal

Curve = np.ndarray | list[float]
Degraded = tuple[np.ndarray, float]  # samples, and the harm done to their formants from 0 to 1
OCTAVES = 62.5 * 2 ** np.arange(8)  # Hz


def augment(samples: np.ndarray, rate: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Add one or two random faults. Also returns how clear the formants are left, from 0 to 1."""
    clarity = 1.0
    faults, shares = zip(*AUGMENTATIONS.items(), strict=True)
    for number in np.sort(rng.choice(len(faults), rng.integers(1, 3), replace=False, p=shares)):
        samples, harm = faults[number](samples, rate, rng)
        clarity *= 1 - harm
    return samples.astype(np.float32), clarity


def filtered(samples: np.ndarray, rate: float, hz: Curve, db: Curve) -> np.ndarray:
    """Filter with no delay, interpolating between the gains `db` at the frequencies `hz`."""
    size = fft.next_fast_len(len(samples) + 1000, real=True)
    gain = 10 ** (np.interp(fft.rfftfreq(size, 1 / rate), hz, db) / 20)
    return np.asarray(fft.irfft(fft.rfft(samples, size) * gain, size)[: len(samples)])


def _echo(samples: np.ndarray, rate: float, rng: np.random.Generator) -> Degraded:
    seconds, direct_db = rng.uniform(0.15, 0.8), rng.uniform(-6, 12)
    time = np.arange(round(seconds * rate)) / rate
    response = rng.normal(size=len(time)) * 1000 ** (-time / seconds) * (time > 0.003)
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    echoed = signal.fftconvolve(samples, response)[: len(samples)]
    return echoed, float(np.interp(direct_db, [3, 12], [1, 0.2]))


def _noise(samples: np.ndarray, rate: float, rng: np.random.Generator) -> Degraded:
    below_db = rng.uniform(3, 30)
    colour = rng.uniform(-6, 1) * np.arange(8) + rng.normal(0, 2, 8)
    noise = filtered(rng.normal(size=len(samples)), rate, OCTAVES, colour)
    noise *= samples.std() / noise.std() * 10 ** (-below_db / 20)
    return samples + noise, float(np.interp(below_db, [10, 25], [1, 0]))


def _clipping(samples: np.ndarray, rate: float, rng: np.random.Generator) -> Degraded:
    lost_db = rng.uniform(6, 30)
    limit = np.abs(samples).max() * 10 ** (-lost_db / 20)
    return np.clip(samples, -limit, limit), float(np.interp(lost_db, [6, 16], [0, 1]))


def _telephone(samples: np.ndarray, rate: float, rng: np.random.Generator) -> Degraded:
    low, high = rng.uniform(50, 350), rng.uniform(3300, 5500)
    return filtered(samples, rate, [low / 3, low, high, 1.1 * high], [-40, 0, 0, -90]), 0.0


def _microphone(samples: np.ndarray, rate: float, rng: np.random.Generator) -> Degraded:
    return filtered(samples, rate, OCTAVES, rng.normal(0, 4, 8).cumsum()), 0.0


# In the order that sound meets them, with how often each is chosen.
AUGMENTATIONS = {_echo: 0.22, _noise: 0.25, _microphone: 0.23, _clipping: 0.08, _telephone: 0.22}
