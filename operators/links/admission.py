"""Numbers the ids of events, and leaves out the events that the settings exclude."""

from collections.abc import Callable
from functools import partial

from ...state.ids.interner import Interner
from ...state.ids.texts import Texts
from ...state.links.events import ALL_TIME, Events, Numbered, in_range
from ...state.links.old_items import OldItems
from ...state.native.arrays import Array
from ...state.native.parallel import in_parallel
from ..settings import ScoringSettings


class Admission:
    def __init__(self, scoring: ScoringSettings, users: Interner, items: Interner) -> None:
        """Takes empty interners. Ignored ids get their lowest numbers, so that one comparison leaves them out."""
        self._users, self._items, self._range_ns = users, items, scoring.range_ns
        self.old_items = OldItems(items)
        self._users.intern(Texts.of(scoring.ignore_user))
        self._items.intern(Texts.of(scoring.ignore_item))
        self.ignored_users, self.ignored_items = len(self._users), len(self._items)
        self.new_users: list[Array] = [self._users.take_new()]
        self.new_items: list[Array] = [self._items.take_new()]
        self.earlier_ns: list[Array] = []
        """The numbers given out, and the times of the events before `since`, all for the caller to empty."""
        self.on_admitted: Callable[[Numbered], None] | None = None
        self.old_items.meet(self.new_items[0])

    def admit(self, events: Events) -> Numbered:
        numbering = partial(self._items.intern, events.item), partial(self._users.intern, events.user)
        item, user = in_parallel(len(events), *numbering)
        self.new_users.append(self._users.take_new())
        self.new_items.append(self._items.take_new())
        self.old_items.meet(self.new_items[-1])
        batch = Numbered(user, item, events.time_ns, events.rating, events.removed)
        if self.ignored_users or self.ignored_items:
            batch = batch.take((user >= self.ignored_users) & (item >= self.ignored_items))
        if self._range_ns != ALL_TIME:
            earlier = batch.take(batch.time_ns < self._range_ns[0])
            self.old_items.mark(earlier.item)
            self.earlier_ns.append(earlier.time_ns)
            batch = batch.take(in_range(batch.time_ns, self._range_ns))
        if self.on_admitted:
            self.on_admitted(batch)
        return batch
