"""The state of the items that one worker owns."""

from typing import NamedTuple

import numpy as np

from ...state.growth.item_facts import ItemFacts
from ...state.growth.outcomes import GradedLinks
from ...state.growth.scales import PLACES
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


class EarlyRecord(NamedTuple):
    """One user's links that are graded by growth."""

    item: Texts
    time_ns: Array
    place: Array
    growth: Array
    category: Texts


class ItemShard:
    """Shared by the steps keyed by item. They run on one worker and one tick is in flight, so they never overlap."""

    def __init__(self, scoring: ScoringSettings, max_rating: float | None) -> None:
        self.users, self.items = Interner(), Interner()
        self.store = LinkStore(scoring.min_rating, max_rating)
        self.adopters = Adopters(self.store, scoring.early_count, PLACES if scoring.grades_growth else 0)
        self.admission = Admission(scoring, self.users, self.items)
        self.old_items = self.admission.old_items
        self.facts = ItemFacts()
        self.early_links = None
        if scoring.grades_growth:
            self.early_links = GradedLinks(self.store, self.adopters, self.old_items, self.facts)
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

    def links_by_era(self, users: Texts, wanted: Array, eras: Eras, from_ns: int) -> Array:
        """A row for each user, left at zero unless `wanted`."""
        seen, numbers = self.known(users)
        tally = np.zeros((len(users), len(eras.rates)), np.int64)
        tally[seen & wanted] = self.era_tally.of(numbers[wanted[seen]], eras, from_ns)
        return tally

    def discoveries_of(self, users: Array, from_ns: int) -> tuple[Numbered, Array]:
        """With the place of each."""
        links, places = self.discoveries.of_users(users)
        return links.take(links.time_ns >= from_ns), places[links.time_ns >= from_ns]

    def early_record(self, entries: Array) -> EarlyRecord:
        links, place = self.store.rows(entries), self.adopters.lists.place[entries].astype(np.int64)
        growth, category = self.adopters.degree[links.item] - place, self.facts.categories_of(links.item)
        return EarlyRecord(self.items.texts(links.item), links.time_ns, place, growth, category)

    def early_among(self, entries: Array) -> list[Find]:
        places = self.adopters.early_places(entries)
        return self.finds(self.store.rows(entries[places > 0]), places[places > 0])

    def finds(self, links: Numbered, places: Array) -> list[Find]:
        names = self.users.texts(links.user).to_list(), self.items.texts(links.item).to_list()
        degrees = self.adopters.degree[links.item]
        return list(map(Find, *names, places.tolist(), degrees.tolist(), links.time_ns.tolist()))
