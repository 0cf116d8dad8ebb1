"""Find a tongue sensor that slides slowly, by its drift against the other sensors.

The tongue is one piece and rides on the jaw, so the other sensors predict each of its own. Speech
departs from that prediction for a sound or two, and comes back. A sensor that slides does not.
So each is regressed on the others and on a ramp in time, whose height is the slide.
The lips are not judged, since they can keep a posture of their own, such as a smile.
"""

from itertools import combinations

import numpy as np

TONGUE = 3  # the first of FLESH_POINTS
STEP = 0.05  # s that are averaged into one posture: about half a speech sound
LEAST_SPEED = 10.0  # mm/s. A slower mouth holds its posture, which may be any, for any time
LEAST_POSTURES = 20  # in a slide: a second of movement
PARTS = 12  # of the movement, at whose bounds a slide may start and end
OWN_MOVEMENT = 1.0  # mm: the least SD of flesh about the place that the other sensors predict
PERSISTENCE = 0.7  # of that own movement from one posture to the next: it fades within a syllable
# Penalties in mm². A slide must show with both: the first keeps chance likenesses out of the
# regression, and the second lets the other sensors' smallest movements explain it away.
RIDGES = (40.0, 1.0)
LEAST_SLIDE = 5.0  # mm: a change in the manner of speaking may shift flesh by less
LEAST_SCORE = 3.5  # standard errors, which synthetic sentences seldom reach with no slide


def find_slide(time: np.ndarray, points: np.ndarray) -> tuple[int, float] | None:
    """Return the tongue sensor that most clearly slides and when it starts, in s, or None.

    points: (n, FLESH_POINTS, 2) in mm, NaN where not measured.
    """
    presence = np.isfinite(points).all(axis=2).mean(axis=0)
    sensors = np.flatnonzero(presence > presence.max() / 2)
    times, postures = _moving_postures(time, points[:, sensors])
    tongue = range(np.count_nonzero(sensors < TONGUE))
    if len(sensors) < 2 or not tongue or len(times) <= LEAST_POSTURES:
        return None
    bounds = np.quantile(times, np.linspace(0, 1, PARTS + 1))
    shortest = PARTS * LEAST_POSTURES / len(times)
    spans = [[a, b] for a, b in combinations(range(PARTS + 1), 2) if b - a >= shortest]
    ramps = np.column_stack([np.interp(times, bounds[span], (0, 1)) for span in spans])
    postures, ramps = _prewhitened(postures), _prewhitened(ramps)
    fits = [[_fit_ramps(postures, n, ramps, ridge) for n in tongue] for ridge in RIDGES]
    slides, scores = np.min(fits, axis=0).swapaxes(0, 1)  # each (tongue sensors, ramps)
    sensor, ramp = np.unravel_index(scores.argmax(), scores.shape)
    if slides[sensor, ramp] < LEAST_SLIDE or scores[sensor, ramp] < LEAST_SCORE:
        return None
    first = spans[ramp][0] - 2  # earlier, since speech hides a slide's first mm
    return int(sensors[sensor]), float(bounds[first] if first > 0 else time[0])


def _moving_postures(time: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average the points over each STEP. Keep those in which all are known and any moves."""
    is_whole = np.isfinite(points).all(axis=(1, 2))
    time, points = time[is_whole], points[is_whole]
    _, firsts, counts = np.unique(time // STEP, return_index=True, return_counts=True)
    times, postures = time[firsts], np.add.reduceat(points, firsts) / counts[:, None, None]
    travel = np.linalg.norm(np.diff(postures, axis=0), axis=2).max(axis=1, initial=0)
    is_moving = travel > LEAST_SPEED * np.diff(times)
    return times[1:][is_moving], postures[1:][is_moving]


def _prewhitened(series: np.ndarray) -> np.ndarray:
    """Remove the means, and what persists from row to row, as in Prais-Winsten regression."""
    series = series - series.mean(axis=0)
    changes = (series[1:] - PERSISTENCE * series[:-1]) / np.sqrt(1 - PERSISTENCE**2)
    return np.concatenate([series[:1], changes])


def _fit_ramps(
    postures: np.ndarray, sensor: int, ramps: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return how far a sensor slides along each of the ramps: in mm, and in standard errors."""
    count = len(postures)
    others = np.delete(postures, sensor, axis=1).reshape(count, -1)
    # Take out of both the sensor and the ramps what the others explain, by ridge regression.
    targets = np.hstack([postures[:, sensor], ramps])
    penalty = ridge * np.eye(others.shape[1])
    left = targets - others @ np.linalg.solve(others.T @ others + penalty, others.T @ targets)
    own, unexplained = left[:, :2], left[:, 2:]
    leverage = (ramps * unexplained).sum(axis=0)
    slides = ramps.T @ own / leverage[:, None]  # (ramps, 2), mm
    sizes = np.linalg.norm(slides, axis=1)
    # Only errors in the slide's direction could pass for it. If neighbouring errors are still
    # alike, they widen the standard error as in a first-order autoregression.
    errors = own @ (slides.T / np.maximum(sizes, 1e-9)) - unexplained * sizes
    squares = (errors**2).sum(axis=0) + 1e-9
    alike = ((errors[1:] * errors[:-1]).sum(axis=0) / squares).clip(0)
    variance = np.maximum(squares / (count - others.shape[1]), OWN_MOVEMENT**2)
    return sizes, sizes / np.sqrt(variance * (1 + alike) / (1 - alike) / leverage)
