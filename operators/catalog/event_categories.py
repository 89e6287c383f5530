"""The categories that events name. An item has that of its earliest such event, whatever their order."""

import numpy as np

from ...state.ids.interner import MISSING, Interner
from ...state.ids.texts import Texts
from ...state.links.events import LATEST_NS, Events
from ...state.native.arrays import Array, distinct, grown

_NONE = 0


class EventCategories:
    def __init__(self) -> None:
        self._items, self._categories = Interner(), Interner()
        self._categories.intern(Texts.of([""]))
        self._category = np.zeros(0, np.uint32)  # these three are by item
        self._first_ns, self._last_ns = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._sizes = np.zeros(1, np.int64)  # by category, its items

    def __bool__(self) -> bool:
        return len(self._items) > 0

    def add(self, events: Events) -> Texts:
        """Returns the items whose category has changed."""
        categories = self._categories.intern(events.categories())
        rows = np.flatnonzero(categories != _NONE)
        named = events.item if len(rows) == len(events) else events.item.take(rows)
        items, categories, time_ns = self._items.intern(named), categories[rows], events.time_ns[rows]
        self._make_room(self._items.take_new())
        np.maximum.at(self._last_ns, items, time_ns)
        rows = np.flatnonzero(time_ns <= self._first_ns[items])
        items, categories, time_ns = items[rows], categories[rows], time_ns[rows]

        touched, moved = distinct(items), items[time_ns < self._first_ns[items]]
        before = self._category[touched]
        self._category[moved] = _NONE
        np.minimum.at(self._first_ns, items, time_ns)
        earliest = time_ns == self._first_ns[items]
        self._settle(items[earliest], categories[earliest])
        np.subtract.at(self._sizes, before, 1)
        np.add.at(self._sizes, self._category[touched], 1)
        return self._items.texts(touched[self._category[touched] != before])

    def drop(self, items: Texts, through_ns: Array | int = LATEST_NS) -> Texts:
        """Drops and returns those of these items that have no later event."""
        numbers = self._items.find(items)
        known = numbers != MISSING
        numbers = numbers[known]
        numbers = distinct(numbers[self._last_ns[numbers] <= np.broadcast_to(through_ns, len(items))[known]])
        dropped = self._items.texts(numbers)
        np.subtract.at(self._sizes, self._category[numbers], 1)
        self._items.release(numbers)
        return dropped

    def find(self, items: Texts) -> Texts:
        """Empty where there is none."""
        numbers, categories = self._items.find(items), np.zeros(len(items), np.uint32)
        categories[numbers != MISSING] = self._category[numbers[numbers != MISSING]]
        return self._categories.texts(categories)

    def names(self) -> list[str]:
        return self._categories.texts(np.flatnonzero(self._sizes[1:] > 0) + 1).to_list()

    def _make_room(self, new_items: Array) -> None:
        by_item = self._category, self._first_ns, self._last_ns
        self._category, self._first_ns, self._last_ns = (grown(column, len(self._items)) for column in by_item)
        self._category[new_items], self._first_ns[new_items], self._last_ns[new_items] = _NONE, LATEST_NS, -LATEST_NS
        self._sizes = grown(self._sizes, len(self._categories))

    def _settle(self, items: Array, categories: Array) -> None:
        """Takes the earliest events. Among those that disagree, the category that sorts first wins."""
        is_open = self._category[items] == _NONE
        self._category[items[is_open]] = categories[is_open]
        for row in np.flatnonzero(self._category[items] != categories).tolist():
            rivals = int(self._category[items[row]]), int(categories[row])
            self._category[items[row]] = min(rivals, key=self._categories.text)
