"""Find the channel that holds the speech. Mixing would cancel an inverted one, or add a buzz."""

from itertools import pairwise

import numpy as np

from codebook_core.speech.constants import TRACKING, TrackingConstants
from codebook_core.speech.recording import Recording, spread_runs

BAND_EDGES = (100, 500, 1000, 1800, 2700, 3800)  # Hz
EXCERPTS, EXCERPT_FRAMES = 20, 300
RUNS, RUN_FRAMES = 40, 50  # what is heard inside a tier's intervals, and again outside them


def choose_channel(
    recording: Recording, frames: np.ndarray | None = None, tuned: TrackingConstants = TRACKING
) -> int:
    """From 0: the first channel that is about as speech-like as any.

    frames: the rising numbers of the frames in one talker's intervals. Only the channels that
    speak in them are then considered.
    """
    if recording.channels == 1:
        return 0
    times = recording.frame_times()
    if frames is None:
        parts = np.array_split(times, min(EXCERPTS, -(-len(times) // EXCERPT_FRAMES)))
        return _clearest(_band_powers(recording, [part[:EXCERPT_FRAMES] for part in parts]), tuned)
    inside, outside = (
        _band_powers(recording, [times[run] for run in spread_runs(some, RUNS, RUN_FRAMES)])
        for some in (frames, np.delete(np.arange(len(times)), frames))
    )
    both = np.concatenate([inside, outside], axis=1)
    activity, count = _own_activity(both.sum(axis=2)), inside.shape[1]
    within = activity[:, :count].mean(axis=1) + 1e-9
    elsewhere = activity[:, count:].sum(axis=1) / max(outside.shape[1], 1)
    # Chiefly the contrast, but a tier with no gaps has only the amount to go by.
    fit = (within / (within + elsewhere + 0.01)) ** 4 * within**0.5
    # A laryngograph keeps to the intervals as well as the voice does.
    likeness = np.array([_measure(bands)[0] for bands in both]) + 1e-9
    fit *= np.minimum(2 * likeness / likeness.max(), 1)
    fitting = np.flatnonzero(fit >= tuned.channel_tie * fit.max())
    return int(fitting[_clearest(inside[fitting], tuned)])


def _band_powers(recording: Recording, runs: list[np.ndarray]) -> np.ndarray:
    """(channels, frames, bands), at each run's times."""
    parts = [np.zeros((recording.channels, 0, len(BAND_EDGES) - 1))]
    for times in runs:
        spectra = [
            recording.stretch(times, c).power_spectra(0.04) for c in range(recording.channels)
        ]
        hz = spectra[0][0]
        bands = np.transpose([(hz >= low) & (hz < high) for low, high in pairwise(BAND_EDGES)])
        parts.append(np.array([power @ bands for _, power in spectra]))
    return np.concatenate(parts, axis=1) + 1e-20


def _clearest(channels: np.ndarray, tuned: TrackingConstants) -> int:
    scores, powers = np.array([_measure(bands) for bands in channels]).T
    scores = np.where(powers >= tuned.crosstalk_share * powers.max(), scores, -1)
    similar = scores >= tuned.channel_tie * scores.max()
    return int(np.argmax(similar & (powers >= 0.5 * powers[similar].max())))


def _own_activity(power: np.ndarray) -> np.ndarray:
    """From 0 to 1, for (channels, frames): the sound that is neither noise nor another's crosstalk.

    Each channel is set against its own loud frames, so gain plays no part.
    """
    noise, loud = np.percentile(power, [5, 99], axis=1, keepdims=True)
    # leaks[a, b]: the least that b takes in of a's loud frames
    leaks = np.array(
        [
            np.percentile((power / source)[:, source >= 0.1 * top], 10, axis=1)
            for source, top in zip(power, loud, strict=True)
        ]
    )
    # Two microphones on one talker would each explain the other away.
    leaks[leaks * leaks.T > 0.05] = 0
    return np.asarray(np.sqrt(np.clip((power - 2 * noise - 3 * leaks.T @ power) / loud, 0, 1)))


def _measure(bands: np.ndarray) -> tuple[float, float]:
    """How speech-like a channel is, and its power where the formants lie.

    A mouth keeps changing the shape of the spectrum. Noise, hum and a laryngograph do not, and
    the last two have little power above 500 Hz.
    """
    total = bands.sum(axis=1, keepdims=True)
    loud = total[:, 0] >= 0.1 * np.percentile(total, 98)
    shape = 10 * np.log10(bands[loud] / total[loud] + 1e-4)
    formant_power = bands[loud, 1:].sum(axis=1).mean()
    share = min(formant_power / total[loud].mean(), 0.2)
    return float(shape.std(axis=0).mean() * share**0.5), float(formant_power)
