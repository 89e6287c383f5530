"""Runs the parts of a backtest side by side."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from multiprocessing.pool import AsyncResult, ThreadPool
from threading import Semaphore
from typing import Any, TypeVar

from ..output.console import Progress

_Result = TypeVar("_Result")


class Jobs:
    """Starts them in the order given, `at_once` at a time. Work on the caller's own thread holds a `turn` too.

    It is a `ThreadPool` because Ctrl-C would wait for the running jobs of an executor.
    """

    def __init__(self, at_once: int) -> None:
        self._pool, self._started = ThreadPool(at_once), list[AsyncResult[Any]]()
        self.turn, self._is_closed = Semaphore(at_once), False

    def start(self, job: Callable[[], _Result]) -> Callable[[], _Result]:
        """Returns what gives its result, once `finish` has returned."""
        self._started.append(started := self._pool.apply_async(self._in_turn, [job]))
        return started.get

    def finish(self, progress: Progress) -> None:
        """Waits for all of them, and raises the error of any that failed."""
        while waiting := [job for job in self._started if not job.ready()]:
            progress("Testing", len(self._started) - len(waiting), len(self._started))
            waiting[0].wait(0.1)  # Ctrl-C cannot end a wait without a timeout
        for job in self._started:
            job.get()

    def close(self) -> None:
        """No more will start."""
        self._is_closed = True
        self._pool.terminate()

    def _in_turn(self, job: Callable[[], _Result]) -> _Result:
        with self.turn:
            if self._is_closed:
                raise CancelledError
            return job()
