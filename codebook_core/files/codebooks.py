"""Write and read codebook files. Checking one needs no numba, so that `info` starts quickly."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from codebook_core.codebook import settings
from codebook_core.errors import inconsistent
from codebook_core.files.hdf5 import Contents, read_hdf5, write_hdf5
from codebook_core.files.sources import Source
from codebook_core.files.writing import Output
from codebook_core.provenance import Provenance
from codebook_core.tract.parameters import LIMIT, PARAMETERS
from codebook_core.tract.scales import OWN_UNITS
from codebook_core.trajectory import SD

if TYPE_CHECKING:
    from codebook_core.codebook.kinds import Codebook

_TYPES = {"refine": "polynomial", "dp": "points", "mlp": "networks"}  # by inversion method
_METHODS = {kind: method for method, kind in _TYPES.items()}

_Labelled = dict[str, tuple[np.ndarray, str]]  # by path: an array and its units


class _Dataset(NamedTuple):
    path: str
    dtype: str
    axes: str  # axes of one name have one length throughout a file
    holds: str  # which decides its units


# The fields of each type of codebook that are stored just as they are.
_PLAIN_FIELDS = {
    "polynomial": {
        "node_axis": _Dataset("tree/axis", "u1", "nodes", "index"),
        "node_cut": _Dataset("tree/cut", "f4", "nodes", "shape"),
        "node_child": _Dataset("tree/child", "u4", "nodes", "index"),
        "node_cell": _Dataset("tree/cell", "i4", "nodes", "index"),
        "centres": _Dataset("cells/centre", "f4", "cells parameters", "shape"),
        "radii": _Dataset("cells/radius", "f4", "cells parameters", "shape"),
        "worst_error": _Dataset("cells/worst_error", "f4", "cells", "error"),
    },
    "points": {
        "shapes": _Dataset("shapes", "f4", "points parameters", "shape"),
        "values": _Dataset("values", "f4", "points features", "value"),
    },
    "networks": {},
}
_HELD_OUT = {  # only with a user's model
    "held_shapes": _Dataset("held_out/shapes", "f4", "held parameters", "shape"),
    "held_values": _Dataset("held_out/values", "f4", "held features", "value"),
}


def _plain_fields(kind: str, is_maeda: bool) -> dict[str, _Dataset]:
    return _PLAIN_FIELDS[kind] | ({} if is_maeda else _HELD_OUT)


def write_codebook(
    output: Output, codebook: "Codebook", provenance: Provenance | None = None
) -> None:
    write_hdf5(output, codebook_contents(codebook, provenance or Provenance()))


def codebook_contents(codebook: "Codebook", provenance: Provenance) -> Contents:
    kind = _TYPES[codebook.method]
    names = ["features", "low", "high", "min_area", "threshold", "degree", "parameters"]
    names += [] if codebook.is_maeda else ["feature_names", "allowed_share"]
    attributes = {x: value for x in names if (value := getattr(codebook, x, None)) is not None}
    datasets = _datasets(codebook, kind)
    arrays = {path: array for path, (array, _) in datasets.items()}
    labels = {path: {"units": units} for path, (_, units) in datasets.items()}
    attributes["type"] = kind
    return Contents(
        "codebook", arrays, labels, provenance, attributes, deflated=kind == "polynomial"
    )


def _datasets(codebook: "Codebook", kind: str) -> _Labelled:
    units = {
        "index": "index",
        "shape": SD if codebook.is_maeda else OWN_UNITS,
        "value": codebook.scale.units,
        "error": codebook.scale.error_units,
    }
    datasets = {
        dataset.path: (getattr(codebook, name), units[dataset.holds])
        for name, dataset in _plain_fields(kind, codebook.is_maeda).items()
    }
    if kind == "polynomial":
        datasets |= _polynomial_datasets(codebook)
    for network, layers in enumerate(getattr(codebook, "networks", ())):
        for layer, pair in enumerate(layers):
            for part, x in zip(("weights", "biases"), pair, strict=True):
                unit = f"1; the last layer gives {units['error']}"
                datasets[f"networks/{network}/{part}_{layer}"] = x, unit
    if codebook.space.boundary is not None:
        datasets["boundary"] = codebook.space.boundary, "1"
    return datasets


def _polynomial_datasets(codebook: Any) -> _Labelled:
    from codebook_core.codebook.polynomials import exponents, legendre_table

    units, rounded = codebook.scale.units, codebook.rounded
    powers = exponents(codebook.degree, codebook.space.dimensions).astype("u1")
    if rounded is None:
        return {"exponents": (powers, "1"), "cells/coefficients": (codebook.coefficients, units)}
    # Like levels lie together, and their signs are folded in, so that high bytes are all zero.
    folded = (rounded.levels << 1) ^ (rounded.levels >> 31)
    return {
        "exponents": (powers, "1"),
        "legendre": (legendre_table(codebook.degree), "1"),
        "cells/step": (rounded.steps, units),
        "cells/levels": (np.ascontiguousarray(folded.T, "u4"), "steps"),
    }


@dataclass(frozen=True)
class _Reader:
    """Reads datasets, and holds axes of one name to one length."""

    contents: Contents
    sizes: dict[str, int]  # of the axes met so far

    def read(self, path: str, dtype: str, axes: str) -> np.ndarray:
        shape = tuple(map(self.sizes.get, axes.split()))
        array = self.contents.array(path, shape, "f" if "f" in dtype else "iu")
        self.sizes.update(zip(axes.split(), array.shape, strict=True))
        may_be_infinite = path in ("tree/cut", "cells/worst_error")
        if not array.size or not (
            may_be_infinite or (np.abs(array) < settings.MAX_MAGNITUDE).all()
        ):
            raise inconsistent(f"dataset '{path}' is empty or not finite")
        return np.ascontiguousarray(array, dtype)


def read_codebook(source: Source) -> "Codebook":
    """Read a codebook file.

    Parameters
    ----------
    source : Source
        The file, from `open_source`.

    Returns
    -------
    Codebook
        Polynomials, points or networks, as the file holds.
    """
    return to_codebook(read_hdf5(source, "codebook"))


def to_codebook(contents: Contents) -> "Codebook":
    fields, _ = _checked(contents)
    from codebook_core.codebook.kinds import KINDS
    from codebook_core.codebook.model import Space
    from codebook_core.codebook.polynomials import Rounded

    space = Space(**fields.pop("space"))
    if "levels" in fields:
        fields["rounded"] = Rounded(fields.pop("levels"), fields.pop("steps"))
        fields["coefficients"] = fields["rounded"].coefficients(fields["degree"], space.dimensions)
    return KINDS[_METHODS[contents.attributes["type"]]](space=space, **fields)


def codebook_summary(contents: Contents) -> dict[str, int]:
    """Check a whole file, and count its cells, points or networks."""
    _, sizes = _checked(contents)
    return {name: sizes[name] for name in ("cells", "points", "networks") if name in sizes}


def _checked(contents: Contents) -> tuple[dict[str, Any], dict[str, int]]:
    """A file's fields and the lengths of its axes, all checked, as kernels trust every index."""
    kind = str(contents.attributes.get("type"))
    if kind not in _METHODS:
        raise inconsistent("its type is unknown")
    try:
        fields, space = _read_features(contents.attributes), _read_space(contents.attributes)
    except (TypeError, ValueError):
        raise inconsistent("its features, range, min_area or threshold are impossible") from None
    dimensions = len(space["parameters"])
    reader = _Reader(contents, {"parameters": dimensions, "features": len(fields["feature_names"])})
    for name, dataset in _plain_fields(kind, space["is_maeda"]).items():
        fields[name] = reader.read(dataset.path, dataset.dtype, dataset.axes)
    if kind == "polynomial":
        _check_tree(contents.arrays, reader.sizes)
        fields |= _read_polynomials(reader)
    if kind == "networks":
        found = {name.split("/")[1] for name in contents.arrays if name.startswith("networks/")}
        reader.sizes["networks"] = count = len(found) or 1  # with none, the first is missed by name
        fields["networks"] = tuple(_read_layers(reader, network) for network in range(count))
    if "boundary" in contents.arrays:
        space["boundary"] = reader.read("boundary", "f8", "terms")
        if reader.sizes["terms"] not in settings.boundary_degrees(dimensions):
            raise inconsistent("its boundary does not match its parameters")
    return fields | {"space": space}, reader.sizes


def _read_features(attributes: dict[str, Any]) -> dict[str, Any]:
    features = str(attributes.get("features"))
    names = attributes.get("feature_names", settings.FEATURE_NAMES.get(features, ()))
    threshold = float(attributes.get("threshold", -1))
    if not (names and threshold >= 0):
        raise ValueError
    return {
        "features": features,
        "feature_names": tuple(map(str, names)),
        "threshold": threshold,
        "allowed_share": float(attributes.get("allowed_share", 1)),
    }


def _read_space(attributes: dict[str, Any]) -> dict[str, Any]:
    is_maeda = "feature_names" not in attributes
    names = tuple(map(str, attributes.get("parameters", ())))
    low, high = (np.full(len(names), attributes.get(end), float) for end in ("low", "high"))
    sound = 0 < len(names) <= settings.MAX_DIMENSIONS and (low < high).all()
    if not sound or np.abs([low, high]).max() > (LIMIT if is_maeda else settings.MAX_MAGNITUDE):
        raise ValueError
    area = float(attributes.get("min_area", 0)) or None
    if (is_maeda or area) and not (area and 0 < area < 100 and names == PARAMETERS):
        raise ValueError
    return {"parameters": names, "low": low, "high": high, "is_maeda": is_maeda, "min_area": area}


def _check_tree(arrays: dict[str, np.ndarray], sizes: dict[str, int]) -> None:
    axis, child, cell = (arrays[f"tree/{x}"].astype(np.int64) for x in ("axis", "child", "cell"))
    own, leaf = np.arange(len(axis)), arrays["tree/cut"] == np.inf
    # Children follow their parents, so that every descent ends.
    sound = np.where(leaf, child == own, (own < child) & (child < len(own) - 1))
    sound &= (axis >= 0) & (axis < sizes["parameters"]) & (cell >= -1) & (cell < sizes["cells"])
    if not sound.all() or not (arrays["cells/radius"] > 0).all():
        raise inconsistent("its tree does not match its cells")


def _read_polynomials(reader: _Reader) -> dict[str, Any]:
    degree = reader.contents.attributes.get("degree")
    if not isinstance(degree, int) or not 0 <= degree <= settings.MAX_DEGREE:
        raise inconsistent("its degree is impossible")
    reader.sizes["monomials"] = settings.count_monomials(degree, reader.sizes["parameters"])
    if reader.sizes["monomials"] > settings.MAX_MONOMIALS:
        raise inconsistent(f"its degree is over the limit of {settings.MAX_MONOMIALS} monomials")
    if "cells/coefficients" in reader.contents.arrays:
        coefficients = reader.read("cells/coefficients", "f4", "cells features monomials")
        return {"degree": degree, "coefficients": coefficients}
    folded = reader.read("cells/levels", "u4", "monomials features cells").T
    levels = np.ascontiguousarray((folded >> 1).astype("i4") ^ -(folded & 1).astype("i4"))
    steps = reader.read("cells/step", "f4", "cells features")
    return {"degree": degree, "levels": levels, "steps": steps}


def _read_layers(reader: _Reader, network: int) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    group = f"networks/{network}"
    depth = sum(name.startswith(f"{group}/weights_") for name in reader.contents.arrays)
    widths = ["parameters", *(f"hidden_{network}_{i}" for i in range(1, depth)), "features"]
    return tuple(
        (
            reader.read(f"{group}/weights_{layer}", "f4", f"{widths[layer]} {outputs}"),
            reader.read(f"{group}/biases_{layer}", "f4", outputs),
        )
        for layer, outputs in enumerate(widths[1:])
    )
