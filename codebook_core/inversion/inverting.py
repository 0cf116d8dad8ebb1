"""Observations to shapes."""

from dataclasses import dataclass

import numpy as np

from codebook_core.codebook.kinds import Codebook
from codebook_core.inversion import tokens
from codebook_core.inversion.candidates import find_seeds
from codebook_core.inversion.methods import find_paths
from codebook_core.inversion.posing import check_observations, pose
from codebook_core.inversion.settings import InversionSettings
from codebook_core.inversion.speaker_fit import fit_speaker
from codebook_core.inversion.uncertainty import standard_deviations
from codebook_core.speech.observations import Observations
from codebook_core.tract.speaker import Speaker


@dataclass(frozen=True)
class Inversion:
    rows: np.ndarray  # the input's row for each shape; a token's solutions share one
    shapes: np.ndarray  # (n, 7), every one in range and allowed
    shape_sd: np.ndarray  # (n, 7)
    weight: np.ndarray  # (n,): the input's, lowered where no mouth could make the formants
    misfit: np.ndarray  # (n,): distance from the observation by the codebook, in the cost's units
    speaker: Speaker
    k: float


def invert(
    observations: Observations,
    codebook: Codebook,
    settings: InversionSettings | None = None,
    *,
    speaker: Speaker | None = None,
) -> Inversion:
    """The codebook's kind picks the method. With no speaker, one is fitted to the observations."""
    settings = settings or InversionSettings()
    if speaker is None or observations.features != codebook.features:
        check_observations(observations, codebook.features)
    posed = pose(observations, codebook, speaker or fit_speaker([observations]), settings)
    problem, rows = posed.problem, np.arange(len(observations))
    if observations.time is None:
        seeds = find_seeds(posed)
        shapes = tokens.best_shapes(posed, seeds, settings.n_best)
        if settings.solutions > 1:
            rows, shapes = tokens.other_shapes(posed, seeds, shapes, settings.solutions)
        shape_sd = standard_deviations(problem.separate(rows), shapes)
    else:
        ((_, path),) = find_paths(posed, [problem.k], n_best=settings.n_best)
        observed = posed.timeline.observed
        shapes, shape_sd = path[observed], standard_deviations(problem, path)[observed]
    targets = posed.targets
    errors = (problem.mapping.predict(shapes) - targets.values[rows]) * (targets.trust[rows] > 0)
    misfit = np.where(targets.weight[rows] > 0, np.linalg.norm(errors, axis=1), np.nan)
    return Inversion(rows, shapes, shape_sd, targets.weight[rows], misfit, posed.speaker, problem.k)
