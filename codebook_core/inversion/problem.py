"""A cost to minimise: its terms, the bounds on the shapes, and where to start."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from codebook_core.inversion.cost_terms import FitTerm
from codebook_core.inversion.settings import SearchConstants
from codebook_core.inversion.terms import System, Term


@dataclass(frozen=True)
class Problem:
    """A cost over the frames of one path, or over separate tokens."""

    data_term: FitTerm  # the fit to what was measured: the sound, or else sensors
    priors: tuple[Term, ...]  # flesh and rest, or none in the paper's cost
    others: tuple[Term, ...]
    differences: np.ndarray  # (frames - order, order + 1); of order 0 and all 0 for tokens
    least_curvature: np.ndarray  # (frames,): the curvature that even an unobserved frame is given
    low: np.ndarray  # (dimensions,) or (frames, dimensions); equal to high where one is held
    high: np.ndarray
    unit: np.ndarray  # (dimensions,): a usual movement
    start: np.ndarray  # (frames, dimensions): the expected path, or rest
    search: SearchConstants = field(default_factory=SearchConstants)

    def __len__(self) -> int:
        return len(self.least_curvature)

    @property
    def terms(self) -> tuple[Term, ...]:
        return (self.data_term, *self.priors, *self.others)

    @property
    def order(self) -> int:
        return self.differences.shape[1] - 1

    def with_k(self, k: float) -> "Problem":
        priors, others = (tuple(x.with_k(k) for x in part) for part in (self.priors, self.others))
        return replace(self, data_term=self.data_term.with_k(k), priors=priors, others=others)

    def separate(self, frames: np.ndarray) -> "Problem":
        """Those frames as independent tokens. A frame may be named many times."""
        low, high = (x if x.ndim == 1 else x[frames] for x in (self.low, self.high))
        return replace(
            self,
            low=low,
            high=high,
            start=self.start[frames],
            data_term=self.data_term.take(frames),
            priors=tuple(term.take(frames) for term in self.priors),
            others=tuple(term.take(frames) for term in self.others),
            least_curvature=self.least_curvature[frames],
            differences=np.zeros((len(frames), 1)),
        )

    def window(self, frames: slice) -> "Problem":
        """Consecutive frames of the path, as a problem of their own."""
        differences = self.differences[frames.start : max(frames.stop - self.order, 0)]
        return replace(self.separate(np.arange(frames.start, frames.stop)), differences=differences)

    def frame_costs(self, shapes: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """(frames,), infinite for a forbidden shape. `values` are the features, if known."""
        fit = self.data_term
        costs = fit.costs(shapes) if values is None else fit.costs_of(values[fit.valid])
        for term in self.terms[1:]:
            costs += term.costs(shapes)
        costs[np.isnan(costs)] = np.inf
        return costs

    def feasible(self, shapes: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        """The shapes, with each that has no finite cost moved toward its frame's `fallback`."""
        shapes = np.clip(shapes, self.low, self.high)
        fallback = np.broadcast_to(fallback, shapes.shape)
        stuck = np.flatnonzero(np.isinf(self.frame_costs(shapes)))
        for keep in (0.85, 0.7, 0.5, 0.0):
            shapes[stuck] = fallback[stuck] + keep * (shapes[stuck] - fallback[stuck])
            stuck = stuck[np.isinf(self.separate(stuck).frame_costs(shapes[stuck]))]
        return shapes

    def motion(self, shapes: np.ndarray) -> np.ndarray:
        """(frames, ..., d) to all the coordinates whose differences cost their squares."""
        parts = [part for term in self.terms if (part := term.motion(shapes)) is not None]
        return parts[0] if len(parts) == 1 else np.concatenate([shapes[..., :0], *parts], axis=-1)

    def curvature(self) -> np.ndarray:
        return self.least_curvature + sum(term.curvature() for term in self.terms)

    def score(self, shapes: np.ndarray) -> np.ndarray:
        """For cross-validation: the summed loss and summed weight of all that was observed."""
        return np.sum([term.score(shapes) for term in self.terms], axis=0)

    def gauss_newton(self, shapes: np.ndarray, terms: Iterable[Term] | None = None) -> System:
        """The linear system of a step from `shapes`, by all the terms or by those given."""
        frames, d = shapes.shape
        system = System(
            np.zeros((frames, d)), np.zeros((frames, d, d)), np.zeros((d, d)), self.differences
        )
        for term in self.terms if terms is None else terms:
            term.add_to(system, shapes)
        return system
