"""A broad-band spectrogram."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from codebook_core.speech.recording import Recording

WINDOW, STEP = 0.008, 0.002  # s
MOST_COLUMNS = 2400
RANGE, HEADROOM = 55, 8  # dB: shown below the loudest, and by which that falls short of black


def darkness(
    recording: Recording, channel: int, times: np.ndarray, top: float
) -> tuple[np.ndarray, float]:
    """(frequencies, times) from 0 for white to 1 for black, and the highest frequency in Hz."""
    # About 20 s at a time, so that a long recording is never all in memory.
    parts = np.array_split(times, min(int((times[-1] - times[0]) / 20) + 1, len(times)))
    spectra = [recording.stretch(part, channel).power_spectra(WINDOW, padding=4) for part in parts]
    hz = spectra[0][0]
    shown = hz <= top
    emphasis = hz[shown] ** 2 + 200**2  # +6 dB an octave
    power = np.concatenate([power[:, shown] for _, power in spectra]) * emphasis
    level = 10 * np.log10(power.T + 1e-20)
    quietest = max(level.max(), -60) - RANGE
    return np.clip((level - quietest) / (RANGE + HEADROOM), 0, 1), float(hz[shown][-1])


def draw_spectrogram(
    axes: Axes,
    recording: Recording,
    channel: int,
    span: tuple[float, float],
    top: float,
    clock: Callable[[np.ndarray], np.ndarray] | None = None,
) -> None:
    """`clock` turns the axes' times into the recording's, if they differ."""
    times = np.linspace(*span, int(np.clip((span[1] - span[0]) / STEP, 2, MOST_COLUMNS)))
    own = clock(times) if clock else times
    inside = (own >= 0) & (own <= recording.duration)
    if inside.sum() > 1:
        image, highest = darkness(recording, channel, own[inside], top)
        extent = (times[inside][0], times[inside][-1], 0, highest)
        axes.imshow(image, "Greys", vmin=0, vmax=1, origin="lower", aspect="auto", extent=extent)
