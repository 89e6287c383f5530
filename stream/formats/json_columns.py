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

# Whole numbers are read as floats: into an integer type, Arrow would cut off a fraction without a word.
_TEXT, _WHOLE, _FRACTIONAL, _RATING = pa.large_string(), pa.float64(), pa.decimal128(38, 9), pa.float32()
_STRING = r'"(?:[^"\\]|\\.)*"'
_SCALAR = rf"(?:{_STRING}|-?[0-9][0-9.eE+-]*|true|false|null|NaN|-?Infinity)"
_MEMBER = rf"\s*{_STRING}\s*:\s*{_SCALAR}\s*"
# A regular expression cannot pair brackets, so from the first nested value on it checks only the tokens.
_NESTED = rf"\s*{_STRING}\s*:\s*[\[{{](?:{_SCALAR}|[\s\[\]{{}},:])*"
_MAY_BE_OBJECT = rf"^\s*\{{(?:\s*|(?:{_MEMBER},)*(?:{_MEMBER}|{_NESTED}))\}}\s*$"
# Text that Arrow, expecting numbers, would read as one that is spelled otherwise: "007" as 7.
_RESPELLED = r"(?:0[0-9]|[-+. ]|[0-9]+[.eE ])[-+0-9.eE ]*|[-+]?(?i:nan|inf|infinity)"
_SUSPECTS = re.compile(rf':\s*"(?:{_RESPELLED})"'.encode()), re.compile(rb'\.[^".]*"\s*:')  # or a key with a dot
_SMALL_BYTES = 2**16  # below which a rough search in Python is quicker than a call to Polars
_NOT_JSON = "not valid JSON"
_NOT_OBJECTS = {
    r"^\x00\x00": "not JSON; if the value is Avro or Protobuf, give --schema-registry",
    r"^\x03[\x00\x05]": "the value has the header of AWS Glue's schema registry; only Confluent's format is read",
    r"^\s*\{\s*u?'": f"{_NOT_JSON}: it has single quotes, as Python prints a dictionary",
    rf"^\s*(?:\[|{_SCALAR}\s*$)": "not a JSON object",
    "": _NOT_JSON,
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
        odd = faults.mask() | _not_in_braces(block)
        if (layout := self._layout) is None or layout.mapping != mapping:
            layout = self._layout = _Layout(mapping, _sample(block, ~odd))
        columns, odd = layout.read(block, odd)
        if 4 * len(odd) > len(block):
            self._layout = None
        if len(odd):
            _add_odd(columns, odd, block, mapping, faults)
        return Batch(columns, faults, first_line, block.records, block.blank)

    def _with_types(self, block: Block, mapping: Mapping, settings: ReadSettings) -> Mapping:
        """A type may be on a few records only, such as the removals. A field once seen is read from then on."""
        mapping = with_type_fields(mapping, self._type_fields, settings)
        if settings.event_type or settings.event_field:
            return mapping
        if len(block.data) < _SMALL_BYTES and not any(map(block.data.lower().__contains__, TYPE_WORDS)):
            return mapping
        while block.holds(pattern := type_keys_pattern(*mapping.values())):
            wider = with_type_fields(mapping, field_names(_sample(block, block.matching(pattern)))[-1], settings)
            if wider == mapping:
                break
            self._type_fields += [name for role, name in wider.items() if role not in mapping]
            mapping = wider
        return mapping


class _Layout:
    """The types that the fields have in a sample."""

    def __init__(self, mapping: Mapping, sample: list[dict[str, Any]]) -> None:
        self.mapping = mapping
        tree: dict[str, Any] = {}
        wrong_starts, misread = [], []
        for role, path in mapping.items():
            found = [locate(record, path) for record in sample]
            *outer, last = steps = next((keys for keys, _ in found if keys), path.split("."))
            branch = tree
            for key in outer:
                branch = branch.setdefault(key, {}) if isinstance(branch.get(key, {}), dict) else {}
            kind = branch.setdefault(last, _type_of(role, [value for _, value in found]))
            key = pl.escape_regex(last.encode().decode("ascii", "replace").replace("\ufffd", "?"))
            wrong_starts.append(rf'"{key}"\s*:\s*' + ("[tfN{\\[0-9-]" if kind == _TEXT else '[tfN{\\["]'))
            if role not in ("time", "rating") and kind != _TEXT:
                misread.append(rf'"{key}"\s*:\s*"(?:{_RESPELLED})"')
            if steps[1:] and not any(keys for keys, _ in found):  # the dot may yet be part of a key
                misread.append(rf'\.{key}"\s*:|"{pl.escape_regex(steps[0])}\.[^"]*"\s*:')
        self._schema = pa.schema(_arrow_fields(tree))
        self._wrong_start, self._misread = "|".join(wrong_starts), "|".join(misread)

    def read(self, block: Block, odd: Array) -> tuple[dict[Role, Column], Array]:
        """The columns, with nulls for the records known or found to be odd, and the rows of those."""
        suspects = (len(block.data) >= _SMALL_BYTES or each.search(block.data) for each in _SUSPECTS)
        if self._misread and any(suspects) and block.holds(self._misread):
            odd |= block.matching(self._misread)
        # Arrow's reader aborts the process if an error message of its own comes to hold a NUL.
        if b"\0" in block.data or (b"\\" in block.data and b"\\u0000" in block.data):
            odd |= block.matching(r"\x00|\\u0000")
        # Finding the records that Arrow refuses takes as long as reading them all, so it waits until there are some.
        for more_odd in (bool, lambda: block.matching(self._wrong_start), lambda: ~block.matching(_MAY_BE_OBJECT)):
            odd |= more_odd()
            if 2 * len(rows := np.flatnonzero(odd)) > len(block):
                break
            if (columns := self._columns(block.replacing(rows, b"{}\n"), len(block))) is not None:
                return columns, rows
        return dict.fromkeys(self.mapping, pl.Series(dtype=pl.Null).clear(len(block))), np.arange(len(block))

    def _columns(self, data: bytes, rows: int) -> dict[Role, Column] | None:
        try:
            table = pa.RecordBatchReader.from_stream(read_json(data, self._schema, batch_size=2048)).read_all()
        except pa.ArrowException:
            return None
        found = leaves(table.combine_chunks())
        columns = {role: found.get(path) for role, path in self.mapping.items()}
        for role, column in columns.items():
            columns[role] = as_integers(series(column)) if column is not None and column.type == _WHOLE else column
        return columns if table.num_rows == rows and all(each is not None for each in columns.values()) else None


def _sample(block: Block, among: Array) -> list[dict[str, Any]]:
    rows = np.flatnonzero(among)
    return sample_objects(block.lines(rows[:: len(rows) // limits.SAMPLE_RECORDS + 1]))


def _add_odd(columns: dict[Role, Column], odd: Array, block: Block, mapping: Mapping, faults: Faults) -> None:
    odd = odd[~faults.mask()[odd]]
    rows = odd[block.matching(_MAY_BE_OBJECT, odd)]  # in bulk, as each of the others would cost an exception
    records = list(map(decode_object, block.lines(rows)))
    unread = np.setdiff1d(odd, rows[[record is not None for record in records]], assume_unique=True)
    for pattern, reason in _NOT_OBJECTS.items() if len(unread) else ():
        faults.add(unread[block.matching(pattern, unread)], reason)
    own = Faults(len(rows))
    for role, path in mapping.items():
        column, more = series(columns[role]), column_of([locate(record, path)[1] for record in records], role, own)
        if more.count():
            if not column.count():
                column = more.clear(len(column))
            elif more.dtype != column.dtype:
                column, more = as_text(column, role, faults), as_text(more, role, own)
            columns[role] = column.scatter(rows, more)
    faults.include(rows, own)


def _refuse_oversized(block: Block, faults: Faults) -> None:
    """The decoders would each draw the limit on nesting in a different place."""
    sizes = np.diff(block.starts)
    faults.add([len(block) - 1] if block.cut else sizes > limits.RECORD_BYTES + 1, limits.TOO_LONG)
    long = np.flatnonzero((sizes > 2 * limits.NESTING) & (sizes <= limits.RECORD_BYTES + 1))
    for row, line in zip(long.tolist(), block.lines(long), strict=True):
        if line.count(b"[") + line.count(b"{") > limits.NESTING:
            marks = np.frombuffer(_STRINGS.sub(b"", line), np.uint8) | 32  # `[` differs from `{` by that one bit
            steps = (marks == ord("{")).view(np.int8) - (marks == ord("}"))
            if steps.cumsum(dtype=np.int32).max(initial=0) > limits.NESTING:
                faults.add([row], limits.TOO_DEEP)


def _not_in_braces(block: Block) -> Array:
    text, ends = np.frombuffer(block.data, np.uint8), np.maximum(block.starts[1:] - 2, 0)
    ends -= text.take(ends) == ord("\r")
    odd: Array = (text.take(block.starts[:-1]) != ord("{")) | (text.take(ends) != ord("}"))
    return odd


def _type_of(role: Role, values: list[Any]) -> pa.DataType:
    numbers = [value for value in values if type(value) in (int, Decimal)]
    if len(numbers) < sum(type(value) is str for value in values) or (not numbers and role != "rating"):
        return _TEXT
    if role == "rating":
        return _RATING
    return _WHOLE if all(type(number) is int and abs(number) < 2**53 for number in numbers) else _FRACTIONAL


def _arrow_fields(tree: dict[str, Any]) -> list[tuple[str, pa.DataType]]:
    return [(key, pa.struct(_arrow_fields(kind)) if isinstance(kind, dict) else kind) for key, kind in tree.items()]
