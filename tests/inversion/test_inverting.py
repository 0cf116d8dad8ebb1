from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from codebook_core.codebook.building import build_polynomial_codebook
from codebook_core.codebook.settings import BuildSettings
from codebook_core.errors import InputError
from codebook_core.inversion import solver
from codebook_core.inversion.adaptation import SpeakerAdaptedModel, with_additions
from codebook_core.inversion.cost import build_problem, build_situation
from codebook_core.inversion.features import TRACT_FEATURES
from codebook_core.inversion.inverting import invert
from codebook_core.inversion.refinement import refine
from codebook_core.inversion.settings import InversionSettings
from codebook_core.inversion.solver import searched_start
from codebook_core.inversion.speaker_fit import fit_speaker
from codebook_core.inversion.timeline import differenced
from codebook_core.inversion.uncertainty import standard_deviations, window_deviations
from codebook_core.pipeline.codebooks import default_codebook
from codebook_core.pipeline.speech import to_observations
from codebook_core.pipeline.synth import noisy_walk
from codebook_core.speech.observations import Observations
from codebook_core.speech.recording import Recording
from codebook_core.speech.settings import TrackSettings
from codebook_core.speech.tracking import track
from codebook_core.tract.geometry import is_allowed
from codebook_core.tract.parameters import CLOSED_AREA, MIN_AREA
from codebook_core.tract.parameters import SOUND_RATE as RATE
from codebook_core.tract.scales import bark_to_hz, hz_to_bark
from codebook_core.tract.simulation import shapes_to_resonances
from codebook_core.tract.sound import speak
from codebook_core.tract.speaker import REFERENCE, Speaker
from codebook_core.tract.vowels import VOWEL_SHAPES, vowel_like_shapes
from tests.helpers import as_tokens, observed_path, vowel_path, whole

VOWEL_FORMANTS = shapes_to_resonances(VOWEL_SHAPES).formants


def inverted(observations, codebook, **settings):
    return invert(observations, codebook, InversionSettings(**settings), speaker=REFERENCE)


def make_targets(observations, speaker):
    return TRACT_FEATURES[observations.features].targets(
        observations, speaker, InversionSettings().observation
    )


def misfit_in_bark(found, formants):
    model = shapes_to_resonances(whole(found), found.speaker).formants
    return np.abs(hz_to_bark(model) - hz_to_bark(formants[found.rows])).max(axis=1)


@pytest.mark.parametrize(
    ("method", "order", "median", "most"),
    [
        ("refine", 1, 0.005, 0.02),
        ("refine", 2, 0.005, 0.02),
        ("mlp", 1, 0.01, 0.05),
        ("dp", 1, 0.03, 0.12),
        ("dp", 2, 0.03, 0.12),
    ],
)
def test_round_trip_through_the_vowels(method, order, median, most):
    observed = observed_path()
    found = inverted(observed, default_codebook(method), k=1000, order=order)
    error = np.abs(shapes_to_resonances(whole(found)).formants / observed.values - 1)
    assert np.median(error, axis=0).max() < median and np.percentile(error.max(axis=1), 95) < most


@pytest.mark.parametrize("k", [0.01, 0.3, 1000])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("priors", [0, 1])
def test_refinement_costs_no_more_than_its_start(codebook, k, order, priors):
    situation = build_situation(
        to_observations(noisy_walk(150, 0.2, 0.3, order)),
        codebook,
        Speaker(0.9, 1),
        InversionSettings(k, order, priors=priors),
    )
    problem = build_problem(situation)
    start = problem.start if priors else searched_start(situation, problem)
    costs = [
        problem.frame_costs(x).sum()
        + (differenced(problem.differences, problem.motion(x)) ** 2).sum()
        for x in (refine(problem, start, steps=steps).shapes for steps in (0, 1, 3, 40))
    ]
    assert np.isfinite(costs[0]) and costs == sorted(costs, reverse=True) and costs[-1] < costs[0]


@pytest.mark.parametrize("method", ["refine", "dp", "mlp"])
@pytest.mark.parametrize("seed", range(4))
def test_any_formants_at_all_give_allowed_shapes(method, seed):
    rng = np.random.default_rng(seed)
    frames = [1, 2, 3, 120][seed]
    values = np.sort(rng.uniform(100, 4000, (frames, 3)), axis=1)
    values[rng.uniform(size=values.shape) < 0.2] = np.nan
    observed = Observations(
        rng.exponential(0.02, frames).cumsum(), values, rng.uniform(size=frames).round()
    )
    for order, k, priors in ((1, 1e4, 0), (2, 1e-3, 0), (1, 1e4, 1), (2, 1e-3, 1)):
        found = inverted(observed, default_codebook(method), k=k, order=order, priors=priors)
        assert found.shapes.shape == (frames, 7) and np.abs(found.shapes).max() <= 3
        assert is_allowed(whole(found), CLOSED_AREA if priors else MIN_AREA).all()
        assert np.isfinite(found.shape_sd).all()


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("step", [0.0025, 0.02])
def test_another_frame_rate_gives_the_same_path(codebook, step, order):
    usual, other = observed_path(), observed_path(step)
    paths = [inverted(one, codebook, order=order).shapes for one in (usual, other)]
    resampled = np.column_stack([np.interp(usual.time, other.time, x) for x in paths[1].T])
    *seen, larynx = np.sqrt(np.mean((resampled - paths[0]) ** 2, axis=0))
    assert max(seen) < 0.04 and larynx < 0.2  # the sound holds it only loosely


def test_absent_rows_and_empty_rows_are_the_same_gap_and_it_is_uncertain(codebook):
    observed = observed_path()
    gap = (observed.time > 0.6) & (observed.time < 0.8)
    empty, absent = (
        inverted(observed.without(gap), codebook),
        inverted(observed.take(np.flatnonzero(~gap)), codebook),
    )
    np.testing.assert_allclose(absent.shapes, empty.shapes[~gap], atol=0.02)
    assert (empty.shape_sd[70] > np.median(empty.shape_sd[~gap], axis=0)).all()
    assert empty.shape_sd[70, 1] > 1.3 * np.median(empty.shape_sd[~gap, 1])


def test_two_formants_still_count(codebook):
    observed = observed_path()
    found = inverted(replace(observed, values=observed.values * [1, 1, np.nan]), codebook, k=1000)
    assert (
        np.median(np.abs(shapes_to_resonances(whole(found)).formants / observed.values - 1)[:, :2])
        < 0.005
    )


def test_lost_formants_and_octave_jumps_do_not_drag_the_path(codebook):
    observed = observed_path()
    values = observed.values.copy()
    values[40:45] = np.column_stack([values[40:45, 1:], np.full(5, 3500)])
    values[90:94, 1] *= 2
    clean, spoilt = (
        inverted(observed.without((values != observed.values).any(axis=1)), codebook),
        inverted(replace(observed, values=values), codebook),
    )
    assert (spoilt.weight[40:45] == 0).all()
    assert np.abs(spoilt.shapes - clean.shapes).max() < 0.1


def test_a_quick_glide_is_not_taken_for_a_jump():
    time = 0.01 * np.arange(41)
    dip = np.exp(-0.5 * ((time - 0.2) / 0.02) ** 2)
    formants = np.column_stack([450 - 130 * dip, 1500 - 700 * dip, 2400 - 200 * dip])
    assert make_targets(Observations(time, formants, np.ones(41)), REFERENCE).weight.min() > 0.9


def test_a_higher_k_fits_better_and_moves_more(codebook):
    observed = to_observations(noisy_walk(200, 0.1, 0.2, 0))
    found = [inverted(observed, codebook, k=k, priors=0) for k in (0.01, 1, 100)]
    assert (np.diff([np.nanmean(one.misfit) for one in found]) < 0).all()
    assert (np.diff([np.diff(one.shapes, axis=0).std() for one in found]) > 0).all()


@pytest.mark.parametrize("method", ["refine", "dp", "mlp"])
def test_a_fixed_parameter_holds_and_the_others_make_up_for_it(method):
    observed = observed_path()
    found = inverted(observed, default_codebook(method), k=100, fixed=(("jaw", -0.5),))
    assert (found.shapes[:, 0] == -0.5).all() and (found.shape_sd[:, 0] == 0).all()
    assert np.median(misfit_in_bark(found, observed.values)) < 0.2


def test_fixing_the_lips_shut_is_refused(codebook):
    with pytest.raises(InputError, match="`fixed`"):
        inverted(observed_path(), codebook, fixed=(("lip_height", -3),))


def test_the_papers_own_partial_codebook_can_be_searched():
    book = build_polynomial_codebook(
        BuildSettings(0, 3, 1, np.inf, "longest", "reject", min_volume=10)
    )
    assert (book.locate(inverted(observed_path(), book, priors=0).shapes) >= 0).all()
    assert inverted(observed_path(), book).shapes.min() >= 0


def test_the_codebook_answers_for_the_sound_though_the_additions_are_free(codebook):
    class Sharp:
        """The default codebook with every formant 5% higher."""

        features, parameters = codebook.features, codebook.parameters

        def predict(self, shapes):
            return 1.05 * codebook.predict(shapes)

    shapes = np.pad(VOWEL_SHAPES, ((0, 0), (0, 5)))
    shapes[:, 7] = 0.5
    exact = shapes_to_resonances(shapes).formants
    plain, sharp = (
        bark_to_hz(with_additions(SpeakerAdaptedModel(x, REFERENCE), REFERENCE).predict(shapes))
        for x in (codebook, Sharp())
    )
    np.testing.assert_allclose(np.median(plain / exact, axis=0), 1, atol=0.005)
    np.testing.assert_allclose(np.median(sharp / exact, axis=0), 1.05, atol=0.01)


def test_tokens_are_made_and_do_not_depend_on_each_other(codebook):
    found = inverted(as_tokens(VOWEL_FORMANTS), codebook)
    assert misfit_in_bark(found, VOWEL_FORMANTS).max() < 0.3
    np.testing.assert_allclose(
        inverted(as_tokens(VOWEL_FORMANTS[4:5]), codebook).shapes[0], found.shapes[4], atol=0.01
    )


def test_solutions_are_distinct_and_all_make_the_vowel(codebook):
    found = inverted(as_tokens(VOWEL_FORMANTS), codebook, solutions=4)
    assert np.bincount(found.rows).tolist() == [4] * 11
    assert misfit_in_bark(found, VOWEL_FORMANTS).max() < 0.3 and is_allowed(found.shapes).all()
    for shapes in found.shapes.reshape(11, 4, 7):
        assert np.linalg.norm(shapes[:, None] - shapes, axis=2)[np.triu_indices(4, 1)].min() >= 1


@pytest.mark.parametrize(
    "speaker", [Speaker(1, 1), Speaker(0.8, 0.9), Speaker(0.62, 0.75), Speaker(1.12, 1.1)]
)
def test_known_scales_are_recovered(speaker):
    for observed in (
        observed_path(speaker=speaker),
        as_tokens(shapes_to_resonances(VOWEL_SHAPES, speaker).formants),
    ):
        fitted = fit_speaker([observed])
        assert fitted.size == pytest.approx(speaker.size, rel=0.02)
        assert (fitted.pharynx, fitted.mouth) == pytest.approx(
            (speaker.pharynx, speaker.mouth), rel=0.04
        )


def test_proportion_is_read_from_the_sound_and_not_only_from_size():
    long, short = (
        fit_speaker([observed_path(speaker=Speaker.from_size(0.9, ratio))]) for ratio in (1.15, 0.8)
    )
    assert long.proportion > 1.1 * short.proportion


def test_one_vowel_held_for_a_minute_is_not_taken_for_a_size():
    for formants in VOWEL_FORMANTS:
        held = Observations(0.01 * np.arange(6000), np.tile(formants, (6000, 1)), np.ones(6000))
        assert fit_speaker([held]).size == pytest.approx(1, abs=0.05)


def test_a_codebook_adapts_to_a_child(codebook):
    child, shapes = Speaker(0.65, 0.76), vowel_like_shapes(500)
    error = SpeakerAdaptedModel(codebook, child).predict(shapes) - hz_to_bark(
        shapes_to_resonances(shapes, child).formants
    )
    assert np.nanmean(np.abs(error)) < 0.04


def test_cepstra_recover_a_spoken_path_whatever_the_channel():
    book = build_polynomial_codebook(BuildSettings(degree=2, max_cells=60, features="cepstrum"))
    time, shapes = vowel_path()
    samples = speak(time, shapes, Speaker(0.85, 0.85))
    muffled = np.convolve(samples, [0.5, 0.4], "same")
    plain, tilted = (
        track(Recording.from_array(x, RATE), TrackSettings("cepstrum")).observations
        for x in (samples, muffled)
    )
    found = invert(plain, book)
    assert found.speaker.size == pytest.approx(0.85, rel=0.06)
    assert np.corrcoef(found.shapes[:, 1], np.interp(plain.time, time, shapes[:, 1]))[0, 1] > 0.9
    np.testing.assert_allclose(
        *(make_targets(x, found.speaker).values[20:-20] for x in (plain, tilted)), atol=0.1
    )
    with pytest.raises(InputError, match="features"):
        invert(observed_path(), book)


def test_sds_that_are_measured_window_by_window_are_those_of_the_whole_path(codebook, monkeypatch):
    monkeypatch.setattr(solver, "WINDOW", 40)
    situation = build_situation(observed_path(), codebook, REFERENCE, InversionSettings())
    problem = build_problem(situation)
    found = solver.solve(problem, partial(window_deviations, situation))
    assert len(problem) > 40 + solver.OVERLAP
    fresh = standard_deviations(situation, problem, found.shapes)
    np.testing.assert_allclose(found.sd, fresh, rtol=0.15)
    assert np.median(np.abs(found.sd / np.maximum(fresh, 1e-9) - 1)) < 0.01
