"""C's memmove for kernels. A loop over stretches that overlap is not vectorised, and takes several times as long."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core import cgutils
from numba.extending import intrinsic

from .arrays import Array


def _move(_typing: Any, array: Any, _source: Any, _target: Any, _count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entries = context.make_array(signature.args[0])(context, builder, arguments[0])
        source, target = (builder.gep(entries.data, [index]) for index in arguments[1:3])
        cgutils.raw_memmove(builder, target, source, arguments[3], entries.itemsize)
        return context.get_dummy_value()

    return numba.void(array, numba.intp, numba.intp, numba.intp), emit


move: Callable[[Array, int, int, int], None] = intrinsic(_move)
"""`move(array, source, target, count)` copies entries within a contiguous array. No bounds are checked."""
