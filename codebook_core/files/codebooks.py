"""Codebook files. Checking one needs no numba; only making it ready for use does."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from codebook_core.codebook.settings import FEATURE_COUNTS, MAX_DEGREE, count_monomials
from codebook_core.files.columns import SD
from codebook_core.files.hdf5 import Contents, Record, inconsistent, read_hdf5, write_hdf5
from codebook_core.files.sources import Source
from codebook_core.files.writing import Output
from codebook_core.tract.parameters import DIMENSIONS, LIMIT, PARAMETERS

if TYPE_CHECKING:
    from codebook_core.codebook.kinds import Codebook

_COMMON = ("features", "low", "high", "min_area", "threshold")
# A polynomial codebook's fields: the dataset that holds each, and its type.
_POLYNOMIAL = {
    "node_axis": ("tree/axis", np.uint8),
    "node_cut": ("tree/cut", np.float32),
    "node_child": ("tree/child", np.uint32),
    "node_cell": ("tree/cell", np.int32),
    "centres": ("cells/centre", np.float32),
    "radii": ("cells/radius", np.float32),
    "coefficients": ("cells/coefficients", np.float32),
    "worst_error": ("cells/worst_error", np.float32),
}


def write_codebook(output: Output, codebook: "Codebook", record: Record | None = None) -> None:
    from codebook_core.codebook.kinds import PointCodebook, PolynomialCodebook
    from codebook_core.codebook.polynomials import exponents

    attributes = {name: getattr(codebook, name) for name in _COMMON}
    value_units, error_units = (
        ("Hz", "Bark") if codebook.features == "formants" else ("cepstral",) * 2
    )
    if isinstance(codebook, PolynomialCodebook):
        attributes |= {"type": "polynomial", "degree": codebook.degree}
        arrays = {path: getattr(codebook, name) for name, (path, _) in _POLYNOMIAL.items()}
        arrays["exponents"] = exponents(codebook.degree).astype(np.uint8)
        units = dict.fromkeys(arrays, "index") | dict.fromkeys(
            ("tree/cut", "cells/centre", "cells/radius"), SD
        )
        units |= {
            "cells/coefficients": value_units,
            "cells/worst_error": error_units,
            "exponents": "1",
        }
    elif isinstance(codebook, PointCodebook):
        attributes["type"] = "points"
        arrays = {"shapes": codebook.shapes, "values": codebook.values}
        units = {"shapes": SD, "values": value_units}
    else:
        attributes["type"] = "networks"
        arrays = {
            f"networks/{n}/{part}_{depth}": array
            for n, layers in enumerate(codebook.networks)
            for depth, layer in enumerate(layers)
            for part, array in zip(("weights", "biases"), layer, strict=True)
        }
        units = dict.fromkeys(arrays, f"1; the last layer gives {error_units}")
    attributes["parameters"] = PARAMETERS
    labels = {name: {"units": unit} for name, unit in units.items()}
    write_hdf5(output, Contents("codebook", arrays, labels, record or Record(), attributes))


def read_codebook(source: Source) -> "Codebook":
    return to_codebook(read_hdf5(source, "codebook"))


def to_codebook(contents: Contents) -> "Codebook":
    fields = codebook_fields(contents)
    from codebook_core.codebook.kinds import NetworkCodebook, PointCodebook, PolynomialCodebook

    classes = {
        "polynomial": PolynomialCodebook,
        "points": PointCodebook,
        "networks": NetworkCodebook,
    }
    return classes[contents.attributes["type"]](**fields)


def codebook_fields(contents: Contents) -> dict[str, Any]:
    """A codebook's fields, checked in full, because the kernels trust every index."""
    fields = {name: contents.attributes.get(name) for name in _COMMON}
    features, low, high, min_area, threshold = fields.values()
    readers = {
        "polynomial": _polynomial_fields,
        "points": _point_fields,
        "networks": _network_fields,
    }
    kind = str(contents.attributes.get("type"))
    if kind not in readers or str(features) not in FEATURE_COUNTS:
        raise inconsistent("its type or its features are unknown")
    numbers = [
        x if isinstance(x, int | float) else math.nan for x in (low, high, min_area, threshold)
    ]
    if not (
        -LIMIT <= numbers[0] < numbers[1] <= LIMIT and 0 < numbers[2] < 100 and numbers[3] >= 0
    ):
        raise inconsistent("its range, min_area or threshold is impossible")
    return fields | readers[kind](contents, FEATURE_COUNTS[str(features)])


def _finite(contents: Contents, name: str, shape: tuple[int | None, ...]) -> np.ndarray:
    array = contents.array(name, shape)
    if not array.size or not (np.abs(array) < 1e30).all():
        raise inconsistent(f"dataset '{name}' is empty or not finite")
    return np.ascontiguousarray(array, np.float32)


def _polynomial_fields(contents: Contents, outputs: int) -> dict[str, Any]:
    degree = contents.attributes.get("degree")
    if not isinstance(degree, int) or not 0 <= degree <= MAX_DEGREE:
        raise inconsistent("its degree is impossible")
    cells = len(_finite(contents, "cells/coefficients", (None, outputs, count_monomials(degree))))
    _finite(contents, "cells/centre", (cells, DIMENSIONS))
    contents.array("cells/worst_error", (cells,))
    radii = _finite(contents, "cells/radius", (cells, DIMENSIONS))
    cut = contents.array("tree/cut", (None,))
    axis, child, cell = (
        contents.array(f"tree/{name}", cut.shape, "iu").astype(np.int64)
        for name in ("axis", "child", "cell")
    )
    own = np.arange(len(cut))
    # Children follow their parents, so that every descent ends.
    sound = np.where(cut == np.inf, child == own, (own < child) & (child < len(cut) - 1))
    sound &= (axis >= 0) & (axis < DIMENSIONS) & (cell >= -1) & (cell < cells)
    if not len(cut) or not sound.all() or not (radii > 0).all():
        raise inconsistent("its tree does not match its cells")
    arrays = {
        name: np.ascontiguousarray(contents.arrays[path], dtype)
        for name, (path, dtype) in _POLYNOMIAL.items()
    }
    return {"degree": degree, **arrays}


def _point_fields(contents: Contents, outputs: int) -> dict[str, Any]:
    shapes = _finite(contents, "shapes", (None, DIMENSIONS))
    return {"shapes": shapes, "values": _finite(contents, "values", (len(shapes), outputs))}


def _network_fields(contents: Contents, outputs: int) -> dict[str, Any]:
    networks = []
    for n in range(
        max(
            1, len({name.split("/")[1] for name in contents.arrays if name.startswith("networks/")})
        )
    ):
        layers: list[tuple[np.ndarray, np.ndarray]] = []
        width = DIMENSIONS
        while not layers or f"networks/{n}/weights_{len(layers)}" in contents.arrays:
            weights = _finite(contents, f"networks/{n}/weights_{len(layers)}", (width, None))
            width = weights.shape[1]
            layers.append(
                (weights, _finite(contents, f"networks/{n}/biases_{len(layers)}", (width,)))
            )
        if width != outputs:
            raise inconsistent(f"network {n} has {width} outputs, not {outputs}")
        networks.append(tuple(layers))
    return {"networks": tuple(networks)}
