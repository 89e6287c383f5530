"""The events and alerts that bring an embedded engine back, compressed, for a snapshot or a state folder."""

from collections.abc import Callable, Iterator, Sequence
from time import monotonic
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from ..operators.alerts.erasure import redacted
from ..operators.alerts.tracker import NONE_DROPPED, REMEMBERED, AlertTracker, Dropped
from ..operators.engine.ticks import Alert, Outcome
from ..state.errors import FirstlightError
from ..state.links.events import EARLIEST_NS, Events, Subjects
from ..state.native.arrays import Array
from ..stream.live.watermark import Watermark
from ..stream.storage.encoding import from_batch, to_batch, without
from ..stream.storage.erasure import events_of
from ..stream.storage.restore import StoredEvents
from ..stream.storage.segments import MOST_EVENTS
from ..stream.storage.snapshot import Snapshot
from ..stream.storage.tombstones import Tombstones, expiry_rows, sweep_is_due

FORMAT = 2  # adds removals, and everything that is read with a default below
_PAGE_EVENTS, _PAGE_PARTS = 250_000, 1000
_SWEEPING_SHARE = 0.05  # of the time, at most


class Journal:
    """Pages change only when events expire or are erased, so a snapshot costs only what has come since the last."""

    def __init__(self, saved: dict[str, Any] | None, retain_ns: int | None = None) -> None:
        saved = saved or {"format": FORMAT, "pages": (), "alerts": ()}
        if saved["format"] > FORMAT:
            raise FirstlightError("this flow's recovery data was written by a later release of firstlight")
        self._retain_ns = retain_ns
        self._pages: list[bytes] = list(saved["pages"])
        self._alerts: list[str] = list(saved["alerts"])
        self._alerts_when_compacted = 0
        self.dropped = Dropped(*saved.get("dropped", NONE_DROPPED))
        self._expiring = bytearray(saved.get("expiring", b""))
        self._expired: bytes = saved.get("expired", b"")
        self._swept_ns: int = saved.get("swept_ns", EARLIEST_NS)
        self._may_sweep_at = 0.0
        self._unwritten: list[Events] = []
        self._unwritten_events = 0
        self._count: int = saved.get("count", 0)
        self._now_ns: int = saved.get("now_ns", EARLIEST_NS)
        if saved["format"] == 1:  # which kept neither
            watermark = Watermark()
            for events in map(_decoded, self._pages):
                watermark.observe(events.time_ns)
                self._count += len(events)
            watermark.finish()
            self._now_ns = watermark.now_ns

    @classmethod
    def of(cls, snapshot: Snapshot, retain_ns: int | None) -> "Journal":
        journal, contents = cls(None, retain_ns), snapshot.tombstones.contents
        journal._pages = [_encoded([events]) for events in snapshot.events()]
        journal._count, journal._now_ns = snapshot.manifest.events, snapshot.manifest.progress.now_ns
        journal._expiring, journal._expired = bytearray(contents.get("expiring", b"")), contents.get("expired", b"")
        alerts, journal.dropped = snapshot.sent()
        journal._alerts = [orjson.dumps(alert).decode() for alert in alerts]
        return journal

    def add(self, events: Events | None, outcome: Outcome) -> None:
        self._now_ns = outcome.now_ns
        self._alerts += [orjson.dumps(alert).decode() for alert in outcome.alerts]
        if len(self._alerts) > 2 * max(self._alerts_when_compacted, REMEMBERED):
            self._compact_alerts()
        for part in _in_parts(events) if events else ():
            self._unwritten.append(part)
            self._unwritten_events += len(part)
            if self._unwritten_events >= _PAGE_EVENTS or len(self._unwritten) >= _PAGE_PARTS:
                self._write_page()
        if outcome.expired:
            self._expiring += expiry_rows([outcome.expired])
        # Where history is played in, the clock would call for a sweep of all events in nearly every tick.
        if (began_at := monotonic()) >= self._may_sweep_at:
            self._sweep_if_due()
            self._may_sweep_at = began_at + (monotonic() - began_at) / _SWEEPING_SHARE

    def erase(self, subjects: Subjects) -> None:
        """Takes out their events and alerts, the notices of this erasure too."""
        self._remove(events_of(subjects))
        kept = [rest for alert in self.alerts() if (rest := redacted(alert, subjects))]
        self.dropped = self.dropped._replace(any=self.dropped.any or len(kept) < len(self._alerts))
        self._alerts = [orjson.dumps(alert).decode() for alert in kept]

    def sweep(self) -> None:
        """Takes out the events that have expired."""
        if self._expiring:
            tombstones = self._tombstones()
            self._remove(tombstones.has_expired)
            self._expiring, self._expired = bytearray(), tombstones.expired_hashes().tobytes()
            self._swept_ns = self._now_ns

    def snapshot(self) -> dict[str, Any]:
        self._sweep_if_due()
        self._write_page()
        return {
            "format": FORMAT,
            "pages": tuple(self._pages),
            "count": self._count,
            "now_ns": self._now_ns,
            "alerts": tuple(self._alerts),
            "dropped": tuple(self.dropped),
            "expiring": bytes(self._expiring),
            "expired": self._expired,
            "swept_ns": self._swept_ns,
        }

    def alerts(self) -> list[Alert]:
        return [orjson.loads(alert) for alert in self._alerts]

    def stored(self) -> StoredEvents:
        self._write_page()
        return StoredEvents(map(_decoded, self._pages), self._count, self._now_ns, self._tombstones())

    def _sweep_if_due(self) -> None:
        if sweep_is_due(self._now_ns, self._swept_ns, self._retain_ns):
            self.sweep()

    def _tombstones(self) -> Tombstones:
        return Tombstones({"expiring": bytes(self._expiring), "expired": self._expired})

    def _write_page(self) -> None:
        if self._unwritten:
            self._pages.append(_encoded(self._unwritten))
            self._count += self._unwritten_events
            self._unwritten, self._unwritten_events = [], 0

    def _remove(self, doomed: Callable[[Events], Array]) -> None:
        self._write_page()
        self._pages = list(self._pages_without(doomed))

    def _pages_without(self, doomed: Callable[[Events], Array]) -> Iterator[bytes]:
        """Small pages are joined, or each sweep would leave one more for every later sweep to open."""
        small: list[Events] = []
        for page in self._pages:
            events = _decoded(page)
            rest = without(events, doomed(events))
            self._count -= len(events) - len(rest)
            if small and sum(map(len, small)) + len(rest) > _PAGE_EVENTS:
                yield _encoded(small)
                small = []
            if 2 * len(rest) > _PAGE_EVENTS and not small:
                yield page if rest is events else _encoded([rest])
            elif rest:
                small.append(rest)
        if small:
            yield _encoded(small)

    def _compact_alerts(self) -> None:
        alerts = self.alerts()
        tracker = AlertTracker(alerts, self.dropped, bounded=True)
        kept = [text for text, alert in zip(self._alerts, alerts, strict=True) if tracker.remembers(alert)]
        self._alerts, self._alerts_when_compacted, self.dropped = kept, len(kept), tracker.dropped


def _in_parts(events: Events) -> Iterator[Events]:
    """Small enough for a page to become one segment of a state folder."""
    parts = -(-len(events) // (MOST_EVENTS - _PAGE_EVENTS))
    return map(events.take, np.array_split(np.arange(len(events)), parts)) if parts > 1 else iter([events])


def _encoded(parts: Sequence[Events]) -> bytes:
    batch, page = to_batch(parts), pa.BufferOutputStream()
    with pa.ipc.new_stream(page, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_batch(batch)
    return bytes(page.getvalue())


def _decoded(page: bytes) -> Events:
    return from_batch(pa.ipc.open_stream(page).read_next_batch())
