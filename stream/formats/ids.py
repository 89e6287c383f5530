"""Ids of any type, as exact text."""

import uuid
from contextlib import suppress
from decimal import Decimal

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa

from ...state.ids.texts import Texts
from . import limits
from .batch import FIELD, FORMER, LOOSE_TYPES, Column, Faults, Role, series
from .numbers import as_integers

_FAULTLESS = (*LOOSE_TYPES, "category", FORMER)  # where an unusable value is just a missing one
_UNUSABLE = "the {} is neither text nor a number; --query can reach into a list or an object"
_ROUNDED = "the {} is a float too large to be exact; store it as text or an integer"
_TOO_LONG = "the {} is longer than {} bytes"
_as_json = msgspec.json.Encoder(decimal_format="number", enc_hook=lambda array: getattr(array, "tolist", str)()).encode


def read_ids(column: Column, role: Role, faults: Faults) -> Texts:
    """One id a row. Rows with no usable id are added to `faults`."""
    ids = Texts.from_arrow(column) if _is_ready(column) else texts_of(as_text(series(column), role, faults))
    lengths = np.diff(ids.offsets)
    if len(lengths) and not 0 < lengths.min() <= lengths.max() <= limits.ID_BYTES:
        lengths = lengths if ids.codes is None else lengths[ids.codes]
        faults.add(lengths == 0, f"no {role}")
        faults.add(lengths > limits.ID_BYTES, _TOO_LONG.format(role, limits.ID_BYTES))
    return ids


def texts_of(text: pl.Series) -> Texts:
    """A null is empty. Rows may share their bytes, so where spelling them out would take much room, they still do."""
    text = text.fill_null("") if text.null_count() else text
    if text.estimated_size() <= limits.BATCH_BYTES:
        return Texts.from_series(text)
    entries = Texts.from_series(distinct := text.unique())
    return entries.take(text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).to_numpy())


def as_text(column: pl.Series, role: Role, faults: Faults) -> pl.Series:
    """A number gives the same text whatever its type: 42, 42.0 and the decimal 42.00 are all `42`."""
    kind, faults = column.dtype, Faults(len(column)) if role.startswith(_FAULTLESS) else faults
    # A table's rows may share one long value, which nothing must copy for each.
    if kind in (pl.String, pl.Binary) and column.estimated_size() > limits.BATCH_BYTES and not role.startswith(FIELD):
        most = limits.NUMBER_BYTES if role in ("time", "rating") else limits.ID_BYTES
        too_long = (column.cast(pl.Binary).bin.size() > most).fill_null(False)
        faults.add(too_long.to_numpy(), _TOO_LONG.format(role, most))
        column = column.set(too_long, None)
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
    """Python values as one column: numbers if they all are whole or ratings, and otherwise text."""
    kinds = set(map(type, values)) - {type(None)}
    with suppress(UnicodeEncodeError, OverflowError, TypeError):
        if kinds <= {str} or kinds == {int}:
            return pl.Series(values, dtype=pl.Int64 if int in kinds else pl.String)
        if role == "rating" and kinds <= {int, float, Decimal}:
            return pl.Series(np.array(values, np.float64))
    texts, own = list(values), Faults(len(values)) if role.startswith((*_FAULTLESS, "rating")) else faults
    for row, value in enumerate(values):
        try:
            if not (value is None or (type(value) is str and value.isascii())):
                texts[row] = str(value) if type(value) is int else spelled(value, role)
        except ValueError as error:
            texts[row] = ascii(value) if role == "rating" else None  # for the reader of ratings to judge
            own.add([row], f"the {role} is not valid Unicode" if isinstance(error, UnicodeError) else str(error))
    return pl.Series(texts, dtype=pl.String)


def spelled(value: object, role: Role = FIELD) -> str | None:
    """Raises `ValueError` if the role cannot have such a value. For a query, any value will do, as JSON."""
    if isinstance(value, str):
        return value.encode().decode()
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
    if isinstance(value, int | uuid.UUID) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, bytes):
        if (text := value.decode(errors="surrogateescape")).isprintable():
            return text
        return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()
    if hasattr(value, "isoformat") and (role == "time" or role.startswith(FIELD)):
        return str(value.isoformat())
    if role.startswith(FIELD):
        return _as_json(value).decode()
    raise ValueError(_UNUSABLE.format(role))


def _is_ready(column: Column) -> bool:
    entries = getattr(column, "dictionary", column)
    return isinstance(entries, pa.StringArray | pa.LargeStringArray) and not (column.null_count or entries.null_count)
