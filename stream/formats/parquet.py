"""Reads the columns of a Parquet file in batches of bounded size, though a few stored bytes may stand for gigabytes."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from . import limits, tables
from .batch import Mapping, Source
from .shares import Span

_LEAST_ROWS = 128


def open_parquet(source: Any, span: Span) -> Source:
    file = parquet.ParquetFile(source)

    def parts(mapping: Mapping) -> Iterator[pa.RecordBatch]:
        paths = [name for name in names if name in mapping.values()]
        groups = (entry for entry in enumerate(_run_starts(file)) if span.holds(entry[1], file.metadata.num_rows))
        for (_, rows, encoded), alike in groupby(groups, key=lambda entry: (entry[1], *_plan(file, entry[0], paths))):
            reader = parquet.ParquetFile(
                source,
                metadata=file.metadata,
                read_dictionary=encoded,
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",
            )
            read = reader.iter_batches(rows, [group for group, _ in alike], paths, use_threads=False)
            yield from read if rows == tables.BATCH_ROWS or encoded else _joined(read)

    names = tables.column_names(file.schema_arrow)
    return Source([names], lambda mapping: tables.batches_of(parts(mapping), mapping), file.metadata.num_rows)


def _run_starts(file: Any) -> Iterator[int]:
    """For each row group, the first row of its run. Runs are read apart, and are the same however a file is shared."""
    start = row = 0
    for group in range(file.num_row_groups):
        start = row if row - start >= tables.BATCH_ROWS else start
        yield start
        row += file.metadata.row_group(group).num_rows


def _plan(file: Any, group: int, paths: list[str]) -> tuple[int, list[str]]:
    """How many rows of a group to read at a time, and which columns to keep as dictionaries."""
    facts, rows, encoded = file.metadata.row_group(group), tables.BATCH_ROWS, []
    for place, column in enumerate(map(facts.column, range(facts.num_columns))):
        if column.path_in_schema not in paths or not column.physical_type.endswith("BYTE_ARRAY"):
            continue
        size, encodings = column.total_uncompressed_size, " ".join(column.encodings)
        widest = max(size // max(facts.num_rows, 1), file.schema.column(place).length)
        if widest > limits.BATCH_BYTES // rows:
            limits.refuse_expansion(size, column.total_compressed_size)
        if "DELTA" in encodings:  # which Arrow cannot read as a dictionary
            # Each value may repeat all of the one before it. Small batches are slow, so usual sizes are trusted.
            if size >= min(64 * column.num_values, 20 * column.total_compressed_size):
                widest = max(widest, min(size, limits.BATCH_BYTES // _LEAST_ROWS))
        elif "DICTIONARY" in encodings and column.physical_type == "BYTE_ARRAY":
            encoded.append(column.path_in_schema)  # so each id is looked up once a batch, and a long one is not copied
        rows = min(rows, max(limits.BATCH_BYTES // max(widest, 1), 1))
    return rows, encoded


def _joined(parts: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Puts together batches that were read small in case their values were long."""
    waiting, rows, size = [], 0, 0
    for part in parts:
        waiting.append(part)
        rows, size = rows + part.num_rows, size + part.get_total_buffer_size()
        if rows >= tables.BATCH_ROWS or 2 * size >= limits.BATCH_BYTES:
            yield pa.concat_batches(waiting) if waiting[1:] else part
            waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.concat_batches(waiting)
