"""Alerts as server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from fastapi import HTTPException, Response
from fastapi.sse import EventSourceResponse, format_sse_event
from starlette.types import Receive, Scope, Send

from ..queries.history import AlertHistory

MOST_LISTENERS = 100
START = "start"
"""The event id of the place before the first alert."""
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

    def response(self, last_id: str | None) -> Response:
        """The alerts after the event with this id, or from now on."""
        if last_id:
            seen = 0 if last_id == START else self._history.number_of(last_id)
        else:
            seen, last_id = next(((entry.number, entry.id) for entry in self._history.latest(1)), (0, START))
        news = asyncio.Event()
        return _Stream(self._events(news, seen, last_id), self._listening(news))

    @contextmanager
    def _listening(self, news: asyncio.Event) -> Iterator[None]:
        if len(self._listeners) >= MOST_LISTENERS:
            raise HTTPException(429, f"{MOST_LISTENERS} alert streams are already open", {"Retry-After": "5"})
        self._listeners[news] = asyncio.get_running_loop()
        try:
            yield
        finally:
            del self._listeners[news]

    async def _events(self, news: asyncio.Event, seen: int | None, last_id: str) -> AsyncIterator[bytes]:
        # An event without data moves a client's Last-Event-ID and is not shown to it.
        opening = format_sse_event(id=START if seen is None else last_id, retry=1000)
        yield _GAP + opening if seen is None else opening
        seen = self._history.dropped_through if seen is None else seen
        while True:
            news.clear()
            is_last, entries = self._closed, self._history.after(seen)
            if seen < self._history.dropped_through:
                yield _GAP
            events = (format_sse_event(data_str=entry.json, id=entry.id) for entry in entries)
            yield b"".join(events) or format_sse_event(comment="nothing new")
            seen = entries[-1].number if entries else seen
            if is_last:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), _KEEP_ALIVE_S)


class _Stream(EventSourceResponse):
    """Holds its place from before the headers are sent until the client has gone, even if no event is ever read."""

    def __init__(self, events: AsyncIterator[bytes], place: AbstractContextManager[None]) -> None:
        super().__init__(events, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
        self._place = place

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._place:
            await super().__call__(scope, receive, send)
