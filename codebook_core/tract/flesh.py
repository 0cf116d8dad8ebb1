"""Flesh points: where sensors glued to the tongue, lips and jaw would be.

Maeda measured the tongue along fixed grid lines, which say nothing of how its surface slides
past them. The slide here follows from the tongue's keeping its volume: flesh that bulges into
the pharynx, or up toward the palate, has to come from further forward.
"""

from dataclasses import dataclass, field
from functools import cache, lru_cache, partial

import numpy as np

from codebook_core.kernels import LANES, inline, kernel
from codebook_core.tract.geometry import (
    INNER_X,
    INNER_Y,
    MM,
    OUTER_X,
    OUTER_Y,
    SIZE_CORRECTION,
    TO_MM,
    TONGUE,
    checked_shapes,
    outline_blocks,
    shape_blocks,
    shapes_to_outline,
)
from codebook_core.tract.parameters import ALL_PARAMETERS, DIMENSIONS, FLESH_POINTS, ONE_SIDED
from codebook_core.tract.simulation import in_chunks
from codebook_core.tract.speaker import REFERENCE, Speaker
from codebook_core.tract.vowels import speech_like_shapes

f32 = np.float32
ROOT, CREST, TIP = 2, 10, 26  # the outline's points. From CREST on, height is a function of x.
# All in the reference speaker's mm. The upper incisors are at x = 46.
TONGUE_SENSORS = np.array([29.0, 16.0, 5.0])  # x of tip, body and dorsum in the neutral shape
FAN_ORIGIN = np.array([25.0, -25.0])  # where the tongue's fibres fan out from the jaw
MARKER = 5.0  # x, in the neutral shape, of the flesh whose slide is followed
SLIDE_SHARE = 0.5  # the rest of the displaced volume goes sideways, out of the midline
ADVANCE, CURL = map(ALL_PARAMETERS.index, ("tip_advance", "tip_curl"))
ADVANCE_LINES = np.array([0.4, 0.2, 0.1])  # grid lines that a unit of advance slides each sensor
CURLED_POINT = 21.8  # where on the outline a curled tip's sensor ends up: just behind the apex
CURL_SCALE = 2.0  # the curl that takes it 63% of the way there
UPPER_LIP, LOWER_LIP, JAW = map(FLESH_POINTS.index, ("upper_lip", "lower_lip", "jaw"))
LIP_THICKNESS = 4.0  # from the opening to a sensor on the lip's border
UPPER_LIP_SHARE = 0.25  # of a change in the lips' opening
LIP_ON_JAW = 0.4  # the lower lip's sensor sits between its edge and the jaw, and follows both
JAW_REST = np.array([43.0, -6.0])  # the gum below the lower incisors
JAW_FORWARD_PER_UP = 0.35  # the jaw swings on a hinge above and behind it
# The sensor rises as the front of the tongue does, which the jaw carries.
JAW_RISE = 10 * float(SIZE_CORRECTION * TONGUE[-3:, 0].mean())
# Each of FLESH_COORDINATES in running speech: the mean of the model's own estimates, and a textbook
# SD, which is the unit of the phones' targets and of the cost's flesh term.
FLESH_MEAN = np.array([26.5, 15.0, 12.5, 21.7, 1.3, 24.8, 53.3, 21.6, 53.1, 5.5, 43.0, -6.0])
FLESH_SD = np.array([3.8, 4.2, 3.6, 4.0, 3.4, 4.0, 1.3, 1.0, 1.6, 3.2, 0.8, 2.2])

CHUNK = 1024  # shapes at a time, whose outlines then stay in the processor's cache
STEP = 0.05  # of a parameter
# The tongue's parameters move no lip, and the lips' no tongue, so one trial serves one of each.
# The first of a pair moves the tongue's six coordinates, and the second the other six.
TRIALS = (
    ("jaw", "jaw"),
    ("dorsum_position", "lip_height"),
    ("dorsum_shape", "lip_protrusion"),
    ("apex", "lip_tuck"),
    *((name, "") for name in ("tip_height", "tip_advance", "tip_curl", "body_height")),
)


def shapes_to_flesh_points(
    shapes: np.ndarray, speaker: Speaker = REFERENCE, glued: np.ndarray = TONGUE_SENSORS
) -> np.ndarray:
    """Find where sensors on the tongue, lips and jaw would be in each shape.

    Parameters
    ----------
    shapes : ndarray
        (n, 7) in Maeda's standard deviations, or (n, 12) with the additions.
    speaker : Speaker
        The lengths of the pharynx and the mouth. By default, those of Maeda's speaker.
    glued : ndarray
        The x of the sensors on the tongue's tip, body and dorsum in the neutral shape, in mm.

    Returns
    -------
    ndarray
        (n, 6, 2): x forward and y up, in mm, for the tongue's tip, body and dorsum, the upper and
        lower lip, and the jaw.
    """
    shapes = checked_shapes(shapes)
    blocks, (marked_area, neutral_opening) = shape_blocks(shapes), _neutral()
    plain = outline_blocks(np.ascontiguousarray(blocks[:, :DIMENSIONS]))
    sensors = _tongue_sensors(plain, f32(marked_area), glued.astype(f32))
    outline, points = plain, np.empty((len(shapes), len(FLESH_POINTS), 2))
    if blocks.shape[1] > DIMENSIONS:
        outline = outline_blocks(blocks)
        _carry(plain, outline, blocks, np.interp(-glued, -TONGUE_SENSORS, ADVANCE_LINES), sensors)
    _gather_points(sensors, outline, blocks, neutral_opening, points)
    return speaker.place(points)


@inline
def _along(outline: np.ndarray, axis: int, at: float, lane: int) -> float:
    """x or y in mm of one block's inner contour, at a place `at` between two of its points."""
    before = int(at)
    start, end = outline[axis, before, lane], outline[axis, before + 1, lane]
    return float(TO_MM[axis] * (start + (at - before) * (end - start)))


@kernel
def _carry(
    plain: np.ndarray, added: np.ndarray, shapes: np.ndarray, slide: np.ndarray, sensors: np.ndarray
) -> None:
    """Move the sensors with the surface, from Maeda's outline to the one that has the additions.

    Advancing and curling the tip also slide them along it.
    """
    for block in range(len(shapes)):
        before, after = plain[block], added[block]
        for sensor in range(len(slide)):
            for lane in range(LANES):
                place, curl = float(sensors[block, sensor, 2, lane]), shapes[block, CURL, lane]
                at = place + shapes[block, ADVANCE, lane] * slide[sensor]
                if sensor == 0 and curl > 0:
                    at += np.expm1(-curl / CURL_SCALE) * max(at - CURLED_POINT, 0)
                at = min(max(at, ROOT), TIP)
                for axis in range(2):
                    moved = _along(after, axis, at, lane) - _along(before, axis, place, lane)
                    sensors[block, sensor, axis, lane] += moved


@kernel
def _gather_points(
    sensors: np.ndarray,
    outline: np.ndarray,
    shapes: np.ndarray,
    neutral_opening: float,
    points: np.ndarray,
) -> None:
    """Fill points (n, 6, 2): the tongue's from `sensors`, and the lips' and jaw's by rule."""
    for n in range(len(points)):
        block, lane = n // LANES, n % LANES
        rise = JAW_RISE * shapes[block, 0, lane]
        for axis in range(2):
            swing = rise if axis else JAW_FORWARD_PER_UP * rise
            for sensor in range(UPPER_LIP):
                points[n, sensor, axis] = sensors[block, sensor, axis, lane]
            points[n, UPPER_LIP, axis] = TO_MM[axis] * outline[block, OUTER_X + axis, -1, lane]
            points[n, LOWER_LIP, axis] = TO_MM[axis] * outline[block, axis, -1, lane]
            points[n, LOWER_LIP, axis] += LIP_ON_JAW * swing
            points[n, JAW, axis] = JAW_REST[axis] + swing
        opening = MM * (outline[block, OUTER_Y, -1, lane] - outline[block, INNER_Y, -1, lane])
        lift = UPPER_LIP_SHARE * (opening - neutral_opening)
        points[n, UPPER_LIP, 1] += lift + LIP_THICKNESS
        points[n, LOWER_LIP, 1] += lift - LIP_THICKNESS


@cache
def _neutral() -> tuple[float, float]:
    """The area swept from the tongue's root to the marker, and the opening of the lips."""
    outline = shapes_to_outline(np.zeros((1, DIMENSIONS)))
    x, y = (outline.inner[0, ROOT : TIP + 1] - FAN_ORIGIN).T
    swept = np.append(0, np.maximum(y[:-1] * x[1:] - x[:-1] * y[1:], 0).cumsum() / 2)
    area = np.interp(MARKER - FAN_ORIGIN[0], x[10:], swept[10:])
    return float(area), float(outline.outer[0, -1, 1] - outline.inner[0, -1, 1])


@inline
def _passed(beyond: np.float32, step: np.float32) -> np.float32:
    """The share of a step that lies before a point. Summing these interpolates with no search."""
    return min(max(beyond / max(step, f32(1e-9)), f32(0)), f32(1))


@kernel
def _tongue_sensors(outlines: np.ndarray, marked_area: np.float32, glued: np.ndarray) -> np.ndarray:
    """(blocks, sensors, 3, LANES): x, y, and the place along the contour, counted in its points."""
    found = np.empty((len(outlines), len(glued), 3, LANES), f32)
    left, marker, front = np.empty(LANES, f32), np.empty(LANES, f32), np.empty(LANES, f32)
    mm, x0, y0 = f32(MM), f32(FAN_ORIGIN[0]), f32(FAN_ORIGIN[1])
    for block in range(len(outlines)):
        back, up = outlines[block, INNER_X], outlines[block, INNER_Y]
        for lane in range(LANES):
            left[lane], marker[lane] = marked_area, -mm * back[ROOT, lane]
        for i in range(ROOT, TIP):  # the marker is where the fan from the root has its own area
            for lane in range(LANES):
                x, next_x = -mm * back[i, lane] - x0, -mm * back[i + 1, lane] - x0
                y, next_y = mm * up[i, lane] - y0, mm * up[i + 1, lane] - y0
                wedge = max(f32(0.5) * (y * next_x - x * next_y), f32(0))
                marker[lane] += (next_x - x) * _passed(left[lane], wedge)
                left[lane] -= wedge
        for sensor in range(len(glued)):
            xs, ys, at = found[block, sensor, 0], found[block, sensor, 1], found[block, sensor, 2]
            for lane in range(LANES):
                xs[lane] = glued[sensor] + f32(SLIDE_SHARE) * (marker[lane] - f32(MARKER))
                ys[lane], front[lane] = mm * up[CREST, lane], -mm * back[CREST, lane]
                at[lane] = CREST
            for i in range(CREST, TIP):
                for lane in range(LANES):
                    step = max(-mm * back[i + 1, lane] - front[lane], f32(0))
                    share = _passed(xs[lane] - front[lane], step)
                    ys[lane] += share * mm * (up[i + 1, lane] - up[i, lane])
                    at[lane] += share
                    front[lane] += step
            for lane in range(LANES):
                xs[lane] = min(xs[lane], front[lane])
    return found


@dataclass(frozen=True, eq=False)
class FleshModel:
    """Shapes (n, 7 or 12) to one speaker's flesh points in the head, (n, 12) in mm."""

    speaker: Speaker = REFERENCE
    glued: np.ndarray = field(default_factory=TONGUE_SENSORS.copy)

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        locate = partial(shapes_to_flesh_points, speaker=self.speaker, glued=self.glued)
        return in_chunks(locate, shapes, size=CHUNK).reshape(len(shapes), 12)

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        steps, trial_of, is_moved = _trials(shapes.shape[1])
        tried = self.predict((steps[:, None] + shapes).reshape(-1, shapes.shape[1]))
        tried = tried.reshape(len(steps), len(shapes), 12)
        changes = (tried - tried[0]).astype(f32)[trial_of].transpose(1, 2, 0)
        return tried[0], np.multiply(changes, is_moved / f32(STEP), order="C")


REFERENCE_FLESH = FleshModel()


@cache
def _trials(width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Plan the finite differences of a Jacobian, in which one trial moves two parameters.

    Returns each trial's step, of which the first is 0; each parameter's trial; and which flesh
    coordinates each parameter moves, (12, width).
    """
    present = ALL_PARAMETERS[:width]
    trials = [names for names in TRIALS if names[0] in present]
    steps = np.array([np.isin(present, names) for names in [(), *trials]])
    moves = [np.isin(present, names) for names in zip(*trials, strict=True)]  # tongue, and the rest
    return STEP * steps, steps.argmax(axis=0), np.repeat(moves, 6, axis=0)


@cache
def mean_jacobian(width: int) -> np.ndarray:
    """(12, width): the mm that each flesh coordinate moves for a unit of each parameter."""
    return np.asarray(FleshModel().linearise(_sample(width))[1].mean(axis=0), float)


def nearest_shapes(
    position: np.ndarray,
    precision: np.ndarray,
    rest_weights: np.ndarray,
    model: FleshModel | None = None,
) -> np.ndarray:
    """(frames, width): the shapes whose flesh is nearest, if flesh were linear in the parameters.

    precision: (12,), of each coordinate. rest_weights: (width,), of each parameter's prior at 0.
    """
    width, model = len(rest_weights), model or REFERENCE_FLESH
    # Curl and tuck only rise from 0, which a linear answer could not respect.
    jacobian = mean_jacobian(width) * ~np.isin(ALL_PARAMETERS[:width], ONE_SIDED)
    origin = _mean_flesh(model, width) - jacobian @ _sample(width).mean(axis=0)
    weighted = precision[:, None] * jacobian
    inverse = np.linalg.solve(jacobian.T @ weighted + np.diag(rest_weights), weighted.T)
    return np.asarray((position - origin) @ inverse.T)


@lru_cache(8)
def _mean_flesh(model: FleshModel, width: int) -> np.ndarray:
    return np.asarray(model.predict(_sample(width)).mean(axis=0))


@cache
def _sample(width: int) -> np.ndarray:
    shapes = speech_like_shapes(256)
    return np.pad(shapes, ((0, 0), (0, width - shapes.shape[1])))
