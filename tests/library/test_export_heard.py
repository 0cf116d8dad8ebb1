"""The phones that the ear heard, as a tier and in tables."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from parselmouth.praat import call
from scipy.io import loadmat

import codebook_core as vt
from codebook_core.exports import rows
from codebook_core.files.sources import open_source
from codebook_core.files.textgrids import read_tiers
from codebook_core.files.trajectories import context_to_settings
from codebook_core.pipeline import export
from codebook_core.results import Movement
from codebook_core.speech.intervals import TEXT
from codebook_core.trajectory import FIELDS, Trajectory
from tests.helpers import write_textgrid

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
TIME = np.r_[10:40, 60:80] / 100
HEARD = np.repeat(["b", "", "ɑ̃", "ɑ̃", "t"], 10)  # one vowel on both sides of the gap in time
SPANS = [(0.095, 0.195, "b"), (0.295, 0.395, "ɑ̃"), (0.595, 0.695, "ɑ̃"), (0.695, 0.795, "t")]
GAPS = list(FIELDS["gaps"].columns)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def result(heard=HEARD, **text):
    fields = {
        "time": TIME,
        "shapes": np.zeros((50, 7)),
        "gaps": np.full((50, 3), 9.0),
        "ear_phones": np.zeros((50, len(FIELDS["ear_phones"].columns)), np.float16),
    }
    text = {name: np.array(x, TEXT) for name, x in ({"heard": heard} | text).items()}
    return Movement.of(Trajectory(fields, text))


def tiers(movement, **options):
    vt.export(movement, output="out.TextGrid", **options)
    with open_source("out.TextGrid") as source:
        return {tier.name: tier.intervals for tier in read_tiers(source)}


@pytest.mark.parametrize("saved", ["a.h5", "a.csv"])
def test_the_tier_has_each_run_and_breaks_at_a_gap(saved):
    result().save(saved)
    found = tiers(saved)
    assert list(found) == [*GAPS, "heard"]
    assert [x for x in found["heard"] if x[2]] == SPANS
    assert [x[:2] for x in found["heard"] if not x[2]] == [
        (0, 0.095),
        (0.195, 0.295),
        (0.395, 0.595),
    ]
    assert list(tiers(result([""] * 50))) == GAPS


def test_the_tier_comes_last_and_keeps_to_the_chosen_intervals():
    found = tiers(result(label=np.repeat(["x", "y"], [25, 25])), labels="x")
    assert list(found) == ["label", *GAPS, "heard"]
    assert [x for x in found["heard"] if x[2]] == [SPANS[0], (0.295, 0.345, "ɑ̃")]


def test_a_collection_and_mview_have_it_too():
    for name in ("a.Collection", "a.mat"):
        vt.export(result(), output=name, no_recording=True)
    grid = call("Read from file", str(Path("a.Collection").absolute()))[1]
    assert call(grid, "Get tier name", 4) == "heard"
    assert call(grid, "Get label of interval", 4, 4) == "ɑ̃"
    audio = loadmat("a.mat", simplify_cells=True)["a"][0]
    assert [(*x["OFFS"], x["LABEL"]) for x in audio["HEARD"]] == SPANS
    assert not len(audio["PHONES"])


def test_at_an_even_rate_even_one_phone_throughout_stays_with_its_frames():
    table = vt.export(result(["a"] * 50), frame_rate=50)
    assert table["heard"].tolist() == np.repeat(["", "a", "", "a"], [5, 15, 10, 10]).tolist()


def test_heard_phones_make_no_intervals_but_are_given_at_each_point():
    with pytest.raises(vt.InputError, match="it has no labels"):
        vt.export(result(), intervals=True)
    phones = [(0.1, 0.4, "x"), (0.4, 0.651, ""), (0.651, 0.654, "y"), (0.654, 0.8, "")]
    write_textgrid("a.TextGrid", phones=phones)  # y holds no frame, so nothing was heard in it
    table = vt.export(result(), textgrid="a.TextGrid", intervals=True, points=3)
    assert table["heard"].tolist() == ["b", "", "ɑ̃", "", "", ""]


def test_the_phones_posteriors_go_into_no_table_and_no_record(monkeypatch):
    track, seen = result().value, []
    stored = context_to_settings(replace(track, context=track.fields))
    assert list(stored["context"]) == ["time", "shapes", "gaps"]
    monkeypatch.setattr(export, "rows_of", lambda *x: seen.extend(x[0].fields) or rows.rows_of(*x))
    vt.export(result(), frame_rate=50)
    assert seen == ["time", "shapes", "gaps"]


def test_synth_carries_what_was_heard():
    assert vt.synth(result())["heard"].tolist() == HEARD.tolist()
