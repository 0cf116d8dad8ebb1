"""Gestures: each constriction has its gap while it is held, and the mouth is open elsewhere."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from codebook_core.inversion.consonants.score import Score
from codebook_core.inversion.consonants.shapes import FRICATIVE, GESTURE_SHAPES
from codebook_core.inversion.terms.base import System, Term
from codebook_core.kernels import inline, kernel
from codebook_core.tract.gaps import ALL_GAPS, SIGNED_GAPS

# Every line across the airway, and then each place of constriction. All are affine in the shape.
GAPS = np.vstack([ALL_GAPS, *(rows.mean(axis=0) for rows in SIGNED_GAPS.values())])
_SLOPES, _CONSTANTS = GAPS[:, :-1].copy(), GAPS[:, -1].copy()
PLACE_ROWS = {place: len(ALL_GAPS) + number for number, place in enumerate(SIGNED_GAPS)}
TUCKED_LIPS = 4.0  # mm between the lips while the lower is on the teeth
NEAR_BOUND = 0.2  # mm
DEEPEST = -3.0  # mm that a stop may press
CONTACT_LINES = 2  # on either side of a place, over which its contact may spread


@dataclass(frozen=True)
class Constrictions(Term):
    """weight × the square of each gap's distance outside its bounds, in mm."""

    is_evidence: ClassVar[bool] = False

    least: np.ndarray  # (frames, GAPS)
    most: np.ndarray
    weight: np.ndarray  # (frames,)

    def costs(self, shapes: np.ndarray) -> np.ndarray:
        return self.weight * _squared_excess(shapes @ _SLOPES.T, self.least, self.most)

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        bounds = self.least, self.most, self.weight
        _add_excess(shapes @ _SLOPES.T, *bounds, system.gradient, system.blocks)

    def firmness(self) -> np.ndarray:
        return self.weight


@inline
def _excess(gap: float, least: float, most: float) -> float:
    return gap - min(max(gap, least), most)


@kernel
def _squared_excess(moves: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """moves: (frames, GAPS), the gaps less their constants."""
    sums = np.zeros(len(moves))
    for t in range(len(moves)):
        total = 0.0
        for g in range(moves.shape[1]):
            excess = _excess(moves[t, g] + _CONSTANTS[g], least[t, g], most[t, g])
            total += excess * excess
        sums[t] = total
    return sums


@kernel
def _add_excess(
    moves: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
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
            for i in range(_SLOPES.shape[1]):
                pull = weight[t] * _SLOPES[g, i]
                gradient[t, i] += pull * excess
                for j in range(_SLOPES.shape[1]):
                    blocks[t, i, j] += pull * _SLOPES[g, j]


def make_constrictions(score: Score, weight: np.ndarray) -> Constrictions:
    least = np.full((len(score.time), len(GAPS)), -np.inf)
    most = np.full(least.shape, np.inf)
    lines, names = slice(len(ALL_GAPS)), score.constrictions()
    # Noise is made at the narrowest place, so a fricative's must be that.
    hissing = [name for name in names if name.endswith("fricative")]
    open_gap, wide_gap = score.constants.open_gaps_mm
    least[:, lines] = np.where(score.held(*hissing), wide_gap, open_gap)[:, None]
    for name in reversed(names):  # stops last, since they win
        gesture, held = GESTURE_SHAPES[name], np.flatnonzero(score.held(name))[:, None]
        place = gesture.place or ""
        most[held, PLACE_ROWS[place]] = gesture.gap
        if place == "labiodental":
            least[held, [len(ALL_GAPS) - 1, PLACE_ROWS[place]]] = TUCKED_LIPS, gesture.gap - 0.2
            continue
        own = np.flatnonzero((ALL_GAPS[:, None] == SIGNED_GAPS[place]).all(axis=2).any(axis=1))
        if place != "labial":
            first, last = own[0] - CONTACT_LINES, min(own[-1] + CONTACT_LINES, len(ALL_GAPS) - 2)
            own = np.arange(first, last + 1)
        least[held, own] = DEEPEST if gesture.is_stop else min(gesture.gap, FRICATIVE) - 0.2
    return Constrictions(least, most, weight)
