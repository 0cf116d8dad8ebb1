"""Codebook files. Checking one needs no numba; only making it ready for use does."""

from typing import TYPE_CHECKING, Any

import numpy as np

from codebook_core.codebook import settings
from codebook_core.codebook.scales import OWN_UNITS, scale_of
from codebook_core.files.columns import SD
from codebook_core.files.hdf5 import Contents, Record, inconsistent, read_hdf5, write_hdf5
from codebook_core.files.sources import Source
from codebook_core.files.writing import Output
from codebook_core.tract.parameters import LIMIT, PARAMETERS

if TYPE_CHECKING:
    from codebook_core.codebook.kinds.base import Codebook

_TYPES = {"refine": "polynomial", "dp": "points", "mlp": "networks"}
# Each field's dataset, type, axes and units. Axes of one name have one length throughout a file.
_DATASETS = {
    "polynomial": {
        "node_axis": ("tree/axis", "u1", "nodes", "index"),
        "node_cut": ("tree/cut", "f4", "nodes", "shape"),
        "node_child": ("tree/child", "u4", "nodes", "index"),
        "node_cell": ("tree/cell", "i4", "nodes", "index"),
        "centres": ("cells/centre", "f4", "cells parameters", "shape"),
        "radii": ("cells/radius", "f4", "cells parameters", "shape"),
        "worst_error": ("cells/worst_error", "f4", "cells", "error"),
    },
    "points": {
        "shapes": ("shapes", "f4", "points parameters", "shape"),
        "values": ("values", "f4", "points features", "value"),
    },
}
_HELD_OUT = {
    "held_shapes": ("held_out/shapes", "f4", "held parameters", "shape"),
    "held_values": ("held_out/values", "f4", "held features", "value"),
}


def write_codebook(output: Output, codebook: "Codebook", record: Record | None = None) -> None:
    kind, space, scale = _TYPES[codebook.method], codebook.space, scale_of(codebook.features)
    names = ["features", "low", "high", "min_area", "threshold", "degree", "parameters"]
    names += [] if space.is_maeda else ["feature_names", "allowed_share"]
    attributes = {x: value for x in names if (value := getattr(codebook, x, None)) is not None}
    attributes["type"] = kind
    units = {"shape": SD if space.is_maeda else OWN_UNITS, "index": "index"}
    units |= {"value": scale.units, "error": scale.error_units}
    table = _DATASETS.get(kind, {}) | ({} if space.is_maeda else _HELD_OUT)
    sets = {path: (getattr(codebook, x), units[unit]) for x, (path, _, _, unit) in table.items()}
    if "degree" in attributes:
        sets |= _polynomial_sets(codebook, scale.units)
    if space.boundary is not None:
        sets["boundary"] = space.boundary, "1"
    last = f"1; the last layer gives {scale.error_units}"
    for n, layers in enumerate(getattr(codebook, "networks", ())):
        for depth, (weights, biases) in enumerate(layers):
            sets[f"networks/{n}/weights_{depth}"] = weights, last
            sets[f"networks/{n}/biases_{depth}"] = biases, last
    arrays = {path: array for path, (array, _) in sets.items()}
    labels = {path: {"units": unit} for path, (_, unit) in sets.items()}
    contents = Contents("codebook", arrays, labels, record or Record(), attributes)
    write_hdf5(output, contents, deflated=kind == "polynomial")


def _polynomial_sets(codebook: Any, units: str) -> dict[str, tuple[np.ndarray, str]]:
    from codebook_core.codebook.polynomials import exponents
    from codebook_core.codebook.rounding import legendre_table

    size = codebook.degree, codebook.space.dimensions
    sets = {"exponents": (exponents(*size).astype("u1"), "1")}
    if codebook.rounded is None:
        return sets | {"cells/coefficients": (codebook.coefficients, units)}
    levels, steps = codebook.rounded.levels, codebook.rounded.steps
    # Like levels lie together, and their signs are folded in, so that high bytes are all zero.
    folded = ((levels << 1) ^ (levels >> 31)).astype("u4").transpose(2, 1, 0)
    sets |= {"legendre": (legendre_table(codebook.degree), "1"), "cells/step": (steps, units)}
    return sets | {"cells/levels": (np.ascontiguousarray(folded), "steps")}


def read_codebook(source: Source) -> "Codebook":
    return to_codebook(read_hdf5(source, "codebook"))


def to_codebook(contents: Contents) -> "Codebook":
    method, space, fields, _ = _checked(contents)
    from codebook_core.codebook.kinds.choosing import KINDS
    from codebook_core.codebook.rounding import Rounded
    from codebook_core.codebook.space import Space

    if "rounded" in fields:
        fields["rounded"] = rounded = Rounded(*fields["rounded"])
        fields["coefficients"] = rounded.coefficients(fields["degree"], len(space["parameters"]))
    return KINDS[method](space=Space(**space), **fields)


def codebook_summary(contents: Contents) -> dict[str, int]:
    """The count of its cells, points or networks, once the whole file is checked."""
    sizes = _checked(contents)[3]
    return {name: sizes[name] for name in ("cells", "points", "networks") if name in sizes}


def _checked(contents: Contents) -> tuple[str, dict[str, Any], dict[str, Any], dict[str, int]]:
    """Its method, space, fields and sizes: checked in full, because kernels trust every index."""
    get, own = contents.attributes.get, "feature_names" in contents.attributes
    kind, features = str(get("type")), str(get("features"))
    names = get("feature_names", settings.FEATURE_NAMES.get(features))
    if kind not in _TYPES.values() or not names:
        raise inconsistent("its type or its features are unknown")
    try:
        parameters, names = tuple(map(str, get("parameters", ()))), tuple(map(str, names))
        low, high = (np.full(len(parameters), get(x), float) for x in ("low", "high"))
        area = float(get("min_area", 0)) if not own or get("min_area") else None
        threshold, share = float(get("threshold", -1)), float(get("allowed_share", 1))
        sound = (low < high).all() and np.abs([low, high]).max() <= (1e30 if own else LIMIT)
        sound &= area is None or (0 < area < 100 and parameters == PARAMETERS)
    except (TypeError, ValueError):
        sound = False
    if not (sound and threshold >= 0 and len(parameters) <= settings.MAX_DIMENSIONS):
        raise inconsistent("its range, min_area or threshold is impossible")
    sizes = {"parameters": len(parameters), "features": len(names)}

    def read(path: str, dtype: str, axes: str, unit: str = "") -> np.ndarray:
        shape = tuple(map(sizes.get, axes.split()))
        array = contents.array(path, shape, "f" if "f" in dtype else "iu")
        sizes.update(zip(axes.split(), array.shape, strict=True))
        may_be_infinite = path in ("tree/cut", "cells/worst_error")
        if not array.size or not (may_be_infinite or (np.abs(array) < 1e30).all()):
            raise inconsistent(f"dataset '{path}' is empty or not finite")
        return np.ascontiguousarray(array, dtype)

    fields: dict[str, Any] = {"features": features, "feature_names": names}
    fields |= {"threshold": threshold, "allowed_share": share}
    if kind == "polynomial":
        fields["degree"] = degree = get("degree")
        if not isinstance(degree, int) or not 0 <= degree <= settings.MAX_DEGREE:
            raise inconsistent("its degree is impossible")
        sizes["monomials"] = settings.count_monomials(degree, len(parameters))
    table = _DATASETS.get(kind, {}) | (_HELD_OUT if own else {})
    fields |= {name: read(*dataset) for name, dataset in table.items()}
    if kind == "polynomial":
        _check_tree(contents.arrays, sizes)
        fields |= _polynomials(contents, read)
    if kind == "networks":
        found = {name.split("/")[1] for name in contents.arrays if name.startswith("networks/")}
        sizes["networks"] = len(found) or 1
        fields["networks"] = tuple(_layers(contents, n, read) for n in range(sizes["networks"]))
    boundary = read("boundary", "f8", "terms") if "boundary" in contents.arrays else None
    if boundary is not None and len(boundary) not in settings.boundary_degrees(len(parameters)):
        raise inconsistent("its boundary does not match its parameters")
    space = {"parameters": parameters, "low": low, "high": high, "is_maeda": not own}
    method = next(method for method, name in _TYPES.items() if name == kind)
    return method, space | {"min_area": area, "boundary": boundary}, fields, sizes


def _polynomials(contents: Contents, read: Any) -> dict[str, Any]:
    if "cells/coefficients" in contents.arrays:
        return {"coefficients": read("cells/coefficients", "f4", "cells features monomials")}
    folded = read("cells/levels", "i8", "monomials features cells").transpose(2, 1, 0)
    levels = np.ascontiguousarray((folded >> 1) ^ -(folded & 1), "i4")
    return {"rounded": (levels, read("cells/step", "f4", "cells features"))}


def _check_tree(arrays: dict[str, np.ndarray], sizes: dict[str, int]) -> None:
    axis, child, cell = (arrays[f"tree/{x}"].astype(np.int64) for x in ("axis", "child", "cell"))
    own, leaf = np.arange(len(axis)), arrays["tree/cut"] == np.inf
    # Children follow their parents, so that every descent ends.
    sound = np.where(leaf, child == own, (own < child) & (child < len(own) - 1))
    sound &= (axis >= 0) & (axis < sizes["parameters"]) & (cell >= -1) & (cell < sizes["cells"])
    if not sound.all() or not (arrays["cells/radius"] > 0).all():
        raise inconsistent("its tree does not match its cells")


def _layers(contents: Contents, n: int, read: Any) -> tuple:
    levels = range(sum(name.startswith(f"networks/{n}/weights_") for name in contents.arrays) or 1)
    widths = ["parameters", *(f"hidden_{n}_{i}" for i in levels[1:]), "features"]
    matrix = [read(f"networks/{n}/weights_{i}", "f4", " ".join(widths[i : i + 2])) for i in levels]
    return tuple((matrix[i], read(f"networks/{n}/biases_{i}", "f4", widths[i + 1])) for i in levels)
