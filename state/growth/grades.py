"""The tables of a finished pass, which say how any one link was graded."""

import math
from typing import NamedTuple

import numpy as np

from ..ids.interner import Interner
from ..ids.texts import Texts
from ..native.arrays import Array, frozen
from ..native.kernel import leaf
from ..stats.sittings import is_new_sitting
from .grid import Grid
from .payoffs import BOLDEST, EXCESS, LOG_GROWTH
from .peers import UNGRADED, PeerGroups
from .scales import BAND_OF_PLACE, BUCKET_FLOORS, BUCKETS, PAYOFF_ONE, bucket_of


class Graded(NamedTuple):
    """For those of one user's early links that have a grade."""

    rows: Array
    usual_growth: Array
    gain: Array
    """What the link added to its sitting's payoff, under the boldest bet."""


class Grades:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._group_of_cell = np.zeros(len(grid.bin_starts_ns) * grid.bin_cells, np.uint32)
        self._cells = int(grid.period_bounds[0]) * grid.bin_cells
        self._groups = 0
        self._gains, self._usual = [np.zeros((1, BUCKETS), np.int32)], [np.zeros(1)]

    def add(self, groups: PeerGroups, histograms: Array, payoffs: Array) -> None:
        """Takes each portion in turn."""
        numbers = self._group_of_cell[self._cells : self._cells + len(groups.of_cell)]
        numbers[:] = groups.of_cell
        if self._groups:
            numbers[numbers != UNGRADED] += self._groups
        self._cells, self._groups = self._cells + len(numbers), self._groups + groups.total - 1
        self._gains.append(np.empty((groups.total - 1, BUCKETS), np.int32))
        self._usual.append(np.empty(groups.total - 1))
        _summarise(histograms[1:], payoffs[1:], self._gains[-1], self._usual[-1])

    def finish(self) -> None:
        self._gains, self._usual = [np.concatenate(self._gains)], [np.concatenate(self._usual)]

    def of(self, time_ns: Array, place: Array, growth: Array, category: Texts) -> Graded:
        """Takes all of a user's early links that count, in any order."""
        group = self._groups_of(time_ns, place, category)
        order = time_ns.argsort(kind="stable")  # which is quick on links that came nearly in order
        room = Graded(np.empty(len(order), np.int64), np.empty(len(order)), np.empty(len(order)))
        columns = frozen(time_ns, np.int64), frozen(growth, np.int64), group
        count = _grade(order, *columns, self.grid.now_ns, self._gains[0], self._usual[0], *room)
        return Graded(room.rows[:count], room.usual_growth[:count], room.gain[:count])

    def excess(self, time_ns: Array, place: Array, growth: Array, category: Texts) -> Array:
        """For any early links, the logarithm of 1 + growth less their peers' mean, or NaN if they have no grade."""
        group = self._groups_of(time_ns, place, category)
        excess = LOG_GROWTH[np.searchsorted(BUCKET_FLOORS, growth, "right") - 1] - self._usual[0][group]
        return np.where(group == UNGRADED, np.nan, excess)

    def _groups_of(self, time_ns: Array, place: Array, category: Texts) -> Array:
        time_bin = self.grid.bin_starts_ns.searchsorted(time_ns, "right") - 1  # the last is after all the bins
        cell = time_bin * self.grid.bin_cells + BAND_OF_PLACE[place]
        if self.grid.categories:
            numbers = (names := Interner()).intern(category)
            cell += self.grid.stratum_offsets(names)[numbers]
        groups: Array = self._group_of_cell[cell]
        return groups


@leaf
def _summarise(histograms: Array, payoffs: Array, gains: Array, usual: Array) -> None:
    for group in range(len(histograms)):
        filled = 0  # an item may have grown since, into a bucket that was empty: it counts as the next one down
        for bucket in range(BUCKETS):
            filled = bucket if histograms[group, bucket] else filled
            gains[group, bucket] = payoffs[group, filled, BOLDEST]
        usual[group] = LOG_GROWTH[filled] - payoffs[group, filled, EXCESS] / PAYOFF_ONE


@leaf
def _grade(
    order: Array,
    time_ns: Array,
    growth: Array,
    group: Array,
    now_ns: int,
    gains: Array,
    usual: Array,
    rows: Array,
    usual_growth: Array,
    gain: Array,
) -> int:
    """A link that came after the pass, at `now_ns`, took no share of its sitting."""
    count = first = size = 0
    for turn, row in enumerate(order):
        size += time_ns[row] < now_ns
        if group[row] != UNGRADED:
            rows[count], usual_growth[count] = row, math.expm1(usual[group[row]])
            gain[count] = gains[group[row], bucket_of(growth[row])] / PAYOFF_ONE
            count += 1
        if turn + 1 == len(order) or is_new_sitting(time_ns[row], time_ns[order[turn + 1]]):
            for each in range(first, count):
                gain[each] /= size
            first, size = count, 0
    return count
