"""The trust in each row of a formant track that comes without its audio."""

import numpy as np

from codebook_core.speech.observations import ramp
from codebook_core.speech.weights import QUIETEST, relative_level

STEADY = (0.12, 0.06)  # change of the formants in 10 ms, as a share: from noise's to speech's
USUAL_WIDTH = 130.0  # Hz: the median of B1 and B2 in Praat's steady frames


def table_weights(
    time: np.ndarray, formants: np.ndarray, bandwidths: np.ndarray, level: np.ndarray
) -> np.ndarray:
    """Trackers list formants for unvoiced and silent frames too.

    formants: (frames, 3) and bandwidths: (frames, 2), in Hz. level: dB. All may have gaps.
    """
    weight = np.ones(len(time))
    if np.isfinite(level).any():
        relative = relative_level(np.nan_to_num(level, nan=-300), time, np.isfinite(level))
        weight *= np.where(np.isnan(level), 1, ramp(relative, QUIETEST, -5))
    first, second = np.nan_to_num(bandwidths).T
    return weight * ramp(first, 550, 200) * (0.5 + 0.5 * ramp(second, 900, 400))
