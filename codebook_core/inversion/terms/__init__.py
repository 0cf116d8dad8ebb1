"""The terms of the cost. A new one is a file here, and its maker's line in MAKERS."""

from codebook_core.inversion.terms.base import Maker, Situation, System, Term
from codebook_core.inversion.terms.cepstra import CEPSTRA
from codebook_core.inversion.terms.dynamics import make_dynamics
from codebook_core.inversion.terms.effort import make_effort
from codebook_core.inversion.terms.formants import FORMANTS
from codebook_core.inversion.terms.phonetic import make_phonetic
from codebook_core.inversion.terms.sibilance import make_sibilance
from codebook_core.inversion.terms.simple import LeastSquares, Pull, pull_toward
from codebook_core.inversion.terms.sound import make_sound
from codebook_core.inversion.terms.wall import make_wall

__all__ = ["LeastSquares", "Maker", "Pull", "Situation", "System", "Term", "pull_toward"]

MAKERS: tuple[Maker, ...] = (
    make_sound,
    make_effort,
    make_phonetic,
    make_sibilance,
    make_wall,
    make_dynamics,
)
# What the sound's term can compare with Maeda's model.
FEATURES = {kind.name: kind for kind in (FORMANTS, CEPSTRA)}
