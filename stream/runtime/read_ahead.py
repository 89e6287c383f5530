"""Reads on a thread of its own, so that decoding overlaps start-up and scoring."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Generic, TypeVar

Item = TypeVar("Item")


class ReadAhead(Generic[Item]):
    """Starts at once, and stays at most `depth` items ahead. An error is raised where its item would have come."""

    def __init__(self, open_items: Callable[[], Iterable[Item]], depth: int = 32) -> None:
        self._ready: queue.Queue[tuple[Item] | BaseException] = queue.Queue(depth)
        self._closed = False
        # A daemon, because a read of standard input cannot be interrupted.
        self._thread = threading.Thread(target=self._read, args=(open_items,), name="read-ahead", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Item]:
        while isinstance(ready := self._next(), tuple):
            yield ready[0]
        if not isinstance(ready, StopIteration):
            raise ready

    def close(self) -> None:
        self._closed = True
        while not self._ready.empty():
            self._ready.get()
        self._thread.join(timeout=1)  # a thread still inside a native reader when Python exits can crash it

    def _next(self) -> tuple[Item] | BaseException:
        while True:  # Polars' signal handler resumes an untimed wait, which Ctrl-C could then never end
            with suppress(queue.Empty):
                return self._ready.get(timeout=0.1)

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
