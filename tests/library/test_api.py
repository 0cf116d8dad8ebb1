"""The public functions' signatures, docstrings and types, and how their results behave."""

import doctest
import inspect
import json
import re
import subprocess
import sys
import tempfile
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import codebook_core as vt
from tests import api_reference, stub
from tests.helpers import BIN, ROOT, resonator_vowel, run, shell

FUNCTIONS = [name for name in vt.__all__ if name.islower() and name != "watching"]
VOWELS = [[270, 2290, 3010], [730, 1090, 2440]]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch, codebook):
    monkeypatch.chdir(tmp_path)


def test_the_stub_is_what_the_functions_say():
    assert stub.PATH.read_text("utf-8") == stub.render(), "run make stub"


def test_the_reference_page_is_what_the_docstrings_say():
    assert api_reference.PATH.read_text("utf-8") == api_reference.render(), "run make stub"


def test_every_name_in_the_guide_has_its_parameters_and_returns():
    names = api_reference.with_methods(chain(*api_reference.groups().values()))
    guide = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert {*re.findall(r"\bvt\.\w+", guide), "vt.Stream.push", "tract.sound.speak"} <= {*names}
    assert {name: lacks for name in names if (lacks := api_reference.omissions(name))} == {}


def test_a_docstring_that_lacks_them_is_noticed():
    assert api_reference.omissions("exports.tracks.nearest") == ["rising", "times", "Returns"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_argument_is_documented_and_the_example_runs(name):
    function = getattr(vt, name)
    named = inspect.signature(function).parameters.keys() - {"constants"}
    assert named == stub.documented_types(function).keys()
    (example,) = doctest.DocTestFinder().find(function, name, False, {"vt": vt, "np": np})
    assert example.examples and doctest.DocTestRunner().run(example).failed == 0


def test_a_type_checker_passes_right_calls_and_rejects_wrong_ones():
    right = [
        "vt.invert('a.wav', k=2, ear='none', quietest_trusted=-20).tongue_tip_y.mean()",
        "vt.invert(vt.track(vt.example()), k=vt.tune_k('a.wav'), fix={'jaw': 0.5}).save('a.h5')",
        "vt.invert([[270, 2290, 3010]], tokens=True).to_dataframe()",
        "vt.invert(['a.wav', 'b.wav'], pool='all').results",
    ]
    wrong = [
        "vt.invrt('a.wav')",
        "vt.invert('a.wav', k=[1])",
        "vt.invert('a.wav', kk=1)",
        "vt.invert('a.wav', method='best')",
        "vt.invert('a.wav').nonsense",
    ]
    script = Path("calls.py").absolute()
    script.write_text("\n".join(["import codebook_core as vt", *right, *wrong]))
    printed = subprocess.run([BIN / "mypy", script], cwd=ROOT, capture_output=True, text=True)
    refused = {int(x) for x in re.findall(r"calls.py:(\d+): error", printed.stdout)}
    assert refused == set(range(len(right) + 2, len(right) + len(wrong) + 2)), printed.stdout


def test_a_result_lists_its_columns_datasets_and_settings():
    movement = vt.invert(VOWELS, tokens=True)
    names = {"jaw", "F1", "tongue_tip_y", "shapes", "flesh_points", "k", "converged", "save"}
    assert names <= set(dir(movement))
    assert all(hasattr(movement, name) for name in dir(movement))
    assert repr(movement).startswith("<Movement: 2 rows, with token_row, shapes")


def test_results_are_equal_if_their_values_are(small_codebook, files):
    movement = vt.invert(VOWELS, tokens=True, output="a.h5")
    assert movement == vt.read("a.h5") and movement != vt.invert(VOWELS[::-1], tokens=True)
    assert vt.evaluate(movement) == vt.evaluate("a.h5") != movement != 3
    assert vt.read(files / "small.h5") == vt.read(files / "small.h5") != vt.build(points=16)


def test_one_input_in_memory_uses_no_file_and_no_corpus(monkeypatch):
    inputs = [
        (resonator_vowel((700, 1200, 2500, 3500, 4500)), 16_000),
        pd.DataFrame({"time": [0, 0.01, 0.02], "F1": 500, "F2": 1500}),
        vt.synth(walk=20),
    ]
    for one in inputs:
        vt.invert(one, ear="none")  # which compiles and caches
    monkeypatch.setattr(tempfile, "tempdir", "no/such/folder")
    files = set()
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
    try:
        assert all(len(vt.invert(one, ear="none")) for one in inputs)
    finally:
        sys.setprofile(None)
    assert {x.name for x in files if x.parent.name == "corpus"} <= {"options.py"}


def test_an_error_in_one_input_keeps_its_traceback():
    with pytest.raises(vt.InputError) as caught:
        vt.invert({"F1": [500], "F2": [1500]})
    assert "invert_one" in [entry.name for entry in caught.traceback]


def test_the_curves_that_tune_k_prints_can_be_piped_on(files):
    tune = f"vtcodebook tune-k {files / 'path.csv'} --k-grid 0.01,10 --folds 2"
    invert = f"vtcodebook invert {files / 'path.csv'} -k - -o a.h5"
    script = f"{tune} | vtcodebook info - --json; {tune} | {invert}"
    assert json.loads(shell(script, check=True).stdout)["k"] == vt.read("a.h5").k == 10


def test_inverts_help_has_each_flag_under_a_heading():
    sections = run("invert", "--help").stdout.decode().split("\n\n")
    assert sections[-1].startswith("Options:") and sections[-1].count("\n  -") == 3
    assert "INPUT" not in sections[-1]  # which is an argument, and no option
    assert any(x.startswith("Labels:") and "--phones" in x for x in sections)


def test_a_result_as_input_is_copied_protected_and_resumed():
    walk = vt.synth(walk=20, output="walk.h5")
    vt.synth(walk).shapes[:] += 1
    assert walk == vt.read("walk.h5")
    for name in ("save_speaker", "summary"):
        Path("walk.csv").unlink(missing_ok=True)
        walk.save("walk.csv")
        with pytest.raises(vt.InputError, match="overwrite an input"):
            vt.invert(vt.read("walk.csv"), **{name: "walk.csv"})
    assert [vt.invert(walk, output="out/").status[0] for _ in "ab"] == ["done", "skipped"]
    with pytest.raises(vt.InputError, match="two outputs"):
        vt.invert("walk.h5", output="more/", save_speaker="more/walk.h5")


@pytest.mark.parametrize("name", ["k", "speaker", "ear"])
def test_a_table_where_a_file_belongs_is_refused(name):
    with pytest.raises(vt.InputError):
        vt.invert(vt.synth(walk=20), **{name: pd.DataFrame({"a": [1, 2]})})


def test_python_reads_standard_input(files):
    script = (
        f"python -c 'import codebook_core as vt; print(len(vt.invert(\"-\")))' < {files}/path.csv"
    )
    assert shell(script, check=True).stdout == b"151\n"
