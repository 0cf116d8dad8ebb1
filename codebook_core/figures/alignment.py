"""Which moment of a second track goes with each moment of a first."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.spatial.distance import cdist

from codebook_core.figures.labels import are_estimates, pairing_keys, peak_times
from codebook_core.figures.plot_data import PlotData
from codebook_core.speech.observations import FRAME
from codebook_core.tract.scales import hz_to_bark

LEAST_SHARED = 0.5  # of the shorter one's labels, for two tracks to count as saying the same
MOST_STEPS = 2000  # of each track; the warping's memory is their product
STRETCH_COST = 0.5  # in the features' SDs, for a step along only one of the tracks
LOUDNESS_RANGE = 45  # dB below the loudest, beneath which all is silence
LOUDNESS_WEIGHT = 2.0  # against each formant
# Speech lies between the first and last sounds that are within so many dB of the loudest. The
# margin, in s, takes in a faint consonant at either end.
SPEECH_RANGE, MARGIN = 20, 0.15
# The most that two sayings of the same words cost along their path, as a share of the mean cost.
MOST_COST = 0.57
DOUBT = "do not seem to say the same thing, so their alignment by sound may mean little"


@dataclass(frozen=True)
class Warp:
    """Matching moments, both rising. Beyond them, the clocks run at one speed."""

    first: np.ndarray
    second: np.ndarray
    is_doubtful: bool = False

    def to_second(self, time: np.ndarray | float) -> np.ndarray:
        return time + np.interp(time, self.first, self.second - self.first)

    def to_first(self, time: np.ndarray | float) -> np.ndarray:
        return time + np.interp(time, self.second, self.first - self.second)


def shared_span(plots: Sequence[PlotData], warp: Warp | None) -> tuple[float, float]:
    """The times to draw: the first input's, or all that either has if they are aligned by time."""
    spans = [x.span for x in (plots if warp and len(warp.first) == 1 else plots[:1])]
    return min(start for start, _ in spans), max(end for _, end in spans)


def alignments(first: PlotData, second: PlotData) -> dict[str, Warp]:
    """Each way in which the two can be aligned, the best first."""
    ways = {
        "labels": _by_labels(first, second),
        "sound": _by_sound(first, second),
        "time": Warp(np.zeros(1), np.zeros(1)),
    }
    return {name: warp for name, warp in ways.items() if warp}


def _by_labels(first: PlotData, second: PlotData) -> Warp | None:
    """Match the start, the peak and the end of each label that both have, in order.

    With their peaks matched, two closures are shown together, however long each release lasts.
    """
    if are_estimates(first.labels) or are_estimates(second.labels):
        return None
    ours, theirs = (pairing_keys([x.text for x in one.labels]) for one in (first, second))
    matcher = SequenceMatcher(None, ours, theirs, autojunk=False)
    shared = sum(block.size for block in matcher.get_matching_blocks())
    if shared < max(LEAST_SHARED * min(len(ours), len(theirs)), 1):
        return None
    landmarks = [
        [(x.start, peak, x.end) for x, peak in zip(one, peak_times(one, fields), strict=True)]
        for one, fields in ((first.labels, first.fields), (second.labels, second.fields))
    ]
    moments: list[tuple[float, float]] = []
    for _, a, a_end, b, b_end in matcher.get_opcodes():
        if a_end - a == b_end - b:  # the same labels, or others one for one
            pairs = np.dstack([landmarks[0][a:a_end], landmarks[1][b:b_end]])
            for pair in pairs.reshape(-1, 2):
                if not moments or min(pair - moments[-1]) > 1e-6:
                    moments.append(pair)
    return Warp(*np.transpose(moments))


def _by_sound(first: PlotData, second: PlotData) -> Warp:
    """Match the moments that sound and look most alike, by dynamic time warping."""
    shared = first.fields.keys() & second.fields.keys()
    (time, ours), (other_time, theirs) = (_features(plotted, shared) for plotted in (first, second))
    costs = cdist(ours, theirs)
    (rows, columns), cost = _cheapest_path(costs)
    # Smoothed, so that neither mouth stands still and then jumps.
    moments = gaussian_filter1d([time[rows], other_time[columns]], 2, mode="nearest")
    moments[:, [0, -1]] = time[[0, -1]], other_time[[0, -1]]
    moments += 1e-6 * np.arange(len(rows))  # and both always rise
    is_doubtful = cost > MOST_COST * sum(costs.shape) * costs.mean()
    return Warp(moments[0], moments[1], bool(is_doubtful))


def _cheapest_path(costs: np.ndarray) -> tuple[np.ndarray, float]:
    """Dynamic time warping: the rows and columns of a path from corner to corner, and its cost."""
    total = np.full(np.add(costs.shape, 1), np.inf)
    total[0, 0] = 0
    for i, cost in enumerate(costs):
        # A step along both counts twice, or a path could gain by cutting across wrong sounds.
        arriving = cost + np.minimum(total[i, :-1] + cost, total[i, 1:] + STRETCH_COST)
        along = np.cumsum(cost + STRETCH_COST)  # makes the steps along a row a running minimum
        total[i + 1, 1:] = along + np.minimum.accumulate(arriving - along)
    path = [costs.shape]
    while path[-1] != (1, 1):
        i, j = path[-1]
        steps = {
            (i - 1, j - 1): costs[i - 1, j - 1],
            (i - 1, j): STRETCH_COST,
            (i, j - 1): STRETCH_COST,
        }
        path.append(min(steps, key=lambda step: total[step] + steps[step]))
    return np.transpose(path[::-1]) - 1, float(total[-1, -1])


def _speech_span(plotted: PlotData) -> tuple[float, float]:
    """The start and end of the speech. Noise round it would draw the other's speech to itself."""
    time, (start, end) = plotted.fields["time"], plotted.span
    level = np.nan_to_num(plotted.fields.get("loudness", 0 * time), nan=-300)
    level = median_filter(level, 5)  # a click is no speech
    loud = time[level >= level.max() - SPEECH_RANGE]
    return max(start, loud[0] - MARGIN), min(end, loud[-1] + MARGIN)


def _features(plotted: PlotData, shared: set[str]) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced times, and the features at each, standardised so that speakers compare."""
    fields, (start, end) = plotted.fields, _speech_span(plotted)
    time = np.linspace(start, end, int(np.clip(round((end - start) / FRAME) + 1, 2, MOST_STEPS)))
    tracks = [(x, 1.0) for x in hz_to_bark(fields["formants"][:, :2]).T]
    tracks += [(x, 1.0) for x in np.sqrt(fields["gaps"]).T]  # which differ less between voices
    tracks += [(fields[x], 1.0) for x in ("weight", "sibilance", "velum", "voicing") if x in shared]
    if "loudness" in shared:
        floor = np.nanmax(fields["loudness"], initial=-300) - LOUDNESS_RANGE
        tracks.append((np.fmax(fields["loudness"], floor), LOUDNESS_WEIGHT))
    features = np.zeros((len(time), len(tracks)))
    for feature, (values, weight) in zip(features.T, tracks, strict=True):
        if (known := np.isfinite(values)).any():
            even = np.interp(time, fields["time"][known], values[known])
            feature[:] = weight * (even - even.mean()) / max(even.std(), 1e-3)
    return time, features
