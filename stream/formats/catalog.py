"""The catalogue of items: `item`, `name`, `category`, `url` and `released_ns`, with nulls where they are not given."""

import os
from collections.abc import Iterator
from typing import Any

import polars as pl

from ...state.errors import FirstlightError
from ...state.native.arrays import Array
from .batch import Faults, Role
from .item_tables import decode_item_values, item_table_blocks
from .mapping import USUAL_NAMES, Wanted
from .records import open_registry
from .settings import ReadSettings, RecordSettings

_NAMES: dict[Role, list[str]] = {
    "name": ["name", "title", "(item|product|movie|book)(name|title)"],
    "category": ["category", "(item|product|main)?category(name|code|id)?", "genres?"],
    "url": ["url", "link", "(item|product)url"],
    "time": ["released?(at|on|date|time)?", "(launch(ed)?|published)(at|on|date)"],
}
_NEEDS = "a catalogue needs a header with `item` and any of `name`, `category`, `url` and `released`"


def read_catalog(source: Any, settings: ReadSettings) -> pl.DataFrame:
    """From a path or a table, in any format a log may have."""
    return pl.concat(catalog_blocks(source, settings))


def catalog_blocks(source: Any, settings: ReadSettings) -> Iterator[pl.DataFrame]:
    name, rows, fields = source if isinstance(source, str | os.PathLike) else "the table", 0, 0
    for block in item_table_blocks(source, _columns(settings), settings, f"{name}: {_NEEDS}"):
        rows, fields = rows + block.height, fields + sum(block[role].count() for role in _NAMES)
        yield block.rename({"time": "released_ns"})
    if not fields:
        raise FirstlightError(f"{name}: {_NEEDS}" if rows else f"{name} lists no items")


class CatalogDecoder:
    def __init__(self, settings: ReadSettings, record_settings: RecordSettings) -> None:
        self._settings, self._registry = settings, open_registry(record_settings)

    def decode(self, values: list[bytes]) -> tuple[pl.DataFrame, Array, list[tuple[int, str]]]:
        """As `decode_item_values`. May raise `RegistryUnavailableError`."""
        faults = Faults(len(values))
        records = self._registry.unwrap(values, faults) if self._registry else values
        table, rows, rejects = decode_item_values(records, faults, _columns(self._settings), self._settings)
        return table.rename({"time": "released_ns"}), rows, rejects


def _columns(settings: ReadSettings) -> Wanted:
    # A column called `id` is likelier to hold the log's items than a title or an address is.
    usual = {"item": [USUAL_NAMES["item"][0], "id", *USUAL_NAMES["item"][1:]]} | _NAMES
    return Wanted(
        {"item": settings.item} | dict.fromkeys(_NAMES), _NAMES, borrowed=["item"], usual=usual, flagless=_NAMES
    )
