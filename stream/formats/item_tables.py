"""Tables with a row for each item, as awards and catalogues are, from files, tables or Kafka values."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from ...state.errors import FirstlightError
from ...state.links.events import LATEST_NS
from ...state.native.arrays import Array
from . import limits
from .batch import Batch, Column, Faults, Role, series
from .dispatch import read_file
from .files import find_files, naming, shown_name
from .ids import as_text, column_of, read_ids
from .mapping import MissingColumnError, Wanted
from .objects import decode_object, field_names, locate
from .rejects import describe_reject, rejects_of
from .settings import ReadSettings
from .shares import Span
from .tables import read_table
from .times import Convention, TimeReader


def item_table_blocks(source: Any, wanted: Wanted, settings: ReadSettings, needs: str) -> Iterator[pl.DataFrame]:
    """A column for each wanted role: text, or nanoseconds for `time`. An unreadable record is an error.

    `needs` is the message for a source that has no item.
    """

    def frames(name: str, batches: Iterator[Batch]) -> Iterator[pl.DataFrame]:
        for batch in batches:
            yield _usable_rows(batch.columns, batch.faults, wanted, settings)
            if (rejects := rejects_of(name, batch, np.flatnonzero(batch.faults.mask()))[0]) is not None:
                raise FirstlightError(describe_reject(rejects.row(0, named=True)))

    try:
        if isinstance(source, str | os.PathLike):
            for file in find_files([source]):
                with naming(shown_name(file)):
                    parts = read_file(Span(file), wanted, ReadSettings(encoding=settings.encoding))
                    yield from frames(file, (batch for _, batch in parts))
        else:
            with naming("the table"):
                yield from frames("table", read_table(source, wanted)[1])
    except MissingColumnError:
        raise FirstlightError(needs) from None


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
    columns: dict[Role, Column] = {role: column_of(each, role, faults) for role, each in fields.items()}
    table = _usable_rows(columns, faults, wanted, settings)
    return table, np.flatnonzero(~faults.mask()), faults.listed(np.flatnonzero(faults.mask()))


def _usable_rows(columns: dict[Role, Column], faults: Faults, wanted: Wanted, settings: ReadSettings) -> pl.DataFrame:
    found = {"item": read_ids(columns["item"], "item", faults).to_series()}
    for role in list(wanted.given)[1:]:
        column = series(columns[role]) if role in columns else found["item"].clear(faults.size)
        column = column if role == "time" else as_text(column, role, Faults(faults.size))
        column = column.str.strip_chars().replace("", None) if column.dtype == pl.String else column
        found[role] = _times(column, faults, settings) if role == "time" else column
    return pl.DataFrame(found).filter(~faults.mask())


def _times(column: pl.Series, faults: Faults, settings: ReadSettings) -> pl.Series:
    """The table seldom comes from where the log does, so the log's unit or format applies only if it is needed."""
    plain, as_log = (TimeReader(each, Convention(steps=False), any_date=True) for each in (ReadSettings(), settings))
    dated, times_ns = np.flatnonzero(column.is_not_null().to_numpy()), pl.Series(dtype=pl.Int64).clear(len(column))
    if len(dated):  # most catalogues have no dates, and every form would be tried on each null
        given, own = column.drop_nulls(), Faults(len(dated))
        times_ns.scatter(dated, plain.read_or_else(given, [(as_log, given)], LATEST_NS // 2, own))
        faults.include(dated, own)
    return times_ns
