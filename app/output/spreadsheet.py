"""CSV that is safe to open in a spreadsheet."""

from pathlib import Path
from typing import IO

import polars as pl


def write_csv(frame: pl.DataFrame, to: str | Path | IO[bytes]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers are left as they are.

    All text is quoted, so that a semicolon cannot start a new cell, and a byte-order mark tells Excel it is UTF-8.
    A list of texts becomes one cell.
    """
    frame = frame.with_columns(pl.col(pl.List(pl.String)).list.join(", "))
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    safe = frame.with_columns(text.str.replace(r"^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])", "'$1"))
    safe.write_csv(to, include_bom=True, quote_style="non_numeric")
