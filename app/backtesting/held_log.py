"""A log that is read once and held as numbers, for the replay and for the link index."""

from collections.abc import Iterable

import numpy as np

from ..operators.catalog.catalog import Catalog
from ..operators.links.admission import Admission
from ..operators.settings import ScoringSettings
from ..state.errors import FirstlightError
from ..state.ids.interner import Interner
from ..state.ids.texts import Texts
from ..state.links.events import Events, Numbered
from ..state.links.index import PART_ROWS, LinkIndex
from ..state.links.store import LinkStore
from ..state.native.arrays import Array
from ..stream.replay.cuts import Cuts


def hold(batches: Iterable[Events], cuts: Cuts, catalog: Catalog) -> Events:
    """One batch, in which the text of an id stands once. `cuts` is shown the times, and `catalog` the categories."""
    users, items, parts = Interner(), Interner(), []
    for batch in batches:
        cuts.see(batch.time_ns)
        if batch.category is not None:
            catalog.observe(batch)
        numbers = users.intern(batch.user), items.intern(batch.item)
        parts.append(Numbered(*numbers, batch.time_ns, batch.rating, batch.removed))
    log = Numbered.join(parts)
    return Events(coded(users, log.user), coded(items, log.item), log.time_ns, log.rating, log.removed)


def index_of(log: Events, scoring: ScoringSettings) -> LinkIndex:
    """The links that an engine's store holds after these events, if none is let go."""
    users, items = Interner(), Interner()
    links = _links_of(Admission(scoring, users, items).admit(log).by_time(), scoring.min_rating)
    if not links:
        raise FirstlightError("no event makes a link; check --min-rating, --since, --until and what is ignored")
    return LinkIndex(links, users, items)


def coded(names: Interner, numbers: Array) -> Texts:
    """These ids as a dictionary, which an engine reads much faster than the text of each."""
    entries = names.texts(np.arange(int(numbers.max()) + 1 if len(numbers) else 0))
    return Texts(entries.offsets, entries.data, numbers)


def _links_of(by_time: Numbered, min_rating: float | None) -> Numbered:
    store = LinkStore(min_rating)
    store.append_only = store.is_plain(by_time)
    store.expect(len(by_time))
    for first in range(0, len(by_time), PART_ROWS):
        store.add(by_time.take(slice(first, first + PART_ROWS)))
    return store.links()
