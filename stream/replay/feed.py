"""The feed of a replay: loads a whole log, then releases it tick by tick on the log's own clock."""

from collections.abc import Callable, Iterator

from ...operators.engine.ticks import Alert, Outcome, Tick
from ...operators.settings import ScoringSettings
from ...state.errors import FirstlightError
from ...state.links.events import ALL_TIME, Awards
from .loading import Loading, release_decoding_memory


class ReplayFeed:
    """When the flow has ended, `last` is the last tick's outcome and `alerts` holds every alert, by tick."""

    last: Outcome

    def __init__(
        self,
        loading: Loading,
        scoring: ScoringSettings,
        awards: Callable[[], Awards | None] = lambda: None,
        on_scored: Callable[[Outcome, int], None] = lambda outcome, ticks: None,
        save_models: bool = False,
    ) -> None:
        """`on_scored` is given each outcome after loading, and how many there will be."""
        self._scoring, self._awards, self._on_scored, self._save_models = scoring, awards, on_scored, save_models
        self._loading, self._cuts, self._ticks = loading, loading.cuts, self._all_ticks()
        self._scoring_ticks = 0
        self.alerts: list[Alert] = []

    def next_tick(self) -> Tick:
        return next(self._ticks)

    def finished(self, outcome: Outcome) -> None:
        self.alerts += outcome.alerts
        self.last, self._loading.reports = outcome, outcome.reports
        if outcome.tables:
            self.alerts.sort(key=lambda alert: alert["tick"])
        if self._scoring_ticks:
            self._on_scored(outcome, self._scoring_ticks)

    def _all_ticks(self) -> Iterator[Tick]:
        yield from self._loading.ticks
        if not self._cuts.events:
            within = "" if self._scoring.range_ns == ALL_TIME else " within --since and --until"
            raise FirstlightError(f"the log has no events{within}")

        release_decoding_memory()
        cuts_ns, end_ns = self._cuts.times_ns(), self._cuts.clock_ns(self._scoring.retain_ns)
        self._scoring_ticks = len(cuts_ns)
        for number, now_ns in enumerate(cuts_ns.tolist(), start=1):
            last = number == len(cuts_ns)
            yield Tick(
                now_ns=min(now_ns, end_ns),
                cuts_ns=cuts_ns if number == 1 else None,
                awards=self._awards(),
                save=last and self._save_models,
                last=last,
            )
