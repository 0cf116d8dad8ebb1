"""Arrays and an even frame rate, for machine learning."""

import io
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas
import pytest

import codebook_core as vt
from codebook_core.errors import InputError, OptionError
from codebook_core.provenance import Provenance
from codebook_core.results import Movement
from codebook_core.speech.intervals import TEXT
from codebook_core.trajectory import FIELDS, Metadata, RecordingFile, Trajectory
from tests.helpers import run

pytestmark = pytest.mark.filterwarnings("error")
TIME = 0.025 + np.arange(300) / 100
MOUTH = [
    "velum",
    *(x for name in ("shapes", "flesh_points", "gaps", "places") for x in FIELDS[name].columns),
]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def moving(time, lips, duration=None, text=(), **more):
    gaps = np.column_stack([lips, np.full((len(time), 2), 9.0)])
    fields = {"time": time, "shapes": np.zeros((len(time), 7)), "gaps": gaps} | more
    text = {name: np.array(x, TEXT) for name, x in dict(text).items()}
    about = Metadata(RecordingFile("a.wav" if duration else "", duration_s=duration))
    return Movement.of(Trajectory(fields, text, Provenance(settings={"k": 4}), metadata=about))


def results(*names, time=TIME):
    for name in names:
        moving(time, 5 + np.sin(time), text={"label": [name] * len(time)}).save(f"in/{name}.h5")


def load(file, form):
    if form == "npz":
        with np.load(file) as arrays:
            return pandas.DataFrame(dict(arrays))
    if form == "parquet":
        return pandas.read_parquet(file)
    return pandas.read_csv(file, sep="\t" if form == "tsv" else ",")


@pytest.mark.parametrize("rate", [50, 49.95, 25, 200])
def test_slow_movement_keeps_its_amplitude_and_phase_and_a_fast_wiggle_does_not_alias(rate):
    wiggle = np.sin(2 * np.pi * 40 * TIME) * (rate < 80)
    lips = 5 + np.sin(2 * np.pi * 5 * TIME) + wiggle
    table = vt.export(moving(TIME, lips, 3.1), frame_rate=rate, velocities=True)
    assert table["time"].tolist() == [n / rate for n in range(int(3.1 * rate) + 1)]
    inner = table[table["time"].between(0.5, 2.5)]
    phase = 2 * np.pi * 5 * inner["time"]
    assert np.abs(inner["lip_aperture"] - 5 - np.sin(phase)).max() < 0.02
    assert np.abs(inner["lip_aperture_velocity"] / (10 * np.pi) - np.cos(phase)).max() < 0.04


def convolved(centres, layers):
    """The centres of the frames that are left after each (kernel, stride, padding) in turn."""
    for kernel, stride, padding in layers:
        padded = np.pad(centres, padding, "reflect", reflect_type="odd")
        centres = np.lib.stride_tricks.sliding_window_view(padded, kernel)[::stride].mean(axis=1)
    return centres


@pytest.mark.parametrize("samples", [400, 47_999, 48_000, 48_079, 48_080, 48_199, 48_200])
def test_rows_lie_at_the_centres_of_the_frames_of_wav2vec2_hubert_and_wavlm(samples):
    layers = [(10, 5, 0), *[(3, 2, 0)] * 4, *[(2, 2, 0)] * 2]
    centres = convolved((np.arange(samples) + 0.5) / 16_000, layers)
    assert len(centres) == (samples - 400) // 320 + 1
    table = vt.export(moving(TIME, 10 * TIME, samples / 16_000), frame_rate=50, frame_offset=0.0125)
    assert len(table) - len(centres) == (not 80 <= samples % 320 < 200)
    assert np.allclose(table["time"][: len(centres)], centres, rtol=0, atol=1e-9)
    assert np.allclose(table["lip_aperture"][: len(centres)], 10 * centres.clip(TIME[0]), atol=0.01)


@pytest.mark.parametrize("samples", [47_999, 48_000, 48_319, 480_000])
def test_rows_from_0_lie_at_the_centres_of_whispers_frames(samples):
    spectra = convolved((np.arange(480_000) + 0.5) / 16_000, [(400, 160, 200)])[:-1]
    centres = convolved(spectra, [(3, 1, 1), (3, 2, 1)])
    table = vt.export(moving(TIME, TIME, samples / 16_000), frame_rate=50)
    assert (len(centres), len(table)) == (1500, samples // 320 + 1)
    assert np.allclose(table["time"][:1500], centres[: len(table)], rtol=0, atol=1e-9)


def test_an_offset_needs_a_rate_and_leaves_the_shortest_track_a_row():
    moving(TIME[:2], np.ones(2)).save("a.h5")
    written = run("export", "a.h5", "--frame-rate", 50, "--frame-offset", 0.5).stdout
    assert load(io.BytesIO(written), "csv")[["time", "weight"]].values.tolist() == [[0.5, 0]]
    with pytest.raises(OptionError, match="needs `frame_rate`"):
        vt.export("a.h5", frame_offset=0.0125)


def test_values_stay_in_range_and_missing_ones_are_not_smeared():
    shut = (TIME > 1) & (TIME < 1.2)
    more = {
        "velum": shut * 1.0,
        "pitch": np.where(shut, 0, 100.0),
        "formants": np.where(shut[:, None], np.nan, [500, 1500, 2500]),
        "match": np.where(shut, 0.2, 0.9),
    }
    table = vt.export(moving(TIME, 10.0 * ~shut, **more), frame_rate=50)[2:]
    assert table["lip_aperture"].min() == 0 and table["velum"].between(0, 1).all()
    inside = table["time"].between(1, 1.19)
    assert (table["F1"].isna() == inside).all() and set(table["F1"].dropna()) == {500}
    assert (table["pitch"] == np.where(inside, 0, 100)).all()
    assert (table["match"] == np.where(inside, 0.2, 0.9)).all()


def test_a_pause_is_a_straight_line_and_the_edges_are_held_with_weight_0():
    time = TIME[(TIME < 1) | (TIME > 2)]
    text = {"label": ["a"] * len(time), "who": ["ann"] * len(time)}
    table = vt.export(moving(time, time, 4, text), frame_rate=50, velocities=True)
    held = table["time"].clip(time[0], time[-1])
    assert np.allclose(table["lip_aperture"], held, atol=1e-3)
    assert np.allclose(table["lip_aperture_velocity"], held == table["time"], atol=0.02)
    has_frame = table["time"].between(0.02, 1) | table["time"].between(2, 3.02)
    assert (table["weight"] == has_frame).all() and ((table["label"] == "a") == has_frame).all()
    assert set(table["who"]) == {"ann"}


def test_a_sensors_dropout_is_bridged_with_weight_0():
    lips = np.where((TIME > 1) & (TIME < 2), np.nan, 3)
    table = vt.export(moving(TIME, lips), frame_rate=50)
    assert set(table["lip_aperture"]) == {3} and not table["weight"][50:100].any()


@pytest.mark.parametrize("frames", [0, 1, 2, 5])
def test_the_shortest_tracks_fill_the_grid(frames):
    short = moving(TIME[:frames], np.ones(frames), 1, {"label": ["a"] * frames})
    table = vt.export(short, frame_rate=50, velocities=True)
    assert len(table) == 51 and np.isfinite(table.select_dtypes("number")).all(axis=None)


def test_each_track_of_a_table_gets_its_own_grid():
    table = vt.export(moving(np.tile(TIME[:10], 2), np.repeat([1, 2], 10)), frame_rate=50)
    assert table["lip_aperture"].tolist() == [1] * 6 + [2] * 6


@pytest.mark.parametrize("form", ["npz", "parquet"])
def test_chosen_vowels_of_a_recording_give_every_row_and_the_columns_of_the_csv(
    codebook, files, form
):
    chosen = {"textgrid": files / "say.TextGrid", "labels": "[aɑiu]", "ear": "none"}
    result = vt.invert(files / "say.wav", output="say.h5", **chosen).value
    options = {"frame_rate": 50, "velocities": True, "common_head": True}
    for ending in ("csv", form):
        vt.export("say.h5", output=f"out.{ending}", **options)
    csv, table = load("out.csv", "csv"), load(f"out.{form}", form)
    pandas.testing.assert_frame_equal(
        table, csv.fillna({"label": ""}), check_dtype=False, atol=1e-6
    )
    assert len(table) == int(result.metadata.recording.duration_s * 50) + 1
    assert np.isfinite(table[[*MOUTH, "tongue_tip_speed"]]).all(axis=None)
    intervals = result.metadata.intervals
    owner = intervals.index_of(table["time"].to_numpy())
    assert table["label"].tolist() == [[*intervals.label, ""][n] for n in owner]
    assert table["weight"][owner >= 0].any() and not table["weight"][owner < 0].any()


def test_what_has_no_grid_is_refused():
    for start in (40_000, 1.7e9):
        with pytest.raises(InputError, match="too many rows"):
            vt.export(moving(TIME + start, TIME), frame_rate=50)
    with pytest.raises(InputError, match="separate vowels"):
        vt.export(moving(TIME, TIME, token_row=np.arange(300)), frame_rate=50)
    with pytest.raises(OptionError, match="is for tables"):
        vt.export(moving(TIME, TIME), frame_rate=50, output="a.mat")


@pytest.mark.parametrize("form", ["csv", "tsv", "npz", "parquet"])
def test_a_folder_gives_one_table_or_a_file_for_each_recording(form):
    results("a", "bob/ə.long")
    vt.export("in", frame_rate=50, output=f"all.{form}")
    for _ in range(2):  # its own files are not taken for inputs, and may be replaced
        vt.export("in", frame_rate=50, format=form, output="in/out/")
    paths = sorted(Path("in/out").rglob("*.*"))
    assert paths == [Path(f"in/out/{name}.{form}") for name in ("a", "bob/ə.long")]
    whole = load(f"all.{form}", form)
    assert pandas.concat([load(x, form) for x in paths], ignore_index=True).equals(whole)
    assert whole["label"].iloc[-1] == whole["file"].iloc[-1] == "bob/ə.long"
    piped = run("export", "in", "--frame-rate", 50, "--format", form).stdout
    assert load(io.BytesIO(piped), form).equals(whole)


@pytest.mark.parametrize("output", ["out/", "out.npz", "out.parquet"])
def test_a_bad_file_leaves_no_output(output):
    results("a")
    Path("in/b.h5").write_bytes(Path("in/a.h5").read_bytes()[:900])
    with pytest.raises(InputError):
        vt.export("in", output=output)
    assert list(Path().iterdir()) == [Path("in")]


def test_no_input_and_no_other_table_is_replaced():
    vt.synth(walk=5, output="in/a.csv")
    with pytest.raises(InputError, match="overwrite an input"):
        vt.export("in", output="in")
    results("a")
    before = Path("in/a.csv").read_bytes()
    with pytest.warns(vt.InputWarning, match="kept as"):
        vt.export("in", glob="*.h5", output="in")
    assert Path("in/a.csv.kept").read_bytes() == before


def test_a_missing_pyarrow_is_named_before_any_file_is_read(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    Path("bad.h5").write_text("nothing")
    with pytest.raises(InputError, match=r"\.\[parquet\]"):
        vt.export("bad.h5", output="a.parquet")


@pytest.mark.parametrize("output", ["out/", "out.npz", "out.parquet"])
def test_memory_does_not_grow_with_the_corpus(output):
    peaks = []
    for count in (3, 3, 12):  # the first run loads the libraries
        results(*map(str, range(10, 10 + count)), time=np.arange(5000) / 100)
        tracemalloc.start()
        vt.export("in", format="npz", output=output)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]
