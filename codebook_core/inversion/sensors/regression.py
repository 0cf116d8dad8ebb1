"""Learn a calibration by ridge regression, and its errors on speech that was held out.

It is the uncalibrated estimate's error that is regressed, so little data leaves that estimate.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import cho_factor, cho_solve

from codebook_core.inversion.sensors.calibration import Calibration
from codebook_core.inversion.sensors.constants import CalibrationConstants
from codebook_core.inversion.sensors.placement import Placement

COVERED = 0.9  # of the held-out errors, by the margins
MOSTLY = 0.7  # of all the rows: too many to hold out at once
LEAST_ROWS = 50  # of a sensor, or of a kind of frame, for anything to be learnt of it
# A row of the regression's inputs: the features, the base's 12 channels, and a constant.
FEATURES, BASE, CONSTANT = slice(-13), slice(-13, -1), -1
f32 = np.float32


@dataclass(frozen=True)
class Example:
    """One utterance, on rows at least 20 ms apart."""

    features: np.ndarray  # (n, features), and all 0 far from any voice
    base: np.ndarray  # (n, 12)
    measured: np.ndarray  # (n, 12), NaN where missing
    in_pause: np.ndarray  # (n,)
    wording: np.ndarray  # a vector that points the same way for the same words


def learn_calibration(
    examples: Sequence[Example], placement: Placement, constants: CalibrationConstants
) -> tuple[Calibration, list[np.ndarray]]:
    """And each example's sensors, as estimated without it."""
    features, base, measured, pauses = (
        np.concatenate([getattr(x, name) for x in examples])
        for name in ("features", "base", "measured", "in_pause")
    )
    lengths = [len(x.base) for x in examples]
    folds, is_heard = _folds(examples, constants), features.any(axis=1)
    centre, usual = features[is_heard].mean(axis=0, dtype=f32), base.mean(axis=0)
    inputs = np.empty((len(base), len(centre) + 13), f32)
    inputs[:, FEATURES] = features
    inputs[:, FEATURES] -= centre  # in place, as this is the largest array
    inputs[~is_heard, FEATURES] = 0
    inputs[:, BASE] = constants.base_emphasis * (base - usual)
    inputs[:, CONSTANT] = 1

    solution, held_out = np.zeros((inputs.shape[1], 12)), np.full(base.shape, np.nan)
    known = np.isfinite(measured)
    # Channels that have the same dropouts share their work.
    masks, groups = np.unique(known.T, axis=0, return_inverse=True)
    for group, rows in enumerate(masks):
        if rows.sum() >= LEAST_ROWS and len(set(folds[rows])) > 1:
            own = np.ix_(rows, groups == group)
            solution[:, groups == group], held_out[own] = _ridge(
                inputs[rows], (measured - base)[own], folds[rows], constants.ridge_penalties
            )
    held_out += base
    weights, gains = solution[FEATURES].astype(f32), constants.base_emphasis * solution[BASE]
    bias = solution[CONSTANT] - usual @ gains
    margins = np.transpose([_margins(x, pauses) for x in np.abs(held_out - measured).T])
    calibration = Calibration(placement, centre, weights, gains, bias, margins)
    return calibration, np.split(held_out, np.cumsum(lengths)[:-1])


def _folds(examples: Sequence[Example], constants: CalibrationConstants) -> np.ndarray:
    """Each row's. Repeats of a sentence are held out together, or errors would seem too small."""
    lengths, count = [len(x.base) for x in examples], constants.calibration_folds
    if max(lengths) > MOSTLY * sum(lengths):  # one long recording is cut into stretches
        return np.arange(sum(lengths)) * count // sum(lengths)
    tree = linkage([x.wording for x in examples], "average", "cosine")
    groups = fcluster(tree, 1 - constants.repeat_likeness, "distance")
    if np.bincount(groups, lengths).max() > MOSTLY * sum(lengths):
        groups = np.arange(len(examples))
    return np.repeat(groups % count, lengths)


def _ridge(
    inputs: np.ndarray, wanted: np.ndarray, folds: np.ndarray, penalties: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """The solution at the penalty that cross-validates best, and its held-out answers.

    The last input is a constant, which is not penalised.
    """

    def solved(squares: np.ndarray, products: np.ndarray, penalty: float) -> np.ndarray:
        ridge = np.diag(np.append(np.full(len(squares) - 1, penalty), 0))
        return np.asarray(cho_solve(cho_factor(squares + ridge, check_finite=False), products))

    squares, products = (inputs.T @ inputs).astype(float), inputs.T @ wanted
    answers = np.empty((len(penalties), *wanted.shape))
    for fold in np.unique(folds):
        hidden = inputs[folds == fold]
        rest = squares - hidden.T @ hidden, products - hidden.T @ wanted[folds == fold]
        for trial, penalty in zip(answers, penalties, strict=True):
            trial[folds == fold] = hidden @ solved(*rest, penalty)
    best = int(np.abs(answers - wanted).mean(axis=(1, 2)).argmin())
    return solved(squares, products, penalties[best]), answers[best]


def _margins(errors: np.ndarray, pauses: np.ndarray) -> tuple[float, float]:
    """Of one channel, in speech and in pauses. A kind with too few rows takes all the rows'."""
    known = np.isfinite(errors)
    if not known.any():
        return np.nan, np.nan
    speech, pause = (
        float(np.quantile(errors[own if own.sum() >= LEAST_ROWS else known], COVERED))
        for own in (known & ~pauses, known & pauses)
    )
    return speech, pause
