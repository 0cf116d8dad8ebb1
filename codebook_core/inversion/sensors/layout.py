"""Where sensors usually lie, and how like a mouth that is."""

import numpy as np

# A textbook's mouth, in mm from the upper incisors, as forward + up × i. In FLESH_POINTS's order.
MOUTH = np.array([-12 - 5j, -28 + 2j, -42 + 2j, 10 + 6j, 8 - 20j, -3 - 22j])
MOST_TILT = np.radians(60)
MOST_MISFIT = 0.25  # the share of the layout's variance that is unlike a mouth's


def as_complex(points: np.ndarray) -> np.ndarray:
    """(..., 2) as forward + up × i, so that one product both turns and scales them."""
    return points @ [1, 1j]


def medians(points: np.ndarray) -> np.ndarray:
    """Over the first axis, and NaN where nothing was measured."""
    return np.ma.median(np.ma.masked_invalid(points), axis=0).filled(np.nan)


def likeness(layout: np.ndarray, model: np.ndarray = MOUTH) -> tuple[complex, float]:
    """The turn and scale that best carry `model` to `layout` (sensors, 2), and the misfit left."""
    ours = as_complex(layout)
    known = np.isfinite(ours + model)
    if known.sum() < 2 or not np.ptp(layout[known], axis=0).any():
        return 1, np.inf
    ours, model = (x[known] - x[known].mean() for x in (ours, model))
    turn = np.vdot(model, ours) / np.vdot(model, model)
    return complex(turn), float((abs(ours - turn * model) ** 2).sum() / (abs(ours) ** 2).sum())
