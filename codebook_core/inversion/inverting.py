"""Observations to shapes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from codebook_core.codebook.base import Codebook
from codebook_core.errors import InputError
from codebook_core.inversion import tokens
from codebook_core.inversion.candidates import find_seeds
from codebook_core.inversion.methods import find_paths
from codebook_core.inversion.posing import build_problem, build_situation
from codebook_core.inversion.settings import InversionSettings, checked_settings
from codebook_core.inversion.speaker_fit import fit_speaker
from codebook_core.inversion.targets import check_features, checked_observations
from codebook_core.inversion.terms import Maker
from codebook_core.inversion.uncertainty import standard_deviations
from codebook_core.speech.observations import Observations
from codebook_core.tract.speaker import REFERENCE, Speaker


@dataclass(frozen=True)
class Inversion:
    rows: np.ndarray  # the input's row for each shape; a token's solutions share one
    shapes: np.ndarray  # (n, parameters), every one in range and allowed
    shape_sd: np.ndarray  # (n, parameters)
    weight: np.ndarray  # (n,): the input's, lowered where no mouth could make the formants
    misfit: np.ndarray  # (n,): distance from the observation by the codebook, in the cost's units
    speaker: Speaker
    k: float
    converged: bool  # False if the cost was still falling when refinement met its step limit


def invert(
    observations: Observations,
    codebook: Codebook,
    settings: InversionSettings | None = None,
    *,
    speaker: Speaker | None = None,
    terms: Sequence[Maker] = (),
) -> Inversion:
    """The codebook's kind picks the method. With no speaker, one is fitted to the observations.

    Each of `terms` takes a Situation, and gives one more term of the cost or None.
    """
    settings = checked_settings(settings)
    observations = checked_observations("observations", observations, codebook)
    if speaker is None:
        check_observations(observations, codebook.features)
        speaker = fit_speaker([observations], settings) if codebook.is_maeda else REFERENCE
    situation = build_situation(observations, codebook, speaker, settings)
    problem, rows = build_problem(situation, terms), np.arange(len(observations))
    if not len(rows):
        shapes = shape_sd = np.empty((0, codebook.space.dimensions))
        converged = True
    elif situation.are_tokens:
        seeds = find_seeds(situation, problem)
        shapes, converged = tokens.best_shapes(situation, problem, seeds)
        if settings.solutions > 1:
            rows, shapes = tokens.other_shapes(situation, problem, seeds, shapes)
        shape_sd = standard_deviations(
            problem.separate(rows), shapes, np.ones(len(rows)), settings.cost
        )
    else:
        ((_, (path, converged)),) = find_paths(situation, problem, [problem.sound.k])
        timeline = situation.timeline
        path_sd = standard_deviations(problem, path, timeline.duration, settings.cost)
        shapes, shape_sd = path[timeline.observed], path_sd[timeline.observed]
    targets = situation.targets
    errors = (situation.mapping.predict(shapes) - targets.values[rows]) * (targets.trust[rows] > 0)
    weight = targets.weight[rows]
    misfit = np.where(weight > 0, np.linalg.norm(errors, axis=1), np.nan)
    return Inversion(rows, shapes, shape_sd, weight, misfit, speaker, problem.sound.k, converged)


def check_observations(observations: Observations, features: str) -> None:
    """Refuse observations that a codebook of these features could make nothing of."""
    check_features(observations, features)
    if not observations.trusted().any():
        raise InputError("it has no voiced speech: no frame has both features and a weight above 0")
