"""Small tools for NumPy arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def grown(array: Array, length: int, fill: float = 0, factor: int = 2) -> Array:
    """`array` if it has `length` rows, or else a copy at least `factor` times as long, with `fill` in the new rows.

    Rows of zeros take no memory until they are written.
    """
    if length <= len(array):
        return array
    larger = np.zeros((max(length, factor * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)].view(np.uint8)[:] = array.view(np.uint8)  # as bytes: NumPy copies records field by field
    if fill != 0:
        larger[len(array) :] = fill
    return larger


def frozen(array: Array, dtype: type) -> Array:
    """A contiguous, read-only view. numba compiles again for each mix of read-only and writable arguments."""
    view: Array = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def is_rising(values: Array) -> bool:
    """Whether no value is less than the one before."""
    return bool((values[:-1] <= values[1:]).all())


def distinct(values: Array) -> Array:
    """The distinct values of an array that is not empty, rising."""
    values = np.sort(values)
    kept: Array = values[np.append(True, values[1:] != values[:-1])]
    return kept
