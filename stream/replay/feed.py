"""The feed of a replay: loads a whole log, then releases it tick by tick on the log's own clock."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from ...operators.engine.ticks import Alert, EncodedBlock, Mode, Outcome, Share, Tick
from ...operators.settings import ScoringSettings
from ...state.errors import FirstlightError
from ...state.links.events import ALL_TIME, NO_EVENTS, Awards, Events
from ..formats.chunks import BlockReceipt
from ..runtime.settings import TickSettings, WorkerSettings
from .cuts import Cuts


class ReplayFeed:
    """When the flow has ended, `last` is the last tick's outcome and `alerts` holds every alert, by tick."""

    last: Outcome

    def __init__(
        self,
        batches: Iterable[Events | EncodedBlock],
        settings: TickSettings,
        cluster: WorkerSettings,
        scoring: ScoringSettings,
        awards: Callable[[], Awards | None] = lambda: None,
        on_scored: Callable[[Outcome, int], None] = lambda outcome, ticks: None,
        on_receipt: Callable[[BlockReceipt | None], Events] = lambda receipt: NO_EVENTS,
        save_models: bool = False,
    ) -> None:
        """`on_scored` is given each outcome after loading, and how many there will be.

        `on_receipt` is called for each encoded block in order, and gives its events that are still to be loaded.
        """
        self._scoring, self._awards, self._on_scored, self._save_models = scoring, awards, on_scored, save_models
        self._on_receipt, self._cuts = on_receipt, Cuts(settings, scoring.range_ns)
        self._ticks = self._all_ticks(_in_shares(batches, cluster))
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

    def _all_ticks(self, loads: Iterable[list[Share]]) -> Iterator[Tick]:
        for shares in loads:
            yield Tick(shares=shares, mode=Mode.LOAD)
            # In the log's order, so that the cuts do not depend on who decoded what.
            for share, receipt in zip(shares, self.last.receipts, strict=False):
                if isinstance(share, Events):
                    self._cuts.see(share.time_ns)
                elif share:
                    left = self._on_receipt(receipt)
                    self._cuts.see((receipt or left).time_ns)
                    if left:
                        yield Tick(shares=[left], mode=Mode.LOAD)
        if not self._cuts.events:
            within = "" if self._scoring.range_ns == ALL_TIME else " within --since and --until"
            raise FirstlightError(f"the log has no events{within}")

        pa.default_memory_pool().release_unused()  # Arrow would keep what decoding took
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


def _in_shares(batches: Iterable[Events | EncodedBlock], cluster: WorkerSettings) -> Iterator[list[Share]]:
    """Groups batches in order, one to a shard: events to this process's workers, and encoded blocks to the others."""
    shares: list[Share] = []
    for batch in batches:
        if callable(batch):
            shares += [None] * (cluster.workers - len(shares))
        elif len(shares) >= cluster.workers:
            yield shares
            shares = []
        shares.append(batch)
        if len(shares) == cluster.shards:
            yield shares
            shares = []
    if shares:
        yield shares
