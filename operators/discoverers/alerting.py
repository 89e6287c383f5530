"""Who is alerting, who would be if alerts were not held, and who has been turned down."""

from collections.abc import Collection, Mapping, Set
from typing import Literal, NamedTuple, TypeAlias, cast

from ...state.growth.evidence import Growth
from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ..alerts.tracker import AlertTracker
from .crawlers import Crawlers

Basis: TypeAlias = Literal["surprisal", "growth"]

_REVIEW_SHARE = 0.25  # of the links have to change before a user who was turned down is looked at again


class Refusal(NamedTuple):
    changes: int
    """How many links had come or gone by then."""
    reason: Literal["puppets", "old_items", "category", "crawlers"]
    counted: int
    of: int
    """Captive followers of those looked at; discoveries that are on old items or usual, of all; or crawlers' links."""

    def is_outdated(self, discoveries: int) -> bool:
        return self.reason in ("old_items", "category") and self.of != discoveries


class Alerting:
    """The tracker owns the open alerts. A rehearsal departs from them, until the next tick that announces."""

    def __init__(self, tracker: AlertTracker) -> None:
        self._tracker = tracker
        self.rehearsed: Mapping[str, Basis] | None = None
        self.refused: dict[str, Refusal] = {}
        """By vetting, which is costly, so it stands for a while."""
        self.crawlers: Crawlers | None = None
        self.flattered: Set[str] = frozenset()
        """Those who passed the last judged tick only thanks to crawlers."""
        self._listed: tuple[Set[str], Texts] = set(), Texts.of([])

    def announced(self) -> Mapping[str, Basis]:
        return cast(Mapping[str, Basis], self._tracker.bases())

    def current(self) -> Mapping[str, Basis]:
        """Those who are alerting, or would be if alerts were not held."""
        return self.announced() if self.rehearsed is None else self.rehearsed

    def names(self) -> Set[str]:
        """Those who are announced or rehearsed."""
        announced = self.announced().keys()
        return announced | self.rehearsed.keys() if self.rehearsed else announced

    def listed(self) -> Texts:
        """The `names`, for the shards."""
        if self._listed[0] != (users := self.names()):
            self._listed = users, Texts.of(users)
        return self._listed[1]

    def growth_evidence(self, growth: Growth) -> Array:
        """As far as it counts toward an alert."""
        return self.crawlers.discounted(growth) if self.crawlers else growth.evidence

    def refusal_of(self, user: str) -> Refusal | None:
        if user in self.flattered and (crawlers := self.crawlers):
            return Refusal(0, "crawlers", crawlers.links, crawlers.links + crawlers.others.links)
        return self.refused.get(user)

    def review(self, changes: int, links: int, erased: Collection[str]) -> None:
        self.refused = {
            user: refusal
            for user, refusal in self.refused.items()
            if changes - refusal.changes <= _REVIEW_SHARE * links and user not in erased
        }
