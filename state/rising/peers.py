"""How many links an item must gain to have risen: enough for the top tenth of the examples up to its own."""

import math

import numpy as np

from ..links.events import EARLIEST_NS
from ..native.arrays import Array
from ..native.bisection import count_below
from ..native.kernel import leaf
from ..native.memmove import move

TOP_SHARE = 0.1
"""An item has risen if its gain is in this top share of its peers'. At the edge, half of those tied must be."""

_PEERS = 1000

_BAR = np.dtype([("after_ns", np.int64), ("gained", np.int64)])


class Peers:
    def __init__(self) -> None:
        self._gains, self._bar = np.zeros(0, np.int64), 0

    def advance(self, times_ns: Array, gained: Array) -> Array:
        """Take in the outcomes of examples, by trigger. Returns the least gain that rises, whenever it changes."""
        bars = np.empty(len(gained) + 1, _BAR)
        bars[0] = EARLIEST_NS, self._bar
        if not len(gained):
            return bars
        gains, ranked, least = (
            np.append(self._gains, gained),
            np.empty(_PEERS, np.int64),
            np.empty(len(gained), np.int64),
        )
        ranked[: len(self._gains)] = np.sort(self._gains)
        _slide(gains, ranked, least)
        bars["after_ns"][1:], bars["gained"][1:] = times_ns - 1, least
        self._gains, self._bar = gains[-_PEERS:].copy(), int(least[-1])
        return bars.take(np.flatnonzero(np.diff(bars["gained"], prepend=-1)))


@leaf
def _slide(gains: Array, ranked: Array, least: Array) -> None:
    """`least` is for the last of `gains`. `ranked` starts with the others, sorted."""
    first = len(gains) - len(least)
    for row in range(first, len(gains)):
        count = min(row + 1, _PEERS)
        free = count_below(ranked, gains[row - _PEERS] + 1) - 1 if row >= _PEERS else row
        place = count_below(ranked[: min(row, _PEERS)], gains[row] + 1)
        if place > free:
            place -= 1
            move(ranked, free + 1, free, place - free)
        else:
            move(ranked, place, place + 1, free - place)
        ranked[place] = gains[row]
        below_top = round((1 - TOP_SHARE) * count, 6)
        edge = ranked[math.ceil(below_top) - 1]
        middle = (count_below(ranked[:count], edge) + count_below(ranked[:count], edge + 1)) / 2
        least[row - first] = edge + (middle < below_top)
