"""Many random shapes are written a part at a time, and come out as if they had been held."""

import pickle

import numpy as np
import pytest

import codebook_core as vt
from codebook_core.files.seals import has_valid_checksum
from codebook_core.pipeline import synth


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(synth, "PART", 256)


@pytest.mark.parametrize("count", [257, 512, 700])
@pytest.mark.parametrize("features", ["formants", "cepstrum"])
def test_the_file_and_the_result_equal_the_whole(tmp_path, count, features):
    whole = vt.synth(random=count, features=features, seed=3)
    result = vt.synth(random=count, features=features, seed=3, output=tmp_path / "parts.h5")
    assert has_valid_checksum(tmp_path / "parts.h5")
    for other in (vt.read(tmp_path / "parts.h5"), pickle.loads(pickle.dumps(result)), result):
        assert other.provenance.settings == whole.provenance.settings
        assert other.fields.keys() == whole.fields.keys()
        for name, values in whole.fields.items():
            np.testing.assert_allclose(other[name], values, rtol=1e-6, atol=1e-6, strict=True)


def test_a_table_is_the_same_text(tmp_path):
    vt.synth(random=700).save(tmp_path / "whole.csv")
    vt.synth(random=700, output=tmp_path / "parts.csv")
    assert (tmp_path / "parts.csv").read_text() == (tmp_path / "whole.csv").read_text()


def test_the_whole_is_worked_out_only_when_it_is_used(tmp_path, monkeypatch):
    asked, synthesise = [], synth.synthesise
    monkeypatch.setattr(
        synth, "synthesise", lambda x, **more: asked.append(len(x)) or synthesise(x, **more)
    )
    result = vt.synth(random=700, output=tmp_path / "out.h5")
    assert asked == [256, 256, 188]
    assert len(result.F1) == len(result.F2) == 700 and asked[3:] == [700]
