"""One key: hands each tick to the side branches, and collects their alerts."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from threading import Thread
from typing import NamedTuple, cast

from ...state.links.events import Awards
from ..alerts.tracker import AlertTracker
from ..discoverers.adopters import RatingNews
from ..engine.messages import TickHeader
from ..engine.ticks import Alert, Totals
from ..engine.wiring import Graph, whole
from ..links.shard import ItemShard
from .gathering import Gathering
from .protocol import Branch, BranchResult, BranchTables, ShardedBranch, Sources, WholeBranch
from .river_models import load_linear_models
from .runner import BranchThread, Trail


class BranchOutput(NamedTuple):
    alerts: list[Alert]
    models: dict[str, bytes] | None
    tables: list[BranchTables]


def max_rating_of(branches: Sequence[Branch]) -> float | None:
    """The top of the rating scale, or None if no branch needs ratings."""
    return next((branch.max_rating for branch in branches if hasattr(branch, "max_rating")), None)


class BranchesStep:
    """At most one of the branches is sharded."""

    def __init__(
        self,
        branches: Sequence[Branch],
        only_shard: ItemShard | None,
        tracker: AlertTracker,
        models: Mapping[str, bytes],
        live: bool,
    ) -> None:
        self._sharded = next((cast(ShardedBranch, each) for each in branches if hasattr(each, "wire")), None)
        unsharded = (cast(WholeBranch, each) for each in branches if each is not self._sharded)
        self._threads = {each.name: BranchThread(each, models.get(each.name), tracker) for each in unsharded}
        self._trails = {branch.name: Trail(live) for branch in branches}
        if self._sharded:
            self._sharded.restore(models.get(self._sharded.name), tracker)
        self._gathering = Gathering(only_shard)
        self._importing: Thread | None = None
        self._saving: deque[dict[str, bytes]] = deque()  # for each tick that asked, the models that have come

    @property
    def done_through(self) -> float:
        """The last tick that every branch has finished."""
        return min((trail.done_through for trail in self._trails.values()), default=math.inf)

    def wire(self, graph: Graph, sources: Sources) -> list[Future[BranchResult]]:
        """Adds the sharded branch's steps, and returns the edge from them to this one."""
        return self._sharded.wire(graph, sources).to_all(whole) if self._sharded else []

    def start(self) -> None:
        """Call before each tick, in the process that feeds them, so that river is imported while the log is read."""
        if self._importing is None and self._trails:
            self._importing = Thread(target=load_linear_models, name="river")
            self._importing.start()

    def __call__(
        self,
        header: TickHeader,
        awards: list[Awards],
        ratings: list[RatingNews],
        sharded: list[Future[BranchResult]],
        totals: list[Totals],
    ) -> BranchOutput:
        tick = self._gathering.tick(header, ratings, awards[0] if awards else None) if ratings else None
        events, results = totals[0].events, list[tuple[str, BranchResult]]()
        for name, trail in self._trails.items():
            results += ((name, each) for each in trail.collect(events))
            thread = self._threads.get(name)
            if job := thread.hand_over(header, tick, is_busy=bool(trail)) if thread and tick else sharded[0]:
                trail.add(header.number, events, job)
        for name, trail in self._trails.items() if header.settle else ():
            results += ((name, each) for each in trail.collect(events, settle=True))

        self._saving += [{}] * header.save
        for name, result in results:
            if result.model is not None:
                next(models for models in self._saving if name not in models)[name] = result.model
        is_saved = self._saving and len(self._saving[0]) == len(self._trails)
        alerts = [alert for _, result in results for alert in result.alerts]
        tables = [result.tables for _, result in results if result.tables]
        return BranchOutput(alerts, self._saving.popleft() if is_saved else None, tables)

    def wait(self) -> None:
        for trail in self._trails.values():
            trail.wait()

    def close(self) -> None:
        if self._importing:
            self._importing.join()
        for thread in self._threads.values():
            thread.close()
        if self._sharded:
            self._sharded.close()
