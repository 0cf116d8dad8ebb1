"""A broad-band spectrogram."""

import numpy as np
from matplotlib.axes import Axes

from codebook_core.speech.recording import Recording

WINDOW = 0.008  # s
MOST_COLUMNS = 2400
RANGE = 55  # dB shown


def draw_spectrogram(
    axes: Axes, recording: Recording, channel: int, span: tuple[float, float], top: float
) -> None:
    start, end = max(span[0], 0), min(span[1], recording.samples / recording.rate)
    if end <= start:
        return
    times = np.linspace(start, end, int(np.clip((end - start) / 0.002, 2, MOST_COLUMNS)))
    # About 20 s at a time, so that a long recording is never all in memory.
    parts = np.array_split(times, min(int((end - start) / 20) + 1, len(times)))
    spectra = [recording.stretch(part, channel).power_spectra(WINDOW, padding=4) for part in parts]
    hz = spectra[0][0]
    shown = hz <= top
    power = np.concatenate([power[:, shown] for _, power in spectra]) * (
        hz[shown] ** 2 + 200**2
    )  # +6 dB an octave
    level = 10 * np.log10(power.T + 1e-20)
    loudest = max(level.max(), -60)
    extent = (start, end, 0, hz[shown][-1])
    axes.imshow(
        level,
        "Greys",
        vmin=loudest - RANGE,
        vmax=loudest + 8,
        origin="lower",
        aspect="auto",
        extent=extent,
    )
