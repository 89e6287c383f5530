"""CSV that is safe to open in a spreadsheet."""

import os
from pathlib import Path

import polars as pl


def write_csv(frame: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers are left as they are.

    All text is quoted, so that a semicolon cannot start a new cell, and a byte-order mark tells Excel it is UTF-8.
    """
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    safe = frame.with_columns(text.str.replace(r"^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])", "'$1"))
    safe.write_csv(Path(path), include_bom=True, quote_style="non_numeric")
