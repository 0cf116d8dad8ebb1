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
    for _ in range(3):
        sums = np.pad((values * np.diff(edges)[:, None]).cumsum(axis=0), ((1, 0), (0, 0)))
        means = [np.interp(end, edges, x) - np.interp(start, edges, x) for x in sums.T]
        values = np.column_stack(means) / (end - start)[:, None]
    return values
