"""One key: when early links are graded again, and how much of the log in this tick."""

from collections import Counter
from typing import NamedTuple

from ...state.growth.grid import PERIOD_LINKS, Grid, Portion
from ...state.growth.peers import PEERS
from ...state.stats.timeline import Timeline
from ..discoverers.adopters import HistoryNews
from ..engine.messages import TickHeader
from ..engine.ticks import Mode
from ..links.step import CategoryChanges

# A pass is due when this share of the links has changed, so its cost is a constant for each change.
_LIVE_SHARE, _SMALL_LOG_SHARE, _LARGE_LOG_SHARE = 0.005, 0.05, 0.2
_LARGE_LOG = 1_000_000  # graded links
# A live tick with events earns the grading of so many links, so that most such ticks grade none and stay short.
_LINKS_PER_CHANGE, _TICKS_PER_PERIOD = 4, 64
_MOST_STRATA = 64  # each takes a table of all bins and bands


def replay_share(links: int) -> float:
    """The share of so many links that must change before a replay grades them again."""
    return _LARGE_LOG_SHARE if links > _LARGE_LOG else _SMALL_LOG_SHARE


class Plan(NamedTuple):
    portion: Portion | None = None
    is_unfinished: bool = False
    """Whether the next tick has links to grade, even if it brings no event."""


class PlanningStep:
    """A pass is made in one tick, except live: there it is spread over many, so that none holds up an alert."""

    def __init__(self, live: bool) -> None:
        self._live = live
        self._timeline, self._left_out = Timeline(), Timeline()
        self._links = self._changes = 0  # the second since the last pass began
        self._last: Portion | None = None
        self._earned_periods = 0.0
        self._graded_by_category = Counter[str]()

    def __call__(
        self,
        header: TickHeader,
        counted: list[Timeline],
        shards: list[HistoryNews],
        categories: list[CategoryChanges],
        graded_links: list[int],
    ) -> Plan:
        changes = 0
        for gains, revised_links in categories:
            self._graded_by_category.update(gains)
            changes += revised_links
        all_links = [news.timeline for news in shards if news.timeline is not None]
        self._timeline = self._timeline.changed_by(all_links) if all_links else counted[0]
        self._left_out = self._left_out.changed_by(news.left_out for news in shards)
        self._links += sum(news.linked - news.unlinked for news in shards)
        changes += sum(news.linked + news.unlinked for news in shards)
        self._changes += changes
        if not (header.mode.is_judged or header.refresh):
            return Plan()

        last, share = self._last, replay_share(graded_links[0])
        at_once = header.refresh or last is None or changes > _LARGE_LOG_SHARE * self._links
        spread = self._live and header.mode is Mode.SCORE and not at_once
        if last and spread and not last.ends:
            grid, first = last.grid, last.end
            self._earned_periods += _LINKS_PER_CHANGE * changes / PERIOD_LINKS + 1 / _TICKS_PER_PERIOD
            if changes and self._earned_periods < 1:
                return Plan(None, is_unfinished=True)
        elif at_once or self._changes > (_LIVE_SHARE if spread else share) * self._links:
            grid, first = Grid.of(self._timeline, self._left_out, graded_links[0], header.from_ns, header.now_ns), 0
            grid, self._changes = grid._replace(categories=self._large_categories()), 0
        else:
            return Plan()
        periods, self._earned_periods = divmod(self._earned_periods, 1)
        end = min(first + max(int(periods), 1), grid.periods) if spread else grid.periods
        self._last = Portion(grid, first, end)
        return Plan(self._last, not self._last.ends or self._changes > _LIVE_SHARE * self._links)

    def quiet_links(self) -> int:
        """The next live tick grades nothing if it adds from one to this many links."""
        if self._last is None:
            return 0
        if self._last.ends:
            return int(_LIVE_SHARE * self._links) - self._changes
        unearned_periods = 1 - self._earned_periods - 1 / _TICKS_PER_PERIOD
        return int(min(unearned_periods * PERIOD_LINKS / _LINKS_PER_CHANGE, _LARGE_LOG_SHARE * self._links)) - 1

    def _large_categories(self) -> list[str]:
        self._graded_by_category = +self._graded_by_category
        largest = self._graded_by_category.most_common(_MOST_STRATA)
        bar = max(largest[-1][1] + 1 if len(largest) == _MOST_STRATA else 0, PEERS)
        return sorted(category for category, links in largest if links >= bar)
