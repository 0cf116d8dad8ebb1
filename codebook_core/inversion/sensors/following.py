"""The path of shapes that follows sensors, and otherwise stays near an expected one."""

import numpy as np

from codebook_core.inversion.cost import Problem
from codebook_core.inversion.sensors.constants import SensorConstants
from codebook_core.inversion.sensors.placement import Placement
from codebook_core.inversion.solving.departing import OVERLAP, WINDOW
from codebook_core.inversion.solving.refinement import Refined, refine
from codebook_core.inversion.terms.constrictions import GAPS, Constrictions
from codebook_core.inversion.terms.departure import Departure
from codebook_core.inversion.terms.prior import Prior
from codebook_core.inversion.terms.sensors import make_sensors
from codebook_core.inversion.timeline import difference_weights
from codebook_core.tract.gaps import ALL_GAPS
from codebook_core.tract.parameters import ADDITION_LIMITS, ADDITIONS, DIMENSIONS, FREEDOMS, LIMIT
from codebook_core.tract.vowels import REST

LOW, HIGH = np.transpose([(-LIMIT, LIMIT)] * DIMENSIONS + list(ADDITION_LIMITS.values()))
PHARYNX_LINES = 12  # below the uvula


def follow(
    time: np.ndarray | None, points: np.ndarray, placement: Placement, constants: SensorConstants
) -> Refined:
    """Shapes with their additions, for frames about 10 ms apart, or with no `time`, for tokens."""
    parts = []
    for start in range(0, len(points), WINDOW):
        window = slice(max(start - OVERLAP, 0), start + WINDOW + OVERLAP)
        problem = _problem(
            None if time is None else time[window], points[window], placement, constants
        )
        found = refine(problem, np.clip(problem.prior.expected, LOW, HIGH))
        parts.append(found._replace(shapes=found.shapes[start - window.start :][:WINDOW]))
    return Refined(np.vstack([x.shapes for x in parts]), all(x.converged for x in parts))


def _problem(
    time: np.ndarray | None, points: np.ndarray, placement: Placement, constants: SensorConstants
) -> Problem:
    frames, each = len(points), np.ones(len(points))
    # The prior: shapes near the rest posture, and no additions. Curl and tuck only rise from 0.
    maedas = constants.shape_price / np.array(list(FREEDOMS.values())) ** 2
    prices = np.append(maedas, np.full(len(ADDITIONS), constants.addition_price))
    rest = np.append(REST, -constants.rare_addition_threshold * (LOW[DIMENSIONS:] == 0))
    expected = np.tile(rest, (frames, 1))
    # The least gaps: nothing passes through the wall, and the pharynx stays open.
    least = np.full((frames, len(GAPS)), -np.inf)
    least[:, : len(ALL_GAPS)] = -constants.wall_press_mm
    least[:, :PHARYNX_LINES] = constants.open_pharynx_mm
    sensors = make_sensors(
        points, placement, each, constants.sensor_error_mm, constants.sensor_outlier_mm
    )
    smoothness = Departure(constants.following_frames * np.diag(prices**0.5), expected)
    return Problem(
        sensors,
        Prior(expected, np.tile(prices, (frames, 1))),
        (smoothness, Constrictions(least, np.full(least.shape, np.inf), each)),
        np.zeros((frames, 1)) if time is None or frames < 2 else difference_weights(time, 1),
        each,
        LOW,
        HIGH,
        np.ones(len(LOW)),
    )
