import json
import math
from dataclasses import asdict, replace

import numpy as np
import pytest

from codebook_core.codebook.building import build_polynomial_codebook, corners_and_centre
from codebook_core.codebook.evaluation import evaluate_codebook
from codebook_core.codebook.kinds import build_point_codebook
from codebook_core.codebook.settings import BuildSettings
from codebook_core.errors import InputError
from codebook_core.files.codebooks import write_codebook
from codebook_core.files.hdf5 import read_hdf5
from codebook_core.files.sources import open_source
from codebook_core.pipeline.codebooks import SHIPPED, default_codebook
from codebook_core.tract.geometry import is_allowed
from codebook_core.tract.simulation import Simulation
from codebook_core.tract.vowels import random_shapes
from codebook_core.workers import Workers

PAPER = BuildSettings(0, 3, 1, math.inf, "longest", "reject", min_area=0.04, min_volume=0.1)
OPEN_BOX = replace(PAPER, low=0.0, high=1.0, min_volume=1e-3)  # nothing in it is forbidden


def test_row_2_of_table_1():
    book = build_polynomial_codebook(PAPER)
    assert (2 * book.radii).prod(axis=1).sum() == pytest.approx(779, rel=0.03)
    assert (
        np.array(evaluate_codebook(book).mean_error_hz) < 2 * np.array([11.7, 18.1, 17.9])
    ).all()
    assert (2 * book.radii).prod(axis=1).min() >= 0.1
    corners = book.centres[:, None] + book.radii[:, None] * corners_and_centre(7)
    assert is_allowed(corners.reshape(-1, 7), 0.04).all()


def test_a_budget_is_not_wasted_on_cells_that_are_rejected():
    book = build_polynomial_codebook(replace(PAPER, max_cells=60))
    assert 59 <= len(book.centres) <= 60 and (2 * book.radii).prod(axis=1).sum() > 779 / 2


def test_errors_fall_with_the_degree():
    books = (build_polynomial_codebook(replace(OPEN_BOX, degree=degree)) for degree in range(5))
    errors = [evaluate_codebook(book, points=2000).mean_error_hz for book in books]
    assert (np.diff(errors, axis=0) < 0).all()


def test_the_acoustic_test_is_met_and_directed_splits_need_fewer_cells():
    cells = {}
    for split in ("hypercube", "longest", "perturbation", "lookahead"):
        book = build_polynomial_codebook(replace(OPEN_BOX, split=split, threshold=0.3))
        assert book.worst_error.max() < 0.3
        assert evaluate_codebook(book, points=2000).over_threshold == 0
        cells[split] = len(book.centres)
    assert cells["hypercube"] == 128
    assert 1 < max(cells["perturbation"], cells["lookahead"]) <= cells["longest"] < 128


def test_a_cell_too_small_to_split_is_kept_with_its_error():
    book = build_polynomial_codebook(replace(OPEN_BOX, threshold=0.001, min_volume=0.2))
    assert len(book.centres) == 4 and (book.worst_error > 0.001).all()


def test_forty_cells_beat_the_papers_best_compromise():
    book = build_polynomial_codebook(BuildSettings(0, 3, degree=2, min_area=0.04, max_cells=40))
    score = evaluate_codebook(book, points=30_000)
    assert score.cells == 40 and score.coverage >= 0.999 and score.volume > 1.95 * 779
    assert (np.array(score.mean_error_hz) <= [4.6, 7.9, 9.7]).all()


def test_the_default_codebook_meets_its_targets(codebook, tmp_path):
    score = evaluate_codebook(codebook, points=100_000)
    assert score.coverage == 1 and score.threshold == 0.3 and score.over_threshold <= 0.001
    assert (np.array(score.mean_error_hz) <= [1, 3, 4.5]).all()
    write_codebook(tmp_path / "default.h5", codebook)
    assert (tmp_path / "default.h5").stat().st_size <= 500_000


def test_the_cores_do_not_change_the_codebook(small_codebook):
    shares = []
    with Workers(2) as workers:
        again = build_polynomial_codebook(
            BuildSettings(degree=2, max_cells=30), workers=workers, progress=shares.append
        )
    np.testing.assert_equal(asdict(again), asdict(small_codebook))
    assert shares == sorted(shares) and shares[-1] == 1 and len(shares) > 5


@pytest.mark.parametrize(
    "options",
    [
        {"degree": 12},
        {"max_cells": 10**8},
        {"degree": 6, "max_cells": 5000},
        {"threshold": 1e-9},
        {"low": 2, "high": 1},
    ],
)
def test_absurd_options_are_refused(options):
    with pytest.raises(InputError, match=r"limit|LO below HI"):
        build_polynomial_codebook(BuildSettings(**options))


def test_a_range_with_no_allowed_shape_is_named_as_the_cause():
    with pytest.raises(InputError, match="no shape in the range"):
        build_polynomial_codebook(BuildSettings(min_area=5))


def test_a_point_codebook_holds_the_simulations_answers():
    book = build_point_codebook(BuildSettings(), 2000)
    assert book.shapes.shape == (2000, 7) and is_allowed(book.shapes).all()
    np.testing.assert_allclose(
        book.predict(book.shapes), Simulation().predict(book.shapes), rtol=1e-6
    )
    assert evaluate_codebook(book, points=500).mean_error_hz[0] > 20  # it is tested on other points


def test_networks_improve_with_size_and_give_their_true_slopes(rng):
    book = default_codebook("mlp")
    sizes = (replace(book, networks=book.networks[:n]) for n in (1, 2, 3))
    errors = [evaluate_codebook(one, points=2000).mean_distance for one in sizes]
    assert errors == sorted(errors, reverse=True) and errors[-1] < 0.06
    shapes = random_shapes(50, rng, low=-2.5, high=2.5, min_area=0.3)[0]
    differences = (
        np.stack(
            [book.predict(shapes + h) - book.predict(shapes - h) for h in 0.01 * np.eye(7)], axis=2
        )
        / 0.02
    )
    np.testing.assert_allclose(book.linearise(shapes)[1], differences, atol=1)


def test_the_codebook_that_ships_is_what_build_makes(codebook):
    with open_source(SHIPPED) as source:
        recorded = read_hdf5(source).provenance.settings
    defaults = json.loads(json.dumps(asdict(BuildSettings())))
    assert recorded.items() >= defaults.items(), "run make codebook"
    # Processors round differently, so a few cells may be split otherwise.
    shipped, built = (evaluate_codebook(x) for x in (codebook, build_polynomial_codebook()))
    assert shipped.mean_error_hz == pytest.approx(built.mean_error_hz, rel=0.03), (
        "run make codebook"
    )
