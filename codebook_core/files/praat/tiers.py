"""Which of a TextGrid's tiers is meant, and its intervals in order with none overlapping."""

import re
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from codebook_core.errors import InputError, warn
from codebook_core.files.hdf5 import TEXT
from codebook_core.files.praat.textgrids import Tier
from codebook_core.speech.intervals import Intervals

ROUNDING = 0.0101  # s: aligners round times to 10 ms at worst, so neighbours may overlap by this
# Words in a tier's name. The second kind names phones only alone: ORT-MAU holds words.
_PHONES = re.compile(
    r"(ph|f)on([eiy]?|es|os?|[eèé]+m(e|es|s|en|as?|i|y|ic)?|[eé]ti(cs?|que|k|sch|c[ao]))"
    r"|phns?|laut(e|schrift)?|音素|фонем[аы]"
)
_SEGMENTS = re.compile(r"segs?|segment(s|e|en|os?|i|al)?|mau|ipa|x?sampa|arpa(bet)?")
_WORDS = re.compile(r"words?|wrd|w[oö]rt(er|e)?|woord(en)?|mots?|pala[bv]ras?|parol[ae]|слов[оа]")
_SPELLING = re.compile(r"ort(ho\w*)?|text")  # of words, or of whole utterances
_OTHER_UNITS = re.compile(
    r"kan|mas|syl\w*|silben?|utt(erances?)?|sentences?|satz|phrases?|turns?|transcript\w*"
)
_LARGER_UNITS = re.compile("|".join(x.pattern for x in (_WORDS, _SPELLING, _OTHER_UNITS)))


class _Interval(NamedTuple):
    start: float
    end: float
    label: str
    number: int


def choose_tier(tiers: list[Tier], wanted: str | None, file: str) -> Tier:
    """By name or number, or else the tier that most likely holds phones."""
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
                f"several tiers are named '{wanted}', so give `tier` a number: {listed}"
            )
        warn(
            f"{file}: several tiers hold phones, and only tier {tiers.index(chosen[0]) + 1} is "
            f"used; `tier` chooses among {listed}"
        )
    return chosen[0]


def _default(tiers: list[Tier]) -> list[Tier]:
    usable = [tier for tier in tiers if _labelled(tier)]
    if not usable:
        return [tier for tier in tiers if tier.intervals is not None] or tiers
    others = [tier for tier in usable if not _is_named(tier, _LARGER_UNITS)]
    phones = [tier for tier in usable if _is_named(tier, _PHONES)]
    if named := phones or [tier for tier in others if _is_named(tier, _SEGMENTS)]:
        return named
    if _is_named(usable[0], _LARGER_UNITS):
        finer = [tier for tier in others if _subdivides(tier, usable[0])]
        return [max(finer, key=lambda tier: len(_labelled(tier)), default=usable[0])]
    return usable[:1]


def word_tier(tiers: list[Tier], chosen: Tier) -> Tier | None:
    """The tier that holds the words of the chosen one, and not another speaker's."""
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


def _labelled(tier: Tier) -> list[tuple[float, float, str]]:
    return [interval for interval in tier.intervals or () if interval[2].strip()]


def _subdivides(fine: Tier, coarse: Tier) -> bool:
    """Whether it cuts the same speech finer, unlike a tier of notes or of another speaker."""
    parts, wholes = (np.array(sorted(x[:2] for x in _labelled(tier))) for tier in (fine, coarse))
    covered = np.column_stack([np.zeros(len(parts)), np.diff(parts)]).cumsum()
    shared = np.diff(np.interp(wholes, parts.ravel(), covered)).sum()
    return len(parts) > len(wholes) and bool(shared > 0.8 * np.diff(wholes).sum())


def to_intervals(tier: Tier, file: str) -> Intervals:
    """Each keeps the number that it has in the file. The last reaches the TextGrid's end."""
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
