"""Choose k by cross-validation: hide every fifth frame, and see how well the rest predict it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from codebook_core.codebook.kinds import Codebook
from codebook_core.errors import InputError
from codebook_core.inversion.cost import Problem
from codebook_core.inversion.methods import Paths, find_paths
from codebook_core.inversion.posing import pose
from codebook_core.inversion.settings import DEFAULT_K_GRID, InversionSettings
from codebook_core.inversion.speaker_fit import fit_speaker
from codebook_core.inversion.targets import make_targets
from codebook_core.inversion.tuning import Tuning
from codebook_core.speech.observations import Observations
from codebook_core.tract.speaker import Speaker


@dataclass(frozen=True)
class Fold:
    training: Problem  # knows nothing of the hidden frames
    validation: Problem  # knows the hidden frames alone
    paths: Paths


def hidden_frames(frames: int, fold: int, folds: int) -> np.ndarray:
    return np.arange(frames) % folds == fold


def cross_validate(
    tracks: Sequence[Observations],
    codebook: Codebook,
    settings: InversionSettings | None = None,
    *,
    speakers: Sequence[Speaker] | None = None,
    folds: int = 5,
    k_grid: Sequence[float] = DEFAULT_K_GRID,
) -> Tuning:
    """`tracks` are one speaker's. `speakers` has one for each fold; by default they are fitted."""
    _check_folds(tracks, folds)
    settings = settings or InversionSettings()
    settings = replace(settings, priors=settings.priors or 0.0)
    sums = np.zeros((folds, len(k_grid), 2, 2))
    for fold, speaker in enumerate(speakers or fold_speakers(tracks, folds)):
        for track in tracks:
            hidden = hidden_frames(len(track), fold, folds)
            if (track.trusted() & ~hidden).any():
                sums[fold] += score_fold(
                    make_fold(track, hidden, codebook, settings, speaker, k_grid), k_grid
                )
    if not sums[..., 1].all():
        raise InputError("too few frames have formants that a mouth could make")
    return Tuning(np.array(k_grid, float), sums)


def fold_speakers(tracks: Sequence[Observations], folds: int) -> list[Speaker]:
    """Each fold's own speaker, fitted to the frames that it may see."""
    return [
        fit_speaker([track.without(hidden_frames(len(track), fold, folds)) for track in tracks])
        for fold in range(folds)
    ]


def _check_folds(tracks: Sequence[Observations], folds: int) -> None:
    if any(track.time is None for track in tracks):
        raise InputError("k weighs movement over time, so it cannot be tuned on separate tokens")
    trusted = np.concatenate([np.flatnonzero(track.trusted()) for track in tracks])
    if np.bincount(trusted % folds, minlength=folds).min() < 2:
        raise InputError(
            f"too few frames for {folds} folds: it has {len(trusted)} with a weight above 0, "
            "and every fold needs 2"
        )


def make_fold(
    observations: Observations,
    hidden: np.ndarray,
    codebook: Codebook,
    settings: InversionSettings,
    speaker: Speaker,
    k_grid: Sequence[float],
) -> Fold:
    seen = observations.without(hidden)  # all that follows, up to the scoring, has only this
    posed = pose(seen, codebook, speaker, settings)
    unseen = make_targets(observations.without(~hidden), posed.speaker, tilt_from=seen)
    validation = replace(
        posed.problem,
        target=posed.timeline.spread(unseen.values, 0),
        trust=posed.timeline.spread(unseen.trust, 0) * posed.timeline.duration[:, None],
    )
    return Fold(posed.problem, validation, find_paths(posed, k_grid, n_best=settings.n_best))


def score_fold(fold: Fold, k_grid: Sequence[float]) -> np.ndarray:
    """(k, 2, 2): for the training and the validation frames, the summed loss and summed weight."""
    sums = np.zeros((len(k_grid), 2, 2))
    for k, path in fold.paths:
        values = fold.training.mapping.predict(path)
        known = np.flatnonzero(np.isfinite(values).all(axis=1))
        for side, problem in enumerate((fold.training, fold.validation)):
            losses, trust = (
                problem.losses(problem.errors(values[known], known)),
                problem.trust[known],
            )
            sums[list(k_grid).index(k), side] = (trust * losses).sum(), trust.max(axis=1).sum()
    return sums
