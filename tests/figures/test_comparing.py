"""Labels, millimetres and two inputs in still pictures, and what the viewer refuses."""

from itertools import combinations, groupby
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import codebook_core as vt
from codebook_core.errors import InputWarning
from codebook_core.figures import style
from codebook_core.figures.labels import input_names
from codebook_core.tract.flesh import shapes_to_flesh_points
from codebook_core.tract.parameters import PARAMETERS
from tests.figures.tracks import (
    HOSTILE,
    SHAPES,
    lesson,
    pea,
    sensors,
    sentence,
    slower,
    tokens,
    track,
)
from tests.helpers import run, write_csv


def lines(figure, name, colour):
    (axes,) = (axes for axes in figure.axes if axes.get_ylabel() == name)
    return next(line for line in axes.lines if line.get_color() == colour).get_data()


def test_the_phones_of_a_fast_sentence_are_all_there_and_apart():
    table = sentence(38)
    figure = vt.plot(table)
    figure.draw_without_rendering()
    texts = figure.axes[1].texts
    assert [text.get_text() for text in texts] == [label for label, _ in groupby(table["label"])]
    boxes = [text.get_window_extent() for text in texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_praats_codes_are_shown_as_ipa():
    assert [text.get_text() for text in vt.plot(track()).axes[1].texts] == ["i", "ɑ", HOSTILE, "u"]
    figure = vt.plot(tokens() | {"vowel": np.array([r"\ic", r"\ae", r"\ct", "r\\"])})
    assert [axes.get_title().split()[0] for axes in figure.axes[::2]] == ["ɪ", "æ", "ɔ", "r\\"]


@pytest.mark.parametrize(
    ("labels", "shown"),
    [("IY1 AA2 AH0 uw", "i ɑ ə u"), ("iy ah oa oo", "iy ah oa oo"), ("y r y r", "y r y r")],
)
def test_tokens_are_shown_as_ipa_only_if_all_are_arpabet(labels, shown):
    figure = vt.plot(tokens() | {"vowel": np.array(labels.split())})
    assert [axes.get_title().split()[0] for axes in figure.axes[::2]] == shown.split()


def test_a_still_picture_shows_words_a_low_match_and_who_made_contact():
    figure = vt.plot(slower(), lesson(), name=["Target", HOSTILE])
    assert figure.axes[0].get_xlim() == pytest.approx((0.1, 1.89))
    phones, words = (axes.texts for axes in figure.axes[3:5])
    assert [text.get_text() for text in phones if text.get_bbox_patch()] == ["ɑ"]
    assert [text.get_text() for text in words] == ["one", "two"]
    keys = [text.get_text() for text in figure.legends[0].texts]
    assert [x for x in keys if "contact" in x or "match" in x] == [
        "low match: written→heard",
        f"contact: {HOSTILE}",
    ]


def test_the_end_of_a_longer_second_track_is_drawn_by_time():
    assert vt.plot(track(), slower(), align="time").axes[0].get_xlim() == pytest.approx((0.1, 1.89))


def test_long_names_are_shortened_in_the_middle():
    stem = "a_study_of_the_vowels_of_children_in_their_second_year_"
    sources = [SimpleNamespace(path=Path(f"{stem}{x}.h5"), piped=False) for x in ("ann", "bob")]
    assert input_names(sources, ()) == [
        f"a_study_of_the_vowe…heir_second_year_{x}" for x in ("ann", "bob")
    ]
    assert input_names(sources, ["Ann"])[0] == "Ann"


@pytest.mark.filterwarnings("error::codebook_core.errors.InputWarning")
def test_noise_before_a_recording_does_not_move_its_alignment(rng):
    noise = {"time": np.arange(180) / 100} | {x: rng.uniform(-1, 1, 180) for x in PARAMETERS}
    noise |= {"weight": np.zeros(180), "loudness": rng.normal(-50, 2, 180)}
    said = track((1.8, 2.0, 2.7, 2.9, 3.6)) | {"loudness": np.full(180, -20.0)}
    noisy = {name: np.append(values, said[name]) for name, values in noise.items()}
    figure = vt.plot(track() | {"loudness": np.full(120, -20.0)}, noisy)
    time, values = lines(figure, "dorsum position\n(+ back)", style.INPUTS[1])
    assert np.interp([0.4, 0.65, 0.95, 1.25], time, values) == pytest.approx(SHAPES[:, 1])


def test_unrelated_tracks_are_aligned_with_a_warning():
    walks = [vt.synth(walk=200, seed=seed) for seed in (1, 2)]
    with pytest.warns(InputWarning, match="first and second do not seem to say the same"):
        vt.plot(*walks)


def test_the_view_in_mm_shows_the_shapes_own_points_beside_the_measured():
    stale = {"tongue_tip_y": np.full(120, 99.0)}
    figure, name = (
        vt.plot(track() | stale, reference=sensors(), view="mm", start=0.5),
        "tongue tip\nup (mm)",
    )
    heights, alone = shapes_to_flesh_points(SHAPES)[:, 0, 1], vt.plot(track() | stale, view="mm")
    assert lines(alone, name, style.BLUE)[1] == pytest.approx(heights.repeat(30), abs=1e-3)
    time, measured = lines(figure, name, style.MEASURED)
    assert np.polyfit(time, measured, 1)[0] == pytest.approx(10, rel=0.15)
    flesh = [axes for axes in figure.axes if axes.get_ylabel().endswith(("up (mm)", "ward (mm)"))]
    assert len(flesh) == 12 and np.ptp([np.ptp(axes.get_ylim()) for axes in flesh]) < 1e-6


@pytest.mark.filterwarnings("ignore::codebook_core.errors.InputWarning")
@pytest.mark.parametrize("options", [{}, {"view": "mm"}, {"at": 0.6}])
def test_sensors_that_were_moved_are_said_to_have_their_own_offsets(tmp_path, options):
    vt.plot(track(), reference=sensors(), output=tmp_path / "a.svg", **options)
    assert "each with its own offset" in (tmp_path / "a.svg").read_text("utf-8")


def test_two_closures_are_matched_however_long_each_release_is():
    figure = vt.plot(pea((0.39, 0.44)), pea((0.31, 0.34)))
    time, gap = lines(figure, "lips\ngap (mm)", style.INPUTS[1])
    assert np.median(time[gap == 0]) == pytest.approx(0.41)


def test_a_stretch_with_no_measurement_is_refused():
    early = {name: values[:150] for name, values in sensors().items()}
    with pytest.raises(vt.InputError, match="no measurement between"):
        vt.plot(track(), reference=early, start=1)


@pytest.mark.parametrize(
    ("labels", "align", "changes"),
    [
        (("i", r"\as", HOSTILE, "u"), None, [0.5, 0.8, 1.1]),
        (("i", "other", HOSTILE, "u"), "labels", [0.5, 0.8, 1.1]),
        (("IY1", "AA1", "EH1", "UW0"), "labels", [0.5, 0.8, 1.1]),
        (("", r"\as", "", "u"), "labels", [0.5, 0.8, 1.1]),
        ("wxyz", None, [0.5, 0.8, 1.1]),  # so by sound
        ("wxyz", "time", [0.3, 1.0, 1.2]),
    ],
)
def test_a_second_track_changes_vowel_when_the_first_does(labels, align, changes):
    figure = vt.plot(track(), slower(labels=tuple(labels)), align=align)
    time, values = lines(figure, "dorsum position\n(+ back)", style.INPUTS[1])
    (last,) = np.nonzero(np.diff(values))  # of each vowel's frames
    assert (time[last] - 0.02 < changes).all() and (changes < time[last + 1] + 0.02).all()


def test_a_stretch_of_the_first_brings_the_matching_stretch_of_the_second():
    figure = vt.plot(track(), slower(), start=0.52, end=0.78)
    time, values = lines(figure, "dorsum position\n(+ back)", style.INPUTS[1])
    assert time[0] <= 0.52 and time[-1] >= 0.77 and set(values[1:-1]) == {SHAPES[1, 1]}


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        (track(), slower(), {"at": 0.55}),
        (tokens(), tokens((3, 2, 1, 0)), {}),
        (tokens((0, 1)), tokens((1, 0)) | {"vowel": np.array(["AA1", "IY0"])}, {}),
    ],
)
def test_two_outlines_are_paired_by_moment_or_by_label(first, second, options):
    for axes in vt.plot(first, second, **options).axes[1::2]:
        ours, theirs = (patch.get_data().values for patch in axes.patches)
        assert ours == pytest.approx(theirs)


@pytest.mark.parametrize(
    ("inputs", "options", "words"),
    [
        ([track((0, 20, 40, 60, 80))], {}, "limit for the viewer is 60 s: use `start`"),
        ([track(), track((0, 20, 40, 60, 80))], {}, "`second`: it lasts 80.0 s"),
        ([tokens([0] * 5001)], {}, "limit is 5,000"),
        ([track(), tokens()], {}, "`second`: it is not one track"),
        ([track(), slower(labels=tuple("wxyz"))], {"align": "labels"}, "fewer than half"),
        ([track()], {"align": "sound"}, "needs two tracks"),
        ([track()], {"second_audio": "b.wav"}, "needs a second input"),
        ([track()], {"name": ["a", "b"]}, "once for each input"),
        ([track(), track()], {"name": ["a", "a"]}, "a text of its own"),
        ([track()], {"at": 0.3}, "choose one of"),
        (
            [track()],
            {"reference": sensors() | {"time": 5 + np.arange(400) / 200}},
            "none of its samples",
        ),
        ([{"time": [0, 1], "F1": [500] * 2, "F2": [1500] * 2}], {}, "it has no shapes"),
    ],
)
def test_what_the_viewer_cannot_show_is_refused_with_no_output(tmp_path, inputs, options, words):
    with pytest.raises(vt.InputError, match=words):
        vt.plot(*inputs, output=tmp_path / "out.html", **options)
    assert not list(tmp_path.iterdir())


def test_a_stretch_late_in_a_long_recording_makes_a_small_page(tmp_path):
    long = track((9000, 9020, 9040, 9060, 9080))
    assert len(vt.plot(long, start=9019.5, end=9020.5, output=tmp_path / "a.html").html) < 200_000


def test_a_sentence_takes_under_a_megabyte_and_names_no_folder(files, tmp_path):
    vt.invert(files / "say.wav", tier="word", output=tmp_path / "say.h5")
    page = vt.plot(tmp_path / "say.h5", output=tmp_path / "say.html")
    assert page.voices == ("say",) and (tmp_path / "say.html").stat().st_size < 500_000
    assert str(files) not in page.html and str(tmp_path) not in page.html


def test_the_command_says_that_a_page_holds_a_voice_which_can_be_left_out(tmp_path, burst):
    table, page = tmp_path / "ann.csv", tmp_path / "ann.html"
    write_csv(table, ["time", *PARAMETERS], np.column_stack([[0.5, 0.6, 0.7, 0.8], SHAPES]))
    said = run("plot", table, "--audio", burst, "-o", page).stderr.decode()
    assert "recorded voice of ann" in said and "--no-recording" in said
    assert page.read_text().count('"mp3":') == 2
    assert vt.plot(table, audio=burst, no_recording=True, output=page).voices == ()
    assert page.read_text().count('"mp3":') == page.read_text().count('"spectrogram":') == 1
