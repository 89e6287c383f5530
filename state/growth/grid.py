"""How time is cut for one pass of grading."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..ids.interner import MISSING, Interner
from ..ids.texts import Texts
from ..links.events import EARLIEST_NS
from ..native.arrays import Array
from ..stats.timeline import Timeline
from .scales import BANDS

MOST_BINS = 4096
PERIOD_LINKS = 1 << 17
"""Graded links in a period, on average. A period is graded in one go, so this bounds a pause."""

_LEADING_TAIL = 0.001  # of the links may come before the log really starts


class Grid(NamedTuple):
    now_ns: int
    start_ns: int
    """When the log began."""
    from_ns: int
    """Earlier links do not count."""
    bin_starts_ns: Array
    """Of the bins that hold a link, and then the end of the last."""
    bin_ns: int
    period_bounds: Array
    """The first bin of each period, and then the number of bins. No group of peers straddles two."""
    categories: Sequence[str] = ()
    """Those that may have peers of their own. They are the strata from 1 on, and all others are stratum 0."""

    @classmethod
    def of(cls, timeline: Timeline, left_out: Timeline, graded_links: int, from_ns: int, now_ns: int) -> "Grid":
        """`timeline` has all links, and `left_out` the events that are known to have come before them."""
        starts_ns, bin_ns, links = timeline.links(MOST_BINS)
        if not len(links):
            return cls(now_ns, EARLIEST_NS, from_ns, np.array([EARLIEST_NS]), 1, np.zeros(1, np.int64))
        earlier_ns, earlier_bin_ns, earlier = left_out.links(MOST_BINS)
        so_far = np.cumsum(np.append(earlier, links))
        ends_ns = np.append(earlier_ns + earlier_bin_ns, starts_ns + bin_ns)
        start_ns = int(ends_ns[np.searchsorted(so_far, _LEADING_TAIL * so_far[-1], "right")]) - 1

        periods, so_far = max(graded_links // PERIOD_LINKS, 1), np.cumsum(links)
        bounds = np.unique([0, *np.searchsorted(so_far, so_far[-1] * np.arange(1, periods) // periods), len(links)])
        bounds = bounds[max(np.searchsorted(starts_ns[bounds[:-1]], from_ns, "right") - 1, 0) :]
        return cls(now_ns, start_ns, from_ns, np.append(starts_ns, starts_ns[-1] + bin_ns), bin_ns, bounds)

    @property
    def periods(self) -> int:
        return len(self.period_bounds) - 1

    @property
    def bin_cells(self) -> int:
        """A cell is a band of places in one stratum and bin: `bin * bin_cells + stratum * BANDS + band`."""
        return BANDS * (len(self.categories) + 1)

    def stratum_offsets(self, categories: Interner) -> Array:
        """By the number of each of these categories, `stratum * BANDS`."""
        offsets = np.zeros(len(categories), np.uint32)
        if self.categories:
            numbers = categories.find(Texts.of(self.categories))
            offsets[numbers[numbers != MISSING]] = BANDS * (np.flatnonzero(numbers != MISSING) + 1)
        return offsets


class Portion(NamedTuple):
    """The periods of a pass that one tick grades."""

    grid: Grid
    first: int
    end: int

    @property
    def begins(self) -> bool:
        return self.first == 0

    @property
    def ends(self) -> bool:
        return self.end == self.grid.periods

    @property
    def bounds(self) -> Array:
        """Of its periods, in bins."""
        return self.grid.period_bounds[self.first : self.end + 1]
