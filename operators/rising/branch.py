"""The side branch that forecasts rising items: its steps, and the questions that it answers."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import polars as pl

from ...state.native.arrays import Array
from ...state.rising.items import ForecastStore
from ..alerts.tracker import AlertTracker
from ..branches.deferred import DeferredGraph
from ..branches.protocol import BranchResult, Sources
from ..engine.questions import Questions, Shard
from ..engine.wiring import Graph, Step, whole
from ..settings import ScoringSettings
from . import saved
from .alerts import RisingAlerts
from .learning import LearningStep
from .measuring import MeasuringStep
from .predicting import PredictingStep
from .reporting import ReportingStep
from .settings import RisingSettings
from .shard import ForecastShard, by_probability, joined_tables
from .standing import StandingStep
from .triggers import TriggersStep, link_news

_Answer = TypeVar("_Answer")


class RisingBranch:
    """Implements `ShardedBranch`. Where ticks end matters to nothing but adopters' surprisal."""

    name = "rising"

    def __init__(self, settings: RisingSettings, scoring: ScoringSettings) -> None:
        self._settings, self._retain_ns = settings, scoring.retain_ns
        question = saved.Question(settings.horizon_ns, settings.trigger_links, scoring.min_rating, scoring.range_ns)
        self._alerts = RisingAlerts(settings)
        self._learning = LearningStep(question, self._alerts)
        self._reporting = ReportingStep(settings, self._learning, self._alerts)
        self._questions, self._threads = Questions([]), list[ThreadPoolExecutor]()
        self.item_shards: list[ForecastShard] = []
        self.user_shards: list[StandingStep] = []

    def wire(self, graph: Graph, sources: Sources) -> Step[Future[BranchResult]]:
        settings, self._questions, shards = self._settings, sources.questions, sources.questions.shards
        stores = [ForecastStore(settings.trigger_links, settings.horizon_ns) for _ in shards]
        items = [ForecastShard(store, x.items.users, x.items.items) for store, x in zip(stores, shards, strict=True)]
        self.item_shards = items
        self.user_shards = [StandingStep(shard.users.remapper, settings.horizon_ns) for shard in shards]
        self._threads = [ThreadPoolExecutor(1, thread_name_prefix=self.name) for _ in shards]

        readers = [partial(link_news, shard.items) for shard in shards]
        news = graph.add("link news", readers, sources.links.local(whole), sources.adopters.local(whole))
        deferred = DeferredGraph(graph, self._threads)
        triggers = deferred.add(
            "triggers", [TriggersStep(shard, len(shards), self._retain_ns) for shard in items], news.local(whole)
        )
        standing = deferred.add(
            "standing",
            self.user_shards,
            triggers.by_shard(lambda triggered: triggered.by_user),
            triggers.to_all(lambda triggered: triggered.summary),
            sources.rated.to_all(lambda rated: rated.rates.totals.p),
            sources.counts.local(lambda _: True),
        )
        work = triggers.local(lambda triggered: triggered.work)
        measuring = deferred.add(
            "measuring",
            list(map(MeasuringStep, items)),
            work,
            standing.by_shard(lambda stood: stood.replies),
            standing.local(lambda stood: stood.usual),
        )
        learning = deferred.add("learning", [self._learning], measuring.to_all(lambda measured: measured.examples))
        predicting = deferred.add(
            "predicting",
            [PredictingStep(shard, settings.rising_probability) for shard in items],
            work,
            measuring.local(lambda measured: measured.measures),
            learning.to_all(whole),
        )
        reports, records = predicting.to_all(whole), standing.to_all(lambda stood: stood.records)
        return deferred.add("reporting", [self._reporting], reports, records).step

    def restore(self, model: bytes | None, tracker: AlertTracker) -> None:
        self._alerts.restore(tracker)
        self._learning.restore(model)

    def close(self) -> None:
        for thread in self._threads:
            thread.shutdown(cancel_futures=True)

    def save(self) -> bytes:
        """This and the next two need every shard in this process, and at rest."""
        return self._learning.save([saved.newest(shard.store) for shard in self.item_shards])

    def probabilities(self, items: Array, before_ns: Array) -> Array:
        """See `ForecastShard`. For an engine with one shard."""
        (shard,) = self.item_shards
        return shard.probabilities(items, before_ns)

    def outcomes(self) -> pl.DataFrame:
        """Every forecast with what became of it, for grading."""
        table = joined_tables([shard.table(with_evidence=True) for shard in self.item_shards]).drop("rose")
        likely = table.filter("trained", pl.col("probability") >= self._settings.rising_probability)["item"]
        alerted = pl.Series(list(filter(self._alerts.has_fired, likely)), dtype=pl.String)
        return table.with_columns(alerted=pl.col("item").is_in(alerted.implode()))

    def chances(self, items: Sequence[str]) -> list[float]:
        """Each item's forecast if it is open and the model has learned enough, and otherwise NaN."""
        if not self._reporting.status()["trained"]:
            return [math.nan] * len(items)
        if (table := self._reporting.open_forecasts) is not None:  # a step asks, which cannot wait for other shards
            found = dict(table.select("item", "probability").filter(pl.col("item").is_in(items)).rows())
        else:
            parts = self._questions.ask_owners(items, lambda own: partial(_ask_items, ForecastShard.chances, own))
            found = {item: probability for part in parts for item, probability in part.items()}
        return [found.get(item, math.nan) for item in items]

    def describe(self, limit: int) -> dict[str, Any]:
        parts = self._questions.ask(partial(_ask_items, ForecastShard.likeliest, limit)) if limit else []
        return self._reporting.status() | {"items": self._with_alerting(parts)[:limit]}

    def describe_item(self, item: str) -> dict[str, Any] | None:
        parts = self._questions.ask_owners([item], lambda own: partial(_ask_items, ForecastShard.described, own))
        return next(iter(self._with_alerting(parts)), None)

    def describe_user(self, user: str) -> dict[str, Any] | None:
        return self._users([user]).get(user)

    def describe_users(self, users: Sequence[str]) -> dict[str, dict[str, Any]]:
        return {user: {"rising_record": own["record"]} for user, own in self._users(users).items()}

    def _users(self, users: Sequence[str]) -> dict[str, dict[str, Any]]:
        parts = self._questions.ask_owners(users, lambda own: partial(_ask_users, own))
        return {user: own for part in parts for user, own in part.items()}

    def _with_alerting(self, parts: list[list[dict[str, Any]]]) -> list[dict[str, Any]]:
        forecasts = sorted((forecast for part in parts for forecast in part), key=by_probability)
        alerting = self._alerts.open() if forecasts else {}
        return [forecast | {"alerting": forecast["item"] in alerting} for forecast in forecasts]


def _beside(shard: Shard) -> RisingBranch:
    return next(branch for branch in shard.branches if isinstance(branch, RisingBranch))


def _ask_items(method: Callable[[ForecastShard, Any], _Answer], argument: Any, shard: Shard) -> _Answer:
    return method(_beside(shard).item_shards[shard.number], argument)


def _ask_users(users: list[str], shard: Shard) -> dict[str, dict[str, Any]]:
    return _beside(shard).user_shards[shard.number].described(users)
