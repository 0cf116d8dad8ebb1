"""Users' files, their folders' names, and rows that must neither vanish nor go stale."""

import json
import shutil
from contextlib import chdir
from functools import partial

import h5py
import numpy as np
import pytest
import soundfile

import codebook_core as vt
from codebook_core.corpus.plan import find_items
from codebook_core.errors import FailedInput
from tests.helpers import ROOT, numbers, read_rows, run, shapes_of, write_textgrid

pytestmark = pytest.mark.usefixtures("codebook")
# The ear has no part in what is tested here.
track, invert = partial(vt.track, ear="none"), partial(vt.invert, ear="none")


@pytest.fixture(autouse=True)
def lab(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lab").mkdir()
    soundfile.write("lab/a.wav", soundfile.read(files / "say.wav")[0][:16_000], 16_000)
    write_textgrid("lab/a.TextGrid", phones=[(0, 0.3, "V1"), (0.3, 0.5, "c"), (0.5, 1, "V2")])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("form", "names"), [("csv", ["a.csv", "a.csv.json", "summary.tsv"]), ("h5", ["a.h5"])]
)
def test_a_users_own_files_are_kept_aside(tmp_path, form, names):
    for name in names:
        (tmp_path / "lab" / name).write_text('{"time": "our only sensor data"}')
    before = contents(tmp_path)
    done = run("track", "lab", "-q", "--ear", "none", "--format", form, "-o", "lab")
    assert done.stderr.count(b"\n") == len(names)
    for name in names:
        assert f"kept as lab/{name}.kept".encode() in done.stderr
        assert (tmp_path / f"lab/{name}.kept").read_bytes() == before[tmp_path / "lab" / name]


@pytest.mark.parametrize(
    ("command", "option", "name"),
    [("synth", "audio", "a.wav"), ("plot", "output", "a.mp4"), ("export", "output", "a.mat")],
)
def test_a_result_never_replaces_what_it_was_made_from(tmp_path, command, option, name):
    shutil.copy("lab/a.wav", name)  # a recording is known by its content
    movement = invert(track(name))
    before = contents(tmp_path)
    with pytest.raises(vt.InputError, match=f"^{name}: .* would (be lost|overwrite)"):
        getattr(vt, command)(movement, **{option: name})
    assert contents(tmp_path) == before


def add_note(path):
    if path.suffix == ".h5":
        with h5py.File(path, "r+") as file:
            file["weight"][3] = 0.123
    elif path.suffix == ".json":
        path.write_text(json.dumps(json.loads(path.read_text()) | {"note": "checked"}))
    else:
        path.write_text(path.read_text() + "checked\n")


@pytest.mark.parametrize("name", ["a.h5", "a.csv", "a.csv.json", "summary.tsv"])
def test_an_output_that_was_edited_is_kept_aside(tmp_path, name):
    again = partial(track, "lab", output="out", format="h5" if name == "a.h5" else "csv")
    again()
    add_note(tmp_path / "out" / name)
    edited = (tmp_path / "out" / name).read_bytes()
    with pytest.warns(vt.InputWarning, match=f"{name} was edited"):
        again(ceiling=5000)
    assert (tmp_path / f"out/{name}.kept").read_bytes() == edited


@pytest.mark.parametrize("name", ["format1/track.h5", "format3/speaker.h5"])
def test_a_file_with_no_checksum_or_of_another_kind_is_kept_aside(tmp_path, name):
    old = ROOT / "tests/released" / name
    shutil.copy(old, "lab/a.h5")
    with pytest.warns(vt.InputWarning, match="kept as"):
        assert track("lab", output="lab").status.tolist() == ["done"]
    assert (tmp_path / "lab/a.h5.kept").read_bytes() == old.read_bytes()


SAID = "Why were you away a year, Roy?"


def test_an_output_holds_only_the_words_that_it_shows(files, tmp_path):
    say = files / "say.wav"
    run("track", say, "--text", SAID, "-o", "track.h5")
    assert SAID in vt.info("track.h5")["command"]
    cut = ("--labels", "^ɔɪ$", "--save-speaker", "out/who.h5")
    run("invert", say, f"--text={SAID}", *cut, "-o", "out/one.h5")
    vt.invert(say, text=SAID, labels="^ɔɪ$", format="csv", output="out/")
    vt.invert("track.h5", save_speaker="out/later_who.h5")
    vt.tune_k("track.h5", k_grid=[1], folds=2, output="out/k.h5")
    vt.export("track.h5", labels="^ɔɪ$", output="out/export.csv")
    vt.plot("out/one.h5", output="out/one.html", no_recording=True)
    assert set(vt.read("out/one.h5").word) == {"Roy"}
    assert [x.name for x, content in contents(tmp_path / "out").items() if b"away" in content] == []


def test_results_with_texts_of_their_own_make_one_table_and_record_them_whole(files):
    run("invert", files / "say.wav", "--text", "/waɪ wɜ ju əweɪ ə jɪɹ ɹɔɪ/", "-o", "out/ipa.h5")
    assert "--text '/waɪ wɜ ju əweɪ ə jɪɹ ɹɔɪ/'" in vt.info("out/ipa.h5")["command"]
    vt.invert(files / "say.wav", text=SAID, language="en-gb", output="out/spelt.h5")
    assert vt.export("out").file.unique().tolist() == ["ipa", "spelt"]


def test_a_crash_between_a_record_and_its_table_does_not_block_resuming(tmp_path):
    again = partial(track, "lab", output="out", format="csv")
    again()
    old = (tmp_path / "out/a.csv").read_bytes()
    again(ceiling=6000)
    new = (tmp_path / "out/a.csv").read_bytes()
    (tmp_path / "out/a.csv").write_bytes(old)
    again(ceiling=6000)
    assert (tmp_path / "out/a.csv").read_bytes() == new != old


@pytest.mark.filterwarnings("error::codebook_core.errors.InputWarning")
def test_outputs_hold_no_folder_that_was_not_typed_and_plot_finds_the_recording(tmp_path):
    (tmp_path / "study_of_jones/all").mkdir(parents=True)
    shutil.move("lab", "study_of_jones/all/smith")
    with chdir("study_of_jones"):
        # As a command, since that is recorded too.
        run("invert", "all", "--tier", 1, "--pool", "folder", "--save-speaker", "w.h5", "-o", "x")
        invert("all", speaker="w.h5", format="csv", output="y")
    with chdir("study_of_jones/all/smith"):
        invert("a.wav", output="one.h5")
    for name in ("x/smith/a.h5", "y/smith/a.csv.json", "all/smith/one.h5"):
        content = (tmp_path / "study_of_jones" / name).read_bytes()
        assert b"a.wav" in content and b"smith" not in content and b"jones" not in content
    shutil.move("study_of_jones", "moved")
    for name in ("x/smith/a.h5", "all/smith/one.h5"):
        vt.plot(f"moved/{name}")  # it would warn if the recording were not found


def test_format_1s_absolute_paths_do_not_spread():
    old = ROOT / "tests/released/format1/track.h5"
    assert "'path'" in repr(vt.info(old)) and "'path'" not in repr(vt.info(vt.invert(old)))


def test_links_hide_no_folder_and_never_loop(tmp_path):
    for folder in ("in/a", "in/z/spk", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "x.wav").touch()
    links = {
        "in/a/pick": "../z/spk",
        "in/z/spk/up": "..",
        "in/z/spk/a": "../../a",
        "in/e": "../elsewhere",
    }
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    names = {item.name for item in find_items(["in"])}
    assert names == {"a/x", "a/pick/x", "e/x", "z/spk/x", "z/spk/a/x"}


def test_a_list_keeps_names_that_start_like_comments(tmp_path):
    for name in ("#1.wav", "2.wav"):
        (tmp_path / name).touch()
    (tmp_path / "list").write_text("# takes of take.wav\n#1.wav\n#2.wav\n#gone.wav\n")
    assert [item.path for item in find_items([], lists=["list"])] == ["#1.wav"]


def test_every_recording_in_a_folder_has_a_row(tmp_path):
    soundfile.write("lab/a.ogg", *soundfile.read("lab/a.wav"))
    (tmp_path / "lab/memo.m4a").write_text("not sound")
    run("track", "lab", "--tier", 1, "--ear", "none", "-o", "out", expect=1)
    assert [(row["input"], row["output"]) for row in read_rows("out/summary.tsv")] == [
        ("lab/a.ogg", "out/a.ogg.h5"),
        ("lab/a.wav", "out/a.h5"),
        ("lab/memo.m4a", ""),
    ]


@pytest.mark.parametrize("more", [{}, {"labels_are_speakers": True, "pool": "all"}])
def test_no_match_is_an_empty_result(tmp_path, more):
    again = partial(vt.invert, "lab", output="out", format="csv", **more)
    again(labels="^V")
    header = (tmp_path / "out/a.csv").read_text().splitlines(keepends=True)[0]
    with pytest.warns(vt.InputWarning, match="the tier has: V1, V2, c"):
        again(labels="^X")
    assert (tmp_path / "out/a.csv").read_text() == header
    assert [(row["status"], row["frames"]) for row in read_rows("out/summary.tsv")] == [
        ("done", "0")
    ]


@pytest.mark.filterwarnings("ignore::codebook_core.errors.InputWarning")
def test_an_empty_result_passes_through_later_stages(tmp_path):
    vt.track("lab/a.wav", labels="^X", output="track.h5")
    vt.invert("track.h5", output="none.h5")
    assert vt.info("none.h5")["frames"] == 0
    vt.synth("none.h5", output="none.csv")
    for options in ({}, {"intervals": True, "outlines": True}, {"areas": True}):
        vt.export("none.csv", output="table.csv", **options)
        assert (tmp_path / "table.csv").read_text().count("\n") == 1
    with pytest.raises(vt.InputError, match="no rows"):
        vt.plot("none.h5")


def test_the_output_of_an_input_that_now_fails_is_set_aside(tmp_path):
    track("lab", output="out")
    old = (tmp_path / "out/a.h5").read_bytes()
    (tmp_path / "lab/a.wav").write_text("spoilt")
    with pytest.warns(FailedInput, match="out/a.h5.stale"):
        track("lab", output="out")
    assert (
        not (tmp_path / "out/a.h5").exists() and (tmp_path / "out/a.h5.stale").read_bytes() == old
    )


@pytest.mark.parametrize("more", [{}, {"pool": "all", "k": "auto", "k_grid": (1, 30)}])
def test_labels_only_choose_rows(more):
    vt.invert("lab/a.wav", tier="1", format="csv", output="all/", **more)
    vt.invert("lab/a.wav", labels="V2", format="csv", output="some/", **more)
    expected = [row for row in read_rows("all/a.csv") if row["label"] == "V2"]
    assert read_rows("some/a.csv") == expected and len(expected) > 40
    if not more:
        vt.track("lab/a.wav", labels="V2", output="track.h5")
        vt.invert("track.h5", output="later.csv")
        np.testing.assert_array_equal(shapes_of(read_rows("later.csv")), shapes_of(expected))


def test_a_pool_shares_its_ceiling_with_the_reference_speaker(files):
    soundfile.write("lab/b.wav", soundfile.read(files / "say.wav")[0], 21_000)
    ceilings = []
    for pool in (None, "all"):
        invert("lab", speaker="reference", pool=pool, output="out")
        rows = read_rows("out/summary.tsv")
        assert numbers(rows, "mouth_scale").tolist() == [[1], [1]]
        ceilings.append({row["ceiling_hz"] for row in rows})
    assert len(ceilings[0]) == 2 and len(ceilings[1]) == 1 and "" not in ceilings[1]
