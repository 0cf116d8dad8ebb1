"""Single words, held sounds, the velum, and whose tract is fitted."""

import warnings
from itertools import product

import numpy as np
import pytest
import soundfile
from scipy import signal

import codebook_core as vt
from codebook_core.ear.settings import ENCODERS, encoder_of
from codebook_core.figures.plot_data import is_known
from codebook_core.inversion.settings import DEFAULTS
from codebook_core.pipeline.job import SHIPPED_EARS
from codebook_core.speech.decoding import decode
from codebook_core.speech.example import RATE
from codebook_core.speech.gestures import GESTURES
from tests.helpers import ROOT, resonator_vowel, spoken_by_praat, write_textgrid

pytestmark = pytest.mark.usefixtures("codebook")
SENTENCE = "We saw a yellow bird fly over the old wooden house, and then it flew away again."


def decoded(**columns):
    """Activations by name, and the confidence."""
    frames = len(next(iter(columns.values())))
    posteriors = np.column_stack([columns.get(x, np.zeros(frames)) for x in GESTURES])
    cost = DEFAULTS.cost
    activation, confidence = decode(posteriors, cost.neutral_posteriors, cost.gesture_persistence)
    return dict(zip(GESTURES, activation.T, strict=True)), confidence


def padded(*posteriors):
    return np.pad(np.hstack(posteriors), 10)


def test_a_long_consonant_is_one_gesture_though_its_posterior_wavers():
    wavering = padded(0.65 + 0.3 * np.cos(np.arange(61) * np.pi / 6))
    held = decoded(alveolar_stop=wavering)[0]["alveolar_stop"] >= 1
    assert np.flatnonzero(held).tolist() == list(range(10, 71))


def test_a_held_nasal_keeps_one_place():
    labial, velar = padded([0.4] * 40, [0.1] * 30), padded([0.1] * 40, [0.45] * 30)
    found, confidence = decoded(labial_stop=labial, velar_stop=velar, nasal=padded([0.8] * 70))
    assert found["labial_stop"][11:79].min() == 1 and found["velar_stop"].max() < 0.1
    assert confidence[40] < 0.5


def test_a_vowel_parts_two_closures_and_a_tap_touches():
    stop = padded([0.9] * 6, [0.05] * 4, [0.9] * 6, [0] * 8, [0.7] * 2)
    held = decoded(alveolar_stop=stop, vowel=1 - stop)[0]["alveolar_stop"] >= 1
    assert np.flatnonzero(np.diff(held)).tolist() == [9, 15, 19, 25, 33, 35]


def test_doubt_about_the_place_closes_one_place_and_is_reported():
    found, confidence = decoded(labial_stop=padded([0.4] * 8), alveolar_stop=padded([0.2] * 8))
    assert found["labial_stop"][14] == 1 and found["alveolar_stop"].max() < 0.5
    assert confidence[14] == pytest.approx(0.4) and confidence[0] == 1
    assert decoded(labial_stop=padded([0.3, 0.95, 0.95, 0.3]))[1].min() == pytest.approx(0.95)
    fields = {"weight": np.ones(2), "consonant_confidence": np.array([0.4, 0.95])}
    assert is_known(fields).tolist() == [False, True]


def test_two_places_that_are_both_certain_both_close():
    found, _ = decoded(labial_stop=padded([0.95] * 8), velar_stop=padded([0.95] * 8))
    assert found["labial_stop"][14] == found["velar_stop"][14] == 1


def said(text, voice="Male2", pitch=1.0):
    samples = spoken_by_praat(text, voice, pitch=pitch)[0]
    return samples / np.abs(samples).max() / 2


def test_a_words_first_stop_closes_before_its_burst():
    closes = []
    for (place, letter), rest in product(enumerate("ptk"), ("ar", "ick", "oom", "ell")):
        found = vt.invert(np.pad(said(letter + rest), 4000), RATE)
        before = found.time < found.time[found.weight > 0.5][0]
        closes.append((found.gaps[before, place] <= 0.5).any())
    assert np.mean(closes) > 0.6


def hiss(rng):
    """A second of [s], between silences."""
    band = signal.butter(4, [4500, 7500], "bandpass", fs=RATE, output="sos")
    noise = signal.sosfilt(band, rng.normal(size=RATE)) * signal.windows.tukey(RATE, 0.1)
    return np.pad(noise / 20, 4000) + rng.normal(0, 1e-4, RATE + 8000)


def test_a_voiceless_sound_alone_is_speech_and_is_held(rng, tmp_path):
    soundfile.write(path := tmp_path / "s.wav", hiss(rng), RATE)
    write_textgrid(path.with_suffix(".TextGrid"), phones=[(0.25, 1.25, "s")])
    for options in ({}, {"phones": "phones", "ear": "none"}):
        found = vt.invert(path, **options)
        assert (found.tongue_tip_gap[35:115] < 3).all() and (found.velum[35:115] < 0.5).all()


@pytest.mark.parametrize("pole", [0, 0.9, 0.99])
def test_noise_is_still_refused(rng, pole):
    noise = signal.lfilter([1], [1, -pole], rng.normal(size=2 * RATE))
    with pytest.raises(vt.InputError, match="no voiced speech"):
        vt.invert(noise / noise.std() / 20, RATE)


def labelled_velum(folder, phones):
    vowel = resonator_vowel(np.array([730, 1100, 2450, 3500, 4500]), seconds=0.6)
    soundfile.write(folder / "a.wav", np.pad(vowel, (0, RATE)), RATE)
    write_textgrid(
        folder / "a.TextGrid", phones=list(zip([0, 0.1, 0.5], [0.1, 0.5, 0.6], phones, strict=True))
    )
    return vt.invert(folder / "a.wav", phones="phones", ear="none").velum


def test_the_velum_stays_open_between_nasals_opens_early_and_rests_open(tmp_path):
    assert labelled_velum(tmp_path, "man")[2:55].min() > 0.9
    before = labelled_velum(tmp_path, "ban")
    assert before[:25].max() == 0 and before[43] > 0.5
    oral = labelled_velum(tmp_path, "bad")
    assert oral[:80].max() == 0 and oral[120:].min() == 1


@pytest.fixture(scope="module")
def man():
    return said(SENTENCE, "Male1")


@pytest.fixture(scope="module")
def woman():
    return said(SENTENCE, "Female2")


def size_of(samples):
    return np.sqrt(vt.invert(samples, RATE).speaker[0].prod())


def test_a_quiet_voice_in_the_background_does_not_change_the_tract(man, woman):
    with warnings.catch_warnings(action="error", category=vt.InputWarning):
        assert size_of(np.hstack([woman / 10, man, woman / 10])) == pytest.approx(
            size_of(man), rel=0.03
        )


def test_two_people_who_take_turns_are_noticed_and_one_is_fitted(man, woman):
    with pytest.warns(vt.InputWarning, match="two people.*labels_are_speakers"):
        both = size_of(np.hstack([man, woman, man]))
    assert abs(both - size_of(man)) < abs(both - size_of(woman)) / 2


def test_one_person_at_two_pitches_is_one_person(man):
    with warnings.catch_warnings(action="error", category=vt.InputWarning):
        assert size_of(np.hstack([man, said(SENTENCE, "Male1", 1.6)])) > 0.9 * size_of(man)


def test_each_shipped_ear_names_its_encoder():
    encoders = {
        name: encoder_of(vt.read(ROOT / "codebook_core" / "ear" / file).value)
        for name, file in SHIPPED_EARS.items()
    }
    assert encoders == {"default": ENCODERS["tiny"], "large": ENCODERS["small"]}
