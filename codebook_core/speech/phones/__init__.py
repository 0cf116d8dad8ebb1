"""A tier's phone labels as timed gestures: alphabets -> segments -> timing."""

from codebook_core.speech.phones.praat_codes import to_ipa

__all__ = ["to_ipa"]
