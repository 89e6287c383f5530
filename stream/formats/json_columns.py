"""Many JSON records as columns, with no Python object per value.

Arrow's Rust reader works without the GIL, but only if every record is valid and each field keeps one type. So odd
records are set aside for `FieldReader`, which also says what is wrong with them.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa
from arro3.io import read_json

from ...state.native.arrays import Array
from .batch import LOOSE_TYPES, Column, Faults, Role, series
from .ids import as_text
from .json_screening import read_screened
from .lines import Block, as_ascii
from .mapping import Mapping
from .numbers import as_integers
from .objects import UNREADABLE, FieldReader, locate
from .tables import leaves

# Whole numbers are read as floats: into an integer type, Arrow would cut off a fraction without a word.
_TEXT, _WHOLE, _FRACTIONAL, _RATING = pa.large_string(), pa.float64(), pa.decimal128(38, 9), pa.float32()
_FITTING = {
    _TEXT: str,
    _WHOLE: Annotated[int, msgspec.Meta(gt=-(2**53), lt=2**53)],
    _FRACTIONAL: Annotated[float, msgspec.Meta(gt=-1e28, lt=1e28)],
    _RATING: float,
}


class ColumnReader:
    """Expects the types that the fields have in `sample`. May be used by several threads at once."""

    def __init__(self, mapping: Mapping, sample: Sequence[dict[str, Any]]) -> None:
        self.mapping, self.sample = mapping, sample
        self._fields = FieldReader(mapping)
        self.is_outdated = False
        """Whether a block has been too unlike the sample to be read as columns."""
        tree: dict[str, Any] = {}
        numeric_ids, wrong_starts, unplaced = [], [], []
        for role, path in mapping.items():
            found = [locate(record, path) for record in sample]
            *outer, last = next((keys for keys, _ in found if keys), [path])
            if "." in path and not any(keys for keys, _ in found):  # the dot may be a step or part of a key
                unplaced.append(f'{pl.escape_regex(as_ascii(path.rpartition(".")[2].encode()).decode())}"')
            branch = tree
            for key in outer:
                branch = branch.setdefault(key, {})
            branch[last] = _type_of(role, [value for _, value in found])
            key = f'"{pl.escape_regex(as_ascii(last.encode()).decode())}"[[:space:]]*:[[:space:]]*'
            wrong_starts.append(key + ("[tf{\\[0-9-]" if branch[last] == _TEXT else '[tf{\\["]'))
            if role not in ("time", "rating") and branch[last] != _TEXT:
                numeric_ids.append(key + '"')
        self._unplaced = "|".join(unplaced)
        self._schema = pa.schema(_arrow_fields(tree))
        self._check_fit = msgspec.json.Decoder(_struct(tree)).decode
        self._wrong_start, self._id_as_text = "|".join(wrong_starts), "|".join(numeric_ids)

    def __reduce__(self) -> tuple[type["ColumnReader"], tuple[Mapping, Sequence[dict[str, Any]]]]:
        return ColumnReader, (self.mapping, self.sample)

    def columns(self, block: Block, faults: Faults) -> dict[Role, Column]:
        """One row for each line of the block."""
        # Finding every odd record takes as long as reading them all, so the cheaper guesses come first.
        guesses = [_not_in_braces, self._wrongly_typed, self._misfits]
        if self._id_as_text and block.holds(self._id_as_text):
            del guesses[0]  # among numbers, Arrow would read the text "007" as 7
        always_odd = faults.mask() | _with_nul(block)
        if self._unplaced:
            always_odd |= block.matching(self._unplaced)
        for find_odd in guesses:
            odd = np.flatnonzero(find_odd(block) | always_odd)
            if 4 * len(odd) >= faults.size:
                break
            if columns := self._read(block.replacing(odd, b"{}\n"), faults.size):
                return self._with_odd(columns, odd, block, faults) if len(odd) else columns
        self.is_outdated = True
        return read_screened(self._fields, block, faults)

    def _wrongly_typed(self, block: Block) -> Array:
        odd: Array = _not_in_braces(block) | block.matching(self._wrong_start)
        return odd

    def _misfits(self, block: Block) -> Array:
        fits: list[bool] = []
        lines, failures = block.each_line(), 0
        while len(fits) < len(block.starts) - 1:
            try:
                fits.extend(map(bool, map(self._check_fit, lines)))
            except UNREADABLE:
                fits.append(False)
                if (failures := failures + 1) > 1000 and 2 * failures > len(fits):
                    return np.ones(len(block.starts) - 1, np.bool_)  # too many to be worth telling apart
        return ~np.frombuffer(bytes(fits), np.bool_)

    def _read(self, data: bytes, rows: int) -> dict[Role, Column] | None:
        try:
            table = pa.RecordBatchReader.from_stream(read_json(data, self._schema, batch_size=2048)).read_all()
        except pa.ArrowException:
            return None
        if table.num_rows != rows:
            return None
        found = dict(leaves(table.schema.names, [column.combine_chunks() for column in table.columns]))
        columns: dict[Role, Column] = {}
        for role, path in self.mapping.items():
            if (column := as_integers(series(found[path])) if found[path].type == _WHOLE else found[path]) is None:
                return None
            columns[role] = column
        return columns

    def _with_odd(self, columns: dict[Role, Column], odd: Array, block: Block, faults: Faults) -> dict[Role, Column]:
        own = Faults(len(odd))
        for role, values in read_screened(self._fields, Block.of(block.lines(odd)), own).items():
            column, more = series(columns[role]), series(values)
            if more.count():
                if more.dtype != column.dtype:
                    column, more = as_text(column, role, faults), as_text(more, role, own)
                columns[role] = column.scatter(odd, more)
        faults.include(odd, own)
        return columns


def _not_in_braces(block: Block) -> Array:
    text, ends = np.frombuffer(block.data, np.uint8), np.maximum(block.starts[1:] - 2, 0)
    ends -= text.take(ends) == ord("\r")
    odd: Array = (text.take(block.starts[:-1]) != ord("{")) | (text.take(ends) != ord("}"))
    return odd


def _with_nul(block: Block) -> Array | bool:
    """Arrow's reader aborts the process if an error message of its own comes to hold a NUL."""
    has_any = b"\0" in block.data or (b"\\" in block.data and b"\\u0000" in block.data)
    return block.matching(r"\x00|\\u0000") if has_any else False


def _type_of(role: Role, values: list[Any]) -> pa.DataType:
    numbers = [value for value in values if type(value) in (int, float, Decimal)]
    if len(numbers) < sum(type(value) is str for value in values) or (
        role in (*LOOSE_TYPES, "category") and not numbers
    ):
        return _TEXT
    if role == "rating":
        return _RATING
    return _WHOLE if all(type(number) is int and abs(number) < 2**53 for number in numbers) else _FRACTIONAL


def _arrow_fields(tree: dict[str, Any]) -> list[tuple[str, pa.DataType]]:
    return [(key, pa.struct(_arrow_fields(kind)) if isinstance(kind, dict) else kind) for key, kind in tree.items()]


def _struct(tree: dict[str, Any]) -> Any:
    kinds: list[Any] = [_struct(kind) if isinstance(kind, dict) else _FITTING[kind] for kind in tree.values()]
    fields = [(f"f{number}", kind | None, None) for number, kind in enumerate(kinds)]
    return msgspec.defstruct("Fitting", fields, rename={f"f{number}": key for number, key in enumerate(tree)}, gc=False)
