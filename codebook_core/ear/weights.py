"""The pretrained weights: fetched once from Hugging Face, and checked whenever they are read."""

import hashlib
import os
import shutil
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from codebook_core.ear.settings import TINY, Encoder
from codebook_core.errors import InputError, report_progress
from codebook_core.storage import temporary

_PREFIX = "model.encoder."

Weights = dict[str, np.ndarray]

FILE = "model.safetensors"


class NotFetched(InputError):
    """The weights are not cached, and could not be downloaded."""


def find_weights(folder: str | None = None, encoder: Encoder = TINY) -> Path:
    """The weights' path, in the user's folder or else the hub's cache, downloaded if need be."""
    if folder:
        if not (path := Path(folder, FILE)).is_file():
            raise InputError(f"it has no {FILE}: run vtcodebook prepare `ear_model` there", folder)
        return path
    return _in_hub_cache(encoder) or _download(None, encoder)


def fetch_weights(folder: str | None = None, encoder: Encoder = TINY) -> Path:
    """As `find_weights`, but first copy or download them into a folder that lacks them."""
    if folder and not (path := Path(folder, FILE)).is_file():
        if not (cached := _in_hub_cache(encoder)):
            return _download(folder, encoder)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with temporary(path.with_name(f".{FILE}.{os.getpid()}.part")) as part:
                shutil.copyfile(cached, part).replace(path)
        except OSError as error:
            raise InputError(f"cannot write it: {error.strerror}", path) from None
    return find_weights(folder, encoder)


def _in_hub_cache(encoder: Encoder) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(encoder.model, FILE, revision=encoder.revision)
    return Path(cached) if isinstance(cached, str) else None


@cache
def get_weights(folder: str | None = None, encoder: Encoder = TINY) -> Weights:
    """Read the encoder's tensors and verify their checksum, once in each process."""
    from safetensors import SafetensorError, safe_open

    path = find_weights(folder, encoder)
    parts = ("conv", "embed_positions", *(f"layers.{n}." for n in range(encoder.layers)))
    try:
        with safe_open(path, "np") as file:
            names = sorted(x for x in file.keys() if x.removeprefix(_PREFIX).startswith(parts))  # noqa: SIM118
            weights = {name.removeprefix(_PREFIX): file.get_tensor(name) for name in names}
    except (SafetensorError, OSError, TypeError):
        weights = {}
    digest = hashlib.sha256()
    for tensor in weights.values():
        digest.update(tensor.data)
    if digest.hexdigest() != encoder.digest:
        cause = f"these are not the weights of {encoder.model} that the ear was taught on"
        raise InputError(f"{cause}: delete the file, and run vtcodebook prepare", path.resolve())
    return weights


def _download(folder: str | None = None, encoder: Encoder = TINY) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    what = f"downloading the ear's model, {encoder.model} ({encoder.megabytes} MB), to be cached"

    class Bar(tqdm):
        def __init__(self, *_: Any, total: float = 0, initial: float = 0, **__: Any) -> None:
            super().__init__(disable=True)
            self.total, self.n = total, initial
            self.update(0)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            report_progress(what, self.n / (self.total or np.inf))

    Bar.set_lock(threading.RLock())  # its usual lock would fix the way that processes start
    try:
        return Path(
            hf_hub_download(
                encoder.model, FILE, revision=encoder.revision, local_dir=folder, tqdm_class=Bar
            )
        )
    except Exception as error:  # the hub's client has many kinds, which change between releases
        # When it cannot reach the hub, its own error only says that the file is not cached.
        cause = error.__cause__ or error
        detail = str(cause).strip().partition("\n")[0].rstrip(".").replace("`", "'")
        raise NotFetched(
            f"the ear needs the model {encoder.model}, which is not cached and could not be "
            f"fetched ({type(cause).__name__}: {detail}). Run vtcodebook prepare beforehand, with "
            "a network, or give `ear_model` a folder that holds it"
        ) from None
