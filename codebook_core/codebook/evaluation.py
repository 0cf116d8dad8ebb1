"""Any codebook against the simulation, on fresh random shapes."""

from dataclasses import dataclass

import numpy as np

from codebook_core.codebook.hypercuboids import PolynomialCodebook
from codebook_core.codebook.kinds import Codebook
from codebook_core.codebook.model import to_distance_scale
from codebook_core.codebook.points import PointCodebook
from codebook_core.errors import InputError
from codebook_core.tract.parameters import DIMENSIONS
from codebook_core.tract.random_shapes import random_shapes
from codebook_core.tract.simulation import Simulation, in_chunks

VOLUME_POINTS = 300_000  # coverage needs no acoustics, so it can be measured finely


@dataclass(frozen=True)
class CodebookScore:
    features: str
    cells: int | None  # or points; networks have none
    degree: int | None
    points: int
    volume: float  # covered and allowed
    coverage: float  # of the range's allowed shapes
    mean_error_hz: list[float] | None  # formant codebooks only
    max_error_hz: list[float] | None
    # The paper's distance, the largest over the features, in Bark or cepstral units.
    mean_distance: float
    distance_99_9: float
    threshold: float
    over_threshold: float


def evaluate_codebook(
    codebook: Codebook, *, points: int = 10_000, seed: int = 0, jobs: int = 1
) -> CodebookScore:
    # Another stream than the one that builds use, or a point codebook would meet its own points.
    rng = np.random.default_rng([seed, 1])
    bounds = {"low": codebook.low, "high": codebook.high, "min_area": codebook.min_area}
    shapes, allowed_share = random_shapes(max(points, VOLUME_POINTS), rng, **bounds)
    coverage = 1.0  # points and networks answer for every allowed shape
    if isinstance(codebook, PolynomialCodebook):
        in_a_cell = in_chunks(codebook.locate, shapes, jobs) >= 0
        shapes, coverage = shapes[in_a_cell], float(in_a_cell.mean())
    shapes = shapes[:points]
    estimate = in_chunks(codebook.predict, shapes, jobs).astype(float)
    truth = in_chunks(Simulation(codebook.features).predict, shapes, jobs)
    covered = np.isfinite(estimate + truth).all(axis=1)
    if not covered.any():
        raise InputError("the codebook covers next to none of its range")
    estimate, truth = estimate[covered], truth[covered]
    scaled = [to_distance_scale(values, codebook.features) for values in (estimate, truth)]
    distance, error = np.abs(scaled[0] - scaled[1]).max(axis=1), np.abs(estimate - truth)
    in_hz = codebook.features == "formants"
    cells = degree = None
    if isinstance(codebook, PolynomialCodebook):
        cells, degree = len(codebook.centres), codebook.degree
    elif isinstance(codebook, PointCodebook):
        cells, degree = len(codebook.shapes), 0
    return CodebookScore(
        features=codebook.features,
        cells=cells,
        degree=degree,
        points=len(truth),
        volume=(codebook.high - codebook.low) ** DIMENSIONS * allowed_share * coverage,
        coverage=coverage,
        mean_error_hz=error.mean(axis=0).tolist() if in_hz else None,
        max_error_hz=error.max(axis=0).tolist() if in_hz else None,
        mean_distance=float(distance.mean()),
        distance_99_9=float(np.percentile(distance, 99.9)),
        threshold=codebook.threshold,
        over_threshold=float((distance > codebook.threshold).mean()),
    )
