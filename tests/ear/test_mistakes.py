"""What is named and drawn when a text was not said as it is written."""

import json

import numpy as np
import pytest
import soundfile

import codebook_core as vt
from codebook_core.figures.labels import track_tiers
from codebook_core.files.sources import open_source
from codebook_core.files.textgrids import read_intervals
from codebook_core.speech.example import RATE
from tests.helpers import ROOT, run, spoken_by_praat

pytestmark = pytest.mark.usefixtures("codebook")
SENTENCE = "Sam keeps ten big maps"
SHUT = 0.5  # mm


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def spoken(text):
    samples = spoken_by_praat(text, "Male2")[0]
    return np.pad(samples / np.abs(samples).max() / 2, 4800)


def told(found):
    return [x["text"].removesuffix(" (doubtful)") for x in vt.evaluate(found)["differences"]]


def test_a_replaced_phone_is_named_everywhere_and_drawn_as_it_was_said():
    soundfile.write("a.wav", spoken("tea"), RATE)
    run("invert", "a.wav", "--text", "pea", "-o", "a.h5")
    found = vt.read("a.h5")
    own = found["label"] == "p"
    assert set(found["heard"][own]) == {"t"} and found["match"][own].max() < 0.5
    assert found.tongue_tip_gap[own].min() <= SHUT and found.lip_aperture[own].min() > 2
    assert "t for p in 'pea'" in run("evaluate", "a.h5").stdout.decode()
    (difference,) = json.loads(run("evaluate", "a.h5", "--json").stdout)["differences"]
    assert [difference[x] for x in ("kind", "written", "heard")] == ["replaced", "p", "t"]
    found.save("a.csv")
    assert told("a.csv") == told(found)
    labels = track_tiers(found.value, found["label"].tolist(), None)[0]
    assert [x.shown for x in labels] == ["p→t", "iː"] and labels[0].caption == "t for p"
    vt.export(found, output="a.TextGrid")
    with open_source("a.TextGrid") as source:
        tiers = ["".join(read_intervals(source, x).labels) for x in ("label", "heard")]
    assert tiers == ["piː", "tiː"]


@pytest.mark.parametrize(("said", "meant", "lost"), [("sea", "seek", "k"), ("say", "spay", "p")])
def test_a_phone_that_was_left_out_keeps_one_frame_and_closes_nothing(said, meant, lost):
    found = vt.invert(spoken(said), RATE, text=meant)
    (row,) = np.flatnonzero(found["label"] == lost)
    assert found["heard"][row] == "∅" and told(found) == [f"{lost} left out in '{meant}'"]
    assert found.gaps[row - 3 : row + 20, "ptk".index(lost)].min() > SHUT


def test_an_oral_vowel_for_a_nasal_one_keeps_the_velum_shut():
    track = vt.track(spoken("saw"), RATE)
    track.ear_phones[:, -3:] = 0  # the nasal vowels, of which a synthetic voice always has a trace
    found = vt.invert(track, text="/sɔ̃/")
    own = found["label"] == "ɔ̃"
    assert found["match"][own].max() < 0.5 and np.median(found.velum[own]) < 0.1


def word_starts(found):
    return {x: found.time[found["word"] == x][0] for x in set(found["word"]) - {""}}


@pytest.mark.parametrize(
    ("text", "difference"),
    [
        ("Sam keeps ten", "added"),
        ("big maps", "added"),
        (f"{SENTENCE} for all of your journeys", "word left out"),
    ],
)
def test_unwritten_and_unsaid_words_move_no_other(text, difference):
    track = vt.track(spoken(SENTENCE), RATE)
    right, found = word_starts(vt.invert(track, text=SENTENCE)), vt.invert(track, text=text)
    for word, start in word_starts(found).items():
        assert start == pytest.approx(right.get(word, start), abs=0.045)
    assert difference in {x["kind"] for x in vt.evaluate(found)["differences"]}
    is_added = (found["label"] == "") & (found["heard"] != "")
    assert is_added.any() == (difference == "added") and (found["match"][is_added] < 0.5).all()


def test_words_stay_where_they_are_between_long_stretches_of_music():
    notes = np.repeat([262, 330, 392, 349, 294, 440, 392, 330], RATE // 2)
    phase = 2 * np.pi * notes.cumsum() / RATE
    music, speech = sum(np.sin(n * phase) / n for n in range(1, 7)) / 8, spoken(SENTENCE)
    alone = word_starts(vt.invert(speech, RATE, text=SENTENCE))
    among = word_starts(vt.invert(np.hstack([music, speech, music]), RATE, text=SENTENCE))
    assert {x: y - 4 for x, y in among.items()} == pytest.approx(alone, abs=0.08)


def test_a_wholly_different_word_is_called_that():
    with pytest.warns(vt.InputWarning, match="another word"):
        found = vt.invert(spoken("two plus two"), RATE, text="banana")
    assert [x["kind"] for x in vt.evaluate(found)["differences"]].count("other word") == 1


def test_a_text_makes_the_ear_no_surer_of_a_consonant(rng):
    sound = spoken(SENTENCE)
    track = vt.track(sound + rng.normal(0, 0.03, len(sound)), RATE)
    alone, found = vt.invert(track), vt.invert(track, text=SENTENCE)
    both = (alone.gaps <= SHUT).any(axis=1) & (found.gaps <= SHUT).any(axis=1)
    sure = [np.median(x.consonant_confidence[both]) for x in (alone, found)]
    assert sure[1] < min(sure[0] + 0.05, 0.95)


def test_a_track_takes_a_text_as_a_table_too_but_not_without_phones():
    track = vt.track(spoken("map"), RATE, output="a.csv")
    from_table, direct = (vt.invert(x, text="lap") for x in ("a.csv", track))
    assert from_table["heard"].tolist() == direct["heard"].tolist()
    with pytest.raises(vt.InputError, match="track the recording again"):
        vt.invert(ROOT / "tests/released/format3/track.h5", text="lap")
