"""Choose k by cross-validation: hide every fifth frame, and see how well the rest predict it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from codebook_core.codebook.kinds import Codebook
from codebook_core.ear.settings import EAR_FIELDS
from codebook_core.errors import InputError, OptionError
from codebook_core.inversion.cost import build_problem, build_situation
from codebook_core.inversion.features import checked_observations, features_of
from codebook_core.inversion.problem import Problem
from codebook_core.inversion.settings import (
    DEFAULT_K_GRID,
    K_LIMITS,
    InversionSettings,
    checked_settings,
)
from codebook_core.inversion.solver import Paths, find_paths
from codebook_core.inversion.speaker_fit import estimate_offset, estimate_speaker
from codebook_core.inversion.terms import TermFactory
from codebook_core.inversion.tuning import Tuning
from codebook_core.speech.observations import Observations
from codebook_core.tract.geometry import check_count, checked_array
from codebook_core.tract.speaker import Speaker
from codebook_core.workers import parallel_map, spare_cores


@dataclass(frozen=True)
class Fold:
    """One split of a track, and the path that its seen frames give at each k."""

    training: Problem  # knows nothing of the hidden frames
    validation: Problem  # knows the hidden frames alone
    paths: Paths


def hidden_frames(frames: int, fold: int, folds: int) -> np.ndarray:
    """(frames,): whether this fold hides each frame."""
    return np.arange(frames) % folds == fold


def cross_validate(
    tracks: Sequence[Observations],
    codebook: Codebook,
    settings: InversionSettings | None = None,
    *,
    speakers: Sequence[Speaker] | None = None,
    folds: int = 5,
    k_grid: Sequence[float] = DEFAULT_K_GRID,
    terms: Sequence[TermFactory] = (),
) -> Tuning:
    """Measure the training and validation error at each k, as the cross-validation paper does.

    Each fold hides some frames, inverts the rest at every k, and scores the hidden frames.

    Parameters
    ----------
    tracks : Sequence[Observations]
        One speaker's tracks, each with its times.
    codebook : Codebook
        Of the same features.
    settings : InversionSettings, optional
        Its `priors` are 0 unless they are given, which leaves the paper's cost.
    speakers : Sequence[Speaker], optional
        One for each fold. By default each is fitted to the frames that its fold may see.
    folds : int
        Fold n hides every frame whose index leaves n when divided by this.
    k_grid : Sequence[float]
        The values of k to try.
    terms : Sequence[TermFactory]
        Further terms of the cost.

    Returns
    -------
    Tuning
        The curves, with the chosen `k` and their `k_minimum`.
    """
    if isinstance(tracks, Observations) or not len(tracks):
        raise OptionError("`tracks` must be a list of at least one Observations")
    tracks = [checked_observations("tracks", track, codebook) for track in tracks]
    # Drop the ear's predictions: those of a seen frame draw on the sound of its hidden neighbours.
    tracks = [
        replace(x, evidence={n: y for n, y in x.evidence.items() if n not in EAR_FIELDS})
        for x in tracks
    ]
    _check_folds(tracks, folds)
    k_grid = checked_array("k_grid", k_grid, (None,)).tolist()
    if not k_grid or not K_LIMITS[0] <= min(k_grid) <= max(k_grid) <= K_LIMITS[1]:
        raise OptionError(f"`k_grid` must hold values from {K_LIMITS[0]:g} to {K_LIMITS[1]:g}")
    if speakers and len(speakers) != folds:
        raise OptionError(f"`speakers` must have one for each of the {folds} folds")
    settings, k_grid = checked_settings(settings), list(dict.fromkeys(k_grid))
    speakers = speakers or fold_speakers(tracks, folds, codebook, settings)
    settings = replace(settings, priors=settings.priors or 0.0, k_is_tuned=False)

    def score(fold: int) -> np.ndarray:
        sums = np.zeros((len(k_grid), 2, 2))
        with spare_cores(1):  # the other cores are running the other folds
            for track in tracks:
                hidden = hidden_frames(len(track), fold, folds)
                if (track.valid() & ~hidden).any():
                    split = make_fold(
                        track, hidden, codebook, settings, speakers[fold], k_grid, terms
                    )
                    sums += score_fold(split, k_grid)
        return sums

    sums = np.array(list(parallel_map(score, range(folds), folds * sum(map(len, tracks)))))
    if not sums[..., 1].all():
        raise InputError("too few frames have formants that a mouth could make")
    return Tuning(np.array(k_grid, float), sums)


def fold_speakers(
    tracks: Sequence[Observations], folds: int, codebook: Codebook, settings: InversionSettings
) -> list[Speaker]:
    """Each fold's own speaker, fitted to the frames that it may see."""
    seen = ([x.without(hidden_frames(len(x), n, folds)) for x in tracks] for n in range(folds))
    return [estimate_speaker(features_of(codebook), own, settings.observation) for own in seen]


def _check_folds(tracks: Sequence[Observations], folds: int) -> None:
    check_count("folds", folds, 2)
    if any(track.time is None for track in tracks):
        raise InputError("k weighs movement over time, so it cannot be tuned on separate tokens")
    valid = np.concatenate([np.flatnonzero(track.valid()) for track in tracks])
    if np.bincount(valid % folds, minlength=folds).min() < 2:
        raise InputError(
            f"too few frames for {folds} folds: it has {len(valid)} with a weight above 0, "
            "and every fold needs 2"
        )


def make_fold(
    observations: Observations,
    hidden: np.ndarray,
    codebook: Codebook,
    settings: InversionSettings,
    speaker: Speaker,
    k_grid: Sequence[float],
    terms: Sequence[TermFactory] = (),
) -> Fold:
    """Invert the frames that are not `hidden`, and set up the scoring of those that are."""
    seen, unseen = observations.without(hidden), observations.without(~hidden)
    situation = replace(build_situation(seen, codebook, speaker, settings, terms), hidden=hidden)
    situation = replace(situation, offset=estimate_offset(situation))
    training = build_problem(situation)
    targets = situation.features.targets(unseen, speaker, settings.observation, seen)
    scoring = replace(situation, observations=unseen, hidden=~hidden, targets=targets)
    return Fold(training, build_problem(scoring), find_paths(situation, training, k_grid))


def score_fold(fold: Fold, k_grid: Sequence[float]) -> np.ndarray:
    """(k, 2, 2): for the training and the validation frames, the summed loss and summed weight."""
    sums = np.zeros((len(k_grid), 2, 2))
    for k, (path, *_) in fold.paths:
        sums[list(k_grid).index(k)] = fold.training.score(path), fold.validation.score(path)
    return sums
