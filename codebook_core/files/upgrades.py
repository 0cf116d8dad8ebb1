"""All that is particular to files of formats 1 and 2. Readers call this, and then see format 4.

Datasets that a later format added, such as a calibration's voice, are simply absent.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from codebook_core.ear.settings import EAR_SHAPE
from codebook_core.provenance import Provenance, trail_to
from codebook_core.tract.parameters import DIMENSIONS, LIMIT
from codebook_core.trajectory import Columns, Trajectory


def upgraded_provenance(provenance: Provenance, file: Path) -> Provenance:
    """With a trail to its recording, made from the whole paths that `file` may hold."""
    about = provenance.settings.get("recording")
    if not isinstance(about, dict) or "trail" in about or "name" not in about:
        return provenance
    trails = [trail_to(str(about.get("path") or about["name"]))]
    if "under" in about:  # from that folder on, the output's folders mirror the recording's
        above = file.absolute().parent.parts
        mirrored = (above[depth:] for depth in range(1, len(above) + 1))
        trails += [trail_to(Path(str(about["under"]), *parts, "_")) for parts in mirrored]
    settings = provenance.settings | {"recording": about | {"trail": " ".join(trails)}}
    return replace(provenance, settings=settings)


def upgraded_track(track: Trajectory) -> Trajectory:
    """An ear of format 2 predicted Maeda's parameters, whose flesh points now stand for it."""
    if "ear" not in track.fields or "ear_flesh" in track.fields:
        return track
    from codebook_core.tract.flesh import FleshModel  # loads numba

    def with_flesh(fields: Columns) -> Columns:
        shapes = fields["ear"][:, EAR_SHAPE].astype(np.float32).clip(-LIMIT, LIMIT)
        return fields | {"ear_flesh": FleshModel().predict(shapes)}

    context = track.context and with_flesh(track.context)
    return replace(track, fields=with_flesh(track.fields), context=context)


def upgraded_readout(layers: list[np.ndarray]) -> list[np.ndarray]:
    """The same for that ear itself, by the linear map that best gives flesh from shapes."""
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


def is_intact_format_1_sidecar(sidecar: dict[str, Any]) -> bool:
    """It has no checksum of itself."""
    return "seal" not in sidecar and "fingerprint" in sidecar["settings"]
