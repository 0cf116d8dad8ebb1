"""Find the channel that holds the speech. Mixing would cancel an inverted one, or add a buzz."""

from itertools import pairwise

import numpy as np

from codebook_core.speech.recording import Recording

BAND_EDGES = (100, 500, 1000, 1800, 2700, 3800)  # Hz
EXCERPTS, EXCERPT_FRAMES = 20, 300
FAINT = 1e-3  # a channel with less than this share of the best one's power is only crosstalk


def choose_channel(recording: Recording) -> int:
    """From 0: the first channel that is about as speech-like as any."""
    if recording.channels == 1:
        return 0
    scores, powers = np.array([_measure(recording, c) for c in range(recording.channels)]).T
    scores = np.where(powers >= FAINT * powers.max(), scores, -1)
    similar = scores >= 0.85 * scores.max()
    return int(np.argmax(similar & (powers >= 0.5 * powers[similar].max())))


def _measure(recording: Recording, channel: int) -> tuple[float, float]:
    """How speech-like a channel is, and its power where the formants lie.

    A mouth keeps changing the shape of the spectrum. Noise, hum and a laryngograph do not, and
    the last two have little power above 500 Hz.
    """
    times = recording.frame_times()
    parts = []
    for part in np.array_split(times, min(EXCERPTS, -(-len(times) // EXCERPT_FRAMES))):
        hz, power = recording.stretch(part[:EXCERPT_FRAMES], channel).power_spectra(0.04)
        parts.append(power @ np.transpose([(hz >= a) & (hz < b) for a, b in pairwise(BAND_EDGES)]))
    bands = np.concatenate(parts).astype(float) + 1e-20
    total = bands.sum(axis=1, keepdims=True)
    loud = total[:, 0] >= 0.1 * np.percentile(total, 98)
    shape = 10 * np.log10(bands[loud] / total[loud] + 1e-4)
    formant_power = bands[loud, 1:].sum(axis=1).mean()
    share = min(formant_power / total[loud].mean(), 0.2)
    return float(shape.std(axis=0).mean() * share**0.5), float(formant_power)
