"""Score any codebook against its model, on random shapes that it was not fitted to."""

from dataclasses import dataclass, replace

import numpy as np

from codebook_core.codebook.kinds import Codebook
from codebook_core.codebook.model import CheckedModel, ForwardModel, checked_model
from codebook_core.codebook.settings import BuildSettings
from codebook_core.errors import InputError, OptionError
from codebook_core.tract.geometry import check_count
from codebook_core.tract.simulation import Simulation, in_chunks

VOLUME_POINTS = 300_000  # Maeda's coverage needs no acoustics, so it can be measured finely


@dataclass(frozen=True)
class CodebookScore:
    """What `evaluate` reports of a codebook."""

    features: str
    cells: int | None  # or points; networks have none
    degree: int | None
    points: int
    volume: float  # covered and allowed
    coverage: float  # of the range's allowed shapes
    mean_error_hz: list[float] | None  # formant codebooks only
    max_error_hz: list[float] | None
    # The paper's distance, the largest over the features, in Bark or the features' own units.
    mean_distance: float
    distance_99_9: float
    threshold: float
    over_threshold: float


def errors_at(codebook: Codebook, shapes: np.ndarray) -> np.ndarray:
    """(n,): how far a codebook of Maeda's model is from the simulation, in its worst feature."""
    models = (codebook, Simulation(codebook.features))
    estimate, truth = (codebook.scale.forward(model.predict(shapes)) for model in models)
    return np.abs(estimate - truth).max(axis=1)


def evaluate_codebook(
    codebook: Codebook,
    *,
    points: int = 10_000,
    seed: int = 0,
    jobs: int = 1,
    model: ForwardModel | None = None,
) -> CodebookScore:
    """Measure a codebook's error against its model, and how much of its range it covers.

    Parameters
    ----------
    codebook : Codebook
        Of polynomials, points or networks.
    points : int
        The number of fresh shapes to test.
    seed, jobs : int
        The seed of those shapes, and the threads to use.
    model : ForwardModel, optional
        The user's model that it was built from. Without it, the held-out shapes in the codebook
        are used. Maeda's needs none.

    Returns
    -------
    CodebookScore
    """
    check_count("points", points)
    check_count("seed", seed, 0)
    check_count("jobs", jobs)
    exact = _exact_model(codebook, model) if codebook.is_maeda or model is not None else None
    # Another stream than the one that builds use, or a point codebook would meet its own points.
    rng = np.random.default_rng([seed, 1])
    if exact:
        count = max(points, VOLUME_POINTS) if exact.space.is_maeda else points
        shapes, allowed_share = exact.random_shapes(count, rng)
    else:
        order = rng.permutation(len(codebook.held_shapes))
        shapes, allowed_share = codebook.held_shapes[order], codebook.allowed_share
    inside = in_chunks(codebook.covers, shapes, jobs)
    rows, coverage = np.flatnonzero(inside)[:points], float(inside.mean())
    estimate = in_chunks(codebook.predict, shapes[rows], jobs).astype(float)
    truth = (
        in_chunks(exact.predict, shapes[rows], jobs) if exact else codebook.held_values[order[rows]]
    )
    covered = np.isfinite(estimate + truth).all(axis=1)
    if not covered.any():
        raise InputError("the codebook covers next to none of its range")
    estimate, truth = estimate[covered], truth[covered]
    scaled = [codebook.scale.forward(values) for values in (estimate, truth)]
    distance, error = np.abs(scaled[0] - scaled[1]).max(axis=1), np.abs(estimate - truth)
    in_hz, (cells, degree) = codebook.scale.units == "Hz", codebook.cells_and_degree()
    return CodebookScore(
        features=codebook.features,
        cells=cells,
        degree=degree,
        points=len(truth),
        volume=codebook.space.volume * allowed_share * coverage,
        coverage=coverage,
        mean_error_hz=error.mean(axis=0).tolist() if in_hz else None,
        max_error_hz=error.max(axis=0).tolist() if in_hz else None,
        mean_distance=float(distance.mean()),
        distance_99_9=float(np.percentile(distance, 99.9)),
        threshold=codebook.threshold,
        over_threshold=float((distance > codebook.threshold).mean()),
    )


def _exact_model(codebook: Codebook, model: ForwardModel | None) -> CheckedModel:
    """The model, by default Maeda's, over the codebook's own range."""
    exact = checked_model(
        Simulation(codebook.features) if model is None else model, BuildSettings()
    )
    wanted = (codebook.parameters, codebook.features, len(codebook.feature_names))
    if (exact.space.parameters, exact.features, len(exact.feature_names)) != wanted:
        raise OptionError("`model` has other parameters or features than the codebook")
    space = replace(codebook.space, is_maeda=exact.space.is_maeda, boundary=None)
    return replace(exact, space=space)
