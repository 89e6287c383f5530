"""Typed columns: Arrow files, and tables in memory."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ...state.errors import FirstlightError
from ...state.native.arrays import Array
from . import limits
from .batch import LOOSE_TYPES, Batch, Column, Faults, Mapping, Role, Source, series
from .ids import as_text, column_of
from .mapping import Wanted
from .shares import Span

BATCH_ROWS = 2**18
ARROW_MESSAGE = b"\xff\xff\xff\xff"

_AS_BYTES = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}
_FRAME_MAGICS = (0xFD2FB528, 0x184D2204)  # zstd and LZ4


def open_arrow(path: str, head: bytes, span: Span, stack: ExitStack) -> Source:
    """Arrow's file or stream form. A record batch is unpacked at once, so its size is checked first."""
    content = stack.enter_context(pa.memory_map(path)).read_buffer()[max(head.find(ARROW_MESSAGE), 0) :]
    for message in pa.ipc.MessageReader.open_stream(content):
        words = np.frombuffer(message.body or b"", np.int64, (message.body.size if message.body else 0) // 8)
        # Each compressed buffer starts with its full size.
        if len(words) > 1 and (words[0] == -1 or words[1] & 0xFFFFFFFF in _FRAME_MAGICS):
            sizes = words[:-1][np.isin(words[1:].view(np.uint32)[::2], _FRAME_MAGICS)]
            limits.refuse_expansion(int(sizes[(sizes > 0) & (sizes < 2**44)].sum()), words.nbytes)
    file = stack.enter_context(pa.OSFile(path))
    if head.startswith(ARROW_MESSAGE):
        parts = reader = pa.ipc.open_stream(file)
        rows = sum(map(len, pa.ipc.open_stream(content)))
    else:
        reader = pa.ipc.open_file(file)
        count, rows = reader.num_record_batches, reader.count_rows()
        parts = (reader.get_batch(number) for number in range(count) if span.holds(number, count))
    return Source([column_names(reader.schema)], partial(batches_of, parts), rows)


def is_pandas(table: Any) -> bool:
    return hasattr(table, "iloc") and hasattr(table, "columns")


def read_table(table: Any, wanted: Wanted) -> tuple[Mapping, Iterator[Batch]]:
    """From pandas, Polars, Arrow, or anything else that gives an Arrow stream."""
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if isinstance(table, pl.DataFrame):
        table = table.select(pl.exclude(pl.Object)).to_arrow(compat_level=pl.CompatLevel.newest())
    elif is_pandas(table):
        if any(name is not None and name not in table.columns for name in table.index.names):
            table = table.reset_index(allow_duplicates=True)
        mapping = wanted.find_in(list(map(str, table.columns)))
        return mapping, _pandas_batches(table, mapping)
    if not hasattr(table, "__arrow_c_stream__"):
        raise FirstlightError(f"a log is a path, a list of paths or a table, not {type(table).__name__}")
    reader = pa.RecordBatchReader.from_stream(table)
    mapping = wanted.find_in(column_names(reader.schema))
    return mapping, batches_of(reader, mapping)


def column_names(schema: pa.Schema) -> list[str]:
    """The fields of a struct go by their paths."""
    return list(_flat(pa.Table.from_batches([], schema)).column_names)


def leaves(table: pa.Table) -> dict[str, pa.Array]:
    """Of a table in one piece."""
    table = _flat(table)
    return {name: column.chunk(0) for name, column in zip(table.column_names, table.columns, strict=True)}


def _flat(table: pa.Table, depth: int = limits.FIELD_DEPTH) -> pa.Table:
    is_nested = depth > 1 and any(map(pa.types.is_struct, table.schema.types))
    return _flat(table.flatten(), depth - 1) if is_nested else table


def batches_of(parts: Iterable[pa.RecordBatch], mapping: Mapping) -> Iterator[Batch]:
    row = 1
    for whole in parts:
        whole.validate()
        for start in range(0, whole.num_rows, BATCH_ROWS):
            found = leaves(part := pa.Table.from_batches([whole.slice(start, BATCH_ROWS)]))
            columns = {role: _validated(found[name]) for role, name in mapping.items() if name in found}
            yield _batch(columns, Faults(part.num_rows), mapping, row)
            row += part.num_rows


def _pandas_batches(frame: Any, mapping: Mapping) -> Iterator[Batch]:
    """Column by column, since one of Python objects may mix types, which Arrow refuses."""
    places = {str(name): place for place, name in enumerate(frame.columns)}
    for start in range(0, len(frame), BATCH_ROWS):
        part = frame.iloc[start : start + BATCH_ROWS]
        faults, columns = Faults(len(part)), {}
        for role, column in ((role, part.iloc[:, places[name]]) for role, name in mapping.items() if name in places):
            if getattr(column.dtype, "categories", column).dtype == object:
                columns[role] = column_of(column.astype(object).where(column.notna(), None).tolist(), role, faults)
            else:
                columns[role] = pa.chunked_array(pa.array(column)).combine_chunks()
        yield _batch(columns, faults, mapping, start + 1)


def _validated(column: pa.Array) -> pa.Array:
    """Arrow trusts a file's offsets, and damaged ones would crash the process."""
    is_text = column.type in _AS_BYTES and not column.offset
    # ASCII is UTF-8 wherever it is cut, and Arrow would check that value by value.
    is_ascii = is_text and np.frombuffer(column.buffers()[2] or b"", np.uint8).max(initial=0) < 128
    (column.view(_AS_BYTES[column.type]) if is_ascii else column).validate(full=True)
    return column


def _batch(columns: dict[Role, Column], faults: Faults, mapping: Mapping, first_row: int) -> Batch:
    def records(rows: Array) -> pl.Series:
        roles = [role for role in columns if role not in LOOSE_TYPES]
        shown = {mapping[role]: _shown(series(columns[role])[rows], role) for role in roles}
        return pl.DataFrame(shown).to_struct().struct.json_encode()

    return Batch(columns, faults, first_row, records)


def _shown(column: pl.Series, role: Role) -> pl.Series:
    if column.dtype.is_temporal() or column.dtype.is_numeric():
        return column.to_physical() if column.dtype.is_temporal() else column
    return as_text(column, role, Faults(len(column))).str.head(limits.SHOWN_CHARACTERS)
