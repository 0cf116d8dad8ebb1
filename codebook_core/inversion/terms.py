"""What a term of the cost is, the Situation that it is made from, and two that are ready made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from codebook_core.codebook.kinds import Codebook
from codebook_core.codebook.model import Space
from codebook_core.errors import OptionError
from codebook_core.inversion.features import Features, Targets
from codebook_core.inversion.gestural_score import GesturalScore
from codebook_core.inversion.settings import DEFAULT_SEARCH_K, DEFAULT_TOKEN_K, InversionSettings
from codebook_core.inversion.timeline import Timeline
from codebook_core.kernels import kernel
from codebook_core.speech.observations import Observations
from codebook_core.tract.flesh import FleshModel
from codebook_core.tract.geometry import checked_array
from codebook_core.tract.parameters import DIMENSIONS
from codebook_core.tract.speaker import Speaker
from codebook_core.tract.vowels import REST


class Mapping(Protocol):
    """f in the cost: shapes (n, dimensions) to features on the scale of the observations."""

    def predict(self, shapes: np.ndarray) -> np.ndarray: ...

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


@dataclass(frozen=True)
class ExpectedFlesh:
    """z in the cost: where the flesh points are expected to be, and how surely."""

    position: np.ndarray  # (frames, 12), mm
    weight: np.ndarray  # (frames, 12): v in the cost, 1 for an error of the constant `flesh_error`
    model: FleshModel = FleshModel()  # from shapes to the head that the positions are in
    # (tokens, parameters). A token rests at its typical shape, as it has no neighbours to hold it.
    token_rest: np.ndarray | None = None


@dataclass(frozen=True)
class Situation:
    """All that a term of the cost can be made from.

    A term has a row for each of the timeline's frames. `timeline.scatter` puts the input's rows
    on those.
    """

    observations: Observations
    hidden: np.ndarray  # the input's rows that cross-validation hides, and a term must not use
    timeline: Timeline
    speaker: Speaker
    codebook: Codebook
    settings: InversionSettings
    features: Features
    targets: Targets  # on the input's rows
    mapping: Mapping  # from shapes to the targets' scale
    gestures: GesturalScore | None = None  # in a problem that has the additions
    given_flesh: ExpectedFlesh | None = None  # on the input's rows, such as from a calibration
    terms: Sequence["TermFactory"] = ()  # the user's own
    offset: tuple[float, ...] | None = None  # the speaker's, as Estimates holds it

    @property
    def space(self) -> Space:
        return self.codebook.space

    @property
    def are_tokens(self) -> bool:
        return self.observations.time is None

    @property
    def rest(self) -> np.ndarray:
        return REST if self.features.is_maeda else self.space.centre

    @property
    def least_curvature(self) -> np.ndarray:
        """(frames,): a cost that is small in any model's units, for each usual movement squared."""
        return min(self.space.unit.min(), self.features.unit) ** 2 * self.timeline.duration

    @property
    def prior_strength(self) -> float:
        strength = 1.0 if self.settings.priors is None else self.settings.priors
        return strength if self.features.is_maeda else 0.0

    @property
    def knows_phones(self) -> bool:
        """Whether labels or an ear say which sounds were made."""
        return bool(self.observations.evidence.keys() & {"gestures", "ear"})

    @property
    def is_searched(self) -> bool:
        """Whether the path is found as in the papers: with their cost, or among points."""
        return not self.prior_strength or self.codebook.method == "dp"

    @property
    def order(self) -> int:
        return self.settings.order or (1 if self.is_searched else 2)

    @property
    def default_k(self) -> float:
        if self.are_tokens:
            return DEFAULT_TOKEN_K
        return DEFAULT_SEARCH_K if self.is_searched else self.features.default_k

    @property
    def k(self) -> float:
        if self.settings.k and self.settings.k_is_tuned and not self.is_searched:
            # Cross-validation sees noise, but not the model's error, which is the same in hidden
            # frames. The default k allows for that error, and the two variances add.
            return 1 / (1 / self.settings.k + 1 / self.default_k)
        return self.settings.k or self.default_k


@dataclass(frozen=True)
class System:
    """Half the gradient and half the Gauss-Newton Hessian of a path's cost. Terms add to it."""

    gradient: np.ndarray  # (frames, d)
    blocks: np.ndarray  # (frames, d, d): within each frame
    stiffness: np.ndarray  # (d, d): between frames, as `differences` couples them
    differences: np.ndarray  # (frames - order, order + 1)

    @property
    def diagonals(self) -> np.ndarray:
        """A writable view (frames, d) of the blocks."""
        return np.einsum("tii->ti", self.blocks)

    def add_squares(
        self, frames: np.ndarray, errors: np.ndarray, jacobian: np.ndarray, weights: np.ndarray
    ) -> None:
        """Add the term Σ weights × errors² on these frames.

        errors and weights are (len(frames), n), and jacobian is (len(frames), n, d).
        """
        jacobian = np.ascontiguousarray(jacobian, np.float32)
        _add_squares(frames, errors, jacobian, weights, self.gradient, self.blocks)


@dataclass(frozen=True)
class Term:
    """One part of the cost. Each method takes a shape for every frame, (frames, d).

    A subclass is a frozen dataclass, and overrides what it needs: most, only the first two.
    """

    per_frame: ClassVar[tuple[str, ...] | None] = None  # fields with a row each; or all arrays
    is_evidence: ClassVar[bool] = True  # whether it narrows the uncertainty

    def costs(self, shapes: np.ndarray) -> np.ndarray | float:
        """Each frame's own cost, (frames,). It is infinite or NaN for a forbidden shape."""
        return 0.0

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        """Add half its gradient and half its Gauss-Newton Hessian at these shapes."""

    def motion(self, shapes: np.ndarray) -> np.ndarray | None:
        """(frames, ..., d) to coordinates whose differences over time cost their squares."""
        return None

    def score(self, shapes: np.ndarray) -> tuple[float, float]:
        """For cross-validation: the summed loss and weight of what it observed, without k."""
        return 0.0, 0.0

    def curvature(self) -> np.ndarray | float:
        """(frames,): roughly its curvature, where that may be large. Steps are damped by it."""
        return 0.0

    def with_k(self, k: float) -> Self:
        return self

    def take(self, frames: np.ndarray) -> Self:
        """The same term on these frames only. A frame may be named many times."""
        taken: dict[str, Any] = {name: values[frames] for name, values in self.rows().items()}
        return replace(self, **taken)

    def rows(self) -> dict[str, np.ndarray]:
        """Its arrays that have a row for each frame."""
        names = [spec.name for spec in fields(self)] if self.per_frame is None else self.per_frame
        return {name: x for name in names if isinstance(x := getattr(self, name), np.ndarray)}


TermFactory = Callable[[Situation], Term | None]


@dataclass(frozen=True)
class OnCodebookParameters(Term):
    """A user's term, which knows Maeda's parameters, in a problem that has the additions too."""

    term: Term

    def costs(self, shapes: np.ndarray) -> np.ndarray | float:
        return self.term.costs(shapes[:, :DIMENSIONS])

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        own = slice(DIMENSIONS)
        parts = system.gradient[:, own], system.blocks[:, own, own], system.stiffness[own, own]
        self.term.add_to(System(*parts, system.differences), shapes[:, own])

    def motion(self, shapes: np.ndarray) -> np.ndarray | None:
        return self.term.motion(shapes[..., :DIMENSIONS])

    def score(self, shapes: np.ndarray) -> tuple[float, float]:
        return self.term.score(shapes[:, :DIMENSIONS])

    def curvature(self) -> np.ndarray | float:
        return self.term.curvature()

    def with_k(self, k: float) -> Self:
        return replace(self, term=self.term.with_k(k))

    def take(self, frames: np.ndarray) -> Self:
        return replace(self, term=self.term.take(frames))


@kernel
def _add_squares(
    frames: np.ndarray,
    errors: np.ndarray,
    jacobian: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    blocks: np.ndarray,
) -> None:
    dimensions = gradient.shape[1]
    for row, t in enumerate(frames):
        for feature in range(errors.shape[1]):
            if not weights[row, feature] > 0:  # also passes over NaN, where a model has no answer
                continue
            for i in range(dimensions):
                weighted = weights[row, feature] * jacobian[row, feature, i]
                if weighted == 0:
                    continue  # no lip moves the tongue
                gradient[t, i] += weighted * errors[row, feature]
                for j in range(dimensions):
                    blocks[t, i, j] += weighted * jacobian[row, feature, j]


@dataclass(frozen=True)
class GaussianPrior(Term):
    """Σ weight × (shape - toward)²."""

    toward: np.ndarray  # (frames, d)
    weight: np.ndarray  # (frames, d)

    def costs(self, shapes: np.ndarray) -> np.ndarray:
        return np.einsum("td,td->t", self.weight, (shapes - self.toward) ** 2)

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        system.gradient[:] += self.weight * (shapes - self.toward)
        system.diagonals[:] += self.weight


def pull_toward(situation: Situation, weight: ArrayLike, /, **values: ArrayLike) -> GaussianPrior:
    """Make a term that pulls parameters toward given values.

    Parameters
    ----------
    situation : Situation
        What a function in `terms` is called with.
    weight : ArrayLike
        The cost of a squared unit of distance for 10 ms: one number, or one for each of the input's
        rows.
    **values : ArrayLike
        For each parameter by name, one number or one for each row. NaN pulls nowhere.

    Returns
    -------
    GaussianPrior
        The term.
    """
    rows, space, timeline = len(situation.observations), situation.space, situation.timeline

    def per_row(name: str, given: ArrayLike) -> np.ndarray:
        return checked_array(name, given, (rows,) if np.ndim(given) else (), finite=False)

    if (per_row("weight", weight) < 0).any():
        raise OptionError("`weight` must not be negative")
    toward, weights = np.zeros((2, rows, space.dimensions))
    for name, value in values.items():
        axis = space.index(name, "values")
        toward[:, axis], weights[:, axis] = per_row(name, value), weight
        if np.ndim(value):  # an observation of each row
            weights[situation.hidden, axis] = 0
    weights = np.where(np.isfinite(toward + weights), weights, 0)
    return GaussianPrior(
        timeline.scatter(np.where(weights > 0, toward, 0), 0),
        timeline.scatter(weights, 0) * timeline.duration[:, None],
    )


@dataclass(frozen=True)
class LeastSquares(Term):
    """Σ weight × (function(shape) - target)². Cross-validation scores it, beside the sound."""

    per_frame: ClassVar[tuple[str, ...]] = ("target", "weight")

    function: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # to (n, m) and (n, m, d)
    target: np.ndarray  # (frames, m), NaN where missing
    weight: np.ndarray  # (frames, m)

    def __post_init__(self) -> None:
        checked_array("target", self.target, (None, None), finite=False)
        if (checked_array("weight", self.weight, self.target.shape) < 0).any():
            raise OptionError("`weight` must not be negative")

    def costs(self, shapes: np.ndarray) -> np.ndarray:
        errors, _, weights = self._errors(shapes)
        return (weights * errors**2).sum(axis=1)

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        errors, jacobian, weights = self._errors(shapes)
        jacobian = checked_array(
            "function", jacobian, (*errors.shape, shapes.shape[1]), finite=False
        )
        system.add_squares(np.arange(len(shapes)), errors, jacobian, weights * np.isfinite(errors))

    def score(self, shapes: np.ndarray) -> tuple[float, float]:
        return float(np.nansum(self.costs(shapes))), 0.0  # errors stay per frame of sound

    def _errors(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values, jacobian = self.function(shapes)
        values = checked_array("function", values, self.target.shape, finite=False)
        weights = np.where(np.isnan(self.target), 0.0, self.weight)
        return np.where(weights > 0, values - self.target, 0.0), jacobian, weights
