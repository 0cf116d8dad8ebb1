"""Observations to shapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from codebook_core.codebook.kinds.base import Codebook
from codebook_core.ear.settings import EAR_COLUMNS
from codebook_core.errors import InputError
from codebook_core.inversion.adaptation import exact_mapping
from codebook_core.inversion.consonants.mapping import WithAdditions
from codebook_core.inversion.posing import build_problem, build_situation
from codebook_core.inversion.settings import InversionSettings, checked_settings
from codebook_core.inversion.solving.departing import depart
from codebook_core.inversion.solving.methods import find_paths
from codebook_core.inversion.solving.tokens import solve_tokens
from codebook_core.inversion.speaker_fit import fit_speaker
from codebook_core.inversion.targets import check_features, checked_observations
from codebook_core.inversion.terms import Maker
from codebook_core.inversion.uncertainty import NINETY, standard_deviations
from codebook_core.speech.observations import Observations
from codebook_core.tract.parameters import ADDITIONS
from codebook_core.tract.speaker import REFERENCE, Speaker


@dataclass(frozen=True)
class Inversion:
    rows: np.ndarray  # the input's row for each shape; a token's solutions share one
    shapes: np.ndarray  # (n, parameters), in range, and allowed unless a consonant is near
    shape_sd: np.ndarray  # (n, parameters)
    flesh_margins: np.ndarray  # (n, 12), or (n, 0) for another model: half a 90% interval, mm
    weight: np.ndarray  # (n,): the input's, lowered where no mouth could make the formants
    misfit: np.ndarray  # (n,): distance from the observation by the codebook, in the cost's units
    speaker: Speaker
    k: float
    converged: bool  # False if the cost was still falling when refinement met its step limit
    additions: np.ndarray  # (n, ADDITIONS)
    velum: np.ndarray  # (n,), 0 shut to 1 open
    voicing: np.ndarray  # (n,), 0 to 1
    sensors: np.ndarray | None = None  # (n, 12): a calibrated speaker's, in their coordinates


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
    score, width = situation.score, codebook.space.dimensions
    velum, uncertainty = None, partial(standard_deviations, of_flesh=codebook.is_maeda)
    if not len(rows):
        shapes = shape_sd = np.empty((0, codebook.space.dimensions))
        flesh_sd, converged = np.empty((0, 12 * codebook.is_maeda)), True
    elif situation.are_tokens:
        rows, (shapes, converged) = solve_tokens(situation, problem)
        shape_sd, flesh_sd = uncertainty(
            problem.separate(rows), shapes, np.ones(len(rows)), settings.cost
        )
    else:
        ((_, (path, converged)),) = find_paths(situation, problem, [problem.sound.k])
        if score and not situation.takes_two_steps:
            path, converged = depart(situation, problem, path, path)
        timeline = situation.timeline
        spreads = uncertainty(problem, path[:, :width], timeline.duration, settings.cost)
        shapes, shape_sd, flesh_sd = (x[timeline.observed] for x in (path, *spreads))
        if score:
            velum = score.velum()[timeline.observed]
    targets, mapping = situation.targets, situation.mapping
    if velum is not None:
        mapping = WithAdditions(mapping, exact_mapping(codebook, speaker))
    errors = (mapping.predict(shapes) - targets.values[rows]) * (targets.trust[rows] > 0)
    weight = targets.weight[rows]
    return Inversion(
        rows,
        shapes[:, :width],
        shape_sd,
        (NINETY * speaker.mouth * flesh_sd).astype(np.float32),
        weight,
        np.where(weight > 0, np.linalg.norm(errors, axis=1), np.nan),
        speaker,
        problem.sound.k,
        converged,
        np.zeros((len(rows), len(ADDITIONS))) if velum is None else shapes[:, width:],
        np.zeros(len(rows)) if velum is None else velum,
        _voicing(observations)[rows],
    )


def _voicing(observations: Observations) -> np.ndarray:
    """As the ear hears it or as it is known, or else where there is a pitch, or formants."""
    evidence, voiced = observations.evidence, observations.trusted() | (observations.time is None)
    voiced = evidence["pitch"] > 0 if "pitch" in evidence else voiced
    if "ear" in evidence:
        return evidence["ear"][:, EAR_COLUMNS.index("voicing")].clip(0, 1)
    known = evidence.get("voicing", np.nan)
    return np.where(np.isnan(known), voiced, known).astype(float)


def check_observations(observations: Observations, features: str) -> None:
    """Refuse observations that a codebook of these features could make nothing of."""
    check_features(observations, features)
    if not observations.trusted().any():
        raise InputError("it has no voiced speech: no frame has both features and a weight above 0")
