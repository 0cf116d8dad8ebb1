"""When each phone's constrictions are held, from its label and the loudness of the sound."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import signal

from codebook_core.speech.gestures import GESTURES
from codebook_core.speech.intervals import Intervals
from codebook_core.speech.phones.segments import Phone, Segment
from codebook_core.speech.phones.settings import PhoneTimingConstants

COLUMN = {name: column for column, name in enumerate(GESTURES)}
NASAL, VOWEL = COLUMN["nasal"], COLUMN["vowel"]
TINY = 1e-6  # s: times this close are the same
UNKNOWN = Segment("unknown")
LOUD_PERCENTILE = 95


@dataclass(frozen=True)
class Span:
    segment: Segment
    start: float  # s
    end: float

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    @property
    def is_pause(self) -> bool:
        """Aligners leave pauses unlabelled as often as not."""
        return self.segment.manner in ("pause", "unknown")


@dataclass(frozen=True)
class Frames:
    time: np.ndarray  # s, rising
    level: np.ndarray | None  # dB, if the sound is known
    silence: float  # dB
    constants: PhoneTimingConstants

    def at(self, time: float) -> int:
        """The first frame from this time on."""
        return int(np.searchsorted(self.time, time - TINY))

    def nearest(self, time: float) -> range:
        """One frame, or two that are as near."""
        after = self.at(time)
        around = np.arange(max(after - 1, 0), min(after + 1, len(self.time)))
        distance = np.abs(self.time[around] - time)
        found = around[distance <= distance.min() + TINY]
        return range(found[0], found[-1] + 1)

    def inside(self, span: Span) -> range:
        return range(self.at(span.start), self.at(span.end))

    def near(self, span: Span) -> range:
        reach = self.constants.hold_outside_label
        return range(self.at(span.start - reach), self.at(span.end + reach + 2 * TINY))


def time_gestures(
    tier: Intervals,
    phones: Sequence[Phone],
    time: np.ndarray,
    loudness: np.ndarray | None,
    constants: PhoneTimingConstants,
) -> np.ndarray:
    """(frames, GESTURES): 1 where each is held, 0 where not, and NaN where nothing is known.

    `phones` has one for each of the tier's intervals. `time` is in s and rises; `loudness` in dB.
    """
    frames = _frames(time, loudness, constants)
    spans = _spans(tier, phones, constants)
    gestures = np.full((len(time), len(GESTURES)), np.nan, np.float32)
    for span in spans:
        if span.segment != UNKNOWN:
            own = frames.inside(span)
            gestures[own] = 0
            gestures[own, VOWEL] = span.segment.manner == "vowel"
            gestures[own, NASAL] = span.segment.is_nasal and not span.segment.constrictions
    held = range(0)
    for before, span, after in zip(spans, spans[1:], spans[2:], strict=False):
        segment = span.segment
        held = _hold(frames, before, span, after, held) if segment.constrictions else range(0)
        if not held:
            continue
        gestures[held] = np.nan_to_num(gestures[held])
        gestures[held, VOWEL] = 0
        for name in segment.constrictions:
            gestures[held, COLUMN[name]] = 1
        if segment.is_nasal:
            gestures[held, NASAL] = 1
        if segment.manner == "trill":
            _open_between_contacts(gestures, frames, held, segment.constrictions[0])
    return gestures


def _frames(
    time: np.ndarray, loudness: np.ndarray | None, constants: PhoneTimingConstants
) -> Frames:
    if loudness is None or not (known := np.isfinite(loudness)).any():
        return Frames(time, None, 0, constants)
    level = np.interp(time, time[known], loudness[known])
    loud = float(np.percentile(level, LOUD_PERCENTILE))
    return Frames(time, level, loud - constants.hold_silence_depth, constants)


def _spans(tier: Intervals, phones: Sequence[Phone], constants: PhoneTimingConstants) -> list[Span]:
    """A span for each segment and each gap, and an unknown one at either end."""
    spans = [Span(UNKNOWN, tier.starts[0], tier.starts[0])]
    for start, end, phone in zip(tier.starts.tolist(), tier.ends.tolist(), phones, strict=True):
        if start > spans[-1].end + TINY:
            spans.append(Span(UNKNOWN, spans[-1].end, start))
        segments = phone or (UNKNOWN,)
        # A label that is stretched over a pause has its phone at the far end.
        length = min(end - start, constants.longest_silent_hold)
        shares = np.linspace(0, constants.closure_share, len(segments))[1:]
        inner = (end - length if spans[-1].is_pause else start) + length * shares
        edges = pairwise([start, *inner.tolist(), end])
        spans += [Span(one, *edge) for one, edge in zip(segments, edges, strict=True)]
    return [*spans, Span(UNKNOWN, spans[-1].end, spans[-1].end)]


def _hold(frames: Frames, before: Span, span: Span, after: Span, previous: range) -> range:
    """The frames of one consonant. `previous` are those of the one before."""
    near = frames.near(span)
    if not near:
        return near
    # The neighbours keep their middles.
    first = near.start if before.is_pause else frames.nearest(before.middle).stop
    last = near.stop if after.is_pause else frames.nearest(after.middle).start
    room = _overlap(near, range(first, last))
    if not room:
        return _overlap(near, frames.nearest(span.middle))[:1]
    if span.segment.manner == "tap":
        held = _tap(frames, span, room)
    elif span.segment.manner == "stop":
        held = _closure(frames, before, span, after, room)
    else:
        held = _continuant(frames, before, span, after, room)
    if held and previous and _stays_closed(before.segment, span.segment):
        held = range(max(previous.stop, near.start), held.stop)  # no opening between them
    middle = min(max(frames.nearest(span.middle).start, room.start), room.stop - 1)
    return held or range(middle, middle + 1)


def _overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _stays_closed(one: Segment, following: Segment) -> bool:
    """Whether the articulator goes from one constriction to the next, as in nd, ts or tl."""
    is_close = following.is_shut or following.manner == "fricative"
    is_close |= "lateral" in following.constrictions
    return one.is_shut and is_close and one.articulator == following.articulator


def _tap(frames: Frames, span: Span, room: range) -> range:
    centre = span.middle
    if frames.level is not None:
        centre = frames.time[room.start + frames.level[room].argmin()]
    half = frames.constants.tap_contact / 2
    return _overlap(room, range(frames.at(centre - half), frames.at(centre + half)))


def _closure(frames: Frames, before: Span, span: Span, after: Span, room: range) -> range:
    """A stop's label holds its closure, and then its burst and aspiration."""
    constants, label = frames.constants, _overlap(room, frames.inside(span))
    longest = constants.longest_silent_hold
    if before.is_pause:
        room = _overlap(room, range(frames.at(span.end - longest), room.stop))
    else:
        room = _overlap(room, range(room.start, frames.at(span.start + longest)))
    if not room:
        return room
    start, stop = max(label.start, room.start), min(label.stop, room.stop)
    is_released = not _stays_closed(span.segment, after.segment)
    if frames.level is not None:
        # The quietest frame is sought early, since a pause or a second stop may be quieter.
        early = room[: max(round(len(room) * constants.closure_share), 1)]
        quietest = early.start + int(frames.level[early].argmin())
        start = _closing(frames.level, range(room.start, quietest + 1), constants)
        release = _release(frames.level, range(quietest, room.stop + 1), constants)
        if release and (is_released or after.segment.manner == "fricative"):
            stop = (
                release
                if is_released
                else max(release, frames.at(span.end - constants.hold_outside_label))
            )
        elif is_released and after.is_pause:
            stop = min(stop, frames.at(frames.time[start] + constants.hold_beside_pause))
        elif is_released and after.segment.is_shut:
            stop = room.stop  # the next closure forms before this one opens
        stop = max(stop, quietest + 1)
    elif is_released and not after.segment.is_shut:
        rest = (1 - constants.closure_share) * min(span.end - span.start, longest)
        stop = frames.at(
            (span.end if before.is_pause else min(span.end, span.start + longest)) - rest
        )
    if before.segment.is_shut:
        start = room.start
    elif before.is_pause and stop > room.start:
        silent_start = frames.at(frames.time[stop - 1] - constants.hold_beside_pause) + 1
        start = max(room.start, silent_start)
    return _overlap(room, range(start, stop))


def _closing(level: np.ndarray, fall: range, constants: PhoneTimingConstants) -> int:
    """The frame at which the sound has fallen well on its way to the closure's."""
    levels = level[fall]
    depth = levels.max() - levels[-1]
    if depth < constants.hold_edge_contrast:
        return fall.start
    loud = levels > levels.max() - constants.closure_onset_fall * depth
    return fall.start + int(np.flatnonzero(loud)[-1]) + 1


def _release(level: np.ndarray, rest: range, constants: PhoneTimingConstants) -> int | None:
    """The first frame of the burst: the first steep rise, since the vowel's may be steeper."""
    rise = np.diff(level[rest.start : rest.stop])
    steep = rise >= max(constants.burst_rise, constants.burst_share * rise.max(initial=0))
    return rest.start + int(steep.argmax()) + 1 if steep.any() else None


def _continuant(frames: Frames, before: Span, span: Span, after: Span, room: range) -> range:
    """It lasts as long as its label, but for edges that sound like a vowel, and for silence."""
    label = _overlap(room, frames.inside(span))
    if not label:
        return label
    start, stop, constants = label.start, label.stop, frames.constants
    if span.segment.is_shut:  # closures of two articulators overlap
        start = room.start if _overlaps(before.segment, span.segment) else start
        stop = room.stop if _overlaps(span.segment, after.segment) else stop
    if frames.level is not None:
        trim = min(constants.hold_edge_trim, (span.end - span.start) / 3)
        own = float(np.median(frames.level[label]))
        if before.segment.manner == "vowel":
            edge = range(room.start, frames.at(span.start + trim))
            start = _pulled(frames, edge, own, before, start)
        if after.segment.manner == "vowel":
            edge = range(room.stop - 1, frames.at(span.end - trim) - 1, -1)
            stop = _pulled(frames, edge, own, after, stop - 1) + 1
    held = range(start, stop)
    return _audible(frames, held, before, after) if held else held


def _overlaps(one: Segment, following: Segment) -> bool:
    return one.is_shut and following.is_shut and one.articulator != following.articulator


def _pulled(frames: Frames, edge: range, own: float, vowel: Span, labelled: int) -> int:
    """The consonant's outermost frame. `edge` runs from the vowel inward; `own` is its dB."""
    assert frames.level is not None
    loud = frames.level[frames.nearest(vowel.middle).start]
    if loud - own < frames.constants.hold_edge_contrast:
        return labelled
    return edge.start + edge.step * int((frames.level[edge] > (loud + own) / 2).sum())


def _audible(frames: Frames, held: range, before: Span, after: Span) -> range:
    """Cut off the silence that an aligner gave to a label. A sustained sound stays whole."""
    time, constants = frames.time[held], frames.constants
    if time[-1] - time[0] <= constants.longest_silent_hold:
        return held
    begins_late = before.is_pause and not after.is_pause
    spare = constants.hold_beside_pause
    if frames.level is None:
        spare, heard = constants.longest_silent_hold, np.zeros(len(held), bool)
    else:
        heard = frames.level[held] > frames.silence
    if before.is_pause and after.is_pause and heard.any():
        return held[heard.argmax() : len(held) - heard[::-1].argmax()]
    # From the edge at which it touches speech, up to the first long silence.
    elapsed = time[-1] - time[::-1] if begins_late else time - time[0]
    sounds = np.append(0, elapsed[heard[::-1] if begins_late else heard])
    last = sounds[np.argmax(np.diff(sounds, append=np.inf) > spare)]
    count = int((elapsed <= max(last, spare) + TINY).sum())
    return held[-count:] if begins_late else held[:count]


def _open_between_contacts(gestures: np.ndarray, frames: Frames, held: range, stop: str) -> None:
    """A trill touches where the sound dips. The letter r often stands for no trill at all."""
    contacts = np.array([len(held) // 2])
    if frames.level is not None:
        first = max(held.start - 2, 0)  # a dip at the edge needs frames beyond it
        level = frames.level[first : held.stop + 2]
        dips = signal.find_peaks(-level, prominence=frames.constants.trill_dip)[0]
        contacts = dips + first - held.start
    between = np.delete(held, contacts[(contacts >= 0) & (contacts < len(held))])
    gestures[between, COLUMN[stop]] = 0
    gestures[between, COLUMN["labial_fricative" if stop == "labial_stop" else "rhotic"]] = 1
