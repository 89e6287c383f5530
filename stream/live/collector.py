"""Asks the workers to read their partitions, and collects their reports. Each has one request at a time."""

import time
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future
from typing import Any, NamedTuple

from ..kafka.decoding import RejectedRecord
from ..kafka.source import Assignment
from ..kafka.watch import Look
from .intake import Intake
from .reports import Batch, Report
from .services import Services
from .worker_source import LONG_BATCH, Request, WorkerSource

_PATIENCE_S = 0.5  # then the others go on without a worker that was expected to answer at once


class Collected(NamedTuple):
    batches: list[Batch]
    rejects: list[RejectedRecord]
    accepted: int


class _Asked(NamedTuple):
    answer: Future[Report]
    remembered: dict[str, Any]
    awaited_until: float


class Collector:
    """Workers that have just had records answer at once, and are waited for, so that one tick takes all their batches.

    The others answer when they have news, so a quiet stream costs no ticks.
    """

    def __init__(self, services: Services, intake: Intake, fingerprint: int) -> None:
        """`fingerprint` is that of the settings for reading records."""
        self._services, self._intake, self._fingerprint = services, intake, fingerprint
        self._asked: dict[int, _Asked] = {}
        self._looks: dict[int, Look] = {}  # the last that each worker was told of
        self._quiet: set[int] = set()
        self._is_shared_out = False

    @property
    def is_due_to_share_out(self) -> bool:
        return not (self._is_shared_out or self._asked) and self._intake.may_share_out

    def share_out(self) -> Generator[None, None, None]:
        """Neighbouring partitions go to different processes, in case there are fewer of them than workers."""
        cluster, progress, calls = self._services.cluster, self._intake.progress(), []
        topics = sorted(self._intake.positions[0].topics)
        for worker, source in enumerate(self._services.sources):
            process, place = divmod(worker, cluster.workers)
            assignment = Assignment(topics, place * cluster.processes + process, cluster.shards)
            calls.append(source.call(WorkerSource.follow, assignment, progress, self._fingerprint))
        self._intake.share_out((yield from self._services.awaited(calls)))
        self._is_shared_out = True

    def collect(self, is_holding: bool) -> Collected | None:
        """After a wait of milliseconds at most. None if reports are about to come.

        A worker with a backlog reads on while the engine works on these batches.
        """
        for worker in range(len(self._intake.positions)):
            if worker not in self._asked:
                self._ask(worker, is_holding)
        if not self._wait():
            return None
        reports = self._accept()
        if reports:
            self._intake.advance_clock()
        for worker, report in reports.items():
            if report.accepted > LONG_BATCH and not (self._intake.failure or self.is_due_to_share_out):
                self._ask(worker, is_holding)
        return Collected(
            [batch for report in reports.values() for batch in report.batches],
            [reject for report in reports.values() for reject in report.rejects],
            sum(report.accepted for report in reports.values()),
        )

    def drain(self) -> Iterator[None]:
        """Ends once `collect` has given all that the workers had been asked for as it began."""
        answers = {asked.answer for asked in self._asked.values()}
        while any(asked.answer in answers for asked in self._asked.values()):
            yield

    def _ask(self, worker: int, is_holding: bool) -> None:
        intake, is_prompt = self._intake, worker not in self._quiet
        look, agreed = intake.watch.look, intake.remembered
        request = Request(
            None if self._looks.get(worker) is look else look,
            None if intake.positions[worker].remembered == agreed else agreed,
            is_prompt,
            is_holding,
        )
        answer = self._services.sources[worker].call(WorkerSource.take, request)
        self._looks[worker], intake.is_reading = look, True
        self._asked[worker] = _Asked(answer, agreed, time.monotonic() + _PATIENCE_S * is_prompt)

    def _wait(self) -> bool:
        """Whether every worker that is waited for has answered."""
        now, everyone = time.monotonic(), self._asked.values()
        if awaited := [asked.answer for asked in everyone if asked.awaited_until > now]:
            self._services.pause_for(awaited)
        else:
            self._services.pause_for([asked.answer for asked in everyone], FIRST_COMPLETED)
        return all(answer.done() for answer in awaited)

    def _accept(self) -> dict[int, Report]:
        reports = {}
        for worker in [worker for worker, asked in self._asked.items() if asked.answer.done()]:
            asked = self._asked.pop(worker)
            report = reports[worker] = asked.answer.result()
            self._intake.accept(worker, report, asked.remembered)
            (self._quiet.discard if report.accepted else self._quiet.add)(worker)
        return reports
