"""The entries of a catalogue, indexed by item. An entry whose fields are all null stands for none."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from ...state.ids.interner import MISSING, Interner
from ...state.ids.texts import Texts
from ...state.native.arrays import Array

ENTRY = pl.Schema(dict.fromkeys(("item", "name", "category", "url"), pl.String()) | {"released_ns": pl.Int64()})
NO_ENTRIES = pl.DataFrame(schema=ENTRY)
_NO_ENTRY = NO_ENTRIES.clear(1)

_BLOCK = 1 << 17  # rows
_MOST_COPIED = 1_000_000  # rows; a table in one piece is a little quicker to look up in

_Kept = TypeVar("_Kept")


def as_entries(table: pl.DataFrame) -> pl.DataFrame:
    """With null in the columns that the table lacks."""
    return pl.concat([NO_ENTRIES, table], how="diagonal")


def filled(column: pl.Series, others: pl.Series) -> pl.Series:
    """`others` where it is null. The usual cases need no Polars query, which a live tick would have to wait for."""
    if column.null_count() == len(column):
        return others.alias(column.name)
    return column.fill_null(others) if column.has_nulls() else column


def merged(older: pl.DataFrame, newer: pl.DataFrame, is_oldest: bool) -> pl.DataFrame:
    """Each item's last entry. An empty one is kept while there may be an older one for it to override."""
    entries = pl.concat([older, newer]).unique("item", keep="last")
    return entries.filter(pl.any_horizontal(pl.exclude("item").is_not_null())) if is_oldest else entries


def tiered(
    parts: Sequence[_Kept], entries: pl.DataFrame, size: Callable[[_Kept], int], read: Callable[[_Kept], pl.DataFrame]
) -> tuple[list[_Kept], pl.DataFrame]:
    """The parts that stay, and the entries of a last one, which has taken in those of up to twice its size."""
    kept = list(parts)
    while kept and size(kept[-1]) <= 2 * len(entries):
        entries = merged(read(kept.pop()), entries, is_oldest=not kept)
    return kept, entries


class _Part(NamedTuple):
    entries: pl.DataFrame
    items: Interner
    rows: Array
    """By item number, its last row."""

    @classmethod
    def of(cls, blocks: Iterable[pl.DataFrame]) -> _Part:
        items, tables, numbered = Interner(), [NO_ENTRIES], [np.empty(0, np.uint32)]
        for block in blocks:
            tables.append(block)
            numbered.append(items.intern(Texts.from_series(block["item"])))
        entries, numbers = pl.concat(tables), np.concatenate(numbered)
        rows = np.empty(len(items), np.uint32)
        rows[numbers] = np.arange(len(numbers), dtype=np.uint32)
        return cls(entries.rechunk() if len(entries) <= _MOST_COPIED else entries, items, rows)


class Listing:
    """Never changed once made, so any thread may read it.

    Later parts override earlier ones. Each is under half the size of the one before, so there are few of them, and an
    entry is indexed only a logarithmic number of times.
    """

    def __init__(self, parts: Sequence[_Part] = ()) -> None:
        self._parts = parts

    @classmethod
    def of(cls, blocks: Iterable[pl.DataFrame]) -> Listing:
        """Indexes each block as it comes, so that the next may be read meanwhile."""
        return cls([_Part.of(map(as_entries, blocks))])

    def __bool__(self) -> bool:
        return bool(self._parts)

    def updated(self, entries: pl.DataFrame) -> Listing:
        if entries.is_empty():
            return self
        parts, entries = tiered(self._parts, entries, lambda part: len(part.entries), lambda part: part.entries)
        return Listing([*parts, _Part.of(entries.iter_slices(_BLOCK))])

    def find(self, items: Texts, columns: Sequence[str]) -> pl.DataFrame:
        """A row for each item, of nulls if it has no entry."""
        # Column by column: a table is indexed on Polars' threads, and a busy machine waits milliseconds for those.
        found = _NO_ENTRY[list(columns)].get_columns()
        places, count = np.zeros(len(items), np.uint32), 1
        for part, rows, entries in self._matches(items):
            found = [column.clone().append(part.entries[column.name][entries]) for column in found]
            places[rows], count = np.arange(count, count + len(rows)), count + len(rows)
        order = pl.Series(places)
        return pl.DataFrame([column[order] for column in found])

    def values(self, items: Texts, columns: Sequence[str]) -> list[list[Any]]:
        """As `find`, with a list for each column."""
        found: list[list[Any]] = [[None] * len(items) for _ in columns]
        for part, rows, entries in self._matches(items):
            for values, name in zip(found, columns, strict=True):
                for row, value in zip(rows.tolist(), part.entries.get_column(name)[entries].to_list(), strict=True):
                    values[row] = value
        return found

    def items(self) -> list[pl.Series]:
        """Some may repeat."""
        return [part.entries["item"] for part in self._parts]

    def blocks(self) -> Iterator[pl.DataFrame]:
        """Every item's entry, once."""
        for place, part in enumerate(self._parts):
            is_last = np.zeros(len(part.entries), np.bool_)
            is_last[part.rows] = True
            for later in self._parts[place + 1 :]:
                numbers = part.items.find(later.items.all_texts())
                is_last[part.rows[numbers[numbers != MISSING]]] = False
            for start in range(0, len(is_last), _BLOCK):
                yield part.entries.slice(start, _BLOCK).filter(is_last[start : start + _BLOCK])

    def _matches(self, items: Texts) -> Iterator[tuple[_Part, Array, pl.Series]]:
        """Oldest first, each part that has any of these items: which they are, and their rows in it."""
        for part in self._parts:
            numbers = part.items.find(items)
            if len(rows := np.flatnonzero(numbers != MISSING)):
                yield part, rows, pl.Series(part.rows[numbers[rows]])
