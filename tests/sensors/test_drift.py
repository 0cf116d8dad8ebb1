"""A tongue sensor that slides slowly is dropped, and speech alone does not pass for a slide."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d

import codebook_core as vt
from codebook_core.tract.parameters import FLESH_POINTS
from tests.sensors.mouths import LAYOUT, NUMBERED, read, table, turned, write_ag501, write_table

pytestmark = pytest.mark.filterwarnings("error::codebook_core.errors.InputWarning")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def talking(seconds=6, rate=100, seed=0):
    """The tongue and lower lip ride on the jaw, and each sensor also moves by itself."""
    rng, time = np.random.default_rng(seed), np.arange(seconds * rate) / rate

    def wander(mm, count=1):
        noise = gaussian_filter1d(rng.normal(size=(len(time), count, 2)), 0.04 * rate, axis=0)
        return mm * noise / noise.std()

    points = LAYOUT + wander(0.8, 6)
    points[:, [0, 1, 2, 4, 5]] += wander(2) * (0.3, 1)
    points[:, :3] += wander(3)
    return time, points


def slid(time, points, sensor, shift, span=(0, 6)):
    points = points.copy()
    points[:, sensor] += np.outer(np.interp(time, span, (0, 1)), shift)
    return points


def saved(time, points):
    write_table("a.csv", table(time, points))
    return "a.csv"


@pytest.mark.parametrize("sensor", range(3))
@pytest.mark.parametrize("shift", [(8, 0), (-8, 0), (0, 8), (0, -8)])
@pytest.mark.parametrize("span", [(0, 6), (3, 5)])
def test_a_sliding_sensor_is_dropped_before_it_has_gone_far(sensor, shift, span):
    time, points = talking()
    with pytest.warns(vt.InputWarning, match=f"its {FLESH_POINTS[sensor]} sensor .* slides"):
        found = read(saved(time, slid(time, points, sensor, shift, span))).points
    assert np.isfinite(np.delete(found, sensor, axis=1)).all()
    assert np.isfinite(found[time < span[0] - 2]).all()
    assert not (np.abs(found - points) > 1).any()


@pytest.mark.parametrize(("rate", "present"), [(400, range(6)), (40, range(6)), (100, range(3))])
def test_a_slide_is_found_at_any_rate_in_a_tilted_head_with_dropouts(rate, present):
    time, points = talking(rate=rate)
    points = turned(slid(time, points, 1, (-8, 0)), 25)
    points[:, np.setdiff1d(range(6), present)] = points[time % 2 > 1.8, 2] = np.nan
    with pytest.warns(vt.InputWarning, match="tongue_body sensor .* slides"):
        assert np.isnan(read(saved(time, points)).points[time > 1, 1]).all()


def test_a_late_slide_in_a_long_recording_costs_only_its_end():
    time, points = talking(120)
    with pytest.warns(vt.InputWarning, match="tongue_tip sensor .* slides"):
        found = read(saved(time, slid(time, points, 0, (0, -8), (100, 105)))).points
    assert np.isfinite(found[time < 65]).all() and np.isnan(found[time > 100, 0]).all()


def test_a_slide_that_overstretches_the_tongue_is_not_blamed_on_a_neighbour():
    time, points = talking()
    points[:, :3, 0] += np.interp(time, (0, 6), (4, -4))[:, None]
    with pytest.warns(vt.InputWarning, match="tongue_dorsum sensor"):
        found = read(saved(time, slid(time, points, 2, (-13, 0), (4, 5.5)))).points
    assert np.isfinite(found[:, :2]).all()


def test_two_sliding_sensors_are_both_dropped():
    time, points = talking(12)
    points = slid(time, slid(time, points, 0, (0, -8), (0, 12)), 2, (-8, 0), (0, 12))
    with pytest.warns(vt.InputWarning, match="slides"):
        found = read(saved(time, points)).points
    assert np.isnan(found[-1, :, 0]).nonzero()[0].tolist() == [0, 2]


@pytest.mark.parametrize("seconds", [1, 2, 4, 30])
def test_speech_alone_loses_no_sensor(seconds):
    for seed in range(20):
        time, points = talking(seconds, seed=seed)
        assert np.isfinite(read(saved(time, points)).points).all()


@pytest.mark.parametrize(
    ("sensors", "shift"),
    [(range(6), (8, 0)), (range(3), (-8, 0)), ([3, 4], (-7, 0)), ([0], (3, 0))],
    ids=["the head", "the whole tongue", "a smile", "a change of manner"],
)
def test_other_slow_changes_are_no_slide(sensors, shift):
    time, points = talking(30)
    for sensor in sensors:
        points = slid(time, points, sensor, shift, (0, 30))
    assert_allclose(read(saved(time, points)).points, points, atol=1e-5)


def test_the_models_own_slow_wandering_is_no_slide():
    for seed in range(10):
        walk = vt.synth(walk=200, seed=seed)
        assert np.isfinite(read(saved(walk.time, walk.flesh_points)).points).all()


def test_a_held_posture_is_no_slide():
    time, points = talking(8)
    points[400:] = points[400]
    points = slid(time, points, 0, (0, 9), (4, 4.1))  # as for a long [l]
    assert np.isfinite(read(saved(time, points)).points).all()


def test_fit_and_evaluate_leave_out_a_numbered_sensor_that_slides_from_the_start(tmp_path):
    time, points = talking(rate=200)
    write_ag501(tmp_path / "a.pos", time, slid(time, points, 0, (8, 0)))
    with pytest.warns(vt.InputWarning, match="a.pos: its tongue_tip sensor .* slides"):
        fitted = vt.fit("a.pos", sensor=NUMBERED)
    rows = fitted.to_dataframe()
    assert rows.tongue_tip_gap.isna().all() and not rows.apex_measured.any()
    assert rows.dorsum_shape_measured.all()
    with pytest.warns(vt.InputWarning, match="slides"):
        report = vt.evaluate(vt.fit(table(time, points)), reference="a.pos", sensor=NUMBERED)
    assert "tongue_body_x" in report["channels"] and "tongue_tip_x" not in report["channels"]
