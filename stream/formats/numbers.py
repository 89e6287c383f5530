"""Numbers written as text or stored as floats, without losing a digit."""

import numpy as np
import polars as pl

from ...state.native.arrays import Array

BILLIONTHS = pl.Decimal(38, 9)
SPREADSHEET_ROUNDED = r"^\d(?:[.,]\d{1,5})?E\+[1-9]\d$"
"""How a spreadsheet saves a number of twelve digits or more."""


def as_integers(column: pl.Series) -> pl.Series | None:
    """As Int64, if the column is of a numeric type and all its values are whole and exact. NaN becomes null."""
    if (kind := column.dtype) == pl.Float64:
        floats = column.to_numpy()
        if np.any((np.abs(floats) >= 2**53) | (np.floor(floats) < floats)):
            return None
    elif not kind.is_integer() or kind in (pl.UInt64, pl.Int128, pl.UInt128):
        return None
    return column if kind == pl.Int64 else column.cast(pl.Int64, strict=False)


def whole_and_billionths(column: pl.Series, filler: int) -> tuple[Array, Array]:
    """A near whole number, or `filler` for no number, and what to add to it. Text may have a decimal comma."""
    exact = column.cast(BILLIONTHS, strict=False)
    if column.dtype == pl.String and exact.null_count() > column.null_count():
        exact = column.str.replace(",", ".", literal=True).cast(BILLIONTHS, strict=False)
    whole = exact.cast(pl.Int64, strict=False)
    return filled(whole, filler), filled((exact - whole.cast(BILLIONTHS)).to_physical().cast(pl.Int64), 0)


def filled(numbers: pl.Series, filler: int) -> Array:
    if numbers.null_count() == len(numbers):  # which spares a query, at 0.1 ms
        return np.full(len(numbers), filler)
    return (numbers.fill_null(filler) if numbers.null_count() else numbers).to_numpy()
