"""Owns the records behind forecasts, and makes room in them."""

import numpy as np

from ..links.events import EARLIEST_NS, Changes, Numbered
from ..links.netting import rows_in
from ..native.arrays import Array, distinct, frozen, grown
from .features import FEATURES, MEASURES
from .fold import close, fold, rescore
from .layout import ADOPTION, EVIDENCE, FORECAST, ITEM, NONE, PROGRESS, TASTES, USER, VARIANCE, Records
from .withdrawal import backdate, withdraw

PEERS = 1000
"""An outcome is ranked among this many forecasts, up to its own."""


class ForecastStore:
    """Every forecast in the order it was made: first the closed ones, whose horizon has passed, then the open ones.

    Other threads may read `records` while one thread adds links, but not while it takes anything out.
    """

    def __init__(self, trigger_links: int, horizon_ns: int) -> None:
        self.records = Records(
            progress=np.zeros(1, PROGRESS),
            users=np.zeros(1, USER),
            items=np.zeros(1, ITEM),
            adoptions=np.zeros((1, trigger_links), ADOPTION),
            forecasts=np.zeros(1, FORECAST),
            evidence=np.zeros((1, trigger_links), EVIDENCE),
            features=np.zeros((1, len(FEATURES)), np.float32),
            moments=np.zeros((2, len(MEASURES))),
            settled_moments=np.zeros((2, len(MEASURES))),
        )
        self.records.settled_moments[VARIANCE] = np.inf  # with nothing to compare them to, first features are 0
        self._progress = self.records.progress[0]
        self._progress["clock_ns"], self._progress["horizon_ns"] = EARLIEST_NS, horizon_ns
        self.learned = 0
        """How many forecasts, from the first, have served their turn as examples. Their features are dropped."""
        self._gone_and_kept = 0  # at the last compaction

    def __len__(self) -> int:
        return int(self._progress["forecasts"])

    @property
    def closed(self) -> int:
        return int(self._progress["closed"])

    @property
    def missed(self) -> int:
        return int(self._progress["missed"])

    @property
    def gone(self) -> int:
        """How many of the rows have lost their item. They have no probability, and are never shown."""
        return int(self._progress["gone"])

    @property
    def dropped(self) -> int:
        """How many such rows have been taken out, each of which moved the later rows up by one."""
        return int(self._progress["dropped"])

    @property
    def clock_ns(self) -> int:
        """Every horizon that ends by this time has passed."""
        return int(self._progress["clock_ns"])

    @property
    def forecasts(self) -> Array:
        count = len(self)  # read first: the array may be replaced by a longer one meanwhile
        return self.records.forecasts[:count]

    def features(self, start: int, end: int) -> Array:
        first = int(self._progress["first_featured"])
        return self.records.features[start - first : end - first]

    def row_of(self, item: int | None) -> int | None:
        items = self.records.items
        row = -1 if item is None or item >= len(items) else int(items[item]["forecast"]) - 1
        return row if 0 <= row < len(self) else None

    def reserve(self, users: int, items: int) -> None:
        records = self.records
        if users > len(records.users) or items > len(records.items):
            self.records = records._replace(
                users=grown(records.users, users),
                items=grown(records.items, items),
                adoptions=grown(records.adoptions, items),
            )

    def add(self, links: Numbered) -> None:
        """Fold in links that are in order, closing the horizons that end before them."""
        self._reserve_forecasts(len(self) + len(links))
        fold(self.records, *links.frozen(), np.empty((len(links), TASTES), np.float32))

    def backdate(self, changes: Changes) -> Changes:
        """Give the links that only became older their new times, and return the other changes."""
        removed, added = changes.removed, changes.added
        rows = rows_in(added, removed)
        older = (rows >= 0) & (removed.time_ns <= self.clock_ns)
        older[older] = added.time_ns[rows[older]] < removed.time_ns[older]
        if not older.any():
            return changes
        backdate(self.records, *removed.take(older).frozen(), frozen(added.time_ns[rows[older]], np.int64))
        return Changes(removed.take(~older), added.take(np.delete(np.arange(len(added)), rows[older])))

    def withdraw(self, links: Numbered) -> Array:
        """Take out links that were added. Returns the items whose open forecast is now void."""
        forecast_of = self.records.items["forecast"]
        at_risk = distinct(links.item[forecast_of[links.item] > self.closed])
        withdraw(self.records, *links.frozen())
        voided: Array = at_risk[forecast_of[at_risk] == 0]
        return voided

    def part_from(self, items: Array, idle_since_ns: int) -> Array:
        """Cut these items' forecasts loose, before their links go. Returns those whose forecast was open.

        The forecast of one that has expired, with no link since this time, still teaches the model when it closes.
        Otherwise only the items that last would.
        """
        records = self.records
        items = distinct(items[records.items["forecast"][items] > 0])
        rows = records.items["forecast"][items].astype(np.int64) - 1
        is_open = rows >= self.closed
        records.forecasts["item"][rows], records.forecasts["probability"][rows] = NONE, np.nan
        records.forecasts["void"][rows] = is_open & (records.items["last_ns"][items] > idle_since_ns)
        records.items["forecast"][items] = 0
        self._progress["gone"] += len(rows)
        parted: Array = items[is_open]
        return parted

    def clear(self, users: Array, items: Array) -> None:
        """Make the numbers of users and items that have no link left ready for other ids."""
        self.records.users[users], self.records.items[items] = np.zeros(1, USER), np.zeros(1, ITEM)

    def never_forecast(self, items: Array) -> None:
        self.records.items["triggered"][items] = True

    def compact(self) -> None:
        """Drop the rows that have lost their item and are of no more use, if there are enough to be worth it."""
        if 8 * (self.gone - self._gone_and_kept) <= len(self):
            return
        records, forecasts, progress = self.records, self.forecasts, self._progress
        kept = forecasts["item"] != NONE
        kept[max(min(self.learned, self.closed - PEERS), 0) :] = True
        count, dropped = int(kept.sum()), int((~kept).sum())
        for rows in forecasts, records.evidence[: len(kept)]:
            rows[:count], rows[count:] = rows[kept], np.zeros(1, rows.dtype)
        for counter in "forecasts", "closed", "gone", "first_featured":
            progress[counter] -= dropped
        progress["dropped"] += dropped
        self.learned, self._gone_and_kept = self.learned - dropped, self.gone
        owned = self.owned_rows()
        records.items["forecast"][forecasts["item"][owned]] = owned + 1

    def owned_rows(self) -> Array:
        """Those of the forecasts that have not lost their item."""
        return np.flatnonzero(self.forecasts["item"] != NONE)

    def close_through(self, now_ns: int) -> None:
        if now_ns > self.clock_ns:
            close(self.records, now_ns)

    def rescore(self, user: Array, links: Array, discoveries: Array) -> None:
        """Add a finished tick's changes to the counts that surprisal is computed from."""
        rescore(self.records.users, frozen(user, np.uint32), frozen(links, np.int32), frozen(discoveries, np.int32))

    def set_discovery_rate(self, p: float) -> None:
        """With NaN, forecasts go without surprisal."""
        self._progress["p"] = p

    def _reserve_forecasts(self, most: int) -> None:
        records = self.records
        if most > len(records.forecasts):
            records = records._replace(forecasts=grown(records.forecasts, most), evidence=grown(records.evidence, most))
        if most - self._progress["first_featured"] > len(records.features):
            features = np.empty((2 * (most - self.learned), len(FEATURES)), np.float32)
            features[: len(self) - self.learned] = self.features(self.learned, len(self))
            records = records._replace(features=features)
            self._progress["first_featured"] = self.learned
        self.records = records
