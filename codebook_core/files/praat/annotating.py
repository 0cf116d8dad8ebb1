"""A tier's chosen intervals, each with its word and its neighbours."""

import re
from bisect import bisect_right

import numpy as np

from codebook_core.errors import InputError
from codebook_core.files.annotations import Annotation
from codebook_core.files.praat.textgrids import Tier
from codebook_core.files.praat.tiers import ROUNDING, choose_tier, word_tier
from codebook_core.speech.intervals import Intervals


def annotate(
    tiers: list[Tier], tier: Tier, intervals: Intervals, labels: str | None, words: str | None
) -> Annotation:
    """`intervals` are those of `tier`. `labels` chooses among them, and `words` names a tier."""
    parts = (intervals.starts, intervals.ends, intervals.labels, intervals.numbers)
    listed = [x for x in zip(*(part.tolist() for part in parts), strict=True) if x[2].strip()]
    listed += [  # those of no length, which hold no frame
        (start, start, label, number)
        for number, (start, end, label) in enumerate(tier.intervals or (), 1)
        if end <= start + 1e-9 and label.strip()
    ]
    listed.sort()
    start, end, label, number = ([x[n] for x in listed] for n in range(4))
    touches = np.subtract(start[1:], end[:-1]) < 1e-6 + ROUNDING * (np.diff(number) == 1)
    spoken = _words(tiers, tier, words)
    starts, found = [x[0] for x in spoken], []
    for middle in np.add(start, end) / 2:
        index = bisect_right(starts, middle) - 1
        is_inside = index >= 0 and middle <= spoken[index][1]
        found.append(spoken[index] if is_inside else (np.nan, np.nan, ""))
    whole = Annotation.of(
        number=list(map(str, number)),
        start=start,
        end=end,
        label=label,
        previous=["", *(x * bool(near) for x, near in zip(label, touches, strict=False))][
            : len(label)
        ],
        next=[*(x * bool(near) for x, near in zip(label[1:], touches, strict=True)), ""][
            : len(label)
        ],
        **{
            name: [x[n] for x in found] for n, name in enumerate(("word_start", "word_end", "word"))
        },
    )
    return whole.take(np.array([bool(re.search(labels or "", x)) for x in label], bool))


def _words(tiers: list[Tier], tier: Tier, wanted: str | None) -> list[tuple[float, float, str]]:
    try:
        chosen = choose_tier(tiers, wanted, "") if wanted else word_tier(tiers, tier)
    except InputError as error:
        raise InputError(error.cause.replace("`tier`", "`words`")) from None
    return sorted(x for x in (chosen and chosen.intervals) or () if x[2].strip() and x[1] > x[0])
