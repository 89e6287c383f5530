"""What a cluster's other processes keep of the catalogue: the categories and release dates of their own items."""

import numpy as np
import polars as pl

from ...state.ids.interner import MISSING, Interner
from ...state.ids.texts import Texts
from ...state.links.events import EARLIEST_NS
from ...state.native.arrays import distinct, grown


class Replica:
    """It wipes the id of an item that has neither, so an erased one does not stay."""

    def __init__(self) -> None:
        self._items, self._categories = Interner(), Interner()
        self._categories.intern(Texts.of([""]))
        self._category, self._released_ns = np.zeros(0, np.uint32), np.zeros(0, np.int64)

    def update(self, entries: pl.DataFrame) -> None:
        """Takes `item`, `category` and `released_ns`. An item that repeats says the same each time."""
        entries = entries.with_columns(pl.col("category").fill_null(""), pl.col("released_ns").fill_null(EARLIEST_NS))
        says_nothing = (entries["category"] == "") & (entries["released_ns"] == EARLIEST_NS)
        gone = self._items.find(Texts.from_series(entries["item"].filter(says_nothing)))
        self._items.release(distinct(gone[gone != MISSING]))
        kept = entries.filter(~says_nothing)
        items = self._items.intern(Texts.from_series(kept["item"]))
        self._category, self._released_ns = (grown(x, len(self._items)) for x in (self._category, self._released_ns))
        self._category[items] = self._categories.intern(Texts.from_series(kept["category"]))
        self._released_ns[items] = kept["released_ns"].to_numpy()

    def find(self, items: Texts) -> pl.DataFrame:
        """A row for each item. What is unknown is empty, or the earliest time."""
        numbers = self._items.find(items)
        category, released_ns = np.zeros(len(items), np.uint32), np.full(len(items), EARLIEST_NS)
        known = numbers != MISSING
        category[known], released_ns[known] = self._category[numbers[known]], self._released_ns[numbers[known]]
        return pl.DataFrame({"category": self._categories.texts(category).to_series(), "released_ns": released_ns})
