"""Fit the model to measured sensors: place the head, and then find the shapes that follow them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from math import ceil

import numpy as np
from scipy.optimize import approx_fprime, least_squares

from codebook_core.inversion.cost import constrictions, movement_terms
from codebook_core.inversion.problem import Problem
from codebook_core.inversion.refinement import Refined
from codebook_core.inversion.settings import DEFAULTS
from codebook_core.inversion.solver import solve
from codebook_core.inversion.terms import ExpectedFlesh
from codebook_core.inversion.timeline import difference_weights
from codebook_core.sensors.placement import Placement, as_complex, check_layout, likeness
from codebook_core.sensors.reading import Sensors, Traces, place_traces
from codebook_core.sensors.settings import SensorConstants, SensorOptions
from codebook_core.speech.gestures import GESTURES
from codebook_core.tract.flesh import (
    FLESH_SD,
    LIP_THICKNESS,
    TONGUE_SENSORS,
    shapes_to_flesh_points,
)
from codebook_core.tract.geometry import shapes_to_outline
from codebook_core.tract.parameters import ADDITION_LIMITS, DIMENSIONS, FLESH_POINTS, LIMIT
from codebook_core.tract.speaker import Speaker
from codebook_core.tract.vowels import REST

PITCH, ORIGIN, LOG_SIZE, GLUED = 0, slice(1, 3), 3, slice(4, 7)  # among the seven unknowns
SAMPLE = 1000  # frames, evenly chosen
GLUE_LIMITS = (-10.0, 34.0)  # from where the tongue's back turns down, to its apex
SIZE_LIMITS = (0.6, 1.35)
UPPER, LOWER = (FLESH_POINTS.index(name) for name in ("upper_lip", "lower_lip"))

LOW, HIGH = np.transpose([(-LIMIT, LIMIT)] * DIMENSIONS + list(ADDITION_LIMITS.values()))

# Textbook sizes, in mm. The SDs are those of the prior on where the head is.
# Of each flesh point's mean from the model's. A jaw sensor may be on the chin.
LAYOUT_SDS = (2.5, 2.5, 2.5, 3.0, 6.0, 8.0)
GLUE_SDS = (3.0, 8.0, 12.0)  # of where the tongue's three sensors are glued
HEAD_SIZE_SD = 0.07  # of the log of an adult's size
REACH_SD = 2.5  # of the distance from a tongue sensor's highest samples to the palate
TRACE_SD = 1.0  # of a palate trace from the model's palate
LIP_PRESS = 2.0  # how much nearer the lips' sensors come once the lips have met
MEAN_APERTURES = (4.0, 12.0)  # limits of the lips' mean opening, for speech that never shuts them


def locate(
    files: Sequence[Sensors], traces: Traces, options: SensorOptions, speaker: Speaker | None = None
) -> Placement:
    """Find the head's position and size, and where each sensor was glued.

    Three things are evidence: a speaker's mean posture is near the model's, the tongue's highest
    samples reach the palate, and any `traces` lie along the palate and pharynx. All the `files`
    are one speaker's. If `speaker` is given, their size is kept.
    """
    points, share = np.vstack([x.points for x in files]), options.placing.contact_share
    trace = place_traces(traces, files[0]) if traces else None
    check_layout(points)
    layout = np.ma.masked_invalid(points).mean(axis=0).filled(np.nan)
    points = points[np.isfinite(points).all(axis=2).any(axis=1)]
    points = points[:: ceil(len(points) / SAMPLE)]
    seen = np.isfinite(points).all(axis=2).any(axis=0)
    tongue = np.flatnonzero(seen[:3])
    sds = np.array(LAYOUT_SDS)[:, None]

    def placed(values: np.ndarray) -> Placement:
        own = speaker or Speaker.from_size(np.exp(values[LOG_SIZE]))
        return Placement(own, float(values[PITCH]), values[ORIGIN], values[GLUED], np.zeros((6, 2)))

    def errors(values: np.ndarray) -> np.ndarray:
        trial = placed(values)
        below_palate = _below_wall(trial.trace_to_head(points[:, tongue]), trial.speaker)[0]
        parts = [
            ((trial.to_head(layout) - _usual_flesh(trial)) / sds)[seen].ravel(),
            np.nanquantile(below_palate, share, axis=0) / REACH_SD,
            (trial.glued - TONGUE_SENSORS) / GLUE_SDS,
            [values[LOG_SIZE] / HEAD_SIZE_SD],
        ]
        if trace is not None:
            gaps = _below_wall(trial.trace_to_head(trace), trial.speaker)[0]
            parts.append(gaps / TRACE_SD / np.sqrt(len(trace)))
        return np.concatenate(parts)

    start = np.concatenate([np.zeros(4), TONGUE_SENSORS])
    usual = _usual_flesh(placed(start))
    start[PITCH] = np.degrees(np.angle(likeness(layout, as_complex(usual))[0]))
    start[ORIGIN] = (layout - placed(start).to_sensors(usual))[seen].mean(axis=0)
    bounds = np.array([*[(-np.inf, np.inf)] * 3, np.log(SIZE_LIMITS), *[GLUE_LIMITS] * 3]).T
    scale = np.array([1, 1, 1, 0.02, 1, 1, 1])
    # The model has single precision, which scipy's own tiny steps would not move.
    jacobian = partial(approx_fprime, f=errors, epsilon=0.01 * scale)
    found = placed(least_squares(errors, start, jacobian, bounds, x_scale=scale, ftol=1e-6).x)
    return replace(found, offsets=_offsets(found, points, layout, share))


def _offsets(
    placement: Placement, points: np.ndarray, layout: np.ndarray, share: float
) -> np.ndarray:
    """Return each sensor's fixed offset from the model's flesh, (FLESH_POINTS, 2) in mm.

    Offsets take up the anatomy that the model lacks: thick lips, a sensor on the chin, a palate
    unlike Maeda's. `share` is the share of speech in which an articulator is shut.
    """
    head, usual = placement.to_head(points), _usual_flesh(placement)
    offsets = np.nan_to_num(placement.to_head(layout) - usual)
    for sensor in range(3):  # the tongue's own posture is kept, but never passes the palate
        own = head[np.isfinite(head[:, sensor]).all(axis=1), sensor]
        offsets[sensor] = 0
        if len(own):
            gaps, outward = _below_wall(own, placement.speaker)
            least = np.quantile(gaps, share)
            offsets[sensor] = max(-least, 0) * outward[gaps <= least].mean(axis=0)
    apart = head[:, UPPER, 1] - head[:, LOWER, 1]
    apart = apart[np.isfinite(apart)]
    if len(apart):  # the lips are shut where they are nearest
        opening = apart.mean() - np.quantile(apart, share) - LIP_PRESS
        modelled = usual[UPPER, 1] - usual[LOWER, 1] - 2 * LIP_THICKNESS * placement.speaker.mouth
        offsets[LOWER, 1] += np.clip(opening, *MEAN_APERTURES) - modelled
    return offsets


def _below_wall(points: np.ndarray, speaker: Speaker) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's signed distance inside the palate and pharynx, and the outward normal."""
    wall = as_complex(speaker.place(_wall()))
    steps, away = np.diff(wall), as_complex(points)[..., None] - wall[:-1]
    local = away / steps  # the share of the way along each of the wall's steps, + i × across it
    distances = np.abs(away - local.real.clip(0, 1) * steps)
    nearest = distances.argmin(axis=-1)
    side = np.take_along_axis(local.imag, nearest[..., None], -1)[..., 0]
    outward = 1j * steps[nearest] / np.abs(steps[nearest])
    return -np.sign(side) * distances.min(axis=-1), np.stack([outward.real, outward.imag], -1)


@cache
def _wall() -> np.ndarray:
    """Return the outer wall at rest, from the lower pharynx to the upper incisors."""
    return shapes_to_outline(REST[None]).outer[0, 4:27].astype(float)


def _usual_flesh(placement: Placement) -> np.ndarray:
    return shapes_to_flesh_points(REST[None], placement.speaker, placement.glued)[0]


def follow(
    time: np.ndarray | None, points: np.ndarray, placement: Placement, constants: SensorConstants
) -> Refined:
    """Find the shapes, with their additions, whose flesh points follow the sensors.

    points: (frames, FLESH_POINTS, 2) on the sensors' own axes, NaN where missing. The frames are
    about 10 ms apart. With no `time`, they are separate tokens.
    """
    frames, durations = len(points), np.ones(len(points))  # in usual frames
    measured = placement.to_head(points).reshape(frames, 12)
    # A sensor is as exact on a lip as on the tongue, though the lip moves less.
    weight = np.isfinite(measured) * constants.sensor_weight * (FLESH_SD / FLESH_SD.max()) ** 2
    expected = ExpectedFlesh(_bridged(measured), weight, placement.flesh_model)
    sensor_term, rest, acceleration = movement_terms(expected, len(LOW), durations, DEFAULTS.cost)
    start = np.clip(acceleration.expected, LOW, HIGH)
    # The sensors show any closure, so the airway's term only keeps flesh out of the wall.
    no_gestures = np.broadcast_to(np.float32(0), (frames, len(GESTURES)))
    airway = constrictions(no_gestures, durations, DEFAULTS.cost.changed(open_gaps_mm=(0, 0)))
    differences = np.zeros((frames, 1))
    if time is not None and frames > 2:
        differences = difference_weights(time, 2)
    priors, others, unit = (rest,), (acceleration, airway), np.ones(len(LOW))
    problem = Problem(sensor_term, priors, others, differences, durations, LOW, HIGH, unit, start)
    return solve(problem)


def _bridged(measured: np.ndarray) -> np.ndarray:
    """Draw straight lines across dropouts. A coordinate that was never measured is 0."""
    rows, bridged = np.arange(len(measured)), np.zeros_like(measured)
    for column, known in enumerate(np.isfinite(measured).T):
        if known.any():
            bridged[:, column] = np.interp(rows, rows[known], measured[known, column])
    return bridged
