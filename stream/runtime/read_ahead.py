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

    It stays at most `depth` items ahead, and pauses while those waiting take `most_bytes` by `size_of`.
    """

    def __init__(
        self,
        open_items: Callable[[], Iterable[Item]],
        depth: int = 32,
        size_of: Callable[[Item], int] = lambda _: 0,
        most_bytes: int = MOST_BYTES,
    ) -> None:
        self._ready: queue.Queue[tuple[Item, int] | BaseException] = queue.Queue(depth)
        self._size_of, self._waiting_bytes, self._room = size_of, 0, threading.Condition()
        self._most_bytes, self._closed = most_bytes, False
        self._ending: BaseException | None = None
        # A daemon, because a read of standard input cannot be interrupted.
        self._thread = threading.Thread(target=self._read, args=(open_items,), name="read-ahead", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Item]:
        with suppress(StopIteration):
            while True:
                yield from self.take(wait=True)

    def take(self, wait: bool, enough_bytes: int = 0) -> list[Item]:
        """Items that are ready. Only if it may `wait` a moment does it raise an error, or `StopIteration`."""
        items, size = list[Item](), 0
        with suppress(queue.Empty):
            while not (self._ending or (items and size >= enough_bytes)):
                # Polars' signal handler resumes an untimed wait, which Ctrl-C could then never end.
                if isinstance(ready := self._ready.get(wait and not items, timeout=0.1), tuple):
                    items.append(ready[0])
                    size += ready[1]
                else:
                    self._ending = ready
        self._count(-size)
        if self._ending and wait and not items:
            raise self._ending
        return items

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

    def _read(self, open_items: Callable[[], Iterable[Item]]) -> None:
        try:
            for item in open_items():
                self._count(size := self._size_of(item))
                self._ready.put((item, size))
                with self._room:
                    self._room.wait_for(lambda: self._closed or self._waiting_bytes < self._most_bytes)
                if self._closed:
                    return
        except BaseException as error:
            self._ready.put(error)
        else:
            self._ready.put(StopIteration())
