"""When each labelled phone's constrictions are held: decoded from the labels and the loudness.

The phones are a chain of states, and a stop is a closure and then a release. A frame costs a state
the dB by which it lies outside that state's range of levels, and a little more outside its label.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from codebook_core.speech.decoding import decode_chain
from codebook_core.speech.gestures import CONSTRICTIONS, GESTURES, NASAL, VOWEL, articulator_of
from codebook_core.speech.intervals import Intervals
from codebook_core.speech.phone_targets import vowel_targets
from codebook_core.speech.phones import RELEASE, SILENCE, Phone, Segment
from codebook_core.tract.parameters import FLESH_COORDINATES

COLUMN = {name: column for column, name in enumerate(GESTURES)}
TINY = 1e-6  # s: times this close are the same
UNKNOWN = Segment("unknown")

# In dB: the cost of a frame outside a state's usual times, outside its label, and of no frame.
UNUSUAL_TIME, OUTSIDE_LABEL, LEFT_OUT = 0.5, 2.5, 1000.0
HOLD_REACH, OPEN_REACH = 0.015, 0.04  # s that a constriction, and any other state, may overrun
LONGEST_SILENT_HOLD = 0.25  # s: the longest that a constriction is held in silence
HOLD_BESIDE_PAUSE = 0.1  # s for which it is held in silence beside a pause
SILENCE_DEPTH = 30.0  # dB below the loud frames, from which a frame is silent
CLOSURE_SHARE = 0.65  # the closure's usual share of a stop's or an affricate's label
CLOSURE_TOLERANCE = 0.54  # of a dB's cost: a stop has closed by a third of its fall in level
BURST_HEIGHT = 14.0  # dB above its closure that a clear burst reaches
TAP_CONTACT = 0.02  # s for which a tap touches
TRILL_DIP = 4.0  # dB: the dip in loudness that shows a trill's contact


class State(NamedTuple):
    segment: Segment
    label: tuple[float, float]  # s: its phone's start and end
    usual: tuple[float, float]  # s: where it lies if the sound says nothing
    levels: tuple[float, float] = (-np.inf, np.inf)  # dB between which a frame costs nothing
    cost_per_db: tuple[float, float] = (1.0, 1.0)  # below those levels, and above them
    is_optional: bool = False

    @property
    def middle(self) -> float:
        return sum(self.usual) / 2

    @property
    def is_pause(self) -> bool:
        """Aligners leave pauses unlabelled as often as not."""
        return self.segment.manner in ("pause", "unknown")


class Frames(NamedTuple):
    time: np.ndarray  # s, rising
    level: np.ndarray  # dB, and 0 throughout if the sound is not known
    silence: float  # dB
    has_sound: bool

    def inside(self, start: float, end: float) -> range:
        return range(*self.time.searchsorted((start - TINY, end - TINY)))

    def quantile(self, span: tuple[float, float], share: float) -> float:
        """Of the levels in a span, or the next frame's if it has none."""
        own = self.inside(*span)
        first = min(own.start, len(self.level) - 1)
        levels = np.sort(self.level[first : max(own.stop, first + 1)])
        return float(levels[round(share * (len(levels) - 1))])


def time_gestures(
    tier: Intervals, phones: Sequence[Phone], time: np.ndarray, loudness: np.ndarray | None
) -> np.ndarray:
    """(frames, GESTURES): 1 where each is held, 0 where not, and NaN where nothing is known.

    `phones` has one for each of the tier's intervals. `time` is in s and rises; `loudness` in dB.
    """
    frames, labelled = _frames(time, loudness), _segments(tier, phones)
    gestures = np.full((len(time), len(GESTURES)), np.nan, np.float32)
    for state in (x for x in labelled if x.segment != UNKNOWN):
        segment, own = state.segment, frames.inside(*state.usual)
        gestures[own] = 0
        gestures[own, VOWEL] = segment.manner == "vowel"
        gestures[own, COLUMN["rhotic"]] = segment.quality in ("ɝ", "ɚ")
        gestures[own, NASAL] = segment.is_nasal and not segment.constrictions
    for segment, held in _holds(frames, labelled):
        gestures[held] = np.nan_to_num(gestures[held])
        gestures[held, VOWEL] = 0
        for name in (*segment.constrictions, *["nasal"] * segment.is_nasal):
            gestures[held, COLUMN[name]] = 1
        if segment.manner == "trill":
            _open_between_contacts(gestures, frames, held, segment.constrictions[0])
    _let_closures_win(gestures)
    return gestures


def time_vowels(tier: Intervals, phones: Sequence[Phone], time: np.ndarray) -> np.ndarray:
    """(frames, 12): the vowels' flesh targets in SDs, and NaN outside vowels."""
    targets = np.full((len(time), len(FLESH_COORDINATES)), np.nan, np.float32)
    for start, end, phone in zip(tier.starts, tier.ends, phones, strict=True):
        if phone and phone[0].quality:
            own = slice(*np.searchsorted(time, [start - TINY, end - TINY]))
            targets[own] = vowel_targets(phone[0].quality, (time[own] - start) / (end - start))
    return targets


def _let_closures_win(gestures: np.ndarray) -> None:
    """Where the s and t of st overlap, the tip is shut."""
    for stop, other in product(CONSTRICTIONS, repeat=2):
        is_weaker = stop.endswith("_stop") and not other.endswith("_stop")
        if is_weaker and articulator_of(stop) == articulator_of(other):
            gestures[gestures[:, COLUMN[stop]] == 1, COLUMN[other]] = 0


def _stays_closed(one: Segment, following: Segment) -> bool:
    """Whether the articulator goes from one constriction to the next, as in nd, ts or tl."""
    is_close = following.is_shut or following.manner == "fricative"
    is_close |= "lateral" in following.constrictions
    return one.is_shut and is_close and one.articulator == following.articulator


def _frames(time: np.ndarray, loudness: np.ndarray | None) -> Frames:
    if loudness is None or not (known := np.isfinite(loudness)).any():
        return Frames(time, np.zeros(len(time)), 0, False)
    level = np.interp(time, time[known], loudness[known])
    return Frames(time, level, float(np.percentile(level, 95)) - SILENCE_DEPTH, True)


def _segments(tier: Intervals, phones: Sequence[Phone]) -> list[State]:
    """A state for each segment and each gap, and an unknown one at either end."""

    def unknown(*span: float) -> State:
        return State(UNKNOWN, (span[0], span[1]), (span[0], span[1]))

    states = [unknown(-np.inf, tier.starts[0])]
    for start, end, phone in zip(tier.starts.tolist(), tier.ends.tolist(), phones, strict=True):
        if start > states[-1].label[1] + TINY:
            states.append(unknown(states[-1].label[1], start))
        segments = phone or (UNKNOWN,)
        # A label that is stretched over a pause has its phone at the far end.
        length = min(end - start, LONGEST_SILENT_HOLD)
        shares = np.linspace(0, CLOSURE_SHARE, len(segments))[1:]
        inner = (end - length if states[-1].is_pause else start) + length * shares
        edges = pairwise([start, *inner.tolist(), end])
        states += [State(x, (start, end), span) for x, span in zip(segments, edges, strict=True)]
    return [*states, unknown(states[-1].label[1], np.inf)]


def _chain(frames: Frames, before: State, state: State, after: State) -> list[State]:
    """One segment's states, with the levels that they are expected to have."""
    segment, (start, end) = state.segment, state.usual
    begins_late = before.is_pause and not after.is_pause
    if segment.manner in ("stop", "closure"):
        length = min(end - start, LONGEST_SILENT_HOLD)
        burst = (end - length if before.is_pause else start) + CLOSURE_SHARE * length
        floor = frames.quantile((start, burst), 0.2)
        closure = state._replace(levels=(-np.inf, floor), cost_per_db=(1, CLOSURE_TOLERANCE))
        is_last = end == state.label[1]
        if segment.manner == "closure" or not is_last or _stays_closed(segment, after.segment):
            return [closure]
        height = BURST_HEIGHT
        if not (after.segment.is_shut or (after.is_pause and frames.has_sound)):
            # A weak stop has little to rise by.
            height = min(height, 0.7 * (frames.quantile((burst, end + HOLD_REACH), 1) - floor))
        release = State(RELEASE, state.label, (burst, end), (floor + height, np.inf))
        return [closure._replace(usual=(start, burst)), release._replace(is_optional=True)]
    if segment.constrictions and end - start > LONGEST_SILENT_HOLD:
        # An aligner may have given it a pause too. A sustained sound stays whole.
        silence = state._replace(
            segment=SILENCE, levels=(-np.inf, frames.silence), is_optional=True
        )
        least = HOLD_BESIDE_PAUSE if frames.has_sound else LONGEST_SILENT_HOLD
        cut = end - least if begins_late else start + least
        usual, rest = ((cut, end), (start, cut)) if begins_late else ((start, cut), (cut, end))
        held = state._replace(usual=usual, levels=(frames.silence, np.inf), cost_per_db=(0.01, 0))
        silence = silence._replace(usual=rest)
        return [silence] * before.is_pause + [held] + [silence] * (not begins_late)
    level = frames.quantile(state.usual, 0.5)
    return [state._replace(levels=(level, np.inf if segment.manner == "vowel" else level))]


def _holds(frames: Frames, labelled: list[State]) -> Iterator[tuple[Segment, range]]:
    """Each consonant, and the frames in which it is held."""
    states, limits = [labelled[0]], [labelled[0].label]
    for before, state, after in zip(labelled, labelled[1:], labelled[2:], strict=False):
        for one in _chain(frames, before, state, after):
            states.append(one)
            limits.append(_time_limits(before, one, after))
    states.append(labelled[-1])
    limits.append(labelled[-1].label)
    first, stop = frames.time.searchsorted(np.transpose(limits) - TINY)
    left_out = np.array([0 if x.is_optional else LEFT_OUT for x in states])
    offsets, costs = _costs(frames, states, first, np.maximum(stop - first, 0))
    path = decode_chain(costs, offsets, first, stop, left_out)
    edges = path.searchsorted(np.arange(len(states) + 1))
    for n, state in enumerate(states):
        if not state.segment.constrictions:
            continue
        held, own = range(edges[n], edges[n + 1]), range(first[n], stop[n])
        if not held:  # it is too short for a frame of its own
            held = frames.inside(state.middle - HOLD_REACH / 2, state.label[1] + HOLD_REACH)[:1]
        if held:
            before, after = (
                states[path[x]] for x in (max(held.start - 1, 0), min(held.stop, len(path) - 1))
            )
            yield state.segment, _shortened(frames, before, state, after, held, own)


def _time_limits(before: State, state: State, after: State) -> tuple[float, float]:
    """The times that a state may take. Neighbours keep their middles, and the unknown stays so."""
    (start, end), half_frame = state.label, HOLD_REACH / 3 + 2 * TINY
    if state.segment == UNKNOWN:
        return start, end
    reach = HOLD_REACH if state.segment.constrictions else OPEN_REACH
    if before.segment != UNKNOWN:
        start = min(start, max(start - reach, before.middle + half_frame))
    if after.segment != UNKNOWN:
        end = max(end, min(end + reach + 2 * TINY, after.middle - half_frame))
    return start, end


def _costs(
    frames: Frames, states: list[State], first: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and costs, as `decode_chain` takes them. Each state may take `counts` frames."""
    offsets = counts.cumsum() - counts - first
    rows = np.arange(counts.sum()) - offsets.repeat(counts)
    time, level = frames.time[rows] + TINY, frames.level[rows]
    label, usual, levels, per_db = (
        np.array([x[1:5] for x in states]).repeat(counts, 0).transpose(1, 2, 0)
    )
    costs = per_db[0] * (levels[0] - level).clip(0) + per_db[1] * (level - levels[1]).clip(0)
    for (start, end), cost in ((usual, UNUSUAL_TIME), (label, OUTSIDE_LABEL)):
        costs += cost * ((time < start) | (time >= end))
    return offsets, costs


def _shortened(
    frames: Frames, before: State, state: State, after: State, held: range, limits: range
) -> range:
    """A tap only touches, and silence does not show how long a closure lasts."""
    segment, time = state.segment, frames.time
    start, end = time[held.start], time[held[-1]] + 2 * TINY
    if segment.manner == "tap":
        quietest = (
            held.start + frames.level[held].argmin() if frames.has_sound else held[len(held) // 2]
        )
        start, end = time[quietest] - TAP_CONTACT / 2, time[quietest] + TAP_CONTACT / 2
    elif segment.manner in ("stop", "closure") and before.is_pause:
        start = end - HOLD_BESIDE_PAUSE + TINY
    elif segment.manner in ("stop", "closure"):
        end = min(end, start + (HOLD_BESIDE_PAUSE if after.is_pause else LONGEST_SILENT_HOLD))
    if (
        segment.is_shut
        and before.segment.is_shut
        and before.segment.articulator != segment.articulator
    ):
        start -= HOLD_REACH  # in a cluster, the second closes before the first opens
    wanted = frames.inside(start, end)
    return range(max(wanted.start, limits.start), min(wanted.stop, limits.stop)) or held


def _open_between_contacts(gestures: np.ndarray, frames: Frames, held: range, stop: str) -> None:
    """A trill touches where the sound dips. The letter r often stands for no trill at all."""
    contacts = np.array([len(held) // 2])
    if frames.has_sound:
        from scipy.signal import find_peaks  # slow to import, and many tiers have no trill

        first = max(held.start - 2, 0)  # a dip at the edge needs frames beyond it
        level = frames.level[first : held.stop + 2]
        dips = find_peaks(-level, prominence=TRILL_DIP)[0]
        contacts = dips + first - held.start
    between = np.delete(held, contacts[(contacts >= 0) & (contacts < len(held))])
    gestures[between, COLUMN[stop]] = 0
    gestures[between, COLUMN["labial_fricative" if stop == "labial_stop" else "rhotic"]] = 1
