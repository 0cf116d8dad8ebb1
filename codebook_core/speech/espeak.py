"""eSpeak NG's library: its languages, and the phonemes that it gives a text. It makes no sound."""

import ctypes
import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import espeakng_loader

from codebook_core.errors import InputError, OptionError

# From speak_lib.h.
SYNCHRONOUS, DO_NOT_EXIT, UTF_8, AS_IPA = 2, 0x8000, 1, 2
LONGEST_DATA_PATH = 150  # bytes. eSpeak cuts a longer one short
SEPARATOR = "\t"  # between phonemes. A space is between words, and a pause is an empty phoneme

WITHOUT_DICTIONARY = ("fo", "kaa", "xex")  # voices that are listed, but cannot read
ALIASES = {"en": "en-us", "en-uk": "en-gb", "zh": "cmn", "no": "nb", "nn": "nb"}
# For a region that has no voice of its own: the nearest accent, and the regions that keep the
# language's usual one or take a third.
NEAREST_ACCENT = {
    "en": ("en-gb", {"en-us": "us ca ph pr ie", "en-029": "jm tt bb bs gy bz"}),
    "es": ("es-419", {"es": "es gq"}),
    "zh": ("cmn", {"yue": "hk mo"}),
}
_IN_USE = threading.Lock()  # the library has one voice, and one buffer, for all threads

# Some of eSpeak's phonemes are stand-ins, and not the IPA of what is said: they are left in its own
# ASCII code, or are a language's spelling, or are the nearest sound that its synthesiser has. These
# rules undo that. They are model-written, from the languages' textbook phonetics.
VOWEL = "[iyɨʉɯuɪʏʊeøɘɵɤoəɚɛœɜɞʌɔæɐaɶɑɒᵻãẽĩõũ]"
_INDIC = "cʰcʰ=tʃʰː c=tʃ ɟ=dʒ ʰ?χ=x l\u0329=ɭ"
_CHINESE = "nɡ=ŋ (?<=[^_ˈˌ])h=ʰ"
# Each rule is PATTERN=REPLACEMENT, applied in turn to one word. In a rule, _ is the break between
# two phonemes, which also starts and ends the word, and V is any vowel.
RULES = {
    "ar": r"(?<=V)\.=",
    "cmn": rf"{_CHINESE} ts\.=ʈʂ s\.=ʂ i[.̪]=ɨ o-=ɤ ər=ɚ χ=x",
    "cv": "ɵ=ə ç=ɕ ø=y",
    "cy": "ø=ɨ",
    "da": "ʔ(?=V)=",  # the stød, which is creak and no stop
    "de": "[rɾ](?=_[ˈˌ]?V)=ʁ [rɾɜ]=ɐ ɑ(?!\u0303)=a ɔø=ɔʏ",
    "en": "ɐ=ə ᵻ=ɪ",
    "en-us": "ɜː=ɝ",
    "et": r"\^=ʲ ɵ=ɤ ʎ=lʲ ɲ=nʲ",
    "fa": "q_?1=ɢ",
    "ga": "çʲ=ç",
    "hak": _CHINESE,
    "hu": "ɑ=ɒ ʎ=j",
    "ja": "ũ=ɯ\u0303",
    "ko": "q=k (?<=[^_ˈˌ])h=ʰ",
    "ky": "oe=ø l-=ɫ",
    "lt": "ɭʲ?=lʲ l\u0329=ɫ ee=ɛː ʂ=s",
    "nl": "ɵ=ʏ",
    # It writes a nasal vowel with a following ŋ, which closes only before a velar.
    "pt": "ɹ=ɾ ɑ=a eɪ(?=_[mnŋ]_[^ˈˌ_])(?!_._V)=e ũ=u õ=o"
    " (V+)\u0303?(?=_ŋ|_[mn]_[pbtd])=\\1\u0303 _ŋ(?!_[kɡ])=",
    "ro": "y=ɨ [ˈˌ]ʲ=ʲ",
    "ru": r'ɭʲ=lʲ ɭ=ɫ y=ɨ u"=ʉ _ɪ\^=ʲ (?<!t)ʃ=ʂ ʒ=ʐ',
    "sv": "sx=ɧ",
    "ta": "ʉ=ɯ ɹ=ɾ",
    "uk": "ʎ=lʲ",
    "vi": "y=ɨ e-=a t(?=_[ˈˌ]?[wV])=tʰ",
    # Jyutping's letters: b, d and g are voiceless, and a first p, t or k is aspirated.
    "yue": f"{_CHINESE} (?<=_)([ptk])(?=_[ˈˌ]?[wV])=\\1ʰ c=tsʰ z=ts b=p d=t ɡ=k eoi=ɵy eo=ɵ oe=œ"
    " yu=y e(?!i)=ɛ o(?!u)=ɔ (?<!a)a(?!a)=ɐ aa=aː",
} | dict.fromkeys(("as", "bn", "bpy", "gu", "hi", "kn", "kok", "mr", "ne", "or", "pa"), _INDIC)
RULES |= dict.fromkeys(("ml", "sd", "si", "te", "ur"), "c=tʃ ɟ=dʒ")
# In a language with tones, eSpeak writes tone 3 as a vowel.
TONES = dict.fromkeys(("cmn", "hak", "my", "shn", "th", "vi", "yue"), "(?<=[^_ˈˌ])ɜ= \\d=")
# After those: what is left in eSpeak's code, marks that IPA lacks, and doubled sounds.
COMMON = (
    r"r\.=ɽ n\^=ɲ \[=̪ ε=ɛ \?=ʔ S=ʃ Z=ʒ N=ŋ A=ɑ X=x :=ː ;=ʲ g=ɡ"
    r' [-#^"`+.\d]= (ʲ|ː)+=\1 (?<=_)([ˈˌ]?)([^_ˈˌ]+)\2(?=_)=\1\2ː'
    r" ^_ʲ=_j (?<=V)_ʲ=_j _(?=[ʲʰː̃])="
)


class Language(NamedTuple):
    code: str  # eSpeak's, in lower case
    name: str
    voice: str  # its file

    @property
    def base(self) -> str:
        """The code without its region."""
        return self.code.partition("-")[0]


class _Voice(ctypes.Structure):
    """The start of espeak_VOICE."""

    _fields_ = [(name, ctypes.c_char_p) for name in ("name", "languages", "identifier")]


@cache
def _library() -> ctypes.CDLL:
    library, data = ctypes.CDLL(espeakng_loader.get_library_path()), espeakng_loader.get_data_path()
    if len(os.fsencode(data)) > LONGEST_DATA_PATH:
        with suppress(OSError):
            (link := Path(_scratch_folder().name, "espeak-ng-data")).symlink_to(data)
            data = str(link)
    if library.espeak_Initialize(SYNCHRONOUS, 0, os.fsencode(data), DO_NOT_EXIT) <= 0:
        raise InputError("eSpeak NG cannot load it: install vtcodebook under a shorter path", data)
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    library.espeak_ListVoices.restype = ctypes.POINTER(ctypes.POINTER(_Voice))
    return library


@cache
def _scratch_folder() -> TemporaryDirectory:
    """Return a folder that lasts as long as the process."""
    return TemporaryDirectory()


@cache
def languages() -> dict[str, Language]:
    """Return eSpeak's languages, each under its code and under its file's name."""
    found: dict[str, Language] = {}
    with _IN_USE:
        listed = _library().espeak_ListVoices(None)
        for voice in (x.contents for x in takewhile(bool, (listed[n] for n in count()))):
            # Its first language follows one byte of priority.
            code, file = voice.languages[1:].decode().lower(), voice.identifier.decode()
            language = Language(code, voice.name.decode().strip(), file)
            if code not in WITHOUT_DICTIONARY:
                found = {code: language, Path(file).name.lower(): language} | found
    return found


def find_language(code: str | None) -> Language:
    """Return the language with this code of eSpeak's, or the nearest to a locale like de-AT."""
    whole = (code or "en").strip().lower().replace("_", "-")
    base, *more = whole.split("-")
    regions = [x for x in more if len(x) == 2 or x.isdigit()]
    accent, exceptions = NEAREST_ACCENT.get(base, (base, {})) if regions else (base, {})
    accent = next((x for x, own in exceptions.items() if {*regions} & {*own.split()}), accent)
    for one in (whole, "-".join([base, *regions]), *more[: base == "zh"], accent):
        if language := languages().get(ALIASES.get(one, one)):
            return language
    known = ", ".join(sorted({*languages(), *ALIASES}))
    raise OptionError(f"`language` must be one of {known}; not {code!r}")


def phonemes(text: str, language: Language) -> str:
    """Return eSpeak's phonemes for a text: IPA, but with the stand-ins that `true_ipa` undoes.

    A word that eSpeak reads in another language follows that language's code in parentheses.
    """
    with _IN_USE:
        _choose(language)
        return " ".join(_clauses(text))


@lru_cache(1)
def _choose(language: Language) -> None:
    """Set the voice. The cache skips this unless it changes, since it reads a dictionary."""
    if _library().espeak_SetVoiceByName(language.voice.encode()):
        raise InputError(f"eSpeak NG cannot load {language.name}")


def _clauses(text: str) -> Iterator[str]:
    buffer, mode = ctypes.create_string_buffer(text.encode()), AS_IPA | ord(SEPARATOR) << 8
    rest = ctypes.c_void_p(ctypes.addressof(buffer))
    while rest.value:
        clause = _library().espeak_TextToPhonemes(ctypes.byref(rest), UTF_8, mode)
        yield (clause or b"").decode(errors="replace")


def true_ipa(phonemes: list[str], code: str) -> list[str]:
    """Turn one word's phonemes, as eSpeak gives them in the language `code`, into true IPA."""
    word = "_".join(["", *filter(None, phonemes), ""])
    for pattern, replacement in _rules(code):
        word = pattern.sub(replacement, word)
    return [x for x in word.split("_") if x.strip("ˈˌ")]


@cache
def _rules(code: str) -> list[tuple[re.Pattern[str], str]]:
    base, region = code.partition("-")[0], "-".join(code.split("-")[:2])
    own = [RULES.get(x, "") for x in dict.fromkeys([base, region])]
    rules = " ".join([TONES.get(base, ""), *own, COMMON]).split()
    pairs = (rule.rpartition("=") for rule in rules)
    vowels = (("[wV]", VOWEL.replace("[", "[w")), ("V", VOWEL))
    return [(re.compile(x.replace(*vowels[0]).replace(*vowels[1])), new) for x, _, new in pairs]
