"""The ear on a phrase that is still being said. Only its newest states are encoded again."""

import numpy as np

from codebook_core.ear.encoder import LONGEST_PHRASE, PHRASE_MARGIN, STATE_STEP, Memory, Phrase
from codebook_core.ear.phone_classes import PAUSE, class_costs, heard_classes
from codebook_core.ear.readout import SpeakerReadout, answer_phrase, ear_fields
from codebook_core.ear.settings import PHONE_CLASSES
from codebook_core.ear.weights import Weights
from codebook_core.speech.streaming import Frames, Tracker

LEAD = 0.2  # s that are read out before the first frame, so that it sees no edge
SILENT_TAIL = 0.04  # s that are put after the sound: the ear was taught on phrases that end
SETTLING = 0.2  # s before the first frame that is not final, after which states are encoded again
# Until a phrase has so many voiced frames, its level is set against the last vowels heard.
FIRST_VOICED = 5
VOICELESS_LEVELS = (10.0, 50.0)  # dB below them: the least and the most
SURE_POSTERIOR, SURE_FRAMES = 0.9, 5  # of any phone, for a sound with no voice to be speech


class RunningEar:
    def __init__(
        self, weights: Weights, layers: list[np.ndarray], readout: SpeakerReadout | None
    ) -> None:
        self.weights, self.layers, self.readout = weights, layers, readout
        self.answers: list[tuple[np.ndarray, Phrase]] = []  # the newest one, if it holds speech
        self.memory: Memory | None = None  # None between phrases
        self.start = 0.0  # s: where the phrase starts
        self.last_heard = PAUSE  # the class of the last frame that is final

    def predict(self, tracker: Tracker, frames: Frames, first: int) -> Frames:
        """The ear's fields for the newest frames, of which those before `first` are final."""
        if tracker.is_sounding:
            self.answers = [self._answer(tracker, frames, first)]
        else:
            self.memory = None
        fields = self._fields(frames["time"])
        # A rustle or a breath is no reason to move, though the ear has some answer for it.
        if "ear_phones" in fields and self.answers and not frames["weight"].any():
            is_sure = fields["ear_phones"][:, PAUSE + 1 :].sum(axis=1) > SURE_POSTERIOR
            if is_sure.sum() < SURE_FRAMES:
                self.answers = []
                return self._fields(frames["time"])
        return fields

    def _fields(self, time: np.ndarray) -> Frames:
        return ear_fields(self.layers, self.answers, time, has_sensors=bool(self.readout))

    def heard(self, posteriors: np.ndarray, count: int) -> np.ndarray:
        """The likeliest classes, going on from the last final one. `count` of them become final."""
        before = np.where(np.arange(len(PHONE_CLASSES)) == self.last_heard, 0, 1e3)
        classes = heard_classes(np.vstack([before, class_costs(posteriors)], dtype=np.float32))[1:]
        self.last_heard = classes[count - 1]
        return classes

    def _answer(self, tracker: Tracker, frames: Frames, first: int) -> tuple[np.ndarray, Phrase]:
        def on_grid(seconds: float) -> int:
            return round(seconds / STATE_STEP + 0.1)

        time, end = frames["time"], tracker.duration + SILENT_TAIL
        if self.memory is None or end - self.start > LONGEST_PHRASE:
            start = time[first] - PHRASE_MARGIN if self.memory is None else time[0] - LEAD
            self.start, self.memory = STATE_STEP * on_grid(start), Memory()
        else:
            self.memory.skipped = max(on_grid(time[0] - LEAD - self.start), 0)
            settled = on_grid(time[first] - SETTLING - self.start)
            self.memory.settled = max(settled, self.memory.skipped)
        start = self.start + STATE_STEP * self.memory.skipped
        below = tracker.estimates.levels.speech_low - np.percentile(frames["loudness"], 95)
        quieter = np.clip(below, *VOICELESS_LEVELS) * max(
            1 - frames["weight"].sum() / FIRST_VOICED, 0
        )
        part = tracker.samples(start, end), Phrase(start, end, quieter)
        return answer_phrase(
            self.weights, self.layers, tracker.rate, self.readout, part, self.memory
        )
