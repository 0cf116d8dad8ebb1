"""Teaching an ear from TextGrids and from texts, and what is left out of its lessons."""

import numpy as np
import pytest
import soundfile
from scipy import signal

import codebook_core as vt
from codebook_core.ear import examples
from codebook_core.ear.phone_classes import UNKNOWN, classes_of, heard_phones, time_classes
from codebook_core.ear.settings import PHONE_CLASSES, TeachingConstants
from codebook_core.ear.weights import get_weights
from codebook_core.files.sources import Input
from codebook_core.options import InvertOptions
from codebook_core.pipeline.job import open_job, shipped_ear
from codebook_core.pipeline.lessons import prepare_lesson, utterances
from codebook_core.speech.example import RATE
from codebook_core.speech.intervals import Intervals
from codebook_core.speech.phones import parse_phone
from tests.helpers import resonator_vowel, write_textgrid

pytestmark = pytest.mark.usefixtures("codebook")
A = np.array([730, 1100, 2450, 3500, 4500])
SMALL = {"readout_widths": (24, 24), "synthetic_share": 0}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names(classes):
    return [PHONE_CLASSES[x] if x != UNKNOWN else "?" for x in classes]


def test_every_phone_has_its_nearest_classes():
    expected = {"tʃ": "t ʃ", "aɪ": "a ɪ", "kʰ": "k", "œ": "ø", "õ": "ɔ̃", "ɫ": "l", "ǃ": "t"}
    assert {x: " ".join(names(classes_of(parse_phone(x)))) for x in expected} == expected
    tier = Intervals(
        np.array([0.02, 0.12]), np.array([0.12, 0.14]), np.array(["tʃ", "i"]), np.arange(2)
    )
    found = time_classes(tier, [parse_phone(x) for x in tier.labels], np.arange(15) / 100)
    assert "".join(names(found)) == "??tttttttʃʃʃii?"


def test_a_moments_doubt_does_not_part_a_heard_phone():
    posteriors, (a, s) = np.zeros((30, len(PHONE_CLASSES))), map(PHONE_CLASSES.index, "as")
    posteriors[5:15, a], posteriors[15:25, s] = 1, 1
    posteriors[9, [a, s]] = 0.2, 0.8
    assert heard_phones(posteriors).tolist() == [""] * 5 + ["a"] * 10 + ["s"] * 10 + [""] * 5


def test_a_taught_ear_hears_its_lessons_and_resuming_notices_it(tmp_path):
    (tmp_path / "in").mkdir()
    vowel, gap = resonator_vowel(A, seconds=0.25), np.zeros(1600)
    soundfile.write("in/apa.wav", np.concatenate([vowel, gap, vowel, gap, vowel]), RATE)
    times = [0, 0.25, 0.35, 0.6, 0.7, 0.95]
    write_textgrid("in/apa.TextGrid", phones=list(zip(times, times[1:], "aʈaʈa", strict=False)))
    ear = vt.teach("in", output="ear.h5", jobs=2, **SMALL)
    assert vt.read("ear.h5") == ear == vt.teach("in", jobs=1, **SMALL)
    assert b"apa" not in (tmp_path / "ear.h5").read_bytes()[:4000]
    statuses = [
        vt.invert("in", output="out", ear=x)["status"][0] for x in ("default", "ear.h5", "ear.h5")
    ]
    assert statuses == ["done", "done", "skipped"]
    found = vt.read("out/apa.h5")
    assert found.tip_curl.max() > 1
    assert found["heard"][found.time.searchsorted([0.12, 0.3, 0.47])].tolist() == ["a", "ʈ", "a"]
    with pytest.raises(vt.InputError, match="give the ear to track"):
        vt.invert(vt.track("in/apa.wav"), ear="ear.h5")


def say(path, text, language="en", written=None):
    said = vt.synth(text=text, language=language, audio=f"{path}.wav")
    with open(f"{path}.txt", "w", encoding="utf-8") as file:  # noqa: PTH123
        file.write(written or text)
    return said


def test_texts_teach_in_their_folders_languages_and_a_wrong_one_is_left_out():
    french = say("in/fr/a", "tu sais tout", "fr")
    say("in/en/b", "Sam keeps ten big maps")
    say("in/en/c", "Sam keeps ten big maps", written="Why would you follow a yellow lorry all day")
    with pytest.warns(vt.InputWarning, match="c.wav: left out"):
        ear = vt.teach("in", transcripts=True, language="folder", jobs=1, **SMALL)
    assert ear.provenance.settings["taught_on"]["recordings"] == 2
    found = vt.invert("in/fr/a.wav", ear=ear)
    middle = np.median(french.time[french["label"] == "y"])
    assert found["heard"][found.time.searchsorted(middle)] == "y"
    with pytest.raises(vt.InputError, match="needs some recordings that have TextGrids"):
        vt.teach("in", transcripts=True, from_scratch=True, jobs=1)


def lesson_of(path, **options):
    with open_job(InvertOptions().changed(**options)) as job:
        lesson = prepare_lesson(job, job.with_textgrid(Input(path, "a")), get_weights())
        return list(utterances(job, lesson, shipped_ear("default", None).layers()))


def test_a_phone_that_experts_scored_low_teaches_nothing(tmp_path):
    say("a", "/miː sɑː/")
    (tmp_path / "scores.tsv").write_text(
        "name\tphones\tscores\na\tm iː s ɑː\t2 1.6 0.4 2\n", "utf-8"
    )
    (said,) = lesson_of("a.wav", transcripts=True)
    assert set(names(said.phones)) == {"", "m", "i", "?", "ɑ"}
    assert np.isnan(said.linear[said.phones == UNKNOWN, :12]).all()


def test_an_ear_is_taught_on_what_it_will_be_given(monkeypatch, rng):
    """That is, on the recording and its worse copies once their clipping is mended."""
    vowel = resonator_vowel(A) * signal.windows.hann(6400)
    soundfile.write("a.wav", np.clip(vowel, -0.08, 0.08), RATE)
    write_textgrid("a.TextGrid", phones=[(0, 0.4, "a")])
    (said,) = lesson_of("a.wav", phones="phones")
    assert np.mean(np.abs(said.samples) > 0.95) < 0.002  # clipped, a tenth would be at the peak
    given, spectra = [], examples.power_spectra
    monkeypatch.setattr(examples, "power_spectra", lambda x, *y: given.append(x) or spectra(x, *y))
    monkeypatch.setattr(examples, "augment", lambda x, *_: (np.clip(x, -0.3, 0.3), 0.0))
    constants = TeachingConstants(words_per_second=0)
    list(examples.make_examples(get_weights(), said, np.ones(99), None, constants, rng))
    assert np.abs(given[0]).max() > 0.45
