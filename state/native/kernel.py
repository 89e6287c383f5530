"""What every kernel is made with: the compiler's settings and a few machine instructions."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from .arrays import Array
from .kernel_cache import KernelCache, LeafCache, OnFirstUse

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    return _compiled(function, KernelCache)


def leaf(function: _Function) -> _Function:
    """A kernel that allocates nothing and returns no array, and so can skip reference counting.

    Counting is atomic, and in a loop that hands arrays to helpers it costs more than the work.
    """
    return _compiled(function, LeafCache, _nrt=False)


def _compiled(function: _Function, cache: type[KernelCache], **options: bool) -> _Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if not numba.config.DISABLE_JIT:
        compiled._cache = OnFirstUse(cache, function)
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


def in_every_lane(builder: Any, lanes: Any, word: Any) -> Any:
    """For an intrinsic: a vector of type `lanes` that is filled with the low bits of a word."""
    index = ir.IntType(32)
    one = builder.insert_element(lanes(ir.Undefined), builder.trunc(word, lanes.element), index(0))
    return builder.shuffle_vector(one, one, ir.VectorType(index, lanes.count)(None))


def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(address_of(context, builder, signature, arguments), cgutils.voidptr_t)
        int32 = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        instruction = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(instruction, [address, int32(0), int32(3), int32(1)])  # read, keep close, data
        return context.get_dummy_value()

    return numba.void(array, index), emit


def _folded_product(_typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, wide = ir.IntType(64), ir.IntType(128)
        product = builder.mul(*(builder.zext(factor, wide) for factor in arguments))
        return builder.xor(builder.trunc(product, word), builder.trunc(builder.lshr(product, wide(64)), word))

    return numba.uint64(numba.uint64, numba.uint64), emit


prefetch: Callable[[Array, Any], None] = intrinsic(_prefetch)
"""Start fetching `array.flat[index]` into the cache. Any index is safe."""

folded_product: Callable[[np.uint64, np.uint64], np.uint64] = intrinsic(_folded_product)
"""The two halves of the 128-bit product, XORed."""
