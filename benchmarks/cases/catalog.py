"""A replay with a catalogue of 10 million items, against one without plus the time to read the catalogue."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ..harness import Bench, Figure, apart

_ITEMS, _CATEGORIES = 10_000_000, 40
_IMPORTS = "from firstlight.stream.formats.catalog import ReadSettings, read_catalog"


def write_catalog(path: Path, items: int) -> None:
    """The items of the generated logs come first. Category `n` has about one `n`th as many as the first."""
    shares = 1 / np.arange(1, _CATEGORIES + 1)
    category = np.random.default_rng(0).choice(_CATEGORIES, items, p=shares / shares.sum())
    table = pl.DataFrame({"number": np.arange(items), "category": category}).select(
        item=pl.format("page-{}.example.net", "number"),
        name=pl.format("The page numbered {}", "number"),
        category=pl.format("category-{}", "category"),
        url=pl.format("https://page-{}.example.net/", "number"),
    )
    (table.write_csv if path.suffix == ".csv" else table.write_parquet)(path)


def run(bench: Bench) -> Iterator[Figure]:
    log, catalog = bench.log("delicious", "parquet", planted=100), bench.scratch / "items.parquet"
    apart(write_catalog, catalog, int(_ITEMS * bench.scale))
    without, named = bench.replay(log), bench.replay(log, "--catalog", catalog)
    reading = bench.time([sys.executable, "-c", f"{_IMPORTS}; read_catalog({str(catalog)!r}, ReadSettings())"])
    read_s = reading.seconds - bench.time([sys.executable, "-c", _IMPORTS]).seconds
    yield Figure(
        "replay with a catalogue, less the time to read it",
        (named.seconds - read_s) / without.seconds,
        at_most=1.3,
        detail=f"{named} against {without}, and {read_s:.2f} s to read it",
    )
