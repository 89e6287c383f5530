"""Reads on a thread of its own, so that decoding overlaps start-up and scoring."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Generic, TypeVar

Item = TypeVar("Item")

MOST_BYTES = 192 * 2**20


class ReadAhead(Generic[Item]):
    """Starts at once. An error is raised where its item would have come.

    It stays at most `depth` items ahead, and pauses while those waiting take `MOST_BYTES` by `size_of`.
    """

    def __init__(
        self, open_items: Callable[[], Iterable[Item]], depth: int = 32, size_of: Callable[[Item], int] = lambda _: 0
    ) -> None:
        self._ready: queue.Queue[tuple[Item, int] | BaseException] = queue.Queue(depth)
        self._size_of, self._waiting_bytes, self._room = size_of, 0, threading.Condition()
        self._closed = False
        # A daemon, because a read of standard input cannot be interrupted.
        self._thread = threading.Thread(target=self._read, args=(open_items,), name="read-ahead", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Item]:
        while isinstance(ready := self._next(), tuple):
            self._count(-ready[1])
            yield ready[0]
        if not isinstance(ready, StopIteration):
            raise ready

    def close(self) -> None:
        self._closed = True
        self._count(0)
        while not self._ready.empty():
            self._ready.get()
        self._thread.join(timeout=1)  # a thread still inside a native reader when Python exits can crash it

    def _count(self, size: int) -> None:
        with self._room:
            self._waiting_bytes += size
            self._room.notify()

    def _next(self) -> tuple[Item, int] | BaseException:
        while True:  # Polars' signal handler resumes an untimed wait, which Ctrl-C could then never end
            with suppress(queue.Empty):
                return self._ready.get(timeout=0.1)

    def _read(self, open_items: Callable[[], Iterable[Item]]) -> None:
        try:
            for item in open_items():
                self._count(size := self._size_of(item))
                self._ready.put((item, size))
                with self._room:
                    self._room.wait_for(lambda: self._closed or self._waiting_bytes < MOST_BYTES)
                if self._closed:
                    return
        except BaseException as error:
            self._ready.put(error)
        else:
            self._ready.put(StopIteration())
