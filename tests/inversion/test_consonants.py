"""Gestures close the mouth where they should, and vowels keep their sound whatever their length."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from codebook_core.inversion import solver
from codebook_core.inversion.cost_terms import CachedMapping
from codebook_core.inversion.inverting import invert
from codebook_core.inversion.settings import InversionSettings
from codebook_core.inversion.timeline import blur, reach
from codebook_core.pipeline.codebooks import default_codebook
from codebook_core.speech.observations import Observations
from codebook_core.tract.flesh import FleshModel, shapes_to_flesh_points
from codebook_core.tract.gaps import shapes_to_gaps
from codebook_core.tract.geometry import shapes_to_tubes
from codebook_core.tract.scales import hz_to_bark
from codebook_core.tract.simulation import shapes_to_resonances
from codebook_core.tract.speaker import REFERENCE
from codebook_core.tract.vowels import VOWELS as VOWEL_SHAPES
from tests.helpers import held, observed_path, whole

VOWELS = {
    symbol: shapes_to_resonances(np.array([VOWEL_SHAPES[name]])).formants[0]
    for symbol, name in (("a", "aa"), ("i", "iy"), ("u", "uw"), ("e", "eh"))
}
GAPS = ("lip_aperture", "tongue_tip_gap", "tongue_body_gap")
MIDDLE = slice(26, 35)


def between(vowel, codebook, settings=None, **spans):
    weight = np.ones(61)
    weight[MIDDLE] = 0
    formants = np.tile(VOWELS[vowel], (61, 1)).astype(float)
    observed = Observations(
        0.01 * np.arange(61), formants, weight, evidence={"gestures": held(61, **spans)}
    )
    return invert(observed, codebook, settings, speaker=REFERENCE)


@pytest.mark.parametrize(("context", "vowel"), ["ai", "ia", "eu", "ua"])
def test_a_vowels_length_changes_neither_its_sound_nor_its_shape(codebook, context, vowel):
    bumps = [np.pad(np.sin(np.pi * np.arange(n) / n) ** 2, 15) for n in (8, 12, 20, 40)]
    share = np.concatenate(bumps)
    formants = VOWELS[context] + share[:, None] * np.subtract(VOWELS[vowel], VOWELS[context])
    observed = Observations(0.01 * np.arange(len(share)), formants, np.ones(len(share)))
    peaks = whole(invert(observed, codebook, speaker=REFERENCE))[share > 0.9999]
    error = hz_to_bark(shapes_to_resonances(peaks).formants) - hz_to_bark(np.array(VOWELS[vowel]))
    assert len(peaks) == 4 and np.abs(error).max() < 0.3
    assert np.ptp(shapes_to_flesh_points(peaks), axis=0).max() < 1.5


@pytest.mark.parametrize("formants", [[320, 1900, 2300], [450, 1500, 3000]])
def test_an_unusual_vowel_is_not_given_up_in_every_gap(codebook, formants):
    weight = 1.0 * (np.arange(210) % 30 < 15)
    observed = Observations(0.01 * np.arange(210), np.tile(formants, (210, 1)) * 1.0, weight)

    def swing(offset):
        shapes = whole(invert(observed, codebook, speaker=REFERENCE, offset=offset))
        return np.ptp(shapes_to_flesh_points(shapes[30:180]), axis=0).max()

    assert swing(None) < min(3, 0.7 * swing((0.0,) * 13))


@pytest.mark.parametrize("vowel", "aiu")
@pytest.mark.parametrize(
    ("gesture", "gap"),
    [
        ("labial_stop", 0),
        *((f"{place}_stop", 1) for place in ("dental", "alveolar", "postalveolar", "retroflex")),
        *((f"{place}_stop", 2) for place in ("palatal", "velar", "uvular")),
    ],
)
def test_a_stop_closes_its_own_place_while_it_is_held(codebook, vowel, gesture, gap):
    shapes = whole(between(vowel, codebook, **{gesture: MIDDLE}))
    gaps = np.column_stack([getattr(shapes_to_gaps(shapes), name) for name in GAPS])
    inside, around = (slice(MIDDLE.start + n, MIDDLE.stop - n) for n in (1, -1))
    assert (gaps[inside, gap] == 0).all() and (gaps[MIDDLE, gap] < 1.5).all()
    assert (gaps[MIDDLE, 0 if gap else 1] > 0.5).all()
    assert np.isnan(shapes_to_resonances(shapes[inside]).formants).all()
    assert (np.delete(gaps, around, axis=0) > 0.5).all()
    error = hz_to_bark(shapes_to_resonances(shapes[:15]).formants) - hz_to_bark(
        np.array(VOWELS[vowel])
    )
    assert np.abs(error).max() < 0.3


@pytest.mark.parametrize("vowel", "aiu")
def test_fricatives_are_narrow_but_open_and_in_their_order_from_the_lips(codebook, vowel):
    fronts = []
    for place in ("labiodental", "alveolar", "postalveolar", "velar", "uvular"):
        tubes = shapes_to_tubes(
            whole(between(vowel, codebook, **{f"{place}_fricative": MIDDLE}))[30:31]
        )
        found = tubes.measures()
        assert 0.02 < found["constriction_area"][0] < 0.35, place
        fronts.append(found["length"][0] - found["constriction_place"][0])
    assert fronts == sorted(fronts)


def test_the_tip_reaches_the_ridge_without_the_body(codebook):
    flesh = shapes_to_flesh_points(whole(between("a", codebook, alveolar_stop=MIDDLE)))
    tip, _, dorsum = (flesh[30] - flesh[0])[:3, 1]
    assert tip > 8 and dorsum < tip / 3


def test_a_velar_closes_further_forward_beside_i(codebook):
    front, back = (
        shapes_to_gaps(whole(between(vowel, codebook, velar_stop=MIDDLE))).tongue_body_place[30]
        for vowel in "iu"
    )
    assert front < back - 2


def test_the_velum_opens_ahead_of_a_nasal_and_is_shut_in_the_fricative_before_it(codebook):
    velum = between("a", codebook, labial_stop=MIDDLE, nasal=MIDDLE).velum
    assert (velum[MIDDLE] == 1).all() and 0.2 < velum[19] < 0.9 and not velum[:9].any()
    spans = {"alveolar_fricative": slice(16, 26), "labial_stop": MIDDLE, "nasal": MIDDLE}
    velum = between("a", codebook, **spans).velum
    assert not velum[:26].any() and (velum[MIDDLE] > 0.5).all()


@pytest.mark.parametrize(
    "settings", [{"priors": 0}, {"order": 2}, {"fixed": {"jaw": -1.5}}, {"k": 1000}]
)
@pytest.mark.parametrize("method", ["refine", "dp"])
def test_closures_are_made_under_any_settings(method, settings):
    found = between(
        "e", default_codebook(method), InversionSettings(**settings), alveolar_stop=MIDDLE
    )
    assert (shapes_to_gaps(whole(found)).tongue_tip_gap[MIDDLE] < 0.5).all()
    assert "fixed" not in settings or (found.shapes[:, 0] == -1.5).all()


def test_a_dark_l_keeps_its_low_second_formant(codebook):
    dark = np.array([380.0, 950, 2550])
    nearness = np.interp(np.arange(61), [16, 26, 34, 44], [0, 1, 1, 0])
    formants = VOWELS["e"] + nearness[:, None] * (dark - VOWELS["e"])
    evidence = {"gestures": held(61, lateral=MIDDLE)}
    observed = Observations(0.01 * np.arange(61), formants, np.ones(61), evidence=evidence)
    shape = whole(invert(observed, codebook, speaker=REFERENCE))[30:31]
    assert shapes_to_resonances(shape).formants[0, 1] == pytest.approx(dark[1], rel=0.08)
    assert shapes_to_gaps(shape).tongue_tip_gap < 3


def test_a_long_path_has_no_seams(codebook, monkeypatch):
    observed = replace(observed_path(), evidence={"gestures": held(151, velar_stop=slice(70, 78))})
    at_once = whole(invert(observed, codebook, speaker=REFERENCE))
    monkeypatch.setattr(solver, "WINDOW", 37)
    flesh = [
        shapes_to_flesh_points(x)
        for x in (at_once, whole(invert(observed, codebook, speaker=REFERENCE)))
    ]
    assert np.abs(flesh[0] - flesh[1]).max() < 0.5


def test_a_tuned_k_does_not_chase_the_models_mismatch(codebook):
    observed = replace(observed_path(), values=observed_path().values * [1, 1, 0.93])
    usual, tuned, given = (
        shapes_to_flesh_points(whole(invert(observed, codebook, settings, speaker=REFERENCE)))
        for settings in (None, InversionSettings(1000, k_is_tuned=True), InversionSettings(1000))
    )
    assert np.abs(tuned - usual).mean() < 0.5 * np.abs(given - usual).mean()


def test_timing_in_closed_form():
    time = 0.01 * np.arange(101)
    np.testing.assert_allclose(
        reach(time, time == 0.5, 0.1, 0.2)[[40, 45, 50, 60, 70]], [0, 0.5, 1, 0.5, 0], atol=1e-9
    )
    fine = np.linspace(0, 1, 2001)
    spread = blur(fine, (fine == 0.5)[:, None] * 1.0, 0.03)[:, 0]
    assert np.sqrt(np.average((fine - 0.5) ** 2, weights=spread)) == pytest.approx(0.03, rel=0.01)


def test_a_remembering_mapping_gives_exact_values_and_renews_only_stale_jacobians(rng):
    calls, exact = [], FleshModel()
    counted = SimpleNamespace(linearise=lambda x: calls.append(len(x)) or exact.linearise(x))
    mapping, start = CachedMapping(exact, counted, 0.2), rng.normal(0, 0.5, (4, 7))
    first = mapping.linearise(start)[1].copy()
    tried = start + np.array([[0.1], [0.1], [0.3], [0.1]])
    mapping.predict(tried)
    # Frames that stay, take a short step, take a long one, and go where nothing was tried.
    chosen = np.array([start[0], tried[1], tried[2], start[3] + 0.05])
    values, jacobian = mapping.linearise(chosen)
    np.testing.assert_allclose(values, exact.predict(chosen), atol=1e-5)
    np.testing.assert_array_equal(jacobian[[0, 1, 3]], first[[0, 1, 3]])
    np.testing.assert_allclose(jacobian[2], exact.linearise(chosen)[1][2], atol=1e-3)
    assert calls == [4, 1]
