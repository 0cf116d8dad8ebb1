"""The built-in terms of the cost: acoustic, flesh, dynamics, the wall, and constrictions."""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import ClassVar, Self

import numpy as np

from codebook_core.codebook.model import Space
from codebook_core.inversion.settings import DEFAULT_K, CostConstants
from codebook_core.inversion.terms import Mapping, System, Term
from codebook_core.inversion.timeline import differenced
from codebook_core.kernels import inline, kernel
from codebook_core.speech.gestures import GESTURES
from codebook_core.tract.gaps import ALL_GAPS, PLACE_LINES, SIGNED_GAPS

STOP, FRICATIVE = -0.8, 1.3  # mm across the airway; a stop presses
# The most that each gesture leaves open at each of its places, in mm.
DEGREES = {
    name: {place: STOP if manner == "stop" else FRICATIVE}
    for name in GESTURES
    for place, _, manner in [name.partition("_")]
    if manner in ("stop", "fricative")
} | {
    "labiodental_fricative": {"labiodental": 0.9},
    "pharyngeal_fricative": {"pharyngeal": 2.5},
    # The model has no sides, so a narrow midline stands for the channels round the contact.
    "lateral": {"alveolar": 2.5},
    "rhotic": {"retroflex": 3.5, "pharyngeal": 9.0},
}
TUCKED_LIPS = 4.0  # mm between the lips while the lower is on the teeth
DEEPEST = -3.0  # mm that a stop may press
PHARYNX_LINES, OPEN_PHARYNX = 11, 3.0  # the grid lines below the uvula, and their least gap in mm
CONTACT_LINES = 2  # on either side of a place, over which its contact may spread
NEAR_BOUND = 0.1  # mm from its bound, within which a gap already stiffens the Hessian
FULL_FLESH_K = 0.3  # below this k the flesh term fades too, so that paths flatten as in the paper
# Every grid line, the lips, and then each place of constriction. All are affine in the shape.
GAPS = np.vstack([ALL_GAPS, *(rows.mean(axis=0) for rows in SIGNED_GAPS.values())])
LIPS = len(ALL_GAPS) - 1
PLACE_ROWS = {place: len(ALL_GAPS) + number for number, place in enumerate(SIGNED_GAPS)}
_GAP_JACOBIAN, _CONSTANTS = GAPS[:, :-1].copy(), GAPS[:, -1].copy()


class CachedMapping:
    """Wraps a costly mapping that is called on the same frames in every Gauss-Newton step.

    Values that the line search has just computed are not computed again. Jacobians come from
    `slopes`, and a frame keeps its own until one of its parameters has moved by more than `beyond`.
    """

    def __init__(self, mapping: Mapping, slopes: Mapping, beyond: float) -> None:
        self.mapping, self.slopes, self.beyond = mapping, slopes, beyond
        self.evaluated = deque[tuple[np.ndarray, np.ndarray]](maxlen=3)  # shapes, and their values
        self.linearised: tuple[np.ndarray, np.ndarray] | None = None  # shapes, and their Jacobians

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        self.evaluated.append((shapes, self.mapping.predict(shapes)))
        return self.evaluated[-1][1]

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.linearised = self.linearised or (shapes.copy(), self.slopes.linearise(shapes)[1])
        anchors, jacobian = self.linearised
        if (stale := _has_moved(anchors, shapes, self.beyond)).any():
            anchors[stale] = shapes[stale]
            jacobian[stale] = self.slopes.linearise(anchors[stale])[1]
        values, is_known = np.empty(jacobian.shape[:2]), np.zeros(len(shapes), bool)
        for earlier, known in self.evaluated:
            is_same = ~_has_moved(earlier, shapes, 0.0)
            np.copyto(values, known, where=is_same[:, None])
            is_known |= is_same
        self.evaluated.append((shapes, values if is_known.all() else self.mapping.predict(shapes)))
        return self.evaluated[-1][1], jacobian


def _has_moved(before: np.ndarray, after: np.ndarray, beyond: float) -> np.ndarray:
    """For each frame. A product is used, because `any` is slow along so short an axis."""
    return np.asarray((np.abs(after - before) > beyond) @ np.ones(after.shape[1], np.float32) > 0)


@dataclass(frozen=True)
class FitTerm(Term):
    """k w(t) ρ(target(t) − mapping(A(t))): a weighted and robust misfit in each frame."""

    per_frame: ClassVar[tuple[str, ...]] = ("target", "weights")

    mapping: Mapping
    target: np.ndarray  # (frames, features), and 0 where missing
    weights: np.ndarray  # (frames, features): w, times the frame's duration
    k: float = 1.0
    outlier: float = np.inf  # errors beyond this count less than their square (Cauchy's loss)
    dead_zone: float = 0.0  # errors this small cost nothing
    unit: float = 1.0  # a difference in the features that matters about as a Bark does
    # Where Jacobians are costly, a frame keeps its own until a parameter has moved this far.
    relinearise_beyond: float = 0.0
    slopes: Mapping | None = None  # a cheaper mapping, nearly the same, that gives the Jacobians

    @cached_property
    def valid(self) -> np.ndarray:
        """The frames that have any weight."""
        return np.flatnonzero(self.weights @ np.ones(self.weights.shape[1]))

    def costs(self, shapes: np.ndarray) -> np.ndarray:
        return self.costs_of(self._f.predict(shapes.take(self.valid, axis=0)))

    def costs_of(self, values: np.ndarray) -> np.ndarray:
        """As `costs`, from the features that the valid frames are known to have."""
        costs = np.zeros(len(self.target))
        costs[self.valid] = self.k * np.einsum(
            "tf,tf->t", self._valid_weights, self._losses(values)
        )
        return costs

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        if not len(self.valid):
            return
        values, jacobian = self._f.linearise(shapes.take(self.valid, axis=0))
        errors = self._errors(values)
        weights = self.k * self._valid_weights / (1 + (errors / self.outlier) ** 2)
        if self.dead_zone:
            weights *= errors != 0
        system.add_squares(self.valid, errors, jacobian, weights)

    def curvature(self) -> np.ndarray:
        return self.k * self.unit**2 * self.weights.max(axis=1, initial=0)

    @cached_property
    def _f(self) -> Mapping:
        """Of the valid frames, which are the same in every call."""
        beyond, slopes = self.relinearise_beyond, self.slopes or self.mapping
        return CachedMapping(self.mapping, slopes, beyond) if beyond else self.mapping

    @cached_property
    def _valid_weights(self) -> np.ndarray:
        return self.weights[self.valid]

    def _errors(self, values: np.ndarray) -> np.ndarray:
        errors = values - self.target.take(self.valid, axis=0)
        return errors - errors.clip(-self.dead_zone, self.dead_zone) if self.dead_zone else errors

    def _losses(self, values: np.ndarray) -> np.ndarray:
        errors = self._errors(values)
        if self.outlier == np.inf:
            return errors**2
        return self.outlier**2 * np.log1p((errors / self.outlier) ** 2)


@dataclass(frozen=True)
class AcousticTerm(FitTerm):
    """The misfit of the model's formants, or other features, to the observed ones."""

    def with_k(self, k: float) -> Self:
        return replace(self, k=k)

    def score(self, shapes: np.ndarray) -> tuple[float, float]:
        values = self.mapping.predict(shapes[self.valid])
        known = np.isfinite(values).all(axis=1)
        weights = self._valid_weights[known]
        return (weights * self._losses(values)[known]).sum(), weights.max(axis=1).sum()


@dataclass(frozen=True)
class FleshTerm(FitTerm):
    """The misfit of the flesh points to their expected or measured positions."""

    def with_k(self, k: float) -> Self:
        return replace(self, k=min(k / FULL_FLESH_K, 1))


@dataclass(frozen=True)
class Dynamics(Term):
    """‖M Δ(A − E)‖², for first or second differences Δ.

    In the paper's cost E is constant. Otherwise it is the expected path, whose own movement is then
    free, so that a quick vowel costs no more to reach than a slow one.
    """

    per_frame: ClassVar[tuple[str, ...]] = ("expected",)

    metric: np.ndarray  # M, (coordinates, d)
    expected: np.ndarray  # E, (frames, d)

    def motion(self, shapes: np.ndarray) -> np.ndarray:
        shapes = shapes - (self.expected if shapes.ndim == 2 else self.expected[:, None])
        moved = shapes.reshape(-1, shapes.shape[-1]) @ self.metric.T
        return moved.reshape(*shapes.shape[:-1], len(self.metric))

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        stiffness = self.metric.T @ self.metric
        differences = differenced(system.differences, (shapes - self.expected) @ stiffness)
        for lag, weights in enumerate(system.differences.T):
            system.gradient[lag : lag + len(weights)] += weights[:, None] * differences
        system.stiffness[:] += stiffness


@dataclass(frozen=True)
class Wall(Term):
    """A soft barrier before the forbidden space, so that the search can slide along it."""

    is_evidence: ClassVar[bool] = False

    space: Space
    margin: float  # the clearance at which it starts
    least_weight: np.ndarray  # (frames,)
    weight_per_k: np.ndarray  # (frames,): it stiffens as the sound pushes harder
    k: float = 1.0

    def costs(self, shapes: np.ndarray) -> np.ndarray:
        near, depth = self._depth(shapes)
        costs = np.zeros(len(shapes))
        costs[near] = self._weight(near) * np.einsum("nw,nw->n", depth, depth)
        costs[near[reduce(np.maximum, depth.T) >= self.margin - 1.0001]] = np.inf
        return costs

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        near, depth = self._depth(shapes)
        if not len(near):
            return
        dimensions, step = shapes.shape[1], 0.01 * self.space.unit
        moved = (shapes[near, None] + np.diag(step)).reshape(-1, dimensions)
        room = self.space.clearance(moved).reshape(len(near), dimensions, depth.shape[1])
        jacobian = (self.margin - room - depth[:, None]).swapaxes(1, 2) / step
        system.add_squares(near, depth, jacobian, self._weight(near)[:, None] * (depth > 0))

    def with_k(self, k: float) -> Self:
        return replace(self, k=k)

    def _depth(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The frames inside the soft wall, and how far in each is at each of the space's walls."""
        room = self.space.clearance(shapes)
        near = np.flatnonzero(reduce(np.minimum, room.T) < self.margin)
        return near, np.maximum(self.margin - room[near].astype(float), 0)

    def _weight(self, frames: np.ndarray) -> np.ndarray:
        return self.least_weight[frames] + self.k * self.weight_per_k[frames]


@dataclass(frozen=True)
class Constrictions(Term):
    """Penalise each gap of the airway that lies outside the bounds that the gestures set."""

    per_frame: ClassVar[tuple[str, ...]] = ("activation", "weight")

    activation: np.ndarray  # (frames, GESTURES)
    weight: np.ndarray  # (frames,)
    constants: CostConstants
    k: float = DEFAULT_K

    def costs(self, shapes: np.ndarray) -> np.ndarray:
        return self._weight * _squared_excess(
            shapes @ _GAP_JACOBIAN.T, *self._bounds, self._precision
        )

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        bounds = *self._bounds, self._precision, self._weight
        _add_excess(shapes @ _GAP_JACOBIAN.T, *bounds, system.gradient, system.blocks)

    def with_k(self, k: float) -> Self:
        return replace(self, k=k)

    @cached_property
    def _weight(self) -> np.ndarray:
        """It grows with a high k, or the acoustic term would open stops and close vowels."""
        return self.weight * max(self.k / DEFAULT_K, 1)

    @cached_property
    def _precision(self) -> np.ndarray:
        narrowing, opening = self.constants.gap_errors_mm
        return np.where(np.arange(len(GAPS)) < len(ALL_GAPS), opening, narrowing) ** -2.0

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each gap may be, (frames, GAPS) in mm."""
        usual, beside_friction = self.constants.open_gaps_mm
        activation = dict(zip(GESTURES, self.activation.T.astype(float), strict=True))
        least, most = np.full((2, len(GAPS), len(self.weight)), [[[-np.inf]], [[np.inf]]])
        # Noise is made at the narrowest place, so the rest of the airway widens for a fricative.
        friction = np.max([x for name, x in activation.items() if "fricative" in name], axis=0)
        airway = usual + friction * (beside_friction - usual)
        least[: len(ALL_GAPS)] = airway
        least[:PHARYNX_LINES] = OPEN_PHARYNX
        for name, degrees in DEGREES.items():
            if not (strength := activation[name]).any():
                continue
            # A gesture that is only partly active may stop short of its place.
            dead_zone = self.constants.gesture_slack_mm * (1 / np.maximum(strength, 1e-6) - 1)
            for place, gap in degrees.items():
                most[PLACE_ROWS[place]] = np.minimum(most[PLACE_ROWS[place]], gap + dead_zone)
                if place == "labiodental":
                    least[LIPS] += strength * (TUCKED_LIPS - least[LIPS])
                    continue
                floor = DEEPEST if gap < 0 else gap - 0.2
                lines = _contact_lines(place)
                # Only a gesture that is almost fully active may narrow the rest of the airway.
                least[lines] = np.minimum(least[lines], airway + strength**3 * (floor - airway))
        return least.T.copy(), most.T.copy()


def _contact_lines(place: str) -> slice:
    """The rows of GAPS that a constriction may narrow. Only a dental reaches the teeth's edge."""
    if place == "labial":
        return slice(LIPS, LIPS + 1)
    lines, teeth = PLACE_LINES[place], PLACE_LINES["dental"][0]
    last = teeth if place == "dental" else min(lines[-1] + CONTACT_LINES, teeth - 1)
    return slice(lines[0] - CONTACT_LINES, last + 1)


@inline
def _excess(gap: float, least: float, most: float) -> float:
    return gap - min(max(gap, least), most)


@kernel
def _squared_excess(
    moves: np.ndarray, least: np.ndarray, most: np.ndarray, precision: np.ndarray
) -> np.ndarray:
    """moves: (frames, GAPS), the gaps less their constants."""
    sums = np.empty(len(moves))
    for t in range(len(moves)):
        total = 0.0
        for g in range(moves.shape[1]):
            excess = _excess(moves[t, g] + _CONSTANTS[g], least[t, g], most[t, g])
            total += precision[g] * excess * excess
        sums[t] = total
    return sums


@kernel
def _add_excess(
    moves: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
    precision: np.ndarray,
    weight: np.ndarray,
    gradient: np.ndarray,
    blocks: np.ndarray,
) -> None:
    for t in range(len(moves)):
        for g in range(moves.shape[1]):
            gap = moves[t, g] + _CONSTANTS[g]
            # A gap at its bound resists too, or every step would overshoot it.
            if least[t, g] + NEAR_BOUND <= gap <= most[t, g] - NEAR_BOUND:
                continue
            excess = _excess(gap, least[t, g], most[t, g])
            for i in range(_GAP_JACOBIAN.shape[1]):
                weighted = weight[t] * precision[g] * _GAP_JACOBIAN[g, i]
                gradient[t, i] += weighted * excess
                for j in range(_GAP_JACOBIAN.shape[1]):
                    blocks[t, i, j] += weighted * _GAP_JACOBIAN[g, j]
