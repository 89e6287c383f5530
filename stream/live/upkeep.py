"""Work on the state folder between checkpoints: erasures first, then expiry, merging and compaction."""

import logging
import time
from collections.abc import Callable, Generator, Iterator
from itertools import islice
from typing import TypeVar

from ...operators.engine.ticks import Outcome
from ...state.links.events import EARLIEST_NS, Subjects
from ..sinks.delivery import Delivery
from ..storage.erasure import Erasure
from ..storage.erasure_requests import Request
from ..storage.expiry import sweep_expired
from ..storage.folder import StateFolder
from ..storage.tombstones import sweep_is_due
from .checkpoints import Checkpoints
from .collector import Collector
from .erasure_slices import ErasureSlices
from .services import Services

_log = logging.getLogger(__name__)

_Result = TypeVar("_Result")

_POLL_S = 0.1
_SINKS_S = 5  # how long an erasure waits for the sinks to take its notices


class Upkeep:
    """Called by the feed, which it never keeps waiting: each step on disk runs on the checkpoints' thread."""

    def __init__(
        self,
        folder: StateFolder,
        checkpoints: Checkpoints,
        delivery: Delivery,
        services: Services,
        collector: Collector,
        retain_ns: int | None,
    ) -> None:
        self._services, self._collector = services, collector
        self._folder, self._checkpoints, self._delivery, self._retain_ns = folder, checkpoints, delivery, retain_ns
        self.on_erased: Callable[[Subjects], None] = lambda subjects: None
        """For whatever else holds alerts. It is called on the checkpoints' thread, once the engine is done."""
        self.has_earlier_requests = Request.oldest(folder.path) is not None
        """Whether erasures that were asked for before the run began are still to be done."""
        self._is_erasing = False
        self._slices = ErasureSlices()
        self._engine_is_erasing = False
        self._now_ns = EARLIEST_NS
        self._sweep: Iterator[None] | None = None
        self._work = self._all_work()

    @property
    def needs_tick(self) -> bool:
        return bool(self._slices) or self._engine_is_erasing

    def advance(self) -> None:
        """Only when all that was collected is in a tick and with the checkpoints. Raises what made a step fail."""
        next(self._work)

    def next_slice(self) -> Subjects | None:
        """For `Tick.erase`."""
        self._engine_is_erasing |= bool(self._slices)
        return self._slices.take() if self._slices else None

    def record(self, outcome: Outcome) -> None:
        self._engine_is_erasing, self._now_ns = outcome.erasing, outcome.now_ns
        self._slices.tick_finished()
        if outcome.expired:
            self._checkpoints.add_expired(outcome.expired)

    def finish(self, should_stop: Callable[[], bool]) -> Iterator[None]:
        """Waits for what is due on disk, since a run that stops at the end may never be idle for long enough."""
        while not (self._is_erasing or should_stop()):
            (has_more,) = yield from self._services.awaited([self._checkpoints.run(self._tidy)])
            if not has_more:
                return

    def _all_work(self) -> Iterator[None]:
        while True:
            if erasure := (yield from self._on_disk(self._next_erasure)):
                yield from self._erase(erasure)
                continue
            self.has_earlier_requests = False
            if not (yield from self._on_disk(self._tidy)):
                yield from _wait(_POLL_S)

    def _erase(self, erasure: Erasure) -> Iterator[None]:
        began_at, subjects = time.monotonic(), erasure.subjects
        _log.info("Erasing %d users and %d items", len(subjects.users), len(subjects.items))
        self._is_erasing = True
        yield from self._on_disk(lambda: self._services.set_erasing(subjects))
        yield from self._collector.drain()  # what a worker has read ahead may still have events of theirs
        self._slices.begin(subjects)
        self._checkpoints.stage_events()
        steps = erasure.erase_events()
        while (yield from self._on_disk(lambda: _take_step(steps))):
            pass
        while self.needs_tick:
            yield
        yield from _wait(_SINKS_S, self._delivery.is_busy)
        yield from self._on_disk(lambda: self._end(erasure))
        self._is_erasing = False
        _log.info("Erased in %.1f s", time.monotonic() - began_at)

    def _on_disk(self, step: Callable[[], _Result]) -> Generator[None, None, _Result]:
        job = self._checkpoints.run(step)
        while not job.done():
            yield
        return job.result()

    def _next_erasure(self) -> Erasure | None:
        if (request := Request.oldest(self._folder.path)) is None:
            return None
        self._sweep = None  # its segments are about to be replaced; it begins again afterwards
        return Erasure(self._folder, request)

    def _end(self, erasure: Erasure) -> None:
        with self._delivery.revising():
            erasure.erase_alerts()
        self._delivery.compact()
        self.on_erased(erasure.subjects)
        erasure.finish(self._now_ns)
        self._services.set_erasing(None)

    def _tidy(self) -> bool:
        """Takes one step, and returns whether there may be more."""
        folder, stored = self._folder, self._folder.manifest
        if self._sweep:
            self._sweep = self._sweep if _take_step(self._sweep) else None
        elif len(folder.tombstones.expiring) and sweep_is_due(stored.progress.now_ns, stored.swept_ns, self._retain_ns):
            self._sweep = sweep_expired(folder)
        else:
            self._delivery.compact()
            return folder.merge_segments()
        return True


def _take_step(steps: Iterator[None]) -> bool:
    """False if there was none left."""
    return bool(list(islice(steps, 1)))


def _wait(most_s: float, while_true: Callable[[], bool] = lambda: True) -> Iterator[None]:
    ends_at = time.monotonic() + most_s
    while while_true() and time.monotonic() < ends_at:
        yield
