"""Keeps HTTP connections from using up the files that the engine needs. uvicorn itself accepts any number."""

import asyncio
import resource
import socket

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

MOST_CONNECTIONS = 1000
ACCEPTED_AT_ONCE = 8
"""uvicorn's `backlog`. asyncio accepts this many before any is counted, so it bounds how far the limit is passed."""


def most_connections() -> int:
    """A third of the process's files, since a connection may also hold a static file open."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return MOST_CONNECTIONS if files == resource.RLIM_INFINITY else min(files // 3, MOST_CONNECTIONS)


class Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or []:
            listener.listen(socket.SOMAXCONN)  # `backlog` also shortened the kernel's queue, which costs us no files


def bounded_protocol(most: int) -> type[asyncio.Protocol]:
    """Past the limit, a new connection displaces the one that has kept us waiting longest, so probes still get in."""

    class Bounded(H11Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            connections[self] = None
            if len(connections) > most:
                displaced = next(each for each in connections if each.waits_on_client)  # at worst, this one
                del connections[displaced]
                displaced.transport.abort()

        def connection_lost(self, exc: Exception | None) -> None:
            connections.pop(self, None)
            super().connection_lost(exc)

        def on_response_complete(self) -> None:
            if self in connections:
                connections[self] = connections.pop(self)
            super().on_response_complete()

        @property
        def waits_on_client(self) -> bool:
            """For a request, for the rest of one, or to read an answer."""
            return not self.cycle or self.cycle.response_complete or self.cycle.more_body or self.flow.write_paused

    connections: dict[Bounded, None] = {}  # in the order in which they opened or were last answered
    return Bounded
