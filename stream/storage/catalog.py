"""The stored entries of a catalogue topic: Arrow IPC files, of which a later one overrides an earlier."""

from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from ...operators.catalog.listing import NO_ENTRIES
from ...state.native.arrays import Array
from .disk import Damaged, map_named, write_blob
from .manifest import CatalogPart, CatalogPosition, read_manifest
from .segments import open_arrow

FORMAT = 1
FOLDER = "catalog"


class CatalogRecords(NamedTuple):
    entries: pl.DataFrame
    written_ns: Array
    position: CatalogPosition
    """After them."""


def write_part(path: Path, entries: pl.DataFrame) -> CatalogPart:
    # Polars' own layout would keep the text of rows that have been taken out.
    table, stream = entries.to_arrow(compat_level=pl.CompatLevel.oldest()), pa.BufferOutputStream()
    with pa.ipc.new_file(stream, table.schema.with_metadata({"firstlight.format": str(FORMAT)})) as writer:
        writer.write_table(table)
    blob = write_blob(path, stream.getvalue())
    return CatalogPart(blob.name, blob.crc32, len(entries))


def stored_catalog(folder: Path) -> pl.DataFrame:
    """Oldest entry first. Another process may be running on the folder."""
    while True:
        parts = read_manifest(folder).catalog
        try:
            return pl.concat([NO_ENTRIES, *(read_part(folder, part) for part in parts)])
        except Damaged:
            if read_manifest(folder).catalog == parts:
                raise


def read_part(folder: Path, part: CatalogPart) -> pl.DataFrame:
    content = map_named(path := folder / FOLDER / part.name)
    return pl.DataFrame(open_arrow(path, content, part.crc32, FORMAT).read_all())
