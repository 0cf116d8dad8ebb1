"""Spelling to phones: no phone is lost, and each is the IPA of what is said."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import espeakng_loader
import pytest

import codebook_core as vt
from codebook_core.speech.espeak import find_language, languages
from codebook_core.speech.prosody import timed_phones
from codebook_core.speech.text import pronounce


def by_word(text, language):
    found = pronounce(text, language)
    words = ([x.label for x in found.phones if x.word == n] for n in range(len(found.words)))
    return " | ".join(map(" ".join, words))


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("milk help shelf", "en", "m ɪ l k | h ɛ l p | ʃ ɛ l f"),
        ("in the end", "en", "ɪ n | ð ɪ | ɛ n d"),
        ("23 dog(s)", "en-gb", "t w ɛ n t i θ ɹ iː | d ɒ ɡ z"),
        ("Hawaiʻi mhm shh, 5 mm", "en", "h ə w aɪ iː | m h m | ʃː | f aɪ v | ɛ m ɛ m"),
        ("đen thư", "vi", "ɗ ɛ n | tʰ ɨ"),
        ("南京银行", "cmn", "n a n | tɕ i ŋ | j i n | x ɑ ŋ"),
        ("熊猫", "cmn", "ɕ yʊ ŋ | m ɑu"),
        ("我好怕", "yue", "ŋ ɔ | h ou | pʰ aː"),
        ("был лес", "ru", "b ɨ ɫ | lʲ e s"),
        ("까", "ko", "k ɐ"),
        ("चाय", "hi", "tʃ aː j"),
        ("rot Tür", "de", "ʁ oː t | t yː ɐ"),
        ("bom tempo", "pt", "b õ | t ẽ m p ʊ"),
        ("என்ன. எப்படி", "ta", "j e n n ʌ | j e p p ʌ ɖ i"),
        ("les amis", "fr", "l e z | a m i"),
    ],
)
def test_every_phone_is_there_in_its_own_word(text, language, expected):
    assert by_word(text, language) == expected


@pytest.mark.parametrize(
    ("locale", "code"),
    [
        ("zh-HK", "yue"),
        ("zh_Hant_HK", "yue"),
        ("zh-TW", "cmn"),
        ("es-MX", "es-419"),
        ("es-AR", "es-419"),
        ("es-ES", "es"),
        ("en-AU", "en-gb"),
        ("en-CA", "en-us"),
        ("pt-BR", "pt-br"),
        ("sv-SE", "sv"),
    ],
)
def test_a_region_gets_the_nearest_accent(locale, code):
    assert find_language(locale).code == code


@pytest.mark.parametrize(
    ("word", "language"), [("aꙮb", "en"), ("aꙮb", "de"), ("λόγος", "en"), ("мир", "fr")]
)
def test_a_word_that_would_be_spelt_out_is_refused_by_name(word, language):
    with pytest.raises(vt.InputError, match=f"cannot read '{word}'"):
        pronounce(f"ba {word}, ba", language)


def test_every_language_that_is_listed_reads_or_refuses_quietly(capfd):
    read = 0
    for code in languages():
        try:
            read += bool(timed_phones(pronounce("mama 12", code)))
        except vt.InputError:
            continue
    assert read > 120 and capfd.readouterr().err == ""


def test_every_teaching_sentence_is_read_into_known_phones(data):
    refused = []
    for path in sorted(data.glob("teaching/languages/*/*.txt")):
        try:
            found = pronounce(path.read_text("utf-8"), path.parent.name)
        except vt.InputError as error:
            refused.append(error.cause)
            continue
        assert all(x.phone and x.label[0] not in "ʰʲː" for x in found.phones), path
        assert {x.word for x in found.phones} == set(range(len(found.words))), path
    assert all("looks like IPA" in cause for cause in refused) and len(refused) <= 1


def test_threads_keep_their_languages_apart():
    jobs = [(f"chat {n}", language) for n in range(40) for language in ("fr", "en", "de")]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda job: by_word(*job), jobs))
    assert together == [by_word(*job) for job in jobs]


def test_it_works_from_a_long_path(tmp_path):
    (site := tmp_path / ("x" * 160)).mkdir()
    shutil.copytree(espeakng_loader.__path__[0], site / "espeakng_loader")
    code = (
        "from codebook_core.speech.text import pronounce; print(pronounce('key', 'en').phones[0])"
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    assert "'k'" in subprocess.check_output(
        [sys.executable, "-c", code], env=environment, text=True
    )


def test_stress_and_a_phrases_end_lengthen_and_a_comma_pauses():
    timed = timed_phones(pronounce("/ˈtata/, Mr. Lee", "en"))
    assert timed[1].seconds > timed[3].seconds and timed[1].pitch > timed[3].pitch
    labels = [x.label for x in timed_phones(pronounce("Go, Mr. Lee. Go", "en"))]
    assert [n for n, x in enumerate(labels) if not x] == [2, 10]
    first, last = (x.seconds for x in timed_phones(pronounce("/ˈti ˈti/", "en")) if x.label == "i")
    assert last > 1.3 * first
