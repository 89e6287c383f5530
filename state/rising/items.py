"""Owns the records of one shard's items and their forecasts, and makes room in them."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from ..ids.interner import Interner
from ..ids.tie_break import Ids, id_hashes, ties_by_hash
from ..links.events import EARLIEST_NS, Changes, Numbered
from ..links.netting import rows_in
from ..native.arrays import Array, distinct, frozen, grown
from .item_pass import PROGRESS, Block, Output, Setting, fold
from .layout import ADOPTION, EVIDENCE, FORECAST, ITEM, NONE, ONE, TASTES, Notes, Records
from .usual import SUMS, period_ns
from .withdrawal import backdate, withdraw


class Added(NamedTuple):
    """What a batch of links did to their items."""

    links: Notes
    follows: Notes
    adoptions: Notes
    places: Array
    """Of those adoptions, counted through all items."""
    sums: Array


class ForecastStore:
    """Every forecast in time order: first the closed ones, whose horizon has passed, then the open ones.

    Other threads may read `records` during `add`, but not while anything else changes them.
    """

    def __init__(self, trigger_links: int, horizon_ns: int) -> None:
        self.horizon_ns, self._period_ns = horizon_ns, period_ns(horizon_ns)
        adoptions, evidence = (np.zeros((1, trigger_links), dtype) for dtype in (ADOPTION, EVIDENCE))
        self.records = Records(np.zeros(1, ITEM), adoptions, np.zeros(1, FORECAST), evidence)
        self.clock_ns = EARLIEST_NS
        """Every horizon that ends by this time has passed."""
        self.closed = self.missed = 0
        """The forecasts whose horizon has passed, and the triggers that arrived after theirs had."""
        self._block = Block.empty()
        self._count = self._sorted = self._gone_open = self._gone_closed = 0

    def __len__(self) -> int:
        return self._count

    @property
    def owned(self) -> int:
        """How many forecasts have their item. The others have no probability, and are never shown."""
        return self._count - self._gone_open - self._gone_closed

    @property
    def pending(self) -> int:
        """How many of those are open."""
        return self._count - self.closed - self._gone_open

    @property
    def forecasts(self) -> Array:
        count = self._count  # read first: the array may be replaced by a longer one meanwhile
        return self.records.forecasts[:count]

    def rows_of(self, items: Array) -> Array:
        """The row of each item's forecast, or -1. The numbers may be unknown, or `MISSING`."""
        forecast_of, rows = self.records.items["forecast"], np.full(len(items), -1)
        known = items < len(forecast_of)
        rows[known] += forecast_of[items[known]]
        return np.where(rows < self._count, rows, -1)

    def reserve(self, items: int) -> None:
        records = self.records
        self.records = records._replace(items=grown(records.items, items), adoptions=grown(records.adoptions, items))

    def add(self, links: Numbered, users: Interner, items: Interner) -> Added:
        """Fold in links that are in time order. Call `list_new` next."""
        records, count, periods = self.records, len(links), 0
        room = self._count + min(count, len(records.items))
        records = records._replace(forecasts=grown(records.forecasts, room), evidence=grown(records.evidence, room))
        if count:
            periods = min(count, (int(links.time_ns[-1]) - int(links.time_ns[0])) // self._period_ns + 2)
        if count and links.time_ns[0] <= self.clock_ns:  # the pass takes late links as they come
            links = ties_by_hash(links, users, items)
        columns = (np.empty(count, dtype) for dtype in (np.uint32, np.int64, np.int64, np.int64))
        out = Output(np.zeros(1, PROGRESS), np.empty((count, TASTES), np.int16), np.zeros(periods, SUMS), *columns)
        out.progress["forecasts"], self.records = self._count, records
        setting = Setting(self.horizon_ns, self._period_ns, self.clock_ns, self.closed)
        fold(records, links.frozen(), Ids(users.store, items.store), setting, self._block, out)

        self._count, missed, periods, follows, adoptions = out.progress[0].tolist()
        self.missed += missed
        new, places = self.forecasts[self._sorted :], out.places[:adoptions]
        new["hash"] = id_hashes(items, new["item"])
        return Added(
            Notes.of(links.user, links.time_ns, out.tastes),
            Notes.of(out.followed[:follows], out.followed_ns[:follows]),
            Notes.of(records.adoptions.reshape(-1)["user"][places], out.adopted_ns[:adoptions]),
            places,
            out.sums[:periods],
        )

    def list_new(self) -> Array:
        """The rows of the forecasts made since the last call, after moving those that came late to their places."""
        times_ns, first, self._sorted = self.forecasts["time_ns"], self._sorted, self._count
        if first == self._count or times_ns[first:].min() > self.clock_ns:
            return np.arange(first, self._count)
        start = self.closed + bisect_right(times_ns[self.closed : first], times_ns[first:].min())
        order = start + np.argsort(times_ns[start:], kind="stable")
        self._rearrange(start, order)
        return start + np.flatnonzero(order >= first)

    def triggers(self, rows: Array) -> Notes:
        users = self.records.adoptions["user"][self.forecasts["item"][rows]]
        return Notes.of(users.reshape(-1), np.repeat(self.forecasts["time_ns"][rows], users.shape[1]))

    def close_through(self, now_ns: int) -> tuple[Notes, Array]:
        """Move the clock. Returns the outcomes of the horizons that it passes, for their adopters and as sums."""
        self.clock_ns, start = max(now_ns, self.clock_ns), self.closed
        self.closed += bisect_right(self.forecasts["closes_ns"][start:], self.clock_ns)
        passed = self.forecasts[start : self.closed]
        item, closes_ns, gained = (passed[name][~passed["void"]] for name in ("item", "closes_ns", "gained"))
        gone = int(np.count_nonzero(passed["item"] == NONE))
        self._gone_open, self._gone_closed = self._gone_open - gone, self._gone_closed + gone

        growth = (ONE * np.log1p(gained)).astype(np.int64)
        periods, firsts, outcomes = np.unique(closes_ns // self._period_ns, return_index=True, return_counts=True)
        sums = np.zeros(len(periods), SUMS)
        sums["period"], sums["outcomes"], sums["growth"] = periods, outcomes, np.add.reduceat(growth, firsts)
        owned = np.flatnonzero(item != NONE)
        users = self.records.adoptions["user"][item[owned]]
        rows = owned[np.nonzero(users != NONE)[0]]
        return Notes.of(users[users != NONE], closes_ns[rows], growth[rows, None]), sums

    def backdate(self, changes: Changes) -> Changes:
        """Give the links that only became older their new times, and return the other changes."""
        removed, added = changes.removed, changes.added
        rows = rows_in(added, removed)
        older = (rows >= 0) & (removed.time_ns <= self.clock_ns)
        older[older] = added.time_ns[rows[older]] < removed.time_ns[older]
        if not older.any():
            return changes
        backdate(self.records, removed.take(older).frozen(), frozen(added.time_ns[rows[older]], np.int64), self.closed)
        return Changes(removed.take(~older), added.take(np.delete(np.arange(len(added)), rows[older])))

    def withdraw(self, links: Numbered) -> Array:
        """Take out links that were added, in time order. Returns the items whose open forecast is now void."""
        forecast_of = self.records.items["forecast"]
        at_risk = distinct(links.item[forecast_of[links.item] > self.closed])
        withdraw(self.records, links.frozen(), self.closed, self.horizon_ns)
        voided: Array = at_risk[forecast_of[at_risk] == 0]
        self._gone_open += len(voided)
        return voided

    def part_from(self, items: Array, idle_since_ns: int) -> Array:
        """Cut these distinct items' forecasts loose, before their links go. Returns those whose forecast was open.

        The forecast of one that has expired, with no link since this time, still teaches the model when it closes.
        Otherwise only the items that last would.
        """
        records = self.records
        items = items[records.items["forecast"][items] > 0]
        rows = self.rows_of(items)
        is_open = rows >= self.closed
        records.forecasts["item"][rows], records.forecasts["probability"][rows] = NONE, np.nan
        records.forecasts["void"][rows] = is_open & (records.items["last_ns"][items] > idle_since_ns)
        records.items["forecast"][items] = 0
        parted: Array = items[is_open]
        self._gone_open += len(parted)
        self._gone_closed += len(items) - len(parted)
        return parted

    def clear(self, items: Array) -> None:
        """Make the numbers of items that have no link left ready for other ids."""
        self.records.items[items] = np.zeros(1, ITEM)

    def never_forecast(self, items: Array) -> None:
        self.records.items["triggered"][items] = True

    def compact(self) -> None:
        """Drop the closed forecasts that have lost their item, if there are enough to be worth it."""
        if 8 * self._gone_closed > self._count:
            kept = np.flatnonzero((self.forecasts["item"] != NONE) | (np.arange(self._count) >= self.closed))
            self._rearrange(0, kept)
            self.forecasts[len(kept) :] = np.zeros(1, FORECAST)
            self.closed, self._gone_closed = self.closed - self._gone_closed, 0
            self._count = self._sorted = len(kept)

    def _rearrange(self, start: int, rows: Array) -> None:
        """These rows become those from `start` on."""
        records, end = self.records, start + len(rows)
        for table in records.forecasts, records.evidence:
            table[start:end] = table.take(rows, axis=0)
        items = records.forecasts["item"][start:end]
        owned = np.flatnonzero(items != NONE)
        records.items["forecast"][items[owned]] = start + owned + 1
