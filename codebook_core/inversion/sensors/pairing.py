"""Whether sensors and sound are one utterance, and in step: by how well they move together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from codebook_core.inversion.sensors.constants import CalibrationConstants

LAGS = np.arange(-100, 101) / 100  # s by which the sensors may be late
IN_STEP = len(LAGS) // 2  # the place of lag 0
LEAST_OVERLAP = 0.6  # of the most rows that any lag pairs
MOST_ROWS = 1500  # of an utterance, evenly chosen


@dataclass(frozen=True)
class Agreement:
    by_lag: np.ndarray  # r over all channels together, at each of LAGS; 0 where too little overlaps
    seconds: float  # of speech

    def lag(self, constants: CalibrationConstants) -> float:
        """0 unless another is better by more than chance, which is large for a short utterance."""
        best = int(self.by_lag.argmax())
        needed = 1 + constants.lag_evidence / np.sqrt(self.seconds)
        is_better = 1 - self.by_lag[IN_STEP] > needed * (1 - self.by_lag[best])
        is_real = self.by_lag[best] > constants.least_agreements[1]
        is_large = abs(LAGS[best]) >= constants.least_lag
        return float(LAGS[best]) if is_better and is_real and is_large else 0.0

    def at(self, lag: float) -> float:
        return float(np.interp(lag, LAGS, self.by_lag))


def agreement(
    time: np.ndarray, estimate: np.ndarray, measured_at: Callable[[np.ndarray], np.ndarray]
) -> Agreement:
    """estimate: (n, 12) in mm, at times of speech. `measured_at` gives the sensors at any times."""
    seconds = max(float(np.minimum(np.diff(time), 0.1).sum()), 0.1)
    step = len(time) // MOST_ROWS + 1
    time, estimate = time[::step], estimate[::step]
    measured = measured_at((LAGS[:, None] + time).ravel()).reshape(len(LAGS), *estimate.shape)
    known = np.isfinite(measured + estimate)
    counts = known.sum(axis=1, keepdims=True)

    def centred(values: np.ndarray) -> np.ndarray:
        """(lags, n, 12), and 0 wherever either is missing."""
        mean = np.where(known, values, 0).sum(axis=1, keepdims=True) / counts.clip(1)
        return np.where(known, values - mean, 0)

    ours, theirs = centred(estimate), centred(measured)
    both, first, second = (x.sum(axis=(1, 2)) for x in (ours * theirs, ours**2, theirs**2))
    overlaps = counts.max(axis=(1, 2)) >= LEAST_OVERLAP * counts.max()
    return Agreement(overlaps * both / np.sqrt(first * second + 1e-12), seconds)


def shared_lag(each: Sequence[Agreement], constants: CalibrationConstants) -> float:
    """Of a whole session, which is surer than any one utterance's."""
    seconds = [x.seconds for x in each]
    by_lag = np.average([x.by_lag for x in each], axis=0, weights=seconds)
    return Agreement(by_lag, sum(seconds)).lag(constants)
