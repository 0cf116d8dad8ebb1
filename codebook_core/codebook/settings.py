"""The options of a polynomial codebook, their defaults and their limits. Cheap to import."""

import math
from dataclasses import dataclass

from codebook_core.errors import OptionError
from codebook_core.settings import Settings, setting
from codebook_core.tract.parameters import DIMENSIONS, LIMIT, MIN_AREA

FEATURE_COUNTS = {"formants": 3, "cepstrum": 12}
SPLITS = ("hypercube", "longest", "perturbation", "lookahead")
BOUNDARIES = ("reject", "clip")

DEFAULT_CELLS = 1000
DEFAULT_POINTS = 50_625  # as in the cross-validation paper
REPORTED_THRESHOLD = 0.3  # Bark: what errors are held against when no threshold was given
MAX_DEGREE = 6
MAX_CELLS = 50_000
MAX_COEFFICIENTS = 20_000_000
MAX_POINTS = 2_000_000


def count_monomials(degree: int) -> int:
    return math.comb(DIMENSIONS + degree, degree)


@dataclass(frozen=True)
class BuildSettings(Settings):
    low: float = -LIMIT
    high: float = LIMIT
    degree: int = setting(3, "Degree of the polynomials.", "D", within=(0, MAX_DEGREE))
    threshold: float | None = setting(
        None,
        "Split a cell until its largest error is below this. inf turns the test off. By default "
        "`max_cells` is spent instead, or with `boundary` reject, it is 1.",
        "BARK",
        within=(1e-9, math.inf),
    )
    split: str = setting("lookahead", "How a cell is split.", among=SPLITS)
    boundary: str = setting(
        "clip",
        "Reject cells that touch forbidden space, as the paper does, or fit their allowed part.",
        among=BOUNDARIES,
    )
    min_area: float = setting(
        MIN_AREA, "A shape is allowed if it is wider than this everywhere.", "CM2", within=(0.01, 5)
    )
    min_volume: float | None = setting(
        None,
        "The smallest cell, in standard deviations to the 7th power. By default 1/21870 of the "
        "range with reject, and 1/2^24 with clip.",
        "V",
        within=(1e-300, math.inf),
    )
    max_cells: int | None = setting(
        None,
        f"A budget of cells, spent where it helps most. {DEFAULT_CELLS} if there is no `threshold`.",
        within=(1, MAX_CELLS),
    )
    features: str = setting("formants", "What it predicts.", among=tuple(FEATURE_COUNTS))
    seed: int = setting(0, "Seed of whatever is random.", within=(0, 2**32 - 1))

    def check(self) -> None:
        if not -LIMIT <= self.low <= self.high - 0.01 or self.high > LIMIT:
            raise OptionError(f"`range` needs LO below HI, both within [-{LIMIT:g}, {LIMIT:g}]")
        if (self.budget or 0) > self.cell_limit:
            raise OptionError(
                f"`max_cells` {self.budget} is over the limit of {self.cell_limit} cells "
                f"at degree {self.degree}"
            )

    @property
    def monomials(self) -> int:
        return count_monomials(self.degree)

    @property
    def cell_limit(self) -> int:
        coefficients = FEATURE_COUNTS[self.features] * self.monomials
        # A fit's cost grows as the square of the monomials, which bounds the high degrees.
        affordable = 1_500_000_000 // self.monomials**2
        return min(MAX_CELLS, MAX_COEFFICIENTS // coefficients, affordable)

    @property
    def pieces(self) -> int:
        """How many cells a split makes of one."""
        return 2**DIMENSIONS if self.split == "hypercube" else 2

    @property
    def volume(self) -> float:
        return (self.high - self.low) ** DIMENSIONS

    @property
    def smallest_volume(self) -> float:
        if self.min_volume is not None:
            return self.min_volume
        # The paper's 0.1 in a range of 3^7, and far finer where no boundary has to be traced.
        return self.volume * (0.1 / 3**DIMENSIONS if self.boundary == "reject" else 2.0**-24)

    @property
    def budget(self) -> int | None:
        """The cells to spend, or None if the acoustic test alone decides."""
        if self.max_cells is None and self.threshold is None and self.boundary == "clip":
            return min(DEFAULT_CELLS, 120 * DEFAULT_CELLS // self.monomials)
        return self.max_cells

    @property
    def tested_threshold(self) -> float:
        """A cell whose worst error is below this is finished. A bare budget is spent in full."""
        if self.budget is not None and self.threshold in (None, math.inf):
            return 0.0
        return 1.0 if self.threshold is None else self.threshold  # the paper's usual value

    @property
    def reported_threshold(self) -> float:
        return self.threshold or self.tested_threshold or REPORTED_THRESHOLD
