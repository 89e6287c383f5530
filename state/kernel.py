"""What every kernel is made with: the compiler's settings and two machine instructions."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

from .arrays import Array

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _LeafCache(FunctionCache):  # type: ignore[misc]
    """numba readies its whole compiler, and imports SciPy, before it loads a cached function.

    That is a third of a small replay, and code that allocates nothing needs none of it.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: _Function) -> _Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def leaf(function: _Function) -> _Function:
    """A kernel that allocates nothing and returns no array, and so can skip reference counting.

    Counting is atomic, and in a loop that hands arrays to helpers it costs more than the work.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", _nrt=False)(function)
    if not numba.config.DISABLE_JIT:
        compiled._cache = _LeafCache(function)
    return cast(_Function, compiled)


def inline(function: _Function) -> _Function:
    """A helper for kernels that is compiled into its callers. Not for calls from Python."""
    options = {"error_model": "numpy", "forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return cast(_Function, numba.njit(**options)(function))


def address_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """For an intrinsic whose first two arguments are an array and an index."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], numba.intp)
    return builder.gep(array.data, [index])


def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(address_of(context, builder, signature, arguments), cgutils.voidptr_t)
        int32 = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        instruction = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(instruction, [address, int32(0), int32(3), int32(1)])  # read, keep close, data
        return context.get_dummy_value()

    return numba.void(array, index), emit


def _load_word(_typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = address_of(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(array, index), emit


prefetch: Callable[[Array, Any], None] = intrinsic(_prefetch)
"""Start fetching `array.flat[index]` into the cache. Any index is safe."""

load_word: Callable[[Array, Any], np.uint64] = intrinsic(_load_word)
"""The eight bytes starting at `array[index]`, aligned or not. Unchecked."""
