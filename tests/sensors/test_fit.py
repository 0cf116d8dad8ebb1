import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import loadmat

import codebook_core as vt
from codebook_core.figures.inputs import sensors_in_head
from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.geometry import shapes_to_outline
from codebook_core.tract.speaker import Speaker
from codebook_core.tract.vowels import VOWELS
from tests.sensors.mouths import table, turned, write_mview, write_table

SPEAKER, GLUED, PITCH, ORIGIN = Speaker(0.92, 0.92), np.array([28.0, 11, -4]), -20, (30, -50)


def measured(points):
    return turned(points, PITCH) + ORIGIN


@pytest.fixture(scope="module")
def spoken():
    """Known shapes through vowels, and the sensors that a tilted speaker would show for them."""
    corners = np.array([VOWELS[x] for x in ("iy", "aa", "uw", "eh", "oh", "ey", "ah", "iw")])
    time = np.arange(141) / 100
    shapes = np.column_stack([np.interp(time, 0.2 * np.arange(8), x) for x in corners.T])
    return time, shapes, measured(shapes_to_flesh_points(shapes, SPEAKER, GLUED))


@pytest.fixture(scope="module")
def fitted(spoken):
    return vt.fit(table(spoken[0], spoken[2]))


def test_fit_finds_the_head_and_the_shapes(spoken, fitted):
    _, shapes, points = spoken
    assert abs(fitted["placement"]["pitch_degrees"] - PITCH) < 5
    apart = fitted["placement"]["mouth"] * np.diff(fitted["placement"]["glued"])
    assert_allclose(apart, SPEAKER.mouth * np.diff(GLUED), atol=2)
    assert np.sqrt(np.mean((fitted.flesh_points - points.reshape(-1, 12)) ** 2)) < 1
    for parameter in (0, 1, 4, 5):  # the jaw, the tongue's body and the lips
        assert np.corrcoef(fitted.shapes[:, parameter], shapes[:, parameter])[0, 1] > 0.9
    assert np.abs(fitted.additions).mean() < 0.3


def test_the_labs_axes_do_not_change_the_shapes(spoken, fitted):
    time, _, points = spoken
    assert_allclose(vt.fit(table(time, turned(points, 30) + 9)).shapes, fitted.shapes, atol=0.05)


def test_a_palate_trace_tells_the_size(spoken, tmp_path):
    time, shapes, points = spoken
    np.savetxt(
        tmp_path / "wall.txt", measured(shapes_to_outline(shapes[:1], SPEAKER).outer[0, 6:26])
    )
    found = vt.fit(table(time, points), palate=tmp_path / "wall.txt")["placement"]
    assert abs(found["mouth"] - SPEAKER.mouth) < 0.03 and abs(found["pitch_degrees"] - PITCH) < 3


def test_a_raised_tip_calls_for_an_addition(spoken):
    time, shapes, _ = spoken
    whole = np.pad(shapes, ((0, 0), (0, 5)))
    whole[15:26, 7] = 4
    found = vt.fit(table(time, measured(shapes_to_flesh_points(whole, SPEAKER, GLUED))))
    assert found.tip_height[18:23].min() > 1 + found.tip_height[40:].mean()


def test_few_sensors_and_dropouts_still_give_a_whole_mouth(spoken):
    time, shapes, points = spoken
    few = points.copy()
    few[:, [1, 5]] = few[60:64] = np.nan
    found = vt.fit(table(time, few))
    assert (found.weight[60:64] == 0).all() and np.isfinite(found.shapes).all()
    assert np.corrcoef(found.dorsum_position, shapes[:, 1])[0, 1] > 0.9


def test_tokens_keep_their_labels(spoken):
    found = vt.fit(table(None, spoken[2][::20]) | {"vowel": np.array(list("iauEoeVy"))})
    assert list(found.text) == ["vowel"] and "".join(found.vowel) == "iauEoeVy"


def test_swapped_sensors_are_refused(spoken):
    with pytest.raises(vt.InputError, match="do not lie as in a mouth"):
        vt.fit(table(spoken[0], spoken[2][:, [1, 0, 2, 3, 4, 5]]))


@pytest.mark.filterwarnings("ignore::codebook_core.errors.FailedInput")
def test_a_pool_shares_its_placement_and_resumes(spoken, tmp_path):
    time, _, points = spoken
    (folder := tmp_path / "in").mkdir()
    write_table(folder / "a.csv", table(time[:70], points[:70]))
    write_table(folder / "b.csv", table(time[70:], points[70:]))
    (folder / "c.pos").write_bytes(b"damaged")
    run = {"pool": "all", "output": tmp_path / "out"}
    assert vt.fit(folder, **run).tally() == "2 done, 0 skipped, 1 failed"
    a, b = (vt.read(tmp_path / f"out/{name}.h5")["placement"] for name in "ab")
    assert a == b
    assert vt.fit(folder, **run).tally() == "0 done, 2 skipped, 1 failed"
    assert vt.fit(folder, **run, sensor={"jaw": "none"}).tally() == "2 done, 0 skipped, 1 failed"


def test_speakers_fitted_apart_make_one_table(spoken, tmp_path):
    time, _, points = spoken
    vt.fit(table(time, points), output=tmp_path / "a.h5")
    vt.fit(table(time, points + 9), sensor={"jaw": "none"}, output=tmp_path / "b.h5")
    assert set(vt.export(tmp_path).file) == {"a", "b"}
    vt.fit(table(time, points), pool="all", output=tmp_path / "c.h5")
    with pytest.raises(vt.InputError, match="pool is true against false"):
        vt.export(tmp_path)


def test_offsets_count_only_in_the_sensors_own_coordinates(spoken, fitted):
    time, shapes, points = spoken
    assert vt.evaluate(fitted, reference=table(time, points + 5))["sentence_rms_error"] > 4.5
    model = vt.synth(
        {"time": time} | dict(zip(fitted.column_names("shapes"), shapes.T, strict=True))
    )
    own = model.flesh_points.reshape(-1, 6, 2)
    assert vt.evaluate(model, reference=table(time, own + 5))["sentence_rms_error"] < 1e-3
    tilted = vt.evaluate(model, reference=table(time, turned(own, -40)))
    assert tilted["sentence_r"] < 0.9 and tilted["sentence_r_levelled"] > 0.999


def test_a_sentence_includes_the_frames_that_speech_leaves_out(spoken, fitted):
    time, _, points = spoken
    unvoiced = (time < 0.2) | (abs(time - 0.7) < 0.1)
    estimate = fitted.columns() | {"pitch": np.where(unvoiced, np.nan, 100), "loudness": 0 * time}

    def scores(spoilt):
        wrong = points + 9 * spoilt[:, None, None]
        report = vt.evaluate(estimate, reference=table(time, wrong))
        return report["speech_r"] > 0.95, report["sentence_r"] > 0.95

    assert scores(time < 0.2) == (True, True) and scores(unvoiced) == (True, False)


def test_pictures_put_the_sensors_on_the_drawn_tongue(spoken, fitted, tmp_path):
    reference = table(spoken[0], spoken[2])
    for movement in (fitted, vt.synth(fitted)):  # the latter has to find the head again
        tongue = shapes_to_outline(movement.whole_shapes(""), Speaker(*movement.speaker[0])).inner
        sensors = sensors_in_head(movement.value, reference)["measured"][:, :3]
        assert (
            np.linalg.norm(sensors[:, :, None] - tongue[:, None], axis=3).min(axis=2).mean() < 2.5
        )
    measured = vt.plot(fitted, reference=reference).axes[1].lines[-1]
    assert_allclose(measured.get_ydata(), reference["tongue_tip_x"])
    marks = {
        x.get_label(): x.get_xydata()
        for x in vt.plot(fitted, reference=reference, at=0.2).axes[0].lines
    }
    assert_allclose(marks["measured"], marks["estimated"], atol=2.5)
    for name, given in (("with.gif", reference), ("without.gif", None)):
        vt.plot(fitted, reference=given, end=0.05, output=tmp_path / name)
    assert (tmp_path / "with.gif").read_bytes() != (tmp_path / "without.gif").read_bytes()


def test_an_estimate_is_drawn_on_the_clock_of_its_sensors(fitted):
    estimate = vt.synth(fitted.to_dataframe().assign(time=fitted.time**2 / 1.4))

    def times(**options):
        axes = vt.plot(fitted, estimate, **options).axes[-2]
        return np.concatenate([line.get_xdata() for line in axes.lines])

    by_default = times()
    assert_allclose(by_default, times(align="time"))
    assert not np.array_equal(by_default, times(align="sound"), equal_nan=True)


def test_an_mview_file_brings_its_own_sound(spoken, tmp_path):
    tone = 0.3 * np.sin(np.arange(22_400) / 3)
    write_mview(tmp_path / "a.mat", spoken[0], spoken[2], audio=(16_000, tone))
    vt.export(vt.fit(tmp_path / "a.mat"), output=tmp_path / "b.mat")
    assert_allclose(
        loadmat(tmp_path / "b.mat", simplify_cells=True)["b"][0]["SIGNAL"][:22_400], tone, 1e-6
    )


def test_real_sensors_are_followed(data):
    corpus = vt.fit([data / "ema/hprc_F01", data / "ema_mandarin/test/DPMNE11.csv"], pool="folder")
    reports = [vt.evaluate(x, reference=path) for path, x in corpus.results.items()]
    assert len(reports) == 3
    assert all(x["sentence_r"] > 0.93 and x["sentence_rms_error"] < 2 for x in reports)
