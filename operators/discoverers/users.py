"""Keyed by user: keeps their counts, and names the few who could be above a threshold."""

from typing import NamedTuple

import numpy as np

from ...state.growth.evidence import GrowthEvidence
from ...state.growth.suspects import Suspects, find_suspects
from ...state.growth.threshold import LEAST_SITTINGS, growth_threshold
from ...state.ids.interner import Interner
from ...state.ids.remapper import IdRemapper
from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ...state.stats.bootstrap import Degrees, LargestSurprisal
from ...state.stats.surprisal import surprisals
from ...state.stats.users import Sieve, UserCounts
from ..engine.messages import TickHeader
from ..growth.evidence import Tested
from .adopters import UserNews
from .rates import REFRESH_SHARE, Rates
from .rule import RESOLVE_MARGIN
from .scores import Scores

_NOBODY = np.empty(0, np.uint32)
_COUNTING = {
    "linked": (UserCounts.add_links, +1),
    "unlinked": (UserCounts.add_links, -1),
    "made_early": (UserCounts.add_early_links, +1),
    "made_late": (UserCounts.add_early_links, -1),
    "gained": (UserCounts.add_discoveries, +1),
    "lost": (UserCounts.add_discoveries, -1),
}


class Counted(NamedTuple):
    remapper: IdRemapper
    risers: Array
    """The users whose surprisal may have risen."""


class Census(NamedTuple):
    """A shard's users at a refresh."""

    degrees: Degrees
    largest: LargestSurprisal | None
    """If there is no other shard."""
    suspects: Suspects | None
    """Of being crawlers, if the rule has guards."""


class UserReport(NamedTuple):
    users: int
    census: Census | None
    candidates: Scores | None
    everyone: Scores | None


class UserShard:
    """The state of the users that one worker owns. `count` and `report` are its two steps."""

    def __init__(self, shared_names: Interner | None, grades_growth: bool) -> None:
        self.remapper = IdRemapper(shared_names)
        self._is_alone = shared_names is not None
        self.counts = UserCounts()
        self.growth = GrowthEvidence() if grades_growth else None
        # The largest surprisal among some users is at most that among all, so this shard's threshold is a floor.
        self._floor = 0.0
        self._sieve = Sieve(0.0, 0.0)
        self._watched: set[int] = set()
        self._outgrowing = np.empty(0, np.int64)

    def count(self, header: TickHeader, shards: list[UserNews]) -> Counted:
        remapper, counts, risers, losers = self.remapper, self.counts, [_NOBODY], []
        for sender, news in enumerate(shards):
            remapper.learn(sender, news.delta)
        counts.make_room(len(remapper.names))
        for sender, news in enumerate(shards):
            for name, column in news.columns.items():
                add, sign = _COUNTING[name]
                add(counts, users := remapper.translate(sender, column), sign)
                risers += [users] if name in ("gained", "unlinked") else []
                losers += [users] if name == "unlinked" else []
        if self.growth:
            self.growth.make_room(len(remapper.names))
            for users in losers:
                self.growth.forget(users[counts.links[users] == 0])
        return Counted(remapper, np.concatenate(risers))

    def report(
        self, header: TickHeader, alerting: list[Texts], risers: list[Array], rates: list[Rates], tested: list[Tested]
    ) -> UserReport:
        counts, p = self.counts, rates[0].totals.p
        census = self._refresh(p) if rates[0].refresh else None
        if not census and len(risers[0]):
            self._watched.update(self._sieve.sift(counts, risers[0]).tolist())
        if tested and self.growth:
            bar = growth_threshold(np.concatenate([each.evidence for each in tested]), sum(x.users for x in tested))
            users = np.flatnonzero(self.growth.latest.evidence[: len(counts.links)] >= bar)
            self._outgrowing = users[self.growth.latest.sittings[users] >= LEAST_SITTINGS]
        candidates = self._candidates(alerting[0], p) if header.mode.is_judged else None
        everyone = self.scores(np.flatnonzero(counts.links), p) if header.last else None
        return UserReport(counts.users, census, candidates, everyone)

    def known(self, users: Texts) -> Array:
        """The numbers of those of these users who are this shard's and have links."""
        numbers, links = self.remapper.names.find(users), self.counts.links
        numbers = numbers[numbers < len(links)]  # which leaves out MISSING too
        linked: Array = numbers[links[numbers] > 0]
        return linked

    def scores(self, users: Array, p: float) -> Scores:
        counts = self.counts
        links, found, growth = counts.links[users], counts.discoveries[users], self.growth
        columns = links, counts.early_links[users], found, surprisals(links, found, p)
        return Scores(self.remapper.names.texts(users), *columns, growth.latest.take(users) if growth else None)

    def _refresh(self, p: float) -> Census:
        degrees = Degrees.of(self.counts.links)
        largest = LargestSurprisal(degrees, p)
        self._floor = max(0.0, largest.mean - RESOLVE_MARGIN - 1e-6)
        # Until the next refresh p stays above this, and only a discovery or a removal raises a surprisal otherwise.
        self._sieve = Sieve(self._floor, p * (1 - REFRESH_SHARE) / (1 + REFRESH_SHARE))
        self._watched = set(self._sieve.sift(self.counts).tolist())
        suspects = find_suspects(self.counts, self.growth.latest, p) if self.growth else None
        return Census(degrees, largest if self._is_alone else None, suspects)

    def _candidates(self, alerting: Texts, p: float) -> Scores | None:
        """Those who may pass a threshold, and those who are alerting, whose alerts may now have to be resolved."""
        links, found = self.counts.links, self.counts.discoveries
        outgrowing = self._outgrowing = self._outgrowing[links[self._outgrowing] > 0]
        users = {*outgrowing.tolist(), *(self.known(alerting).tolist() if alerting else ())}
        if others := self._watched - users:
            watched = np.fromiter(others, np.int64, len(others))
            users.update(watched[surprisals(links[watched], found[watched], p) > self._floor].tolist())
        return self.scores(np.fromiter(users, np.int64, len(users)), p) if users else None
