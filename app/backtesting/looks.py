"""The paper's scores as they stood at past times. They are counted from the link index, which has every place."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..operators.engine.ticks import Totals
from ..operators.settings import ScoringSettings
from ..state.links.index import LinkIndex
from ..state.native.arrays import Array, frozen
from ..state.native.counting import count_up
from ..state.stats.bootstrap import Degrees, LargestSurprisal
from ..state.stats.cutoff import DegreeMoves, ItemDegrees
from ..state.stats.surprisal import surprisals


@dataclass(frozen=True, slots=True)
class ScoresAt:
    """What was known at one time."""

    time_ns: int
    totals: Totals
    discoveries: Array
    """Their links."""
    users: Array
    """The link index's numbers of those with a discovery, highest surprisal first."""
    surprisal: Array

    def by_user(self, index: LinkIndex) -> Array:
        surprisal = np.zeros(len(index.users))
        surprisal[self.users] = self.surprisal
        return surprisal


def looks_at(index: LinkIndex, scoring: ScoringSettings, times_ns: Array) -> Iterator[ScoresAt]:
    """At each of these rising times."""
    links, degree, seen = np.zeros(len(index.users), np.int32), np.zeros(len(index.items), np.int32), 0
    for time_ns in times_ns.tolist():
        rows = slice(seen, seen := index.links_until(time_ns))
        for counts, owners in (links, index.user), (degree, index.item):
            count_up(counts, frozen(owners[rows], np.uint32), 1)
        yield _scores(index, scoring, time_ns, links, degree)


def look_at_end(index: LinkIndex, scoring: ScoringSettings) -> ScoresAt:
    return _scores(index, scoring, int(index.time_ns[-1]), index.activity, index.degree)


def _scores(index: LinkIndex, scoring: ScoringSettings, time_ns: int, links: Array, degree: Array) -> ScoresAt:
    """`links` are by user and `degree` is by item, both so far."""
    cutoff = _cutoff(degree, scoring.popular_fraction)
    popular = np.flatnonzero(degree > cutoff)
    discoveries = index.first_links(popular, np.minimum(degree[popular], scoring.early_count))
    p = len(discoveries) / index.links_until(time_ns)
    totals = Totals(
        links=index.links_until(time_ns),
        users=int(np.count_nonzero(links)),
        cutoff=cutoff,
        discoveries=len(discoveries),
        threshold=LargestSurprisal(Degrees.of(links), p).mean,
    )
    users, found = np.unique(index.user[discoveries], return_counts=True)
    columns = {"surprisal": surprisals(links[users], found, p), "id": index.users.texts(users).to_series()}
    ranked = pl.DataFrame(columns | {"user": users}).sort("surprisal", "id", descending=[True, False])
    return ScoresAt(time_ns, totals, discoveries, ranked["user"].to_numpy(), ranked["surprisal"].to_numpy())


def _cutoff(degree: Array, popular_fraction: float) -> int:
    (degrees, items), histogram = Degrees.of(degree), ItemDegrees(popular_fraction)
    histogram.change(DegreeMoves(np.append(0, degrees), np.append(-items.sum(), items)))
    histogram.move_cutoff()
    return histogram.cutoff
