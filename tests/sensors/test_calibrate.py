from dataclasses import replace
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter1d

import codebook_core as vt
from codebook_core.ear.encoder import encode
from codebook_core.results import Speakers
from codebook_core.sensors import scores
from codebook_core.sensors.placement import Placement
from codebook_core.sensors.regression import CalibrationExample, learn_calibration
from codebook_core.sensors.settings import CalibrationConstants
from tests.sensors.mouths import COLUMNS, table, turned, write_table

CONSTANTS = CalibrationConstants()
LATE = 0.2  # s


def test_margins_hold_nine_in_ten_of_unseen_rows_in_speech_and_in_pauses(rng):
    weights = rng.normal(size=(20, 12)) / 10

    def example(rows):
        features, base = 10 * rng.normal(size=(rows, 20)), rng.normal(size=(rows, 12))
        pause = np.arange(rows) % 4 == 0
        noise = rng.normal(size=(rows, 12)) * np.where(pause, 3, 1)[:, None]
        measured = base + features @ weights + 40 + noise
        measured[:, 10:] = measured[::3, 0] = np.nan
        return CalibrationExample(features, base, measured, pause, np.ones(3))

    found, _ = learn_calibration([example(3000)], None, CONSTANTS)
    assert_allclose(found.margins[:, :10].mean(axis=1), [1.645, 3 * 1.645], rtol=0.05)
    new = example(2000)
    estimate = found.sensors(new.base, (new.features - found.centre) @ found.weights)
    inside = np.abs(estimate - new.measured) < found.margins[new.in_pause.astype(int)]
    assert 0.88 < inside[:, 1:10].mean() < 0.92
    assert (estimate[:, 10:] == new.base[:, 10:]).all() and np.isnan(found.margins[:, 10:]).all()


def test_repeats_of_a_sentence_do_not_narrow_the_margins(rng):
    """These features tell nothing, so the error on new sentences is the sensors' own SD of 1."""
    sentences = [
        CalibrationExample(
            99 * rng.normal(size=(40, 200)),
            np.zeros((40, 12)),
            rng.normal(size=(40, 12)),
            np.zeros(40, bool),
            words,
        )
        for words in np.eye(4)
    ]
    assert learn_calibration(2 * sentences, None, CONSTANTS)[0].margins.mean() > 1.6


@pytest.mark.parametrize("lag", [0, 0.08, -0.5])
def test_a_lag_is_found_and_none_is_made_up(rng, lag):
    time = np.arange(600) / 100
    truth, noise, other = gaussian_filter1d(rng.normal(size=(3, 600, 12)), 4, axis=1)

    def late(times):
        return np.column_stack([np.interp(times - lag, time, x) for x in truth.T])

    assert scores.agreement(time, truth + noise, late).lag() == lag
    unrelated = scores.agreement(time, other, late)
    assert unrelated.lag() == 0 and unrelated.at(0) < 0.2


def own_sensors(movement):
    """A speaker who moves less than the model, with a tilted head and no jaw sensor."""
    flesh = gaussian_filter1d(movement.flesh_points, 2, axis=0).reshape(-1, 6, 2)
    points = turned(0.7 * flesh + 0.3 * flesh.mean(axis=0), -20) + (50, -70)
    points[:, 5] = np.nan
    return points


@pytest.fixture(scope="module")
def session(files, codebook, tmp_path_factory):
    """Four sayings of the example, of which one has late sensors and one another's."""
    folder, (samples, rate) = tmp_path_factory.mktemp("session"), soundfile.read(files / "say.wav")
    movement = vt.invert(files / "say.wav")
    points = own_sensors(movement)
    for name, pace in zip("abcd", (0.96, 1.04, 0.98, 1.02), strict=True):
        soundfile.write(folder / f"{name}.wav", samples, round(rate * pace))
        time = movement.time / pace + LATE * (name == "c")
        write_table(folder / f"{name}.csv", table(time, points[::-1] if name == "d" else points))
    with pytest.warns(vt.InputWarning) as said:
        vt.calibrate(folder, output=folder / "speaker.h5")
    return folder / "speaker.h5", [str(x.message) for x in said], movement


@pytest.fixture(scope="module")
def calibrated(session, files):
    return vt.invert(files / "say.wav", speaker=session[0])


def test_bad_pairs_are_named_and_errors_reported(session):
    path, said, _ = session
    assert len(said) == 2 and "d.csv: it does not move with its sound" in said[0]
    assert "c.csv: it is out of step" in said[1] and "200 ms late" in said[1]
    errors = vt.read(path).provenance.settings["held_out"]
    assert tuple(errors) == COLUMNS[:10]
    assert all(x["rms_error"] < x["uncalibrated_rms_error"] for x in errors.values())


def test_flesh_points_are_the_speakers_sensors_and_shapes_agree(session, calibrated):
    truth, ours = own_sensors(session[2])[:, :5], calibrated.flesh_points.reshape(-1, 6, 2)
    assert np.sqrt(np.mean((ours[:, :5] - truth) ** 2)) < 1 and np.isfinite(ours).all()
    drawn = Placement.from_settings(calibrated["placement"]).sensors_of(calibrated.whole_shapes(""))
    # The shapes also fit the sound, which needs more movement than this speaker's sensors make.
    assert np.sqrt(np.mean((drawn - ours) ** 2)) < 2
    again = vt.synth(calibrated)  # which is in the model's head, and says so
    assert "placement" not in again.provenance.settings and again.upper_lip_y.mean() > 0


def test_a_track_made_with_the_speaker_gives_the_same(session, calibrated, files):
    track = vt.track(files / "say.wav", speaker=session[0])
    again = vt.invert(track, speaker=session[0])
    assert_array_equal(again.flesh_points, calibrated.flesh_points)
    assert_array_equal(again.shapes, calibrated.shapes)


def test_a_calibration_shares_the_ears_run_of_the_encoder(session, files, monkeypatch):
    spy = Mock(wraps=encode)
    for module in ("ear.readout", "ear.encoder"):
        monkeypatch.setattr(f"codebook_core.{module}.encode", spy)
    track = vt.track(*soundfile.read(files / "say.wav", frames=8000), speaker=session[0])
    assert spy.call_count == 1 and track.sensors_heard.any()


def test_with_formants_alone_the_speaker_is_a_size(session, calibrated, files):
    with pytest.warns(vt.InputWarning, match="only this `speaker`'s size"):
        found = vt.invert(files / "path.csv", speaker=session[0])
    assert "placement" not in found.provenance.settings
    assert_array_equal(found.speaker[0], calibrated.speaker[0])


def test_resuming_notices_another_calibration(session, files, tmp_path):
    ((name, profile),) = vt.read(session[0]).value.items()
    weights = profile.calibration.weights.copy()
    weights[600, 5] += 1
    other = Speakers(
        {name: replace(profile, calibration=replace(profile.calibration, weights=weights))}
    )
    runs = [
        vt.track([files / "say.wav"], speaker=speaker, output=f"{tmp_path}/").value[0].status
        for speaker in (session[0], session[0], other)
    ]
    assert runs == ["done", "skipped", "done"]


def test_another_voice_is_refused_but_a_short_word_is_not(session, files, tmp_path):
    samples, rate = soundfile.read(files / "say.wav")
    smaller = round(1.5 * rate)  # half as high again, in pitch and formants
    with pytest.raises(vt.InputError, match="is it another person"):
        vt.track(np.tile(samples, 2), smaller, speaker=session[0])
    assert vt.track(samples[: rate // 2], rate, speaker=session[0]).sensors_heard.any()
    ((name, profile),) = vt.read(session[0]).value.items()
    unchecked = replace(profile, calibration=replace(profile.calibration, voice=None))
    Speakers({name: unchecked}).save(tmp_path / "old.h5")  # as in format 2
    assert vt.track(samples, smaller, speaker=tmp_path / "old.h5").sensors_heard.any()


def test_a_damaged_calibration_is_refused(session, tmp_path):
    (tmp_path / "a.h5").write_bytes(session[0].read_bytes())
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file["calibration/0/gains"][0, 0] = np.nan
    with pytest.raises(vt.InputError, match="impossible values"):
        vt.read(tmp_path / "a.h5")


def test_recordings_with_no_sensors_are_refused(files):
    with pytest.raises(vt.InputError, match="no sensors lie beside it"):
        vt.calibrate([files / "say.wav"])


def test_an_estimate_beside_a_recording_is_not_taken_for_its_sensors(session, files, tmp_path):
    (tmp_path / "a.wav").write_bytes((files / "say.wav").read_bytes())
    session[2].save(tmp_path / "a.csv")
    with pytest.raises(vt.InputError, match="no sensors lie beside it"):
        vt.calibrate(tmp_path)


def test_uncalibrated_margins_follow_from_the_cost_and_widen_in_a_gap(codebook):
    formants = np.tile([500.0, 1500, 2500], (200, 1))
    formants[40:160] = np.nan
    found = vt.invert(formants, time=np.arange(200) / 100, speaker="reference")
    # The jaw's sensor rises 2.89 mm for each unit. 0.8 of its SD and 1 mm are never explained.
    variance = (2.89 * found.jaw_sd) ** 2 + (0.8 * 2.2) ** 2 + 1
    assert_allclose(found.jaw_y_margin, 1.645 * np.sqrt(variance), rtol=0.01)
    assert found.jaw_sd[20] < 0.8 * found.jaw_sd[100]
    assert found.tongue_body_x_margin[20] < found.tongue_body_x_margin[100]


def test_ten_seconds_of_a_real_speaker_help(data):
    recordings = sorted(data.glob("ema_mandarin/calibrate/*.wav"))[::7]
    test = data / "ema_mandarin/test/DPMNE12.wav"
    before, after = (
        vt.evaluate(vt.invert(test, speaker=speaker), reference=test.with_suffix(".csv"))
        for speaker in ("auto", vt.calibrate(recordings))
    )
    assert after["sentence_r"] > before["sentence_r"] and after["sentence_rms_error"] < 3.5
