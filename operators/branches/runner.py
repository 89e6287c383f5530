"""Runs one side branch on a thread of its own."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait

from ...state.links.events import Changes
from ..alerts.tracker import AlertTracker
from ..engine.messages import TickHeader
from ..engine.ticks import Alert
from .merging import merged
from .protocol import Branch, BranchTables, BranchTick

_MOST_CHANGES_BEHIND = 4_000_000  # past this the dataflow waits for the branch, which bounds its memory


class BranchThread:
    """In a replay the branch trails by exactly one tick, so results do not depend on timing.

    Live it trails as far as it must, and the ticks that wait for it are merged.
    """

    def __init__(self, branch: Branch, model: bytes | None, tracker: AlertTracker, live: bool) -> None:
        self.branch, self._live = branch, live
        self.done_through = 0
        """The number of the last tick that the branch has finished, and whose alerts `advance` has returned."""
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=branch.name)
        self._restored = self._thread.submit(branch.restore, model, tracker)
        self._waiting: list[BranchTick] = []
        self._waiting_changes = 0
        self._running: deque[tuple[int, int, Future[list[Alert]]]] = deque()  # tick number, changes, job

    def advance(self, header: TickHeader, tick: BranchTick) -> list[Alert]:
        """Hand over a tick. Returns the alerts that are ready."""
        self._waiting.append(tick)
        self._waiting_changes += max(_size(tick.link_changes), _size(tick.rating_changes))
        behind = self._waiting_changes + sum(changes for _, changes, _ in self._running)
        alerts = self._collect(wait=not self._live or behind > _MOST_CHANGES_BEHIND)
        if header.save or header.settle or not self._running:
            job = self._thread.submit(self._work, self._waiting)
            self._running.append((header.number, self._waiting_changes, job))
            self._waiting, self._waiting_changes = [], 0
        return alerts + self._collect(wait=True) if header.settle else alerts

    def wait(self) -> None:
        """Until it has worked through what it was handed. Its alerts still come with the next tick."""
        wait([job for _, _, job in self._running])

    def save(self) -> Future[bytes]:
        return self._thread.submit(self.branch.save)

    def tables(self) -> BranchTables:
        return self._thread.submit(self.branch.tables).result()

    def close(self) -> None:
        """End the thread, once the job in hand is done. Jobs that have not begun are dropped."""
        self._thread.shutdown(cancel_futures=True)

    def _collect(self, wait: bool) -> list[Alert]:
        alerts = []
        while self._running and (wait or self._running[0][2].done()):
            number, _, job = self._running.popleft()
            alerts += job.result()
            self.done_through = number
        return alerts

    def _work(self, ticks: list[BranchTick]) -> list[Alert]:
        self._restored.result()
        return [alert for tick in merged(ticks) for alert in self.branch.advance(tick)]


def _size(changes: Changes) -> int:
    return len(changes.removed) + len(changes.added)
