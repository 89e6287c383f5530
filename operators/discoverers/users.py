"""Keyed by user: keeps their counts, and names the few who could be above the threshold."""

from typing import NamedTuple

import numpy as np

from ...state.ids.interner import Interner
from ...state.ids.remapper import IdRemapper
from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ...state.stats.bootstrap import Degrees, LargestSurprisal
from ...state.stats.surprisal import surprisals
from ...state.stats.users import Sieve, UserCounts
from ..engine.messages import TickHeader
from ..engine.ticks import Mode
from .adopters import UserNews
from .rates import REFRESH_SHARE, Rates
from .rule import RESOLVE_MARGIN
from .scores import Scores


class Census(NamedTuple):
    """A shard's users at a refresh."""

    degrees: Degrees
    largest: LargestSurprisal


class UserReport(NamedTuple):
    users: int
    census: Census | None
    candidates: Scores | None
    everyone: Scores | None


class UsersStep:
    def __init__(self, shared_names: Interner | None) -> None:
        self.remapper = IdRemapper(shared_names)
        self.counts = UserCounts()
        # The largest surprisal among some users is at most that among all, so this shard's threshold is a floor.
        self._floor = 0.0
        self._sieve = Sieve(0.0, 0.0)
        self._watched: set[int] = set()

    def __call__(
        self, header: TickHeader, alerting: list[Texts], adopters: list[UserNews], rates: list[Rates]
    ) -> UserReport:
        gainers = [self._count(sender, news) for sender, news in enumerate(adopters)]
        (totals, _, refresh), names, counts = rates[0], self.remapper.names, self.counts
        census = self._refresh(totals.p) if refresh else None
        for users in () if refresh else filter(len, gainers):
            self._watched.update(self._sieve.sift(counts, users).tolist())

        candidates = self._candidates(alerting[0], totals.p) if header.mode is Mode.SCORE else None
        everyone = Scores.of(np.flatnonzero(counts.links), names, counts, totals.p) if header.last else None
        return UserReport(counts.users, census, candidates, everyone)

    def _count(self, sender: int, news: UserNews) -> Array:
        """Returns the users whose surprisal may have risen."""
        remapper, counts = self.remapper, self.counts
        remapper.learn(sender, news.delta)
        counts.make_room(len(remapper.names))
        linked, unlinked, made_early, made_late, gained, lost = (
            remapper.translate(sender, users) for users in news[1:]
        )
        counts.add_links(linked, +1)
        counts.add_links(unlinked, -1)
        counts.add_early_links(made_early, +1)
        counts.add_early_links(made_late, -1)
        counts.add_discoveries(gained, +1)
        counts.add_discoveries(lost, -1)
        return np.append(gained, unlinked)

    def _refresh(self, p: float) -> Census:
        degrees = Degrees.of(self.counts.links)
        largest = LargestSurprisal(degrees, p)
        self._floor = max(0.0, largest.mean - RESOLVE_MARGIN - 1e-6)
        # Until the next refresh p stays above this, and only a discovery or a removal raises a surprisal otherwise.
        self._sieve = Sieve(self._floor, p * (1 - REFRESH_SHARE) / (1 + REFRESH_SHARE))
        self._watched = set(self._sieve.sift(self.counts).tolist())
        return Census(degrees, largest)

    def _candidates(self, alerting: Texts, p: float) -> Scores | None:
        """Those above the floor, and those who are alerting, whose alerts may now have to be resolved."""
        names, counts = self.remapper.names, self.counts
        watched = np.fromiter(self._watched, np.int64)
        users = watched[surprisals(counts.links[watched], counts.discoveries[watched], p) > self._floor]
        if alerting:
            users = np.union1d(users, self.known(alerting))
        return Scores.of(users, names, counts, p) if len(users) else None

    def known(self, users: Texts) -> Array:
        """The numbers of those of these users who are this shard's and have links."""
        numbers, links = self.remapper.names.find(users), self.counts.links
        numbers = numbers[numbers < len(links)]  # which leaves out MISSING too
        linked: Array = numbers[links[numbers] > 0]
        return linked
