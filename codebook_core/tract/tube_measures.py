"""What is reported of an area function: its length, and where it is narrowest."""

import numpy as np

from codebook_core.kernels import LANES, kernel

f32 = np.float32
LARYNX_SHARE = 0.17  # of the tract's length: a tube that is narrow in every vowel
# In cm and cm². The constriction is the narrowest section above the larynx, placed by its middle.
MEASURES = ("length", "min_area", "constriction_place", "constriction_area")


def measure_tube_lanes(areas: np.ndarray, lengths: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """(count,) for each of MEASURES, from (blocks, sections, LANES)."""
    found = _measure(areas, lengths)
    return {name: x.ravel()[:count] for name, x in zip(MEASURES, found, strict=True)}


@kernel
def _measure(areas: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    found = np.empty((len(MEASURES), len(areas), LANES), f32)
    passed = np.empty(LANES, f32)
    for block in range(len(areas)):
        whole, least = found[0, block], found[1, block]
        place, narrowest = found[2, block], found[3, block]
        for lane in range(LANES):
            whole[lane] = place[lane] = passed[lane] = 0
            least[lane] = narrowest[lane] = np.inf
        for i in range(areas.shape[1]):
            for lane in range(LANES):
                whole[lane] += lengths[block, i, lane]
                least[lane] = min(least[lane], areas[block, i, lane])
        for i in range(areas.shape[1]):
            area, length = areas[block, i], lengths[block, i]
            for lane in range(LANES):
                middle = passed[lane] + f32(0.5) * length[lane]
                wins = (middle > f32(LARYNX_SHARE) * whole[lane]) & (area[lane] < narrowest[lane])
                place[lane] = middle if wins else place[lane]
                narrowest[lane] = area[lane] if wins else narrowest[lane]
                passed[lane] += length[lane]
    return found
