"""What every format's reader hands on: the mapped columns of some records, still as they were written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from ...state.ids.texts import as_series
from ...state.native.arrays import Array

Role: TypeAlias = str
"""What a column is read for, such as `user`, `item`, `time`, `rating`, `category` or `type`."""
LOOSE_TYPES: tuple[Role, ...] = ("type1", "type2", "type3", "type4")
"""Without --event-type, the fields that may hold an event's type. They may as well be unrelated, so none is required
and nothing in them is a fault. With it there is one, `type`."""
Column: TypeAlias = "pl.Series | pa.Array"


class Faults:
    """Why rows cannot be used. A row keeps the first reason it is given."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._reasons: dict[str, int] = {"": 0}
        self._codes = np.zeros(size, np.uint16)

    def add(self, rows: Array | Sequence[int], reason: str) -> None:
        """Marks rows, given by position or by mask."""
        rows = np.asarray(rows)
        if rows.dtype == bool:
            rows = np.flatnonzero(rows)
        if len(rows):
            self._codes[rows[self._codes[rows] == 0]] = self._reasons.setdefault(reason, len(self._reasons))

    def include(self, rows: Array, part: "Faults") -> None:
        """Adds the faults found in a part of the batch, made of the given rows."""
        for reason, code in list(part._reasons.items())[1:]:
            self.add(rows[part._codes == code], reason)

    def __bool__(self) -> bool:
        return len(self._reasons) > 1

    def mask(self) -> Array:
        faulty: Array = self._codes != 0
        return faulty

    def by_reason(self, rows: Array) -> dict[str, Array]:
        codes = self._codes[rows]
        return {reason: rows[codes == code] for reason, code in self._reasons.items()}

    def reasons(self, rows: Array) -> pl.Series:
        return pl.Series("reason", list(self._reasons)).gather(self._codes[rows])


@dataclass(frozen=True, slots=True)
class Batch:
    columns: dict[Role, Column]
    faults: Faults
    first_line: int
    """Counted from 1. Every line of a text file is a row, blank or not."""
    records: Callable[[Array], pl.Series]
    """The text of the given rows."""
    blank: Callable[[Array], Array] | None = None
    """Which of the given rows hold no record."""


@dataclass(frozen=True, slots=True)
class Unparsed:
    """A block of text. It needs nothing from the other blocks, and can be pickled."""

    parse: Callable[[], Batch]
    has_own_threads: bool = False
    """Whether the library that parses it uses every core by itself."""


def series(column: Column) -> pl.Series:
    if isinstance(column, pl.Series):
        return column
    if column.type == pa.uuid():
        return pl.Series([None if value is None else str(value) for value in column.to_pylist()], dtype=pl.String)
    if pa.types.is_decimal256(column.type):  # which Polars lacks
        column = column.cast(pa.decimal128(38, 9))
    return as_series(column)
