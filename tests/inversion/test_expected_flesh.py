"""The phones' targets, the teacher, and the mouths that they make."""

from dataclasses import replace

import numpy as np
import pytest
from ipapy import UNICODE_TO_IPA

import codebook_core as vt
from benchmarks import measured
from benchmarks.consonants import read_phones as read_tier
from codebook_core.inversion.inverting import invert
from codebook_core.inversion.timeline import make_timeline, penalised_smoothing
from codebook_core.speech.example import RATE
from codebook_core.speech.gestures import CONSTRICTIONS
from codebook_core.speech.observations import Observations
from codebook_core.speech.phone_targets import CONSONANTS, VOWELS, phone_targets, vowel_targets
from codebook_core.speech.phones import read_phones
from codebook_core.speech.recording import Recording
from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.gaps import ALL_GAPS, PLACE_LINES
from codebook_core.tract.speaker import REFERENCE
from tests.helpers import ROOT, held, spoken_by_praat, whole


def test_the_table_covers_every_constriction_and_every_vowel_of_the_chart():
    assert {names[0] for names in CONSONANTS} == set(CONSTRICTIONS)
    chart = "iyɨʉɯuɪʏʊeøɘɵɤoəɛœɜɞʌɔæɐaɶɑɒ"
    protrusion = {vowel: VOWELS[vowel][6] for vowel in chart}
    for vowel in chart:
        assert (protrusion[vowel] > 0.5) == (UNICODE_TO_IPA[vowel].roundness == "rounded"), vowel
    assert VOWELS["y"][2] == VOWELS["i"][2] > VOWELS["ɨ"][2] > VOWELS["ɯ"][2]


def test_a_diphthong_glides_between_35_and_85_percent_of_its_label():
    found = vowel_targets("ɔɪ", np.array([0, 0.35, 0.6, 0.85, 1]))
    start, end = VOWELS["ɔ"], VOWELS["ɪ"]
    np.testing.assert_allclose(found, [start, start, (start + end) / 2, end, end])


def test_a_row_for_two_gestures_replaces_their_own_and_others_are_averaged():
    gestures = held(3, lateral=slice(2), velar_glide=slice(1, 3), labial_stop=slice(2, 3))
    targets, weights = phone_targets(gestures, np.full((3, 12), np.nan), np.zeros(3))
    for row, names in enumerate([("lateral",), ("lateral", "velar_glide")]):
        np.testing.assert_allclose([targets[row], weights[row]], CONSONANTS[names].T)
    both = CONSONANTS["velar_glide",] + CONSONANTS["labial_stop",]  # on different coordinates
    np.testing.assert_allclose([targets[2], weights[2]], both.T)


def test_english_l_is_dark_unless_a_vowel_follows():
    phones = read_phones(["L", "IH1", "L", "T", "AH0", "L"]).phones
    assert [len(phones[n][0].constrictions) for n in (0, 2, 5)] == [1, 2, 2]


@pytest.mark.parametrize("frames", [1, 2, 3, 30])
def test_the_teachers_smoothing_is_the_minimum_of_its_cost(rng, frames):
    target, weight = rng.normal(size=(frames, 2)), rng.uniform(0.1, 4, (frames, 2))
    found = penalised_smoothing(
        make_timeline(np.arange(frames) / 100), weight * target, weight, (2, 20)
    )
    first, second = (np.diff(np.eye(frames), n, axis=0) for n in (1, 2))
    for z, wanted, w in zip(found.T, target.T, weight.T, strict=True):
        normal = np.diag(w) + 2 * first.T @ first + 20 * second.T @ second
        np.testing.assert_allclose(z, np.linalg.solve(normal, w * wanted), atol=1e-9)


def test_an_english_r_narrows_behind_the_ridge_and_in_the_pharynx(codebook):
    formants = np.tile([400.0, 1150, 1600], (40, 1))
    evidence = {"gestures": held(40, rhotic=slice(40))}
    observed = Observations(np.arange(40) / 100, formants, np.ones(40), evidence=evidence)
    gaps = ALL_GAPS @ np.append(whole(invert(observed, codebook, speaker=REFERENCE))[20], 1)
    assert gaps[PLACE_LINES["retroflex"]] < 4 and gaps[PLACE_LINES["pharyngeal"]].mean() < 10
    assert gaps.min() > 0.5


def test_a_closure_comes_on_by_degrees_as_the_ear_grows_surer(codebook):
    track = vt.track(spoken_by_praat("ah")[0], RATE)
    middle, gaps = int(np.average(np.arange(len(track)), weights=track.weight)), []
    for posterior in np.linspace(0, 0.6, 61):
        ear = track.ear.copy()
        ear[middle - 2 : middle + 3, 8] = posterior  # labial_stop
        ear[middle - 2 : middle + 3, 32] = 1 - posterior  # vowel
        edited = replace(track, value=track.value.plus({"ear": ear}))
        gaps.append(vt.invert(edited, speaker="reference").lip_aperture[middle])
    assert gaps[0] > 5 and gaps[-1] < 0.5 and np.abs(np.diff(gaps)).max() < 0.4 * gaps[0]


@pytest.mark.parametrize("samples", [800, 16_000, 16_047, 16_123])
def test_frames_fall_on_multiples_of_10_ms(samples):
    times = Recording.from_array(np.ones(samples), 16_000).frame_times()
    assert times.tolist() == [n / 100 for n in range(3, 3 + len(times))]


def test_the_ear_answers_alike_wherever_the_speech_lies_in_its_file():
    samples = spoken_by_praat("Bobby kept two mice.")[0]
    early, late = (vt.track(np.pad(samples, (n, 0)), RATE) for n in (8000, 8048))
    rows = np.flatnonzero(early.weight)
    moved = [np.interp(early.time[rows], late.time - 0.003, x) for x in late.ear_flesh.T]
    assert np.sqrt(np.mean((early.ear_flesh[rows] - np.transpose(moved)) ** 2)) < 0.15


def test_released_ears_and_tracks_still_invert(codebook):
    released = ROOT / "tests" / "released" / "format2"
    track = vt.read(released / "track.h5")
    assert "ear" in track.value.fields and "ear_flesh" not in track.value.fields
    found = vt.invert(track)
    assert np.isfinite(found.shapes).all() and found.misfit[-1] < 1.68  # what 0.2.0 gives
    # The ear's sample is a toy, so it shows only that its shapes become the expected flesh.
    track = vt.track(vt.example(), ear=released / "ear.h5")
    expected = shapes_to_flesh_points(track.ear[:, :7].clip(-3, 3)).reshape(-1, 12)
    found = vt.invert(track, k=0.3, speaker="reference").flesh_points
    assert np.corrcoef(found[:, 0], expected[:, 0])[0, 1] > 0.5


def test_real_speech_moves_as_calmly_as_its_sensors(data, codebook):
    ema = measured.read_sensors(data / "ema")
    movement = measured.movement(ema, [vt.invert(one.path) for one in ema])
    assert movement["jitter"] < 2.2 and movement["larynx_sd"] < 0.5
    assert all(0.75 < x < 1.3 for name, x in movement.items() if name.endswith("speed"))


def test_read_english_has_textbook_mouths(data, codebook):
    frames = {}
    for path in sorted(data.glob("teaching/test/*.opus"))[:12]:
        found = vt.invert(path)
        for start, end, phone in read_tier(path):
            row = np.abs(found.time - (start + end) / 2).argmin()
            frames.setdefault(phone, []).append(found.flesh_points[row] / found.speaker[row, 1])
    u, short_i, f, a = (np.mean(frames[phone], axis=0) for phone in ("UW", "IH", "F", "AA"))
    dorsum_y, upper_lip_x = 5, 6
    assert u[dorsum_y] > short_i[dorsum_y] + 1 > a[dorsum_y] + 5
    assert u[upper_lip_x] > f[upper_lip_x] + 2
