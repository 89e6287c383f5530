"""The feed of a live run: restore, backfill, catch up, score, and stop in good order."""

import logging
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any, TypeAlias

from ...operators.engine.ticks import Mode, Outcome, Tick
from ...state.links.events import Awards
from ..runtime.services import results
from ..storage.shares import Shares
from .catch_up import CatchUp
from .collector import Collected, Collector
from .history import History
from .reports import Batch
from .services import Services
from .settings import LiveSettings
from .status import RunStatus
from .stopping import Stop
from .upkeep import Upkeep
from .worker_source import WorkerSource

_log = logging.getLogger(__name__)

_Ticks: TypeAlias = Generator[Tick | None, None, None]

_NAP_S = 0.005
_QUIET_TICKS_S = (0.02, 0.5)  # the least and most time between ticks when nothing arrives
_REPORT_S = {"holding": 5, "live": 60}


class LiveFeed:
    """After the flow has ended, `last` is the final outcome, or None if it was stopped before it could score."""

    def __init__(
        self,
        status: RunStatus,
        services: Services,
        history: History,
        collector: Collector,
        upkeep: Upkeep,
        catch_up: CatchUp,
        settings: LiveSettings,
        stop: Stop,
        awards: Callable[[], Awards | None],
        works_aside: bool,
        wants_tables: bool,
    ) -> None:
        self._status, self._settings, self._stop, self._awards = status, settings, stop, awards
        self._intake, self._delivery, self._checkpoints = status.intake, status.delivery, status.checkpoints
        self._works_aside, self._wants_tables = works_aside, wants_tables
        self._services, self._collector, self._upkeep, self._catch_up = services, collector, upkeep, catch_up
        self.on_observed: Callable[[list[Any]], None] | None = None
        """Is given the workers' observers, on another thread, once the run has caught up and has had events."""
        self._mode = Mode.HOLD
        self._ticks = self._all_ticks(history)
        self._ticked_at = self._fed_at = self._reported_at = time.monotonic()
        self._ticked_now_ns = self._intake.watermark.now_ns
        self._latest: Outcome | None = None
        self.last: Outcome | None = None

    def next_tick(self) -> Tick | None:
        self._status.turn()
        self._delivery.is_busy()  # raises if a sink has failed
        return next(self._ticks)

    def finished(self, outcome: Outcome) -> None:
        if outcome.alerts:
            self._delivery.send(outcome.alerts)
        self._upkeep.record(outcome)  # first, so that what has just expired is part of the checkpoint
        if outcome.models is not None:
            self._checkpoints.finish(outcome.models)
        self._status.record(outcome)
        self._latest = outcome

    def close(self) -> None:
        self._ticks.close()

    def _all_ticks(self, history: History) -> _Ticks:
        with closing(history.ticks(self._awards, lambda: self._stop.requested)) as ticks:
            for tick in ticks:
                if self._stop.requested:
                    _log.info("Stopped before the topic was read")
                    return
                yield tick
        yield from self._follow()
        yield from self._finish()
        if self._intake.failure:  # what came before it is now in a checkpoint
            raise self._intake.failure

    def _follow(self) -> _Ticks:
        self._status.phase = "holding"
        if behind := sum(self._intake.lags.values()):
            _log.info("Holding alerts until the %s records already in Kafka have been read", f"{behind:,}")
        while not (self._stop.requested or self._intake.failure):
            self._upkeep.advance()
            if self._may_go_live():
                yield from self._go_live()
                if self._settings.stop_at_end:
                    return
            elif self._collector.is_due_to_share_out:
                yield from self._collector.share_out()
            elif self._catch_up.is_full or self._is_erasing_on_hold():
                yield from self._catch_up.rehearse(self._intake.watermark.now_ns)
            elif self._checkpoints.is_busy() and self._checkpoints.is_full:
                time.sleep(_NAP_S)  # the disk is slower than the topic
                yield from self._ticks_for(Collected([], [], 0))
            elif collected := self._collector.collect(is_holding=self._mode is Mode.HOLD):
                yield from self._ticks_for(collected)
            else:
                yield None

    def _ticks_for(self, collected: Collected) -> list[Tick | None]:
        batches = collected.batches
        self._checkpoints.add(batches, collected.rejects)
        self._status.accepted += collected.accepted
        if self._mode is Mode.HOLD:
            self._intake.held += sum(batch.events for batch in batches)
        self._report()
        self._hand_over_observers()
        save = not self._intake.in_doubt and self._checkpoints.begin_if_due(self._intake.progress)
        awards = self._awards()
        if self._mode is Mode.HOLD and batches and not self._upkeep.needs_tick:
            return [self._catch_up.load(batches), *([self._tick((), awards, save)] if awards or save else [])]
        return [self._tick(batches, awards, save) if batches or awards or save or self._owes_tick() else None]

    def _hand_over_observers(self) -> None:
        if self._mode is Mode.SCORE and self._services.has_released and (on_observed := self.on_observed):
            calls = [source.call(WorkerSource.take_observer) for source in self._services.sources]
            self._checkpoints.run(lambda: on_observed(results(calls)))
            self.on_observed = None

    def _is_erasing_on_hold(self) -> bool:
        """The engine can erase only from what it has scored."""
        return self._catch_up.is_waiting and self._upkeep.needs_tick

    def _may_go_live(self) -> bool:
        return self._mode is Mode.HOLD and self._intake.caught_up and not self._upkeep.has_earlier_requests

    def _go_live(self) -> _Ticks:
        for_good, services = self._settings.stop_at_end, self._services
        if self._intake.in_doubt:
            yield from services.awaited([services.sources[0].call(WorkerSource.at_end, for_good)])
        self._intake.at_end(for_good)
        if awards := self._awards():
            yield self._tick(awards=awards)
        yield from self._catch_up.rehearse(self._intake.watermark.now_ns, then=Mode.SCORE)
        self._mode = Mode.SCORE
        self._status.phase, self._intake.held = "live", 0
        for shares in services.shares:
            shares.call(Shares.drop_hashes)
        self._hand_over_observers()
        _log.info("Caught up, and alerts are live: %s", self._figures())

    def _finish(self) -> _Ticks:
        self._status.phase = "stopping"
        yield from self._wait_for_checkpoint()
        save = not self._intake.in_doubt
        if save:
            self._checkpoints.begin(self._intake.progress())
        if self._catch_up.is_waiting and self._wants_tables:
            yield from self._catch_up.rehearse(self._intake.watermark.now_ns)
        yield self._tick(save=save, last=self._wants_tables or self._settings.stop_at_end)
        last = self._latest
        yield from self._wait_for_checkpoint()
        while self._delivery.is_busy() and not self._stop.out_of_time():
            time.sleep(_NAP_S)
            yield None
        if self._settings.stop_at_end:
            yield from self._upkeep.finish(lambda: self._stop.requested)
        self._delivery.compact()
        self.last = last
        _log.info("Stopped%s: %s", " with a checkpoint" if save else "", self._figures())
        if waiting := self._status.summary()["alerts_waiting"]:
            _log.warning("%d alerts are not yet delivered; the next start sends them", waiting)

    def _wait_for_checkpoint(self) -> _Ticks:
        while self._checkpoints.is_busy():
            time.sleep(_NAP_S)
            yield self._tick() if self._checkpoints.awaits_models else None

    def _owes_tick(self) -> bool:
        """What side branches and the catalogue have done counts only in a tick. The longer the quiet, the rarer."""
        now, (least_s, most_s) = time.monotonic(), _QUIET_TICKS_S
        moved = self._intake.watermark.now_ns != self._ticked_now_ns
        pause_s = min(max((now - self._fed_at) / 4, least_s), most_s)
        is_grading = self._latest is not None and self._latest.grading
        return (
            self._upkeep.needs_tick or is_grading or ((moved or self._works_aside) and now - self._ticked_at >= pause_s)
        )

    def _tick(
        self, batches: Sequence[Batch] = (), awards: Awards | None = None, save: bool = False, last: bool = False
    ) -> Tick:
        self._ticked_at, self._ticked_now_ns = time.monotonic(), self._intake.watermark.now_ns
        if batches or awards:
            self._fed_at = self._ticked_at
        erase = None if self._catch_up.is_waiting else self._upkeep.next_slice()
        now_ns = self._ticked_now_ns if self._mode is Mode.SCORE else self._catch_up.now_ns
        orders = self._services.release(batches)
        return Tick(None, now_ns, self._mode, orders, awards=awards, erase=erase, save=save, last=last)

    def _report(self) -> None:
        status = self._status
        if time.monotonic() - self._reported_at >= _REPORT_S[status.phase]:
            self._reported_at = time.monotonic()
            pace = "{events_per_second:,.0f} events/s, {lag:,} behind".format(**status.summary())
            if self._mode is Mode.HOLD:
                _log.info("Holding alerts at %s: %s events read", pace, f"{self._intake.held:,}")
            else:
                _log.info("Live at %s: %s", pace, self._figures())

    def _figures(self) -> str:
        totals, skipped = self._status.totals, self._intake.skipped
        counts = {"events": totals.events, "links": totals.links, "users": totals.users, "alerting": totals.alerting}
        return ", ".join(f"{count:,} {name}" for name, count in (counts | +skipped).items())
