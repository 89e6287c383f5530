"""Typed columns: Parquet and Arrow files, and tables in memory."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ...state.errors import FirstlightError
from ...state.native.arrays import Array
from . import limits
from .batch import LOOSE_TYPES, Batch, Column, Faults, Role, series
from .ids import as_text, column_of
from .mapping import Mapping, Wanted

BATCH_ROWS = 2**18

_AS_BYTES = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}


def read_parquet(source: Any, wanted: Wanted) -> tuple[Mapping, int, Iterator[Batch]]:
    """Also gives the number of rows."""
    from pyarrow import parquet

    file = parquet.ParquetFile(source)
    mapping = _find_columns(file.schema_arrow, wanted)
    repetitive = _repetitive_columns(file.metadata, [mapping[role] for role in ("user", "item") if role in mapping])
    file = parquet.ParquetFile(
        source, metadata=file.metadata, read_dictionary=repetitive, pre_buffer=False, coerce_int96_timestamp_unit="us"
    )
    parts = file.iter_batches(BATCH_ROWS, columns=list(set(mapping.values())), use_threads=False)
    return mapping, file.metadata.num_rows, _batches(parts, mapping)


def read_arrow(reader: Any, wanted: Wanted) -> tuple[Mapping, Iterator[Batch]]:
    """From a reader of Arrow's stream or file format."""
    mapping = _find_columns(reader.schema, wanted)
    if isinstance(reader, pa.ipc.RecordBatchFileReader):
        reader = map(reader.get_batch, range(reader.num_record_batches))
    return mapping, _batches(reader, mapping)


def read_table(table: Any, wanted: Wanted) -> tuple[Mapping, Iterator[Batch]]:
    """From pandas, Polars, Arrow, or anything else that gives an Arrow stream."""
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if isinstance(table, pl.DataFrame):
        table = table.select(pl.exclude(pl.Object)).to_arrow(compat_level=pl.CompatLevel.newest())
    elif hasattr(table, "iloc") and hasattr(table, "columns"):
        return _read_pandas(table, wanted)
    if not hasattr(table, "__arrow_c_stream__"):
        raise FirstlightError(f"a log is a path, a list of paths or a table, not {type(table).__name__}")
    return read_arrow(pa.RecordBatchReader.from_stream(table), wanted)


def _find_columns(schema: pa.Schema, wanted: Wanted) -> Mapping:
    fields = list(_paths(schema))
    names, kinds = [name for name, _ in fields], dict(fields)
    return {
        role: name
        for role, name in wanted.find_in(names).items()
        if role not in LOOSE_TYPES or (names.count(name) == 1 and _may_name_a_type(kinds[name]))
    }


def _may_name_a_type(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (*_AS_BYTES, *_AS_BYTES.values(), pa.string_view()) or pa.types.is_integer(kind)


def _repetitive_columns(metadata: Any, names: list[str]) -> list[str]:
    """Those stored with a small dictionary. Kept that way, each distinct id is looked up once a batch."""
    if not metadata.num_row_groups:
        return []
    group = metadata.row_group(metadata.num_row_groups // 2)
    return [
        column.path_in_schema
        for column in map(group.column, range(group.num_columns))
        if column.path_in_schema in names
        and column.has_dictionary_page
        and 4 * (column.data_page_offset - column.dictionary_page_offset) < min(column.total_compressed_size, 2**19)
    ]


def _read_pandas(frame: Any, wanted: Wanted) -> tuple[Mapping, Iterator[Batch]]:
    """Column by column, since one of Python objects may mix types, which Arrow refuses."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = list(map(str, frame.columns))
    mapping = wanted.find_in(names)

    def batches() -> Iterator[Batch]:
        for start in range(0, len(frame), BATCH_ROWS):
            part = frame.iloc[start : start + BATCH_ROWS]
            faults = Faults(len(part))
            columns: dict[Role, Column] = {}
            for role, name in mapping.items():
                column = part.iloc[:, names.index(name)]
                if role in LOOSE_TYPES and column.dtype.kind not in "Oiu":
                    continue
                if getattr(column.dtype, "categories", column).dtype == object:
                    columns[role] = column_of(column.astype(object).where(column.notna(), None).tolist(), role, faults)
                else:
                    columns[role] = pa.chunked_array(pa.array(column)).combine_chunks()
            yield _batch(columns, faults, mapping, start + 1)

    return mapping, batches()


def _batches(parts: Iterable[pa.RecordBatch], mapping: Mapping) -> Iterator[Batch]:
    row = 1
    for whole in parts:
        whole.validate()
        for start in range(0, whole.num_rows, BATCH_ROWS):
            part = whole.slice(start, BATCH_ROWS)
            found = dict(leaves(part.schema.names, part.columns))
            columns = {role: found[name] for role, name in mapping.items()}
            for column in columns.values():
                _validate(column)
            yield _batch(columns, Faults(part.num_rows), mapping, row)
            row += part.num_rows


def _validate(column: pa.Array) -> None:
    """Arrow trusts a file's offsets, and damaged ones would crash the process."""
    as_bytes = _AS_BYTES.get(column.type)
    if (
        as_bytes is not None
        and not column.offset
        and np.frombuffer(column.buffers()[2] or b"", np.uint8).max(initial=0) < 128
    ):
        column = column.view(as_bytes)  # ASCII is UTF-8 wherever it is cut, and Arrow checks that value by value
    column.validate(full=True)


def _batch(columns: dict[Role, Column], faults: Faults, mapping: Mapping, first_row: int) -> Batch:
    def records(rows: Array) -> pl.Series:
        roles = [role for role in columns if role not in LOOSE_TYPES]
        shown = {mapping[role]: _shown(series(columns[role]).gather(rows), role) for role in roles}
        return pl.DataFrame(shown).to_struct().struct.json_encode()

    return Batch(columns, faults, first_row, records)


def _shown(column: pl.Series, role: Role) -> pl.Series:
    if column.dtype.is_temporal():
        return column.to_physical()
    return column if column.dtype.is_numeric() else as_text(column, role, Faults(len(column)))


def _paths(fields: Iterable[pa.Field], depth: int = limits.FIELD_DEPTH) -> Iterator[tuple[str, pa.DataType]]:
    for field in fields:
        if not pa.types.is_struct(field.type):
            yield field.name, field.type
        elif depth > 1:
            yield from ((f"{field.name}.{path}", kind) for path, kind in _paths(field.type, depth - 1))


def leaves(names: Iterable[str], columns: Iterable[pa.Array]) -> Iterator[tuple[str, pa.Array]]:
    for name, column in zip(names, columns, strict=True):
        if pa.types.is_struct(column.type):
            yield from leaves((f"{name}.{field.name}" for field in column.type), column.flatten())
        else:
            yield name, column
