"""Runs a link index's links through fresh engines: in part, with other settings, or with the users shuffled."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from ..operators.catalog.catalog import Catalog
from ..operators.engine.graph import Engine
from ..operators.engine.ticks import Alert, Mode, Outcome, Tick, Totals
from ..operators.settings import ScoringSettings
from ..state.errors import FirstlightError
from ..state.ids.interner import Interner
from ..state.ids.texts import Texts
from ..state.links.events import LATEST_NS, Events
from ..state.links.index import LinkIndex
from ..state.native.arrays import Array

_OF_THE_REPLAY = ("events", "alerting", "growth_threshold")


@dataclass(frozen=True, slots=True)
class ScoresAt:
    """What was known at one time."""

    time_ns: int
    totals: Totals
    users: Array
    """The link index's numbers of those with a discovery, highest surprisal first."""
    surprisal: Array

    def by_user(self, index: LinkIndex) -> Array:
        surprisal = np.zeros(len(index.users))
        surprisal[self.users] = self.surprisal
        return surprisal


def index_of(
    batches: Iterable[Events], scoring: ScoringSettings, catalog: Catalog | None = None
) -> tuple[LinkIndex, Array]:
    """The links that the engine makes of these events, and for each item whether it looks new."""
    with closing(Engine(replace(_in_hindsight(scoring), rule="combined"), catalog=catalog)) as engine:
        for events in batches:
            engine.advance(Tick(events, mode=Mode.LOAD))
        engine.advance(Tick(now_ns=LATEST_NS, mode=Mode.HOLD, cuts_ns=np.array([LATEST_NS]), refresh=True))
    (shard,) = engine.item_shards
    if not (links := shard.store.links()):
        raise FirstlightError("no event makes a link; check --min-rating, --since, --until and what is ignored")
    index = LinkIndex(links, shard.users, shard.items)
    assert shard.early_links is not None
    return index, shard.early_links.are_new(shard.items.find(every_item(index)))


def every_item(index: LinkIndex) -> Texts:
    return index.items.texts(np.arange(len(index.items)))


@dataclass(frozen=True, slots=True)
class Context:
    """What alerts depend on besides the links and the settings."""

    earlier: Sequence[Events]
    """The events that `since` leaves out. They make no links, but they show which items are old."""
    catalog: Catalog

    @classmethod
    def of(cls, batches: Iterable[Events], scoring: ScoringSettings, index: LinkIndex, catalog: Catalog) -> "Context":
        """It keeps a catalogue of its own, as an engine drops the categories of the items that expire."""
        entries = Catalog()
        if catalog:
            items = every_item(index)
            known = catalog.look_up(items, ["name", "category", "released_ns"])
            entries.update(known.with_columns(item=items.to_series()))
        earlier = (each.take(np.flatnonzero(each.time_ns < scoring.range_ns[0])) for each in batches if scoring.since)
        return cls([each for each in earlier if each], entries)


def whole_log_scores(index: LinkIndex, scoring: ScoringSettings) -> tuple[dict[str, Any], pl.DataFrame]:
    """What summary.json and users.jsonl would say of discoveries if every link still counted at the end."""
    (outcome,) = _rerun(index, index.user, _in_hindsight(scoring), index.time_ns[-1:], tables=True)
    assert outcome.tables is not None
    totals = {name: x for name, x in asdict(outcome.totals).items() if name not in _OF_THE_REPLAY}
    return totals | {"p": outcome.totals.p} | outcome.tables.summary, outcome.tables.users


def looks_at(index: LinkIndex, scoring: ScoringSettings, times_ns: Array) -> list[ScoresAt]:
    looks = []
    for outcome in _rerun(index, index.user, _in_hindsight(scoring), times_ns, tables=True):
        assert outcome.tables is not None
        scored = outcome.tables.users.filter(pl.col("discoveries") > 0)
        users = index.users.find(Texts.from_series(scored["user"]))
        looks.append(ScoresAt(outcome.now_ns, outcome.totals, users, scored["surprisal"].to_numpy()))
    return looks


def by_growth_evidence(index: LinkIndex, scoring: ScoringSettings, time_ns: int, context: Context) -> Array:
    """The users who had any at this time, those with the most first."""
    combined = replace(_in_hindsight(scoring), rule="combined")
    outcome = next(_rerun(index, index.user, combined, np.array([time_ns, LATEST_NS]), tables=True, context=context))
    assert outcome.tables is not None
    users = outcome.tables.users.filter(pl.col("growth_evidence") > 0).sort(-pl.col("growth_evidence"), "user")
    return index.users.find(Texts.from_series(users["user"]))


def alerts_if(
    index: LinkIndex, users: Array, scoring: ScoringSettings, cuts_ns: Array, context: Context
) -> list[Alert]:
    """The discoverer alerts that fire at these ticks, if the links were made by `users`."""
    outcomes = _rerun(index, users, scoring, cuts_ns, tables=False, context=context)
    return [alert for outcome in outcomes for alert in outcome.alerts if alert["status"] == "firing"]


def _in_hindsight(scoring: ScoringSettings) -> ScoringSettings:
    """Surprisal alone, over all the links of the index."""
    return replace(scoring, rule="paper", window=None, retain=None)


def _rerun(
    index: LinkIndex,
    users: Array,
    scoring: ScoringSettings,
    cuts_ns: Array,
    tables: bool,
    context: Context | None = None,
) -> Iterator[Outcome]:
    # A link index has been through the filters, and has no ratings to go through them again.
    unfiltered = replace(scoring, min_rating=None, picks_per_day=0)
    events = Events(_coded(index.users, users), _coded(index.items, index.item), index.time_ns)
    earlier, catalog = (context.earlier, context.catalog.copy()) if context else ((), None)
    with closing(Engine(unfiltered, catalog=catalog)) as engine:
        for batch in (*earlier, events):
            engine.advance(Tick(batch, mode=Mode.LOAD))
        for tick, now_ns in enumerate(cuts_ns.tolist()):
            yield engine.advance(Tick(now_ns=now_ns, cuts_ns=None if tick else cuts_ns, last=tables))


def _coded(names: Interner, numbers: Array) -> Texts:
    entries = names.texts(np.arange(len(names)))
    return Texts(entries.offsets, entries.data, numbers)
