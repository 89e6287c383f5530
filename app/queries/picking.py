"""What the alerting users are picking and are good at, worked out once for all who ask."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..operators.engine.graph import Engine
from ..operators.engine.ticks import Outcome
from ..operators.picking.early_links import early_links_among
from ..operators.picking.now import picked
from ..operators.picking.ranking import PickingNow
from ..operators.picking.strengths import Records
from .answers import Category
from .walk import AtRest, walked

_REST = 20  # it is reused for this many times as long as it took to make
_KEPT_S = 60  # after that, for those who ask while the next is under way


class Picking(NamedTuple):
    outcome: Outcome
    listed: PickingNow
    good_at: dict[str, list[str]]
    """By alerting user."""
    categories: list[Category]
    reused_until_s: float


class PickingCache:
    """With `may_trail` it is reused for later ticks, so that those who ask take little of the engine's time."""

    def __init__(self, engine: Engine, at_rest: AtRest, latest: Callable[[], Outcome], may_trail: bool) -> None:
        self._engine, self._at_rest, self._latest, self._may_trail = engine, at_rest, latest, may_trail
        self._working = threading.Lock()
        self._kept: Picking | None = None

    def get(self) -> Picking:
        if (kept := self._kept) and self._may_trail and self._working.locked():
            return kept
        with self._working:
            kept = self._kept
            if not (kept and (kept.outcome is self._latest() or time.monotonic() < kept.reused_until_s)):
                self._kept = kept = self._work_out()
            return kept

    def afresh(self) -> Picking:
        with self._working:
            self._kept = kept = self._work_out()
            return kept

    def drop_if_old(self) -> None:
        """Call at each tick, so that ids which have left the engine do not stay here."""
        if (kept := self._kept) and time.monotonic() > kept.reused_until_s + _KEPT_S:
            self._kept = None

    def drop(self) -> None:
        """Waits for a walk that is under way, so never call it in a tick."""
        with self._working:
            self._kept = None

    def _work_out(self) -> Picking:
        engine, began_at = self._engine, time.monotonic()
        with walked(
            engine, self._at_rest, engine.alerting.current, lambda: partial(early_links_among, from_ns=engine.from_ns)
        ) as parts:
            alerting = set(engine.alerting.current())
            outcome, found, grades = self._latest(), picked(engine, list(alerting), parts), engine.payoffs.grades
        listed = found.ranked()
        good_at = {user: own for user, own in Records(parts, grades).good_at().items() if user in alerting}
        now = time.monotonic()
        reused_until_s = now + _REST * (now - began_at) if self._may_trail else -math.inf
        return Picking(outcome, listed, good_at, _categories(listed, good_at), reused_until_s)


def _categories(listed: PickingNow, good_at: dict[str, list[str]]) -> list[Category]:
    items = Counter(listed.items["category"].drop_nulls())
    users = Counter(category for own in good_at.values() for category in own)
    names = sorted(items | users, key=lambda name: (-items[name], -users[name], name))
    return [{"category": name, "items": items[name], "users": users[name]} for name in names]
