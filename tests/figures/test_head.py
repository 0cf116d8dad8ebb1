import numpy as np
import pytest
from matplotlib.path import Path

from codebook_core.figures.head import front_parts, head_parts
from codebook_core.figures.plot_data import is_known
from codebook_core.speech.gestures import GESTURES
from codebook_core.tract.gaps import shapes_to_gaps
from codebook_core.tract.geometry import shapes_to_outline, shapes_to_tubes
from codebook_core.tract.vowels import VOWEL_SHAPES, VOWELS
from tests.tract.consonants import least_distance, with_gap

NEUTRAL = np.zeros((1, 7))
CLOSURES = {
    ("labial", "lip_height"): ("lower lip", "upper lip"),
    ("labiodental", "lip_tuck"): ("lower lip", "upper tooth"),
    ("alveolar", "tip_height"): ("tongue", "upper jaw"),
    ("retroflex", "tip_curl"): ("tongue", "upper jaw"),
    ("velar", "body_height"): ("tongue", "upper jaw"),
}


def apart(parts, first, second):
    """The distance between two parts' corners, which lie about 1 mm apart or less."""
    first, second = (parts[name] @ [1, 1j] for name in (first, second))
    return np.abs(first[:, None] - second).min()


def depth(points, polygon):
    """How far the deepest of the points is inside the polygon."""
    inside, edge = points[Path(polygon).contains_points(points)], np.vstack([polygon, polygon[:1]])
    return max((least_distance(np.array([point] * 2), edge) for point in inside), default=0)


def test_rounded_lips_are_drawn_as_open_as_the_model_has_them():
    shape = np.array(VOWELS["uw"])
    parts, aperture = head_parts(shape, 0), shapes_to_gaps(shape[None]).lip_aperture[0]
    assert apart(parts, "lower lip", "upper lip") == pytest.approx(aperture, abs=0.05)
    assert apart(parts, "lower lip", "upper tooth") > aperture


@pytest.mark.parametrize("jaw", [-3, 0, 3])
@pytest.mark.parametrize("protrusion", [-3, 0.5, 3])
@pytest.mark.parametrize("aperture", [0.3, 1.75, 4, 8])
def test_no_tooth_or_lip_narrows_the_airway_that_the_model_leaves(jaw, protrusion, aperture):
    (shape,) = with_gap([[jaw, 2, 1, -1, 0, protrusion, 0]], "labial", "lip_height", aperture)
    parts, outline = head_parts(shape, 0), shapes_to_outline(shape[None])
    lower = np.vstack([parts[name] for name in ("lower lip", "lower jaw", "lower tooth")])
    upper = np.vstack([parts[name] for name in ("upper lip", "upper jaw", "upper tooth")])
    narrowest = least_distance(outline.inner[0, 26:], outline.outer[0, 26:])
    assert apart({0: lower, 1: upper}, 0, 1) > narrowest - 0.15
    assert apart(parts, "lower lip", "upper lip") == pytest.approx(aperture, abs=0.01)
    assert not Path(parts["upper tooth"]).contains_points(lower).any()


@pytest.mark.parametrize(("closure", "touching"), CLOSURES.items())
def test_closures_are_drawn_touching(closure, touching):
    assert apart(head_parts(with_gap(NEUTRAL, *closure, -1)[0], 0), *touching) < 0.01


def test_a_closure_at_the_ridge_is_drawn_shut_whatever_the_curl():
    shape = [0, 2, 0, 0, 0, 0, 0, 0, 3, 2.5]  # the body is back, so that only the tip touches
    parts = head_parts(with_gap([shape], "alveolar", "tip_height", -0.2)[0], 0)
    assert apart(parts, "tongue", "upper jaw") < 0.01


def test_a_tip_near_the_ridge_ends_behind_the_teeth_whatever_raised_it():
    shape = [1.2, -0.3, 0.6, 2, 0.9, 1.2, 0.9, -0.5, -0.4, 0, -2.4, 0]  # ʃ, with no `tip_height`
    parts = head_parts(np.array(shape), 0)
    edge = parts["upper tooth"][parts["upper tooth"][:, 1].argmin()]
    assert parts["tongue"][:, 0].max() < edge[0] - 2


@pytest.mark.parametrize("closure", CLOSURES)
def test_the_tongue_passes_through_nothing(closure):
    for shape in with_gap(VOWEL_SHAPES[[0, 4, 7]], *closure, -2):
        parts = head_parts(shape, 1)
        for other in ("upper jaw", "upper tooth", "lower tooth", "lower lip", "soft palate"):
            assert depth(parts["tongue"], parts[other]) < 0.3, other


def test_the_velum_seals_the_nose_until_it_is_lowered():
    shut, lowered = (head_parts(NEUTRAL[0], velum) for velum in (0, 1))
    assert Path(shut["head"]).contains_points(shut["soft palate"]).any()
    assert apart(lowered, "soft palate", "head") > 4


def test_the_lips_from_the_front_have_the_models_opening_and_show_rounding():
    widths = {}
    for vowel, shape in VOWELS.items():
        parts = front_parts(np.array(shape), head_parts(np.array(shape), 0))
        area = np.pi / 4 * np.ptp(parts["opening"], axis=0).prod() / 100
        assert area == pytest.approx(shapes_to_tubes(np.array([shape])).areas[0, -1], rel=1e-3)
        widths[vowel] = np.ptp(parts["front of upper lip"][:, 0])
    assert widths["uw"] < 0.75 * widths["iy"]


def test_shut_lips_have_no_opening_from_the_front():
    (shape,) = with_gap(NEUTRAL, "labial", "lip_height", -1)
    assert np.ptp(front_parts(shape, head_parts(shape, 0))["opening"][:, 1]) < 0.01


def test_a_consonant_is_known_without_formants():
    gestures = np.full((3, len(GESTURES)), np.nan)
    gestures[1, GESTURES.index("velar_stop")] = 1
    fields = {"shapes": np.zeros((3, 7)), "weight": np.array([1, 0, 0]), "gestures": gestures}
    assert is_known(fields).tolist() == [True, True, False]


def test_many_heads_at_once_are_each_as_it_is_alone():
    shapes = np.random.default_rng(0).uniform(0, 2, (5, 12))
    velum = np.linspace(0, 1, 5)
    together = head_parts(shapes, velum)
    together |= front_parts(shapes, together)
    for row, shape in enumerate(shapes):
        side = head_parts(shape, velum[row])
        for name, points in (side | front_parts(shape, side)).items():
            assert together[name][row] == pytest.approx(points, abs=1e-4), name
