"""Lets a side branch trail the ticks, and runs one that is not sharded on a thread of its own."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from ..alerts.tracker import AlertTracker
from ..engine.messages import TickHeader
from .merging import merged
from .protocol import BranchResult, BranchTick, WholeBranch

_MOST_EVENTS_BEHIND, _MOST_JOBS_BEHIND = 4_000_000, 500  # past these the dataflow waits, which bounds its memory


class _Job(NamedTuple):
    tick: int
    events: int
    """The engine's total after that tick."""
    result: Future[BranchResult]


class Trail:
    """A branch's unfinished ticks. In a replay it trails by exactly one, so results do not depend on timing."""

    def __init__(self, live: bool) -> None:
        self._live, self._jobs, self._events_done = live, deque[_Job](), 0
        self.done_through = 0
        """The number of the last tick whose result has been collected."""

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def add(self, tick: int, events: int, result: Future[BranchResult]) -> None:
        self._jobs.append(_Job(tick, events, result))

    def collect(self, events: int, settle: bool = False) -> list[BranchResult]:
        """Those that are ready, and those that the branch may not trail by any longer."""
        jobs, results = self._jobs, []
        while jobs:
            is_far_behind = events - self._events_done > _MOST_EVENTS_BEHIND or len(jobs) > _MOST_JOBS_BEHIND
            if self._live and not (settle or is_far_behind or jobs[0].result.done()):
                break
            self.done_through, self._events_done, result = jobs.popleft()
            results.append(result.result())
        return results

    def wait(self) -> None:
        """Until the branch has worked through what it was handed. The results still come with the next tick."""
        wait([job.result for job in list(self._jobs)])


class BranchThread:
    """Live, the ticks that wait for the branch are merged."""

    def __init__(self, branch: WholeBranch, model: bytes | None, tracker: AlertTracker) -> None:
        self._branch = branch
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=branch.name)
        self._restored = self._thread.submit(branch.restore, model, tracker)
        self._waiting: list[BranchTick] = []

    def hand_over(self, header: TickHeader, tick: BranchTick, is_busy: bool) -> Future[BranchResult] | None:
        """None if the tick is kept, to go with a later one."""
        self._waiting.append(tick)
        if is_busy and not (header.save or header.settle):
            return None
        ticks, self._waiting = self._waiting, []
        return self._thread.submit(self._work, header, ticks)

    def close(self) -> None:
        """End the thread, once the job in hand is done. Jobs that have not begun are dropped."""
        self._thread.shutdown(cancel_futures=True)

    def _work(self, header: TickHeader, ticks: list[BranchTick]) -> BranchResult:
        self._restored.result()
        branch = self._branch
        alerts = [alert for tick in merged(ticks) for alert in branch.advance(tick)]
        return BranchResult(alerts, branch.save() if header.save else None, branch.tables() if header.last else None)
