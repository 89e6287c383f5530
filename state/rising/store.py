"""Owns the records behind forecasts, and makes room in them."""

import numpy as np

from ..links.events import EARLIEST_NS, Numbered
from ..native.arrays import Array, frozen, grown
from .features import FEATURES, MEASURES
from .fold import close, fold, rescore
from .layout import ADOPTION, EVIDENCE, FORECAST, ITEM, PROGRESS, TASTES, USER, VARIANCE, Records


class ForecastStore:
    """Every forecast in the order it was made: first the closed ones, whose horizon has passed, then the open ones.

    Rows are only ever added, so other threads may read `records` while one thread folds.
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

    def __len__(self) -> int:
        return int(self._progress["forecasts"])

    @property
    def closed(self) -> int:
        return int(self._progress["closed"])

    @property
    def missed(self) -> int:
        return int(self._progress["missed"])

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
        columns = frozen(links.user, np.uint32), frozen(links.item, np.uint32), frozen(links.time_ns, np.int64)
        fold(self.records, *columns, np.empty((len(links), TASTES), np.float32))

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
