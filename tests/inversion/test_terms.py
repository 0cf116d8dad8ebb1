from dataclasses import dataclass, fields, replace

import numpy as np
import pytest

from codebook_core.codebook.building import build_polynomial_codebook
from codebook_core.codebook.settings import BuildSettings
from codebook_core.ear.settings import EAR_COLUMNS, EAR_GESTURES
from codebook_core.errors import OptionError
from codebook_core.inversion.cross_validation import cross_validate
from codebook_core.inversion.inverting import invert
from codebook_core.inversion.settings import ByName, InversionSettings
from codebook_core.inversion.terms import GaussianPrior, LeastSquares, Term, pull_toward
from codebook_core.speech.observations import Observations, ramp
from codebook_core.tract.flesh import FleshModel
from codebook_core.tract.speaker import REFERENCE
from tests.helpers import held, observed_path

FRAMES, K = 30, 2.0
STEPS = np.diff(np.eye(FRAMES), axis=0)
MOVE = np.kron(STEPS.T @ STEPS, np.eye(2))
SUM, DIFFERENCE = np.array([[1.0, 1.0]]), np.array([[1.0, -1.0]])
HEARD, FELT = np.random.default_rng(0).normal(0, 0.3, (2, FRAMES, 1)).cumsum(axis=1)
TRACK = Observations(0.01 * np.arange(FRAMES), HEARD, np.ones(FRAMES), "sum")


class Sum:
    parameters, low, high, features = ("a", "b"), -9, 9, "sum"

    def predict(self, shapes):
        return shapes @ SUM.T


@pytest.fixture(scope="module")
def book():
    return build_polynomial_codebook(BuildSettings(degree=1, max_cells=1), Sum())


@dataclass(frozen=True)
class Sensor(Term):
    """Written out by hand, as a term of a new kind would be."""

    felt: np.ndarray
    weight: np.ndarray

    def costs(self, shapes):
        return (self.weight * (shapes @ DIFFERENCE.T - self.felt) ** 2)[:, 0]

    def add_to(self, system, shapes):
        system.gradient[:] += self.weight * (shapes @ DIFFERENCE.T - self.felt) @ DIFFERENCE
        system.blocks[:] += self.weight[:, None] * (DIFFERENCE.T @ DIFFERENCE)

    def score(self, shapes):
        return self.costs(shapes).sum(), 0


def by_hand(situation):
    return Sensor(FELT, 3.0 * ~situation.hidden[:, None])


def ready_made(situation):
    def difference(shapes):
        return shapes @ DIFFERENCE.T, np.tile(DIFFERENCE, (len(shapes), 1, 1))

    return LeastSquares(difference, FELT, 3.0 * ~situation.hidden[:, None])


def closed_form(seen, k=K):
    """The path, and the curvature of the evidence."""
    evidence = np.kron(np.diag(seen), k * SUM.T @ SUM + 3 * DIFFERENCE.T @ DIFFERENCE)
    right = seen[:, None] * (k * HEARD @ SUM + 3 * FELT @ DIFFERENCE)
    return np.linalg.solve(evidence + MOVE, right.ravel()).reshape(-1, 2), evidence


@pytest.mark.parametrize("make", [by_hand, ready_made])
def test_a_term_from_outside_moves_the_path_and_narrows_it(book, make):
    found = invert(TRACK, book, InversionSettings(K), terms=[make, lambda situation: None])
    path, evidence = closed_form(np.ones(FRAMES))
    np.testing.assert_allclose(found.shapes, path, atol=1e-3)
    deaf = MOVE + np.eye(2 * FRAMES) / 8**2
    ratio = np.diag(np.linalg.inv(deaf + evidence)) / np.diag(np.linalg.inv(deaf))
    np.testing.assert_allclose(found.shape_sd.ravel(), np.sqrt(ratio), rtol=1e-4)
    assert (invert(TRACK, book, InversionSettings(K)).shape_sd > 2 * found.shape_sd).all()


@pytest.mark.parametrize("make", [by_hand, ready_made])
def test_a_term_from_outside_is_cross_validated(book, make):
    tuning = cross_validate([TRACK], book, folds=3, k_grid=[0.5, K], terms=[make])
    for fold, column in np.ndindex(3, 2):
        hidden = np.arange(FRAMES) % 3 == fold
        path = closed_form(1.0 * ~hidden, tuning.k_grid[column])[0]
        losses = (path @ SUM.T - HEARD) ** 2 + 3 * (path @ DIFFERENCE.T - FELT) ** 2
        expected = [(losses[side].sum(), side.sum()) for side in (~hidden, hidden)]
        np.testing.assert_allclose(tuning.sums[fold, column], expected, rtol=2e-3)


def test_a_pull_settles_what_a_token_leaves_open(book):
    tokens = Observations(None, np.array([[1.0], [-2.0]]), np.ones(2), "sum")
    found = invert(tokens, book, terms=[lambda situation: pull_toward(situation, 1, a=[3, 0.5])])
    np.testing.assert_allclose(found.shapes, [[3, -2], [0.5, -2.5]], atol=1e-3)


def test_a_pull_joins_maedas_own_terms_across_a_gap(codebook):
    observed = observed_path().take(np.r_[:60, 70:151])
    jaw = np.sin(6 * observed.time)
    found = invert(
        observed, codebook, terms=[lambda situation: pull_toward(situation, 1e3, jaw=jaw)]
    )
    assert np.abs(found.shapes[:, 0] - jaw).max() < 0.01 and found.shape_sd[:, 0].max() < 0.02


@pytest.mark.parametrize(
    "make",
    [3, lambda situation: 3, lambda situation: GaussianPrior(np.ones((4, 2)), np.ones((4, 2)))],
)
def test_a_wrong_term_is_named(book, make):
    with pytest.raises(OptionError, match="`terms`"):
        invert(TRACK, book, terms=[make])


def test_refinement_says_when_it_stopped_at_its_limit(codebook):
    assert invert(observed_path(), codebook).converged
    hurried = InversionSettings(k=1000).changed(refinement_steps=1)
    assert not invert(observed_path(), codebook, hurried).converged


def test_constants_have_names_of_their_own_and_go_by_parameter():
    names = [spec.name for _, spec in InversionSettings().all_fields()]
    assert len(names) == len(set(names))
    scales = dict(InversionSettings().changed(rest_scales={"jaw": 2}).cost.rest_scales)
    assert (scales["jaw"], scales["dorsum_shape"]) == (2, 1)
    with pytest.raises(OptionError, match="`rest_scales` names 'chin'"):
        InversionSettings().changed(rest_scales={"chin": 2})


def test_a_ramp_whose_ends_meet_is_a_step():
    assert ramp(np.array([0.5, 1, 2]), 1, 1).tolist() == [0, 1, 1]


def test_a_path_flattens_as_k_falls_to_nothing(codebook):
    settings = (InversionSettings(k=k) for k in (0.3, 1e-5))
    usual, least = (invert(observed_path(), codebook, x, speaker=REFERENCE) for x in settings)
    assert least.shapes.std(axis=0).mean() < 0.8 * usual.shapes.std(axis=0).mean()


def test_every_constant_of_the_cost_acts(small_codebook, rng):
    clean = observed_path()
    ear = rng.uniform(0, 0.05, (151, len(EAR_COLUMNS)))
    ear[:, EAR_COLUMNS.index("confidence")] = 0.5
    ear[:, EAR_COLUMNS.index("clarity")] = 0.3
    gestures = held(
        151, alveolar_stop=slice(20, 26), nasal=slice(20, 26), velar_fricative=slice(40, 48)
    )
    ear[:, EAR_GESTURES] += 0.9 * gestures + 0.5 * held(151, labial_stop=slice(70, 71))
    observed = replace(
        clean,
        values=clean.values * rng.normal(1, 0.02, (151, 3)),
        weight=rng.uniform(0.4, 1, 151),
        sibilance=np.arange(151) % 30 / 30,
    )
    predicted = {"ear": ear, "ear_flesh": FleshModel().predict(ear[:, :7])}
    evidences = (predicted, predicted | {"gestures": gestures}, {})
    both = [replace(observed, evidence=x).take(np.r_[:60, 62:90, 130:151]) for x in evidences]
    both.append(replace(observed, time=None).take(np.arange(0, 151, 50)))

    def answer(**changes):
        usual = [InversionSettings(k=0.25), InversionSettings(priors=0, order=2)]
        found = [
            invert(one, small_codebook, x.changed(**changes), speaker=REFERENCE)
            for x in usual
            for one in both
        ]
        return np.vstack([np.column_stack([x.shapes, x.shape_sd, x.velum]) for x in found])

    usual = answer()
    for spec in fields(InversionSettings().cost):
        other = {"jaw": 0.4} if spec.type is ByName else np.multiply(2, spec.default).tolist()
        other = {"neutral_posteriors": (0.6, 0.9), "gesture_persistence": 0.95}.get(
            spec.name, other
        )
        assert np.abs(answer(**{spec.name: other}) - usual).max() > 1e-5, spec.name
    np.testing.assert_array_equal(answer(), usual)
