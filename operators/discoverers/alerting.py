"""Who is alerting, who would be if alerts were not held, and who has been turned down."""

from collections.abc import Collection, Mapping, Set
from typing import Literal, NamedTuple, TypeAlias, cast

from ...state.ids.texts import Texts
from ..alerts.tracker import AlertTracker

Basis: TypeAlias = Literal["surprisal", "growth"]

_REVIEW_SHARE = 0.25  # of the links have to change before a user who was turned down is looked at again


class Refusal(NamedTuple):
    changes: int
    """How many links had come or gone by then."""
    reason: Literal["puppets", "old_items", "category"]
    counted: int
    of: int
    """Captive followers of those looked at. Or, of all discoveries, those on old items or those that are usual."""

    def is_outdated(self, discoveries: int) -> bool:
        return self.reason != "puppets" and self.of != discoveries


class Alerting:
    """The tracker owns the open alerts. A rehearsal departs from them, until the next tick that announces."""

    def __init__(self, tracker: AlertTracker) -> None:
        self._tracker = tracker
        self.rehearsed: Mapping[str, Basis] | None = None
        self.refused: dict[str, Refusal] = {}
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

    def review(self, changes: int, links: int, erased: Collection[str]) -> None:
        self.refused = {
            user: refusal
            for user, refusal in self.refused.items()
            if changes - refusal.changes <= _REVIEW_SHARE * links and user not in erased
        }
