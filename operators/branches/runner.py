"""Runs one side branch on a thread of its own."""

import itertools
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ...state.links.events import Numbered
from ..engine.messages import TickHeader
from ..engine.ticks import Alert
from .protocol import Branch, BranchTables, BranchTick, Finding, UserChanges

_MOST_EVENTS_BEHIND = 4_000_000  # past this the dataflow waits for the branch, which bounds its memory


class BranchThread:
    """In a replay the branch trails by exactly one tick, so results do not depend on timing.

    Live it trails as far as it must, and the ticks that wait for it are merged.
    """

    def __init__(self, branch: Branch, model: bytes | None, alerts: list[Alert], live: bool) -> None:
        self.branch, self._live = branch, live
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=branch.name)
        self._restored = self._thread.submit(branch.restore, model, alerts)
        self._waiting: list[BranchTick] = []
        self._waiting_events = 0
        self.done_through = 0
        """The number of the last tick that the branch has finished, and whose results `advance` has returned."""
        self._running: deque[tuple[int, int, Future[list[Finding]]]] = deque()  # tick number, events, job

    def advance(self, header: TickHeader, tick: BranchTick) -> list[tuple[int, Finding]]:
        """Hand over a tick. Returns the findings that are ready, each with the number of its tick."""
        self._waiting.append(tick)
        self._waiting_events += len(tick.events)
        behind = self._waiting_events + sum(events for _, events, _ in self._running)
        findings = self._collect(wait=not self._live or behind > _MOST_EVENTS_BEHIND)
        if header.save or header.settle or not self._running:
            job = self._thread.submit(self._work, self._waiting)
            self._running.append((header.number, self._waiting_events, job))
            self._waiting, self._waiting_events = [], 0
        return findings + self._collect(wait=True) if header.settle else findings

    def save(self) -> Future[bytes]:
        return self._thread.submit(self.branch.save)

    def tables(self) -> BranchTables:
        return self._thread.submit(self.branch.tables).result()

    def close(self) -> None:
        """End the thread, once the job in hand is done. Jobs that have not begun are dropped."""
        self._thread.shutdown(cancel_futures=True)

    def _collect(self, wait: bool) -> list[tuple[int, Finding]]:
        findings = []
        while self._running and (wait or self._running[0][2].done()):
            number, _, job = self._running.popleft()
            findings += [(number, finding) for finding in job.result()]
            self.done_through = number
        return findings

    def _work(self, ticks: list[BranchTick]) -> list[Finding]:
        self._restored.result()
        return [finding for tick in _merged(ticks) for finding in self.branch.advance(tick)]


def _merged(ticks: list[BranchTick]) -> Iterator[BranchTick]:
    """Joins neighbours of one mode. A tick that brings awards stays apart."""
    for _, group in itertools.groupby(ticks, lambda tick: (tick.mode, tick.awards and id(tick))):
        run = list(group)
        changes = ((tick.changes.user, tick.changes.links, tick.changes.discoveries) for tick in run)
        yield (
            run[0]
            if len(run) == 1
            else replace(
                run[-1],
                events=Numbered.join([tick.events for tick in run]),
                links=Numbered.join([tick.links for tick in run]),
                moved=Numbered.join([tick.moved for tick in run]),
                changes=UserChanges(*map(np.concatenate, zip(*changes, strict=True))),
            )
        )
