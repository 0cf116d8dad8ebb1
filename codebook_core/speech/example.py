"""A sentence spoken by Praat's own synthesiser, for trying things out with no recording."""

import numpy as np
import parselmouth
from parselmouth.praat import call

SENTENCE = "Why were you away a year, Roy?"  # all voiced, as in the cross-validation paper
RATE = 16_000


def speak_example(text: str = SENTENCE) -> tuple[np.ndarray, parselmouth.Data]:
    """Samples at RATE, and a TextGrid with the tiers 'word' and 'phone'."""
    synthesiser = call("Create SpeechSynthesizer", "English (America)", "Male1")
    call(synthesiser, "Speech output settings", RATE, 0.0, 1.0, 1.0, 140, "IPA")
    made = {x.class_name: x for x in call(synthesiser, "To Sound", text, True)}
    sound, grid = made["Sound"], made["TextGrid"]
    for _ in ("sentence", "clause"):
        call(grid, "Remove tier", 1)
    call(grid, "Set tier name", 2, "phone")
    return sound.values[0], grid
