"""The list, from an engine's state. Call between ticks, and with every shard in this process."""

from collections.abc import Collection, Sequence

import polars as pl

from ...state.ids.texts import Texts
from ..engine.graph import Engine
from .early_links import early_links
from .ranking import Picked, PickingNow


def picking_now(engine: Engine, settle: bool = False) -> PickingNow:
    """With `settle` it waits for the forecasts of the last tick, so that the result is repeatable."""
    if settle:
        engine.wait_for_branches()
    return gather(engine).ranked()


def gather(engine: Engine) -> Picked:
    users = engine.alerting.current()
    links = [early_links(shard, Texts.of(users), engine.from_ns) for shard in engine.item_shards] if users else []
    return picked(engine, users, links)


def picked(engine: Engine, users: Collection[str], links: Sequence[pl.DataFrame]) -> Picked:
    """From the `early_links` of these users, read already."""
    wanted, outgrowth = Texts.of(users), dict[str, float | None]()
    for shard in engine.user_shards:
        rows = shard.scores(shard.known(wanted), engine.totals.p).rows()
        outgrowth |= {row["user"]: row.get("outgrowth") for row in rows}
    scope = engine.now_ns, engine.totals.cutoff, engine.scoring.lately_ns
    return Picked(links, outgrowth, *scope, engine.catalog, engine.forecasts)
