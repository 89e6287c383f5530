"""Alerts as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import HTTPException
from fastapi.sse import format_sse_event

from ..queries.history import AlertHistory

MOST_LISTENERS = 100
_KEEP_ALIVE_S = 15
_GAP = format_sse_event(event="gap", data_str='{"detail":"some alerts are no longer held, and were skipped"}')


class AlertStream:
    """Each listener reads the history at its own pace, so a slow one costs no memory and holds nothing up."""

    def __init__(self, history: AlertHistory) -> None:
        self._history = history
        self._listeners: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}
        self._closed = False

    def wake(self) -> None:
        """Call from any thread when the history has grown."""
        for news, loop in self._listeners.copy().items():
            loop.call_soon_threadsafe(news.set)

    def close(self) -> None:
        """Ends each stream once it has sent what there is."""
        self._closed = True
        self.wake()

    def listen(self, last_id: str | None) -> AsyncIterator[bytes]:
        """The alerts after the one with this id, or from now on."""
        if len(self._listeners) >= MOST_LISTENERS:
            raise HTTPException(429, f"{MOST_LISTENERS} alert streams are already open")
        seen = self._history.number_of(last_id) if last_id else self._history.count
        return self._events(seen)

    async def _events(self, seen: int | None) -> AsyncIterator[bytes]:
        news = asyncio.Event()
        self._listeners[news] = asyncio.get_running_loop()
        try:
            yield format_sse_event(retry=1000)
            while True:
                news.clear()
                is_last, entries = self._closed, self._history.after(seen or 0)
                if seen is None or (entries and entries[0].number > seen + 1):
                    yield _GAP
                events = (format_sse_event(data_str=entry.json, id=entry.id) for entry in entries)
                yield b"".join(events) or format_sse_event(comment="nothing new")
                seen = entries[-1].number if entries else seen or 0
                if is_last:
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), _KEEP_ALIVE_S)
        finally:
            del self._listeners[news]
