"""The commands, one input at a time. Most run in this process, which saves seconds on each."""

import json
import os
import pty
import subprocess
import sys
from unittest.mock import patch

import h5py
import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import codebook_core as vt
from codebook_cli.main import COMMANDS, main
from codebook_cli.reporting import with_flags
from tests.helpers import (
    COMMAND,
    REFERENCE_TABLES,
    numbers,
    read_rows,
    run,
    shapes_of,
    shell,
    write_csv,
)

pytestmark = pytest.mark.usefixtures("codebook")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments, expect=0):
    """As typed, but bad input raises its InputError, and a warning is Python's."""
    arguments = [str(argument) for argument in arguments]
    with patch.object(sys, "argv", ["vtcodebook", *arguments]):
        done = CliRunner().invoke(main, arguments, prog_name="vtcodebook", catch_exceptions=False)
    assert done.exit_code == expect, done.output
    return done


def report(*arguments):
    return json.loads(command(*arguments, "--json").stdout)


def test_the_stages_in_a_pipe_equal_one_command(files, tmp_path):
    done = shell(
        f"cat {files}/say.wav | vtcodebook track - | vtcodebook invert -"
        " | vtcodebook export - > piped.csv"
    )
    assert (done.returncode, done.stderr) == (0, b"")
    command("invert", files / "say.wav", "-o", "direct.csv")
    assert (tmp_path / "piped.csv").read_text() == (tmp_path / "direct.csv").read_text()
    rows = read_rows("direct.csv")
    assert {
        "time",
        "jaw",
        "F3",
        "B1",
        "F1_observed",
        "weight",
        "apex_sd",
        "length",
        "min_area",
        "constriction_place",
        "tongue_tip_x",
        "jaw_y",
    } <= set(rows[0])


def test_a_results_table_is_a_table_of_formants_too(files):
    command("invert", files / "say.wav", "--ear", "none", "-o", "direct.csv")
    rows = read_rows("direct.csv")
    assert numbers(rows, "min_area").min() > 0.1
    command("invert", "direct.csv", "-o", "again.csv")
    again = read_rows("again.csv")
    np.testing.assert_allclose(shapes_of(again), shapes_of(rows), atol=0.15)
    assert [row["F2_observed"] for row in again] == [row["F2_observed"] for row in rows]
    assert again[0]["jaw_input"] == rows[0]["jaw"]


def test_a_result_says_what_made_it_and_can_be_scored_and_spoken(files):
    command(
        "invert", files / "say.wav", "--ceiling", 5000, "--save-speaker", "me.h5", "-o", "out.h5"
    )
    about = report("info", "out.h5")
    assert about["kind"] == "trajectory" and "--ceiling 5000" in about["command"]
    assert about["settings"]["analysis"]["ceiling_hz"] == 5000 and about["inputs"][0][
        "name"
    ].endswith("say.wav")
    assert max(report("evaluate", "out.h5")["median_error_percent"]) < 8

    command("invert", files / "path.csv", "--speaker", "me.h5", "-o", "reused.csv")
    assert float(read_rows("reused.csv")[0]["mouth_scale"]) == pytest.approx(about["mouth_scale"])
    command("synth", "out.h5", "--audio", "again.wav", "-o", "again.h5")
    assert soundfile.info("again.wav").duration == pytest.approx(
        soundfile.info(files / "say.wav").duration, abs=1e-3
    )
    with h5py.File("out.h5") as before, h5py.File("again.h5") as after:
        np.testing.assert_allclose(after["formants"][:, :3], before["formants"], atol=0.5)


def test_synth_keeps_rows_and_columns_and_leaves_closed_shapes_empty(files):
    source = read_rows(REFERENCE_TABLES / "vtcalcs_formants.csv")[:12]
    source.append(source[-1] | {"lip_height": "-3"})
    write_csv("in.csv", list(source[0]), [row.values() for row in source])
    command("synth", "in.csv", "-o", "out.tsv")
    rows = read_rows("out.tsv")
    assert [row["name"] for row in rows] == [row["name"] for row in source]
    np.testing.assert_allclose(numbers(rows[:12], "F2"), numbers(rows[:12], "F2_input"), rtol=0.01)
    assert float(rows[0]["F4"]) > 3000 and [
        rows[-1][name] for name in ("F1", "B4", "min_area")
    ] == ["", "", "0"]
    command("synth", "in.csv", "--codebook", files / "small.h5", "-o", "fast.csv")
    error = np.abs(numbers(read_rows("fast.csv")[:12], "F2") / numbers(rows[:12], "F2") - 1)
    assert 1e-4 < np.median(error) < 0.05


def test_synth_takes_area_functions():
    write_csv("tube.csv", ["vowel", "length_cm", "area_cm2"], [("schwa", 17, 4)])
    command("synth", "--areas", "tube.csv", "-o", "out.csv")
    (row,) = read_rows("out.csv")
    assert row["vowel"] == "schwa" and float(row["F2"]) == pytest.approx(
        3 * 35_000 / 4 / 17.96, rel=0.015
    )


def test_a_walk_is_tuned_inverted_and_compared_with_its_truth():
    command("synth", "--walk", 300, "--step", 0.1, "--noise", 0.1, "--seed", 3, "-o", "walk.h5")
    options = ("walk.h5", "--speaker", "reference", "--k-grid", "0.01,1,100")
    tuning = report("tune-k", *options, "-o", "k.h5")
    assert (
        tuning["k"] == 1
        and tuning["k_grid"] == [0.01, 1, 100]
        and len(tuning["validation_error"]) == 3
    )
    assert tuning["training_error"] == sorted(tuning["training_error"], reverse=True)
    for k in ("k.h5", "auto"):
        command("invert", *options, "-k", k, "-o", "out.h5")
        assert report("info", "out.h5")["settings"]["k"] == 1
    with pytest.warns(vt.InputWarning, match="tuned with `order` 1"):
        command("invert", *options, "-k", "k.h5", "--order", 2, "-o", "other.h5")
    # Three formants leave much of a random walk unknown: r is about 0.5.
    channels = report("evaluate", "out.h5", "--reference", "walk.h5")["channels"]
    assert channels["dorsum_position"]["r"] > 0.35


def test_flags_win_over_a_config_file(tmp_path):
    (tmp_path / "c.toml").write_text("[build]\nrange = [0, 1]\ndegree = 1\nmax_cells = 3\n")
    command("build", "-c", "c.toml", "--degree", 2, "-o", "book.h5")
    score = report("evaluate", "book.h5", "--points", 500)
    assert (score["cells"], score["degree"], score["volume"], score["coverage"]) == (3, 2, 1, 1)
    assert (
        score["bytes"] == (tmp_path / "book.h5").stat().st_size and len(score["max_error_hz"]) == 3
    )


def test_a_config_takes_true_and_false_only_for_switches(tmp_path):
    (tmp_path / "c.toml").write_text("[synth]\nareas = false\nrandom = true\n")
    with pytest.raises(vt.InputError, match="random: 'True' is not a valid integer"):
        command("synth", "-c", "c.toml", "-o", "out.csv")
    (tmp_path / "c.toml").write_text("[export]\nareas = true\noutlines = false\n")
    command("synth", "--random", 1, "-o", "out.h5")
    command("export", "out.h5", "-c", "c.toml", "-o", "areas.csv")
    assert len(read_rows("areas.csv")) == 29


def test_a_config_gives_way_to_a_rival_flag(tmp_path):
    (tmp_path / "c.toml").write_text("[synth]\nwalk = 50\nstep = 0.2\n")
    command("synth", "-c", "c.toml", "--random", 3, "-o", "out.csv")
    assert len(read_rows("out.csv")) == 3


def test_labels_reach_every_export_on_the_recordings_clock(files):
    command("invert", files / "say.wav", "--tier", "word", "--labels", "^(you|Roy)", "-o", "out.h5")
    command("export", "out.h5", "--intervals", "-o", "words.csv")
    words = read_rows("words.csv")
    assert [row["label"] for row in words] == ["you", "Roy?"]
    time, start, end = numbers(words, "time", "interval_start", "interval_end").T
    np.testing.assert_allclose(time, (start + end) / 2, atol=0.006)
    assert time[1] > 1.5
    command("export", "out.h5", "--intervals", "--areas", "-o", "areas.csv")
    areas = numbers(read_rows("areas.csv"), "area_cm2").reshape(2, 29)
    np.testing.assert_allclose(areas.min(axis=1), numbers(words, "min_area")[:, 0], rtol=1e-5)
    command("export", "out.h5", "--intervals", "--outlines", "-o", "outlines.csv")
    assert [row["label"] for row in read_rows("outlines.csv")] == ["you"] * 58 + ["Roy?"] * 58


def test_labels_choose_the_rows_and_not_the_speaker(files):
    one_word = (files / "say.wav", "--tier", "word", "--labels", "you")
    command("invert", files / "say.wav", "--tier", "word", "-o", "all.csv")
    command("track", *one_word, "-o", "you.h5")
    command("invert", "you.h5", "-o", "you.csv")
    command("invert", *one_word, "--labels-are-speakers", "-o", "alone.csv")
    names = ("time", "F2_observed", "pharynx_scale")
    expected = numbers([row for row in read_rows("all.csv") if row["label"] == "you"], *names)
    np.testing.assert_allclose(numbers(read_rows("you.csv"), *names), expected, atol=0.01)
    assert numbers(read_rows("alone.csv"), "pharynx_scale")[0, 0] != expected[0, 2]


def test_timed_tokens_stay_tokens_in_a_table_and_impossible_ones_are_counted():
    write_csv(
        "v.csv", ["time", "F1", "F2"], [(1.2, 270, 2290), (3.5, 730, 1090), (7.1, 2400, 3600)]
    )
    with pytest.warns(vt.InputWarning, match="1 of its tokens"):
        command("invert", "v.csv", "--tokens", "-o", "out.csv")
    assert "rms_step" not in report("evaluate", "out.csv")


def test_tokens_keep_their_order_and_get_their_own_speakers():
    vowels = np.array([[270, 2290, 3010], [730, 1090, 2440], [300, 870, 2240], [530, 1840, 2480]])
    write_csv(
        "v.csv",
        ["Who", "F1", "F2", "F3"],
        [(who, *row * scale) for row in vowels for who, scale in (("man", 1), ("child", 1.35))],
    )
    command(
        "invert",
        "v.csv",
        "--tokens",
        "--group-by",
        "who",
        "--solutions",
        2,
        "--fix",
        "larynx_height=0.5",
        "-o",
        "out.csv",
    )
    rows = read_rows("out.csv")
    first = [row for row in rows if row["solution"] == "1"]
    assert [row["Who"] for row in first] == ["man", "child"] * 4 and len(rows) > 8
    assert {row["larynx_height"] for row in rows} == {"0.5"}
    man, child = numbers(first[:2], "length")[:, 0]
    assert man > 1.2 * child


def test_grouped_tracks_are_never_joined(files):
    rows = [list(row.values()) for row in read_rows(files / "path.csv")]
    first = [[*row, "a"] for row in rows[:40]]
    for name, later in (("one", rows[60:100]), ("two", rows[100:140])):
        write_csv(
            f"{name}.csv",
            ["time", "F1", "F2", "F3", "id"],
            first + [[a[0], *b[1:], "b"] for a, b in zip(first, later, strict=True)],
        )
        command(
            "invert",
            f"{name}.csv",
            "--group-by",
            "id",
            "--speaker",
            "reference",
            "-o",
            f"{name}.out.csv",
        )
    assert read_rows("one.out.csv")[:40] == read_rows("two.out.csv")[:40]


BAD_INPUTS = {
    "missing": ("invert gone.wav", "gone.wav: no such file"),
    "empty": ("invert empty.wav", "empty.wav: it is empty"),
    "cut": ("track cut.wav", "cut.wav: the recording is truncated"),
    "silent": ("invert silent.wav", "silent.wav: the recording is silent"),
    "noise": ("invert noise.wav", "noise.wav: it has no voiced speech"),
    "no such channel": ("track {0}/say.wav --channel 2", "say.wav: there is no channel 2"),
    "codebook as input": (
        "invert {0}/small.h5",
        "small.h5: a trajectory file is needed, and this is a codebook",
    ),
    "audio as codebook": (
        "invert {0}/path.csv --codebook {0}/say.wav",
        "say.wav: a codebook file is needed",
    ),
    "wrong method": (
        "invert {0}/path.csv --codebook {0}/small.h5 --method dp",
        "small.h5: --method dp needs",
    ),
    "wrong features": (
        "invert {0}/path.csv --features cepstrum",
        "path.csv: its features are 'formants'",
    ),
    "cut hdf5": ("export cut.h5", "cut.h5: the HDF5 file is truncated"),
    "out of range": ("synth wide.csv", "wide.csv: line 2: jaw is 4"),
    "bad config": ("build -c c.toml", "c.toml: build has no option 'degre'"),
}


@pytest.mark.parametrize("case", BAD_INPUTS)
def test_bad_input_is_named_and_leaves_no_output(files, tmp_path, rng, case):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "cut.wav").write_bytes((files / "say.wav").read_bytes()[:30_000])
    (tmp_path / "cut.h5").write_bytes((files / "small.h5").read_bytes()[:9000])
    (tmp_path / "c.toml").write_text("[build]\ndegre = 2\n")
    soundfile.write("silent.wav", np.zeros(16_000), 16_000)
    soundfile.write("noise.wav", rng.normal(0, 0.1, 16_000), 16_000)
    write_csv(
        "wide.csv",
        list(read_rows(REFERENCE_TABLES / "vtcalcs_merged_peaks.csv")[0])[:7],
        [[4, 0, 0, 0, 0, 0, 0]],
    )
    line, cause = BAD_INPUTS[case]
    before = set(tmp_path.iterdir())
    output = "out.h5" if line.startswith("build") else "out.csv"
    with pytest.raises(vt.InputError) as caught:
        command(*line.format(files).split(), "-o", output)
    assert cause in with_flags(str(caught.value))
    assert set(tmp_path.iterdir()) == before


def test_the_installed_command_says_it_in_one_line_with_flags(files):
    arguments = ("invert", files / "path.csv", "--codebook", files / "small.h5", "--method", "dp")
    said = run(*arguments, "-o", "out.csv", expect=1).stderr
    assert b"small.h5: --method dp needs" in said and said.count(b"\n") == 1


@pytest.mark.parametrize(
    "line",
    [
        "invert",
        "synth",
        "build --range 2 1",
        "build --degree 40",
        "invert x -k 0",
        "invert x -k nan",
        "invert x --fix nose=1",
        "invert x --solutions 2",
        pytest.param(f"synth --random {10**400}", id="beyond any float"),
        "invert x --shard 2/2",
        "track x --labels (",
        "invert x y -o out.h5",
    ],
)
def test_bad_usage_exits_with_2(line):
    assert "Error:" in command(*line.split(), expect=2).stderr


@pytest.mark.parametrize("options", [{"labels": ["a", "i"]}, {"tier": b"phones"}, {"output": True}])
def test_only_text_is_taken_for_text(files, options):
    with pytest.raises(vt.InputError, match="must be text"):
        vt.track(files / "say.wav", **options)


def test_hdf5_never_goes_to_a_terminal():
    ours, theirs = pty.openpty()
    done = subprocess.run(
        [COMMAND, "synth", "--random", "1"], stdout=theirs, stderr=subprocess.PIPE
    )
    os.close(ours), os.close(theirs)
    assert done.returncode == 2 and b"terminal" in done.stderr


def test_help_and_info_load_neither_numba_nor_praat(files):
    for arguments in (["--help"], ["invert", "--help"], ["info", files / "small.h5"]):
        imports = run(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert b"click" in imports and b"numba" not in imports and b"parselmouth" not in imports
        assert (b"codebook_core.settings" in imports) == (arguments != ["--help"])


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_has_an_example(name):
    assert f" vtcodebook {name} " in command(name, "--help").stdout.partition("Example:")[2]


@pytest.mark.parametrize(
    "entry", ["folds = 1", "pitch_floor = 5", "encoding = 'x'", "trust_periodicity = [0.9, 0.1]"]
)
def test_an_impossible_value_is_blamed_on_the_config_only_if_it_came_from_there(tmp_path, entry):
    (tmp_path / "c.toml").write_text(f"[invert]\n{entry}\n")
    with pytest.raises(vt.InputError, match=rf"^c\.toml: {entry.split()[0]} must"):
        command("invert", "a.wav", "-c", "c.toml")
    (tmp_path / "c.toml").write_text("[invert]\nfolds = 3\n")
    typed = command("invert", "a.wav", "-c", "c.toml", "--folds", 1, expect=2)
    assert "--folds must" in typed.output and "c.toml" not in typed.output
