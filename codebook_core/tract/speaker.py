"""A speaker's anatomy, relative to the speaker whom Maeda measured."""

from dataclasses import dataclass

import numpy as np

SCALE_LIMITS = (0.3, 2.0)
SECTIONS = 29
# How much of each section, from the glottis, belongs to the pharynx: the bend is shared.
PHARYNX_SHARE = np.interp(np.arange(SECTIONS), [10, 17], [1, 0])
PALATE, THROAT_TOP, GLOTTIS = 35.0, -15.0, -55.0  # their heights in the reference outline, mm


@dataclass(frozen=True)
class Speaker:
    """Lengths of the pharynx and the mouth, as multiples of the reference speaker's.

    Overall size divides every frequency, as in a scale model whose walls are scaled too. The
    proportion of pharynx to mouth changes the tube itself.
    """

    pharynx: float = 1.0
    mouth: float = 1.0

    @classmethod
    def from_size(cls, size: float, proportion: float = 1.0) -> "Speaker":
        return cls(float(size * proportion**0.5), float(size / proportion**0.5))

    @property
    def size(self) -> float:
        return float((self.pharynx * self.mouth) ** 0.5)

    @property
    def proportion(self) -> float:
        return self.pharynx / self.mouth

    def section_scales(self) -> np.ndarray:
        """(29,): what each section's length is multiplied by."""
        return self.pharynx**PHARYNX_SHARE * self.mouth ** (1 - PHARYNX_SHARE)

    def place(self, points: np.ndarray) -> np.ndarray:
        """Where the reference speaker's points (..., 2), in mm, lie in this speaker's head."""
        placed = points * self.mouth
        if self.pharynx == self.mouth:
            return placed
        # The throat takes up the difference, so that the tract's whole height follows the pharynx.
        depth = np.minimum(points[..., 1] - THROAT_TOP, 0) / (THROAT_TOP - GLOTTIS)
        placed[..., 1] += (self.pharynx - self.mouth) * (PALATE - GLOTTIS) * depth
        return placed


REFERENCE = Speaker()
