"""What to move, to get from the phone that was heard to the one that was meant.

Each piece of advice comes from one feature in which the two differ. The wording is model-written
from textbook phonetics.
"""

from codebook_core.ear.phone_classes import PAUSE, class_features, classes_of
from codebook_core.ear.settings import PHONE_CLASSES
from codebook_core.speech.text import phone_of

PLACES = {
    "bilabial": "bring your lips together",
    "labio-dental": "put your lower lip against your upper teeth",
    "dental": "put your tongue tip against your upper teeth",
    "alveolar": "raise your tongue tip to the ridge behind your upper teeth",
    "palato-alveolar": "raise your tongue's blade just behind the ridge",
    "alveolo-palatal": "raise the front of your tongue just behind the ridge, with its tip down",
    "retroflex": "curl your tongue tip back behind the ridge",
    "palatal": "raise the middle of your tongue to the hard palate",
    "velar": "raise the back of your tongue to the soft palate",
    "labio-velar": "round your lips, and raise the back of your tongue",
    "uvular": "draw the back of your tongue toward the uvula",
    "glottal": "leave your mouth open, and make the sound in your throat",
}
MANNERS = {
    "plosive": "stop the air completely, then let it go",
    "nasal": "close the way through your mouth, and hum through your nose",
    "sibilant-fricative": "leave a narrow groove, so that the air hisses against your teeth",
    "non-sibilant-fricative": "leave a narrow gap, so that the air rubs through",
    "trill": "let your tongue tip flutter in the air stream",
    "flap": "make just one quick tap",
    "approximant": "come close without touching",
    "lateral-approximant": "keep the tip touching, and let the air pass at the sides",
}
HEIGHTS, BACKNESSES = (
    ("open", "open-mid", "mid", "close-mid", "close"),
    ("front", "central", "back"),
)
LAX, RHOTIC = "ɪʊæ", "ɝ"  # vowels with the same height, backness and rounding as another


def advice(meant: str, heard: str) -> list[str]:
    """List what to move, given two phones in IPA. `heard` is empty if the phone was left out."""
    wanted, made = ([n for n in classes_of(phone_of(x)) if n > PAUSE] for x in (meant, heard))
    if not wanted:
        return []
    is_vowel = class_features()[wanted[0]][0] == "vowel"
    main = 0 if is_vowel else -1  # a diphthong is known by its start, and an affricate by its end
    moves = _between_classes(wanted[main], made[main] if made else PAUSE)
    rest, made_rest = (x[1:] if is_vowel else x[:-1] for x in (wanted, made))
    if rest and rest != made_rest:
        last = PHONE_CLASSES[wanted[-1]]
        if is_vowel:
            return [*moves, f"glide on to {last}"]
        return [f"stop the air, and let it go slowly into {last}", *moves * (made != rest)]
    if made_rest == wanted and not is_vowel:
        return ["let it go quickly, with no hiss"]
    if made_rest and not rest and not moves:
        return ["hold the vowel still, with no glide" if is_vowel else "do not stop the air first"]
    return moves


def _between_classes(wanted: int, made: int) -> list[str]:
    if wanted == made:
        return []
    features = class_features()
    if features[wanted][0] == "vowel":
        is_vowel = features[made][0] == "vowel"
        moves = _to_vowel(wanted, made if is_vowel else PHONE_CLASSES.index("ə"))
        return ["open your mouth for a vowel"] * (not is_vowel) + moves
    _, manner, place, *_, is_voiced = features[wanted]
    kind, made_manner, made_place, *_, was_voiced = features[made]
    moves = [PLACES[place]] * (place != made_place) + [MANNERS[manner]] * (manner != made_manner)
    if made_place == "labio-velar" != place:
        moves.append("do not round your lips")
    if is_voiced != was_voiced and kind != "pause":
        moves.append("turn your voice on" if is_voiced == "True" else "turn your voice off")
    return moves


def _to_vowel(wanted: int, made: int) -> list[str]:
    *_, height, backness, lips, is_nasal, _ = class_features()[wanted]
    *_, made_height, made_backness, made_lips, was_nasal, _ = class_features()[made]
    letter, made_letter, moves = PHONE_CLASSES[wanted], PHONE_CLASSES[made], []
    if lips != made_lips:
        moves.append("round your lips" if lips == "rounded" else "spread your lips")
    rise = HEIGHTS.index(height) - HEIGHTS.index(made_height)
    if rise and {letter, made_letter} != {RHOTIC, "ə"}:  # those two differ only by the r
        moves.append("raise your tongue and jaw" if rise > 0 else "lower your tongue and jaw")
    if retreat := BACKNESSES.index(backness) - BACKNESSES.index(made_backness):
        moves.append("draw your tongue back" if retreat > 0 else "bring your tongue forward")
    if is_nasal != was_nasal:
        way = "let the air through your nose too", "keep the air out of your nose"
        moves.append(way[is_nasal != "True"])
    if RHOTIC in (letter, made_letter):
        moves.append(
            "curl or bunch your tongue, as for r" if letter == RHOTIC else "leave out the r"
        )
    if not moves and height == "close":
        moves.append(
            "relax your tongue a little" if letter in LAX else "raise your tongue a little"
        )
    return moves or [
        "raise your tongue a little" if letter in LAX else "lower your tongue a little"
    ]
