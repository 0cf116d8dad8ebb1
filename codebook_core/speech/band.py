"""Find the band that has sound, which an earlier rate or a codec may have left far below the rate.

Linear prediction spends its poles on the edge of an empty band, and so loses formants.
"""

import numpy as np
from scipy import ndimage

from codebook_core.speech.recording import Recording, spread_runs

RATES = np.array([6000, 7000, 8000, 9000, 10_000, 11_025, 12_000, 13_000, 14_000])  # Hz
RUNS, RUN_FRAMES = 16, 20
STEP = 50  # Hz between bins
CLIFF = 25.0  # dB


def narrowed(recording: Recording, channel: int, frames: np.ndarray) -> Recording:
    """At the rate that suits the band heard in these frames of a channel, counted from 0."""
    times = recording.frame_times()
    spectra = [
        recording.stretch(times[run], channel).power_spectra(1 / STEP)
        for run in spread_runs(frames, RUNS, RUN_FRAMES)
    ]
    hz, power = spectra[0][0], np.vstack([power for _, power in spectra])
    loud = power.sum(axis=1) >= 1e-3 * power.sum(axis=1).max()
    level = 10 * np.log10(
        np.percentile(ndimage.uniform_filter1d(power[loud].astype(float), 5), 80, axis=0).clip(
            1e-20
        )
    )
    for rate in RATES[RATES < 0.9 * recording.rate]:
        edge = rate / 2
        below = np.median(level[(hz > edge - 1000) & (hz < edge - 200)])
        above = level[(hz > edge + 350) & (hz < edge + 3000)]
        if below - above.max() > CLIFF and above[0] - np.median(above) < 15:
            return recording.downsampled(rate)
    return recording
