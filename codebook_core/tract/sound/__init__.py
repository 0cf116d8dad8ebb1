"""Speak a path of shapes. `speak` loads on first use, so that the constants are cheap to import."""

from typing import TYPE_CHECKING, Any

from codebook_core.tract.sound.constants import RATE, SoundConstants

if TYPE_CHECKING:
    from codebook_core.tract.sound.speaking import speak

__all__ = ["RATE", "SoundConstants", "speak"]


def __getattr__(name: str) -> Any:
    if name != "speak":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from codebook_core.tract.sound.speaking import speak

    return speak
