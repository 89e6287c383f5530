"""Ids of any type, as exact text."""

import uuid
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa

from ...state.ids.texts import Texts
from . import limits
from .batch import LOOSE_TYPES, Column, Faults, Role, series
from .numbers import BILLIONTHS, as_integers

_TEXT_TYPES = (pa.string(), pa.large_string())
_UNUSABLE = "the {} is neither text nor a number"
_ROUNDED = "the {} is a float too large to be exact; store it as text or an integer"


def read_ids(column: Column, role: Role, faults: Faults) -> Texts:
    """One id a row. Rows with no usable id are added to `faults`."""
    if isinstance(column, pl.Series) or not _is_ready(column):
        text = as_text(series(column), role, faults)
        ids = Texts.from_series(text.fill_null("") if text.null_count() else text)
    else:
        ids = Texts.from_arrow(column)
    lengths = np.diff(ids.offsets)
    if len(lengths) and not 0 < lengths.min() <= lengths.max() <= limits.ID_BYTES:
        lengths = lengths if ids.codes is None else lengths[ids.codes]
        faults.add(lengths == 0, f"no {role}")
        faults.add(lengths > limits.ID_BYTES, f"the {role} is longer than {limits.ID_BYTES} bytes")
    return ids


def as_text(column: pl.Series, role: Role, faults: Faults) -> pl.Series:
    """A number gives the same text whatever its type: 42, 42.0 and the decimal 42.00 are all `42`."""
    kind = column.dtype
    if kind == pl.String:
        return column
    if (whole := as_integers(column)) is not None:
        return whole.cast(pl.String)
    if kind.is_float():
        exact_below = {pl.Float64: 2**53, pl.Float32: 2**24}.get(type(kind), 2**11)  # type: ignore[arg-type]
        rounded = (column.fill_nan(None).abs() >= exact_below).fill_null(False)
        faults.add(rounded.to_numpy(), _ROUNDED.format(role))
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(kind, pl.Decimal) and kind.scale:
        return column.cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")
    if kind.is_numeric() or kind in (pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String)
    if kind == pl.Binary:
        return column_of(column.to_list(), role, faults).cast(pl.String)
    faults.add(column.is_not_null().to_numpy(), _UNUSABLE.format(role))
    return pl.Series([None] * len(column), dtype=pl.String)


def column_of(values: list[object], role: Role, faults: Faults) -> pl.Series:
    """Python values as one column: integers if they all are, and otherwise text."""
    kinds = set(map(type, values)) - {type(None)}
    if role in LOOSE_TYPES and not kinds <= {str}:
        return pl.Series([str(value) if type(value) in (str, int) else None for value in values], dtype=pl.String)
    if kinds <= {str}:
        return pl.Series(values, dtype=pl.String)
    if kinds == {int}:
        column = pl.Series(values, dtype=pl.Int64, strict=False)
        if not column.null_count() or column.null_count() == values.count(None):
            return column
    if role == "rating" or (role == "time" and kinds <= {str, int, float, Decimal}):
        # What is not a number stays text, for the readers of times and ratings to judge.
        text = pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
        numbers = text if str in kinds else text.cast(BILLIONTHS, strict=False)
        return numbers if numbers.null_count() == text.null_count() else text
    texts: list[str | None] = []
    for row, value in enumerate(values):
        try:
            texts.append(value if value is None or type(value) is str else _spelled(value, role))
        except ValueError as error:
            texts.append(None)
            faults.add([row], str(error))
    return pl.Series(texts, dtype=pl.String)


def _spelled(value: object, role: Role) -> str | None:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        if value != value:
            return None
        if abs(value) >= 2**53 and role in ("user", "item"):
            raise ValueError(_ROUNDED.format(role))
        value = Decimal(repr(value))
    if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < 100:
        whole, _, fraction = f"{value:f}".partition(".")
        return f"{whole}.{fraction}".rstrip("0").rstrip(".") if value else "0"
    if isinstance(value, int | str | uuid.UUID) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            if len(value) == 16:
                return str(uuid.UUID(bytes=value))
    if role == "time" and hasattr(value, "isoformat"):
        return str(value.isoformat())
    raise ValueError(_UNUSABLE.format(role))


def _is_ready(column: pa.Array) -> bool:
    entries = column.dictionary if pa.types.is_dictionary(column.type) else column
    return entries.type in _TEXT_TYPES and not column.null_count and not entries.null_count
