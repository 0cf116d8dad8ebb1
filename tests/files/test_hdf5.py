import shutil
from itertools import product

import h5py
import numpy as np
import pytest

import codebook_core as vt
from codebook_core.errors import InputError
from codebook_core.files.codebooks import read_codebook, to_codebook, write_codebook
from codebook_core.files.fitted import to_tuning
from codebook_core.files.hdf5 import read_hdf5
from codebook_core.files.sources import open_source
from codebook_core.files.trajectories import to_trajectory
from codebook_core.pipeline.info import describe
from codebook_core.speakers import to_profiles
from tests.helpers import ROOT

RELEASED = ROOT / "tests" / "released" / "format1"
NAMES = (
    "polynomial",
    "points",
    "networks",
    "track",
    "cepstrum_track",
    "trajectory",
    "synth",
    "tuning",
    "speaker",
)


def contents(path):
    with open_source(path) as source:
        describe(source)
        return read_hdf5(source)


@pytest.mark.parametrize(
    "version, name",
    [
        *product((1, 2, 3, 4), NAMES),
        *product((2, 3, 4), ("ear", "own_model")),
        *product((3, 4), ["aligned_text"]),
        *product([4], ["stream", "stream_speaker", "carried_numbers"]),
    ],
)
def test_released_files_open_whole_and_plain_h5py_finds_their_units(version, name):
    sample = RELEASED.with_name(f"format{version}") / f"{name}.h5"
    read = contents(sample)
    with h5py.File(sample) as file:
        assert file.attrs["format_version"] == version and file.attrs["kind"] == read.kind
        paths = []
        file.visit(paths.append)
        datasets = {path: file[path] for path in paths if isinstance(file[path], h5py.Dataset)}
        assert datasets.keys() == read.arrays.keys()
        for path, dataset in datasets.items():
            assert dataset.attrs["units"]
            stored = dataset.asstr()[()] if dataset.dtype == object else dataset[()]
            np.testing.assert_equal(read.arrays[path].tolist(), stored.tolist())
    if read.kind == "trajectory":
        trajectory = to_trajectory(read)
        parts = trajectory.fields, trajectory.text, trajectory.context
        assert sum(map(len, parts)) == len(datasets)


@pytest.mark.parametrize("version", ["format1", "format2", "format3", "format4"])
@pytest.mark.parametrize("name", ["polynomial", "points", "networks"])
def test_released_codebooks_still_know_the_neutral_vowel(version, name, tmp_path):
    codebook = to_codebook(contents(RELEASED.with_name(version) / f"{name}.h5"))
    np.testing.assert_allclose(
        codebook.predict(np.zeros((1, 7)))[0], [454, 1729, 2500], rtol=0.05
    )  # VTCalcs's
    write_codebook(tmp_path / "again.h5", codebook)
    with open_source(tmp_path / "again.h5") as source:
        np.testing.assert_array_equal(
            read_codebook(source).predict(np.zeros((1, 7))), codebook.predict(np.zeros((1, 7)))
        )


def test_released_results_keep_their_meaning():
    trajectory, tuning, speaker = (
        contents(RELEASED / f"{name}.h5") for name in ("trajectory", "tuning", "speaker")
    )
    (voice,) = to_profiles(speaker).values()
    assert to_trajectory(trajectory).fields["speaker"][0].tolist() == [
        voice.speaker.pharynx,
        voice.speaker.mouth,
    ]
    assert to_trajectory(trajectory).text["label"][0] == "eɪ"
    assert to_tuning(tuning).k == tuning.attributes["k"]


@pytest.mark.parametrize("version", ["format2", "format3", "format4"])
def test_later_results_keep_their_meaning(version):
    mop, speaker, ear, arm = (
        vt.read(RELEASED.with_name(version) / f"{name}.h5")
        for name in ("trajectory", "speaker", "ear", "own_model")
    )
    assert mop.lip_aperture[mop.label == "m"].min() == 0 and mop.velum[mop.label == "m"].max() == 1
    np.testing.assert_allclose(vt.synth(mop).gaps, mop.gaps, atol=0.01)
    assert next(iter(speaker.value.values())).calibration.margins.shape == (2, 12)
    assert ear["outputs"][:2].tolist() == [4, 4]
    np.testing.assert_allclose(arm.predict(np.ones((1, 2)))[0, 0], np.cos([1, 2]).sum(), atol=0.01)


def test_what_format_4_added_keeps_its_meaning():
    stream, speaker, vowels, tuning = (
        vt.read(RELEASED.with_name("format4") / f"{name}.h5")
        for name in ("stream", "stream_speaker", "carried_numbers", "tuning")
    )
    assert stream.lip_aperture[stream.heard == "m"].min() < 0.5
    assert any(speaker.value["stream"].offset) and vowels.age.tolist() == [7, 9.5]
    assert tuning.k <= tuning.k_minimum and (tuning.validation_se > 0).all()


def replace_dataset(file, name, **options):
    del file[name]
    file.create_dataset(name, **options)


def set_first(name, value):
    return lambda file: file[name].__setitem__(0, value)


AUGMENTATIONS = {
    "newer": ("trajectory", lambda f: f.attrs.modify("format_version", 9), "format version is 9"),
    "foreign": ("trajectory", lambda f: f.attrs.clear(), "not vtcodebook's"),
    "huge": (
        "trajectory",
        lambda f: replace_dataset(f, "shapes", shape=(10**11, 7), dtype="f8", chunks=(10, 7)),
        "'shapes' declares",
    ),
    "external": (
        "trajectory",
        lambda f: replace_dataset(f, "time", shape=(9,), dtype="f8", external=[("other", 0, 72)]),
        "another file",
    ),
    "short": (
        "trajectory",
        lambda f: replace_dataset(f, "weight", data=np.ones(2)),
        "'weight' has shape",
    ),
    "narrow": (
        "trajectory",
        lambda f: replace_dataset(f, "shapes", data=f["shapes"][:, :5]),
        "5 columns",
    ),
    "out of range": ("trajectory", set_first("shapes", 9), "'shapes' has values"),
    "record": ("trajectory", lambda f: f.attrs.modify("settings", "[]"), "malformed"),
    "looping tree": ("polynomial", set_first("tree/child", 0), "tree"),
    "stray cell": ("polynomial", set_first("tree/cell", 999), "tree"),
    "stray axis": ("polynomial", set_first("tree/axis", 7), "tree"),
    "degree": ("polynomial", lambda f: f.attrs.modify("degree", 4), "has shape"),
    "missing": ("networks", lambda f: f.__delitem__("networks/1/biases_0"), "no dataset"),
    "not finite": ("points", set_first("values", np.nan), "not finite"),
    "giant": ("speaker", set_first("mouth_scale", 50), "impossible"),
    "negative": ("tuning", set_first("k_grid", -1), "curves"),
}


@pytest.mark.parametrize("fault", AUGMENTATIONS)
def test_faulty_files_are_refused_by_name(tmp_path, fault):
    name, spoil, cause = AUGMENTATIONS[fault]
    path = shutil.copy(RELEASED / f"{name}.h5", tmp_path / "bad.h5")
    with h5py.File(path, "r+") as file:
        spoil(file)
    with pytest.raises(InputError, match=f"bad.h5: .*{cause}"):
        contents(path)


def test_a_damaged_heap_of_strings_is_refused_and_does_not_hang(tmp_path):
    content = bytearray((RELEASED / "trajectory.h5").read_bytes())
    first_string = content.index(b"GCOL") + 16
    content[first_string : first_string + 16] = bytes(16)
    (tmp_path / "bad.h5").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        contents(tmp_path / "bad.h5")


def test_a_flipped_bit_in_the_data_is_noticed(tmp_path):
    with h5py.File(RELEASED / "polynomial.h5") as file:
        place = file["cells/coefficients"].id.get_chunk_info(0).byte_offset
    content = bytearray((RELEASED / "polynomial.h5").read_bytes())
    content[place + 8] ^= 1
    (tmp_path / "bad.h5").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        contents(tmp_path / "bad.h5")
