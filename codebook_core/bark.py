"""Traunmüller's Bark scale."""

import numpy as np


def hz_to_bark(hz: np.ndarray) -> np.ndarray:
    return 26.81 * hz / (1960 + hz) - 0.53


def bark_to_hz(bark: np.ndarray) -> np.ndarray:
    return 1960 * (bark + 0.53) / (26.28 - bark)


def bark_per_hz(hz: np.ndarray) -> np.ndarray:
    return 26.81 * 1960 / (1960 + hz) ** 2
