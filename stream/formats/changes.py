"""Change feeds: Debezium's envelope around a table's row, and Kafka Connect's around a value."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from .batch import LOOSE_TYPES, Batch, Mapping, Role, series
from .ids import as_text

_ROW = re.compile(r"^(payload\.)?(before|after)\.")
CHANGE = "change "
"""Starts the roles of the envelope's fields."""
DELETED, DELETED_AT = "deleted", "deleted at"
_OF_THE_ROW = ("user", "item", "category", "type", *LOOSE_TYPES)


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


def with_deletes(batch: Batch) -> Batch:
    """If it is a change feed's, each delete has the ids and types of the row before it, and `DELETED_AT` for its time.

    An update of the user or the item is followed by a delete as well.
    """

    def text(role: Role) -> pl.Series:
        return as_text(series(batch.columns[role]), role.removeprefix(CHANGE), batch.faults)

    if CHANGE + "op" not in batch.columns or {"d", "u"}.isdisjoint((op := text(CHANGE + "op")).to_list()):
        return batch
    pairs = {
        role: (text(CHANGE + role), text(role)) for role in _OF_THE_ROW if {role, CHANGE + role} <= {*batch.columns}
    }
    differs = [(old != new).eq_missing(True) for role, (old, new) in pairs.items() if role in ("user", "item")]
    rows = np.sort(np.append(np.arange(len(op)), np.flatnonzero(op.eq_missing("u").to_numpy() & np.any(differs, 0))))
    deleted = op.eq_missing("d")[rows] | pl.Series(np.diff(rows, prepend=-1) == 0)
    columns = {role: series(column)[rows] for role, column in batch.columns.items()}
    columns |= {role: old[rows].zip_with(deleted, new[rows]) for role, (old, new) in pairs.items()}
    clock = columns.get(CHANGE + "time", op.clear(len(rows))).cast(pl.Int64, strict=False).set(~deleted, None)
    time = pl.select(pl.when(~deleted).then(columns["time"])).to_series()
    added = {"time": time, DELETED: deleted, DELETED_AT: clock.cast(pl.Datetime("ms"))}
    return batch.take(rows, {**columns, **added}, batch.filtered)
