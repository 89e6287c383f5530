"""Catching up as a replay would: events are set aside, and then scored in time order with alerts held.

An open alert holds below the bar at which it fired, so who is alerting at the end depends on the way there.
"""

from collections.abc import Iterator, Sequence

from ...operators.engine.ticks import Mode, Tick
from ...operators.settings import ScoringSettings
from ...state.links.events import EARLIEST_NS
from .reports import Batch
from .services import Services
from .worker_source import WorkerSource

_MOST_WAITING = 20_000_000  # events for each process, when items expire and so memory is meant to be bounded


class CatchUp:
    def __init__(self, scoring: ScoringSettings, services: Services, stored_ns: int, was_catching_up: bool) -> None:
        """The last two are of the last checkpoint: its event clock, and whether it has events that were held."""
        self._scoring, self._services = scoring, services
        self._stored_ns, self._waiting, self._scored = stored_ns, 0, 0
        self.now_ns = EARLIEST_NS if was_catching_up else stored_ns
        """The engine's clock, which stays behind the events that wait."""

    @property
    def is_waiting(self) -> bool:
        return self._waiting > 0

    @property
    def is_full(self) -> bool:
        return self._scoring.retain is not None and self._waiting >= _MOST_WAITING * self._services.cluster.processes

    def restore(self, batches: Sequence[Batch]) -> Tick:
        self._scored += sum(batch.events for batch in batches)
        self.now_ns = max(self.now_ns, min(self._stored_ns, max(batch.newest_ns for batch in batches)))
        return Tick(None, self.now_ns, Mode.RESTORE, self._services.release(batches))

    def load(self, batches: Sequence[Batch]) -> Tick:
        self._waiting += sum(batch.events for batch in batches)
        return Tick(None, self.now_ns, Mode.LOAD, self._services.release(batches, is_loaded=True))

    def rehearse(self, now_ns: int, then: Mode = Mode.REHEARSE) -> Iterator[Tick | None]:
        """The ticks that score all that waits. The last one is at `now_ns`, and has the mode `then`."""
        cuts_ns = None
        if self._waiting:
            calls = (source.call(WorkerSource.take_cuts) for source in self._services.sources)
            cuts, *others = yield from self._services.awaited(calls)
            for other in others:
                cuts.include(other)
            self._waiting, self._scored = 0, self._scored + cuts.events
            if cuts.events:
                cuts_ns = cuts.times_ns(share=cuts.events / self._scored)
                for cut_ns in cuts_ns[:-1].tolist():
                    self.now_ns = max(self.now_ns, min(cut_ns, now_ns))
                    yield Tick(None, self.now_ns, Mode.REHEARSE, cuts_ns=cuts_ns)
                    cuts_ns = None
        self.now_ns = now_ns
        yield Tick(None, now_ns, then, cuts_ns=cuts_ns, refresh=True)
