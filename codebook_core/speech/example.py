"""A sentence spoken by Praat's own synthesiser, for trying things out with no recording."""

from functools import cache

import numpy as np
import parselmouth
from parselmouth.praat import call

SENTENCE = "Why were you away a year, Roy?"  # all voiced, as in the cross-validation paper
RATE = 16_000


def speak_example(text: str = SENTENCE) -> tuple[np.ndarray, parselmouth.Data]:
    """Samples at RATE, and a TextGrid with the tiers 'word' and 'phone'."""
    samples, grid = _spoken_once(text)
    return samples.copy(), grid.copy()


@cache
def _spoken_once(text: str) -> tuple[np.ndarray, parselmouth.Data]:
    """This voice's pitch flutters, so it never says a thing twice alike."""
    return speak_text(text, "English (America)", "Male1")


def speak_text(
    text: str, language: str, voice: str, words_per_minute: float = 140, pitch: float = 1.0
) -> tuple[np.ndarray, parselmouth.Data]:
    """The same in any of eSpeak's languages and voices, by Praat's names. `pitch` is a factor."""
    sound, grid = run_espeak(text, language, voice, words_per_minute, pitch)
    for _ in ("sentence", "clause"):
        call(grid, "Remove tier", 1)
    call(grid, "Set tier name", 2, "phone")
    return sound.values[0], grid


def run_espeak(
    text: str, language: str, voice: str, speed: float, pitch: float = 1.0, rate: int = RATE
) -> tuple[parselmouth.Sound, parselmouth.Data]:
    """Its sound, and its TextGrid of sentences, clauses, words and phonemes."""
    synthesiser = call("Create SpeechSynthesizer", language, voice)
    call(synthesiser, "Speech output settings", rate, 0.0, pitch, 1.0, speed, "IPA")
    made = {x.class_name: x for x in call(synthesiser, "To Sound", text, True)}
    return made["Sound"], made["TextGrid"]
