"""A sentence spoken by Praat's own synthesiser, for trying things out with no recording."""

from functools import cache

import numpy as np
import parselmouth
from parselmouth.praat import call

SENTENCE = "Why were you away a year, Roy?"  # all voiced, as in the cross-validation paper
RATE, WORDS_PER_MINUTE = 16_000, 140


def speak_example() -> tuple[np.ndarray, parselmouth.Data]:
    """Speak the example sentence. Every call in a process gives the same sound.

    Returns
    -------
    samples : ndarray
        (samples,), at 16,000 Hz, with a full scale of 1.
    grid : parselmouth.Data
        A TextGrid with the tiers `word` and `phone`.
    """
    samples, grid = _spoken_once()
    return samples.copy(), grid.copy()


def speak_text(
    text: str = SENTENCE, voice: str = "Male1", pitch: float = 1.0
) -> tuple[np.ndarray, parselmouth.Data]:
    """Speak any English text, in one of Praat's voices, with its pitch multiplied by `pitch`."""
    synthesiser = call("Create SpeechSynthesizer", "English (America)", voice)
    call(synthesiser, "Speech output settings", RATE, 0.0, pitch, 1.0, WORDS_PER_MINUTE, "IPA")
    made = {x.class_name: x for x in call(synthesiser, "To Sound", text, True)}
    for _ in ("sentence", "clause"):
        call(made["TextGrid"], "Remove tier", 1)
    call(made["TextGrid"], "Set tier name", 2, "phone")
    return made["Sound"].values[0], made["TextGrid"]


# The voice's pitch flutters from where its last sentence left it, so a second call would differ.
_spoken_once = cache(speak_text)
