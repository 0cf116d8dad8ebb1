"""Words as text: their phones, their alignment with a recording, and saying them."""

from itertools import product

import numpy as np
import parselmouth
import pytest
import soundfile
from parselmouth.praat import call

import codebook_core as vt
from codebook_core.files.sources import open_source
from codebook_core.files.textgrids import read_intervals
from codebook_core.speech.decoding import decode_chain
from codebook_core.speech.example import RATE
from codebook_core.speech.text import pronounce, split_ipa
from tests.helpers import run, spoken_by_praat, write_textgrid

pytestmark = pytest.mark.usefixtures("codebook")
SENTENCE = "Sam keeps ten big maps"
OTHER = "Why would you follow a yellow lorry all the way over the river and the valley"


def phones(text, language="en"):
    return " ".join(x.label for x in pronounce(text, language).phones)


def spoken(text):
    samples = spoken_by_praat(text, "Male2")[0]
    return np.pad(samples / np.abs(samples).max() / 2, 3200)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "sam.wav"
    soundfile.write(path, spoken(SENTENCE), RATE)
    return path


def test_the_chains_path_is_the_cheapest_of_all(rng):
    frames, states = 6, 4
    paths = [np.array(x) for x in product(range(states), repeat=frames) if list(x) == sorted(x)]
    for _ in range(30):
        costs, left_out = rng.random((states, frames)), rng.choice([0, 0.3, 9.0], states)
        everywhere = np.zeros(states, int), np.full(states, frames)
        found = decode_chain(costs.ravel(), frames * np.arange(states), *everywhere, left_out)
        totals = [costs[x, np.arange(frames)].sum() + np.delete(left_out, x).sum() for x in paths]
        assert found.tolist() == paths[np.argmin(totals)].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "key",
        "KEY",
        " Key! ",
        "“key”",
        "[[key]]",
        "<key>",
        "\x01key 🔑",
        "ｋｅｙ",
        "/ˈkiː/",
        "k\xadey",
    ],
)
def test_punctuation_capitals_and_markup_are_ordinary_text(text):
    assert phones(text) == "k iː"


def test_digits_and_other_languages_are_read():
    assert phones("pool, a ball") == "p uː l ə b ɔː l"
    assert [x.word for x in pronounce("call me", "en").phones] == [0, 0, 0, 1, 1]
    assert phones("2 cats") == "t uː k æ t s"
    assert phones("les amis", "FR_fr") == "l e z a m i"
    assert phones("car", "en-gb") == "k ɑː" and phones("car") == "k ɑː ɹ"
    assert phones("是", "cmn") == "ʂ ɨ"
    assert "|".join(pronounce("In the end, 23 and/or /ə/.", "en").words) == "In|the|end|23|and|or|ə"


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("A cat. No: a pig", "en", "ə k æ t n oʊ ə p ɪ ɡ"),
        ("Мама", "ru", "m ɑ m a"),
        ("Ça", "fr", "s a"),
        ("ILIK", "tr", "ɯ ɫ ɯ k"),
        ("ねこ", "ja", "n e̞ k o̞"),
        ("Bier", "de", "b iː ɐ"),
        ("中", "cmn", "ʈʂ o ŋ"),
        ("/ ə'baʊ(t) /", "en", "ə b aʊ t"),
    ],
)
def test_texts_as_people_type_them(text, language, expected):
    assert phones(text, language) == expected


def test_new_labels_replace_a_texts_words_and_match(tmp_path, recording):
    write_textgrid(tmp_path / "a.TextGrid", phones=[(0.2, 0.4, "t"), (0.4, 0.6, "iː")])
    track = vt.track(recording, text=SENTENCE)
    found = vt.invert(track, textgrid=tmp_path / "a.TextGrid", phones="phones", ear="none")
    assert not {"word", "match"} & found.columns().keys()


def test_the_teachers_example_shows_the_tip_where_the_body_was_meant(tmp_path):
    vt.synth(text="tool", audio=tmp_path / "a.wav")
    found = vt.invert(tmp_path / "a.wav", text="cool")
    first = found["label"] == "k"
    assert set(found["heard"][first]) == {"t"}
    assert found["match"][first].max() < 0.5
    assert found.tongue_tip_gap[first].min() <= 0.5 < found.tongue_body_gap[first].min()


def test_ipa_is_split_into_phones():
    assert split_ipa("ˈtʃaɪ.nə") == ["ˈtʃ", "aɪ", "n", "ə"]
    assert split_ipa("k͡pãːⁿdʷo˥") == ["k͡p", "ãː", "ⁿdʷ", "o˥"]


@pytest.mark.parametrize(
    ("text", "language", "cause"),
    [
        ("…", "en", "no words"),
        ("", "en", "no words"),
        ("/kQ/", "en", "'Q' is no phone"),
        ("世界", "ja", "cannot read"),
        ("привет", "en", "cannot read"),
        ("[kiː]", "en", "between slashes"),
        ("a" * 201, "en", "over 200"),
        ("a " * 250_001, "en", "limit"),
        ("key", "klingon", "cmn.*en-gb.*fr"),
    ],
    ids=lambda x: x[:10],
)
def test_a_text_that_cannot_be_read_is_refused(text, language, cause):
    with pytest.raises(vt.InputError, match=cause):
        vt.synth(text=text, language=language)


def test_words_are_found_where_they_were_put_with_any_pauses():
    words = [
        x[slice(*np.flatnonzero(abs(x) > 0.005)[[0, -1]])] for x in map(spoken, SENTENCE.split())
    ]
    # The shortest pause is before a nasal, since before a stop it could be the closure.
    pauses = [np.zeros(round(RATE * x)) for x in (0.3, 0.4, 2.5, 1.0, 0.2)]
    parts = [part for pair in zip(pauses, words, strict=True) for part in pair]
    edges = np.cumsum(list(map(len, parts))).reshape(-1, 2) / RATE
    found = vt.invert(np.concatenate([*parts, pauses[0]]), RATE, text=SENTENCE)
    for word, (start, end) in zip(SENTENCE.split(), edges, strict=True):
        own = found.time[found["word"] == word]
        assert start - 0.13 < own[0] < start + 0.06 and abs(own[-1] - end) < 0.1
    for label, gap in (("p", "lip_aperture"), ("n", "tongue_tip_gap"), ("k", "tongue_body_gap")):
        assert found[gap][found["label"] == label].min() <= 0.5
    assert np.isnan(found["match"][found["label"] == ""]).all()
    assert np.nanmedian(found["match"]) > 0.8


@pytest.mark.parametrize(
    ("said", "meant", "gap"),
    [("tea", "key", 1), ("ship", "sip", None), ("mat", "gnat", 0)],
)
def test_a_phone_that_was_not_said_has_a_low_match_and_is_not_shown(said, meant, gap):
    track = vt.track(spoken(said), RATE)
    right, wrong = (vt.invert(track, text=x) for x in (said, meant))
    first = wrong["interval"] == wrong["interval"][wrong["label"] != ""][0]
    assert wrong["match"][first].max() < 0.5 < right["match"][right["label"] != ""][0]
    if gap is not None:
        assert np.flatnonzero(wrong.gaps[first].min(axis=0) <= 0.5).tolist() == [gap]


def test_a_corpus_takes_transcripts_and_refuses_another_recordings(tmp_path, recording):
    texts = {
        "a.txt": SENTENCE.encode(),
        "b1.lab": f"b1 {SENTENCE.upper()}.\r\n".encode("utf-16"),
        "c.txt": f"0 46797 {SENTENCE}\n".encode(),
        "d.txt": OTHER.encode(),
    }
    (corpus := tmp_path / "corpus").mkdir()
    for name, text in texts.items():
        (corpus / name).write_bytes(text)
        (corpus / name).with_suffix(".wav").write_bytes(recording.read_bytes())
    options = ("--transcripts", "--pool", "folder", "-j", 1, "-o", tmp_path / "out")
    said = run("invert", corpus, *options, expect=1).stderr.decode()
    assert "does not match the transcript" in said and "d.txt" in said
    first, *others = (vt.read(x) for x in sorted(tmp_path.glob("out/*.h5")))
    assert len(others) == 2 and all((x.shapes == first.shapes).all() for x in others)
    (corpus / "d.txt").write_text(SENTENCE)
    vt.invert(corpus, transcripts=True, output=tmp_path / "each")
    (corpus / "a.txt").write_text(SENTENCE.replace("maps", "naps"))
    again = vt.invert(corpus, transcripts=True, output=tmp_path / "each")
    assert again.tally() == "1 done, 3 skipped, 0 failed"


def test_the_alignment_survives_track_and_is_exported(tmp_path, recording):
    run("track", recording, "--text", SENTENCE, "-o", tmp_path / "track.h5")
    found, direct = vt.invert(tmp_path / "track.h5"), vt.invert(recording, text=SENTENCE)
    assert np.abs(found.shapes - direct.shapes).mean() < 0.01
    assert np.allclose(found["match"], direct["match"], equal_nan=True)
    vt.export(found, output=tmp_path / "a.TextGrid")
    with open_source(tmp_path / "a.TextGrid") as source:
        words, labels = (read_intervals(source, x).matching(None).labels for x in ("word", "label"))
    assert " ".join(words) == SENTENCE and " ".join(labels) == phones(SENTENCE)
    assert set(vt.invert(recording, text=SENTENCE, labels="^m$")["label"]) == {"m"}


@pytest.mark.parametrize("options", [{"ear": "none"}, {"phones": "1"}, {"transcripts": True}])
def test_options_that_contradict_a_text_are_refused(recording, options):
    with pytest.raises(vt.InputError, match="`text`"):
        vt.invert(recording, text=SENTENCE, **options)


def test_a_table_cannot_be_aligned(files):
    with pytest.raises(vt.InputError, match="needs a recording"):
        vt.invert(files / "path.csv", text="key")


@pytest.mark.parametrize("text", ["pin a key", "/pɪn ə kiː/"])
def test_a_text_is_said_with_its_gestures(text):
    said = vt.synth(text=text)
    closed = {x: (said.gaps[said["label"] == x].min(axis=0) <= 0.5).tolist() for x in "pnk"}
    assert closed["p"] == [True, False, False] and closed["n"][1] and closed["k"][2]
    assert (
        said.velum[said["label"] == "n"].max() == 1 and said.velum[said["label"] == "iː"].max() == 0
    )
    assert list(dict.fromkeys(said["word"])) == ["", *text.strip("/").split()]
    assert len(vt.synth(text=text, speech_rate=75)) - 40 == pytest.approx(
        2 * (len(said) - 40), abs=6
    )


@pytest.mark.parametrize(("vowel", "hz"), [("iː", (270, 2290)), ("ɑː", (730, 1090))])
def test_praat_finds_peterson_and_barneys_vowels_in_what_is_said(tmp_path, vowel, hz):
    run("synth", "--text", f"/{vowel}/", "--audio", tmp_path / "a.wav", "-o", tmp_path / "a.h5")
    formants = parselmouth.Sound(str(tmp_path / "a.wav")).to_formant_burg(maximum_formant=4800)
    found = [call(formants, "Get quantile", n, 0.27, 0.37, "hertz", 0.5) for n in (1, 2)]
    assert found == pytest.approx(hz, rel=0.12)


def test_a_smaller_speaker_says_it_higher(tmp_path):
    vt.invert(spoken(SENTENCE), RATE * 1.25, save_speaker=tmp_path / "small.h5")
    man, child = (vt.synth(text="/ɛː/", speaker=x) for x in ("reference", tmp_path / "small.h5"))
    size = np.sqrt(child.speaker[0].prod())
    assert size < 0.9 and np.median(child.pitch) > 1.2 * np.median(man.pitch)
    assert child.formants[30, :2] * size == pytest.approx(man.formants[30, :2], rel=0.05)


def test_the_readmes_sentence_is_recovered_from_its_sound_alone(tmp_path):
    said = vt.synth(text="My sister makes a nice tea.", audio=tmp_path / "tea.wav")
    found = vt.invert(tmp_path / "tea.wav")
    for phone in ("m", "t", "k", "n"):
        gap = {"t": 1, "n": 1, "k": 2}.get(phone, 0)
        for number in set(said["interval"][said["label"] == phone]):
            own = np.isin(found.time.round(2), said.time[said["interval"] == number].round(2))
            assert found.gaps[own, gap].min() <= 0.5, (phone, number)
    is_open = (found.weight > 0.5) & (found.gaps > 0.5).all(axis=1)  # a nasal has no fit
    assert is_open.sum() > 70 and np.mean(found.misfit[is_open] < 0.3) > 0.9


def test_a_corpus_is_made_again_when_the_words_beside_its_phones_change(tmp_path, recording):
    (tmp_path / "a.wav").write_bytes(recording.read_bytes())
    (tmp_path / "a.phn").write_text("3200 6400 s\n6400 9600 ae\n")
    for word in ("sam", "sat"):
        (tmp_path / "a.wrd").write_text(f"3200 9600 {word}\n")
        vt.track(tmp_path, tier="phones", ear="none", output=tmp_path / "out")
        assert set(vt.export(tmp_path / "out" / "a.h5", intervals=True)["word"]) == {word}


def test_the_example_is_that_of_a_new_process_whatever_was_said_before(tmp_path):
    run("example", "-o", tmp_path / "fresh.wav")
    for _ in range(2):
        pronounce("Bonjour, les amis ?", "fr")
        vt.example(output=tmp_path / "later.wav")[0][:] = 0  # a caller may change its own copy
        later, fresh = (soundfile.read(tmp_path / x)[0] for x in ("later.wav", "fresh.wav"))
        np.testing.assert_array_equal(later, fresh)


def test_a_text_is_said_alike_whatever_was_said_before(tmp_path):
    """Each text is new to this process, so that no cache can give its answer."""
    for other, language, text in (
        ("Bonjour, les amis ?", "fr", "Her nephew brews a weak cocoa. Does he, now?"),
        ("Well, and then the", "en", "Owls hunt voles, at dusk."),
    ):
        run("synth", "--text", text, "-o", tmp_path / "fresh.h5")
        pronounce(other, language)
        said, fresh = vt.synth(text=text), vt.read(tmp_path / "fresh.h5")
        assert said["label"].tolist() == fresh["label"].tolist()
        np.testing.assert_array_equal(said.pitch, fresh.pitch)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Sam keeps (coughs) ten big maps (long pause)", SENTENCE),
        ("[laughter] Sam {NS} keeps <unk> ten big maps", SENTENCE),
        ("Sam keeps (ten big) maps", SENTENCE),
    ],
)
def test_notes_are_no_words_and_the_sound_decides_of_parentheses(recording, text, kept):
    track = vt.track(recording)
    found, plain = (vt.invert(track, text=x) for x in (text, kept))
    assert " ".join(dict.fromkeys(filter(None, found["word"]))) == kept
    assert found["label"].tolist() == plain["label"].tolist()
