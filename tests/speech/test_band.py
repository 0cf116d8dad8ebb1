import numpy as np
import pytest
import soundfile
from scipy import signal

from codebook_core.ear.augmentation import filtered
from codebook_core.inversion.speaker_fit import fit_speaker
from codebook_core.speech.conditioning import suitable_rate
from codebook_core.speech.example import RATE, speak_example
from codebook_core.speech.recording import Recording
from codebook_core.speech.settings import TrackSettings
from codebook_core.speech.tracking import track
from tests.helpers import resonator_vowel

VOWELS = [[300, 2200, 2900], [700, 1200, 2500], [500, 1500, 2500], [300, 700, 2300]]


def suited(samples, rate, channel=0):
    recording = Recording.from_array(samples, rate)
    frames = np.arange(len(recording.frame_times()))
    return recording.downsampled(suitable_rate(recording, channel, frames))


def quantised(samples):
    return np.rint(samples / np.abs(samples).max() * 20_000) / 2**15


def interpolated(samples, old, new):
    count = len(samples) * new // old
    return np.interp(np.arange(count) * old / new, np.arange(len(samples)), samples)


UPSAMPLERS = {
    "brick wall": lambda x, old, new: signal.resample(x, len(x) * new // old),
    "short filter": lambda x, old, new: signal.resample_poly(x, new, old),
    "linear": interpolated,
    "repeated samples": lambda x, old, new: x[np.arange(len(x) * new // old) * old // new],
}


@pytest.fixture(scope="module")
def speech():
    """A sentence and a hiss, with sound all the way up."""
    sentence = speak_example()[0]
    hiss = np.diff(np.random.default_rng(1).normal(0, 0.3 * sentence.std(), RATE // 2))
    return np.append(sentence, hiss)


@pytest.mark.parametrize("upsampler", UPSAMPLERS)
@pytest.mark.parametrize(
    ("old", "new"), [(8000, 16_000), (8000, 44_100), (10_000, 48_000), (11_025, 22_050)]
)
def test_an_earlier_rate_is_found(speech, upsampler, old, new):
    original = signal.resample_poly(speech, old, RATE)
    assert suited(quantised(UPSAMPLERS[upsampler](original, old, new)), new).rate == old


@pytest.mark.parametrize("rate", [8000, 48_000])
def test_a_noisy_telephone_line_is_heard_at_8_khz(speech, rng, rate):
    band = signal.ellip(6, 0.5, 50, (300, 3400), "bandpass", fs=RATE, output="sos")
    line = signal.resample_poly(signal.sosfilt(band, speech), rate, RATE)
    assert suited(line + rng.normal(0, 0.01 * line.std(), len(line)), rate).rate == 8000


def test_only_the_channel_and_frames_asked_for_count(speech):
    narrow = signal.resample(signal.resample(speech, len(speech) // 2), len(speech))
    both = Recording.from_array(
        np.column_stack([np.append(speech, narrow), np.append(narrow, speech)]), RATE
    )
    first, _, last = np.array_split(np.arange(len(both.frame_times())), 3)
    rates = [suitable_rate(both, channel, part) for channel in (0, 1) for part in (first, last)]
    assert rates == [RATE, 8000, 8000, RATE]


@pytest.mark.parametrize("rate", [16_000, 44_100])
@pytest.mark.parametrize("higher", [[], [3500], [3500, 4500]])
@pytest.mark.parametrize("pitch", [100, 125])  # their harmonics are symmetrical about 4 kHz
def test_a_vowels_own_slope_is_no_edge(rate, higher, pitch):
    held = [quantised(resonator_vowel(row + higher, rate=rate, pitch=pitch)) for row in VOWELS]
    assert {suited(x, rate).rate for x in [*held, np.concatenate(held)]} == {rate}


def test_a_full_band_silence_and_one_frame_are_left_alone(speech):
    for samples in (speech, np.zeros(RATE), speech[-RATE // 20 :]):
        assert suited(samples, RATE).rate == RATE


@pytest.mark.parametrize(("old", "new"), [(16_000, 8000), (44_100, 8000), (48_000, 11_025)])
def test_downsampling_keeps_the_clock_and_has_no_seams(old, new):
    def tones(time):
        return np.sin(2 * np.pi * np.outer(time, [440, 3300]))

    time = np.arange(old - 1) / old  # one sample short of another frame
    recording = Recording.from_array(tones(time) + np.sin(2 * np.pi * 7000 * time)[:, None], old)
    lower = recording.downsampled(new)
    np.testing.assert_array_equal(lower.frame_times(), recording.frame_times())
    whole = lower.read(0, lower.samples)
    np.testing.assert_allclose(whole[50:-50], tones(np.arange(new) / new)[50:-50], atol=2e-3)
    cuts = [0, 1, 37, 1000, 1441, new - 3, lower.samples]
    np.testing.assert_allclose(np.vstack(list(map(lower.read, cuts, cuts[1:]))), whole, atol=1e-9)


def test_little_of_a_long_recording_is_read(speech):
    counts = []

    def read(start, stop):
        counts.append(stop - start)
        return speech[np.arange(start, stop) % len(speech), None]

    hour = Recording(RATE, 3600 * RATE, 1, read)
    suitable_rate(hour, 0, np.arange(len(hour.frame_times())))
    assert 0 < sum(counts) < 10 * RATE


def test_upsampled_speech_has_the_formants_of_its_original(speech):
    original = signal.resample_poly(speech, 8000, RATE)
    copy = quantised(signal.resample_poly(original, 44_100, 8000))
    ours, theirs = (
        track(Recording.from_array(*sound)).observations
        for sound in ((copy, 44_100), (original, 8000))
    )
    errors = np.abs(ours.values / theirs.values - 1)[theirs.valid()]
    assert np.nanmedian(errors, axis=0).max() < 0.02


def test_real_recordings_keep_their_rates(data):
    paths = [*data.glob("ema*/*/*.wav"), *data.glob("speech/**/*.wav")]
    assert len(paths) > 40
    for path in paths:
        samples, rate = soundfile.read(path)
        assert suited(samples, rate).rate == rate, path.name


@pytest.mark.parametrize("bass_db", [-15, 15])
def test_a_microphones_bass_moves_neither_f1_nor_the_tract(bass_db):
    """Praat's own analysis, which a ceiling asks for, shows what there is to undo."""
    said = np.concatenate([resonator_vowel([*x, 3500, 4500]) for x in VOWELS * 2])
    coloured = filtered(said, RATE, [150, 350], [bass_db, 0])

    def compared(settings):
        tracks = [track(Recording.from_array(x, RATE), settings) for x in (said, coloured)]
        first, second = (x.observations for x in tracks)
        is_close = (first.weight > 0.5) & (first.values[:, 0] < 400)
        f1 = np.median(second.values[is_close, 0] / first.values[is_close, 0])
        return np.abs(np.log([f1, fit_speaker([second]).size / fit_speaker([first]).size]))

    assert compared(TrackSettings(ceiling=5000))[0] > 0.05
    assert (compared(TrackSettings()) < [0.025, 0.01]).all()


def test_a_close_vowels_f1_is_not_taken_for_bass():
    found = track(Recording.from_array(resonator_vowel([270, 2300, 3000, 3500], seconds=2), RATE))
    assert found.settings["bass_gain_db"] == 0
