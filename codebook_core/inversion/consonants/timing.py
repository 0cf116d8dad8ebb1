"""How a gesture that is held over some frames reaches into the frames round them."""

import numpy as np


def reach(time: np.ndarray, held: np.ndarray, before: float, after: float) -> np.ndarray:
    """1 where `held`, and falling as a cosine to 0 so many seconds before and after."""
    holds = np.concatenate([[-np.inf], time[held], [np.inf]])
    following = np.searchsorted(holds, time)
    away = np.minimum((holds[following] - time) / before, (time - holds[following - 1]) / after)
    return np.where(away < 1, np.cos(np.pi / 2 * np.minimum(away, 1)) ** 2, 0)


def blur(time: np.ndarray, values: np.ndarray, sd: float) -> np.ndarray:
    """(frames, n), smoothed over `sd` seconds. Three running means suit any spacing of frames."""
    if len(time) < 2:
        return values
    edges = np.concatenate([time[:1], (time[1:] + time[:-1]) / 2, time[-1:]]) - time[0]
    start, end = (np.clip(time - time[0] + side, 0, edges[-1]) for side in (-sd, sd))
    # Each end of a running mean, as a number of whole frames and a share of the next.
    widths, numbers = np.diff(edges)[:, None], np.arange(len(edges))
    ends = np.interp([start, end], edges, numbers)
    whole = np.minimum(ends.astype(int), len(time) - 1)
    share = (ends - whole)[..., None]
    for _ in range(3):
        amounts = values * widths
        left_out = (1 - share) * amounts.take(whole, axis=0)
        sums = amounts.cumsum(axis=0).take(whole, axis=0) - left_out
        values = (sums[1] - sums[0]) / (end - start)[:, None]
    return values


def mean_nearby(time: np.ndarray, values: np.ndarray, weight: np.ndarray, sd: float) -> np.ndarray:
    """The same, weighted. Far from any weight it fades to 0."""
    sums = blur(time, np.column_stack([values, np.ones(len(time))]) * weight[:, None], sd)
    return sums[:, :-1] / (sums[:, -1:] + 1e-4)
