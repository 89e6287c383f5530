"""Catching up as a replay would: events are set aside, and then scored in time order with alerts held.

An open alert holds below the bar at which it fired, so who is alerting at the end depends on the way there.
"""

from collections.abc import Iterator
from dataclasses import replace

from ...operators.engine.ticks import Mode, Tick
from ...operators.settings import ScoringSettings
from ...state.links.events import EARLIEST_NS, Events
from ..replay.cuts import Cuts
from ..runtime.settings import TickSettings

_MOST_WAITING = 20_000_000  # events of a topic, when items expire and so memory is meant to be bounded


class CatchUp:
    def __init__(self, scoring: ScoringSettings) -> None:
        self._scoring, self._cuts = scoring, Cuts(TickSettings(), scoring.range_ns)
        self._scored = 0
        self.now_ns = EARLIEST_NS
        """The engine's clock, which stays behind the events that wait."""

    @property
    def is_waiting(self) -> bool:
        return self._cuts.events > 0

    @property
    def is_full(self) -> bool:
        return self._scoring.retain is not None and self._cuts.events >= _MOST_WAITING

    def restored(self, tick: Tick, was_catching_up: bool) -> Tick:
        """Takes each tick of the stored events. Those that an earlier run held are set aside again."""
        if tick.events and tick.mode is Mode.HOLD:
            return self.load(tick.events)
        self._scored += len(tick.events or ())
        newest_ns = int(tick.events.time_ns.max()) if tick.events else EARLIEST_NS
        self.now_ns = max(self.now_ns, min(tick.now_ns, newest_ns)) if was_catching_up else tick.now_ns
        return replace(tick, now_ns=self.now_ns)

    def load(self, events: Events) -> Tick:
        self._cuts.see(events.time_ns)
        return Tick(events, self.now_ns, Mode.LOAD)

    def rehearse(self, now_ns: int, then: Mode = Mode.REHEARSE) -> Iterator[Tick]:
        """The ticks that score all that waits. The last one is at `now_ns`, and has the mode `then`."""
        cuts, self._cuts, cuts_ns = self._cuts, Cuts(TickSettings(), self._scoring.range_ns), None
        self._scored += cuts.events
        if cuts.events:
            cuts_ns = cuts.times_ns(share=cuts.events / self._scored)
            for cut_ns in cuts_ns[:-1].tolist():
                self.now_ns = max(self.now_ns, min(cut_ns, now_ns))
                yield Tick(None, self.now_ns, Mode.REHEARSE, cuts_ns=cuts_ns)
                cuts_ns = None
        self.now_ns = now_ns
        yield Tick(None, now_ns, then, cuts_ns=cuts_ns, refresh=True)
