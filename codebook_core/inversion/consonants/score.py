"""The gestural score: which gestures are under way in each frame, and what they add to a path."""

from dataclasses import dataclass, replace

import numpy as np

from codebook_core.ear.settings import EAR_GESTURES
from codebook_core.inversion.consonants.deciding import heard_holds
from codebook_core.inversion.consonants.shapes import GESTURE_SHAPES, TIP, movable, posture
from codebook_core.inversion.consonants.timing import blur, reach
from codebook_core.inversion.constants import ConsonantConstants
from codebook_core.inversion.terms.base import Situation
from codebook_core.speech.gestures import GESTURES
from codebook_core.tract.gaps import SIGNED_GAPS
from codebook_core.tract.parameters import ADDITION_LIMITS, ADDITIONS, ALL_PARAMETERS

# A lateral's formants are its mouth's own, and they tell a dark l from a clear one.
NARROW = [name for name, gesture in GESTURE_SHAPES.items() if gesture.place and name != "lateral"]
STOPS = [name for name in NARROW if name.endswith("stop")]
OBSTRUENTS = [name for name in NARROW if name.endswith(("stop", "fricative"))]


@dataclass(frozen=True)
class Score:
    time: np.ndarray
    strength: np.ndarray  # (frames, GESTURES), 0 to 1: the chance of each
    holds: np.ndarray  # (frames, GESTURES), of bool
    constants: ConsonantConstants
    is_labelled: bool = True

    @classmethod
    def of(cls, situation: Situation) -> "Score | None":
        """From the labels wherever there are any, and elsewhere from the ear."""
        evidence, timeline = situation.observations.evidence, situation.timeline
        if (
            not evidence.keys() & {"gestures", "ear"}
            or situation.are_tokens
            or not situation.space.is_maeda
        ):
            return None
        constants, size = situation.settings.consonants, (len(timeline.time), len(GESTURES))
        strength, holds = np.zeros(size, np.float32), np.zeros(size, bool)
        if "ear" in evidence:
            strength = _heard_chances(situation)
            weight = timeline.spread(situation.targets.weight, 0)
            holds = heard_holds(timeline.time, strength, weight, constants)
        if "gestures" in evidence:
            known = np.isfinite(evidence["gestures"]).any(axis=1)
            strength[timeline.observed[known]] = given = np.nan_to_num(evidence["gestures"][known])
            holds[timeline.observed[known]] = given >= 0.5
        return cls(timeline.time, strength, holds, constants, "gestures" in evidence)

    def take(self, frames: slice) -> "Score":
        parts = {name: getattr(self, name)[frames] for name in ("time", "strength", "holds")}
        return replace(self, **parts)

    def either(self, pair: tuple[float, float]) -> float:
        """Of a constant's values for labels and for the ear, the one that applies."""
        return pair[not self.is_labelled]

    def held(self, *names: str) -> np.ndarray:
        return np.asarray(self.holds[:, [GESTURES.index(name) for name in names]].any(axis=1))

    def constrictions(self) -> list[str]:
        """Those that are held in some frame, stops first."""
        names = [x for x, shape in GESTURE_SHAPES.items() if shape.place and self.held(x).any()]
        return sorted(names, key=lambda name: GESTURE_SHAPES[name].gap)

    def nearness(self, name: str) -> np.ndarray:
        """How far its articulator has come toward a constriction, from 0 to 1."""
        return reach(self.time, self.held(name), *self.constants.closing_and_opening_time)

    def openness(self) -> np.ndarray:
        """How much a frame's formants say of the mouth. A nasal's are not its mouth's at all."""
        blend, kept = self.constants.transition_time, self.either(self.constants.constricted_trusts)
        near = reach(self.time, self.held(*NARROW), blend, blend)
        return ~self.held(*STOPS) * (1 - (1 - kept) * near)

    def calmed(self, path: np.ndarray) -> np.ndarray:
        """Beside a constriction, formants leap for other reasons than the vowel's movement."""
        near = reach(self.time, self.held(*NARROW), *self.constants.closing_and_opening_time)
        return path + near[:, None] * (
            blur(self.time, path, self.constants.coarticulation_time) - path
        )

    def postures(self) -> np.ndarray:
        return _postures(self.time, self.strength, self.constants)

    def constricted(self, path: np.ndarray, metric: np.ndarray) -> np.ndarray:
        """The path with each constriction made, by the movement that `metric` finds least."""
        path = path.copy()
        for name in self.constrictions():
            gesture, nearness = GESTURE_SHAPES[name], self.nearness(name)
            *slopes, constant = SIGNED_GAPS[gesture.place or ""].mean(axis=0)
            free = np.flatnonzero(movable(name) & ~np.isin(ALL_PARAMETERS, TIP[1:]))
            way = np.zeros(len(slopes))
            way[free] = np.linalg.solve(metric[:, free].T @ metric[:, free], np.take(slopes, free))
            excess = path @ slopes + constant - gesture.gap
            path -= np.outer(nearness * excess, way / (way @ slopes))
        return path

    def addition_limits(self) -> tuple[np.ndarray, np.ndarray]:
        """(frames, ADDITIONS), low and high: each is free only round the gestures that use it."""
        freedom = np.zeros((len(self.time), len(ADDITIONS)))
        for name in self.constrictions():
            own = [ADDITIONS.index(addition) for addition in GESTURE_SHAPES[name].uses]
            freedom[:, own] = np.maximum(freedom[:, own], self.nearness(name)[:, None])
        low, high = np.transpose([ADDITION_LIMITS[name] for name in ADDITIONS])
        return freedom * low, freedom * high

    def velum(self) -> np.ndarray:
        """It is slow, but must be shut wherever the mouth holds pressure."""
        nasal = self.held("nasal")
        oral = reach(self.time, self.held(*OBSTRUENTS) & ~nasal, 0.03, 0.03)
        lowered = reach(self.time, nasal, *self.constants.velum_opening_and_closing_time)
        return np.where(nasal, 1 - 0.4 * oral, lowered * (1 - oral))


def heard_postures(situation: Situation) -> np.ndarray:
    """Those of the gestures that the ear heard, whatever any labels say."""
    chances = _heard_chances(situation)
    return _postures(situation.timeline.time, chances, situation.settings.consonants)


def _heard_chances(situation: Situation) -> np.ndarray:
    chances = np.nan_to_num(situation.observations.evidence["ear"][:, EAR_GESTURES]).clip(0, 1)
    chances *= chances >= situation.settings.consonants.least_chance
    return situation.timeline.spread(chances, 0).astype(np.float32)


def _postures(time: np.ndarray, strength: np.ndarray, constants: ConsonantConstants) -> np.ndarray:
    """(frames, ALL_PARAMETERS). Neighbours overlap, and so coarticulate."""
    table = np.array([posture(name) for name in GESTURE_SHAPES])
    columns = [GESTURES.index(name) for name in GESTURE_SHAPES]
    return blur(time, strength[:, columns] @ table, constants.coarticulation_time)
