"""The frames on which a path is solved, and differences and smoothing over them."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from codebook_core.kernels import kernel
from codebook_core.speech.observations import FRAME, GAP_STEPS, usual_step

ACCELERATION_FRAMES = 3.0  # scales second differences, so that one k suits both orders
MOST_GAP_FRAMES = 24  # frames that are put in one gap; a longer gap gets them further apart


@dataclass(frozen=True)
class Timeline:
    time: np.ndarray  # (frames,), s, with unobserved frames added in gaps
    observed: np.ndarray  # where the input's frames are among them
    duration: np.ndarray  # (frames,): how many 10 ms frames each stands for

    def scatter(self, values: np.ndarray, fill: float) -> np.ndarray:
        """The input's rows on this timeline, and `fill` in the gaps."""
        scattered = np.full((len(self.time), *values.shape[1:]), fill, float)
        scattered[self.observed] = values
        return scattered

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """The input's rows (rows, n) on this timeline, with straight lines across the gaps."""
        if len(values) == len(self.time):
            return values
        return np.column_stack(
            [np.interp(self.time, self.time[self.observed], x) for x in values.T]
        )


def make_timeline(time: np.ndarray) -> Timeline:
    """The input's times, with frames added in gaps. An absent row then acts as an empty one."""
    if len(time) < 2:
        return Timeline(time, np.arange(len(time)), np.ones(len(time)))
    steps = np.diff(time)
    usual = max(usual_step(time), FRAME)
    fillers = np.where(steps > GAP_STEPS * usual, np.rint(steps / usual) - 1, 0)
    fillers = np.clip(fillers, 0, MOST_GAP_FRAMES)
    observed = np.concatenate([[0], np.cumsum(fillers + 1)]).astype(int)
    filled = np.interp(np.arange(observed[-1] + 1), observed, time)
    steps = np.pad(np.diff(filled), 1, mode="edge")
    duration = (steps[:-1] + steps[1:]) / 2
    # A frame beside a long gap must not get more weight than any other.
    steps = np.minimum(steps, GAP_STEPS * usual)
    duration[observed] = (steps[:-1] + steps[1:])[observed] / 2
    return Timeline(filled, observed, duration / FRAME)


def difference_weights(time: np.ndarray, order: int) -> np.ndarray:
    """(frames - order, order + 1): row t, times frames t to t + order, is one dynamic term.

    On 10 ms frames, order 1 is A(t + 1) - A(t). On others the squares sum to the same integral.
    """
    steps = np.diff(time) / FRAME
    if order == 1:
        return (
            np.column_stack([-np.ones(len(steps)), np.ones(len(steps))]) / np.sqrt(steps)[:, None]
        )
    before, after = 1 / steps[:-1], 1 / steps[1:]
    span = np.sqrt((steps[:-1] + steps[1:]) / 2)[:, None]
    return ACCELERATION_FRAMES * np.column_stack([before, -before - after, after]) / span


def frame_couplings(differences: np.ndarray, frames: int) -> np.ndarray:
    """(frames, order + 1): how the squared differences tie each to itself and to those after it."""
    couplings = np.zeros((frames, differences.shape[1]))
    for first, second in combinations_with_replacement(range(differences.shape[1]), 2):
        product = differences[:, first] * differences[:, second]
        couplings[first : first + len(product), second - first] += product
    return couplings


def differenced(differences: np.ndarray, path: np.ndarray) -> np.ndarray:
    """(frames - order, n): the differences of a path (frames, n), by `difference_weights`."""
    windows = [path[lag : lag + len(differences)] for lag in range(differences.shape[1])]
    return np.asarray(np.einsum("tl,ltn->tn", differences, windows))


def slots(elapsed: np.ndarray, length: float) -> tuple[np.ndarray, np.ndarray]:
    """The first and the middle of the frames in each slot of so many seconds that has any."""
    first = np.flatnonzero(np.diff(np.floor(elapsed / length + 1e-3), prepend=-1))
    return first, (first + np.append(first[1:], len(elapsed)) - 1) // 2


def penalised_smoothing(
    timeline: Timeline, moments: np.ndarray, weights: np.ndarray, penalties: tuple[float, float]
) -> np.ndarray:
    """The z (frames, n) that minimises Σ weight (z − target)² + a (Δz)² + b (Δ²z)² on 10 ms frames.

    `moments` are the weights times the targets, and `penalties` are a and b.
    """
    band, duration = np.zeros((len(moments), 3)), timeline.duration[:, None]
    for order, penalty in enumerate(penalties, 1):
        rows = difference_weights(timeline.time, order) / ACCELERATION_FRAMES ** (order - 1)
        band[:, : order + 1] += penalty * frame_couplings(rows, len(moments))
    band[:, 0] *= 1 + 1e-14  # or rounding makes it indefinite, for frames microseconds apart
    beyond = ((0, 2), (0, 0))  # where the band reaches past the last frame
    pivots, z = (np.pad(x, beyond) for x in (band[:, :1] + weights * duration, moments * duration))
    return _solve_pentadiagonal(band, pivots, z)[:-2]


@kernel
def _solve_pentadiagonal(band: np.ndarray, pivots: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Gaussian elimination in place, of all columns at once. LAPACK takes ten times as long.

    Each column has its own diagonal in `pivots`. They share the two above it, band[:, 1:].
    """
    beside = np.zeros(z.shape)  # the first of those, as elimination changes it
    for t in range(len(band)):
        for n in range(z.shape[1]):
            beside[t, n] += band[t, 1]
            near, far = beside[t, n] / pivots[t, n], band[t, 2] / pivots[t, n]
            pivots[t + 1, n] -= near * beside[t, n]
            pivots[t + 2, n] -= far * band[t, 2]
            beside[t + 1, n] -= near * band[t, 2]
            z[t + 1, n] -= near * z[t, n]
            z[t + 2, n] -= far * z[t, n]
    for t in range(len(band) - 1, -1, -1):
        for n in range(z.shape[1]):
            z[t, n] -= beside[t, n] * z[t + 1, n] + band[t, 2] * z[t + 2, n]
            z[t, n] /= pivots[t, n]
    return z


def time_since_and_until(time: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, in s from the last marked one and to the next. Infinite if there is none."""
    since = time - np.maximum.accumulate(np.where(marked, time, -np.inf))
    return since, np.minimum.accumulate(np.where(marked, time, np.inf)[::-1])[::-1] - time


def taper(distance: np.ndarray) -> np.ndarray:
    """A raised cosine, from 1 at a distance of 0 to 0 at 1 and beyond."""
    return np.where(distance < 1, np.cos(np.pi / 2 * np.minimum(distance, 1)) ** 2, 0)


def reach(time: np.ndarray, held: np.ndarray, before: float, after: float) -> np.ndarray:
    """1 where `held`, and falling as a cosine to 0 so many seconds before and after."""
    since, until = time_since_and_until(time, held)
    return taper(np.minimum(until / before, since / after))


def blur(time: np.ndarray, values: np.ndarray, sd: float) -> np.ndarray:
    """(frames, n), smoothed over `sd` seconds. Three running means suit any spacing of frames."""
    if len(time) < 2:
        return values
    edges = np.concatenate([time[:1], (time[1:] + time[:-1]) / 2, time[-1:]]) - time[0]
    start, end = (np.clip(time - time[0] + side, 0, edges[-1]) for side in (-sd, sd))

    def running_mean(column: np.ndarray) -> np.ndarray:
        integral = np.append(0, (column * np.diff(edges)).cumsum())
        return (np.interp(end, edges, integral) - np.interp(start, edges, integral)) / (end - start)

    return np.column_stack([running_mean(running_mean(running_mean(x))) for x in values.T])


def mean_nearby(time: np.ndarray, values: np.ndarray, weight: np.ndarray, sd: float) -> np.ndarray:
    """`blur`, with a weight for each frame. Far from any weight it fades to 0."""
    sums = blur(time, np.column_stack([values, np.ones(len(time))]) * weight[:, None], sd)
    return sums[:, :-1] / (sums[:, -1:] + 1e-4)
