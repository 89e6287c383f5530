"""Who is compared with whom: links of one band of places that are close in time, each weighed by its sitting."""

from typing import NamedTuple

import numpy as np

from ..links.events import SECOND_NS
from ..native.arrays import Array, frozen, grown
from ..native.kernel import leaf, prefetch
from .grid import Portion
from .outcomes import Outcomes
from .scales import BANDS, BUCKETS, WEIGHT_ONE

PEERS = 400
"""The fewest links in a group."""
SITTING_GAP_NS = 1800 * SECOND_NS
UNGRADED = 0
"""The group of the links whose peers are too few, or too recent."""
NEW_PART, NEW_SITTING = 1, 2

_AHEAD = 16
_LAST_LINK = np.dtype([("time_ns", np.int64), ("part", np.uint32), ("period", np.uint32)])  # period 0 for none


class PeerGroups(NamedTuple):
    of_cell: Array
    """For the cells of a portion."""
    total: int

    @classmethod
    def of(cls, portion: Portion, links_by_cell: Array) -> "PeerGroups":
        grid, bounds = portion.grid, portion.bounds
        of_cell, starts_ns = np.zeros(len(links_by_cell), np.uint32), frozen(grid.bin_starts_ns[bounds[0] :], np.int64)
        by_bin = links_by_cell.reshape(-1, BANDS), of_cell.reshape(-1, BANDS)
        return cls(of_cell, _group(*by_bin, bounds - bounds[0], portion.ends, starts_ns, grid.bin_ns, grid.now_ns))


class Weighed(NamedTuple):
    """Early links in time order. A sitting that goes on into another period has a part in each."""

    user: Array
    slot: Array
    """`group * BUCKETS + bucket`."""
    weight: Array
    """One over the size of its part."""
    opens: Array
    """0, `NEW_PART` or `NEW_SITTING`."""


class Sittings:
    """Links made in one sitting share their luck, so together they weigh as one."""

    def __init__(self) -> None:
        self._last = np.zeros(0, _LAST_LINK)  # by user, in this pass

    def weigh(self, portion: Portion, links: Outcomes, groups: PeerGroups, users: int) -> tuple[Weighed, Array]:
        """Also returns the weight in each group and bucket."""
        if portion.begins:
            self._last.view(np.uint8)[:] = 0
        self._last, count, bounds = grown(self._last, users), len(links.user), portion.bounds
        slot, weight, opens = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.uint8)
        histograms, first_cell = np.zeros((groups.total, BUCKETS), np.int64), bounds[0] * BANDS
        ends = np.searchsorted(links.time_ns, portion.grid.bin_starts_ns[bounds]).tolist()
        weighed, sizes = Weighed(links.user, slot, weight, opens), np.empty(np.diff(ends).max(initial=0), np.uint32)
        for period, rows in enumerate(map(slice, ends, ends[1:]), portion.first + 1):
            own = links.take(rows)
            _find_parts(self._last, own.user, own.time_ns, period, weight[rows], sizes, opens[rows])
            _weigh(
                own.cell, own.bucket, groups.of_cell, first_cell, sizes, slot[rows], weight[rows], histograms.ravel()
            )
        return weighed, histograms


@leaf
def _group(
    links: Array, groups: Array, bounds: Array, ends_log: bool, starts_ns: Array, bin_ns: int, now_ns: int
) -> int:
    """A group takes bins until it has enough. It is graded once it is as old as it is wide."""
    count = UNGRADED + 1
    for period in range(len(bounds) - 1):
        is_over = not ends_log or period < len(bounds) - 2
        for band in range(BANDS):
            left, size, first = links[bounds[period] : bounds[period + 1], band].sum(), 0, 0
            for time_bin in range(bounds[period], bounds[period + 1]):
                if not links[time_bin, band]:
                    continue
                first = first if size else time_bin
                size, left = size + links[time_bin, band], left - links[time_bin, band]
                if size >= PEERS and not (is_over and 0 < left < PEERS):  # too few for a group join the last one
                    last_ns = float(starts_ns[time_bin] + bin_ns - 1)
                    if float(now_ns) - last_ns > last_ns - float(starts_ns[first]):
                        groups[first : time_bin + 1, band] = count
                        count += 1
                    size = 0
    return count


@leaf
def _find_parts(
    last: Array, users: Array, times_ns: Array, period: int, parts: Array, sizes: Array, opens: Array
) -> None:
    """A part is known by its first row."""
    for row, user in enumerate(users):
        if row + _AHEAD < len(users):
            prefetch(last, users[row + _AHEAD])
        before = last[user]
        new_sitting = (before.period == 0) | (times_ns[row] > before.time_ns + SITTING_GAP_NS)
        new_part = new_sitting | (before.period != period)
        part = np.uint32(row) if new_part else before.part
        sizes[row] = 0
        sizes[part] += 1
        parts[row], opens[row] = part, np.uint8(new_part) + np.uint8(new_sitting)
        before.time_ns, before.part, before.period = times_ns[row], part, period


@leaf
def _weigh(
    cells: Array, buckets: Array, groups: Array, first_cell: int, sizes: Array, slots: Array, parts: Array, sums: Array
) -> None:
    """Writes each link's weight over its part."""
    for row, cell in enumerate(cells):
        slot = groups[np.uint64(cell - first_cell)] * np.uint32(BUCKETS) + buckets[row]
        weight = np.uint32(np.uint32(WEIGHT_ONE) // sizes[parts[row]])
        slots[row], parts[row] = slot, weight
        sums[slot] += weight
