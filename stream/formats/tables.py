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
from .sizes import spans, value_bytes, with_short_entries

BATCH_ROWS = 2**18

_AS_BYTES = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}


def read_parquet(source: Any, wanted: Wanted) -> tuple[Mapping, int, Iterator[Batch]]:
    """Also gives the number of rows."""
    from .parquet import ParquetReader  # slow to import

    reader = ParquetReader(source)
    mapping = _find_columns(reader.schema, wanted)
    return mapping, reader.rows, _batches(reader.batches(list(set(mapping.values())), BATCH_ROWS), mapping)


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
            for piece in _pieces(columns, part.num_rows):
                yield _batch(piece, Faults(rows := len(next(iter(piece.values())))), mapping, row)
                row += rows


def _pieces(columns: dict[Role, pa.Array], rows: int) -> Iterator[dict[Role, Column]]:
    """The columns, validated, in as many pieces as their size calls for."""
    for column in columns.values():
        _validate(column)
    columns = {role: with_short_entries(column) for role, column in columns.items()}
    sizes = list(map(value_bytes, columns.values()))
    if sum(int(each.max()) for each in sizes) * rows <= limits.BATCH_BYTES:
        yield dict(columns)
        return
    for start, end in spans(sum(sizes, np.zeros(rows, np.int64))):
        yield {role: column.slice(start, end - start) for role, column in columns.items()}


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
    if column.dtype.is_numeric():
        return column
    return as_text(column, role, Faults(len(column))).str.head(limits.SHOWN_CHARACTERS)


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
