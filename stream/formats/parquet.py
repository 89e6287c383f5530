"""Reads the columns of a Parquet file in batches of bounded size."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from . import limits
from .sizes import refuse_expansion

_LEAST_ROWS = 128


class ParquetReader:
    def __init__(self, source: Any) -> None:
        self._file = parquet.ParquetFile(source)
        self.schema, self.rows = self._file.schema_arrow, self._file.metadata.num_rows
        self._open = partial(
            parquet.ParquetFile,
            source,
            metadata=self._file.metadata,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",
        )

    def batches(self, paths: list[str], most_rows: int) -> Iterator[pa.RecordBatch]:
        plans = (self._plan(group, paths, most_rows) for group in range(self._file.num_row_groups))
        for (rows, encoded), alike in groupby(enumerate(plans), key=lambda entry: entry[1]):
            groups = [group for group, _ in alike]
            parts = self._open(read_dictionary=encoded).iter_batches(rows, groups, paths, use_threads=False)
            yield from parts if rows == most_rows or encoded else _joined(parts, most_rows)

    def _plan(self, group: int, paths: list[str], rows: int) -> tuple[int, list[str]]:
        """How many rows of a group to read at a time, and which columns to keep as dictionaries."""
        facts, encoded = self._file.metadata.row_group(group), []
        for place in range(facts.num_columns):
            column = facts.column(place)
            if column.path_in_schema not in paths or not column.physical_type.endswith("BYTE_ARRAY"):
                continue
            size = column.total_uncompressed_size
            widest = max(size // max(facts.num_rows, 1), self._file.schema.column(place).length)
            if widest > limits.BATCH_BYTES // rows:
                refuse_expansion(size, column.total_compressed_size)
            if any(name.startswith("DELTA") for name in column.encodings):  # which Arrow cannot read as a dictionary
                if not _holds_usual_ids(column):  # each value may repeat all of the one before it
                    widest = max(widest, min(size, limits.BATCH_BYTES // _LEAST_ROWS))
            elif _has_dictionary(column):  # each distinct id is looked up once a batch, and a long one is not copied
                encoded.append(column.path_in_schema)
            rows = min(rows, max(limits.BATCH_BYTES // max(widest, 1), 1))
        return rows, encoded


def _has_dictionary(column: Any) -> bool:
    return column.physical_type == "BYTE_ARRAY" and any("DICTIONARY" in name for name in column.encodings)


def _holds_usual_ids(column: Any) -> bool:
    """By its sizes alone, as reading in small batches takes three times as long."""
    size = column.total_uncompressed_size
    return bool(size < 64 * column.num_values and size < 20 * column.total_compressed_size)


def _joined(parts: Iterator[pa.RecordBatch], most_rows: int) -> Iterator[pa.RecordBatch]:
    """Puts together batches that were read small in case their values were long."""
    waiting, rows, size = [], 0, 0
    for part in parts:
        waiting.append(part)
        rows, size = rows + part.num_rows, size + part.get_total_buffer_size()
        if rows >= most_rows or 2 * size >= limits.BATCH_BYTES:
            yield pa.concat_batches(waiting) if waiting[1:] else part
            waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.concat_batches(waiting)
