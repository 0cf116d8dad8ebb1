"""The phones that the ear heard, drawn as estimates where a track has no labels."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import codebook_core as vt
from tests.figures.tracks import HOSTILE, lesson, sensors, sentence, tokens, track, unlabelled

TIER = "heard (estimate)"
HEARD = unlabelled(track())
BOTH = lesson() | HEARD


def texts(figure):
    return [text.get_text() for axes in figure.axes for text in axes.texts]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (HEARD, {}),
        (HEARD | {"label": np.full(120, "")}, {}),
        (BOTH, {"label_column": "heard"}),
    ],
)
def test_a_still_picture_names_the_tier_and_dashes_its_boxes(table, options):
    figure = vt.plot(table, **options)
    assert texts(figure) == [TIER, "i", "a", "u"]
    (boxes,) = figure.axes[1].collections
    edges = [path.get_extents().intervalx for path in boxes.get_paths()]
    np.testing.assert_allclose(edges, [(0.195, 0.495), (0.495, 0.795), (1.095, 1.395)])
    assert boxes.get_linestyle()[0][1] and not len(boxes.get_facecolor())
    assert vt.plot(table, at=0.6, **options).axes[0].get_title() == "a (estimate)  0.600 s"


def test_real_labels_and_tokens_names_are_not_replaced():
    assert texts(vt.plot(BOTH)) == ["i", "ɑ", HOSTILE, "u", "one", "two"]
    assert vt.plot(HEARD | {"phone": track()["label"]}, at=0.6).axes[0].get_title()[:2] == "ɑ "
    nameless = {name: x for name, x in tokens().items() if name != "vowel"}
    figure = vt.plot(nameless | {"heard": np.array(list("iaeu"))})
    assert [axes.get_title() for axes in figure.axes[::2]] == [f"(row {n})" for n in (1, 2, 3, 4)]


def test_estimates_above_sensors_are_named():
    assert texts(vt.plot(HEARD, reference=sensors())) == [TIER, "i", "a", "u"]


def test_too_many_estimates_get_no_tier_until_a_segment_is_chosen():
    long = unlabelled(sentence(400))
    plain = {name: x for name, x in long.items() if name != "heard"}
    assert len(vt.plot(long).axes) == len(vt.plot(plain).axes)
    assert TIER in texts(vt.plot(long, end=2))


@pytest.mark.parametrize("other", [HEARD, track(labels=("i", "a", "", "u"))])
def test_estimates_align_nothing_even_if_they_agree(other):
    for pair in ((HEARD, other), (other, HEARD)):
        with pytest.raises(vt.InputError, match="estimates do not count"):
            vt.plot(*pair, align="labels")


def test_a_film_names_its_estimates(tmp_path, monkeypatch):
    drawn, draw = [], Figure.draw_artist

    def spy(figure, artist):
        drawn.extend(texts(figure))
        draw(figure, artist)

    monkeypatch.setattr(Figure, "draw_artist", spy)
    vt.plot(HEARD, start=0.45, end=0.55, output=tmp_path / "a.gif")
    assert {TIER, "i (estimate)", "a (estimate)", "i", "a"} <= set(drawn)
