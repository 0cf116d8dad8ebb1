"""Invert observations: build the cost, minimise it, and measure the uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from codebook_core.codebook.kinds import Codebook
from codebook_core.ear.settings import EAR_COLUMNS, EAR_GESTURES
from codebook_core.errors import InputError
from codebook_core.inversion.cost import build_problem, build_situation, with_offset
from codebook_core.inversion.features import check_features, checked_observations, features_of
from codebook_core.inversion.problem import Problem
from codebook_core.inversion.refinement import Refined
from codebook_core.inversion.settings import InversionSettings, checked_settings
from codebook_core.inversion.solver import find_paths
from codebook_core.inversion.speaker_fit import estimate_offset, estimate_speaker
from codebook_core.inversion.terms import ExpectedFlesh, Situation, TermFactory
from codebook_core.inversion.tokens import solve_tokens
from codebook_core.inversion.uncertainty import NINETY, standard_deviations, window_deviations
from codebook_core.speech.gestures import FRICATIVES, GESTURES
from codebook_core.speech.observations import Observations
from codebook_core.tract.geometry import is_allowed
from codebook_core.tract.parameters import ADDITIONS, CLOSED_AREA
from codebook_core.tract.speaker import Speaker

LONE_FRICATIVE_FRAMES, LONE_FRICATIVE_POSTERIOR = 10, 0.9


@dataclass(frozen=True)
class Inversion:
    """The shapes that an inversion found, and how well they fit."""

    rows: np.ndarray  # the input's row for each shape; a token's solutions share one
    shapes: np.ndarray  # (n, parameters), in range, and allowed unless a consonant is near
    shape_sd: np.ndarray  # (n, parameters)
    flesh_margins: np.ndarray  # (n, 12), or (n, 0) for another model: half a 90% interval, mm
    weight: np.ndarray  # (n,): the input's, lowered where no mouth could make the formants
    misfit: np.ndarray  # (n,): distance from the observation by the codebook, in the cost's units
    speaker: Speaker
    offset: tuple[float, ...] | None  # the speaker's, as Estimates holds it
    k: float
    order: int
    converged: bool  # False if the cost was still falling when refinement met its step limit
    additions: np.ndarray  # (n, ADDITIONS)
    velum: np.ndarray  # (n,), 0 shut to 1 open
    voicing: np.ndarray  # (n,), 0 to 1
    consonant_confidence: np.ndarray  # (n,), 0 to 1, or NaN if none were sought

    @property
    def whole_shapes(self) -> np.ndarray:
        """Maeda's parameters, followed by the additions."""
        return np.hstack([self.shapes, self.additions])


def invert(
    observations: Observations,
    codebook: Codebook,
    settings: InversionSettings | None = None,
    *,
    speaker: Speaker | None = None,
    terms: Sequence[TermFactory] = (),
    flesh: ExpectedFlesh | None = None,
    offset: tuple[float, ...] | None = None,
) -> Inversion:
    """Find the shapes that minimise the cost. The codebook's kind picks the method.

    Parameters
    ----------
    observations : Observations
        Frames in time, or separate tokens.
    codebook : Codebook
        Of the same features.
    settings : InversionSettings, optional
        k, the order, the strength of the priors, and the constants.
    speaker : Speaker, optional
        By default, one is fitted to the observations.
    terms : Sequence[TermFactory]
        Each takes a Situation, and gives one more term of the cost, or None.
    flesh : ExpectedFlesh, optional
        Where the flesh points are expected in each row, if that is known better than by the ear.
    offset : tuple[float, ...], optional
        The speaker's offset from an earlier Inversion. By default it is estimated.

    Returns
    -------
    Inversion
        A shape for each row, or for each solution of a token, with its uncertainty and misfit.
    """
    settings = checked_settings(settings)
    observations = checked_observations("observations", observations, codebook)
    if speaker is None:
        check_observations(observations, codebook.features)
        speaker = estimate_speaker(features_of(codebook), [observations], settings.observation)

    # 1. Build the cost, and move its expected flesh by the speaker's offset.
    situation = build_situation(observations, codebook, speaker, settings, terms, flesh)
    problem = build_problem(situation)
    situation = replace(situation, offset=offset or estimate_offset(situation, problem))
    rows, problem = np.arange(len(observations)), with_offset(problem, situation.offset)

    # 2. Minimise it.
    if situation.are_tokens:
        rows, found = solve_tokens(situation, problem)
        problem, frames = problem.separate(rows), np.arange(len(rows))
    else:
        measure = partial(window_deviations, situation)
        ((_, found),) = find_paths(situation, problem, [problem.data_term.k], measure)
        frames = situation.timeline.observed

    # 3. Measure the uncertainty and the misfit at the minimum.
    return describe_minimum(situation, problem, found, rows, frames)


def describe_minimum(
    situation: Situation, problem: Problem, found: Refined, rows: np.ndarray, frames: np.ndarray
) -> Inversion:
    """Add the uncertainty, misfit, velum and voicing to the shapes that were found.

    The result has the input's `rows`, which are the problem's `frames`.
    """
    observations, targets, gestures = situation.observations, situation.targets, situation.gestures
    sd = standard_deviations(situation, problem, found.shapes) if found.sd is None else found.sd
    shapes, width = found.shapes[frames], situation.space.dimensions
    shape_sd, flesh_sd = np.hsplit(sd[frames], [shapes.shape[1]])
    is_fitted = targets.weight[rows] > 0
    additions, velum = np.zeros((len(rows), len(ADDITIONS))), np.zeros(len(rows))
    confidence = np.full(len(rows), np.nan)
    if gestures:
        is_fitted &= is_allowed(shapes, CLOSED_AREA)
        is_sounding = situation.timeline.scatter(_is_sounding(observations), 0) > 0
        own = situation.timeline.observed[rows]
        additions, velum = shapes[:, width:], gestures.velum(is_sounding)[own]
        confidence = gestures.confidence[own]
    fitted, misfit = rows[is_fitted], np.full(len(rows), np.nan)
    errors = situation.mapping.predict(shapes[is_fitted]) - targets.values[fitted]
    misfit[is_fitted] = np.linalg.norm(errors * (targets.weights[fitted] > 0), axis=1)
    return Inversion(
        rows=rows,
        shapes=shapes[:, :width],
        shape_sd=shape_sd[:, :width],
        flesh_margins=(NINETY * situation.speaker.mouth * flesh_sd).astype(np.float32),
        weight=targets.weight[rows],
        misfit=misfit,
        speaker=situation.speaker,
        offset=situation.offset,
        k=situation.settings.k or problem.data_term.k,
        order=situation.order,
        converged=found.converged,
        additions=additions,
        velum=velum,
        voicing=_voicing(observations)[rows],
        consonant_confidence=confidence,
    )


def _is_sounding(observations: Observations) -> np.ndarray:
    hiss = 0 if observations.sibilance is None else observations.sibilance
    return observations.valid() | (hiss > 0.5)


def _voicing(observations: Observations) -> np.ndarray:
    """Each row's voicing: the ear's, or else the measured, or else 1 where there is a voice."""
    evidence, voiced = observations.evidence, observations.valid() | (observations.time is None)
    voiced = evidence["pitch"] > 0 if "pitch" in evidence else voiced
    if "ear" in evidence:
        return evidence["ear"][:, EAR_COLUMNS.index("voicing")].clip(0, 1)
    known = evidence.get("voicing", np.nan)
    return np.where(np.isnan(known), voiced, known).astype(float)


def check_observations(observations: Observations, features: str) -> None:
    """Refuse observations that a codebook of these features could make nothing of."""
    check_features(observations, features)
    if not observations.valid().any() and not _has_fricative(observations):
        raise InputError("it has no voiced speech: no frame has both features and a weight above 0")


def _has_fricative(observations: Observations) -> bool:
    """Whether the ear or a label finds a held fricative, which is speech even with no voice."""
    evidence, columns = observations.evidence, [GESTURES.index(x) for x in FRICATIVES]
    given = [evidence["gestures"]] if "gestures" in evidence else []
    given += [evidence["ear"][:, EAR_GESTURES]] if "ear" in evidence else []
    return any(
        (x[:, columns].sum(axis=1) > LONE_FRICATIVE_POSTERIOR).sum() >= LONE_FRICATIVE_FRAMES
        for x in given
    )
