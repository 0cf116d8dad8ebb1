"""How hot loops are compiled, and the lane layout that lets them use vector instructions.

A kernel that works across shapes takes blocks of shape (blocks, values, LANES), and loops over
the lanes innermost. Every block is full, and no lane's arithmetic depends on another's.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target

from codebook_core.cache import cache_folder

f32 = np.float32
LANES = 64
Function = TypeVar("Function", bound=Callable[..., Any])

# Not "nnan" or "ninf": NaN marks a missing formant, and infinity a forbidden shape.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # A call that is left in a kernel reaches one build of the callee when just compiled, and
    # another when loaded from the cache. They round differently, so a first run would differ.
    "forceinline": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
}


class _ForgivingCache(FunctionCache):
    """A damaged entry is compiled again, and a full disk only loses the saving.

    numba keys an entry on the kernel's own file. Helpers and constants from other files are
    compiled into it too, so they join the key. Its documented settings can do none of this.
    """

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        digest = hashlib.sha256(b"".join(_ingredients(self._py_func, set())))
        return super()._index_key(sig, codegen), digest.hexdigest(), tuple(_OPTIONS)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def _ingredients(thing: Any, seen: set[object], names: tuple[str, ...] = ()) -> Iterator[bytes]:
    """The code and the values that numba compiles into a function. `names` are those it uses."""
    thing = getattr(thing, "py_func", thing)
    if isinstance(thing, CodeType):
        yield thing.co_code + repr(thing.co_names).encode()
        yield from _ingredients(thing.co_consts, seen)
    elif isinstance(thing, tuple):
        for part in thing:
            yield from _ingredients(part, seen)
    elif isinstance(thing, np.ndarray | np.generic):
        yield repr((thing.shape, thing.dtype)).encode() + thing.tobytes()
    elif isinstance(thing, int | float | complex | str):
        yield repr(thing).encode()
    elif isinstance(thing, ModuleType):
        if thing is not np:  # the rest are ours, and reached as module.NAME
            yield from _ingredients(tuple(map(vars(thing).get, names)), seen)
    elif hasattr(thing, "__code__") and thing not in seen:
        seen.add(thing)
        yield from _ingredients((thing.__code__, thing.__defaults__), seen)
        for name in (names := thing.__code__.co_names):
            yield from _ingredients(thing.__globals__.get(name), seen, names)


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result wherever a folder can be written."""
    compiled = numba.njit(**_OPTIONS)(function)
    config: Any = numba.config
    for folder in (config.CACHE_DIR, str(cache_folder() / "kernels")):
        config.CACHE_DIR = folder
        with suppress(RuntimeError):  # numba found nowhere to write
            compiled._cache = _ForgivingCache(function)
            break
    return cast(Function, compiled)


def start_numba() -> None:
    """What numba does before its first kernel. Done before a fork, it is not done in each child."""
    cpu_target.target_context.refresh()


def inline(function: Function) -> Function:
    """Compile a function into the kernels that call it. It is cached as part of them."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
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


def rows_to_lanes(rows: np.ndarray) -> np.ndarray:
    """(n, values) to float32 (blocks, values, LANES), padded with the last row."""
    count, width = rows.shape
    full, rest = divmod(count, LANES)
    blocks = np.empty((full + bool(rest), width, LANES), np.float32)
    blocks[:full] = rows[: full * LANES].reshape(full, LANES, width).swapaxes(1, 2)
    if rest:
        blocks[full] = rows[-1][:, None]
        blocks[full, :, :rest] = rows[-rest:].T
    return blocks


def lanes_to_rows(blocks: np.ndarray, count: int) -> np.ndarray:
    """(blocks, ..., LANES) to (count, ...)."""
    by_lane = blocks.transpose(0, -1, *range(1, blocks.ndim - 1))
    return by_lane.reshape(-1, *blocks.shape[1:-1])[:count]


def lanes_to_columns(blocks: np.ndarray, count: int) -> np.ndarray:
    """(blocks, ..., LANES) to (..., count), which is much the quicker to make and to work on."""
    by_value = blocks.transpose(*range(1, blocks.ndim - 1), 0, -1)
    return by_value.reshape(*blocks.shape[1:-1], len(blocks) * LANES)[..., :count]
