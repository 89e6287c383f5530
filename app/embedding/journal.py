"""The events and alerts that the Bytewax operator needs after a restart, compressed, for its snapshots."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson
import pyarrow as pa

from ..operators.alerts.tracker import NONE_DROPPED, REMEMBERED, AlertTracker, Dropped
from ..operators.engine.ticks import Alert, Outcome
from ..state.errors import FirstlightError
from ..state.links.events import EARLIEST_NS, Events
from ..stream.live.watermark import Watermark
from ..stream.storage.encoding import from_batch, to_batch, without
from ..stream.storage.restore import StoredEvents
from ..stream.storage.tombstones import Tombstones, expiry_rows, sweep_is_due

FORMAT = 2  # adds removals, and everything that is read with a default below
_PAGE_EVENTS = 250_000


class Journal:
    """Pages change only when expired events leave them, so a snapshot costs only what has arrived since the last."""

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

    def add(self, events: Events | None, outcome: Outcome) -> None:
        self._now_ns = outcome.now_ns
        self._alerts += [orjson.dumps(alert).decode() for alert in outcome.alerts]
        if len(self._alerts) > 2 * max(self._alerts_when_compacted, REMEMBERED):
            self._compact_alerts()
        if events:
            self._unwritten.append(events)
            self._unwritten_events += len(events)
        if self._unwritten_events >= _PAGE_EVENTS:
            self._write_page()
        if outcome.expired:
            self._expiring += expiry_rows([outcome.expired])
        if self._expiring and sweep_is_due(self._now_ns, self._swept_ns, self._retain_ns):
            self._sweep()

    def snapshot(self) -> dict[str, Any]:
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
        return StoredEvents(map(_decoded, self._pages), self._count, self._now_ns, self._tombstones())

    def _tombstones(self) -> Tombstones:
        return Tombstones({"expiring": bytes(self._expiring), "expired": self._expired})

    def _write_page(self) -> None:
        if self._unwritten:
            self._pages.append(_encoded(self._unwritten))
            self._count += self._unwritten_events
            self._unwritten, self._unwritten_events = [], 0

    def _sweep(self) -> None:
        self._write_page()
        tombstones = self._tombstones()
        self._pages = list(self._swept_pages(tombstones))
        self._expiring, self._expired = bytearray(), tombstones.expired_hashes().tobytes()
        self._swept_ns = self._now_ns

    def _swept_pages(self, tombstones: Tombstones) -> Iterator[bytes]:
        for page in self._pages:
            events = _decoded(page)
            rest = without(events, tombstones.has_expired(events))
            self._count -= len(events) - len(rest)
            if rest:
                yield page if rest is events else _encoded([rest])

    def _compact_alerts(self) -> None:
        alerts = self.alerts()
        tracker = AlertTracker(alerts, self.dropped, bounded=True)
        kept = [text for text, alert in zip(self._alerts, alerts, strict=True) if tracker.remembers(alert)]
        self._alerts, self._alerts_when_compacted, self.dropped = kept, len(kept), tracker.dropped


def _encoded(parts: Sequence[Events]) -> bytes:
    batch, page = to_batch(parts), pa.BufferOutputStream()
    with pa.ipc.new_stream(page, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_batch(batch)
    return bytes(page.getvalue())


def _decoded(page: bytes) -> Events:
    return from_batch(pa.ipc.open_stream(page).read_next_batch())
