"""The options of a polynomial codebook, their defaults and their limits. Cheap to import."""

import math
from dataclasses import dataclass

from codebook_core.errors import OptionError
from codebook_core.settings import Constants, Settings, setting
from codebook_core.tract.parameters import LIMIT, MIN_AREA

FEATURE_NAMES = {
    "formants": ("F1", "F2", "F3"),
    "cepstrum": tuple(f"cepstrum_{order}" for order in range(1, 13)),
}
FEATURE_COUNTS = {features: len(names) for features, names in FEATURE_NAMES.items()}
SPLITS = ("hypercube", "longest", "perturbation", "lookahead")
BOUNDARIES = ("reject", "clip")

DEFAULT_CELLS = 1000
DEFAULT_TERMS = 120_000  # cells times monomials, so that a higher degree gets fewer cells
DEFAULT_POINTS = 50_625  # as in the cross-validation paper
REPORTED_THRESHOLD = 0.3  # Bark: what errors are held against when no threshold was given
MAX_DEGREE = 6
MAX_CELLS = 50_000
MAX_COEFFICIENTS = 20_000_000
MAX_POINTS = 2_000_000
MAX_DIMENSIONS = 40
MAX_MONOMIALS = 2000
MAX_BOUNDARY_TERMS = 300
MAX_MAGNITUDE = 1e30  # of a parameter or a feature: codebooks are in single precision
MAX_CORNERS = 4096  # of a cell, where every one is visited


def count_monomials(degree: int, dimensions: int) -> int:
    return math.comb(dimensions + degree, degree)


def boundary_degrees(dimensions: int) -> dict[int, int]:
    """The degrees that an allowed region's polynomial may have, by their counts of monomials."""
    counts = {count_monomials(degree, dimensions): degree for degree in (1, 2, 3, 4, 6, 10)}
    return {n: degree for n, degree in counts.items() if n <= MAX_BOUNDARY_TERMS or degree <= 2}


@dataclass(frozen=True)
class BuildConstants(Constants):
    cell_samples: int = setting(
        1536,
        "Allowed shapes that a clipped cell is fitted to; more at high degrees.",
        within=(16, 10**5),
    )
    split_weights: tuple[float, ...] = setting(
        (1.0,),
        "Multiply the errors that decide where cells are spent. One, or one for each feature.",
        within=(1e-6, 1e6),
    )
    rounding_share: tuple[float, ...] = setting(
        (0.022,),
        "The RMS error that rounding adds to a cell, over its mean error. One, or one for each "
        "feature.",
        within=(0, 3),
    )
    training_shapes: int = setting(
        40_000, "Shapes that a network learns from.", within=(256, 10**6)
    )
    network_rates: tuple[float, ...] = setting(
        (1e-2, 3e-3, 6e-4, 1e-4), "A network's learning rates, in turn.", within=(1e-6, 1)
    )
    network_epochs: tuple[int, ...] = setting(
        (40, 30, 20, 10), "Its epochs at each of those rates.", within=(1, 1000)
    )
    held_out_shapes: int = setting(
        10_000,
        "Shapes kept from a user's model, to score its codebook without it.",
        within=(100, 10**5),
    )

    def check(self) -> None:
        if not 0 < len(self.network_rates) == len(self.network_epochs):
            raise OptionError("`network_epochs` needs one value for each of `network_rates`")


@dataclass(frozen=True)
class BuildSettings(Settings):
    """The range of a codebook, the degree of its polynomials, and how its cells are split."""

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
        f"A budget of cells, spent where it helps most. {DEFAULT_CELLS} with no `threshold`.",
        within=(1, MAX_CELLS),
    )
    features: str = setting("formants", "What it predicts.", among=tuple(FEATURE_COUNTS))
    seed: int = setting(0, "Seed of whatever is random.", within=(0, 2**32 - 1))
    building: BuildConstants = BuildConstants()

    def check(self) -> None:
        if not -LIMIT <= self.low <= self.high - 0.01 or self.high > LIMIT:
            raise OptionError(f"`range` needs LO below HI, both within [-{LIMIT:g}, {LIMIT:g}]")

    @property
    def has_budget(self) -> bool:
        return self.max_cells is not None or (self.threshold is None and self.boundary == "clip")

    @property
    def tested_threshold(self) -> float:
        """The worst error below which a cell is finished. It is 0 if only a budget is given."""
        if self.has_budget and self.threshold in (None, math.inf):
            return 0.0
        return 1.0 if self.threshold is None else self.threshold  # the paper's usual value

    @property
    def reported_threshold(self) -> float:
        """The limit for `over_threshold`, the share of large errors that `evaluate` reports."""
        return self.threshold or self.tested_threshold or REPORTED_THRESHOLD


@dataclass(frozen=True)
class Plan:
    """The counts and limits that follow from the settings, for a model of this size."""

    settings: BuildSettings
    dimensions: int
    outputs: int
    volume: float

    def __post_init__(self) -> None:
        settings = self.settings
        if self.monomials > MAX_MONOMIALS:
            raise OptionError(
                f"`degree` {settings.degree} in {self.dimensions} dimensions is over the limit of "
                f"{MAX_MONOMIALS} monomials"
            )
        by_corners = settings.split == "hypercube" or settings.boundary == "reject"
        if by_corners and 2**self.dimensions > MAX_CORNERS:
            raise OptionError(
                f"`split` hypercube and `boundary` reject have a limit of {MAX_CORNERS} corners"
            )
        for name in ("split_weights", "rounding_share"):
            if len(getattr(settings.building, name)) not in (1, self.outputs):
                raise OptionError(
                    f"`{name}` needs one value, or one for each feature: there are {self.outputs}"
                )
        if (self.budget or 0) > self.cell_limit:
            raise OptionError(
                f"`max_cells` {self.budget} is over the limit of {self.cell_limit} cells "
                f"at degree {settings.degree}"
            )

    @property
    def monomials(self) -> int:
        return count_monomials(self.settings.degree, self.dimensions)

    @property
    def cell_limit(self) -> int:
        # A fit's cost grows as the square of the monomials, which bounds the high degrees.
        affordable = 1_500_000_000 // self.monomials**2
        return min(MAX_CELLS, MAX_COEFFICIENTS // (self.outputs * self.monomials), affordable)

    @property
    def pieces(self) -> int:
        """How many cells a split makes of one."""
        return 2**self.dimensions if self.settings.split == "hypercube" else 2

    @property
    def smallest_volume(self) -> float:
        # The paper's 0.1 in its range of 2187, and far finer where no boundary has to be traced.
        share = 0.1 / 2187 if self.settings.boundary == "reject" else 2.0**-24
        return self.settings.min_volume or self.volume * share

    @property
    def budget(self) -> int | None:
        """The cells to spend, or None if the acoustic test alone decides."""
        if self.settings.has_budget and self.settings.max_cells is None:
            return min(DEFAULT_CELLS, DEFAULT_TERMS // self.monomials, self.cell_limit)
        return self.settings.max_cells
