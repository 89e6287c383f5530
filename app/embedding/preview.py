"""Lets a question about one user cover the waiting events without a tick, which takes milliseconds.

Most events only add a link: they make no discovery and move no threshold. Those are counted here, and the usual views
add the counts to the engine's. If an event may do more, there is no answer, and the caller must score.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ..operators.discoverers.rule import RULES
from ..operators.discoverers.scores import Scores
from ..operators.engine.graph import Engine
from ..operators.engine.inspection import NOTHING_ADDED, Added, Inspector
from ..operators.engine.ticks import Totals
from ..state.growth.threshold import HOLD_MARGIN
from ..state.ids.texts import Texts
from ..state.links.events import EARLIEST_NS
from ..state.stats.cutoff import cutoff_position
from .intake import PlainEvent

_JUDGED = "links", "early_links", "discoveries", "surprisal", "adjusted_surprisal"


class Preview:
    """Of an engine with one shard, until its next tick. Events before `from_ns` may be of ids that were erased."""

    def __init__(self, engine: Engine, from_ns: int) -> None:
        self._engine, self._inspector, (self._shard,) = engine, Inspector(engine), engine.item_shards
        scoring, self._totals, grades = engine.scoring, engine.totals, engine.payoffs.grades
        self._from_ns, self._until_ns = max(from_ns, scoring.range_ns[0]), scoring.range_ns[1]
        self._graded_until_ns = grades.grid.now_ns if grades else EARLIEST_NS
        self._min_rating = None if scoring.min_rating is None else np.float32(scoring.min_rating)
        self._most_links = engine.rates.quiet_links()
        if scoring.grades_growth:
            self._most_links = min(self._most_links, engine.planning.quiet_links())
        self._position = cutoff_position(scoring.popular_fraction, self._totals.items)

        self.times_ns: list[int] = []
        """Of the events taken."""
        self._links: dict[tuple[str, str], int] = {}  # with the time of each
        self._early_links = self._new_items = 0
        self._by_user: dict[str, Added] = {}
        self._by_item: dict[str, tuple[int, int]] = {}  # its degree, and a time that no early link is later than
        self._grown: list[int] = []  # an item for each link that leaves its list of first links as it is
        self._relisted: list[int] = []  # the items whose lists change, until their users are in `_disturbed`
        self._disturbed: set[int] = set()
        self._with_news: set[str] = set()  # users with a link that may be a pick, or is old enough to have a grade

    @staticmethod
    def suits(engine: Engine) -> bool:
        """With a window, a retention or a side branch, any event may change anything."""
        return bool(engine.totals.links) and not (engine.scoring.window or engine.scoring.retain or engine.branches)

    @property
    def links(self) -> int:
        return len(self._links)

    def take(self, event: PlainEvent) -> bool:
        """False if it may do more than add a link. This preview is then of no further use."""
        user, item, time_ns, rating = event
        if not self._from_ns <= time_ns < self._until_ns:
            return False
        self.times_ns.append(time_ns)
        if self._min_rating is not None and not np.float32(rating) >= self._min_rating:
            return True
        if (earlier_ns := self._links.get((user, item))) is not None:
            return time_ns >= earlier_ns
        shard = self._shard
        user_number, item_number = shard.users.number(user), shard.items.number(item)
        if user_number is not None and user_number < shard.admission.ignored_users:
            return True
        if item_number is not None and item_number < shard.admission.ignored_items:
            return True
        entry = 0 if user_number is None or item_number is None else shard.store.entry_of(user_number, item_number)
        if entry:
            return shard.store.outlasts_like(entry, time_ns)
        self._links[user, item] = time_ns
        return len(self._links) <= self._most_links and self._add_link(user, item, item_number, time_ns)

    def rows(self, users: list[str]) -> dict[str, dict[str, Any]] | None:
        """As in users.jsonl, for those who have links. None if only a tick can tell."""
        p, rows = self._totals.discoveries / (self._totals.links + len(self._links)), {}
        for user in users:
            if found := self._inspector.row(user, p, self.added(user)):
                if self._needs_judging(row := found[0]):
                    return None
                rows[user] = row
        return rows

    def added(self, user: str) -> Added:
        return self._by_user.get(user, NOTHING_ADDED)

    def totals(self) -> Totals:
        """As far as the view of a user needs them."""
        totals = self._totals
        return replace(totals, links=totals.links + self.links, early_links=totals.early_links + self._early_links)

    def keeps_evidence_of(self, user: str) -> bool:
        """Whether they have the same alerts as at the last tick, and the same links behind their scores."""
        shard = self._shard
        if self._relisted:
            listed = shard.adopters.first(np.array(self._relisted), shard.adopters.lists.length)
            self._disturbed.update(shard.store.pairs.user[listed[listed > 0]].tolist())
            self._relisted.clear()
        return user not in self._with_news and shard.users.number(user) not in self._disturbed

    @contextmanager
    def degrees_raised(self) -> Iterator[None]:
        """Evidence says how far items have grown, so meanwhile the shard has their degrees with the waiting links."""
        degree, items = self._shard.adopters.degree, np.array(self._grown, np.intp)
        np.add.at(degree, items, np.uint32(1))
        try:
            yield
        finally:
            np.subtract.at(degree, items, np.uint32(1))

    def _add_link(self, user: str, item: str, number: int | None, time_ns: int) -> bool:
        adopters, scoring, cutoff = self._shard.adopters, self._engine.scoring, self._totals.cutoff
        stored, listed_ns = (0, EARLIEST_NS) if number is None else adopters.reach(number)
        degree, early_ns = self._by_item.get(item) or (stored, self._last_early_ns(number, listed_ns, time_ns))
        is_early = degree < scoring.early_count
        if degree == cutoff:  # the item becomes popular
            return False
        if is_early and degree > cutoff:  # a discovery
            return False
        if not is_early and time_ns <= early_ns:  # it may take another's place
            return False
        if not degree:
            self._new_items += 1
            if cutoff_position(scoring.popular_fraction, self._totals.items + self._new_items) != self._position:
                return False

        times_ns, early_links = self.added(user)
        self._by_user[user] = Added((*times_ns, time_ns), early_links + is_early)
        self._by_item[item] = degree + 1, max(early_ns, time_ns) if is_early else early_ns
        self._early_links += is_early
        if time_ns < self._graded_until_ns or (is_early and self._engine.tracker.basis_of(user)):
            self._with_news.add(user)
        if number is not None:
            (self._grown if stored >= adopters.lists.length and time_ns > listed_ns else self._relisted).append(number)
        return True

    def _last_early_ns(self, item: int | None, listed_ns: int, time_ns: int) -> int:
        """The time of the last listed link will do if it is before `time_ns`."""
        if item is None or listed_ns < time_ns:
            return listed_ns
        early = self._shard.adopters.first(np.array([item]), self._engine.scoring.early_count)
        return int(self._shard.store.pairs.time_ns[early[early > 0]].max(initial=EARLIEST_NS))

    def _needs_judging(self, row: dict[str, Any]) -> bool:
        """Whether a tick may open or close their alert, or name what they are good at."""
        engine, user = self._engine, row["user"]
        if not (row["alerting"] or row["discoverer"]):
            return False
        if row["alerting"] and engine.catalog:
            return True
        if row.get("basis") == "growth":
            return bool(row["growth_evidence"] < (self._totals.growth_threshold or 0) - HOLD_MARGIN)
        links, early_links, discoveries, surprisal, adjusted = (np.array([row[name]], float) for name in _JUDGED)
        scores = Scores(Texts.of([user]), links, early_links, discoveries, surprisal, None)
        fires, holds = RULES[engine.scoring.rule].judge(scores, adjusted, self.totals(), False)
        if row["alerting"]:
            return not holds[0] or engine.alerting.crawlers is not None
        refusal = engine.alerting.refusal_of(user)
        return bool(fires[0]) and (not refusal or refusal.is_outdated(row["discoveries"]))
