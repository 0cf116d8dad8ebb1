"""A stream's path and its speaker, as far as they are known.

The one cost is minimised over a short window, with the frames that are already final held fixed.
"""

from dataclasses import replace

import numpy as np

from codebook_core.codebook.kinds import Codebook
from codebook_core.inversion.cost import build_problem, build_situation
from codebook_core.inversion.expected_flesh import expect_flesh
from codebook_core.inversion.inverting import Inversion, describe_minimum
from codebook_core.inversion.refinement import refine
from codebook_core.inversion.settings import InversionSettings
from codebook_core.inversion.speaker_fit import estimate_offset, fit_speaker
from codebook_core.inversion.terms import Situation
from codebook_core.inversion.timeline import taper
from codebook_core.speech.estimates import OFFSET_VALUES
from codebook_core.speech.observations import Observations
from codebook_core.speech.weights import BACKGROUND_LEVEL
from codebook_core.tract.speaker import REFERENCE, Speaker

HELD = 4  # frames before the first new one, which the window starts with
STEPS = 4  # of Gauss-Newton, at most. A frame is in two windows before it is final
JOINING = 5  # frames over which the expected flesh goes over to the newest answer
FASTEST_VELUM = 0.2  # in a frame. It cannot start early for a nasal that has not been heard yet

# A tract is rounded to these steps of log size and log proportion, since each new one takes time.
TRACT_STEPS = np.array([0.005, 0.02])
HEAD_STEP = 0.001  # the same for the head, which is 0.05 mm at the lips
OFFSET_GLIDE = 0.03  # the share of the way to a new offset that is gone with each window
# A head that grew or shrank would look like movement. So it takes its size on the first syllable,
# and then changes little, except in a pause or for another speaker. Speeds are in logs a frame.
FIRST_VOICED, FIRST_SPEED = 10, 0.03  # frames of full weight
SLOW_SPEED, CATCHING_SPEED = 0.00005, 0.001
PAUSE = 0.2  # s
# Log sizes so far apart are another speaker's: within so many voiced frames, and after them.
FAR, SURE_VOICED = (0.12, 0.04), 150
TRUSTED_VOICED = 30
FEWEST_VOICED = 40  # frames of full weight, below which a tract that is sure is not fitted again


class PathSoFar:
    """A path that is lengthened a few frames at a time."""

    def __init__(self) -> None:
        self.shapes = np.empty((0, 0))  # up to HELD that were given out, and then provisional ones
        self.held = 0
        self.expected: np.ndarray | None = None  # the flesh, in the last final frame
        self.velum: float | None = None

    def extend(self, situation: Situation, final: slice) -> Inversion:
        """Make these of the situation's rows final. Those before them already are."""
        window = slice(final.start - self.held, len(situation.observations))
        problem = build_problem(self._continuing(situation, final)).window(window)

        # 1. Start from the last window's answer. New frames keep its distance from the expected.
        start, known = problem.start.copy(), len(self.shapes)
        if known:
            start[known:] += self.shapes[-1] - start[known - 1]
            start[:known] = self.shapes
        low, high = problem.low.copy(), problem.high.copy()
        low[: self.held] = high[: self.held] = start[: self.held]

        # 2. Refine it. The uncertainty is that of a path with nothing held.
        found = refine(replace(problem, low=low, high=high), start.clip(low, high), steps=STEPS)
        rows = np.arange(final.start, final.stop)
        inversion = describe_minimum(situation, problem, found, rows, rows - window.start)

        given = final.stop - window.start
        self.held = min(given, HELD)
        self.shapes = found.shapes[given - self.held :]
        return replace(inversion, velum=np.array([self._velum_toward(x) for x in inversion.velum]))

    def _continuing(self, situation: Situation, final: slice) -> Situation:
        """The expected flesh goes on from its last final frame, though the ear may since have
        changed its mind about that one."""
        expected = expect_flesh(situation)
        position, last = expected.position.copy(), final.start - 1
        if self.expected is not None:
            share = taper((np.arange(len(position)) - last).clip(0) / JOINING)
            position += share[:, None] * (self.expected - position[last])
        self.expected = position[final.stop - 1]
        return replace(situation, given_flesh=replace(expected, position=position))

    def _velum_toward(self, wanted: float) -> float:
        last = wanted if self.velum is None else self.velum
        self.velum = min(max(wanted, last - FASTEST_VELUM), last + FASTEST_VELUM)
        return self.velum


class SpeakerSoFar:
    """The newest estimates of a speaker, and the values in use, which glide toward them."""

    def __init__(self, tract: Speaker | None, offset: tuple[float, ...] | None) -> None:
        """Those that are given are kept."""
        self.tract, self.offset = tract or REFERENCE, offset
        self._knows_tract, self._knows_offset = bool(tract), bool(offset)
        self._head = self._log_scales()
        self._offset_in_use = np.array(offset or [0.0] * OFFSET_VALUES)
        self._voiced, self._level, self._is_catching_up = 0.0, -np.inf, False

    @property
    def is_new(self) -> bool:
        return self._voiced < FIRST_VOICED and not self._knows_tract

    @property
    def trust(self) -> float:
        """The share of its weight that the acoustic term has. Formants can be fitted only as well
        as the tract and the ceiling are known."""
        return 1.0 if self._knows_tract else min((self._voiced + 1) / TRUSTED_VOICED, 1) ** 2

    def hear_level(self, level: float) -> None:
        """Start again if the first voice turns out to have been far fainter than this, in dB."""
        if level > self._level - BACKGROUND_LEVEL[0] and self._voiced < SURE_VOICED:
            self._voiced = 0.0
        if not self._voiced:
            self._level = level

    def fit_tract(self, speech: Observations, settings: InversionSettings) -> None:
        least = 0 if self._voiced < SURE_VOICED else FEWEST_VOICED
        if speech.weight[speech.valid()].sum() > least and not self._knows_tract:
            found = fit_speaker([speech], settings)
            steps = np.round(np.log([found.size, found.proportion]) / TRACT_STEPS)
            self.tract = Speaker.from_size(*np.exp(steps * TRACT_STEPS))

    def fit_offset(
        self, speech: Observations, codebook: Codebook, settings: InversionSettings
    ) -> None:
        if speech.valid().any() and not self._knows_offset:
            situation = build_situation(speech, codebook, self.tract, settings)
            self.offset = estimate_offset(situation) or self.offset

    def advance(self, weight: np.ndarray, lull: float) -> tuple[np.ndarray, tuple[float, ...]]:
        """For new frames of these weights: the head's two scales in each, and the offset."""
        wanted, heads = self._log_scales(), []
        for voiced in self._voiced + weight.cumsum():
            gap = wanted - self._head
            far = HEAD_STEP if self._is_catching_up else FAR[int(voiced > SURE_VOICED)]
            self._is_catching_up = abs(gap.mean()) > far
            speed = CATCHING_SPEED if self._is_catching_up or lull > PAUSE else SLOW_SPEED
            if voiced < 2 * FIRST_VOICED:
                speed, self._is_catching_up = FIRST_SPEED, False
            self._head = self._head + (0.3 * gap).clip(-speed, speed)
            heads.append(wanted + HEAD_STEP * np.round((self._head - wanted) / HEAD_STEP))
        self._voiced += weight.sum()
        if self.offset:
            self._offset_in_use += OFFSET_GLIDE * (self.offset - self._offset_in_use)
        return np.exp(heads), tuple(self._offset_in_use)

    def _log_scales(self) -> np.ndarray:
        return np.log([self.tract.pharynx, self.tract.mouth])
