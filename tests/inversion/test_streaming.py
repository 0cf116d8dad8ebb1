"""vt.Stream: the same estimator as invert, on a sound that arrives in pieces."""

from itertools import pairwise

import numpy as np
import pytest
import soundfile
from scipy import signal

import codebook_core as vt
from tests.helpers import resonator_vowel

RATE = 16_000
TIME = np.arange(2 * RATE) / RATE


@pytest.fixture(scope="module")
def said():
    return vt.example()[0]


def streamed(samples, rate=RATE, cuts=(), **options):
    """Each column, over all the parts."""
    stream = vt.Stream(rate, **options)
    parts = [x.columns() for x in (*map(stream.push, np.split(samples, cuts)), stream.close())]
    return {name: np.concatenate([x[name] for x in parts]) for name in parts[0]}


def room(seconds):
    return np.random.default_rng(0).normal(0, 0.001, round(seconds * RATE))


def flesh(columns):
    return np.column_stack([x for name, x in columns.items() if name.endswith(("_x", "_y"))])


@pytest.mark.parametrize("ear", ["default", "none"])
def test_it_has_the_frames_and_columns_of_invert_and_much_the_same_movement(said, ear):
    whole, found = vt.invert(said, RATE, ear=ear).columns(), streamed(said, ear=ear)
    assert list(found) == list(whole) and np.array_equal(found["time"], whole["time"])
    spoken = slice(*np.flatnonzero(whole["weight"])[[0, -1]])
    for name in ("tongue_tip_y", "tongue_dorsum_x", "lower_lip_y"):
        assert np.corrcoef(found[name][spoken], whole[name][spoken])[0, 1] > 0.8, name


def test_the_rows_do_not_depend_on_how_the_sound_is_cut(said, rng):
    sound = signal.resample_poly(np.concatenate([said, room(1.5), said[:8000]]), 441, 320)
    cuts = np.sort(rng.integers(len(sound), size=300)).repeat(rng.integers(1, 3, 300))
    np.testing.assert_equal(streamed(sound, 22_050, cuts), streamed(sound, 22_050))


@pytest.mark.parametrize("look_ahead", [0.03, 0.08, 0.5, 1])
def test_each_frame_waits_for_its_look_ahead_and_less_than_a_hop_more(said, look_ahead):
    stream, waits = vt.Stream(RATE, look_ahead=look_ahead), []
    for start, stop in pairwise(range(0, len(said), 160)):
        waits += list(stop / RATE - stream.push(said[start:stop]).time)
    assert [min(waits), max(waits)] == pytest.approx([look_ahead, look_ahead + 0.07])


NO_SPEECH = {
    "silence": 0 * TIME,
    "a room": room(2),
    "hum": sum(np.sin(2 * np.pi * 50 * n * TIME + n) / n for n in range(1, 12)) / 20,
    "a tone": 0.3 * np.sin(2 * np.pi * 220 * TIME),
    "a square wave": signal.square(2 * np.pi * 150 * TIME),
    "a slam": room(2)
    + np.roll(signal.lfilter([20], [1, -1.9, 0.91], room(2)) * np.exp(-12 * TIME), RATE // 2),
    "not numbers": np.where(TIME < 1, np.nan, np.inf),
}


@pytest.mark.parametrize("name", NO_SPEECH)
def test_a_sound_with_no_speech_has_no_weight_and_ends_at_rest(name):
    found, rest = streamed(NO_SPEECH[name]), flesh(streamed(0 * TIME))[-1]
    assert len(found["time"]) == 195 and not found["weight"].any()
    assert flesh(found)[-1] == pytest.approx(rest, abs=0.1)


def test_clipped_speech_is_a_guess_with_no_weight(said):
    found = streamed((100 * said).clip(-1, 1))
    assert np.mean(found["weight"] > 0) < 0.05 and np.ptp(found["lower_lip_y"]) > 3


def test_a_held_vowel_is_never_taken_for_the_room():
    vowel = resonator_vowel([730, 1090, 2440, 3500, 4500], 6)
    found = streamed(np.append(room(0.5), vowel + room(6)))
    assert found["weight"][100:].min() > 0.5
    assert found["F1"][100:] == pytest.approx(730, rel=0.1)


def test_the_channel_that_starts_to_speak_is_found(said):
    sound = np.append(room(1), said)
    found = streamed(np.column_stack([room(len(sound) / RATE)[::-1], sound]))
    assert np.sum(found["weight"] > 0) > 0.9 * np.sum(streamed(sound)["weight"] > 0)


def test_a_new_speaker_and_a_quieter_one_are_followed_with_no_jump(data):
    man, woman = (
        np.concatenate([soundfile.read(x)[0] for x in sorted(data.glob(f"speech/arctic/*{name}*"))])
        for name in ("aew", "axb")
    )
    alone = vt.invert(woman, RATE)
    found = streamed(np.append(man[: 5 * RATE], woman / 10))
    assert found["mouth_scale"][400] > 1.08 * alone.mouth_scale[0]
    assert found["mouth_scale"][1100:] == pytest.approx(alone.mouth_scale[0], rel=0.05)
    assert np.abs(np.diff(found["mouth_scale"][100:])).max() < 0.003
    assert found["weight"][900:].sum() > 0.85 * alone.weight[400:].sum()


@pytest.mark.parametrize("samples", [0, 100, 879, 880, 1281])
def test_the_shortest_sounds_have_the_frames_that_fit_in_them(samples):
    assert len(streamed(room(1)[:samples])["time"]) == max((samples - 720) // 160, 0)


def test_mistakes_are_refused_by_name():
    with pytest.raises(vt.InputError, match="`rate` must be from 6000"):
        vt.Stream(100)
    with pytest.raises(vt.InputError, match="cannot cross-validate"):
        vt.Stream(RATE, k="auto")
    with pytest.raises(vt.InputError, match="no channel 2"):
        vt.Stream(RATE, channel=2).push(room(0.1))
    stream = vt.Stream(RATE)
    stream.push(room(0.1))
    with pytest.raises(vt.InputError, match="2 channels, and the first ones had 1"):
        stream.push(np.zeros((10, 2)))
    assert len(stream.close()) and not len(stream.close())
    with pytest.raises(vt.InputError, match="closed"):
        stream.push(room(0.1))


def test_invert_lets_the_mouth_settle_in_a_pause_with_no_twitch(said):
    found = vt.invert(np.append(said, 0 * TIME), RATE)
    in_pause = found.time > found.time[found.weight > 0][-1] + 0.3
    assert np.abs(np.diff(found.flesh_points[in_pause], axis=0)).max() < 0.6
