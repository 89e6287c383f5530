"""Keyed by item: numbers the ids, drops repeats, and keeps item degrees and early-adopter lists."""

import copy
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ...state.links.backlog import Backlog
from ...state.links.events import Events, Numbered
from ...state.links.store import Added
from ...state.native.arrays import Array
from ..engine.messages import StepOutputs, TickHeader
from ..engine.ticks import Mode
from ..settings import ScoringSettings
from .admission import Admission
from .shard import Folded, ItemShard

_EVENTS_AHEAD = 200_000


class Growth(NamedTuple):
    events: int
    degrees: Array
    """For each new link, the degree it brought its item to."""


class LinksStep:
    def __init__(self, shard: ItemShard, scoring: ScoringSettings, has_branches: bool) -> None:
        self._shard, self._scoring, self._has_branches = shard, scoring, has_branches
        self._admission = Admission(scoring, shard.users, shard.items)
        self._backlog = Backlog()
        self._due_ns: deque[int] = deque()

    def __call__(self, header: TickHeader, decode: list[Events | None]) -> StepOutputs:
        shard, batches = self._shard, [self._admission.admit(events) for events in decode if events]
        if header.mode is Mode.LOAD:
            for batch in batches:
                self._backlog.add(batch)
            return {}
        events = Numbered.join(batches)
        if header.cuts_ns is not None:
            self._backlog.deal(header.cuts_ns, shard.log.spare(len(self._backlog)))
            self._replayed = self._replay(header.cuts_ns.tolist())
            self._due_ns = deque(header.cuts_ns.tolist())
        if self._due_ns:
            assert not events and header.now_ns == self._due_ns[0], "a replay's ticks come at its cuts, and alone"
            self._due_ns.popleft()
            events, added = next(self._replayed)
            if not self._due_ns:
                self._replayed.close()  # left open, it would keep a finished engine's memory until a collection
        else:
            shard.log.reserve(header.coming_events)
            added = shard.log.add(self._rated_enough(events))

        links = shard.log.links
        shard.chains.extend(links.user, added.new.stop, len(shard.users))
        adoptions = shard.adopters.add(links, added, shard.ids, len(shard.items), shard.cutoff)
        if len(added.moved):
            shard.era_tally.forget(links.user[added.moved])
        shard.folded = Folded(events, added, adoptions)
        return {"cutoff": Growth(len(events), adoptions.degrees)}

    def _replay(self, cuts_ns: list[int]) -> Generator[tuple[Numbered, Added], None, None]:
        """Drops the coming ticks' repeats on another thread, while this one is scored.

        That only appends to the log, since a later tick has no earlier time, and so no step sees the future.
        """
        size = max(1, _EVENTS_AHEAD * len(cuts_ns) // max(len(self._backlog), 1))  # ticks that are worth a hand-over
        groups = [map(self._release, cuts_ns[start : start + size]) for start in range(0, len(cuts_ns), size)]
        with ThreadPoolExecutor(1, thread_name_prefix="links") as thread:
            job = thread.submit(list, groups[0])
            for group in groups[1:]:
                released, job = job, thread.submit(list, group)
                yield from released.result()
        yield from job.result()

    def _release(self, cut_ns: int) -> tuple[Numbered, Added]:
        events = self._backlog.take(cut_ns)
        if self._has_branches:  # they read the events later, when links have been written over them
            events = copy.deepcopy(events)
        return events, self._shard.log.add(self._rated_enough(events))

    def _rated_enough(self, batch: Numbered) -> Numbered:
        least = self._scoring.min_rating
        return batch if least is None else batch.take(batch.ratings() >= np.float32(least))
