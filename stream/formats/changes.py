"""Change feeds: Debezium's envelope around a table's row, and Kafka Connect's around a value."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from ...state.native.arrays import Array
from .batch import Column, Faults, Mapping, Role, series
from .ids import as_text

_ROW = re.compile(r"^(payload\.)?(before|after)\.")
CHANGE = "change "
"""Starts the roles of the envelope's fields."""


def is_change_feed(names: Sequence[str]) -> bool:
    has_row = any(_ROW.match(name) or name.endswith("source.ts_ms") for name in names)
    return has_row and not {"op", "payload.op"}.isdisjoint(names)


def row_fields(names: Sequence[str]) -> list[str]:
    """Without those of an envelope. A delete's row is named as an insert's would be."""
    if is_change_feed(names):
        return list(dict.fromkeys(_ROW.sub(r"\1after.", name) for name in names if _ROW.match(name)))
    is_wrapped = any(name.split(".")[0] == "payload" for name in names)
    added = re.compile("__(op|ts_|source_)" + r"|schema\." * is_wrapped)  # by Debezium's unwrapping, or by Connect
    return [name for name in names if not added.match(name)]


def with_both_rows(names: Sequence[str]) -> list[str]:
    """If they are a change feed's, adds the fields that a sample of only inserts, or only deletes, has not shown."""
    row = row_fields(names) if is_change_feed(names) else []
    return [*names, *row, *(_ROW.sub(r"\1before.", name) for name in row)]


def with_changes(mapping: Mapping) -> Mapping:
    """If it maps a change feed's rows, adds the fields that a delete has in their place."""
    if CHANGE + "op" in mapping or not (row := _ROW.match(mapping.get("user", ""))):
        return mapping
    envelope = row[1] or ""
    before = {CHANGE + role: _ROW.sub(r"\1before.", name) for role, name in mapping.items() if role != "rating"}
    return mapping | before | {CHANGE + "op": f"{envelope}op", CHANGE + "time": f"{envelope}source.ts_ms"}


def implied_deletes(columns: dict[Role, Column], rows: Array) -> tuple[Array, dict[Role, Column]] | None:
    """Those of these rows that are updates of the user or the item, and the columns of a delete for each."""

    def text(role: Role) -> pl.Series:
        return as_text(series(columns[role]).gather(rows), role, Faults(len(rows)))

    if not columns.keys() >= {CHANGE + "op", CHANGE + "user", CHANGE + "item"}:
        return None
    differs = (text(CHANGE + "user") != text("user")) | (text(CHANGE + "item") != text("item"))
    if not len(moved := rows[np.flatnonzero(((text(CHANGE + "op") == "u") & differs).fill_null(False))]):
        return None
    own: dict[Role, Column] = {role: series(column).gather(moved) for role, column in columns.items()}
    return moved, own | {CHANGE + "op": pl.repeat("d", len(moved), eager=True)}


def take_deletes(columns: dict[Role, Column], faults: Faults) -> tuple[Array, pl.Series] | None:
    """Puts the ids and types of deleted rows into `columns`. Gives a mask of those rows, and each change's time."""

    def text(role: Role) -> pl.Series:
        column = series(columns[role]) if role in columns else pl.Series(dtype=pl.String).clear(faults.size)
        is_id = role.endswith(("user", "item"))
        return as_text(column, role.removeprefix(CHANGE), faults if is_id else Faults(faults.size))

    if CHANGE + "op" not in columns or not (deleted := (text(CHANGE + "op") == "d").fill_null(False)).any():
        return None
    for role in [role for role in columns if CHANGE + role in columns and role != "time"]:
        columns[role] = text(CHANGE + role).zip_with(deleted, text(role))
    return deleted.to_numpy(), text(CHANGE + "time").cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
