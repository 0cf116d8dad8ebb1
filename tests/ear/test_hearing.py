"""The ear as users meet it: on by default, offline, in stages, and taught anew."""

import shutil
import socket

import numpy as np
import pytest
import soundfile
from scipy import signal

import codebook_core as vt
from codebook_core.ear.weights import find_weights
from codebook_core.speech.example import RATE
from codebook_core.tract.geometry import LIPS, MM
from tests.helpers import ROOT, resonator_vowel, run, spoken_by_praat, write_textgrid

pytestmark = pytest.mark.usefixtures("codebook")
I, A = np.array([280, 2250, 2950, 3500, 4500]), np.array([730, 1100, 2450, 3500, 4500])  # noqa: E741


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def sentence():
    return spoken_by_praat("Bobby kept two mice in a big cage.")


@pytest.fixture
def dead_hub():
    """An address of our own, at which nothing listens."""
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{ours.getsockname()[1]}"}


def spoken(samples, **options):
    return vt.invert(samples, RATE, speaker="reference", ceiling=5000, **options)


def test_a_sentence_closes_every_place_and_opens_the_velum_only_with_the_ear(sentence):
    heard, deaf = spoken(sentence[0]), spoken(sentence[0], ear="none")
    assert (heard.gaps.min(axis=0) == 0).all() and heard.velum.max() == 1
    assert (deaf.gaps > 0.5).all() and not deaf.velum[deaf.weight > 0].any()
    assert (
        heard.provenance.settings["ear"]["name"] == "default"
        and deaf.provenance.settings["ear"] is None
    )
    np.testing.assert_array_equal(heard.weight, deaf.weight)


def test_the_silence_round_a_sentence_hardly_matters(sentence, rng):
    short, long = (
        spoken(np.pad(sentence[0], n) + rng.normal(0, 1e-5, len(sentence[0]) + 2 * n))
        for n in (3200, 80_000)
    )
    rows = np.flatnonzero(short.weight > 0)
    rows = np.arange(rows[0], rows[-1])
    assert np.abs(short.flesh_points[rows] - long.flesh_points[rows + 480]).mean() < 0.2


def test_a_series_of_held_vowels_is_a_smooth_series_of_open_shapes():
    middles = []
    for share in np.linspace(0, 1, 9):
        vowel = resonator_vowel(I + share * (A - I), seconds=0.5)
        found = spoken(np.pad(vowel * signal.windows.tukey(len(vowel), 0.15), 1600))
        middles.append(found.flesh_points[len(found) // 2])
        assert (found.gaps[20:-20] > 0.5).all()
    steps = np.linalg.norm(np.diff(middles, axis=0), axis=1)
    assert steps.max() < 2 * np.median(steps) and (np.diff(np.array(middles)[:, 2]) < 0).all()


def test_a_synthetic_voice_is_not_taken_for_a_spoilt_one():
    found = vt.invert(vt.example())
    assert max(vt.evaluate(found)["median_error_percent"]) < 4


def test_a_missing_model_stops_a_run_over_mview_files_at_once(sentence):
    with pytest.warns(vt.InputWarning, match="^the trajectory names no recording"):
        vt.export(spoken(sentence[0], ear="none"), output="a.mat")
    shutil.copy("a.mat", "b.mat")
    with pytest.raises(vt.InputError, match="run vtcodebook prepare"):
        vt.invert(["a.mat", "b.mat"], ear_model="nowhere")


def test_labels_win_over_the_ear_and_only_where_there_are_any(sentence):
    soundfile.write("a.wav", sentence[0], RATE)
    end = len(sentence[0]) / RATE
    write_textgrid("a.TextGrid", phones=[(0, 0.8, "AA1"), (0.8, end, "")])
    heard, told = vt.invert("a.wav"), vt.invert("a.wav", phones="phones")
    early, late = heard.time < 0.75, heard.time > 0.9
    assert (heard.gaps[early] == 0).any() and (told.gaps[early] > 0.5).all()
    assert (told.gaps[late] == 0).any()


def test_samples_have_no_textgrid_beside_them(sentence):
    with pytest.raises(vt.InputError, match="give `textgrid`"):
        vt.invert(sentence[0], RATE, phones="phones")


def test_stages_equal_one_call_and_the_papers_experiments_have_no_ear(sentence):
    track = vt.track(sentence[0], RATE)
    for options in ({}, {"ear": "none"}, {"priors": 0}):
        np.testing.assert_array_equal(
            vt.invert(track, **options).shapes, vt.invert(sentence[0], RATE, **options).shapes
        )
    assert not vt.invert(track, priors=0).additions.any()
    deaf = vt.track(sentence[0], RATE, ear="none")
    curves = [vt.tune_k(x, k_grid=[1, 10], priors=1, folds=2).errors for x in (track, deaf)]
    np.testing.assert_array_equal(*curves)


def test_with_no_model_and_no_network_it_stops_once_and_names_the_remedies(
    files, tmp_path, dead_hub
):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": "nothing_here"}
    (tmp_path / "in").mkdir()
    for name in "ab":
        shutil.copy(files / "say.wav", f"in/{name}.wav")
    said = run("invert", "in", "-o", "out", env=offline, expect=1).stderr.decode()
    assert said.count("\n") == 1 and not (tmp_path / "out").exists()
    assert all(remedy in said for remedy in ("vtcodebook prepare", "--ear-model", "--ear none"))
    run("track", "in/a.wav", "--ear-model", find_weights().parent, "-o", "a.h5", env=offline)
    run("invert", "a.h5", "-o", "b.h5", env=offline)
    run("track", "in/a.wav", "-o", "a.h5", env=dead_hub)


@pytest.mark.parametrize("command", ["teach", "calibrate"])
def test_commands_that_need_the_ear_do_not_suggest_going_without(files, tmp_path, command):
    shutil.copy(files / "say.wav", "a.wav")
    (tmp_path / "a.csv").touch()
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": "nothing_here"}
    said = run(command, "a.wav", "-o", "a.h5", env=offline, expect=1).stderr.decode()
    assert "--ear-model" in said and "--ear none" not in said


@pytest.mark.parametrize("content", [None, b"damaged"])
def test_other_weights_are_refused(sentence, tmp_path, content):
    if content:
        (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(vt.InputError, match="not the weights" if content else "has no model"):
        spoken(sentence[0], ear_model=tmp_path)


def test_the_phones_that_were_said_are_heard(tmp_path):
    said = vt.synth(text="/ˈsiːmɑː ˈʃuːlɑː/", audio="a.wav")
    found = vt.invert("a.wav", output="a.csv")
    heard = {}
    for label in ("s", "iː", "m", "ʃ", "uː"):
        heard[label] = found["heard"][
            found.time.searchsorted(np.median(said.time[said["label"] == label]))
        ]
    assert heard == {x: x[0] for x in heard} and found["heard"][0] == ""
    assert "heard" in (tmp_path / "a.csv").read_text("utf-8").partition("\n")[0]
    assert "heard" not in vt.invert(vt.track("a.wav"), ear="none").columns()


@pytest.mark.parametrize(("flat", "rounded"), ["iy", "eø", "ɯu"])
def test_the_lips_follow_rounding_and_not_backness(flat, rounded):
    def lips(vowel):
        said = vt.synth(text=f"/{vowel}ː/")
        return MM * LIPS @ np.append(said.shapes[len(said) // 2], 1)

    (back, _, wide), (forward, _, narrow) = lips(flat), lips(rounded)
    assert forward - back > 2.5 and narrow < 0.65 * wide


def test_a_column_named_like_a_phone_is_carried_and_an_older_ear_hears_no_phones(sentence):
    table = {"F1": [500, 600], "F2": [1500, 1700], "n": ["3", "4"]}
    assert vt.invert(table, tokens=True)["n"].tolist() == ["3", "4"]
    found = spoken(sentence[0], ear=ROOT / "tests/released/format3/ear.h5")
    assert "heard" not in found.columns() and np.isfinite(found.shapes).all()
