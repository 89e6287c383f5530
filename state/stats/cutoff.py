"""The histogram of item degrees, and the degree above which an item is popular."""

import math

import numpy as np

from ..links.holdings import count_up
from ..native.arrays import Array, frozen, grown
from ..native.kernel import leaf


def cutoff_position(share: float, count: int) -> int:
    """Among `count` values sorted largest first, where the one is that the top `share` must be above."""
    return min(math.floor(share * count + 1e-9), count - 1)  # the margin keeps 0.29 * 100 from falling to 28


class ItemDegrees:
    def __init__(self, popular_fraction: float) -> None:
        self._popular_fraction = popular_fraction
        # Cumulative: the number of items with this degree or more. A new link then adds to one entry.
        self._reaching = np.zeros(3, np.int32)
        self.cutoff = 0

    def change(self, degrees: Array, sign: int) -> None:
        """Count links that came, each by the degree it brought its item to, or that went, by the one it left."""
        if len(degrees):
            self._reaching = grown(self._reaching, int(degrees.max()) + 2)
            count_up(self._reaching, frozen(degrees, np.uint32), sign)

    def move_cutoff(self) -> None:
        position = cutoff_position(self._popular_fraction, self.items)
        self.cutoff = _degree_at(self._reaching, position, max(self.cutoff, 1)) if self.items else 0

    @property
    def items(self) -> int:
        return int(self._reaching[1])

    @property
    def popular_items(self) -> int:
        return int(self._reaching[self.cutoff + 1])

    def first_links(self, places: int) -> int:
        return int(self._reaching[1 : places + 1].sum())


@leaf
def _degree_at(reaching: Array, position: int, degree: int) -> int:
    """The degree at `position` among the items sorted largest first, found by walking from a nearby one."""
    while reaching[degree] <= position:
        degree -= 1
    while reaching[degree + 1] > position:
        degree += 1
    return degree
