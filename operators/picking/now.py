"""The list, from an engine's state. Call between ticks."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from ...state.ids.texts import Texts
from ..engine.graph import Engine
from ..engine.inspection import Inspector
from ..engine.questions import Shard
from .early_links import early_links
from .ranking import Picked, PickingNow


def picking_now(engine: Engine, settle: bool = False) -> PickingNow:
    """With `settle` it waits for the forecasts of the last tick, so that the result is repeatable."""
    if settle:
        engine.wait_for_branches()
    users = list(engine.alerting.current())
    links = engine.questions.ask(partial(_early_links, users, engine.from_ns)) if users else []
    return picked(engine, users, links).ranked()


def picked(engine: Engine, users: Sequence[str], links: Sequence[pl.DataFrame]) -> Picked:
    """From the `early_links` of these users, read already."""
    outgrowth = {row["user"]: row.get("outgrowth") for row in Inspector(engine).scores(users).rows()}
    scope = engine.now_ns, engine.totals.cutoff, engine.scoring.lately_ns
    return Picked(links, outgrowth, *scope, engine.catalog, engine.forecasts)


def _early_links(users: list[str], from_ns: int, shard: Shard) -> pl.DataFrame:
    return early_links(shard.items, Texts.of(users), from_ns)
