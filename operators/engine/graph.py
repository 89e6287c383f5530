"""The engine: its steps, who waits on whom, and how a tick enters them."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ...state.errors import FirstlightError
from ..alerts.step import AlertsStep
from ..alerts.tracker import NONE_DROPPED, AlertTracker, Dropped
from ..branches.protocol import Branch
from ..branches.step import BranchesStep
from ..discoverers.adopters import AdoptersStep
from ..discoverers.cutoff import CutoffStep
from ..discoverers.evidence import EvidenceStep
from ..discoverers.history import HistoryStep
from ..discoverers.rates import RatesStep
from ..discoverers.rule import RULES
from ..discoverers.users import UsersStep
from ..discoverers.verdicts import VerdictsStep
from ..links.decode import DecodeStep
from ..links.schedule import Schedule
from ..links.shard import ItemShard
from ..links.step import LinksStep
from ..settings import ScoringSettings
from .messages import Admitted, StoreOrders, TickHeader
from .ticks import Alert, Mode, Outcome, Tick, Totals
from .wiring import Graph, Step, whole

_LOADING_STEPS = ("decode", "links", "alerts")


class Engine:
    """All state and decisions, with no I/O. `stream.runtime.dataflow` runs it on Bytewax; `advance` runs it in place.

    `alerts` are those that earlier runs sent, and `models` what their side branches saved. Unless it is `live`, the
    events that it loads are all that it will get. It owns the threads of its steps: `close` it.
    """

    def __init__(
        self,
        scoring: ScoringSettings,
        shards: int = 1,
        branches: Sequence[Branch] = (),
        alerts: Iterable[Alert] = (),
        models: Mapping[str, bytes] | None = None,
        live: bool = False,
        dropped: Dropped = NONE_DROPPED,
    ) -> None:
        self.scoring, self.shards, self.branches = scoring, shards, branches
        self.tracker = AlertTracker(alerts, dropped, bounded=live)
        self._adding_ahead = None if live else ThreadPoolExecutor(shards, thread_name_prefix="links")
        max_rating = next((branch.max_rating for branch in branches if branch.max_rating), None)
        self.item_shards = [ItemShard(scoring, max_rating) for _ in range(shards)]
        only_shard = self.item_shards[0] if shards == 1 else None
        self.user_shards = [UsersStep(only_shard.users if only_shard else None) for _ in range(shards)]
        self.rates, self._verdicts = RatesStep(), VerdictsStep(scoring, self.tracker)
        self._branches = BranchesStep(branches, only_shard, self.tracker, models or {}, live)
        self._alerts = AlertsStep(scoring, self.tracker)
        self.feed = Step[Admitted]("feed", ())
        self.steps = self._wired()
        self._ticks = 0
        self._fingerprint = zlib.crc32(repr((scoring, shards, bool(branches), max_rating)).encode())

    @property
    def totals(self) -> Totals:
        """As of the last finished tick."""
        return self._alerts.totals

    def admit(self, tick: Tick) -> tuple[TickHeader, Admitted]:
        """Number a tick, and hand out its shares."""
        branches_done = int(min(self._ticks, self._branches.done_through))
        self._ticks += tick.mode is not Mode.LOAD
        settle = tick.settle or tick.last
        header = TickHeader(
            self._ticks, tick.now_ns, tick.mode, tick.save, settle, tick.last, branches_done, self._fingerprint
        )
        shares = tick.shares or [tick.events]
        orders = StoreOrders(tick.cuts_ns, tick.coming_events // self.shards, tick.erase, tick.expired_hashes)
        padded = [*shares, *[None] * (self.shards - len(shares))]
        return header, Admitted(padded, orders, tick.awards, self._verdicts.alerting())

    def run_step(self, step: Step[Any], shard: int, header: TickHeader, inbox: Iterable[Iterable[Any]]) -> Any:
        """`inbox` has the messages of each edge. A step that has no part in the tick gives None."""
        if header.fingerprint != self._fingerprint:
            raise FirstlightError("the processes of a cluster must be given the same settings")
        if header.mode is Mode.LOAD and step.name not in _LOADING_STEPS:
            return None
        return step.shards[shard](header, *([each for each in messages if each is not None] for messages in inbox))

    def advance(self, tick: Tick) -> Outcome:
        """Run one tick through every step, on this thread."""
        header, admitted = self.admit(tick)
        outputs: dict[Step[Any], list[Any]] = {self.feed: [admitted]}
        for step in self.steps:
            outputs[step] = []
            for shard in range(step.width):
                inbox = [
                    [edge.message(outputs[edge.sender][sender], shard) for sender in edge.senders_of(shard)]
                    for edge in step.edges
                ]
                outputs[step].append(self.run_step(step, shard, header, inbox))
        outcome: Outcome = outputs[self.steps[-1]][0]
        return outcome

    def close(self) -> None:
        if self._adding_ahead:
            self._adding_ahead.shutdown(cancel_futures=True)
        self._branches.close()

    def _wired(self) -> list[Step[Any]]:
        graph, feed, scoring, items = Graph(), self.feed, self.scoring, self.item_shards
        alerting = feed.to_all(lambda tick: tick.alerting)
        decode = graph.add("decode", [DecodeStep(self.shards)] * self.shards, feed.by_shard(lambda tick: tick.shares))
        links = graph.add(
            "links",
            [LinksStep(shard, scoring, Schedule(shard.store, self._adding_ahead)) for shard in items],
            feed.to_all(lambda tick: tick.orders),
            decode.by_shard(lambda decoded: decoded.by_item),
        )
        cutoff = graph.add("cutoff", [CutoffStep(scoring)], links.to_all(lambda folded: folded.degrees))
        adopters = graph.add(
            "adopters",
            [AdoptersStep(shard, self.shards, bool(self.branches)) for shard in items],
            links.local(whole),
            cutoff.to_all(lambda totals: totals.cutoff),
        )
        rates = graph.add("rates", [self.rates], cutoff.to_all(whole), adopters.to_all(lambda news: news.times))
        users = graph.add(
            "users", self.user_shards, alerting, adopters.by_shard(lambda news: news.users), rates.to_all(whole)
        )
        history = graph.add(
            "history",
            [HistoryStep(shard, RULES[scoring.rule]) for shard in items],
            users.to_all(lambda report: report.candidates),
            rates.to_all(whole),
        )
        verdicts = graph.add(
            "verdicts", [self._verdicts], rates.to_all(whole), users.to_all(whole), history.to_all(whole)
        )
        evidence = graph.add(
            "evidence",
            [EvidenceStep(shard, scoring.picks_per_day > 0) for shard in items],
            alerting,
            links.local(lambda folded: folded.made_early),
            verdicts.to_all(lambda found: [*found.fired, *found.resolved]),
        )
        branches = graph.add(
            "branches",
            [self._branches],
            feed.to_all(lambda tick: tick.awards),
            adopters.to_all(lambda news: news.branches),
            verdicts.to_all(lambda found: found.totals),
        )
        graph.add(
            "alerts",
            [self._alerts],
            feed.to_all(lambda tick: tick.orders.erase),
            decode.to_all(lambda decoded: [decoded.receipt]),
            links.to_all(lambda folded: folded.expired),
            verdicts.to_all(whole),
            evidence.to_all(whole),
            branches.to_all(whole),
        )
        return graph.steps
