"""The gestural score: how far each constriction is made in each frame, by labels or by the ear."""

from dataclasses import dataclass

import numpy as np

from codebook_core.ear.settings import EAR_GESTURES
from codebook_core.inversion.settings import CostConstants
from codebook_core.inversion.timeline import Timeline, blur, reach, taper, time_since_and_until
from codebook_core.speech.decoding import decode
from codebook_core.speech.gestures import FRICATIVES, GESTURES, STOPS
from codebook_core.speech.observations import FRAME, ramp
from codebook_core.tract.parameters import ADDITION_LIMITS, ALL_PARAMETERS

OBSTRUENTS = (*STOPS, *FRICATIVES)
# The additions that are free only round the gestures that use them.
RARE_ADDITIONS = {
    "tip_curl": ("retroflex_stop", "retroflex_fricative", "rhotic"),
    "lip_tuck": ("labiodental_fricative",),
}
ONSET = 0.022  # s over which a labelled gesture's activation rises, and falls
LONGEST_NASAL_VOWEL = 0.6  # s between two nasals, through which the velum stays open
BREATHING_PAUSE = (0.3, 0.5)  # s from any speech, over which the velum opens for breathing


@dataclass(frozen=True)
class GesturalScore:
    """The activation of each gesture in each of a timeline's frames."""

    time: np.ndarray
    # (frames, GESTURES): 1 where each is held. It falls to 0 smoothly, so that a small change in
    # the sound cannot switch a closure on or off.
    activation: np.ndarray
    confidence: np.ndarray  # (frames,): in the consonant being made, and NaN if none was sought
    constants: CostConstants

    @classmethod
    def of(
        cls, evidence: dict[str, np.ndarray], timeline: Timeline, constants: CostConstants
    ) -> "GesturalScore":
        """From the labels wherever there are any, and elsewhere from the ear."""
        activation = np.zeros((len(timeline.time), len(GESTURES)), np.float32)
        confidence = np.full(len(activation), np.nan, np.float32)
        if "ear" in evidence:
            posteriors = np.nan_to_num(evidence["ear"][:, EAR_GESTURES]).clip(0, 1)
            activation[timeline.observed], confidence[timeline.observed] = decode(
                posteriors.astype(np.float32, copy=False),
                constants.neutral_posteriors,
                constants.gesture_persistence,
            )
        if "gestures" in evidence:
            given = timeline.scatter(evidence["gestures"], np.nan)
            known = np.isfinite(given).any(axis=1)
            for column in np.flatnonzero((given >= 0.5).any(axis=0)):
                given[:, column] = reach(timeline.time, given[:, column] >= 0.5, ONSET, ONSET)
            # Labels are sure. A text's phones are only as sure as the ear is of them.
            sure = evidence.get("consonant_confidence", np.ones(len(evidence["gestures"])))
            activation[known] = np.nan_to_num(given[known])
            confidence[known] = timeline.scatter(sure, 1)[known]
        return cls(timeline.time, activation, confidence, constants)

    def strongest(self, *names: str) -> np.ndarray:
        return np.asarray(self.activation[:, [GESTURES.index(x) for x in names]].max(axis=1))

    def openness(self) -> np.ndarray:
        """1 − s² in the cost. Formants say nothing of a mouth that is closed, as in a nasal."""
        return 1 - self.strongest(*STOPS) ** 2

    def bounds(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and most of ALL_PARAMETERS in each frame, given the bounds of Maeda's."""
        least, most = np.transpose(list(ADDITION_LIMITS.values()))
        high = np.tile(np.append(high, most), (len(self.time), 1))
        for addition, names in RARE_ADDITIONS.items():
            nearness = blur(self.time, self.strongest(*names)[:, None], 3 * FRAME)[:, 0]
            high[:, ALL_PARAMETERS.index(addition)] *= np.clip(2 * nearness - 0.05, 0, 1)
        return np.broadcast_to(np.append(low, least), high.shape), high

    def velum(self, is_sounding: np.ndarray) -> np.ndarray:
        """The velum's opening in each frame, from 0 to 1.

        It moves slowly, hangs open at rest, and is shut wherever the mouth holds pressure.
        """
        time, nasal = self.time, self.strongest("nasal") >= 1
        pressure = (self.strongest(*OBSTRUENTS) >= 0.6) & ~nasal
        oral = reach(time, pressure, 0.03, 0.03)
        # It opens toward a nasal, and stays open between two, unless an obstruent comes between.
        since, until = time_since_and_until(time, nasal)
        since_oral, until_oral = time_since_and_until(time, pressure)
        since[since > since_oral], until[until > until_oral] = np.inf, np.inf
        opening, closing = self.constants.velum_opening_and_closing_time
        lowered = taper(np.minimum(until / opening, since / closing))
        lowered[since + until <= LONGEST_NASAL_VOWEL] = 1
        is_speech = is_sounding | (self.strongest(*GESTURES) >= 1)
        resting = ramp(np.minimum(*time_since_and_until(time, is_speech)), *BREATHING_PAUSE)
        return np.where(nasal, 1 - 0.4 * oral, np.maximum(lowered.round(9) * (1 - oral), resting))
