"""A tier's chosen intervals, each with its word and its neighbours."""

import re
from dataclasses import replace

import numpy as np

from codebook_core.errors import InputError
from codebook_core.files.annotations import Annotation
from codebook_core.files.hdf5 import TEXT
from codebook_core.files.praat.textgrids import Tier
from codebook_core.files.praat.tiers import ROUNDING, choose_tier, word_tier
from codebook_core.speech.intervals import Intervals


def annotate(
    tiers: list[Tier], tier: Tier, intervals: Intervals, labels: str | None, words: str | None
) -> Annotation:
    """`intervals` are those of `tier`. `labels` chooses among them, and `words` names a tier."""
    whole = _with_words(_with_neighbours(_labelled(tier, intervals)), _words(tiers, tier, words))
    return whole.take(np.array([bool(re.search(labels or "", x)) for x in whole.label], bool))


def _labelled(tier: Tier, intervals: Intervals) -> Annotation:
    parts = (intervals.starts, intervals.ends, intervals.labels, intervals.numbers)
    listed = list(zip(*(part.tolist() for part in parts), strict=True))
    listed += [  # those of no length, which hold no frame
        (start, start, label, number)
        for number, (start, end, label) in enumerate(tier.intervals or (), 1)
        if end <= start + 1e-9
    ]
    listed = sorted(x for x in listed if x[2].strip())
    start, end, label, number = ([x[n] for x in listed] for n in range(4))
    return Annotation.of(number=list(map(str, number)), start=start, end=end, label=label)


def _with_neighbours(own: Annotation) -> Annotation:
    """Across a pause there is none. A gap that an aligner's rounding leaves is no pause."""
    is_consecutive = np.diff(own.number.astype(int)) == 1
    touches = own.start[1:] - own.end[:-1] < 1e-6 + ROUNDING * is_consecutive
    previous, following = own.previous.copy(), own.next.copy()
    previous[1:][touches] = own.label[:-1][touches]
    following[:-1][touches] = own.label[1:][touches]
    return replace(own, previous=previous, next=following)


def _with_words(own: Annotation, words: Annotation) -> Annotation:
    """Each interval's word is the one that holds its middle."""
    index = np.searchsorted(words.start, own.middle, "right") - 1
    index[own.middle > np.append(words.end, np.inf)[index]] = -1  # which picks what is appended
    return replace(
        own,
        word=np.append(words.label, np.array([""], TEXT))[index],
        word_start=np.append(words.start, np.nan)[index],
        word_end=np.append(words.end, np.nan)[index],
    )


def _words(tiers: list[Tier], tier: Tier, wanted: str | None) -> Annotation:
    try:
        chosen = choose_tier(tiers, wanted, "") if wanted else word_tier(tiers, tier)
    except InputError as error:
        raise InputError(error.cause.replace("`tier`", "`words`")) from None
    listed = chosen.intervals if chosen and chosen.intervals else []
    listed = sorted(x for x in listed if x[2].strip() and x[1] > x[0])
    start, end, label = ([x[n] for x in listed] for n in range(3))
    return Annotation.of(start=start, end=end, label=label)
