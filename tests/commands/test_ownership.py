"""What a run may replace, what it sets aside, and which paths its outputs store."""

import shutil
import warnings
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile
from scipy.io import savemat

import codebook_core as vt
from codebook_core.errors import FailedInput
from codebook_core.inversion.terms import pull_toward
from tests.helpers import read_rows, resonator_vowel, run, shell, write_csv, write_textgrid

pytestmark = [pytest.mark.usefixtures("codebook"), pytest.mark.filterwarnings("error::UserWarning")]
invert = partial(vt.invert, glob="*.csv", speaker="reference", output="res/")


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(("ann/s1", "ann/s2", "bob/s1", "bob/s2")):
        write_vowel(f"c/{name}.csv", 400 + 50 * number)


def write_vowel(path, f1):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_csv(path, ["time", "F1", "F2"], [(n / 100, f1 + n, 1500) for n in range(12)])


def write_recording(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, resonator_vowel([500, 1500, 2500, 3500]), 16_000)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def exported():
    return vt.export("res").file.unique().tolist()


@pytest.mark.parametrize("form", ["h5", "csv"])
@pytest.mark.parametrize("is_archived", [False, True])
def test_another_speakers_results_are_not_replaced(form, is_archived):
    invert("c/ann", format=form)
    if is_archived:
        shutil.rmtree("c/ann")
    before = Path(f"res/s1.{form}").read_bytes()
    with pytest.warns(vt.InputWarning, match="another input of the same name, so it is kept as"):
        invert("c/bob", format=form)
    assert Path(f"res/s1.{form}.kept").read_bytes() == before
    assert vt.read(f"res/s1.{form}").F1_observed[0] == 500


def test_a_run_that_began_at_the_same_time_loses_no_result():
    def meanwhile(situation):
        if not Path("res/s1.h5").exists():
            invert("c/bob/s1.csv")

    with pytest.warns(vt.InputWarning, match="kept as res/s1.h5.kept"):
        invert("c/ann/s1.csv", terms=[meanwhile])
    assert [vt.read(x).F1_observed[0] for x in ("res/s1.h5", "res/s1.h5.kept")] == [400, 500]


def test_another_commands_results_are_not_replaced():
    write_recording("w/a.wav")
    vt.track("w", ear="none", output="res")
    with pytest.warns(vt.InputWarning, match="another command"):
        vt.invert("w", ear="none", output="res")
    assert "jaw" in vt.read("res/a.h5") and "jaw" not in vt.read("res/a.h5.kept")


@pytest.mark.parametrize("output", ["res/", "res/s1.h5", "res/s1.csv"])
def test_a_new_recording_at_an_old_path_keeps_the_old_ones_result(output):
    invert("c/ann/s1.csv", output=output)
    invert("c/ann/s1.csv", output=output, k=30)  # the same input again replaces its result
    write_vowel("c/ann/s1.csv", 700)
    with pytest.warns(vt.InputWarning, match="kept as"):
        invert("c/ann/s1.csv", output=output)
    (kept,) = Path("res").glob("*.kept*")
    assert [vt.read(x).F1_observed[0] for x in (kept, kept.with_suffix(""))] == [400, 700]


def test_one_name_may_serve_for_one_input_after_another():
    for name in ("s1", "s2"):
        invert(f"c/ann/{name}.csv", output="res/now.h5")
    assert [x.name for x in Path("res").iterdir()] == ["now.h5"]


@pytest.mark.parametrize("form", ["h5", "csv"])
def test_a_moved_corpus_is_not_run_again_and_nothing_of_it_is_stale(form):
    invert("c", format=form)
    shutil.move("c", "d")
    assert invert("d", format=form, glob="s1.csv").status.tolist() == ["skipped"] * 2
    assert len(exported()) == 4


@pytest.mark.parametrize("form", ["h5", "csv"])
@pytest.mark.parametrize("pattern", ["?", "?/*", "?/*/*.csv"])
@pytest.mark.parametrize("is_moved", [False, True])
def test_renamed_and_withdrawn_inputs_do_not_reach_export(form, pattern, is_moved):
    for path in Path("c").rglob("*.csv"):  # so that they can also be named one by one
        path.rename(path.with_stem(path.parent.name + path.stem))
    invert(sorted(Path().glob(pattern)), format=form)
    shutil.rmtree("c/bob")
    Path("c/ann/anns2.csv").rename("c/ann/anns3.csv")
    if is_moved:
        shutil.move("c", "d")
    with pytest.warns(vt.InputWarning, match="bobs1.*stale"):
        invert(sorted(Path().glob(pattern)), format=form)
    assert [Path(name).name for name in exported()] == ["anns1", "anns3"]
    assert len(list(Path("res").rglob(f"bob*.{form}.stale"))) == 2


def whole():
    invert("c")


def each_speaker():
    for speaker in Path("c").iterdir():
        invert(speaker, output=f"res/{speaker.name}")


@pytest.mark.parametrize("first", [whole, each_speaker])
def test_the_whole_corpus_sets_aside_what_any_run_on_it_left(first):
    first()
    Path("c/ann/s2.csv").rename("c/ann/s3.csv")
    shutil.rmtree("c/bob")
    with pytest.warns(vt.InputWarning, match="stale"):
        whole()
    assert exported() == ["ann/s1", "ann/s3"]


@pytest.mark.parametrize(("first", "second"), [(whole, each_speaker), (each_speaker, whole)])
def test_a_corpus_may_be_run_whole_and_by_speaker_in_turn(first, second):
    first()
    write_vowel("c/ann/s1.csv", 700)
    with pytest.warns(vt.InputWarning, match="kept as res/ann/s1.h5.kept"):
        second()
    assert vt.read("res/ann/s1.h5").F1_observed[0] == 700
    Path("c/bob/s2.csv").unlink()
    with pytest.warns(vt.InputWarning, match="^res/bob/s2.h5.stale: "):
        first()
    assert exported() == ["ann/s1", "ann/s2", "bob/s1"]


def test_results_of_inputs_that_were_only_left_out_stay():
    invert("c")
    invert("c", k=30, output="res/k30")
    shutil.copy("res/ann/s1.h5", "res/ann/kept.h5")
    write_vowel("other/s9.csv", 650)
    invert("other")
    shutil.rmtree("other")
    invert("c", glob="s1.csv")
    invert("c", shard="1/2")
    assert not list(Path("res").rglob("*.stale"))


def test_a_result_that_was_named_by_hand_is_kept():
    vt.invert("c/bob/s1.csv", output="res/s1.h5")
    old = Path("res/s1.h5").read_bytes()
    with pytest.warns(vt.InputWarning, match="kept as res/s1.h5.kept"):
        invert("c/ann")
    assert Path("res/s1.h5.kept").read_bytes() == old


def test_no_recording_is_lost_but_our_own_sound_is_replaced():
    made = vt.synth(walk=8)
    vt.example(output="roy.wav")
    write_recording("a.wav")
    shutil.copy("a.wav", "a.mp4")
    savemat("a.mat", {"a": np.ones(3)})
    vt.export(made, no_recording=True, output="own.Collection")
    theirs = Path("own.Collection").read_bytes().replace(b"movement", b"speaker1")
    Path("a.Collection").write_bytes(theirs)
    writers = {
        "wav": lambda name: vt.synth(made, audio=name),
        "mp4": lambda name: vt.plot(made, output=name),
        "mat": lambda name: vt.export(made, no_recording=True, output=name),
        "Collection": lambda name: vt.export(made, no_recording=True, output=name),
    }
    before = contents()
    for name in ("a.wav", "a.mp4", "a.mat", "a.Collection"):
        with pytest.warns(vt.InputWarning, match=f"^{name} .* kept as {name}.kept$"):
            writers[Path(name).suffix[1:]](name)
        assert Path(f"{name}.kept").read_bytes() == before[Path(name)]
    vt.example(output="roy.wav")
    made = vt.synth(walk=9)
    for form, write in [*writers.items()] * 2:
        write(f"own.{form}")


@pytest.mark.parametrize(
    "make",
    [
        vt.read,
        vt.invert,
        vt.evaluate,
        vt.synth,
        vt.fit,
        partial(vt.tune_k, k_grid=[1], folds=2),
        lambda name: vt.invert([name, "c/ann/s1.csv"]),
        lambda name: vt.synth(vt.invert(vt.read(name))),
    ],
)
@pytest.mark.filterwarnings("ignore::codebook_core.errors.InputWarning")
def test_save_never_replaces_an_input(make):
    vt.synth(walk=30, output="s.csv")
    result, before = make("s.csv"), contents()
    with pytest.raises(vt.InputError, match=r"^c/\.\./s\.csv: "):
        result.save("c/../s.csv")
    assert contents() == before


def test_no_output_holds_a_folder_above_what_was_named(tmp_path):
    home = tmp_path / "smith"
    write_recording(home / "wavs/a.wav")
    (home / "wavs/bad.wav").write_text("not sound")
    grid = write_textgrid(home / "a.TextGrid", phones=[(0, 0.4, "a/b")])
    quick = ("--ear", "none", f"--textgrid={grid}", "--labels", "a/b")
    run("invert", home / "wavs/a.wav", *quick, "--save-speaker", home / "who.h5", "-oout/a.h5")
    vt.synth(tmp_path / "out/a.h5", speaker=home / "who.h5", output="out/again.h5")
    (home / "list").write_text(f"{home}/wavs/a.wav\n{home}/wavs/bad.wav\n")
    for options in ({"speech": home / "wavs"}, {"list": [home / "list"]}):
        with pytest.warns(FailedInput):
            vt.track(**options, ear="none", format="csv", output=f"{home}/res/")
        assert b"smith" not in (home / "res/summary.tsv").read_bytes()
    assert [row["output"] for row in read_rows(home / "res/summary.tsv")] == ["res/a.csv", ""]
    for path in (*Path("out").iterdir(), *(home / "res").iterdir(), home / "who.h5"):
        assert b"smith" not in path.read_bytes(), path
    assert "a.wav --ear none --textgrid=a.TextGrid --labels a/b" in vt.info("out/a.h5")["command"]
    for name in ("out/a.h5", "out/again.h5", "smith/res/a.csv"):
        assert vt.plot(name).axes[0].images  # the recording is still found


def test_results_beside_their_recording_do_not_name_its_folder(tmp_path):
    write_recording(recording := tmp_path / "smith/a.wav")
    home = write_textgrid(recording.with_suffix(".TextGrid"), phones=[(0, 0.4, "a")]).parent
    run("track", recording, "--ear", "none", "--textgrid", home, "--format", "csv", "-o", home)
    assert read_rows(home / "summary.tsv")[0]["output"] == "a.csv"
    assert not [path for path in home.iterdir() if b"smith" in path.read_bytes()]


def test_a_run_with_terms_is_never_skipped():
    def block(jaw):
        return lambda situation: pull_toward(situation, 100, jaw=jaw)

    statuses = [invert("c/ann", terms=[block(jaw)]).status[0] for jaw in (-1.0, 1.0)]
    assert statuses == ["done"] * 2 and vt.read("res/s1.h5").jaw.mean() > 0.5


@pytest.mark.parametrize("form", ["csv", "tsv", "npz", "parquet", "TextGrid", "png"])
def test_every_format_is_replaced_only_while_untouched(form):
    def write(frames):
        (vt.plot if form == "png" else vt.export)(vt.synth(walk=frames), output=path)
        return path.read_bytes()

    path = Path(f"a.{form}")
    path.write_text("file,speaker,rating\na,ann,3\n")
    with pytest.warns(vt.InputWarning, match="kept as"):
        first = write(8)
    assert write(9) != first
    path.write_bytes(corrected := path.read_bytes() + b" ")
    with pytest.warns(vt.InputWarning, match="kept as"):
        write(9)
    assert Path(f"{path}.kept").read_text().endswith("a,ann,3\n")
    assert Path(f"{path}.kept2").read_bytes() == corrected and len(list(Path().glob("a.*"))) == 3


def test_a_speaker_file_replaces_neither_a_transcript_nor_a_result():
    Path("a.txt").write_text("what was said")
    invert("c/ann/s1.csv", output="a.h5")
    for name in ("a.txt", "a.h5"):
        before = Path(name).read_bytes()
        with pytest.warns(vt.InputWarning, match="kept as"):
            invert("c/ann/s1.csv", output="b.h5", save_speaker=name)
        assert Path(f"{name}.kept").read_bytes() == before


def test_results_are_known_as_ours_on_another_machine(tmp_path, monkeypatch):
    for form in ("h5", "csv"):
        invert("c/ann", format=form)
    monkeypatch.setattr("codebook_core.files.seals.cache_folder", lambda: tmp_path / "empty")
    for form in ("h5", "csv"):
        assert invert("c/ann", format=form, k=30).status.tolist() == ["done"] * 2


def opened_for_writing():
    h5py.File("res/s1.h5", "r+").close()


def copied_without_sidecars():
    for path in Path("res").glob("*.json"):
        path.unlink()


def given_crlf():
    for path in Path("res").glob("*.?sv"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))


def named_by_hand():
    invert("c/ann/s1.csv", k=30, output="res/s1.csv")


@pytest.mark.parametrize(
    "change", [opened_for_writing, copied_without_sidecars, given_crlf, named_by_hand]
)
def test_no_rerun_needs_the_folder_cleaned(change):
    again = partial(invert, "c/ann", format="h5" if change is opened_for_writing else "csv")
    again()
    first = vt.export("res")
    change()
    with warnings.catch_warnings(action="ignore"):
        assert "failed" not in again().status.tolist()
    assert again().status.tolist() == ["skipped"] * 2 and vt.export("res").equals(first)


def test_jobs_side_by_side_share_one_summary():
    for number in range(4):
        write_vowel(f"in/{number}.csv", 400 + 20 * number)
    rule = "res/%.h5: in/%.csv ; vtcodebook invert -q $< -k $(K) -o res/"
    Path("Makefile").write_text(f"all: $(patsubst in/%.csv,res/%.h5,$(wildcard in/*))\n{rule}\n")
    for k in (2, 3):
        done = shell(f"make -s -B -j4 K={k}")
        assert (done.returncode, done.stderr) == (0, b"")
        rows = read_rows("res/summary.tsv")
        assert sorted((x["output"], x["k"]) for x in rows) == [
            (f"res/{number}.h5", str(k)) for number in range(4)
        ]
    assert len(list(Path("res").iterdir())) == 6


@pytest.mark.parametrize("pool", ["folder", "all"])
def test_speakers_who_share_a_flat_folder_keep_their_names(pool):
    for path in list(Path("c").rglob("*.csv")):
        path.rename(path.with_stem(path.parent.name[0] + path.stem))
    for speaker in ("ann", "bob"):
        invert(f"c/{speaker}", pool=pool)
    table = vt.export("res").drop_duplicates("file")
    assert table.speaker.tolist() == ["ann", "ann", "bob", "bob"]


def test_a_withdrawn_recording_leaves_the_features_and_other_files_stay():
    features = partial(vt.export, "res", format="npz", output="features/")
    invert("c")
    features()
    np.savez("features/ann/own.npz", x=1)
    features(glob="s1.h5")  # which only leaves some out
    Path("c/ann/s2.csv").unlink()
    Path("res/bob/s1.h5").unlink()
    with pytest.warns(vt.InputWarning, match="res/ann/s2.h5.stale"):
        invert("c/ann", output="res/ann")
    with pytest.warns(vt.InputWarning, match="ann/s2.npz.stale, features/bob/s1.npz.stale"):
        features()
    left = sorted(x.relative_to("features").as_posix() for x in Path("features").rglob("*.npz"))
    assert left == ["ann/own.npz", "ann/s1.npz", "bob/s2.npz"]
