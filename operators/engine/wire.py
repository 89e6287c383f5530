"""Pickles messages for other processes, with their arrays made small: Bytewax copies each byte many times."""

import io
import pickle
from typing import Any

import numpy as np

from ...state.ids.packing import packed
from ...state.ids.texts import Texts
from ...state.native.arrays import Array

_LARGE = 2048  # entries, below which an array travels as it is
_SPARSE = 0.4  # if a smaller share of the entries are other than zero, only those travel
_STRIDE = 29  # entries, of which one is looked at to tell that share
_TIME_UNITS_NS = (10**9, 10**6)
_NARROW_TYPES = tuple((np.iinfo(dtype).max, dtype) for dtype in (np.uint8, np.uint16, np.uint32))


def dumps(value: Any) -> bytes:
    """For `pickle.loads`. An array arrives with its type, its shape and whether it may be written to."""
    _Pickler(file := io.BytesIO(), protocol=5).dump(value)
    return file.getvalue()


def _reduce_texts(texts: Texts) -> tuple[Any, ...]:
    own = packed(texts)
    return _texts, (own.offsets[1:] - own.offsets[:-1], own.data, own.codes)


def _texts(lengths: Array, data: Array, codes: Array | None) -> Texts:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:])
    return Texts(offsets, data, codes)


def _reduce_array(array: Array) -> Any:
    if array.dtype.kind not in "biuf" or not array.flags.c_contiguous:
        return array.__reduce_ex__(5)
    if array.size >= _LARGE and array.dtype.kind in "iu" and array.itemsize > 1:
        values, form = array.ravel(), (array.shape, array.dtype.str, array.flags.writeable)
        if np.count_nonzero(sample := values[::_STRIDE]) < _SPARSE * len(sample):
            filled = values != 0
            return _scattered, (np.packbits(filled), values.take(np.flatnonzero(filled)), *form)
        if narrowed := _narrowed(values):
            return _widened, (*narrowed, *form)
    return np.ndarray, (array.shape, array.dtype.str, pickle.PickleBuffer(array))  # type: ignore[arg-type]


def _narrowed(values: Array) -> tuple[Array, int, int] | None:
    """As so many of a unit above the least, if a narrower type holds that."""
    least, most, unit = int(values.min()), int(values.max()), 1
    if values.itemsize == 8 and (units := [x for x in _TIME_UNITS_NS if not (least % x or most % x)]):
        counts = values // units[0]
        if np.array_equal(counts * units[0], values):
            values, least, most, unit = counts, least // units[0], most // units[0], units[0]
    for largest, dtype in _NARROW_TYPES:
        if most - least <= largest and np.dtype(dtype).itemsize < values.itemsize:
            return (values - least if least else values).astype(dtype), least, unit
    return None


def _widened(counts: Array, least: int, unit: int, shape: tuple[int, ...], dtype: str, writeable: bool) -> Array:
    values = counts.astype(dtype)
    if least:
        values += least
    if unit > 1:
        values *= unit
    values.flags.writeable = writeable
    return values.reshape(shape)


def _scattered(filled: Array, values: Array, shape: tuple[int, ...], dtype: str, writeable: bool) -> Array:
    array = np.zeros(shape, dtype)
    array.put(np.flatnonzero(np.unpackbits(filled).view(np.bool_)), values)
    array.flags.writeable = writeable
    return array


class _Pickler(pickle.Pickler):
    dispatch_table = {np.ndarray: _reduce_array, Texts: _reduce_texts}  # noqa: RUF012
