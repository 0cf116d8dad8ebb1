"""What was said for each phone of a text or a tier, where, and how well it matches.

`match` is the probability that a phone was said as it is written. It comes from a small network,
which `make match` fits on ears that had not heard the languages or the learners in question.
"""

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from scipy import ndimage, optimize, special

from codebook_core.ear.phone_classes import LEAST_POSTERIOR, PAUSE, class_features, classes_of
from codebook_core.ear.placing import Parts, Placing, Sound, overall_support, place, place_again
from codebook_core.ear.search import SHORTEST
from codebook_core.ear.settings import LEFT_OUT, LOW_MATCH, PHONE_CLASSES
from codebook_core.speech.intervals import TEXT, Intervals
from codebook_core.speech.phones import Phone
from codebook_core.speech.text import Pronunciation

# Below this `overall_support`, a text or a tier belongs to another recording. A tier's limit is
# lower, because its phones cannot move to where they fit by chance.
LEAST_SUPPORT, LEAST_TIER_SUPPORT = 0.45, 0.3
# That is judged only from this many phones, or this many if they are all one word.
FEWEST_PHONES, LONGEST_WORD = 10, 20
NOTES_SUPPORT = 0.35  # the median over their phones, below which words in parentheses are a note
ABSENT_MATCH = 0.45  # the most for a sound that the text or the speech lacks

# The evidence for `match`.
SOUGHT = 2  # frames on either side of a phone that has none, in which it is sought
LONGEST = 25  # frames that count. A sound that is held for longer is no worse for it
NEAR, FAR = 5, 41  # phones over which the evidence round each is averaged


class Alignment(NamedTuple):
    """A tier of the text's phones, with the pauses and other sounds between them unlabelled."""

    phones: Intervals
    words: Intervals
    heard: np.ndarray  # for each of `phones`: in IPA, LEFT_OUT, or empty for a pause
    match: np.ndarray  # NaN for a pause


def align(text: Pronunciation, sound: Sound, time: np.ndarray) -> Alignment | None:
    """Align a text with a recording, and judge each of its phones.

    Parameters
    ----------
    text : Pronunciation
    sound : Sound
        Made from the ear's posteriors.
    time : ndarray
        Of each frame, in s.

    Returns
    -------
    Alignment or None
        None if the text is another sentence, or has more phones than the recording has frames.
    """
    # 1. Place the phones as if the text were right.
    if len(time) < max(len(text.phones), SHORTEST):
        return None
    parts = (first := place(text.phones, sound)).parts
    word = np.array([x.word for x in text.phones])

    # 2. Words in parentheses that were not said are a note, such as (coughs).
    support, of_part = parts.support(sound), word[parts.phone]
    spans = ((x, support[slice(*of_part.searchsorted([x.start, x.stop]))]) for x in text.asides)
    notes = [x for x, own in spans if len(own) and np.median(own) < NOTES_SUPPORT]
    if notes and (rest := text.without(notes)).phones:
        return align(rest, sound, time)

    is_sentence = len(word) >= (FEWEST_PHONES if np.ptp(word) else LONGEST_WORD)
    if is_sentence and overall_support(support, sound) < LEAST_SUPPORT:
        return None

    # 3. Judge each phone, and search again for what was said in place of those that do not match.
    # A phone for which that search finds nothing better counts as said.
    matches = phone_matches(parts, sound)
    named = place_again(text.phones, sound, first, matches >= LOW_MATCH)
    matches = np.where(_is_as_written(named), matches.clip(LOW_MATCH), matches)

    # 4. Give every phone a frame. An added sound matches as far as it may be a pause.
    phone, heard, edges = _segments(named)
    labels = np.array([*(x.label for x in text.phones), ""], TEXT)[phone]
    names = np.array([*PHONE_CLASSES, LEFT_OUT], TEXT)[heard]
    silence = np.add.reduceat(np.exp(-sound.costs[:, PAUSE]), edges[:-1]) / np.diff(edges)
    match, is_absent = np.where(phone >= 0, matches[phone], silence), (phone < 0) | (heard < 0)
    match[is_absent] = match[is_absent].clip(max=ABSENT_MATCH)
    segment = np.arange(len(phone)).repeat(np.diff(edges))
    return Alignment(
        Intervals.of_runs(time, segment, labels.tolist()),
        Intervals.of_runs(time, _words(phone, word)[segment], text.words),
        np.where(match >= LOW_MATCH, labels, names),
        np.where(heard == PAUSE, np.nan, match),
    )


def _is_as_written(found: Placing) -> np.ndarray:
    """For each phone, whether all its parts are filled by their own sounds."""
    phone, written, start, stop = found.parts
    is_other = (start == stop) | (found.heard.take(start, mode="clip") != written)
    return np.bincount(phone, is_other) == 0


def _segments(found: Placing) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each segment's phone (or -1), its class (-1 if left out), and the edges in frames."""
    key = np.where(found.phone >= 0, found.phone, -2 - found.heard)
    starts = np.flatnonzero(np.diff(key, prepend=-1))
    phone, heard = found.phone[starts], found.heard[starts]
    left_out = np.setdiff1d(found.parts.phone, phone)
    at = starts.searchsorted(found.parts.start[found.parts.phone.searchsorted(left_out)])
    edges = np.append(starts, len(key))
    edges = np.insert(edges, at, edges[at])
    phone, heard = np.insert(phone, at, left_out), np.insert(heard, at, -1)
    # Each phone that was left out takes a frame, from a pause if there is one near.
    least = np.append(0, np.cumsum(phone >= 0))
    is_sound = np.pad(heard > PAUSE, 1)
    firmness = np.where(is_sound[:-1] | is_sound[1:], 1e6, 1.0)
    spare = optimize.isotonic_regression(edges - least, weights=firmness).x
    edges = np.rint(spare.clip(0, len(key) - least[-1])).astype(int) + least
    edges[0], edges[-1] = 0, len(key)
    kept = np.diff(edges) > 0
    return phone[kept], heard[kept], np.append(edges[:-1][kept], len(key))


def _words(phone: np.ndarray, word: np.ndarray) -> np.ndarray:
    """Each segment's word, or -1. A pause or an added sound belongs to a word that is round it."""
    own = np.append(word, -1)[phone]
    before = np.maximum.accumulate(own)
    after = np.minimum.accumulate(np.where(own < 0, word[-1] + 1, own)[::-1])[::-1]
    return np.where(before == after, before, -1)


def tier_matches(
    tier: Intervals, phones: Sequence[Phone], sound: Sound, time: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Judge a tier: each interval's match (NaN if no phone), and whether it is other speech's."""
    starts, stops = (time.searchsorted(x - 1e-6) for x in (tier.starts, tier.ends))
    is_inside = (tier.ends > time[0]) & (tier.starts <= time[-1])
    rows = [
        (n, x)
        for n in np.flatnonzero(is_inside).tolist()
        for x in classes_of(phones[n])
        if x > PAUSE
    ]
    matches = np.full(len(tier), np.nan)
    if not rows:
        return matches, False
    interval, written = np.array(rows).T
    parts, known = Parts(interval, written, starts[interval], stops[interval]), np.unique(interval)
    matches[known] = phone_matches(parts, sound)
    is_judged = len(known) >= FEWEST_PHONES
    return matches, is_judged and overall_support(parts.support(sound), sound) < LEAST_TIER_SUPPORT


def phone_matches(parts: Parts, sound: Sound) -> np.ndarray:
    """The probability that each phone was said as it is written, (phones,)."""
    return judged(_shipped_layers(), evidence(parts, sound))


def judged(layers: list[np.ndarray], x: np.ndarray) -> np.ndarray:
    """The output of a multilayer perceptron, from 0 to 1, for each row of `evidence`."""
    for matrix, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        x = np.maximum(x @ matrix + bias, 0)
    return np.asarray(special.expit(x @ layers[-2] + layers[-1])).ravel()


@cache
def _shipped_layers() -> list[np.ndarray]:
    text = files(__package__).joinpath("match.json").read_text("utf-8")
    return [np.array(x, np.float32) for x in json.loads(text)["layers"]]


def evidence(parts: Parts, sound: Sound) -> np.ndarray:
    """The inputs of the network behind `match`, (phones, features).

    They describe the posteriors in each phone's frames and round them. A diphthong or an affricate
    is judged by its weakest part.
    """
    means, peaks, mean_costs = _pooled(parts, sound)
    rows, written = np.arange(len(parts.phone)), parts.written
    own, frames = peaks[rows, written], (parts.stop - parts.start).clip(max=LONGEST)
    before, after = np.append(PAUSE, written[:-1]), np.append(written[1:], PAUSE)
    agrees = (class_features()[:, None] == class_features())[written]  # (parts, classes, features)
    shares = np.column_stack([
        own, means[rows, written], means.max(axis=1), means[:, PAUSE],
        means[rows, before], means[rows, after],
        np.einsum("pc,pcf->pf", means, agrees), np.einsum("pc,pcf->pf", means, ~agrees),
    ])  # fmt: skip
    of_parts = np.column_stack([
        np.log(shares + LEAST_POSTERIOR), mean_costs[rows, written], np.sqrt(means),
        np.eye(means.shape[1])[written], np.log1p(frames), frames == 0,
        np.append(True, parts.start[1:] > parts.stop[:-1]),
        np.append(parts.start[1:] > parts.stop[:-1], True),
    ])  # fmt: skip
    _, first, count = np.unique(parts.phone, return_index=True, return_counts=True)
    weakest = np.lexsort([own, parts.phone])[first]
    support = np.add.reduceat(np.sqrt(own), first) / count
    of_phones = np.column_stack([
        support, np.add.reduceat(means[rows, written], first) / count,
        np.log1p(np.add.reduceat(frames, first)), means.max(axis=1)[weakest],
    ])  # fmt: skip
    around = [_mean_of_others(of_phones, size) for size in (3, NEAR, FAR)]
    return np.hstack([of_parts[weakest], of_phones, *around, count[:, None] > 1], dtype=np.float32)


def _pooled(parts: Parts, sound: Sound) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(parts, classes) each: over its frames, the mean and highest posteriors and the mean cost."""
    costs, margin = sound.costs[:, :-1], SOUGHT * (parts.start == parts.stop)
    start, stop = (parts.start - margin).clip(0), (parts.stop + margin).clip(max=len(costs))
    # Every other span between these edges is a part's. The last edge needs a row of its own.
    edges, costs = np.column_stack([start, stop]).ravel(), np.vstack([costs, costs[-1]])
    posteriors, frames = np.exp(-costs), (stop - start)[:, None]
    return (
        np.add.reduceat(posteriors, edges)[::2] / frames,
        np.maximum.reduceat(posteriors, edges)[::2],
        np.add.reduceat(costs, edges)[::2] / frames,
    )


def _mean_of_others(values: np.ndarray, size: int) -> np.ndarray:
    """Average each row's neighbours in a window of `size`. A lone row keeps its own values."""
    window = np.where(np.arange(size) == size // 2, 1e-3, 1)
    sums, counts = (
        ndimage.convolve1d(x, window, axis=0, mode="constant")
        for x in (values, np.ones_like(values))
    )
    return np.asarray(sums / counts)
