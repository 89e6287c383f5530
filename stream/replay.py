"""The feed of a replay: loads a whole log, then releases it tick by tick on the log's own clock."""

from collections.abc import Callable, Iterable, Iterator

from ..operators.ticks import Alert, Mode, Outcome, Tick
from ..state.errors import FirstlightError
from ..state.events import EARLIEST_NS, LATEST_NS, Awards, Events
from .cuts import Cuts
from .settings import TickSettings


class ReplayFeed:
    """When the flow has ended, `last` is the last tick's outcome and `alerts` holds every alert, by tick."""

    last: Outcome

    def __init__(
        self,
        batches: Iterable[Events],
        settings: TickSettings,
        window_ns: tuple[int, int] = (EARLIEST_NS, LATEST_NS),
        awards: Callable[[], Awards | None] = lambda: None,
        on_scored: Callable[[Outcome, int], None] = lambda outcome, ticks: None,
        save_models: bool = False,
    ) -> None:
        """`on_scored` is given each outcome after loading, and how many there will be."""
        self._window_ns, self._awards, self._on_scored, self._save_models = window_ns, awards, on_scored, save_models
        self._ticks = self._all_ticks(batches, Cuts(settings))
        self._scoring_ticks = 0
        self.alerts: list[Alert] = []

    def next_tick(self) -> Tick:
        return next(self._ticks)

    def finished(self, outcome: Outcome) -> None:
        self.alerts += outcome.alerts
        self.last = outcome
        if outcome.tables:
            self.alerts.sort(key=lambda alert: alert["tick"])
        if self._scoring_ticks:
            self._on_scored(outcome, self._scoring_ticks)

    def _all_ticks(self, batches: Iterable[Events], cuts: Cuts) -> Iterator[Tick]:
        since_ns, until_ns = self._window_ns
        whole = self._window_ns == (EARLIEST_NS, LATEST_NS)
        for events in batches:
            times_ns = events.time_ns
            cuts.see(times_ns if whole else times_ns[(times_ns >= since_ns) & (times_ns < until_ns)])
            yield Tick(events, mode=Mode.LOAD)
        if not cuts.events:
            raise FirstlightError("the log has no events" + ("" if whole else " within --since and --until"))

        cuts_ns = cuts.times_ns()
        self._scoring_ticks = len(cuts_ns)
        for number, now_ns in enumerate(cuts_ns.tolist(), start=1):
            last = number == len(cuts_ns)
            yield Tick(
                now_ns=now_ns,
                cuts_ns=cuts_ns if number == 1 else None,
                awards=self._awards(),
                save=last and self._save_models,
                last=last,
            )
