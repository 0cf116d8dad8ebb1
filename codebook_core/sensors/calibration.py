"""A calibration: one speaker's linear correction from the ear's flesh points to their sensors."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codebook_core.errors import InputError, warn
from codebook_core.sensors.placement import Placement
from codebook_core.speech.observations import FRAME

PAUSE = 0.15  # s from the nearest voiced frame, beyond which the mouth is freer

# Lower cepstral coefficients are level and tilt, and higher ones follow pitch. All those vary
# with effort and mood.
VOICE_ORDERS = slice(3, 20)
VOICE_COEFFICIENTS = VOICE_ORDERS.stop - VOICE_ORDERS.start
DOUBTFUL = 0.8  # of the tolerance


@dataclass(frozen=True)
class Voice:
    """The statistics by which a calibrated speaker's voice is told from another's."""

    mean: np.ndarray  # (VOICE_COEFFICIENTS,), of the speaker's mel cepstra
    sd: np.ndarray  # (VOICE_COEFFICIENTS,), from frame to frame
    tolerance: float  # the RMS distance from the mean, in SDs, beyond which it is another voice

    def check(self, name: str, cepstra: np.ndarray) -> None:
        """Refuse the cepstra of a voice that is clearly another's, and warn if it may be."""
        if not len(cepstra):
            return
        distance = np.sqrt(np.mean(((cepstra.mean(axis=0) - self.mean) / self.sd) ** 2))
        # The mean of less than a second is uncertain. One word or one held vowel is far from
        # anyone's mean, so it is never refused.
        seconds = len(cepstra) * FRAME
        distance *= np.sqrt(min(seconds, 1))
        is_varied = seconds >= 1 and np.mean(cepstra.var(axis=0) / self.sd**2) > 0.5
        cause = (
            f"its voice is {distance:.2f} SD from the one that `speaker` was calibrated on: "
            "is it another person?"
        )
        if is_varied and distance > self.tolerance:
            raise InputError(
                f"{cause} If not, calibrate with the constant voice_tolerance above that", name
            )
        if distance > DOUBTFUL * self.tolerance:
            warn(f"{name}: {cause}")


@dataclass(frozen=True, repr=False)
class Calibration:
    """sensors = base + base @ gains + (features - centre) @ weights + bias, all (frames, 12).

    The base is where the ear alone would put the sensors, in their own coordinates.
    """

    placement: Placement
    centre: np.ndarray  # (features,)
    weights: np.ndarray  # (features, 12)
    gains: np.ndarray  # (12, 12)
    bias: np.ndarray  # (12,)
    margins: np.ndarray  # (2, 12), mm: in speech and in pauses. NaN for what was not measured
    voice: Voice | None = None  # files of format 2 have none

    def arrays(self) -> dict[str, np.ndarray]:
        names = ("centre", "weights", "gains", "bias", "margins")
        arrays = {name: getattr(self, name) for name in names}
        voice = vars(self.voice) if self.voice else {}
        return arrays | {f"voice_{key}": np.atleast_1d(x) for key, x in voice.items()}

    @cached_property
    def digest(self) -> str:
        arrays = b"".join(x.tobytes() for x in self.arrays().values())
        return hashlib.sha256(str(self.placement.to_settings()).encode() + arrays).hexdigest()

    def __repr__(self) -> str:
        return f"<Calibration {self.digest}>"  # which a corpus's fingerprint is taken from

    def sensors(self, base: np.ndarray, from_sound: np.ndarray) -> np.ndarray:
        """Apply the correction. A channel that was never measured keeps its `base`."""
        found = base + base @ self.gains + from_sound + self.bias
        return np.where(np.isnan(self.margins[0]), base, found)


def in_pause(time: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Mark the frames that lie far from any voiced frame."""
    voiced = np.concatenate([[-np.inf], time[weight > 0], [np.inf]])
    following = np.searchsorted(voiced, time)
    return np.minimum(voiced[following] - time, time - voiced[following - 1]) > PAUSE
