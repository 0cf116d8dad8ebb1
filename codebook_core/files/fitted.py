"""Files of what was fitted to speech: an ear's layers, and cross-validation's curves over k."""

from typing import Any

import numpy as np

from codebook_core.ear.settings import (
    ANSWERS,
    CONTEXTS,
    EAR_COLUMNS,
    ENCODERS,
    LINEAR_ANSWERS,
    PHONE_CLASSES,
    TINY,
    Encoder,
    encoder_of,
)
from codebook_core.errors import InputError, inconsistent, warn
from codebook_core.files.hdf5 import Contents, read_hdf5
from codebook_core.files.sources import Source
from codebook_core.files.tables import read_table
from codebook_core.inversion.tuning import Tuning, choose_k
from codebook_core.provenance import Provenance
from codebook_core.tract.parameters import DIMENSIONS

# The linear readout gives flesh and then the tract's size, or in format 2 Maeda's parameters.
READOUT_WIDTHS = {"flesh": (12, LINEAR_ANSWERS), "shape": (DIMENSIONS,)}


def ear_contents(layers: list[np.ndarray], provenance: Provenance) -> Contents:
    readout = "shape" if len(layers[-1]) == DIMENSIONS else "flesh"
    groups = [*(f"gestures/{depth}" for depth in range(len(layers) // 2 - 1)), readout]
    names = [f"{group}/{part}" for group in groups for part in ("weights", "biases")]
    arrays = {name: x.astype(np.float16) for name, x in zip(names, layers, strict=True)}
    labels = {name: {"units": "1"} for name in names}
    phones = {"phones": list(PHONE_CLASSES)} if len(layers[-3]) > len(ANSWERS) else {}
    return Contents("ear", arrays, labels, provenance, _made_for(encoder_of(layers)) | phones)


def _made_for(encoder: Encoder) -> dict[str, Any]:
    return {"model": encoder.model, "model_sha256": encoder.digest, "answers": list(EAR_COLUMNS)}


def to_ear(contents: Contents) -> list[np.ndarray]:
    stated = {name: contents.attributes.get(name) for name in _made_for(TINY)}
    encoder = next((x for x in ENCODERS.values() if _made_for(x) == stated), None)
    phones = tuple(contents.attributes.get("phones", ()))  # before format 4, an ear has none
    if not encoder or phones not in ((), PHONE_CLASSES):
        raise InputError(
            "this ear was taught on another model, or for other answers: teach it again"
        )
    layers, inputs, contexts = [], 2 * encoder.width, CONTEXTS[4 if phones else 3]
    for depth, offsets in enumerate(contexts):
        outputs = len(ANSWERS + phones) if depth == len(contexts) - 1 else None
        layers += _layer(contents, f"gestures/{depth}", len(offsets) * inputs, outputs)
        inputs = len(layers[-1])
    readout = "shape" if "shape/biases" in contents.arrays else "flesh"
    layers += _layer(contents, readout, 2 * encoder.width + len(phones), None)
    if len(layers[-1]) not in READOUT_WIDTHS[readout]:
        raise inconsistent(f"its readout has {len(layers[-1])} outputs")
    if not all(x.size and np.isfinite(x).all() for x in layers):
        raise inconsistent("its layers are empty or not finite")
    return [x.astype(np.float32) for x in layers]


def upgraded_readout(layers: list[np.ndarray]) -> list[np.ndarray]:
    """Make an ear of format 2 predict flesh, by the linear map that best gives it from shapes."""
    *network, matrix, bias = layers
    if len(bias) != DIMENSIONS:
        return layers
    from codebook_core.tract.flesh import FLESH_MEAN, FLESH_SD, FleshModel  # loads numba
    from codebook_core.tract.vowels import speech_like_shapes

    shapes = speech_like_shapes(1024)
    flesh = (FleshModel().predict(shapes) - FLESH_MEAN) / FLESH_SD
    linear = np.linalg.lstsq(np.column_stack([shapes, np.ones(len(shapes))]), flesh)[0]
    readout = matrix @ linear[:-1], bias @ linear[:-1] + linear[-1]
    return [*network, *(x.astype(np.float32) for x in readout)]


def _layer(contents: Contents, name: str, inputs: int, outputs: int | None) -> list[np.ndarray]:
    biases = contents.array(f"{name}/biases", (outputs,))
    return [contents.array(f"{name}/weights", (inputs, len(biases))), biases]


def tuning_curves(tuning: Tuning) -> dict[str, np.ndarray]:
    errors, sds = tuning.errors, tuning.sds
    return {
        "training_error": errors[:, 0],
        "training_sd": sds[:, 0],
        "validation_error": errors[:, 1],
        "validation_sd": sds[:, 1],
        "validation_se": tuning.ses,
    }


def tuning_contents(tuning: Tuning, provenance: Provenance) -> Contents:
    arrays = {"k_grid": tuning.k_grid, **tuning_curves(tuning), "fold_sums": tuning.sums}
    labels = {name: {"units": "Bark² or cepstral units²"} for name in arrays}
    labels["k_grid"] = {"units": "1, for 10 ms frames"}
    chosen = {"k": tuning.k, "k_minimum": tuning.k_minimum}
    return Contents("tuning", arrays, labels, provenance, chosen)


def to_tuning(contents: Contents) -> Tuning:
    grid = contents.array("k_grid", (None,))
    sums = contents.array("fold_sums", (None, len(grid), 2, 2))
    usable = len(grid) and len(sums) > 1 and np.isfinite(sums).all() and (sums >= 0).all()
    if not usable or not (np.isfinite(grid) & (grid > 0)).all():
        raise inconsistent("its curves are empty or not finite")
    return Tuning(grid, sums)


def read_best_k(source: Source, **used: object) -> float:
    """The k that is chosen from a file from tune-k, whether HDF5 or a table.

    `used` are the settings that it will be used with, which should be those it was tuned for.
    """
    if source.kind != "text":
        contents = read_hdf5(source, "tuning")
        for name, value in used.items():
            if (
                value is not None
                and (tuned := contents.provenance.settings.get(name) or value) != value
            ):
                warn(f"{source.name}: this k was tuned with `{name}` {tuned}, and not {value}")
        return to_tuning(contents).k
    table = read_table(source, ("k", "validation_error"))
    grid, errors = table.numbers("k"), table.numbers("validation_error")
    if not (grid > 0).all() or np.isnan(errors).any():
        raise InputError("every row needs a k above 0 and a validation_error")
    # A table with no standard errors gives its minimum.
    ses = table.numbers("validation_se") if table.header("validation_se") else np.zeros(len(grid))
    return choose_k(grid, errors, np.fmax(ses, 0))
