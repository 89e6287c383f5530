"""What is kept of erased and expired ids, so that their events stay out: a hash of the id, and times."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np

from ...state.ids.interner import Interner
from ...state.ids.texts import Texts
from ...state.ids.tie_break import id_hashes
from ...state.links.events import EARLIEST_NS, Events, Expired
from ...state.native.arrays import Array, distinct

FOLDER = "tombstones"

Kind: TypeAlias = Literal["users", "items", "expiring", "expired"]
"""Erased users and items; expired items whose events may still be stored; and those whose events have left."""

HASH = np.dtype("<u8")
"""All that is kept of an `expired` item."""
ROW = np.dtype([("hash", HASH), ("through_ns", "<i8"), ("erased_ns", "<i8")])
"""Events up to `through_ns` are gone. So are those up to `erased_ns`, unless their record was written after it."""

WrittenMs: TypeAlias = Callable[[Array], Array]
"""Gives the times at which the records behind some rows of a batch were written."""

_SWEEPS_PER_RETENTION = 16


def hashes_of(ids: Texts) -> Array:
    """The `id_hashes` of each row."""
    names = Interner()
    numbers = names.intern(ids)
    return id_hashes(names, np.arange(len(names))).take(numbers)


def rows_of(ids: Texts, through_ns: Array | int, erased_ns: int = EARLIEST_NS) -> bytes:
    rows = np.empty(len(ids), ROW)
    rows["hash"], rows["through_ns"], rows["erased_ns"] = hashes_of(ids), through_ns, erased_ns
    return rows.tobytes()


def expiry_rows(reports: Sequence[Expired]) -> bytes:
    return b"".join(rows_of(report.item, report.through_ns) for report in reports)


def sweep_is_due(now_ns: int, swept_ns: int, retain_ns: int | None) -> bool:
    """Whether to rewrite stored events without the expired ones, which bounds both what lingers and the rewriting."""
    return abs(now_ns - swept_ns) >= (retain_ns or 0) // _SWEEPS_PER_RETENTION


class TombstoneTable:
    def __init__(self, content: bytes) -> None:
        self.rows = np.frombuffer(content, ROW)

    def __len__(self) -> int:
        return len(self.rows)

    def __reduce__(self) -> tuple[type[Self], tuple[bytes]]:
        return type(self), (self.rows.tobytes(),)

    def covers(self, ids: Texts, time_ns: Array, written_ms: WrittenMs | None = None) -> Array:
        """Which events are gone. Those newer than every tombstone, as live ones are, cost one comparison."""
        gone = np.zeros(len(ids), np.bool_)
        old = np.flatnonzero(time_ns <= self._newest_ns)
        if len(old) and len(self):
            hashes, through_ns, erased_ns = self._by_hash
            asked = hashes_of(ids.take(old))
            places = np.searchsorted(hashes, asked).clip(max=len(hashes) - 1)
            found = hashes[places] == asked
            rows, places = old[found], places[found]
            gone[rows] = time_ns[rows] <= through_ns[places]
            doubtful = ~gone[rows] & (time_ns[rows] <= erased_ns[places])
            rows, places = rows[doubtful], places[doubtful]
            gone[rows] = written_ms(rows) <= erased_ns[places] // 10**6 if written_ms else True
        return gone

    @cached_property
    def _newest_ns(self) -> int:
        return max(int(self.rows[name].max(initial=EARLIEST_NS)) for name in ("through_ns", "erased_ns"))

    @cached_property
    def _by_hash(self) -> tuple[Array, Array, Array]:
        """Each hash once, in order, with its latest times."""
        rows = self.rows[np.argsort(self.rows["hash"])]
        hashes, starts = np.unique(rows["hash"], return_index=True)
        return hashes, np.maximum.reduceat(rows["through_ns"], starts), np.maximum.reduceat(rows["erased_ns"], starts)


class Tombstones:
    """Never changed once made, so any thread may ask. `contents` are the stored bytes of each kind."""

    def __init__(self, contents: Mapping[Kind, bytes]) -> None:
        self.contents = contents
        self.users = TombstoneTable(contents.get("users", b""))
        self.items = TombstoneTable(contents.get("items", b""))
        self.expiring = TombstoneTable(contents.get("expiring", b""))

    def with_written(self, written: Mapping[Kind, bytes], appended: bool) -> "Tombstones":
        """`written` is added to what there is of each kind, or else takes its place."""
        new = {kind: self.contents.get(kind, b"") + rows if appended else rows for kind, rows in written.items()}
        return Tombstones({**self.contents, **new})

    def covers(self, events: Events, written_ms: WrittenMs | None = None) -> Array:
        """Which of these newly read events must stay out."""
        gone = np.zeros(len(events), np.bool_)
        for table, ids in ((self.users, events.user), (self.items, events.item), (self.expiring, events.item)):
            if len(table):
                gone |= table.covers(ids, events.time_ns, written_ms)
        return gone

    def has_expired(self, events: Events) -> Array:
        """Which of these stored events have expired."""
        return self.expiring.covers(events.item, events.time_ns)

    def erased_hashes(self) -> Array:
        return np.concatenate([self.users.rows["hash"], self.items.rows["hash"]])

    def expired_hashes(self) -> Array:
        """Of every item that has ever expired, each once."""
        return distinct(np.append(np.frombuffer(self.contents.get("expired", b""), HASH), self.expiring.rows["hash"]))
