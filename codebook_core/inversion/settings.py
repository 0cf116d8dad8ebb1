"""The options of an inversion, and their defaults. Cheap to import."""

from dataclasses import dataclass

DEFAULT_K = 0.3  # what measured articulation supports: see docs/accuracy.md
DEFAULT_TOKEN_K = 3.0
DEFAULT_K_GRID = tuple(float(f"{10 ** (half / 2):.3g}") for half in range(-4, 7))
METHODS = ("refine", "dp", "mlp")


@dataclass(frozen=True)
class InversionSettings:
    k: float | None = None  # for 10 ms frames; None for the default
    order: int = 1
    fixed: tuple[tuple[str, float], ...] = ()  # parameters that are held, and their values
    # The priors' strength. 0 leaves the paper's cost, in which all speeds are equal. None is 1 for
    # inverting and 0 for cross-validation, whose minimum is then the paper's ratio of variances.
    priors: float | None = None
    n_best: int = 100  # candidates for each frame from a point codebook
    solutions: int = 1  # shapes for each token
