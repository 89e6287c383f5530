"""What each process of a live run does for the feed, and how the feed reaches it."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import ALL_COMPLETED, Future, wait
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from ...operators.engine.questions import Questions, Shard
from ...operators.engine.ticks import SourceOrder
from ...state.links.events import Events, Subjects
from ...state.native.arrays import Array
from ..runtime.services import LocalService, Result, Service, results
from ..runtime.settings import WorkerSettings
from ..storage.repeats import event_hashes
from ..storage.shares import Shares
from ..storage.tombstones import Kind
from .reports import Batch
from .screening import Screening
from .worker_source import Release, WorkerSource

_Served = TypeVar("_Served")

_WAIT_S = 0.005


class OwnServices:
    """Those of this process: a source for each worker, its shares of the state folder, and its screening."""

    def __init__(
        self,
        cluster: WorkerSettings,
        shares: LocalService[Shares],
        make_source: Callable[[int, Screening], WorkerSource],
    ) -> None:
        first = cluster.process_id * cluster.workers
        self._shares, self._screening = shares, LocalService(Screening(), "screening")
        self.sources = {
            worker: make_source(worker, self._screening.served) for worker in range(first, first + cluster.workers)
        }
        self._threads = {worker: LocalService(source, "source") for worker, source in self.sources.items()}

    def offer(self, questions: Questions) -> None:
        for worker, source in self._threads.items():
            questions.shards[worker].services.update(source=source, shares=self._shares, screening=self._screening)

    def close(self) -> None:
        self._screening.close()
        for service in self._threads.values():
            service.close()
            service.served.close()


class Services:
    """Those of all processes, as process 0 calls them. Other processes answer only while the dataflow runs."""

    def __init__(self, cluster: WorkerSettings, questions: Questions) -> None:
        self.cluster, self._catalog = cluster, questions.shards[0].catalog
        self.has_released = False
        firsts = range(0, cluster.shards, cluster.workers)
        self.sources: list[Service[WorkerSource]] = [_Reach(questions, n, "source") for n in range(cluster.shards)]
        """By worker. The other two are by process."""
        self.shares: list[Service[Shares]] = [_Reach(questions, worker, "shares") for worker in firsts]
        self.screenings: list[Service[Screening]] = [_Reach(questions, worker, "screening") for worker in firsts]

    def pause_for(self, calls: Iterable[Future[Any]], until: str = ALL_COMPLETED) -> None:
        """A moment at most. In a cluster not at all, since the answers come through the feed's thread."""
        if self.cluster.processes == 1:
            wait(calls, _WAIT_S, until)

    def awaited(self, calls: Iterable[Future[Result]]) -> Generator[None, None, list[Result]]:
        """For the feed, which gives no tick meanwhile."""
        self.pause_for(futures := list(calls))
        while not all(future.done() for future in futures):
            yield None
            self.pause_for(futures)
        return [future.result() for future in futures]

    def release(self, batches: Sequence[Batch], is_loaded: bool = False) -> list[SourceOrder | None]:
        """The orders of the tick that takes them. The catalogue is told of their categories."""
        numbers: list[list[int]] = [[] for _ in self.sources]
        for batch in batches:
            numbers[batch.worker].append(batch.number)
            self.has_released = True
            if batch.categories:
                self._catalog.observe(batch.categories.events)
        return [SourceOrder(None, Release(own, is_loaded)) if own else None for own in numbers]

    def add_tombstones(self, written: Mapping[Kind, bytes], appended: bool) -> None:
        """Blocks until every process has them."""
        needed: dict[Kind, bytes] = {kind: rows for kind, rows in written.items() if kind != "expired"}
        if needed:
            results(each.call(Screening.add_tombstones, needed, appended) for each in self.screenings)

    def set_erasing(self, subjects: Subjects | None) -> None:
        """Blocks likewise."""
        results(each.call(Screening.set_erasing, subjects) for each in self.screenings)

    def ask_if_stored(self, events: Events) -> list[Future[Array]]:
        """Each process's answer is a mask."""
        hashes = event_hashes(events)
        return [each.call(Shares.have, hashes) for each in self.shares]

    def are_stored(self, events: Events) -> Array:
        """Blocks until every process has answered."""
        stored: Array = np.logical_or.reduce(results(self.ask_if_stored(events)))
        return stored


class _Reach(Generic[_Served]):
    def __init__(self, questions: Questions, worker: int, name: str) -> None:
        self._questions, self._worker, self._name = questions, worker, name

    def call(self, method: Callable[..., Result], *arguments: Any, **named: Any) -> Future[Result]:
        question, shard = partial(_call, self._name, method, arguments, named), self._questions.shards[self._worker]
        if self._name in shard.services:
            return question(shard)
        assert self._questions.courier, "the dataflow is running"
        answer: Future[Any] = self._questions.courier.send(self._worker, question)
        return answer


def _call(
    name: str, method: Callable[..., Result], arguments: Sequence[Any], named: Mapping[str, Any], shard: Shard
) -> Future[Result]:
    service: LocalService[Any] = shard.services[name]
    return service.call(method, *arguments, **named)
