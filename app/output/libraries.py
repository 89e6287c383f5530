"""Gives tables back as the caller had them: in their library, and with ids of their types."""

import os
from collections.abc import Mapping
from typing import Any
from uuid import UUID

import polars as pl
import pyarrow as pa

from ..state.errors import FirstlightError
from ..stream.formats.batch import series
from ..stream.formats.files import find_files
from ..stream.formats.mapping import Wanted
from ..stream.formats.settings import ReadSettings
from ..stream.formats.tables import is_pandas, read_table

IdTypes = Mapping[str, pl.DataType]
"""By `user` and `item`. Empty for a source that has no types, such as CSV."""

_UUID = pl.Object()  # which Polars holds as text, and pandas as Python objects
_SAMPLE_ROWS = 1000


def id_types_of(source: Any, settings: ReadSettings) -> IdTypes:
    """Reads no more than a table's first rows, and consumes nothing."""
    try:
        if (sample := _sample_of(source)) is None:
            return {}
        mapping, batches = read_table(sample, Wanted({"user": settings.user, "item": settings.item}))
        return {
            role: _UUID if _holds_uuids(sample, mapping[role]) else series(column).dtype
            for batch in batches
            for role, column in batch.columns.items()
        }
    except (FirstlightError, OSError, pa.ArrowException):  # which reading the log reports
        return {}


def with_id_types(table: pl.DataFrame, types: IdTypes) -> pl.DataFrame:
    """Ids that came as numbers are numbers again. Those that had no type are integers if all spell one."""
    for role in {"user", "item"}.intersection(table.columns):
        ids = table[role]
        if role not in types:
            table = table.with_columns(integers_if_plain(ids))
        elif types[role].is_numeric() and (typed := ids.cast(types[role], strict=False)).count() == ids.count():
            table = table.with_columns(typed)
    return table


def integers_if_plain(text: pl.Series) -> pl.Series:
    """Only if that changes no value's spelling."""
    integers = text.cast(pl.Int64, strict=False)
    return integers if integers.cast(pl.String).equals(text) else text


def as_pandas(table: pl.DataFrame, types: IdTypes) -> Any:
    """Integers and booleans with nulls take pandas' nullable types, as floats would round large ids."""
    try:
        frame = table.to_pandas()
    except ModuleNotFoundError:
        raise FirstlightError("pandas is not installed") from None
    for column in table:
        if column.null_count() and (column.dtype.is_integer() or column.dtype == pl.Boolean):
            frame[column.name] = column.to_pandas(use_pyarrow_extension_array=True).convert_dtypes()
        elif types.get(column.name) == _UUID:
            frame[column.name] = frame[column.name].map(UUID, na_action="ignore")
    return frame


def in_library_of(source: Any, table: pl.DataFrame, types: IdTypes) -> Any:
    """Polars, unless the source is a pandas or an Arrow table."""
    if is_pandas(source):
        return as_pandas(table, types)
    return table.to_arrow() if isinstance(source, pa.Table) else table


def _holds_uuids(sample: Any, name: str) -> bool:
    if isinstance(sample, pa.Table):
        return name in sample.column_names and sample[name].type == pa.uuid()
    return is_pandas(sample) and name in sample.columns and set(map(type, sample[name].dropna())) == {UUID}


def _sample_of(source: Any) -> Any:
    if is_pandas(source) or isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.head(_SAMPLE_ROWS)
    schema = getattr(source, "schema", None)
    paths = source if isinstance(source, list | tuple) else [source]
    if paths and isinstance(paths[0], str | os.PathLike) and (file := find_files(paths[:1])[0]).endswith(".parquet"):
        from pyarrow import parquet  # slow to import

        schema = parquet.read_schema(file)
    if not isinstance(schema, pa.Schema):
        return None
    return pa.table([pa.nulls(1, field.type) for field in schema], names=schema.names)
