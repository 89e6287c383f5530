"""Who is compared with whom: links of one band of places that are close in time, each weighed by its sitting."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..native.arrays import Array, Scratch, frozen, grown
from ..native.kernel import inline, leaf, prefetch
from ..native.parallel import in_parallel
from ..stats.sittings import is_new_sitting
from .grid import Portion
from .outcomes import Outcomes
from .scales import BANDS, BUCKETS, WEIGHT_ONE

PEERS = 400
"""The fewest links in a group, and that a category needs in a band and period to have peers of its own."""
UNGRADED = 0
"""The group of the links whose peers are too few, or too recent."""
NEW_PART, NEW_SITTING = 1, 2

_GROUPS_BY_CATEGORY, _FEWEST_BY_CATEGORY = 8, 100  # a small category's groups would be too wide to be graded
_AHEAD = 16
_LAST_LINK = np.dtype([("time_ns", np.int64), ("part", np.uint32), ("period", np.uint32)])  # period 0 for none


class PeerGroups(NamedTuple):
    of_cell: Array
    """For the cells of a portion."""
    total: int

    @classmethod
    def of(cls, portion: Portion, links_by_cell: Array) -> "PeerGroups":
        """Takes a copy of the counts, which it changes."""
        grid, bounds = portion.grid, portion.bounds
        links = links_by_cell.reshape(-1, len(grid.categories) + 1, BANDS)
        groups, total = np.zeros(links.shape, np.uint32), UNGRADED + 1
        for period, bins in enumerate(map(slice, bounds[:-1] - bounds[0], bounds[1:] - bounds[0]), portion.first + 1):
            starts_ns = frozen(grid.bin_starts_ns[bounds[0] :][bins], np.int64)
            span = _Period(starts_ns, grid.bin_ns, grid.now_ns, is_over=period < grid.periods)
            total = _group_period(links[bins], groups[bins], np.zeros(links.shape[1:], np.int64), span, total)
        return cls(groups.ravel(), total)


class _Period(NamedTuple):
    bin_starts_ns: Array
    bin_ns: int
    now_ns: int
    is_over: bool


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
        self._scratch = Scratch(np.uint32, np.uint32, np.uint8)

    def weigh(self, portion: Portion, links: Outcomes, groups: PeerGroups, users: int) -> tuple[Weighed, Array]:
        """The result holds until the next call. Also returns the weight in each group and bucket."""
        if portion.begins:
            self._last.view(np.uint8)[:] = 0
        self._last, bounds = grown(self._last, users), portion.bounds
        slot, weight, opens = self._scratch.columns(len(links.user))
        histograms, first_cell = np.zeros((groups.total, BUCKETS), np.int64), bounds[0] * portion.grid.bin_cells
        ends = np.searchsorted(links.time_ns, portion.grid.bin_starts_ns[bounds]).tolist()
        sizes = np.empty((2, np.diff(ends).max(initial=0)), np.uint32)
        behind: list[Callable[[], None]] = []  # each period is weighed while the parts of the next are found
        for period, rows in enumerate(map(slice, ends, ends[1:]), portion.first + 1):
            own, own_sizes = links.take(rows), sizes[period % 2]
            finding = partial(
                _find_parts, self._last, own.user, own.time_ns, period, weight[rows], own_sizes, opens[rows]
            )
            in_parallel(len(own.user), finding, *behind)
            found = own_sizes, slot[rows], weight[rows], histograms.ravel()
            behind = [partial(_weigh, own.cell, own.bucket, groups.of_cell, first_cell, *found)]
        in_parallel(0, *behind)
        return Weighed(links.user, slot, weight, opens), histograms


@leaf
def _group_period(links: Array, groups: Array, totals: Array, period: _Period, count: int) -> int:
    """Arrays are by bin, stratum and band. The links of a stratum that has too few in a band go to stratum 0."""
    strata = len(totals)
    for in_bin in links:
        for stratum in range(strata):
            for band in range(BANDS):
                totals[stratum, band] += in_bin[stratum, band]
    # A stratum's bands share their cache lines, so each loop over the bins is followed by that of the next band.
    split_bands = 0  # a bit for each
    for stratum in range(1, strata):
        for band in range(BANDS):
            split_bands |= int(totals[stratum, band] >= PEERS) << band
            if 0 < totals[stratum, band] < PEERS:
                totals[0, band] += totals[stratum, band]
                for time_bin in range(len(links)):
                    links[time_bin, 0, band] += links[time_bin, stratum, band]
    for stratum in range(strata):
        for band in range(BANDS):
            total, is_split = totals[stratum, band], split_bands >> band & 1
            if stratum == 0 or total >= PEERS:
                fewest = min(max(total // _GROUPS_BY_CATEGORY, _FEWEST_BY_CATEGORY), PEERS) if is_split else PEERS
                count = _group(links[:, stratum, band], groups[:, stratum, band], total, fewest, period, count)
            elif total:
                for time_bin in range(len(links)):
                    groups[time_bin, stratum, band] = groups[time_bin, 0, band]
    return count


@inline
def _group(links: Array, groups: Array, left: int, fewest: int, period: _Period, count: int) -> int:
    """A group takes bins until it has enough. It is graded once it is as old as it is wide."""
    size = first = 0
    for time_bin in range(len(links)):
        if not links[time_bin]:
            continue
        first = first if size else time_bin
        size, left = size + links[time_bin], left - links[time_bin]
        if size >= fewest and not (period.is_over and 0 < left < fewest):  # too few for a group join the last one
            last_ns = float(period.bin_starts_ns[time_bin] + period.bin_ns - 1)
            if float(period.now_ns) - last_ns > last_ns - float(period.bin_starts_ns[first]):
                groups[first : time_bin + 1] = count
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
        new_sitting = (before.period == 0) | is_new_sitting(before.time_ns, times_ns[row])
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
