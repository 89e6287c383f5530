"""A log, played through the engine once, that answers rows in the order of their times."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl

from ..config.settings import Settings
from ..jobs.assembly import build_engine
from ..operators.engine.ticks import Mode, Tick
from ..operators.settings import ScoringSettings
from ..output.console import Progress
from ..state.errors import FirstlightError
from ..state.ids.tie_break import ties_by_hash
from ..state.links.events import ALL_TIME, EARLIEST_NS, LATEST_NS, NO_EVENTS, Events, Numbered
from ..state.native.arrays import Array
from ..state.point_in_time.layout import Counts, Rules
from ..state.point_in_time.sweep import Sweep
from ..stream.formats.batch import Role
from ..stream.runtime.read_ahead import ReadAhead
from ..stream.storage.encoding import from_batch, to_batch
from .columns import FORECAST, Columns, as_table
from .moments import Moments, choose_moments
from .settings import FeatureSettings

_BLOCK_ADOPTERS = 1 << 17  # rows times `early_count`, so that a block's arrays stay in the cache


class History:
    """Counts come from a sweep, which runs on a thread of its own, and the rest from the engine's ticks. Close it."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._scoring = settings[FeatureSettings], settings[ScoringSettings]
        self._engine = build_engine(settings)
        (shard,) = self._engine.item_shards
        self.users, self.items, self._admission = shard.users, shard.items, shard.admission
        self.events = Numbered.join([])
        """Those that the settings admit, by time."""
        self._categorized = NO_EVENTS  # by time
        self._revealed = 0  # of those

    def load(self, batches: Iterable[Events]) -> None:
        admitted: list[Numbered] = []
        self._admission.on_admitted = admitted.append
        categorized = []
        for events in batches:
            categorized += [events] if events.category is not None else []
            self._engine.advance(Tick(replace(events, category=None), mode=Mode.LOAD))
        if categorized:
            events = from_batch(to_batch(categorized))
            self._categorized = events.take(np.argsort(events.time_ns))
        self._admission.on_admitted = None
        self.events = Numbered.join(admitted).by_time()
        if not self.events and self._scoring.range_ns != ALL_TIME:
            raise FirstlightError("the log has no events within --since and --until")

    def features(self, rows: Numbered, roles: Collection[Role], progress: Progress) -> pl.DataFrame:
        """For rows in any order. Call it once."""
        order = np.argsort(rows.time_ns)
        table = as_table(self._in_time_order(rows.take(order), Columns(self._engine, roles), progress))
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        return table[places]

    def close(self) -> None:
        self._engine.close()

    def _in_time_order(self, rows: Numbered, columns: Columns, progress: Progress) -> dict[str, Array]:
        moments = choose_moments(self.events.time_ns, rows.time_ns, self._settings, self._scoring)
        fresh_ns = self._forecasts_fresh_until(rows) if columns.has_forecasts else EARLIEST_NS
        fresh_events = int(np.searchsorted(self.events.time_ns, fresh_ns))
        fresh = rows.take(slice(int(np.searchsorted(rows.time_ns, fresh_ns, "right"))))
        moments = moments.with_one_more(fresh_events, fresh_ns + 1)
        blocks = moments.blocks_of(rows.time_ns, max(_BLOCK_ADOPTERS // self._scoring.early_count, 1))

        found: dict[str, Array] = {}
        forecasts = np.full(len(rows), np.nan)
        with closing(ReadAhead[Counts](lambda: self._counted(rows, blocks), 1024, _size_of)) as counting:
            counted = iter(counting)
            for (events, as_of_ns), own in zip(self._scored(moments, progress), blocks, strict=True):
                if fresh and events == fresh_events:
                    forecasts[: len(fresh)] = columns.forecasts(fresh.item, fresh.time_ns)
                for block in own:
                    part = rows.take(block)
                    known = columns.of(next(counted), part.user, part.time_ns, as_of_ns)
                    found = found or {name: np.empty(len(rows), column.dtype) for name, column in known.items()}
                    for name, column in known.items():
                        found[name][block] = column
                    if columns.has_forecasts and block.stop > len(fresh):
                        forecasts[block] = columns.forecasts(part.item, part.time_ns)
        return found | {FORECAST: forecasts} if columns.has_forecasts else found

    def _scored(self, moments: Moments, progress: Progress) -> Iterator[tuple[int, int]]:
        """Pauses at the start and after each moment's tick, with how many events are scored and the newest's time."""
        yield 0, EARLIEST_NS
        clocks_ns, total = self.events.time_ns[moments.events - 1], int(moments.events.max(initial=0))
        cuts_ns: Array | None = np.union1d(clocks_ns, self.events.time_ns[-1:])
        for events, now_ns in zip(moments.events.tolist(), clocks_ns.tolist(), strict=True):
            self._reveal_categories(now_ns)
            self._engine.advance(Tick(None, now_ns, cuts_ns=cuts_ns, refresh=True, settle=events == total))
            cuts_ns = None
            progress("Scoring", events, total)
            yield events, now_ns

    def _reveal_categories(self, through_ns: int) -> None:
        """Each tick gets those of its own events, since a later event may be the first to name one."""
        start, self._revealed = self._revealed, int(np.searchsorted(self._categorized.time_ns, through_ns, "right"))
        if start < self._revealed:
            self._engine.catalog.observe(self._categorized.take(np.arange(start, self._revealed)))

    def _forecasts_fresh_until(self, rows: Numbered) -> int:
        """Up to this time a row sees the forecasts of the tick that it falls in, and later only earlier ticks'.

        A tick takes its removals and expiries first, so those would reach back to its earlier forecasts.
        """
        if self._scoring.retain:
            return EARLIEST_NS
        first_removal_ns = self.events.time_ns[self.events.removals()].min(initial=LATEST_NS)
        return int(min(first_removal_ns, rows.time_ns.max(initial=EARLIEST_NS)))

    def _counted(self, rows: Numbered, blocks: list[list[slice]]) -> Iterator[Counts]:
        scoring, events = self._scoring, ties_by_hash(self.events, self.users, self.items)
        rules = Rules(scoring.early_count, scoring.popular_fraction, scoring.window_ns or 0, scoring.retain_ns or 0)
        sweep = Sweep(events, len(self.users), len(self.items), rules, scoring.min_rating)
        return (sweep.before(rows.take(block)) for own in blocks for block in own)


def _size_of(counts: Counts) -> int:
    return sum(column.nbytes for column in counts)
