"""The list, and users' records, from an engine's state. Call between ticks, and with every shard in this process."""

from collections.abc import Collection

from ...state.ids.texts import Texts
from ..engine.graph import Engine
from .early_links import early_links
from .ranking import Picked, PickingNow
from .strengths import Records


def picking_now(engine: Engine, settle: bool = False) -> PickingNow:
    """With `settle` it waits for the forecasts of the last tick, so that the result is repeatable."""
    if settle:
        engine.wait_for_branches()
    return gather(engine).ranked()


def gather(engine: Engine, users: Collection[str] | None = None) -> Picked:
    """Of all who are alerting, or of these among them, so that a server can let ticks pass between slices."""
    wanted, outgrowth = Texts.of(engine.alerting.current() if users is None else users), dict[str, float | None]()
    for shard in engine.user_shards:
        rows = shard.scores(shard.known(wanted), engine.totals.p).rows()
        outgrowth |= {row["user"]: row.get("outgrowth") for row in rows}
    links = [early_links(shard, wanted, engine.from_ns) for shard in engine.item_shards] if outgrowth else []
    scope = engine.now_ns, engine.totals.cutoff, engine.scoring.lately_ns
    return Picked(links, outgrowth, *scope, engine.catalog, engine.forecasts)


def records(engine: Engine, users: Collection[str]) -> Records:
    """For what these users are good at."""
    wanted = Texts.of(users)
    links = [early_links(shard, wanted, engine.from_ns) for shard in engine.item_shards if shard.facts]
    return Records(links, engine.payoffs.grades)
