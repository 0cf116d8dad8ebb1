"""`match`: the probability that each phone of a text or a tier was said as it is written.

A small network weighs what the ear heard in the phone's frames and round them. It is fitted by
`make match`, on ears that had not heard the languages or the learners in question.
"""

import json
from functools import cache
from importlib.resources import files

import numpy as np
from scipy import ndimage
from scipy.special import expit

from codebook_core.ear.phone_classes import LEAST_POSTERIOR, PAUSE, class_features
from codebook_core.ear.placing import Parts, Sound

SOUGHT = 2  # frames on either side of a phone that has none, in which it is sought
LONGEST = 25  # frames that count. A sound that is held for longer is no worse for it
NEAR, FAR = 5, 41  # phones over which the evidence round each is averaged


def phone_matches(parts: Parts, sound: Sound) -> np.ndarray:
    """(phones,), from 0 to 1. Below a half, another sound was more likely said."""
    return judged(_shipped_layers(), evidence(parts, sound))


def judged(layers: list[np.ndarray], x: np.ndarray) -> np.ndarray:
    """The output of a multilayer perceptron, from 0 to 1, for each row of `evidence`."""
    for matrix, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        x = np.maximum(x @ matrix + bias, 0)
    return np.asarray(expit(x @ layers[-2] + layers[-1])).ravel()


@cache
def _shipped_layers() -> list[np.ndarray]:
    text = files(__package__).joinpath("match.json").read_text("utf-8")
    return [np.array(x, np.float32) for x in json.loads(text)["layers"]]


def evidence(parts: Parts, sound: Sound) -> np.ndarray:
    """(phones, features). A diphthong or an affricate is judged by its weakest part."""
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
    """Of the rows in a window round each. A row that is alone has its own values."""
    window = np.where(np.arange(size) == size // 2, 1e-3, 1)
    sums, counts = (
        ndimage.convolve1d(x, window, axis=0, mode="constant")
        for x in (values, np.ones_like(values))
    )
    return np.asarray(sums / counts)
