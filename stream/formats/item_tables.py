"""Tables with a row for each item, as awards and catalogues are, from files, tables or Kafka values."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from ...state.errors import FirstlightError
from ...state.links.events import LATEST_NS
from ...state.native.arrays import Array
from .batch import Batch, Column, Faults, Role, series
from .dispatch import Part, naming, read_file, shown_name
from .files import find_files
from .ids import as_text, read_ids
from .mapping import Wanted
from .objects import FieldReader, find_fields, sample_objects, within_limits
from .rejects import describe_reject, rejects_of
from .settings import ReadSettings
from .tables import read_table
from .times import TimeReader


def read_item_table(source: Any, wanted: Wanted, settings: ReadSettings) -> pl.DataFrame:
    """A column for each wanted role: text, or nanoseconds for `time`. An unreadable record is an error."""
    settings = ReadSettings(time_unit=settings.time_unit, time_format=settings.time_format, encoding=settings.encoding)

    def frames(name: str, batches: Iterator[Batch]) -> Iterator[pl.DataFrame]:
        for batch in batches:
            yield _usable_rows(batch.columns, batch.faults, wanted, settings)
            if (rejects := rejects_of(name, batch, np.flatnonzero(batch.faults.mask()))[0]) is not None:
                raise FirstlightError(describe_reject(rejects.row(0, named=True)))

    parts = [_no_rows(wanted)]
    if isinstance(source, str | os.PathLike):
        for file in find_files([source]):
            with naming(shown_name(file)):
                parts += frames(file, map(Part.parse, read_file(file, wanted, settings)))
    else:
        with naming("the table"):
            parts += frames("table", read_table(source, wanted)[1])
    return pl.concat(parts)


def decode_item_values(
    values: list[Any], faults: Faults, wanted: Wanted, settings: ReadSettings
) -> tuple[pl.DataFrame, Array, list[tuple[int, str]]]:
    """The table, the index of the value behind each row, and that of each unusable value with the reason.

    Each value has a mapping of its own, since it may have any of the fields.
    """
    rows_by_mapping: dict[tuple[tuple[Role, str], ...], list[int]] = defaultdict(list)
    for row, value in enumerate(within_limits(values, faults)):
        try:
            rows_by_mapping[tuple(find_fields(sample_objects([value]), wanted).items())].append(row)
        except FirstlightError:
            faults.add([row], "not a JSON object with one item and at most one date")
    parts = [_no_rows(wanted).with_columns(row=pl.Series(dtype=pl.Int64))]
    for fields, rows in rows_by_mapping.items():
        own = Faults(len(rows))
        part = _usable_rows(
            FieldReader(dict(fields)).columns([values[row] for row in rows], own), own, wanted, settings
        )
        parts.append(part.with_columns(row=np.array(rows)[~own.mask()]))
        faults.include(np.array(rows), own)
    table, rejected = pl.concat(parts).sort("row"), np.flatnonzero(faults.mask())
    rejects = list(zip(rejected.tolist(), faults.reasons(rejected), strict=True))
    return table.drop("row"), table["row"].to_numpy(), rejects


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
