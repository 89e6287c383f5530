"""The list of picks, from a state folder."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ..operators.picking.now import picking_now
from ..operators.picking.ranking import PickingNow
from ..operators.units import rfc3339
from ..output.console import Progress, no_progress
from ..state.errors import FirstlightError
from ..state.links.events import EARLIEST_NS
from ..stream.storage.snapshot import Snapshot
from .restoring import restored


class StoredPicks(NamedTuple):
    listed: PickingNow
    alerting: int
    as_of: str | None


def picks_in(
    state: Path, categories: Sequence[str], lately: str | None, catalog: str | None, progress: Progress = no_progress
) -> StoredPicks:
    """As of the last checkpoint. `lately` and `catalog` take the place of the run's."""
    snapshot = Snapshot(state)
    changes = {"awards": None, "awards_topic": None} | ({} if lately is None else {"lately": lately})
    with restored(snapshot, snapshot.alerts(), changes, catalog, progress) as (engine, _):
        if categories:
            _refuse_unknown(categories, engine.catalog.categories())
        listed, as_of = picking_now(engine), None if engine.now_ns == EARLIEST_NS else rfc3339(engine.now_ns)
        listed = replace(listed, table=listed.of(categories), quiet=0) if categories else listed
        return StoredPicks(listed, len(engine.alerting.current()), as_of)


def as_flat(table: pl.DataFrame) -> pl.DataFrame:
    """For a spreadsheet: how many picked each item, who, and when the latest did."""
    users, times = (pl.col("pickers").list.eval(pl.element().struct.field(name)) for name in ("user", "timestamp"))
    return table.select(
        pl.exclude("pickers", "reason"),
        picks=users.list.len(),
        pickers=users,
        last_pick=times.list.last(),
        reason="reason",
    )


def _refuse_unknown(categories: Sequence[str], known: list[str]) -> None:
    if not known:
        raise FirstlightError("--category: the run has no categories; they come from its --catalog or --category")
    for category in categories:
        if category not in known:
            close = difflib.get_close_matches(category, known, n=1) or [
                x for x in known if x.lower() == category.lower()
            ]
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise FirstlightError(f"--category: no item is in {category!r}{hint}")
