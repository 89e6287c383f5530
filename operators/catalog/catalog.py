"""An engine's catalogue: it names items in outputs, and tells the shards of categories and release dates."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import polars as pl

from ...state.ids.routing import shard_of, split_rows
from ...state.ids.texts import Texts
from ...state.links.events import Events, Expired
from .event_categories import EventCategories
from .listing import NO_ENTRIES, Listing, as_entries, filled
from .replica import Replica

SHOWN = ("name", "category", "url")
SCORED = ("category", "released_ns")
LONGEST_NAME, LONGEST_URL = 300, 2000  # characters

_NESTED = list, dict
_WEB_ADDRESS = re.compile(r"https?://[^ /\\?#][^ ]*", re.IGNORECASE | re.ASCII)

_Value = TypeVar("_Value")


class CatalogNews(NamedTuple):
    """What a tick tells the shards."""

    number: int
    items: pl.Series
    """Those whose category or release date may have changed."""
    entries: pl.DataFrame | None
    """Theirs, for the other processes of a cluster, which read no catalogue."""

    def by_shard(self, shards: int) -> list[CatalogNews]:
        """Each with the entries of its own items alone, if they have to travel."""
        if self.entries is None:
            return [self] * shards
        parts = (self.entries[rows] for rows in split_rows(shard_of(Texts.from_series(self.items), shards), shards))
        return [CatalogNews(self.number, part["item"], part) for part in parts]


class Catalog:
    """Any thread may read it, and one at a time may `update` or `replace` its entries."""

    def __init__(self, entries: pl.DataFrame = NO_ENTRIES, is_shared: bool = False) -> None:
        """With `is_shared`, other processes follow it."""
        self._is_shared, self._lock = is_shared, threading.RLock()
        self._listing, self._from_events = Listing(), EventCategories()
        self._replica: Replica | None = None
        self._listed_categories: tuple[Listing | None, list[str]] = None, []
        self._changed: list[pl.Series] = []
        self._news_number = 0
        self.update(entries)

    def __bool__(self) -> bool:
        """Whether anything is known of any item."""
        return bool(self._listing or self._from_events or self._replica)

    def copy(self) -> Catalog:
        """For another engine in this process, with the categories of the events so far. Neither may be changed."""
        twin = Catalog()
        twin._listing, twin._from_events, twin._lock = self._listing, self._from_events, self._lock
        return twin

    def update(self, entries: pl.DataFrame) -> None:
        """Each row takes the place of its item's entry."""
        if not entries.is_empty():
            self._adopt(self._listing.updated(as_entries(entries)), [entries["item"]])

    def load(self, blocks: Iterable[pl.DataFrame]) -> None:
        """Its first entries."""
        listing = Listing.of(blocks)
        self._adopt(listing, listing.items())

    def replace(self, entries: pl.DataFrame) -> None:
        old, new = self._listing, Listing().updated(as_entries(entries))
        self._adopt(new, [*_differing(old, new), *_differing(new, old)])

    def look_up(self, items: Texts, columns: Sequence[str]) -> pl.DataFrame:
        """A row for each item. The columns include the category, which is its entry's, its events', null or empty."""
        if self._replica:
            with self._lock:
                return self._replica.find(items)[list(columns)]
        found = self._listing.find(items, columns)
        if not self._from_events:
            return found
        with self._lock:
            category = filled(found["category"], self._from_events.find(items).to_series())
        return found.replace_column(found.get_column_index("category"), category)

    def shown(self, items: Texts) -> pl.DataFrame:
        """The `SHOWN` columns, fit for a page."""
        return pl.DataFrame(self._fit_for_a_page(items), dict.fromkeys(SHOWN, pl.String), orient="col")

    def describe(self, items: Sequence[str]) -> dict[str, dict[str, str]]:
        """Leaves out the items and the fields that are unknown."""
        if not (self and items):
            return {}
        found = zip(*self._fit_for_a_page(Texts.of(items)), strict=True)
        rows = ({name: text for name, text in zip(SHOWN, row, strict=True) if text} for row in found)
        return {item: row for item, row in zip(items, rows, strict=True) if row}

    def named(self, value: _Value) -> _Value:
        """A JSON value in which every object with an `item` also has what is known of it."""
        known = self.describe(list(_items_in(value))) if self else {}
        return cast(_Value, _with_fields(value, known)) if known else value

    def with_names(self, table: pl.DataFrame) -> pl.DataFrame:
        """With the `SHOWN` columns after `item`, unless there is no catalogue."""
        if not self:
            return table
        after = table.get_column_index("item") + 1
        shown = self.shown(Texts.from_series(table["item"]))
        return table.hstack(shown).select(*table.columns[:after], *SHOWN, *table.columns[after:])

    def names(self) -> Iterator[pl.DataFrame]:
        """Blocks of `item` and `name`."""
        return (block.select("item", "name").drop_nulls() for block in self._listing.blocks())

    def categories(self) -> list[str]:
        """Sorted. Some may have no item with a link."""
        if self._listed_categories[0] is not (listing := self._listing):
            names = {name for block in listing.blocks() for name in block["category"].unique().drop_nulls()}
            self._listed_categories = listing, list(names)
        with self._lock:
            return sorted({*self._listed_categories[1], *self._from_events.names()})

    def observe(self, events: Events) -> None:
        with self._lock:
            self._note(self._from_events.add(events))

    def erase(self, items: Texts) -> None:
        """What events said of them. Entries leave with their source."""
        with self._lock:
            self._note(self._from_events.drop(items))

    def expire(self, expired: Expired) -> None:
        with self._lock:
            self._note(self._from_events.drop(expired.item, expired.through_ns))

    def take_news(self) -> CatalogNews | None:
        if not self._changed:
            return None
        with self._lock:
            items, self._changed = pl.concat(self._changed), []
            self._news_number += 1
        entries = self.look_up(Texts.from_series(items), SCORED).with_columns(item=items) if self._is_shared else None
        return CatalogNews(self._news_number, items, entries)

    def follow(self, news: CatalogNews) -> None:
        """Every shard calls this with its own. It does nothing in the process that made the news."""
        with self._lock:
            if news.entries is not None and news.number > self._news_number:
                self._replica = self._replica or Replica()
                self._replica.update(news.entries)

    def _fit_for_a_page(self, items: Texts) -> list[list[str | None]]:
        """The `SHOWN` columns. Not by a Polars query, which would double the time of a look-up."""
        names, categories, urls = self._listing.values(items, SHOWN)
        if self._from_events:
            with self._lock:
                said = self._from_events.find(items).to_list()
            categories = [own if listed is None else listed for listed, own in zip(categories, said, strict=True)]
        names, categories = [name and name[:LONGEST_NAME] for name in names], [each or None for each in categories]
        return [names, categories, list(map(_as_link, urls))]

    def _adopt(self, listing: Listing, changed: list[pl.Series]) -> None:
        with self._lock:
            self._listing = listing
            self._changed += [items for items in changed if len(items)]

    def _note(self, items: Texts) -> None:
        if len(items):
            self._changed.append(items.to_series().alias("item"))


def _as_link(url: str | None) -> str | None:
    return url if url and len(url) <= LONGEST_URL and url.isprintable() and _WEB_ADDRESS.fullmatch(url) else None


def _differing(one: Listing, other: Listing) -> Iterator[pl.Series]:
    """The items of one that are scored otherwise by the other."""
    for block in one.blocks():
        theirs = other.find(Texts.from_series(block["item"]), SCORED)
        yield block.filter(pl.any_horizontal(pl.col(name).ne_missing(theirs[name]) for name in SCORED))["item"]


def _items_in(value: Any) -> set[str]:
    items, unseen = set(), list[Any]([[value]])
    while unseen:
        if isinstance(holder := unseen.pop(), dict) and isinstance(holder.get("item"), str):
            items.add(holder["item"])
        unseen += [each for each in (holder.values() if isinstance(holder, dict) else holder) if type(each) in _NESTED]
    return items


def _with_fields(value: Any, known: dict[str, dict[str, str]]) -> Any:
    if isinstance(value, list):
        return [_with_fields(each, known) for each in value]
    if not isinstance(value, dict):
        return value
    named = {}
    for name, each in value.items():
        named[name] = _with_fields(each, known) if type(each) in _NESTED else each
        if name == "item" and isinstance(each, str):
            named |= known.get(each, {})
    return named
