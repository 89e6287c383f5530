"""Columns of times as they are written."""

import polars as pl


def rfc3339_column(name: str) -> pl.Expr:
    """From nanoseconds, spelled as `units.rfc3339` does."""
    written = pl.from_epoch(name, "ns").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    return written.str.replace(r"(\.\d*[1-9])0+Z", "${1}Z")
