"""The options of tracking. Cheap to import."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackSettings:
    features: str = "formants"
    ceiling: float | None = None  # Hz; None to choose it for the speaker
    channel: int | None = None  # from 1; None to choose the one with the speech
    pitch_floor: float | None = None  # Hz; None to choose it for the speaker
    pitch_ceiling: float | None = None  # Hz; likewise
