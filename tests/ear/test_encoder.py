"""The encoder against the reference implementation, and the parts that teaching is made of."""

import math

import numpy as np
import pytest
from scipy.special import log_softmax

from codebook_core.ear.encoder import encode, gelu, levelled_mels, mel_filters, power_spectra
from codebook_core.ear.network import REACH, Batch, _forward, entropy_gradients, posteriors
from codebook_core.ear.readout import smoothed
from codebook_core.ear.settings import ANSWERS
from codebook_core.ear.training import NO_PHONES, TrainingExample, pack, regress, unpack
from codebook_core.ear.weights import get_weights
from codebook_core.pipeline.job import shipped_ear
from tests.helpers import REFERENCE_TABLES, numbers, read_rows


def chirp(rate=16_000, buzz=0.05):
    t = np.arange(2 * rate) / rate
    glide = 0.3 * np.sin(2 * np.pi * (200 * t + 400 * t * t)) * np.sin(3 * np.pi * t) ** 2
    return (glide + buzz * np.sign(np.sin(2 * np.pi * 113 * t))).astype(np.float32)


def test_spectra_and_hidden_states_are_the_reference_implementations():
    power = power_spectra(np.pad(chirp(), (0, 448_000)), 16_000, 0.01 * np.arange(3000))
    # The reference mirrors the first samples, where we take silence.
    mirrored = np.concatenate([chirp()[400:0:-1], chirp()])
    power[:2] = power_spectra(mirrored, 16_000, np.array([0.025, 0.035]))
    mels = np.log10(np.maximum(power @ mel_filters(), 1e-10))
    mels = (np.maximum(mels, mels.max() - 8) + 4) / 4
    *where, expected = numbers(
        read_rows(REFERENCE_TABLES / "whisper_mels.csv"), "frame", "mel", "value"
    ).T
    np.testing.assert_allclose(mels[tuple(np.array(where, int))], expected, atol=2e-4)
    states = np.array([np.zeros((1500, 384)), *encode(get_weights(), mels)])
    *where, expected = numbers(
        read_rows(REFERENCE_TABLES / "whisper_states.csv"), "layer", "state", "unit", "value"
    ).T
    np.testing.assert_allclose(states[tuple(np.array(where, int))], expected, atol=2e-3)


@pytest.mark.parametrize(("rate", "gain"), [(44_100, 1), (48_000, 0.01), (8000, 3)])
def test_neither_rate_nor_gain_changes_the_spectra(rate, gain):
    centres = 0.1 + 0.01 * np.arange(180)
    usual, other = (
        levelled_mels(power_spectra(g * chirp(r, 0), r, centres))
        for r, g in ((16_000, 1), (rate, gain))
    )
    assert np.abs(usual - other)[usual > 0.5].max() < 0.03


def test_gelu_is_the_exact_one():
    x = np.linspace(-12, 12, 4801)
    exact = [0.5 * v * (1 + math.erf(v / 2**0.5)) for v in x]
    np.testing.assert_allclose(gelu(x.astype(np.float32)), exact, atol=5e-6)


def test_back_propagation_equals_finite_differences(rng):
    sizes = ((5, 4), (5 * 4, 6), (3 * 6, 6), (6, len(ANSWERS) + 3))
    layers = [rng.normal(size=shape) / 2 for size in sizes for shape in (size, size[1:])]
    states, wanted = rng.normal(size=(2, 3 + 2 * REACH, 5)), rng.uniform(size=(2, 3, len(ANSWERS)))
    wanted[0, 1], phones = np.nan, np.array([[0, -1, 2], [1, 1, -1]])

    def entropy():
        odds, of_phones = np.split(_forward(layers, states)[1][-1], [len(ANSWERS)], axis=2)
        chosen = np.take_along_axis(log_softmax(of_phones, axis=2), phones[..., None], 2)[..., 0]
        return (np.nansum(np.logaddexp(0, odds) - wanted * odds) - chosen[phones >= 0].sum()) / 6

    gradients = entropy_gradients(layers, Batch(states, wanted, phones))
    for layer, slopes in zip(layers, gradients, strict=True):
        before, change = entropy(), 1e-7 * rng.normal(size=layer.shape)
        layer += change
        assert entropy() - before == pytest.approx((slopes * change).sum(), rel=1e-3)


def test_an_answer_waits_for_only_80_ms_of_states(rng):
    network, states = shipped_ear("default", None).layers()[:-2], rng.normal(size=(30, 768))
    whole = np.hstack(posteriors(network, states))
    np.testing.assert_allclose(
        np.hstack(posteriors(network, states[:20]))[:16], whole[:16], atol=1e-5
    )


def test_regression_finds_a_linear_law_and_its_mean(rng):
    def smooth(packed):
        return smoothed(unpack(packed).astype(float), NO_PHONES)

    law, lessons = rng.normal(size=(6, 2)), []
    for _ in range(8):
        packed = pack(rng.normal(size=(200, 6)))
        flesh = smooth(packed) @ law + [3, -1]
        flesh[:20] = np.nan
        lessons.append(TrainingExample(packed, flesh, np.empty((200, 0)), np.zeros(200)))
    both = slice(2)
    np.testing.assert_allclose(regress(lessons, 1e-6, both)[1], [3, -1], atol=0.01)
    # However much a ridge shrinks it, it is given back the teacher's variance.
    packed, flesh = (np.vstack([getattr(x, n)[20:] for x in lessons]) for n in ("packed", "linear"))
    readout = smooth(packed) @ regress(lessons, 10, both)[0]
    np.testing.assert_allclose(readout.std(axis=0), flesh.std(axis=0), rtol=0.02)
    np.testing.assert_allclose(regress(lessons, 1e-6, both)[0], law, atol=0.01)
