"""The caller's table of rows: its ids and times as the engine spells them, and the same table with features."""

import time
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ..state.errors import FirstlightError
from ..state.ids.interner import MISSING, Interner
from ..state.ids.texts import Texts
from ..state.native.arrays import Array
from ..stream.formats.batch import Batch, Faults, Mapping, Role, series
from ..stream.formats.ids import read_ids
from ..stream.formats.mapping import Wanted
from ..stream.formats.settings import ReadSettings
from ..stream.formats.tables import is_pandas, read_table
from ..stream.formats.times import TimeReader

_ID_ROLES: tuple[Role, ...] = ("user", "item")


def key_columns(table: Any, settings: ReadSettings) -> Mapping:
    """Those of the user, the item and the time, by the names that the log's are given or else by their usual names."""
    given: dict[Role, str | None] = {"user": settings.user, "item": settings.item, "time": settings.time}
    named = read_table(table, Wanted(given, optional=given))[0] if any(given.values()) else {}
    return read_table(table, Wanted({role: named.get(role) for role in given}, optional=given))[0]


class Frame:
    def __init__(self, table: Any, settings: ReadSettings) -> None:
        self._table = _in_memory(table)
        mapping = key_columns(self._table, settings)
        self._ids: dict[Role, list[Texts]] = {role: [] for role in _ID_ROLES if role in mapping}
        if not self._ids:
            raise FirstlightError("the frame needs a column of users, of items or both; name them user and item")
        reader, times = TimeReader(settings, any_date=True), [np.empty(0, np.int64)]
        for batch in read_table(self._table, Wanted(dict(mapping)))[1]:
            for role, parts in self._ids.items():
                parts.append(read_ids(batch.columns[role], role, batch.faults))
            _refuse(batch, batch.faults, allowed=("no user", "no item"))
            if "time" in mapping:
                faults = Faults(batch.faults.size)
                times.append(reader.read(series(batch.columns["time"]), time.time_ns(), faults))
                _refuse(batch, faults)
        self.time_ns = np.concatenate(times) if "time" in mapping else None

    def __len__(self) -> int:
        return len(self._table)

    @property
    def roles(self) -> Collection[Role]:
        return self._ids.keys()

    def numbers(self, role: Role, names: Interner) -> Array:
        """`MISSING` for an id that is unknown or null, and throughout if the frame lacks the column."""
        parts = self._ids.get(role)
        return np.concatenate([*map(names.find, parts)]) if parts else np.full(len(self), MISSING, np.uint32)

    def first_id(self, role: Role) -> str:
        return self._ids[role][0].take(np.array([0])).to_list()[0]

    def with_columns(self, columns: pl.DataFrame) -> Any:
        """A new table of the caller's library."""
        table = self._table
        names = table.column_names if isinstance(table, pa.Table) else table.columns
        if taken := [name for name in columns.columns if name in names]:
            raise FirstlightError(f"the frame already has a column {taken[0]!r}; drop or rename it")
        if is_pandas(table):
            import pandas as pd

            joined = pd.concat([table, columns.to_pandas().set_axis(table.index)], axis=1)  # `assign` is slow by column
            joined.attrs, joined.columns.name = table.attrs, table.columns.name
            return joined
        if isinstance(table, pl.DataFrame):
            return table.hstack(columns)
        for name, column in zip(columns.columns, columns.to_arrow().columns, strict=True):
            table = table.append_column(name, column)
        return table


def _in_memory(table: Any) -> Any:
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if is_pandas(table) or isinstance(table, pl.DataFrame):
        return table
    if not hasattr(table, "__arrow_c_stream__") or hasattr(table, "dtype"):
        raise FirstlightError(f"the frame must be a pandas, Polars or Arrow table, not {type(table).__name__}")
    return pa.table(table)


def _refuse(batch: Batch, faults: Faults, allowed: Collection[str] = ()) -> None:
    for reason, rows in faults.by_reason(np.flatnonzero(faults.mask())).items():
        if len(rows) and reason not in allowed:
            raise FirstlightError(f"row {batch.first_line + rows[0]:,} of the frame, counting from 1: {reason}")
