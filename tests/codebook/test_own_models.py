from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

import codebook_core as vt
from codebook_core.codebook.evaluation import evaluate_codebook
from codebook_core.errors import OptionError
from codebook_core.inversion.cost import WALL_MARGIN
from codebook_core.inversion.cross_validation import cross_validate
from codebook_core.inversion.inverting import invert
from codebook_core.inversion.settings import InversionSettings
from codebook_core.speech.observations import Observations
from codebook_core.tract.geometry import is_allowed
from codebook_core.tract.parameters import PARAMETERS
from codebook_core.tract.simulation import Simulation
from codebook_core.tract.speaker import REFERENCE
from tests.helpers import observed_path


@dataclass
class Model:
    parameters: tuple
    low: object
    high: object
    predict: object
    features: str = "reading"


def ring(shapes):
    """The point itself, with a hole of radius 0.4 that is forbidden."""
    return np.where(np.hypot(*shapes.T)[:, None] > 0.4, shapes, np.nan)


RING = Model(("x", "y"), -1, 1, ring)


@pytest.fixture
def saved(tmp_path):
    def build(model, method="refine", **options):
        kinds = {"refine": {"max_cells": 4}, "dp": {"points": 50_625}, "mlp": {"mlp": True}}
        vt.build(model, output=tmp_path / "own.h5", **kinds[method] | options)
        return vt.read(tmp_path / "own.h5").value

    return build


def observed(values, tokens=False):
    time = None if tokens else 0.01 * np.arange(len(values))
    return Observations(time, np.array(values, float), np.ones(len(values)), "reading")


@pytest.mark.parametrize("size", [1e-3, 1, 1e3])
def test_a_cube_is_inverted_to_its_root_in_any_units(saved, size):
    book = saved(Model(("x",), size, 3 * size, lambda x: x[:, 0] ** 3))
    assert (book.parameters, book.feature_names, book.is_maeda) == (("x",), ("reading",), False)
    values, slopes = book.linearise(np.array([[2.0 * size]]))
    assert (values.item(), slopes.item()) == pytest.approx((8 * size**3, 12 * size**2), rel=1e-4)
    found = invert(observed(size**3 * np.array([[2], [8], [20]]), tokens=True), book)
    np.testing.assert_allclose(found.shapes[:, 0], size * np.cbrt([2, 8, 20]), rtol=1e-4)
    assert found.converged and found.speaker == REFERENCE


def test_a_codebook_that_is_nearly_all_zeros_opens_again(saved):
    model = Model(tuple("abcdefg"), 0, 1, lambda x: np.pad(x[:, :1], [(0, 0), (0, 200)]))
    book = saved(model, max_cells=30, split="longest", held_out_shapes=100)
    np.testing.assert_allclose(book.predict(np.full((1, 7), 0.3))[0, :2], [0.3, 0], atol=1e-5)


def test_both_roots_of_a_square_are_found(saved):
    book = saved(Model(("x",), -3, 3, np.square))
    found = invert(observed([[4]], tokens=True), book, InversionSettings(solutions=5))
    np.testing.assert_allclose(np.sort(found.shapes[:, 0]), [-2, 2], atol=0.01)


@pytest.mark.parametrize("dimensions", [1, 2, 9, 12])
def test_a_linear_model_gives_the_papers_smoother(saved, rng, dimensions):
    matrix = np.eye(dimensions + 1, dimensions) + rng.normal(0, 0.2, (dimensions + 1, dimensions))
    names, high = tuple(f"p{i}" for i in range(dimensions)), 20.0 + np.arange(dimensions)
    book = saved(Model(names, -20, high, lambda x: x @ matrix.T), degree=1)
    heard, steps = rng.normal(0, 2, (20, dimensions + 1)), np.diff(np.eye(20), axis=0)
    hessian = 0.7 * np.kron(np.eye(20), matrix.T @ matrix) + np.kron(
        steps.T @ steps, np.eye(dimensions)
    )
    path = np.linalg.solve(hessian, 0.7 * (heard @ matrix).ravel())
    found = invert(observed(heard), book, InversionSettings(k=0.7))
    np.testing.assert_allclose(found.shapes.ravel(), path, atol=1e-4)
    score = evaluate_codebook(book)
    assert score.mean_distance < 1e-4 and score.volume == pytest.approx(np.prod(high + 20))


def test_cross_validation_finds_the_ratio_of_variances(saved, rng):
    walk = rng.normal(0, 0.1, (1500, 1)).cumsum(axis=0)
    book = saved(Model(("x",), -20, 20, lambda x: x), degree=1)
    heard = observed(walk + rng.normal(0, 0.1, walk.shape))
    assert cross_validate([heard], book, k_grid=[0.01, 0.1, 1, 10, 100]).k == 1


@pytest.mark.parametrize(("method", "error"), [("refine", 1e-4), ("dp", 0.01), ("mlp", 0.03)])
def test_a_hole_is_kept_out_of_without_the_model(saved, method, error):
    # With this seed, the flat path that `mlp` starts from lies behind the hole.
    book = saved(RING, method, training_shapes=2000, seed=4)
    line = np.column_stack([np.linspace(-0.9, 0.9, 40), np.full(40, 0.1)])
    for tokens in (False, True):
        found = invert(observed(line, tokens), book, InversionSettings(k=100))
        assert np.hypot(*found.shapes.T).min() > 0.399 and np.isfinite(found.shape_sd).all()
        clear = np.hypot(*line.T) > 0.5
        np.testing.assert_allclose(found.shapes[clear], line[clear], atol=0.04)
    for model in (None, RING):
        score = evaluate_codebook(book, model=model)
        assert score.mean_distance < error and score.coverage > 0.99
        assert score.volume == pytest.approx(4 - np.pi * 0.4**2, rel=0.02)
    assert len({len(column) for column in book.columns().values()}) == 1


def test_a_region_is_learnt_without_specks_at_the_edges(saved):
    def height(shapes):
        return np.sin(shapes.cumsum(axis=1)).sum(axis=1)

    model = Model(("a", "b"), (0, 0.2), (1.5, 2.5), height)
    model.is_allowed = lambda shapes: height(shapes) < 1.8
    grid = np.mgrid[0:1.5:200j, 0.2:2.5:200j].reshape(2, -1).T
    clear = grid[np.abs(height(grid) - 1.8) > 0.01]
    book = saved(model)
    np.testing.assert_array_equal(book.covers(clear), model.is_allowed(clear))
    assert book.space.clearance(grid[height(grid) < 1.7]).min() > WALL_MARGIN


def test_a_ball_in_nine_dimensions_is_learnt_from_is_allowed(saved, rng):
    model = Model(tuple("abcdefghi"), -1, 1, lambda x: x)
    model.is_allowed = lambda x: np.linalg.norm(x, axis=1) < 1.7
    shapes = rng.uniform(-1, 1, (5000, 9))
    covered = np.isfinite(saved(model, degree=1).predict(shapes)[:, 0])
    assert (covered & ~model.is_allowed(shapes)).mean() < 0.001
    assert covered[model.is_allowed(shapes)].mean() > 0.97


@pytest.mark.parametrize("split", ["hypercube", "longest", "perturbation"])
def test_the_papers_schemes_fit_it_too(saved, split):
    model = Model(("x", "y"), (0, 0), (1, 100), lambda s: np.sin(5 * s[:, 0]) + s[:, 1] / 50)
    book = saved(model, split=split, boundary="reject", degree=2, threshold=0.01, max_cells=None)
    assert evaluate_codebook(book, model=model).distance_99_9 < 0.02


def test_own_formants_are_in_bark_and_fit_no_speaker(saved):
    tube = Model(("length",), 12, 20, lambda cm: 35_000 / 4 / cm * [1, 3, 5], "formants")
    book = saved(tube)
    heard = Observations(0.01 * np.arange(5), np.tile([625.0, 1875, 3125], (5, 1)), np.ones(5))
    found = invert(heard, book)
    np.testing.assert_allclose(found.shapes, 14, atol=0.01)
    assert found.speaker == REFERENCE and max(evaluate_codebook(book).mean_error_hz) < 0.1


def test_a_model_of_maedas_parameters_needs_no_names(saved):
    model = SimpleNamespace(features="formants", low=-3, high=3, min_area=0.2)
    model.predict = lambda shapes: 1.1 * Simulation().predict(shapes)
    book = saved(model, max_cells=20)
    found = invert(observed_path(), book, InversionSettings(k=100))
    assert book.parameters == PARAMETERS and is_allowed(found.shapes, 0.2).all()
    assert np.median(np.abs(model.predict(found.shapes) / observed_path().values - 1)) < 0.02


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Model, "not a class"),
        (object(), "lacks low, high"),
        (replace(RING, parameters=("x", "x")), "all different"),
        (replace(RING, low=(0, 0, 0)), "one number, or 2"),
        (replace(RING, low=2), "below its high"),
        (replace(RING, predict=np.transpose), "a row of features"),
        (replace(RING, predict=lambda x: x * np.nan), "almost no shape"),
        (replace(RING, features="formants"), "F1-F3"),
        (replace(RING, predict=lambda x: 1j * x), "real numbers"),
        (replace(RING, predict=lambda x: 1e35 * x), "over the limit"),
        (replace(RING, low=(0, 1e6), high=(1, 1e6 + 1)), "'y' is too narrow"),
    ],
)
def test_a_wrong_model_is_explained(model, message):
    with pytest.raises(OptionError, match=message):
        vt.build(model)


@pytest.mark.parametrize("option", [{"range": (0, 1)}, {"min_area": 1}, {"features": "cepstrum"}])
def test_an_option_that_the_model_would_override_is_refused(option):
    with pytest.raises(OptionError, match="brings its own"):
        vt.build(RING, **option)


@pytest.mark.parametrize(("weights", "axis"), [((100, 1), 0), ((1, 100), 1)])
def test_splits_go_to_the_feature_that_weighs_most(saved, weights, axis):
    model = Model(("x", "y"), -1, 1, np.square)
    book = saved(model, degree=1, max_cells=2, split_weights=weights)
    assert book.radii.argmin(axis=1).tolist() == [axis, axis]


def test_each_feature_can_be_rounded_by_its_own_share(saved, rng):
    model = Model(("x", "y"), -1, 1, lambda x: np.exp(x + x[:, ::-1] / 2))
    shapes = rng.uniform(-1, 1, (500, 2))
    exact, rounded = (
        saved(model, max_cells=30, rounding_share=x).predict(shapes) for x in (0, (0, 2))
    )
    np.testing.assert_array_equal(rounded[:, 0], exact[:, 0])
    errors = [np.abs(x - model.predict(shapes))[:, 1].mean() for x in (exact, rounded)]
    assert 1.3 < errors[1] / errors[0] < 2.5
    with pytest.raises(OptionError, match="one for each feature"):
        saved(model, rounding_share=(1, 1, 1))


def test_another_model_cannot_score_a_codebook(small_codebook):
    with pytest.raises(OptionError, match="`model`"):
        evaluate_codebook(small_codebook, model=RING)
