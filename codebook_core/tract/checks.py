"""Checks of the arrays that public functions take."""

from numbers import Integral
from typing import Any

import numpy as np

from codebook_core.errors import OptionError
from codebook_core.tract.parameters import ALL_PARAMETERS, DIMENSIONS


def checked_array(
    name: str, given: Any, shape: tuple[int | None, ...] | None, *, finite: bool = True
) -> np.ndarray:
    """`given` as floats. None in `shape` stands for any length, alone for any shape."""
    try:
        array = np.asarray(given)
        array = array if array.dtype.kind == "f" else array.astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise OptionError(f"`{name}` must be an array of numbers") from None
    shape = array.shape if shape is None else shape
    sizes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(wanted not in (None, size) for wanted, size in sizes):
        wanted = str(tuple(shape)).replace("None", "n")
        raise OptionError(f"`{name}` must have shape {wanted}, not {array.shape}")
    if finite and not np.isfinite(array).all():
        raise OptionError(f"`{name}` must be finite, and it holds NaN or infinity")
    return array


def checked_shapes(shapes: Any) -> np.ndarray:
    """Maeda's parameters, alone or followed by the additions."""
    widths = DIMENSIONS, len(ALL_PARAMETERS)
    array = checked_array("shapes", shapes, None)
    if array.ndim != 2 or array.shape[1] not in widths:
        wanted = " or ".join(f"(n, {width})" for width in widths)
        raise OptionError(f"`shapes` must have shape {wanted}, not {array.shape}")
    return array


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise OptionError(f"`{name}` must be a whole number of at least {least}, not {value!r}")
