"""Keeps the events of forgotten users and items from coming back to a detector."""

import time

import numpy as np

from ..state.ids.texts import Texts
from ..state.links.events import EARLIEST_NS, Events, Subjects
from ..stream.storage.encoding import without
from ..stream.storage.rejects import mentions
from ..stream.storage.tombstones import Tombstones, rows_of
from .intake import Reject


class Erasures:
    """Holds hashes, and no id."""

    def __init__(self, stored: Tombstones | None = None, newest_ns: int = EARLIEST_NS) -> None:
        contents = stored.contents if stored else {}
        self.tombstones = Tombstones(
            {kind: rows for kind, rows in contents.items() if kind in ("users", "items") and rows}
        )
        self._newest_ns = newest_ns

    @property
    def clear_from_ns(self) -> int:
        """No single event of this time or later is kept out."""
        tables = self.tombstones.users, self.tombstones.items
        return max((int(table.rows["through_ns"].max()) + 1 for table in tables if len(table)), default=EARLIEST_NS)

    def add(self, subjects: Subjects) -> None:
        earlier, times_ns = self.tombstones.contents, (self._newest_ns, time.time_ns())
        users = earlier.get("users", b"") + rows_of(Texts.of(subjects.users), *times_ns)
        items = earlier.get("items", b"") + rows_of(Texts.of(subjects.items), *times_ns)
        self.tombstones = Tombstones({"users": users, "items": items})

    def admit(self, events: Events | None, is_history: bool) -> Events | None:
        """History may hold anything from before an erasure. Other events count as written now."""
        if not events:
            return events
        self._newest_ns = max(self._newest_ns, int(events.time_ns.max()))
        if not self.tombstones.contents:
            return events
        written_ms = None if is_history else lambda rows: np.full(len(rows), np.iinfo(np.int64).max)
        return without(events, self.tombstones.covers(events, written_ms))


def without_mentions(rejects: list[Reject], subjects: Subjects) -> list[Reject]:
    if not rejects or not (ids := subjects.users | subjects.items):
        return rejects
    records = (reject.record for reject in rejects)
    texts = [
        (each if isinstance(each, bytes) else str(each).encode(errors="replace")).decode(errors="replace")
        for each in records
    ]
    return [reject for reject, is_named in zip(rejects, mentions(texts, ids), strict=True) if not is_named]
