"""A detector's catalogue, with the entries that it was given, so that they can be saved."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from ..config.settings import Settings
from ..operators.catalog.catalog import Catalog
from ..operators.catalog.listing import NO_ENTRIES, as_entries, merged
from ..operators.catalog.settings import CatalogSettings
from ..operators.links.shard import ItemShard
from ..state.errors import FirstlightError
from ..state.ids.texts import Texts
from ..state.native.arrays import Array
from ..stream.formats.catalog import read_catalog
from ..stream.formats.settings import ReadSettings
from ..stream.storage.catalog import stored_catalog
from ..stream.storage.snapshot import Snapshot
from ..stream.storage.tombstones import hashes_of


def first_entries(given: Any, settings: Settings, saved: Snapshot | None) -> pl.DataFrame:
    """From the table or file that is `given`, or else from what a state folder holds or names."""
    if settings[CatalogSettings].catalog_topic:
        raise FirstlightError("a detector reads no topic; give catalog=, and later entries to add_catalog")
    if (source := settings[CatalogSettings].catalog if given is None else given) is not None:
        return read_catalog(source, settings[ReadSettings])
    return stored_catalog(saved.folder) if saved else NO_ENTRIES


class KeptCatalog:
    def __init__(self, entries: pl.DataFrame) -> None:
        self.catalog, self._entries = Catalog(entries), as_entries(entries)

    def add(self, entries: pl.DataFrame) -> None:
        self.catalog.update(entries)
        self._entries = pl.concat([self._entries, as_entries(entries)])

    def erase(self, items: Collection[str]) -> None:
        if (theirs := self._entries["item"].is_in(list(items))).any():
            self._entries = self._entries.filter(~theirs)
            self.catalog.replace(self._entries)

    def to_save(self, expired_hashes: Array, shard: ItemShard) -> pl.DataFrame:
        """Each item's last entry, less those of the items that have expired and not come back."""
        self._entries = merged(NO_ENTRIES, self._entries, is_oldest=True)
        items = Texts.from_series(self._entries["item"])
        is_alive = np.isin(shard.items.find(items), np.flatnonzero(shard.adopters.degree))
        return self._entries.filter(is_alive | ~np.isin(hashes_of(items), expired_hashes))
