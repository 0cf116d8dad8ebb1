"""The options of tracking. Cheap to import."""

from dataclasses import dataclass

from codebook_core.errors import OptionError
from codebook_core.settings import Settings, setting
from codebook_core.speech.constants import TRACKING, TrackingConstants

LOWEST_FLOOR = 20.0  # Hz: three periods of the pitch must fit in a stretch's margins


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
        None, "The lowest pitch sought, 20 to 1,000. By default it suits the speaker.", "HZ"
    )
    pitch_ceiling: float | None = setting(
        None, "The highest pitch sought. By default it suits the speaker.", "HZ", within=(60, 2000)
    )
    tracking: TrackingConstants = TRACKING

    def check(self) -> None:
        floor, ceiling = self.pitch_floor, self.pitch_ceiling or float("inf")
        if floor is not None and not (LOWEST_FLOOR <= floor <= 1000 and floor < ceiling):
            raise OptionError(
                f"`pitch_floor` must be from {LOWEST_FLOOR:g} to 1,000 Hz, and below "
                f"`pitch_ceiling`: pitch cannot be sought from {floor:g} Hz"
            )
