"""The alphabets of phone labels, and the numbers that time their gestures. Cheap to import."""

from dataclasses import dataclass

from codebook_core.settings import Constants, setting

# Each name that a user may give, and the reader that covers it.
ALPHABETS = {
    "ipa": "ipa",
    "arpabet": "arpabet",
    "timit": "arpabet",
    "mocha": "mocha",
    "sampa": "sampa",
    "x-sampa": "sampa",
}
SECONDS, SHARE, DECIBELS = (0, 10), (0.05, 0.95), (0, 200)


@dataclass(frozen=True)
class PhoneTimingConstants(Constants):
    hold_outside_label: float = setting(
        0.015, "How far outside its label a constriction may be held, in s.", within=SECONDS
    )
    hold_edge_trim: float = setting(
        0.025, "How much the sound may take off a continuant's edge, in s.", within=SECONDS
    )
    hold_edge_contrast: float = setting(
        4.0, "The dB by which a vowel must be louder, to move that edge.", within=DECIBELS
    )
    longest_silent_hold: float = setting(
        0.25, "The longest that a constriction is held unheard, in s.", within=SECONDS
    )
    hold_beside_pause: float = setting(
        0.1, "How long a constriction is held unheard beside a pause, in s.", within=SECONDS
    )
    hold_silence_depth: float = setting(
        30.0, "Silence lies this many dB below the loud frames.", within=DECIBELS
    )
    closure_share: float = setting(
        0.65, "The closure's usual share of a stop's or affricate's label.", within=SHARE
    )
    closure_approach: float = setting(
        0.04, "How long before a stop's label its fall in loudness may begin, in s.", within=SECONDS
    )
    closure_onset_fall: float = setting(
        0.35, "The share of the fall in dB into a stop at which it has closed.", within=SHARE
    )
    burst_rise: float = setting(
        4.0, "The least rise between frames that is a release, in dB.", within=DECIBELS
    )
    burst_height: float = setting(
        10.0, "How many dB above its closure a clear burst reaches.", within=DECIBELS
    )
    burst_share: float = setting(
        0.4, "A release's least share of the steepest rise in its stop.", within=SHARE
    )
    tap_contact: float = setting(0.02, "How long a tap touches, in s.", within=SECONDS)
    trill_dip: float = setting(
        4.0, "The dip in loudness that shows a trill's contact, in dB.", within=DECIBELS
    )
