"""Voices far from the modal, and sounds that are no voice."""

import numpy as np
import pytest
import soundfile
from scipy import ndimage, signal

import codebook_core as vt
from codebook_core.errors import InputError
from codebook_core.speech.recording import Recording
from codebook_core.speech.settings import TrackSettings
from codebook_core.speech.tracking import pre_analyse, track
from codebook_core.tract.parameters import SOUND_RATE as RATE
from codebook_core.tract.sound import speak
from codebook_core.tract.vowels import VOWEL_SHAPES
from tests.helpers import resonator_vowel, vowel_path

AH = np.array([700, 1200, 2500, 3500, 4500])
TIME = np.arange(2 * RATE) / RATE


def analysed(samples, **settings):
    return pre_analyse(Recording.from_array(samples, RATE), TrackSettings(**settings))


def tracked(samples):
    return track(Recording.from_array(samples, RATE))


def through_resonators(source, formants=AH):
    sound = signal.lfilter([1], [1, -0.98], source - source.mean())
    for hz in formants:
        radius = np.exp(-np.pi * 80 / RATE)
        poles = [1, -2 * radius * np.cos(2 * np.pi * hz / RATE), radius**2]
        sound = signal.lfilter([1], poles, sound)
    return 0.3 * sound / np.abs(sound).max()


def partials(pitch, amplitudes):
    return sum(x * np.sin(2 * np.pi * pitch * n * TIME + n**2) for n, x in enumerate(amplitudes, 1))


N = np.arange(1, 30)
TONES = {
    "hum of 50 Hz": partials(50, [1, 0.5, 0.7]),
    "odd harmonics of 60 Hz": partials(60, N % 2 / N),
    "uneven buzz of 100 Hz": partials(100, np.random.default_rng(1).uniform(size=len(N)) / N),
    "flat buzz of 120 Hz": partials(120, np.ones(len(N))),
    "tone": partials(440, [1]),
    "whistle": partials(5000, [1]),
    "square beep": signal.square(2 * np.pi * 800 * TIME + 0.1),
    "sawtooth beep": partials(700, 1 / N[:10]),
    "fading chord": sum(partials(x, 1 / N[:6]) for x in (262, 330, 392)) * np.exp(-TIME),
    "sweep": signal.chirp(TIME, 500, 2, 1500),
}
TONES = {name: sound / sound.std() for name, sound in TONES.items()}
HUMS = list(TONES)[:4]


@pytest.fixture(scope="module")
def speech():
    time, shapes = vowel_path()
    sound = speak(time, shapes, pitch=np.linspace(170, 130, len(time)))
    return np.pad(0.02 * sound / sound.std(), RATE // 10)


@pytest.fixture(scope="module")
def clean(speech):
    return tracked(speech)


@pytest.mark.parametrize("pitch", [50, 55, 65, 100, 400, 700, 1000])
def test_a_held_vowel_is_heard_at_its_own_pitch(pitch):
    found = tracked(resonator_vowel(AH, 1, pitch=pitch))
    assert np.nanmedian(found.pitch) == pytest.approx(pitch, rel=0.01)
    assert found.observations.valid().mean() > 0.9
    assert found.settings["pitch_floor_hz"] < pitch < found.settings["pitch_ceiling_hz"]


@pytest.mark.parametrize("pitch", [55, 100, 120, 220, 700])
def test_no_synthetic_vowel_is_taken_for_a_buzz(pitch):
    for shape in VOWEL_SHAPES:
        sound = speak(0.01 * np.arange(60), np.tile(shape, (60, 1)), pitch=np.full(60, pitch))
        found = analysed(sound)
        assert (found.weight > 0).mean() > 0.9
        assert np.median(found.voicing.pitch) == pytest.approx(pitch, rel=0.01)


@pytest.mark.parametrize("seconds", [0.08, 0.09, 0.1, 0.11, 0.12])
@pytest.mark.parametrize("formants", [(280, 2250, 2950), (730, 1100, 2450), (320, 900, 2300)])
def test_a_short_steady_vowel_is_no_beep(formants, seconds):
    vowel = resonator_vowel([*formants, 3500, 4500], seconds)
    faded = np.pad(vowel * signal.windows.tukey(len(vowel), 0.03 / seconds), 1600)
    assert vt.track(faded, 16_000, ear="none").weight.max() > 0.5


def test_a_very_steady_voice_in_an_echoing_room_is_no_buzz(rng):
    echo = rng.normal(0, 0.04, RATE // 2) * 1e-6 ** TIME[: RATE // 2]
    echo[0] = 1
    for shape in VOWEL_SHAPES:
        drift = ndimage.gaussian_filter1d(rng.normal(size=150), 4)
        pitch = 130 * (1 + 0.003 * drift / drift.std())
        sound = speak(0.01 * np.arange(150), np.tile(shape, (150, 1)), pitch=pitch)
        assert (analysed(signal.fftconvolve(sound, echo)).weight[:140] > 0).mean() > 0.9


def test_an_ordinary_voice_keeps_praats_range(clean):
    assert (clean.settings["pitch_floor_hz"], clean.settings["pitch_ceiling_hz"]) == (75, 600)


def test_the_range_can_be_overridden():
    vowel = resonator_vowel(AH, pitch=400)
    found = analysed(vowel, pitch_floor=150, pitch_ceiling=300)
    assert found.estimates.pitches == (150, 300)
    assert np.median(found.voicing.pitch) == pytest.approx(200, rel=0.01)
    assert analysed(vowel, pitch_floor=30).estimates.pitches.floor == 30
    for floor, ceiling in ((300, 200), (5, 200)):
        with pytest.raises(InputError, match="pitch cannot be sought"):
            analysed(vowel, pitch_floor=floor, pitch_ceiling=ceiling)


def test_creak_amid_modal_voice_is_heard(speech, rng):
    pulses = np.zeros(RATE // 2)
    places = np.cumsum(rng.uniform(0.012, 0.035, 40) * RATE).astype(int)
    places = places[places < len(pulses)]
    pulses[places] = rng.uniform(0.5, 1, len(places))
    found = tracked(np.append(speech, 0.3 * through_resonators(pulses)))
    creak = found.observations.take(found.observations.time > len(speech) / RATE + 0.04)
    assert creak.valid().mean() > 0.85
    np.testing.assert_allclose(np.median(creak.values[creak.valid()], axis=0), AH[:3], rtol=0.05)


@pytest.mark.parametrize("name", TONES)
def test_a_tone_alone_is_refused(name, rng):
    with pytest.raises(InputError, match="no speech"):
        analysed(0.1 * TONES[name] + rng.normal(0, 1e-4, len(TIME)))


DRIFT = 0.0003 * np.sin(2 * np.pi * 0.7 * TIME) / (2 * np.pi * 0.7)  # s, as the mains wander
HARDER_TONES = {
    "drifting mains": sum(
        x / n**0.5 * np.sin(2 * np.pi * 50 * n * (TIME + DRIFT) + 9 * x)
        for n, x in enumerate(np.random.default_rng(3).uniform(0.05, 1, 59), 1)
    ),
    "aliased square wave": signal.square(2 * np.pi * 234.3 * TIME),
    "bell": sum(partials(523 * x, [1 / x]) for x in (1, 2, 3, 3.7, 5.4, 6.1, 7.9)),
    "slightly distorted sine": np.tanh(0.3 * np.sin(2 * np.pi * 350 * TIME) + 0.02),
}


@pytest.mark.parametrize("name", HARDER_TONES)
def test_a_tone_that_is_nearly_a_vowel_is_refused(name, rng):
    sound = HARDER_TONES[name]
    with pytest.raises(InputError, match="no speech"):
        analysed(0.1 * sound / sound.std() + rng.normal(0, 3e-4, len(TIME)))


def test_a_tune_is_refused():
    notes = [partials(x, 1 / N[:8])[: RATE // 3] for x in (262, 294, 330, 349, 392, 440)]
    with pytest.raises(InputError, match="no speech"):
        analysed(0.1 * np.concatenate(notes))


@pytest.mark.parametrize(
    ("name", "seconds", "level"),
    [(name, 2, 0.2) for name in TONES]
    + [(name, 2, 0.002) for name in HUMS]
    + [("tone", 0.15, 0.2), ("square beep", 0.15, 0.2)],
)
def test_a_tone_beside_speech_changes_nothing(speech, clean, name, seconds, level):
    found = tracked(np.append(speech, level * TONES[name][: round(seconds * RATE)]))
    during, after = np.split(found.observations.weight, [len(clean.pitch)])
    assert not after.any() and not found.observations.sibilance[len(during) + 5 :].any()
    assert np.abs(during - clean.observations.weight).mean() < 0.03
    assert found.settings["ceiling_hz"] == pytest.approx(clean.settings["ceiling_hz"], rel=0.08)


@pytest.mark.parametrize("name", HUMS)
def test_a_hum_under_speech_is_not_trusted_in_its_pauses(speech, clean, name):
    sound = np.pad(speech, (0, 4 * RATE - len(speech))) + 0.001 * np.tile(TONES[name], 2)
    weight, spoken = analysed(sound).weight, np.flatnonzero(clean.observations.weight > 0.5)
    assert (weight[spoken] > 0.3).all()
    assert not weight[:4].any() and not weight[len(clean.pitch) :].any()


def whisper():
    time, shapes = vowel_path()
    sound = speak(time, shapes, pitch=np.full(len(time), np.nan))
    return np.pad(0.01 * sound / sound.std(), RATE // 10)


def test_whisper_is_refused_by_name():
    with pytest.raises(InputError, match="whisper"):
        analysed(whisper())


def test_whisper_beside_voice_costs_the_voice_nothing(speech, clean):
    weight = analysed(np.concatenate([speech, whisper(), whisper()])).weight
    assert np.abs(weight[: len(clean.pitch)] - clean.observations.weight).mean() < 0.03


@pytest.mark.parametrize("silence", [0, RATE // 2])
def test_plain_noise_only_gets_no_weight(rng, silence):
    assert not analysed(np.pad(rng.normal(0, 0.1, RATE), silence)).weight.any()


def test_a_real_creaky_vowel_is_heard(data):
    found = track(Recording.from_array(*soundfile.read(data / "faults/creak.wav"))).observations
    assert found.valid()[(found.time > 0.897) & (found.time < 1.069)].mean() > 0.8


@pytest.mark.parametrize("pitch", [250, 300, 350, 440, 520, 600, 700])
def test_a_high_vowel_of_three_formants_is_no_tone(pitch):
    # Pulses on the nearest sample, so that most of these pitches have aliases.
    pulses = np.diff(np.floor(pitch * TIME[: RATE // 2]), prepend=-1)
    for formants in ((850, 1220, 2810), (310, 2790, 3310), (370, 950, 2670)):
        assert (analysed(through_resonators(pulses, formants)).weight > 0).mean() > 0.9


@pytest.mark.parametrize("pitch", [250, 300, 440, 520, 700])
def test_tones_at_those_pitches_are_refused(pitch):
    phase = 2 * np.pi * pitch * TIME[: RATE // 2] + 0.1
    chords = [
        sum(np.sin(x * phase) for x in notes) for notes in ((1, 1.26, 1.5), (1, 1.19, 1.5, 2))
    ]
    for sound in (np.sin(phase), signal.square(phase), signal.sawtooth(phase), *chords):
        with pytest.raises(InputError, match="no speech"):
            analysed(0.1 * sound)


def test_voicing_falls_as_noise_joins_the_voice():
    voice = speak(0.01 * np.arange(99), np.zeros((99, 7)), pitch=np.linspace(140, 110, 99))
    noise = voice.std() * np.random.default_rng(0).normal(size=len(voice))
    found = tracked(np.concatenate([voice, voice + 0.8 * noise, 0.3 * noise]))
    clear, rough, none = (np.median(x) for x in np.array_split(found.voicing, 3))
    assert clear == 1 and 0.5 < rough < 0.9 and none == 0
