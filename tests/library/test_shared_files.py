"""Files that are passed on: whose voice they hold, and whether other programs can use them."""

import json
import re
import resource
from pathlib import Path

import av
import numpy as np
import pandas
import parselmouth
import pytest
import soundfile
from scipy.io import loadmat

import codebook_core as vt
from codebook_cli.reporting import with_flags
from tests.helpers import resonator_vowel, run, write_textgrid

pytestmark = [pytest.mark.usefixtures("codebook"), pytest.mark.filterwarnings("error::UserWarning")]
RATE = 16_000
TURNS = [(0, 0.303, "b"), (0.303, 0.6, "ɑ"), (0.6, 0.9, "b"), (0.9, 1.197, "ɑ"), (1.197, 1.5, "b")]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def interview():
    """The samples of one speaker's turns, which talk.h5 is of, and silence in the other's."""
    soundfile.write("talk.wav", resonator_vowel([600, 1200, 2500, 3500], 1.5), RATE)
    write_textgrid("talk.TextGrid", turns=TURNS)
    vt.invert("talk.wav", labels="ɑ", labels_are_speakers=True, ear="none", output="talk.h5")
    samples = soundfile.read("talk.wav")[0]
    for start, end, _ in TURNS[::2]:
        samples[round(start * RATE) : round(end * RATE)] = 0
    return samples


def sound_of(name):
    if name.endswith(".mat"):
        return loadmat(name, simplify_cells=True)[Path(name).stem][0]["SIGNAL"]
    if name.endswith(".Collection"):
        return parselmouth.praat.call("Read from file", str(Path(name).absolute()))[0].values[0]
    with av.open(name) as file:
        return np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)])


@pytest.mark.parametrize("name", ["x.mat", "x.Collection"])
def test_an_export_holds_only_the_chosen_turns_and_says_so(interview, name):
    assert b"recorded voice of talk" in run("export", "talk.h5", "-o", name).stderr
    sound = sound_of(name)
    assert np.abs(sound[interview == 0]).max() < 1e-4
    assert np.isclose(sound, interview, atol=1e-6).mean() > 0.98
    assert vt.export("talk.h5", no_recording=True, output=name).voices == ()
    assert np.abs(sound_of(name)).max() < 1e-4


def test_frames_that_are_far_apart_bring_no_sound_between_them(interview):
    sparse = vt.read("talk.h5").to_dataframe().iloc[[5, 40]]
    vt.export(sparse, audio="talk.wav", output="x.mat")
    assert 300 < np.count_nonzero(sound_of("x.mat")) <= 320  # two frames of 10 ms


def test_a_film_is_silent_between_the_chosen_turns_and_says_that_it_holds_a_voice(interview):
    assert vt.plot("talk.h5", output="x.mp4").voices == ("talk",)
    turn, between = (sound_of("x.mp4")[round(48_000 * t) :][:4800].std() for t in (0.1, 0.4))
    assert between < 0.01 * turn and b"holds a recorded voice" in Path("x.mp4").read_bytes()
    assert vt.plot("talk.h5", no_recording=True, output="x.mp4").voices == ()


def test_a_page_that_is_cut_holds_only_the_matching_stretch_of_the_second_voice():
    for name, start in (("first", 0.1), ("second", 1.2)):
        soundfile.write(f"{name}.wav", resonator_vowel([600, 1200, 2500, 3500], 1.6), RATE)
        phones = [(0, start, "x"), (start, start + 0.3, "a"), (start + 0.3, 1.6, "y")]
        write_textgrid(f"{name}.TextGrid", phones=phones)
        vt.invert(f"{name}.wav", tier="phones", ear="none", output=f"{name}.h5")
    page = vt.plot("first.h5", "second.h5", start=0.1, end=0.4, output="x.html").html
    data = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    sound = data["inputs"][1]["sounds"]["recording"]
    assert [sound["start"], sound["duration"]] == pytest.approx([1.2, 0.3], abs=0.03)
    assert list(data["warps"]) == ["labels"]


def test_a_page_names_no_folder():
    for folder in ("smith", "jones"):
        vt.synth(walk=10, output=f"{folder}/s.h5")
    assert not re.search("smith|jones", vt.plot("smith/s.h5", "jones/s.h5", output="x.html").html)


def test_mview_gets_a_name_that_works_and_an_axis_for_silence():
    with pytest.warns(vt.InputWarning, match="rename it x0001.mat"):
        vt.export(vt.synth(walk=10), no_recording=True, output="0001.mat")
    Path("0001.mat").rename("x0001.mat")
    assert np.ptp(sound_of("x0001.mat")) > 0


def test_textgrids_are_utf_8(interview):
    vt.export("talk.h5", output="x.TextGrid")
    vt.example(textgrid="roy.TextGrid")
    parselmouth.read("x.TextGrid").save("theirs.TextGrid")  # Praat's own default is left alone
    assert '"ɑ"' in Path("theirs.TextGrid").read_text("utf-16")
    assert '"ɑ"' in Path("x.TextGrid").read_text("utf-8")
    assert "ɪ" in Path("roy.TextGrid").read_text("utf-8")


@pytest.mark.parametrize(("name", "room"), [("x.Collection", 50_000), ("x.TextGrid", 200)])
def test_a_full_disk_under_praat_is_one_line(name, room):
    vt.synth(walk=100, output="a.h5")
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))}
    said = run("export", "a.h5", "--no-recording", "-o", name, expect=1, **limit).stderr.decode()
    assert f"{name}: cannot write it" in said and said.count("\n") == 1 and not Path(name).exists()


def test_a_data_frames_numbers_stay_numbers_and_its_text_stays_text():
    carried = {
        "age": [30, 40],
        "height": [170.0, 180.0],
        "score": [0.25, np.nan],
        "native": [True, False],
        "code": ["007", "8"],
    }
    table = pandas.DataFrame({"F1": [500, 600], "F2": [1500, 1700]} | carried)
    found = vt.invert(table, tokens=True, output="a.h5")
    later = [vt.read("a.h5"), vt.synth(found)]
    for frame in (*(x.to_dataframe() for x in (found, *later)), vt.export("a.h5")):
        pandas.testing.assert_frame_equal(frame[list(carried)], table[list(carried)])
    assert vt.export(found.to_dataframe()).age.sum() == 70


def test_carried_numbers_can_name_groups_and_survive_a_grid_and_a_choice_of_labels():
    time = np.arange(20) / 100
    table = pandas.DataFrame({"time": time, "F1": 500, "F2": 1500, "age": 30, "native": True})
    write_textgrid("a.TextGrid", phones=[(0, 0.1, "a"), (0.1, 0.2, "b")])
    chosen = vt.invert(table, textgrid="a.TextGrid", labels="b")
    assert chosen.age.tolist() == [30] * 10
    assert set(vt.export(chosen, frame_rate=50).age.dropna()) == {30}
    chosen.save("a.csv")
    assert Path("a.csv").read_text().endswith(",30,True\n")
    both = pandas.concat([table.assign(speaker=7.0), table.assign(speaker=8.0)])
    assert list(vt.invert(both, tokens=True, group_by="speaker").speakers) == ["7", "8"]


def test_messages_keep_the_names_of_files():
    message = "x--fixed.csv, a`fix`.csv: `fixed` needs `k` and `group_by`."
    assert with_flags(message) == "x--fixed.csv, a`fix`.csv: --fix needs -k and --group-by."
    assert str(vt.InputError("it is\nempty", "a  b.csv")) == "a  b.csv: it is empty"


@pytest.mark.parametrize(
    "given", [{"random": 10**6}, {"walk": 10**6}, {"shapes": np.zeros((20_000, 7))}]
)
def test_too_long_a_sound_is_refused_before_any_work(monkeypatch, given):
    for name in ("random_shapes", "random_walk", "synthesise"):
        monkeypatch.setattr(f"codebook_core.pipeline.synth.{name}", lambda *_, **__: pytest.fail())
    with pytest.raises(vt.InputError, match="limited to 0 to 7200 s"):
        vt.synth(**given, audio="a.wav")
