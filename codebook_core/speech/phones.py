"""Read phone labels, in any supported alphabet, as constrictions with a manner and nasality.

`parse_phone` reads one phone in IPA. `read_phones` reads a whole tier, and finds its alphabet.
"""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, groupby, pairwise

from ipapy import UNICODE_TO_IPA
from phonecodes import phonecodes
from phonecodes.phonecode_tables import _arpabet2ipa, _buckeye2ipa, _timit2ipa

from codebook_core.errors import InputError, listed, warn
from codebook_core.speech.alphabets import SYLLABLES, central_phone, pinyin_to_ipa, romaji_to_ipa
from codebook_core.speech.gestures import articulator_of
from codebook_core.speech.settings import ALPHABETS

# The IPA chart's places, where the gestures name them otherwise.
PLACES = {
    "bilabial": ("labial",),
    "labio-dental": ("labiodental",),
    "palato-alveolar": ("postalveolar",),
    "alveolo-palatal": ("postalveolar",),
    "palato-alveolo-velar": ("postalveolar", "velar"),
    "labio-palatal": ("palatal", "labial"),
    "labio-velar": ("velar", "labial"),
    "glottal": (),
}
# The chart's manners, by their last word.
MANNERS = {"plosive": "stop", "implosive": "stop", "click": "stop", "flap": "tap"}
DEGREES = {"fricative": "fricative", "approximant": "glide"}  # all others are stops
# Where the gestures have no such name, the nearest that they have.
NEAREST = {
    "labiodental_stop": "labiodental_fricative",
    "labiodental_glide": "labiodental_fricative",
    "dental_glide": "dental_fricative",
    "alveolar_glide": "rhotic",
    "postalveolar_glide": "rhotic",
    "retroflex_glide": "rhotic",
    "uvular_glide": "uvular_fricative",
    "pharyngeal_stop": "pharyngeal_fricative",
}
# Each secondary articulation, and the marks that write it. Some are older signs.
SECONDARY = {
    "labial_glide": "ʷᶣᵝ\u032b\u0339",
    "labiodental_fricative": "ᶹ",
    "palatal_glide": "ʲᶣ\u0321",
    "velar_glide": "ˠᶭ",
    "uvular_fricative": "ʶ",
    "pharyngeal_fricative": "ˤˁ\u0334",
    "rhotic": "ʴʵ\u02de\u0322",
}
TIES, NASALISED, DENTAL, RETRACTED = "\u0361\u035c", "\u0303", "\u032a", "\u0320"
RAISED, UNRELEASED, RHOTIC = "\u031d", "\u031a", "\u02de"
DEVOICED = "\u0325\u030a"
PRENASALS = "ᵐᶬⁿᶯᶮᵑᶰ"
LIGATURES = str.maketrans(
    {"ʦ": "ts", "ʣ": "dz", "ʧ": "tʃ", "ʤ": "dʒ", "ʨ": "tɕ", "ʥ": "dʑ"}
    | {one: f"{plain}\u0334" for one, plain in zip("ᵬᵭᵮᵯᵰᵱᵲᵳᵴᵵᵶ", "bdfmnprɾstz", strict=True)}
)
TYPED_MARKS = ":'’.‿"  # for length, stress, ejectives and syllables

PAUSE = re.compile(
    r"[<{\[(!]?(sp\d?|s?sil[be]?|silence|pau|pause|epi|eps|h#)[>}\])]?|<p:?>|&p:?|\{sl\}|[#_]+|\+"
)
NOISE = re.compile(
    r"spn|nsn|unk(nown)?|oov|br(th|eath)?|ap|(voc)?noise|lau(gh(ter)?)?|lg|cg|cough|ls|fp|iver"
    r"|dummy|garbage|\*+|<.+>|\{.+\}|\[[\w-]{3,}\]|\(\w{3,}\)|\+.+\+"
)
# Noises that are phones in another alphabet: SPPAS's garbage and laughter, and FAVE's noise.
OWN_NOISES = {"sampa": ("gb", "@@"), "arpabet": ("ns", "NS")}
WORD_POSITION = re.compile(r"_[BIES]$")  # Kaldi's mark
# The tables themselves, since convert() would read any word as a run of codes.
ARPABET = _buckeye2ipa | _arpabet2ipa | _timit2ipa
MOCHA_VOWELS = {
    "i": "ɪ", "ii": "i", "iy": "i", "e": "ɛ", "a": "æ", "aa": "ɑ", "o": "ɒ", "oo": "ɔ", "u": "ʊ",
    "uu": "u", "uh": "ʌ", "@": "ə", "@@": "ɜ", "ei": "eɪ", "ai": "aɪ", "oi": "ɔɪ", "ou": "əʊ",
    "ow": "aʊ", "i@": "ɪə", "eir": "ɛə", "u@": "ʊə",
}  # fmt: skip
LONGEST_LABEL = 24  # characters, which no phone needs
SPELT = ("ipa", "sampa")  # these read nearly any letter, so reading one is no sign of them
# The share of its labels that an alphabet may leave unread: if only plain letters suggest it, and
# otherwise, not counting the commonest stray label.
UNREAD_IF_DOUBTFUL, UNREAD_IF_SURE = 0.01, 0.1
MIXED_SHARE = 0.1  # of a corpus's tiers: if another alphabet reads more of them better, it is mixed
FEWEST_JAPANESE = 8  # phones in open syllables, from which a tier is romaji rather than SAMPA
WORD_SHARE, WORDS_TO_A_CONSONANT = 0.25, 2  # a tier of words has more than both


@dataclass(frozen=True)
class Segment:
    """The part of a phone that has one manner. Most have one; tʃ, pʷ and Pinyin's ang have two."""

    # stop, closure (a stop with no release), nasal, tap, trill, fricative, approximant, vowel,
    # open (glottals and bursts, which constrict nothing) or pause
    manner: str
    constrictions: tuple[str, ...] = ()  # the main one first
    is_nasal: bool = False
    # A vowel's letters in IPA. Alphabets that differ only in these read a tier equally well.
    quality: str = field(default="", compare=False)
    letter: str = field(default="", compare=False)  # a consonant's, in IPA
    is_voiced: bool = field(default=True, compare=False)

    @property
    def articulator(self) -> str | None:
        return articulator_of(self.constrictions[0]) if self.constrictions else None

    @property
    def is_shut(self) -> bool:
        return self.manner in ("stop", "closure", "nasal")


SILENCE, RELEASE = Segment("pause", is_voiced=False), Segment("open", is_voiced=False)
Phone = tuple[Segment, ...]  # empty if nothing is known of it


def parse_phone(ipa: str) -> Phone:
    """Parse one phone in IPA: a vowel or diphthong, or a simple or complex consonant.

    Anything else, such as a syllable or a word, gives an empty tuple.
    """
    ipa = re.sub(r"(?<=\D)[\d¹²³⁴⁵]+$", "", ipa.translate(LIGATURES))  # tones
    ipa = ipa.replace("l\u0334", "ɫ")
    letters = _letters(ipa)
    segments = [
        replace(_segment(letter, marks), letter=letter, is_voiced=_is_voiced(letter, marks))
        for letter, marks in letters
    ]
    if not 1 <= len(segments) <= 4:
        return ()
    if any(one.manner == "vowel" for one in segments):
        return _vowel(segments, ["ɝ" if RHOTIC in marks else letter for letter, marks in letters])
    if ipa.lstrip("ˈˌ")[0] in PRENASALS:
        segments.insert(0, Segment("nasal", segments[0].constrictions, True))
    segments = [one for one, _ in groupby(segments)]  # tt is a long t
    if len(segments) > 1 and letters[-1][0] in "hɦ" and segments[-2].manner == "stop":
        segments.pop()  # ph is an aspirated p
    phone = _consonant(segments, is_tied=any(tie in ipa for tie in TIES))
    # An articulator that is busy, as the lips are in pʷ, makes its second gesture on release.
    late = [x for x in _secondary(ipa) if not any(x in one.constrictions for one in phone)]
    if phone and late:
        return (*phone, Segment("approximant", _one_for_each_articulator(late)))
    return phone


def _is_voiced(letter: str, marks: str) -> bool:
    is_voiceless = "voiceless" in UNICODE_TO_IPA[letter].descriptors
    return not is_voiceless and not set(marks) & set(DEVOICED)


def _secondary(marks: str) -> list[str]:
    return [name for mark in marks for name, signs in SECONDARY.items() if mark in signs]


def _letters(ipa: str) -> list[tuple[str, str]]:
    """Pair each letter with the marks that follow it. Anything that is not IPA gives no pairs."""
    letters: list[tuple[str, str]] = []
    for sign in unicodedata.normalize("NFD", ipa).replace("c\u0327", "ç"):
        known = UNICODE_TO_IPA.get(sign)
        if known is not None and known.is_letter:
            letters.append((sign, ""))
        elif unicodedata.category(sign) not in ("Mn", "Lm", "Sk") and sign not in TYPED_MARKS:
            return []
        elif letters:
            letters[-1] = (letters[-1][0], letters[-1][1] + sign)
    return letters


def _segment(letter: str, marks: str) -> Segment:
    """Return the manner and constrictions of one letter with its marks."""
    sound = UNICODE_TO_IPA[letter]
    if sound.is_vowel:
        return Segment("vowel", (), NASALISED in marks)
    kind = sound.manner.split("-")[-1]
    manner, places = MANNERS.get(kind, kind), PLACES.get(sound.place, (sound.place,))
    if not places:  # a glottal has no constriction but a secondary one
        own = _one_for_each_articulator(_secondary(marks))
        return Segment("approximant" if own else "open", own, NASALISED in marks)
    if manner in ("trill", "approximant") and RAISED in marks:
        manner = "fricative"
    if manner == "trill" and places[0] in ("uvular", "pharyngeal"):
        manner = "fricative"  # it is not the tongue that flaps
    if DENTAL in marks and "sibilant" not in sound.manner and manner in ("stop", "nasal"):
        places = ("labiodental",) if places == ("labial",) else ("dental",)
    if RETRACTED in marks and places == ("alveolar",):
        places = ("postalveolar",)
    names = [f"{place}_{DEGREES.get(manner, 'stop')}" for place in places]
    if kind == "click":
        names = [names[0].replace("palatal", "postalveolar"), "velar_stop"]  # ǂ is the blade's
    elif "lateral" in sound.manner and manner != "tap" and places != ("velar",):
        names = ["lateral"] + ["palatal_glide"] * (places == ("palatal",))
    if sound.place == "alveolo-palatal":
        names.append("palatal_glide")
    if letter == "ɫ":
        names.append("velar_glide")
    names += _secondary(marks)
    if manner == "stop" and UNRELEASED in marks:
        manner = "closure"
    constrictions = _one_for_each_articulator([NEAREST.get(name, name) for name in names])
    if constrictions[0] == "lateral" and places == ("retroflex",):
        constrictions += ("retroflex_fricative",)  # the tip curls back, and still lets air by
    return Segment(manner, constrictions, manner == "nasal" or NASALISED in marks)


def _one_for_each_articulator(names: list[str]) -> tuple[str, ...]:
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(articulator_of(name), name)
    return tuple(first.values())


def _vowel(segments: list[Segment], letters: list[str]) -> Phone:
    """Join segments into one vowel. The j of aj and the ɹ of ɑɹ are part of its quality."""
    is_offglide = len(letters) > 1 and letters[-1] in "jwɥɹɻʔ"
    if any(one.manner != "vowel" for one in segments[: len(segments) - is_offglide]):
        return ()
    return (Segment("vowel", (), any(one.is_nasal for one in segments), "".join(letters)),)


def _consonant(segments: list[Segment], *, is_tied: bool) -> Phone:
    """Join segments into one consonant, such as an affricate. Several consonants give none."""
    if len(segments) == 1:
        return tuple(segments)
    first, second, *rest = segments
    articulators = {first.articulator, second.articulator}
    is_double = first.is_shut and second.is_shut and len(articulators) == 2
    is_click = second.constrictions[1:2] == ("velar_stop",) and first.articulator == "body"
    is_labial_velar = (first.articulator, second.articulator) == ("body", "lips")
    if is_double and (is_click or (first.manner == second.manner and (is_tied or is_labial_velar))):
        main, other = (second, first) if is_click else (first, second)
        both = _one_for_each_articulator([*main.constrictions, *other.constrictions])
        return _consonant([replace(first, constrictions=both), *rest], is_tied=is_tied)
    for one, following in pairwise(segments):
        is_homorganic = one.articulator == following.articulator
        is_affricate = one.manner == "stop" and following.manner == "fricative"
        is_prenasalised = one.manner == "nasal" and following.manner in ("stop", "fricative")
        if not (is_tied or is_affricate or (is_prenasalised and is_homorganic)):
            return ()
    for at in reversed(range(len(segments) - 1)):
        segments[at] = _assimilated(segments[at], segments[at + 1])
    return tuple(segments)


def _assimilated(one: Segment, following: Segment) -> Segment:
    """Move a closure of the tip to the following segment's place: tʃ closes where ʃ is made."""
    if not one.is_shut or not one.articulator == following.articulator == "tip":
        return one
    place, _, degree = following.constrictions[0].partition("_")
    if not degree or place == "alveolar":
        return one
    return replace(one, constrictions=(f"{place}_stop", *following.constrictions[1:]))


@dataclass(frozen=True)
class Transcription:
    alphabet: str
    phones: list[Phone]  # one for each label
    unknown: list[str]  # the labels that are no phone, pause or noise, each once


def read_phones(labels: Sequence[str], alphabet: str | None = None) -> Transcription:
    """Read a tier's labels, in the named alphabet or else the one that reads most of them."""
    labels = _bare(labels)
    spoken = _spoken(labels)
    names = [ALPHABETS[alphabet]] if alphabet else _best_alphabets([labels])
    _refuse_other_text(spoken, names[0], alphabet)
    name = _sole_alphabet(names, spoken, is_given=bool(alphabet))
    known = {x: _read(name, x) for x in spoken}
    phones = [
        (Segment("pause"),) if PAUSE.fullmatch(x.lower()) else known.get(x, ()) for x in labels
    ]
    if name in ("arpabet", "mocha"):
        phones = _with_releases(_with_dark_l(phones), labels)
    elif name == "pinyin":
        phones = _with_pinyin_context(phones, labels)
    elif name == "romaji":
        phones = _with_moraic_consonants(phones, labels)
    return Transcription(name, phones, _unknown(name, spoken))


def shared_alphabet(tiers: Iterable[Sequence[str]]) -> str | None:
    """Choose one alphabet for a corpus's tiers, or None if each must be judged alone."""
    voters, unread = [], []
    for labels in map(_bare, tiers):
        spoken = _spoken(labels)
        counts = {name: len(_unknown(name, spoken)) for name in READERS}
        if 2 * min(counts.values()) < len(spoken):  # a tier of words fails in its turn
            voters.append(labels)
            unread.append(counts)
    if len(voters) < 2:
        return None
    best = _best_alphabets(voters)
    if sum(x[best[0]] > min(x.values()) for x in unread) > MIXED_SHARE * len(voters):
        warn("the corpus's tiers are in several alphabets, so each is judged alone")
        return None
    try:
        return _sole_alphabet(best, _spoken(chain(*sorted(voters))), is_given=False)
    except InputError as error:
        if 2 * sum(bool(x[best[0]]) for x in unread) < len(voters):
            return None
        # Most tiers have labels of an unknown alphabet, so the rest would be misread.
        raise InputError(error.cause, "the corpus") from None


def _bare(labels: Sequence[str]) -> list[str]:
    """Strip triphones' contexts, and Kaldi's marks if most have one: t_S is also SAMPA's tʃ."""
    labels = [sys.intern(central_phone(str(label).strip())) for label in labels]
    plain = [sys.intern(WORD_POSITION.sub("", label)) for label in labels]
    marked = [bool(WORD_POSITION.search(x)) for x in _spoken(labels) if x != "t_S"]
    return plain if 2 * sum(marked) > len(marked) else labels


def _is_spoken(label: str) -> bool:
    return bool(label) and not PAUSE.fullmatch(label.lower()) and not NOISE.fullmatch(label.lower())


def _spoken(labels: Iterable[str]) -> Counter[str]:
    return Counter({x: count for x, count in Counter(labels).items() if _is_spoken(x)})


@lru_cache(2**14)
def _read(alphabet: str, label: str) -> Phone:
    is_phone = len(label) <= LONGEST_LABEL and label not in OWN_NOISES.get(alphabet, ())
    return READERS[alphabet](label) if is_phone else ()


def _unknown(alphabet: str, labels: Iterable[str]) -> list[str]:
    return [x for x in labels if not _read(alphabet, x) and x not in OWN_NOISES.get(alphabet, ())]


def _best_alphabets(tiers: list[list[str]]) -> list[str]:
    """List the alphabets that read most labels.

    Pinyin and romaji win a tie only if the labels also form their syllables.
    """
    fits = {name: sum(_fit(name, _spoken(labels)) for labels in tiers) for name in READERS}
    best = [name for name in READERS if fits[name] == max(fits.values())]
    for name in [x for x in best if x in SYLLABLES]:
        texts = ("".join(f"{x if _is_spoken(x) else '#'} " for x in [*one, ""]) for one in tiers)
        is_like = all(re.fullmatch(SYLLABLES[name], text) for text in texts)
        if not is_like or (name == "romaji" and "ipa" in best):  # many languages are as simple
            best = [x for x in best if x != name] or best
        elif name == "pinyin" or "sampa" not in best or sum(map(len, tiers)) >= FEWEST_JAPANESE:
            return [name]
    return best


def _sole_alphabet(names: list[str], spoken: Counter[str], *, is_given: bool) -> str:
    """Return the first of `names`, or refuse the labels if that choice is in doubt.

    It is in doubt if it reads the labels only in part, or if the others read them differently.
    """
    name, unknown = names[0], _unknown(names[0], spoken)
    counts = sorted(spoken[x] for x in unknown)
    is_sure = is_given or name not in SPELT or not "".join(spoken.keys() - unknown).isascii()
    is_partial = sum(counts[:-1]) > UNREAD_IF_SURE * spoken.total()
    if is_partial or (not is_sure and sum(counts) > UNREAD_IF_DOUBTFUL * spoken.total()):
        remedy = "" if is_partial else ", or if that is their alphabet, say so with `alphabet`"
        raise InputError(
            f"{name} reads its labels only in part, and not {list_labels(unknown)}: "
            f"write them in a supported alphabet{remedy}"
        )
    if disputed := [x for x in spoken if len({_read(one, x) for one in names}) > 1]:
        raise InputError(
            f"its labels could be {' or '.join(names)}, which differ on {list_labels(disputed)}: "
            "say which with `alphabet`"
        )
    return name


def list_labels(labels: Sequence[str], most: int = 6) -> str:
    return listed([f"'{' '.join(label.split())[:LONGEST_LABEL]}'" for label in labels], most)


def _fit(alphabet: str, spoken: Counter[str]) -> int:
    """Count the labels that an alphabet reads. IPA and SAMPA get no credit for AA1 or th."""
    known, text = spoken.keys() - _unknown(alphabet, spoken), "".join(spoken)
    if alphabet == "pinyin" and not (text.islower() or text.isupper()):  # as SAMPA mixes them
        return 0
    return sum(not (alphabet in SPELT and len(x) > 1 and _is_plain_arpabet(x)) for x in known)


def _is_plain_arpabet(label: str) -> bool:
    return (label.isupper() or label.islower()) and bool(_read("arpabet", label))


def _refuse_other_text(spoken: Counter[str], name: str, alphabet: str | None) -> None:
    """Refuse a tier that holds words, numbers or nothing, and not phones."""
    unknown = _unknown(name, spoken)
    words = [label for label in unknown if _is_word(label)]
    # Short words, such as a and I, pass for vowels, but hardly any passes for a consonant.
    consonants = sum(spoken[x] for x in spoken for one in _read(name, x)[:1] if one.constrictions)
    count = sum(spoken[label] for label in words)
    if count >= WORD_SHARE * spoken.total() and count > WORDS_TO_A_CONSONANT * consonants:
        other = f" in {alphabet}" if alphabet else ""
        raise InputError(
            f"it holds words or syllables, such as {list_labels(words, 3)}, and not phones{other}"
        )
    if not spoken:
        raise InputError("it has no phones")
    if all(map(str.isdigit, spoken)) and max(map(len, spoken)) > 1:
        raise InputError("its labels are numbers: turn them into phones, as by Kaldi's phones.txt")
    if len(unknown) == len(spoken):
        raise InputError(
            f"none of its labels is a phone in {alphabet or 'any alphabet'}: {list_labels(unknown)}"
        )


def _is_word(label: str) -> bool:
    """Whether a label has several letters, of which one is a vowel or from another script."""
    letters = "".join(filter(str.isalpha, label.lower()))
    return len(letters) > 1 and bool(re.search(r"[aeiouy]|[^a-z]", letters))


def _with_dark_l(phones: list[Phone]) -> list[Phone]:
    """English alphabets have one l. It is clear before a vowel, and otherwise dark."""
    clear, dark = parse_phone("l"), parse_phone("ɫ")
    pairs = pairwise([*phones, ()])
    return [dark if one == clear and not _is_vowel(after) else one for one, after in pairs]


def _is_vowel(phone: Phone) -> bool:
    return bool(phone) and phone[0].manner == "vowel"


def _with_releases(phones: list[Phone], labels: list[str]) -> list[Phone]:
    """After TIMIT's tcl, t is only the burst, and ch only the friction."""
    joined = list(phones)
    for at in range(1, len(phones)):
        if not (labels[at - 1].lower().endswith("cl") and phones[at - 1] and phones[at]):
            continue
        closure, (stop, *rest) = phones[at - 1][0], phones[at]
        if stop.manner == "stop" and stop.articulator == closure.articulator:
            joined[at - 1] = (replace(closure, constrictions=stop.constrictions),)
            joined[at] = tuple(rest) or (Segment("open"),)
    return joined


def _with_pinyin_context(phones: list[Phone], labels: list[str]) -> list[Phone]:
    """An initial decides the i or u after it, and an r that no vowel follows is erhua's."""
    found = list(phones)
    for at, (previous, label) in enumerate(pairwise(["", *labels])):
        if _is_vowel(phones[at]):
            found[at] = _read_pinyin(label, previous)
        elif label == "r" and not any(map(_is_vowel, phones[at + 1 : at + 2])):
            found[at] = parse_phone("ɻ")
    return found


def _with_moraic_consonants(phones: list[Phone], labels: list[str]) -> list[Phone]:
    """Japanese N takes the place of the next consonant, and cl is the first half of a long one."""
    found = list(phones)
    for at, (label, after) in enumerate(zip(labels, phones[1:], strict=False)):
        if not after or after[0].manner == "pause":
            continue
        if label == "N":  # before a vowel, a glide or a voiceless fricative, nothing closes
            closes = after[0].is_shut or after[0].manner == "tap" or labels[at + 1] == "z"
            stop = [x.replace("fricative", "stop") for x in after[0].constrictions[:1]]
            found[at] = (Segment("nasal", tuple(stop), True),) if closes else parse_phone("ɯ̃")
        elif label in ("cl", "q") and after[0].constrictions:
            manner = "closure" if after[0].manner == "stop" else after[0].manner
            found[at] = (replace(after[0], manner=manner),)
    return found


def _read_pinyin(label: str, previous: str = "") -> Phone:
    return tuple(one for ipa in pinyin_to_ipa(label, previous).split() for one in parse_phone(ipa))


def _read_ipa(label: str) -> Phone:
    return parse_phone(to_ipa([label])[0].strip("/[]"))


def _read_arpabet(label: str) -> Phone:
    """Read ARPAbet, with TIMIT's additions, stress digits and Kaldi's marks."""
    found = re.fullmatch(r"([A-Z]+|AX-H)[012]?(_[BIES])?", label.upper())
    if not found or found[1] not in ARPABET:
        return ()
    phone = parse_phone(ARPABET[found[1]])
    return (replace(phone[0], manner="closure"),) if found[1].endswith("CL") else phone


def _read_mocha(label: str) -> Phone:
    if label in MOCHA_VOWELS:
        return parse_phone(MOCHA_VOWELS[label])
    is_consonant = re.fullmatch(r"[bdfghklmnprstvwyz]|[cdjstz]h|ng", label)
    return _read_arpabet("hh" if label == "h" else label) if is_consonant else ()


def _read_sampa(label: str) -> Phone:
    if not label.isascii():
        return ()
    label = label.replace("P\\", "r_r")  # Czech ř
    label = "2" if label == "EU" else label  # SPPAS's French ø
    label = re.sub(r"(?<=[td])_(?=[sSzZK])|(?<=p)_(?=f)|(?<=k)_(?=p)|(?<=g)_(?=b)", "", label)
    return parse_phone(phonecodes.convert(label, "xsampa", "ipa").replace(" ", ""))


READERS: dict[str, Callable[[str], Phone]] = {
    "ipa": _read_ipa,
    "arpabet": _read_arpabet,
    "sampa": _read_sampa,
    "mocha": _read_mocha,
    "pinyin": _read_pinyin,
    "romaji": lambda label: parse_phone(romaji_to_ipa(label)),
}


def to_ipa(labels: Iterable[str]) -> list[str]:
    """Turn Praat's codes in labels into Unicode. All else stays, SAMPA's backslashes too."""
    return [_convert(label) if "\\" in label else label for label in map(str, labels)]


@lru_cache(2**14)
def _convert(label: str) -> str:
    from parselmouth import TextGrid
    from parselmouth.praat import call

    grid = TextGrid(0, 1, ["labels"], [])
    call(grid, "Set interval text", 1, 1, label)
    call(grid, "Convert to Unicode")
    return call(grid, "Get label of interval", 1, 1)
