"""The engine: its steps, who waits on whom, and how a tick enters them."""

import zlib
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from ...state.ids.texts import Texts
from ...state.links.events import EARLIEST_NS
from ..alerts.step import AlertsStep
from ..alerts.tracker import NONE_DROPPED, AlertTracker, Dropped
from ..branches.protocol import Branch, Sources
from ..branches.step import BranchesStep, BranchOutput, max_rating_of
from ..catalog.catalog import Catalog
from ..discoverers.adopters import AdoptersStep, ShardNews
from ..discoverers.alerting import Alerting
from ..discoverers.cutoff import CutoffStep, Popularity
from ..discoverers.evidence import EvidenceStep
from ..discoverers.followers import FollowersStep
from ..discoverers.history import HistoryStep
from ..discoverers.nominees import NomineesStep
from ..discoverers.picks import Picks, PicksStep
from ..discoverers.rates import Rated, RatesStep
from ..discoverers.thresholds import Thresholds, ThresholdsStep
from ..discoverers.users import Counted, UserShard
from ..discoverers.verdicts import Verdicts, VerdictsStep
from ..growth.evidence import GrowthStep, Tested
from ..growth.outcomes import OutcomesStep
from ..growth.payoffs import PayoffsStep
from ..growth.peers import PeersStep
from ..growth.planning import Plan, PlanningStep
from ..links.route import RouteStep
from ..links.schedule import Schedule
from ..links.shard import ItemShard
from ..links.step import Folded, LinksStep
from ..picking.forecasts import forecasts_of
from ..settings import ScoringSettings
from .envelopes import Envelope
from .messages import Admitted, StoreOrders, TickHeader
from .questions import Questions, Shard
from .rounds import Rounds
from .ticks import Alert, Mode, Outcome, Share, Tick, Totals
from .wiring import Graph, Step, whole
from .worker import Worker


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
        catalog: Catalog | None = None,
    ) -> None:
        self.scoring, self.shards, self.branches, self.is_live = scoring, shards, branches, live
        self.catalog, self.forecasts = Catalog() if catalog is None else catalog, forecasts_of(branches)
        self.tracker = AlertTracker(alerts, dropped, bounded=live)
        self._adding_ahead = None if live else ThreadPoolExecutor(shards, thread_name_prefix="links")
        max_rating = max_rating_of(branches)
        self.item_shards = [ItemShard(scoring, max_rating) for _ in range(shards)]
        only_shard = self.item_shards[0] if shards == 1 else None
        shared_users = only_shard.users if only_shard else None
        self.user_shards = [UserShard(shared_users, scoring.grades_growth) for _ in range(shards)]
        pairs = enumerate(zip(self.item_shards, self.user_shards, strict=True))
        self.questions = Questions([Shard(number, *pair, self.catalog, branches, {}) for number, pair in pairs])
        self.rates, self.payoffs, self.alerting = RatesStep(), PayoffsStep(), Alerting(self.tracker)
        self.planning = PlanningStep(live)
        self._branches = BranchesStep(branches, only_shard, self.tracker, models or {}, live)
        self._alerts = AlertsStep(scoring, self.tracker, self.catalog, self.forecasts)
        self.now_ns = self.from_ns = EARLIEST_NS
        """The event clock, and the time before which links do not count for their users."""
        self._window_ns = scoring.window_ns
        self._ticks = 0
        self._fingerprint = zlib.crc32(repr((scoring, shards, [x.name for x in branches], max_rating, live)).encode())
        self.rounds = Rounds(self._wired())
        self.workers = [Worker(self.rounds, shard, self._fingerprint) for shard in range(shards)]

    @property
    def totals(self) -> Totals:
        """As of the last finished tick."""
        return self._alerts.totals

    def admit(self, tick: Tick) -> list[Envelope]:
        """Number a tick, and make the first envelope for each worker."""
        self._branches.start()
        branches_done = int(min(self._ticks, self._branches.done_through))
        self._ticks += tick.mode is not Mode.LOAD
        self.now_ns = self.now_ns if tick.mode is Mode.LOAD else tick.now_ns
        if self._window_ns:
            self.from_ns = max(self.from_ns, self.now_ns - self._window_ns)
        header = TickHeader(
            number=self._ticks,
            now_ns=tick.now_ns,
            from_ns=self.from_ns,
            mode=tick.mode,
            save=tick.save,
            settle=tick.settle or tick.last,
            refresh=tick.refresh or tick.last,
            last=tick.last,
            branches_done=branches_done,
            bin_shift=self.rates.timeline.shift,
            fingerprint=self._fingerprint,
        )
        shares: Sequence[Share | None] = [tick.events] if tick.events is not None else tick.orders
        self._tell_catalog(tick)
        news = None if tick.mode is Mode.LOAD else self.catalog.take_news()
        orders = StoreOrders(tick.cuts_ns, tick.coming_events // self.shards, tick.erase, tick.expired_hashes, news)
        padded = [*shares, *[None] * (self.shards - len(shares))]
        return self.workers[0].begin(header, Admitted(tick.mode, padded, orders, tick.awards, self.alerting.listed()))

    def advance(self, tick: Tick) -> Outcome:
        """Run one tick through every step, on this thread."""
        under_way, outcomes = deque(self.admit(tick)), list[Outcome]()
        while under_way:
            envelope = under_way.popleft()
            under_way += self.workers[envelope.shard].receive(envelope, outcomes.append)
        return outcomes[0]

    def wait_for_branches(self) -> None:
        self._branches.wait()

    def close(self) -> None:
        if self._adding_ahead:
            self._adding_ahead.shutdown(cancel_futures=True)
        self._branches.close()

    def _tell_catalog(self, tick: Tick) -> None:
        if tick.erase and self.catalog:
            self.catalog.erase(Texts.of(tick.erase.items))
        if tick.events is not None and tick.events.category is not None:
            self.catalog.observe(tick.events)

    def _wired(self) -> Graph:
        """docs/architecture.md has a table of these steps."""
        graph, scoring, items = Graph(), self.scoring, self.item_shards
        feed = graph.feed
        with graph.only_if(feed, lambda tick: any(share is not None for share in tick.shares)):
            routing = [RouteStep(self.shards, self.catalog)] * self.shards
            route = graph.add("route", routing, feed.by_shard(lambda tick: tick.shares))
        links = graph.add(
            "links",
            [LinksStep(shard, scoring, Schedule(shard.store, self._adding_ahead), self.catalog) for shard in items],
            feed.by_shard(lambda tick: tick.orders.by_shard(len(items))),
            route.by_shard(lambda routed: routed.by_item),
        )
        with graph.only_if(feed, lambda tick: tick.mode is not Mode.LOAD):
            plan, verdicts, picks, branches = self._wire_scoring(graph, links)
        graph.add(
            "alerts",
            [self._alerts],
            feed.to_all(lambda tick: tick.orders.erase),
            route.to_all(lambda routed: routed.report),
            links.to_all(lambda folded: folded.expired),
            plan.to_all(lambda planned: planned.is_unfinished) if plan else [],
            verdicts.to_all(whole),
            picks.to_all(whole) if picks else [],
            branches.to_all(whole),
        )
        return graph

    def _wire_scoring(
        self, graph: Graph, links: Step[Folded]
    ) -> tuple[Step[Plan] | None, Step[Verdicts], Step[Picks] | None, Step[BranchOutput]]:
        feed, scoring, items, users = graph.feed, self.scoring, self.item_shards, self.user_shards
        alerting = feed.to_all(lambda tick: tick.alerting)
        cutoff = graph.add("cutoff", [CutoffStep(scoring)], links.to_all(lambda folded: folded.degrees))
        cutoffs = cutoff.to_all(lambda popularity: popularity.totals.cutoff)
        adopters = graph.add(
            "adopters",
            [AdoptersStep(shard, self.shards, scoring.window is not None) for shard in items],
            links.local(whole),
            cutoffs,
        )
        rated = graph.add(
            "rates", [self.rates], cutoff.to_all(lambda x: x.totals), adopters.to_all(lambda news: news.times)
        )
        rates = rated.to_all(lambda x: x.rates)
        counts = graph.add("counts", [shard.count for shard in users], adopters.by_shard(lambda news: news.users))

        plan = growth = None
        if scoring.grades_growth:
            plan, growth = self._wire_growth(graph, links, cutoff, adopters, rated, counts)

        candidates = graph.add(
            "candidates",
            [shard.report for shard in users],
            alerting,
            counts.local(lambda counted: counted.risers),
            rates,
            growth.to_all(whole) if growth else [],
        )
        thresholds = graph.add(
            "thresholds",
            [ThresholdsStep(scoring, self.alerting)],
            feed.to_all(lambda tick: tick.orders.erase),
            rates,
            candidates.to_all(lambda report: report._replace(everyone=None)),
            growth.to_all(lambda tested: tested.users) if growth else [],
        )
        with graph.only_if(thresholds, Thresholds.adjusting):
            history = graph.add(
                "history", list(map(HistoryStep, items)), thresholds.to_all(Thresholds.adjusting), rates
            )
        nominees = graph.add(
            "nominees", [NomineesStep(scoring, self.alerting)], rates, thresholds.to_all(whole), history.to_all(whole)
        )
        with graph.only_if(nominees, lambda found: any(found.inquiry)):
            inquiry = nominees.to_all(lambda found: found.inquiry)
            evidence = graph.add("evidence", list(map(EvidenceStep, items)), inquiry)
        with graph.only_if(nominees, lambda found: found.inquiry.to_vet):
            followers = graph.add("followers", list(map(FollowersStep, items)), evidence.to_all(lambda x: x.following))
        verdicts = graph.add(
            "verdicts",
            [VerdictsStep(scoring, self.alerting, self.payoffs)],
            rates,
            nominees.to_all(whole),
            evidence.to_all(whole),
            followers.to_all(whole),
            candidates.to_all(lambda report: report.everyone),
        )
        picks = None
        if scoring.picks_per_day:
            picks = graph.add(
                "picks", list(map(PicksStep, items)), alerting, links.local(lambda x: x.made_early), cutoffs
            )
        branches = graph.add(
            "branches",
            [self._branches],
            feed.to_all(lambda tick: tick.awards),
            adopters.to_all(lambda news: news.ratings),
            self._branches.wire(graph, Sources(self.questions, links, adopters, rated, counts)),
            verdicts.to_all(lambda found: found.totals),
        )
        return plan, verdicts, picks, branches

    def _wire_growth(
        self,
        graph: Graph,
        links: Step[Folded],
        cutoff: Step[Popularity],
        adopters: Step[ShardNews],
        rated: Step[Rated],
        counts: Step[Counted],
    ) -> tuple[Step[Plan], Step[Tested]]:
        plan = graph.add(
            "plan",
            [self.planning],
            rated.to_all(lambda x: x.timeline),
            adopters.to_all(lambda news: news.history),
            links.to_all(lambda x: x.categories),
            cutoff.to_all(lambda x: x.graded_links),
        )
        portion, remapper = plan.to_all(lambda planned: planned.portion), counts.local(lambda x: x.remapper)
        with graph.only_if(plan, lambda planned: planned.portion):
            outcomes = graph.add(
                "outcomes",
                [OutcomesStep(shard, self.shards) for shard in self.item_shards],
                portion,
                adopters.local(lambda news: news.owners),
            )
            peers = graph.add(
                "peers",
                [PeersStep() for _ in self.user_shards],
                portion,
                remapper,
                outcomes.by_shard(lambda listed: listed.by_user),
                outcomes.to_all(lambda listed: listed.links_by_cell),
            )
            payoffs = graph.add("payoffs", [self.payoffs], portion, peers.to_all(lambda x: x.histograms))
            growth = graph.add(
                "growth",
                [GrowthStep(shard.growth) for shard in self.user_shards if shard.growth],
                portion,
                remapper,
                peers.local(lambda compared: compared.links),
                payoffs.to_all(whole),
            )
        return plan, growth
