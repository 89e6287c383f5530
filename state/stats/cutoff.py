"""The histogram of item degrees, and the degree above which an item is popular."""

import math
from typing import NamedTuple

import numpy as np

from ..native.arrays import Array, distinct, frozen, grown
from ..native.counting import count_up
from ..native.kernel import leaf


def cutoff_position(share: float, count: int) -> int:
    """Among `count` values sorted largest first, where the one is that the top `share` must be above."""
    return min(math.floor(share * count + 1e-9), count - 1)  # the margin keeps 0.29 * 100 from falling to 28


class DegreeMoves(NamedTuple):
    """Degrees, rising, and how many more items have each. A new item is one that has left degree 0."""

    degrees: Array
    items: Array


class DegreeTally:
    """Adds a shard's links up, so that its report is no longer than twice the number of distinct degrees."""

    def __init__(self) -> None:
        self._reaching = np.zeros(2, np.int32)  # how many more items have this degree or more; 0 between calls

    def moves(self, lost: Array, gained: Array) -> DegreeMoves:
        """Links that went each stand as the degree that their item left, and those that came as the one it reached."""
        top = int(max(lost.max(initial=0), gained.max(initial=0)))
        reaching = self._reaching = grown(self._reaching, top + 2)
        count_up(reaching, frozen(lost, np.uint32), -1)
        count_up(reaching, frozen(gained, np.uint32), +1)
        if top < 8 * (len(lost) + len(gained)):  # a scan is then cheaper than a sort
            touched: Array | slice = slice(top + 1)
            degrees = np.flatnonzero(reaching[: top + 1] != reaching[1 : top + 2])
        else:
            touched = np.concatenate([lost, gained]).astype(np.int64)
            degrees = distinct(np.append(touched - 1, touched))
            degrees = degrees[reaching[degrees] != reaching[degrees + 1]]
        items = reaching[degrees] - reaching[degrees + 1]
        reaching[touched] = 0
        return DegreeMoves(degrees, items)


class ItemDegrees:
    def __init__(self, popular_fraction: float) -> None:
        self._popular_fraction = popular_fraction
        self._having = np.zeros(2, np.int64)  # by degree, as in `DegreeMoves`
        self.cutoff = self.popular_items = 0

    def change(self, moves: DegreeMoves) -> None:
        if len(moves.degrees):
            self._having = grown(self._having, int(moves.degrees[-1]) + 2)
            self._having[moves.degrees] += moves.items
            self.popular_items += int(moves.items[moves.degrees > self.cutoff].sum())

    def move_cutoff(self) -> None:
        position = cutoff_position(self._popular_fraction, self.items)
        found = _degree_at(self._having, position, self.cutoff, self.popular_items) if self.items else (0, 0)
        self.cutoff, self.popular_items = found

    @property
    def items(self) -> int:
        return -int(self._having[0])

    def first_links(self, places: int) -> int:
        having = self._having[1:places]
        return places * self.items - int(having @ (places - 1 - np.arange(len(having))))


@leaf
def _degree_at(having: Array, position: int, degree: int, above: int) -> tuple[int, int]:
    """The degree at `position` among the items sorted largest first, and how many are above it.

    Walks from a nearby degree, for which that number is known.
    """
    while above > position:
        degree += 1
        above -= having[degree]
    while above + having[degree] <= position:
        above += having[degree]
        degree -= 1
    return degree, above
