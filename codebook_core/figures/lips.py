"""The lips from the front. The opening is the model's ellipse, and the rest is illustration."""

import numpy as np

from codebook_core.tract.geometry import LIPS, MM, WIDTH
from codebook_core.tract.parameters import ALL_PARAMETERS, DIMENSIONS

ACROSS = -np.cos(np.linspace(0, np.pi, 17))  # from corner to corner, closer together near them


def front_parts(shape: np.ndarray, side: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Polygons in the reference speaker's mm, round the opening's middle. `side` is the profile."""
    named = dict(zip(ALL_PARAMETERS, shape, strict=False))
    top, bottom = side["upper lip"][:, 1].min(), side["lower lip"][:, 1].max()
    height = max(top - bottom, 0)
    width = max(MM * LIPS[WIDTH] @ np.append(shape[:DIMENSIONS], 1), 0)
    x, edge = ACROSS * width / 2, np.sqrt(1 - ACROSS**2) * height / 2

    def opening(low: float, high: float) -> np.ndarray:
        """The part of it that lies between two heights."""
        half = width / 2 * np.sqrt(1 - min(2 * max(low, -high, 0) / max(height, 1e-6), 1) ** 2)
        y = np.sqrt(1 - (2 * half * ACROSS / max(width, 1e-6)) ** 2) * height / 2
        over, under = (np.clip(np.clip(sign * y, low, high), -y, y) for sign in (1, -1))
        return np.column_stack([half * np.append(ACROSS, -ACROSS), np.append(over, under[::-1])])

    # Pushing the lips forward draws their corners in, and thickens them.
    corner = max(23 - 3 * named["lip_protrusion"], width / 2 + 3)
    thickness = 7.5 + 1.2 * named["lip_protrusion"]
    arch = (1 - ACROSS**2) ** 0.7 * (height / 2 + thickness)
    bow = 1.5 * (ACROSS.round(6) == 0)

    def lip(sign: int, outside: np.ndarray) -> np.ndarray:
        return np.column_stack([np.append(x, -corner * ACROSS), sign * np.append(edge, outside)])

    # Lips that are pushed forward shade the teeth. One that is tucked under them bares them.
    shade = 1.5 * max(named["lip_protrusion"], 0)
    bared = height * np.clip(named.get("lip_tuck", 0) / 1.5, 0, 1)
    upper_teeth = height / 2 - max(top - side["upper tooth"][:, 1].min() - shade, bared)
    lower_teeth = min(side["lower tooth"][:, 1].max() - bottom - height / 2 - shade, upper_teeth)
    return {
        "opening": opening(-height, height),
        "lower teeth": opening(-height, max(lower_teeth, -height)),
        "upper teeth": opening(min(upper_teeth, height), height),
        "front of upper lip": lip(1, arch - bow),
        "front of lower lip": lip(-1, 1.08 * arch),
    }
