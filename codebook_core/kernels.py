"""How hot loops are compiled, and the SIMD blocks that let them use vector instructions.

A kernel that works across shapes takes blocks of shape (blocks, values, LANES), and loops over
the lanes innermost. Every block is full, and no lane's arithmetic depends on another's.
"""

import hashlib
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from pathlib import Path
from pickle import UnpicklingError
from tempfile import TemporaryFile
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.registry import cpu_target

from codebook_core.storage import cache_folder, code_digest

f32 = np.float32
LANES = 64
Function = TypeVar("Function", bound=Callable[..., Any])

# Not "nnan" or "ninf": NaN marks a missing formant, and infinity a forbidden shape.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # A call that is left in a kernel reaches one build of the callee when just compiled, and
    # another when loaded from the cache. They round differently, so a first run would differ.
    "forceinline": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
}
_SETTING_FOLDER = threading.Lock()  # numba has one setting for all threads


def kernel(function: Function) -> Function:
    """Compile on first use, and cache the result. Python calls it; kernels call `inline` ones."""
    compiled = cache(partial(_cached_dispatcher, function))

    @wraps(function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        try:
            return compiled()(*arguments, **keywords)
        except (OSError, EOFError, UnpicklingError):
            # The cache is damaged, or its disk is full: compiled code raises none of these.
            shutil.rmtree(compiled().stats.cache_path, ignore_errors=True)
            return compiled()(*arguments, **keywords)

    return cast(Function, run)


def _cached_dispatcher(function: Callable[..., Any]) -> Any:
    """numba's function, cached in our folder, or else beside its source, or else nowhere."""
    config: Any = numba.config
    home = Path(function.__code__.co_filename).parent
    key, beside = _cache_key(home), home / "__pycache__"
    for folder in (cache_folder().absolute() / "kernels" / key, beside / key):
        with suppress(OSError), _SETTING_FOLDER:
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()  # or numba would choose a folder with no key
            before, config.CACHE_DIR = config.CACHE_DIR, str(folder)
            try:
                return numba.njit(cache=True, **_OPTIONS)(function)
            finally:
                config.CACHE_DIR = before
    return numba.njit(**_OPTIONS)(function)


@cache
def _cache_key(folder: Path) -> str:
    """A folder's name, from the processor and from the code of kernels whose files lie in `folder`.

    numba does not notice a change to a helper or a constant in another file, and ours come from the
    same package, from tract/ or from here. Nor does it lock its cache, so different processors that
    shared a folder could be handed each other's code.
    """
    system, processor, features = cpu_target.target_context.codegen().magic_tuple()
    parts = [system, features, numba.__version__, code_digest("tract", "kernels.py")]
    parts += [path.read_text("utf-8") for path in sorted(folder.glob("*.py"))]
    return f"{processor}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}"


def start_numba() -> None:
    """Initialise numba now, before a fork, so that each child need not do it again."""
    cpu_target.target_context.refresh()


def inline(function: Function) -> Function:
    """Compile a function into the kernels that call it. It is cached as part of them."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def paste(function: Function) -> Function:
    """As `inline`, for a long function that its kernel calls once. It compiles a second sooner."""
    options: dict[str, Any] = {**_OPTIONS, "inline": "always"}
    return cast(Function, numba.njit(**options)(function))


@inline
def decay(x: np.float32) -> np.float32:
    """exp(-x) for x ≥ 0, within 3e-6, since exp() does not vectorise. It stops above denormals."""
    y = min(x, f32(40)) * f32(-1 / 32)
    tail = f32(1 / 24) + y * (f32(1 / 120) + y * f32(1 / 720))
    power = f32(1) + y * (f32(1) + y * (f32(0.5) + y * (f32(1 / 6) + y * tail)))
    for _ in range(5):
        power *= power
    return power


@inline
def divide(a: complex, b: complex) -> complex:
    """Complex division without the branches that stop a loop from vectorising."""
    scale = f32(1) / (b.real * b.real + b.imag * b.imag)
    real, imaginary = a.real * b.real + a.imag * b.imag, a.imag * b.real - a.real * b.imag
    return complex(real * scale, imaginary * scale)


def rows_to_blocks(rows: np.ndarray) -> np.ndarray:
    """(n, values) to float32 (blocks, values, LANES), padded with the last row."""
    count, width = rows.shape
    full, rest = divmod(count, LANES)
    blocks = np.empty((full + bool(rest), width, LANES), np.float32)
    blocks[:full] = rows[: full * LANES].reshape(full, LANES, width).swapaxes(1, 2)
    if rest:
        blocks[full] = rows[-1][:, None]
        blocks[full, :, :rest] = rows[-rest:].T
    return blocks


def blocks_to_rows(blocks: np.ndarray, count: int) -> np.ndarray:
    """(blocks, ..., LANES) to (count, ...)."""
    by_lane = blocks.transpose(0, -1, *range(1, blocks.ndim - 1))
    return by_lane.reshape(-1, *blocks.shape[1:-1])[:count]
