"""Turn words into phones: ordinary spelling through eSpeak NG, and IPA between slashes as it is."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby, islice, pairwise
from typing import NamedTuple

from codebook_core.errors import InputError
from codebook_core.speech.espeak import SEPARATOR, Language, find_language, phonemes, true_ipa
from codebook_core.speech.phones import LIGATURES, PRENASALS, TIES, Phone, parse_phone

LONGEST_TEXT, LONGEST_WORD = 500_000, 200  # characters. An hour of speech has about 55,000
WORDS_AT_ONCE = 30  # the most that eSpeak is given, from a text with no full stops
# Between slashes, with no space inside the first unless they hold the whole text.
IPA = re.compile(r"(?:\A\s*/\s+(?=[^/\s])|(?<![\w/])/)([^/\s][^/]*)/(?![\w/])")
NOTE = re.compile(r"\[[^][]{0,200}\]|\{[^{}]{0,200}\}|<(?! )[^<>]{0,200}>|【[^【】]{0,200}】")
ASIDE = re.compile(r"\({1,2}([^()]{1,400})\){1,2}")
WITHIN_WORD = re.compile(r"(?<=[a-z])\(([a-z]{1,3})\)|\(([a-z]{1,3})\)(?=[a-z])")  # as in dog(s)
HAN = r"\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
PUNCTUATION = "'-.,;:!?。、"
READ_ALOUD = PUNCTUATION + "%&+=°@"  # beside letters, digits and currencies
APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼʻʽʾʿ`´", "'") | dict.fromkeys("‐‑", "-"))
# Letters that eSpeak does not know, and those that they stand for in these languages.
VARIANTS = {
    "cv": str.maketrans("ĕăçÿĔĂÇŸ", "ӗӑҫӳӖӐҪӲ"),
    "cmn": str.maketrans("兒", "儿"),
    "or": str.maketrans("ୱ", "ଵ"),
}
# Mandarin's xiong, qiong and jiong, which eSpeak cannot say. It is given another syllable instead.
IONG = {
    "兄凶兇匈汹洶胸雄熊芎": "ɕ yʊ ŋ", "穷窮琼瓊穹邛": "tɕʰ yʊ ŋ", "炯窘迥囧": "tɕ yʊ ŋ",
}  # fmt: skip
# Sounds that are written with no vowel, and which eSpeak would spell out.
INTERJECTIONS = {
    "m+-?h+m+": "m h m", "h+m+": "h m", "mm+|mm-mm": "mː", "s+h{2,}|sh|ss+h": "ʃː",
    "s{3,}": "sː", "z{3,}": "zː", "ps+t": "p sː t", "pf+t": "p fː t", "pff+": "p fː",
    "brr+": "b r", "grr+": "ɡ r",
}  # fmt: skip
UNKNOWN_LETTER = "ꙮ"  # which no language has, so eSpeak says "letter" and its code point
# In Chinese: a tone, and any consonant after it that no vowel follows.
SYLLABLE_END = re.compile(r"(?<=[^\sˈˌ])[\dɜ](\t[mnŋptk](?=\s|$)(?!\t\S*[\dɜ]))?")
GREEK = re.compile(r"[\u0370-\u03ff]{2}")
SWITCH = re.compile(r"\((.+)\)")  # eSpeak's mark of another language


class TextPhone(NamedTuple):
    label: str  # in IPA
    word: int  # the index of its word in the text
    stress: str = ""  # a vowel's ˈ or ˌ

    @property
    def phone(self) -> Phone:
        return phone_of(self.label)


class Pronunciation(NamedTuple):
    written: list[str]  # its words, with their punctuation
    phones: list[TextPhone]
    asides: list[range]  # the words in each pair of parentheses, which may not have been said

    @property
    def words(self) -> list[str]:
        return [x.strip(PUNCTUATION) or x for x in self.written]

    def without(self, asides: list[range]) -> "Pronunciation":
        unsaid = {word for aside in asides for word in aside}
        return Pronunciation(self.written, [x for x in self.phones if x.word not in unsaid], [])


phone_of = cache(parse_phone)


def pronounce(text: str, code: str | None) -> Pronunciation:
    """Return a text's words and phones, in the language that has this code."""
    if len(text) > LONGEST_TEXT:
        raise InputError(f"the text is longer than the limit of {LONGEST_TEXT:,} characters")
    found, language = Pronunciation([], [], []), find_language(code)
    for part, is_ipa, is_aside in _parts(unicodedata.normalize("NFC", text)):
        first = len(found.written)
        for words in [part.split()] if is_ipa else _sentences(part, language):
            if max(map(len, words)) > LONGEST_WORD:
                raise InputError(f"the text has a word of over {LONGEST_WORD} characters")
            said = map(_ipa_word, words) if is_ipa else _spelt_words(words, language)
            for word, labels in zip(words, said, strict=True):
                found.phones.extend(_with_stress(labels, len(found.written), is_ipa))
                found.written.append(word)
        if is_aside:
            found.asides.append(range(first, len(found.written)))
    if not found.phones:
        raise InputError("the text has no words")
    return found


def _parts(text: str) -> Iterator[tuple[str, bool, bool]]:
    """Yield each stretch of the text, whether it is IPA, and whether it is in parentheses."""
    # A text that is all in brackets is no note on anything.
    if any(map(str.isalnum, plain := NOTE.sub(" ", text))):
        text = plain
    for is_ipa, part in enumerate(IPA.split(text)):
        pieces = [part] if is_ipa % 2 else ASIDE.split(WITHIN_WORD.sub(r"\1\2", part))
        yield from ((x, bool(is_ipa % 2), bool(n % 2)) for n, x in enumerate(pieces))


def _with_stress(labels: list[str], word: int, is_ipa: bool) -> Iterator[TextPhone]:
    """Move each mark of stress to the next vowel.

    In IPA with no primary stress, every vowel gets secondary stress, which stands for unknown.
    """
    usual = stress = "ˌ" * (is_ipa and not any("ˈ" in x for x in labels))
    for marked in labels:
        stress, label = next((x for x in "ˈˌ" if x in marked), stress), marked.lstrip("ˈˌ")
        is_vowel = bool(phone_of(label)[0].quality)
        yield TextPhone(label, word, stress * is_vowel)
        stress = usual if is_vowel else stress


def _sentences(text: str, language: Language) -> Iterator[list[str]]:
    """Yield each sentence's words, without any sign that eSpeak could take for a command."""

    def is_read(sign: str) -> bool:
        kind = unicodedata.category(sign)
        return kind[0] in "LMN" or kind == "Sc" or sign in READ_ALOUD

    text = text.translate(APOSTROPHES | VARIANTS.get(language.base, {}))
    text = unicodedata.normalize("NFKC", text)
    kept = (x for x in text if unicodedata.category(x) != "Cf" and x != "\ufe0f")
    text = "".join(x if is_read(x) else " " for x in kept)
    # Chinese is written without spaces, so each character is made a word.
    text = re.sub(rf"([{HAN}](?![。、,.!?])|[。、]|[,!?](?=[^\0-\x7f]))", r"\1 ", text)
    text = re.sub(rf"(?=[{HAN}])|(?<=[{HAN}][,.!?])", " ", text)
    sentence: list[str] = []
    for word in text.replace("--", " ").split():
        if any(x.isalnum() or x not in PUNCTUATION for x in word):
            sentence.append(word)
        elif sentence and word[0] != "-":
            sentence[-1] += word[0]  # French sets a space before some stops
        is_end = sentence and re.search(r"[!?。]$|\w{4}\.$", sentence[-1])
        if is_end or len(sentence) == WORDS_AT_ONCE:
            yield sentence
            sentence = []
    if sentence:
        yield sentence


def _spelt_words(words: list[str], language: Language) -> Iterator[list[str]]:
    """Yield the phones of each word in ordinary spelling, as eSpeak says it in its sentence."""
    is_capitals = "".join(words).isupper()
    given = [_cased(word, language, is_capitals) for word in words]
    known = [_known(word, before, language) for before, word in pairwise(["", *given])]
    if language.base == "cmn":
        given = [re.sub(f"[{''.join(IONG)}]", "用", word) for word in given]
    alone = [_read_alone(word, language) for word in given]
    # A space of no width keeps "in the" from being one word. Chinese needs its neighbours whole.
    together = re.sub(rf"(?<=[{HAN}]) \u200b(?=[{HAN}])", "", " \u200b".join(given))
    in_context = _espeak_words(together, language)
    # A number is several words to eSpeak. If its count differs here, each is taken as said alone.
    if len(in_context) != sum(map(len, alone)):
        in_context = [one for own in alone for one in own]
    rest = iter(in_context)
    for word, own, phones in zip(words, alone, known, strict=True):
        labels = [x for one in islice(rest, len(own)) for phoneme in one for x in _labels(phoneme)]
        if not all(phone_of(x.lstrip("ˈˌ")) for x in labels):
            raise _unreadable(word, language)
        yield phones or labels


def _cased(word: str, language: Language, is_capitals: bool) -> str:
    """Lower the case where eSpeak needs it: in a text of capitals, and in letters beyond ASCII.

    Otherwise it would spell out words such as IT and US, and misread accented capitals.
    """
    if language.base in ("tr", "az"):
        word = word.replace("I", "ı").replace("İ", "i")
    return word.lower() if is_capitals else re.sub(r"[^\0-\x7f]+", lambda x: x[0].lower(), word)


def _known(word: str, before: str, language: Language) -> list[str]:
    """Return the phones of a word that eSpeak is known to get wrong, and none for any other."""
    bare = word.strip(PUNCTUATION)
    if language.base == "cmn" and (own := [x for signs, x in IONG.items() if bare in list(signs)]):
        return own[0].split()
    if bare.isupper() or before[-1:].isdigit():  # an abbreviation or a unit, as in 5 mm
        return []
    found = (x for pattern, x in INTERJECTIONS.items() if re.fullmatch(pattern, bare.lower()))
    return next(found, "").split()


@lru_cache(2**14)
def _read_alone(word: str, language: Language) -> list[list[str]]:
    """Return a word's phonemes when said alone. One that eSpeak can only spell is refused."""
    if re.search("[ːˈˌʰʃʒɪʊʌɹɾɑɜɡ]", word):
        raise InputError(f"'{word}' looks like IPA: put it between slashes, as in /kiː/")
    said = _espeak_words(word, language)
    is_lost = not said and any(map(str.isalpha, word))
    if is_lost or (not word.isascii() and _is_spelt_out(word, len(said), language)):
        raise _unreadable(word, language)
    return said


def _is_spelt_out(word: str, words_said: int, language: Language) -> bool:
    """Whether eSpeak gives the names or code points of a word's letters, and not its sound."""
    said, bare = phonemes(word, language), word.strip(PUNCTUATION)
    foreign = sum(x.isalpha() and "LATIN" not in unicodedata.name(x, "") for x in word)
    if foreign and "(en)" in said and not re.search(r"[A-Za-z\d]", word):
        return True
    if bare.isalpha() and 1 < foreign <= words_said:
        return True
    if GREEK.search(word) and language.base not in ("el", "grc"):
        return True
    has_unknown = any(_is_unknown(x, language) for x in word if not x.isascii())
    return has_unknown and _says_letter(said, language)


@cache
def _is_unknown(sign: str, language: Language) -> bool:
    return _says_letter(phonemes(sign, language), language)


def _says_letter(said: str, language: Language) -> bool:
    """Whether phonemes hold the language's word for "letter", which precedes a code point."""

    def bare(text: str) -> str:
        return re.sub(r"[ˈˌ]|\(.+?\)\t?", "", text)

    word = bare(phonemes(UNKNOWN_LETTER, language)).strip(SEPARATOR).split(2 * SEPARATOR)[0]
    return bool(word) and word in bare(said)


def _unreadable(word: str, language: Language) -> InputError:
    cause = f"eSpeak cannot read '{word.strip(PUNCTUATION)}' in {language.name}"
    return InputError(f"{cause}: check `language`, or use IPA")


def _espeak_words(text: str, language: Language) -> list[list[str]]:
    """Return the phonemes of each of eSpeak's words or, in Chinese, of each syllable."""
    said, code, words = phonemes(text, language), language.code, []
    if language.base in ("cmn", "yue"):
        said = SYLLABLE_END.sub(r"\g<0> ", said)
    for word in said.split(" "):
        words.append(own := list[str]())
        for is_switch, run in groupby(word.split(SEPARATOR), lambda x: bool(SWITCH.match(x))):
            if is_switch:
                code = [*run][-1].strip("()")
            else:
                own += true_ipa(list(run), code)
    return list(filter(None, words))


@cache
def _labels(phoneme: str) -> list[str]:
    """Split one of eSpeak's phonemes into phones: əl and ɑːɹ are two each."""
    if (phone := phone_of(phoneme.lstrip("ˈˌ"))) and not phone[0].quality:
        return [unicodedata.normalize("NFC", phoneme)]
    runs = groupby(split_ipa(phoneme), _is_plain_vowel)
    return [label for is_vowel, run in runs for label in (["".join(run)] if is_vowel else run)]


def _is_plain_vowel(label: str) -> bool:
    return any(x.quality not in ("", "ɚ") for x in phone_of(label.lstrip("ˈˌ")))


def split_ipa(word: str) -> list[str]:
    """Split a word into letters with their marks.

    Tied letters, affricates and closing diphthongs stay whole.
    """
    labels, before = list[str](), ""
    signs = unicodedata.normalize("NFD", word.translate(LIGATURES).replace("g", "ɡ"))
    for sign, following in pairwise(signs + " "):
        is_letter = unicodedata.category(sign) in ("Ll", "Lo", "Lu")
        is_prenasal = sign in PRENASALS and any(x.constrictions for x in phone_of(following))
        if sign in "ˈˌ" or is_prenasal or not (is_letter or labels):
            before += sign
        elif not is_letter or (
            labels and not before and _is_one_phone(labels[-1], sign, following)
        ):
            labels[-1] += sign
        else:
            labels.append(before + sign)
            before = ""
    return [unicodedata.normalize("NFC", x).rstrip(".‿-|‖,;!?") for x in labels]


def _is_one_phone(label: str, letter: str, following: str) -> bool:
    if not phone_of(label + letter):
        return False
    is_affricate = label[-1] in "tdʈɖ" and letter in "ʃʒɕʑʂʐ"
    is_glide = letter in "ɪʊ" or following == "\u032f"
    return label[-1] in TIES or is_affricate or (is_glide and label[-1] not in ".ː")


def _ipa_word(word: str) -> list[str]:
    # An apostrophe is often typed for stress, and brackets hold a sound that may be left out.
    marked = split_ipa(re.sub(r"(?<![ptkqcsʃ])'", "ˈ", re.sub(r"[()]", "", word)))
    labels = [re.sub(r"^['.‿-]*([ˈˌ]*)['.‿-]*", r"\1", x) for x in marked]
    for label in (x.lstrip("ˈˌ") for x in labels):
        if not phone_of(label):
            raise InputError(f"in /{word}/, '{label}' is no phone in IPA")
    return labels
