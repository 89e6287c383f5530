"""A column of ids as text, with no Python object per id."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate
from types import SimpleNamespace

import numpy as np
import polars as pl
import pyarrow as pa

from ..native.arrays import Array, frozen


def as_series(column: pa.Array) -> pl.Series:
    """Through Arrow's C interface. Given pyarrow's own class, Polars first takes 40 ms to load `pyarrow.compute`."""
    return pl.Series(SimpleNamespace(__arrow_c_array__=column.__arrow_c_array__))


class Texts:
    """UTF-8 strings in Arrow's layout: entry `i` is `data[offsets[i]:offsets[i + 1]]`.

    With `codes`, the entries are a dictionary and row `r` is entry `codes[r]`. Never changed once made.
    This module does not import numba, so readers can start while it loads.
    """

    __slots__ = ("codes", "data", "offsets")

    def __init__(self, offsets: Array, data: Array, codes: Array | None = None) -> None:
        self.offsets = frozen(offsets, np.int64)
        self.data = frozen(data, np.uint8)
        self.codes = codes

    @classmethod
    def of(cls, strings: Iterable[str]) -> Texts:
        encoded = [string.encode() for string in strings]
        return cls(
            np.fromiter(accumulate(map(len, encoded), initial=0), np.int64), np.frombuffer(b"".join(encoded), np.uint8)
        )

    @classmethod
    def join(cls, parts: Iterable[Texts]) -> Texts:
        parts = list(parts)
        return parts[0] if len(parts) == 1 else cls.from_arrow(pa.concat_arrays([part.to_arrow() for part in parts]))

    @classmethod
    def from_arrow(cls, column: pa.Array) -> Texts:
        """From a string, large string or dictionary array without nulls. Shares its memory."""
        if pa.types.is_dictionary(column.type):
            entries = cls.from_arrow(column.dictionary)
            return cls(entries.offsets, entries.data, np.from_dlpack(column.indices))  # to_numpy loads pandas
        if len(column) == 0:
            return cls.of([])
        width = {pa.string(): np.int32, pa.large_string(): np.int64}[column.type]
        _, offsets, data = column.buffers()
        bounds = np.frombuffer(offsets, width, column.offset + len(column) + 1)[column.offset :]
        return cls(bounds, np.frombuffer(data or b"", np.uint8))

    @classmethod
    def from_series(cls, column: pl.Series) -> Texts:
        """From text without nulls."""
        return cls.from_arrow(column.to_arrow(compat_level=pl.CompatLevel.oldest()))

    def to_arrow(self) -> pa.Array:
        """A large string array, or a dictionary array of them if there are codes."""
        entries = pa.LargeStringArray.from_buffers(
            len(self.offsets) - 1, pa.py_buffer(self.offsets), pa.py_buffer(self.data)
        )
        if self.codes is None:
            return entries
        buffers = [None, pa.py_buffer(np.ascontiguousarray(self.codes))]  # given NumPy's array, pyarrow loads pandas
        codes = pa.Array.from_buffers(pa.from_numpy_dtype(self.codes.dtype), len(self.codes), buffers)
        return pa.DictionaryArray.from_arrays(codes, entries)

    def to_series(self) -> pl.Series:
        entries = as_series(Texts(self.offsets, self.data).to_arrow())
        return entries if self.codes is None else entries.gather(self.codes)

    def to_list(self) -> list[str]:
        starts, ends, data = self.offsets[:-1], self.offsets[1:], self.data.data
        if self.codes is not None:
            starts, ends = starts[self.codes], ends[self.codes]
        return [str(data[start:end], "utf-8") for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def take(self, rows: Array) -> Texts:
        """The given rows, chosen by position or by mask. Shares the entries."""
        rows = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        return Texts(self.offsets, self.data, rows if self.codes is None else self.codes.take(rows))

    def __len__(self) -> int:
        return len(self.offsets) - 1 if self.codes is None else len(self.codes)
