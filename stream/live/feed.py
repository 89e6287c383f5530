"""The feed of a live run: restore, backfill, catch up, score, and stop in good order."""

import logging
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeAlias

from ...operators.engine.ticks import Mode, Outcome, Tick
from ...state.links.events import Awards, Events
from ..kafka.reader import BATCH_RECORDS
from ..runtime.read_ahead import ReadAhead
from ..storage.restore import StoredEvents
from .backfill import Backfill
from .catch_up import CatchUp
from .intake import Taken
from .screening import Screening
from .settings import LiveSettings
from .status import RunStatus
from .stopping import Stop
from .upkeep import Upkeep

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
        stored: StoredEvents,
        backfill: Backfill,
        upkeep: Upkeep,
        screening: Screening,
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
        self._upkeep, self._screening, self._catch_up = upkeep, screening, catch_up
        self._mode = Mode.HOLD
        self._reading = ThreadPoolExecutor(1, thread_name_prefix="intake")
        self._ticks = self._all_ticks(stored, backfill)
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
        self._reading.shutdown()

    def _all_ticks(self, stored: StoredEvents, backfill: Backfill) -> _Ticks:
        for ticks in (self._restore(stored), self._backfill(backfill)):
            with closing(ticks):
                for tick in ticks:
                    if self._stop.requested:
                        _log.info("Stopped before the topic was read")
                        return
                    yield tick
        yield from self._follow()
        yield from self._finish()
        if self._intake.failure:  # what came before it is now in a checkpoint
            raise self._intake.failure

    def _restore(self, stored: StoredEvents) -> _Ticks:
        began_at = time.monotonic()
        if stored.count:
            _log.info("Restoring %s stored events", f"{stored.count:,}")
        with closing(stored.ticks(self._awards())) as ticks:
            yield from (self._catch_up.restored(tick, stored.held > 0) for tick in ticks)
        if stored.count:
            _log.info("Restored in %.1f s", time.monotonic() - began_at)

    def _backfill(self, backfill: Backfill) -> _Ticks:
        if backfill.files:
            self._status.phase = "backfilling"
            with closing(ReadAhead(backfill.chunks, depth=4)) as chunks:
                for chunk in chunks:
                    self._intake.skipped.update(rejected=chunk.rejected, filtered=chunk.filtered)
                    self._intake.types.update(chunk.types)
                    self._intake.watermark.observe(chunk.events.time_ns)
                    events = self._screening.of_history(chunk.events)
                    self._intake.held += len(events)
                    self._checkpoints.add(events)
                    if chunk.rejects is not None:
                        self._checkpoints.add_file_rejects(chunk.rejects.to_dicts(), sum(chunk.left_out.values()))
                    if self._checkpoints.is_full:
                        self._checkpoints.stage()
                    yield self._catch_up.load(events)
            self._intake.watermark.advance()  # only now, since a log may be in any order
        if backfill.files or backfill.fingerprints:
            # One commit for all of it: a crash part of the way through leaves nothing to load twice.
            self._intake.backfilled += backfill.fingerprints
            self._checkpoints.begin(self._intake.progress())
            yield self._tick(save=True)

    def _follow(self) -> _Ticks:
        self._intake.source.begin()
        self._status.phase = "holding"
        if behind := sum(self._intake.source.lags.values()):
            _log.info("Holding alerts until the %s records already in Kafka have been read", f"{behind:,}")
        while not (self._stop.requested or self._intake.failure):
            if self._may_go_live():
                yield from self._go_live()
                if self._settings.stop_at_end:
                    return
            elif self._catch_up.is_full or self._is_erasing_on_hold():
                yield from self._catch_up.rehearse(self._intake.watermark.now_ns)
            elif self._checkpoints.is_busy() and self._checkpoints.is_full:
                time.sleep(_NAP_S)  # the disk is slower than the topic
                yield from self._ticks_for(Taken())
            else:
                yield from self._read()

    def _read(self) -> _Ticks:
        """One batch. While there is a backlog, more: each is read and decoded as the engine works on the last."""
        taken = self._intake.take()
        while True:
            ticks = self._ticks_for(taken)
            backlog = len(taken.events or ()) > BATCH_RECORDS // 2
            is_full = self._checkpoints.is_full or self._catch_up.is_full
            if not backlog or is_full or self._may_go_live() or self._is_erasing_on_hold() or self._stop.requested:
                break
            ahead = self._reading.submit(self._intake.take)
            yield from ticks
            taken = ahead.result()
        yield from ticks

    def _ticks_for(self, taken: Taken) -> list[Tick | None]:
        self._upkeep.advance()
        events = self._screening.of_topic(taken)
        self._checkpoints.add(events, taken.rejects)
        self._status.accepted += len(taken.events or ())
        if self._mode is Mode.HOLD:
            self._intake.held += len(events or ())
        self._report()
        save = not self._intake.guard.in_doubt and self._checkpoints.begin_if_due(self._intake.progress)
        awards = self._awards()
        if self._mode is Mode.HOLD and events and not self._upkeep.needs_tick:
            return [self._catch_up.load(events), *([self._tick(None, awards, save)] if awards or save else [])]
        return [self._tick(events, awards, save) if events or awards or save or self._owes_tick() else None]

    def _is_erasing_on_hold(self) -> bool:
        """The engine can erase only from what it has scored."""
        return self._catch_up.is_waiting and self._upkeep.needs_tick

    def _may_go_live(self) -> bool:
        return self._mode is Mode.HOLD and self._intake.caught_up

    def _go_live(self) -> _Ticks:
        self._intake.at_end(for_good=self._settings.stop_at_end)
        if awards := self._awards():
            yield self._tick(awards=awards)
        yield from self._catch_up.rehearse(self._intake.watermark.now_ns, then=Mode.SCORE)
        self._mode = Mode.SCORE
        self._status.phase, self._intake.held = "live", 0
        self._screening.end_history()
        _log.info("Caught up, and alerts are live: %s", self._figures())

    def _finish(self) -> _Ticks:
        self._status.phase = "stopping"
        yield from self._wait_for_checkpoint()
        save = not self._intake.guard.in_doubt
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
            self._upkeep.finish(lambda: self._stop.requested)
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
        self, events: Events | None = None, awards: Awards | None = None, save: bool = False, last: bool = False
    ) -> Tick:
        self._ticked_at, self._ticked_now_ns = time.monotonic(), self._intake.watermark.now_ns
        if events or awards:
            self._fed_at = self._ticked_at
        erase = None if self._catch_up.is_waiting else self._upkeep.next_slice()
        now_ns = self._ticked_now_ns if self._mode is Mode.SCORE else self._catch_up.now_ns
        return Tick(events, now_ns, self._mode, awards=awards, erase=erase, save=save, last=last)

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
