import numpy as np
import parselmouth
import pytest
import soundfile
from scipy import signal

from codebook_core.errors import InputError
from codebook_core.speech import burg
from codebook_core.speech import recording as recording_module
from codebook_core.speech.burg import formant_peaks, resampled, within_rate
from codebook_core.speech.cepstrum import to_model_cepstra
from codebook_core.speech.conditioning import choose_channel
from codebook_core.speech.formants import read_peaks
from codebook_core.speech.recording import AudioSegment, Recording
from codebook_core.speech.settings import TrackSettings
from codebook_core.speech.tracking import track
from codebook_core.tract.parameters import SOUND_RATE as RATE
from codebook_core.tract.simulation import shapes_to_cepstra
from codebook_core.tract.sound import speak
from codebook_core.tract.vowels import VOWEL_SHAPES
from tests.helpers import resonator_vowel

MAN = np.array([[300, 2200, 2900], [700, 1200, 2500], [500, 1500, 2500], [350, 900, 2300.0]])


def vowels(scale=1.0, rate=RATE, pitch=100):
    return np.concatenate(
        [
            resonator_vowel(scale * np.append(row, [3500, 4500]), rate=rate, pitch=pitch)
            for row in MAN
        ]
    )


def at(found, values, times):
    return values[np.abs(found.observations.time - np.array(times)[:, None]).argmin(axis=1)]


@pytest.fixture(scope="module")
def sentence(files):
    return soundfile.read(files / "say.wav")[0]


@pytest.mark.parametrize(
    ("scale", "rate", "pitch"),
    [(1, 16_000, 100), (1, 8000, 100), (1.17, 44_100, 180), (1.35, 96_000, 200)],
)
def test_known_formants_are_found_for_any_size_and_rate(scale, rate, pitch):
    found = track(Recording.from_array(vowels(scale, rate, pitch), rate))
    error = np.abs(at(found, found.observations.values, [0.2, 0.6, 1.0, 1.4]) / (scale * MAN) - 1)
    assert np.median(error) < 0.03 and error[:, 1:].max() < 0.08
    assert found.settings["ceiling_hz"] <= rate / 2
    assert found.settings["speaker_ceiling_hz"] == pytest.approx(5000 * scale, rel=0.15)


def test_with_a_ceiling_the_formants_are_praats_own(sentence):
    # Praat centres its frames. At this length they fall on multiples of 10 ms, as ours do.
    step = RATE // 100
    sentence = sentence[: len(sentence) // step * step - 1]
    found = track(Recording.from_array(sentence, RATE), TrackSettings(ceiling=5000))
    praat = parselmouth.Sound(sentence, RATE).to_formant_burg(0.01, 5, 5000)
    np.testing.assert_allclose(found.observations.time, praat.xs(), atol=1e-4)
    expected = np.array([[praat.get_value_at_time(n, t) for n in (1, 2, 3)] for t in praat.xs()])
    heard = found.observations.weight > 0
    assert np.nanpercentile(np.abs(found.observations.values / expected - 1)[heard], 90) < 0.005


@pytest.mark.parametrize(("rate", "lower"), [(16_000, 10_700), (44_100, 9340), (8000, 7501.3)])
def test_resampling_gives_praats_own_samples(rng, rate, lower):
    samples = rng.normal(size=9001)
    ours = resampled(AudioSegment(samples, rate, 1.5, np.empty(0)), lower)
    praats = parselmouth.Sound(samples, rate, 1.5).resample(lower, 50)
    assert ours.start + 0.5 / lower == pytest.approx(praats.x1, abs=1e-12)
    # Praat shortens its filter at the ends, which lie in a stretch's margins.
    np.testing.assert_allclose(ours.samples[50:-50], praats.values[0, 50:-50], atol=1e-5)


def test_a_long_recording_has_no_seams(sentence, monkeypatch):
    whole = track(Recording.from_array(sentence, RATE), TrackSettings(ceiling=5000)).observations
    monkeypatch.setattr(recording_module, "LONGEST_SEGMENT", 37)
    pieces = track(Recording.from_array(sentence, RATE), TrackSettings(ceiling=5000)).observations
    np.testing.assert_array_equal(pieces.time, whole.time)
    assert np.nanpercentile(np.abs(pieces.values / whole.values - 1)[whole.weight > 0], 90) < 0.005
    assert np.abs(pieces.weight - whole.weight).mean() < 0.02


def test_silence_and_noise_get_no_weight_and_hiss_is_sibilant(rng):
    vowel, noise = resonator_vowel([500, 1500, 2500, 3500, 4500]), rng.normal(0, 0.05, 6400)
    hiss = signal.sosfilt(signal.butter(6, 4000, "high", fs=RATE, output="sos"), noise)
    found = track(Recording.from_array(np.concatenate([np.zeros(6400), vowel, noise, hiss]), RATE))
    time, weight = found.observations.time, found.observations.weight
    assert (weight[(time < 0.36) | (time > 0.84)] == 0).all()
    assert (weight[(time > 0.45) & (time < 0.75)] > 0.9).all()
    np.testing.assert_array_equal(
        at(found, found.observations.sibilance, [0.2, 0.6, 1.4]), [0, 0, 1]
    )


def test_weight_follows_the_local_signal_to_noise_ratio(sentence, rng):
    padded = np.pad(sentence, 8000)
    found = track(
        Recording.from_array(
            np.append(padded, padded + rng.normal(0, 0.5 * sentence.std(), len(padded))), RATE
        )
    )
    clean, noisy = np.array_split(found.observations.weight, 2)
    assert 0.05 * clean.sum() < noisy.sum() < 0.75 * clean.sum()


def test_a_click_does_not_silence_quiet_speech(sentence):
    quiet = 0.03 * sentence / np.abs(sentence).max()
    clicked = quiet.copy()
    clicked[800:803] = 0.99
    before, after = (
        track(Recording.from_array(x, RATE)).observations.weight > 0 for x in (quiet, clicked)
    )
    assert (before != after).sum() < 10 < before.sum()


@pytest.mark.parametrize("is_narrow", [False, True])
def test_only_a_narrow_band_is_analysed_at_a_lower_rate(rng, is_narrow):
    samples = vowels()
    samples = samples + rng.normal(0, 0.01 * samples.std(), len(samples))
    if is_narrow:
        samples = signal.resample(signal.resample(samples, len(samples) // 2), len(samples))
    found = track(Recording.from_array(samples, RATE))
    assert found.recording.rate == (8000 if is_narrow else RATE)


def test_a_silent_recording_is_refused():
    with pytest.raises(InputError, match="silent"):
        track(Recording.from_array(np.full(16_000, 0.01), RATE))


@pytest.mark.parametrize("other", ["silent", "hiss", "laryngograph", "hum", "crosstalk"])
@pytest.mark.parametrize("place", [0, 1])
def test_the_channel_with_the_speech_is_chosen(sentence, rng, other, place):
    time = np.arange(len(sentence)) / RATE
    envelope = signal.sosfiltfilt(signal.butter(2, 20, fs=RATE, output="sos"), np.abs(sentence))
    channel = {
        "silent": np.zeros(len(time)),
        "hiss": rng.normal(0, 0.2, len(time)),
        "laryngograph": 8
        * envelope
        * signal.sawtooth(2 * np.pi * (90 * time + 10 * time**2), 0.15),
        "hum": 0.5 * np.sin(2 * np.pi * 50 * time),
        "crosstalk": 0.01 * sentence,
    }[other]
    assert (
        choose_channel(
            Recording.from_array(np.roll(np.column_stack([sentence, channel]), place, axis=1), RATE)
        )
        == place
    )


def test_an_inverted_channel_does_not_cancel(sentence):
    mono, stereo = (
        track(Recording.from_array(x, RATE))
        for x in (sentence, np.column_stack([sentence, -sentence]))
    )
    np.testing.assert_array_equal(stereo.observations.values, mono.observations.values)


def test_lost_and_spurious_peaks_are_renumbered():
    peaks = np.tile(np.column_stack([MAN, np.full((4, 2), [3500, 4500])]), (10, 1))
    widths = np.full(peaks.shape, 80.0)
    peaks[0] = [1500, 2500, 3500, 4500, np.nan]
    peaks[1], widths[1, 1] = [300, 1000, 2250, 2950, 3500], 2500
    formants = read_peaks(peaks, widths, np.ones(40))
    np.testing.assert_array_equal(formants[0], [np.nan, 1500, 2500])
    np.testing.assert_array_equal(formants[1], [300, 2250, 2950])
    np.testing.assert_array_equal(formants[2:], peaks[2:, :3])


def test_measured_cepstra_follow_the_models():
    samples = speak(0.01 * np.arange(330), VOWEL_SHAPES.repeat(30, axis=0))
    found = track(Recording.from_array(samples, RATE), TrackSettings("cepstrum"))
    measured = at(found, to_model_cepstra(found.observations, 1), 0.15 + 0.3 * np.arange(11))
    ours, model = (x - x.mean(axis=0) for x in (measured, shapes_to_cepstra(VOWEL_SHAPES)))
    assert np.corrcoef(ours.ravel(), model.ravel())[0, 1] > 0.97


@pytest.mark.parametrize(("rate", "ceiling"), [(16_000, 5000), (44_100, 5000), (8000, 5500)])
def test_burgs_peaks_and_bandwidths_are_praats_in_every_frame(rng, rate, ceiling):
    # At this length no frame is centred on a sample, where rounding would choose its start.
    samples = vowels(rate=rate)[: round(1.505 * rate)]
    samples = (samples + rng.normal(0, 1e-3 * samples.std(), len(samples))).astype("f4")
    maximum, count = within_rate(ceiling, rate)
    praats = parselmouth.Sound(samples, rate).to_formant_burg(0.01, count, maximum)
    times = praats.xs()[2:-2]  # Praat shortens its resampling filter at the ends
    found = formant_peaks(AudioSegment(samples, rate, 0, times), ceiling)
    for ours, value_at in zip(
        found, (praats.get_value_at_time, praats.get_bandwidth_at_time), strict=True
    ):
        expected = [[value_at(n, time) for n in (1, 2, 3)] for time in times]
        np.testing.assert_allclose(ours[:, :3], expected, rtol=2e-3, atol=0.5)


def test_digital_silence_has_no_peaks():
    silence = AudioSegment(np.zeros(8000, "f4"), RATE, 0, np.array([0.1, 0.2]))
    assert np.isnan(formant_peaks(silence, 5000)).all()


@pytest.mark.parametrize("degree", [4, 7, 10])
def test_roots_are_those_that_numpy_finds(rng, degree):
    pairs = rng.uniform(0.2, 0.999, (500, degree // 2)) * np.exp(
        1j * rng.uniform(0, np.pi, (500, degree // 2))
    )
    pairs[::2, 1] = 0.999 * pairs[::2, 0]  # formants that all but merge
    wanted = np.hstack([pairs, pairs.conj(), rng.uniform(-1, 1, (500, degree % 2))])
    polynomials = np.array([np.poly(roots).real for roots in wanted])
    for found, polynomial in zip(burg._roots(polynomials), polynomials, strict=True):
        assert np.abs(found[:, None] - np.roots(polynomial)).min(axis=0).max() < 1e-4
