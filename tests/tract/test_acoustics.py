import numpy as np
import parselmouth
import pytest

from codebook_core.files.sources import open_source
from codebook_core.files.table_contents import read_area_functions
from codebook_core.kernels import blocks_to_rows, rows_to_blocks
from codebook_core.tract.acoustics import log_spectrum_to_cepstrum, pole_shifts
from codebook_core.tract.geometry import Tubes, shapes_to_tubes
from codebook_core.tract.parameters import SOUND_RATE as RATE
from codebook_core.tract.simulation import (
    Simulation,
    shapes_to_resonances,
    shapes_to_transfer,
    tubes_to_resonances,
)
from codebook_core.tract.sound import speak
from codebook_core.tract.speaker import Speaker
from codebook_core.tract.vowels import VOWEL_SHAPES, random_shapes
from tests.helpers import REFERENCE_TABLES, numbers, read_rows, shapes_of, vowel_path
from tests.numpy_acoustics import count_poles, inverse_transfer, polish_poles, sweep_peaks


def test_formants_and_bandwidths_match_vtcalcs():
    rows = read_rows(REFERENCE_TABLES / "vtcalcs_formants.csv")
    found = shapes_to_resonances(shapes_of(rows))
    error = np.abs(found.formants / numbers(rows, "F1", "F2", "F3") - 1)
    assert (np.median(error, axis=0) < 0.002).all()
    assert (np.percentile(error, 95, axis=0) < 0.012).all()
    assert (
        np.nanmedian(np.abs(found.bandwidths / numbers(rows, "B1", "B2", "B3") - 1), axis=0) < 0.1
    ).all()


def test_two_poles_under_one_peak_are_both_found():
    rows = read_rows(REFERENCE_TABLES / "vtcalcs_merged_peaks.csv")
    np.testing.assert_allclose(
        shapes_to_resonances(shapes_of(rows)).formants,
        numbers(rows, "pole1", "pole2", "pole3"),
        rtol=0.01,
    )


def test_poles_are_distinct_and_in_order_on_100000_shapes(rng):
    shapes = random_shapes(100_000, rng)[0]
    three, four = shapes_to_resonances(shapes), shapes_to_resonances(shapes, count=4)
    assert (np.diff(four.formants) > 0).all() and (four.bandwidths > 0).all()
    assert np.hypot(np.diff(four.formants), np.diff(four.bandwidths) / 2).min() > 2  # Hz
    np.testing.assert_allclose(three.formants, four.formants[:, :3], atol=0.5)


def test_poles_are_the_lowest_zeros_of_the_numpy_line(rng):
    shapes = random_shapes(5000, rng)[0]
    breadth = shapes_to_resonances(shapes).bandwidths.max(axis=1)
    shapes = np.vstack(
        [shapes[:15], shapes[breadth.argsort()[-15:]]]
    )  # ordinary ones, and the hardest
    found, tubes = shapes_to_resonances(shapes, count=4), shapes_to_tubes(shapes)
    for hz, width, areas, lengths in zip(
        found.formants, found.bandwidths, tubes.areas, tubes.lengths, strict=True
    ):
        poles = -np.pi * width + 2j * np.pi * hz
        assert np.abs(polish_poles(areas, lengths, poles) - poles).max() < 2 * np.pi * 0.5
        assert count_poles(areas, lengths, hz[2:].mean()) == 3


def test_the_transfer_function_matches_the_numpy_line():
    hz, tubes = np.arange(100.0, 5000, 100), shapes_to_tubes(VOWEL_SHAPES)
    expected = [
        1 / inverse_transfer(*tube, 2j * np.pi * hz)
        for tube in zip(tubes.areas, tubes.lengths, strict=True)
    ]
    np.testing.assert_allclose(shapes_to_transfer(VOWEL_SHAPES, hz), expected, rtol=0.005)


@pytest.mark.parametrize("sections", [1, 3, 40])
def test_a_uniform_tube_is_a_quarter_wave_resonator(sections):
    area, length = 4.0, 17.0
    tubes = Tubes(np.full((1, sections), area), np.full((1, sections), length / sections))
    lossless = (
        np.array([3, 5, 7]) * 35_000 / (4 * (length + 8 / (3 * np.pi) * np.sqrt(area / np.pi)))
    )
    np.testing.assert_allclose(tubes_to_resonances(tubes).formants[0, 1:], lossless, rtol=0.012)


def test_published_tubes_match_vtcalcs_or_have_a_pole_that_is_no_peak(data):
    expected = read_rows(REFERENCE_TABLES / "vtcalcs_tube_formants.csv")
    for name in ("fant1960", "story1996"):
        with open_source(data / "areas" / f"{name}.csv") as source:
            areas, lengths, names = read_area_functions(source)
        rows = [row for row in expected if row["source"] == name]
        assert names["vowel"].tolist() == [row["vowel"] for row in rows]
        found = tubes_to_resonances(Tubes(areas, lengths)).formants[:, :3]
        for ours, theirs, *tube in zip(
            found, numbers(rows, "F1", "F2", "F3"), areas, lengths, strict=True
        ):
            if np.abs(ours / theirs - 1).max() > 0.02:
                np.testing.assert_allclose(sweep_peaks(*tube)[:3], theirs, rtol=0.02)
                assert count_poles(*tube, ours[2] + 5) == 3


def test_a_closed_shape_has_no_formants():
    found = shapes_to_resonances(
        np.array([[0, 0, 0, 0, -3, 0, 0], [3, -3, 3, 0, 0, 0, 0], [0] * 7])
    )
    assert np.isnan(found.formants[:2]).all() and np.isnan(found.bandwidths[:2]).all()
    assert np.isfinite(found.formants[2]).all()


def test_a_shape_does_not_depend_on_its_neighbours_or_the_cores(rng):
    shapes = random_shapes(20_000, rng)[0]
    order, formants = rng.permutation(len(shapes)), shapes_to_resonances(shapes).formants
    np.testing.assert_array_equal(shapes_to_resonances(shapes, jobs=2).formants, formants)
    np.testing.assert_allclose(
        shapes_to_resonances(shapes[order]).formants, formants[order], rtol=1e-5
    )


def test_size_divides_every_formant():
    small = shapes_to_resonances(VOWEL_SHAPES, Speaker(0.8, 0.8)).formants
    np.testing.assert_allclose(small, shapes_to_resonances(VOWEL_SHAPES).formants / 0.8, rtol=1e-6)


def test_a_cosine_in_the_log_spectrum_is_one_cepstral_coefficient():
    cepstrum = log_spectrum_to_cepstrum(5 + np.cos(3 * np.pi * (np.arange(36) + 0.5) / 36))
    assert cepstrum[2] > 1 and np.abs(np.delete(cepstrum, 2)).max() < 1e-12


def test_sound_follows_pitch_loudness_and_duration():
    time, shapes = vowel_path()
    samples = speak(
        time,
        shapes,
        pitch=np.linspace(120, 220, len(time)),
        loudness=np.where(time < 0.75, -20.0, -35.0),
        duration=1.6,
    )
    assert len(samples) == 1.6 * RATE
    pitch = parselmouth.Sound(samples, RATE).to_pitch()
    np.testing.assert_allclose(
        [pitch.get_value_at_time(t) for t in (0.3, 1.2)], [140, 200], rtol=0.02
    )
    levels = [20 * np.log10(samples[start : start + 6000].std()) for start in (3000, 14_000)]
    np.testing.assert_allclose(levels, [-20, -35], atol=1)


def test_jumps_and_closures_do_not_click():
    shapes = np.repeat(
        [VOWEL_SHAPES[0], [0, 0, 0, 0, -3, 0, 0], VOWEL_SHAPES[4], VOWEL_SHAPES[7]], 20, axis=0
    )
    samples = speak(0.01 * np.arange(80), shapes)
    assert samples[int(0.25 * RATE) : int(0.35 * RATE)].std() < 0.4 * samples[:2400].std()
    # A click would reach above the band that is synthesised.
    spectrum = np.abs(np.fft.rfft(samples)) ** 2
    assert spectrum[-len(spectrum) // 80 :].sum() < 1e-7 * spectrum.sum()
    assert max(abs(samples[0]), abs(samples[-1])) < 1e-4


def test_sensitivity_functions_match_finite_differences_of_the_numpy_line(rng):
    tubes = shapes_to_tubes(VOWEL_SHAPES)
    found = tubes_to_resonances(tubes, count=3)
    poles = (2j * np.pi * found.formants - np.pi * found.bandwidths).astype(np.complex64)
    # The tubes themselves, then with each area changed, then with each length changed.
    changes = 1 + 0.01 * rng.normal(size=tubes.areas.shape)
    areas = np.stack([tubes.areas, tubes.areas * changes, tubes.areas])
    lengths = np.stack([tubes.lengths, tubes.lengths, tubes.lengths * changes])
    blocks = (np.stack([rows_to_blocks(x) for x in sizes]) for sizes in (areas, lengths))
    shifts = blocks_to_rows(pole_shifts(*blocks, rows_to_blocks(poles.view("f4"))), len(poles))
    for vowel, tube in np.ndindex(len(poles), 3):
        middle = np.array([areas[0, vowel], lengths[0, vowel]])
        step = 0.1 * ([areas[tube, vowel], lengths[tube, vowel]] - middle)
        above, below = (
            polish_poles(*x, poles[vowel].astype(complex)) for x in (middle + step, middle - step)
        )
        np.testing.assert_allclose(
            shifts[vowel, :, tube], 5 * (above - below).imag, rtol=0.01, atol=0.05
        )


@pytest.mark.parametrize("features", ["formants", "cepstrum"])
def test_the_simulations_jacobian_matches_finite_differences(rng, features):
    model = Simulation(features, Speaker(0.8, 0.9), leak=0.07)
    shapes = np.hstack([VOWEL_SHAPES / 2, rng.uniform(0.05, 0.3, (len(VOWEL_SHAPES), 5))])
    values, jacobian = model.linearise(shapes)
    slopes = [(model.predict(shapes + step) - values) / 0.02 for step in 0.02 * np.eye(12)]
    np.testing.assert_allclose(values, model.predict(shapes), atol=1e-5)
    errors = np.linalg.norm(jacobian - np.stack(slopes, axis=2), axis=2)
    assert (errors < 0.05 * np.linalg.norm(jacobian, axis=2)).all()
