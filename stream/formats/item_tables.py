"""Tables with a row for each item, as awards and catalogues are, from files, tables or Kafka values."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from ...state.errors import FirstlightError
from ...state.links.events import LATEST_NS
from ...state.native.arrays import Array
from . import limits
from .batch import Batch, Column, Faults, Role, series
from .dispatch import read_file
from .files import find_files, naming, shown_name
from .ids import as_text, column_of, read_ids
from .mapping import Wanted
from .objects import decode_object, field_names, locate
from .rejects import describe_reject, rejects_of
from .settings import ReadSettings
from .shares import Span
from .tables import read_table
from .times import TimeReader


def item_table_blocks(source: Any, wanted: Wanted, settings: ReadSettings) -> Iterator[pl.DataFrame]:
    """A column for each wanted role: text, or nanoseconds for `time`. An unreadable record is an error."""
    settings = ReadSettings(time_unit=settings.time_unit, time_format=settings.time_format, encoding=settings.encoding)

    def frames(name: str, batches: Iterator[Batch]) -> Iterator[pl.DataFrame]:
        for batch in batches:
            yield _usable_rows(batch.columns, batch.faults, wanted, settings)
            if (rejects := rejects_of(name, batch, np.flatnonzero(batch.faults.mask()))[0]) is not None:
                raise FirstlightError(describe_reject(rejects.row(0, named=True)))

    yield _no_rows(wanted)
    if isinstance(source, str | os.PathLike):
        for file in find_files([source]):
            with naming(shown_name(file)):
                yield from frames(file, (batch for _, batch in read_file(Span(file), wanted, settings)))
    else:
        with naming("the table"):
            yield from frames("table", read_table(source, wanted)[1])


def decode_item_values(
    values: list[bytes], faults: Faults, wanted: Wanted, settings: ReadSettings
) -> tuple[pl.DataFrame, Array, list[tuple[int, str]]]:
    """The table, the index of the value behind each row, and that of each unusable value with the reason.

    Each value has a mapping of its own, since it may have any of the fields.
    """
    fields: dict[Role, list[Any]] = {role: [None] * len(values) for role in wanted.given}
    for row, value in enumerate(values):
        try:
            record = decode_object(value) if len(value) <= limits.RECORD_BYTES else None
            for role, path in wanted.find_in(*field_names([record or {}])).items():
                fields[role][row] = locate(record, path)[1]
        except FirstlightError:
            faults.add([row], "not a JSON object with one item and at most one date")
    table = _usable_rows(
        {role: column_of(each, role, faults) for role, each in fields.items()}, faults, wanted, settings
    )
    return table, np.flatnonzero(~faults.mask()), faults.listed(np.flatnonzero(faults.mask()))


def _no_rows(wanted: Wanted) -> pl.DataFrame:
    return pl.DataFrame(schema={role: pl.Int64 if role == "time" else pl.String for role in wanted.given})


def _usable_rows(columns: dict[Role, Column], faults: Faults, wanted: Wanted, settings: ReadSettings) -> pl.DataFrame:
    found = {"item": read_ids(columns["item"], "item", faults).to_series()}
    for role in columns.keys() - {"item"}:
        column = series(columns[role])
        column = column if role == "time" else as_text(column, role, Faults(faults.size))
        column = column.str.strip_chars().replace("", None) if column.dtype == pl.String else column
        found[role] = _times(column, faults, settings) if role == "time" else column
    table = pl.concat([_no_rows(wanted), pl.DataFrame(found)], how="diagonal")
    return table.filter(~faults.mask()) if faults else table


def _times(column: pl.Series, faults: Faults, settings: ReadSettings) -> pl.Series:
    """The table seldom comes from where the log does, so the log's unit or format applies only if it is needed."""
    dated, time_ns = np.flatnonzero(column.is_not_null().to_numpy()), np.zeros(len(column), np.int64)
    for attempt in dict.fromkeys([replace(settings, time_unit=None, time_format=None), settings]):
        unread = Faults(len(dated))
        try:
            time_ns[dated] = TimeReader(attempt, any_date=True).read(column.drop_nulls(), LATEST_NS // 2, unread)
        except FirstlightError as error:
            unread.add(np.arange(len(dated)), str(error))
        if not unread:
            break
    faults.include(dated, unread)
    return pl.Series(time_ns).set(column.is_null(), None)
