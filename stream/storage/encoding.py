"""Events as one Arrow batch, as every store keeps them. Ids are dictionaries, so a restore interns each once.

Arrays pass between NumPy and Arrow through Polars, since pyarrow would load pandas for it.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from ...state.ids.interner import Interner
from ...state.ids.texts import Texts, as_series
from ...state.links.events import Events
from ...state.native.arrays import Array


def to_batch(parts: Sequence[Events], shared: bool = False) -> pa.RecordBatch:
    """`shared` says that the one part came `from_batch`, so that its dictionaries can be used as they are."""
    dictionary = (lambda columns: columns[0]) if shared else _dictionary
    columns = {
        "user": _to_arrow(dictionary([part.user for part in parts])),
        "item": _to_arrow(dictionary([part.item for part in parts])),
        "time_ns": _joined([part.time_ns for part in parts]),
    }
    if any(part.rating is not None for part in parts):
        columns["rating"] = _joined([part.ratings() for part in parts])
    if any(part.removed is not None and part.removed.any() for part in parts):
        columns["removed"] = _joined([part.removals() for part in parts])
    if any(part.category is not None for part in parts):
        columns["category"] = _to_arrow(dictionary([part.categories() for part in parts]))
    return pa.record_batch(columns)


def from_batch(batch: pa.RecordBatch) -> Events:
    rating, removed = (
        as_series(batch[name]).to_numpy() if name in batch.schema.names else None for name in ("rating", "removed")
    )
    user, item = Texts.from_arrow(batch["user"]), Texts.from_arrow(batch["item"])
    category = Texts.from_arrow(batch["category"]) if "category" in batch.schema.names else None
    return Events(user, item, as_series(batch["time_ns"]).to_numpy(), rating, removed, category)


def without(events: Events, gone: Array) -> Events:
    """All but the rows of a mask. Unlike `Events.take`, it leaves no trace of an id that only those rows had."""
    if not gone.any():
        return events
    kept = events.take(np.flatnonzero(~gone))
    category = None if kept.category is None else _used(kept.category)
    return Events(_used(kept.user), _used(kept.item), kept.time_ns, kept.rating, kept.removed, category)


def _dictionary(columns: Sequence[Texts]) -> Texts:
    names = Interner()
    codes = np.concatenate([names.intern(column) for column in columns])
    entries = names.all_texts()
    return _used(Texts(entries.offsets, entries.data, codes))  # a part's own dictionary may have ids that no row uses


def _used(column: Texts) -> Texts:
    """Without the entries of its dictionary that no row uses."""
    assert column.codes is not None
    used = np.zeros(len(column.offsets) - 1, np.bool_)
    used[column.codes] = True
    if used.all():
        return column
    entries = Texts.from_arrow(Texts(column.offsets, column.data).to_arrow().filter(_joined([used])))
    return Texts(entries.offsets, entries.data, (np.cumsum(used, dtype=np.int32) - 1).take(column.codes))


def _to_arrow(column: Texts) -> pa.Array:
    assert column.codes is not None
    entries = Texts(column.offsets, column.data).to_arrow()
    return pa.DictionaryArray.from_arrays(_joined([column.codes.view(np.int32)]), entries, safe=False)


def _joined(parts: Sequence[Array]) -> pa.Array:
    return pl.Series(np.concatenate(parts) if parts[1:] else parts[0]).to_arrow()
