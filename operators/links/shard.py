"""The state of the items that one worker owns."""

from typing import NamedTuple

import numpy as np

from ...state.ids.interner import Interner
from ...state.ids.texts import Texts
from ...state.ids.tie_break import Ids
from ...state.links.adopters import Adopters
from ...state.links.events import Numbered
from ...state.links.store import LinkStore
from ...state.native.arrays import Array
from ...state.stats.discoveries import Discoveries
from ...state.stats.era_tally import EraTally
from ...state.stats.eras import Eras
from ..settings import ScoringSettings
from .admission import Admission


class Find(NamedTuple):
    """An early link, as evidence."""

    user: str
    item: str
    place: int
    degree: int
    time_ns: int


class ItemShard:
    """Shared by the steps keyed by item. They run on one worker and one tick is in flight, so they never overlap."""

    def __init__(self, scoring: ScoringSettings, max_rating: float | None) -> None:
        self.users, self.items = Interner(), Interner()
        self.store = LinkStore(scoring.min_rating, max_rating)
        self.adopters = Adopters(self.store, scoring.early_count)
        self.admission = Admission(scoring, self.users, self.items)
        self.old_items = self.admission.old_items
        self.discoveries = Discoveries(scoring.early_count)
        self.era_tally = EraTally(self.store)
        self.cutoff = 0

    @property
    def ids(self) -> Ids:
        return Ids(self.users.store, self.items.store)

    def known(self, users: Texts) -> tuple[Array, Array]:
        """Which of these users the shard has seen, and their numbers."""
        numbers = self.users.find(users)
        seen = numbers < len(self.store.by_user.heads)  # which leaves out MISSING too
        return seen, numbers[seen]

    def links_by_era(self, users: Texts, wanted: Array, eras: Eras) -> Array:
        """A row for each user, left at zero unless `wanted`."""
        seen, numbers = self.known(users)
        tally = np.zeros((len(users), len(eras.rates)), np.int64)
        tally[seen & wanted] = self.era_tally.of(numbers[wanted[seen]], eras)
        return tally

    def discoveries_of(self, users: Array) -> list[Find]:
        return self._finds(*self.discoveries.of_users(users))

    def early_among(self, entries: Array) -> list[Find]:
        places = self.adopters.early_places(entries)
        return self._finds(self.store.rows(entries[places > 0]), places[places > 0])

    def _finds(self, links: Numbered, places: Array) -> list[Find]:
        names = self.users.texts(links.user).to_list(), self.items.texts(links.item).to_list()
        degrees = self.adopters.degree[links.item]
        return list(map(Find, *names, places.tolist(), degrees.tolist(), links.time_ns.tolist()))
