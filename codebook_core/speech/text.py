"""Words to phones: ordinary spelling through Praat's eSpeak, and IPA between slashes as it is."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
from parselmouth.praat import call

from codebook_core.errors import InputError, OptionError
from codebook_core.speech.example import run_espeak
from codebook_core.speech.phones import LIGATURES, PRENASALS, TIES, Phone, parse_phone

LONGEST_TEXT, LONGEST_WORD = 500_000, 200  # characters. An hour of speech has about 55,000
WORDS_AT_ONCE = 60  # the most that eSpeak is given, from a text with no full stops
WORDS_PER_MINUTE = 150
ESPEAK_RATE = 22_050  # Hz: its own, which needs no resampling
# A man with no flutter in his pitch. With any, timing would depend on what eSpeak said before.
ESPEAK_VOICE = "Michel"
ALIASES = {"en": "en-us", "en-gb": "en", "en-uk": "en", "zh": "cmn", "no": "nb"}
# Between slashes, with no space inside the first unless they hold the whole text.
IPA = re.compile(r"(?:\A\s*/\s+(?=[^/\s])|(?<![\w/])/)([^/\s][^/]*)/(?![\w/])")
HAN = r"\u3400-\u9fff"
PUNCTUATION = "'-.,;:!?。、"
READ_ALOUD = PUNCTUATION + "%&+=°@"  # beside letters, digits and currencies
APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼ`´", "'") | dict.fromkeys("‐‑", "-"))
# Where eSpeak's IPA is left in its own code.
ESPEAK_CODES = {
    "ts.": "ʈʂ", "s.": "ʂ", "i.": "ɨ", "r.": "ɽ", "n^": "ɲ", "ε": "ɛ", "?": "ʔ", "S": "ʃ", "Z": "ʒ",
    "N": "ŋ", "A": "ɑ", ":": "ː",
}  # fmt: skip
SONORANTS = ("approximant", "nasal")
CLOSURE = 0.045  # s, of a voiceless stop
# For IPA, which eSpeak cannot say: s by manner, and factors for length, stress and a phrase's end.
SECONDS = {"vowel": 0.11, "fricative": 0.11, "stop": 0.11, "tap": 0.03, "open": 0.06}
OTHER_SECONDS, LONG, STRESSED, FINAL = 0.08, 1.5, 1.3, 1.4
FALLING_PITCH = (120.0, 88.0)  # Hz


class TimedPhone(NamedTuple):
    """One phone of a text or, with no label, a pause."""

    label: str  # in IPA
    word: int  # which of the text's
    seconds: float  # at WORDS_PER_MINUTE
    pitch: float = np.nan  # Hz at its middle, for a man

    @property
    def phone(self) -> Phone:
        return phone_of(self.label)


class Pronunciation(NamedTuple):
    words: list[str]
    phones: list[TimedPhone]


phone_of = cache(parse_phone)


@cache
def _languages() -> dict[str, str]:
    """Praat's name for each of eSpeak's codes."""
    rows = call(call("Extract espeak data", "Language properties"), "List", False).splitlines()
    return {code.lower(): name for code, name, _ in (row.split("\t") for row in rows[1:])}


def language_name(code: str | None) -> str:
    """By eSpeak's code. A region that it does not know is left out, as in de-AT."""
    whole = (code or "en").strip().lower().replace("_", "-")
    for one in (whole, whole.partition("-")[0]):
        if name := _languages().get(ALIASES.get(one, one)):
            return name
    known = ", ".join(sorted({*_languages(), *ALIASES}))
    raise OptionError(f"`language` must be one of {known}; not {code!r}")


def pronounce(text: str, language: str | None, *, with_pitch: bool = False) -> Pronunciation:
    """The text's words and phones."""
    if len(text) > LONGEST_TEXT:
        raise InputError(f"the text is longer than the limit of {LONGEST_TEXT:,} characters")
    pronunciation, name = Pronunciation([], []), language_name(language)
    for number, part in enumerate(IPA.split(unicodedata.normalize("NFC", text))):
        is_ipa = number % 2
        for words in [part.split()] if is_ipa else _sentences(part):
            if max(map(len, words)) > LONGEST_WORD:
                raise InputError(f"the text has a word of over {LONGEST_WORD} characters")
            if not is_ipa:
                _refuse_unreadable(words, name)
            found = _ipa_phones(words) if is_ipa else _espeak_phones(words, name, with_pitch)
            pronunciation.phones.extend(
                x._replace(word=x.word + len(pronunciation.words)) for x in found
            )
            pronunciation.words.extend(
                words if is_ipa else (x.strip(PUNCTUATION) or x for x in words)
            )
    if not any(x.label for x in pronunciation.phones):
        raise InputError("the text has no words")
    return pronunciation


def _refuse_unreadable(words: list[str], language: str) -> None:
    """eSpeak would say the names of their letters."""
    unreadable = "" if "Mandarin" in language else HAN
    unreadable += r"\u0370-\u1cff\u3040-\ud7ff" * language.startswith("English")
    for word in words:
        if re.search("[ːˈˌʰʃʒɪʊʌɹɾɑɜɡ]", word):
            raise InputError(f"'{word}' looks like IPA: put it between slashes, as in /kiː/")
        if unreadable and re.search(f"[{unreadable}]", word):
            raise _unreadable(word, language)


def _unreadable(word: str, language: str) -> InputError:
    return InputError(f"eSpeak cannot read '{word}' in {language}: check `language`, or use IPA")


def _sentences(text: str) -> Iterator[list[str]]:
    """Their words, without any sign that eSpeak or Praat could take for a command."""

    def is_read(sign: str) -> bool:
        kind = unicodedata.category(sign)
        return kind[0] in "LMN" or kind == "Sc" or sign in READ_ALOUD

    text = unicodedata.normalize("NFKC", text.translate(APOSTROPHES))
    kept = (x for x in text if unicodedata.category(x) != "Cf" and x != "\ufe0f")
    text = "".join(x if is_read(x) else " " for x in kept)
    # Chinese is written without spaces, so each character is made a word.
    text = re.sub(rf"([{HAN}](?![。、,.!?])|[。、]|[,!?](?=[^\0-\x7f]))", r"\1 ", text)
    sentence: list[str] = []
    for word in text.replace("--", " ").split():
        if any(x.isalnum() or x not in PUNCTUATION for x in word):
            sentence.append(word)
        elif sentence and word[0] != "-":
            sentence[-1] += word[0]  # French sets a space before some stops
        if sentence and (
            len(sentence) == WORDS_AT_ONCE or re.search(r"[!?。]$|\w{4}\.$", sentence[-1])
        ):
            yield sentence
            sentence = []
    if sentence:
        yield sentence


def _espeak_phones(words: list[str], language: str, with_pitch: bool) -> list[TimedPhone]:
    """With eSpeak's timing corrected where a tract needs it."""
    said = list[TimedPhone]()
    for one in _espeak_events(words, language, with_pitch):
        last, manner = said[-1] if said else one, one.phone[0].manner if one.label else "pause"
        ends_word = manner == "pause" or (one.word != last.word and manner in SONORANTS)
        if said and ends_word and last.label and last.phone[0].quality:
            # It times a word's last l with the next word, and before a pause not at all.
            final = _final_phone(words[last.word], language)
            if one.label and one.label == final:
                one = one._replace(word=last.word)
            elif not one.label and final and phone_of(final)[0].manner in SONORANTS:
                said[-1] = last._replace(seconds=0.65 * last.seconds)
                said.append(last._replace(label=final, seconds=0.35 * last.seconds))
        elif said and manner == "stop" and not one.phone[0].is_voiced:
            # It starts a voiceless stop at its burst, and gives its closure to what precedes.
            moved = min(CLOSURE, last.seconds / 2 if last.label else last.seconds)
            said[-1] = last._replace(seconds=last.seconds - moved)
            one = one._replace(seconds=one.seconds + moved)
        said.append(one)
    return said


def _final_phone(word: str, language: str) -> str:
    """A word's last phone, as it is before a syllable that starts with a consonant."""
    if not re.search("[A-Za-z]", word):
        return ""
    both = _labels_of((word.strip(PUNCTUATION).lower(), "ba"), language)
    return ["", *both[: -len(_labels_of(("ba",), language))]][-1]


@lru_cache(2**12)
def _labels_of(words: tuple[str, ...], language: str) -> list[str]:
    return [x.label for x in _espeak_events(list(words), language, False) if x.label]


def _espeak_events(words: list[str], language: str, with_pitch: bool) -> list[TimedPhone]:
    text = " \u200b".join(words)  # that space of no width keeps "in the" from being one word
    is_capitals = text.isupper()
    if language in ("Turkish", "Azerbaijani"):
        text = text.replace("I", "ı").replace("İ", "i")
    # It would spell out IT and US in a text of capitals, and it misreads any beyond ASCII.
    text = text.lower() if is_capitals else re.sub(r"[^\0-\x7f]+", lambda x: x[0].lower(), text)
    sound, grid = run_espeak(text, language, ESPEAK_VOICE, WORDS_PER_MINUTE, rate=ESPEAK_RATE)
    table = call(call(grid, "Down to Table", False, 6, True, False), "List", False)
    rows = [row.split("\t") for row in table.splitlines()[1:]]
    # eSpeak's words are pieces of the text, and a number may be several.
    starts, numbers, at = [0.0], [0], 0
    for first, _, piece, _ in (row for row in rows if row[1] == "word"):
        piece = piece.strip("\u200b ")
        at = max(text.find(piece, at), at)
        starts.append(float(first))
        numbers.append(text.count("\u200b", 0, at))
        at += len(piece) * text.startswith(piece, at)
    contour = sound.to_pitch(0.02, 60, 250) if with_pitch and sound.duration > 0.1 else None
    said, reached = list[TimedPhone](), 0.0
    for first, _, code, last in (row for row in rows if row[1] == "phoneme"):
        start, end = float(first), float(last)
        word = numbers[bisect_right(starts, start + 1e-4) - 1]
        if code == "(en)" and not re.search(r"[A-Za-z\d]", words[word]):
            raise _unreadable(words[word], language)
        if start > reached + 1e-4:
            said.append(TimedPhone("", word, start - reached))
        labels, reached = _espeak_labels(code, language), end
        if said and said[-1].label and not labels and phone_of(said[-1].label + code):
            said[-1] = said[-1]._replace(label=said[-1].label + code)  # a mark that comes alone
        pitch = contour.get_value_at_time((start + end) / 2) if contour else np.nan
        said += [TimedPhone(x, word, (end - start) / len(labels), pitch) for x in labels]
    return [*said, TimedPhone("", len(words) - 1, max(sound.duration - reached, 0))]


def _espeak_labels(code: str, language: str) -> list[str]:
    """One of eSpeak's phonemes may be several phones, as əl is. (en) marks another language."""
    if code.startswith("("):
        return []
    if language == "German":  # it has no IPA for a vocalised r
        code = code.replace("??", "ʊɐ").replace("?", "ɐ")
    for own, ipa in ESPEAK_CODES.items():
        code = code.replace(own, ipa)
    if language == "English (America)":
        code = code.replace("ɜː", "ɝ")
    if language.startswith("English"):
        code = code.replace("ɐ", "ə").replace("ᵻ", "ɪ")
    if language.startswith("Chinese"):
        code = re.sub(r"(?<=.)h", "ʰ", code.replace("ər", "ɚ").replace("nɡ", "ŋ"))
    labels = [x for x in split_ipa(re.sub(r"[-#^\[\"\d]", "", code)) if phone_of(x)]
    joined = []
    for is_vowel, run in groupby(labels, lambda x: phone_of(x)[0].quality not in ("", "ɚ")):
        parts = list(run)
        joined += ["".join(parts)] if is_vowel else parts
    return joined


def split_ipa(word: str) -> list[str]:
    """Each letter with its marks. Tied letters, affricates and closing diphthongs stay whole."""
    labels, before = list[str](), ""
    signs = unicodedata.normalize("NFD", word.translate(LIGATURES).replace("g", "ɡ"))
    for sign, following in zip(signs, signs[1:] + " ", strict=False):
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


def _ipa_phones(words: list[str]) -> list[TimedPhone]:
    said, stress = list[TimedPhone](), 1.0
    for number, word in enumerate(words):
        # An apostrophe is often typed for stress, and brackets hold a sound that may be left out.
        for marked in split_ipa(re.sub(r"(?<![ptkqcsʃ])'", "ˈ", re.sub(r"[()]", "", word))):
            stress = STRESSED if "ˈ" in marked else stress
            label = marked.lstrip("ˈˌ'.‿-")
            if not (phone := phone_of(label)):
                raise InputError(f"in /{word}/, '{label}' is no phone in IPA")
            seconds = SECONDS.get(phone[0].manner, OTHER_SECONDS)
            seconds *= LONG if set(label) & set("ː:") or len(phone[0].quality) > 1 else 1
            if phone[0].manner == "vowel":
                seconds, stress = seconds * stress * (0.6 if label == "ə" else 1), 1.0
            said.append(TimedPhone(label, number, seconds))
    said[-2:] = [x._replace(seconds=FINAL * x.seconds) for x in said[-2:]]
    pitches = np.geomspace(*FALLING_PITCH, len(said)).tolist()
    return [x._replace(pitch=pitch) for x, pitch in zip(said, pitches, strict=True)]
