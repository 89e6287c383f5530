"""One key: hands each tick to the side branches, and collects their alerts."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from ...state.links.events import Awards
from ..alerts.tracker import AlertTracker
from ..discoverers.adopters import BranchNews
from ..engine.messages import TickHeader
from ..engine.ticks import Alert, Totals
from ..links.shard import ItemShard
from .gathering import Gathering
from .protocol import Branch, BranchTables
from .runner import BranchThread


class BranchOutput(NamedTuple):
    alerts: list[Alert]
    models: dict[str, bytes] | None
    tables: list[BranchTables]


class BranchesStep:
    def __init__(
        self,
        branches: Sequence[Branch],
        only_shard: ItemShard | None,
        tracker: AlertTracker,
        models: Mapping[str, bytes],
        live: bool,
    ) -> None:
        self._threads = [BranchThread(branch, models.get(branch.name), tracker, live) for branch in branches]
        self._gathering = Gathering(only_shard)
        self._saving: deque[dict[str, Future[bytes]]] = deque()

    @property
    def done_through(self) -> float:
        """The last tick that every branch has finished."""
        return min((thread.done_through for thread in self._threads), default=math.inf)

    def __call__(
        self, header: TickHeader, awards: list[Awards], shards: list[BranchNews], totals: list[Totals]
    ) -> BranchOutput:
        alerts = []
        if self._threads:
            tick = self._gathering.tick(header, shards, totals[0], awards[0] if awards else None)
            alerts = [alert for thread in self._threads for alert in thread.advance(header, tick)]
        if header.save:
            self._saving.append({thread.branch.name: thread.save() for thread in self._threads})
        models = None
        if self._saving and (header.settle or all(job.done() for job in self._saving[0].values())):
            models = {name: job.result() for name, job in self._saving.popleft().items()}
        return BranchOutput(alerts, models, [thread.tables() for thread in self._threads] if header.last else [])

    def wait(self) -> None:
        for thread in self._threads:
            thread.wait()

    def close(self) -> None:
        for thread in self._threads:
            thread.close()
