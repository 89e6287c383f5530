"""Numbers written as text or stored as floats, without losing a digit."""

import numpy as np
import polars as pl

from ...state.arrays import Array

SPREADSHEET_ROUNDED = r"^\d(?:[.,]\d{1,5})?E\+[1-9]\d$"
"""How a spreadsheet saves a number of twelve digits or more."""


def as_integers(column: pl.Series) -> pl.Series | None:
    """As Int64, if the column is of a numeric type and all its values are whole and exact. NaN becomes null."""
    if column.dtype.is_integer():
        return column.cast(pl.Int64, strict=False) if column.dtype not in (pl.UInt64, pl.Int128, pl.UInt128) else None
    if column.dtype != pl.Float64:
        return None
    floats = column.to_numpy()
    if np.any((np.abs(floats) >= 2**53) | (np.floor(floats) < floats)):
        return None
    return column.cast(pl.Int64, strict=False)


def whole_and_billionths(column: pl.Series) -> tuple[pl.Series, Array]:
    """The whole part, null where there is no number, and the fraction. Text may have a decimal comma."""
    if column.dtype == pl.String:
        column = column.str.replace(",", ".", literal=True)
    billionths = pl.first().cast(pl.Decimal(38, 9), strict=False).to_physical()
    parts = column.to_frame().select(
        whole=(billionths // 10**9).cast(pl.Int64, strict=False), fraction=(billionths % 10**9).cast(pl.Int64)
    )
    return parts["whole"], parts["fraction"].fill_null(0).to_numpy()
