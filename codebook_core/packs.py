"""One vector instruction, for rows that are too short for numba to vectorise a loop over them."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from codebook_core.kernels import inline

PACK = 8


def _add_scaled(typing: Any, target: Any, at: Any, source: Any, start: Any, factor: Any) -> Any:
    """target.flat[at : at + PACK] += factor * source.flat[start : start + PACK], in a kernel.

    Both arrays are contiguous and of one type. Nothing checks their bounds.
    """
    if target.dtype != source.dtype or {target.layout, source.layout} != {"C"}:
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = ir.VectorType(context.get_value_type(target.dtype), PACK)

        def address(array: int) -> Any:
            data = context.make_array(signature.args[array])(context, builder, values[array]).data
            return builder.bitcast(builder.gep(data, [values[array + 1]]), vector.as_pointer())

        factors = ir.Constant(vector, ir.Undefined)
        for place in range(PACK):
            factors = builder.insert_element(factors, values[4], ir.IntType(32)(place))
        there, fused = address(0), ["contract"]
        product = builder.fmul(factors, builder.load(address(2), align=1), flags=fused)
        builder.store(builder.fadd(builder.load(there, align=1), product, flags=fused), there, 1)

    return types.void(target, types.intp, source, types.intp, target.dtype), generate


add_scaled: Any = intrinsic(_add_scaled)


@inline
def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """With each pack in one line of the processor's cache."""
    room = np.zeros(rows * columns + PACK)
    skipped = -np.int64(room.ctypes.data) // room.itemsize % PACK
    return room[skipped : skipped + rows * columns].reshape(rows, columns)
