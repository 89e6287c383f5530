"""Many JSON records as columns, with no Python object per value.

Arrow's Rust reader works without the GIL, but only if each field keeps one type and every record is valid.
Records that it refuses are decoded one by one instead, which also finds the ones at fault.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from arro3.io import read_json

from .batch import Column, Faults, Role
from .lines import Block
from .mapping import Mapping
from .numbers import as_integers
from .objects import FieldReader
from .tables import leaves


class ColumnReader:
    """Expects the types that the fields have in `sample`. May be used by several threads at once."""

    def __init__(self, mapping: Mapping, sample: Sequence[dict[str, Any]]) -> None:
        self._mapping = mapping
        self._fields = FieldReader(mapping)
        self._types: dict[Role, pa.DataType] = {}
        tree: dict[str, Any] = {}
        numeric_ids = []
        for role, path in mapping.items():
            found = [_find(record, path) for record in sample]
            self._types[role] = kind = _type_of([value for _, value in found])
            *outer, last = next((keys for keys, _ in found if keys), [path])
            branch = tree
            for key in outer:
                branch = branch.setdefault(key, {})
            branch[last] = kind
            if role not in ("time", "rating") and kind != pa.large_string():
                numeric_ids.append(pl.escape_regex(last))
        self._schema = pa.schema(_arrow_fields(tree))
        self._id_as_text = rf'"(?:{"|".join(numeric_ids)})"\s*:\s*"' if numeric_ids else None

    def columns(self, block: Block, faults: Faults) -> dict[Role, Column] | None:
        """One row a line, or None if the block must be decoded record by record."""
        # Lines that plainly are not objects are set aside, so that they do not hold up the rest.
        text, ends = np.frombuffer(block.data, np.uint8), np.maximum(block.starts[1:] - 2, 0)
        ends -= text[ends] == ord("\r")
        odd = np.flatnonzero((text[block.starts[:-1]] != ord("{")) | (text[ends] != ord("}")) | faults.mask())
        odd_faults = Faults(len(odd))
        if len(odd):
            self._fields.columns(block.lines(odd), odd_faults)
        if odd_faults.mask().all() and (columns := self._read(block.replacing(odd, b"{}\n"), faults.size)):
            faults.include(odd, odd_faults)
            return columns
        return None

    def _read(self, data: bytes, rows: int) -> dict[Role, Column] | None:
        try:
            table = pa.RecordBatchReader.from_stream(read_json(data, self._schema, batch_size=2048)).read_all()
        except pa.ArrowException:
            return None
        # Among numbers, Arrow would read the text "007" as 7.
        if table.num_rows != rows or (self._id_as_text and _contains(data, self._id_as_text)):
            return None
        found = dict(leaves(table.schema.names, [column.combine_chunks() for column in table.columns]))
        columns: dict[Role, Column] = {}
        for role, path in self._mapping.items():
            must_be_whole = role != "rating" and self._types[role] == pa.float64()
            if (column := as_integers(pl.Series(found[path])) if must_be_whole else found[path]) is None:
                return None
            columns[role] = column
        return columns


def _contains(data: bytes, pattern: str) -> bool:
    return pl.Series([data.decode(errors="replace")]).str.contains(pattern).any()


def _find(record: Any, path: str) -> tuple[list[str], Any]:
    """The keys that lead to a field, and its value."""
    if isinstance(record, dict):
        if path in record:
            return [path], record[path]
        key, _, rest = path.partition(".")
        keys, value = _find(record.get(key), rest)
        if keys:
            return [key, *keys], value
    return [], None


def _type_of(values: list[Any]) -> pa.DataType:
    """Never an integer type, into which Arrow would cut off a fraction without a word."""
    numbers = [value for value in values if type(value) in (int, float)]
    if len(numbers) <= sum(type(value) is str for value in values):
        return pa.large_string()
    return (
        pa.float64() if all(type(number) is int and abs(number) < 2**53 for number in numbers) else pa.decimal128(38, 9)
    )


def _arrow_fields(tree: dict[str, Any]) -> list[tuple[str, pa.DataType]]:
    return [(key, pa.struct(_arrow_fields(kind)) if isinstance(kind, dict) else kind) for key, kind in tree.items()]
