"""The state of the items that one worker owns."""

from typing import NamedTuple

import numpy as np

from ...state.ids.interner import Interner
from ...state.ids.texts import Texts
from ...state.ids.tie_break import Ids
from ...state.links.adopters import Adopters, Adoptions
from ...state.links.chains import Chains
from ...state.links.events import Numbered
from ...state.links.store import Added, LinkLog
from ...state.native.arrays import Array
from ...state.stats.discoveries import Discoveries
from ...state.stats.era_tally import EraTally
from ...state.stats.eras import Eras


class Find(NamedTuple):
    """An early link, as evidence."""

    user: str
    item: str
    place: int
    degree: int
    time_ns: int


class Folded(NamedTuple):
    """What the links step did this tick, for the later steps of the same shard."""

    events: Numbered
    added: Added
    adoptions: Adoptions


class ItemShard:
    """Shared by the steps keyed by item. They run on one worker and one tick is in flight, so they never overlap."""

    folded: Folded

    def __init__(self, early_count: int) -> None:
        self.users, self.items = Interner(), Interner()
        self.log, self.chains = LinkLog(), Chains()
        self.adopters = Adopters(early_count)
        self.discoveries = Discoveries(early_count)
        self.era_tally = EraTally(self.log, self.chains)
        self.cutoff = 0

    @property
    def ids(self) -> Ids:
        return Ids(self.users.store, self.items.store)

    def known(self, users: Texts) -> tuple[Array, Array]:
        """Which of these users the shard has seen, and their numbers."""
        numbers = self.users.find(users)
        seen = numbers < len(self.chains.latest)  # which leaves out MISSING too
        return seen, numbers[seen]

    def links_by_era(self, users: Texts, wanted: Array, eras: Eras) -> Array:
        """A row for each user, left at zero unless `wanted`."""
        seen, numbers = self.known(users)
        tally = np.zeros((len(users), len(eras.rates)), np.int64)
        tally[seen & wanted] = self.era_tally.of(numbers[wanted[seen]], eras)
        return tally

    def discoveries_of(self, users: Array) -> list[Find]:
        return self._finds(*self.discoveries.of_users(users))

    def early_among(self, links: Array) -> Array:
        early: Array = links[(self.adopters.early[self.log.links.item[links]] == links[:, None]).any(axis=1)]
        return early

    def describe_early(self, early_links: Array) -> list[Find]:
        rows = self.log.rows(early_links)
        ranked = self.adopters.ranked(rows.item, self.log.links, self.ids)
        return self._finds(rows.user, rows.item, np.argmax(ranked == early_links[:, None], axis=1) + 1, rows.time_ns)

    def _finds(self, user: Array, item: Array, place: Array, time_ns: Array) -> list[Find]:
        names = self.users.texts(user).to_list(), self.items.texts(item).to_list()
        return list(map(Find, *names, place.tolist(), self.adopters.degree[item].tolist(), time_ns.tolist()))
