"""The sound of shapes that have additions, which a codebook of Maeda's parameters does not know."""

from dataclasses import dataclass

import numpy as np

from codebook_core.inversion.terms.base import Mapping, System, Term
from codebook_core.tract.parameters import ADDITIONS, PARAMETERS

MAEDAS = slice(len(PARAMETERS))
STEP = 0.02  # of a parameter: well above the rounding of single precision


@dataclass(frozen=True)
class WithAdditions:
    """The codebook wherever it answers, and elsewhere the simulation."""

    codebook: Mapping
    simulation: Mapping

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        values = self.codebook.predict(shapes[:, MAEDAS])
        rows = _unanswered(shapes, values)
        values[rows] = self.simulation.predict(shapes[rows])
        return values

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, slopes = self.codebook.linearise(shapes[:, MAEDAS])
        slopes = np.pad(slopes, ((0, 0), (0, 0), (0, len(ADDITIONS))))
        rows = _unanswered(shapes, values)
        in_use = shapes[rows] != 0
        in_use[:, MAEDAS] = True
        which, axes = np.nonzero(in_use)
        tried = shapes[np.append(rows, rows[which])]
        tried[len(rows) + np.arange(len(axes)), axes] += STEP
        values[rows], moved = np.split(self.simulation.predict(tried), [len(rows)])
        change = moved - values[rows[which]]
        slopes[rows[which], :, axes] = np.nan_to_num(change) / STEP
        return values, slopes


def _unanswered(shapes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(shapes[:, MAEDAS.stop :].any(axis=1) | np.isnan(values[:, 0]))


@dataclass(frozen=True)
class OnMaedas(Term):
    """A term that knows only Maeda's parameters, in a problem that has the additions too."""

    term: Term

    def costs(self, shapes: np.ndarray) -> np.ndarray | float:
        return self.term.costs(shapes[:, MAEDAS])

    def motion(self, shapes: np.ndarray) -> np.ndarray | None:
        return self.term.motion(shapes[..., MAEDAS])

    def firmness(self) -> np.ndarray | float:
        return self.term.firmness()

    def add_to(self, system: System, shapes: np.ndarray) -> None:
        parts = (
            system.gradient[:, MAEDAS],
            system.blocks[:, MAEDAS, MAEDAS],
            system.stiffness[MAEDAS, MAEDAS],
        )
        self.term.add_to(System(*parts, system.differences), shapes[:, MAEDAS])
