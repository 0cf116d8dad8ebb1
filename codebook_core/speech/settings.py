"""The options and constants of tracking and of phone labels. Cheap to import."""

from dataclasses import dataclass, fields

from codebook_core.errors import InvalidValue
from codebook_core.settings import Constants, Settings, setting

RATES = (6000, 384_000)  # Hz: the least and the most that a sound may have
LOWEST_FLOOR = 20.0  # Hz: three periods of the pitch must fit in a segment's margins

# Each name that a user may give, and the reader that covers it.
ALPHABETS = {
    "ipa": "ipa",
    "arpabet": "arpabet",
    "timit": "arpabet",
    "mocha": "mocha",
    "sampa": "sampa",
    "x-sampa": "sampa",
    "pinyin": "pinyin",
    "romaji": "romaji",
}


@dataclass(frozen=True)
class TrackingConstants(Constants):
    """The constants of tracking. A pair is a ramp: the values at which a weight is 0 and 1."""

    silence_level: float = setting(
        -90.0,
        "A recording that never passes this many dB re full scale is silent.",
        within=(-200, 0),
    )
    declipping_steps: int = setting(
        100, "Iterations of declipping. 0 leaves clipping as it is.", within=(0, 1000)
    )
    renumbering_doubt: float = setting(
        4.5, "The log odds against overruling the peaks' own order as formants.", within=(0, 1000)
    )
    quietest_trusted: float = setting(
        -30.0,
        "The level, in dB re the loud frames nearby, at which the weight is 0.",
        within=(-200, -6),
    )
    trust_above_noise: tuple[float, float] = setting(
        (-3.0, 20.0), "The weight, by the dB above the room's noise.", within=(-200, 200)
    )
    trust_periodicity: tuple[float, float] = setting(
        (0.1, 0.8), "The weight, by the frame's periodicity.", within=(0, 1)
    )
    trust_above_hum: tuple[float, float] = setting(
        (3.0, 12.0),
        "The weight, by the dB above a hum that runs under the speech.",
        within=(0, 200),
    )
    voicing_periodicity: tuple[float, float] = setting(
        (0.05, 0.85), "The degree of voicing, by the frame's periodicity.", within=(0, 1)
    )

    def check(self) -> None:
        for spec in fields(self):
            if isinstance(pair := getattr(self, spec.name), tuple) and pair[0] >= pair[1]:
                raise InvalidValue(spec.name, f"rise, and is {pair}")


TRACKING = TrackingConstants()


@dataclass(frozen=True)
class TrackSettings(Settings):
    features: str = "formants"
    ceiling: float | None = setting(
        None,
        "The frequency below which five formants are sought. By default it suits the speaker.",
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
            limits = f"from {LOWEST_FLOOR:g} to 1,000 Hz, and below `pitch_ceiling`"
            raise InvalidValue(
                "pitch_floor", f"be {limits}: pitch cannot be sought from {floor:g} Hz"
            )
