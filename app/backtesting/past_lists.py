"""Keeps the top of the picking-now list as a replay goes by."""

import math
from typing import NamedTuple

from ..operators.engine.graph import Engine
from ..operators.engine.ticks import Outcome
from ..operators.picking.now import picking_now

TOP_ROWS = 20

_MOST_MOMENTS = 100


class PastList(NamedTuple):
    time_ns: int
    items: list[str]
    first_pickers: list[str]
    lately_ns: int
    cutoff: int


class ListKeeper:
    """Call it with each outcome, while the engine is at rest."""

    def __init__(self, engine: Engine, ticks: int) -> None:
        self._engine, self._every = engine, math.ceil(ticks / _MOST_MOMENTS)
        self.lists: list[PastList] = []

    def __call__(self, outcome: Outcome) -> None:
        if outcome.tick % self._every or not outcome.totals.alerting:
            return
        listed = picking_now(self._engine, settle=True)
        if len(top := listed.of(limit=TOP_ROWS)):
            users = [pickers[0]["user"] for pickers in top["pickers"].to_list()]
            self.lists.append(PastList(outcome.now_ns, [*top["item"]], users, listed.lately_ns, outcome.totals.cutoff))
