"""eSpeak NG's library: its languages, and the phonemes that it gives a text. It makes no sound."""

import ctypes
import os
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
    """It lasts as long as the process."""
    return TemporaryDirectory()


@cache
def languages() -> dict[str, Language]:
    """By each one's code, and by its file's name."""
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
    """By eSpeak's code or a locale's, such as de-AT or zh_Hant_HK."""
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
    """In IPA, but for each language's stand-ins. A word of another language follows its (code)."""
    with _IN_USE:
        _choose(language)
        return " ".join(_clauses(text))


@lru_cache(1)
def _choose(language: Language) -> None:
    """Only when it changes, since it reads the language's dictionary."""
    if _library().espeak_SetVoiceByName(language.voice.encode()):
        raise InputError(f"eSpeak NG cannot load {language.name}")


def _clauses(text: str) -> Iterator[str]:
    buffer, mode = ctypes.create_string_buffer(text.encode()), AS_IPA | ord(SEPARATOR) << 8
    rest = ctypes.c_void_p(ctypes.addressof(buffer))
    while rest.value:
        clause = _library().espeak_TextToPhonemes(ctypes.byref(rest), UTF_8, mode)
        yield (clause or b"").decode(errors="replace")
