"""What a catalogue says of a shard's items that bears on scores, and the links of each category."""

import numpy as np

from ..ids.interner import Interner
from ..ids.texts import Texts
from ..links.events import EARLIEST_NS
from ..native.arrays import Array, grown
from .scales import PLACES

NO_CATEGORY = 0
UNDATED = EARLIEST_NS


class ItemFacts:
    """Its columns are empty in a run without a catalogue, which so pays nothing. Otherwise they cover every item."""

    def __init__(self) -> None:
        self.categories = Interner()
        self.categories.intern(Texts.of([""]))
        self.category, self.released_ns = np.zeros(0, np.uint32), np.zeros(0, np.int64)
        """By item."""
        self.links = np.zeros(1, np.int64)
        """By category."""
        self._graded_since = np.zeros(1, np.int64)  # by category, since `take_graded_links`

    def __bool__(self) -> bool:
        return len(self.category) > 0

    def set(self, items: Array, categories: Texts, released_ns: Array, degree: Array) -> Array:
        """Takes distinct items and the degree of each, and returns which of them have changed."""
        category, count = self.categories.intern(categories), int(items.max(initial=0)) + 1
        self.category, self.released_ns = grown(self.category, count), grown(self.released_ns, count, UNDATED)
        self.links, self._graded_since = (grown(x, len(self.categories)) for x in (self.links, self._graded_since))
        changed: Array = (self.category[items] != category) | (self.released_ns[items] != released_ns)
        linked = degree > 0
        for numbers, sign in (self.category[items[linked]], -1), (category[linked], +1):
            self._add(numbers, sign * degree[linked], sign * np.minimum(degree[linked], PLACES))
        self.category[items], self.released_ns[items] = category, released_ns
        return changed

    def count(self, items: Array, degrees: Array, sign: int) -> None:
        """Links that came, each with the degree it brought its item to, or that went, with the one it left."""
        category = self.category.take(items)
        np.add.at(self.links, category, sign)
        np.add.at(self._graded_since, category[degrees <= PLACES], sign)

    def take_graded_links(self) -> dict[str, int]:
        """By category, how many more links are among an item's first `PLACES` than at the last call."""
        numbers = np.flatnonzero(self._graded_since[1:]) + 1
        gains, self._graded_since[numbers] = self._graded_since[numbers].tolist(), 0
        return dict(zip(self.categories.texts(numbers).to_list(), gains, strict=True))

    def are_released(self, items: Array, time_ns: Array) -> Array:
        """Whether each item may have been out by its time."""
        released: Array = time_ns >= self.released_ns[items] if self else np.ones(len(items), np.bool_)
        return released

    def categories_of(self, items: Array) -> Texts:
        """Empty for none."""
        if not self:
            return Texts(np.zeros(len(items) + 1, np.int64), np.empty(0, np.uint8))
        return self.categories.texts(self.category[items])

    def _add(self, category: Array, links: Array, graded_links: Array) -> None:
        np.add.at(self.links, category, links)
        np.add.at(self._graded_since, category, graded_links)
