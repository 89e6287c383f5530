"""Many JSON records as columns.

Arrow's Rust reader makes no Python object and works without the GIL, but only if every record is valid and each field
keeps one type. So odd records are set aside and decoded one at a time, which also shows what is wrong with them.
"""

import re
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from arro3.io import read_json

from ...state.native.arrays import Array
from . import limits
from .batch import Batch, Column, Faults, Mapping, Role, series
from .ids import as_text, column_of
from .lines import Block
from .mapping import TYPE_WORDS, type_keys_pattern, with_type_fields
from .numbers import as_integers
from .objects import decode_object, field_names, locate, sample_objects
from .settings import ReadSettings
from .tables import leaves

SMALL_BYTES = 2**12  # of a block, below which a call to Arrow costs more than it saves

# Whole numbers are read as floats: into an integer type, Arrow would cut off a fraction without a word.
_TEXT, _WHOLE, _FRACTIONAL, _RATING = pa.large_string(), pa.float64(), pa.decimal128(38, 9), pa.float32()
_STRING = r'"(?:[^"\\]|\\.)*"'
_SCALAR = rf"(?:{_STRING}|-?[0-9][0-9.eE+-]*|true|false|null)"
_MEMBER = rf"\s*{_STRING}\s*:\s*{_SCALAR}\s*"
# A regular expression cannot pair brackets, so from the first nested value on it checks only the tokens.
_NESTED = rf"\s*{_STRING}\s*:\s*[\[{{](?:{_SCALAR}|[\s\[\]{{}},:])*"
_MAY_BE_OBJECT = rf"^\{{(?:{_MEMBER},)*(?:{_MEMBER}|{_NESTED})\}}\s*$"
# Text that Arrow, expecting numbers, would read as one that is spelled otherwise: "007" as 7.
_RESPELLED = r"(?:0[0-9]|[-+. ]|[0-9]+[.eE ])[-+0-9.eE ]*|[-+]?(?i:nan|inf|infinity)"
_NOT_OBJECTS = {
    r"^\x00\x00": "not JSON; if the value is Avro or Protobuf, give --schema-registry",
    r"^\x03[\x00\x05]": "the value has the header of AWS Glue's schema registry; only Confluent's format is read",
    r"^\s*\{\s*u?'": "not valid JSON: it has single quotes, as Python prints a dictionary",
    rf"^\s*(?:\[|{_SCALAR}\s*$)": "not a JSON object",
    "": "not valid JSON",
}
_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?', re.DOTALL)


class JsonReader:
    """Given `types`, it also reads any field that may hold an event type. Several threads may use it at once."""

    def __init__(self, types: ReadSettings | None) -> None:
        self._types = types
        self._type_fields = [types.event_field] if types and types.event_field else []
        self._layout: _Layout | None = None

    def read(self, block: Block, mapping: Mapping, first_line: int = 1, faults: Faults | None = None) -> Batch:
        faults = Faults(len(block)) if faults is None else faults
        _refuse_oversized(block, faults)
        mapping = self._with_types(block, mapping, self._types) if self._types else mapping
        columns, odd = None, np.arange(0)
        if len(block.data) >= SMALL_BYTES:
            if (layout := self._layout) is None or layout.mapping != mapping:
                sample = sample_objects(block.lines(np.arange(0, len(block), 15 + len(block) // 100)))
                layout = _Layout(mapping, sample)
            columns, odd = layout.read(block, faults)
            self._layout = layout if 4 * len(odd) < len(block) else None
        if columns is None:
            columns = _by_record(block, mapping, faults)
        elif len(odd):
            for role, more in _by_record(block.take(odd), mapping, own := faults.take(odd)).items():
                columns[role] = _scattered(series(columns[role]), odd, series(more), role)
            faults.include(odd, own)
        return Batch(columns, faults, first_line, block.records, is_text=True)

    def _with_types(self, block: Block, mapping: Mapping, settings: ReadSettings) -> Mapping:
        """A type may be on a few records only, such as the removals. A field once seen is read from then on."""
        mapping = with_type_fields(mapping, self._type_fields, settings) if self._type_fields else mapping
        if settings.event_type or settings.event_field:
            return mapping
        if len(block.data) < 2**17 and not any(map(block.data.lower().__contains__, TYPE_WORDS)):
            return mapping  # which is quicker than the search below, on few records
        while block.holds(pattern := type_keys_pattern(*mapping.values())):
            sample = sample_objects(block.take(np.flatnonzero(block.matching(pattern))))
            if (wider := with_type_fields(mapping, field_names(sample)[-1], settings)) == mapping:
                break
            self._type_fields += [name for role, name in wider.items() if role not in mapping]
            mapping = wider
        return mapping


def _by_record(block: Block, mapping: Mapping, faults: Faults) -> dict[Role, Column]:
    lines = block.lines()
    for row in np.flatnonzero(faults.mask()).tolist() if faults else ():
        lines[row] = b""
    records = list(map(decode_object, lines))
    if None in records:
        unread = np.flatnonzero([record is None for record in records])
        for pattern, reason in _NOT_OBJECTS.items():
            faults.add(unread[block.matching(pattern, unread)], reason)

    def values(path: str) -> list[Any]:
        if "." in path:
            return [locate(record, path)[1] for record in records]
        return [record.get(path) if record else None for record in records]

    return {role: column_of(values(path), role, faults) for role, path in mapping.items()}


def _scattered(column: pl.Series, rows: Array, more: pl.Series, role: Role) -> pl.Series:
    if more.count() and more.dtype != column.dtype:
        column, more = (as_text(each, role, Faults(len(each))) for each in (column, more))
    return column.scatter(rows, more) if more.count() else column


class _Layout:
    """The types that most of a sample's records have in each field."""

    def __init__(self, mapping: Mapping, sample: list[dict[str, Any]]) -> None:
        self.mapping, self._is_mixed = mapping, False
        tree: dict[str, Any] = {}
        wrong_starts, misread = [], []
        for role, path in mapping.items():
            found = [locate(record, path) for record in sample]
            *outer, last = steps = next((keys for keys, _ in found if keys), path.split("."))
            branch = tree
            for key in outer:
                branch = branch.setdefault(key, {}) if isinstance(branch.get(key, {}), dict) else {}
            numbers = [value for _, value in found if type(value) in (int, Decimal)]
            texts = sum(type(value) is str for _, value in found)
            self._is_mixed |= 4 * min(len(numbers), texts) > len(sample)
            kind = branch.setdefault(last, _type_of(role, numbers, texts))
            key = pl.escape_regex(last)
            wrong_starts.append(rf'"{key}"\s*:\s*' + ("[tf{\\[0-9-]" if kind == _TEXT else '[tf{\\["]'))
            if role not in ("time", "rating") and kind != _TEXT:
                misread.append(rf'"{key}"\s*:\s*"(?:{_RESPELLED})"')
            if outer and not any(keys for keys, _ in found):  # the dot may yet be part of a key
                misread.append(rf'\.{key}"\s*:|"{pl.escape_regex(steps[0])}\.[^"]*"\s*:')
        self._schema = pa.schema(_arrow_fields(tree))
        self._wrong_start, self._misread = "|".join(wrong_starts), "|".join(dict.fromkeys(misread))

    def read(self, block: Block, faults: Faults) -> tuple[dict[Role, Column] | None, Array]:
        """The columns, with nulls for the odd records, and the rows of those. None if most are odd."""
        if self._is_mixed:
            return None, np.arange(len(block))
        odd = faults.mask() | _not_in_braces(block)
        if self._misread and block.holds(self._misread, small_bytes=2**16):
            odd |= block.matching(self._misread)
        # Arrow's reader aborts the process if an error message of its own comes to hold a NUL.
        if b"\0" in block.data or (b"\\" in block.data and b"\\u0000" in block.data):
            odd |= block.matching(r"\x00|\\u0000")
        # Finding the records that Arrow refuses takes as long as reading them all, so it waits until there are some.
        if (columns := self._columns(block, odd)) is None:
            odd |= block.matching(self._wrong_start) | ~block.matching(_MAY_BE_OBJECT)
            columns = self._columns(block, odd)
        return columns, np.flatnonzero(odd | (columns is None))

    def _columns(self, block: Block, odd: Array) -> dict[Role, Column] | None:
        if 4 * len(rows := np.flatnonzero(odd)) > len(block):
            return None
        try:
            parts = read_json(block.replacing(rows, b"{}\n"), self._schema, batch_size=2048)
            table = pa.RecordBatchReader.from_stream(parts).read_all()
        except pa.ArrowException:
            return None
        found = leaves(table.combine_chunks())
        columns = {role: found.get(path) for role, path in self.mapping.items()}
        for role, column in columns.items():
            columns[role] = as_integers(series(column)) if column is not None and column.type == _WHOLE else column
        return columns if len(table) == len(block) and all(each is not None for each in columns.values()) else None


def _refuse_oversized(block: Block, faults: Faults) -> None:
    """The decoders would each draw the limit on nesting in a different place."""
    if block.cut:
        faults.add([len(block) - 1], limits.TOO_LONG)
    long = np.flatnonzero(block.starts[1:] - block.starts[:-1] > 2 * limits.NESTING)
    for row, line in zip(long.tolist(), block.lines(long), strict=True):
        if len(line) > limits.RECORD_BYTES + 1:
            faults.add([row], limits.TOO_LONG)
        elif line.count(b"[") + line.count(b"{") > limits.NESTING:
            marks = np.frombuffer(_STRINGS.sub(b"", line), np.uint8) | 32  # `[` differs from `{` by that one bit
            steps = (marks == ord("{")).view(np.int8) - (marks == ord("}"))
            if steps.cumsum(dtype=np.int32).max(initial=0) > limits.NESTING:
                faults.add([row], limits.TOO_DEEP)


def _not_in_braces(block: Block) -> Array:
    """Arrow pays no heed to where a line ends."""
    text, ends = np.frombuffer(block.data, np.uint8), np.maximum(block.starts[1:] - 2, 0)
    ends -= text.take(ends) == ord("\r")
    odd: Array = (text.take(block.starts[:-1]) != ord("{")) | (text.take(ends) != ord("}"))
    return odd


def _type_of(role: Role, numbers: list[Any], texts: int) -> pa.DataType:
    if len(numbers) < texts or (not numbers and role != "rating"):
        return _TEXT
    if role == "rating":
        return _RATING
    return _WHOLE if all(type(number) is int and abs(number) < 2**53 for number in numbers) else _FRACTIONAL


def _arrow_fields(tree: dict[str, Any]) -> list[tuple[str, pa.DataType]]:
    return [(key, pa.struct(_arrow_fields(kind)) if isinstance(kind, dict) else kind) for key, kind in tree.items()]
