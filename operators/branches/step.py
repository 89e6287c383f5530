"""One key: gathers each tick from all shards for the side branches, and collects what they find."""

from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...state.ids.remapper import IdRemapper
from ...state.links.events import Awards, Numbered
from ..discoverers.adopters import BranchNews
from ..engine.messages import StepOutputs, TickHeader
from ..engine.ticks import Alert, Totals
from ..links.shard import ItemShard
from .protocol import Branch, BranchTables, BranchTick, Finding, UserChanges
from .runner import BranchThread


class BranchOutput(NamedTuple):
    findings: list[tuple[int, Finding]]
    models: dict[str, bytes] | None
    tables: list[BranchTables]


class BranchesStep:
    def __init__(
        self,
        branches: Sequence[Branch],
        only_shard: ItemShard | None,
        alerts: list[Alert],
        models: Mapping[str, bytes],
        live: bool,
    ) -> None:
        self._threads = [BranchThread(branch, models.get(branch.name), alerts, live) for branch in branches]
        self._users = IdRemapper(only_shard.users if only_shard else None)
        self._items = IdRemapper(only_shard.items if only_shard else None)
        self._saving: deque[dict[str, Future[bytes]]] = deque()

    def __call__(
        self, header: TickHeader, feed: list[Awards | None], adopters: list[BranchNews], verdicts: list[Totals]
    ) -> StepOutputs:
        findings = []
        if self._threads:
            tick = self._gather(header, adopters, verdicts[0], feed[0])
            findings = [found for thread in self._threads for found in thread.advance(header, tick)]
        if header.save:
            self._saving.append({thread.branch.name: thread.save() for thread in self._threads})
        models = None
        if self._saving and (header.settle or all(job.done() for job in self._saving[0].values())):
            models = {name: job.result() for name, job in self._saving.popleft().items()}
        tables = [thread.tables() for thread in self._threads] if header.last else []
        return {"alerts": BranchOutput(findings, models, tables)}

    def _gather(
        self, header: TickHeader, shards: list[BranchNews], totals: Totals, awards: Awards | None
    ) -> BranchTick:
        users, items = self._users, self._items
        events, new_links, moved, gained, lost = [], [], [], [], []
        for sender, news in enumerate(shards):
            users.learn(sender, news.new_users)
            items.learn(sender, news.new_items)
            events.append(self._translated(sender, news.events))
            new_links.append(self._translated(sender, news.links))
            moved.append(self._translated(sender, news.moved))
            gained.append(users.translate(sender, news.gained))
            lost.append(users.translate(sender, news.lost))
        links = Numbered.join(new_links)
        rows = [len(links), sum(map(len, gained)), sum(map(len, lost))]
        changes = UserChanges(
            np.concatenate([links.user, *gained, *lost]),
            np.repeat(np.array([1, 0, 0], np.int32), rows),
            np.repeat(np.array([0, 1, -1], np.int32), rows),
        )
        return BranchTick(
            now_ns=header.now_ns,
            mode=header.mode,
            last=header.last,
            events=Numbered.join(events),
            links=links,
            moved=Numbered.join(moved),
            changes=changes,
            totals=totals,
            awards=awards,
            users=users.names,
            items=items.names,
        )

    def _translated(self, sender: int, batch: Numbered) -> Numbered:
        user, item = self._users.translate(sender, batch.user), self._items.translate(sender, batch.item)
        return replace(batch, user=user, item=item)
