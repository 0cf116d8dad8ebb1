"""What the additions do to Maeda's outline. These figures are ours, drawn from textbook sections.

Grid lines count from 0 above the larynx: 12 is at the uvula, 15 and 16 where the soft palate meets
the hard, 22 and 23 on the alveolar ridge, and 24 at the edge of the upper incisors.
"""

import numpy as np

from codebook_core.tract.coefficients import GRID_DIRECTIONS, GRID_ORIGINS, SIZE_CORRECTION, WALL
from codebook_core.tract.parameters import ADDITIONS, ALL_PARAMETERS

MM = 10 * float(SIZE_CORRECTION)  # reported mm in each of Maeda's cm

# How far one unit moves the tongue toward the wall, in mm, on each line from the first one given.
_TONGUE_MM = {
    "tip_height": (19, [0.4, 1.0, 1.95, 2.8, 3.0, 2.5]),
    "tip_advance": (19, [-0.2, -0.6, -1.1, -1.0, 0.2, 2.4]),
    "tip_curl": (15, [-0.2, -0.5, -0.7, -0.4, 0.9, 3.0, 2.0, -0.8, -1.8, -1.8]),
    "body_height": (11, [0.15, 0.5, 1.05, 1.8, 2.7, 3.0, 2.7, 2.1, 1.4, 0.7, 0.2]),
}
TONGUE_ADDITIONS = np.zeros((len(WALL), len(ADDITIONS)), np.float32)  # cm along each line
for _name, (_first, _moves) in _TONGUE_MM.items():
    TONGUE_ADDITIONS[_first : _first + len(_moves), ADDITIONS.index(_name)] = np.divide(_moves, MM)

# The lower lip heads straight for the incisors' edge, and is there once it has moved by the lips'
# height and TUCK_SLACK. All in Maeda's cm.
TUCK = ALL_PARAMETERS.index("lip_tuck")
INCISOR_EDGE = (GRID_ORIGINS[-1] + GRID_DIRECTIONS[-1] * WALL[-1]).astype(np.float32)
TUCK_STEP = np.float32(3.0 / MM)  # for each unit
TUCK_SLACK = np.float32(1.0 / MM)
TUCKED_OPENING = np.float32(4.0 / MM)  # the most that is left between the lips
TUCKED_RETREAT = np.float32(0.6)  # the share of its protrusion that the lower lip loses

# Maeda's sections average two lines, so contact on one would leak. With an addition in use, a
# section is no wider than this many times its narrower end, which leaves vowels as they were.
WIDEST_PER_GAP = np.float32(2.0)
