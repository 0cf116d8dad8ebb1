"""Where each phone puts the flesh points, and how much it cares: the teacher's table.

A target is in SDs of its coordinate from the mean of running speech, with +x forward and +y up.
A coordinate with no target is free, which is what lets neighbouring phones coarticulate. The
figures are model-written from textbook phonetics. None is fitted to sensors.
"""

from collections.abc import Sequence

import numpy as np

from codebook_core.speech.gestures import GESTURES
from codebook_core.tract.parameters import FLESH_COORDINATES

# Each cell is target:weight. The tongue's three points have x and then y.
_CONSONANTS = """
gestures                   tip            body           dorsum         jaw    lower  lips   upper
labial_stop                .      .       .      .       .      .       .1:.5  1.6:4  .3:.5  -1.6:4
labial_fricative           .      .       .      .       .      .       .2:.5  1.3:4  .5:.5  -1.2:4
labial_glide               .      .       .      .       .      .       .2:.5  1.1:3  2.2:4  -1:2
labiodental_fricative      .      .       .      .       .      .       .6:1   1.6:4  -.8:2  0:2
dental_stop                1.4:3  .8:4    1:1    -.5:.5  .6:.5  .       .6:1   .      .      .
dental_fricative           1.9:4  0:3     1.3:2  -.9:2   .8:1   -.9:1   .1:1   .      .      .
alveolar_stop              .6:2   1.3:4   .4:.5  0:.3    .      .       .9:1.5 .2:.4  .      .
alveolar_stop+nasal        .5:2   1.3:4   .3:.5  -.1:.3  .      .       .3:.7  .      .      .
alveolar_fricative         .9:3   .5:4    .6:2   -.4:2   .3:1   -.8:1.5 1.4:4  .6:1.5 .      .
lateral                    .3:1   1.2:3   0:.5   -.6:1   .      -.6:.5  -.3:.3 .      .      .
lateral+velar_glide        0:1    1:2     -.8:1  -1.2:1.5 -1.1:1.5 -.6:1 -.3:.3 .     .      .
postalveolar_stop          0:3    1.6:4   .3:2   1.3:3   .6:1.5 .4:1    1.4:4  0:1.5  1.5:2  .5:1
postalveolar_fricative     0:3    1.6:4   .3:2   1.3:3   .6:1.5 .4:1    1.4:4  0:1.5  1.5:2  .5:1
retroflex_stop             -1.8:3 2:4     -.7:1  .3:.5   -.4:.5 .       .4:1   .      .      .
retroflex_fricative        -1.3:3 1.6:4   -.5:1  .4:1    -.3:.5 -.2:.5  1.2:3  .3:1   .      .
rhotic                     -1.5:3 .7:1.5  -.9:2  .3:1    -.5:1  -.2:.7  .4:.7  .6:1   1:1    .
palatal_stop               .4:.5  0:.7    1:2    2.3:5   1.3:2  1.8:3   .6:.7  .      .      .
palatal_fricative          .5:1   .1:.7   1.1:2  2:5     1.4:2  1.5:3   .7:1   .      .      .
palatal_glide              .6:1   .3:.7   1.1:2  1.8:3   1.4:2  1.2:2   .6:.7  .      .      .
velar_stop                 -.5:.3 -.7:.7  .      1.2:1.5 .      2.2:5   -.2:.2 .      .      .
velar_fricative            -.6:.3 -.7:.7  .      .8:1.5  .      1.8:5   -.2:.2 .      .      .
velar_glide                -1.1:1 -.7:.7  -1.2:1.5 -.4:.7 -1.2:1.5 .7:1.5 .    .      .      .
uvular_stop                -1:.5  -.9:.7  -1.4:1.5 -.5:1 -1.6:3 1:3     -.4:.3 .      .      .
uvular_fricative           -1:.5  -.9:.7  -1.4:1.5 -.7:1 -1.6:3 .6:3    -.4:.3 .      .      .
pharyngeal_fricative       -1:.5  -1:.3   -1.3:1 -1.5:1  -1.5:2 -1.2:1.5 -1.2:1 .     .      .
any_sibilant               .6:2   .8:3    .6:2   .       .5:1   .       1.4:4  .3:1   .7:.3  .
"""
_VOWELS = """
vowel  tip        body       dorsum     jaw   lower lips  upper
i       .9    0   1.2   1.5  1.3   1.1   .3   -.3   -.7    .4
ɪ       .5  -.2    .6    .5   .6    .3  -.2   -.4   -.4    .3
e       .3  -.7    .5    .4   .6    .4   -1    -1   -.7    .6
ɛ        0  -.7    .1   -.3   .1   -.3 -1.1  -1.1   -.6    .6
æ      -.1 -1.1     0   -.7    0   -.6 -1.7  -1.7   -.8    .8
ɑ     -1.3 -1.4  -1.3  -1.7 -1.3    -1 -1.7  -1.4   -.2    .6
ɔ     -1.6 -1.3  -1.6  -1.7 -1.6   -.7   -1   -.3   1.3   -.1
o     -1.3 -1.1  -1.3  -1.2 -1.3   -.2  -.8     0   1.8   -.3
ʊ      -.9  -.5   -.8   -.3  -.7    .6    0    .4   1.2   -.4
u      -.5  -.2   -.3   1.2  -.3   2.1   .5    .5   2.2   -.5
ə      -.4  -.5   -.4   -.6  -.4   -.5  -.6   -.5     0    .2
ɝ     -1.4   .6   -.9    .2  -.5   -.2   .1    .3    .7     0
"""
# The rest of the IPA chart: the vowels whose mean gives the tongue and jaw, and those for the lips.
_OTHER_VOWELS = {
    "y": ("i", "u"), "ʏ": ("ɪ", "ʊ"), "ø": ("e", "o"), "œ": ("ɛ", "ɔ"), "ɶ": ("æ", "ɔ"),
    "ɨ": ("iʊ", "ɪ"), "ʉ": ("iʊ", "u"), "ɘ": ("eo", "e"), "ɵ": ("eo", "o"), "ɜ": ("ə", "ə"),
    "ɞ": ("ə", "ɔ"), "ɐ": ("əæɑ", "əæ"), "a": ("æɑ", "æɑ"), "ɯ": ("uʊ", "ɪ"), "ɤ": ("o", "ə"),
    "ʌ": ("ə", "ə"), "ɒ": ("ɑ", "ɔ"), "ɚ": ("ɝ", "ɝ"),
    # The glides that may end a diphthong.
    "j": ("i", "i"), "w": ("u", "u"), "ɥ": ("i", "u"), "ɹ": ("ɝ", "ɝ"), "ɻ": ("ɝ", "ɝ"),
}  # fmt: skip
VOWEL_WEIGHT = 0.4  # low, since a vowel's formants say more of it than its label does
# But formants cannot tell rounded lips from a tongue that is further back. So a label decides the
# lips' protrusion and, from this much of it, their opening too.
ROUNDING_WEIGHT, ROUNDED = 2.5, 1.0
GLIDE_SPAN = (0.35, 0.85)  # the part of its label over which a diphthong moves
# The tables' column for each of FLESH_COORDINATES. `lower` and `upper` are the lips' heights, and
# `lips` is their protrusion. The jaw swings forward as it rises, so one column serves its x and y.
_COLUMNS = [0, 1, 2, 3, 4, 5, 8, 9, 8, 7, 6, 6]
IS_LIP = np.array(["lip" in name for name in FLESH_COORDINATES])
IS_PROTRUSION = np.isin(FLESH_COORDINATES, ("upper_lip_x", "lower_lip_x"))


def _cells(table: str) -> dict[str, list[str]]:
    rows = (line.split() for line in table.strip().splitlines()[1:])
    return {name: [cells[column] for column in _COLUMNS] for name, *cells in rows}


# By the gestures that make the phone: (12, 2), a target and a weight for each coordinate.
CONSONANTS = {
    tuple(name.split("+")): np.array([x.split(":") if ":" in x else (0, 0) for x in cells], float)
    for name, cells in _cells(_CONSONANTS).items()
}
SIBILANT = CONSONANTS.pop(("any_sibilant",))  # what s and ʃ share
VOWELS = {name: np.array(cells, float) for name, cells in _cells(_VOWELS).items()}
VOWELS |= {
    name: np.where(IS_LIP, *(np.mean([VOWELS[x] for x in like], axis=0) for like in (lips, tongue)))
    for name, (tongue, lips) in _OTHER_VOWELS.items()
}


def vowel_targets(letters: Sequence[str], progress: np.ndarray) -> np.ndarray:
    """(frames, 12) for a vowel or diphthong, or NaN if no letter is known.

    `progress` runs from 0 at the start of its label to 1 at the end.
    """
    known = [VOWELS[letter] for letter in letters if letter in VOWELS]
    if not known:
        return np.full((len(progress), len(FLESH_COORDINATES)), np.nan)
    places = np.linspace(*GLIDE_SPAN, len(known))
    return np.column_stack([np.interp(progress, places, x) for x in np.transpose(known)])


def phone_targets(
    gestures: np.ndarray, vowels: np.ndarray, sibilance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's targets and weights, both (frames, 12). Gestures that overlap are averaged.

    gestures: (frames, GESTURES), from 0 to 1. vowels: (frames, 12), NaN outside vowels.
    sibilance: (frames,), how far each is a sibilant of unknown place.
    """
    is_decided = IS_PROTRUSION | (IS_LIP & (vowels[:, IS_PROTRUSION][:, :1] >= ROUNDED))
    weights = np.where(is_decided, ROUNDING_WEIGHT, VOWEL_WEIGHT) * np.isfinite(vowels)
    moments, unused = weights * np.nan_to_num(vowels), np.nan_to_num(gestures)
    moments += np.outer(sibilance, SIBILANT.prod(axis=1))
    weights += np.outer(sibilance, SIBILANT[:, 1])
    # A row for several gestures takes the place of each one's own.
    for names in sorted(CONSONANTS, key=len, reverse=True):
        columns = [GESTURES.index(name) for name in names]
        strength = unused[:, columns].min(axis=1, keepdims=True)
        frames = np.flatnonzero(strength)
        unused[:, columns] -= strength
        target, weight = CONSONANTS[names].T
        moments[frames] += strength[frames] * weight * target
        weights[frames] += strength[frames] * weight
    return moments / np.maximum(weights, 1e-9), weights
