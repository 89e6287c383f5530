"""Reads on a thread of its own, so that decoding overlaps start-up and scoring."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class ReadAhead(Generic[Item]):
    """Starts at once, and stays at most `depth` items ahead. An error is raised where its item would have come."""

    def __init__(self, open_items: Callable[[], Iterable[Item]], depth: int = 32) -> None:
        self._ready: queue.Queue[tuple[Item] | BaseException] = queue.Queue(depth)
        self._closed = False
        # A daemon, because a read of standard input cannot be interrupted.
        threading.Thread(target=self._read, args=(open_items,), name="read-ahead", daemon=True).start()

    def __iter__(self) -> Iterator[Item]:
        while isinstance(ready := self._ready.get(), tuple):
            yield ready[0]
        if not isinstance(ready, StopIteration):
            raise ready

    def close(self) -> None:
        self._closed = True
        while not self._ready.empty():
            self._ready.get()

    def _read(self, open_items: Callable[[], Iterable[Item]]) -> None:
        try:
            for item in open_items():
                self._ready.put((item,))
                if self._closed:
                    return
        except BaseException as error:
            self._ready.put(error)
        else:
            self._ready.put(StopIteration())
