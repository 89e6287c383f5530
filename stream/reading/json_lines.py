"""JSON Lines: one object a line.

Arrow's Rust reader makes columns of a block with no Python objects, on other threads, but only if each field keeps
one type and every line is whole. A block that it refuses is decoded record by record, like Kafka values.
"""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from arro3.io import read_json

from . import limits
from .batch import Batch, Column, Faults, Role
from .lines import Block
from .mapping import Mapping
from .nesting import SHORTEST_TOO_DEEP, is_too_deep
from .numbers import as_integers
from .objects import FieldReader
from .tables import leaves

_THREADS = min(4, os.cpu_count() or 1)
_EXACT = pa.decimal128(38, 9)


def read_json_lines(blocks: Iterator[Block], mapping: Mapping, sample: Sequence[dict[str, Any]]) -> Iterator[Batch]:
    reader = _BlockReader(mapping, sample)
    line = 1
    with ThreadPoolExecutor(_THREADS) as pool:
        ahead: deque[Future[Batch]] = deque()
        while True:
            while len(ahead) <= _THREADS and (block := next(blocks, None)):
                ahead.append(pool.submit(reader.read, block))
            if not ahead:
                return
            batch = ahead.popleft().result()
            yield replace(batch, first_line=line)
            line += batch.faults.size


class _BlockReader:
    def __init__(self, mapping: Mapping, sample: Sequence[dict[str, Any]]) -> None:
        self._mapping = mapping
        self._fields = FieldReader(mapping)
        self._types = {path: _type_of([_find(record, path)[1] for record in sample]) for path in mapping.values()}
        tree: dict[str, Any] = {}
        for path, kind in self._types.items():
            *outer, last = next((keys for record in sample if (keys := _find(record, path)[0])), [path])
            branch = tree
            for key in outer:
                branch = branch.setdefault(key, {})
            branch[last] = kind
        self._schema = pa.schema(_arrow_fields(tree))
        # Arrow would read the text "007" as the number 7.
        numeric = [name for role, name in mapping.items() if role not in ("time", "rating")]
        keys = [re.escape(name.rpartition(".")[2]) for name in numeric if self._types[name] != pa.large_string()]
        self._id_as_text = re.compile(rf'(?:{"|".join(keys)})"\s*:\s*"'.encode()) if keys else None

    def read(self, block: Block) -> Batch:
        faults = Faults(len(block.starts) - 1)
        if block.cut:
            faults.add([faults.size - 1], limits.TOO_LONG)
        long = np.flatnonzero(np.diff(block.starts) > SHORTEST_TOO_DEEP)
        faults.add(long[np.fromiter(map(is_too_deep, block.lines(long)), bool)], limits.TOO_DEEP)
        return Batch(self._as_columns(block, faults) or self._by_record(block, faults), faults, 1, block.records)

    def _by_record(self, block: Block, faults: Faults) -> dict[Role, Column]:
        return self._fields.columns(block.data.split(b"\n")[:-1], faults)

    def _as_columns(self, block: Block, faults: Faults) -> dict[Role, Column] | None:
        # Lines that plainly are not objects are set aside, so that they do not cost their block the quick way.
        text = np.frombuffer(block.data, np.uint8)
        ends = block.starts[1:] - 2
        ends -= (text[ends] == ord("\r")) & (ends >= 0)
        odd = np.flatnonzero((text[block.starts[:-1]] != ord("{")) | (text[ends] != ord("}")) | faults.mask())
        odd_faults = Faults(len(odd))
        self._fields.columns(block.lines(odd), odd_faults)
        if not odd_faults.mask().all():
            return None
        data = block.replacing(odd, b"{}\n")
        if self._id_as_text and self._id_as_text.search(data):
            return None
        try:
            table = pa.RecordBatchReader.from_stream(read_json(data, self._schema, batch_size=2048)).read_all()
        except pa.ArrowException:
            return None
        if table.num_rows != faults.size:
            return None
        found = dict(leaves(table.schema.names, [column.combine_chunks() for column in table.columns]))
        columns: dict[Role, Column] = {role: found[path] for role, path in self._mapping.items()}
        for role, column in columns.items():
            if role != "rating" and column.type == pa.float64():
                if (whole := as_integers(pl.Series(column))) is None:
                    return None
                columns[role] = whole
        faults.include(odd, odd_faults)
        return columns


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
    return pa.float64() if all(type(number) is int and abs(number) < 2**53 for number in numbers) else _EXACT


def _arrow_fields(tree: dict[str, Any]) -> list[tuple[str, pa.DataType]]:
    return [(key, pa.struct(_arrow_fields(kind)) if isinstance(kind, dict) else kind) for key, kind in tree.items()]
