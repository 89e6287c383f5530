"""Every event and alert that the Bytewax operator has seen, compressed, for its snapshots."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson
import pyarrow as pa

from ..operators.engine.ticks import Alert
from ..state.errors import FirstlightError
from ..state.links.events import Events
from .columns import from_arrow, to_arrow

FORMAT = 1
_PAGE_EVENTS = 250_000


class Journal:
    """Pages are written once and never change, so a snapshot costs only what has arrived since the last."""

    def __init__(self, saved: dict[str, Any] | None) -> None:
        saved = saved or {"format": FORMAT, "pages": (), "alerts": ()}
        if saved["format"] > FORMAT:
            raise FirstlightError("this flow's recovery data was written by a later release of firstlight")
        self._pages: list[bytes] = list(saved["pages"])
        self._alerts: list[str] = list(saved["alerts"])
        self._unwritten: list[Events] = []
        self._unwritten_events = 0

    def add(self, events: Events | None, alerts: Sequence[Alert]) -> None:
        self._alerts += [orjson.dumps(alert).decode() for alert in alerts]
        if events:
            self._unwritten.append(events)
            self._unwritten_events += len(events)
        if self._unwritten_events >= _PAGE_EVENTS:
            self._write_page()

    def snapshot(self) -> dict[str, Any]:
        if self._unwritten:
            self._write_page()
        return {"format": FORMAT, "pages": tuple(self._pages), "alerts": tuple(self._alerts)}

    def alerts(self) -> list[Alert]:
        return [orjson.loads(alert) for alert in self._alerts]

    def events(self) -> Iterator[Events]:
        return (from_arrow(pa.ipc.open_stream(page).read_next_batch()) for page in self._pages)

    def _write_page(self) -> None:
        batch, page = to_arrow(self._unwritten), pa.BufferOutputStream()
        with pa.ipc.new_stream(page, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_batch(batch)
        self._pages.append(page.getvalue().to_pybytes())
        self._unwritten, self._unwritten_events = [], 0
