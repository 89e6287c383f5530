"""Numbers the ids of events, and leaves out the events that the settings exclude."""

from ...state.ids.interner import Interner
from ...state.ids.texts import Texts
from ...state.links.events import ALL_TIME, Events, Numbered, in_window
from ..settings import ScoringSettings


class Admission:
    def __init__(self, scoring: ScoringSettings, users: Interner, items: Interner) -> None:
        """Takes empty `Interner`. Ignored ids get their lowest numbers, so that one comparison leaves them out."""
        self._users, self._items, self._window_ns = users, items, scoring.window_ns
        users.intern(Texts.of(scoring.ignore_user))
        items.intern(Texts.of(scoring.ignore_item))
        self._ignored = len(users), len(items)

    def admit(self, events: Events) -> Numbered:
        user, item = self._users.intern(events.user), self._items.intern(events.item)
        batch = Numbered(user, item, events.time_ns, events.rating)
        if self._ignored == (0, 0) and self._window_ns == ALL_TIME:
            return batch
        ignored_users, ignored_items = self._ignored
        return batch.take(in_window(batch.time_ns, self._window_ns) & (user >= ignored_users) & (item >= ignored_items))
