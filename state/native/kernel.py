"""What every kernel is made with: the compiler's settings and a few machine instructions."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

from .arrays import Array
from .kernel_cache import private_cache_folder

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _LeafCache(FunctionCache):  # type: ignore[misc]
    """numba readies its whole compiler, and imports SciPy, before it loads a cached function.

    That is a third of a small replay, and code that allocates nothing needs none of it. numba has no public way
    to skip it, hence this subclass and the narrow range of versions in pyproject.toml.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


_CACHEABLE: dict[str, bool] = {}  # by source file


def _can_cache(function: Callable[..., Any]) -> bool:
    """With nowhere to keep them, kernels are compiled at each start."""
    file = function.__code__.co_filename
    if file not in _CACHEABLE:
        _CACHEABLE[file] = _has_cache_folder(function)
        if not _CACHEABLE[file] and (folder := private_cache_folder()):
            numba.config.CACHE_DIR = str(folder)
            _CACHEABLE[file] = _has_cache_folder(function)
    return _CACHEABLE[file]


def _has_cache_folder(function: Callable[..., Any]) -> bool:
    try:
        numba.njit(cache=True)(function)
    except RuntimeError:
        return False
    return True


def kernel(function: _Function) -> _Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    return cast(_Function, numba.njit(cache=_can_cache(function), nogil=True, error_model="numpy")(function))


def leaf(function: _Function) -> _Function:
    """A kernel that allocates nothing and returns no array, and so can skip reference counting.

    Counting is atomic, and in a loop that hands arrays to helpers it costs more than the work.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", _nrt=False)(function)
    if not numba.config.DISABLE_JIT and _can_cache(function):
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
