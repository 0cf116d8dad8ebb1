"""The options of tracking. Cheap to import."""

from dataclasses import dataclass

from codebook_core.errors import OptionError
from codebook_core.settings import Settings, setting
from codebook_core.speech.constants import TRACKING, TrackingConstants


@dataclass(frozen=True)
class TrackSettings(Settings):
    features: str = "formants"
    ceiling: float | None = setting(
        None,
        "The frequency below which Praat seeks five formants. By default it suits the speaker.",
        "HZ",
        within=(2500, 12_000),
    )
    channel: int | None = setting(
        None, "The channel, from 1. By default, the one with the speech.", within=(1, 1000)
    )
    pitch_floor: float | None = setting(
        None, "The lowest pitch sought. By default it suits the speaker.", "HZ", within=(20, 1000)
    )
    pitch_ceiling: float | None = setting(
        None, "The highest pitch sought. By default it suits the speaker.", "HZ", within=(60, 2000)
    )
    tracking: TrackingConstants = TRACKING

    def check(self) -> None:
        if (self.pitch_floor or 0) >= (self.pitch_ceiling or float("inf")):
            raise OptionError("`pitch_floor` must be below `pitch_ceiling`")
