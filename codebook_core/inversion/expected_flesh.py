"""z in the cost: where the flesh points are expected to be. Inversions differ only in this.

z comes from the ear, or else from the shapes that usually make each frame's sound. Phone labels
then draw it toward their targets. Labels and formants together also give the flesh that an ear is
taught. A calibration turns the ear's answer into one speaker's own sensors.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from codebook_core.ear.settings import EAR_COLUMNS
from codebook_core.inversion.terms import ExpectedFlesh, Situation
from codebook_core.inversion.timeline import blur, mean_nearby, penalised_smoothing, reach
from codebook_core.kernels import decay, kernel
from codebook_core.speech.gestures import GESTURES
from codebook_core.speech.observations import FRAME, ramp, usual_step
from codebook_core.speech.phone_targets import IS_PROTRUSION, phone_targets
from codebook_core.tract.flesh import FLESH_MEAN, FLESH_SD, FleshModel
from codebook_core.tract.scales import scale_of
from codebook_core.tract.simulation import Simulation
from codebook_core.tract.speaker import Speaker
from codebook_core.tract.vowels import REST, speech_like_shapes

RELAXING = 0.001  # the weight of the mean posture, to which a pause returns in about half a second
SETTLING = 0.15  # s over which the ear's answer fades, at either end of a phrase
LEAST_WEIGHT = 0.3  # of the expected flesh, far from any evidence for it
# The usual shapes nearly make their sound already. With less weight, a long vowel has time to drift
# from its own and a short one has not.
FORMANTS_EXTRA_WEIGHT = 0.4
# The lips' protrusion is slow and barely shows in the sound, so one frame says little of it.
PROTRUSION_SHARE = 0.1
# F1's median third difference in Bark: that of a model's own track, and of a real voice's.
NOISELESS, NOISY = 0.02, (0.15, 0.3)
CRITICAL_WEIGHT = 1.5  # from which a coordinate is one that its phone cannot do without
TEACHERS_GAIN = 1.2  # of the formants' answer, which smoothing then shrinks

f32 = np.float32

CLEAR_FLESH_WEIGHT = 100.0  # of a clear, steady frame's flesh, against the smoothing
SPEECH_SHAPES = 4096  # the sample of speech-like shapes that a sound's usual shape is a mean of
# The third difference at which a frame starts to count as a tracker's jump, and does.
JITTER_BARK = (0.05, 0.3)
UNCLEAR_WEIGHT = 0.03  # of formants that the ear finds corrupted by noise, echo or clipping


def expect_flesh(situation: Situation) -> ExpectedFlesh:
    """The expected flesh points z and their weights v, in each of the timeline's frames."""
    evidence, timeline = situation.observations.evidence, situation.timeline
    constants = situation.settings.cost
    if situation.are_tokens:
        usual = _usual_shapes(situation)
        position = FleshModel().predict(usual)
        return ExpectedFlesh(position, np.ones_like(position), token_rest=usual)
    if given := situation.given_flesh:
        position, weight = map(timeline.interpolate, (given.position, given.weight))
        return replace(given, position=position, weight=weight)
    targets, weights = _phone_targets(situation)
    if "ear" in evidence:
        is_heard = evidence["ear"][:, EAR_COLUMNS.index("confidence")] > 0
        # The ear stops a little way into a pause, and the mouth must come to rest by then.
        resting = reach(timeline.time[timeline.observed], ~is_heard, SETTLING, SETTLING)[:, None]
        heard = evidence["ear_flesh"].astype(float)
        position = timeline.interpolate(heard + resting * (FLESH_MEAN - heard))
        own_weight, known = np.array(constants.ear_flesh_weight), timeline.scatter(is_heard, 0)
    else:
        position, own_weight = _from_formants(situation, weights >= CRITICAL_WEIGHT)
        known = timeline.scatter(situation.targets.fitted_weight, 0)
    if weights.any():
        position = _blended(situation, position, own_weight, targets, weights)
    nearby = blur(timeline.time, np.maximum(known, weights.max(axis=1))[:, None], 2 * FRAME)
    weight = np.clip(3 * nearby, LEAST_WEIGHT, 1)
    if "ear" not in evidence:
        weight *= 1 + FORMANTS_EXTRA_WEIGHT * known[:, None]
    return ExpectedFlesh(position, np.broadcast_to(weight, position.shape))


def teachers_flesh(situation: Situation, formants_answer: np.ndarray) -> np.ndarray:
    """(rows, 12) in mm: what an ear is taught, from labels and what the formants alone suggest.

    That answer is standardised over the labelled frames, which takes out the model's mismatch with
    this speaker, and lets each coordinate move as much as a real one.
    """
    timeline, constants = situation.timeline, situation.settings.cost
    targets, weights = _phone_targets(situation)
    answer = timeline.interpolate(formants_answer)
    spoken = answer[weights.any(axis=1)] if weights.any() else answer
    # A recording of one vowel has hardly any movement to scale.
    standardised = (answer - spoken.mean(axis=0)) / np.maximum(spoken.std(axis=0), FLESH_SD / 2)
    position = FLESH_MEAN + TEACHERS_GAIN * constants.target_gain * FLESH_SD * standardised
    # It counts for less where there were no formants to give it.
    observed = blur(timeline.time, timeline.scatter(situation.targets.weights[:, :1], 0), 2 * FRAME)
    weight = constants.formant_flesh_weight * np.clip(1.5 * observed, 0.2, 1)
    return _blended(situation, position, weight, targets, weights)[timeline.observed]


def formant_clarity(situation: Situation) -> np.ndarray:
    """c in the cost, for each row: below 1 where the ear finds noise, echo or clipping.

    The ear also takes a synthetic voice for a corrupted one, so the track must be noisy as well.
    """
    observations = situation.observations
    if "ear" not in observations.evidence or observations.time is None:
        return np.ones(len(observations))
    predicted = observations.evidence["ear"][:, [EAR_COLUMNS.index("clarity")]]
    clarity = mean_nearby(observations.time, predicted, observations.weight, 1.0)[:, 0]
    spoilt = ramp(clarity, 0.5, 0.1) * ramp(np.array(_steadiness(situation)[1]), *NOISY)
    return 1 - (1 - UNCLEAR_WEIGHT) * spoilt


def _usual_shapes(situation: Situation) -> np.ndarray:
    """For each of the input's rows, the mean of the speech-like shapes that make its sound."""
    settings, features, weights = situation.settings, situation.features, situation.targets.weights
    valid = weights.any(axis=1)
    mismatch = features.mismatch(settings.observation, situation.are_tokens)
    precision = weights[valid] / weights[valid].max(axis=1, keepdims=True) / mismatch**2
    sample = speech_sample(features.name, situation.speaker, SPEECH_SHAPES)
    usual = np.tile(REST, (len(weights), 1))
    usual[valid] = usual_shapes(situation.targets.values[valid], precision, *sample)
    return usual


def _from_formants(situation: Situation, is_critical: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The usual shapes' flesh, smoothed across gaps and doubtful frames, and its weight.

    Clear, steady vowels keep their own shapes, or a short one would be taken for a reduced one.
    That leaves out the coordinates that `is_critical` (frames, 12) gives to a consonant.
    """
    timeline, constants = situation.timeline, situation.settings.cost
    weights = timeline.scatter(situation.targets.fitted_weight, 0)[:, None]
    steadiness, noise = _steadiness(situation)
    clearness = ramp(weights, 0.5, 1) * steadiness[:, None] * ~is_critical
    weight = np.where(IS_PROTRUSION, PROTRUSION_SHARE, 1) * constants.formant_flesh_weight * weights
    # A track with no tracker's noise, such as a model's own, needs no smoothing at all.
    clear_share = ~IS_PROTRUSION + 30 * ramp(np.array(noise), NOISELESS, 0)
    weight += CLEAR_FLESH_WEIGHT * clear_share * clearness**2
    usual = timeline.scatter(FleshModel().predict(_usual_shapes(situation)), 0)
    return _blended(situation, usual, weight), np.maximum(weight, constants.formant_flesh_weight)


def _steadiness(situation: Situation) -> tuple[np.ndarray, float]:
    """Each frame's steadiness from 0 to 1, and the whole track's noise.

    Steadiness is 0 round a tracker's jumps. However fast a glide is, its third differences are
    smaller than its steps, but at a jump they are twice as large. The noise is F1's median third
    difference over 10 ms frames.
    """
    timeline, targets = situation.timeline, situation.targets
    values = timeline.scatter(np.where(targets.weights > 0, targets.values, np.nan), np.nan)
    spacing = usual_step(timeline.time) / FRAME
    step = max(round(1 / spacing), 1)
    padded = np.pad(values, ((2 * step, 2 * step), (0, 0)), constant_values=np.nan)
    around = np.stack([padded[n * step :][: len(values)] for n in range(5)])
    steps, jerks = (np.nan_to_num(np.abs(np.diff(around, n, axis=0))).max(axis=0) for n in (1, 3))
    steady, unsteady = JITTER_BARK
    is_whole = np.isfinite(around[:, :, 0]).all(axis=0)
    noise = float(np.median(jerks[is_whole, 0]) / max(spacing, 1) ** 3) if is_whole.any() else 0.0
    return ramp(jerks - steps, unsteady, steady).min(axis=1), noise


def _phone_targets(situation: Situation) -> tuple[np.ndarray, np.ndarray]:
    """The labels' targets in mm, and their weights. Both broadcast to (frames, 12)."""
    observations, scatter = situation.observations, situation.timeline.scatter
    evidence, rows = observations.evidence, len(observations)
    if "ear" in evidence and "gestures" not in evidence:
        return FLESH_MEAN[None], np.zeros((len(situation.timeline.time), 1))
    gestures = evidence.get("gestures", np.full((rows, len(GESTURES)), np.nan, np.float32))
    hiss = np.zeros(rows)
    if "ear" not in evidence and observations.sibilance is not None:
        # With neither an ear nor a label, a hiss still shows a sibilant.
        hiss = observations.sibilance * np.isnan(gestures[:, 0])
    vowels = evidence.get("vowel_targets", np.full((rows, len(FLESH_SD)), np.nan))
    targets, weights = (scatter(x, 0) for x in phone_targets(gestures, vowels, hiss))
    return FLESH_MEAN + situation.settings.cost.target_gain * FLESH_SD * targets, weights


def _blended(
    situation: Situation,
    position: np.ndarray,
    weight: np.ndarray,
    targets: np.ndarray = FLESH_MEAN,
    weights: np.ndarray | float = 0.0,
) -> np.ndarray:
    """The smooth path nearest both a position and the phones' targets, each by its weight."""
    constants = situation.settings.cost
    moments = weight * (position - FLESH_MEAN) + weights * (targets - FLESH_MEAN)
    total = weight + weights + RELAXING
    smooth = penalised_smoothing(situation.timeline, moments, total, constants.flesh_smoothing)
    return np.asarray(FLESH_MEAN + smooth)


@lru_cache(4)
def speech_sample(features: str, speaker: Speaker, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Shapes of running speech, and their features on the errors' scale."""
    shapes = speech_like_shapes(count)
    values = scale_of(features).forward(Simulation(features, speaker).predict(shapes))
    known = np.isfinite(values).all(axis=1)
    return shapes[known], values[known]


def usual_shapes(
    target: np.ndarray, precision: np.ndarray, shapes: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """For each frame, the mean of speech-like `shapes`, each weighted by how well it fits.

    A mean, because the single best fit favours narrow constrictions, where the least movement
    changes the sound most. `values` are the shapes' features.
    """
    centre = values.mean(axis=0)  # keeps single precision exact enough
    arrays = target - centre, precision, shapes.T, (values - centre).T
    return _weighted_means(*(np.ascontiguousarray(x, f32) for x in arrays))


@kernel
def _weighted_means(
    target: np.ndarray, precision: np.ndarray, shapes: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """shapes: (dimensions, points). values: (features, points)."""
    means, points = np.empty((len(target), len(shapes))), values.shape[1]
    weights = np.empty(points, f32)
    bits = weights.view(np.int32)  # in the order of the numbers, and their minimum vectorises
    for t in range(len(target)):
        for p in range(points):
            weights[p] = 0
        for feature in range(len(values)):
            wanted, half = target[t, feature], f32(0.5) * precision[t, feature]
            for p in range(points):
                error = values[feature, p] - wanted
                weights[p] += half * error * error
        least = bits[0]
        for p in range(points):
            least = min(least, bits[p])
        best, total = np.int32(least).view(f32), f32(0)
        for p in range(points):
            weights[p] = decay(weights[p] - best)
            total += weights[p]
        for axis in range(len(shapes)):
            moment = f32(0)
            for p in range(points):
                moment += weights[p] * shapes[axis, p]
            means[t, axis] = moment / total
    return means
