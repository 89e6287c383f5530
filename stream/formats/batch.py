"""What every format's reader hands on: the mapped columns of some records, still as they were written."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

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
FIELD = "field "
"""Starts the role of a field that is read for a query."""
FORMER = "former "
"""Starts the role of a field that a topic's older values have in place of a mapped one."""
Mapping: TypeAlias = dict[Role, str]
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

    def clear(self, rows: Array) -> None:
        self._codes[rows] = 0

    def take(self, rows: Array) -> "Faults":
        taken = Faults(len(rows))
        taken._reasons, taken._codes = dict(self._reasons), self._codes[rows]
        return taken

    def __bool__(self) -> bool:
        return len(self._reasons) > 1

    def mask(self) -> Array:
        faulty: Array = self._codes != 0
        return faulty

    def by_reason(self, rows: Array | None = None) -> dict[str, Array]:
        rows = np.flatnonzero(self.mask()) if rows is None else rows
        codes = self._codes[rows]
        return {reason: rows[codes == code] for reason, code in self._reasons.items()}

    def reasons(self, rows: Array) -> pl.Series:
        return pl.Series("reason", list(self._reasons)).gather(self._codes[rows])

    def listed(self, rows: Array) -> list[tuple[int, str]]:
        return list(zip(rows.tolist(), self.reasons(rows), strict=True)) if len(rows) else []


@dataclass(frozen=True, slots=True)
class Batch:
    columns: dict[Role, Column]
    faults: Faults
    first_line: int
    """Counted from 1. Blank lines of a text file are rows too."""
    records: Callable[[Array], pl.Series]
    """The text of the given rows."""
    is_text: bool = False
    """Whether it is from a format with lines."""
    lines: Array | None = None
    """How far each row's line is from the first, unless each line is one row."""
    filtered: int = 0
    """Records that a query has left out."""

    def lines_of(self, rows: Array) -> Array:
        return self.first_line + (rows if self.lines is None else self.lines[rows])

    def filled(self, rows: Array) -> Array:
        """Those of the rows that hold more than white space, separators and quotes."""
        return (
            rows[self.records(rows).str.contains(r'[^\s\x1a,;|:"]').to_numpy()] if self.is_text and len(rows) else rows
        )

    def take(self, rows: Array, columns: dict[Role, Column], filtered: int) -> "Batch":
        """The given rows, with other columns."""
        faults, lines = self.faults.take(rows), self.lines_of(rows)
        return Batch(columns, faults, 0, lambda some: self.records(rows[some]), self.is_text, lines, filtered)


Unparsed: TypeAlias = Callable[[], Batch]
"""A block of text, to be parsed on any thread."""


class Source(NamedTuple):
    """An open file."""

    names: Sequence[Sequence[str]]
    """Of its columns. JSON has several lists, each longer than the last."""
    read: Callable[[Mapping], Iterator[Batch | Unparsed]]
    """A role whose column it lacks is left out, or null."""
    rows: int = 0


def series(column: Column) -> pl.Series:
    if isinstance(column, pl.Series):
        return column
    if pa.types.is_dictionary(column.type):  # this way, rows share the bytes of their entry
        return series(column.dictionary).gather(as_series(column.indices))
    if column.type == pa.uuid():
        return pl.Series([None if value is None else str(value) for value in column.to_pylist()], dtype=pl.String)
    if pa.types.is_timestamp(column.type):  # the values are in UTC, and Polars refuses a zone such as +05:30
        column = column.view(pa.timestamp(column.type.unit))
    if pa.types.is_decimal256(column.type):  # which Polars lacks
        column = column.cast(pa.decimal128(38, 9))
    return as_series(column)
