"""The forward model: shapes or area functions to formants, spectra and cepstra."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from codebook_core.errors import OptionError
from codebook_core.kernels import LANES, blocks_to_rows, rows_to_blocks
from codebook_core.tract.acoustics import (
    CEPSTRUM_DAMPING,
    CEPSTRUM_FREQUENCIES,
    CEPSTRUM_ORDER,
    log_spectrum_to_cepstrum,
    pole_shifts,
    tube_blocks_to_poles,
    tube_blocks_to_transfer,
)
from codebook_core.tract.geometry import (
    Tubes,
    check_count,
    checked_array,
    checked_shapes,
    shape_blocks,
    tube_blocks,
)
from codebook_core.tract.parameters import LIMIT, MIN_AREA, PARAMETERS
from codebook_core.tract.speaker import REFERENCE, SECTIONS, Speaker

CHUNK = 8192  # shapes at a time: bounds memory, and is what one core is handed
LINEARISED_CHUNK = 1024  # fewer, since each has a tube for every parameter
STEP = 0.02  # of a parameter, in a Jacobian: well above the rounding of single precision


@dataclass(frozen=True)
class Resonances:
    """(n, count) each, in Hz. NaN for a closed shape."""

    formants: np.ndarray
    bandwidths: np.ndarray

    @classmethod
    def from_poles(cls, poles: np.ndarray, size: float = 1.0) -> "Resonances":
        """Poles are in rad/s, of a tract that is then made `size` times as large."""
        per_radian = np.float64(1 / (2 * np.pi * size))
        return cls(poles.imag * per_radian, poles.real * (-2 * per_radian))


def in_chunks(
    function: Callable[[np.ndarray], np.ndarray],
    shapes: np.ndarray,
    jobs: int = 1,
    size: int = CHUNK,
) -> np.ndarray:
    """Apply a function of shapes to a chunk at a time, on `jobs` threads."""
    if len(shapes) <= size:
        return function(shapes)
    chunks = (shapes[start : start + size] for start in range(0, len(shapes), size))
    with ThreadPoolExecutor(jobs) as pool:  # the kernels release the interpreter's lock
        return np.concatenate(list((map if jobs == 1 else pool.map)(function, chunks)))


def shapes_to_resonances(
    shapes: np.ndarray,
    speaker: Speaker = REFERENCE,
    *,
    count: int = 3,
    jobs: int = 1,
    leak: float = 0.0,
) -> Resonances:
    """Simulate the lowest formants and bandwidths of each shape.

    Parameters
    ----------
    shapes : ndarray
        (n, 7) in Maeda's standard deviations, or (n, 12) with the additions.
    speaker : Speaker
        The lengths of the pharynx and the mouth. By default, those of Maeda's speaker.
    count : int
        How many formants to find.
    jobs : int
        The number of threads.
    leak : float
        No section is taken to be narrower than this, in cm². Above 0, a closed shape has an answer
        too.

    Returns
    -------
    Resonances
        Their `formants` and `bandwidths`, each (n, count) in Hz, and NaN where the tract is closed.
    """
    shapes = checked_shapes(shapes)
    check_count("count", count)
    check_count("jobs", jobs)

    def solve(chunk: np.ndarray) -> np.ndarray:
        tubes = _unit_size_tubes(shape_blocks(chunk), speaker, leak)
        return tube_blocks_to_poles(*tubes, count)[: len(chunk)]

    return Resonances.from_poles(in_chunks(solve, shapes, jobs), speaker.size)


def tubes_to_resonances(tubes: Tubes, *, count: int = 4) -> Resonances:
    """Simulate the lowest formants and bandwidths of any area functions.

    Parameters
    ----------
    tubes : Tubes
        `areas` in cm² and `lengths` in cm, each (n, sections), from the glottis. Pad a short one
        with sections of length 0.
    count : int
        How many formants to find.

    Returns
    -------
    Resonances
        Their `formants` and `bandwidths`, each (n, count) in Hz, and NaN where the tract is closed.
    """
    areas = checked_array("tubes.areas", tubes.areas, (None, None))
    lengths = checked_array("tubes.lengths", tubes.lengths, areas.shape)
    check_count("count", count)
    if (areas < 0).any() or (lengths < 0).any() or not lengths.any(axis=1).all():
        raise OptionError("`tubes` must have no negative area or length, and each some length")
    if not len(areas):
        return Resonances(np.empty((0, count)), np.empty((0, count)))
    # The line's series need sections that are short against the wavelength.
    pieces = np.ceil(24 * (lengths / lengths.sum(axis=1, keepdims=True)).max(axis=0))
    pieces = np.maximum(pieces, 1).astype(int)
    areas, lengths = (
        rows_to_blocks(np.repeat(x, pieces, axis=1)) for x in (areas, lengths / pieces)
    )
    return Resonances.from_poles(tube_blocks_to_poles(areas, lengths, count)[: len(tubes.areas)])


def shapes_to_transfer(
    shapes: np.ndarray,
    hz: np.ndarray,
    speaker: Speaker = REFERENCE,
    *,
    damping: float = 0.0,
    leak: float = 0.0,
) -> np.ndarray:
    """Simulate the transfer function of each shape, from the glottis's flow to the lips'.

    Parameters
    ----------
    shapes : ndarray
        (n, 7) in Maeda's standard deviations, or (n, 12) with the additions.
    hz : ndarray
        The frequencies, (frequencies,).
    speaker : Speaker
        The lengths of the pharynx and the mouth. By default, those of Maeda's speaker.
    damping : float
        Hz that are added to every bandwidth.
    leak : float
        No section is taken to be narrower than this, in cm². Above 0, a closed shape has an answer
        too.

    Returns
    -------
    ndarray
        (n, frequencies), complex, and NaN where the tract is closed.
    """
    shapes, hz = checked_shapes(shapes), checked_array("hz", hz, (None,))
    if not len(hz):
        raise OptionError("`hz` must hold at least one frequency")
    areas, lengths = _unit_size_tubes(shape_blocks(shapes), speaker, leak)
    transfer = tube_blocks_to_transfer(areas, lengths, hz * speaker.size, damping * speaker.size)
    return transfer[: len(shapes)]


def shapes_to_cepstra(
    shapes: np.ndarray, speaker: Speaker = REFERENCE, *, leak: float = 0.0
) -> np.ndarray:
    """Simulate the liftered cepstrum of each shape, over a band that scales with the speaker.

    Parameters
    ----------
    shapes : ndarray
        (n, 7) in Maeda's standard deviations, or (n, 12) with the additions.
    speaker : Speaker
        The lengths of the pharynx and the mouth. By default, those of Maeda's speaker.
    leak : float
        No section is taken to be narrower than this, in cm². Above 0, a closed shape has an answer
        too.

    Returns
    -------
    ndarray
        (n, 12), and NaN where the tract is closed.
    """
    hz, damping = CEPSTRUM_FREQUENCIES / speaker.size, CEPSTRUM_DAMPING / speaker.size

    def analyse(chunk: np.ndarray) -> np.ndarray:
        transfer = shapes_to_transfer(chunk, hz, speaker, damping=damping, leak=leak)
        return log_spectrum_to_cepstrum(np.log(np.abs(transfer)))

    return in_chunks(analyse, checked_shapes(shapes))


def _unit_size_tubes(
    blocks: np.ndarray, speaker: Speaker, leak: float
) -> tuple[np.ndarray, np.ndarray]:
    return tube_blocks(blocks, speaker.section_scales() / speaker.size, float(leak))


@dataclass(frozen=True)
class Simulation:
    """The simulation behind the same protocol as a codebook."""

    features: str = "formants"
    speaker: Speaker = REFERENCE
    low: float = -LIMIT
    high: float = LIMIT
    min_area: float = MIN_AREA
    leak: float = 0.0  # cm² that are left open in a closure
    parameters: ClassVar[tuple[str, ...]] = PARAMETERS

    def __post_init__(self) -> None:
        if self.features not in ("formants", "cepstrum"):
            raise OptionError(f"`features` must be formants or cepstrum, not {self.features!r}")

    def predict(self, shapes: np.ndarray) -> np.ndarray:
        if self.features == "cepstrum":
            return shapes_to_cepstra(shapes, self.speaker, leak=self.leak)
        return shapes_to_resonances(shapes, self.speaker, leak=self.leak).formants

    def linearise(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features, and their Jacobian (n, features, parameters). That is 0 if closed."""
        shapes, is_cepstrum = checked_shapes(shapes), self.features == "cepstrum"
        stepped = self._stepped_cepstra if is_cepstrum else self._stepped_formants
        found = in_chunks(stepped, shapes, size=LINEARISED_CHUNK)
        return found[:, :, 0], zero_if_nan((found[:, :, 1:] - found[:, :, :1]) / STEP)

    def _stepped_cepstra(self, shapes: np.ndarray) -> np.ndarray:
        """(n, features, 1 + parameters): of the shapes, and then with a STEP in each parameter."""
        steps = _steps(shapes.shape[1])
        tried = self.predict((shapes[:, None] + steps).reshape(-1, shapes.shape[1]))
        return tried.reshape(len(shapes), len(steps), CEPSTRUM_ORDER).swapaxes(1, 2)

    def _stepped_formants(self, shapes: np.ndarray) -> np.ndarray:
        """As `_stepped_cepstra`, for formants, and to first order.

        Only the geometry is computed for each step. The sensitivity functions then give the
        formants' changes, so each shape is simulated once.
        """
        steps, blocks = _steps(shapes.shape[1]), rows_to_blocks(shapes)
        tried = (blocks + steps[:, None, :, None]).reshape(-1, *blocks.shape[1:])
        tubes = _unit_size_tubes(tried, self.speaker, self.leak)
        areas, lengths = (x.reshape(len(steps), len(blocks), SECTIONS, LANES) for x in tubes)
        poles = tube_blocks_to_poles(areas[0], lengths[0], 3)
        shifts = pole_shifts(areas, lengths, rows_to_blocks(poles.view(np.float32)))
        changes = blocks_to_rows(shifts, len(shapes)).astype(float)
        return (poles[: len(shapes), :, None].imag + changes) / (2 * np.pi * self.speaker.size)


def zero_if_nan(values: np.ndarray) -> np.ndarray:
    """As nan_to_num, which is far slower on small arrays."""
    return np.where(np.isnan(values), 0, values)


def _steps(width: int) -> np.ndarray:
    """(1 + width, width): no step, and then a STEP in each parameter."""
    return STEP * np.eye(width + 1, width, -1, dtype=np.float32)
