"""Read a TextGrid's tiers, choose one of them, and give its intervals their words.

Text files are parsed here, because aligners write intervals that start together, and Praat's own
reader silently keeps only one of those.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from codebook_core.errors import InputError, warn
from codebook_core.files.label_files import (
    UNKNOWN_RECORDING,
    LabelledRecording,
    Spans,
    read_label_file,
)
from codebook_core.files.sources import PRAAT_BINARY, Source, read_text
from codebook_core.speech.intervals import TEXT, Annotation, Intervals, matches

# Quoted text, a comment or a word. Only text, numbers and <flags> are values; `xmin =` is not.
_TOKEN = re.compile(r'"[^"]*+(?:""[^"]*+)*+"|![^\n]*|[^\s=]+')
_VALUE_STARTS = frozenset('"<+-.0123456789')

ROUNDING = 0.0101  # s: aligners round times to 10 ms at worst, so neighbours may overlap by this
# Words in a tier's name. The second kind names phones only alone: ORT-MAU holds words.
_PHONES = re.compile(
    r"(ph|f)on([eiy]?|es|os?|[eèé]+m(e|es|s|en|as?|i|y|ic)?|[eé]ti(cs?|que|k|sch|c[ao]))"
    r"|phns?|laut(e|schrift)?|音素|фонем[аы]"
)
_SEGMENTS = re.compile(r"segs?|segment(s|e|en|os?|i|al)?|mau|ipa|x?sampa|arpa(bet)?")
_WORDS = re.compile(
    r"words?|wrd|w[oö]rt(er|e)?|woord(en)?|mots?|pala[bv]ras?|parol[ae]|слов[оа]|tokensalign"
)
_SPELLING = re.compile(r"ort(ho\w*)?|text")  # of words, or of whole utterances
_OTHER_UNITS = re.compile(
    r"kan|mas|syl\w*|silben?|utt(erances?)?|sentences?|satz|phrases?|turns?|transcript\w*"
)
_LARGER_UNITS = re.compile("|".join(x.pattern for x in (_WORDS, _SPELLING, _OTHER_UNITS)))


@dataclass(frozen=True)
class Tier:
    name: str
    start: float  # s, of the whole TextGrid
    end: float
    intervals: Spans | None  # None for a tier of points


def _damaged(cause: str) -> InputError:
    return InputError(f"the TextGrid is truncated or damaged: {cause}")


class _Values:
    """The values in a TextGrid's text, in order. They are the same in its long and short forms."""

    def __init__(self, text: str) -> None:
        tokens = (match[0] for match in _TOKEN.finditer(text.replace("\r\n", "\n")))
        self._values = (token for token in tokens if token[0] in _VALUE_STARTS)
        self._next = next(self._values, "")

    def more(self) -> bool:
        return bool(self._next)

    def _take(self, pattern: str, what: str) -> str:
        value, self._next = self._next, next(self._values, "")
        if not re.fullmatch(pattern, value, re.S | re.A):
            found = repr(value[:30]) if value else "the file's end"
            raise _damaged(f"{found} stands where {what} should")
        return value

    def time(self) -> float:
        return float(self._take(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", "a time"))

    def count(self) -> int:
        return int(self._take(r"\d{1,10}", "a count"))

    def text(self) -> str:
        return self._take('".*"', "a quoted text")[1:-1].replace('""', '"')

    def span(self) -> tuple[float, float]:
        start, end = self.time(), self.time()
        if not math.isfinite(end - start):
            raise _damaged("a time is not finite")
        return start, end

    def exists(self) -> bool:
        return self._take(r"<\w+>", "<exists>") == "<exists>"


def read_tiers(source: Source, recording: LabelledRecording = UNKNOWN_RECORDING) -> list[Tier]:
    """Read every tier of a TextGrid in any form, or of another label file of this `recording`."""
    if source.kind == "text" and source.path.suffix.lower() != ".textgrid":
        found = read_label_file(source, recording)
        end = max((x[1] for spans in found.values() for x in spans), default=0.0)
        return [Tier(name, 0.0, end, spans) for name, spans in found.items()]
    source.require("Praat TextGrid file", "praat")
    if source.head(len(PRAAT_BINARY)) == PRAAT_BINARY:  # only Praat writes these
        from codebook_core.files.praat import textgrid_to_text  # Praat is slow to load

        values = _Values(textgrid_to_text(source))
    else:
        values = _Values(read_text(source))
    return _chronological(values) if "chronological" in values.text() else _tier_by_tier(values)


def _tier_by_tier(values: _Values) -> list[Tier]:
    if (name := values.text()).partition(" ")[0] != "TextGrid":
        raise InputError(f"a Praat TextGrid file is needed, and this is a {name[:30]!r}")
    span, tiers = values.span(), []
    for _ in range(values.count() if values.exists() else 0):
        tiers.append(_empty_tier(values, span))
        for _ in range(values.count()):
            _read_entry(values, tiers[-1])
    if values.more():
        raise _damaged("it holds more intervals or tiers than its sizes say")
    return tiers


def _chronological(values: _Values) -> list[Tier]:
    span = values.span()
    tiers = [_empty_tier(values, span) for _ in range(values.count())]
    while values.more():
        if not 1 <= (number := values.count()) <= len(tiers):
            raise _damaged(f"it has an entry for tier {number}, and no such tier")
        _read_entry(values, tiers[number - 1])
    return tiers


def _empty_tier(values: _Values, span: tuple[float, float]) -> Tier:
    kind, name, _ = values.text().partition(" ")[0], values.text(), values.span()
    if kind not in ("IntervalTier", "TextTier"):
        raise _damaged(f"{kind[:30]!r} is no kind of tier")
    return Tier(name, *span, [] if kind == "IntervalTier" else None)


def _read_entry(values: _Values, tier: Tier) -> None:
    if tier.intervals is None:
        values.time()
        values.text()
    else:
        tier.intervals.append((*values.span(), values.text()))


class _Interval(NamedTuple):
    start: float
    end: float
    label: str
    number: int


def choose_tier(tiers: list[Tier], wanted: str | None, file: str, option: str = "tier") -> Tier:
    """Find the tier that `wanted` names or numbers, or else the one that most likely holds phones.

    Messages name the `file`, and the `option` that gave `wanted`.
    """
    if not tiers:
        raise InputError("it has no tiers")
    listed = ", ".join(f"{number} {tier.name!r}" for number, tier in enumerate(tiers, 1))
    if wanted is None:
        chosen = _default(tiers)
    else:
        chosen = (
            [tier for number, tier in enumerate(tiers, 1) if str(number) == wanted]
            or [tier for tier in tiers if tier.name == wanted]
            or [tier for tier in tiers if tier.name.strip().lower() == wanted.strip().lower()]
        )
    if not chosen:
        raise InputError(f"it has no tier '{wanted}'; its tiers are {listed}")
    first = tiers.index(chosen[0]) + 1
    chosen = [tier for tier in chosen if tier.intervals is not None]
    if not chosen:
        raise InputError(f"tier {first} has points, not intervals; its tiers are {listed}")
    # Several are no trouble if only one is labelled, or if they agree.
    chosen = [tier for tier in chosen if _labelled(tier)] or chosen
    if any(_labelled(tier) != _labelled(chosen[0]) for tier in chosen[1:]):
        if wanted is not None:
            raise InputError(
                f"several tiers are named '{wanted}', so give `{option}` a number: {listed}"
            )
        warn(
            f"{file}: several tiers hold phones, and only tier {tiers.index(chosen[0]) + 1} is "
            f"used; `{option}` chooses among {listed}"
        )
    return chosen[0]


def _default(tiers: list[Tier]) -> list[Tier]:
    """The tiers that may hold phones, by their names or else by how finely they cut the speech."""
    usable = [tier for tier in tiers if _labelled(tier)]
    if not usable:
        return [tier for tier in tiers if tier.intervals is not None] or tiers
    usable = [tier for tier in usable if tier.name != "heard"] or usable  # it is an estimate
    others = [tier for tier in usable if not _is_named(tier, _LARGER_UNITS)]
    phones = [tier for tier in usable if _is_named(tier, _PHONES)]
    if named := phones or [tier for tier in others if _is_named(tier, _SEGMENTS)]:
        return [tier for tier in named if not _holds_sequences(tier)] or named
    if _is_named(usable[0], _LARGER_UNITS):
        finer = [tier for tier in others if _subdivides(tier, usable[0])]
        return [max(finer, key=lambda tier: len(_labelled(tier)), default=usable[0])]
    return usable[:1]


def _holds_sequences(tier: Tier) -> bool:
    """Whether its labels are strings of phones, as in SPPAS's tier Phones before PhonAlign."""
    return bool(np.mean([bool(re.search(r"\S[\s.|-]\S", x[2])) for x in _labelled(tier)]) > 0.2)


def word_tier(tiers: list[Tier], chosen: Tier) -> Tier | None:
    """Find the tier that holds the words of the `chosen` one, and not another speaker's words."""
    if _is_named(chosen, _WORDS):
        return chosen
    usable = [tier for tier in tiers if _labelled(tier)] if _labelled(chosen) else []
    named = [tier for tier in usable if _is_named(tier, _WORDS)] or [
        tier for tier in usable if _is_named(tier, _SPELLING)
    ]

    def likeness(tier: Tier) -> tuple[int, float, int]:
        shared = set(re.findall(r"[^\W_]+", tier.name)) & set(re.findall(r"[^\W_]+", chosen.name))
        edges = {round(t, 3) for x in _labelled(chosen) for t in x[:2]}
        aligned = np.mean([round(t, 3) in edges for x in _labelled(tier) for t in x[:2]])
        return len(shared), float(aligned), len(_labelled(tier))

    return max(named, key=likeness, default=None)


def _is_named(tier: Tier, kind: re.Pattern[str]) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tier.name)
    return any(map(kind.fullmatch, re.findall(r"[^\W\d_]+", f"{tier.name} {spaced}".lower())))


def _labelled(tier: Tier) -> Spans:
    return [interval for interval in tier.intervals or () if interval[2].strip()]


def _subdivides(fine: Tier, coarse: Tier) -> bool:
    """Whether it cuts the same speech finer, unlike a tier of notes or of another speaker."""
    parts, wholes = (np.array(sorted(x[:2] for x in _labelled(tier))) for tier in (fine, coarse))
    covered = np.column_stack([np.zeros(len(parts)), np.diff(parts)]).cumsum()
    shared = np.diff(np.interp(wholes, parts.ravel(), covered)).sum()
    return len(parts) > len(wholes) and bool(shared > 0.8 * np.diff(wholes).sum())


def to_intervals(tier: Tier, file: str) -> Intervals:
    """Put a tier's intervals in sequence, up to the TextGrid's end. They keep their numbers."""
    listed = [_Interval(*x, number) for number, x in enumerate(tier.intervals or (), 1)]
    labelled = _in_sequence([x for x in listed if x.label.strip()], tier.name, file)
    starts = [x.start for x in labelled]
    kept, reached = list(labelled), -np.inf
    for blank in sorted(x for x in listed if not x.label.strip()):  # these give way to labels
        after = bisect_right(starts, start := max(blank.start, reached))
        start = max(start, labelled[after - 1].end) if after else start
        end = min(blank.end, starts[after]) if after < len(starts) else blank.end
        if end > start:
            kept.append(blank._replace(start=start, end=end))
            reached = end
    last = max((x.end for x in kept), default=tier.start)
    if last < tier.end or not kept:
        kept.append(_Interval(last, tier.end, "", len(listed) + 1))
    begins, ends, labels, numbers = zip(*sorted(kept), strict=True)
    return Intervals(np.array(begins), np.array(ends), np.array(labels, TEXT), np.array(numbers))


def _in_sequence(labelled: list[_Interval], tier: str, file: str) -> list[_Interval]:
    """Sort labelled intervals, drop repeats and instants, and mend overlaps from rounding."""
    kept: list[_Interval] = []
    instants = []
    for one in sorted(labelled):
        if one.end < one.start - ROUNDING:
            raise InputError(f"in tier {tier!r}, {_describe(one)} ends before it starts")
        if one.end <= one.start + 1e-9:
            instants.append(one)
        elif not kept or one.start >= kept[-1].end:
            kept.append(one)
        elif one[:3] != kept[-1][:3]:  # a mere repeat adds nothing
            before = kept[-1]
            if before.end - one.start > ROUNDING or one.end <= before.end:
                raise InputError(
                    f"in tier {tier!r}, {_describe(one)} overlaps {_describe(before)}: "
                    "move one to another tier, or correct its times"
                )
            if one.start > before.start:
                kept[-1] = before._replace(end=one.start)
            kept.append(one._replace(start=kept[-1].end))
    if instants:
        more = f", like {len(instants) - 1} more," if len(instants) > 1 else ""
        warn(f"{file}: {_describe(instants[0])}{more} has no length, and so no frames")
    return kept


def _describe(one: _Interval) -> str:
    return f"interval {one.number} ({one.label[:30]!r}, {one.start:.13g} to {one.end:.13g} s)"


def annotate(
    tiers: list[Tier], tier: Tier, intervals: Intervals, labels: str | None, words: str | None
) -> Annotation:
    """Give the labelled `intervals` of `tier` their neighbours and words.

    Only those that match the pattern `labels` are returned. `words` names the tier of words.
    """
    # 1. List them, with those of no length, which hold no frame.
    parts = (intervals.starts, intervals.ends, intervals.labels, intervals.numbers)
    listed = list(zip(*(part.tolist() for part in parts), strict=True))
    numbered = enumerate(tier.intervals or (), 1)
    listed += [
        (start, start, x, number) for number, (start, end, x) in numbered if end <= start + 1e-9
    ]
    own = _annotation(sorted(x for x in listed if x[2].strip()))

    # 2. Neighbours must touch. A gap that an aligner's rounding leaves is no pause.
    is_consecutive = np.diff(own.number.astype(int)) == 1
    touches = own.start[1:] - own.end[:-1] < 1e-6 + ROUNDING * is_consecutive
    own.previous[1:][touches] = own.label[:-1][touches]
    own.next[:-1][touches] = own.label[1:][touches]

    # 3. An interval's word is the one that holds its middle.
    chosen = choose_tier(tiers, words, "", "words") if words else word_tier(tiers, tier)
    said = _annotation(sorted(x for x in (_labelled(chosen) if chosen else ()) if x[1] > x[0]))
    index = np.searchsorted(said.start, own.middle, "right") - 1
    inside = (index >= 0) & (own.middle <= np.append(said.end, np.inf)[index])
    word = said.take(index[inside])
    own.word[inside], own.word_start[inside], own.word_end[inside] = (
        word.label,
        word.start,
        word.end,
    )
    return own.take(matches(own.label, labels or ""))


def _annotation(rows: Sequence[tuple]) -> Annotation:
    """From rows of a start, an end, a label and perhaps a number."""
    columns = zip(("start", "end", "label", "number"), zip(*rows, strict=True), strict=False)
    return Annotation.of(**dict(columns) or {"start": ()})


def labelled_tier(
    tiers: list[Tier], wanted: str | None, labels: str | None, words: str | None, file: str
) -> tuple[Intervals, Annotation]:
    """The `wanted` tier's intervals, and the annotation of those that match `labels`."""
    tier = choose_tier(tiers, wanted, file)
    intervals = to_intervals(tier, file)
    if not labels and not intervals.matching(None):
        raise InputError("the tier has no labels")
    return intervals, annotate(tiers, tier, intervals, labels, words)


def read_intervals(source: Source, tier: str | None = None) -> Intervals:
    """Read one tier with its empty intervals: by name or number, or else that of the phones."""
    return to_intervals(choose_tier(read_tiers(source), tier, source.name), source.name)
