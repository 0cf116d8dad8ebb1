"""Learn a calibration from paired sound and sensors, by ridge regression.

The regression predicts the error of the uncalibrated estimate, here called the base. So with little
data, the calibration stays near that estimate. Pairs whose sensors and sound do not belong together
are left out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import cho_factor, cho_solve

from codebook_core.errors import InputError, warn
from codebook_core.sensors.calibration import Calibration, Voice
from codebook_core.sensors.placement import Placement, medians
from codebook_core.sensors.prediction import uncalibrated_sensors, wording
from codebook_core.sensors.reading import Sensors, check_still, points_at
from codebook_core.sensors.scores import LEAST_AGREEMENTS, Agreement, agreement, correlation
from codebook_core.sensors.settings import CalibrationConstants
from codebook_core.tract.parameters import FLESH_COORDINATES

COVERED = 0.9  # of the held-out errors, by the margins
MOSTLY = 0.7  # of all the rows: too many to hold out at once
LEAST_ROWS = 50  # of a sensor, or of a kind of frame, for anything to be learnt of it
# A row of the regression's inputs: the features, the base's 12 channels, and a constant.
FEATURE_COLUMNS, BASE, CONSTANT = slice(-13), slice(-13, -1), -1
f32 = np.float32

HARMFUL = 1.2  # times the uncalibrated error, which is spared its offset
LEAST_SECONDS = 3.0  # of speech

BASE_EMPHASIS = 1.5  # the scale of the uncalibrated estimate in mm, among the encoder's states
REPEAT_CORRELATION = 0.58  # from which two utterances count as having the same words
AGREEMENT_SHORTFALL = 0.3  # how far an utterance's held-out r may fall below the median


@dataclass(frozen=True)
class CalibrationExample:
    """One utterance, on rows at least 20 ms apart."""

    features: np.ndarray  # (n, features), and all 0 far from any voice
    base: np.ndarray  # (n, 12)
    measured: np.ndarray  # (n, 12), NaN where missing
    in_pause: np.ndarray  # (n,)
    wording: np.ndarray  # a vector that points the same way for the same words


def learn_calibration(
    examples: Sequence[CalibrationExample], placement: Placement, constants: CalibrationConstants
) -> tuple[Calibration, list[np.ndarray]]:
    """Return the calibration, and each example's sensors as predicted while held out."""
    features, base, measured, pauses = (
        np.concatenate([getattr(x, name) for x in examples])
        for name in ("features", "base", "measured", "in_pause")
    )
    lengths = [len(x.base) for x in examples]
    folds, has_sound = _folds(examples, constants), features.any(axis=1)
    centre, usual = features[has_sound].mean(axis=0, dtype=f32), base.mean(axis=0)
    inputs = np.empty((len(base), len(centre) + 13), f32)
    inputs[:, FEATURE_COLUMNS] = features
    inputs[:, FEATURE_COLUMNS] -= centre  # in place, as this is the largest array
    inputs[~has_sound, FEATURE_COLUMNS] = 0
    inputs[:, BASE] = BASE_EMPHASIS * (base - usual)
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
    weights, gains = solution[FEATURE_COLUMNS].astype(f32), BASE_EMPHASIS * solution[BASE]
    bias = solution[CONSTANT] - usual @ gains
    margins = np.transpose([_margins(x, pauses) for x in np.abs(held_out - measured).T])
    calibration = Calibration(placement, centre, weights, gains, bias, margins)
    return calibration, np.split(held_out, np.cumsum(lengths)[:-1])


def _folds(examples: Sequence[CalibrationExample], constants: CalibrationConstants) -> np.ndarray:
    """Give each row a fold. Repeats of a sentence share one, or errors would seem too small."""
    lengths, count = [len(x.base) for x in examples], constants.calibration_folds
    if max(lengths) > MOSTLY * sum(lengths):  # one long recording is cut into parts
        return np.arange(sum(lengths)) * count // sum(lengths)
    tree = linkage([x.wording for x in examples], "average", "cosine")
    groups = fcluster(tree, 1 - REPEAT_CORRELATION, "distance")
    if np.bincount(groups, lengths).max() > MOSTLY * sum(lengths):
        groups = np.arange(len(examples))
    return np.repeat(groups % count, lengths)


def _ridge(
    inputs: np.ndarray, wanted: np.ndarray, folds: np.ndarray, penalties: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the solution at the penalty that cross-validates best, and its held-out predictions.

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
    """Return one channel's margins, in speech and in pauses.

    If either has too few rows, its margin is taken from all the rows.
    """
    known = np.isfinite(errors)
    if not known.any():
        return np.nan, np.nan
    speech, pause = (
        float(np.quantile(errors[own if own.sum() >= LEAST_ROWS else known], COVERED))
        for own in (known & ~pauses, known & pauses)
    )
    return speech, pause


@dataclass(frozen=True)
class Pair:
    """One utterance's sound and sensors. The sound's arrays have a row for each of `time`."""

    name: str  # of its sensors' file
    sensors: Sensors
    time: np.ndarray  # (n,), s
    step: float  # s between rows
    ear_flesh: np.ndarray
    features: np.ndarray
    in_pause: np.ndarray
    flesh: np.ndarray  # the uncalibrated estimate, in the model's head
    cepstra: np.ndarray  # of some of its voiced frames
    lag: float = 0.0  # s by which the sensors are late

    def measured_at(self, times: np.ndarray) -> np.ndarray:
        return points_at(self.sensors, times + self.lag).reshape(-1, 12)

    def measured(self) -> np.ndarray:
        return self.measured_at(self.time)

    def speech_seconds(self) -> float:
        """Return the duration of the speech for which sensors were measured."""
        rows = np.isfinite(self.measured()).any(axis=1) & ~self.in_pause
        return float(self.step * rows.sum())

    def agreement(self, estimate: np.ndarray) -> Agreement:
        speech = ~self.in_pause
        return agreement(self.time[speech], estimate[speech], self.measured_at)

    def example(self, placement: Placement) -> CalibrationExample:
        words = wording(self.features[~self.in_pause])
        base = uncalibrated_sensors(placement, self.ear_flesh)
        return CalibrationExample(self.features, base, self.measured(), self.in_pause, words)


def learn_speaker(
    pairs: Sequence[Pair],
    place: Callable[[list[Sensors]], Placement],
    constants: CalibrationConstants,
) -> tuple[Calibration, list[Pair], dict[str, Any]]:
    """Return the calibration, the pairs that it was learnt from, and its held-out errors.

    `place` places the model's head among one speaker's sensors.
    """

    def train(chosen: list[Pair], placement: Placement) -> tuple[Calibration, list[np.ndarray]]:
        _refuse_too_few(chosen, len(pairs))
        return learn_calibration([x.example(placement) for x in chosen], placement, constants)

    # 1. Check the pairs against the uncalibrated estimate, and learn from those that pass.
    placement = place([x.sensors for x in pairs])
    bases = [uncalibrated_sensors(placement, x.ear_flesh) for x in pairs]
    kept = _matched(pairs, bases, is_sharp=False)
    calibration, held_out = train(kept, placement)
    # 2. Check them against the sharper, held-out estimate, and learn again if any was wrong.
    kept = _matched(kept, held_out, is_sharp=True)
    if len(kept) < len(pairs) or any(x.lag for x in kept):
        calibration, held_out = train(kept, place([x.sensors for x in kept or pairs]))
    errors = _errors(kept, held_out, calibration)
    _warn_of_doubts(kept, errors)
    cepstra = np.vstack([x.cepstra for x in kept])
    voice = Voice(cepstra.mean(axis=0), cepstra.std(axis=0), constants.voice_tolerance)
    return replace(calibration, voice=voice), kept, errors


def _refuse_too_few(kept: Sequence[Pair], count: int) -> None:
    if len(kept) < count / 2:
        raise InputError(
            f"in {count - len(kept)} of {count} recordings the sensors do not move "
            "with the sound: are they the same utterances, on one clock?"
        )
    if (seconds := sum(x.speech_seconds() for x in kept)) < LEAST_SECONDS:
        raise InputError(
            f"there are {seconds:.1f} s of speech with sensors, and at least "
            f"{LEAST_SECONDS:g} s are needed"
        )


def _warn_of_doubts(kept: Sequence[Pair], errors: dict[str, Any]) -> None:
    usual = medians(np.vstack([x.sensors.points for x in kept]))
    for pair in kept:
        check_still(pair.name, pair.sensors.points, usual)
        if pair.lag:
            when = f"{1000 * abs(pair.lag):.0f} ms {'late' if pair.lag > 0 else 'early'}"
            warn(f"{pair.name}: it is out of step with its sound, about {when}, and was realigned")
    if sum(x["rms_error"] - HARMFUL * x["uncalibrated_rms_error"] for x in errors.values()) > 0:
        warn(
            "on held-out speech this calibration follows the sensors worse than none does: "
            "is it all one speaker, with one gluing of the sensors?"
        )


def _matched(
    pairs: Sequence[Pair], estimates: Sequence[np.ndarray], *, is_sharp: bool
) -> list[Pair]:
    """Keep the pairs whose sensors move as their estimates do, and put each one in step.

    `is_sharp` says that the estimates are calibrated, so that a closer agreement is required.
    """
    each = [x.agreement(y) for x, y in zip(pairs, estimates, strict=True)]
    # The whole session's lag is surer than any one utterance's, so it is taken out first.
    seconds = [x.seconds for x in each]
    if shared := Agreement(np.average([x.by_lag for x in each], 0, seconds), sum(seconds)).lag():
        pairs = [replace(x, lag=x.lag + shared) for x in pairs]
        each = [x.agreement(y) for x, y in zip(pairs, estimates, strict=True)]
    lags = [x.lag() for x in each]
    scores = [x.at(lag) for x, lag in zip(each, lags, strict=True)]
    least, least_if_sharp = LEAST_AGREEMENTS
    if is_sharp:
        least = max(least_if_sharp, np.median(scores) - AGREEMENT_SHORTFALL)
    kept = []
    for pair, lag, score in zip(pairs, lags, scores, strict=True):
        if score >= least:
            kept.append(replace(pair, lag=round(pair.lag + lag, 3)))
        else:
            warn(
                f"{pair.name}: it does not move with its sound (r = {score:.2f}), so it is left "
                "out: is it the same utterance, and within a second of the same clock?"
            )
    return kept


def _errors(
    pairs: Sequence[Pair], held_out: Sequence[np.ndarray], calibration: Calibration
) -> dict[str, Any]:
    """Score each channel over speech. The uncalibrated estimate first loses its offset."""
    speech = ~np.concatenate([x.in_pause for x in pairs])
    measured = np.vstack([x.measured() for x in pairs])[speech]
    ours, plain = np.vstack(held_out)[speech], np.vstack([x.flesh for x in pairs])[speech]
    report = {}
    for n, name in enumerate(FLESH_COORDINATES):
        if (known := np.isfinite(ours[:, n] + measured[:, n])).any():
            truth, after, before = (x[known, n] for x in (measured, ours, plain))
            report[name] = {
                "rms_error": float(np.sqrt(np.mean((after - truth) ** 2))),
                "uncalibrated_rms_error": float(np.std(before - truth)),
                "r": correlation(after, truth),
                "uncalibrated_r": correlation(before, truth),
                "margin": float(calibration.margins[0, n]),
            }
    return report
