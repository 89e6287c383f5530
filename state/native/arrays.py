"""Small tools for NumPy arrays."""

import mmap
import sys
from contextlib import suppress
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_LARGEST_STEP = 1 << 20  # rows
_LARGEST_COPY = 1 << 21  # bytes
_HUGE_PAGE = 1 << 21  # bytes
_RESERVED = 1 << 36  # bytes of address space, which take no memory
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0  # MAP_NORESERVE, which Python names only from 3.13
# Columns whose addresses agree in their low bits contend for the same cache sets, at half the speed.
_OFFSETS = cycle(range(0, 13 * _HUGE_PAGE, _HUGE_PAGE + 4096 + 320))  # bytes


def grown(array: Array, length: int, fill: float = 0) -> Array:
    """`array` if it has `length` rows, or else a longer one with the same rows and `fill` in the new ones.

    Give it an array of its own memory, or its own last result. Rows of zeros take no memory until they are written.
    A large array is moved once, to the start of a vast mapping, so that growing never again pauses or copies.
    """
    if length <= len(array):
        return array
    length = max(length, len(array) + min(len(array), _LARGEST_STEP))
    whole = array.base
    if not (isinstance(whole, np.ndarray) and isinstance(whole.base, mmap.mmap) and len(whole) >= length):
        whole = _zeros(length, array)
        whole[: len(array)].view(np.uint8)[:] = array.view(np.uint8)  # as bytes: NumPy copies records field by field
    if fill != 0:
        whole[len(array) : length] = fill
    return whole[:length]


def _zeros(rows: int, like: Array) -> Array:
    """At least this many rows."""
    row_bytes = like.itemsize * int(np.prod(like.shape[1:]))
    if rows * row_bytes > _LARGEST_COPY:
        offset = next(_OFFSETS)
        # The second size is for where the address space is limited.
        for room in max(_RESERVED // row_bytes, 2 * rows), 2 * rows:
            with suppress(OSError):
                memory = mmap.mmap(-1, offset + room * row_bytes, mmap.MAP_PRIVATE | _NO_RESERVE)
                with suppress(AttributeError, OSError):
                    memory.madvise(mmap.MADV_HUGEPAGE)
                return np.ndarray((room, *like.shape[1:]), like.dtype, memory, offset)
    return np.zeros((rows, *like.shape[1:]), like.dtype)


def give_back(array: Array, start: int, end: int) -> None:
    """Return the memory of these rows of a result of `grown` to the system. What they hold is then undefined."""
    whole = array.base
    if isinstance(whole, np.ndarray) and isinstance(whole.base, mmap.mmap):
        offset, row_bytes = len(whole.base) - whole.nbytes, array.strides[0]
        first, last = -(-(offset + start * row_bytes) // _HUGE_PAGE), (offset + end * row_bytes) // _HUGE_PAGE
        if first < last:
            whole.base.madvise(mmap.MADV_DONTNEED, first * _HUGE_PAGE, (last - first) * _HUGE_PAGE)


class Scratch:
    """Columns that are written anew at each use. Fresh pages from the system can cost more than filling them."""

    def __init__(self, *dtypes: type) -> None:
        self._columns: list[Array] = [np.zeros(0, dtype) for dtype in dtypes]

    def columns(self, rows: int) -> list[Array]:
        """Lets go of the memory when much less is asked for than before."""
        self._columns = [grown(np.zeros(0, x.dtype) if 4 * rows < len(x) else x, rows) for x in self._columns]
        return [column[:rows] for column in self._columns]


def frozen(array: Array, dtype: type) -> Array:
    """A contiguous, read-only view. numba compiles again for each mix of read-only and writable arguments."""
    view: Array = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def is_rising(values: Array) -> bool:
    """Whether no value is less than the one before."""
    return bool((values[:-1] <= values[1:]).all())


def distinct(values: Array) -> Array:
    """The distinct values, rising."""
    values = values if is_rising(values) else np.sort(values)
    kept: Array = values[np.append(True, values[1:] != values[:-1])[: len(values)]]
    return kept


class Numbering:
    """Gives out small whole numbers: those that were freed, the last one first, and then new ones from `end` on."""

    def __init__(self, first: int) -> None:
        self.end = first
        self._free = np.zeros(0, np.uint32)
        self._free_count = 0

    def peek(self, count: int) -> Array:
        """The next numbers."""
        freed = self._free[max(self._free_count - count, 0) : self._free_count][::-1]
        new = np.arange(self.end, self.end + count - len(freed), dtype=np.uint32)
        return np.append(freed, new) if len(freed) else new

    def take(self, count: int) -> int:
        """Marks the next numbers as used, and returns how many of them had been freed."""
        reused = min(count, self._free_count)
        self._free_count, self.end = self._free_count - reused, self.end + count - reused
        return reused

    def free(self, numbers: Array) -> None:
        self._free = grown(self._free, self._free_count + len(numbers))
        self._free[self._free_count : self._free_count + len(numbers)] = numbers
        self._free_count += len(numbers)
