"""What is estimated about a speaker and a recording, and then applied to each of its frames.

`invert` estimates it all from the whole input. A pool estimates the speaker's part from a sample of
its inputs, and a speaker file holds that part. A stream starts from the typical values that stand
here, and refines them as speech arrives. Cheap to import.
"""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from codebook_core.tract.speaker import REFERENCE, Speaker

OFFSET_VALUES = 13


class PitchRange(NamedTuple):
    floor: float  # Hz
    ceiling: float


class Levels(NamedTuple):
    """In dB against full scale. The bands are those of `weights.Voicing`."""

    speech_low: float = -20.0  # of loud vowels
    speech_middle: float = -25.0
    noise_middle: float = -inf  # the noise floor
    noise_high: float = -inf
    hum: float = -inf  # in the middle band, if one runs on under the speech


USUAL_LEVELS = Levels()
USUAL_RANGE = PitchRange(75.0, 600.0)  # Praat's default, which is only ever widened


@dataclass(frozen=True)
class Estimates:
    # The speaker's part. A value that is None has still to be estimated.
    speaker: Speaker = REFERENCE  # the tract's scales
    ceiling: float | None = None  # Hz below which formants are sought
    # b in the cost, for the 12 flesh coordinates in mm. Last comes the larynx's resting height.
    offset: tuple[float, ...] | None = None
    # The recording's part. It changes with the microphone and the room, so files do not share it.
    channel: int = 0  # from 0
    rate: float = 16_000  # Hz: the sampling rate that suits its band
    levels: Levels = USUAL_LEVELS
    pitches: PitchRange = USUAL_RANGE
    usual_pitch: float = 0.0  # Hz, or 0 if there is no voice
    bass_gain: float = 0.0  # dB that level its bass before formants are sought
